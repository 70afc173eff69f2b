import json
import re


def test_every_example_runs(api):
    document, replies = api.get("/openapi.json").json(), []
    for path, operations in document["paths"].items():
        for media, content in (
            operations.get("post", {}).get("requestBody", {}).get("content", {}).items()
        ):
            examples = [example["value"] for example in content.get("examples", {}).values()]
            for example in [
                *examples,
                *content["schema"].get("examples", []),
                content.get("example"),
            ]:
                if example is not None:
                    body = example if isinstance(example, str) else json.dumps(example)
                    headers = {"Content-Type": media, "Prefer": "wait=30"}
                    replies.append(api.post(path, content=body, headers=headers))
    assert sorted(reply.status_code for reply in replies) == [200, 200, 200, 201, 201, *[202] * 6]
    assert {reply.json()["status"] for reply in replies if reply.status_code == 202} == {
        "successful"
    }


def test_every_reference_resolves(api):
    reply = api.get("/openapi.json")
    named = set(re.findall(r"#/components/schemas/(\w+)", reply.text))
    assert {"ImputeRequest", "Problem"} <= named <= reply.json()["components"]["schemas"].keys()


def test_the_docs_page_loads_nothing_from_outside(api):
    addresses = re.findall(r'(?:src|href)="([^"]+)"', api.get("/docs").text)
    assert addresses
    assert all(address.startswith("/") and api.get(address).is_success for address in addresses)

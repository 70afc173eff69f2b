import base64
import hmac
import json

import pytest

from app.webhooks import require_allowed
from sublod.errors import InputError
from sublod.schemas.datasets import EXAMPLE_DATASET
from sublod.settings import Settings
from tests.helpers import eventually


def settled(api, job):
    return eventually(lambda: (own := api.job(job)["webhook"])["status"] != "pending" and own)


def test_a_webhook_is_signed_and_retried_and_follows_no_redirect(api, receiver):
    path = "/hooks/a/307-204"
    job = api.submit(
        kind="describe", dataset=EXAMPLE_DATASET, webhook=receiver.url + path, reference="o-1"
    )
    assert settled(api, job) == {
        "url": receiver.url + path,
        "status": "delivered",
        "attempts": 2,
        "error": None,
    }
    assert "/hooks/elsewhere/204" not in receiver.received
    assert len({(headers["webhook-id"], body) for headers, body in receiver.received[path]}) == 1
    for headers, body in receiver.received[path]:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = base64.b64encode(hmac.digest(receiver.key, signed, "sha256")).decode()
        assert headers["webhook-signature"] == f"v1,{signature}"
        event = json.loads(body)
        assert (event["type"], event["data"]["reference"]) == ("job.successful", "o-1")
        assert api.get(event["data"]["links"]["result"]).is_success


def test_a_cancelled_job_is_reported_and_a_receiver_that_is_gone_is_left_alone(api, receiver):
    path = "/hooks/b/410"
    job = api.submit(
        0, dataset=EXAMPLE_DATASET, m=900, iterations=5000, webhook=receiver.url + path
    )
    api.delete(job["links"]["self"])
    assert settled(api, job)["status"] == "failed"
    assert [json.loads(body)["type"] for _, body in receiver.received[path]] == ["job.dismissed"]


def test_a_destination_that_is_not_allowed_is_refused_with_the_job(api, receiver):
    request = {
        "kind": "describe",
        "dataset": EXAMPLE_DATASET,
        "webhook": f"{receiver.url}/other/204",
    }
    assert api.post("/v1/jobs", json=request).json()["code"] == "webhook_not_allowed"


@pytest.mark.parametrize(
    "address",
    [
        "http://lims.example/hooks",
        "https://lims.example:8443/hooks",
        "https://lims.example.other.example/hooks",
        "https://lims.example@other.example/hooks",
        "https://user:word@lims.example/hooks",
        "https://lims.example/hooksy",
        "https://lims.example/hooks/../admin",
        "https://lims.example/hooks/%2E%2e/admin",
        "https://lims.example/hooks/..;/admin",
        "hooks",
        "https://[",
    ],
)
def test_what_the_list_does_not_allow(address, receiver):
    """Nothing is sent here: the addresses are only parsed."""
    allow = {"webhook_allow": "https://lims.example/hooks", "webhook_secret": receiver.secret}
    settings = Settings(redis_url="unix:///none", **allow)
    assert require_allowed("https://LIMS.example:443/hooks/7?a=b", settings).host == "lims.example"
    with pytest.raises(InputError):
        require_allowed(address, settings)


def test_a_list_needs_a_secret(monkeypatch):
    monkeypatch.delenv("SUBLOD_WEBHOOK_SECRET", raising=False)
    with pytest.raises(ValueError, match="webhook_secret"):
        Settings(redis_url="unix:///none", webhook_allow="https://lims.example")

"""Runs the Dockerfile's commands in a folder, then the compose file's services on the result.

Usage: replay_image.py COMPOSE_AS_JSON FOLDER. It needs root, to become the image's user.
Only addresses change: /opt/sublod becomes FOLDER, and everything listens on loopback.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from string import Template

import httpx

from sublod.cli.redis_binary import find_server
from sublod.schemas.datasets import EXAMPLE_DATASET

# The host's Python may lie in root's home, so the image's user is allowed to read, and no more.
READ_ONLY = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


class Image:
    def __init__(self, folder: Path, port: str) -> None:
        self.env = os.environ | {"HOME": "/", "XDG_CACHE_HOME": "/.cache"}
        self.workdir, self.user = folder, []
        text = Path("Dockerfile").read_text().replace("/opt/sublod", str(folder))
        for line in text.replace("8000", port).replace("0.0.0.0", "127.0.0.1").splitlines():
            self.apply(*line.partition(" ")[::2])

    def apply(self, instruction: str, rest: str) -> None:
        match instruction:
            case "ENV":
                name, value = rest.split("=", 1)
                self.env[name] = Template(value).substitute(self.env)
            case "WORKDIR":
                self.workdir = Path(rest)
                self.workdir.mkdir(parents=True, exist_ok=True)
            case "COPY":
                *sources, target = rest.split()
                for source in sources:
                    copy = shutil.copytree if Path(source).is_dir() else shutil.copy
                    copy(source, self.workdir / target)
            case "USER":
                user, group = rest.split(":")
                ids = [f"--reuid={user}", f"--regid={group}", "--clear-groups"]
                self.user = ["setpriv", *ids, *READ_ONLY]
            case "RUN":
                assert self.start(["sh", "-c", rest]).wait() == 0, rest
            case "HEALTHCHECK":
                self.health_check = json.loads(rest.partition(" CMD ")[2])
            case "CMD":
                self.command = json.loads(rest)
            case _:
                assert instruction in ("", "#", "FROM", "EXPOSE"), instruction

    def start(self, command: list[str], **options: object) -> subprocess.Popen[bytes]:
        return subprocess.Popen([*self.user, *command], cwd=self.workdir, env=self.env, **options)


def main() -> None:
    services, folder = json.loads(Path(sys.argv[1]).read_text())["services"], Path(sys.argv[2])
    assert [port["host_ip"] for port in services["api"]["ports"]] == ["127.0.0.1"]
    assert "ports" not in services["redis"]
    port, redis_port = free_port(), free_port()
    image = Image(folder, port)
    assert image.user, "the image runs as root"
    compiled = {path: path.stat().st_mtime for path in (folder / "kernels").rglob("*.nbc")}
    assert compiled, "the image holds no kernels"
    url = services["api"]["environment"]["SUBLOD_REDIS_URL"]
    image.env["SUBLOD_REDIS_URL"] = url.replace("redis:6379", f"127.0.0.1:{redis_port}")

    keys = image.env["SUBLOD_API_KEYS"] = services["api"]["environment"]["SUBLOD_API_KEYS"]

    with ExitStack() as stack:

        def keep(process: subprocess.Popen[bytes]) -> None:
            stack.enter_context(process)
            stack.callback(process.terminate)

        redis = [find_server(), *services["redis"]["command"][1:], "--bind", "127.0.0.1"]
        keep(subprocess.Popen([*redis, "--port", redis_port, "--logfile", "log"], cwd=folder))
        keep(image.start(image.command))
        keep(image.start([*services["worker"]["command"], "--workers", "1"]))
        deadline = time.monotonic() + 60
        while image.start(image.health_check, stderr=subprocess.DEVNULL).wait():
            assert time.monotonic() < deadline, "the health check never passed"
            time.sleep(0.5)
        job = httpx.post(
            f"http://127.0.0.1:{port}/v1/jobs",
            json={"kind": "impute", "dataset": EXAMPLE_DATASET},
            headers={"Prefer": "wait=20", "Authorization": f"Bearer {keys.partition(':')[2]}"},
            timeout=30,
            trust_env=False,
        ).json()
    assert job["status"] == "successful", job
    assert compiled == {path: path.stat().st_mtime for path in (folder / "kernels").rglob("*.nbc")}
    print("The replayed image ran a job as its own user, with the kernels that it was built with.")


if __name__ == "__main__":
    main()

"""Two workers against one: python -m benchmarks.scaling

It needs root, iproute2 and openssl. The second worker runs in a network namespace of its own, with
an empty folder in place of the one with the data. It gets a URL, with TLS and a password.
"""

import os
import secrets
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np

from benchmarks import services
from benchmarks.designs import as_csv, gaussian_table
from sublod.cli.redis_binary import find_server

_HERE, _THERE, _SPACE = "10.213.7.1", "10.213.7.2", f"sublod{os.getpid()}"


def shell(line: str) -> None:
    subprocess.run(line.split(), check=True, capture_output=True)


def connect_namespace(stack: ExitStack) -> None:
    shell(f"ip netns add {_SPACE}")
    stack.callback(shell, f"ip netns delete {_SPACE}")
    shell(f"ip link add {_SPACE} type veth peer name far netns {_SPACE}")
    shell(f"ip address add {_HERE}/30 dev {_SPACE}")
    shell(f"ip link set {_SPACE} up")
    shell(f"ip -n {_SPACE} address add {_THERE}/30 dev far")
    shell(f"ip -n {_SPACE} link set far up")


def start_redis(stack: ExitStack, folder: Path, certificate: Path) -> str:
    key, port, password = folder / "key.pem", services.free_port(), secrets.token_hex(16)
    shell(
        f"openssl req -x509 -newkey rsa:2048 -nodes -keyout {key} -out {certificate} "
        f"-subj /CN=redis -addext subjectAltName=IP:{_HERE}"
    )
    options = (
        f"--bind {_HERE} --port 0 --tls-port {port} --tls-auth-clients no --tls-key-file {key} "
        f"--tls-cert-file {certificate} --requirepass {password} --appendonly yes "
        "--appendfsync always --logfile log"
    )
    server = stack.enter_context(subprocess.Popen([find_server(), *options.split()], cwd=folder))
    stack.callback(server.terminate)
    return f"rediss://:{password}@{_HERE}:{port}/0?ssl_ca_certs={certificate}"


def timed(client: httpx.Client, request: dict[str, object]) -> tuple[float, bytes]:
    start = time.perf_counter()
    job = client.post("/v1/jobs", json=request, headers={"Prefer": "wait=300"}).json()
    seconds, parts = time.perf_counter() - start, ("result", "completed")
    return seconds, b"".join(
        client.get(job["links"][each]).raise_for_status().content for each in parts
    )


if __name__ == "__main__":
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        public = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        connect_namespace(stack)
        url = start_redis(stack, folder, public / "certificate.pem")
        api = stack.enter_context(services.api_alone(url))
        stack.enter_context(services.start(["worker", "--workers=1"], redis_url=url))
        api.wait_for("/readyz")
        client = stack.enter_context(api.client())
        table = as_csv(gaussian_table(np.random.default_rng(0), 20_000, 40))
        dataset = client.post("/v1/datasets", files={"file": table}).json()["id"]
        request = {
            "kind": "impute",
            "dataset": dataset,
            "seed": 1,
            "analyses": [{"formula": "v1 ~ v0"}],
        }
        one = timed(client, request)

        apart = [
            "ip",
            "netns",
            "exec",
            _SPACE,
            "sh",
            "-c",
            'mount -t tmpfs none /tmp; exec "$@"',
            "-",
        ]
        far = stack.enter_context(
            services.start(["worker", "--workers=1"], under=apart, redis_url=url)
        )
        while "unit ended" not in far.log.read_text():
            timed(client, {"kind": "impute", "dataset": {"columns": {"x": ["<1", 2, 3, 4]}}})
        two = timed(client, request)
    print(f"One worker: {one[0]:.1f} s. Two: {two[0]:.1f} s, {one[0] / two[0]:.2f} times as fast.")
    print("The results are the same." if one[1] == two[1] else "THE RESULTS DIFFER.")

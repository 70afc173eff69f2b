"""Generated requests against our own OpenAPI document: python -m benchmarks.contract [EXAMPLES]

It needs the `check` extra. The service allows no webhook, so nothing is sent anywhere else.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import services

_CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"
)
_KEY = "contract-0123456789"

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        services.serve(Path(folder, "data"), 1, api_keys=_KEY, job_seconds=5) as service,
    ):
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{service.url}/openapi.json",
        ]
        command += [f"--checks={_CHECKS}", f"--max-examples={sys.argv[1] if sys.argv[1:] else 300}"]
        command += ["--seed=1", f"--header=Authorization: Bearer {_KEY}", "--request-timeout=60"]
        code = subprocess.run(command, cwd=folder, check=False).returncode
        print(
            *(line for line in service.log.read_text().splitlines() if '"error"' in line), sep="\n"
        )
    sys.exit(code)

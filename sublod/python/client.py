"""A client of the HTTP service."""

import json
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import httpx

from sublod.errors import InputError
from sublod.python.saving import require_savable, save
from sublod.report.finished import AnyResult, read_result
from sublod.schemas.common import Problem
from sublod.schemas.datasets import Dataset, Preview
from sublod.schemas.jobs import Job
from sublod.settings import is_loopback
from sublod.tables.export.writers import Format

File = str | Path | bytes


class ServiceError(RuntimeError):
    """A refusal or a failed job. With no answer at all, `problem.code` is `unreachable`."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.detail)
        self.problem = problem


class Client:
    """While the service is away, calls are repeated for `patience` seconds. None creates twice."""

    def __init__(
        self, url: str = "http://127.0.0.1:8000", key: str | None = None, patience: float = 30
    ) -> None:
        try:
            host = httpx.URL(url).host
        except httpx.InvalidURL as error:
            raise InputError("bad_url", f"The server's address is wrong: {error}") from None
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._http = httpx.Client(
            base_url=url,
            headers=headers,
            timeout=httpx.Timeout(330, connect=5),
            trust_env=not is_loopback(host),
        )
        self._patience, self._has_answered = patience, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def upload(self, file: File, limits: File = b"", **options: Any) -> Dataset:
        return Dataset.model_validate(self._form("/v1/datasets", file, limits, options))

    def preview(self, file: File, limits: File = b"", **options: Any) -> Preview:
        return Preview.model_validate(self._form("/v1/datasets/preview", file, limits, options))

    def submit(self, kind: str, **fields: Any) -> Job:
        return self._job("POST", "/v1/jobs", json={"kind": kind, **fields})

    def job(self, id: str, wait: int = 0) -> Job:
        return self._job("GET", f"/v1/jobs/{id}", headers={"Prefer": f"wait={wait}"})

    def wait(
        self, id: str, progress: Callable[[float], None] = lambda done: None
    ) -> "RemoteOutcome":
        """Raises unless the job is successful."""
        while not (job := self.job(id, wait=1)).ended:
            progress(job.progress)
        if job.status != "successful":
            raise ServiceError(
                job.error or Problem.of(409, "job_dismissed", "The job was cancelled.")
            )
        return RemoteOutcome(self, id)

    def delete(self, item: Job | Dataset) -> None:
        """Of a job that has not ended, this cancels it."""
        self._call("DELETE", f"/v1/{'jobs' if isinstance(item, Job) else 'datasets'}/{item.id}")

    def download(self, id: str, name: str, **query: Any) -> Iterator[bytes]:
        """One of a job's links, such as `imputations`, piece by piece."""
        reply = self._call("GET", f"/v1/jobs/{id}/{name}", stream=True, params=query)
        try:
            yield from reply.iter_bytes()
        except httpx.TransportError as error:
            raise self._unreachable(error) from None
        finally:
            reply.close()

    def _job(self, method: str, path: str, **more: Any) -> Job:
        return Job.model_validate_json(self._call(method, path, **more).content)

    def _form(self, path: str, file: File, limits: File, options: dict[str, Any]) -> Any:
        parts = {"file": file, "limits": limits, "options": json.dumps(options).encode()}
        files = {
            name: own if isinstance(own, bytes) else Path(own).read_bytes()
            for name, own in parts.items()
        }
        return self._call("POST", path, files=files).json()

    def _call(self, method: str, path: str, stream: bool = False, **more: Any) -> httpx.Response:
        deadline = time.monotonic() + self._patience
        more["headers"] = more.get("headers", {}) | {"Idempotency-Key": uuid.uuid4().hex}
        while True:
            try:
                reply = self._http.send(
                    self._http.build_request(method, path, **more), stream=stream
                )
            except httpx.TransportError as error:
                # An address that has never answered is more likely wrong than restarting.
                failure, may_pass, pause = self._unreachable(error), self._has_answered, 0.5
            else:
                self._has_answered = True
                if reply.is_success:
                    return reply
                failure, may_pass = _refusal(reply), reply.status_code in (429, 502, 503)
                pause = (
                    float(asked)
                    if (asked := reply.headers.get("retry-after", "")).isdecimal()
                    else 1
                )
            if not may_pass or time.monotonic() + pause > deadline:
                raise failure
            time.sleep(pause)

    def _unreachable(self, error: Exception) -> ServiceError:
        return ServiceError(
            Problem.of(503, "unreachable", f"No answer from {self._http.base_url}: {error}")
        )


def _refusal(reply: httpx.Response) -> ServiceError:
    reply.read()
    if reply.headers.get("content-type") == "application/problem+json":
        return ServiceError(Problem.model_validate_json(reply.content))
    detail = f"The answer was {reply.status_code}, and not from sublod. Is the address right?"
    return ServiceError(Problem.of(502, "unreachable", detail))


@dataclass(frozen=True)
class RemoteOutcome:
    """A successful job on the server."""

    client: Client
    id: str

    @cached_property
    def result(self) -> AnyResult:
        result: AnyResult = read_result(b"".join(self.chunks("result")))
        return result

    def chunks(self, name: str, format: Format = "csv") -> Iterator[bytes]:
        return self.client.download(self.id, name, format=format)

    def save(self, path: str | Path, table: str | None = None) -> None:
        """As `Outcome.save`, except that the whole job stays on the server."""
        require_savable(Path(path), remote=True)
        save(self, Path(path), table)

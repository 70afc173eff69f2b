"""A command's job, here or on a server, and how the command ends."""

import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sublod.cli import showing
from sublod.cli.analysis_commands import Request, Shared
from sublod.codec import FormatError
from sublod.errors import InputError, NotFoundError
from sublod.python import jobs, outcome, saving
from sublod.report.words import is_unsound, printable
from sublod.schemas.datasets import Preview
from sublod.schemas.jobs import Tracking
from sublod.tables.preview import preview

if TYPE_CHECKING:
    from sublod.python.client import Client


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    UNREACHABLE = 3
    UNSOUND = 4  # there is a result, but an analysis failed or did not converge
    INTERRUPTED = 130


class CommandError(Exception):
    def __init__(self, message: str, code: Exit) -> None:
        super().__init__(message)
        self.code = code


def run_command(kind: str, own: Request, shared: Shared) -> Exit:
    try:
        request = _request(kind, own, shared)
        return _preview(request, shared) if kind == "preview" else _job(kind, request, shared)
    except (InputError, NotFoundError, FormatError, OSError, CommandError) as error:
        print(f"sublod: {printable(str(error))}", file=sys.stderr)
        return error.code if isinstance(error, CommandError) else Exit.BAD_INPUT
    except KeyboardInterrupt:
        print("sublod: Interrupted.", file=sys.stderr, flush=True)
        os._exit(Exit.INTERRUPTED)  # nothing gentler stops a compiled kernel


def _request(kind: str, own: Request, shared: Shared) -> Request:
    request = {key: value for key, value in own.items() if value is not None}
    if shared.mapping and shared.mapping.lower().endswith(".json"):
        options = _json(Path(shared.mapping).read_bytes())
        if not isinstance(options, dict):
            raise InputError("bad_file", f"{shared.mapping} holds no JSON object of options.")
        request |= options
    elif shared.mapping:
        request["mapping"] = shared.mapping
    for setting in shared.settings or ():
        field, _, value = setting.partition("=")
        request[field] = _json(value)
    for field, shape in {"analyses": list, "analytes": dict}.items():
        if not isinstance(request.get(field, shape()), shape):
            raise InputError(
                "invalid_request",
                f"{field} must be a JSON {'list' if shape is list else 'object'}.",
            )
    if reserved := request.keys() & {"kind", "dataset", "progress"}:
        raise InputError("invalid_request", f"{reserved.pop()} is set by the command itself.")
    for given in shared.lod or ():
        name, _, limit = given.rpartition("=")
        request.setdefault("analytes", {}).setdefault(name or "*", {})["lod"] = _json(limit)
    request |= {
        key: value for key in ("seed", "limits") if (value := getattr(shared, key)) is not None
    }
    if kind in ("impute", "pool"):
        request = jobs.with_analyses(
            request.pop("formula", ()), request.pop("family", None), request
        )
    if (
        kind == "impute"
        and "response" not in request
        and any(p.suffix.lower() == ".html" for p in shared.output or ())
    ):
        request.setdefault("verdict", True)
    return request


def _json(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _job(kind: str, request: Request, shared: Shared) -> Exit:
    named = (shared.mapping, *map(request.get, ("file", "limits", "imputation", "model")))
    inputs = {Path(each).resolve() for each in named if each}
    for path in shared.output or ():
        saving.require_savable(path, bool(shared.server))
        if path.resolve() in inputs:
            raise InputError("bad_output", f"{path} is the input. Choose another name.")
    with _service_errors(shared):
        with showing.progress_bar(kind) as progress:
            job = (
                _remote(kind, request, shared, progress)
                if shared.server
                else _local(kind, request, progress)
            )
        if shared.as_json:
            sys.stdout.buffer.writelines([*job.chunks("result"), b"\n"])
        else:
            showing.show_result(job.result)
        for path in shared.output or ():
            saving.save(job, path, shared.table)
            print(f"Wrote {path}.", file=sys.stderr)
    return Exit.UNSOUND if is_unsound(job.result) else Exit.DONE


def _local(kind: str, request: Request, progress: Callable[[float], None]) -> saving.Job:
    """In a thread of its own, as a kernel would keep the main one from noticing Ctrl-C."""
    earlier, file = (
        request.pop("imputation", None) or request.pop("model", None),
        request.pop("file", None),
    )
    for mark in Tracking.model_fields:  # they mean something only on a server
        request.pop(mark, None)
    source, done = outcome.load(earlier) if earlier else None, Future[saving.Job]()

    def work() -> None:
        try:
            done.set_result(jobs.run(kind, file, request | {"progress": progress}, source))
        except BaseException as error:
            done.set_exception(error)

    (thread := threading.Thread(target=work, daemon=True)).start()
    while thread.is_alive():
        thread.join(0.1)  # a signal that another thread receives does not end a wait
    return done.result()


def _remote(
    kind: str, request: Request, shared: Shared, progress: Callable[[float], None]
) -> saving.Job:
    client, dataset = _client(shared), None
    if "file" in request:
        dataset = client.upload(request.pop("file"), **jobs.take_dataset_options(request))
    try:
        job = client.submit(kind, **request, **{"dataset": dataset.id} if dataset else {})
    finally:
        if dataset:  # the job has its own copy
            client.delete(dataset)
    print(f"Job {job.id}", file=sys.stderr)
    try:
        return client.wait(job.id, progress)
    except KeyboardInterrupt:
        with suppress(RuntimeError):
            client.delete(job)
        raise


def _preview(request: Request, shared: Shared) -> Exit:
    shown: Preview
    with _service_errors(shared), jobs.as_input_errors():
        file, options = request.pop("file"), jobs.take_dataset_options(request)
        if unknown := [*request, *["--output"] * bool(shared.output)]:
            raise InputError("invalid_request", f"A preview takes no {', '.join(unknown)}.")
        shown = (
            _client(shared).preview(file, **options)
            if shared.server
            else preview(jobs.reading_of(file, options))
        )
    if shared.as_json:
        print(shown.model_dump_json())
    else:
        showing.show_preview(shown)
    return Exit.BAD_INPUT if shown.error else Exit.DONE


def _client(shared: Shared) -> "Client":
    from sublod.python.client import Client  # httpx, which a local job need not wait for

    server = str(shared.server)
    return Client(
        server if "://" in server else f"http://{server}", os.environ.get("SUBLOD_API_KEY")
    )


@contextmanager
def _service_errors(shared: Shared) -> Iterator[None]:
    if not shared.server:
        yield
        return
    from sublod.python.client import ServiceError

    try:
        yield
    except ServiceError as error:
        status = error.problem.status
        code = (
            Exit.UNREACHABLE
            if status in (401, 403, 429, 502, 503)
            else Exit.BAD_INPUT
            if status in (404, 413, 422)
            else Exit.FAILED
        )
        raise CommandError(str(error), code) from None

"""The web page. It is static, and calls the same API as any client."""

from importlib.resources import files
from typing import Literal

from fastapi import APIRouter, Request, Response

router = APIRouter(include_in_schema=False)

_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "csv": "text/csv"}
# The report, in its frame, brings inline styles and images.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


@router.get("/")
def index() -> Response:
    return _file("app", "page/index.html")


@router.get("/page/settings")
def settings(request: Request) -> dict[str, bool]:
    return {"needs_key": bool(request.app.state.shared.settings.api_keys)}


@router.get("/page/{name}")
def part(name: Literal["api.js", "main.js", "reading.js", "style.css", "wells.csv"]) -> Response:
    return _file("sublod.examples", name) if name == "wells.csv" else _file("app", f"page/{name}")


def _file(package: str, path: str) -> Response:
    content, kind = files(package).joinpath(path).read_bytes(), _TYPES[path.rpartition(".")[2]]
    return Response(content, media_type=kind, headers={"Content-Security-Policy": _POLICY})

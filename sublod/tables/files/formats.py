"""A file's format is told from its content, as names and media types are often wrong."""

import re
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from sublod.errors import InputError
from sublod.schemas.datasets import DatasetIn, Mapping
from sublod.tables.files import hl7
from sublod.tables.files.delimited import read_delimited
from sublod.tables.files.excel import read_workbook
from sublod.tables.files.fhir import read_fhir
from sublod.tables.files.json_table import read_json_table, require_few_values
from sublod.tables.files.parquet import read_parquet
from sublod.tables.files.sheet import Sheet
from sublod.tables.files.text import decode

_JSON = re.compile(r'\s*(\[\s*)?\{\s*["}]')
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an xls workbook, or one with a password. Save it as plain xlsx",
    b"%PDF": "a PDF. Ask the lab for xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it",
    b"<?xml": "XML. Send xlsx or CSV, or FHIR as JSON",
}


@dataclass(frozen=True)
class Source:
    format: str
    sheets: list[Sheet]
    own: Mapping = field(default_factory=Mapping)  # the options that a JSON dataset brings along


def open_file(data: bytes) -> Source:
    if data.startswith(b"PK\x03\x04"):
        return Source("xlsx", read_workbook(data))
    if data.startswith(b"PAR1") and b"\0" in data:
        return Source("parquet", [read_parquet(data)])
    for start, what in _OTHER_FORMATS.items():
        if data.startswith(start):
            raise InputError("unsupported_format", f"The file is {what}.")
    text = decode(data)
    if hl7.START.match(text):
        return Source("hl7", [hl7.read_hl7(text)])
    return _open_json(text) if _JSON.match(text) else Source("csv", [read_delimited(text)])


def open_dataset(dataset: DatasetIn) -> Source:
    return Source("json", [read_json_table(dataset)], dataset.over(Mapping()))


def _open_json(text: str) -> Source:
    require_few_values(text)
    try:
        document: Any = from_json(text)
    except ValueError as error:
        raise InputError("bad_file", f"The file is not valid JSON: {error}.") from None
    try:
        if isinstance(document, list):
            document = {"rows": document}
        elif "resourceType" in document:
            return Source("fhir", [read_fhir(document)])
        elif not document.keys() & {"columns", "rows"}:
            document = {"columns": document}
        return open_dataset(DatasetIn.model_validate(document))
    except ValidationError as error:
        raise InputError.of(error, "bad_file") from None

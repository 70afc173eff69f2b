"""How a table would be read, with as much as can be shown where it would be refused."""

from sublod.errors import InputError
from sublod.schemas.common import Problem
from sublod.schemas.datasets import Preview
from sublod.tables.as_text import as_read
from sublod.tables.reading import Reading
from sublod.tables.table import summarise

_ROWS, _SOURCE_COLUMNS, _SOURCE_CHARACTERS = 20, 200, 200


def preview(reading: Reading) -> Preview:
    source = reading.source
    shown = Preview(
        format=source.format,
        sheets=[sheet.name for sheet in source.sheets if sheet.name],
        source=[],
        mapping=reading.given.as_given(),
    )
    try:
        corner = reading.sheets[0].frame[:_ROWS, :_SOURCE_COLUMNS]
        shown.source = [[cell[:_SOURCE_CHARACTERS] for cell in row] for row in corner.iter_rows()]
        shown.mapping = reading.mapping.as_given()
        table = reading.table()
    except InputError as error:
        shown.error = Problem.refusing(error)
        return shown
    columns = [as_read(column, slice(_ROWS)) for column in table.columns]
    shown.n_rows, shown.rows = table.n_rows, [list(row) for row in zip(*columns, strict=True)]
    shown.columns, shown.notices = [summarise(column) for column in table.columns], table.notices
    return shown

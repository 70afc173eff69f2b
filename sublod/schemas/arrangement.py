"""Where a lab's file keeps its results, flags, limits and units."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from sublod.schemas.cells import Code
from sublod.schemas.common import Request

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [] if value is None else [value]


Label = Annotated[str, Field(max_length=300)]
Position = Annotated[int, Field(strict=True, ge=1, le=2**31)]
Place = Label | Position
Labels = Annotated[
    list[Label],
    Field(max_length=1000),
    BeforeValidator(_listed, json_schema_input_type=Label | list[Label] | None),
]
Places = Annotated[
    list[Place],
    Field(max_length=200),
    BeforeValidator(_listed, json_schema_input_type=Place | list[Place] | None),
]


class FlagCodes(Request):
    """What a lab's flags mean, besides the usual ones such as `<`, `U` and `J`."""

    nondetect: list[Code] = []
    unquantified: list[Code] = Field([], description="Detected, but below the LOQ.")
    over_range: list[Code] = []
    estimated: list[Code] = Field([], description="A detect; with no value, below the LOQ.")
    detect: list[Code] = []
    missing: list[Code] = Field([], description="The result is void.")

    def over(self, base: "FlagCodes") -> "FlagCodes":
        own = [code for _, codes in self for code in codes]
        merged = {
            key: [*(c for c in getattr(base, key) if c not in own), *codes] for key, codes in self
        }
        return FlagCodes(**{key: codes for key, codes in merged.items() if codes})


class Arrangement(Request):
    """A label matches in any letter case. In it `*` is any text, and `{}` an analyte's name."""

    mapping: Annotated[str, Field(pattern=NAME_PATTERN)] | None = Field(
        None, description="A preset or a saved mapping, which the other fields then amend."
    )
    layout: Literal["wide", "long", "transposed"] | None = Field(
        None, description="A row holds a sample, a single result, or an analyte."
    )
    sheet: Labels = Field([], description="Of a workbook. Default: the first with results.")
    header: Place | None = Field(None, description="Its row number, or a label in it.")
    until: Labels = Field([], description="The table ends above a row with this label.")
    skip: Places = Field([], description="Rows that are no samples; if transposed, columns.")

    sample: Labels = Field([], description="Long: the columns that together name a sample.")
    analyte: Places = Field([], description="The columns that together name an analyte.")
    tell_apart: Places = Field([], description="Added to the names of analytes that share one.")
    value: Labels = Field([], description="Long: the column of results.")
    carry: Labels | None = Field(
        None, description="Long: further columns to keep. Default: those with one value a sample."
    )
    lower: Labels = Field([], description="With `upper`, the two ends of each result.")
    upper: Labels = []

    flag: Labels = []
    flags: FlagCodes = FlagCodes()
    detected: Labels = Field([], description="A column of yes and no.")
    beside_flags: Literal["limit", "reading"] = Field(
        "limit", description="What the number of a flagged result is."
    )
    unit: Places = []
    lod: Places = []
    loq: Places = []
    uloq: Places = []
    limit: Places = Field(
        [], description="Bounds the marked results, on either side, and no other."
    )
    limit_unit: Places = []
    side: Literal["before", "after"] | None = Field(
        None, description="Where flags and limits stand, seen from the results that they qualify."
    )
    limits_sheet: Label | None = Field(None, description="A sheet with a table of limits.")
    limits_by: Label | None = Field(None, description="Limits differ by this column, as by plate.")

    keep: dict[Label, Labels] = Field({}, description="Only rows with such values in a column.")
    drop: dict[Label, Labels] = Field({}, description="No rows with such values in a column.")
    include: Labels = Field([], description="Only these columns or analytes.")
    exclude: Labels = []
    rename: dict[Label, Label] = {}
    duplicates: Literal["keep", "first", "last", "refuse"] = Field(
        "keep", description="Long: a sample's further results for an analyte get rows of their own."
    )
    mixed_units: Literal["refuse", "separate"] = Field(
        "refuse", description="Long: for an analyte in units that do not convert."
    )

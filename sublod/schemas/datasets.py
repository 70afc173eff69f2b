"""A table with its limits of detection, and the summary of how it was read."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Discriminator, Field, StrictBool, Tag, model_validator

from sublod.schemas.common import Notice, Number, Request

Role = Literal["analyte", "covariate", "factor", "identifier", "flag", "limit"]
ScaleChoice = Literal["auto", "log", "identity"]


class Interval(Request):
    """A value known to lie between two ends. A null end is open."""

    lower: Number | None = None
    upper: Number | None = None


class ColumnReference(Request):
    column: str


def _shape(value: Any) -> str:
    """The branch of a union to check, so that an error speaks of that branch alone."""
    for kind, tag in ((str, "<text>"), (bool, "<boolean>"), (list, "<list>")):
        if isinstance(value, kind):
            return tag
    if isinstance(value, int) and abs(value) > 2**53:  # an identifier that no float holds
        return "<integer>"
    return "<object>" if isinstance(value, dict | BaseModel) else "<number>"


def _one_of(wanted: str) -> Discriminator:
    return Discriminator(_shape, custom_error_type="shape", custom_error_message=f"Give {wanted}")


_Number = Annotated[Number, Tag("<number>")]
_Text = Annotated[str, Tag("<text>")]
_Boolean = Annotated[StrictBool, Tag("<boolean>")]
Code = Annotated[_Number | _Text | _Boolean, _one_of("a number, text or a boolean")]
Cell = Annotated[
    _Number
    | _Text
    | _Boolean
    | Annotated[int, Tag("<integer>")]
    | Annotated[Interval, Tag("<object>")],
    _one_of("a number, text, null, or an object with lower and upper"),
]
Limit = Annotated[
    _Number
    | Annotated[list[Number | None], Tag("<list>")]
    | Annotated[ColumnReference, Tag("<object>")],
    _one_of('a number, a list with one per row, or {"column": name}'),
]


class Flag(ColumnReference):
    """A column whose values say which results are censored."""

    nondetect: list[Code] = []
    over_range: list[Code] = []

    @model_validator(mode="after")
    def _says_what_it_means(self) -> Self:
        if not self.nondetect and not self.over_range:
            raise ValueError("List the flag's values under nondetect or over_range")
        return self


class Analyte(Request):
    lod: Limit | None = Field(None, description="Limit of detection.")
    loq: Limit | None = Field(None, description="Limit of quantitation.")
    uloq: Limit | None = Field(None, description="Upper limit of quantitation.")
    flag: Flag | None = None
    nondetect_codes: list[Code] = Field([], description="Cell values that mean below the LOD.")
    unit: str | None = None
    scale: ScaleChoice = Field("auto", description="The scale on which values are taken as normal.")


class Interference(Request):
    """A row's limits rise to its largest value among `columns`, minus `delta`."""

    delta: Annotated[Number, Field(gt=0)] | None = Field(
        None, description="Default: the farthest that a detect lies under its row's largest value."
    )
    columns: list[str] = Field(min_length=1)


class DatasetOptions(Request):
    analytes: dict[str, Analyte] = {}
    interference: Interference | None = None
    blank: Literal["missing", "nondetect"] | None = Field(
        None, description="What an empty cell means in a column that has a limit."
    )
    missing_codes: list[Code] = Field([], description="Further cell values that mean missing.")
    decimal: Literal[".", ","] | None = Field(None, description="Settles numbers such as 1,234.")
    roles: dict[str, Literal["covariate", "factor", "identifier"]] = Field(
        {}, description="Overrides the role that a column would get."
    )


EXAMPLE_DATASET: dict[str, Any] = {
    "columns": {
        "lead": [1.2, "<0.5", None, 7.9, 0.8, "<0.5", 3.1, 2.2, ">10", 0.6, 4.4, "<1"],
        "zinc": [3, 0.1, 2.4, 9, 1.1, 0.7, 4.2, 5.5, 14, 0.1, 3.8, 1.6],
        "site": ["a", "a", "a", "a", "a", "a", "b", "b", "b", "b", "b", "b"],
    },
    "analytes": {"zinc": {"lod": 0.1, "unit": "ug/L"}},
}


class DatasetIn(DatasetOptions):
    """A table, by `columns` or by `rows`."""

    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE_DATASET]})

    columns: dict[str, list[Cell | None]] | None = None
    rows: list[dict[str, Cell | None]] | None = None

    @model_validator(mode="after")
    def _has_one_layout(self) -> Self:
        if (self.columns is None) == (self.rows is None):
            raise ValueError("Give either columns or rows")
        return self


class ColumnSummary(BaseModel):
    name: str
    role: Role
    unit: str | None
    n_detected: int
    n_left: int
    n_interval: int
    n_right: int
    n_missing: int


class Dataset(BaseModel):
    id: str
    n_rows: int
    columns: list[ColumnSummary]
    notices: list[Notice]

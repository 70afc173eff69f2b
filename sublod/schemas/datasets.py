"""A table with its limits of detection, and the summary of how it was read."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from sublod.schemas.arrangement import Arrangement
from sublod.schemas.cells import Cell, Code, ColumnReference, Limit
from sublod.schemas.common import Notice, Number, Problem, Request

Role = Literal["analyte", "covariate", "factor", "identifier", "flag", "limit"]
MODELLED = ("analyte", "covariate", "factor")  # the roles that can enter a model
ScaleChoice = Literal["auto", "log", "identity"]


class Flag(ColumnReference):
    """A column whose values say which results are censored."""

    nondetect: list[Code] = []
    unquantified: list[Code] = []
    over_range: list[Code] = []

    @model_validator(mode="after")
    def _says_what_it_means(self) -> Self:
        if not (self.nondetect or self.unquantified or self.over_range):
            raise ValueError("List the flag's values under nondetect, unquantified or over_range")
        return self


class Analyte(Request):
    lod: Limit | None = Field(None, description="Limit of detection.")
    loq: Limit | None = Field(None, description="Limit of quantitation.")
    uloq: Limit | None = Field(None, description="Upper limit of quantitation.")
    flag: Flag | None = None
    nondetect_codes: list[Code] = Field([], description="Cell values that mean below the LOD.")
    unit: str | None = Field(None, description="Results in other units are converted to it.")
    scale: ScaleChoice = Field("auto", description="The scale on which values are taken as normal.")

    def over(self, base: "Analyte") -> "Analyte":
        """`base` with the fields that are not at their defaults here."""
        plain = Analyte()
        return base.model_copy(update={key: own for key, own in self if own != getattr(plain, key)})


class Interference(Request):
    """A row's limits rise to its largest value among `columns`, minus `delta`."""

    delta: Annotated[Number, Field(gt=0)] | None = Field(
        None, description="Default: the farthest that a detect lies under its row's largest value."
    )
    columns: list[str] = Field(min_length=1)


class DatasetOptions(Request):
    analytes: dict[str, Analyte] = Field({}, description="By name; `*` stands for them all.")
    interference: Interference | None = None
    blank: Literal["missing", "nondetect"] | None = Field(
        None, description="What an empty cell means in a column that has a limit."
    )
    missing_codes: list[Code] = Field([], description="Further cell values that mean missing.")
    negatives: Literal["measured", "nondetect"] = Field(
        "measured", description="With `nondetect`, -5 means `<5`."
    )
    decimal: Literal[".", ","] | None = Field(None, description="Settles numbers such as 1,234.")
    roles: dict[str, Literal["covariate", "factor", "identifier"]] = Field(
        {}, description="Overrides the role that a column would get."
    )


class Mapping(Arrangement, DatasetOptions):
    """How to read a table. What is left out is proposed from the table itself."""

    def as_given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    def over(self, base: "Mapping") -> "Mapping":
        """`base` with the fields that are set here. Some add to its own, unless they are empty."""
        given = {key: getattr(self, key) for key in self.model_fields_set & {*Mapping.model_fields}}
        for key, own in given.items():
            if own and key in ("analytes", "roles", "keep", "drop", "rename"):
                given[key] = getattr(base, key) | own
            elif own and key in ("skip", "exclude", "missing_codes"):
                given[key] = list(dict.fromkeys([*getattr(base, key), *own]))
            elif key == "flags":
                given[key] = own.over(base.flags)
        return base.model_copy(update=given)


EXAMPLE_DATASET: dict[str, Any] = {
    "columns": {
        "lead": [1.2, "<0.5", None, 7.9, 0.8, "<0.5", 3.1, 2.2, ">10", 0.6, 4.4, "<1"],
        "zinc": [3, 0.1, 2.4, 9, 1.1, 0.7, 4.2, 5.5, 14, 0.1, 3.8, 1.6],
        "site": ["a", "a", "a", "a", "a", "a", "b", "b", "b", "b", "b", "b"],
    },
    "analytes": {"zinc": {"lod": 0.1, "unit": "ug/L"}},
}


class DatasetIn(Mapping):
    """A table, by `columns` or by `rows`."""

    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE_DATASET]})

    columns: dict[str, Annotated[list[Cell | None], Field(fail_fast=True)]] | None = None
    rows: list[dict[str, Cell | None]] | None = Field(None, fail_fast=True)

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


class DatasetEntry(BaseModel):
    id: str
    n_rows: int
    n_columns: int
    created: datetime


class Preview(BaseModel):
    """How a table would be read. Nothing is stored."""

    format: str
    sheets: list[str] = Field(description="Those of a workbook.")
    source: list[list[str]] = Field(description="The top left of the sheet, as it stands.")
    mapping: dict[str, Any] = Field(description="Send it as the options, or save it under a name.")
    n_rows: int | None = None
    columns: list[ColumnSummary] = []
    rows: list[list[str | None]] = Field([], description="The first ones, as they were read.")
    notices: list[Notice] = []
    error: Problem | None = Field(None, description="Why an upload would be refused, if it would.")


class SavedMapping(BaseModel):
    name: str
    preset: bool = Field(description="A preset comes with the service, and cannot be changed.")
    mapping: dict[str, Any]

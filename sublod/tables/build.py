"""From a grid and the user's options to a table of intervals."""

from dataclasses import replace

import numpy as np

from sublod.errors import InputError
from sublod.schemas.cells import ColumnReference
from sublod.schemas.common import Notice
from sublod.schemas.datasets import Analyte, DatasetOptions, Interference, Mapping, Role
from sublod.stats.arrays import Floats
from sublod.tables import roles, suspicions
from sublod.tables.as_text import cell_text
from sublod.tables.cells import Cells, encode, read_cells
from sublod.tables.censoring import (
    LOW_MARKS,
    UNKNOWN,
    Limits,
    apply_limits,
    habits_of,
    to_intervals,
)
from sublod.tables.grid import ANY_LIMITS, LIMITS, Field, Grid
from sublod.tables.layouts.labels import meaning
from sublod.tables.levels import tidy_levels
from sublod.tables.measurements import Measurements
from sublod.tables.table import (
    Column,
    Habits,
    NumberColumn,
    Table,
    TextColumn,
    name_list,
    resolve_name,
)
from sublod.tables.tokens import Kind

_ROLE_ADVICE = (
    " Correct it; or list it under nondetect_codes or missing_codes, its row under skip, or its"
    " column under exclude or roles."
)
_PLAIN = Analyte()


def build_table(grid: Grid, mapping: Mapping, habits: dict[str, Habits] | None = None) -> Table:
    """With the `habits` of another table's columns, no row changes how another is read."""
    return _Builder(grid, mapping, habits or {}).build()


class _Builder:
    def __init__(self, grid: Grid, options: Mapping, habits: dict[str, Habits]) -> None:
        self.options, self.habits, self.notices = options, habits, list(grid.notices)
        self.delta = options.interference and options.interference.delta
        self.fields = {each.name: each for each in grid.fields}
        self.is_long = options.layout == "long"
        self.cells, self.file_limits = _read(grid, options.decimal)
        self.roles: dict[str, Role] = {self.find(n, "roles"): r for n, r in options.roles.items()}
        self.interfering = [
            self.find(name, "interference.columns")
            for name in (options.interference.columns if options.interference else [])
        ]
        self.common = self.resolved("*", options.analytes.get("*", _PLAIN))
        self.analytes = dict.fromkeys(self.interfering, self.common) | {
            self.find(name, "analytes"): self.resolved(name, spec, self.common)
            for name, spec in options.analytes.items()
            if name != "*"
        }
        for name in self.analytes.keys() & self.roles.keys():
            message = f"{name!r} is given both as an analyte and as a {self.roles[name]}."
            raise InputError("conflicting_roles", message, column=name)

    def find(self, name: str, field: str) -> str:
        return resolve_name(name, self.cells, field)

    def resolved(self, name: str, spec: Analyte, base: Analyte = _PLAIN) -> Analyte:
        """Over `base`, and with the columns' own names. Those columns get their roles."""
        references = {}
        for key, value in spec:
            if isinstance(value, ColumnReference):
                column = self.find(value.column, f"analytes.{name}.{key}")
                self.roles[column] = "flag" if key == "flag" else "limit"
                references[key] = value.model_copy(update={"column": column})
        return spec.model_copy(update=references).over(base)

    def build(self) -> Table:
        measured = {name: own for name in self.fields if (own := self.measured(name))}
        limits = {name: own.limits() for name, own in measured.items()}
        # A lab that marks some nondetects marks them all, so its own limits then censor nothing.
        self.lab_marks = any(
            own.cells.has(*LOW_MARKS) or own.flags_seen for own in measured.values()
        )
        if self.options.interference:
            raised = self.interference(measured, limits)
            limits |= {name: limits[name]._replace(raised=raised) for name in self.interfering}
        columns, lacking = [], []
        for name in self.fields:
            try:
                columns.append(
                    self.numbers(measured[name], limits[name])
                    if name in measured
                    else self.text(name)
                )
            except InputError as error:
                if error.code != "missing_limit":
                    raise
                lacking.append(error)
        if lacking:
            raise _all_at_once(lacking)
        self.require_blanks_explained(columns, limits)
        self.notices += suspicions.about_columns(columns, {*self.analytes, *self.roles})
        return Table(
            self.with_undeclared_flags(columns), self.notices, self.reading(measured, limits)
        )

    def measured(self, name: str) -> Measurements | None:
        """None for a column of text."""
        field = self.fields[name]
        role = "analyte" if name in self.analytes else self.roles.get(name)
        if (role or field.role) not in (None, "analyte", "covariate"):
            return None
        describes = (self.is_long and not field.role) or meaning(name) in ("sample", "occasion")
        is_common = "*" in self.options.analytes and not role and not describes
        spec = self.analytes.get(name, self.common if is_common else _PLAIN)
        own = Measurements(field, spec, self.options, self.cells, self.file_limits.get(name, {}))
        own.apply_codes()
        is_result = field.role == "analyte" or bool(field.beside.keys() - {"unit"})
        if not role and not roles.holds_numbers(own.cells, is_result):
            return None
        own.cells.require_numbers(_ROLE_ADVICE)
        if is_common or (is_result and not role):
            self.analytes[name] = spec
        if self.options.negatives == "nondetect" and role != "covariate":
            own.read_negatives_as_limits()
        elif name not in self.roles and spec.scale != "identity":
            suspicions.refuse_codes_for_gaps(own.cells)
        return own

    def interference(self, measured: dict[str, Measurements], limits: dict[str, Limits]) -> Floats:
        cells = {name: measured[name].cells for name in self.interfering}
        known = [np.where(c.of(Kind.NUMBER, Kind.ABOVE), c.value, np.nan) for c in cells.values()]
        largest: Floats = np.fmax.reduce(known)
        self.delta = self.delta or self.estimate_delta(cells, limits, largest)
        return largest - self.delta

    def estimate_delta(
        self, marked: dict[str, Cells], limits: dict[str, Limits], largest: Floats
    ) -> float:
        """The maximum likelihood estimate. It errs low, so its limits still bound the truth."""
        delta = 0.0
        for name, given in marked.items():
            cells, _ = apply_limits(given, limits[name], self.habits_of(given, limits[name]))
            delta = max(delta, (largest - cells.value)[cells.of(Kind.NUMBER)].max(initial=0.0))
        if not delta:
            message = "No row has two different detects, so delta cannot be estimated. Give it."
            raise InputError("delta_not_estimable", message, field="interference.delta")
        message = f"delta was taken as {delta:.6g}, the widest gap between two detects of a row."
        self.notices.append(Notice(code="delta_estimated", message=message))
        return float(delta * (1 + 1e-9))  # the detect that set it stays above its limit

    def habits_of(self, cells: Cells, given: Limits) -> Habits:
        habits = self.habits.get(cells.name) or habits_of(cells, given)
        by_the_lab = self.lab_marks and cells.name in self.file_limits
        return replace(habits, marks_low=True) if by_the_lab else habits

    def numbers(self, measured: Measurements, given: Limits) -> NumberColumn:
        cells, spec, name = measured.cells, measured.spec, measured.field.name
        if self.options.blank == "nondetect" and _has_floor(given):
            cells = cells.mark(cells.of(Kind.BLANK), Kind.NONDETECT)
        habits = self.habits_of(cells, given)
        lower, upper, notices = to_intervals(cells, given, habits)
        if spec.scale == "log":
            cells.refuse(upper <= 0, "not_positive", "{} has no logarithm, and scale is 'log'.")
        if spec.scale != "identity" and cells.has(Kind.INTERVAL) and (upper >= 0).all():
            lower[(lower == 0) & (upper > 0) & np.isfinite(upper)] = -np.inf  # (0, LOD) is <LOD

        if lower is not upper and (lower == upper).all():
            upper = lower  # stored once
        column = NumberColumn(
            name, "analyte", lower, upper, measured.unit, spec.scale, habits=habits
        )
        if not column.is_censored:
            if not given.are_known and (doubt := suspicions.looks_substituted(column)):
                measured.note("looks_substituted", doubt)
            column = column if name in self.analytes else replace(column, role="covariate")
        elif upper.min() <= 0 and (upper[column.censored] > 0).all() and spec.scale != "identity":
            count = int((column.detected <= 0).sum())
            message = f"{count} zero or negative values were kept as measured. If they are codes, "
            measured.note("not_positive", message + "set nondetect_codes or missing_codes.")
        self.notices += [*measured.notices, *notices]
        return column

    def text(self, name: str) -> Column:
        cells, given = self.cells[name], self.fields[name].role
        gaps = cells.matching([cell_text(code) for code in self.options.missing_codes])
        present = (cells.text != "").fill_null(False).to_numpy() & ~gaps
        codes = np.full(len(present), -1)
        codes[present], levels = encode(cells.text.filter(present))
        role = self.roles.get(name) or (given if given != "analyte" else None)
        column = TextColumn(
            name, role or roles.text_role(len(levels), int(present.sum())), codes, levels
        )
        if column.role == "factor":
            column, notices = tidy_levels(column)
            self.notices += notices
        return column

    def reading(
        self, measured: dict[str, Measurements], limits: dict[str, Limits]
    ) -> DatasetOptions:
        """The options that read new rows of the same kind, with the delta that was used."""
        analytes = {name: _for_new_rows(measured[name], limits[name]) for name in self.analytes}
        interference = (
            Interference(delta=self.delta, columns=self.interfering) if self.delta else None
        )
        roles = {self.find(name, "roles"): role for name, role in self.options.roles.items()}
        kept = self.options.model_dump(include={"blank", "missing_codes", "negatives", "decimal"})
        return DatasetOptions(analytes=analytes, interference=interference, roles=roles, **kept)

    def require_blanks_explained(self, columns: list[Column], limits: dict[str, Limits]) -> None:
        numeric = [column for column in columns if isinstance(column, NumberColumn)]
        if self.options.blank == "nondetect":
            for column in numeric:
                if column.role == "analyte" or not self.analytes:
                    self.cells[column.name].refuse(
                        self.cells[column.name].of(Kind.BLANK) & column.missing,
                        "missing_limit",
                        "a blank is to be a nondetect, but the column has no lod or loq.",
                    )
        if self.options.blank or any((c.censored & np.isfinite(c.upper)).any() for c in numeric):
            return
        for column in numeric:
            if _has_floor(limits[column.name]):
                self.cells[column.name].refuse(
                    self.cells[column.name].of(Kind.BLANK) & column.missing,
                    "ambiguous_blank",
                    "the cell is blank, limits are given, and nothing in the table is a nondetect. "
                    'Set blank to "missing" or "nondetect".',
                )

    def with_undeclared_flags(self, columns: list[Column]) -> list[Column]:
        """What a flag means is never guessed, but its limits must not pass for measurements."""
        declared = {*self.roles, *(name for name, field in self.fields.items() if field.role)}
        flags = roles.undeclared_flags(columns, declared)
        for index, column in enumerate(columns):
            flag = flags.get(column.name)
            if flag and isinstance(column, NumberColumn):
                columns[index] = replace(column, undeclared_flag=flag)
                message = (
                    f"{column.name}: {flag!r} seems to mark its nondetects. "
                    "Declare it as this analyte's flag."
                )
                self.notices.append(
                    Notice(code="undeclared_flag", message=message, columns=[column.name])
                )
        return columns


def _read(grid: Grid, decimal: str | None) -> tuple[dict[str, Cells], dict[str, dict[str, Cells]]]:
    """The columns and their limits together, as all of them tell what a comma means."""
    places = [(each, key) for each in grid.fields for key in ANY_LIMITS if key in each.beside]
    beside = [Field(f"{each.name} {key}", each.beside[key], each.rows) for each, key in places]
    cells = read_cells([*grid.fields, *beside], decimal, grid.typed)
    limits: dict[str, dict[str, Cells]] = {}
    for (field, key), own in zip(places, cells[len(grid.fields) :], strict=True):
        limits.setdefault(field.name, {})[key] = own
    return dict(zip(grid.names, cells, strict=False)), limits


def _has_floor(given: Limits) -> bool:
    return any(each is not UNKNOWN for each in (given.lod, given.loq, given.raised))


def _for_new_rows(measured: Measurements, given: Limits) -> Analyte:
    """Without what is given by row, and with the file's columns and constant limits."""
    spec, references = measured.spec, measured.field.references
    update: dict[str, object] = {}
    for key in LIMITS:
        values, own = getattr(given, key), getattr(spec, key)
        if key in references:
            update[key] = ColumnReference(column=references[key])
        elif key in measured.field.beside and np.fmin.reduce(values) == np.fmax.reduce(values):
            update[key] = float(np.fmin.reduce(values))
        elif isinstance(own, list):
            update[key] = None
    if not spec.flag and (column := references.get("flag") or references.get("detected")):
        update["flag"] = measured.flag_for(column)
    return spec.model_copy(update=update)


def _all_at_once(lacking: list[InputError]) -> InputError:
    first, others = lacking[0], [str(each.column) for each in lacking[1:]]
    example = 'Limits go under analytes, as in {"name": {"lod": 0.5}}, or in a table of limits.'
    also = f" The same holds for {name_list(others, 40)}." if others else ""
    return InputError(first.code, f"{first}{also} {example}", column=first.column, row=first.row)

"""From a grid and the user's options to a table of intervals."""

from dataclasses import replace

import numpy as np

from sublod.errors import InputError
from sublod.schemas.common import Notice
from sublod.schemas.datasets import (
    Analyte,
    ColumnReference,
    DatasetIn,
    DatasetOptions,
    Flag,
    Interference,
    Limit,
    Role,
)
from sublod.stats.arrays import Floats
from sublod.tables import roles
from sublod.tables.cells import Cells, encode, read_cells
from sublod.tables.censoring import Limits, apply_limits, habits_of, mark, to_intervals
from sublod.tables.csv_reader import read_csv
from sublod.tables.grid import Grid
from sublod.tables.json_reader import cell_text, read_json
from sublod.tables.levels import tidy_levels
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

_ROLE_ADVICE = " Correct it, or list it under missing_codes, or give the column a role under roles."
_PLAIN = Analyte()
_LIMITS = ("lod", "loq", "uloq")


def table_from_csv(data: bytes, options: DatasetOptions) -> Table:
    return _Builder(read_csv(data), options).build()


def table_from_json(dataset: DatasetIn) -> Table:
    return _Builder(read_json(dataset), dataset).build()


def table_by_habits(grid: Grid, options: DatasetOptions, habits: dict[str, Habits]) -> Table:
    """Columns are read as those of another table were, so no row changes how another is read."""
    return _Builder(grid, options, habits).build()


class _Builder:
    def __init__(
        self, grid: Grid, options: DatasetOptions, habits: dict[str, Habits] | None = None
    ) -> None:
        self.habits, self.delta = habits or {}, options.interference and options.interference.delta
        self.options, self.n, self.notices = options, grid.n_rows, list(grid.notices)
        self.cells = read_cells(grid, options.decimal)
        self.missing_codes = [cell_text(code) for code in options.missing_codes]
        self.analytes = {self.find(n, "analytes"): spec for n, spec in options.analytes.items()}
        self.interfering = [
            self.find(name, "interference.columns")
            for name in (options.interference.columns if options.interference else [])
        ]
        self.analytes = dict.fromkeys(self.interfering, _PLAIN) | self.analytes
        self.roles: dict[str, Role] = {self.find(n, "roles"): r for n, r in options.roles.items()}
        for name, spec in self.analytes.items():
            for key in (*_LIMITS, "flag"):
                if isinstance(reference := getattr(spec, key), ColumnReference):
                    referred = self.find(reference.column, f"analytes.{name}.{key}")
                    self.roles[referred] = "flag" if key == "flag" else "limit"
        for name in self.analytes.keys() & self.roles.keys():
            message = f"{name!r} is given both as an analyte and as a {self.roles[name]}."
            raise InputError("conflicting_roles", message, column=name)

    def find(self, name: str, field: str) -> str:
        return resolve_name(name, self.cells, field)

    def note(self, code: str, name: str, message: str) -> None:
        self.notices.append(Notice(code=code, message=f"{name}: {message}", columns=[name]))

    def build(self) -> Table:
        marked = {name: self.marked(cells) for name, cells in self.cells.items()}
        raised = self.interference(marked)
        columns: list[Column] = []
        for name, cells in marked.items():
            role = "analyte" if name in self.analytes else self.roles.get(name)
            if role in ("analyte", "covariate") or (role is None and roles.holds_numbers(cells)):
                columns.append(self.numbers(cells, raised if name in self.interfering else None))
            else:
                columns.append(self.text(cells, role))
        if isinstance(columns[0], TextColumn) and columns[0].name not in self.roles:
            roles.refuse_summary_rows(self.cells[columns[0].name])
        self.require_blanks_explained(columns)
        return Table(self.with_undeclared_flags(columns), self.notices, self.reading())

    def reading(self) -> DatasetOptions:
        """The options with the columns' own names and the delta used, less what is per row."""
        analytes = {
            name: spec.model_copy(
                update={key: None for key in _LIMITS if isinstance(getattr(spec, key), list)}
            )
            for name, spec in self.analytes.items()
        }
        interference = (
            Interference(delta=self.delta, columns=self.interfering) if self.delta else None
        )
        roles = {self.find(name, "roles"): role for name, role in self.options.roles.items()}
        kept = self.options.model_dump(include={"blank", "missing_codes", "decimal"})
        return DatasetOptions(analytes=analytes, interference=interference, roles=roles, **kept)

    def marked(self, cells: Cells) -> Cells:
        """The cells with the user's codes and flags applied."""
        spec = self.analytes.get(cells.name, _PLAIN)
        cells = mark(cells, cells.matching(self.missing_codes), Kind.MISSING)
        coded = cells.matching([cell_text(code) for code in spec.nondetect_codes])
        cells = mark(cells, coded, Kind.NONDETECT)
        if spec.flag:
            cells = self.flagged(cells, spec.flag)
        if self.options.blank == "nondetect" and _has_floor(spec, cells.name in self.interfering):
            cells = mark(cells, cells.of(Kind.BLANK), Kind.NONDETECT)
        return cells

    def flagged(self, cells: Cells, flag: Flag) -> Cells:
        flags = self.cells[self.find(flag.column, "flag")]
        open_to_flags = cells.of(Kind.NUMBER, Kind.BLANK, Kind.MISSING)
        listed = np.zeros(self.n, dtype=bool)
        for codes, kind in ((flag.nondetect, Kind.NONDETECT), (flag.over_range, Kind.OVER_RANGE)):
            hit = flags.matching([cell_text(code) for code in codes])
            cells, listed = mark(cells, hit & open_to_flags, kind, keep_number=True), listed | hit
        unlisted = ~listed & ~flags.of(Kind.BLANK, Kind.MISSING)
        others = flags.text.filter(unlisted).str.to_uppercase().unique(maintain_order=True)
        message = f"{flags.name!r} also holds {name_list(others.to_list())}"
        if len(others) > 1 and not listed.any() and set(others) <= {"0", "1", "TRUE", "FALSE"}:
            message = f"None of the listed flag values occurs, and {message}."
            raise InputError("flag_never_matches", message, column=flags.name)
        # One other value is the flag's word for a detect, unless blanks already are.
        blank_detects = (flags.of(Kind.BLANK) & cells.of(Kind.NUMBER)).any()
        if len(others) > 1 or (len(others) and (blank_detects or not listed.any())):
            self.note("unlisted_flags", cells.name, f"{message}. Those rows count as detected.")
        return cells

    def interference(self, marked: dict[str, Cells]) -> Floats | None:
        if self.options.interference is None:
            return None
        known = [
            np.where(marked[name].of(Kind.NUMBER, Kind.ABOVE), marked[name].value, np.nan)
            for name in self.interfering
        ]
        largest: Floats = np.fmax.reduce(known)
        self.delta = self.delta or self.estimate_delta(marked, largest)
        return largest - self.delta

    def estimate_delta(self, marked: dict[str, Cells], largest: Floats) -> float:
        """The maximum likelihood estimate. It errs low, so its limits still bound the truth."""
        delta = 0.0
        for name in self.interfering:
            cells, _ = apply_limits(marked[name], self.limits(marked[name], None))
            delta = max(delta, (largest - cells.value)[cells.of(Kind.NUMBER)].max(initial=0.0))
        if not delta:
            message = "No row has two different detects, so delta cannot be estimated. Give it."
            raise InputError("delta_not_estimable", message, field="interference.delta")
        message = f"delta was taken as {delta:.6g}, the widest gap between two detects of a row."
        self.notices.append(Notice(code="delta_estimated", message=message))
        return float(delta * (1 + 1e-9))  # the detect that set it stays above its limit

    def limit(self, limit: Limit | None, field: str) -> Floats:
        if isinstance(limit, ColumnReference):
            cells = self.cells[self.find(limit.column, field)]
            cells = mark(cells, cells.matching(self.missing_codes), Kind.MISSING)
            cells.require_numbers()
            return cells.value
        if isinstance(limit, list) and len(limit) != self.n:
            message = f"{field} has {len(limit)} limits, and the table has {self.n} rows."
            raise InputError("wrong_length", message, field=field)
        return np.full(self.n, np.array(limit, dtype=float))

    def limits(self, cells: Cells, raised: Floats | None) -> Limits:
        name, spec = cells.name, self.analytes.get(cells.name, _PLAIN)
        lod, loq, uloq = (self.limit(getattr(spec, k), f"analytes.{name}.{k}") for k in _LIMITS)
        raised = np.full(self.n, np.nan) if raised is None else raised
        return Limits(lod, loq, uloq, raised, self.habits.get(name) or habits_of(cells, lod))

    def numbers(self, cells: Cells, raised: Floats | None) -> NumberColumn:
        name, spec = cells.name, self.analytes.get(cells.name, _PLAIN)
        cells.require_numbers(_ROLE_ADVICE)
        given = self.limits(cells, raised)
        lower, upper, notices = to_intervals(cells, given)
        self.notices += notices
        if spec.scale == "log":
            cells.refuse(upper <= 0, "not_positive", "{} has no logarithm, and scale is 'log'.")
        if spec.scale != "identity" and (upper >= 0).all():
            lower[(lower == 0) & (upper > 0) & np.isfinite(upper)] = -np.inf  # (0, LOD) is <LOD

        if (lower == upper).all():
            upper = lower  # stored once
        column = NumberColumn(
            name, "analyte", lower, upper, spec.unit, spec.scale, habits=given.habits
        )
        if not column.censored.any():
            return column if name in self.analytes else replace(column, role="covariate")
        if (upper[column.censored] > 0).all() and (count := int((column.detected <= 0).sum())):
            message = f"{count} zero or negative values were kept as measured. If they are codes, "
            self.note("not_positive", name, message + "set nondetect_codes or missing_codes.")
        return column

    def text(self, cells: Cells, role: Role | None) -> TextColumn:
        present = ~cells.of(Kind.BLANK) & ~cells.matching(self.missing_codes)
        codes = np.full(self.n, -1)
        codes[present], levels = encode(cells.text.filter(present))
        role = role or roles.text_role(len(levels), int(present.sum()))
        column = TextColumn(cells.name, role, codes, levels)
        if role == "factor":
            column, notices = tidy_levels(column)
            self.notices += notices
        return column

    def require_blanks_explained(self, columns: list[Column]) -> None:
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
            if _has_floor(self.analytes.get(column.name, _PLAIN), column.name in self.interfering):
                self.cells[column.name].refuse(
                    self.cells[column.name].of(Kind.BLANK) & column.missing,
                    "ambiguous_blank",
                    "the cell is blank, limits are given, and nothing in the table is a nondetect. "
                    'Set blank to "missing" or "nondetect".',
                )

    def with_undeclared_flags(self, columns: list[Column]) -> list[Column]:
        """What a flag means is never guessed, but its limits must not pass for measurements."""
        flags = roles.undeclared_flags(columns, self.roles)
        for index, column in enumerate(columns):
            flag = flags.get(column.name)
            if flag and isinstance(column, NumberColumn):
                columns[index] = replace(column, undeclared_flag=flag)
                message = (
                    f"{flag!r} seems to mark its nondetects. Declare it as this analyte's flag."
                )
                self.note("undeclared_flag", column.name, message)
        return columns


def _has_floor(spec: Analyte, interferes: bool) -> bool:
    return spec.lod is not None or spec.loq is not None or interferes

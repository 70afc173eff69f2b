"""From a file or a JSON dataset to a table: choose the sheets, complete the mapping, and build."""

from dataclasses import replace
from functools import cached_property

from sublod.errors import InputError
from sublod.schemas.common import Notice
from sublod.schemas.datasets import DatasetIn, Mapping
from sublod.tables.build import build_table
from sublod.tables.files.formats import Source, open_dataset, open_file
from sublod.tables.files.sheet import Sheet
from sublod.tables.grid import SIDES, Grid
from sublod.tables.layouts.body import Body
from sublod.tables.layouts.joining import join
from sublod.tables.layouts.labels import meaning, places_of
from sublod.tables.layouts.limit_table import with_limits
from sublod.tables.layouts.long import Long
from sublod.tables.layouts.presets import PRESETS
from sublod.tables.layouts.proposal import propose
from sublod.tables.layouts.transposed import arrange_transposed
from sublod.tables.layouts.wide import Wide
from sublod.tables.table import Table, name_list
from sublod.tables.tokens import Kind, read_token

_DESCRIBED = ("sample", "analyte", "value", "lower", "upper", *SIDES, "side")


def table_from_file(data: bytes, mapping: Mapping | None = None, limits: bytes = b"") -> Table:
    return Reading(
        open_file(data), mapping or Mapping(), open_file(limits) if limits else None
    ).table()


def table_from_json(dataset: DatasetIn) -> Table:
    return Reading(open_dataset(dataset), Mapping()).table()


class Reading:
    """`given.mapping` may name a preset. A saved mapping is the caller's to look up."""

    def __init__(self, source: Source, given: Mapping, limits: Source | None = None) -> None:
        self.source, self.given, self._limits = source, given.over(source.own), limits

    @cached_property
    def sheets(self) -> list[Sheet]:
        """Those to read."""
        if self.given.sheet and self.source.format == "xlsx":
            return self._named(self.given.sheet, "sheet")
        return (self._candidates or self.source.sheets)[:1] or self._named(["*"], "sheet")

    @cached_property
    def _proposals(self) -> list[tuple[Mapping, int]]:
        if self.given.mapping and self.given.mapping not in PRESETS:
            message = (
                f"There is no mapping {self.given.mapping!r}. The presets are {name_list(PRESETS)}."
            )
            raise InputError("unknown_mapping", message, field="mapping")
        for sheet in self.sheets:
            if sheet.fault:
                raise InputError("uncalculated_formula", sheet.fault)
        return [propose(sheet, self.given) for sheet in self.sheets]

    @property
    def mapping(self) -> Mapping:
        """The given one, with all that was proposed for the first sheet."""
        mapping = self._proposals[0][0]
        if len(self.source.sheets) == 1 or mapping.sheet:
            return mapping
        return mapping.model_copy(update={"sheet": [self.sheets[0].name]})

    def table(self) -> Table:
        grids = {
            sheet.name: _arranged(sheet, *proposal)
            for sheet, proposal in zip(self.sheets, self._proposals, strict=True)
        }
        for each in grids.values():
            each.require_sound()
        grid = join(grids) if len(grids) > 1 else grids[self.sheets[0].name]
        if self._limits:
            grid = with_limits(grid, self._limits.sheets[0], self.mapping)
        elif self.given.limits_sheet:
            sheet = self._named([self.given.limits_sheet], "limits_sheet")[0]
            grid = with_limits(grid, sheet, self.mapping)
        return build_table(replace(grid, notices=[*self._account(), *grid.notices]), self.mapping)

    @cached_property
    def _candidates(self) -> list[Sheet]:
        """The visible sheets with results, those that seem to hold only limits last."""
        if len(self.source.sheets) == 1:
            return self.source.sheets
        limits = (
            self._named([self.given.limits_sheet], "limits_sheet")
            if self.given.limits_sheet
            else []
        )
        found = [
            sheet
            for sheet in self.source.sheets
            if not sheet.hidden
            and all(sheet is not each for each in limits)
            and _has_results(sheet)
        ]
        return sorted(
            found, key=lambda each: meaning(each.name) in SIDES or "limit" in each.name.casefold()
        )

    def _named(self, patterns: list[str], field: str) -> list[Sheet]:
        names, places = [sheet.name for sheet in self.source.sheets], []
        for pattern in patterns:
            if not (own := places_of(names, pattern)):
                message = f"There is no sheet {pattern!r}. The sheets are {name_list(names)}."
                raise InputError("unknown_sheet", message, field=field)
            places += own
        return [self.source.sheets[place] for place in dict.fromkeys(places)]

    def _account(self) -> list[Notice]:
        """What was decided for the user, so that a result carries it."""
        mapping, notices = self.mapping, []
        said = [f"{key} {value!r}" for key in _DESCRIBED if (value := getattr(mapping, key))]
        if mapping.mapping or said or mapping.layout != "wide":
            how = (
                f"by the preset {mapping.mapping}" if mapping.mapping else f"with {', '.join(said)}"
            )
            notices.append(
                Notice(code="layout", message=f"Read as a {mapping.layout} table, {how}.")
            )
        unread = [sheet.name for sheet in self._candidates[1:] if not self.given.sheet]
        if unread:
            message = (
                f"Only the sheet {self.sheets[0].name!r} was read, and not {name_list(unread)}. "
                "List those to read under sheet, or name one of limits under limits_sheet."
            )
            notices.append(Notice(code="sheets_not_read", message=message))
        return notices


def _has_results(sheet: Sheet) -> bool:
    """A cover sheet or a page of notes may hold a number too, but in few of its rows."""
    rows = [
        any(read_token(cell).kind < Kind.BLANK for cell in cells[:50])
        for cells in sheet.head.values()
    ]
    return 4 * sum(rows) > len(rows)


def _arranged(sheet: Sheet, mapping: Mapping, header: int) -> Grid:
    body = Body(sheet, header, mapping)
    if mapping.layout == "transposed":
        return arrange_transposed(body, mapping)
    return (Long if mapping.layout == "long" else Wide)(body, mapping).arrange()

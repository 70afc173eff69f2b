"""One column of results, with its codes, flags, units and limits applied."""

from collections.abc import Mapping as ByName
from dataclasses import replace

import numpy as np
import polars as pl

from sublod.errors import InputError
from sublod.schemas.cells import ColumnReference, Limit
from sublod.schemas.common import Notice
from sublod.schemas.datasets import Analyte, Flag, Mapping
from sublod.stats.arrays import Bools, Floats, Ints
from sublod.tables.as_text import cell_text
from sublod.tables.cells import Cells, encode
from sublod.tables.censoring import HIGH_MARKS, LOW_MARKS, UNKNOWN, Limits
from sublod.tables.flags import NO, REJECTED, FlagReader, Meaning, is_yes_or_no
from sublod.tables.grid import LIMITS, Field
from sublod.tables.table import name_list
from sublod.tables.tokens import Kind
from sublod.tables.units import read_unit, shifted, unit_in

_KIND_OF_FLAG: dict[Meaning, Kind] = {
    "below": Kind.BELOW,
    "above": Kind.ABOVE,
    "nondetect": Kind.NONDETECT,
    "over_range": Kind.OVER_RANGE,
    "unquantified": Kind.UNQUANTIFIED,
}
_BOUNDED_BY_LIMITS = (Kind.NONDETECT, Kind.UNQUANTIFIED, Kind.OVER_RANGE)


class Measurements:
    """`own` holds the limits that the file gives, and `columns` those that `spec` may name."""

    def __init__(
        self,
        field: Field,
        spec: Analyte,
        mapping: Mapping,
        columns: ByName[str, Cells],
        own: ByName[str, Cells],
    ) -> None:
        self.field, self.spec, self.mapping, self._columns = field, spec, mapping, columns
        self.cells, self.unit, self._own = columns[field.name], spec.unit, own
        self.notices: list[Notice] = []
        self.flags_seen: dict[str, Meaning] = {}

    def note(self, code: str, message: str) -> None:
        name = self.field.name
        self.notices.append(Notice(code=code, message=f"{name}: {message}", columns=[name]))

    def apply_codes(self) -> None:
        cells = self._without_gaps(self.cells)
        if self.spec.nondetect_codes:
            coded = cells.matching([cell_text(code) for code in self.spec.nondetect_codes])
            cells = cells.mark(coded, Kind.NONDETECT)
        self.cells = cells
        if flag := self.spec.flag:
            self._apply_flags(self._columns[flag.column].text, FlagReader(flag), repr(flag.column))
        elif "flag" in self.field.beside:
            self._apply_flags(
                self.field.beside["flag"], FlagReader(self.mapping.flags), "its flags"
            )

    def read_negatives_as_limits(self) -> None:
        coded = self.cells.of(Kind.NUMBER) & (self.cells.value < 0)
        value = np.where(coded, -self.cells.value, self.cells.value)
        self.cells = replace(self.cells, value=value).mark(coded, Kind.BELOW, keep_number=True)

    def limits(self) -> Limits:
        """In the column's unit, to which its cells are converted. The file's own come first."""
        self._convert()
        found = {}
        for key in LIMITS:
            given = self._given(getattr(self.spec, key), f"analytes.{self.field.name}.{key}")
            own = self._from_file(key)
            found[key] = given if own is UNKNOWN else np.where(np.isnan(own), given, own)
        if self._own.keys() >= {"lod", "loq"}:  # a lab's two limits may come from different runs
            found["loq"] = np.where(found["lod"] > found["loq"], found["lod"], found["loq"])
        if (bound := self._from_file("limit")) is not UNKNOWN:
            self._bound_marked_cells(bound)
        if self.mapping.beside_flags == "reading":
            for key, kind in zip(LIMITS, _BOUNDED_BY_LIMITS, strict=True):
                self._bound_by_readings(key, kind, found[key])
        return Limits(**found)

    def flag_for(self, column: str) -> Flag:
        """The meanings of the flags, for new rows that have them in this column."""
        if "flag" not in self.field.references:
            return Flag(column=column, nondetect=sorted(NO))
        codes, seen = self.mapping.flags, self.flags_seen.items()
        low, high = ("below", "nondetect"), ("above", "over_range")
        return Flag(
            column=column,
            nondetect=["<", "U", "ND", *codes.nondetect, *(t for t, own in seen if own in low)],
            unquantified=[*codes.unquantified, *(t for t, own in seen if own == "unquantified")],
            over_range=[">", *codes.over_range, *(t for t, own in seen if own in high)],
        )

    def _without_gaps(self, cells: Cells) -> Cells:
        if not (codes := self.mapping.missing_codes):
            return cells
        return cells.mark(cells.matching([cell_text(code) for code in codes]), Kind.MISSING)

    def _apply_flags(self, flags: pl.Series, reader: FlagReader, label: str) -> None:
        cells, (codes, texts) = self.cells, encode(flags.fill_null(""))
        codes, read = np.broadcast_to(codes, cells.kind.shape), [reader.read(t) for t in texts]
        self.flags_seen = {text: own for text, (own, _) in zip(texts, read, strict=True) if own}

        def meant(meaning: Meaning | None) -> Bools:
            return np.array([own == meaning for own, _ in read])[codes]

        open_to_flags = cells.of(Kind.NUMBER, Kind.BLANK, Kind.MISSING)
        open_to_flags &= cells.text.is_not_null().to_numpy()
        for meaning in {*self.flags_seen.values()} & _KIND_OF_FLAG.keys():
            cells = cells.mark(meant(meaning) & open_to_flags, _KIND_OF_FLAG[meaning], True)
        if self._own:
            cells = cells.mark(meant("estimated") & cells.of(Kind.BLANK), Kind.UNQUANTIFIED)
        if voided := int((meant("missing") & ~cells.of(Kind.BLANK, Kind.MISSING)).sum()):
            cells = cells.mark(meant("missing"), Kind.MISSING)
            self.note(
                "flagged_as_missing", f"{voided} results are flagged as void, and are missing."
            )
        self.cells = cells

        doubtful = np.array(
            [not {*map(str.upper, flags)}.isdisjoint(REJECTED) for _, flags in read]
        )
        if reader.usual and (doubtful[codes] & ~cells.of(Kind.BLANK, Kind.MISSING)).any():
            message = (
                f"The flag R or Rejected in {label} may void its result. List it under "
                "flags.missing to leave those results out, or under flags.detect to keep them."
            )
            raise InputError("doubtful_flag", message, column=cells.name)
        unknown = [flag.upper() for own, flags in read if not own for flag in flags]
        others = list(dict.fromkeys(unknown))
        if len(others) > 1 and not self.flags_seen and is_yes_or_no(others):
            message = f"None of the listed flag values occurs in {label}: {name_list(others)}."
            column = self.spec.flag.column if self.spec.flag else cells.name
            raise InputError("flag_never_matches", message, column=column)
        # One other value is the flag's word for a detect, unless blanks already are.
        blank_detects = "" in texts and (cells.of(Kind.NUMBER) & (codes == texts.index(""))).any()
        if len(others) > 1 or (others and (blank_detects or not self.flags_seen)):
            message = f"{name_list(others)} in {label} is not known. Those rows count as detected."
            self.note("unlisted_flags", message)

    def _given(self, limit: Limit | None, field: str) -> Floats:
        if isinstance(limit, ColumnReference):
            return self._numbers(self._columns[limit.column])
        if isinstance(limit, list) and len(limit) != len(self.cells.kind):
            message = (
                f"{field} has {len(limit)} limits, and the table has {len(self.cells.kind)} rows."
            )
            raise InputError("wrong_length", message, field=field)
        return UNKNOWN if limit is None else np.array(limit, dtype=float, ndmin=1)

    def _numbers(self, limits: Cells) -> Floats:
        limits = self._without_gaps(limits)
        limits.require_numbers()
        return limits.value

    def _convert(self) -> None:
        beside, cells = self.field.beside, self.cells
        self._powers: Ints = np.zeros(1, dtype=np.int64)
        if "unit" not in beside:
            in_name = unit_in(cells.name) if any(key.endswith("_unit") for key in beside) else ""
            self.unit = self.unit or in_name or None
            return
        codes, units = encode(beside["unit"])
        codes, used = np.broadcast_to(codes, cells.kind.shape), ~cells.of(Kind.BLANK, Kind.MISSING)
        counts = np.bincount(codes[used], minlength=len(units))
        present = sorted(
            (i for i in np.flatnonzero(counts) if units[i]), key=lambda i: (-counts[i], units[i])
        )
        if not present:
            return
        self.unit = self.unit or units[present[0]]
        powers, foreign = self._powers_of(units)
        sizes = {powers[index] for index in present}
        if (wrong := used & foreign[codes]).any():
            problem = (
                f"it is in {units[codes[wrong.argmax()]]!r}, which does not convert to "
                f'{self.unit!r}. Drop such rows, or read a long table with mixed_units "separate".'
            )
            cells.refuse(wrong, "mixed_units", problem)
        if "" in units:
            unsaid = used & (codes == units.index("")) & ~np.isnan(cells.value) & (len(sizes) > 1)
            cells.refuse(unsaid, "mixed_units", "{} has no unit, and the others differ in theirs.")
            powers[units.index("")] = powers[present[0]]
        self._powers = powers[codes]
        if changed := int((used & (self._powers != 0)).sum()):
            value, upper = (shifted(each, self._powers) for each in (cells.value, cells.upper))
            self.cells = replace(cells, value=value, upper=upper)
            others = name_list([units[index] for index in present if powers[index]])
            self.note(
                "units_converted", f"{changed} results in {others} were converted to {self.unit!r}."
            )

    def _powers_of(self, units: list[str]) -> tuple[Ints, Bools]:
        """What takes each unit to the column's, and which ones nothing does."""
        target, read = read_unit(self.unit or ""), [read_unit(unit) for unit in units]
        foreign = [
            bool(unit) and own.family != target.family
            for unit, own in zip(units, read, strict=True)
        ]
        return np.array([own.power - target.power for own in read]), np.array(foreign)

    def _from_file(self, key: str) -> Floats:
        if key not in self._own:
            return UNKNOWN
        values, powers, cells = self._numbers(self._own[key]), self._powers, self.cells
        codes, units = encode(self.field.beside.get(f"{key}_unit", pl.Series([""])))
        self.unit = self.unit or next(filter(None, units), None)
        if any(units):
            own, foreign = self._powers_of(units)
            powers = np.where(np.array([bool(unit) for unit in units])[codes], own[codes], powers)
            needed = (
                cells.of(*LOW_MARKS, *HIGH_MARKS) & np.isnan(cells.value)
                if cells.has(*LOW_MARKS, *HIGH_MARKS)
                else cells.of(Kind.NUMBER)
            )
            needed &= key != "limit" or ~cells.of(Kind.NUMBER)
            listed = name_list([unit for unit, is_so in zip(units, foreign, strict=True) if is_so])
            problem = f"its {key} is in {listed}, which does not convert to {self.unit!r}."
            cells.refuse(needed & foreign[codes] & ~np.isnan(values), "mixed_units", problem)
            values = np.where(foreign[codes], np.nan, values)
        if self.spec.scale != "identity":
            values = np.where(values == 0, np.nan, values)  # how exports write "none was set"
        return shifted(values, powers)

    def _bound_marked_cells(self, bound: Floats) -> None:
        """A number after `<` wins. One beside a flag may be a substitute, as half the limit is."""
        cells, value = self.cells, self.cells.value
        value = np.where(cells.of(Kind.NONDETECT, Kind.UNQUANTIFIED), np.fmax(value, bound), value)
        bare = cells.of(Kind.BELOW, *HIGH_MARKS) & np.isnan(value)
        self.cells = replace(cells, value=np.where(bare, bound, value))

    def _bound_by_readings(self, key: str, kind: Kind, given: Floats) -> None:
        """A limit that is not given is taken as the flagged reading nearest to the valid ones."""
        value = self.cells.value
        if not (lacking := self.cells.of(kind) & np.isnan(given)).any():
            return
        readings = value[lacking & (value > 0)]
        if key == "uloq":
            limit = np.fmin.reduce(readings, initial=np.nan)
        else:
            lowest = np.fmin.reduce(value[value > 0], initial=np.nan)
            limit = readings.max() if len(readings) else lowest
        self.cells = replace(self.cells, value=np.where(lacking, limit, value))
        self.note("limit_from_readings", f"no {key} is given. By the readings, it is {limit:.6g}.")

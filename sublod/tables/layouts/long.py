"""Tables with a single result in each row, brought into one row for each sample."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from sublod.errors import InputError, cell_error
from sublod.schemas.datasets import Mapping
from sublod.stats.arrays import Ints
from sublod.tables.cells import encode
from sublod.tables.grid import ANY_LIMITS, SIDES, Field, Grid, require_size
from sublod.tables.layouts import naming
from sublod.tables.layouts.body import Body
from sublod.tables.layouts.labels import meaning
from sublod.tables.layouts.qualifiers import detection_flags, intervals, joined_flags
from sublod.tables.levels import tidy_levels
from sublod.tables.table import TextColumn, name_list
from sublod.tables.units import read_unit, unit_in

_KEYS = ("sample", "analyte", "tell_apart", "value", "lower", "upper", *SIDES)
_OF_A_RESULT = (*SIDES, "value", "analyte", "analyte_code", "about_analyte", "fraction")


def groups(columns: Sequence[pl.Series], n: int) -> tuple[Ints, Ints]:
    """Each row's group of rows with equal cells, in order of appearance, and their first rows."""
    frame = pl.DataFrame({str(i): each for i, each in enumerate(columns)} | {"row": np.arange(n)})
    firsts = frame.select(pl.col("row").min().over(frame.columns[:-1] or pl.lit(0)))["row"]
    is_first = firsts.to_numpy() == np.arange(n)
    return (np.cumsum(is_first) - 1)[firsts.to_numpy()], np.flatnonzero(is_first)


def occurrences(keys: Ints) -> Ints:
    """How many earlier rows have each row's key."""
    counts = np.zeros(len(keys), dtype=np.int64)
    if pl.Series(keys).n_unique() < len(keys):
        order, places = np.argsort(keys, kind="stable"), np.arange(len(keys))
        starts = np.diff(keys[order], prepend=-1) != 0
        counts[order] = places - np.maximum.accumulate(places * starts)
    return counts


class Long:
    def __init__(self, body: Body, mapping: Mapping) -> None:
        self.body, self.mapping = body, mapping
        self.places = {key: body.columns_named(getattr(mapping, key), key) for key in _KEYS}
        has_ends = len(self.places["lower"]) == len(self.places["upper"]) == 1
        for key, given in (
            ("analyte", self.places["analyte"]),
            ("value", self.places["value"] or has_ends),
        ):
            if not given:
                message = f"Name the column under {key}. The header has {name_list(body.names)}."
                raise InputError("mapping_needed", message, field=key)

    def arrange(self) -> Grid:
        body = self.body
        results = [
            place for key in ("analyte", "value", "upper", "lower") for place in self.places[key]
        ]
        notes = body.kept & ~body.sheet.filled[results].any(axis=0)
        if notes.any():
            body.kept &= ~notes
            body.note(
                "rows_skipped", f"Rows with no analyte or result were left out: {notes.sum()}."
            )
        body.settle(self.mapping)
        if not len(body.rows):
            return Grid([], body.notices)
        self._require_filled("analyte", "names no analyte")
        beside = self._beside()
        analytes, names = self._analytes(beside)
        rows = np.flatnonzero(analytes >= 0)
        rows, samples, replicates = self._samples(rows, analytes, names)
        require_size(len(replicates), len(names))
        source = np.full((len(names), len(replicates)), -1)
        source[analytes[rows], samples] = rows
        fields = self._describing(rows, samples, replicates)
        return Grid(
            [*fields, *self._results(names, source, beside)], body.notices, body.sheet.typed
        )

    def _columns(self, key: str) -> list[pl.Series]:
        return [self.body.column(place) for place in self.places[key]]

    def _require_filled(self, key: str, problem: str) -> None:
        """A blank may mean "as above", and to guess so could mix two samples."""
        body, place = self.body, self.places[key][0]
        blank = ~body.sheet.filled[place, body.rows]
        if blank.any():
            row = body.numbers[blank.argmax()]
            raise cell_error(f"blank_{key}", body.names[place], row, f"it {problem}. Fill it in.")

    def _beside(self) -> dict[str, pl.Series]:
        """Of several columns for one limit or unit, the first that is filled counts."""
        body, beside = self.body, {}
        flags = [(body.names[place], body.column(place)) for place in self.places["flag"]]
        flags += [("detected", detection_flags(cells)) for cells in self._columns("detected")]
        if flags:
            beside["flag"] = joined_flags(flags, self.mapping)
        if self.places["unit"]:
            beside["unit"] = _first_filled(self._columns("unit"), self._columns("unit"))
        elif self.places["value"] and (unit := unit_in(body.names[self.places["value"][0]])):
            beside["unit"] = pl.repeat(unit, len(body.rows), eager=True)
        for key in (key for key in ANY_LIMITS if self.places[key]):
            limits, units = self._columns(key), self._columns("limit_unit")
            beside[key] = _first_filled(limits, limits)
            if unit := unit_in(body.names[self.places[key][0]]):
                beside[f"{key}_unit"] = pl.repeat(unit, len(body.rows), eager=True)
            elif units:
                beside[f"{key}_unit"] = (
                    _first_filled(units, limits) if len(units) == len(limits) else units[0]
                )
        if "unit" in beside and "limit_unit" in beside:  # a nondetect may have no unit of its own
            units = [beside["unit"], beside["limit_unit"]]
            beside["unit"] = _first_filled(units, units)
        return beside

    def _analytes(self, beside: dict[str, pl.Series]) -> tuple[Ints, list[str]]:
        """Each row's analyte, or -1 if it is not wanted, and the analytes' names."""
        parts, hints = self._columns("analyte"), self._columns("tell_apart")
        separate = self.mapping.mixed_units == "separate" and "unit" in beside
        units = [beside["unit"]] if separate else []
        kinds, firsts = groups([*parts, *hints, *units], len(self.body.rows))
        require_size(1, len(firsts), 100_000)
        spelt = [[" ".join(cell.split()) for cell in each.gather(firsts)] for each in parts]
        names = self._merged([naming.qualified(*each) for each in zip(*spelt, strict=True)], kinds)
        names = naming.told_apart(names, (each.gather(firsts).to_list() for each in hints))
        if separate:
            names = _by_unit(names, units[0].gather(firsts).to_list())
        wanted = naming.chosen(self.mapping, names, spelt[0])
        codes, levels = encode(pl.Series(naming.renamed(names, self.mapping)).filter(wanted))
        of_kind = np.full(len(names), -1)
        of_kind[wanted] = codes
        if not levels:
            raise InputError("empty_table", "No analyte is left.", field="include")
        return of_kind[kinds], levels

    def _merged(self, names: list[str], kinds: Ints) -> list[str]:
        """Spellings of one analyte, by the rule for a factor's levels."""
        codes, levels = encode(pl.Series(names))
        label = self.body.names[self.places["analyte"][0]]
        column, notices = tidy_levels(TextColumn(label, "factor", codes[kinds], levels))
        self.body.notices += [each for each in notices if each.code != "na_is_a_level"]
        merged = np.zeros(len(names), dtype=np.int64)
        merged[kinds] = column.codes
        return [column.levels[code] for code in merged]

    def _samples(self, rows: Ints, analytes: Ints, names: list[str]) -> tuple[Ints, Ints, Ints]:
        """The rows that are read, each one's row in the grid, and each grid row's replicate."""
        if self.places["sample"] and self.body.sheet.preset is None:
            self._require_filled("sample", "names no sample")
        samples, _ = groups([each.gather(rows) for each in self._columns("sample")], len(rows))
        keys, rule = samples * len(names) + analytes[rows], self.mapping.duplicates
        repeats = occurrences(keys[::-1])[::-1] if rule == "last" else occurrences(keys)
        if repeats.any():
            self._account_for(
                rows[repeats > 0], [names[a] for a in np.unique(analytes[rows][repeats > 0])]
            )
        if rule != "keep":
            rows, samples, repeats = (
                rows[repeats == 0],
                samples[repeats == 0],
                repeats[repeats == 0],
            )
        copies = np.zeros(samples.max() + 1, dtype=np.int64)
        np.maximum.at(copies, samples, repeats + 1)
        starts = np.cumsum(copies) - copies
        return rows, starts[samples] + repeats, np.arange(copies.sum()) - starts.repeat(copies)

    def _account_for(self, repeated: Ints, analytes: list[str]) -> None:
        rule, row = self.mapping.duplicates, int(self.body.numbers[repeated[0]]) + 1
        found = (
            f"{len(repeated)} results of {name_list(analytes)} share their sample with another, "
            f"as in row {row}"
        )
        advice = "If a column tells them apart, add it to sample or analyte."
        if rule == "refuse":
            raise InputError("duplicate_result", f"{found}. {advice}", row=row)
        done = "They have rows of their own" if rule == "keep" else f"Only the {rule} was read"
        self.body.note("duplicate_results", f"{found}. {done}. {advice}", analytes)

    def _describing(self, rows: Ints, samples: Ints, replicates: Ints) -> list[Field]:
        """The columns that say something of a whole sample."""
        body, carry = self.body, self.mapping.carry
        taken = {place for places in self.places.values() for place in places}
        others = [
            place
            for place, name in enumerate(body.names)
            if name and place not in taken and meaning(name) not in _OF_A_RESULT
        ]
        others = others if carry is None else body.columns_named(carry, "carry")
        fields, varying = [], []
        for place in dict.fromkeys([*self.places["sample"], *others]):
            cells, filled = body.column(place), body.sheet.filled[place, body.rows[rows]]
            source = np.zeros(len(replicates), dtype=np.int64)
            source[samples], source[samples[filled]] = rows, rows[filled]
            if not (cells.gather(rows[filled]) == cells.gather(source[samples[filled]])).all():
                varying.append(body.names[place])
            elif filled.any():
                name = naming.renamed([body.names[place]], self.mapping)[0]
                text = cells.gather(source)
                is_label = (
                    meaning(body.names[place]) == "sample" and text.str.contains(r"^\d*$").all()
                )
                fields.append(
                    Field(name, text, body.numbers[source], "identifier" if is_label else None)
                )
        if varying:
            message = f"{name_list(varying)} differ within samples, and were left out."
            body.note("columns_left_out", message)
        if replicates.any():
            name = "replicate" if "replicate" not in body.names else "repeated result"
            fields.append(Field(name, pl.Series(replicates + 1).cast(pl.String), role="identifier"))
        return fields

    def _results(self, names: list[str], source: Ints, beside: dict[str, pl.Series]) -> list[Field]:
        if self.places["value"]:
            text = _first_filled(self._columns("value"), self._columns("value"))
        else:
            text = intervals(self._columns("lower")[0], self._columns("upper")[0])
        fields = []
        for name, rows in zip(names, source, strict=True):
            index = pl.Series(rows).set(pl.Series(rows < 0), None)
            own = {key: cells.gather(index).fill_null("") for key, cells in beside.items()}
            fields.append(Field(name, text.gather(index), self.body.numbers[rows], "analyte", own))
        return fields


def _first_filled(columns: list[pl.Series], deciding: list[pl.Series]) -> pl.Series:
    chosen = columns[-1]
    for cells, decides in zip(columns[-2::-1], deciding[-2::-1], strict=True):
        chosen = cells.zip_with(decides != "", chosen)
    return chosen


def _by_unit(names: list[str], units: list[str]) -> list[str]:
    """An analyte in units that do not convert becomes one for each family of units."""
    spelling: dict[tuple[str, str], str] = {}
    for name, unit in zip(names, units, strict=True):
        if unit:
            spelling.setdefault((name, read_unit(unit).family), unit)
    only = {name: unit for (name, _), unit in spelling.items()}
    mixed = {name for (name, _), unit in spelling.items() if unit != only[name]}
    hints = [
        spelling[name, read_unit(unit).family]
        if unit
        else "no unit"
        if name in mixed
        else only.get(name, "")
        for name, unit in zip(names, units, strict=True)
    ]
    return naming.told_apart(names, [hints])

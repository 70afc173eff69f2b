"""Tables with a sample in each row, whose flags, limits and units stand in rows or columns."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from sublod.errors import InputError
from sublod.schemas.arrangement import Place
from sublod.schemas.datasets import Mapping, Role
from sublod.stats.arrays import Ints
from sublod.tables.files.header import is_result
from sublod.tables.grid import ANY_LIMITS, SIDES, Field, Grid
from sublod.tables.layouts import naming
from sublod.tables.layouts.body import Body
from sublod.tables.layouts.labels import meaning, places_of, without_bracket
from sublod.tables.layouts.qualifiers import detection_flags, intervals, joined_flags
from sublod.tables.table import name_list
from sublod.tables.units import is_unit, unit_in, unwrapped


def stems(names: Sequence[str]) -> dict[str, int]:
    """What `{}` may stand for: a name, or one without its unit or a word such as `_result`."""
    found: dict[str, int] = {}
    for place, name in enumerate(names):
        bare = without_bracket(name)
        stem, _, word = bare.replace("_", " ").replace(".", " ").rpartition(" ")
        shorter = bare[: len(stem)] if stem and meaning(word) == "value" else bare
        for spelling in (bare, shorter):
            found.setdefault(spelling.casefold(), place)
        found[name.casefold()] = place
    return found


def with_stem(names: Sequence[str], pattern: str) -> dict[int, str]:
    """The columns that fit a pattern with `{}`, each with what stands in its place."""
    before, _, after = pattern.casefold().partition("{}")
    found = {}
    for place, full in enumerate(names):
        for name in (without_bracket(full), full):
            if name.casefold().startswith(before) and name.casefold().endswith(after):
                found[place] = name[len(before) : len(name) - len(after)].strip()
    return {place: stem for place, stem in found.items() if stem}


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


class Wide:
    """For a table that was turned over, `hints` tell shared names apart, and `origins` are the
    rows that the columns were."""

    def __init__(
        self,
        body: Body,
        mapping: Mapping,
        hints: Sequence[Sequence[str]] = (),
        origins: Sequence[int] = (),
    ) -> None:
        self.body, self.mapping, self.hints, self.origins = body, mapping, hints, origins
        self.side_columns: dict[int, str] = {}
        self.columns: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        self.side_rows: dict[str, Ints] = {}

    def arrange(self) -> Grid:
        body, mapping = self.body, self.mapping
        self._find_sides()
        hint_rows = body.rows_labelled(mapping.tell_apart)
        body.use(hint_rows)
        body.settle(mapping)
        hints = [*(body.sheet.frame.row(row) for row in hint_rows.tolist()), *self.hints]
        names = naming.told_apart(body.names, hints)
        spread = {key: self._row_for_each(rows) for key, rows in self.side_rows.items()}
        fields = {
            place: Field(name or f"column {place + 1}", body.column(place), self._rows(place))
            for place, name in enumerate(names)
            if name or body.has_cells[place]
        }
        self._join_ends(fields)
        self._choose(fields)
        for place in [each for each in fields if each not in self.side_columns]:
            if spread or place in self.columns:
                self._qualify(fields, place, spread)
        return Grid([f for f in fields.values() if f.name], body.notices, body.sheet.typed)

    def _rows(self, place: int) -> Ints:
        numbers = self.body.numbers
        return np.broadcast_to(self.origins[place], len(numbers)) if self.origins else numbers

    def _find_sides(self) -> None:
        body, neighbours = self.body, []
        for key in SIDES:
            for place in getattr(self.mapping, key):
                if isinstance(place, str) and "{}" in place:
                    self._bind_by_name(key, place)
                elif isinstance(place, str) and (own := places_of(body.names, place)):
                    neighbours += own
                    self.side_columns |= dict.fromkeys(own, key)
                else:
                    self._use_rows(key, place)
        for place in neighbours:
            step, target = 1 if self.mapping.side == "before" else -1, place
            while target in self.side_columns:
                target += step
            if not 0 <= target < len(body.names):
                message = f"No result stands beside {body.names[place]!r}. Set side."
                raise InputError("mapping_needed", message, field="side", column=body.names[place])
            self.columns[target][self.side_columns[place]].append(place)

    def _bind_by_name(self, key: str, pattern: str) -> None:
        known = stems(self.body.names)
        found = with_stem(self.body.names, pattern).items()
        bound = {place: known[stem.casefold()] for place, stem in found if stem.casefold() in known}
        if not bound:
            raise self._unmatched(key, pattern)
        for place, target in bound.items():
            self.side_columns[place] = key
            self.columns[target][key].append(place)

    def _use_rows(self, key: str, place: Place) -> None:
        if not len(rows := self.body.rows_labelled([place])):
            raise self._unmatched(key, place)
        self.body.use(rows)
        self.side_rows[key] = np.union1d(rows, self.side_rows.get(key, rows))

    def _unmatched(self, key: str, place: Place) -> InputError:
        message = f"No row or column is {place!r}. The header has {name_list(self.body.names)}."
        return InputError("unknown_column", message, field=key, column=str(place))

    def _row_for_each(self, rows: Ints) -> Ints:
        """Which of these rows of flags or limits serves each sample, or them all. -1: none."""
        samples, mapping = self.body.rows, self.mapping
        if len(rows) == 1:
            return np.zeros(1, dtype=np.int64)
        if mapping.limits_by:
            return self._row_by_group(rows, mapping.limits_by)
        before = mapping.side == "before" if mapping.side else rows[0] < samples.min(initial=2**62)
        if len(np.unique(np.searchsorted(samples, rows))) < len(rows):
            labels = name_list(self.body.sheet.labels.gather(rows).to_list())
            message = f"{labels} stand together. Name one, or set limits_by to choose among them."
            raise InputError("mapping_needed", message, field="limits_by")
        return np.searchsorted(rows, samples) - before

    def _row_by_group(self, rows: Ints, name: str) -> Ints:
        """The first row whose label names the sample's plate, or one of its plates: `7 | 8`."""
        groups = self.body.column(self.body.columns_named([name], "limits_by")[0])
        labels = [f" {_words(label)} " for label in self.body.sheet.labels.gather(rows)]
        source = np.full(len(groups), -1)
        for group in groups.unique().head(1000):
            plates = [f" {_words(each)} " for each in group.split("|")]
            hit = [i for i, label in enumerate(labels) if any(each in label for each in plates)]
            source[(groups == group).to_numpy()] = hit[0] if hit else -1
        return source

    def _join_ends(self, fields: dict[int, Field]) -> None:
        names, mapping = self.body.names, self.mapping
        if len(mapping.lower) != len(mapping.upper):
            raise InputError("mapping_needed", "Give both lower and upper.", field="upper")
        for low, high in zip(mapping.lower, mapping.upper, strict=True):
            if "{}" in low:
                lows, highs = with_stem(names, low), with_stem(names, high)
            else:
                lows = {self.body.columns_named([low], "lower")[0]: "value"}
                highs = {self.body.columns_named([high], "upper")[0]: "value"}
            partners = {stem.casefold(): place for place, stem in highs.items()}
            if not lows or partners.keys() != {stem.casefold() for stem in lows.values()}:
                message = f"The columns {low!r} and {high!r} do not form pairs."
                raise InputError("unknown_column", message, field="lower")
            for place, stem in lows.items():
                text = intervals(fields[place].text, fields.pop(partners[stem.casefold()]).text)
                fields[place] = replace(fields[place], name=stem, text=text)

    def _choose(self, fields: dict[int, Field]) -> None:
        """A column that is left out takes its flags and limits with it."""
        places = [place for place in fields if place not in self.side_columns]
        names = [fields[place].name for place in places]
        wanted = naming.chosen(self.mapping, names, [self.body.names[place] for place in places])
        for place, name, keep in zip(
            places, naming.renamed(names, self.mapping), wanted, strict=True
        ):
            if not keep:
                sides = self.columns.pop(place, {}).values()
                for each in (place, *(column for own in sides for column in own)):
                    fields.pop(each, None)
            elif name != fields[place].name:
                fields[place] = replace(fields[place], name=name)

    def _qualify(self, fields: dict[int, Field], place: int, spread: dict[str, Ints]) -> None:
        field = fields[place]
        found: dict[str, list[tuple[str, pl.Series]]] = defaultdict(list)
        for key, rows in spread.items():
            own = self.side_rows[key].tolist()
            texts = [self._side_cell(key, row, place) for row in own]
            if any(texts):
                text = pl.Series([*texts, ""]).gather(rows)
                found[key].append((self.body.sheet.labels[own[0]], text))
        references = {}
        for key, columns in self.columns.get(place, {}).items():
            for column in columns:
                found[key].append((self.body.names[column], self.body.column(column)))
                references[key] = self._keep_side(fields, column, field.name)
        fields[place] = replace(field, beside=self._beside(field, found), references=references)

    def _side_cell(self, key: str, row: int, place: int) -> str:
        """A row's label is no limit, and a name that is repeated under itself is no unit."""
        text = str(self.body.sheet.columns[place][row])
        is_label = text == self.body.sheet.labels[row] and not (is_result(text) or is_unit(text))
        return "" if is_label or text == self.body.names[place] else text

    def _keep_side(self, fields: dict[int, Field], column: int, owner: str) -> str:
        """Flags and limits stay in the table as typed, under names of their own."""
        name, key = self.body.names[column], self.side_columns[column]
        if self.body.names.count(name) > 1 or not name:
            name = f"{owner} {name or key}"
        role: Role = "flag" if key in ("flag", "detected") else "limit"
        # Results are converted, so their units would no longer be true.
        fields[column] = Field(name * (key != "unit"), self.body.column(column), role=role)
        return name

    def _beside(
        self, field: Field, found: dict[str, list[tuple[str, pl.Series]]]
    ) -> dict[str, pl.Series]:
        flags = found.pop("flag", [])
        flags += [(label, detection_flags(text)) for label, text in found.pop("detected", [])]
        beside = {key: own[0][1] for key, own in found.items()}
        if flags:
            beside["flag"] = joined_flags(flags, self.mapping)
        shared_unit = beside.pop("limit_unit", None)
        for key in beside.keys() & {*ANY_LIMITS}:
            if (unit := unit_in(found[key][0][0])) or shared_unit is not None:
                beside[f"{key}_unit"] = pl.Series([unit]) if shared_unit is None else shared_unit
        if "unit" in beside and len(beside["unit"]) == 1:
            beside["unit"] = pl.Series([unwrapped(beside["unit"][0])])
        return beside

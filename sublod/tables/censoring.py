"""From a column's cells and its limits to an interval for every cell."""

from typing import NamedTuple

import numpy as np

from sublod import limits
from sublod.schemas.common import Notice
from sublod.stats.arrays import Bools, Floats
from sublod.tables.cells import Cells
from sublod.tables.table import Habits
from sublod.tables.tokens import Kind

UNKNOWN = np.full(1, np.nan)
LOW_MARKS = (Kind.BELOW, Kind.NONDETECT, Kind.UNQUANTIFIED)
HIGH_MARKS = (Kind.ABOVE, Kind.OVER_RANGE)
_NO_NUMBERS_OR_BELOW = [kind for kind in Kind if kind > Kind.BELOW]
_TO_LOWER_END = np.array([0, -np.inf])  # for those two
_STARTS_AT_VALUE = np.isin(list(Kind), (Kind.ABOVE, Kind.INTERVAL))


class Limits(NamedTuple):
    """Each is (n,), or (1,) for all rows, and NaN where it is not known."""

    lod: Floats = UNKNOWN
    loq: Floats = UNKNOWN
    uloq: Floats = UNKNOWN
    raised: Floats = UNKNOWN  # by interference

    @property
    def are_known(self) -> bool:
        return any(each is not UNKNOWN for each in self)


def habits_of(cells: Cells, given: Limits) -> Habits:
    low, high, value = cells.has(*LOW_MARKS), cells.has(*HIGH_MARKS), cells.value
    if cells.has(Kind.INTERVAL):
        intervals = cells.of(Kind.INTERVAL)
        low |= bool((intervals & np.isinf(value) & np.isfinite(cells.upper)).any())
        high |= bool((intervals & np.isfinite(value) & np.isinf(cells.upper)).any())
    if not given.are_known:
        return Habits(low, high, cells.has(Kind.NONDETECT))
    under_lod = cells.of(Kind.NONDETECT) & ~(value > given.lod)
    under_lod |= cells.of(Kind.BELOW) & (value <= given.lod)
    return Habits(low, high, bool((under_lod & ~(given.lod >= given.loq)).any()))


def to_intervals(
    cells: Cells, given: Limits, habits: Habits
) -> tuple[Floats, Floats, list[Notice]]:
    notices: list[Notice] = []
    if given.are_known:
        cells.refuse(given.lod > given.loq, "limits_out_of_order", "its lod is above its loq.")
        cells.refuse(
            np.fmax(given.lod, given.loq) >= given.uloq,
            "limits_out_of_order",
            "its uloq is not above its lod and loq.",
        )
        cells, notices = apply_limits(cells, given, habits)
    lower, upper = _bounds(cells, given, habits)
    _require_bounded(cells, lower, upper, given)
    return lower, upper, notices


def apply_limits(cells: Cells, given: Limits, habits: Habits) -> tuple[Cells, list[Notice]]:
    """Marks decide where a column has them, for each end of the range. Otherwise limits do."""
    numbers, value, findings = cells.of(Kind.NUMBER), cells.value, []
    floor = np.fmax(np.where(np.isnan(given.lod), given.loq, given.lod), given.raised)
    if habits.marks_low:
        under = numbers & (value < floor)
        findings.append(("detects_below_limit", under, "below the limit kept as detected"))
    else:
        under = numbers & (value <= floor)
        between = numbers & ~under & (value < given.loq)
        cells = cells.mark(under, Kind.NONDETECT).mark(between, Kind.UNQUANTIFIED)
        findings.append(("values_at_limit", under, "at or below the limit read as nondetects"))
        findings.append(("values_below_loq", between, "between LOD and LOQ read as that interval"))
    if not habits.marks_high:
        over = cells.of(Kind.NUMBER) & (value >= given.uloq)
        cells = cells.mark(over, Kind.OVER_RANGE)
        findings.append(("values_at_uloq", over, "at or above the ULOQ read as over range"))
    return cells, [
        Notice(
            code=code, message=f"{cells.name}: {where.sum()} values {what}.", columns=[cells.name]
        )
        for code, where, what in findings
        if where.any()
    ]


def _bounds(cells: Cells, given: Limits, habits: Habits) -> tuple[Floats, Floats]:
    """Only the marked cells need any work."""
    if given.raised is UNKNOWN and not cells.has(*_NO_NUMBERS_OR_BELOW):
        if not cells.has(Kind.BELOW):
            return cells.value, cells.value
        if not given.are_known:
            return cells.value + _TO_LOWER_END.take(cells.kind), cells.value
    places = np.flatnonzero(cells.kind != 0)
    kind, value = cells.kind[places], cells.value[places]
    lower = np.where(_STARTS_AT_VALUE[kind], value, -np.inf)
    upper = np.where(kind == int(Kind.BELOW), value, np.inf)
    if cells.has(Kind.INTERVAL):
        upper = np.where(kind == int(Kind.INTERVAL), cells.upper[places], upper)
    if given.are_known or cells.has(Kind.NONDETECT, Kind.UNQUANTIFIED, Kind.OVER_RANGE):
        own = Limits(*(each[places] if len(each) > 1 else each for each in given))
        lower, upper = _within_limits(kind, value, lower, upper, own, habits)
    ends = cells.value.copy(), cells.value.copy()
    ends[0][places], ends[1][places] = lower, upper
    return ends


def _within_limits(
    kind: np.ndarray, value: Floats, lower: Floats, upper: Floats, given: Limits, habits: Habits
) -> tuple[Floats, Floats]:
    # Beside a flag stands either the cell's own limit or a substitute below the general one.
    general = np.where(np.isnan(given.lod) & np.isnan(value), given.loq, given.lod)
    upper = np.where(kind == Kind.NONDETECT, np.fmax(value, general), upper)
    lower = np.where(kind == Kind.OVER_RANGE, np.fmin(value, given.uloq), lower)
    upper = np.where(np.isnan(upper) & (kind == Kind.BELOW), np.fmax(given.lod, given.loq), upper)

    # `<2` at the LOQ means "detected" only from a lab that reports the LOD's cases another way.
    at_loq = (kind == Kind.BELOW) & (value == given.loq)
    unquantified = (kind == Kind.UNQUANTIFIED) | (at_loq & habits.tells_lod_from_loq)
    upper = np.where(unquantified, np.fmax(given.loq, value), upper)
    detected_from = np.fmax(given.lod, given.raised)
    lower = np.where(unquantified & (detected_from < upper), detected_from, lower)

    nondetect = np.isinf(lower) & ~np.isinf(upper)
    return lower, np.where(nondetect, np.fmax(upper, given.raised), upper)


def _require_bounded(cells: Cells, lower: Floats, upper: Floats, given: Limits) -> None:
    if cells.has(*LOW_MARKS):
        wanted = "loq" if cells.has(Kind.UNQUANTIFIED) else "lod"
        problem = f"{{}} is a nondetect with no limit. Give this analyte a {wanted}."
        cells.refuse(np.isnan(upper), "missing_limit", problem)
    if cells.has(*HIGH_MARKS):
        problem = "{} is over range with no limit. Give this analyte a uloq."
        cells.refuse(np.isnan(lower), "missing_limit", problem)
    if cells.has(*LOW_MARKS) and (at_zero := upper == 0).any():
        flagged: Bools = cells.of(*LOW_MARKS) & at_zero & np.isnan(given.lod)
        flagged &= ~cells.text.str.contains("<").fill_null(False).to_numpy()  # `<0` is as written
        problem = "{} is marked as a nondetect, and zero is no limit. Give this analyte a lod."
        signed = (cells.value[cells.of(Kind.NUMBER)] <= 0).any()
        cells.refuse(flagged & ~signed, "missing_limit", problem)
    if cells.has(Kind.INTERVAL):
        cells.refuse(lower > upper, "empty_interval", "the lower end of {} is above its upper end.")
    for ends in (cells.value, *[cells.upper] * cells.has(Kind.INTERVAL)):
        if max(np.fmax.reduce(ends), -np.fmin.reduce(ends)) > limits.MAGNITUDE:
            too_large = np.isfinite(ends) & (np.abs(ends) > limits.MAGNITUDE)
            cells.refuse(too_large, "number_too_large", f"{{}} is beyond {limits.MAGNITUDE}.")

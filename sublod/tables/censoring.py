"""From a column's cells and its limits to an interval for every cell."""

from dataclasses import dataclass, replace

import numpy as np

from sublod import limits
from sublod.schemas.common import Notice
from sublod.stats.arrays import Bools, Floats
from sublod.tables.cells import Cells
from sublod.tables.table import Habits
from sublod.tables.tokens import Kind


@dataclass(frozen=True)
class Limits:
    """Each is (n,), and NaN where it is not known."""

    lod: Floats
    loq: Floats
    uloq: Floats
    raised: Floats  # by interference
    habits: Habits


def mark(cells: Cells, where: Bools, kind: Kind, keep_number: bool = False) -> Cells:
    value = cells.value if keep_number else np.where(where, np.nan, cells.value)
    return replace(cells, kind=np.where(where, kind, cells.kind), value=value)


def habits_of(cells: Cells, lod: Floats) -> Habits:
    intervals, value = cells.of(Kind.INTERVAL), cells.value
    low = intervals & np.isinf(value) & np.isfinite(cells.upper)
    high = intervals & np.isfinite(value) & np.isinf(cells.upper)
    under_lod = cells.of(Kind.NONDETECT) | (cells.of(Kind.BELOW) & (value <= lod))
    return Habits(
        marks_low=bool((low | cells.of(Kind.BELOW, Kind.NONDETECT, Kind.UNQUANTIFIED)).any()),
        marks_high=bool((high | cells.of(Kind.ABOVE, Kind.OVER_RANGE)).any()),
        tells_lod_from_loq=bool(under_lod.any()),
    )


def to_intervals(cells: Cells, given: Limits) -> tuple[Floats, Floats, list[Notice]]:
    cells.refuse(given.lod > given.loq, "limits_out_of_order", "its lod is above its loq.")
    cells.refuse(
        np.fmax(given.lod, given.loq) >= given.uloq,
        "limits_out_of_order",
        "its uloq is not above its lod and loq.",
    )
    cells, notices = apply_limits(cells, given)
    lower, upper = _bounds(cells, given)
    cells.refuse(
        np.isnan(upper),
        "missing_limit",
        "{} is a nondetect with no limit. Give this analyte a lod or loq, or write it as <0.5.",
    )
    cells.refuse(
        np.isnan(lower),
        "missing_limit",
        "{} is over range with no limit. Give this analyte a uloq.",
    )
    if (cells.value[cells.of(Kind.NUMBER)] > 0).all():
        cells.refuse(
            cells.of(Kind.NONDETECT) & (upper == 0) & np.isnan(given.lod),
            "missing_limit",
            "{} is flagged as a nondetect, and zero is no limit. Give this analyte a lod.",
        )
    cells.refuse(lower > upper, "empty_interval", "the lower end of {} is above its upper end.")
    size = np.nan_to_num(np.abs([lower, upper]), posinf=0).max(axis=0)
    cells.refuse(size > limits.MAGNITUDE, "number_too_large", f"{{}} is beyond {limits.MAGNITUDE}.")
    return lower, upper, notices


def apply_limits(cells: Cells, given: Limits) -> tuple[Cells, list[Notice]]:
    """Marks decide where a column has them, for each end of the range. Otherwise limits do."""
    numbers, value, findings = cells.of(Kind.NUMBER), cells.value, []
    floor = np.fmax(np.where(np.isnan(given.lod), given.loq, given.lod), given.raised)
    if given.habits.marks_low:
        under = numbers & (value < floor)
        findings.append(("detects_below_limit", under, "below the limit kept as detected"))
    else:
        under = numbers & (value <= floor)
        between = numbers & ~under & (value < given.loq)
        cells = mark(mark(cells, under, Kind.NONDETECT), between, Kind.UNQUANTIFIED)
        findings.append(("values_at_limit", under, "at or below the limit read as nondetects"))
        findings.append(("values_below_loq", between, "between LOD and LOQ read as that interval"))
    if not given.habits.marks_high:
        over = cells.of(Kind.NUMBER) & (value >= given.uloq)
        cells = mark(cells, over, Kind.OVER_RANGE)
        findings.append(("values_at_uloq", over, "at or above the ULOQ read as over range"))
    return cells, [
        Notice(
            code=code, message=f"{cells.name}: {where.sum()} values {what}.", columns=[cells.name]
        )
        for code, where, what in findings
        if where.any()
    ]


def _bounds(cells: Cells, given: Limits) -> tuple[Floats, Floats]:
    value = cells.value
    lower = np.where(cells.of(Kind.NUMBER, Kind.ABOVE, Kind.INTERVAL), value, -np.inf)
    upper = np.where(cells.of(Kind.NUMBER, Kind.BELOW), value, np.inf)
    upper = np.where(cells.of(Kind.INTERVAL), cells.upper, upper)

    # Beside a flag stands either the cell's own limit or a substitute below the general one.
    general = np.where(np.isnan(given.lod) & np.isnan(value), given.loq, given.lod)
    upper = np.where(cells.of(Kind.NONDETECT), np.fmax(value, general), upper)
    lower = np.where(cells.of(Kind.OVER_RANGE), np.fmin(value, given.uloq), lower)

    # `<2` at the LOQ means "detected" only from a lab that reports the LOD's cases another way.
    at_loq = cells.of(Kind.BELOW) & (value == given.loq)
    unquantified = cells.of(Kind.UNQUANTIFIED) | (at_loq & given.habits.tells_lod_from_loq)
    upper = np.where(unquantified, given.loq, upper)
    detected_from = np.fmax(given.lod, given.raised)
    lower = np.where(unquantified & (detected_from < given.loq), detected_from, lower)

    nondetect = np.isinf(lower) & ~np.isinf(upper)
    return lower, np.where(nondetect, np.fmax(upper, given.raised), upper)

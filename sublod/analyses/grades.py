"""A plain grade for each analyte: that of the worst thing found."""

from collections.abc import Iterator, Sequence

from sublod.schemas.verdict import AnalyteVerdict, BackTest, Grade, SensitivityRow
from sublod.tables.table import NumberColumn

_ORDER = ("poor", "untested", "fair")
_SURE = 2.0  # standard errors, so that chance alone seldom lowers a grade


def grade(
    column: NumberColumn, test: BackTest | None, rows: Sequence[SensitivityRow]
) -> AnalyteVerdict:
    """`rows` show what moving this analyte's tail alone does."""
    share = float(column.censored.sum() / (~column.missing).sum())
    findings = sorted(_findings(share, test, rows), key=lambda found: _ORDER.index(found[0]))
    if test and not findings:
        chance = f" of {test.n_scored} cells. Nothing there is worse than chance explains"
        reason = f"In the back-test its fills erred by {test.error:.2f} SD{_beside(test)}, and "
        findings = [("good", reason + f"their 90% intervals covered {test.coverage:.0%}{chance}.")]
    return AnalyteVerdict(
        name=column.name,
        grade=findings[0][0],
        reason=" ".join(reason for _, reason in findings),
        censored_share=share,
        back_test=test,
    )


def _findings(
    share: float, test: BackTest | None, rows: Sequence[SensitivityRow]
) -> Iterator[tuple[Grade, str]]:
    if share > 0.5:
        reason = f"{share:.0%} of it is censored, so the model sets most of its values."
        yield "poor" if share >= 0.8 else "fair", reason
    for row in rows:
        if row.conclusion_changes and row.term != "(Intercept)":
            yield "fair", f"What {row.formula} says of {row.term} depends on its unseen tail."
            break
    if test is None:
        yield (
            "untested",
            "It has too few different detects above its limits to hide some in a back-test.",
        )
        return
    if (most := test.coverage + _SURE * (0.09 / test.n_scored) ** 0.5) < 0.87:
        reason = f"In the back-test, 90% intervals covered only {test.coverage:.0%}."
        yield "poor" if most < 0.75 else "fair", reason
    best = min((e for e in (test.error_half_lod, test.error_lod_root_2) if e), default=None)
    if best and (excess := test.error / best - 1) > 1 / test.n_scored**0.5:
        reason = f"In the back-test its fills erred by {test.error:.2f} SD{_beside(test)}."
        yield "poor" if excess > 0.1 + _SURE / test.n_scored**0.5 else "fair", reason


def _beside(test: BackTest) -> str:
    if test.error_half_lod is None or test.error_lod_root_2 is None:
        return ""
    return f" (LOD/2: {test.error_half_lod:.2f}; LOD/sqrt 2: {test.error_lod_root_2:.2f})"

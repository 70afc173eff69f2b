"""The results of a panel's members, with their false discovery rates."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sublod.analyses.models import Members, Model
from sublod.schemas.analyses import Panel
from sublod.schemas.common import Notice
from sublod.schemas.results import AnalysisResult, PanelMember, PanelResult, PanelRow, PanelTest
from sublod.stats.pooling.discoveries import q_values
from sublod.tables.table import name_list


def panel_result(
    panel: Panel, members: Members, results: Mapping[Model, AnalysisResult]
) -> PanelResult:
    """Each term is a family of tests. Its name may hold the analyte's, so its place tells it."""
    analytes = [
        PanelMember(name=name, error=member)
        if isinstance(member, str)
        else PanelMember.model_validate(results[member].model_dump() | {"name": name})
        for name, member in members.items()
    ]
    families: dict[tuple[type, int], list[PanelRow | PanelTest]] = defaultdict(list)
    for analyte in analytes:
        kinds: list[Sequence[PanelRow | PanelTest]] = [analyte.pooled, analyte.tests]
        for rows in kinds:
            for place, row in enumerate(rows):
                if row.term != "(Intercept)":
                    families[type(row), place].append(row)
    for family in families.values():
        for row, q in zip(
            family, q_values(np.array([each.p_value for each in family])), strict=True
        ):
            row.q_value = float(q)
    return PanelResult(**panel.model_dump(exclude={"columns"}), analytes=analytes)


def panel_failures(result: PanelResult) -> Iterator[Notice]:
    if names := [analyte.name for analyte in result.analytes if analyte.error]:
        message = f"{result.formula}: there are no estimates for {name_list(names)}. Each says why."
        yield Notice(code="analysis_failed", message=message, columns=names)

"""The regressions that a request asks for, one by one or over a panel of analytes."""

from collections.abc import Sequence
from dataclasses import dataclass

from sublod.analyses.formulas import PLACEHOLDER, read_formula_of, refusing, rehearse
from sublod.analyses.grouping import distinct, require_random
from sublod.errors import InputError
from sublod.schemas.analyses import Analysis, Panel
from sublod.stats.formula.syntax import names_in, parse
from sublod.stats.formula.terms import Formula
from sublod.tables.table import NumberColumn, Table, resolve_name, resolve_names


@dataclass(frozen=True, eq=False)
class Model:
    analysis: Analysis
    formula: Formula
    field: str
    analyte: str | None = None  # in a panel

    @property
    def variables(self) -> list[str]:
        return self.formula.variables

    def check(self, table: Table) -> None:
        formula, about = self.formula, self.analysis.formula
        for grouping in formula.groupings:
            require_random(grouping, table, self.field)
        if len(distinct(formula.groupings, table)) < len(formula.groupings):
            message = f"{about}: two random intercepts have the same groups. Take one out."
            raise InputError("bad_groups", message, field=self.field)
        with refusing("bad_analysis", self.field, "" if self.analyte else about):
            rehearse(formula, self.analysis.family, table)


Members = dict[str, Model | str]  # by analyte: its model, or why it has none


def read_model(analysis: Analysis, index: int, table: Table, dot: Sequence[str]) -> Model:
    field = f"analyses.{index}.formula"
    return Model(analysis, read_formula_of(analysis.formula, table, dot, field), field)


def read_panel(
    panel: Panel, index: int, table: Table, dot: Sequence[str], candidates: Sequence[str]
) -> Members:
    """One analyte that cannot be analysed does not sink the others."""
    field = f"panels.{index}.formula"
    with refusing("bad_formula", field):
        names = names_in(*parse(panel.formula))
    if PLACEHOLDER not in names:
        message = (
            f"A panel's formula needs the word {PLACEHOLDER}, as in log({PLACEHOLDER}) ~ group."
        )
        raise InputError("bad_formula", message, field=field)
    taken = {resolve_name(n, table.by_name, field) for n in names if n not in (PLACEHOLDER, ".")}
    analytes = resolve_names(panel.columns, table, f"panels.{index}.columns") or [
        name
        for name in candidates
        if isinstance(column := table.by_name[name], NumberColumn) and not column.is_binary
        if name not in taken
    ]
    members: Members = {}
    for name in analytes:
        try:
            if name in taken or not isinstance(table.by_name[name], NumberColumn):
                raise InputError("bad_column", "It is in the formula already, or holds no numbers.")
            formula = read_formula_of(panel.formula, table, dot, field, name)
            members[name] = model = Model(panel, formula, field, name)
            model.check(table)
        except InputError as error:
            members[name] = str(error)
    if not any(isinstance(member, Model) for member in members.values()):
        reason = next((f"{name}: {why}" for name, why in members.items()), "There is none.")
        raise InputError(
            "bad_analysis", f"No analyte of the panel can be analysed. {reason}", field=field
        )
    return members

"""Which columns lose their batch effects, and which covariates are protected from that."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtrc

from sublod.analyses.closeness import crude
from sublod.analyses.formulas import factor_names
from sublod.analyses.grouping import codes_of
from sublod.analyses.models import Model
from sublod.errors import InputError
from sublod.schemas.common import Notice
from sublod.schemas.jobs import ImputeOptions
from sublod.stats.arrays import Floats
from sublod.stats.formula.syntax import names_in
from sublod.stats.groups import Groups
from sublod.stats.ranks import mid_ranks, unit_length
from sublod.tables.filled import complete
from sublod.tables.table import Column, NumberColumn, Table, name_list, resolve_names

_MOST_COVARIATES = 10  # more numeric ones are likely to be analytes that were always detected
_CLEAR = 0.001  # a p-value
_LEAST_WITHIN = 0.02  # of a covariate's variance, that must lie within the batches


@dataclass(frozen=True)
class Removal:
    batches: list[str] = field(default_factory=list)
    corrected: list[str] = field(default_factory=list)
    protected: list[str] = field(default_factory=list)

    @property
    def notices(self) -> list[Notice]:
        kept = f"Those of {name_list(self.protected)} stay" if self.protected else "No covariate"
        message = (
            f"The effects of {name_list(self.batches)} were taken out of "
            f"{name_list(self.corrected)}, detects included. "
            f"{kept}{'' if self.protected else ' was protected'}."
        )
        notice = Notice(code="batch_removed", message=message, columns=self.corrected)
        return [notice] if self.batches else []


def plan_removal(
    options: ImputeOptions,
    table: Table,
    batch: list[str],
    columns: Sequence[Column],
    analysed: Collection[str],
    models: Sequence[Model],
) -> Removal:
    """`columns` are those of the imputation model."""
    if not options.remove_batch:
        return Removal()
    removed = _removed(options.remove_batch, batch, table)
    factors, members = factor_names([m.formula for m in models]), {m.analyte for m in models}
    times = names_in(*(m.formula.response for m in models if m.formula.is_survival))
    measured = [c for c in columns if isinstance(c, NumberColumn) and not c.is_binary]
    measured = [column for column in measured if column.name not in factors.union(times)]
    unclear = [column.name for column in measured if column.role != "analyte"]
    if options.protect is None:
        corrected = [column.name for column in measured if column.role == "analyte"]
        protected = [column.name for column in columns if column.name not in corrected]
        if corrected and len(unclear) <= _MOST_COVARIATES:
            unclear = [
                name for name in unclear if name in members or _differs(name, removed, table)
            ]
    else:
        listed = resolve_names(options.protect, table, "protect")
        corrected = [column.name for column in measured if column.name not in listed]
        protected = [c.name for c in columns if c.name in listed or c.name in analysed]
        protected = [name for name in protected if name not in corrected]
        unclear = [name for name in unclear if name in analysed and name not in listed]
    if unclear:
        message = (
            f"{name_list(unclear)} may be covariates, or analytes that were always detected. List "
            "the covariates under protect, in the impute job. An analyte that an analysis uses "
            "must be listed under the dataset's analytes."
        )
        raise InputError("protect_needed", message, field="protect", column=unclear[0])
    if not corrected:
        raise InputError("bad_column", "There is no analyte to correct.", field="remove_batch")
    for name in removed:
        _require_separable(name, [table.by_name[each] for each in protected], factors, table)
    return Removal(removed, corrected, protected)


def _removed(asked: bool | str | list[str], batch: list[str], table: Table) -> list[str]:
    names = batch if isinstance(asked, bool) else resolve_names(asked, table, "remove_batch")
    if set(names) - set(batch) or (asked is True and len(batch) > 1):
        message = (
            f"Name which of {name_list(batch)} to remove: a plate's effects, say, and no subject's."
        )
        raise InputError("bad_groups", message, field="remove_batch")
    return names


def _differs(name: str, batches: list[str], table: Table) -> bool:
    """By Kruskal and Wallis's test. A protected batch effect would keep the analytes' too."""
    ranks = unit_length(mid_ranks(crude([table.by_name[name]])))
    for groups in (Groups(codes_of([batch], table)) for batch in batches):
        statistic = (table.n_rows - 1) * (1 - groups.within_share(ranks[0]))
        if chdtrc(len(groups) - 1, statistic) < _CLEAR:
            return True
    return False


def _require_separable(
    batch: str, covariates: Sequence[Column], factors: Collection[str], table: Table
) -> None:
    """Each covariate must vary within the batches, and so must every combination of them."""
    groups = Groups(codes_of([batch], table))
    coded = {column.name: _coded(column, column.name in factors) for column in covariates}
    for names in [*([name] for name in coded), list(coded)] if coded else ():
        _, sizes, basis = np.linalg.svd(np.vstack([coded[name] for name in names]), False)
        within = groups.centred(basis[sizes > 1e-7])
        if np.linalg.eigvalsh(within @ within.T).min(initial=1) < _LEAST_WITHIN:
            raise InputError(
                "confounded",
                f"{batch} is confounded with {name_list(names)}{' together' * (len(names) > 1)}: "
                f"some difference shows only between batches, so removing {batch} would remove it "
                f"too. Keep the batches, and put (1 | {batch}) in the formulas. If it is no "
                "covariate of the study, list those that are under protect.",
                field="remove_batch",
                column=names[0],
            )


def _coded(column: Column, is_factor: bool) -> Floats:
    """Its values or its indicators, with the mean in unknown cells."""
    known = complete(column, None)[:, ~column.unknown]
    if is_factor or not isinstance(column, NumberColumn):
        known = 1.0 * (known == np.unique(known)[:, None])
    values = np.zeros((len(known), len(column.unknown)))
    values[:, ~column.unknown] = unit_length(known)
    return values

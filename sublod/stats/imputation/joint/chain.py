"""One chain of the joint model. A sweep draws, each given all else:

1. each layer's coefficients and covariance, the priors that shrink them, and the groups' effects;
2. each row's weight, which makes the tails heavy;
3. the margins and the unknown cells of the other measurements, then the factors' scores;
4. the margins and the unknown cells of the analyses' measurements.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from sublod.stats.arrays import Bools, Floats, Ints
from sublod.stats.imputation.joint import margins
from sublod.stats.imputation.joint.cells import (
    CELLS,
    CELLS_END,
    FIRST,
    Cells,
    Columns,
    redraw,
    standardise,
)
from sublod.stats.imputation.joint.covariance import add_distances
from sublod.stats.imputation.joint.effects import Effects, EmptyGroups
from sublod.stats.imputation.joint.latent import draw_scores, draw_weights
from sublod.stats.imputation.joint.layer import Layer
from sublod.stats.imputation.joint.structure import Roles
from sublod.stats.imputation.joint.unseen import Reach
from sublod.stats.imputation.setting import Setting
from sublod.stats.imputation.twins import Twins, shared_cells, twin_groups
from sublod.stats.imputation.working import WorkingTable
from sublod.stats.normal import draw_truncated

_MARGIN_SDS = np.array([10.0, 3.0, *[0.05] * 4, 0.5, 0.5])
# Among many columns some would seem skewed by chance, and a bend carried on is a bold guess.
_OTHER_SDS = np.array([10.0, 3.0, *[0.08] * 4, 0.15, 0.15])
_UNSETTLED_SWEEPS = 20
_COMPONENTS = np.array([[1, -0.6, 0.5], [1, 0, 0.5], [1, 0.6, 0.5]])  # shares, means, variances


@dataclass(frozen=True)
class Shape:
    """One model of the measurements. `blocks` holds those outside the analyses."""

    blocks: list[list[int]]
    scores: Floats  # (factors, n) to start from
    mixtures: bool  # the factors are mixtures of normals
    bending: frozenset[int]  # the variables whose margins may bend
    heavy_tails: bool


class Chain:
    """`values` has the covariates, the first `early` of which predict the analysed measurements;
    an outcome's curved terms; the factors; and each layer's scores, in that order."""

    def __init__(
        self,
        table: WorkingTable,
        roles: Roles,
        shape: Shape,
        protected: Collection[int],
        twins: Sequence[Twins],
        setting: Setting,
        outcome: tuple[Floats, Bools, int] | None = None,
    ) -> None:
        """`outcome` has its predictors, which of them are free, and how many are curved."""
        self.table, self.shape, self.twins, self.setting = table, shape, twins, setting
        first = [*roles.analysed, *roles.responses]
        order = self.modelled = [*first, *(v for block in shape.blocks for v in block)]
        given = [(c, v) for v in (*roles.covariates, *roles.later) for c in table.blocks[v].columns]
        self.given = [0, *(c for c, _ in given)]
        self.early = 1 + sum(len(table.blocks[v].columns) for v in roles.covariates)
        self.y = table.values[[table.blocks[v].columns[0] for v in order]]
        curved = np.zeros((outcome[2] if outcome else 0, self.y.shape[1]))
        self.values = np.concatenate([table.values[self.given], curved, shape.scores, self.y])
        sizes = len(self.given), len(curved), len(shape.scores), len(roles.analysed)
        spans = [slice(*ends) for ends in pairwise(accumulate([*sizes, len(roles.responses)]))]
        self.curved, self._factors, self.scores, self.responses = spans
        self.z = self.values[self.scores.start :]

        rows = np.concatenate([block.rows for block in table.blocks])
        fills, room = np.zeros(len(rows)), np.zeros((2, len(rows) if twins else 0))
        self.reach = Reach(table, shape.bending)
        self.cells = Cells(rows, self.reach.sampled[0], self.reach.sampled[1], fills, room)
        free = np.zeros(self.responses.stop, dtype=bool)
        free[: len(self.given)] = [True, *(v in protected for _, v in given)]

        def layer(x: Floats, free: Bools, blocks: list[list[int]], start: int) -> Layer:
            last = blocks is shape.blocks
            bold = protected if last and len(order) - start > 2 else order
            return Layer(x, free, *self._columns(blocks, start, bold), last, bool(setting.groups))

        self.analysed = self.response = self.others = None
        if roles.analysed:
            self.analysed = layer(
                self.values[: self.early], free[: self.early], [roles.analysed], 0
            )
        if outcome and roles.responses:
            self.response = layer(*outcome[:2], [roles.responses], len(roles.analysed))
        if shape.blocks:
            self.others = layer(self.values[: len(free)], free, shape.blocks, len(first))
        self.layers = [each for each in (self.analysed, self.response, self.others) if each]
        self.effects = [Effects(groups, self.layers) for groups in setting.groups if self.layers]
        self._empty = [(each, self._empty_groups(each)) for each in self.effects]
        self.weights, self.heaviness = np.ones(self.y.shape[1]), np.array([0.05])
        components = _COMPONENTS if shape.mixtures else [[1.0, 0, 1]]
        self.mixtures, self.age = np.tile(components, (len(shape.scores), 1, 1)), np.zeros(1)

    def _empty_groups(self, effects: Effects) -> list[EmptyGroups]:
        """An outcome has a say in the cells before it, so those cannot slide."""
        found = (
            EmptyGroups(effects, index, j, self.cells, slice(about[CELLS], about[CELLS_END]))
            for index, layer in enumerate(self.layers)
            if layer is self.others or not self.setting.outcome
            for j, about in enumerate(layer.columns.about)
        )
        return [each for each in found if len(each.groups)]

    def _columns(
        self, blocks: list[list[int]], first: int, bold: Collection[int]
    ) -> tuple[Columns, Ints]:
        about, slides, data, table = [], [], list[int](), self.table
        ends = np.cumsum([len(block) for block in blocks])
        for members, end in zip(blocks, ends, strict=True):
            start = end - len(members)
            for v in members:
                cells, piece = table.blocks[v].cells, margins.piece_of(self.reach.lowest[v])
                about.append((start, end, cells.start, cells.stop, piece, v in self.shape.bending))
            for group in twin_groups(self.twins, members) if len(members) > 1 else ():
                if shared := shared_cells([table.blocks[v] for v in group]):
                    slides.append((len(data), len(group), len(shared) // len(group)))
                    data += [start + members.index(v) for v in group] + shared
        sds = np.array([_MARGIN_SDS if v in bold else _OTHER_SDS for b in blocks for v in b])
        priors = np.stack([0 * sds, sds], axis=1)
        priors[:, 0, margins.LEVEL] = [margins.START + margins.WIDTH * row[FIRST] for row in about]
        columns = Columns(
            about=np.array(about, dtype=np.int64),
            slides=np.array(slides, dtype=np.int64).reshape(-1, 3),
            slide_data=np.array(data, dtype=np.int64),
            priors=priors,
            thetas=priors[:, 0].copy(),
            y=self.y[first : first + ends[-1]],
            z=self.z[first : first + ends[-1]],
        )
        return columns, ends

    @property
    def state(self) -> list[Floats]:
        """The arrays that a chain continues from."""
        own = [self.values[self._factors], self.z, self.cells.fills, self.weights, self.heaviness]
        parts = [array for layer in self.layers for array in layer.state]
        parts += [array for effects in self.effects for array in effects.state]
        return [*own, self.mixtures, self.age, *parts]

    def start(self, rng: np.random.Generator) -> None:
        """Fills from each variable's own distribution."""
        self.cells.fills[:] = draw_truncated(self.reach.ends[0], self.reach.ends[1], rng)
        for z, block in zip(self.z, (self.table.blocks[v] for v in self.modelled), strict=True):
            z[block.rows] = self.cells.fills[block.cells]
        for effects in self.effects:
            effects.start(rng)

    def summary(self) -> Floats:
        """Pairs of statistics (parts, 2) to judge mixing by, besides those of the fills."""
        return np.empty((0, 2))

    def removed(self) -> list[Floats]:
        """The effects (corrected variables, groups) of each grouping that is taken out."""
        taken, first = (
            np.isin(self.modelled, self.setting.corrected),
            self.responses.stop - self.scores.start,
        )
        found = []
        for effects in self.effects[: self.setting.removed]:
            own = effects.centred() * taken[:, None]
            if self.others:  # theirs are given the measurements before them, which have effects too
                own[first:] += self.others.coefficients[self.scores.start :].T @ own[:first]
            found.append(own[taken][np.argsort(np.array(self.modelled)[taken])])
        return found

    def sweep(self, rng: np.random.Generator) -> None:
        settled = bool(self.age[0] >= _UNSETTLED_SWEEPS)
        self.age += 1
        self._draw_parameters(settled, rng)
        if self.layers and self.shape.heavy_tails:
            distances = np.zeros(len(self.weights))
            for layer in self.layers:
                add_distances(distances, layer.residuals, layer.whitening, layer.ends)
            self.weights[:] = draw_weights(distances, len(self.y), self.heaviness, rng)
        if others := self.others:
            band, residuals = others.band, others.residuals
            redraw(others.columns, self.cells, band, residuals, self.weights, settled, rng)
            if len(self.mixtures):
                evidence, scores = others.evidence_for(self._factors), self.values[self._factors]
                changes = draw_scores(scores, *evidence, self.weights, self.mixtures, rng)
                if len(self.layers) > 1 or self.setting.outcome:
                    others.residuals -= others.coefficients[self._factors].T @ changes
        self._draw_analysed(settled, rng)
        if self.shape.bending:
            self.reach.keep_inside(self.cells.fills)

    def _draw_parameters(self, settled: bool, rng: np.random.Generator) -> None:
        for layer in self.layers:
            if self.shape.bending:
                standardise(layer.columns)
            layer.draw(self.weights, rng)
        for effects, empty in self._empty:
            effects.draw_priors(rng)
            for index in range(len(self.layers)):
                self._draw_effects(effects, index, rng)
            if self.others and len(self.mixtures):
                loadings = self.others.coefficients[self._factors]
                effects.trade_with(self.values[self._factors], loadings, rng)
            if empty:
                effects.slide(
                    empty, self.others.coefficients[self.scores] if self.others else None, rng
                )
            effects.draw_factors(rng)

    def _draw_effects(self, effects: Effects, index: int, rng: np.random.Generator) -> None:
        layer = self.layers[index]
        given = len(self.given) if layer is self.others else len(layer.predictors)
        effects.draw(index, given, self.weights, rng)

    def _draw_analysed(self, settled: bool, rng: np.random.Generator) -> None:
        if self.analysed:
            self.redraw_before_others(self.analysed, self.scores, settled, rng)

    def redraw_before_others(
        self, layer: Layer, own: slice, settled: bool, rng: np.random.Generator
    ) -> None:
        """The other measurements say something of their predictors, too."""
        band, residuals = layer.band, layer.residuals
        if self.others:
            gradient, curvature = self.others.evidence_for(own)
            band = band + curvature
            residuals = np.linalg.inv(band) @ (layer.band @ residuals - gradient)
        redraw(layer.columns, self.cells, band, residuals, self.weights, settled, rng)

"""One chain of the joint model. A sweep draws, each given all else:

1. each layer's coefficients and covariance, and the priors that shrink them;
2. each row's weight, which makes the tails heavy;
3. the margins and the unknown cells of the other measurements, then the factors' scores;
4. the margins and the unknown cells of the analyses' measurements.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from sublod.stats.arrays import Floats, Ints
from sublod.stats.imputation.joint import margins
from sublod.stats.imputation.joint.cells import FIRST, Cells, Columns, redraw, standardise
from sublod.stats.imputation.joint.covariance import add_distances
from sublod.stats.imputation.joint.latent import draw_scores, draw_weights
from sublod.stats.imputation.joint.layer import Layer
from sublod.stats.imputation.joint.structure import Roles
from sublod.stats.imputation.joint.unseen import Reach
from sublod.stats.imputation.twins import Twins, shared_cells, twin_groups
from sublod.stats.imputation.working import WorkingTable
from sublod.stats.normal import draw_truncated

_MARGIN_SDS = np.array([10.0, 3.0, 0.5, *[0.05] * (margins.BASIS.shape[2] - 3)])
# Among many columns some would seem skewed by chance, and a bend carried on is a bold guess.
_OTHER_SDS = np.array([10.0, 3.0, 0.15, *[0.08] * (margins.BASIS.shape[2] - 3)])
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
    """`values` has the covariates, the factors, and each layer's scores, in that order."""

    def __init__(
        self,
        table: WorkingTable,
        roles: Roles,
        shape: Shape,
        protected: Collection[int],
        twins: Sequence[Twins],
    ) -> None:
        self.table, self.shape, self.twins = table, shape, twins
        order = [*roles.analysed, *(v for block in shape.blocks for v in block)]
        given = [(c, v in protected) for v in roles.covariates for c in table.blocks[v].columns]
        self.given, self.modelled = [0, *(c for c, _ in given)], order
        self.y = table.values[[table.blocks[v].columns[0] for v in order]]
        self.values = np.concatenate([table.values[self.given], shape.scores, self.y])
        r, k, a = len(self.given), len(shape.scores), len(roles.analysed)
        self.z, self._factors = self.values[r + k :], slice(r, r + k)
        self._analysed = slice(r + k, r + k + a)

        rows = np.concatenate([block.rows for block in table.blocks])
        fills, room = np.zeros(len(rows)), np.zeros((2, len(rows) if twins else 0))
        self.reach = Reach(table, shape.bending)
        self.cells = Cells(rows, self.reach.sampled[0], self.reach.sampled[1], fills, room)
        free = np.array([True, *(weak for _, weak in given), *[False] * (k + a)])
        self.analysed = self.others = None
        if a:
            columns, ends = self._columns([roles.analysed], 0, roles.analysed)
            self.analysed = Layer(self.values[:r], free[:r], columns, ends, shrinks=False)
        if shape.blocks:
            columns, ends = self._columns(
                shape.blocks, a, protected if len(order) - a > 2 else order
            )
            self.others = Layer(self.values[: r + k + a], free, columns, ends, shrinks=True)
        self.layers = [layer for layer in (self.analysed, self.others) if layer]
        self.weights, self.heaviness = np.ones(self.y.shape[1]), np.array([0.05])
        self.mixtures = np.tile(_COMPONENTS if shape.mixtures else [[1.0, 0, 1]], (k, 1, 1))
        self.age = np.zeros(1)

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
        layers = [a for layer in self.layers for a in (*layer.state, layer.columns.thetas)]
        return [*own, self.mixtures, self.age, *layers]

    def start(self, rng: np.random.Generator) -> None:
        """Fills from each variable's own distribution."""
        self.cells.fills[:] = draw_truncated(self.reach.ends[0], self.reach.ends[1], rng)
        for z, block in zip(self.z, (self.table.blocks[v] for v in self.modelled), strict=True):
            z[block.rows] = self.cells.fills[block.cells]

    def sweep(self, rng: np.random.Generator) -> None:
        settled, others, analysed = (
            bool(self.age[0] >= _UNSETTLED_SWEEPS),
            self.others,
            self.analysed,
        )
        self.age += 1
        for layer in self.layers:
            standardise(layer.columns)
            layer.draw(self.weights, rng)
        if self.layers and self.shape.heavy_tails:
            distances = np.zeros(len(self.weights))
            for layer in self.layers:
                add_distances(distances, layer.residuals, layer.whitening, layer.ends)
            self.weights[:] = draw_weights(distances, len(self.y), self.heaviness, rng)
        if others:
            band, residuals = others.band, others.residuals
            redraw(others.columns, self.cells, band, residuals, self.weights, settled, rng)
            if len(self.mixtures):
                evidence, scores = others.evidence_for(self._factors), self.values[self._factors]
                changes = draw_scores(scores, *evidence, self.weights, self.mixtures, rng)
                if analysed:
                    others.residuals -= others.coefficients[self._factors].T @ changes
        if analysed:
            band, residuals = analysed.band, analysed.residuals
            if others:  # which say something of their predictors, too
                gradient, curvature = others.evidence_for(self._analysed)
                band = band + curvature
                residuals = np.linalg.inv(band) @ (analysed.band @ residuals - gradient)
            redraw(analysed.columns, self.cells, band, residuals, self.weights, settled, rng)
        if self.shape.bending:
            self.reach.keep_inside(self.cells.fills)

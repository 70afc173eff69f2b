"""The random effects of one grouping, such as the plates, on all modelled measurements.

They are a small table of their own, with a column for each group, and have the same kind of model:
common factors, and a covariance within each block. So a group that shows nothing of one analyte
borrows from the other groups, and from its own effects on the other analytes.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dsygv

from sublod.stats.arrays import Floats, Ints
from sublod.stats.groups import Groups
from sublod.stats.imputation.intercepts import draw_both
from sublod.stats.imputation.joint.cells import Cells
from sublod.stats.imputation.joint.covariance import times_band
from sublod.stats.imputation.joint.latent import draw_scores
from sublod.stats.imputation.joint.layer import Layer, Regression
from sublod.stats.kernel import kernel
from sublod.stats.linalg import assign, moved
from sublod.stats.normal import draw_truncated

_MOST_FACTORS, _GROUPS_PER_FACTOR = 6, 5


@kernel
def _draw_axes(
    gram: Floats,
    sums: Floats,
    sizes: Floats,
    priors: Floats,
    by_term: Floats,
    by_group: Floats,
    rng: np.random.Generator,
) -> None:
    """`draw_both` along each of a block's independent axes. The draws replace the gradients."""
    ones = np.ones(len(sizes))
    for j in range(len(priors)):
        terms, groups = draw_both(
            gram, sums, moved(sizes, ones, priors[j]), by_term[j], by_group[j], rng
        )
        assign(by_term[j], terms)
        assign(by_group[j], groups)


class Effects:
    """Each method keeps the layers' offsets and residuals in step."""

    def __init__(self, groups: Groups, layers: Sequence[Layer]) -> None:
        self.groups, self.layers, self._ones = groups, layers, np.ones(len(groups))
        ends = np.cumsum([len(layer.z) for layer in layers])
        self.values = np.zeros((ends[-1], len(groups)))
        k = min(ends[-1] - 1, _MOST_FACTORS, -(-len(groups) // _GROUPS_PER_FACTOR))
        self._factors = np.zeros((1 + k, len(groups)))  # the first stands for an intercept of zero
        self.priors = [
            Regression(self._factors, np.arange(1 + k) == 0, own, layer.ends, shrinks=True)
            for layer, own in zip(layers, np.split(self.values, ends[:-1]), strict=True)
        ]
        self.state = [self.values, self._factors, *(a for own in self.priors for a in own.state)]

    def start(self, rng: np.random.Generator) -> None:
        """From the groups' means, a little shrunk."""
        self._factors[1:] = rng.standard_normal(self._factors[1:].shape)
        for layer, prior in zip(self.layers, self.priors, strict=True):
            sizes, sums = self.groups.sizes + 1, self.groups.sums(layer.z - layer.offsets)
            prior.z[:] = sums / sizes + 0.3 * rng.standard_normal(sums.shape) / np.sqrt(sizes)
            layer.offsets += prior.z[:, self.groups.codes]

    def centred(self, columns: slice = slice(None)) -> Floats:
        """Effects with a mean of zero over the rows, so that removing them keeps the level."""
        own, sizes = self.values[columns], self.groups.sizes
        centred: Floats = own - (own @ sizes / sizes.sum())[:, None]
        return centred

    def draw_priors(self, rng: np.random.Generator) -> None:
        for prior in self.priors:
            prior.draw(self._ones, rng)

    def draw_factors(self, rng: np.random.Generator) -> None:
        if k := len(self._factors) - 1:
            pulls, information = zip(
                *(p.evidence_for(slice(1, None)) for p in self.priors), strict=True
            )
            evidence = np.sum(pulls, axis=0), np.sum(information, axis=0)
            normal = np.tile([[1.0, 0, 1]], (k, 1, 1))
            draw_scores(self._factors[1:], *evidence, self._ones, normal, rng)

    def draw(self, index: int, given: int, weights: Floats, rng: np.random.Generator) -> Floats:
        """A layer's effects, with the coefficients of its first `given` predictors.

        Returns the effects' change (p, groups).
        """
        layer, prior = self.layers[index], self.priors[index]
        x, ridge, start = layer.predictors[:given], layer.ridge[:given], 0
        weighted, sizes = x * weights, self.groups.sums(weights)
        gram, sums = (
            weighted @ x.T + np.diag(ridge + 1e-9 * len(weights)),
            self.groups.sums(weighted),
        )
        by_term = layer.residuals @ weighted.T - layer.coefficients[:given].T * ridge
        by_group = self.groups.sums(layer.residuals * weights)
        for end in layer.ends:
            block = np.s_[start:end, : end - start]
            # Along these axes the residuals are standard normal, and the effects independent.
            priors, axes, _ = dsygv(prior.band[block], layer.band[block])
            onto, priors = axes.T @ layer.band[block], priors.clip(min=1e-9)
            terms = onto @ by_term[start:end]
            groups = onto @ (by_group[start:end]) - priors[:, None] * (
                onto @ prior.residuals[start:end]
            )
            _draw_axes(gram, sums, sizes, priors, terms, groups, rng)
            by_term[start:end], by_group[start:end], start = axes @ terms, axes @ groups, end
        layer.move_coefficients(by_term.T)
        self.move(index, by_group)
        return by_group

    def move(self, index: int, change: Floats, compensated: bool = False) -> None:
        """A change that is `compensated` elsewhere leaves the layer's residuals as they are."""
        layer, prior, by_row = self.layers[index], self.priors[index], change[:, self.groups.codes]
        prior.z += change
        prior.residuals += change
        layer.offsets += by_row
        if not compensated:
            layer.residuals -= by_row

    def trade_with(self, scores: Floats, loadings: Floats, rng: np.random.Generator) -> None:
        """Shift each group's `scores` (k, n) on the last layer's factors, against its effects."""
        prior = self.priors[-1]
        pulls = times_band(loadings, prior.band, prior.ends)
        scales, axes = np.linalg.eigh(pulls @ loadings.T)
        precisions = scales[:, None] + self.groups.sizes
        gradient = axes.T @ (pulls @ prior.residuals - self.groups.sums(scores))
        noise = np.sqrt(precisions) * rng.standard_normal(precisions.shape)
        shift = axes @ ((gradient + noise) / precisions)
        scores += shift[:, self.groups.codes]
        self.move(-1, -loadings.T @ shift, compensated=True)

    def slide(
        self, empty: Sequence["EmptyGroups"], followers: Floats | None, rng: np.random.Generator
    ) -> None:
        """`followers` (a, p) are the last layer's coefficients of the first layer's columns."""
        changes = [np.zeros(prior.z.shape) for prior in self.priors]
        for each in empty:
            each.slide(followers, changes, rng)
        for index, change in enumerate(changes):
            self.move(index, change, compensated=True)


class EmptyGroups:
    """Large groups in which a column has no known value.

    There its effect and its fills would hold each other in place, so they also move together.
    """

    FROM_ROWS = 8

    def __init__(self, effects: Effects, index: int, column: int, cells: Cells, own: slice) -> None:
        self._effects, self._index, self._column, self._cells = effects, index, column, cells
        sizes, codes = effects.groups.sizes, effects.groups.codes[cells.rows[own]]
        empty = (np.bincount(codes, minlength=len(sizes)) == sizes) & (sizes >= self.FROM_ROWS)
        inside = np.flatnonzero(empty[codes])
        self.groups, self._sizes = np.flatnonzero(empty), sizes[empty]
        self._own: Ints = own.start + inside[np.argsort(codes[inside], kind="stable")]

    def slide(
        self, followers: Floats | None, changes: list[Floats], rng: np.random.Generator
    ) -> None:
        """The effects' moves are added to `changes`, which has an array for each layer."""
        priors, cells, own = self._effects.priors, self._cells, self._own
        lines = {self._index: 1.0 * (np.arange(len(priors[self._index].z)) == self._column)}
        if followers is not None and self._index < len(priors) - 1:
            lines[len(priors) - 1] = -followers[self._column]
        precision, gradient = 0.0, np.zeros(len(self.groups))
        for index, line in lines.items():
            (pull,) = times_band(line[None], priors[index].band, priors[index].ends)
            precision += pull @ line
            gradient -= pull @ (
                priors[index].residuals[:, self.groups] + changes[index][:, self.groups]
            )
        z, rows = self._effects.layers[self._index].z[self._column], cells.rows[own]
        starts, centre, root = (
            self._sizes.cumsum() - self._sizes,
            gradient / precision,
            precision**0.5,
        )
        down = np.maximum.reduceat(cells.lower[own] - z[rows], starts)
        up = np.minimum.reduceat(cells.upper[own] - z[rows], starts)
        shift = centre + draw_truncated((down - centre) * root, (up - centre) * root, rng) / root
        z[rows] += shift.repeat(self._sizes)
        for index, line in lines.items():
            changes[index][:, self.groups] += np.outer(line, shift)

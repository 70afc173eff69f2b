"""Cox's proportional hazards model, with Efron's rule for tied times."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from sublod.stats.arrays import Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.design import Design, FollowUp
from sublod.stats.groups import Groups
from sublod.stats.regression.fits import (
    Fits,
    fits_in_basis,
    require_estimable,
    response_values,
    separation,
)

_MAX_STEPS = 30


class RiskSets:
    """Who is at risk at each event. The j-th of d tied events leaves out j / d of each of them."""

    def __init__(self, follow_up: FollowUp, events: Floats) -> None:
        # In this order a risk set runs from its stratum's start to its own tied events.
        order = self._order = np.lexsort((events, -follow_up.times, follow_up.strata))
        self._places, strata = np.argsort(order), follow_up.strata[order]
        places = np.flatnonzero(events[order])
        keys = np.stack([strata, follow_up.times[order]])[:, places]
        new = np.append(True, (np.diff(keys) != 0).any(axis=0))
        tie = new.cumsum() - 1
        first, size = places[new][tie], np.bincount(tie)[tie]
        gone, begin = (places - first) / size, np.searchsorted(strata, strata[places])
        shares = np.concatenate([1 - gone, gone, -np.ones(len(places))])
        at = np.tile(np.arange(len(places)), 3), np.concatenate([first + size, first, begin])
        self._pick = csr_array((shares, at), shape=(len(places), len(order) + 1))[:, 1:]
        self._back, self.n_events = self._pick.T, len(places)

    def sums(self, values: Floats) -> Floats:
        """From (..., n) to the sum over each event's risk set (..., events)."""
        running = values[..., self._order].cumsum(axis=-1)
        sums: Floats = (self._pick @ running.reshape(-1, running.shape[-1]).T).T
        return sums.reshape(*values.shape[:-1], -1)

    def exposure(self, hazards: Floats) -> Floats:
        """Each row's cumulative hazard (m, n), from the `hazards` (m, events) of the events."""
        running: Floats = (self._back @ hazards.T)[::-1].cumsum(axis=0)[::-1]
        return running[self._places].T.clip(min=0)


def nelson_aalen(follow_up: FollowUp, events: Floats) -> Floats:
    """The cumulative hazard (1, n) at each row's time."""
    risk = RiskSets(follow_up, events)
    return risk.exposure(1 / risk.sums(np.ones((1, len(events)))))


def within_strata(design: Design) -> Design:
    """A Cox model sees its terms only as they differ within a stratum."""
    assert design.follow_up is not None
    if not (events := int(response_values(design, "cox").sum())) > len(design.names):
        raise ModelError(f"{len(design.names)} coefficients need more than the {events} events.")
    strata = Groups(design.follow_up.strata)
    varies = strata.within_share(design.x) > 1e-14
    return replace(design, x=strata.centred(design.x) * varies[..., None])


def fit_cox(design: Design) -> Fits:
    """Newton's method on the partial likelihood. A step that loses is halved."""
    assert design.follow_up is not None
    events, follow_up = response_values(design, "cox")[0], design.follow_up
    back, risk = require_estimable(design := within_strata(design)), RiskSets(follow_up, events)
    q, offset = back.mT @ design.x, design.offset - design.offset.mean(axis=1, keepdims=True)
    coefficients = step = np.zeros((max(len(q), len(offset)), q.shape[1], 1))
    best = np.full(len(step), -np.inf)
    for _ in range(_MAX_STEPS):
        with np.errstate(all="ignore"):
            predictor = ((coefficients + step).mT @ q)[:, 0] + offset
            value, gradient, information = _expand(q, predictor, events, risk)
        if (lost := ~(value > best - 1e-9 * np.abs(best))).any():
            step = np.where(lost[:, None, None], step / 2, step)
            continue
        try:
            covariances = np.linalg.inv(information).astype(np.float64)
        except np.linalg.LinAlgError:
            break
        coefficients, step, best = coefficients + step, covariances @ gradient, value
        if np.abs(step.mT @ q).max() < 1e-9:
            return fits_in_basis(back, coefficients + step, covariances, risk.n_events - q.shape[1])
    raise separation(design, back @ step)


def _expand(
    q: Floats, predictor: Floats, events: Floats, risk: RiskSets
) -> tuple[Floats, Floats, Floats]:
    """The log partial likelihood (m,), its gradient (m, k, 1) and its information (m, k, k)."""
    risks = np.exp(predictor)
    totals = risk.sums(risks)
    means = risk.sums(q * risks[:, None]) / totals[:, None]
    expected = risks * risk.exposure(1 / totals)
    information = (q * expected[:, None]) @ q.mT - means @ means.mT
    value = predictor @ events - np.log(totals).sum(axis=1)
    return (
        np.where(np.isfinite(value), value, np.nan),
        q @ (events - expected)[..., None],
        information,
    )

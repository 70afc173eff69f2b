import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.literal import algorithm_3
from benchmarks.selective_table import covariates, response
from sublod.examples.simulators import bumps, radio
from sublod.stats.forest import random_forest
from sublod.stats.samples import Covariates, Response
from sublod.stats.selective.acceptance import ResponseModel, accept_rows
from sublod.stats.selective.chain import Normal, Spread, draw_rows, fit_chain, order_columns
from sublod.stats.selective.iteration import Iteration, choose_cells, known_values
from sublod.stats.selective.neighbours import neighbour_means
from sublod.stats.selective.settings import Settings

_ = np.nan


@given(
    st.integers(0, 2**32),
    st.integers(1, 40),
    st.integers(1, 10),
    st.integers(1, 6),
    st.sampled_from([0, 0.2, 0.25, 0.5, 1]),
    st.booleans(),
)
def test_selection_equals_the_printed_algorithm(seed, n, q, k, o_min, ties):
    rng = np.random.default_rng(seed)
    x = 1.0 * rng.integers(3, size=(n, q)) if ties else rng.normal(size=(n, q))
    x[rng.random((n, q)) < rng.random()] = np.nan
    np.testing.assert_array_equal(neighbour_means(x, x, k, o_min), algorithm_3(x, k, o_min))


def test_figure_1_has_one_potential_neighbour():
    x = np.array(
        [
            [1, 2, _, 4, _],  # known where row 3 is, but not in feature 5
            [_, 2, 3, _, 50],  # not known in feature 4
            [_, 2, _, 4, _],
            [1, _, _, 4, 60],  # not known in feature 2
            [_, 9, 7, 9, 70],
        ]
    )
    np.testing.assert_array_equal(neighbour_means(x, x, 1, 0.2)[2], [1, _, 7, _, 70])
    assert np.isnan(neighbour_means(x, x, 2, 0.2)[2, 4])
    assert np.isnan(neighbour_means(x, x, 1, 0.4)[2]).all()  # 2 of 5 is not above o_min


def test_each_variant_starts_where_the_paper_says():
    table = bumps(np.random.default_rng(0))
    x, limits = covariates(table), np.broadcast_to(table.limits[:, None], table.x.shape)
    means = algorithm_3(known_values(x), 5, 0.2)
    selected, at_s = ~np.isnan(means), np.where(table.censored, 0, table.x)
    expected = {
        "ni": (np.zeros_like(selected), at_s),
        "nmi": (table.censored, at_s),
        "smi_ld": (selected, np.where(selected, limits, at_s)),
        "smi_knn": (selected, np.where(selected, np.minimum(means, limits), at_s)),
    }
    for variant, answer in expected.items():
        np.testing.assert_equal(choose_cells(x, known_values(x), Settings(variant)), answer)


def test_the_simulators_censor_as_the_paper_reports():
    rng = np.random.default_rng(0)
    assert bumps(rng, 2500).censored.mean() == pytest.approx(0.62, abs=0.05)
    network = radio(rng, 2000)
    assert network.censored.mean() == pytest.approx(0.47, abs=0.02)
    assert network.censored.any(axis=1).mean() > 0.97


def test_columns_are_ordered_by_their_censoring_with_complete_ones_last():
    unknown, rng = np.arange(5)[:, None] < [2, 0, 4, 1], np.random.default_rng(0)
    assert order_columns(unknown, "most_censored_first", rng).tolist() == [2, 0, 3, 1]
    assert order_columns(unknown, "least_censored_first", rng).tolist() == [3, 0, 2, 1]
    orders = {tuple(order_columns(unknown, "random", rng)) for _ in range(100)}
    assert (len(orders), {order[-1] for order in orders}) == (6, {1})


def below(limit, n, q=1):
    ends = (np.full((n, q), end) for end in (-np.inf, limit, limit))
    return Covariates(*ends, np.zeros(q))


@pytest.mark.parametrize(
    ("choice", "law"),
    [
        ("mean", stats.norm(1, 0.02)),
        ("empirical", stats.expon()),
        ("uniform", stats.uniform(0, stats.expon.ppf(0.9995))),
    ],
)
def test_the_last_column_follows_its_chosen_law(choice, law):
    rng, x = np.random.default_rng(0), below(np.inf, 1000)
    values = stats.expon.ppf((np.arange(1000)[:, None] + 0.5) / 1000)
    settings = Settings("nmi", last_column=choice)
    links = fit_chain(x, values, np.array([0]), np.array([True]), settings, rng, lambda: None)
    drawn = draw_rows(links, x, x.unknown, rng.random((1000, 1)))[:, 0]
    assert isinstance(links[0], Spread)
    if choice == "mean":
        np.testing.assert_allclose(drawn, values.mean())
    else:
        assert stats.kstest(drawn, law.cdf).pvalue > 0.01


def test_the_chain_draws_a_curved_relation():
    rng, x = np.random.default_rng(0), below(np.inf, 1000, 2)
    last = rng.uniform(-2, 2, 1000)
    values = np.column_stack([last**2 + rng.normal(0, 0.1, 1000), last])
    settings = Settings("nmi", last_column="empirical")
    links = fit_chain(x, values, np.arange(2), np.ones(2, bool), settings, rng, lambda: None)
    drawn = draw_rows(links, x, x.unknown, rng.random((1000, 2)))
    assert np.std(drawn[:, 0] - drawn[:, 1] ** 2) == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("kind", ["value", "censored", "class", "rare"])
def test_accepted_draws_follow_the_prior_times_the_likelihood(kind):
    rng, n, grid = np.random.default_rng(0), 3000, np.linspace(-5, 1, 2001)[:, None]
    seen = rng.normal(size=(2000, 1))
    target = 1.0 * np.hstack([seen < 0, seen >= 0]) if kind == "class" else seen
    if kind == "class":
        target = np.where(rng.random((2000, 1)) < 0.2, 1 - target, target)
    model = ResponseModel(random_forest(seen, target, 30, rng), 0.5)
    predicted = model.forest.predict(grid)
    ends, likelihood = {
        "value": (([-1], [-1]), stats.norm.pdf(-1, predicted[:, 0], 0.5)),
        "rare": (([2.5], [2.5]), stats.norm.pdf(2.5, predicted[:, 0], 0.5)),
        "censored": (([-np.inf], [-1]), stats.norm.cdf(-1, predicted[:, 0], 0.5)),
        "class": (([0, 1], [0, 1]), predicted[:, -1]),
    }[kind]
    x, y = below(1.0, n), Response(*(np.tile(1.0 * np.array(e), (n, 1)) for e in (*ends, ends[1])))
    drawn, counts = accept_rows([Normal(0, 0.0, 1.0)], model, x, y, x.unknown, 200, rng)

    prior = stats.norm.pdf(grid[:, 0])
    cdf = np.cumsum(prior * likelihood) / (prior @ likelihood)
    assert stats.kstest(drawn[:, 0], lambda v: np.interp(v, grid[:, 0], cdf)).statistic < 0.04
    assert counts.proposals <= 200 * n
    assert (counts.exhausted > n / 2) == (kind == "rare")
    if kind == "value":  # the rate that the constant of equation 5 implies
        rate = prior @ likelihood / prior.sum() * 0.5 * np.sqrt(2 * np.pi)
        assert n / counts.proposals == pytest.approx(rate, rel=0.06)


def test_only_the_forests_of_chosen_columns_are_fitted():
    table = bumps(np.random.default_rng(0), 100)
    run = Iteration(
        covariates(table), response(table), Settings("smi_knn", k=8), np.random.default_rng(0)
    )
    run.estimate()
    wanted = np.flatnonzero(run.chosen.any(axis=0))
    assert 0 < len(wanted) < 6
    assert sorted(link.column for link in run.links) == wanted.tolist()

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from benchmarks.designs import reported
from sublod.stats.summaries.one_sided import one_sided
from sublod.stats.summaries.ros import ros_summary
from tests.helpers import codes, make_table, run

METHODS = ("mle", "kaplan_meier", "ros")


@pytest.fixture
def rng():
    return np.random.default_rng(9)


def describe(cells, **options):
    return run("describe", make_table({"x": cells}), **options)["summaries"][0]


def test_a_median_among_the_nondetects_is_a_bound():
    summary = describe(["<0.5"] * 12 + [0.6, 0.9, 1, 2, 3, 5, 8, 13])
    assert summary["kaplan_meier"]["median"] == {"estimate": "<0.5", "ci_low": "<0.5", "ci_high": 2}
    assert summary["kaplan_meier"]["quantiles"][3]["estimate"] == 1
    assert 0 < summary["mle"]["median"]["estimate"] < 0.5
    assert (summary["detection_rate"], summary["limits"]) == (
        0.4,
        [{"lower": None, "upper": 0.5, "n": 12}],
    )
    assert describe([">40"] * 6 + [20, 25, 30, 31])["kaplan_meier"]["median"]["estimate"] == ">40"


def test_kaplan_meier_agrees_with_scipy_on_either_side(rng):
    x, limit = rng.normal(size=80), rng.normal(1, 1, 80)
    curve = stats.ecdf(stats.CensoredData.right_censored(np.minimum(x, limit), x > limit)).cdf
    band = curve.confidence_interval(method="log-log")
    expected = [
        c.quantiles[np.argmax(c.probabilities >= 0.4)] for c in (curve, band.high, band.low)
    ]
    right = describe(
        [f">{u}" if v > u else v for v, u in zip(x, limit, strict=True)], quantiles=[0.4]
    )
    left = describe(reported(-x, -limit), quantiles=[0.6])
    keys = ("estimate", "ci_low", "ci_high")
    assert [right["kaplan_meier"]["quantiles"][0][key] for key in keys] == expected
    assert [-left["kaplan_meier"]["quantiles"][0][key] for key in keys] == [
        expected[i] for i in (0, 2, 1)
    ]
    assert right["ros"]["mean"]["estimate"] == pytest.approx(-left["ros"]["mean"]["estimate"])


def test_with_nothing_censored_the_figures_are_the_plain_ones(rng):
    x = rng.lognormal(size=41)
    summary = describe(x)
    for method in ("kaplan_meier", "ros"):
        figures = [summary[method][key]["estimate"] for key in ("mean", "median", "geometric_mean")]
        assert figures == pytest.approx([x.mean(), np.median(x), stats.gmean(x)])
    assert summary["kaplan_meier"]["mean_std_error"] == pytest.approx(stats.sem(x))
    assert summary["scale_fits"]["identity"]["log_likelihood"] == pytest.approx(
        stats.norm.logpdf(x, x.mean(), x.std()).sum()
    )


@pytest.mark.parametrize("n", [20, 300, 20_000])
def test_the_limits_of_the_mean_lie_on_its_profile_likelihood(rng, n):
    x = rng.lognormal(size=n)
    mle = describe(reported(x, 0.7))["mle"]

    def profile(mean):
        def deviance(sd):
            model = stats.norm(np.log(mean) - sd**2 / 2, sd)
            return -2 * np.where(x < 0.7, model.logcdf(np.log(0.7)), model.logpdf(np.log(x))).sum()

        return optimize.minimize_scalar(deviance, bounds=(0.1, 6), options={"xatol": 1e-9}).fun

    ends = (mle["mean"]["ci_low"], mle["mean"]["ci_high"], mle["ucl95"])
    rises = [profile(end) - profile(mle["mean"]["estimate"]) for end in ends]
    assert rises == pytest.approx(stats.chi2.ppf([0.95, 0.95, 0.9], 1), abs=1e-4)


def test_groups_and_scales(rng):
    site = np.tile(["b", "a", "", "a"], 200)
    columns = {
        "skewed": reported(rng.lognormal(size=800), 0.5),
        "normal": reported(rng.normal(9, 3, 800), 5),
    }
    result = run("describe", make_table(columns | {"site": site}), by="site")
    found = [
        (s["analyte"], s["group"]["site"], s["n"], s["best_scale"]) for s in result["summaries"]
    ]
    assert found == [
        (name, group, n, scale)
        for name, scale in (("skewed", "log"), ("normal", "identity"))
        for group, n in (("b", 200), ("a", 400), (None, 200))
    ]
    for summary, truth in ((result["summaries"][1], np.exp(0.5)), (result["summaries"][4], 9)):
        assert [summary[m]["mean"]["estimate"] for m in METHODS] == pytest.approx(
            [truth] * 3, rel=0.15
        )


def test_what_a_method_cannot_do_is_said():
    result = run(
        "describe", make_table({"none": ["<1", "<2"] * 3, "both": ["<1", 2, 3, 5, ">9", 4]})
    )
    none, both = result["summaries"]
    assert (none["mle"], none["ros"], none["kaplan_meier"]["median"]["estimate"]) == (
        None,
        None,
        "<2",
    )
    assert (both["kaplan_meier"], both["mle"]["median"]["estimate"] > 0) == (None, True)
    assert codes(result) == ["not_estimable", "needs_one_sided_censoring"]


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.sampled_from(["", "", "<", "<", ">"]), st.integers(-1, 9)),
        min_size=1,
        max_size=12,
    )
)
def test_any_small_sample_gives_ordered_figures(cells):
    summary = describe([f"{mark}{value}" for mark, value in cells])
    for method in filter(None, (summary[name] for name in METHODS)):
        for figure in (method["mean"], *method["quantiles"]):
            numbers = [
                figure[key] for key in ("ci_low", "ci_high") if isinstance(figure[key], float)
            ]
            assert numbers == sorted(numbers)
    assert summary["n"] == len(cells)


@pytest.mark.parametrize("lowest", [3.1, 0])
def test_concentrations_never_get_a_negative_figure(lowest):
    summary = describe(["<0.5"] * 15 + [lowest, 4.2, 5, 6.3, 7.7])
    for method in (summary["mle"], summary["ros"]):
        assert 23.2 / 20 - 1e-9 <= method["mean"]["estimate"] < method["ucl95"]
        assert min(figure["ci_low"] or 0 for figure in method["quantiles"]) >= 0


def test_a_geometric_mean_is_given_on_the_identity_scale_too(rng):
    x = rng.normal(10, 2.5, 500)
    summary = describe(reported(x, 6))
    assert summary["scale"] == "identity"
    means = [summary[method]["geometric_mean"]["estimate"] for method in METHODS]
    assert means == pytest.approx([stats.gmean(x)] * 3, rel=0.02)


@pytest.mark.parametrize("side", [1, -1])
def test_the_errors_of_ros_are_those_of_a_bootstrap(rng, side):
    x, limit = rng.lognormal(0, 0.5, 400), rng.choice([0.6, 0.9, 1.3], 400)
    lower, upper = np.sort(
        side * np.array([np.where(x < limit, -np.inf, x), np.maximum(x, limit)]), 0
    )

    def ros(rows):
        sample = one_sided(lower[rows], upper[rows])
        summary = ros_summary(sample, side > 0, 0.375, -np.inf, np.array([0.1, 0.9]), 0.95)
        return np.vstack([summary.moments[:2], summary.quantiles])

    spread = np.std([ros(rng.integers(400, size=400))[:, 0] for _ in range(600)], axis=0)
    widths = np.ptp(ros(slice(None))[:, 1:], axis=1) / (2 * 1.96)
    assert widths[0] == pytest.approx(spread[0], rel=0.08)
    assert widths[1:] == pytest.approx(spread[1:], rel=0.25)


def test_kaplan_meier_intervals_cover_wherever_the_unplaced_results_lie(rng):
    x = rng.uniform(0, 10, 2000)
    km = describe(reported(x, 6))["kaplan_meier"]
    assert km["mean"]["ci_low"] < (x * (x > 6)).mean() < 5 < km["mean"]["estimate"]
    assert km["sd"]["estimate"] < x.std() < km["sd"]["ci_high"]
    assert km["geometric_mean"]["ci_low"] is None
    over = describe([">6" if value > 6 else value for value in x])["kaplan_meier"]
    assert (over["mean"]["ci_high"], over["ucl95"], over["sd"]["ci_high"]) == (None, None, None)
    assert describe(reported(x - 8, -2))["kaplan_meier"]["mean"]["ci_low"] is None


@pytest.mark.filterwarnings("error")
def test_few_detects_give_wide_but_sane_intervals():
    summary = describe(["<1"] * 5 + [1.2, 2, 5])
    assert summary["kaplan_meier"]["sd"]["ci_high"] is None
    assert summary["ros"]["geometric_mean"]["ci_high"] <= summary["ros"]["mean"]["ci_high"] < 20
    assert describe(["<1"] * 5 + [2, 5], confidence=0.999)["kaplan_meier"]["mean"]["ci_low"] == 0
    assert describe([1, 3] * 5)["kaplan_meier"]["sd"]["ci_high"] > 1.5

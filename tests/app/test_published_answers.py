"""Answers that others published for public data, through HTTP, to four significant digits."""

from functools import partial

import pytest

published = partial(pytest.approx, rel=5e-5, abs=5e-7)


@pytest.fixture
def answer(api, public_data):
    def answer(name, flags, kind, **request):
        analytes = {a: {"flag": {"column": f, "nondetect": [True]}} for a, f in flags.items()}
        dataset = api.upload((public_data / f"{name}.csv").read_bytes(), analytes=analytes)
        return api.result(api.submit(kind=kind, dataset=dataset["id"], **request))

    return answer


def test_bivariate(answer):
    fit = answer("bivariate_500", {}, "fit", formula="y ~ x")
    assert (fit["coefficients"][1]["estimate"], fit["log_likelihood"]) == published(
        (1.9768, -1781.832)
    )


def test_atrazine(answer):
    (pair,) = answer("nada_atra", {"June": "JuneCen", "Sept": "SeptCen"}, "correlate")["pairs"]
    assert [pair["estimate"], *pair["means"], *pair["sds"], pair["log_likelihood"]] == published(
        [0.378395, -4.04244, -2.58515, 1.36621, 2.66965, -82.492524]
    )


def test_manganese(answer):
    (summary,) = answer("envstats_epa_manganese", {}, "describe")["summaries"]
    mle, ros = summary["mle"], summary["ros"]
    assert list(mle["meanlog"].values()) == published([2.215905, 1.595062, 2.771197])
    assert (mle["sdlog"], mle["mean"]["estimate"]) == published((1.356291, 23.003987))
    assert (ros["meanlog"]["estimate"], ros["sdlog"]) == published((2.298656, 1.238104))
    fit = answer("envstats_epa_manganese", {}, "fit", formula="log(Manganese.Orig.ppb) ~ 1")
    assert (fit["coefficients"][0]["ci_low"], fit["coefficients"][0]["ci_high"]) == published(
        (1.595062, 2.771197)
    )


def test_lead(answer):
    km = answer("envstats_beal_lead", {}, "describe")["summaries"][0]["kaplan_meier"]
    assert (km["mean"]["estimate"], km["mean_std_error"], km["ucl95"]) == published(
        (325.3396, 315.0023, 861.1996)
    )


def test_pyrene(answer):
    (summary,) = answer("nada_shepyrene", {"Pyrene": "PyreneCen"}, "describe", ros_constant=0)[
        "summaries"
    ]
    means = [summary[method]["mean"]["estimate"] for method in ("mle", "kaplan_meier", "ros")]
    assert [summary["mle"]["median"]["estimate"], *means] == published(
        [91.64813, 133.91419, 164.2036, 163.2494]
    )


def test_trichloroethylene(answer):
    formula = "log(TCEConc) ~ PopDensity + Depth + PctIndLU"
    fit = answer("nada_tcereg", {"TCEConc": "TCECen"}, "fit", formula=formula)
    assert [*(row["estimate"] for row in fit["coefficients"]), fit["sigma"]] == published(
        [-2.880267, 0.250904, -0.004373, 0.040646, 2.811666]
    )


def test_herons(answer):
    low = answer("nada_golden", {"Liver": "LiverCen"}, "describe", by="DosageGroup")["summaries"][0]
    assert (low["group"], low["mle"]["mean"]["estimate"]) == (
        {"DosageGroup": "Low"},
        published(0.1254868),
    )

"""A measurement that uses an alternative gets its systematic errors from refits of both."""

import numpy as np
import pytest
from helpers import free, gaussian, generated, kpipi, write

X = np.random.default_rng(1).normal(size=2000)


def sections(**more):
    """The fit's result is the mean of x less `offset`, and the alternative's that of 1500."""
    data = write("data", x=X, i=np.arange(2000.0)) | {"cuts": {"some": "i < 1e9", "low": "i >= 0"}}
    return {
        "parameters": {"offset": 0, "mu": free(0)},
        "samples": {"data": data},
        "models": {"g": gaussian("mu + offset", 1, "x")},
        "fits": {"fit": {"data": "data", "model": "g", "ranges": {"x": [-20, 20]}}},
        "alternatives": {"tight": {"fit": "fit", "set": {"samples.data.cuts.some": "i < 1500"}}},
        "measurements": {"change": "tight.mu - fit.mu", "own": "tight.mu"},
    } | more


def test_an_input_that_moves_both_fits_cancels_in_their_difference(run):
    results = run(**sections(parameters={"offset": "0 +- 0.3", "mu": free(0)}))
    assert results["own"].syst["offset"] == pytest.approx(0.3, abs=1e-5)
    assert results["change"].syst.get("offset", 0) == pytest.approx(0, abs=1e-5)


def test_a_varied_cut_acts_together_with_the_cut_of_the_alternative(run):
    source = {"vary": [{"samples.data.cuts.low": "i >= 500"}]}
    results = run(**sections(systematics={"low": source}))
    own, nominal = X[500:1500].mean() - X[:1500].mean(), X[500:].mean() - X.mean()
    assert results["own"].syst["low"] == pytest.approx(abs(own), abs=1e-5)
    assert results["change"].syst["low"] == pytest.approx(abs(own - nominal), abs=1e-5)


def test_a_variation_that_is_the_alternative_itself_takes_the_difference_away(run):
    results = run(**sections(systematics={"same": {"alternatives": ["tight"]}}))
    assert results["change"].syst["same"] == pytest.approx(abs(results["change"].value), abs=1e-5)


def test_a_variation_of_what_only_the_alternative_uses_reaches_the_measurement(run):
    given = sections(systematics={"size": {"vary": [{"parameters.other": 0.25}]}})
    given["parameters"]["other"] = 0.1
    given["alternatives"]["tight"]["set"] = {"parameters.offset": "other"}
    assert run(**given)["change"].syst["size"] == pytest.approx(0.15, abs=1e-5)


def amplitude(alternative, measurement, patch):
    return {
        "samples": {"data": generated("a", 300)},
        "models": {"a": kpipi()},
        "fits": {"fit": {"data": "data", "model": "a"}},
        "alternatives": {"other": {"fit": "fit"} | alternative},
        "measurements": {"x": measurement},
        "systematics": {"model": {"vary": [patch], "keep_jumps": True}},
    }


def test_an_alternative_that_a_variation_rules_out_leaves_the_measurement_without_a_shift(run):
    alternative = {"set": {"models.a.terms.scalar.width": 0.25}}
    results = run(
        **amplitude(alternative, "other.a.kstar.fraction", {"models.a.terms.scalar": None})
    )
    assert any("measurements.x has no value" in warning for warning in results.warnings)
    assert "model" in results["fit.a.kstar.fraction"].syst


def test_an_alternative_of_many_refits_is_said_not_to_follow(run):
    patch = {"models.a.terms.scalar.width": 0.25}
    results = run(**amplitude({"drop_each": "a"}, "other.scalar.delta_nll", patch))
    assert any(
        "It is not repeated under the systematic error of 'model'" in warning
        for warning in results.warnings
    )


@pytest.mark.parametrize(
    "source",
    [
        {"vary": [{"samples.data.cuts.low": "i >= 500"}], "only": "fit"},
        {"quoted": {"fit.mu": 0.1}},
        {"bias": "t"},
    ],
)
def test_a_source_that_moves_the_fit_alone_is_said_to_leave_the_alternative_out(run, source):
    given = sections(systematics={"s": source}, toys={"t": {"fit": "fit", "count": 5}})
    assert any("not repeated under the systematic error of 's'" in w for w in run(**given).warnings)
    assert not any("not repeated" in w for w in run(**given | {"measurements": {}}).warnings)


@pytest.mark.parametrize(
    ("patch", "named"),
    [
        ({"models.g.sigma": "1.1 +- 0.1"}, "'models.g.sigma'"),
        ({"samples.mc.cuts": {"few": "abs(x) < 2"}}, "'sim.h.mean'"),
        ({"samples.data.cuts.some": "i < 1500"}, None),
    ],
)
def test_an_alternative_with_fixed_numbers_of_its_own_is_said_to_lack_their_errors(
    run, patch, named
):
    given = sections(alternatives={"tight": {"fit": "fit", "set": patch}})
    given["samples"]["mc"] = write("mc", x=X[::-1][:300] + 0.1)
    given["models"]["h"], given["parameters"]["offset"] = gaussian(free(0), 1, "x"), "sim.h.mean"
    given["fits"]["sim"] = {"data": "mc", "model": "h", "ranges": {"x": [-20, 20]}}
    found = [w for w in run(**given).warnings if "lack the systematic error" in w]
    assert [named in warning for warning in found] == ([True] if named else [])

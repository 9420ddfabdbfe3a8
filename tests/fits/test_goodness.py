"""χ² tests of unbinned fits, fits with cells left out, and plots of angles and moments."""

import json

import numpy as np
import pytest
import slow
from helpers import (
    PI,
    D,
    K,
    assert_derivatives,
    exponential,
    fit_problem,
    free,
    gaussian,
    generated,
    kpipi,
    mass_fit,
    pull,
    read,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

import zemach
from zemach.fits.diagnostics.goodness import Goodness
from zemach.inference.chi2 import log_tail, merged, significance
from zemach.parameters.space import ParameterValues

FOLDED = {
    "low": "min(s12, s13)",
    "high": "max(s12, s13)",
    "cos": f"dalitz_cos(low, s23, {D}, {PI}, {K}, {PI})",
}
TESTS = {"grid": {"of": ["low", "cos"], "bins": 12}, "boxes": {"of": ["low", "high"], "cells": 40}}


def tested(events=2500, **fit):
    return {
        "samples": {"data": generated("a", events) | {"define": FOLDED}},
        "models": {"a": kpipi()},
        "fits": {"fit": {"data": "data", "model": "a", "goodness": TESTS} | fit},
    }


tested.__test__ = False


@given(st.integers(0, 10_000), st.floats(1, 60))
def test_merged_cells_are_neighbours_and_each_expects_enough(seed, least):
    sizes = np.random.default_rng(seed).exponential(6, (9, 7))
    groups = merged(sizes, np.ones(sizes.shape, bool), least)
    for group in range(groups.max() + 1):
        assert sizes[groups == group].sum() >= least and ndimage.label(groups == group)[1] == 1


@pytest.mark.parametrize("chi2", [0.5, 30, 1200, 1400, 1e4, 1e7])
def test_significance_is_exact_in_the_far_tail(chi2):
    assert significance(log_tail(chi2, 1)) == pytest.approx(np.sqrt(chi2), 1e-9)
    assert log_tail(chi2, 2) == pytest.approx(-chi2 / 2)
    assert log_tail(chi2, 4) == pytest.approx(np.log1p(chi2 / 2) - chi2 / 2)


@pytest.mark.parametrize("degrees", [1, 2, 3, 7, 40, 201, 5000])
def test_the_tail_of_chi2_is_scipys(degrees):
    for chi2 in np.geomspace(1e-3, 1200 + degrees, 60):
        assert log_tail(chi2, degrees) == pytest.approx(stats.chi2.logsf(chi2, degrees), abs=1e-9)
    assert log_tail(0, degrees) == 0 and np.isnan(log_tail(np.nan, degrees))


@pytest.mark.parametrize("floating", [{}, {"width": free(0.2)}], ids=["fixed", "tables"])
@pytest.mark.parametrize("test", TESTS)
def test_the_quick_test_of_a_toy_equals_that_of_the_data(test, floating):
    sections = tested()
    sections["models"]["a"]["terms"]["scalar"] |= floating
    problem = fit_problem(**sections)
    start = problem.reference_points[0]
    goodness, point = (
        Goodness(test, problem, start),
        ParameterValues(np.multiply(start.values, 1.02)),
    )
    plain = goodness.score(problem.data, point)
    goodness.prepare_toys()
    quick = goodness.score(problem.data, point)
    assert quick.cells == plain.cells and quick.chi2 == pytest.approx(plain.chi2, 1e-5)


def test_cells_hold_what_a_plain_count_and_a_plain_integral_give(run):
    results = run(**tested())
    (view,), events = (
        results.fits["fit"]["goodness"]["grid"]["maps"],
        read(run.out / "samples/data.parquet"),
    )
    model = kpipi()
    for name in ("scalar", "flat"):
        model["terms"][name] |= {
            key: results[f"fit.a.{name}.{key}"].value for key in ("magnitude", "phase")
        }
    s12, s13, weights = slow.grid((D, K, PI, PI), 1600)
    low, s23 = np.minimum(s12, s13), D**2 + K**2 + 2 * PI**2 - s12 - s13
    pion, bachelor = (
        (low + PI**2 - K**2) / (2 * np.sqrt(low)),
        (D**2 - low - PI**2) / (2 * np.sqrt(low)),
    )
    cos = (2 * PI**2 + 2 * pion * bachelor - s23) / (
        2 * np.sqrt((pion**2 - PI**2) * (bachelor**2 - PI**2))
    )
    weights = weights * slow.intensity(model, s12, s13)
    groups = np.array(view["groups"])
    seen, expected = (
        np.bincount(
            groups.ravel() + 1, np.histogram2d(*points, view["edges"], weights=w)[0].ravel()
        )[1:]
        for points, w in (
            ((events["low"], events["cos"]), None),
            ((low, cos), 2500 * weights / weights.sum()),
        )
    )
    assert expected.min() > 9.8 and seen.sum() == 2500
    assert results["fit.grid.chi2"].value == pytest.approx(
        ((seen - expected) ** 2 / expected).sum(), rel=0.02
    )
    assert results["fit.grid.ndf"].value == len(seen) - 4 - 1
    assert view["worst"][0]["chi2"] == pytest.approx(
        ((seen - expected) ** 2 / expected).max(), rel=0.05
    )


@pytest.mark.slow
def test_over_toys_the_mean_chi2_is_within_its_bounds_and_calibrated_p_values_are_uniform(run):
    results = run(**tested(), toys={name: {"fit": "fit", "count": 400} for name in ("one", "two")})
    one, two = (read(run.out / f"toys/{name}.parquet") for name in ("one", "two"))
    for test in TESTS:
        chi2, cells = (
            np.append(one[f"{test}.{key}"], two[f"{test}.{key}"]) for key in ("chi2", "cells")
        )
        noise = 2 * chi2.std() / np.sqrt(800)
        assert cells.mean() - 4 - 1 - noise < chi2.mean() < cells.mean() - 1
        # Each toy of one study takes the place of the data, and the other study calibrates it.
        calibrated = (two[f"{test}.log_p"] <= one[f"{test}.log_p"][:, None]).mean(axis=1)
        assert stats.ks_2samp(one[f"{test}.log_p"], two[f"{test}.log_p"]).pvalue > 0.01
        assert np.histogram(calibrated, 4, (0, 1))[0].min() > 70
        seen = np.log(results[f"fit.{test}.p_value"].value)
        assert results[f"one.{test}.p_value"].value == pytest.approx(
            (1 + (one[f"{test}.log_p"] <= seen).sum()) / 401
        )


def test_a_wrong_model_fails_its_test_and_draws_a_warning(run):
    sections = tested(20_000)
    sections["models"]["truth"], sections["samples"]["data"]["generate"]["model"] = kpipi(), "truth"
    results = run({"models.a.terms.kstar.width": 0.09}, **sections)
    assert (
        results["fit.grid.p_value"].value < 1e-6 and "fails the test 'grid'" in results.warnings[0]
    )


def test_a_grid_spans_two_independent_observables(run):
    models = {"x": gaussian(free(0), free(1), "a"), "y": exponential(free(-1), "b")}
    data = generated(["x", "y"], 4000, ranges={"a": [-3, 3], "b": [0, 3]})
    fit = {
        "data": "data",
        "model": ["x", "y"],
        "goodness": {"g": {"of": ["a", "b"], "bins": [6, 5]}},
    }
    results = run(
        samples={"data": data},
        models=models,
        fits={"fit": fit},
        toys={"t": {"fit": "fit", "count": 300}},
    )
    cells = results["t.g.mean_cells"].value
    assert cells - 4.8 < results["t.g.mean_chi2"].value < cells - 1


def test_leaving_out_a_box_keeps_yields_and_fractions_meaning_the_whole_region(run):
    results = run(**mass_fit(exclude=[{"m": [1.865, 1.872]}]))
    assert results.fits["mass"]["data"][0]["excluded"] > 1000
    assert (
        abs(pull(results["mass.signal.yield"], 3000)) < 3
        and abs(pull(results["mass.peak.sigma"], 0.008)) < 3
    )
    shares = {"signal": {"model": "peak", "fraction": free(0.5)}, "background": {"model": "slope"}}
    fraction = run(**mass_fit(exclude=[{"m": [1.865, 1.872]}], components=shares))[
        "mass.signal.fraction"
    ]
    assert fraction.value == pytest.approx(results["mass.signal.fraction"].value, abs=1e-4)
    assert_derivatives(
        fit_problem(**tested(300, exclude=[{"low": [0.7, 0.9], "cos": [0, 1]}])).likelihood
    )


def test_a_refit_without_the_worst_cells_is_rid_of_a_spike(run):
    sections = tested(5000)
    spike = {
        "type": "expression",
        "of": ["s12", "s13"],
        "formula": "gaussian(s12 - 1.15, 0.004) * gaussian(s13 - 1.7, 0.004)",
    }
    components = {"signal": {"model": "a"}, "spike": {"model": "spike", "fraction": 0.04}}
    sections["models"] |= {"spike": spike, "both": {"type": "sum", "components": components}}
    sections["samples"]["data"]["generate"]["model"] = "both"
    results = run(
        **sections,
        alternatives={"clean": {"fit": "fit", "leave_out": {"goodness": "grid", "above": 30}}},
    )
    (row,) = results.to_dict()["alternatives"]["clean"]["rows"]
    assert results["fit.grid.p_value"].value < 1e-10 and row["goodness"]["grid"]["p_value"] > 0.01
    assert (
        results["clean.grid.cells"].value < results["fit.grid.cells"].value + 3
        and "clean.delta_nll" not in results
    )
    assert abs(pull(results["clean.a.scalar.phase"], 0.9)) < 3


def test_angles_in_a_slice_and_legendre_moments_are_sums_over_the_events(tmp_path):
    plots = {
        "slice": {"of": "cos", "bins": 10, "ranges": {"low": [0.7, 0.9]}},
        "moments": {"of": "low", "bins": 15, "moments": "cos", "orders": 2},
    }
    zemach.run({"zemach": 1, **tested(20_000, plots=plots)}, tmp_path / "out")
    events = read(tmp_path / "out/samples/data.parquet")
    angles, _, second = json.loads((tmp_path / "out/projections.json").read_text())["fit"][0][
        "projections"
    ][-3:]
    inside = (events["low"] > 0.7) & (events["low"] < 0.9)
    assert angles["data"] == np.histogram(events["cos"][inside], angles["edges"])[0].tolist()
    moment = np.histogram(events["low"], second["edges"], weights=1.5 * events["cos"] ** 2 - 0.5)[0]
    np.testing.assert_allclose(second["data"], moment, atol=1)
    assert angles["chi2"] < 25 and second["chi2"] < 35 < max(second["expected"])

"""A phase space from outside the package works with every kind of step."""

import json
from pathlib import Path

import numpy as np
import pytest
from disc import Dipole, mean_x
from helpers import exponential, free, gaussian, generated, pull, read, write
from iminuit import Minuit

import zemach

RADIUS, SLOPE, CURVATURE = 2.0, 0.3, 0.25


def dipole(slope=SLOPE, curvature=CURVATURE):
    return {"type": "dipole", "radius": RADIUS, "slope": slope, "curvature": curvature}


def analysis(events=20_000, **sections):
    return {
        "zemach": 1,
        "samples": {"data": generated("truth", events)},
        "models": {"truth": dipole(), "model": dipole(free(0.1), free(0.1))},
        "fits": {"fit": {"data": "data", "model": "model"}},
    } | sections


def run(content, report=False, workers=1, **more):
    return zemach.run(content, "out", plugins=[Dipole], report=report, workers=workers, **more)


def plain_fit(x, y, curvature=None, beyond=0.0):
    """A fit with the closed form of the integral, over the ring outside the radius `beyond`."""

    def nll(slope, curvature):
        integral = RADIUS**2 - beyond**2 + curvature * (RADIUS**4 - beyond**4) / 2
        return -np.log((1 + slope * x + curvature * (x * x + y * y)) / (np.pi * integral)).sum()

    minuit = Minuit(nll, SLOPE, CURVATURE if curvature is None else curvature)
    minuit.errordef, minuit.tol, minuit.fixed["curvature"] = 0.5, 1e-4, curvature is not None
    return minuit.migrad().hesse()


def events():
    columns = read("out/samples/data.parquet")
    return columns["x"], columns["y"]


def test_generated_events_fill_the_disc_with_the_moments_of_the_model():
    results = run(analysis(200_000, fits={}))
    x, y = events()
    squares, error = x * x + y * y, 1 / np.sqrt(len(x))
    assert RADIUS - 1e-3 < np.sqrt(squares.max()) <= RADIUS
    assert results["truth.mean_x"].value == pytest.approx(0.2)
    assert x.mean() == pytest.approx(0.2, abs=4 * x.std() * error)
    assert y.mean() == pytest.approx(0, abs=4 * y.std() * error)
    assert squares.mean() == pytest.approx(20 / 9, abs=4 * squares.std() * error)


@pytest.mark.parametrize("beyond", [0.0, 0.7])
def test_a_fit_equals_one_with_the_closed_form_of_the_integral_also_with_a_veto(beyond):
    content = analysis()
    if beyond:
        content["samples"]["data"]["cuts"] = {"hole": f"x**2 + y**2 > {beyond**2}"}
    results = run(content)
    plain = plain_fit(*events(), beyond=beyond)
    assert results.ok and results.fits["fit"]["nll"] == pytest.approx(plain.fval, abs=0.01)
    for key in ("slope", "curvature"):
        found = results[f"fit.model.{key}"]
        assert found.value == pytest.approx(plain.values[key], abs=0.02 * found.stat)
        assert found.stat == pytest.approx(plain.errors[key], rel=0.01)
    assert results["fit.model.mean_x"].value == pytest.approx(mean_x(*plain.values, RADIUS), 1e-3)
    assert abs(pull(results["fit.model.mean_x"], 0.2)) < 4


def test_projections_show_both_columns_and_a_map_with_the_outline():
    results = run(analysis(), report=True)
    (view,) = json.loads(Path("out/projections.json").read_text())["fit"]
    assert [each["variable"] for each in view["projections"]] == ["x", "y"]
    slope, curvature = (results[f"fit.model.{key}"].value for key in ("slope", "curvature"))
    x = -RADIUS + (np.arange(40_000) + 0.5) * 2 * RADIUS / 40_000
    half = np.sqrt(RADIUS**2 - x * x)
    marginal = half * (1 + slope * x + curvature * (x * x + half * half / 3))
    expected = 20_000 * marginal.reshape(40, -1).sum(axis=1) / marginal.sum()
    np.testing.assert_allclose(view["projections"][0]["expected"], expected, rtol=1e-3)
    assert all(each["chi2"] < 2 * each["bins"] for each in view["projections"])
    (plane,) = view["planes"]
    np.testing.assert_allclose(np.hypot(*plane["outline"]), RADIUS)
    assert np.sum(plane["data"]) == 20_000 and list(Path("out/figures").glob("*disc*"))


def test_toys_on_two_workers_have_unit_pulls():
    results = run(analysis(3000, toys={"pulls": {"fit": "fit", "count": 300}}), workers=2)
    for key in ("slope", "curvature"):
        assert abs(results[f"pulls.model.{key}.pull_mean"].value) < 0.25
        assert results[f"pulls.model.{key}.pull_width"].value == pytest.approx(1, abs=0.15)


def test_a_systematic_error_is_the_shift_of_a_plain_refit():
    content = analysis(systematics={"shape": {"vary": [{"models.model.curvature": 0.4}]}})
    content["models"]["model"]["curvature"] = CURVATURE
    found = run(content)["fit.model.slope"]
    nominal, varied = (plain_fit(*events(), c).values["slope"] for c in (CURVATURE, 0.4))
    assert found.syst["shape"] == pytest.approx(abs(varied - nominal), rel=0.01)


def test_it_joins_a_mass_a_histogram_of_background_and_an_accepted_sample():
    """The acceptance is 1 + x / 4, which would bias the slope if it were ignored."""
    seen = {"random": {"u": "uniform"}, "cuts": {"seen": "1.5 * u < 1 + x / 4"}}
    mass = {"m": [0, 1]}
    signal = {"model": ["model", "peak"], "accepted": "simulated", "yield": free(5000)}
    content = analysis(
        samples={
            "signal": generated(["truth", "peak"], 30_000, ranges=mass) | seen,
            "noise": generated(["flat", "tail"], 5000, ranges=mass),
            "sideband": generated("flat", 100_000),
            "simulated": generated("flat", 400_000) | seen,
            "data": {"from": ["signal", "noise"]},
        }
    )
    content["models"] |= {
        "flat": dipole(0, 0),
        "peak": gaussian(0.5, 0.03),
        "tail": exponential(-1),
        "map": {"type": "histogram", "sample": "sideband", "of": ["x", "y"], "bins": 10},
    }
    components = {"signal": signal, "noise": {"model": ["map", "tail"], "yield": free(4000)}}
    content["fits"]["fit"] = {"data": "data", "ranges": mass, "components": components}
    results = run(content)
    assert results.ok and abs(pull(results["fit.noise.yield"], 5000)) < 3
    assert abs(pull(results["fit.model.slope"], SLOPE)) < 3


def test_events_outside_are_refused_in_its_own_words():
    samples = {"data": write("outside", x=[0.0, 1.0, 3.0], y=[0.0, 0.0, 0.0])}
    with pytest.raises(zemach.InputError, match=r"1 of the 3 .* outside the disc, by up to 1\. "):
        run(analysis(samples=samples))


def test_its_type_is_unknown_without_the_plugin():
    with pytest.raises(zemach.InputError, match="unknown type 'dipole'"):
        zemach.run(analysis(), "out", report=False)

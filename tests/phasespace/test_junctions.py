"""Errors of numerically integrated shapes whose pieces meet at a place that moves."""

import numpy as np
import pytest
from helpers import assert_derivatives, fit_problem, free, write
from scipy import special, stats

import zemach
from zemach.autodiff.jets import Jet
from zemach.expressions.evaluation import evaluate
from zemach.expressions.parsing import parse
from zemach.inference.coordinates import Coordinates
from zemach.parameters.space import ParameterValues

RANGE = [-6, 4]
START = {"mean": free(0.2), "sigma_low": free(1.0), "sigma_high": free(1.0)}
BUILT_IN = {"type": "bifurcated_gaussian", "of": "m", **START}


def formula(text, **parameters):
    return {"type": "expression", "of": "m", "formula": text, "parameters": parameters or START}


@zemach.shape
def two_widths(m, mean, sigma_low, sigma_high):
    return np.exp(-0.5 * ((m - mean) / np.where(m < mean, sigma_low, sigma_high)) ** 2)


@zemach.shape
def cusp(m, mean):
    return np.exp(-np.abs(m - mean))


@zemach.shape
def spike(m, mean):
    return 1 + 1e-3 / ((m - mean) ** 2 + 0.002**2)


def masses(events=3000):
    rng = np.random.default_rng(1)
    return np.abs(rng.normal(size=events)) * np.where(rng.random(events) < 0.75, -1.5, 0.5)


def fitted(shape, model="shape", models=None, **fit):
    y = np.random.default_rng(2).random(3000)
    analysis = {
        "zemach": 1,
        "samples": {"data": write("data", m=masses(), y=y)},
        "models": {"shape": shape, "flat": {"type": "uniform", "of": "m"}, **(models or {})},
        "fits": {"fit": {"data": "data", "model": model, "ranges": {"m": RANGE}, **fit}},
    }
    return zemach.run(analysis, "out", report=False, workers=1, plugins=[two_widths, cusp, spike])


def assert_same_errors(results, expected, tolerance):
    assert results.ok and not results.warnings
    for key in START:
        ours, theirs = results[f"fit.shape.{key}"], expected[f"fit.shape.{key}"]
        assert ours.value == pytest.approx(theirs.value, abs=0.01 * theirs.stat)
        assert ours.stat == pytest.approx(theirs.stat, rel=tolerance)


@pytest.mark.parametrize(
    ("shape", "model"),
    [
        (formula("exp(-0.5 * ((m - mean) / where(m < mean, sigma_low, sigma_high))**2)"), "shape"),
        (
            formula("exp(-(min(m - mean, 0) / sigma_low + max(m - mean, 0) / sigma_high)**2 / 2)"),
            "shape",
        ),
        (formula("bifurcated_gaussian(m - mean, sigma_low, sigma_high)"), "shape"),
        ({"type": "plugin", "function": "two_widths", "of": "m", "parameters": START}, "shape"),
        (BUILT_IN, ["shape", "flat"]),
    ],
)
def test_a_numerical_integral_gives_the_errors_of_the_closed_form(shape, model):
    assert_same_errors(fitted(shape, model), fitted(BUILT_IN), 1e-3)


def test_a_junction_in_two_dimensions_gives_the_errors_of_the_closed_form():
    level = {"type": "expression", "of": ["m", "y"], "formula": "1 + 0 * m * y"}
    ranges = {"m": RANGE, "y": [0, 1]}
    results = fitted(BUILT_IN, ["shape", "level"], {"level": level}, ranges=ranges)
    assert_same_errors(results, fitted(BUILT_IN), 1e-3)


def likelihood_of(shape, **fit):
    given = {
        "samples": {"data": write("data", m=masses(500))},
        "models": {"inner": BUILT_IN | {"sigma_high": free(0.4)}, "shape": shape},
        "fits": {"fit": {"data": "data", "model": "shape", "ranges": {"m": RANGE}, **fit}},
    }
    given["models"]["fixed"] = BUILT_IN | {"mean": 0, "sigma_low": 1.5, "sigma_high": 0.5}
    return fit_problem(**given).likelihood


@pytest.mark.parametrize(
    ("shape", "values", "fit"),
    [
        (BUILT_IN, [0.03, 1.4, 0.6], {"bins": {"m": 7}}),
        ({"type": "convolution", "of": "m", "model": "inner", "sigma": 0.7}, [0.03, 1.4, 0.6], {}),
        ({"type": "transformed", "of": "m", "model": "fixed", "shift": free(0.2)}, [0.03], {}),
    ],
)
def test_the_hessian_away_from_the_start_is_the_curvature_of_the_likelihood(shape, values, fit):
    """With nodes that stay in place, differences over a small step would share the fault. So
    the step is as long as the nodes are apart."""
    likelihood = likelihood_of(shape, **fit)
    box, x = Coordinates(likelihood.parameter_set, []), np.array(values)
    steps = np.linspace(-0.1, 0.1, 41)[:, None] * np.eye(len(x))[0]
    along = [likelihood(box.point(x + step)) for step in steps]
    curvatures = np.array([each.hessian[0, 0] for each in along])
    if shape["type"] == "transformed":  # each event has a junction of its own: take those out
        m = masses(500)
        m = m[(m > RANGE[0]) & (m < RANGE[1])]
        events = [np.where(m < x[0] + s, 1 / 1.5**2, 4).sum() for s in steps[:, 0]]
        assert np.abs(curvatures - events).max() < 1e-3 * np.mean(events)
    else:
        slopes = np.array([each.gradient[0] for each in along])
        np.testing.assert_allclose(curvatures[1:-1], (slopes[2:] - slopes[:-2]) / 0.01, 2e-3)


def test_pieces_that_join_smoothly_only_at_the_start_draw_a_warning():
    text = "exp(-m**2 / 4 + where(m < mean, 0, kink * (mean - m)))"
    likelihood = likelihood_of(formula(text, mean=free(0.1), kink=free(0)))
    density, parameter_set = likelihood.categories[0].density, likelihood.parameter_set
    assert not density.warnings_at(parameter_set.start())
    (warning,) = density.warnings_at(ParameterValues(parameter_set.placed({"shape.kink": 0.5})))
    assert "a step or a kink that a floating value moves" in warning


def test_a_kink_that_moves_in_a_plugin_draws_a_warning():
    shape = {"type": "plugin", "function": "cusp", "of": "m", "parameters": {"mean": free(0.1)}}
    assert any("a step or a kink" in text for text in fitted(shape).warnings)
    smooth = fitted(shape | {"function": "spike"})
    assert not any("a step or a kink" in text for text in smooth.warnings)


@pytest.mark.parametrize(
    "text",
    [
        "max(x - b, 0)**a",
        "sqrt(max(x - b, 0)) * a",
        "max(a * (x - b), 0)**1.5",
        "exp(a * log(max(x - b, 0)))",
        "exp(-a / max(x - b, 0))",
        "asin(min(a * b / abs(x), 1))",
    ],
)
def test_a_threshold_has_the_derivatives_of_finite_differences_on_both_sides(text):
    x, centre = np.array([0.2, 0.5, 1.3, 2.0]), np.array([0.6, 1.0])

    def jet(values):
        known = {"x": x, "a": Jet.variable(values[0], 0), "b": Jet.variable(values[1], 1)}
        return evaluate(parse(text), known.__getitem__)

    here = jet(centre)
    for i, step in enumerate(1e-6 * np.eye(2)):
        up, down = jet(centre + step), jet(centre - step)
        assert here.first[i] == pytest.approx((up.value - down.value) / 2e-6, abs=1e-6)
        for j in range(i, 2):
            expected = (up.first[j] - down.first[j]) / 2e-6
            assert here.second.get((i, j), 0 * x) == pytest.approx(expected, abs=1e-6)


def test_a_threshold_and_its_power_float_with_the_errors_of_the_closed_form(run):
    m = 1 + stats.gamma.ppf((np.arange(2000) + 0.5) / 2000, 4.5)
    shape = formula("max(m - low, 0)**a * exp(-m)", low=free(0.6), a=free(3))
    given = {
        "samples": {"data": write("data", m=m)},
        "models": {"shape": shape},
        "fits": {"fit": {"data": "data", "model": "shape", "ranges": {"m": [0, 40]}}},
    }
    results = run(**given)
    low, a = (results[f"fit.shape.{key}"] for key in ("low", "a"))
    t = m - low.value
    hessian = [[a.value * np.sum(t**-2), np.sum(1 / t)], [np.sum(1 / t), 0]]
    hessian[1][1] = len(m) * special.polygamma(1, a.value + 1)
    assert results.ok
    assert [low.stat, a.stat] == pytest.approx(np.sqrt(np.linalg.inv(hessian).diagonal()), 1e-3)
    assert_derivatives(fit_problem(**given).likelihood)

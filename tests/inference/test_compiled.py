"""The compiled likelihood, and the start from a condensed sample, agree with plain numpy."""

from typing import get_args

import numpy as np
import pytest
from curves import HIGH, LOW, SHAPES, model_of
from helpers import exponential, fit_problem, free, gaussian, mass_fit, write

import zemach
from zemach.inference import condensed, likelihood
from zemach.inference.coordinates import Coordinates
from zemach.inference.likelihood import CategoryNLL
from zemach.inference.minima import minimise
from zemach.pdfs.shapes.base import CurveSpec

#: For each key, a usual value, and then values at which a formula changes its form or is extreme.
VALUES = {
    **dict.fromkeys(("mean", "peak", "location", "a"), (2.1, LOW, HIGH, 1.7, 2.0, -5.0, 9.0)),
    **dict.fromkeys(("sigma", "sigma_low", "sigma_high", "scale"), (0.3, 1e-4, 0.5, 1e3)),
    **dict.fromkeys(("width", "b"), (0.2, 1e-4, 1e3)),
    **dict.fromkeys(("alpha", "alpha_low", "alpha_high", "delta"), (1.3, 1e-3, 1.0, 2.0, 40.0)),
    **dict.fromkeys(("n", "n_low", "n_high"), (3.0, 1e-2, 1.0, 1 + 1e-9, 1e4)),
    "slope": (-2.0, 0.0, 1e-12, -0.025, 0.025, -300.0, 300.0),
    "endpoint": (2.6, 0.5, 2.0, HIGH, 100.0),
    "power": (0.5, 1e-3, 1.0, 2.0),
    **dict.fromkeys(("tail", "beta", "turn"), (0.2, 0.0, -0.3, 1e-4)),
    "lambda": (-2.5, -1.01, -30.0),
    "zeta": (0.5, 1e-3),
    "values": (1.5, 0.5),
    "gamma": (0.4, 0.0, -30.0),
    "mass": (1.9, 1.101, 2.0, 50.0),  # Nearer the threshold, the derivatives are only rounding.
    "coefficients": (0.1, 0.0, 1.0),
    "yield": (90.0, 0.0, -5.0, 1e6),
}


def both_paths(problem, repeated=True, category=0):
    density, data = problem.densities[category], problem.data[category]
    density.compiled.repeated = repeated
    return [
        CategoryNLL(density, data.columns, data.weights, data.variances, compiling)
        for compiling in (True, False)
    ]


def assert_agree(fast, slow, point, tolerance=1e-9):
    """Return whether the kernel gave the answer itself, or None if numpy has none either."""
    with np.errstate(all="ignore"):
        found, expected = fast._compiled(point), slow(point)
        if found is None:
            return False if expected.finite else None
        scatter = slow.scatter(point)
    # Where a width hardly matters, its derivatives are what is left of terms in 1 / width.
    least = [1 / abs(x.value) if abs(x.value) >= 1e-4 else 1 for x in point.values]
    scale = np.sqrt(np.abs(expected.hessian.diagonal()) + np.abs(scatter.diagonal())) + least
    outer = np.outer(scale, scale)
    assert found.value == pytest.approx(expected.value, rel=1e-11, abs=1e-9)
    np.testing.assert_allclose(found.gradient / scale, expected.gradient / scale, 0, tolerance)
    np.testing.assert_allclose(found.hessian / outer, expected.hessian / outer, 0, tolerance)
    np.testing.assert_allclose(fast.scatter(point) / outer, scatter / outer, 0, tolerance)
    return True


def events(count=203, names="m"):
    rng = np.random.default_rng(2)
    columns = {name: np.append(rng.uniform(LOW, HIGH, count), [LOW, 2.0, HIGH]) for name in names}
    return write("events", **columns, w=rng.uniform(-0.2, 2, count + 3)) | {"weight": "w"}


def over_flat(models, model="shape", ranges=None):
    """A fit of a model and a flat background to weighted events."""
    ranges = ranges or {"m": [[LOW, 1.7], [1.9, HIGH]]}
    components = {
        "own": {"model": model, "yield": free(120)},
        "rest": {"model": [f"flat_{name}" for name in ranges], "yield": free(60)},
    }
    return {
        "samples": {"data": events(names=ranges)},
        "models": models | {f"flat_{name}": {"type": "uniform", "of": name} for name in ranges},
        "fits": {"fit": {"data": "data", "ranges": ranges, "components": components}},
    }


def test_every_shape_with_a_formula_is_in_the_property_test():
    def kinds(base):
        for each in base.__subclasses__():
            yield from (
                get_args(each.model_fields["type"].annotation)
                if "type" in each.model_fields
                else ()
            )
            yield from kinds(each)

    assert set(kinds(CurveSpec)) <= {kind.split()[0] for kind in SHAPES}


@pytest.mark.parametrize("kind", SHAPES)
def test_each_shape_is_the_same_compiled_also_at_the_edges_of_its_parameters(kind):
    floating = {key: free(VALUES[key][0]) for key in SHAPES[kind][0]}
    if "coefficients" in floating:
        floating["coefficients"] = [0.2, free(0.1), free(0.05)]
    if kind == "dstar_threshold":
        floating["slope"] = free(0.1)
    if "values" in floating:
        floating["values"] = [1, *map(free, (1.2, 1.5, 1.3))]
    problem = fit_problem(**over_flat({"shape": model_of(kind, floating)}))
    (fast, slow), box = both_paths(problem), Coordinates(problem.fit.parameter_set, [])
    if kind in ("voigt", "expression with i", "hypatia with zeta"):  # complex, or Bessel functions
        assert fast._compiled is None
        return
    rng, answered = np.random.default_rng(1), []
    options = [VALUES[each.name.split(".")[1]] for each in box.parameter_set.free]
    for _ in range(80):
        x = [
            rng.choice(o[1:]) if rng.random() < 0.4 else o[0] * rng.uniform(0.5, 2) for o in options
        ]
        answered.append(assert_agree(fast, slow, box.point(np.array(x)), 1e-6))
    # The loop leaves a point to numpy if an integral is below 1e-100, as far out in a tail.
    assert answered.count(True) > max(30, 3 * answered.count(False))


def at_start(problem):
    parameter_set = problem.fit.parameter_set
    return Coordinates(parameter_set, []).point(np.array(parameter_set.start().values))


def test_sums_in_products_with_templates_and_other_ranges_are_the_same_compiled():
    parts = {"a": {"model": "narrow", "fraction": free(0.4)}, "b": {"model": "wide"}}
    models = {
        "narrow": gaussian(free(2.1), free(0.2)),
        "wide": gaussian("narrow.mean", "3 * narrow.sigma"),
        "shape": {"type": "sum", "components": parts, "ranges": {"m": [0, 4]}},
        "map": {"type": "histogram", "of": "x", "sample": "data", "bins": 4},
        "tilt": exponential(free(-1), "y"),
    }
    ranges = dict.fromkeys("mxy", (LOW, HIGH))
    problem = fit_problem(
        **over_flat(models, ["shape", "map", "tilt"], {k: list(v) for k, v in ranges.items()})
    )
    assert assert_agree(*both_paths(problem), at_start(problem))


@pytest.mark.parametrize(
    "formula",
    [
        "erf((m - a) / b) + 2 + sin(a * m) * tanh(b * m) + atan(m / a) + log10(m + b)",
        "where(m > 2, exp(-b * (m - 2)**2), 1) * hypot(a, m) + pow(m, b) + max(m - 2, 0)**a",
        "bifurcated_gaussian(m - a, b, 2 * b) + (m > 1.5 and not m > 2.5) + sqrt(abs(m - 2) * a)",
    ],
)
@pytest.mark.parametrize("repeated", [False, True])
def test_expressions_are_the_same_compiled(formula, repeated):
    values = {"a": free(2.2), "b": free(0.4)}
    model = {"type": "expression", "of": "m", "formula": formula, "parameters": values}
    problem = fit_problem(**over_flat({"shape": model}))
    assert assert_agree(*both_paths(problem, repeated), at_start(problem))


def test_an_integral_in_two_variables_with_an_efficiency_is_the_same_compiled():
    values = {"a": free(0.3), "b": free(0.5)}
    models = {
        "shape": {"type": "expression", "of": ["m", "x"], "formula": "exp(-a * m * x) + b * m"}
        | {"parameters": values},
        "map": {"type": "histogram", "of": ["m", "x"], "sample": "data", "bins": 2},
    }
    sections = over_flat(models, ranges={"m": [LOW, HIGH], "x": [LOW, HIGH]})
    sections["fits"]["fit"]["components"]["own"]["efficiency"] = "map"
    problem = fit_problem(**sections)
    assert assert_agree(*both_paths(problem), at_start(problem))


def test_both_charges_of_a_mass_fit_are_the_same_compiled():
    sections = over_flat({"shape": gaussian(free(2.1), free(0.2))})
    fit = sections["fits"]["fit"]
    fit["components"]["own"]["asymmetry"] = free(0.2)
    fit["categories"] = {
        "plus": {"data": fit.pop("data")},
        "minus": {"data": "data", "conjugate": "plus"},
    }
    problem = fit_problem(**sections)
    for category in (0, 1):
        assert assert_agree(*both_paths(problem, category=category), at_start(problem))


def numbers(results):
    return np.array([[each.value, each.stat or 0] for each in results.values.values()])


def test_a_traced_plugin_gives_the_fit_of_one_that_needs_differences(tmp_path, monkeypatch):
    @zemach.shape
    def traced(m, mean, width, power):
        z = np.square((m - mean) / width)
        z /= power
        return np.where(z < 1e4, (1 + z) ** -power, np.zeros_like(m))

    @zemach.shape
    def opaque(m, mean, width, power):
        return (1 + ((np.asarray(m) - float(mean)) / width) ** 2 / power) ** -power

    monkeypatch.setattr(likelihood, "_WORTH_COMPILING", 0)
    found, used = [], []
    original = likelihood.CompiledNLL.__call__
    monkeypatch.setattr(
        likelihood.CompiledNLL, "__call__", lambda *a: used.append(len(found)) or original(*a)
    )
    for function in (traced, opaque):
        sections = mass_fit()
        sections["models"]["peak"] = {
            "type": "plugin",
            "function": function.__name__,
            "of": "m",
            "parameters": {"mean": free(1.868), "width": free(0.01), "power": 6},
        }
        out = tmp_path / function.__name__
        found.append(zemach.run({"zemach": 1, **sections}, out, plugins=[function], report=False))
    assert set(used) == {0} and all(each.ok for each in found)
    np.testing.assert_allclose(*map(numbers, found), 1e-5)


def with_if(m, mean, width, tail):
    z = (m - mean) / width
    return np.exp(-0.5 * z * z) if abs(tail) < 1e-7 else np.exp(-0.5 * (z + tail * z**2) ** 2)


def with_where(m, mean, width, tail):
    z = (m - mean) / width
    return np.exp(-0.5 * (z + np.where(abs(tail) < 1e-7, 1e-7, tail) * z**2) ** 2)


def with_where_at_each_event(m, mean, width, tail):
    z = (m - mean) / width
    return np.exp(-0.5 * np.where(abs(tail * z) < 1e-7, z, z + tail * z**2) ** 2)


def with_another_formula_for_arrays(m, mean, width, tail):
    z = (m - mean) / width * (1 if isinstance(m, np.ndarray) else 2)
    return np.exp(-0.5 * (z + tail * z**2) ** 2)


@pytest.mark.parametrize("least", [0, np.inf], ids=["compiled", "numpy"])
@pytest.mark.parametrize(
    "function", [with_if, with_where, with_where_at_each_event, with_another_formula_for_arrays]
)
def test_a_plugin_with_a_special_case_gives_the_fit_of_its_formula(
    function, least, tmp_path, monkeypatch
):
    monkeypatch.setattr(likelihood, "_WORTH_COMPILING", least)
    x = np.random.default_rng(1).normal(size=5000)
    values = {"mean": free(0), "width": free(1), "tail": {"constraint": "0 +- 0.1"}}
    formula = "exp(-0.5 * ((m - mean) / width + tail * ((m - mean) / width)**2)**2)"
    found = []
    for model in (
        {"type": "plugin", "function": function.__name__},
        {"type": "expression", "formula": formula},
    ):
        analysis = {
            "zemach": 1,
            "samples": {"data": write("skewed", m=x - 0.03 * x**2)},
            "models": {"shape": model | {"of": "m", "parameters": values}},
            "fits": {"fit": {"data": "data", "model": "shape", "ranges": {"m": [-5, 5]}}},
        }
        out, plugins = tmp_path / model["type"], [zemach.shape(function)]
        found.append(numbers(zemach.run(analysis, out, plugins=plugins, report=False)))
    assert found[1][2, 0] > 3 * found[1][2, 1]
    np.testing.assert_allclose(*found, 1e-3, 1e-5)


def large(observables, signal):
    ranges = {name: [0, 1] for name in observables}
    parts = {
        "signal": {"model": [f"peak_{name}" for name in ranges], "yield": free(signal)},
        "rest": {"model": [f"slope_{name}" for name in ranges], "yield": free(70_000)},
    }
    models = {f"peak_{name}": gaussian(free(0.5), free(0.02), name) for name in ranges}
    models |= {f"slope_{name}": exponential(free(-1), name) for name in ranges}
    return fit_problem(
        samples={"data": {"generate": {"model": "whole", "ranges": ranges}}},
        models=models | {"whole": {"type": "sum", "components": parts}},
        fits={"fit": {"data": "data", "model": "whole"}},
    )


@pytest.mark.parametrize(
    ("observables", "signal", "finished"),
    [("m", 9000, True), ("mx", 9000, True), ("mx", 90, False)],
)
def test_a_condensed_start_ends_at_the_minimum_of_all_events(
    observables, signal, finished, monkeypatch
):
    """A signal that the thinned sample is too small to show sends the fit back to its own start."""
    problem = large(observables, signal)
    start = problem.start() * np.random.default_rng(0).uniform(0.97, 1.03, len(problem.start()))
    start[[each.name.endswith("slope") for each in problem.fit.parameter_set.free]] = -0.3
    assert len(problem.likelihood.condensed[0].categories[0].weights) < 9000
    found = minimise(problem.likelihood, start)
    monkeypatch.setattr(condensed, "_LARGE", np.inf)
    expected = minimise(problem.likelihood_of(problem.data), start)
    offset = found.x - expected.x
    assert found.converged and offset @ expected.nll.hessian @ offset < 0.002**2
    assert np.array_equal(found.x, expected.x) != finished

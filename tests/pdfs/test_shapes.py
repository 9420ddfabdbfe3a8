"""Every shape integrates to 1, matches its generator and an independent formula, and has the
derivatives that the fit assumes."""

import numpy as np
import pytest
from curves import (
    HIGH,
    LOW,
    RANGE,
    SHAPES,
    between,
    model_of,
)
from helpers import assert_derivatives, fit_problem, free, gaussian, generated, pull, write
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

from zemach.phasespace.quadrature import gauss


def shape_engine(models, events=20, ranges=RANGE, samples=None):
    return fit_problem(
        samples={"data": generated("shape", events, ranges=ranges), **(samples or {})},
        models=models,
        fits={"fit": {"data": "data", "model": "shape"}},
    )


def density(fit, **columns):
    return fit.densities[0].density(columns, fit.reference_points[0])


def fine_rule(intervals, panels=4000):
    edges = [np.linspace(low, high, panels + 1) for low, high in intervals]
    return gauss(np.concatenate([e[:-1] for e in edges]), np.concatenate([e[1:] for e in edges]), 4)


def assert_normalised_and_generated(fit, intervals):
    x, w = fine_rule(intervals)
    values = density(fit, m=x)
    assert w @ values == pytest.approx(1, abs=2e-5)
    assert (
        stats.kstest(
            fit.data[0].columns["m"], lambda m: np.interp(m, x, np.cumsum(w * values))
        ).pvalue
        > 1e-5
    )
    return x, w, values


@pytest.mark.parametrize("kind", SHAPES)
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data(), intervals=st.sampled_from([[[LOW, HIGH]], [[LOW, 1.7], [1.9, HIGH]]]))
def test_each_shape_integrates_to_one_and_matches_its_formula_and_its_generator(
    kind, data, intervals
):
    strategies, _, formula = SHAPES[kind]
    values = data.draw(st.fixed_dictionaries(strategies))
    fit = shape_engine({"shape": model_of(kind, values)}, 3000, {"m": intervals})
    x, w, found = assert_normalised_and_generated(fit, intervals)
    expected = formula(x, **values)
    np.testing.assert_allclose(found, expected / (w @ expected), 3e-5, 1e-9 * found.max())


@pytest.mark.parametrize("kind", [kind for kind in SHAPES if kind != "uniform"])
@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_each_shapes_derivatives_match_finite_differences(kind, data):
    values = data.draw(st.fixed_dictionaries(SHAPES[kind][0]))
    floating = {
        key: [v[0], *map(free, v[1:])] if isinstance(v, list) else free(v)
        for key, v in values.items()
    }
    # Off the ends of the range, where a shape's integral changes its form.
    assert_derivatives(
        shape_engine(
            {"shape": model_of(kind, floating)}, 200, {"m": [1.00003, 2.99997]}
        ).likelihood,
        tolerance=1e-4,
    )


def source(events=50_000):
    return {
        "source": write(
            "source", m=np.random.default_rng(1).normal(2, 0.2, events).clip(1.01, 2.99)
        )
    }


DOUBLE = {
    "a": gaussian(free(2), free(0.05)),
    "b": gaussian("a.mean", 0.2),
    "inner": {
        "type": "sum",
        "components": {"a": {"model": "a", "fraction": free(0.7)}, "b": {"model": "b"}},
    },
}
TEMPLATE = {"type": "histogram", "of": "m", "sample": "source", "bins": 25}
BUILT = {
    "histogram": lambda a, b: {"shape": TEMPLATE | {"bins": int(200 * b)}},
    "smooth": lambda a, b: {"shape": TEMPLATE | {"bins": int(400 * b), "smooth": True}},
    "kernel": lambda a, b: {
        "shape": {"type": "kernel", "of": "m", "sample": "source", "bandwidth": b}
    },
    "sum": lambda a, b: {**DOUBLE, "shape": DOUBLE["inner"], "a": gaussian(2 + a, b)},
    "transformed": lambda a, b: {
        **DOUBLE,
        "shape": {
            "type": "transformed",
            "of": "m",
            "model": "inner",
            "shift": a,
            "scale": 10 * b,
            "about": 2,
        },
    },
    "convolution": lambda a, b: {
        "inner": TEMPLATE,
        "shape": {"type": "convolution", "of": "m", "model": "inner", "mean": a, "sigma": b},
    },
}


@pytest.mark.parametrize("kind", BUILT)
@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(a=between(-0.3, 0.3), b=st.sampled_from([0.025, 0.05, 0.1, 0.2]))
def test_each_built_shape_integrates_to_one_and_matches_its_generator(kind, a, b):
    assert_normalised_and_generated(
        shape_engine(BUILT[kind](a, b), 3000, samples=source()), [[LOW, HIGH]]
    )


def assert_density(fit, truth, tolerance):
    x, w = fine_rule([[LOW, HIGH]], 200)
    expected = truth(x) / (w @ truth(x))
    np.testing.assert_allclose(density(fit, m=x), expected, atol=tolerance * expected.max())


def test_a_shift_and_a_scale_move_a_sum_of_gaussians_as_they_would_its_parameters():
    shape = {
        "type": "transformed",
        "of": "m",
        "model": "inner",
        "shift": free(0.1),
        "scale": free(1.5),
        "about": 1.9,
    }
    fit = shape_engine({**DOUBLE, "shape": shape}, 200)
    assert_density(
        fit,
        lambda m: 0.7 * stats.norm.pdf(m, 2.15, 0.075) + 0.3 * stats.norm.pdf(m, 2.15, 0.3),
        1e-6,
    )
    assert_derivatives(fit.likelihood)


def test_a_breit_wigner_convolved_with_a_gaussian_is_a_voigt_profile_up_to_the_edges():
    line = {
        "type": "expression",
        "of": "m",
        "formula": "1 / ((m - a)**2 + b**2)",
        "parameters": {"a": free(1.2), "b": free(0.01)},
    }
    shape = {
        "type": "convolution",
        "of": "m",
        "model": "line",
        "sigma": free(0.1),
        "mean": free(-0.05),
    }
    fit = shape_engine({"line": line, "shape": shape}, 200)
    assert_density(fit, lambda m: special.voigt_profile(m - 1.15, 0.1, 0.01), 2e-5)
    assert_derivatives(fit.likelihood, tolerance=1e-5)


PLANE = {"x": [-2, 2], "y": [-1, 1.5]}


def test_a_convolution_in_two_dimensions_adds_each_variance():
    models = {
        "along": gaussian(0, 0.3, "x + y"),
        "across": gaussian(0, 0.2, "x - y"),
        "shape": {
            "type": "convolution",
            "of": ["x", "y"],
            "model": ["along", "across"],
            "sigma": [free(0.15), free(0.1)],
            "mean": [0.1, free(0.05)],
        },
    }
    fit = shape_engine(models, 300, PLANE)
    covariance = np.array([[0.13, 0.05], [0.05, 0.13]]) / 4 + np.diag([0.15**2, 0.1**2])
    data = fit.data[0].columns
    expected = stats.multivariate_normal([0.1, 0.05], covariance).pdf(
        np.column_stack([data["x"], data["y"]])
    )
    np.testing.assert_allclose(density(fit, **data), expected, 5e-4)
    assert_derivatives(fit.likelihood, tolerance=1e-5)


def test_an_argus_along_the_diagonal_times_a_gaussian_across_it_is_normalised_over_the_rectangle():
    end = 1.8865
    models = {
        "along": {
            "type": "argus",
            "of": "(x + y) / sqrt(2)",
            "endpoint": f"sqrt(2) * {end}",
            "slope": free(-20),
        },
        "across": gaussian(0, free(0.004), "(x - y) / sqrt(2)"),
        "shape": {"type": "sum", "components": {"only": {"model": ["along", "across"]}}},
    }
    fit = shape_engine(models, 200, {"x": [1.83, end], "y": [1.84, end]})

    def plain(x, y):
        t = 1 - ((x + y) / 2 / end) ** 2
        return (x + y) * np.sqrt(t) * np.exp(-20 * t - 0.25 * ((x - y) / 0.004) ** 2)

    area = integrate.dblquad(lambda y, x: plain(x, y), 1.83, end, 1.84, end, epsabs=0, epsrel=1e-8)[
        0
    ]
    data = fit.data[0].columns
    np.testing.assert_allclose(density(fit, **data), plain(data["x"], data["y"]) / area, 2e-6)
    assert_derivatives(fit.likelihood)


def test_smoothing_a_histogram_does_not_widen_its_peak():
    fit = shape_engine({"shape": TEMPLATE | {"bins": 12, "smooth": True}}, samples=source(400_000))
    assert_density(fit, stats.norm(2, 0.2).pdf, 0.012)


def test_a_kernel_estimate_is_the_sum_of_its_kernels():
    fit = shape_engine(
        {"shape": {"type": "kernel", "of": "m", "sample": "source", "bandwidth": 0.06}},
        samples=source(3000),
    )
    m = fit.events.table("source").columns["m"]
    assert_density(fit, stats.gaussian_kde(m, 0.06 / m.std(ddof=1)), 3e-3)


@pytest.mark.parametrize(
    "template",
    [{"type": "kernel", "bandwidth": 0.3}, {"type": "histogram", "bins": 4, "smooth": True}],
)
def test_a_flat_sample_gives_a_shape_that_is_flat_up_to_the_edges_in_two_dimensions(template):
    x, y = np.random.default_rng(2).uniform([-2, -1], [2, 1.5], (400_000, 2)).T
    models = {"shape": template | {"of": ["x", "y"], "sample": "flat"}}
    fit = shape_engine(models, 2000, PLANE, {"flat": write("flat", x=x, y=y)})
    np.testing.assert_allclose(density(fit, **fit.data[0].columns), 0.1, 0.05)


def fit_of(truth, shape, events=20_000, **models):
    return {
        "samples": {"data": generated("truth", events, ranges=RANGE), **source()},
        "models": {"truth": truth, "shape": shape, **models},
        "fits": {"fit": {"data": "data", "model": "shape"}},
    }


def test_an_argus_end_point_can_float(run):
    argus = {"type": "argus", "of": "m", "endpoint": 2.8, "slope": -3}
    results = run(**fit_of(argus, argus | {"endpoint": free(2.9), "slope": free(-1)}))
    assert results.ok
    assert abs(pull(results["fit.shape.slope"], -3)) < 3
    assert results["fit.shape.endpoint"].value == pytest.approx(2.8, abs=2e-3)


def test_a_convolutions_width_is_found_from_a_start_far_from_it(run):
    shape = {"type": "convolution", "of": "m", "model": "inner", "sigma": free(0.3)}
    results = run(**fit_of(gaussian(2, 0.05), shape, inner=gaussian(2, 0.04)))
    assert results.ok
    assert abs(pull(results["fit.shape.sigma"], 0.03)) < 3


def test_a_smoothed_template_can_be_shifted_and_scaled(run):
    shape = {
        "type": "transformed",
        "of": "m",
        "model": "inner",
        "shift": free(0),
        "scale": free(1),
        "about": 2,
    }
    results = run(**fit_of(gaussian(2.05, 0.18), shape, 3000, inner=TEMPLATE | {"smooth": True}))
    assert abs(pull(results["fit.shape.shift"], 0.05)) < 3
    assert abs(pull(results["fit.shape.scale"], 0.9)) < 3


def formula(text, **values):
    return {"type": "expression", "of": "m", "formula": text, "parameters": values}


def test_a_formula_whose_pieces_join_smoothly_fits_as_the_built_in_shape_does(run):
    built_in = {
        "type": "bifurcated_gaussian",
        "of": "m",
        "mean": free(2),
        "sigma_low": 0.1,
        "sigma_high": free(0.3),
    }
    typed = formula(
        "exp(-0.5 * ((m - mean) / where(m < mean, 0.1, high))**2)", mean=free(2), high=free(0.3)
    )
    expected, found = (
        run(**fit_of(built_in, shape))["fit.shape.mean"] for shape in (built_in, typed)
    )
    assert abs(pull(found, expected.value)) < 0.01
    assert found.stat == pytest.approx(expected.stat, rel=0.01)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (formula("where(m < edge, 1, 2)", edge=free(2)), "moves a step"),
        (formula("1 + abs(m - edge)", edge=free(2)), "moves a step"),
        (formula("1 + a", a=1), "does not use 'm'"),
        (formula("m + b"), "no parameter 'b'"),
        ({"type": "argus", "of": "2 * m", "endpoint": free(7), "slope": -1}, "moves a step"),
        ({"type": "transformed", "of": "m", "model": "inner", "shift": free(0)}, "smooth: true"),
        ({"type": "transformed", "of": "m", "model": "inner", "scale": 2}, "go together"),
        (TEMPLATE | {"bins": 3, "smooth": True}, "too sharp for these bins"),
        ({"type": "convolution", "of": "x", "model": "inner", "sigma": 1}, "function of 'm'"),
        (
            {"type": "bernstein", "of": "m", "range": [1, 3], "coefficients": [free(1), free(2)]},
            "fix one",
        ),
    ],
)
def test_a_shape_that_could_not_be_fitted_rightly_is_refused(refusal, shape, message):
    assert message in refusal(**fit_of(gaussian(2, 0.2), shape, 100, inner=TEMPLATE))


def test_a_polynomial_that_is_negative_where_there_are_no_events_is_not_a_good_fit(run):
    line = {"type": "polynomial", "of": "m", "origin": 2, "coefficients": [-1.1]}
    results = run(**fit_of(gaussian(1.5, 0.1), line, 100))
    assert "'shape' is negative" in results.fits["fit"]["problems"][0]


TAILS = {"alpha_low": 1.5, "n_low": 3, "alpha_high": 2.5, "n_high": 2}
PEAK = {"type": "hypatia", "mean": 2, "sigma": 0.1, "lambda": -2.5, "beta": 0.4, **TAILS}
#: The values of ROOT 6.40 at m = 1.2, 1.8, 2.15 and 2.9, each divided by that at m = 2.
IN_ROOFIT = {
    "RooHypatia2": (
        PEAK | {"zeta": 0.3},
        [0.00164722977, 0.0835056691, 0.202333639, 0.00101768126],
    ),
    "RooHypatia2 with a zeta of 1e-6": (
        PEAK,
        [0.00158798352, 0.0814060232, 0.198126936, 0.000999983972],
    ),
    "RooNovosibirsk": (
        {"type": "novosibirsk", "peak": 2, "width": 0.3, "tail": 0.2},
        [0.0977234626, 0.819219565, 0.868230869, 2.28456375e-05],
    ),
    "RooDstD0BG": (
        {"type": "dstar_threshold", "threshold": 1.1, "scale": 0.3, "power": -1.2, "slope": 0.2},
        [0.436028353, 1.00000457, 0.996000849, 1.01849174],
    ),
}


@pytest.mark.parametrize("name", IN_ROOFIT)
def test_shapes_have_the_values_that_roofit_gives_them(name):
    model, expected = IN_ROOFIT[name]
    found = density(
        shape_engine({"shape": model | {"of": "m"}}), m=np.array([1.2, 1.8, 2.15, 2.9, 2])
    )
    np.testing.assert_allclose(found[:-1] / found[-1], expected, 1e-6)


def test_an_adaptive_kernel_estimate_is_the_sum_that_abramsons_rule_gives():
    rng = np.random.default_rng(3)
    m = np.append(rng.normal(2, 0.02, 600), rng.normal(2, 0.12, 400))
    model = {"type": "kernel", "of": "m", "sample": "source", "bandwidth": 0.015, "adaptive": True}
    fit = shape_engine({"shape": model}, samples={"source": write("source", m=m)})
    pilot = stats.norm.pdf(m[:, None], m, 0.015).mean(axis=1)
    widths, x = 0.015 * np.sqrt(stats.gmean(pilot) / pilot), np.linspace(1.65, 2.35, 71)
    np.testing.assert_allclose(
        density(fit, m=x), stats.norm.pdf(x[:, None], m, widths).mean(axis=1), 0.02
    )


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"type": "expression", "formula": "1 / (m - 2 - i)"}, "is a complex number"),
        ({"type": "expression", "formula": "abs(max(i * m, 1))"}, "'max' cannot take a complex"),
        (PEAK | {"lambda": -0.5}, "'lambda' must be below -1"),
        (PEAK | {"zeta": free(0)}, "above 0, or fixed at 0"),
        ({"type": "gaussian_exponential_tails", "mean": 2, "sigma": 1}, "'alpha_high' or both"),
        ({"type": "spline", "knots": [1, 2, 3], "values": [1, 2]}, "each of the 3 knots"),
        ({"type": "spline", "knots": [1, 3], "values": [free(1), free(2)]}, "fix one value"),
    ],
)
def test_values_that_make_no_shape_are_refused(refusal, model, words):
    assert words in refusal(models={"shape": model | {"of": "m"}})


def test_a_parameter_named_i_is_no_imaginary_unit():
    model = {"type": "expression", "of": "m", "formula": "m + i", "parameters": {"i": 2}}
    assert density(shape_engine({"shape": model}), m=np.array([2.0])) == pytest.approx(0.5)

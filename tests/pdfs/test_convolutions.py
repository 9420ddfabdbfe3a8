"""Convolutions with any kernel, and floating edges under a convolution."""

import numpy as np
import pytest
from helpers import (
    assert_derivatives,
    exponential,
    fit_problem,
    free,
    gaussian,
    generated,
    pull,
    write,
)
from scipy import integrate, stats

RANGE = {"m": [1, 3]}
X = np.linspace(1, 3, 41)


def convolved(inner, models=None, events=50, samples=None, **keys):
    models = {"inner": inner, "shape": {"type": "convolution", "model": "inner", **keys}} | (
        models or {}
    )
    return {
        "samples": {"data": generated("shape", events, ranges=RANGE), **(samples or {})},
        "models": models,
        "fits": {"fit": {"data": "data", "model": "shape"}},
    }


def assert_shape(sections, expected, tolerance=3e-5):
    fit = fit_problem(**sections)
    found = fit.densities[0].density({"m": X}, fit.reference_points[0])
    expected = expected * (found @ expected) / (expected @ expected)
    np.testing.assert_allclose(found, expected, 0, tolerance * found.max())
    return fit


def formula(text, of="m", **values):
    return {"type": "expression", "of": of, "formula": text, "parameters": values}


def test_a_crystal_ball_kernel_gives_the_integral_of_the_definition():
    kernel = {
        "type": "crystal_ball",
        "of": "m",
        "mean": 0.02,
        "sigma": free(0.05),
        "alpha": free(1.2),
        "n": 5,
    }

    def integrand(t, x):
        return stats.crystalball.pdf(x - t, 1.2, 5, 0.02, 0.05) / ((t - 2) ** 2 + 0.04**2)

    expected = [
        integrate.quad(integrand, x - 4, x + 4, (x,), points=[2, x, x + 0.04])[0] for x in X
    ]
    inner = formula("1 / ((m - c)**2 + 0.04**2)", c=free(2))
    fit = assert_shape(convolved(inner, {"k": kernel}, kernel="k"), np.array(expected))
    assert_derivatives(fit.likelihood, tolerance=1e-4)


def test_a_sum_of_another_column_can_be_the_kernel():
    parts = {"a": {"model": "a", "fraction": 0.7}, "b": {"model": "b"}}
    models = {
        "a": gaussian(0, 0.03, "d"),
        "b": gaussian(0.1, 0.2, "d"),
        "k": {"type": "sum", "components": parts},
    }
    expected = 0.7 * stats.norm.pdf(X, 1.95, 0.05) + 0.3 * stats.norm.pdf(
        X, 2.05, np.hypot(0.04, 0.2)
    )
    assert_shape(convolved(gaussian(2, 0.04), models, kernel="k", mean=-0.05), expected)


def test_a_histogram_of_residuals_can_be_the_kernel():
    residuals = write("residuals", d=np.array([-0.15, 0.05, 0.05, 0.05]))
    kernel = {"type": "histogram", "of": "d", "sample": "residuals", "bins": [[-0.2, 0, 0.2]]}
    below = [stats.norm.cdf(X - edge, 2, 0.1) for edge in (-0.2, 0, 0.2)]
    sections = convolved(
        gaussian(2, 0.1), {"k": kernel}, samples={"residuals": residuals}, kernel="k"
    )
    assert_shape(sections, below[0] - below[1] + 3 * (below[1] - below[2]))


STEP = formula("where(m > start, exp(-(m - start) / life), 0)", start=free(1.5), life=free(0.4))
SMEARINGS = {
    "sigma": {"sigma": free(0.06)},
    "kernel": {"kernel": "k", "models": {"k": gaussian(0, free(0.06))}},
}


@pytest.mark.parametrize("how", SMEARINGS)
def test_a_floating_step_under_a_convolution_is_the_closed_form_with_its_derivatives(how):
    expected = stats.exponnorm.pdf(X, 0.4 / 0.06, 1.5, 0.06)
    fit = assert_shape(convolved(STEP, **SMEARINGS[how]), expected, 1e-4)
    assert_derivatives(fit.likelihood, tolerance=1e-5)


def test_a_kernel_with_a_floating_step_gives_the_same_closed_form():
    kernel = formula("where(m > start, exp(-(m - start) / 0.2), 0)", start=free(0.1))
    sections = convolved(gaussian(1.4, free(0.06)), {"k": kernel}, kernel="k")
    fit = assert_shape(sections, stats.exponnorm.pdf(X, 0.2 / 0.06, 1.5, 0.06))
    assert_derivatives(fit.likelihood, tolerance=1e-5)


@pytest.mark.parametrize("how", SMEARINGS)
def test_the_end_point_of_a_smeared_argus_floats_and_has_unit_pulls(run, how):
    argus = {"type": "argus", "of": "m", "endpoint": free(2.5), "slope": free(-6)}
    sections = convolved(argus, events=2000, **SMEARINGS[how])
    # The root at the end point leaves noise of 2e-8 in the NLL, which the differences magnify.
    assert_derivatives(fit_problem(**sections).likelihood, tolerance=2e-3)
    rng = np.random.default_rng(1)
    m = 2.5 * stats.argus.rvs(np.sqrt(12), size=4000, random_state=rng) + rng.normal(0, 0.06, 4000)
    sections["samples"] = {"data": write("data", m=m)}
    sections["fits"]["fit"]["ranges"] = RANGE
    results = run(**sections, toys={"toys": {"fit": "fit", "count": 40}})
    assert results.ok and not results.warnings
    assert abs(pull(results["fit.inner.endpoint"], 2.5)) < 3
    assert abs(pull(results["toys.inner.endpoint.pull_width"], 1)) < 3


def test_a_floating_step_is_still_refused_where_nothing_smooths_it(refusal):
    sections = convolved(STEP, sigma=0.06)
    sections["fits"]["fit"]["model"] = "inner"
    assert "only inside a 'convolution'" in refusal(**sections)


def test_a_kernel_that_reaches_too_far_draws_a_warning(run):
    sections = convolved(exponential(free(-1.5)), {"k": formula("1 / (m**2 + 0.3)")}, kernel="k")
    sections["models"]["inner"] = gaussian(-1, free(0.5))
    assert any("depends on where the kernel is cut" in each for each in run(**sections).warnings)


def test_a_convolution_needs_one_of_sigma_and_kernel(refusal):
    assert "either 'sigma'" in refusal(**convolved(gaussian(2, 0.1)))
    assert "either 'sigma'" in refusal(**convolved(gaussian(2, 0.1), sigma=0.1, kernel="inner"))


def test_a_histogram_as_the_kernel_needs_its_edges(refusal):
    kernel = {"k": {"type": "histogram", "of": "m", "sample": "errors", "bins": 40}}
    samples = {"errors": write("errors", m=np.linspace(-0.1, 0.1, 50))}
    assert "Give edges" in refusal(**convolved(gaussian(2, 0.1), kernel, 50, samples, kernel="k"))

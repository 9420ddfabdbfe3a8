"""A fit is not `ok` if the data determine only a combination of its parameters."""

import numpy as np
import pytest
from both_charges import CATEGORIES, CHARGES
from hard_fits import product
from helpers import (
    constant,
    free,
    gaussian,
    generated,
    kkpi,
    mass_fit,
    peak_on_slope,
    read,
    term,
    write,
)


def test_two_factors_of_one_yield_get_no_errors(run):
    """The sign of the Hessian's least eigenvalue is an accident, so several samples are tried."""
    for seed in range(5):
        results = run(**product(free(0.5), seed))
        (problem,) = results.fits["mass"]["problems"]
        assert "do not determine 'bf', 'eff', but at most a combination" in problem
        assert results["mass.bf"].stat is None


def test_a_constraint_on_one_factor_determines_the_other(run):
    results = run(**product({"constraint": "0.5 +- 0.05"}))
    plain = run(**mass_fit(peak_on_slope(1, 600, 400)))["mass.signal.yield"]
    bf = results["mass.bf"]
    assert results.ok and not results.warnings
    assert bf.stat / bf.value == pytest.approx(np.hypot(plain.stat / plain.value, 0.1), rel=1e-3)


def test_toys_of_two_factors_of_one_yield_all_fail(run):
    run(**product(free(0.5)), toys={"t": {"fit": "mass", "count": 10}})
    assert not read(run.out / "toys/t.parquet")["ok"].any()


def test_strongly_correlated_coefficients_of_a_polynomial_are_determined(run):
    sections = mass_fit()
    polynomial = {"type": "polynomial", "of": "m", "origin": 1.8, "coefficients": [free(0)] * 5}
    sections["models"]["slope"] = polynomial
    results = run(**sections)
    covariance = np.array(results.fits["mass"]["covariance"])
    errors = np.sqrt(covariance.diagonal())
    assert np.linalg.eigvalsh(covariance / np.outer(errors, errors))[0] < 1e-4
    assert results.ok and not results.warnings


def test_a_category_with_tiny_weights_still_determines_its_own_parameter(run):
    x = np.random.default_rng(1).normal(0, 1, (2, 200))
    results = run(
        samples={
            "heavy": write("heavy", m=x[0]),
            "light": write("light", m=x[1], w=np.full(200, 1e-6)) | {"weight": "w"},
        },
        models={"peak": gaussian(free(0), 1)},
        fits={
            "fit": {
                "model": "peak",
                "categories": {"a": "heavy", "b": "light"},
                "separate": ["peak.mean"],
            }
        },
    )
    assert results.ok
    assert results["fit.b.peak.mean"].stat == pytest.approx(x[1].std() / 200**0.5, rel=0.02)


def test_two_terms_of_nearly_the_same_shape_are_named(run):
    twin = term((1, 2), 1, 1.0195001, 0.00425, free(0.5), free(0.2))
    results = run(
        samples={"data": generated("truth", 1000)},
        models={"truth": kkpi(), "a": kkpi(twin=twin)},
        fits={"fit": {"data": "data", "model": "a"}},
    )
    (problem,) = results.fits["fit"]["problems"]
    assert "cannot tell 'a.phi', 'a.twin' from each other" in problem


def test_one_amplitude_written_with_opposite_signs_is_no_mirror_solution(run):
    """(a, Δa, φ) and (-a, -Δa, φ - π) give both charges the same coefficients."""
    model = kkpi(
        phi=term((1, 2), 1, 1.0195, 0.00425, free(1.1), free(0.4), delta_magnitude=free(0.1)),
        flat=constant(free(3.0), free(1.0)) | {"delta_magnitude": free(0.1)},
    )
    results = run(
        samples={"data": generated("a", 1500, both_charges=True), **CHARGES},
        models={"a": model},
        fits={"fit": {"model": "a", "starts": 12, "categories": CATEGORIES}},
    )
    best, *others = results.fits["fit"]["minima"]
    assert all(other["nll"] > best["nll"] + 0.1 for other in others)
    assert results.ok and not results.warnings and not best["mirror"]

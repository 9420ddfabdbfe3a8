"""Learned maps, polynomials in two variables, and comparisons of samples."""

import numpy as np
import pytest
import slow
from helpers import (
    PI,
    D,
    K,
    assert_derivatives,
    fit_problem,
    flat_like,
    free,
    gaussian,
    generated,
    kpipi,
    pull,
    write,
)
from scipy import stats

import zemach


def expression(formula, of=("s12", "s13"), **more):
    return {"type": "expression", "of": list(of), "formula": formula, **more}


TRUE = {
    "flat": flat_like(kpipi()),
    "background": expression(
        "1 + 2 * exp(-s23) + gaussian(s12 - 1.5, 0.2) + gaussian(s13 - 1.5, 0.2)",
        ("s12", "s13", "s23"),
    ),
    "acceptance": expression("0.2 + s12 * s13"),
}


def truth(s12, s13):
    s23 = D**2 + K**2 + 2 * PI**2 - s12 - s13
    return 1 + 2 * np.exp(-s23) + stats.norm.pdf(s12, 1.5, 0.2) + stats.norm.pdf(s13, 1.5, 0.2)


def learned(events=60_000, accepted=False, seed=1, **options):
    """A fit with a map, and that map as a function."""
    samples = {"data": generated("background", 100), "mc": generated("background", events)}
    components = {"signal": {"model": "flat", "fraction": 0.5}, "rest": {"model": "map"}}
    if accepted:
        samples["accepted"], components["signal"]["accepted"] = (
            generated("acceptance", 100_000),
            "accepted",
        )
    models = TRUE | {"map": {"type": "learned", "of": ["s12", "s13"], "sample": "mc", **options}}
    fit = fit_problem(
        samples=samples,
        models=models,
        fits={"fit": {"data": "data", "components": components}},
        seed=seed,
    )
    pdf = fit.densities[0].children[1]
    return fit, lambda x, y: pdf.density(
        pdf.domain.plot.completed({"s12": x, "s13": y}), fit.reference_points[0]
    )


def spread(ratio, weights):
    ratio = ratio / np.average(ratio, weights=weights)
    return np.sqrt(np.average((ratio - 1) ** 2, weights=weights))


def test_a_learned_map_is_symmetric_normalised_and_close_to_the_truth():
    fit, density = learned()
    s12, s13, weights = slow.grid((D, K, PI, PI), 150)
    np.testing.assert_allclose(density(s12, s13), density(s13, s12), 1e-12)
    assert weights @ density(s12, s13) == pytest.approx(1, abs=1e-4)
    assert spread(density(s12, s13) / truth(s12, s13), weights) < 0.05
    assert fit.closures()[0]["p_value"] > 0.01 and not fit.remarks()


def test_beside_an_accepted_sample_a_learned_map_is_background_over_efficiency():
    fit, density = learned(accepted=True)
    s12, s13, weights = slow.grid((D, K, PI, PI), 150)
    assert spread(density(s12, s13) * (0.2 + s12 * s13) / truth(s12, s13), weights) < 0.05
    assert [each["of"] for each in fit.closures()] == ["'mc'", "the accepted sample"]


def test_a_learned_map_follows_the_seed():
    points = np.array([1.0, 2.0]), np.array([1.5, 1.2])
    first, again, other = (learned(5000, seed=seed)[1](*points) for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).all()


def test_a_map_that_misses_its_sample_draws_a_warning():
    fit, _ = learned(trees=2)
    assert "does not describe the held-out events of 'mc'" in fit.remarks()[0]


def polynomial(order, **more):
    return {"type": "polynomial_2d", "of": ["s12", "s13"], "order": order, **more}


def test_a_polynomial_of_high_order_has_uncorrelated_coefficients_on_the_plot(run):
    results = run(
        samples={"data": generated("flat", 50_000)},
        models=TRUE | {"p": polynomial(14, symmetric=True)},
        fits={"fit": {"data": "data", "model": "p"}},
    )
    covariance = np.array(results.fits["fit"]["covariance"]) * 50_000
    assert results.ok and covariance.shape == (63, 63)
    assert np.abs(covariance - np.eye(63)).max() < 0.3


@pytest.mark.parametrize("symmetric", [False, True])
def test_the_ratio_of_two_fitted_polynomials_is_the_efficiency(symmetric):
    models = TRUE | {
        "uneven": expression("1 + 0.3 * (s12 + s13)"),
        "before": polynomial(1, symmetric=symmetric),
        "after": polynomial(3, symmetric=symmetric),
        "ratio": {
            "type": "expression",
            "models": {"a": "acc.after", "g": "gen.before"},
            "formula": "a / g",
        },
    }
    samples = {
        "all": generated("uneven", 300_000) | {"random": {"luck": "uniform"}},
        "kept": {"from": "all", "cuts": {"seen": "luck < (0.2 + s12 * s13) / 4"}},
    }
    fits = {"gen": {"data": "all", "model": "before"}, "acc": {"data": "kept", "model": "after"}}
    fit = fit_problem(
        samples=samples, models=models, fits=fits | {"fit": {"data": "kept", "model": "ratio"}}
    )
    s12, s13, weights = slow.grid((D, K, PI, PI), 60)
    density = fit.densities[0].density(
        fit.fit.categories[0].region.phase_space.completed({"s12": s12, "s13": s13}),
        fit.reference_points[0],
    )
    assert spread(density / (0.2 + s12 * s13), weights) < 0.015


def test_a_polynomial_on_a_rectangle_is_a_sum_of_legendre_products():
    model = {"type": "polynomial_2d", "of": ["x", "y"], "order": 2, "range": [[0, 2], [-1, 1]]}
    model["coefficients"] = [free(c) for c in (0.1, 0.05, 0, 0.08, -0.1)]
    ranges = {"x": [0, 2], "y": [-1, 1]}
    fit = fit_problem(
        samples={"data": generated("p", 500, ranges=ranges)},
        models={"p": model},
        fits={"fit": {"data": "data", "model": "p"}},
    )
    u, v = np.array([-0.7, 0.2]), np.array([0.4, 0.9])
    expected = 1 + 3**0.5 * (0.1 * u + 0.05 * v) + 0.24 * u * v - 0.1 * 5**0.5 * (1.5 * v * v - 0.5)
    np.testing.assert_allclose(
        fit.densities[0].density({"x": u + 1, "y": v}, fit.reference_points[0]), expected / 4
    )
    assert_derivatives(fit.likelihood)


def test_a_narrow_band_in_an_expression_over_the_plot_is_integrated(run):
    band = expression(
        "1 + size * bifurcated_gaussian(s23 - centre, 0.001, 0.003)",
        ("s23",),
        parameters={"size": free(0.5), "centre": free(0.7)},
    )
    results = run(
        samples={"data": generated(["flat", "band"], 20_000)},
        models=TRUE | {"band": band},
        fits={"fit": {"data": "data", "model": ["flat", "band"]}},
    )
    assert results.ok
    assert (
        abs(pull(results["fit.band.size"], 0.5)) < 4
        and abs(pull(results["fit.band.centre"], 0.7)) < 4
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_comparisons_of_like_samples_have_uniform_p_values(run, weighted):
    rng, samples, comparisons = np.random.default_rng(1), {}, {}
    for i in range(100):
        x = rng.normal(0, 1.3 if weighted else 1, 6000)
        samples[f"a{i}"], samples[f"b{i}"] = (
            write(f"a{i}", x=rng.normal(size=1500)),
            write(f"b{i}", x=x),
        )
        if weighted:
            samples[f"b{i}"]["weight"] = "gaussian(x, 1) / gaussian(x, 1.3)"
        comparisons[f"c{i}"] = {"samples": [f"a{i}", f"b{i}"], "of": ["x"]}
    results = run(samples=samples, comparisons=comparisons)
    assert (
        stats.kstest([results[f"{name}.x.p_value"].value for name in comparisons], "uniform").pvalue
        > 0.01
    )


def test_samples_that_differ_only_in_a_correlation_are_told_apart_and_drawn(tmp_path):
    x, y, z = np.random.default_rng(1).normal(size=(3, 5000))
    samples = {"a": write("a", x=x, y=y), "b": write("b", x=z, y=0.6 * z + 0.8 * y[::-1])}
    analysis = {
        "zemach": 1,
        "samples": samples,
        "comparisons": {"c": {"samples": ["a", "b"], "of": ["x", "y", ["x", "y"]], "bins": 10}},
    }
    results = zemach.run(analysis, tmp_path / "out")
    assert min(results["c.x.p_value"].value, results["c.y.p_value"].value) > 0.01
    assert results["c.x.y.p_value"].value < 1e-20 and "differ in 'x' and 'y'" in results.warnings[0]
    assert (tmp_path / "out/report.html").read_text().count("<img") == 5


def test_a_fit_in_slices_gives_each_its_own_value_and_refuses_events_in_none(run, refusal):
    rng = np.random.default_rng(1)
    c = rng.random(9000)
    m = rng.normal(0.3, 1 + np.floor(3 * c))
    fit = {
        "data": "data",
        "model": "peak",
        "slices": {"of": "c", "bins": 3, "range": [0, 1]},
        "common": "peak.mean",
    }
    sections = {
        "samples": {"data": write("data", m=m, c=c)},
        "models": {"peak": gaussian(free(0), free(1))},
        "fits": {"fit": fit},
    }
    results = run(**sections)
    for index in range(3):
        own = m[np.floor(3 * c) == index] - results["fit.peak.mean"].value
        assert results[f"fit.slice{index + 1}.peak.sigma"].value == pytest.approx(
            np.sqrt(np.mean(own**2)), 1e-5
        )
    assert "slices leave out" in refusal({"fits.fit.slices.range": [0, 0.9]}, **sections)

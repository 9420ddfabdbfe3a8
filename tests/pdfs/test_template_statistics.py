"""Templates whose fluctuations enter the likelihood, and interpolation between templates."""

import numpy as np
import pytest
from helpers import assert_derivatives, fit_problem, free, gaussian, generated, pull, read, write
from iminuit import Minuit, cost
from scipy import interpolate, stats

EDGES = np.linspace(0, 1, 13)


def draw(rng, signal, background):
    x = np.append(rng.normal(0.5, 0.12, signal), rng.beta(1, 1.5, background))
    return x[(x > 0) & (x < 1)]


def samples_of(seed):
    rng = np.random.default_rng(seed)
    return draw(rng, rng.poisson(800), rng.poisson(2000)), draw(rng, 400, 0), draw(rng, 0, 1000)


def template_fit(seed=1, **fit):
    names = ("data", "signal", "background")
    return {
        "samples": {
            name: write(name, x=x) for name, x in zip(names, samples_of(seed), strict=True)
        },
        "models": {
            f"{n}_shape": {"type": "histogram", "of": "x", "sample": n, "bins": 12}
            for n in names[1:]
        },
        "fits": {
            "fit": {
                "data": "data",
                "ranges": {"x": [0, 1]},
                "bins": {"x": 12},
                "template_statistics": True,
                "components": {n: {"model": f"{n}_shape", "yield": free(1000)} for n in names[1:]},
                **fit,
            }
        },
    }


def in_iminuit(seed, mask=None):
    counts, *templates = (np.histogram(x, EDGES)[0] for x in samples_of(seed))
    nll = cost.Template(counts, EDGES, templates, method="da")
    nll.mask = mask
    minuit = Minuit(nll, 800, 2000)
    minuit.tol = 1e-5
    return minuit.migrad().hesse()


@pytest.mark.parametrize("exclude", [[], [{"x": [0.25, 0.5]}]])
def test_yields_and_errors_are_those_of_iminuits_template_fit(run, exclude):
    results = run(**template_fit(exclude=exclude))
    expected = in_iminuit(1, (EDGES[1:] < 0.26) | (EDGES[1:] > 0.51) if exclude else None)
    assert results.ok
    for name, value, error in zip(
        ("signal", "background"), expected.values, expected.errors, strict=True
    ):
        found = results[f"fit.{name}.yield"]
        assert (found.value, found.stat) == pytest.approx((value, error), abs=0.005 * error)


def test_a_map_of_counts_with_errors_gives_what_its_events_do(run):
    sections, counts = template_fit(), np.histogram(samples_of(1)[1], EDGES)[0]
    expected = run(**sections)["fit.signal.yield"]
    bins = {
        "x_low": EDGES[:-1],
        "x_high": EDGES[1:],
        "content": 3.0 * counts,
        "error": 3 * np.sqrt(counts),
    }
    sections["samples"]["signal"] = write("bins", **bins)
    sections["models"]["signal_shape"] = {
        "type": "map",
        "of": "x",
        "sample": "signal",
        "holds": "counts",
    }
    found = run(**sections)["fit.signal.yield"]
    assert (found.value, found.stat) == pytest.approx((expected.value, expected.stat), rel=1e-5)


def test_toys_and_the_warning_give_the_scatter_of_repeated_data_and_simulation(run):
    scatter = np.std([in_iminuit(seed).values[0] for seed in range(300)])
    results = run(**template_fit(), toys={"toys": {"fit": "fit", "count": 300}})
    toys = read(run.out / "toys" / "toys.parquet")["signal.yield"]
    assert toys.std() == pytest.approx(scatter, rel=0.15)
    assert results["fit.signal.yield"].stat > scatter


def test_an_error_that_the_templates_total_enlarges_draws_a_warning_with_the_true_scatter(run):
    def fitted(seed):
        rng, sections = np.random.default_rng(seed), template_fit()
        data, peak = (rng.normal(0.5, 0.03, rng.poisson(n)) for n in (1000, 300))
        sections["samples"] = {
            "data": write("data", x=np.append(data, rng.random(rng.poisson(1000)))),
            "signal": write("signal", x=peak),
            "background": write("background", x=rng.random(3000)),
        }
        return run(**sections)

    (warning,) = fitted(0).warnings
    scatter = np.std([fitted(seed)["fit.signal.yield"].value for seed in range(60)])
    assert float(warning.split()[-1].rstrip(".")) == pytest.approx(scatter, rel=0.25)


def test_categories_cannot_share_a_template_that_fluctuates(refusal):
    sections = template_fit(slices={"of": "half"})
    x = samples_of(1)[0]
    sections["samples"]["data"] = write("data", x=x, half=np.arange(len(x)) % 2)
    assert "share the template" in refusal(**sections)


def test_derivatives_hold_with_a_formula_and_an_interpolation_beside_the_templates():
    sections = template_fit()
    between = {
        "type": "interpolation",
        "models": ["signal_shape", "background_shape"],
        "points": [0, 1],
        "value": free(0.2),
    }
    sections["models"] |= {"between": between, "bump": gaussian(free(0.8), free(0.1), "x")}
    parts = sections["fits"]["fit"]["components"]
    parts["signal"]["model"], parts["bump"] = "between", {"model": "bump", "yield": free(100)}
    assert_derivatives(fit_problem(**sections).likelihood, tolerance=1e-5)


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        ({"fits.fit.bins": None}, "for a binned fit with yields"),
        ({"models.signal_shape.bins": 24}, "with the fit's own bins"),
        ({"models.signal_shape.smooth": True}, "and not smooth"),
        ({"samples.data.weight": "1 + x"}, "must have no weights"),
        (
            {
                "models.seen": {"type": "convolution", "model": "signal_shape", "sigma": 0.01},
                "fits.fit.components.signal.model": "seen",
            },
            "is inside another shape",
        ),
        (
            {
                "models.signal_shape": gaussian(0.5, 0.1, "x"),
                "models.background_shape": gaussian(0, 1, "x"),
            },
            "no component is a 'histogram'",
        ),
    ],
)
def test_templates_whose_bins_are_not_independent_counts_are_refused(refusal, patch, words):
    assert words in refusal(patch, **template_fit())


def interpolated(points, means, widths, value, **keys):
    models = {f"at{i}": gaussian(*pair) for i, pair in enumerate(zip(means, widths, strict=True))}
    shape = {
        "type": "interpolation",
        "models": list(models),
        "points": points,
        "value": value,
        **keys,
    }
    return {
        "samples": {"data": generated("shape", 5000, ranges={"m": [0, 4]})},
        "models": models | {"shape": shape},
        "fits": {"fit": {"data": "data", "model": "shape"}},
    }


def density_of(sections, m):
    fit = fit_problem(**sections)
    return fit.densities[0].density({"m": m}, fit.reference_points[0])


@pytest.mark.parametrize("value", [-1, -0.4, 0, 0.7, 2])
def test_each_point_of_an_interpolation_follows_the_natural_spline_through_the_templates(value):
    points, widths, m = [-1, 0, 0.5, 2], [0.3, 0.32, 0.33, 0.34], np.linspace(1, 3, 21)
    spline = interpolate.CubicSpline(
        points, [stats.norm.pdf(m, 2, w) for w in widths], bc_type="natural"
    )
    sections = interpolated(points, [2] * 4, widths, value)
    sections["samples"] = {"data": write("data", m=m)}
    sections["fits"]["fit"]["ranges"] = {"m": [0, 4]}
    np.testing.assert_allclose(density_of(sections, m), spline(value), 1e-6)


def test_moving_templates_give_one_peak_between_two_far_ones_and_measure_its_mass(run):
    sections, m = (
        interpolated([1.5, 2.5], [1.5, 2.5], [0.1, 0.1], free(1.8), moving=True),
        np.linspace(1.5, 2.1, 7),
    )
    np.testing.assert_allclose(density_of(sections, m), stats.norm.pdf(m, 1.8, 0.1), 1e-6)
    found = run(**sections)["fit.shape.value"]
    assert abs(pull(found, 1.8)) < 3 and found.stat == pytest.approx(0.1 / np.sqrt(5000), rel=0.02)


def test_histograms_whose_tails_dip_below_zero_are_interpolated_but_not_far_beyond(run, refusal):
    rng, sections = np.random.default_rng(1), interpolated([-1, 0, 1], [2] * 3, [1] * 3, free(-0.5))
    for index, width in enumerate([0.18, 0.2, 0.22]):
        sections["samples"][f"at{index}"] = write(f"at{index}", m=rng.normal(2, width, 20_000))
        histogram = {"type": "histogram", "of": "m", "sample": f"at{index}", "bins": 60}
        sections["models"][f"at{index}"] = histogram
    results = run(**sections, toys={"t": {"fit": "fit", "count": 20}})
    assert results.ok and abs(pull(results["fit.shape.value"], -0.5)) < 3
    assert "below zero" in refusal({"models.shape.value": free(-8)}, **sections)

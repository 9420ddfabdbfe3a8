"""A sum keeps its shape in another region, or the user is told how to make it."""

import numpy as np
import pytest
from helpers import (
    assert_derivatives,
    exponential,
    fit_problem,
    flat_like,
    free,
    gaussian,
    generated,
    kkpi,
    pull,
    read,
    write,
)
from scipy import stats

import zemach

WIDE, NARROW = [-12, 12], [-2, 3]


def added(key="fraction", value=0.6, rest=None, first="core", second="tail", **more):
    other = {"model": second} | ({key: rest} if rest else {})
    return {"type": "sum", "components": {"a": {"model": first, key: value}, "b": other}, **more}


def double_gaussian(events, seed=1):
    rng = np.random.default_rng(seed)
    return rng.normal(0, np.where(rng.random(events) < 0.6, 1, 4))


def sections(peak=None, model="sim.peak", ranges=NARROW, fit=None, **models):
    """A sum fitted in a wide range, and a second fit in another."""
    return {
        "samples": {
            "mc": write("mc", m=double_gaussian(2000)),
            "data": write("data", m=double_gaussian(500, 2)),
        },
        "models": {
            "core": gaussian(0, 1),
            "tail": gaussian(0, 4),
            "peak": peak or added(value=free(0.5)),
            **models,
        },
        "fits": {
            "sim": {"data": "mc", "model": "peak", "ranges": {"m": WIDE}},
            "fit": {"data": "data", "model": model, "ranges": {"m": ranges}, **(fit or {})},
        },
    }


def ratios(given, **columns):
    """The density of the second fit over that of the first."""
    here, there = (fit_problem(fit, **given) for fit in ("fit", "sim"))
    return here.densities[0].density(columns, here.reference_points[0]) / there.densities[
        0
    ].density(columns, there.reference_points[0])


def bell(m, sigma, limits=WIDE):
    return stats.norm.pdf(m, 0, sigma) / np.diff(stats.norm.cdf(limits, 0, sigma))[0]


def share(sigma, limits):
    return (np.diff(stats.norm.cdf(limits, 0, sigma)) / np.diff(stats.norm.cdf(WIDE, 0, sigma)))[0]


@pytest.mark.parametrize("ranges", [NARROW, [-20, 30], [[-9, -3], [2, 14]], [13, 16]])
def test_a_fitted_sum_is_the_same_function_in_any_range(ranges):
    given = sections(added(), ranges=ranges, tail=exponential(-0.2), core=gaussian(0, 5))
    m = np.linspace(*np.ravel(ranges)[-2:], 7)[1:-1]
    given["samples"]["data"] = write("data", m=m)
    fit = fit_problem(**given)
    slope = 0.2 * np.exp(-0.2 * m) / (2 * np.sinh(2.4))
    ratio = fit.densities[0].density({"m": m}, fit.reference_points[0]) / (
        0.6 * bell(m, 5) + 0.4 * slope
    )
    np.testing.assert_allclose(ratio, ratio[0], 1e-9)
    assert not fit.fit.warnings and fit.densities[0].share(
        fit.reference_points[0], []
    ).value == pytest.approx(1)


SMEARED = {"type": "convolution", "of": "m", "model": "inner", "sigma": 0.5}
NESTED = {"inner": added(), "flat": {"type": "uniform", "of": "m"}}


@pytest.mark.parametrize(
    "models",
    [
        NESTED | {"peak": added(first="inner", second="flat")},
        NESTED | {"peak": SMEARED},
        NESTED | {"smeared": SMEARED, "peak": added(first="smeared", second="flat")},
        NESTED | {"peak": {"type": "transformed", "of": "m", "model": "inner", "shift": 1}},
    ],
)
def test_sums_inside_a_fitted_model_keep_their_shapes_too(models):
    ratio = ratios(sections(**models), m=np.linspace(-1.9, 2.9, 9))
    np.testing.assert_allclose(ratio, ratio[0], 1e-4)


def test_the_ranges_of_a_sum_hold_for_the_sums_inside_it():
    models = NESTED | {"smeared": SMEARED, "both": added(first="smeared", second="inner")}
    peak = added(first="both", second="flat", ranges={"m": [-6, 8]})
    ratio = ratios(sections(peak, "peak", **models), m=np.linspace(-1.9, 2.9, 9))
    np.testing.assert_allclose(ratio, ratio[0], 1e-4)


@pytest.mark.parametrize("cut", ["y < 0.5", "m + 4 * y < 3"])
def test_a_fitted_sum_of_products_keeps_its_shape_under_a_cut(cut):
    peak = added(first=["core", "up"], second=["tail", "down"])
    given = sections(peak, up=exponential(2, "y"), down=exponential(-3, "y"))
    y = np.random.default_rng(3).random(500)
    given["samples"] = {"mc": write("mc", m=double_gaussian(500), y=y)}
    given["samples"]["data"] = {"from": "mc", "cuts": {"cut": cut}}
    for fit in given["fits"].values():
        fit["ranges"]["y"] = [0, 1]
    ratio = ratios(given, m=np.linspace(-1.9, 1, 5), y=np.linspace(0.4, 0.1, 5))
    np.testing.assert_allclose(ratio, ratio[0], 1e-6)


def test_a_fitted_sum_over_a_dalitz_plot_keeps_its_shape_under_a_veto():
    band = {"type": "expression", "of": ["s12"], "formula": "exp(-2 * s12)"}
    given = {
        "samples": {
            "mc": generated("peak", 200),
            "data": {"from": "mc", "cuts": {"veto": "s12 > 1.3"}},
        },
        "models": {
            "flat": flat_like(kkpi()),
            "band": band,
            "peak": added(first="flat", second=["flat", "band"]),
        },
        "fits": {
            "sim": {"data": "mc", "model": "peak"},
            "fit": {"data": "data", "model": "sim.peak"},
        },
    }
    ratio = ratios(given, **fit_problem(**given).data[0].columns)
    np.testing.assert_allclose(ratio, ratio[0], 1e-6)


def test_fitted_yields_become_those_of_the_new_range_in_generated_events(run):
    given = sections(added("yield", 60_000, 40_000))
    given["samples"]["again"] = {"generate": {"model": "sim.peak", "ranges": {"m": NARROW}}}
    given["fits"]["fit"] |= {"data": "again", "windows": {"core": {"m": [-1, 1]}}}
    results = run(**given)
    expected = 60_000 * share(1, NARROW) + 40_000 * share(4, NARROW)
    assert abs(results.fits["fit"]["data"][0]["events"] - expected) < 4 * expected**0.5
    assert results["fit.core.b.yield"].value == pytest.approx(40_000 * share(4, [-1, 1]))


@pytest.mark.parametrize("fit", [{}, {"bins": {"m": 20}}])
@pytest.mark.parametrize("weights", [("fraction", free(0.6)), ("yield", free(300), free(200))])
def test_a_sum_with_ranges_has_the_right_derivatives(weights, fit):
    peak = added(*weights, ranges={"m": WIDE})
    given = sections(peak, "peak", fit=fit, tail=gaussian(free(0.1), free(3)))
    del given["fits"]["sim"]
    assert_derivatives(fit_problem(**given).likelihood)


def test_toys_of_a_sum_with_ranges_return_the_fraction_in_those_ranges(run):
    given = sections(added(value=free(0.5), ranges={"m": WIDE}), "peak")
    results = run(**given, toys={"bias": {"fit": "fit", "count": 40}})
    found, toys = results["fit.peak.a.fraction"], read(run.out / "toys/bias.parquet")
    assert abs(pull(found, 0.6)) < 3 and not results.warnings
    assert abs(toys["peak.a.fraction"].mean() - found.value) < 4 * found.stat / 40**0.5


def by_name(peak2=None, **more):
    peak2 = peak2 or added(value="sim.peak.a.fraction")
    return sections(model="peak2", peak2=peak2, **more)


@pytest.mark.parametrize(
    "value", ["sim.peak.a.fraction", "taken", {"constraint": "sim.peak.a.fraction"}]
)
def test_a_fraction_taken_into_another_range_draws_a_warning_with_a_way_out(run, value):
    parameters = {"taken": "1 * sim.peak.a.fraction"} if value == "taken" else {}
    (warning, *_) = run(**by_name(added(value=value)), parameters=parameters).warnings
    assert "give the sum 'peak2' 'ranges: {m: [-12, 12]}', or use the model 'sim.peak'" in warning


def test_a_fraction_by_name_with_its_ranges_is_the_fitted_model(run):
    results = run(**by_name(added(value="sim.peak.a.fraction", ranges={"m": WIDE})))
    assert not results.warnings
    assert results.fits["fit"]["nll"] == pytest.approx(run(**sections()).fits["fit"]["nll"])
    assert not run(**by_name(ranges=WIDE)).warnings


def test_a_fraction_from_a_window_suits_a_fit_in_that_window_only(run):
    given = by_name(added(value="sim.box.a.fraction"))
    given["fits"]["sim"]["windows"] = {"box": {"m": NARROW}}
    assert not run(**given).warnings
    assert "another region of 'm'" in run({"fits.fit.ranges.m": [-2, 5]}, **given).warnings[0]


def in_categories(peak):
    given = sections(peak)
    categories = {
        "wide": {"data": "mc", "ranges": {"m": WIDE}},
        "narrow": {"data": "data", "ranges": {"m": NARROW}},
    }
    given["fits"] = {"sim": {"model": "peak", "categories": categories}}
    return given


def test_a_sum_shared_by_categories_of_different_ranges_needs_ranges_or_own_fractions(run):
    given = in_categories(added(value=free(0.5)))
    assert "'ranges: {m: [-12, 12]}'" in run(**given).warnings[0]
    assert not run({"fits.sim.separate": ["peak"]}, **given).warnings
    assert not run({"fits.sim.categories.narrow.ranges.m": WIDE}, **given).warnings
    results = run({"models.peak.ranges": {"m": WIDE}}, **given)
    f, nll = results["sim.peak.a.fraction"].value, 0
    for m, limits in ((double_gaussian(2000), WIDE), (double_gaussian(500, 2), NARROW)):
        m = m[(m > limits[0]) & (m < limits[1])]
        norm = f * share(1, limits) + (1 - f) * share(4, limits)
        nll -= np.log((f * bell(m, 1) + (1 - f) * bell(m, 4)) / norm).sum()
    assert not results.warnings and results.fits["sim"]["nll"] == pytest.approx(nll)


def test_a_sum_fitted_in_several_ranges_is_carried_over_from_one_category(run):
    given = in_categories(added())
    given["fits"]["fit"] = {"data": "data", "model": "sim.peak", "ranges": {"m": [-1, 1]}}
    assert any("FIT.CATEGORY.MODEL" in warning for warning in run(**given).warnings)
    given["fits"]["fit"]["model"] = "sim.narrow.peak"
    fit, m = fit_problem(**given), np.array([0.0, 0.9])
    ratio = fit.densities[0].density({"m": m}, fit.reference_points[0])
    ratio /= 0.6 * bell(m, 1, NARROW) + 0.4 * bell(m, 4, NARROW)
    assert not fit.fit.warnings and ratio[0] == pytest.approx(ratio[1])


def test_the_ranges_of_a_sum_must_be_of_its_columns(refusal):
    assert "is a function of 'm'" in refusal(**sections(added(ranges={"x": WIDE})))


def test_a_fraction_that_comes_through_a_measurement_draws_the_warning_too(run):
    given = by_name(added(value="core_share"))
    (warning,) = run(**given, measurements={"core_share": "sim.peak.a.fraction"}).warnings
    assert "give the sum 'peak2' 'ranges: {m: [-12, 12]}'" in warning


def test_a_fitted_sum_under_another_efficiency_draws_a_warning(run):
    def seen(model):
        return {"type": "sum", "components": {"all": {"model": model, "efficiency": "rising"}}}

    given = sections(model="there", rising=exponential(0.1), here=seen("peak"))
    given["models"]["there"] = seen("sim.peak")
    assert "another 'efficiency'" in run(**given).warnings[0]
    warnings = run({"fits.sim.model": "here"}, **given).warnings
    assert not any("efficiency" in text for text in warnings)


def test_a_fitted_sum_that_cannot_be_carried_over_says_so_in_a_blind_fit(run):
    """The template's weights are negative in a bin that only the two ranges together have."""
    template = {"type": "histogram", "of": "m", "sample": "signed", "bins": 2}
    given = signal_fit()
    given["models"]["tail"], given["fits"]["sim"]["ranges"] = template, {"m": [-8, 2]}
    signed = write("signed", m=[-6.0, -2.0, 0.0, 1.0, 4.0], w=[5.0, 9.0, -4.0, 1.0, 1.0])
    given["samples"]["signed"] = signed | {"weight": "w"}
    assert any("less than zero in 1 bin" in text for text in run(**given).warnings)
    blind = run(**given, blind={"phrase": "heron", "results": {"fit.a.yield": 100}}).warnings
    assert any("does not keep its shape" in text for text in blind)
    assert not any("less than zero" in text for text in blind)


def evenly(events):
    return (np.arange(events) + 0.5) / events


def in_range(low, high):
    """The signal events that the data of `signal_fit` have there."""
    sigmas = np.array([1, 4])
    return np.dot([3000, 2000], stats.norm.cdf(high / sigmas) - stats.norm.cdf(low / sigmas))


def signal_fit(**fit):
    """Samples without noise: a peak fitted in a wide range, then on a background in [-4, 5]."""
    peak = np.concatenate([stats.norm.ppf(evenly(3000)), stats.norm.ppf(evenly(2000), 0, 4)])
    given = sections(tail=gaussian(0, free(3.5)), flat={"type": "uniform", "of": "m"})
    given["samples"] = {
        "mc": write("mc", m=peak),
        "data": write("data", m=np.concatenate([peak, 24 * evenly(12_000) - 12])),
    }
    given["fits"]["fit"] = {
        "data": "data",
        "ranges": {"m": [-4, 5]},
        "windows": {"box": {"m": [-1, 2]}},
        "components": added("yield", free(1000), free(1000), "sim.peak", "flat")["components"],
    } | fit
    return given


@pytest.mark.parametrize(
    "patch",
    [
        {"fits.fit.bins": {"m": 9}},
        {"fits.fit.exclude": [{"m": [1, 2.5]}], "fits.sim.exclude": [{"m": [2, 5]}]},
        {"samples.mc.cuts": {"veto": "abs(m - 3) > 1"}, "samples.mc.weight": "2 + 0 * m"},
        {"fits.sim.ranges.m": [-3, 7]},
        {"models.tail": {"type": "histogram", "of": "m", "sample": "tails", "bins": 48}},
    ],
)
def test_a_fitted_sum_gives_the_true_yield_in_another_range(run, patch):
    given = signal_fit()
    given["samples"]["tails"] = write("tails", m=stats.norm.ppf(evenly(20_000), 0, 4))
    results = run(patch, **given)
    assert results["fit.a.yield"].value == pytest.approx(in_range(-4, 5), 2e-3)
    assert results["fit.box.a.yield"].value == pytest.approx(in_range(-1, 2), 2e-3)
    assert results.ok and not any(text.startswith("fits") for text in results.warnings)


def test_the_covariance_of_a_fitted_sum_reaches_a_fit_in_another_range(run):
    """Moving the first fit's results by hand, along its covariance, gives the same error."""
    given = signal_fit()
    results = run(**given, systematics={"shape": {"covariance": "sim", "draws": 60}})
    names, record = ["tail.sigma", "peak.a.fraction"], results.fits["sim"]
    order = [record["free"].index(f"sim.{name}") for name in names]
    root = np.linalg.cholesky(np.array(record["covariance"])[np.ix_(order, order)])
    centre, shifts = np.array([results[f"sim.{name}"].value for name in names]), []
    for sigma, fraction in (centre + root.T).tolist():
        moved = run({"models.tail.sigma": sigma, "models.peak": added(value=fraction)}, **given)
        shifts.append(moved["fit.a.yield"].value - results["fit.a.yield"].value)
    assert results["fit.a.yield"].syst["shape"] == pytest.approx(np.hypot(*shifts), 0.25)


def test_yields_of_a_sum_with_ranges_refer_to_those_and_its_sweights_to_the_fit(run):
    given = signal_fit()
    whole = added("yield", free(100), free(100), "sim.peak", "flat", ranges={"m": WIDE})
    given["models"]["whole"] = whole
    given["fits"]["fit"] = {"data": "data", "model": "whole", "ranges": {"m": [-4, 5]}}
    given["samples"]["signal"] = {"from": "data", "sweights": "fit", "weight": "sweight_a"}
    results = run(**given)
    assert results["fit.whole.a.yield"].value == pytest.approx(in_range(*WIDE), 2e-3)
    assert results.samples["signal"]["sum_of_weights"] == pytest.approx(in_range(-4, 5), 2e-3)


def test_a_used_folder_follows_an_edit_of_the_first_fits_range(run):
    """Nothing floats in the first fit, so only its region tells that the shape has changed."""
    given, patch = signal_fit(), {"fits.sim.ranges.m": [-3, 3]}
    given["models"] |= {"tail": gaussian(0, 4), "peak": added()}
    before = run(**given)["fit.a.yield"].value
    used = zemach.run({"zemach": 1, **given}, run.out, patch=patch, report=False, workers=1)
    assert used["fit.a.yield"].value == run(patch, **given)["fit.a.yield"].value > 1.1 * before

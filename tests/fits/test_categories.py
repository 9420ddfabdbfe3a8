"""Empty categories, categories by the value of a column, their totals, and boxes left out."""

import numpy as np
import pytest
from helpers import (
    exponential,
    flat_like,
    free,
    generated,
    kkpi,
    mass_fit,
    peak_on_slope,
    pull,
    write,
)
from scipy import optimize, stats

import zemach

M = np.random.default_rng(5).permutation(peak_on_slope())
YEAR = np.array([2016, 2017, 2017, 2018])[np.arange(len(M)) % 4]


def by_year(slices=None, **fit):
    sections = mass_fit(slices={"of": "year"} | (slices or {}), **fit)
    return sections | {"samples": {"data": write("years", m=M, year=YEAR)}}


def test_each_value_of_a_column_is_the_category_that_a_cut_gives(run):
    sections = by_year(separate=["signal", "background"], windows={"core": {"m": [1.86, 1.88]}})
    cuts = {
        f"year_{y}": {"from": "data", "cuts": {"y": f"year == {y}"}} for y in set(YEAR.tolist())
    }
    sections["samples"] |= cuts
    own = {k: v for k, v in sections["fits"]["mass"].items() if k not in ("data", "slices")}
    sections["fits"]["typed"] = own | {"categories": {name: name for name in cuts}}
    results = run(**sections)
    for name in ("peak.mean", "year_2017.signal.yield", "total.core.signal.fraction"):
        ours, typed = results[f"mass.{name}"], results[f"typed.{name}"]
        assert (ours.value, ours.stat) == pytest.approx((typed.value, typed.stat), rel=1e-4)


def test_yields_and_purities_summed_over_categories_are_those_of_one_fit(run):
    windows = {"core": {"m": [1.86, 1.88]}}
    sliced = run(**by_year(separate=["signal", "background"], windows=windows))
    whole = run(**mass_fit(M, windows=windows))
    for name in (
        "signal.yield",
        "signal.fraction",
        "core.background.yield",
        "core.signal.fraction",
    ):
        total, expected = sliced[f"mass.total.{name}"], whole[f"mass.{name}"]
        assert total.value == pytest.approx(expected.value, abs=0.1 * expected.stat)
        assert total.stat == pytest.approx(expected.stat, rel=0.005)


def shared_rate(values):
    sections = by_year({"values": values}, separate=["background"])
    sections["fits"]["mass"]["components"]["signal"]["yield"] = "rate * luminosity"
    return sections | {"parameters": {"rate": free(700)}}


LUMINOSITIES = {y: {"parameters": {"luminosity": x}} for y, x in ((2016, 1), (2017, 2), (2018, 1))}


def test_a_category_has_parameters_of_its_own_without_a_copy_of_the_components(run):
    results = run(**shared_rate(LUMINOSITIES), toys={"t": {"fit": "mass", "count": 100}})
    rate = results["mass.rate"]
    assert abs(pull(rate, 750)) < 2 and "mass.signal.yield" not in results
    assert results["mass.year_2017.signal.yield"].value == pytest.approx(2 * rate.value)
    assert abs(pull(results["t.rate.pull_width"], 1)) < 3


def test_an_input_of_one_category_is_a_line_of_the_systematic_error(run):
    values = LUMINOSITIES | {2017: {"parameters": {"luminosity": "2 +- 0.04"}}}
    rate = run(**shared_rate(values))["mass.rate"]
    assert list(rate.syst.values()) == pytest.approx([0.01 * rate.value], rel=0.05)


def test_a_value_that_one_category_has_of_its_own_does_not_stand_under_the_fit(run, refusal):
    values = {2016: {"parameters": {"width": 0.009}}, 2017: {}, 2018: {}}
    sections = by_year({"values": values}) | {"parameters": {"width": 0.008}}
    sections["models"]["peak"]["sigma"] = "width"
    results = run(**sections)
    assert [results[f"mass.year_{y}.peak.sigma"].value for y in values] == [0.009, 0.008, 0.008]
    assert "mass.peak.sigma" not in results and "mass.peak.mean" in results
    drawn = {"samples.drawn": generated("mass.peak", 10, ranges={"m": [1.8, 1.95]})}
    assert "'year_2016.peak'" in refusal(drawn, **sections)
    misspelt = {"fits.mass.slices.values": values | {2017: {"parameters": {"widht": 1}}}}
    assert "nothing in the category uses this" in refusal(misspelt, **sections)


def test_a_category_without_events_pulls_a_shared_rate_down_as_poisson_says(run):
    sections = shared_rate(LUMINOSITIES | {2019: {"parameters": {"luminosity": 1}}})
    sections["fits"]["mass"]["components"] = {
        "signal": {"model": "slope", "yield": "rate * luminosity"}
    }
    del sections["fits"]["mass"]["separate"], sections["models"]["peak"]
    results = run(**sections, toys={"t": {"fit": "mass", "count": 20}})
    rate = results["mass.rate"]
    assert (rate.value, rate.stat) == pytest.approx((5000 / 5, np.sqrt(5000) / 5), rel=1e-4)
    assert any("year_2019" in each and "no events" in each for each in results.warnings)


@pytest.mark.parametrize(
    ("slices", "words"),
    [
        ({"values": [2016, 2017]}, "also has the value 2018"),
        ({"values": [2016, 2016]}, "different whole numbers"),
        ({"values": ["2016a"]}, "different whole numbers"),
        ({"of": "m"}, "whole numbers"),
        ({"of": "yaer"}, "Did you mean 'year'"),
        ({"bins": [2015, 2019], "values": [2016]}, "not both"),
    ],
)
def test_slices_that_do_not_fit_the_column_are_refused(refusal, slices, words):
    assert words in refusal(**by_year(slices))


def test_the_categories_follow_the_data_when_the_file_changes_under_the_cache():
    for years in (YEAR, np.minimum(YEAR, 2017)):
        sections = by_year(separate=["signal", "background"])
        write("years", m=M, year=years)
        results = zemach.run({"zemach": 1, **sections}, "same", report=False)
        assert len(results.fits["mass"]["data"]) == len(set(years))


@pytest.mark.parametrize("key", ["accepted", "efficiency"])
def test_each_category_has_its_own_efficiency_and_the_fractions_stand_under_the_fit(run, key):
    slopes = {"1": "0.3 * s12", "2": "1 - 0.3 * s12"}
    models = {"amplitude": kkpi(), "flat": flat_like(kkpi())}
    samples, values = {}, {}
    for period, formula in slopes.items():
        models[f"efficiency{period}"] = {"type": "expression", "of": ["s12"], "formula": formula}
        seen = {"efficiency": f"efficiency{period}"}
        samples[f"data{period}"] = generated("amplitude", 5000 * int(period) ** 2, **seen) | {
            "define": {"period": period}
        }
        if key == "accepted":
            samples[f"simulation{period}"] = generated("flat", 400_000, **seen)
        values[period] = {key: f"simulation{period}" if key == "accepted" else seen[key]}
    samples["data"] = {"from": ["data1", "data2"]}
    fit = {"data": "data", "model": "amplitude", "slices": {"of": "period", "values": values}}
    results = run(
        samples=samples,
        models=models,
        fits={
            "fit": fit,
            "swapped": fit
            | {"slices": {"of": "period", "values": {"1": values["2"], "2": values["1"]}}},
        },
        measurements={"truth": "amplitude.phi.fraction"},
    )
    fraction = results["fit.amplitude.phi.fraction"]
    assert fraction.value == results["fit.period_2.amplitude.phi.fraction"].value
    error = np.linalg.norm([fraction.stat, *fraction.syst.values()])
    assert abs(fraction.value - results["truth"].value) < 4 * error
    assert abs(results["swapped.amplitude.phi.fraction"].value - fraction.value) > 10 * error


@pytest.mark.parametrize("low", [1.84, 1.842], ids=["on an edge", "inside a bin"])
def test_a_binned_fit_leaves_out_a_box_and_its_yield_is_that_of_the_whole_range(run, low):
    edges = np.unique(np.append(np.linspace(1.8, 1.95, 31), low).round(6))
    kept = (edges[1:] <= low) | (edges[:-1] >= 1.9)
    counts = np.histogram(M, edges)[0][kept]

    def nll(x):
        means = x[0] * np.diff(stats.truncexpon.cdf(edges, 0.15 * x[1], 1.8, 1 / x[1]))[kept]
        return -stats.poisson.logpmf(counts, means).sum()

    expected = optimize.minimize(nll, [2000, 8], method="Nelder-Mead", tol=1e-8).x
    sections = mass_fit(M, bins={"m": 30}, exclude=[{"m": [low, 1.9]}])
    del sections["fits"]["mass"]["components"]["signal"], sections["models"]["peak"]
    results = run(**sections, toys={"t": {"fit": "mass", "count": 100}})
    assert abs(pull(results["mass.background.yield"], expected[0])) < 0.01
    assert abs(pull(results["mass.slope.slope"], -expected[1])) < 0.01
    assert abs(pull(results["t.background.yield.pull_mean"], 0)) < 3


def test_a_histogram_leaves_out_whole_bins_and_refuses_a_box_that_cuts_one(run, refusal):
    counts, edges = np.histogram(M, np.linspace(1.8, 1.95, 31))
    binned = mass_fit(M, bins={"m": 30}, exclude=[{"m": [1.82, 1.84]}])
    table = {"counts": "n", "edges": {"m": ["low", "high"]}}
    sections = mass_fit(M, histogram=table, exclude=[{"m": [1.82, 1.84]}])
    sections["samples"]["data"] = write("bins", n=counts, low=edges[:-1], high=edges[1:])
    name = "mass.background.yield"
    assert abs(pull(run(**sections)[name], run(**binned)[name].value)) < 0.01
    assert "on bin edges" in refusal({"fits.mass.exclude": [{"m": [1.822, 1.84]}]}, **sections)


def test_a_box_in_a_product_of_a_dalitz_plot_and_a_mass_leaves_the_truth_and_the_yield(run):
    models = {"amplitude": kkpi(), "slope": exponential(free(-2))}
    both, ranges = ["amplitude", "slope"], {"m": [0, 1]}
    fit = {
        "data": "data",
        "components": {"signal": {"model": both, "yield": free(1e4)}},
        "exclude": [{"m": [0, 0.4], "s12": [1.0, 1.8]}],
    }
    results = run(
        samples={"data": generated(both, 30_000, ranges=ranges)}, models=models, fits={"fit": fit}
    )
    truths = {"signal.yield": 30_000, "slope.slope": -2, "amplitude.phi.magnitude": 1.1}
    assert results.ok and results.fits["fit"]["data"][0]["events"] < 24_000
    assert all(abs(pull(results[f"fit.{name}"], x)) < 3 for name, x in truths.items())

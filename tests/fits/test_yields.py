"""Binned fits, profiles, sWeights, projections and toys."""

import json

import numpy as np
import pytest
import vector
from helpers import (
    assert_derivatives,
    constant,
    exponential,
    fit_problem,
    flat_like,
    free,
    gaussian,
    generated,
    kpipi,
    mass_fit,
    peak_on_slope,
    pull,
    read,
    write,
)
from iminuit import Minuit, cost
from scipy import optimize, stats

import zemach
from zemach.expressions.evaluation import FourVector, evaluate
from zemach.expressions.parsing import parse

NAMES = ("signal.yield", "background.yield", "peak.mean", "peak.sigma", "slope.slope")
TRUTH = (3000, 2000, 1.87, 0.008, -8)
EDGES = np.linspace(1.8, 1.95, 16)  # wider than the peak, so the centre of a bin would not do


def parts(slope, mean, sigma):
    return stats.norm(mean, sigma), stats.truncexpon(-slope * 0.15, 1.8, -1 / slope)


def cumulative(m, signal, background, mean, sigma, slope):
    peak, tail = parts(slope, mean, sigma)
    return signal * peak.cdf(m) + background * tail.cdf(m)


def density(m, signal, background, mean, sigma, slope):
    peak, tail = parts(slope, mean, sigma)
    return signal + background, signal * peak.pdf(m) + background * tail.pdf(m)


def refereed(function, *start):
    referee = Minuit(function, *start)
    referee.tol, referee.strategy = 1e-4, 2
    return referee.migrad().hesse()


def assert_agrees(results, referee, names=NAMES):
    for name, value, error in zip(names, referee.values, referee.errors, strict=True):
        assert results[f"mass.{name}"].value == pytest.approx(value, abs=0.01 * error)
        assert results[f"mass.{name}"].stat == pytest.approx(error, rel=0.005)


def histogram_file(counts, edges=EDGES, **fit):
    sections = mass_fit(histogram={"counts": "n", "edges": {"m": ["low", "high"]}}, **fit)
    sections["samples"]["data"] = write("bins", low=edges[:-1], high=edges[1:], n=counts)
    return sections


@pytest.mark.parametrize("source", ["events", "edges", "file"])
def test_a_binned_fit_agrees_with_iminuits_own_cost_function(run, source):
    counts = np.histogram(peak_on_slope(), EDGES)[0]
    referee = refereed(cost.ExtendedBinnedNLL(counts, EDGES, cumulative), *TRUTH)
    bins = {"m": 15 if source == "events" else EDGES}
    results = run(**(histogram_file(counts) if source == "file" else mass_fit(bins=bins)))
    assert_agrees(results, referee)
    assert results.fits["mass"]["data"][0]["deviance"] == pytest.approx(referee.fval, abs=1e-4)


def test_a_binned_fit_without_yields_is_multinomial(run):
    counts = np.histogram(peak_on_slope(), EDGES)[0]
    shares = lambda m, f, mean, sigma, slope: cumulative(m, f, 1 - f, mean, sigma, slope)  # noqa: E731
    referee = refereed(cost.BinnedNLL(counts, EDGES, shares), 0.6, *TRUTH[2:])
    components = {
        "signal": {"model": "peak", "fraction": free(0.5)},
        "background": {"model": "slope"},
    }
    assert_agrees(
        run(**histogram_file(counts, components=components)),
        referee,
        ("signal.fraction", *NAMES[2:]),
    )


def test_fine_bins_of_weighted_events_in_two_dimensions_give_the_unbinned_result(run):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(2, 4000))
    fit = {"data": "data", "model": ["a", "b"], "ranges": {"x": [-3, 3], "y": [[-3, -1], [0, 3]]}}
    sections = {
        "samples": {"data": write("xy", x=x, y=y, w=rng.uniform(0, 3, 4000)) | {"weight": "w"}},
        "models": {"a": gaussian(free(0.1), 1, "x"), "b": gaussian("a.mean", free(1.2), "y")},
        "fits": {"unbinned": fit, "fit": fit | {"bins": {"x": 40, "y": 47}}},
    }
    results = run(**sections)
    for name in ("a.mean", "b.sigma"):
        assert abs(pull(results[f"fit.{name}"], results[f"unbinned.{name}"].value)) < 0.15
        assert results[f"fit.{name}"].stat == pytest.approx(
            results[f"unbinned.{name}"].stat, rel=0.02
        )
    assert_derivatives(fit_problem(**sections).likelihood)


@pytest.mark.parametrize(
    ("counts", "edges", "fit", "message"),
    [
        (np.full(15, 2.5), EDGES, {}, "whole numbers"),
        (np.ones(15), EDGES, {"ranges": {"m": [1.803, 1.95]}}, "on bin edges"),
        (np.ones(14), EDGES[:-1], {}, "on bin edges"),
        (np.ones(15), 1000 * EDGES, {}, "units"),
    ],
)
def test_a_histogram_that_does_not_fit_its_ranges_is_refused(refusal, counts, edges, fit, message):
    assert message in refusal(**histogram_file(counts, edges, **fit))


def test_categories_can_have_different_models_and_observables(run):
    rng = np.random.default_rng(2)
    m, t = rng.normal(2, 0.5, 400), rng.exponential(2, 900)
    results = run(
        parameters={"shared": free(1.5)},
        samples={"a": write("a", m=m), "b": write("b", t=t)},
        models={"peak": gaussian("shared", 0.5), "decay": exponential("-1 / shared", "t")},
        fits={
            "fit": {
                "categories": {
                    "a": {"data": "a", "model": "peak"},
                    "b": {"data": "b", "model": "decay"},
                },
                "ranges": {"t": [0, 500]},
                "windows": {"early": {"t": [0, 1]}},
            }
        },
    )
    nll = lambda x: -stats.norm.logpdf(m, x, 0.5).sum() - stats.expon.logpdf(t, 0, x).sum()  # noqa: E731
    assert results["fit.shared"].value == pytest.approx(
        optimize.minimize_scalar(nll, (1, 2, 3)).x, abs=1e-4
    )


SMALL = peak_on_slope(signal=25, background=60)


def test_intervals_agree_with_minos(run):
    referee = refereed(cost.ExtendedUnbinnedNLL(SMALL, density), 25, 60, *TRUTH[2:]).minos()
    results = run(**mass_fit(SMALL, intervals=list(NAMES)))
    for name, value, minos in zip(NAMES, referee.values, referee.merrors.values(), strict=True):
        expected = value + minos.lower, value + minos.upper
        assert results[f"mass.{name}"].interval == pytest.approx(expected, abs=0.01 * minos.upper)


def test_a_derived_quantitys_interval_and_scan_are_those_of_a_fit_in_which_it_is_a_parameter(run):
    sections = mass_fit(SMALL, intervals="signal.fraction")
    scan = {"range": [0.25, 0.85], "points": 5}
    ratio = "mass.signal.yield / mass.background.yield"
    derived = run(
        **sections, measurements={"ratio": {"value": ratio, "interval": True, "scan": scan}}
    )

    def recast(m, ratio, background, mean, sigma, slope):
        return density(m, ratio * background, background, mean, sigma, slope)

    referee = refereed(cost.ExtendedUnbinnedNLL(SMALL, recast), 0.4, 60, *TRUTH[2:]).minos("ratio")
    ends = referee.values[0] + np.array(
        [referee.merrors["ratio"].lower, referee.merrors["ratio"].upper]
    )
    assert derived["ratio"].interval == pytest.approx(ends, abs=1e-3)
    assert derived["mass.signal.fraction"].interval == pytest.approx(ends / (1 + ends), abs=1e-3)
    points = derived.to_dict()["measurements"]["scans"]["ratio"]
    assert points["values"] == pytest.approx(np.linspace(0.25, 0.85, 5), abs=1e-3)
    profile = referee.mnprofile("ratio", grid=points["values"])[1]
    assert points["delta_nll"] == pytest.approx((profile - referee.fval) / 2, abs=5e-3)


def test_an_interval_that_meets_a_limit_says_so(run):
    patch = {
        "fits.mass.components.signal.yield": free(
            30, min=run(**mass_fit(SMALL))["mass.signal.yield"].value - 2
        )
    }
    results = run(patch, **mass_fit(SMALL, intervals=["signal.yield"]))
    assert results["mass.signal.yield"].interval[0] == pytest.approx(
        results["mass.signal.yield"].value - 2, abs=0.01
    )
    assert "lower end" in results.warnings[0]


def test_intervals_of_fit_fractions_and_of_a_phase_near_pi_approach_the_errors(run):
    names = ["a.flat.phase", "a.flat.magnitude", "a.kstar.fraction"]
    results = run(
        samples={"data": generated("a", 20_000) | {"weight": "2"}},
        models={"a": kpipi(flat=constant(free(4), free(3.14)))},
        fits={"fit": {"data": "data", "model": "a", "intervals": names}},
    )
    for result in (results[f"fit.{name}"] for name in names):
        assert np.subtract(result.interval, result.value) == pytest.approx(
            [-result.stat, result.stat], rel=0.1
        )


def with_times(seed, name="data"):
    rng = np.random.default_rng(seed)
    signal, background = rng.poisson([600, 900])
    t = np.append(rng.exponential(1, signal), rng.exponential(0.4, background))
    return write(name, m=peak_on_slope(seed, signal, background), t=t)


def test_sweights_agree_with_the_sweights_package(run):
    from sweights import SWeight

    sections = mass_fit()
    sections["samples"] = {"data": with_times(1), "signal": {"from": "data", "sweights": "mass"}}
    sections["models"]["decay"] = exponential(free(-1), "t")
    sections["samples"]["weighted"] = {"from": "signal", "weight": "sweight_signal"}
    sections["fits"]["fit"] = {"data": "weighted", "model": "decay", "ranges": {"t": [0, 50]}}
    results, m = run(**sections), read("data.parquet")["m"]
    signal, background, mean, sigma, slope = (results[f"mass.{name}"].value for name in NAMES)
    shapes = [part.pdf for part in parts(slope, mean, sigma)]
    expected = SWeight(
        m, shapes, [signal, background], ((1.8, 1.95),), verbose=False, checks=False
    ).get_weight(0, m)
    np.testing.assert_allclose(fit_problem(**sections).data[0].weights, expected, atol=1e-4)
    assert results.samples["weighted"]["sum_of_weights"] == pytest.approx(signal, rel=1e-4)


def test_errors_of_a_fit_with_sweights_cover_when_the_mass_shapes_float(run):
    sections, toys = mass_fit(), range(150)
    mass = sections["fits"].pop("mass")
    sections["models"]["decay"] = exponential(free(-1), "t")
    for i in toys:
        weighted = {"from": f"toy{i}", "sweights": f"mass{i}", "weight": "sweight_signal"}
        sections["samples"] |= {f"toy{i}": with_times(i, f"toy{i}"), f"signal{i}": weighted}
        sections["fits"] |= {
            f"mass{i}": mass | {"data": f"toy{i}"},
            f"time{i}": {"data": f"signal{i}", "model": "decay", "ranges": {"t": [0, 50]}},
        }
    results = run(**sections)
    pulls = [pull(results[f"time{i}.decay.slope"], -1) for i in toys]
    assert abs(np.mean(pulls)) < 0.25
    assert 0.83 < np.std(pulls) < 1.17


def test_sweights_belong_to_their_fits_events_and_not_to_its_observable(run, refusal):
    sections = mass_fit(np.append(peak_on_slope(), 2.5))
    sections["samples"] |= {
        "other": {"from": "data"},
        "signal": {"from": "data", "sweights": "mass", "weight": "sweight_signal"},
    }
    sections["fits"]["again"] = {"data": "signal", "model": "peak"}
    left_out, circular = run(**sections).warnings
    assert "left out: 1" in left_out and "made from 'm'" in circular
    assert "from: data" in refusal({"samples.signal.from": "other"}, **sections)


def test_helicity_and_plane_angles_are_those_that_the_decay_was_built_with():
    rng = np.random.default_rng(3)
    cos1, cos2, phi = rng.uniform([-1, -1, -np.pi], [1, 1, np.pi], (100, 3)).T

    def pair(cos, azimuth, side):
        across, ones = 0.3 * np.sqrt(1 - cos**2), np.ones(100)
        flight = vector.obj(px=0, py=0, pz=side * 2.5, M=2 * np.hypot(0.3, 0.14))
        momentum = {
            "px": across * np.cos(azimuth),
            "py": across * np.sin(azimuth),
            "pz": side * 0.3 * cos,
        }
        return [
            vector.array({k: s * v for k, v in momentum.items()} | {"M": 0.14 * ones}).boost_p4(
                flight
            )
            for s in (1, -1)
        ]

    lab = vector.obj(px=3, py=-1, pz=7, M=5)
    boosted = [
        v.rotateX(0.7).boost_p4(lab) for v in (*pair(cos1, 0.4, 1), *pair(cos2, 0.4 + phi, -1))
    ]
    known = {
        name: np.array([v.E, v.px, v.py, v.pz]) for name, v in zip("abcd", boosted, strict=True)
    }
    texts = (
        "cos_helicity(a, a + b, a + b + c + d)",
        "cos_helicity(c, c + d, a + b + c + d)",
        "plane_angle(a, b, c, d)",
    )
    for text, truth in zip(texts, (cos1, cos2, phi), strict=True):
        np.testing.assert_allclose(
            evaluate(parse(text), lambda name: FourVector(known[name])), truth, atol=1e-9
        )


def test_a_projection_with_cuts_shows_the_part_of_each_component_that_passes(tmp_path):
    sections = mass_fit(plots={"late": {"of": "m", "bins": 10, "ranges": {"t": [1, 50]}}})
    sections["samples"]["data"] = with_times(4)
    sections["models"] |= {"slow": exponential(-1, "t"), "fast": exponential(-2.5, "t")}
    fit = sections["fits"]["mass"]
    fit["components"]["signal"]["model"], fit["components"]["background"]["model"] = (
        ["peak", "slow"],
        ["slope", "fast"],
    )
    fit["ranges"]["t"] = [0, 50]
    results = zemach.run({"zemach": 1, **sections}, tmp_path)
    views = json.loads((tmp_path / "projections.json").read_text())["mass"][0]["projections"]
    assert [view["variable"] for view in views] == ["m", "t", "late"]
    assert sum(views[2]["data"]) == (read("data.parquet")["t"] >= 1).sum()
    for name, rate in (("signal", 1), ("background", 2.5)):
        assert sum(views[2]["components"][name]) == pytest.approx(
            results[f"mass.{name}.yield"].value * np.exp(-rate)
        )
    fitted = set((tmp_path / ".cache").glob("fits.*"))
    zemach.run({"zemach": 1, **sections}, tmp_path, patch={"fits.mass.plots.late.bins": 5})
    assert set((tmp_path / ".cache").glob("fits.*")) == fitted
    assert (
        len(
            json.loads((tmp_path / "projections.json").read_text())["mass"][0]["projections"][2][
                "data"
            ]
        )
        == 5
    )


def assert_good_pulls(results, study, names):
    for name in names:
        assert abs(pull(results[f"{study}.{name}.pull_mean"], 0)) < 3.5
        assert abs(pull(results[f"{study}.{name}.pull_width"], 1)) < 3.5


@pytest.mark.parametrize("fit", [{}, {"bins": {"m": 30}}])
def test_toys_of_an_extended_fit_with_a_constraint_have_unit_pulls(run, fit):
    """Without Poisson counts the yields' pulls would be narrow, and without a redrawn centre the
    constrained slope's."""
    patch = {"models.slope.slope": {"constraint": "-8 +- 0.1"}}
    results = run(patch, **mass_fit(**fit), toys={"bias": {"fit": "mass", "count": 300}})
    assert_good_pulls(results, "bias", NAMES)
    table = read(run.out / "toys/bias.parquet")
    assert table["ok"].all() and len(table["toy"]) == 300
    assert table["signal.yield.pull"].mean() == pytest.approx(
        results["bias.signal.yield.pull_mean"].value
    )


def test_toys_of_a_dalitz_fit_wrap_a_phase_at_pi_and_use_its_acceptance(run):
    model = kpipi(flat=constant(free(4), free(3.14)))
    components = {
        "signal": {"model": "a", "accepted": "mc", "fraction": 0.9},
        "background": {"model": "map"},
    }
    results = run(
        samples={
            "data": generated("both", 2000),
            "mc": generated("flat", 300_000, efficiency="tilt"),
            "side": generated("flat", 20_000),
        },
        models={
            "a": model,
            "flat": flat_like(model),
            "tilt": exponential(-0.5, "s23"),
            "map": {"type": "histogram", "of": ["s12", "s13"], "sample": "side", "bins": 12},
            "both": {"type": "sum", "components": components},
        },
        fits={"fit": {"data": "data", "components": components}},
        toys={"bias": {"fit": "fit", "count": 80}},
    )
    phases = read(run.out / "toys/bias.parquet")["a.flat.phase"]
    assert phases.min() < -3 and phases.max() > 3
    assert_good_pulls(results, "bias", ["a.flat.phase", "a.kstar.fraction"])


def test_toys_can_be_drawn_from_a_negative_yield(run):
    m = peak_on_slope(signal=0, background=4000)
    kept = np.random.default_rng(0).random(len(m)) > 0.3 * np.exp(-0.5 * ((m - 1.87) / 0.008) ** 2)
    results = run(
        {"models.peak": gaussian(1.87, 0.008)},
        **mass_fit(m[kept]),
        toys={"bias": {"fit": "mass", "count": 100}},
    )
    assert results["mass.signal.yield"].value < -50
    assert_good_pulls(results, "bias", NAMES[:2])


def test_failed_toys_are_counted_and_shown(run):
    patch = {
        "models.peak": gaussian(1.87, 0.008),
        "fits.mass.components.signal.yield": free(3, min=0),
    }
    results = run(
        patch,
        **mass_fit(peak_on_slope(signal=8, background=200)),
        toys={"bias": {"fit": "mass", "count": 60}},
    )
    failed = (~read(run.out / "toys/bias.parquet")["ok"]).sum()
    assert results.to_dict()["toys"]["bias"]["failed"] == failed > 0
    assert (
        f"{failed} of 60 fits failed" in results.warnings[0]
        and "lower limit" in results.warnings[0]
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_background_that_is_not_there_never_ends_in_an_exception(tmp_path, seed):
    sections = mass_fit(peak_on_slope(seed, 2000, 0))
    results = zemach.run({"zemach": 1, **sections}, tmp_path, report=seed == 0)
    assert not results.ok or abs(results["mass.background.yield"].value) < 5


def test_a_fitted_sum_used_in_another_range_needs_no_warning(run):
    sections = mass_fit()
    components = sections["fits"]["mass"].pop("components")
    sections["models"]["both"] = {"type": "sum", "components": components}
    sections["fits"]["mass"]["model"] = "both"
    sections["samples"]["again"] = generated("mass.both", 10, ranges={"m": [1.8, 1.95]})
    assert not run(**sections).warnings
    assert not run({"samples.again.generate.ranges.m": [1.85, 1.9]}, **sections).warnings


def test_a_fit_that_converges_but_misses_the_data_draws_a_warning(run):
    results = run({"models.peak.sigma": 0.03}, **mass_fit())
    assert results.ok
    assert "does not describe 'm'" in results.warnings[0]


def test_yields_that_start_far_too_high_or_low_reach_the_same_minimum(run):
    expected = run(**mass_fit(SMALL)).fits["mass"]["nll"]
    for start in (0.01, 1e7):
        patch = {
            f"fits.mass.components.{name}.yield": free(start) for name in ("signal", "background")
        }
        assert run(patch, **mass_fit(SMALL)).fits["mass"]["nll"] == pytest.approx(
            expected, abs=1e-5
        )


def test_a_yield_that_starts_at_zero_still_finds_its_peak(run):
    results = run({"fits.mass.components.signal.yield": free(0, min=0)}, **mass_fit())
    assert abs(pull(results["mass.signal.yield"], 3000)) < 3


def test_a_scan_beyond_where_the_model_ends_leaves_those_points_out(run):
    results = run(**mass_fit(scans={"peak.sigma": {"range": [-0.002, 0.01], "points": 4}}))
    assert results.ok
    assert results.fits["mass"]["scans"]["mass.peak.sigma"]["values"] == pytest.approx(
        [0.002, 0.006, 0.01], abs=1e-5
    )
    assert "could not reach 1 of its 4" in results.warnings[0]


def test_a_bin_with_counts_but_no_variance_is_refused(refusal):
    patch = {"samples.data.define": {"v": "n * (low > 1.81)"}, "fits.mass.histogram.variances": "v"}
    assert "above zero where there are counts" in refusal(patch, **histogram_file(np.ones(15)))


def test_toys_whose_density_goes_negative_are_marked(run):
    sections = mass_fit(peak_on_slope(signal=2, background=40))
    sections["models"] = {"peak": gaussian(1.87, 0.003), "slope": exponential(-8)}
    run(**sections, toys={"bias": {"fit": "mass", "count": 150}})
    table = read(run.out / "toys/bias.parquet")
    peak, tail = parts(-8, 1.87, 0.003)
    good = {name: column[table["ok"]] for name, column in table.items()}
    at_peak = good["signal.yield"] * peak.pdf(1.87) + good["background.yield"] * tail.pdf(1.87)
    assert (at_peak < 0).any()
    np.testing.assert_array_equal(good["negative"], at_peak < 0)


def test_categories_that_share_events_draw_a_warning(run):
    sections = mass_fit(categories={"all": "data", "most": "most"})
    sections["samples"] = {
        "data": with_times(1),
        "most": {"from": "data", "cuts": {"early": "t < 5"}},
    }
    assert "counted twice" in run({"fits.mass.data": None}, **sections).warnings[0]

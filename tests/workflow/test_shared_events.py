"""Results that share events have their true covariance, and events counted twice are named."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from helpers import exponential, free, gaussian, mass_fit, write

import zemach

RANGE = {"m": [5.1, 5.5]}
YIELDS = {"s": {"model": "peak", "yield": free(500)}, "b": {"model": "slope", "yield": free(500)}}


def events(seed=1, signal=1000, background=2000, poisson=False):
    """A peak in m and in de, a lifetime t, a uniform u that favours signal, and a weight w."""
    rng = np.random.default_rng(seed)
    s, b = rng.poisson([signal, background]) if poisson else (signal, background)
    return {
        "m": np.append(rng.normal(5.28, 0.02, s), rng.uniform(5.1, 5.5, b)),
        "de": np.append(rng.normal(0, 0.02, s), rng.uniform(-0.2, 0.2, b)),
        "t": np.append(rng.exponential(1.5, s), rng.exponential(0.4, b)),
        "u": np.append(rng.random(s), rng.random(b) ** 0.4),
        "w": rng.uniform(0.2, 1.8, s + b),
    }


def total(result):
    return math.hypot(result.stat or 0, *result.syst.values())


def means(**samples):
    """For each sample, a fit whose result is the mean of x, with the error 1/√N."""
    fits = {name: {"data": name, "model": "g", "ranges": {"x": [-20, 20]}} for name in samples}
    return {"samples": samples, "models": {"g": gaussian(free(0), 1, "x")}, "fits": fits}


@pytest.fixture
def normal():
    x = np.random.default_rng(1).normal(size=20_000)
    return write("normal", x=(x - x.mean()) / x.std(), i=np.arange(len(x)) + 0.0)


@pytest.mark.parametrize("route", ["from", "one file", "a link", "a union"])
def test_the_difference_of_nested_means_has_the_difference_of_their_variances(run, normal, route):
    Path("link.parquet").symlink_to("normal.parquet")
    part = {
        "from": {"from": "whole"},
        "one file": normal,
        "a link": {"file": "link.parquet"},
        "a union": {"from": ["even", "odd"]},
    }[route] | {"cuts": {"first": "i < 15000"}}
    sections = means(whole=normal, part=part)
    for name, rest in (("even", 0), ("odd", 1)):
        sections["samples"][name] = {"from": "whole", "cuts": {"parity": f"i % 2 == {rest}"}}
    results = run(**sections, measurements={"d": "part.g.mean - whole.g.mean", "twice": "2 * d"})
    assert results["d"].stat == pytest.approx(math.sqrt(1 / 15000 - 1 / 20000), rel=0.02)
    assert results["twice"].stat == pytest.approx(2 * results["d"].stat)
    assert results["part.g.mean"].stat == pytest.approx(15000**-0.5) and not results.warnings


def test_the_saved_covariance_of_measurements_holds_their_shared_events(run, normal):
    sections = means(
        a=normal | {"cuts": {"c": "i < 12000"}}, b=normal | {"cuts": {"c": "i >= 8000"}}
    )
    results = run(**sections, measurements={"p": "a.g.mean", "q": "b.g.mean"})
    expected = np.array([[12000, 4000], [4000, 12000]]) / 12000**2
    found = results.to_dict()["measurements"]["stat_covariance"]
    np.testing.assert_allclose(found, expected, rtol=0.04)


def test_disjoint_parts_of_a_file_and_equal_copies_of_it_stay_independent(run, normal):
    Path("copy.parquet").write_bytes(Path("normal.parquet").read_bytes())
    halves = {n: normal | {"cuts": {"c": c}} for n, c in (("a", "i < 1e4"), ("b", "i >= 1e4"))}
    sections = means(**halves, c={"file": "copy.parquet", "cuts": {"c": "i < 1e4"}})
    results = run(**sections, measurements={"p": "a.g.mean - b.g.mean", "q": "a.g.mean - c.g.mean"})
    assert [results[n].stat for n in "pq"] == pytest.approx([math.sqrt(2e-4)] * 2, rel=1e-9)


@pytest.mark.parametrize("other", [{}, {"bins": {"m": 300}}])
def test_two_fits_of_the_same_events_differ_by_next_to_no_error(run, other):
    sections = mass_fit()
    sections["fits"]["again"] = sections["fits"]["mass"] | other
    results = run(**sections, measurements={"change": "again.peak.mean - mass.peak.mean"})
    assert results["change"].stat < (0.03 if other else 1e-5) * results["mass.peak.mean"].stat


def test_two_fits_of_one_histogram_share_its_counts(run):
    counts, edges = np.histogram(np.random.default_rng(2).normal(size=50_000), 80, (-4, 4))
    bins = write("bins", n=counts + 0.0, lo=edges[:-1], hi=edges[1:])
    fit = {"data": "bins", "components": {"s": {"model": "g", "yield": free(1000)}}}
    fit |= {"histogram": {"counts": "n", "edges": {"x": ["lo", "hi"]}}}
    results = run(
        samples={"bins": bins},
        models={"g": gaussian(0, 1, "x")},
        fits={"wide": fit | {"ranges": {"x": [-4, 4]}}, "core": fit | {"ranges": {"x": [-1, 1]}}},
        measurements={"share": "core.s.yield / wide.s.yield"},
    )
    share = results["share"].value
    assert results["share"].stat == pytest.approx(
        math.sqrt(share * (1 - share) / counts.sum()), 1e-3
    )


def test_a_cut_variation_has_the_error_of_the_events_that_it_removes(run, normal):
    sections = means(whole=normal | {"cuts": {"c": "i < 1e9"}})
    sections["alternatives"] = {
        "tight": {"fit": "whole", "set": {"samples.whole.cuts.c": "i < 15000"}}
    }
    results = run(**sections, measurements={"d": "tight.g.mean - whole.g.mean"})
    assert results["d"].stat == pytest.approx(math.sqrt(1 / 15000 - 1 / 20000), rel=0.02)


def test_efficiencies_of_the_same_events_combine_to_the_binomial_error(run):
    samples = {
        "all": write("all", m=np.arange(1000.0)),
        "loose": {"from": "all", "cuts": {"low": "m < 500"}},
        "tight": {"file": "all.parquet", "cuts": {"lower": "m < 400"}},
    }
    shares = {
        "a": {"passed": "loose", "total": "all"},
        "b": {"passed": "tight", "total": "all"},
        "c": {"passed": "tight", "total": "loose"},
        "counted_a": {"passed": "loose", "total": 1000},
        "counted_b": {"passed": "tight", "total": 1000},
    }
    combined = {"ratio": "b / a", "chain": "a * c", "counted": "counted_b / counted_a"}
    results = run(samples=samples, measurements=shares | combined)
    for name in ("c", "ratio", "counted"):
        # A systematic line is the larger of two shifts, which is a little above the linear one.
        assert total(results[name]) == pytest.approx(math.sqrt(0.8 * 0.2 / 500), rel=0.03)
        assert results[name].stat is None
    assert total(results["chain"]) == pytest.approx(math.sqrt(0.4 * 0.6 / 1000), rel=1e-6)
    assert set(results["ratio"].syst) == {"a", "b"} and not results.warnings


def test_a_yield_over_the_efficiency_of_its_own_events_has_the_error_of_the_total(run, normal):
    sections = means(part=normal | {"cuts": {"c": "i < 5000"}})
    sections["fits"]["part"] = {
        "data": "part",
        "ranges": {"x": [-20, 20]},
        "components": {"s": {"model": "g", "yield": free(100)}},
    }
    sections["samples"]["whole"] = normal
    shares = {"e": {"passed": "part", "total": "whole"}, "n": "part.s.yield / e"}
    assert total(run(**sections, measurements=shares)["n"]) == pytest.approx(20_000**0.5, rel=0.02)


def test_a_ratio_of_samples_that_only_overlap_is_no_efficiency(run):
    samples = {
        "a": write("all", m=np.arange(4000.0)) | {"cuts": {"c": "m < 2000"}},
        "b": {"file": "all.parquet", "cuts": {"c": "m >= 1500 and m < 2500"}},
    }
    results = run(samples=samples, measurements={"r": {"passed": "b", "total": "a"}})
    assert "500 of the 1,000 events of 'b' are not in 'a'" in results.warnings[0]
    # 500 events are in both, 500 only in b, and 1500 only in a.
    variance = (500 * 0.5**2 + 500 + 1500 * 0.5**2) / 2000**2
    assert total(results["r"]) == pytest.approx(math.sqrt(variance))


def test_a_constraint_from_the_same_events_is_named_and_gains_nothing(run, normal):
    sections = means(first=normal)
    sections["models"]["h"] = gaussian({"constraint": "first.g.mean"}, 1, "x")
    sections["fits"]["second"] = sections["fits"]["first"] | {"model": "h"}
    results = run(**sections)
    assert results["second.h.mean"].stat == pytest.approx(20_000**-0.5, rel=1e-6)
    assert results.fits["second"]["covariance"] == [[pytest.approx(1 / 20_000, rel=1e-6)]]
    assert "counts them twice" in results.warnings[0]


def test_constraints_from_two_fits_of_shared_events_are_correlated(run, normal):
    sections = means(
        a=normal | {"cuts": {"c": "i < 12000"}}, b=normal | {"cuts": {"c": "i >= 8000"}}
    )
    sections["parameters"] = {n: {"constraint": f"{n[1]}.g.mean"} for n in ("pa", "pb")}
    sections["samples"]["other"] = write("other", x=np.array([0.0]))
    sections["models"]["h"] = gaussian("(pa + pb) / 2", 5, "x")
    sections["fits"]["c"] = {"data": "other", "model": "h", "ranges": {"x": [-50, 50]}}
    results = run(**sections, measurements={"none": "c.pa - a.g.mean"})
    assert results["c.h.mean"].stat == pytest.approx(math.sqrt(32000) / 24000, rel=0.02)
    assert results["none"].stat < 0.01 * results["a.g.mean"].stat and not results.warnings


def test_values_fixed_from_two_fits_of_shared_events_keep_their_lines_and_cancel(run, normal):
    sections = means(a=normal, b=normal | {"cuts": {"c": "i < 18000"}})
    sections["samples"]["other"] = write("other", x=np.random.default_rng(3).normal(size=100))
    sections["parameters"] = {"rest": free(0)}
    sections["models"]["h"] = gaussian("a.g.mean - b.g.mean + rest", 1, "x")
    sections["fits"]["c"] = {"data": "other", "model": "h", "ranges": {"x": [-20, 20]}}
    lines = run(**sections)["c.rest"].syst
    assert set(lines) == {"a.g.mean", "b.g.mean"}
    assert math.hypot(*lines.values()) == pytest.approx(math.sqrt(1 / 18000 - 1 / 20000), rel=0.04)


def test_events_in_two_parts_of_a_union_or_two_categories_are_named(run, normal):
    sections = means(
        a=normal | {"cuts": {"c": "i < 12000"}}, b=normal | {"cuts": {"c": "i >= 8000"}}
    )
    sections["samples"]["both"] = {"from": ["a", "b"]}
    sections["samples"]["cured"] = {"from": ["a", "b"], "cuts": {"c": "i < 8000 or i >= 12000"}}
    fit = {"model": "g", "ranges": {"x": [-20, 20]}, "categories": {"one": "a", "two": "b"}}
    sections["fits"] = {"joint": fit}
    union, categories = run(**sections).warnings
    assert union.startswith("samples.both") and "20% of the events are counted twice" in union
    assert "'one' and 'two' have events in common" in categories


def analysis(kind, columns):
    """Two fits of nested samples, and one of another observable, with what combines them."""
    weight = {"weight": "w"} if kind == "weighted" else {}
    samples = {
        "loose": write("events", **columns) | weight,
        "tight": {"from": "loose", "cuts": {"u": "u < 0.8"}},
    }
    models = {
        "peak": gaussian(free(5.28), free(0.02)),
        "slope": exponential(free(0.1)),
        "energy": gaussian(0, 0.02, "de"),
        "flat": {"type": "uniform", "of": "de"},
        "decay": exponential(free(-1), "t"),
    }
    fits = {"a": {"data": "loose", "ranges": RANGE, "components": YIELDS}}
    if kind == "sweighted":
        samples["pure"] = {"from": "loose", "sweights": "a", "weight": "sweight_s"}
        samples["tight"] = {"from": "pure", "cuts": {"u": "u < 0.8"}}
        fit = {
            "ranges": {"t": [0, 30]},
            "components": {"s": {"model": "decay", "yield": free(500)}},
        }
        fits |= {"b": fit | {"data": "tight"}, "c": fit | {"data": "pure"}}
        more = {"slopes": "b.decay.slope / c.decay.slope", "slope_c": "c.decay.slope"}
        more |= {"mean_slope": "(b.decay.slope + c.decay.slope) / 2", "sum": "c.s.yield"}
        more |= {"efficiency": {"passed": "tight", "total": "pure"}}
    else:
        parts = {"s": YIELDS["s"] | {"model": "energy"}, "b": YIELDS["b"] | {"model": "flat"}}
        fits["b"] = fits["a"] | {"data": "tight"}
        fits["c"] = {"data": "loose", "ranges": {"de": [-0.2, 0.2]}, "components": parts}
        more = {"other": "c.s.yield / a.s.yield", "widths": "b.peak.sigma / a.peak.sigma"}
    measurements = {"ratio": "b.s.yield / a.s.yield", "average": "(b.s.yield + c.s.yield) / 2"}
    return {"samples": samples, "models": models, "fits": fits, "measurements": measurements | more}


@pytest.mark.parametrize("kind", ["plain", "weighted", "sweighted"])
@pytest.mark.parametrize("toys", [40, pytest.param(300, marks=pytest.mark.slow)])
def test_errors_of_ratios_and_averages_match_the_spread_of_toys(run, kind, toys):
    rows = []
    for seed in range(toys):
        sections = analysis(kind, events(seed, poisson=True))
        results = run(**sections)
        assert results.ok
        rows.append([(results[n].value, total(results[n])) for n in sections["measurements"]])
    values, errors = np.transpose(rows, (2, 0, 1))
    ratios = np.sqrt((errors**2).mean(axis=0)) / values.std(axis=0, ddof=1)
    print(kind, dict(zip(sections["measurements"], ratios.round(3).tolist(), strict=True)))
    np.testing.assert_allclose(ratios, 1, atol=0.12 if toys >= 300 else 0.35)


@pytest.mark.parametrize("width", [free(0.02), {"constraint": "0.02 +- 0.001"}])
def test_a_sum_of_sweights_has_the_error_of_the_yield_with_its_floating_shapes(run, width):
    sections = analysis("sweighted", events())
    sections["models"]["peak"]["sigma"] = width
    results = run(**sections)
    fitted, summed = results["a.s.yield"], results["c.s.yield"]
    assert summed.value == pytest.approx(fitted.value, rel=1e-5)
    assert summed.stat == pytest.approx(fitted.stat, rel=0.02)
    sections["models"] |= {"peak": gaussian(5.28, 0.02), "slope": exponential(0)}
    assert run(**sections)["c.s.yield"].stat < 0.96 * summed.stat


def test_the_errors_of_an_sweighted_fit_are_those_of_leaving_events_out(run):
    """The jackknife repeats both fits, and so knows nothing of how the errors are worked out."""
    columns, groups = events(4, 300, 900), 60
    order = np.random.default_rng(0).permutation(1200)

    def fitted(kept):
        sections = analysis("sweighted", {name: x[kept] for name, x in columns.items()})
        return run(**sections)

    found = [fitted(np.delete(order, np.s_[i::groups]))["efficiency"].value for i in range(groups)]
    spread = np.std(found) * math.sqrt(groups - 1)
    assert total(fitted(order)["efficiency"]) == pytest.approx(spread, rel=0.25)


def test_a_fixed_peak_under_the_signal_is_named_and_adding_its_weights_mends_the_errors(run):
    sections = analysis("sweighted", events())
    sections["models"] |= {"peak": gaussian(5.28, 0.02), "twin": gaussian(5.281, 0.021)}
    alone = run(**sections)
    sections["fits"]["a"]["components"] = YIELDS | {"misid": {"model": "twin", "yield": 20}}
    warned = run(**sections)
    assert any("'sweight_s + sweight_misid'" in warning for warning in warned.warnings)
    mended = run({"samples.pure.weight": "sweight_s + sweight_misid"}, **sections)
    assert mended["slope_c"].stat < 1.2 * alone["slope_c"].stat < 0.5 * warned["slope_c"].stat


def test_correlations_are_kept_so_that_a_second_run_reads_no_event(normal):
    sections = means(a=normal, b=normal | {"cuts": {"c": "i < 18000"}})
    sections["measurements"] = {"p": "a.g.mean", "q": "b.g.mean", "d": "p - q"}
    Path("a.yaml").write_text(json.dumps({"zemach": 1, **sections}))
    first = zemach.run("a.yaml", report=False, workers=1)
    for path in Path("results/.cache").glob("*.npz"):
        path.unlink()
    assert zemach.run("a.yaml", report=False, workers=1) == first
    assert not list(Path("results/.cache").glob("*.npz"))


@pytest.mark.parametrize("source", ["an input", "another fit"])
def test_sweights_stay_correlated_with_their_fit_by_way_of_its_constraints(run, source):
    sections = analysis("sweighted", events())
    sections["samples"]["mc"] = write("mc", m=np.random.default_rng(1).normal(5.28, 0.02, 300))
    sections["models"]["simulated"] = gaussian(5.28, free(0.02))
    sections["fits"]["sim"] = {"data": "mc", "model": "simulated", "ranges": RANGE}
    width = "0.02 +- 0.0008" if source == "an input" else "sim.simulated.sigma"
    sections["models"]["peak"]["sigma"] = {"constraint": width}
    sections["measurements"] = {"zero": "c.s.yield - a.s.yield"}
    results = run(**sections)
    assert results["zero"].stat < 0.06 * results["a.s.yield"].stat


def test_a_measurement_keeps_its_interval_where_simulation_gives_a_constraint_and_efficiency(run):
    sections, rng = mass_fit(), np.random.default_rng(2)
    sections["samples"]["mc"] = write("mc", m=rng.normal(1.87, 0.008, 900), u=rng.random(900))
    sections["samples"]["kept"] = {"from": "mc", "cuts": {"u": "u < 0.8"}}
    sections["models"]["simulated"] = gaussian(1.87, free(0.01))
    sections["models"]["peak"]["sigma"] = {"constraint": "sim.simulated.sigma"}
    sections["fits"]["sim"] = {"data": "kept", "model": "simulated", "ranges": {"m": [1.8, 1.95]}}
    sections["measurements"] = {
        "e": {"passed": "kept", "total": "mc"},
        "n": {"value": "mass.signal.yield / e", "interval": True},
    }
    results = run(**sections)
    assert np.ptp(results["n"].interval) == pytest.approx(2 * results["n"].stat, rel=0.01)
    assert not results.warnings

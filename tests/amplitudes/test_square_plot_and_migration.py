"""The square plot, maps from histograms, migration, and the unbinned test."""

import numpy as np
import pytest
import uproot
from helpers import (
    assert_derivatives,
    constant,
    exponential,
    fit_problem,
    flat_like,
    free,
    gaussian,
    generated,
    kkpi,
    kpipi,
    pull,
    read,
    term,
    write,
)
from scipy import stats

import zemach

SQUARE = {"square": {"model": "a", "pair": [1, 2]}}


def test_flat_events_fill_the_square_plot_as_its_jacobian_says(run):
    run(models={"a": flat_like(kkpi())}, samples={"s": generated("a", 200_000) | SQUARE})
    table = read(run.out / "samples/s.parquet")
    area = 1 / zemach.Model(flat_like(kkpi())).density({"s12": [1.5], "s13": [1.2]})[0]
    sums = np.histogram2d(
        table["m_prime"], table["theta_prime"], 3, [(0.1, 0.9)] * 2, weights=1 / table["jacobian"]
    )[0]
    np.testing.assert_allclose(sums * area / 200_000, (0.8 / 3) ** 2, rtol=0.05)
    low = np.argmin(table["s12"])
    assert table["m_prime"][low] > 0.97


def efficiency_file(values, errors=None, edges=((0, 1), (0, 1))):
    axes = [np.linspace(*ends, n + 1) for ends, n in zip(edges, values.shape, strict=True)]
    with uproot.recreate("maps.root") as file:
        file["other"], file["folder/efficiency"] = (np.ones(3), np.arange(4.0)), (values, *axes)
    return {"file": "maps.root", "tree": "folder/efficiency"}


def acceptance(x, y):
    return 0.1 + 0.8 * x * (1 - 0.7 * y)


def mapped(**more):
    centres = (np.arange(12) + 0.5) / 12
    kept = {
        "random": {"u": "uniform"},
        "cuts": {"seen": "u < 0.1 + 0.8 * m_prime * (1 - 0.7 * theta_prime)"},
    }
    return {
        "samples": {
            "map": efficiency_file(acceptance(centres[:, None], centres[None, :])),
            "data": generated("a", 100_000) | SQUARE | kept,
        },
        "models": {
            "a": kkpi(),
            "eff": {
                "type": "map",
                "sample": "map",
                "of": ["m_prime", "theta_prime"],
                "holds": "values",
            }
            | more,
        },
        "fits": {"fit": {"data": "data", "model": "a", "efficiency": "eff"}},
    }


def test_a_smoothed_th2_over_the_square_plot_corrects_a_fit(run):
    given = mapped(smooth=True)
    results, without = run(**given), run(**given, patch={"fits.fit.efficiency": None})
    truth = results["a.phi.fraction"].value
    assert results.ok and abs(pull(results["fit.a.phi.fraction"], truth)) < 3.5
    assert abs(pull(without["fit.a.phi.fraction"], truth)) > 15


def test_a_map_that_misses_part_of_the_plot_is_refused(refusal):
    assert "Check the order of 'of' and the units" in refusal(**mapped(of=["s12", "s13"]))


def test_counts_are_divided_by_their_bins_widths_and_their_variation_is_a_systematic_error(run):
    rows = write(
        "bins", x_low=[0.0, 1.0], x_high=[1.0, 4.0], content=[1000.0, 1000.0], error=[50.0, 50.0]
    )
    x = np.concatenate([np.full(3000, 0.5), np.full(1000, 2.0)])
    components = {"own": {"model": "map", "fraction": free(0.5)}, "first": {"model": "first"}}
    results = run(
        samples={"bins": rows, "data": write("data", x=x)},
        models={
            "map": {"type": "map", "of": "x", "sample": "bins", "holds": "counts"},
            "first": {"type": "expression", "of": "x", "formula": "x < 1"},
        },
        fits={"fit": {"data": "data", "ranges": {"x": [0, 4]}, "components": components}},
        systematics={"shape": {"bins": "map", "draws": 150}},
    )
    found = results["fit.own.fraction"]  # a quarter of the events, over the map's share above 1
    assert found.value == pytest.approx(0.5, abs=1e-4)
    assert found.syst["shape"] == pytest.approx(0.25 * 0.05 * np.sqrt(2), rel=0.2)


def moved(events, seed):
    """A fifth of the events, and more at low s12, are found anywhere on the plot."""
    rng, anywhere = (
        np.random.default_rng(seed),
        zemach.Model(flat_like(kkpi())).generate(len(events["s12"]), seed=seed),
    )
    wrong = rng.random(len(events["s12"])) < np.where(events["s12"] < 1.2, 0.4, 0.1)
    seen = {key: np.where(wrong, anywhere[key], events[key]) for key in ("s12", "s13")}
    return seen | {"t12": events["s12"], "t13": events["s13"], "wrong": wrong + 0.0}


def migrating(events):
    bins = [[0.97, 1.2, 1.8, 3.0], 4]
    seen = {
        "type": "migration",
        "model": "a",
        "sample": "mc",
        "truth": ["t12", "t13"],
        "crossfeed": "wrong",
        "of": ["s12", "s13"],
        "bins": bins,
    }
    samples = {
        "data": write("data", **moved(zemach.Model(kkpi()).generate(events), 5)),
        "mc": write("mc", **moved(zemach.Model(flat_like(kkpi())).generate(400_000, seed=2), 6)),
    }
    return {
        "samples": samples,
        "models": {"a": kkpi(), "seen": seen},
        "fits": {"fit": {"data": "data", "model": "seen"}},
    }


def test_a_migration_map_undoes_self_crossfeed(run):
    given = migrating(30_000)
    results, without = run(**given), run(**given, patch={"fits.fit.model": "a"})
    for name in ("phi", "flat"):
        truth = results[f"a.{name}.fraction"].value
        assert abs(pull(results[f"fit.a.{name}.fraction"], truth)) < 3.5
        assert abs(pull(without[f"fit.a.{name}.fraction"], truth)) > 10
    assert results.ok


def test_a_migration_has_the_right_derivatives():
    assert_derivatives(fit_problem(**migrating(300)).likelihood, tolerance=1e-5)


def test_mass_times_dalitz_with_two_backgrounds_and_categories_with_their_own_maps(run):
    def parts(efficiency):
        return {
            "signal": {"model": ["peak", "a"], "efficiency": efficiency, "yield": free(8000)},
            "smooth": {"model": ["slope", "level"], "yield": free(3000)},
            "peaking": {"model": ["peak", "corner"], "yield": free(1000)},
        }

    shapes = {
        "up": "s12",
        "down": "4 - s12",
        "level": "1 + 0 * s12 * s13",
        "corner": "exp(3 * s12) + 0 * s13",
    }
    models = {
        n: {"type": "expression", "of": ["s12", "s13"][: 1 + ("s13" in f)], "formula": f}
        for n, f in shapes.items()
    }
    models |= {
        "a": kkpi(),
        "peak": gaussian(free(1.87), free(0.008)),
        "slope": exponential(free(-5)),
    }
    models |= {f"all_{e}": {"type": "sum", "components": parts(e)} for e in ("up", "down")}
    ranges = {"m": [1.8, 1.95]}
    results = run(
        models=models,
        samples={e: {"generate": {"model": f"all_{e}", "ranges": ranges}} for e in ("up", "down")},
        fits={
            "fit": {
                "ranges": ranges,
                "categories": {e: {"data": e, "components": parts(e)} for e in ("up", "down")},
            }
        },
    )
    for name, truth in (
        ("up.peaking.yield", 1000),
        ("down.signal.yield", 8000),
        ("a.phi.magnitude", 1.1),
    ):
        assert abs(pull(results[f"fit.{name}"], truth)) < 3.5


@pytest.mark.parametrize("accepted", [False, True])
def test_the_mixed_sample_test_has_uniform_p_values_and_sees_a_missing_term(accepted):
    terms = {
        "kstar": term((1, 2), 1, 0.896, 0.047),
        "scalar": term((1, 2), 0, 1.43, 0.2, 1.5, 0.9),
        "flat": constant(4.0, -0.4),
    }
    truth, test = zemach.Model(kpipi(**terms)), {"mixed_sample": {"permutations": 200, "ratio": 4}}
    test |= (
        {"accepted": zemach.Model(flat_like(kpipi())).generate(60_000, seed=99)} if accepted else {}
    )
    events = truth.generate(25 * 400)
    fits = [
        truth.fit({k: events[k][i::25] for k in ("s12", "s13")}, seed=i, **test) for i in range(25)
    ]
    assert (
        stats.kstest([fit["mixed_sample.p_value"].value for fit in fits], "uniform").pvalue > 0.01
    )
    wrong = zemach.Model(kpipi(**terms | {"scalar": terms["scalar"] | {"magnitude": 0}})).fit(
        {k: events[k][:2000] for k in ("s12", "s13")}, **test
    )
    assert wrong["mixed_sample.p_value"].value < 0.01 and "mixed-sample" in wrong.warnings[-1]

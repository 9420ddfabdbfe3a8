"""What a run keeps for its variations and toys changes no number."""

import numpy as np
import pytest
from helpers import exponential, fit_problem, flat_like, free, gaussian, generated, kpipi

from zemach.config.loading import document_of
from zemach.core import array_cache
from zemach.core.array_cache import ArrayCache
from zemach.fits.problem import FitProblem
from zemach.inference.minima import minimise
from zemach.studies.variations import Variation
from zemach.workflow.plan import Plan

RANGES = {"m": [1.8, 1.95]}


def masses():
    """Fixed shapes of each kind whose integrals or tables are shared, with free yields."""
    inner = {"a": {"model": "peak", "fraction": 0.7}, "b": {"model": "wide"}}
    models = {
        "peak": gaussian(1.87, 0.006),
        "wide": {
            "type": "crystal_ball",
            "of": "m",
            "mean": 1.87,
            "sigma": 0.01,
            "alpha": 1,
            "n": 4,
        },
        "both": {"type": "sum", "components": inner},
        "smeared": {"type": "convolution", "of": "m", "model": "both", "sigma": 0.004},
        "slope": exponential(-3),
        "bent": {"type": "expression", "of": "m", "models": {"s": "slope"}, "formula": "s * m**2"},
    }
    parts = {
        "signal": {"model": "smeared", "yield": free(2000)},
        "rest": {"model": "bent", "yield": free(3000)},
    }
    return {
        "samples": {"data": generated("whole", 5000, ranges=RANGES) | {"cuts": {"low": "m > 1.8"}}},
        "models": models | {"whole": {"type": "sum", "components": parts}},
        "fits": {"fit": {"data": "data", "ranges": RANGES, "components": parts}},
    }


MASS_PATCHES = {
    "models.peak.sigma": 0.007,
    "models.wide.alpha": 0.7,
    "models.both.components.a.fraction": 0.6,
    "models.smeared.sigma": 0.005,
    "models.smeared.mean": 0.001,
    "models.slope.slope": -6,
    "models.bent.formula": "s * m**9",
    "fits.fit.ranges.m": [1.82, 1.95],
    "samples.data.cuts.low": "m > 1.81",
}


def smeared_plot():
    """A resolution with slices and a profile, on a weighted accepted sample."""
    amplitude = kpipi()
    amplitude["terms"]["kstar"]["width"] = free(0.047)
    kernels = {
        "matched": {"model": "core"},
        "crossfeed": {"slices": ["narrow", "wide"], "fraction": 0.2, "profile": "rising"},
    }
    resolution = {"type": "resolution", "model": "a", "pair": [1, 2], "of": "dq", "cos": "c"}
    return {
        "samples": {
            "data": generated("smeared", 1500),
            "mc": generated("flat", 40_000)
            | {"weight": "1 + 0.01 * s23", "random": {"u": "uniform"}},
        },
        "models": {
            "a": amplitude,
            "flat": flat_like(amplitude),
            "core": gaussian(0, 0.01, "dq"),
            "narrow": gaussian(0.01, 0.03, "dq"),
            "wide": gaussian(-0.01, 0.05, "dq"),
            "rising": {"type": "polynomial", "of": "c", "coefficients": [0.8]},
            "smeared": resolution | {"range": [-0.3, 0.3], "kernels": kernels},
        },
        "fits": {"fit": {"data": "data", "model": "smeared", "accepted": "mc"}},
    }


PLOT_PATCHES = {
    "models.core.sigma": 0.003,
    "models.wide.mean": 0.03,
    "models.rising.coefficients": [-0.5],
    "models.smeared.kernels.crossfeed.fraction": 0.3,
    "samples.mc.weight": "1 + 0.1 * s23",
    "samples.mc.cuts": {"some": "u < 0.8"},
}


@pytest.mark.parametrize(
    ("analysis", "patches"), [(masses, MASS_PATCHES), (smeared_plot, PLOT_PATCHES)]
)
def test_variations_give_the_same_shifts_with_and_without_the_cache(
    run, monkeypatch, analysis, patches
):
    sources = {"each": {"vary": [{path: value} for path, value in patches.items()]}}

    def shifts():
        results = run(**analysis(), systematics=sources)
        assert results.ok
        return results.to_dict()["systematics"]["sources"]["each"]["shifts"]

    shared = shifts()
    monkeypatch.setattr(ArrayCache, "get", lambda self, made_from, compute: compute())
    assert shifts() == shared
    assert np.abs(list(shared.values())).max(axis=0).min() > 1e-4


def test_an_entry_that_is_too_large_for_the_cache_pushes_nothing_out(monkeypatch):
    monkeypatch.setattr(array_cache, "_BUDGET", 8000)
    cache = ArrayCache()
    cache.get(["small"], lambda: (np.ones(300),))
    assert cache.get(["large"], lambda: (np.ones(900),))[0].sum() == 900
    assert cache.get(["small"], lambda: (np.zeros(300),))[0].all()
    assert not cache.get(["large"], lambda: (np.zeros(900),))[0].any()


def test_a_likelihood_that_starts_where_another_did_gives_what_it_gives_alone():
    plain = fit_problem(**smeared_plot())
    (data,) = plain.data
    half = data._replace(
        columns={name: column[::2] for name, column in data.columns.items()},
        weights=data.weights[::2],
        variances=data.variances[::2],
    )
    used, fresh = (FitProblem(plain.fit, plain.events, repeated=True) for _ in range(2))
    minimise(used.likelihood, used.start())
    for start in (used.start(), used.start() * 1.01):
        a, b = (minimise(each.likelihood_of([half]), start) for each in (used, fresh))
        assert (a.x == b.x).all() and (a.nll.hessian == b.nll.hessian).all()


@pytest.mark.parametrize(
    "moves",
    [
        {"in_fits": {"fit.signal.yield": 1.0}},
        {"in_fits": {"second.own.mean": 1.0}, "in_models": True},
        {"in_measurements": {"fit.rest.yield": 1.0}},
    ],
    ids=str,
)
def test_moved_results_change_the_same_steps_whether_or_not_those_are_bound_again(
    moves, monkeypatch
):
    sections = masses()
    sections["models"]["own"] = gaussian(free(1.87), "fit.signal.yield / 1e5")
    sections["fits"]["second"] = {"data": "data", "ranges": RANGES, "model": "own"}
    sections["fits"]["third"] = {"data": "data", "ranges": RANGES, "model": "second.own"}
    sections["measurements"] = {
        "a": "2 * fit.rest.yield",
        "b": "a * second.own.mean",
        "c": "3 +- 1",
    }

    def varied(**moves):
        plan = Plan(document_of({"zemach": 1, **sections}))
        plan.complete()
        return plan.variant(Variation("", (), **moves))

    quick = varied(**moves)
    other = varied(**{k: v if v is True else dict.fromkeys(v, -1.0) for k, v in moves.items()})
    assert all(quick.steps[name].key != other.steps[name].key for name in quick.changed)
    monkeypatch.setattr(Plan, "_moves_only_results", False)
    bound = varied(**moves)
    assert quick.changed == bound.changed != []
    assert set(quick.needed(quick.changed)) == set(bound.needed(bound.changed))


@pytest.mark.parametrize("total", ["all", 30_000])
@pytest.mark.parametrize("model", ["a", "fit.a"])
def test_an_efficiency_under_a_variation_is_that_of_a_run_with_the_change(run, model, total):
    amplitude = kpipi()
    amplitude["terms"]["scalar"]["mass"] = free(1.43)
    sections = {
        "samples": {
            "data": generated("truth", 3000),
            "all": generated("flat", 30_000),
            "kept": {"from": "all", "cuts": {"low": "s23 < 1"}, "weight": "1 - 0.1 * s12"},
        },
        "models": {"a": amplitude, "truth": kpipi(), "flat": flat_like(amplitude)},
        "fits": {"fit": {"data": "data", "model": "a"}},
        "measurements": {"e": {"passed": "kept", "total": total, "model": model}},
    }
    patch = {"models.a.terms.scalar.width": 0.26, "samples.kept.weight": "1 - 0.12 * s12"}
    results = run(**sections, systematics={"one": {"vary": [patch]}})
    (shift,) = results.to_dict()["systematics"]["sources"]["one"]["shifts"]["e"]
    assert abs(shift) > 5e-3
    assert shift == pytest.approx(run(patch, **sections)["e"].value - results["e"].value, abs=2e-6)


def test_a_variation_that_leaves_too_little_simulation_is_flagged(run):
    amplitude = kpipi()
    results = run(
        samples={
            "data": generated("a", 5000),
            "mc": generated("flat", 60_000) | {"random": {"u": "uniform"}},
        },
        models={"a": amplitude, "flat": flat_like(amplitude)},
        fits={"fit": {"data": "data", "model": "a", "accepted": "mc"}},
        systematics={"few": {"vary": [{"samples.mc.cuts": {"few": "u < 0.02"}}]}},
    )
    assert results.fits["fit"]["ok"] and not results.ok
    assert "accepted sample is small" in str(results.to_dict()["systematics"])

"""Runs a bound fit, and writes down what came of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from zemach.core.arrays import Array, wrap
from zemach.core.errors import at
from zemach.core.messages import Safe
from zemach.core.progress import Progress
from zemach.core.seeds import stream
from zemach.fits.bound import BoundFit
from zemach.fits.data import repeated_events
from zemach.fits.diagnostics.goodness import Goodness
from zemach.fits.diagnostics.mc_statistics import simulation_root
from zemach.fits.diagnostics.missed_peaks import check_peaks
from zemach.fits.diagnostics.mixed_sample import mixed_sample
from zemach.fits.diagnostics.review import review
from zemach.fits.influences import Minima, fit_source, with_sweight_errors
from zemach.fits.problem import FitProblem, bin_counts
from zemach.fits.profiles import Profiles
from zemach.fits.projections import deviance, misfits
from zemach.fits.record import FitFigures, FitOutcome, FitRecord, FitState, MinimumRecord
from zemach.inference.covariance import FitStatus, estimate_covariance
from zemach.inference.minima import Search, equivalent, minimise
from zemach.inference.smooth_start import Rough
from zemach.parameters.outcome import Outcome
from zemach.parameters.space import Estimate, ParameterValues, stacked
from zemach.samples.access import Events


class Refit(NamedTuple):
    """A fit under a variation."""

    start: Array
    #: Random starts of a full search. None: only follow the minimum from `start`.
    starts: int | None
    #: The nominal results. Phases come out on the same turn, so that differences need no care.
    nominal: Mapping[str, Estimate]


def carried_over(fit: BoundFit, nominal: BoundFit, position: list[float]) -> Array:
    """The nominal result, for each parameter that is written as it was there."""
    known = {p.name: (p.written, x) for p, x in zip(nominal.space.free, position, strict=True)}
    same = {
        p.name: known[p.name][1] for p in fit.space.free if known.get(p.name, [0])[0] == p.written
    }
    return fit.space.placed(same)


def run_fit(
    fit: BoundFit,
    events: Events,
    minima: Minima,
    seed: int,
    progress: Progress,
    refit: Refit | None,
) -> FitOutcome:
    count = fit.spec.starts if refit is None else refit.starts
    anchors = [ParameterValues(refit.start)] if refit else []
    with progress.task(f"preparing {fit.name}", None):
        engine = FitProblem(fit, events, anchors + [fit.space.start()] * (count is not None))
        remarks = [*engine.remarks(), *repeated_events(fit.categories, engine.data, events)]
    starts: list[Array | Rough] = [refit.start] if refit else []
    if count is not None:
        starts += engine.starts([stream(seed, "fits", fit.name, i) for i in range(count)])
    engine, found, error = engine.minimised(starts, progress)
    verdict = with_sweight_errors(
        engine, estimate_covariance(engine.likelihood, found.best), minima
    )
    point = ParameterValues(found.best.values)
    simulation = (
        simulation_root(engine, verdict.stop) if verdict.root is not None and not refit else None
    )
    values = engine.estimates(verdict, simulation)
    varying = [n for n, e in values.items() if e.shifts or n in fit.derived_names]
    problems, warnings, figures = review(engine, found, verdict, error)
    if count is not None:
        warnings += check_peaks(engine, verdict)
    for name in fit.spec.goodness if count is not None and found.best.nll.finite else ():
        test = Goodness(name, engine, point)
        numbers, figures.setdefault("goodness", {})[name], doubts = test.written(
            test.score(engine.data, point)
        )
        values, warnings = values | numbers, [*warnings, *doubts]
    if fit.spec.mixed_sample and count is not None and found.best.nll.finite:
        with at(*fit.place, "mixed_sample"):
            numbers, doubts = mixed_sample(engine, point, stream(seed, "fits", fit.name, "mixed"))
        values, warnings = values | numbers, [*warnings, *map(Safe, doubts)]
        figures["mixed_sample"] = {
            key.partition(".")[2]: each.value for key, each in numbers.items()
        }
    if refit is None:
        figures |= _wave_curves(fit, values)
        warnings += _lone_start(fit, values)
        if fit.space.free and not problems:
            warnings += map(Safe, misfits(engine, point))
        values |= _spreads(engine, verdict, stream(seed, "fits", fit.name, "draws"))
        profiles = Profiles(engine, verdict, progress)
        figures |= _profiled(engine, profiles, values)
        problems, warnings = problems + profiles.problems, warnings + profiles.warnings
    named = {f"{fit.name}.{name}": value for name, value in values.items()}
    phases = [f"{fit.name}.{name}" for name in sorted(engine.phases)]
    for name in phases if refit else ():
        if refit and name in refit.nominal:
            near = refit.nominal[name].value
            named[name] = replace(named[name], value=near + float(wrap(named[name].value - near)))
    free = [f"{fit.name}.{parameter.name}" for parameter in fit.space.free]
    shifts, _ = stacked([named[name] for name in free])
    record: FitRecord = {
        "ok": not problems,
        "problems": problems,
        "nll": float(found.best.nll.value),
        "free": free,
        "covariance": None if verdict.root is None else (shifts @ shifts.T).tolist(),
        "data": _described(engine, point),
        "minima": _minima(found, free),
        "failed_starts": sum(not stop.converged for stop in found.stops),
        **figures,
    }
    state: FitState = {
        "position": found.best.values.tolist(),
        "phases": phases,
        "varying": [f"{fit.name}.{name}" for name in varying],
        "dof": len(free) - len(fit.space.constrained),
        "unit": engine.likelihood.unit,
        "size": engine.likelihood.size,
        "basis": _basis(engine),
        "ran_away": found.ran_away,
        "depends": engine.dependence(verdict) if count is not None else {},
    }
    warnings = [*fit.warnings, *events.warnings, *remarks, *warnings]
    has_errors = verdict.root is not None and free
    sources = {f"fits.{fit.name}": fit_source(engine, verdict)} if has_errors else {}
    return Outcome(named, record, list(dict.fromkeys(warnings)), state, sources)


def _wave_curves(fit: BoundFit, values: Mapping[str, Estimate]) -> FitFigures:
    """Return the entry of the fit's record for its model-independent waves, if it has any."""
    found = {
        name: curve
        for category in fit.categories
        for model in category.decay_models
        for name, curve in model.wave_curves(values, category.name).items()
    }
    return {"waves": found} if found else {}


def _lone_start(fit: BoundFit, values: Mapping[str, Estimate]) -> list[str]:
    """Warn of a free wave that had one start. Its false minima pass every check of one fit."""
    free = [w for c in fit.categories for model in c.decay_models for w in model.free_waves(values)]
    if fit.spec.starts or not free:
        return []
    return [
        Safe(
            f"The wave '{free[0]}' was fitted from one start. A free wave has several minima, each "
            "with plausible errors: add 'starts: 10' to the fit."
        )
    ]


def _profiled(engine: FitProblem, profiles: Profiles, values: dict[str, Estimate]) -> FitFigures:
    """Puts the intervals into `values`, and gives the scans."""
    fit = engine.fit
    for name in fit.spec.intervals:
        interval = profiles.interval(name, engine.results[name], name in engine.phases)
        values[name] = replace(values[name], interval=interval)
    scans = {
        f"{fit.name}.{name}": profiles.scan(
            name, engine.results[name], targets, name in engine.phases
        )
        for name, targets in fit.scans.items()
    }
    return {"scans": scans} if scans else {}


def _spreads(
    engine: FitProblem, verdict: FitStatus, rng: np.random.Generator
) -> dict[str, Estimate]:
    """Half the central 68% of each fit fraction, over draws from the covariance."""
    names, stop = engine.fit.spreads, verdict.stop
    if verdict.root is None or not names:
        return dict.fromkeys(names, Estimate(np.nan))
    drawn = []
    for noise in rng.normal(size=(engine.fit.spec.draws, verdict.root.shape[1])):
        with stop.coordinates.plain_point(stop.x + verdict.root @ noise).scratch() as point:
            drawn.append([engine.results[name](point).value for name in names.values()])
    low, high = np.nanquantile(drawn, [0.158655, 0.841345], axis=0)
    return {name: Estimate(float(half)) for name, half in zip(names, (high - low) / 2, strict=True)}


def _basis(engine: FitProblem) -> list[Any]:
    """What two fits must share for their NLL to be compared."""
    found = []
    for density, data in zip(engine.densities, engine.data, strict=True):
        accepted = next((leaf.accepted for leaf in density.leaves() if leaf.accepted), None)
        moments = [
            {name: float(column @ weights) for name, column in columns.items()}
            for columns, weights in ((data.columns, data.weights), *filter(None, [accepted]))
        ]
        found.append([moments, density.extended, [edges.tolist() for edges in data.edges or []]])
    return found


def at_minimum(
    fit: BoundFit, events: Events, position: list[float], minima: Minima
) -> tuple[FitProblem, FitStatus]:
    """A fit that has run, set up again where it ended."""
    values = np.array(position, dtype=float)
    engine = FitProblem(fit, events, [ParameterValues(values)])
    verdict = estimate_covariance(engine.likelihood, minimise(engine.likelihood, values))
    return engine, with_sweight_errors(engine, verdict, minima)


def _other_minimum(
    engine: FitProblem, verdict: FitStatus, values: Mapping[str, float]
) -> float | None:
    """Going down the nominal likelihood from where a variation ended tells whether that is still
    in the same valley. If it is not: how far above the nominal minimum the other lies."""
    space, home = engine.fit.space, verdict.stop
    start = dict(zip((p.name for p in space.free), home.values, strict=True)) | dict(values)
    stop = minimise(engine.likelihood, space.placed(start), fallback=False)
    if not stop.converged or equivalent(engine.likelihood, home, stop):
        return None
    return float(stop.nll.value - home.nll.value)


def jump_problem(
    nominal: FitOutcome, varied: FitOutcome, minimum: Callable[[], tuple[FitProblem, FitStatus]]
) -> str | None:
    """Return the problem of a refit that has left the nominal valley, or None if it has not.

    `minimum` sets the nominal fit up again. That is needed only if a parameter has moved far.
    """
    both = [name for name in varied.record["free"] if name in nominal.record["free"]]
    pairs = [(varied.values[name].value, nominal.values[name]) for name in both]
    if not nominal.trusted or all(
        abs(x - before.value) < (before.stat or 0) for x, before in pairs
    ):
        return None
    ended = dict(zip(varied.record["free"], varied.state["position"], strict=True))
    with np.errstate(all="ignore"):
        above = _other_minimum(*minimum(), {n.partition(".")[2]: ended[n] for n in both})
    if above is None:
        return None
    return (
        f"It has gone to another minimum, which in the nominal fit lies at {above:+.2f} in "
        "NLL. If that is meant, write 'keep_jumps: true'."
    )


def _described(engine: FitProblem, point: ParameterValues) -> list[dict[str, Any]]:
    found = []
    for category, data, binned in zip(
        engine.fit.categories, engine.data, engine.binned, strict=True
    ):
        events = round(float(data.weights.sum())) if category.counts else len(data.weights)
        entry = {
            "category": category.name,
            "sample": category.data,
            "events": events,
            **data.left_out,
        }
        if binned is not None:
            entry["bins"] = len(binned.present)
        if binned is not None and not data.weighted:
            seen, expected = bin_counts(binned, data)[0], binned.contents(point)
            expected = expected if category.mix.extended else expected * seen.sum()
            entry["deviance"] = float(deviance(seen, expected).sum())
        found.append(entry)
    return found


def _minima(found: Search, names: list[str]) -> list[MinimumRecord]:
    return [
        {
            "nll": float(minimum.stop.nll.value),
            "given_start": 0 in minimum.starts,
            "random_starts": sum(index > 0 for index in minimum.starts),
            "mirror": minimum.mirror,
            "values": dict(zip(names, minimum.stop.values.tolist(), strict=True)),
        }
        for minimum in found.minima
    ]

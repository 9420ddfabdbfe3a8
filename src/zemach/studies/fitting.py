"""Runs a bound fit, and writes down what came of it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from zemach.core.parameters import Point, stacked
from zemach.core.progress import Progress
from zemach.core.seeds import stream
from zemach.fit.minima import Search, minimise
from zemach.fit.verdict import Verdict, judge
from zemach.studies.engine import Engine, bin_counts
from zemach.studies.events import Events
from zemach.studies.fit_binding import BoundFit
from zemach.studies.outcome import Outcome
from zemach.studies.profiles import Profiles
from zemach.studies.projections import deviance, misfits
from zemach.studies.review import review


def run_fit(fit: BoundFit, events: Events, seed: int, workers: int, progress: Progress) -> Outcome:
    with progress.task(f"preparing {fit.name}", None):
        engine = Engine(fit, events)
        remarks = engine.remarks()
    starts = engine.starts([stream(seed, "fits", fit.name, i) for i in range(fit.spec.starts)])
    engine, found, error = engine.minimised(starts, workers, progress)
    verdict = judge(engine.likelihood, found.best)
    values = engine.estimates(verdict)
    problems, warnings, numerics = review(engine, found, verdict, error)
    if fit.space.free and not problems:
        warnings += misfits(engine, Point(found.best.values))
    profiles = Profiles(engine, verdict, progress)
    for name in fit.spec.intervals:
        interval = profiles.interval(name, engine.results[name], name in engine.phases)
        values[name] = replace(values[name], interval=interval)
    scans = {
        f"{fit.name}.{name}": profiles.scan(
            name, engine.results[name], targets, name in engine.phases
        )
        for name, targets in fit.scans.items()
    }
    free = [parameter.name for parameter in fit.space.free]
    shifts, _ = stacked([values[name] for name in free])
    record: dict[str, Any] = {
        "ok": not problems and not profiles.problems,
        "problems": [*problems, *profiles.problems],
        "nll": float(found.best.nll.value),
        "free": [f"{fit.name}.{name}" for name in free],
        "covariance": None if verdict.root is None else (shifts @ shifts.T).tolist(),
        "data": _described(engine, Point(found.best.values)),
        "minima": _minima(found, [f"{fit.name}.{name}" for name in free]),
        "failed_starts": sum(not stop.converged for stop in found.stops),
        **numerics,
        **({"scans": scans} if scans else {}),
    }
    warnings = [*fit.warnings, *events.warnings, *remarks, *warnings, *profiles.warnings]
    named = {f"{fit.name}.{name}": value for name, value in values.items()}
    return Outcome(
        named, record, list(dict.fromkeys(warnings)), {"position": found.best.values.tolist()}
    )


def at_minimum(fit: BoundFit, events: Events, position: list[float]) -> tuple[Engine, Verdict]:
    """A fit that has run, set up again where it ended."""
    values = np.array(position, dtype=float)
    engine = Engine(fit, events, [Point(values)])
    return engine, judge(engine.likelihood, minimise(engine.likelihood, values))


def _described(engine: Engine, point: Point) -> list[dict[str, Any]]:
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


def _minima(found: Search, names: list[str]) -> list[dict[str, Any]]:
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

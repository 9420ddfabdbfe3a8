"""Pseudo-experiments: generate from a fit's result, fit again, and compare with the truth."""

from __future__ import annotations

from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from zemach.core.arrays import Array, join, wrap
from zemach.core.density import Prepared
from zemach.core.errors import InputError, at
from zemach.core.parameters import Estimate, Point
from zemach.core.progress import Progress
from zemach.core.seeds import stream
from zemach.core.specs import Spec
from zemach.fit.minima import minimise
from zemach.fit.verdict import Verdict, judge
from zemach.models.assembly import assemble
from zemach.studies.data import Data
from zemach.studies.engine import Engine
from zemach.studies.events import Events
from zemach.studies.fit_binding import BoundFit
from zemach.studies.outcome import Outcome
from zemach.studies.review import TOO_ROUGH

SUMMARIES = ("bias", "pull_mean", "pull_width")
#: How far above its minimum in NLL a toy may stop: 0.03σ, which widens pulls by under 0.05%.
_GOAL = 5e-4
_PROBES = 1000


class ToySpec(Spec):
    fit: str
    count: Annotated[int, Field(ge=2, le=1_000_000)]


class Experiments:
    """Everything that toys share is made once: tables, integrals and envelopes."""

    def __init__(self, fit: BoundFit, events: Events, position: list[float]) -> None:
        self.values = np.array(position, dtype=float)
        self.truth = Point(self.values)
        self.engine = engine = Engine(fit, events, [self.truth])
        if any(data.weighted for data in engine.data):
            raise InputError(
                "the fit's events are weighted, and no model says how to draw weights."
            )
        self._constraints = fit.space.constraints()
        self._generators = [
            density
            if all(leaf.accepted is None for leaf in density.leaves())
            else assemble(category.mix, category.region, events, [self.truth], observed=True)
            for category, density in zip(fit.categories, engine.densities, strict=True)
        ]
        self._sizes = [
            sum(w.value for w in density.weights(self.truth)) if density.extended else None
            for density in engine.densities
        ]

    def draw(self, rng: np.random.Generator) -> list[Data]:
        """A Poisson number of events where the fit is extended, and else as many as it had."""
        drawn = []
        for generator, size, data in zip(
            self._generators, self._sizes, self.engine.data, strict=True
        ):
            count = round(data.weights.sum()) if size is None else int(rng.poisson(size))
            columns, ones = (
                generator.generate(self.truth, count, rng, lambda _: None),
                np.ones(count),
            )
            drawn.append(data._replace(columns=columns, weights=ones, variances=ones))
        return drawn

    def fitted(self, rng: np.random.Generator) -> Verdict | None:
        data = self.draw(rng)
        if not any(len(each.weights) for each in data):
            return None
        likelihood = self.engine.likelihood_of(data, self._constraints.redrawn(self.values, rng))
        return judge(likelihood, minimise(likelihood, self.values, goal=_GOAL))

    @cached_property
    def _probes(self) -> list[Prepared]:
        """Events from every component at the true values, drawn once for all toys."""
        rng, found = np.random.default_rng(0), []
        for density in self.engine.densities:
            drawn = [c.generate(self.truth, _PROBES, rng, lambda _: None) for c in density.children]
            found.append(
                density.prepare(join([{o: d[o] for o in density.observables} for d in drawn]))
            )
        return found

    def goes_negative(self, point: Point) -> bool:
        densities = self.engine.densities
        parts = [part for d in densities for blend in d.blends() for part in blend.mix.parts]
        if all(point[part.weight] >= 0 for part in parts):
            return False
        with point.scratch() as own:
            return any(
                (d.at(own).on(p).value < 0).any()
                for d, p in zip(densities, self._probes, strict=True)
            )


def run_toys(
    name: str, count: int, experiments: Experiments, names: list[str], seed: int, progress: Progress
) -> Outcome:
    """`names` are the results to follow, without the fit's name."""
    engine = experiments.engine
    functions = [engine.results[each] for each in names]
    found, errors = np.full((2, count, len(names)), np.nan)
    ok, nll, problems = np.zeros(count, bool), np.full(count, np.nan), [""] * count
    negative = np.zeros(count, bool)
    positions = np.full((count, len(experiments.values)), np.nan)
    with progress.task(f"toys {name}", count) as advance, at("toys", name):
        for index in range(count):
            verdict = experiments.fitted(stream(seed, "toys", name, index))
            problems[index] = " ".join(verdict.problems) if verdict else "No event was drawn."
            if verdict is not None:
                ok[index], nll[index] = not verdict.problems, verdict.stop.nll.value
                results = [function(verdict.point) for function in functions]
                found[index], positions[index] = [r.value for r in results], verdict.stop.values
                negative[index] = ok[index] and experiments.goes_negative(Point(positions[index]))
                if verdict.root is not None and names:
                    gradients = np.array([result.gradient for result in results])
                    errors[index] = np.linalg.norm(gradients @ verdict.root, axis=1)
            advance(1)

    values = dict[str, Estimate]()
    table = {
        "toy": list(range(count)),
        "ok": ok.tolist(),
        "nll": nll.tolist(),
        "problems": problems,
        "negative": negative.tolist(),
    }
    for column, (each, function) in enumerate(zip(names, functions, strict=True)):
        offsets = found[:, column] - function(experiments.truth).value
        offsets = wrap(offsets) if each in engine.phases else offsets
        table |= {each: found[:, column].tolist(), f"{each}.stat": errors[:, column].tolist()}
        table[f"{each}.pull"] = (offsets / errors[:, column]).tolist()
        summary = _summary(offsets[ok], errors[ok, column])
        values |= {f"{name}.{each}.{key}": e for key, e in zip(SUMMARIES, summary, strict=True)}
    failed = int((~ok).sum())
    record = {
        "fit": engine.fit.name,
        "count": count,
        "failed": failed,
        "negative": int(negative.sum()),
    }
    warnings = []
    if failed:
        commonest = max(set(problems) - {""}, key=lambda p: (problems.count(p), p))
        warnings.append(
            f"{failed:,} of {count:,} fits failed, and are left out of the pulls, which that can "
            f"bias. Most often: {commonest}"
        )
    if negative.any():
        warnings.append(
            f"In {negative.sum():,} of {count:,} toys a negative yield takes the density below "
            "zero between the events. They stay in the pulls, as leaving them out would bias those."
        )
    if ok.any() and (error := _error_at_extreme(engine, positions[ok])) > TOO_ROUGH:
        warnings.append(f"In the most extreme toy an integral is accurate only to {error:.1g}.")
    return Outcome(values, record, warnings, {"table": table})


def _summary(offsets: Array, errors: Array) -> list[Estimate]:
    count = len(offsets)
    if count < 2:
        return [Estimate(np.nan)] * len(SUMMARIES)
    pulls = offsets / errors
    bias, mean, width = offsets.mean(), pulls.mean(), pulls.std(ddof=1)
    noise = (
        offsets.std(ddof=1) / np.sqrt(count),
        width / np.sqrt(count),
        width / np.sqrt(2 * count - 2),
    )
    return [
        Estimate(float(v), {"toys": (float(e),)})
        for v, e in zip((bias, mean, width), noise, strict=True)
    ]


def _error_at_extreme(engine: Engine, positions: Array) -> float:
    """The integrals are made for the true values. Check them where a toy strayed furthest."""
    distances = ((positions - positions.mean(axis=0)) / (positions.std(axis=0) + 1e-300)) ** 2
    return engine.error(Point(positions[np.argmax(distances.sum(axis=1))]))

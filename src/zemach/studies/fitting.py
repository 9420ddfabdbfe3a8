"""Runs a bound fit: minimises, checks the numerics at the minimum, and derives the results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from zemach.core.arrays import Array, wrap
from zemach.core.errors import at
from zemach.core.expansion import total
from zemach.core.parameters import Estimate, Point
from zemach.core.progress import Progress
from zemach.core.seeds import stream
from zemach.core.specs import joined
from zemach.fit.coordinates import Coordinates
from zemach.fit.likelihood import Likelihood, Unbinned
from zemach.fit.minima import Search, search
from zemach.fit.verdict import Verdict, judge
from zemach.models.assembly import assemble
from zemach.models.dalitz.amplitude import Isobars
from zemach.models.densities import Blend
from zemach.models.quadrature import Rule
from zemach.studies.events import Events
from zemach.studies.fit_binding import BoundFit, Category
from zemach.studies.outcome import Outcome
from zemach.studies.review import REFINE_ABOVE, integral_error, review

_REFINEMENTS = 3


def data_of(category: Category, events: Events) -> tuple[Rule, dict[str, int]]:
    region = category.region
    with at(*category.place, "data"):
        return events.within(category.data, region.observables, region.plot, region.conditions)


class Engine:
    """The likelihood of a fit, with tables and integration rules that suit the `anchors`."""

    def __init__(
        self, fit: BoundFit, events: Events, data: Sequence[Rule], anchors: Sequence[Point]
    ) -> None:
        self.fit, self.events, self.data, self.anchors = fit, events, data, anchors
        self.densities = [assemble(c.mix, c.region, events, anchors) for c in fit.categories]
        terms = [Unbinned(d, *points) for d, points in zip(self.densities, data, strict=True)]
        self.likelihood = Likelihood(terms, fit.space)

    def isobars(self, density: Blend) -> dict[str, Isobars]:
        factors = [factor for leaf in density.leaves() for factor in leaf.factors]
        own = [f for f in factors if isinstance(f, Isobars) and not f.amplitude.borrowed]
        return {factor.amplitude.name: factor for factor in own}

    def random_start(self, rng: np.random.Generator) -> Array:
        """Random coefficients. A fit with none has all its parameters moved instead."""
        space = self.fit.space
        given = np.array(space.start().values)
        values = given.copy()
        for density in self.densities:
            for isobars in self.isobars(density).values():
                isobars.scatter(values, rng)
        box = Coordinates(space, [])
        if (values == given).all():
            nll = self.likelihood(box.point(given))
            curvature = np.nan_to_num(np.abs(nll.hessian.diagonal()), posinf=0)
            # A step of this size changes the density by a good part of itself.
            spread = 0.4 * np.sqrt(
                self.likelihood.size / np.where(curvature > 0, curvature, np.inf)
            )
            values = given + spread * rng.normal(size=len(given))
        low = np.maximum(box.low, (box.floor + given) / 2)
        return np.where((values < low) | (values > box.high), given, values)

    def minimised(
        self, starts: Sequence[Array], workers: int = 1, progress: Progress | None = None
    ) -> tuple[Engine, Search, float]:
        """Also gives the error of the integrals at the minimum. If a peak has moved so far that
        they are not accurate there, they are made again, by the engine that is returned."""
        engine = self
        for attempt in range(_REFINEMENTS + 1):
            with (progress or Progress()).task(f"fitting {self.fit.name}", len(starts)) as advance:
                found = search(engine.likelihood, starts, workers, advance)
            point = Point(found.best.values)
            if not found.best.nll.finite:
                return engine, found, 0.0
            error = max(integral_error(density, point) for density in engine.densities)
            if error < REFINE_ABOVE or attempt == _REFINEMENTS:
                break
            engine = Engine(self.fit, self.events, self.data, [*engine.anchors, point])
            starts = [stop.values for stop in found.stops]
        return engine, found, error

    def estimates(self, verdict: Verdict) -> dict[str, Estimate]:
        """Every result, without the fit's name in front."""
        values = {name: verdict.estimate(q) for name, q in self.fit.space.reported.items()}
        for free, turns in zip(self.fit.space.free, self.fit.space.periodic(), strict=True):
            if turns:
                phase = values[free.name]
                values[free.name] = Estimate(float(wrap(phase.value)), phase.shifts)
        for category, density in zip(self.fit.categories, self.densities, strict=True):
            placed = self.isobars(density)
            for amplitude in category.amplitudes:
                for name, linear in placed[amplitude.name].fractions(verdict.point).items():
                    values[joined(category.name, name)] = verdict.propagated(*linear)
            for window, conditions in category.windows.items():
                with at(*self.fit.place, "windows", window):
                    contents = density.contents(verdict.point, conditions)
                for part, content in zip(category.mix.parts, contents, strict=True):
                    forms = {"yield": content, "fraction": content / total(contents)}
                    for key, name in category.window_names(window, part.name).items():
                        values[name] = verdict.propagated(forms[key].value, forms[key].gradient)
        return values


def run_fit(fit: BoundFit, events: Events, seed: int, workers: int, progress: Progress) -> Outcome:
    data, left_out = zip(*(data_of(category, events) for category in fit.categories), strict=True)
    with progress.task(f"preparing {fit.name}", None):
        engine = Engine(fit, events, data, [fit.space.start()])
        remarks = remarks_on(engine)
    starts = [np.array(fit.space.start().values)]
    for index in range(fit.spec.starts):
        starts.append(engine.random_start(stream(seed, "fits", fit.name, index)))
    engine, found, error = engine.minimised(starts, workers, progress)
    verdict = judge(engine.likelihood, found.best)
    with np.errstate(all="ignore"):
        values = engine.estimates(verdict)
    problems, warnings, numerics = review(engine.densities, data, found, verdict, error)
    free = [parameter.name for parameter in fit.space.free]
    record: dict[str, Any] = {
        "ok": not problems,
        "problems": problems,
        "nll": float(found.best.nll.value),
        "free": [f"{fit.name}.{name}" for name in free],
        "covariance": None if verdict.root is None else _covariance([values[n] for n in free]),
        "data": [
            {
                "category": category.name,
                "sample": category.data,
                "events": len(points.weights),
                **out,
            }
            for category, points, out in zip(fit.categories, data, left_out, strict=True)
        ],
        "minima": _minima(found, [f"{fit.name}.{name}" for name in free]),
        "failed_starts": sum(not stop.converged for stop in found.stops),
        **numerics,
    }
    warnings = list(dict.fromkeys([*fit.warnings, *events.warnings, *remarks, *warnings]))
    named = {f"{fit.name}.{name}": value for name, value in values.items()}
    return Outcome(named, record, warnings, {"position": found.best.values.tolist()})


def remarks_on(engine: Engine) -> list[str]:
    return [
        remark
        for density, points in zip(engine.densities, engine.data, strict=True)
        for leaf in density.leaves()
        for factor in leaf.factors
        for remark in factor.remarks(points.columns)
    ]


def _covariance(free: list[Estimate]) -> list[list[float]]:
    shifts = np.array([e.shifts or (0.0,) * len(free) for e in free]).reshape(len(free), len(free))
    return (shifts @ shifts.T).tolist()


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

"""Minimising from several starts, and telling the minima apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from zemach.core.arrays import Array
from zemach.core.workers import Workers
from zemach.fit.coordinates import Coordinates
from zemach.fit.easing import Rough, eased
from zemach.fit.likelihood import Likelihood
from zemach.fit.newton import GOAL, Stop, minuit, newton

#: Two ends are one minimum if their NLL differ by less than this, and their distance is under
#: a tenth of an error.
_SAME_NLL = 2e-3


def minimise(
    likelihood: Likelihood, start: Array, fallback: bool = True, goal: float = GOAL
) -> Stop:
    space = likelihood.space
    coordinates = Coordinates(space, space.polar_pairs())
    stop = _descend(likelihood, coordinates, start, fallback, goal)
    # Limits on a magnitude or a phase are rarely met. Those that are get polar coordinates.
    while (beyond := np.clip(stop.values, *coordinates.limits) != stop.values).any():
        coordinates = Coordinates(
            space, [p for p in coordinates.pairs if not beyond[list(p)].any()]
        )
        start = np.clip(stop.values, *coordinates.limits)
        stop = _descend(likelihood, coordinates, start, fallback, goal)
    return stop


def _descend(
    likelihood: Likelihood, coordinates: Coordinates, start: Array, fallback: bool, goal: float
) -> Stop:
    stop = newton(likelihood, coordinates, coordinates.inward(start), goal)
    if stop.converged or not fallback or not np.isfinite(stop.nll.value):
        return stop
    again = newton(likelihood, coordinates, minuit(likelihood, coordinates, stop.x), goal)
    better = again.nll.value <= stop.nll.value + _SAME_NLL * likelihood.unit
    return replace(again, evaluations=stop.evaluations + again.evaluations) if better else stop


@dataclass
class Minimum:
    stop: Stop
    #: The starts that led here. 0 is the one given in the file.
    starts: list[int] = field(default_factory=list)
    #: Another minimum has the same NLL, so the data cannot choose between them.
    mirror: bool = False


@dataclass(frozen=True)
class Search:
    best: Stop
    minima: list[Minimum]  # deepest first
    stops: list[Stop]  # one for each start


def search(
    likelihood: Likelihood,
    starts: Sequence[Array | Rough],
    workers: Workers,
    advance: Callable[[int], None],
) -> Search:
    def attempt(start: Array | Rough) -> tuple[Any, ...]:
        """In plain numbers, which can come back from another process."""
        values = eased(likelihood, start) if isinstance(start, Rough) else start
        stop = minimise(likelihood, values, fallback=False)
        return stop.coordinates.pairs, stop.x, stop.nll, stop.converged, stop.evaluations

    ends = workers.map(attempt, starts, advance)
    stops = [Stop(Coordinates(likelihood.space, pairs), *rest) for pairs, *rest in ends]
    same = _SAME_NLL * likelihood.unit
    depths = [stop.nll.value if np.isfinite(stop.nll.value) else np.inf for stop in stops]
    lowest = int(np.argmin(depths))
    if not stops[lowest].converged and np.isfinite(depths[lowest]):
        stops[lowest] = minimise(likelihood, stops[lowest].values)

    minima: list[Minimum] = []
    for index, stop in enumerate(stops):
        if stop.converged:
            known = next((m for m in minima if coincide(m.stop, stop, likelihood.unit)), None)
            if known is None:
                minima.append(known := Minimum(stop))
            known.starts.append(index)
    for minimum in minima:
        depth = minimum.stop.nll.value
        minimum.mirror = len([m for m in minima if abs(m.stop.nll.value - depth) < same]) > 1
    # Among mirror images, the one that the earliest start found comes first, not rounding's choice.
    floor = min((m.stop.nll.value for m in minima), default=np.inf)
    minima.sort(key=lambda m: floor if m.stop.nll.value < floor + same else m.stop.nll.value)
    # A start that got lower without converging shows that the deepest minimum is not the answer.
    trusted = minima and not stops[lowest].nll.value < floor - same
    return Search(minima[0].stop if trusted else stops[lowest], minima, stops)


def coincide(a: Stop, b: Stop, unit: float) -> bool:
    if abs(a.nll.value - b.nll.value) > _SAME_NLL * unit:
        return False
    offset = a.coordinates.difference(a.coordinates.inward(b.values), a.x)
    return bool(abs(offset @ a.nll.hessian @ offset) < 0.01 * unit)

"""Minimising from several starts, and telling the minima apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import as_jet
from zemach.core.arrays import Array
from zemach.core.workers import Workers
from zemach.inference.branches import in_branch
from zemach.inference.coordinates import Coordinates
from zemach.inference.likelihood import NegativeLogLikelihood
from zemach.inference.newton import (
    GOAL,
    SINGULAR,
    MinimiserResult,
    minuit,
    newton,
    principal_axes,
    settled,
)
from zemach.inference.runaway import explain_runaway, gain_of_other_events
from zemach.inference.smooth_start import GuessedStart, eased
from zemach.parameters.space import ParameterValues

#: Two NLL values count as equal if they differ by less than this, in units of `likelihood.unit`.
_SAME_NLL = 2e-3
#: Two minimisations with equal NLL found one minimum if they are closer than this, in errors.
_SAME_PLACE = 0.1
#: The rounding allowed in a complex coefficient, as a share of the amplitude's largest one.
_COEFFICIENT_ROUNDING = 1e-9
#: A runaway beats a minimum if the other events prefer it by this much NLL, in `likelihood.unit`.
_PREFERRED = 2.0
#: Steps with an estimated Hessian end when the NLL is expected to fall by less than this, or after
#: so many, as they converge slowly where the model is far from the data.
_SCORED_GOAL, _SCORED_STEPS = 3e-8, 12
#: A fit of randomly picked events ends within this share of the NLL that their noise is worth.
_NEAR_ENOUGH = 0.01


def minimise(
    likelihood: NegativeLogLikelihood, start: Array, fallback: bool = True, goal: float = GOAL
) -> MinimiserResult:
    """Minimise the NLL by Newton's method, from the parameter values `start`.

    If that does not converge and `fallback` is true, Minuit goes on and Newton's method finishes.
    A large sample is first fitted in condensed form, which leaves a step or two for all events.
    """
    parameter_set = likelihood.parameter_set
    coordinates = Coordinates(parameter_set, parameter_set.polar_pairs())

    def lowest(
        nll: NegativeLogLikelihood, values: Array, fallback: bool, goal: float = goal
    ) -> MinimiserResult:
        descend = partial(_descend, nll, fallback=fallback, goal=goal)
        return minimise_within_limits(descend, coordinates, values)

    # Steps with an estimated Hessian are so few that a smaller sample would save nothing.
    if not likelihood.structure.costly_hessian and likelihood.condensed:
        fewer, noise = likelihood.condensed
        # A start that is within this NLL of the condensed minimum is as good, as a toy's truth is.
        near = noise * likelihood.unit * (len(start) / 2 + 2 * np.sqrt(len(start)))
        there = fewer(coordinates.point(coordinates.inward(start)))
        far = there.finite and not settled(there, np.ones(len(start), dtype=bool), near)
        enough = max(goal, _NEAR_ENOUGH * near / likelihood.unit)
        if far and (rough := lowest(fewer, start, False, enough)).converged:
            exact = lowest(likelihood, rough.values, False)
            if exact.converged and _same_curvature(rough, exact):
                return exact
    return lowest(likelihood, start, fallback)


def _same_curvature(a: MinimiserResult, b: MinimiserResult) -> bool:
    """Tell whether two minima have the same errors in every direction, within a factor of √2.

    If a condensed sample is too small to show a part of the model, its minimum can be a false one.
    Its curvature along that part is then set by chance, and differs from that of all events.
    """
    curvatures, axes = principal_axes(b.nll.hessian)
    if a.coordinates.pairs != b.coordinates.pairs or not (curvatures > SINGULAR).all():
        return False
    root = axes / np.sqrt(curvatures)
    ratios = np.linalg.eigvalsh(root.T @ a.nll.hessian @ root)
    return bool(((ratios > 1 / 2) & (ratios < 2)).all())


def minimise_within_limits(
    descend: Callable[[Coordinates, Array], MinimiserResult], coordinates: Coordinates, start: Array
) -> MinimiserResult:
    """Run `descend` from the parameter values `start` until it ends within every limit.

    Limits on a magnitude or a phase are rarely met. A pair that breaks one gets polar coordinates.
    """
    minimisation = descend(coordinates, start)
    while (
        beyond := np.clip(minimisation.values, *coordinates.limits) != minimisation.values
    ).any():
        pairs = [pair for pair in coordinates.pairs if not beyond[list(pair)].any()]
        if pairs == coordinates.pairs:
            break
        coordinates = type(coordinates)(coordinates.parameter_set, pairs)
        minimisation = descend(coordinates, np.clip(minimisation.values, *coordinates.limits))
    return minimisation


class _Scored:
    """An NLL whose Hessian is estimated from the events' scores."""

    def __init__(self, likelihood: NegativeLogLikelihood) -> None:
        self._likelihood, self.unit, self.size = likelihood, likelihood.unit, likelihood.size

    def __call__(self, point: ParameterValues) -> Expansion:
        return self._likelihood.scored(point)


def _descend(
    likelihood: NegativeLogLikelihood,
    coordinates: Coordinates,
    start: Array,
    fallback: bool,
    goal: float,
) -> MinimiserResult:
    x = coordinates.inward(start)
    if likelihood.structure.costly_hessian:
        x = newton(_Scored(likelihood), coordinates, x, _SCORED_GOAL, _SCORED_STEPS).x
    minimisation = newton(likelihood, coordinates, x, goal)
    if minimisation.converged or not fallback or not np.isfinite(minimisation.nll.value):
        return minimisation
    if explain_runaway(likelihood, minimisation):
        return minimisation
    again = newton(likelihood, coordinates, minuit(likelihood, coordinates, minimisation.x), goal)
    better = again.nll.value <= minimisation.nll.value + _SAME_NLL * likelihood.unit
    return (
        replace(again, evaluations=minimisation.evaluations + again.evaluations)
        if better
        else minimisation
    )


@dataclass
class Minimum:
    """One distinct minimum of the NLL, with the starts that converged to it."""

    minimisation: MinimiserResult
    #: The starts that led here. 0 is the one given in the file.
    starts: list[int] = field(default_factory=list)
    #: Another minimum has the same NLL, so the data cannot choose between them.
    mirror: bool = False


@dataclass(frozen=True)
class Search:
    """The outcome of minimising from several starts, with the distinct minima that they found."""

    best: MinimiserResult
    minima: list[Minimum]  # deepest first
    minimisations: list[MinimiserResult]  # one for each start
    #: For each start at which the NLL fell without end, by its index, the cause.
    runaways: dict[int, str] = field(default_factory=dict)

    @property
    def ran_away(self) -> bool:
        """Whether even the best minimisation ended where the NLL falls without end."""
        return any(self.minimisations[index] is self.best for index in self.runaways)


def search(
    likelihood: NegativeLogLikelihood,
    starts: Sequence[Array | GuessedStart],
    workers: Workers,
    advance: Callable[[int], None],
    near: Array | None = None,
) -> Search:
    """Minimise from every start, group the results into distinct minima, and choose the best.

    Of equivalent solutions it takes the one on the side of the values `near`, or the usual one.
    """

    def attempt(start: Array | GuessedStart) -> tuple[Any, ...]:
        """Minimise from one start, and return plain data that another process can send back."""
        values = eased(likelihood, start) if isinstance(start, GuessedStart) else start
        minimisation = in_branch(likelihood, minimise(likelihood, values, fallback=False), near)
        cause = explain_runaway(likelihood, minimisation)
        return (
            cause,
            minimisation.coordinates.pairs,
            minimisation.x,
            minimisation.nll,
            minimisation.converged,
            minimisation.evaluations,
        )

    ends = workers.map(attempt, starts, advance)
    minimisations = [
        MinimiserResult(Coordinates(likelihood.parameter_set, pairs), *rest)
        for _, pairs, *rest in ends
    ]
    runaways = {index: cause for index, (cause, *_) in enumerate(ends) if cause}
    same = _SAME_NLL * likelihood.unit

    def deepest() -> int:
        """Return the index of the lowest NLL. Runaways count only if no other NLL is finite."""
        finite = [
            index
            for index, minimisation in enumerate(minimisations)
            if np.isfinite(minimisation.nll.value)
        ]
        regular = [index for index in finite if index not in runaways]
        return min(regular or finite[:1] or [0], key=lambda index: minimisations[index].nll.value)

    while True:
        lowest = deepest()
        if (
            minimisations[lowest].converged
            or lowest in runaways
            or not minimisations[lowest].nll.finite
        ):
            break
        again = minimise(likelihood, minimisations[lowest].values)
        minimisations[lowest] = in_branch(likelihood, again, near)
        if not (cause := explain_runaway(likelihood, minimisations[lowest])):
            break
        runaways[lowest] = cause

    minima: list[Minimum] = []
    for index, minimisation in enumerate(minimisations):
        if minimisation.converged:
            known = next(
                (m for m in minima if equivalent(likelihood, m.minimisation, minimisation)), None
            )
            if known is None:
                minima.append(known := Minimum(minimisation))
            known.starts.append(index)
    for minimum in minima:
        depth = minimum.minimisation.nll.value
        minimum.mirror = (
            len([m for m in minima if abs(m.minimisation.nll.value - depth) < same]) > 1
        )
    # Mirror solutions are ordered by the earliest start that found them, so rounding has no say.
    floor = min((m.minimisation.nll.value for m in minima), default=np.inf)
    minima.sort(
        key=lambda m: floor if m.minimisation.nll.value < floor + same else m.minimisation.nll.value
    )
    # A start that got lower without converging shows that the deepest minimum is not the answer.
    trusted = minima and not minimisations[lowest].nll.value < floor - same
    best = minima[0].minimisation if trusted else minimisations[lowest]
    if trusted and runaways:
        # One negative weight can turn the right minimum into a runaway, and leave only false ones.
        gains = {i: gain_of_other_events(likelihood, minimisations[i], best) for i in runaways}
        if gains[index := max(gains, key=gains.__getitem__)] > _PREFERRED * likelihood.unit:
            best = minimisations[index]
    return Search(best, minima, minimisations, runaways)


def coincide(a: MinimiserResult, b: MinimiserResult, unit: float) -> bool:
    """Tell whether two minimisations ended at the same NLL and the same parameter values."""
    if abs(a.nll.value - b.nll.value) > _SAME_NLL * unit:
        return False
    offset = a.coordinates.difference(a.coordinates.inward(b.values), a.x)
    return bool(abs(offset @ a.nll.hessian @ offset) < _SAME_PLACE**2 * unit)


def equivalent(likelihood: NegativeLogLikelihood, a: MinimiserResult, b: MinimiserResult) -> bool:
    """Tell whether two minimisations found one minimum, perhaps written in two ways.

    They did if each amplitude has the same complex coefficients, apart from a common phase, and all
    other parameters agree. Mirror solutions differ in a coefficient or in another parameter.
    """
    structure, unit = likelihood.structure, likelihood.unit
    if coincide(a, b, unit):
        return True
    if not structure.in_coefficients or abs(a.nll.value - b.nll.value) > _SAME_NLL * unit:
        return False
    box, (curvatures, axes) = a.coordinates, principal_axes(a.nll.hessian)
    tolerated = _SAME_PLACE * axes * np.sqrt(unit / np.maximum(np.abs(curvatures), SINGULAR))
    there = box.inward(b.values)
    apart = np.abs(box.difference(there, a.x)) > np.linalg.norm(tolerated, axis=1)
    if not structure.in_coefficients.issuperset(np.flatnonzero(apart).tolist()):
        return False
    here, other = box.point(a.x), box.plain_point(there)
    for coefficients in structure.amplitudes:
        jets = [as_jet(here[each]) for each in coefficients]
        ours = np.array([jet.value for jet in jets], complex)
        theirs = np.array([other[each] for each in coefficients], complex)
        slopes = np.array([[jet.first.get(i, 0) for i in range(len(a.x))] for jet in jets], complex)
        margins = (
            np.linalg.norm(slopes @ tolerated, axis=1) + _COEFFICIENT_ROUNDING * np.abs(ours).max()
        )
        # The best known coefficients set the common phase.
        turn = np.exp(1j * np.angle(np.vdot(theirs / margins, ours / margins)))
        if (np.abs(ours - turn * theirs) > margins).any():
            return False
    return True

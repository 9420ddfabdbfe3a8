"""Columns that tell a flavour, rightly or with some probability of being wrong."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np

from zemach.autodiff.combinations import dot
from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError, Place
from zemach.parameters.space import ParameterValues, Quantity
from zemach.parameters.specs import Adjustable, Formulated
from zemach.parameters.unknown import certainly, require_within
from zemach.parameters.values import Floating
from zemach.pdfs.base import Binder, Ingredient, ModelSpec
from zemach.pdfs.conjugates import SIGNS
from zemach.phasespace.quadrature import Rule

#: The keys of a calibration, each with its default.
_DEFAULTS = {"mistag": 0.0, "p0": 0.0, "p1": 1.0, "mean": 0.0, "delta_p0": 0.0, "delta_p1": 0.0}


class TaggerSpec(ModelSpec):
    """A flavour tag, for the `tags` of a `decay_time`.

    For the true flavour ξ, it is wrong with the probability
    ω = p0 + ξ Δp0/2 + (p1 + ξ Δp1/2)(η − mean).
    """

    type: Literal["tagger"]
    decision: Formulated
    """The column with its guess of the signal's flavour at t = 0. It is 1 for the particle, −1 for
    the antiparticle, and 0 if there is no guess."""
    mistag: Adjustable | None = None
    """Its own estimate η of the probability that it is wrong, as a column or a value.
    Default: 0."""
    p0: Adjustable | None = None
    """The true probability at η = `mean`. Default: 0."""
    p1: Adjustable | None = None
    """The slope of the true probability in η. Default: 1."""
    mean: Adjustable | None = None
    """The η at which `p0` is given. Default: 0."""
    delta_p0: Adjustable | None = None
    """The p0 of the particle minus that of the antiparticle. Default: 0."""
    delta_p1: Adjustable | None = None
    """The p1 of the particle minus that of the antiparticle. Default: 0."""
    efficiency: Adjustable | None = None
    """The share of the events that get a decision. It matters only for `delta_efficiency`, and to
    generate events without `conditions` that have the decisions. Default: 1."""
    delta_efficiency: Adjustable | None = None
    """The efficiency for the particle minus that for the antiparticle. Default: 0."""

    conditional: ClassVar = True

    def bind(self, binder: Binder, name: str) -> Tagger:
        scope, place = binder.scope, ("models", name)
        values = {
            key: scope.value(f"{name}.{key}") for key in _DEFAULTS if getattr(self, key) is not None
        }
        tagger = Tagger(name, (*place, "decision"), binder.column(self.decision, place, "decision"))
        tagger.calibration, tagger.always, tagger.borrowed = values, False, bool(scope.fitted)
        if isinstance(self.efficiency, Floating) and self.efficiency.constraint is None:
            raise InputError(
                "a fit takes from the data which events are tagged, so it does not measure this. "
                "Give a number.",
                (*place, "efficiency"),
            )
        if self.efficiency is not None:
            tagger.efficiency = binder.plain.value(f"{name}.efficiency")
            start = scope.start(tagger.efficiency)
            require_within(start, 0, 1, "this lies between 0 and 1.", (*place, "efficiency"))
        if self.delta_efficiency is not None:
            tagger.difference = binder.plain.value(f"{name}.delta_efficiency")
            mean, half = scope.start(tagger.efficiency), abs(scope.start(tagger.difference)) / 2
            if certainly(lambda: mean - half <= 0 or mean + half >= 1):
                raise InputError(
                    "this needs an 'efficiency' that leaves both flavours between 0 and 1.",
                    (*place, "delta_efficiency"),
                )
        if not tagger.columns_in_values() and not scope.fitted:
            for omega in tagger.mistags({}, scope.parameter_set.start()).values():
                if omega < 0 or omega > 1:
                    cause = f"it is wrong with a probability of {omega:g}, which is not in [0, 1]."
                    raise InputError(cause, place)
        return tagger


@dataclass(eq=False)
class Tagger(Ingredient):
    """A column whose sign tells a flavour. Without a calibration it is always right.

    Its sign is an observable. Whether it is zero is a condition, which the models are given.
    """

    name: str
    place: Place
    column: str
    calibration: dict[str, Quantity] = field(default_factory=dict)
    #: Whether every event has a sign, as it has for a charge.
    always: bool = True
    efficiency: Quantity = field(default_factory=lambda: Quantity.fixed(1.0))
    #: The efficiency for the particle minus that for the antiparticle, if they differ.
    difference: Quantity | None = None
    #: Whether it is fixed at the result of an earlier fit.
    borrowed: bool = False

    usage: ClassVar = "is a tagger. Name it in the 'tags' of a 'decay_time'"

    @property
    def fired(self) -> str:
        """The name of a hidden column, which is 1 if the event has a decision and else 0."""
        return f"{self.column} != 0"

    @property
    def shift(self) -> str:
        """The name of a hidden column that is added to ω, by which a plot measures ω in bins."""
        return f"shift of {self.name}"

    @property
    def free(self) -> frozenset[int]:
        """The indices of the free parameters that change it."""
        efficiencies = [self.efficiency, self.difference] if self.difference else []
        return frozenset().union(*(q.free for q in (*self.calibration.values(), *efficiencies)))

    def columns_in_values(self) -> frozenset[str]:
        return frozenset().union(*(each.given for each in self.calibration.values()))

    @property
    def given(self) -> frozenset[str]:
        """The columns that it is conditional on, the hidden one too."""
        return self.columns_in_values().union(() if self.always else [self.fired])

    def _values(self, events: Mapping[str, Array], point: ParameterValues) -> dict[str, Numeric]:
        given = point.given({name: events[name] for name in self.columns_in_values()})
        return _DEFAULTS | {key: given[quantity] for key, quantity in self.calibration.items()}

    def estimate(self, events: Mapping[str, Array], point: ParameterValues) -> Numeric:
        """Return η, which is its own estimate of the probability that it is wrong."""
        return self._values(events, point)["mistag"]

    def _mistag_terms(self, events: Mapping[str, Array], point: ParameterValues) -> list[Numeric]:
        """Return the mean ω of the two flavours, and half of their difference."""
        p = self._values(events, point)
        offset = p["mistag"] - p["mean"]
        mean = p["p0"] + p["p1"] * offset
        half = dot([p["delta_p0"] / 2, p["delta_p1"] / 2], [1.0, offset])
        return [mean + events[self.shift] if self.shift in events else mean, half]

    def mistags(self, events: Mapping[str, Array], point: ParameterValues) -> dict[int, Numeric]:
        """Return ω for each true flavour, and under 0 their mean."""
        mean, half = self._mistag_terms(events, point)
        return {0: mean, 1: mean + half, -1: mean - half}

    def efficiencies(self, events: Mapping[str, Array], point: ParameterValues) -> list[Numeric]:
        """Return for both flavours how much likelier than on average it fires, or does not."""
        if self.difference is None:
            return [1.0, 1.0]
        mean, fired = point[self.efficiency], events[self.fired]
        change = point[self.difference] / 2 * (fired / mean - (1 - fired) / (1 - mean))
        return [1 + flavour * change for flavour in SIGNS]

    def probabilities(self, events: Mapping[str, Array], point: ParameterValues) -> list[Numeric]:
        """Return for both flavours the probability of each event's decision, given if it fired."""
        decision, (mean, half) = events[self.column], self._mistag_terms(events, point)
        shared, signed = dot([half], [decision]), decision * (0.5 - mean)
        even = (1 - np.abs(decision) / 2) - shared
        found = [even + signed, even - signed]
        if self.difference is None:
            return found
        return [a * b for a, b in zip(found, self.efficiencies(events, point), strict=True)]

    def drawn(
        self,
        flavours: Array,
        events: Mapping[str, Array],
        point: ParameterValues,
        rng: np.random.Generator,
    ) -> Array:
        """Draw a decision for each of these true flavours."""
        omega = self.mistags(events, point)
        fired = np.ones(len(flavours)) if self.always else events[self.fired]
        own = np.where(flavours > 0, omega[1], omega[-1]) * fired
        if not ((own >= 0) & (own <= 1)).all():
            raise InputError(
                f"events cannot be generated, as '{self.name}' is wrong with a probability from "
                f"{own.min():.3g} to {own.max():.3g}. It must stay between 0 and 1.",
                self.place[:2],
            )
        return np.where(rng.random(len(flavours)) < own, -flavours, flavours) * fired + 0.0


def with_efficiencies(
    rows: Rule | None, taggers: Sequence[Tagger], point: ParameterValues
) -> Rule | None:
    """Return the rows of conditions with the hidden column of each tagger that they lack.

    Each row then stands twice, weighted by the tagger's efficiency and by the rest.
    """
    for tagger in (each for each in taggers if not each.always):
        columns, weights = rows or Rule({}, np.ones(1))
        if tagger.fired not in columns:
            shares = np.array([1 - (efficiency := point[tagger.efficiency]), efficiency])
            twice = {name: np.tile(column, 2) for name, column in columns.items()}
            twice[tagger.fired] = np.repeat([0.0, 1.0], len(weights))
            rows = Rule(twice, np.outer(shares, weights).ravel())
            rows = rows.part(rows.weights != 0)
    return rows

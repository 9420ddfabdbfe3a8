"""The terms of an amplitude that each have one resonance, whose lineshape can be tabulated."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np

from zemach.amplitudes.fractions import NamedTerms
from zemach.amplitudes.lineshapes.base import Knot, Lineshape
from zemach.amplitudes.shared_work import EventKinematics, SquaredMasses
from zemach.core.arrays import Array, Numeric, length
from zemach.parameters.space import Coefficient, ParameterValues, Quantity

#: A peak is narrow if its mass times its width is below this share of the range of s.
_NARROW = 1 / 200


@dataclass(frozen=True, eq=False)
class Term(ABC):
    """A sum of products of spin factors with functions of one resonance's squared mass, s.

    The sum runs over the ways to assign identical particles to the resonance. Free parameters enter
    only the functions of s, so that those can be tabulated.
    """

    #: Its label in the file. All pieces of one K-matrix or of one wave have the same label.
    name: str
    #: The label of its group, or its own name if it is in no group.
    wave: str
    coefficient: Coefficient
    line: Lineshape
    #: Whether `normalise` applies to it.
    scalable: bool
    #: The factors of its coefficient, if it is a knot of a wave that is scaled to unit integral.
    knot: Knot | None
    #: All that decides its shape, other than the values of its `inputs`, as text.
    definition: str

    @property
    @abstractmethod
    def inputs(self) -> tuple[Quantity, ...]:
        """The values, fixed or floating, that the term's shape depends on."""

    @cached_property
    def free(self) -> frozenset[int]:
        """The indices of the free parameters that change the term's shape."""
        return frozenset().union(*(each.free for each in self.inputs))

    def defined_at(self, point: ParameterValues) -> str:
        """Return the whole definition of its shape at these plain values, for a cache's key."""
        values = [(complex(point[each]), bool(each.free)) for each in self.inputs]
        return f"{self.definition}{values}"

    @property
    @abstractmethod
    def mass_columns(self) -> list[str]:
        """The name of the column that holds s, for each assignment. A constant term has none."""

    @property
    @abstractmethod
    def limits(self) -> tuple[float, float]:
        """The least and the greatest s, in GeV²."""

    @abstractmethod
    def spin_factors(self, events: EventKinematics) -> list[tuple[SquaredMasses, list[Numeric]]]:
        """Return for each assignment its s, and the spin factor of each function in `radial`.

        The arrays have the shape (events,), and s is in GeV².
        """

    @abstractmethod
    def radial(self, masses: SquaredMasses, point: ParameterValues) -> list[Numeric]:
        """Return the term's functions of s: the lineshape times the form factors.

        Most terms have one such function.
        """

    @abstractmethod
    def exchanged(self, order: tuple[int, ...]) -> Term:
        """Return the term with daughter i replaced by `order[i - 1]`, which has the same mass."""

    def values(self, events: EventKinematics, point: ParameterValues) -> Numeric:
        """Return the term without its coefficient, as (events,), straight from the formulas.

        The values may be real, and other terms may share them, so never change them.
        """
        products = self._products(events, point)
        return reduce(add, products) if products else np.ones(length(events.columns))

    def _products(self, events: EventKinematics, point: ParameterValues) -> list[Numeric]:
        """Return the products of spin factors and functions of s whose sum is the term."""
        return [
            radial * angular
            for masses, factors in self.spin_factors(events)
            for angular, radial in zip(factors, self.radial(masses, point), strict=True)
        ]

    def sharp_changes(self, point: ParameterValues) -> list[float]:
        """Return the values of s, in GeV², that an integral must treat as jumps.

        Those are the steps, and the narrow peaks without tails. Where such a peak meets the edge of
        the phase space, nothing nearby shows an adaptive rule that the integrand changes.
        """
        found = list(self.line.steps)
        for centre, width in () if self.line.long_tails else self.line.peaks:
            mass, (low, high) = point[centre], self.limits
            if (step := abs(mass * point[width])) < _NARROW * (high - low):
                found += [mass * mass + widths * step for widths in (-6, 0, 6)]
        return found

    def landmarks(self, point: ParameterValues, rounded: bool = False) -> Array:
        """Return the values of s, in GeV², at which a table or an integral should be divided.

        They are the cusps, the steps, and points on both sides of each narrow peak, at distances
        that grow by factors of four. With `rounded`, a floating peak has the same ones at nearby
        parameter values, so that refits can share what is worked out on those panels.
        """
        low, high = self.limits
        found = [*self.line.cusps, *self.line.steps]
        own = [(self.line.pole, self.line.width)] if self.line.width else []
        for centre, width in (*own, *self.line.peaks):
            mass = point[centre]
            pole, step = mass * mass, max(abs(mass * point[width]), 1e-12)
            if rounded and (centre.free or width.free):
                step = 2.0 ** np.round(np.log2(step))
                pole = step * np.round(pole / step)
            while step < (high - low) / 16:
                found += [pole - step, pole, pole + step]
                step *= 4
        return np.array(found)


@dataclass(eq=False)
class TermSet(NamedTerms[Term]):
    """The terms of a model in which each term has one resonance."""

    #: Whether each term is scaled to unit integral before its coefficient applies.
    normalise: bool

"""Fit fractions, interference terms and CP asymmetries, for any kind of decay."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from zemach.amplitudes.argand import wave_curve
from zemach.amplitudes.lineshapes.model_independent import Basis
from zemach.core.arrays import Array
from zemach.core.errors import Place
from zemach.expressions.parsing import name as variable
from zemach.parameters.kinds import ResultKind
from zemach.parameters.space import Coefficient, Estimate, ParameterValues, Quantity
from zemach.parameters.specs import joined
from zemach.pdfs.results import ComputesResults, Linearised, ReportsResults
from zemach.phasespace.base import PhaseSpace


class CoherentTerm(Protocol):
    """A part of an amplitude with one coefficient. Several may have the same labels."""

    @property
    def name(self) -> str:
        """The label of its term in the file."""

    @property
    def wave(self) -> str:
        """The label of its group, or its own name if it is in no group."""

    @property
    def coefficient(self) -> Coefficient:
        """The complex number that multiplies it."""

    @property
    def free(self) -> frozenset[int]:
        """The indices of the free parameters that change its shape."""


T = TypeVar("T", bound=CoherentTerm)


@dataclass(eq=False)
class NamedTerms(ReportsResults, Generic[T]):
    """The terms of one model, bound to a fit's parameters."""

    name: str
    place: Place
    phase_space: PhaseSpace = field()  # This removes the default that other shapes have.
    terms: list[T]
    borrowed: str = field()
    #: The basis functions of each model-independent wave, by the label of its term or state.
    waves: dict[str, Basis]

    def __post_init__(self) -> None:
        self.coordinates = tuple(map(variable, self.phase_space.columns))

    @property
    def groups(self) -> list[str]:
        """The labels of each group of terms, and of each term that is in no group."""
        return list(dict.fromkeys(term.wave for term in self.terms))

    @property
    def grouped(self) -> list[str]:
        """The labels of the terms that are part of a group."""
        groups = self.groups
        return list(dict.fromkeys(term.name for term in self.terms if term.name not in groups))

    @property
    def violating(self) -> list[str]:
        """The labels of the groups and terms whose coefficients violate CP."""
        own = [(t.wave, t.name) for t in self.terms if t.coefficient.violating]
        return list(dict.fromkeys(label for labels in own for label in labels))

    def results(self) -> dict[str, ResultKind]:
        labels, pairs = (*self.groups, *self.grouped), combinations(self.groups, 2)
        return {
            **{f"{self.name}.{label}.fraction": ResultKind.FIT_FRACTION for label in labels},
            f"{self.name}.fraction_sum": ResultKind.FRACTION_SUM,
            **{f"{self.name}.{a}.{b}.interference": ResultKind.INTERFERENCE for a, b in pairs},
        }

    def cp_results(self) -> dict[str, ResultKind]:
        names = [joined(self.name, label, "a_cp") for label in (*self.violating, "")]
        return self.results() | dict.fromkeys(names, ResultKind.CP_ASYMMETRY)

    @property
    def violates_cp(self) -> bool:
        return bool(self.violating)

    @property
    def parts(self) -> list[str]:
        return [f"{self.name}.{group}" for group in self.groups]

    @property
    def coefficients(self) -> list[Quantity]:
        return [term.coefficient.whole for term in self.terms]

    @property
    def shape_parameters(self) -> frozenset[int]:
        return frozenset().union(*(term.free for term in self.terms))

    def free_waves(self, values: Mapping[str, Estimate]) -> list[str]:
        floating = [name for name, each in values.items() if each.shifts]
        return [w for w in self.waves if any(f"{self.name}.{w}.values." in n for n in floating)]

    def wave_curves(self, values: Mapping[str, Estimate], prefix: str) -> dict[str, Any]:
        named = {joined(prefix, self.name, label): basis for label, basis in self.waves.items()}
        return {name: wave_curve(basis, values, name) for name, basis in named.items()}


def members(labels: Sequence[str], terms: Sequence[CoherentTerm]) -> Array:
    """Return 1 where a term has a label as its name or its group, as (labels, terms)."""
    return np.array([[label in (t.name, t.wave) for t in terms] for label in labels], float)


def free_knots(knots: Sequence[Coefficient]) -> list[Array]:
    """Return a list with the indices of a wave's real and imaginary parts, as (2, knots).

    Only knots with both parts free count. The list is empty unless there are more than two.
    """
    indices = [[part.index for part in knot.parts] for knot in knots if not knot.polar]
    free = [pair for pair in indices if None not in pair]
    return [np.array(free).T] if len(free) > 2 else []


def _ratio(a: Array, b: Array) -> Linearised:
    """Divide two numbers, each of which is followed by its gradient."""
    return Linearised(a[0] / b[0], (a[1:] - a[0] / b[0] * b[1:]) / b[0])


class FitFractions(ComputesResults):
    """A placed amplitude, whose results are ratios of integrals over the whole phase space."""

    model: NamedTerms[Any]

    @abstractmethod
    def _rates(self, point: ParameterValues) -> tuple[Array, Array]:
        """Return the numerator and the denominator of each of the model's `results`.

        Each row is a value followed by its gradient: the shapes are (results, 1 + parameters). The
        first denominator is the integral of the whole intensity.
        """

    def results(self, point: ParameterValues) -> dict[str, Linearised]:
        return dict(zip(self.model.results(), map(_ratio, *self._rates(point)), strict=True))

    def cp_results(self, conjugate: FitFractions, point: ParameterValues) -> dict[str, Linearised]:
        (own, below), (turned, others) = self._rates(point), conjugate._rates(point)
        labels = [*self.model.groups, *self.model.grouped]
        pairs = [(own[row], turned[row]) for row in map(labels.index, self.model.violating)]
        found = list(map(_ratio, own + turned, below + others))
        found += [_ratio(b - a, a + b) for a, b in (*pairs, (below[0], others[0]))]
        return dict(zip(self.model.cp_results(), found, strict=True))

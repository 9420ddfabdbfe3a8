"""The free parameters of a fit, and the quantities computed from them."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import Jet, value_of
from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError, Place, listed
from zemach.parameters.constraints import ConstraintForm, Constraints
from zemach.parameters.kinds import ResultKind
from zemach.parameters.unknown import certainly

T = TypeVar("T")


@dataclass(frozen=True)
class Estimate:
    """The value of a result, with its statistical and systematic errors by source.

    `shifts` is its response to each independent statistical error, grouped by the fit or input that
    those come from. The covariance of two results is the dot product of their shifts. Steps and the
    output get results in that form, even if the sources share events: see `Decorrelation`.
    """

    value: float
    shifts: Mapping[str, Sequence[float]] | None = None
    #: The shifts from each source of systematic uncertainty. Most sources have just one.
    syst: Mapping[str, Sequence[float]] = field(default_factory=dict)
    interval: Sequence[float] | None = None
    kind: ResultKind = ResultKind.VALUE

    @property
    def stat(self) -> float | None:
        """The statistical error, which is the shifts added in quadrature. None without shifts."""
        if self.shifts is None:
            return None
        return math.hypot(*(shift for group in self.shifts.values() for shift in group))


def input_source(name: str) -> str:
    """Return what an input is called among the sources of a statistical error."""
    return f"input {name}"


def syst_covariance(estimates: Sequence[Estimate]) -> Array:
    """Return the systematic covariance matrix of some results, of shape (results, results)."""
    covariance = np.zeros((len(estimates),) * 2)
    for source in dict.fromkeys(source for estimate in estimates for source in estimate.syst):
        rows = [estimate.syst.get(source, ()) for estimate in estimates]
        moves = np.array([[*row, *[0] * (max(map(len, rows)) - len(row))] for row in rows])
        covariance += moves @ moves.T
    return covariance


def column_slices(widths: Mapping[str, int]) -> dict[str, slice]:
    """Return where each source's columns are, when sources of these widths stand side by side."""
    ends = list(accumulate(widths.values(), initial=0))
    return {source: slice(*ends[i : i + 2]) for i, source in enumerate(widths)}


def stacked(estimates: Sequence[Estimate]) -> tuple[Array, dict[str, slice]]:
    """Return the shifts of several results as the rows of one matrix, and each source's columns."""
    widths = {s: len(group) for each in estimates for s, group in (each.shifts or {}).items()}
    columns, matrix = column_slices(widths), np.zeros((len(estimates), sum(widths.values())))
    for row, estimate in zip(matrix, estimates, strict=True):
        for source, group in (estimate.shifts or {}).items():
            row[columns[source]] = group
    return matrix, columns


@dataclass(frozen=True, eq=False)
class Quantity:
    """A number that may depend on free parameters."""

    compute: Callable[[ParameterValues], Numeric]
    free: frozenset[int] = frozenset()
    index: int | None = None  # set where it is nothing but one free parameter
    #: The columns that it depends on. It then has a value only where `ParameterValues` has those.
    given: frozenset[str] = frozenset()
    #: Whether it depends on a value that only one category has.
    of_category: bool = False

    @classmethod
    def of(cls, compute: Callable[[ParameterValues], Numeric], *parts: Quantity) -> Quantity:
        """Return a quantity that is computed from these others."""
        return cls(
            compute,
            frozenset().union(*(part.free for part in parts)),
            given=frozenset().union(*(part.given for part in parts)),
            of_category=any(part.of_category for part in parts),
        )

    @classmethod
    def fixed(cls, value: complex) -> Quantity:
        """Return a quantity that has this value whatever the parameters are."""
        scalar = np.asarray(value + 0.0)[()]
        return cls(lambda _: scalar)


def sum_of(parts: Sequence[Quantity]) -> Quantity:
    """Return the quantity that is the sum of these."""
    return Quantity.of(lambda point: sum(point[part] for part in parts), *parts)


def ratio_of(above: Quantity, below: Quantity) -> Quantity:
    """Return the quantity that is one divided by another."""
    return Quantity.of(lambda point: point[above] / point[below], above, below)


class PerEventValue(NamedTuple):
    """A quantity that depends on columns, its place in the file, and its allowed range."""

    quantity: Quantity
    place: Place
    low: float
    high: float = np.inf


class Reported(NamedTuple):
    """A quantity that a fit gives as one of its results."""

    quantity: Quantity
    kind: ResultKind


@dataclass(frozen=True)
class Coefficient:
    """A complex number, and the magnitude and phase, or real and imaginary part, that make it."""

    whole: Quantity
    polar: bool
    parts: tuple[Quantity, Quantity]
    #: Whether it differs between a decay and its conjugate.
    violating: bool = False

    def move(self, values: Array, target: complex) -> None:
        """Set those of its parts that are free parameters, in `values`, to match `target`."""
        wanted = (abs(target), np.angle(target)) if self.polar else (target.real, target.imag)
        for part, value in zip(self.parts, wanted, strict=True):
            if part.index is not None:
                values[part.index] = value


class Equivalence(NamedTuple):
    """A change of some values that leaves a model the same, and which of the two is reported."""

    #: The usual solution has this quantity within π/2 of `centre` if it is `periodic`, and else
    #: with the sign of `centre`.
    decisive: Quantity
    centre: float
    periodic: bool
    #: Each quantity is multiplied by the first number, and the second is added.
    changes: tuple[tuple[Quantity, float, float], ...]
    #: The other solution and the usual one in words, if a fit should name them.
    other: str = ""
    convention: str = ""


class ParameterValues:
    """Values of the free parameters: plain numbers, or jets in `size` coordinates.

    `direct` holds complex coefficients, by the indices of their magnitude and phase, that are
    given in Cartesian form. Zero is an ordinary point for those.
    """

    def __init__(
        self,
        values: Sequence[Numeric] | Array,
        size: int = 0,
        direct: dict[tuple[int, int], Numeric] | None = None,
        integral_factors: Mapping[object, float] | None = None,
    ) -> None:
        self.values, self.size, self.direct = values, size, direct or {}
        #: Factors by which the integrals of some densities are taken as larger than they are.
        self.integral_factors: Mapping[object, float] = integral_factors or {}
        #: The columns that quantities may depend on: one value each, or one for each event.
        self.columns: Mapping[str, Numeric] = {}
        self._known: dict[Hashable, Any] = {}

    def __getitem__(self, quantity: Quantity) -> Numeric:
        if quantity not in self._known:
            self._known[quantity] = quantity.compute(self)
        return self._known[quantity]

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return what `compute` gives, and keep it under `key` for other users of these values."""
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    @contextmanager
    def scratch(
        self, integral_factors: Mapping[object, float] | None = None
    ) -> Iterator[ParameterValues]:
        """Yield a copy of the values whose cache is emptied when the block ends.

        Cached work refers back to the values, so arrays of events would otherwise stay in memory
        until the garbage collector runs.
        """
        own = ParameterValues(
            self.values, self.size, self.direct, integral_factors or self.integral_factors
        )
        try:
            yield own
        finally:
            own._known.clear()

    def given(self, columns: Mapping[str, Numeric]) -> ParameterValues:
        """Return the same values for events that have these columns."""
        if not columns:
            return self
        own = ParameterValues(self.values, self.size, self.direct, self.integral_factors)
        own.columns = columns
        return own

    def plain(self) -> ParameterValues:
        """Return the same values without their derivatives."""
        return ParameterValues([value_of(each) for each in self.values]).given(self.columns)

    def expand(self, quantity: Quantity) -> Expansion:
        """Return a real quantity's value with its dense gradient and Hessian."""
        return Expansion.of(self[quantity], self.size)


def with_derivatives(
    values: Sequence[Numeric] | Array, direct: dict[tuple[int, int], Numeric] | None = None
) -> ParameterValues:
    """Return the point at which each parameter is a variable. Its values may be of any kind."""
    variables = [Jet(x, {i: 1.0}, {}) for i, x in enumerate(values)]
    return ParameterValues(variables, len(values), direct)


@dataclass
class Parameter:
    """A free parameter of a fit, with its start, its limits and its place in the file."""

    name: str
    place: Place
    written: object
    start: float
    low: float = -np.inf  # limits from the file; the fit may end on one
    high: float = np.inf
    physical_limit: float = -np.inf  # where the model stops making sense; only ever approached
    max_step: float = np.inf  # the longest step over which the likelihood keeps its shape
    #: What it is used as: "shape", "phase", "coefficient", or a polar pair of indices.
    roles: set[object] = field(default_factory=set)

    def allows(self, value: float) -> bool:
        """Tell whether the value is known to be within its limits."""
        return certainly(lambda: self.low <= value <= self.high and value > self.physical_limit)


class ParameterSet:
    """The parameters, constraints and named quantities that are collected as models are bound."""

    def __init__(self) -> None:
        self.free: list[Parameter] = []
        self.constrained: dict[int, Estimate] = {}
        #: The form of each constraint that is not Gaussian.
        self.forms: dict[int, ConstraintForm] = {}
        self.bound: dict[str, Quantity] = {}
        self.reported: dict[str, Reported] = {}
        #: Each name that is no parameter and so is taken as a column, with where it first stands.
        self.columns: dict[str, Place] = {}
        #: Each constant in a value or a variable of a model, with where it first stands.
        self.constants: dict[str, Place] = {}
        #: The values that depend on columns, with the range in which each must stay.
        self.per_event: list[PerEventValue] = []
        self.equivalences: list[Equivalence] = []
        #: The free parameters of phases and complex numbers that no amplitude has as a coefficient.
        self.outside_amplitudes: set[int] = set()

    def add(self, parameter: Parameter) -> Quantity:
        """Append a free parameter, and return the quantity that stands for its value."""
        index = len(self.free)
        self.free.append(parameter)
        return Quantity(lambda point: point.values[index], frozenset({index}), index)

    def start(self) -> ParameterValues:
        """Return the starting values of the free parameters, without derivatives."""
        return ParameterValues(np.array([parameter.start for parameter in self.free]))

    def placed(self, values: Mapping[str, float]) -> Array:
        """Return values given by name as an array of shape (parameters,).

        A parameter whose value is missing or outside its limits gets its start.
        """
        given = [values.get(p.name, np.nan) for p in self.free]
        pairs = zip(self.free, given, strict=True)
        return np.array([x if p.allows(x) else p.start for p, x in pairs])

    def use(self, quantity: Quantity, role: object) -> None:
        """Record that every free parameter of the quantity has this role: see `Parameter.roles`."""
        for index in quantity.free:
            self.free[index].roles.add(role)

    def _unconstrained(self) -> set[int]:
        return set(range(len(self.free))) - set(self.constrained)

    def polar_pairs(self) -> list[tuple[int, int]]:
        """Return the indices of magnitudes and phases that matter only as one complex number."""
        loose = self._unconstrained()
        pairs = {role for p in self.free for role in p.roles if isinstance(role, tuple)}
        return sorted(
            pair for pair in pairs if all(i in loose and self.free[i].roles == {pair} for i in pair)
        )

    def periodic(self) -> Array:
        """Return for each parameter whether it is a phase and nothing else."""
        return np.array(
            [
                bool(p.roles)
                and all(r == "phase" or (isinstance(r, tuple) and r[1] == i) for r in p.roles)
                for i, p in enumerate(self.free)
            ],
            dtype=bool,
        )

    def coefficients_only(self) -> list[int]:
        """Return the indices of unconstrained parameters that enter only complex coefficients."""
        return sorted(i for i in self._unconstrained() if "shape" not in self.free[i].roles)

    def constraints(self) -> Constraints:
        """Return all constraints together. Refuse any that are fully correlated."""
        indices, estimates = list(self.constrained), list(self.constrained.values())
        shifts, sources = stacked(estimates)
        scale = np.linalg.norm(shifts, axis=1)
        correlation = shifts @ shifts.T / np.outer(scale, scale)
        strengths, directions = np.linalg.eigh(correlation)
        if (strengths < 1e-10).any():
            involved = [self.free[i] for i in np.array(indices)[np.abs(directions[:, 0]) > 1e-3]]
            raise InputError(
                f"the constraints on {listed(p.name for p in involved)} are fully correlated, so "
                "they say the same thing twice. Constrain fewer, and express the rest by those.",
                involved[-1].place,
            )
        centres = np.array([estimate.value for estimate in estimates])
        precision = np.linalg.inv(correlation) / np.outer(scale, scale)
        forms = [self.forms.get(index, ConstraintForm()) for index in indices]
        return Constraints(
            *(np.array(indices, dtype=int), centres, shifts, sources, precision),
            origins=centres,
            skews=np.array([form.skew for form in forms]),
            counted=np.array([form.counted for form in forms], dtype=bool),
            periodic=self.periodic()[indices],
        )

"""The free parameters of a fit, and the quantities computed from them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError, Place
from zemach.core.expansion import Expansion


@dataclass(frozen=True)
class Estimate:
    """A result. `shifts` is its response to each independent statistical error of its fit, so
    that the covariance of two results of one fit is the dot product of their shifts."""

    value: float
    shifts: tuple[float, ...] | None = None

    @property
    def stat(self) -> float | None:
        return None if self.shifts is None else float(np.linalg.norm(self.shifts))


@dataclass(frozen=True, eq=False)
class Quantity:
    """A number that may depend on free parameters."""

    compute: Callable[[Point], Numeric]
    free: frozenset[int] = frozenset()
    index: int | None = None  # set where it is nothing but one free parameter

    @classmethod
    def fixed(cls, value: complex) -> Quantity:
        scalar = np.asarray(value + 0.0)[()]
        return cls(lambda _: scalar)


@dataclass(frozen=True)
class Coefficient:
    """A complex number, and the magnitude and phase, or real and imaginary part, that make it."""

    whole: Quantity
    polar: bool
    parts: tuple[Quantity, Quantity]

    def move(self, values: Array, target: complex) -> None:
        """Set those of its parts that are free parameters, in `values`, to match `target`."""
        wanted = (abs(target), np.angle(target)) if self.polar else (target.real, target.imag)
        for part, value in zip(self.parts, wanted, strict=True):
            if part.index is not None:
                values[part.index] = value


class Point:
    """Values of the free parameters: plain numbers, or jets in `size` coordinates.

    `direct` holds complex coefficients, by the indices of their magnitude and phase, that are
    given in Cartesian form. Zero is an ordinary point for those.
    """

    def __init__(
        self,
        values: Sequence[Numeric] | Array,
        size: int = 0,
        direct: dict[tuple[int, int], Numeric] | None = None,
    ) -> None:
        self.values, self.size, self.direct = values, size, direct or {}
        self._known: dict[Quantity, Numeric] = {}

    def __getitem__(self, quantity: Quantity) -> Numeric:
        if quantity not in self._known:
            self._known[quantity] = quantity.compute(self)
        return self._known[quantity]

    def expand(self, quantity: Quantity) -> Expansion:
        return Expansion.of(self[quantity], self.size)


@dataclass
class Free:
    name: str
    place: Place
    start: float
    low: float = -np.inf  # limits from the file; the fit may end on one
    high: float = np.inf
    floor: float = -np.inf  # where the model stops making sense; only ever approached
    reach: float = np.inf  # the longest step over which the likelihood keeps its shape
    #: What it is used as: "shape", "phase", "coefficient", or a polar pair of indices.
    roles: set[object] = field(default_factory=set)


@dataclass(frozen=True)
class Constraint:
    """A Gaussian constraint. Those that come from one fit's results are correlated."""

    index: int
    estimate: Estimate
    source: str


class Space:
    """Collects the parameters, constraints and named quantities while models are bound."""

    def __init__(self) -> None:
        self.free: list[Free] = []
        self.constraints: list[Constraint] = []
        self.bound: dict[str, Quantity] = {}
        self.reported: dict[str, Quantity] = {}

    def add(self, parameter: Free) -> Quantity:
        index = len(self.free)
        self.free.append(parameter)
        return Quantity(lambda point: point.values[index], frozenset({index}), index)

    def start(self) -> Point:
        return Point(np.array([parameter.start for parameter in self.free]))

    def use(self, quantity: Quantity, role: object) -> None:
        for index in quantity.free:
            self.free[index].roles.add(role)

    def _unconstrained(self) -> set[int]:
        return set(range(len(self.free))) - {c.index for c in self.constraints}

    def polar_pairs(self) -> list[tuple[int, int]]:
        """Magnitudes and phases that matter only through the complex number they make."""
        loose = self._unconstrained()
        pairs = {role for p in self.free for role in p.roles if isinstance(role, tuple)}
        return sorted(
            pair for pair in pairs if all(i in loose and self.free[i].roles == {pair} for i in pair)
        )

    def periodic(self) -> Array:
        """For each parameter, whether it is a phase and nothing else."""
        return np.array(
            [
                bool(p.roles)
                and all(r == "phase" or (isinstance(r, tuple) and r[1] == i) for r in p.roles)
                for i, p in enumerate(self.free)
            ],
            dtype=bool,
        )

    def coefficients_only(self) -> list[int]:
        """The unconstrained parameters that enter through complex coefficients alone."""
        return sorted(i for i in self._unconstrained() if "shape" not in self.free[i].roles)

    def constraint_blocks(self) -> list[tuple[Array, Array, Array]]:
        """Indices, centres and inverse covariance of each independent group of constraints."""
        groups = defaultdict(list)
        for constraint in self.constraints:
            groups[constraint.source].append(constraint)
        blocks = []
        for source, group in groups.items():
            shifts = np.array([c.estimate.shifts for c in group])
            scale = np.linalg.norm(shifts, axis=1)
            correlation = shifts @ shifts.T / np.outer(scale, scale)
            if np.linalg.eigvalsh(correlation)[0] < 1e-10:
                raise InputError(
                    f"the constraints taken from '{source}' are fully correlated, so they say the "
                    "same thing twice. Constrain one parameter, and express the others through it.",
                    self.free[group[-1].index].place,
                )
            indices = np.array([c.index for c in group])
            centres = np.array([c.estimate.value for c in group])
            blocks.append((indices, centres, np.linalg.inv(correlation) / np.outer(scale, scale)))
        return blocks

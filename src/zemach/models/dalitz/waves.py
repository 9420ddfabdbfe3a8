"""Model-independent partial waves. Each knot is a term with a fixed shape, so they fit fast."""

from __future__ import annotations

from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.core.scope import Scope
from zemach.core.specs import Setting
from zemach.core.values import read_value
from zemach.models.binning import Bins, bound_axis
from zemach.models.dalitz.terms import CoefficientSpec, Couplings, Line, Piece, TermSpec, times
from zemach.physics.kinematics import Channel
from zemach.physics.particles import Species

_MOST_KNOTS = 200
#: In GeV: by so much a first or last knot may miss the end of the plot.
_SLACK = 0.005


class Basis:
    """For each value of a wave, the function of the pair's mass that it multiplies."""

    def __init__(self, masses: Array, smooth: bool, bounded: tuple[bool, bool]) -> None:
        self.masses, self.smooth, self._bounded = masses, smooth, bounded
        #: The last few arrays of s, with their results: the pieces ask for the same ones in turn.
        self._recent: list[tuple[Array, Array]] = []

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_recent": []}

    @cached_property
    def _spline(self) -> Any:
        from scipy.interpolate import CubicSpline

        return CubicSpline(self.masses, np.eye(len(self.masses)), bc_type="natural")

    def at(self, m: Array) -> Array:
        """As (values, masses)."""
        first, last = self.masses[[0, -1]]
        inside = ((m >= first) | (not self._bounded[0])) & ((m <= last) | (not self._bounded[1]))
        if self.smooth:
            return self._spline(m).T * inside
        return np.eye(len(self.masses) - 1)[:, np.searchsorted(self.masses[1:-1], m)] * inside

    def __call__(self, s: Array, row: int) -> Array:
        found = next((result for asked, result in self._recent if asked is s), None)
        if found is None:
            found = np.ascontiguousarray(self.at(np.sqrt(s.ravel())))
            self._recent = [(s, found), *self._recent[:2]]
        return found[row].reshape(s.shape)


class Wave(TermSpec):
    values: Couplings = {}
    """The wave at each knot or in each bin, by number or in a list. The others float."""
    start: Setting = read_value(1.0)
    """The real part that those start from."""
    outside: Literal["refuse", "zero"] = "refuse"
    """If the masses do not span the plot."""

    usual_spin = 0
    smooth: ClassVar[bool]

    @property
    def axis(self) -> Any:
        return getattr(self, "knots" if self.smooth else "bins")

    def from_table(self, species: Species | None, channel: Channel) -> dict[str, Any]:
        count = self.axis if isinstance(self.axis, int) else len(self.axis) - (not self.smooth)
        if species is not None or not 1 + self.smooth <= count <= _MOST_KNOTS:
            raise InputError(f"a wave has no 'resonance', and from 2 to {_MOST_KNOTS} values.")
        numbers = [str(number) for number in range(1, count + 1)]
        if not set(self.values) <= set(numbers):
            raise InputError(f"'values' go by number, from 1 to {count}.")
        start = {"real": {"start": self.start.written}, "imag": {"start": 0}}
        free = [CoefficientSpec.model_validate(start) for _ in numbers]
        return {"values": dict(zip(numbers, free, strict=True)) | self.values}

    def basis(self, scope: Scope, name: str, channel: Channel) -> Basis:
        place = (*scope.place(f"{name}.start")[:-1], "knots" if self.smooth else "bins")
        (low, high), masses = np.sqrt(channel.limits), bound_axis(self.axis, scope, place)
        if isinstance(masses, int):
            return Basis(
                np.linspace(low, high, masses + (not self.smooth)), self.smooth, (False, False)
            )
        short = bool(masses[0] > low + _SLACK), bool(masses[-1] < high - _SLACK)
        span = f"the pair's mass runs from {low:.4f} to {high:.4f} GeV"
        if masses[1] <= low or masses[-2] >= high:
            raise InputError(f"{span}, so some of these lie beyond it and cannot be fitted.", place)
        if any(short) and self.outside == "refuse":
            raise InputError(f"{span}. Span that, or write 'outside: zero'.", place)
        return Basis(masses, self.smooth, short)

    def pieces(self, scope: Scope, name: str, channel: Channel) -> list[Piece]:
        basis = self.basis(scope, name, channel)
        overall = self.coefficient(scope, name) if self.given else None

        def piece(row: int, number: str, spec: CoefficientSpec) -> Piece:
            own = times(spec.coefficient(scope, f"{name}.values.{number}"), overall)
            steps = tuple((basis.masses**2).tolist()) if row == 0 else ()
            line = Line.poleless(channel, lambda s, *_: basis(s, row), frozenset(), steps=steps)
            return Piece(own, line, scalable=False)

        return [piece(row, *each) for row, each in enumerate(self.values.items())]


class Spline(Wave):
    """Natural cubic splines in the pair's mass, through the real and the imaginary parts"""

    lineshape: Literal["spline"]
    knots: Bins
    """Their masses, or how many to space evenly from end to end."""

    smooth = True


class Binned(Wave):
    """A complex constant in each bin of the pair's mass"""

    lineshape: Literal["binned"]
    bins: Bins
    """Their edges, or a number of equal ones."""

    smooth = False

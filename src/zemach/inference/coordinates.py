"""The variables that the minimiser moves."""

from collections.abc import Sequence

import numpy as np

from zemach.autodiff.jets import Jet
from zemach.core.arrays import Array, wrap
from zemach.parameters.space import ParameterSet, ParameterValues, with_derivatives

#: The equivalent forms of a magnitude and a phase, best first, as (forms, 1): the sign of the
#: magnitude, and the whole turns of 2π that are added to the phase.
_SIGNS, _TURNS = np.repeat([1, -1], 5)[:, None], np.tile([0, 1, -1, 2, -2], 2)[:, None]


class Coordinates:
    """The minimiser's variables: the free parameters, with some polar pairs made Cartesian.

    Real and imaginary parts take the places of each magnitude and phase in `pairs`. In them the
    likelihood is nearly quadratic, and a magnitude of zero is no obstacle.
    """

    def __init__(self, parameter_set: ParameterSet, pairs: Sequence[tuple[int, int]]) -> None:
        self.parameter_set, self.pairs = parameter_set, list(pairs)
        self._sizes, self._angles = np.array(self.pairs, dtype=int).reshape(-1, 2).T
        self.plain = np.ones(len(parameter_set.free), dtype=bool)
        self.plain[self._sizes] = self.plain[self._angles] = False
        self.limits = np.array([(p.low, p.high) for p in parameter_set.free]).reshape(-1, 2).T
        self.low = np.where(self.plain, self.limits[0], -np.inf)
        self.high = np.where(self.plain, self.limits[1], np.inf)
        self.physical_limit = np.array([p.physical_limit for p in parameter_set.free])
        self.max_step = np.array([p.max_step for p in parameter_set.free])

    def inward(self, values: Array) -> Array:
        """Convert the values of the free parameters to the minimiser's coordinates."""
        x = np.array(values, dtype=float)
        z = x[self._sizes] * np.exp(1j * x[self._angles])
        x[self._sizes], x[self._angles] = z.real, z.imag
        return x

    def outward(self, x: Array) -> Array:
        """Convert the minimiser's coordinates to the values of the free parameters.

        Of the equivalent magnitudes and phases, it takes those nearest to being within limits.
        """
        values = x.copy()
        if self.pairs:
            z = x[self._sizes] + 1j * x[self._angles]
            options = np.array([_SIGNS * abs(z), np.angle(_SIGNS * z) + 2 * np.pi * _TURNS])
            low, high = self.limits[:, np.transpose(self.pairs), None].transpose(0, 1, 3, 2)
            best = abs(options - np.clip(options, low, high)).sum(axis=0).argmin(axis=0)
            values[self._sizes], values[self._angles] = options[:, best, np.arange(len(z))]
        return values

    def point(self, x: Array) -> ParameterValues:
        """Return the parameter values at x, with derivatives with respect to the coordinates.

        The pairs are right only as complex numbers, in `direct`, which is all that a model uses.
        """
        direct = {(i, j): Jet(x[i] + 1j * x[j], {i: 1.0, j: 1j}, {}) for i, j in self.pairs}
        return with_derivatives(x, direct)

    def full_point(self, x: Array) -> ParameterValues:
        """Return `point(x)` with the pairs' magnitudes and phases right too, for reporting them."""
        point, outer = Coordinates.point(self, x), self.outward(x)
        values = list(point.values)
        for i, j in self.pairs:
            with np.errstate(all="ignore"):
                slope = np.log(point.direct[i, j]).first
            values[i] = Jet(outer[i], {k: outer[i] * d.real for k, d in slope.items()}, {})
            values[j] = Jet(outer[j], {k: d.imag for k, d in slope.items()}, {})
        return ParameterValues(values, len(x), point.direct)

    def plain_point(self, x: Array) -> ParameterValues:
        """Return the same parameter values as `point(x)`, but without derivatives."""
        return ParameterValues(x, 0, {(i, j): x[i] + 1j * x[j] for i, j in self.pairs})

    def difference(self, x: Array, y: Array) -> Array:
        """Return x - y, with differences of phases wrapped to at most π in size."""
        return np.where(self.parameter_set.periodic() & self.plain, wrap(x - y), x - y)

"""The variables that the minimiser moves."""

from collections.abc import Sequence

import numpy as np

from zemach.autodiff.jets import Jet
from zemach.core.arrays import Array, wrap
from zemach.parameters.space import ParameterSet, ParameterValues


class Coordinates:
    """The free parameters, but with real and imaginary parts in the places of each magnitude and
    phase in `pairs`. There the likelihood is nearly quadratic, and zero is no obstacle."""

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
        x = np.array(values, dtype=float)
        z = x[self._sizes] * np.exp(1j * x[self._angles])
        x[self._sizes], x[self._angles] = z.real, z.imag
        return x

    def outward(self, x: Array) -> Array:
        """Of the equivalent magnitudes and phases, one that is nearest to being within limits."""
        values, (low, high) = x.copy(), self.limits
        for i, j in self.pairs:
            z = complex(x[i], x[j])
            options = [
                np.array([sign * abs(z), np.angle(sign * z) + 2 * np.pi * turns])
                for sign in (1, -1)
                for turns in (0, 1, -1, 2, -2)
            ]
            both = [i, j]
            values[both] = min(
                options, key=lambda v: abs(v - np.clip(v, low[both], high[both])).sum()
            )
        return values

    def point(self, x: Array) -> ParameterValues:
        """With derivatives. The magnitudes and phases of the pairs enter nothing but `direct`."""
        direct = {(i, j): Jet(x[i] + 1j * x[j], {i: 1.0, j: 1j}, {}) for i, j in self.pairs}
        return ParameterValues(
            [Jet.variable(value, i) for i, value in enumerate(x)], len(x), direct
        )

    def full_point(self, x: Array) -> ParameterValues:
        """The same, with those magnitudes and phases right too, for reporting them."""
        point, outer = Coordinates.point(self, x), self.outward(x)
        values = list(point.values)
        for i, j in self.pairs:
            with np.errstate(all="ignore"):
                slope = np.log(point.direct[i, j]).first
            values[i] = Jet(outer[i], {k: outer[i] * d.real for k, d in slope.items()}, {})
            values[j] = Jet(outer[j], {k: d.imag for k, d in slope.items()}, {})
        return ParameterValues(values, len(x), point.direct)

    def plain_point(self, x: Array) -> ParameterValues:
        return ParameterValues(x, 0, {(i, j): x[i] + 1j * x[j] for i, j in self.pairs})

    def difference(self, x: Array, y: Array) -> Array:
        """x - y, the short way round for phases."""
        return np.where(self.parameter_set.periodic() & self.plain, wrap(x - y), x - y)

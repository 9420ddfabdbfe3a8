"""The addition of spins, and the rotation of spin states. Spins are whole or half-whole floats."""

from functools import cache, lru_cache
from itertools import product
from math import factorial, prod, sqrt
from typing import NamedTuple, TypeAlias

import numpy as np

from zemach.core.arrays import Array, Numeric

#: The helicities of the two daughters of a decay.
Helicities: TypeAlias = tuple[float, float]


def projections(spin: float, massless: bool = False) -> list[float]:
    """Return the projections of a spin, the highest first. Without mass only the outer remain."""
    found = [spin - step for step in range(round(2 * spin) + 1)]
    return [m for m in found if abs(m) == spin] if massless else found


def as_fraction(spin: float) -> str:
    """Return a spin or a helicity as people write it, such as `1` or `-3/2`."""
    return f"{round(2 * spin)}/2" if spin % 1 else f"{round(spin)}"


def _factorials(*numbers: float) -> int:
    return prod(factorial(round(each)) for each in numbers)


@cache
def clebsch_gordan(j1: float, m1: float, j2: float, m2: float, j: float) -> float:
    """Return ⟨j1 m1; j2 m2 | j m1+m2⟩ by Racah's formula, with Condon and Shortley's phases."""
    m = m1 + m2
    triangle = (j1 + j2 - j, j1 - j2 + j, j2 - j1 + j)
    lengths = (j1 + m1, j1 - m1, j2 + m2, j2 - m2, j + m, j - m)
    if any(each < 0 or each % 1 for each in (*triangle, *lengths)):
        return 0.0
    falling, rising = (triangle[0], j1 - m1, j2 + m2), (0, j - j2 + m1, j - j1 - m2)
    series = sum(
        (-1) ** k / _factorials(*(x - k for x in falling), *(x + k for x in rising))
        for k in range(round(-min(rising)), round(min(falling)) + 1)
    )
    size = (2 * j + 1) * _factorials(*triangle, *lengths) / _factorials(j1 + j2 + j + 1)
    return value if abs(value := sqrt(size) * series) > 1e-12 else 0.0


class LSWave(NamedTuple):
    """A state of two particles with the orbital momentum L and the total spin S."""

    orbital: int
    spin: float

    def __str__(self) -> str:
        return f"{{l: {self.orbital}, s: {as_fraction(self.spin)}}}"

    @lru_cache(maxsize=4096)  # noqa: B019
    def helicities(self, j: float, a: float, b: float) -> dict[Helicities, float]:
        """Return its helicity couplings for the spins j → a b, without zeros.

        Their squares add up to 1. Other callers share the mapping, so never change it.
        """
        scale = sqrt((2 * self.orbital + 1) / (2 * j + 1))
        found = {
            (x, y): scale
            * clebsch_gordan(a, x, b, -y, self.spin)
            * clebsch_gordan(self.orbital, 0, self.spin, x - y, j)
            for x, y in product(projections(a), projections(b))
        }
        return {pair: coupling for pair, coupling in found.items() if coupling}


def _sums(a: float, b: float) -> list[float]:
    return [abs(a - b) + step for step in range(round(2 * min(a, b)) + 1)]


def ls_waves(j: float, a: float, b: float) -> list[LSWave]:
    """Return every wave in which the spins a and b make the spin j, the lowest L first."""
    if (j + a + b) % 1:
        return []
    return sorted(LSWave(round(n), s) for s in _sums(a, b) for n in _sums(j, s))


@cache
def _small_d(j: float, m: float, n: float) -> list[tuple[float, int]]:
    """Return the terms of d^j_mn(θ), each as a factor and a power of sin(θ/2).

    The powers of sin(θ/2) and of cos(θ/2) add up to 2j.
    """
    size, apart = sqrt(_factorials(j + m, j - m, j + n, j - n)), round(m - n)
    return [
        (
            (-1) ** (apart + k) * size / _factorials(j + n - k, k, apart + k, j - m - k),
            apart + 2 * k,
        )
        for k in range(max(0, -apart), round(min(j + n, j - m)) + 1)
    ]


class _Powers:
    """The whole powers of an array, each computed once. Negative ones are for phases only."""

    def __init__(self, base: Numeric) -> None:
        self._known = {0: 1.0, 1: base}

    def __getitem__(self, n: int) -> Numeric:
        if n not in self._known:
            self._known[n] = np.conjugate(self[-n]) if n < 0 else self[n - 1] * self[1]
        return self._known[n]


class SpinRotation:
    """A rotation for each event, as the SU(2) matrix whose first column is (u cos, v sin).

    `cos` and `sin` are those of half the polar angle, and u and v are phases. Euler angles would
    lose the sign that a fermion gets in a whole turn.
    """

    def __init__(self, cos: Array, sin: Array, u: Array, v: Array) -> None:
        self.cos, self.sin, self.u, self.v = cos, sin, u, v
        self._powers = [_Powers(each) for each in (cos, sin, u, v.conj())]
        self._known: dict[tuple[float, float, float], Numeric] = {}

    @classmethod
    def with_column(cls, upper: Array, lower: Array) -> "SpinRotation":
        """Return the rotation whose matrix has this first column."""
        sizes = [np.sqrt(z.real**2 + z.imag**2) for z in (upper, lower)]
        u, v = (
            np.where(size > 0, z * (1 / np.maximum(size, 1e-300)), 1)
            for z, size in zip((upper, lower), sizes, strict=True)
        )
        return cls(sizes[0], sizes[1], u, v)

    @property
    def column(self) -> tuple[Array, Array]:
        """The first column of its matrix. The second is (−lower*, upper*)."""
        return self.u * self.cos, self.v * self.sin

    def wigner(self, j: float, m: float, n: float) -> Numeric:
        """Return D^j_mn for each event. Other callers share the array, so never change it."""
        if (j, m, n) not in self._known:
            cos, sin, u, v = self._powers
            terms = [c * cos[round(2 * j) - k] * sin[k] for c, k in _small_d(j, m, n)]
            phase = u[round(m + n)] * v[round(m - n)]
            self._known[j, m, n] = sum(terms[1:], terms[0]) * phase
        return self._known[j, m, n]

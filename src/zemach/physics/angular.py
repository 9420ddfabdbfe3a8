"""Angular factors of a resonance's decay, in the conventions that analyses use."""

from functools import reduce
from math import comb
from operator import mul
from typing import Literal

import numpy as np

from zemach.core.arrays import Array, Numeric
from zemach.physics.kinematics import Channel, Pair

Convention = Literal["zemach", "covariant", "helicity", "cleo", "legendre"]
HIGHEST_CLEO_SPIN = 2


def solid_legendre(spin: int, x: Numeric, r2: Numeric) -> Numeric:
    """Return r^L P_L(x / r) for L = `spin`, which is a polynomial in x and r²."""
    if spin < 2:
        return x if spin else 1.0
    before, now = x, 1.5 * x * x - 0.5 * r2
    for n in range(2, spin):
        before, now = now, ((2 * n + 1) * x * now - n * r2 * before) / (n + 1)
    return now


def _leading(spin: int) -> float:
    """Return the coefficient of the highest power in P_L."""
    return comb(2 * spin, spin) / 2**spin


def _power(x: Array, exponent: int) -> Numeric:
    """Return a small whole power by multiplying, which is far faster than numpy's `power`."""
    return reduce(mul, [x] * exponent) if exponent else 1.0


def angular_factor(convention: Convention, spin: int, pair: Pair) -> Numeric:
    """Return the angular factor of a resonance with this spin, for each event of the pair.

    The convention "cleo" depends on the pole mass, and has `cleo_polynomial` instead.
    """
    if spin == 0:
        return 1.0
    if convention == "legendre":
        # On the very edge the angle is undefined, and rounding can push it out of range.
        cos = pair.pq_cos / np.sqrt(np.maximum(pair.pq2, 1e-300))
        return solid_legendre(spin, np.clip(cos, -1, 1), 1.0)
    solid = solid_legendre(spin, pair.pq_cos, pair.pq2) if spin > 1 else pair.pq_cos
    if convention == "zemach":
        return (-2) ** spin / _leading(spin) * solid
    # The bachelor's momentum in the parent's frame is m / M times that in the pair's.
    k = pair.channel
    if convention == "helicity":
        return (-1 / k.parent) ** spin * _power(np.sqrt(pair.s), spin) * solid
    assert convention == "covariant"
    # The overlap of the helicity-0 tensor with itself boosted is 1 at rest, and else γ,
    # (2γ² + 1)/3, ... Times m^L, that is a polynomial in s and in 2γm.
    energy = (k.parent**2 - k.c**2 + pair.s) * (1 / k.parent)
    scale = (4 / k.parent) ** spin / _leading(spin) / comb(2 * spin, spin)
    boost = scale * _power(energy, spin)
    for n in range(1, spin // 2 + 1):
        size = scale * comb(spin, 2 * n) * comb(2 * n, n)
        boost += size * _power(energy, spin - 2 * n) * _power(pair.s, n)
    return boost * solid


def cleo_polynomial(spin: int, channel: Channel, s: Array, pole: Numeric) -> list[Numeric]:
    """Return CLEO's angular factor as coefficients of the powers of (s_ac - s_bc), lowest first.

    `pole` is the resonance's mass in GeV.
    """
    k, pole2 = channel, pole * pole
    outer, inner = k.parent**2 - k.c**2, k.a**2 - k.b**2
    offset = -outer * inner / pole2
    if spin < 2:
        return [offset, 1.0] if spin else [1.0]
    production = s - 2 * k.parent**2 - 2 * k.c**2 + outer**2 / pole2
    decay = s - 2 * k.a**2 - 2 * k.b**2 + inner**2 / pole2
    return [offset * offset - production * decay / 3, 2 * offset, 1.0]

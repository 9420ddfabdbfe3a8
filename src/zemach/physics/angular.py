"""Angular factors of a resonance's decay, in the conventions that analyses use."""

from math import comb
from typing import Literal

import numpy as np

from zemach.core.arrays import Array, Numeric
from zemach.physics.kinematics import Channel, Pair

Convention = Literal["zemach", "covariant", "helicity", "cleo", "legendre"]
HIGHEST_CLEO_SPIN = 2


def solid_legendre(spin: int, x: Numeric, r2: Numeric) -> Numeric:
    """Return r^L P_L(x / r) for L = `spin`, which is a polynomial in x and r²."""
    before, now = 0.0, 1.0
    for n in range(spin):
        before, now = now, ((2 * n + 1) * x * now - n * r2 * before) / (n + 1)
    return now


def _leading(spin: int) -> float:
    """Return the coefficient of the highest power in P_L."""
    return comb(2 * spin, spin) / 2**spin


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
    solid = solid_legendre(spin, pair.pq_cos, pair.pq2)
    if convention == "zemach":
        return (-2) ** spin / _leading(spin) * solid
    k, m = pair.channel, np.sqrt(pair.s)
    solid = solid * (m / k.parent) ** spin  # the bachelor's momentum in the parent's frame
    if convention == "helicity":
        return (-1) ** spin * solid
    assert convention == "covariant"
    # The overlap of the helicity-0 tensor with itself boosted: 1 at rest, γ, (2γ² + 1)/3, ...
    gamma = (k.parent**2 + pair.s - k.c**2) / (2 * k.parent * m)
    boost = sum(
        comb(spin, 2 * n) * comb(2 * n, n) * (2 * gamma) ** (spin - 2 * n)
        for n in range(spin // 2 + 1)
    ) / comb(2 * spin, spin)
    return 4**spin / _leading(spin) * boost * solid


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

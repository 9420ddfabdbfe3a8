"""Lineshapes as functions of a pair's squared mass s."""

from collections.abc import Sequence

import numpy as np

from zemach.core.arrays import Array, Numeric
from zemach.physics.kinematics import breakup_momentum2


def running_width(
    s: Array, mass: Numeric, width: Numeric, spin: int, q2: Array, pole_q2: Numeric, form: Numeric
) -> Numeric:
    """`form` is the form factor of the pair's decay, equal to 1 at the pole."""
    # Written so that what depends on s and what depends on the parameters meet only once.
    return (width * mass / pole_q2 ** (spin + 0.5)) * (q2**spin * np.sqrt(q2 / s)) * (form * form)


def breit_wigner(s: Array, mass: Numeric, width: Numeric) -> Numeric:
    return 1 / (mass * mass - s - 1j * mass * width)


def gounaris_sakurai(
    s: Array,
    mass: Numeric,
    width: Numeric,
    q2: Array,
    pole_q2: Numeric,
    running: Numeric,
    pion: float,
) -> Numeric:
    m, q, q0, mass2 = np.sqrt(s), np.sqrt(q2), np.sqrt(pole_q2), mass * mass
    log0 = np.log((mass + 2 * q0) / (2 * pion))
    h, h0 = 2 / np.pi * q / m * np.log((m + 2 * q) / (2 * pion)), 2 / np.pi * q0 / mass * log0
    slope = h0 * (0.125 / pole_q2 - 0.5 / mass2) + 0.5 / (np.pi * mass2)
    f = (width * mass2 / (pole_q2 * q0)) * (q2 * (h - h0) + (mass2 - s) * (pole_q2 * slope))
    d = (pion**2 * (3 * log0 - mass / q0) / pole_q2 + 0.5 * mass / q0) / np.pi
    return (1 + d * width / mass) / (mass2 - s + f - 1j * mass * running)


def phase_space(s: Array, m_a: float, m_b: float) -> Array:
    """ρ = 2q/√s, continued as +i|ρ| below threshold."""
    size = 2 * np.sqrt(np.abs(breakup_momentum2(s, m_a, m_b)) / s)
    return np.where(s >= (m_a + m_b) ** 2, size, 1j * size)


def flatte(s: Array, mass: Numeric, channels: Sequence[tuple[Numeric, float, float]]) -> Numeric:
    """Each channel is a coupling in GeV and the masses of its two particles."""
    return breit_wigner(s, mass, sum(g * phase_space(s, a, b) for g, a, b in channels))

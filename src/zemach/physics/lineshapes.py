"""Lineshapes as functions of a pair's squared mass s."""

from collections.abc import Sequence

import numpy as np

from zemach.autodiff.jets import where
from zemach.autodiff.tape import ComplexSymbol, Symbol
from zemach.core.arrays import Array, Numeric


def width_growth(s: Array, q2: Array, spin: int) -> Array:
    """Return q^(2L+1) / √s, the part of a running width that no parameter changes."""
    growth = np.sqrt(q2 / s)
    for _ in range(spin):
        growth = growth * q2
    return growth


def grown_width(
    growth: Array, mass: Numeric, width: Numeric, spin: int, pole_q2: Numeric, form: Numeric
) -> Numeric:
    """Return the running width in GeV, given its `width_growth`."""
    # Written so that what depends on s and what depends on the parameters meet only once.
    scale = width * mass / pole_q2 ** (spin + 0.5)
    return scale * (form * form) * growth


def running_width(
    s: Array, mass: Numeric, width: Numeric, spin: int, q2: Array, pole_q2: Numeric, form: Numeric
) -> Numeric:
    """Return the mass-dependent width Γ(s) = Γ₀ (q/q₀)^(2L+1) (m₀/√s) F², in GeV.

    `form` is the form factor F of the pair's decay, equal to 1 at the pole.
    """
    return grown_width(width_growth(s, q2, spin), mass, width, spin, pole_q2, form)


def _is_real(x: Numeric) -> bool:
    """Tell whether this is a real number or an array of such, and so has no derivatives."""
    return x.dtype.kind == "f" if isinstance(x, np.ndarray) else isinstance(x, float)


def _inverse(offset: Numeric, damping: Numeric, numerator: Numeric = 1.0) -> Numeric:
    """Return numerator / (offset - i damping)."""
    if isinstance(offset, Symbol):
        scale = numerator / (offset * offset + damping * damping)
        return ComplexSymbol(offset * scale, damping * scale)
    plain = isinstance(offset, np.ndarray) and offset.ndim and _is_real(offset)
    if not (plain and _is_real(damping) and _is_real(numerator)):
        return numerator / (offset - 1j * damping)
    # In real arithmetic, which is several times faster than numpy's complex division.
    size = offset * offset
    size += damping * damping
    np.divide(numerator, size, out=size)
    found = np.empty(size.shape, complex)
    np.multiply(offset, size, out=found.real)
    np.multiply(damping, size, out=found.imag)
    return found


def breit_wigner(s: Array, mass: Numeric, width: Numeric) -> Numeric:
    """Return 1 / (m² - s - i m Γ), in 1/GeV². The width Γ may depend on s."""
    return _inverse(mass * mass - s, mass * width)


def pion_loop(s: Array, q2: Array, pion: float) -> Array:
    """Return h(s) of the Gounaris–Sakurai shape. `pion` is the pion's mass in GeV."""
    m, q = np.sqrt(s), np.sqrt(q2)
    return 2 / np.pi * q / m * np.log((m + 2 * q) / (2 * pion))


def gounaris_sakurai(
    s: Array,
    mass: Numeric,
    width: Numeric,
    q2: Array,
    pole_q2: Numeric,
    running: Numeric,
    pion: float,
    h: Array,
) -> Numeric:
    """Return the Gounaris–Sakurai shape, (1 + d Γ₀/m₀) / (m₀² - s + f(s) - i m₀ Γ(s)).

    `width` is Γ₀, `running` is Γ(s) and `pion` is the pion's mass, all in GeV. `h` is `pion_loop`.
    """
    q0, mass2 = np.sqrt(pole_q2), mass * mass
    log0 = np.log((mass + 2 * q0) / (2 * pion))
    h0 = 2 / np.pi * q0 / mass * log0
    slope = h0 * (0.125 / pole_q2 - 0.5 / mass2) + 0.5 / (np.pi * mass2)
    size = width * mass2 / (pole_q2 * q0)
    offset = (mass2 - s) * (1 + size * pole_q2 * slope) + size * q2 * (h - h0)
    d = (pion**2 * (3 * log0 - mass / q0) / pole_q2 + 0.5 * mass / q0) / np.pi
    return _inverse(offset, mass * running, 1 + d * width / mass)


def phase_space(s: Numeric, m_a: float, m_b: float) -> tuple[Numeric, Numeric]:
    """Return the real and the imaginary part of ρ = 2q/√s, which is +i|ρ| below threshold."""
    above = s - (m_a + m_b) ** 2
    square = above / s if m_a == m_b else above * (s - (m_a - m_b) ** 2) / (s * s)
    if np.min(above, initial=0) >= 0:
        return np.sqrt(square), 0.0
    size = np.sqrt(np.abs(square))
    real = size * (above >= 0)
    return real, size - real


def adler_factor(s: Array, mass: Numeric, zero: Numeric) -> Numeric:
    """Return a factor for a width that is linear in s, 1 at the pole, and 0 at s = `zero`."""
    return (s - zero) / (mass * mass - zero)


def flatte(
    s: Array,
    mass: Numeric,
    channels: Sequence[tuple[Numeric, float, float]],
    adler_zero: Numeric | None = None,
) -> Numeric:
    """Return the Flatté shape: a Breit–Wigner whose width is Σ g ρ(s) over the channels.

    Each channel is a coupling g and the masses of its two particles, all in GeV.
    """
    scale = mass if adler_zero is None else mass * adler_factor(s, mass, adler_zero)
    offset, damping = mass * mass - s, 0.0
    for coupling, a, b in channels:
        real, imag = phase_space(s, a, b)
        size = scale * coupling
        offset, damping = offset + size * imag, damping + size * real
    return _inverse(offset, damping)


def laura_flatte(
    s: Array,
    mass: Numeric,
    g1: Numeric,
    g2: Numeric,
    thresholds: Sequence[float],
    adler_zero: float | None,
) -> Numeric:
    """Return the Flatté shape of Laura++. Each of its two channels has two `thresholds`, in GeV.

    With an Adler zero the couplings are in GeV, and without one in GeV². In both cases a closed
    channel shifts the squared mass by m₀ g |ρ|, but only once the channel before it is open.
    """
    squares = [1 - threshold**2 / s for threshold in thresholds]
    real = [np.sqrt(np.maximum(square, 0)) for square in squares]
    imag = [np.sqrt(np.maximum(-square, 0)) for square in squares]
    above = [square > 0 for square in squares]
    width = g1 * (real[0] + 2 * real[1]) / 3 + g2 * (real[2] + real[3]) / 2
    shift = g1 * (2 / 3 * imag[1] * above[0]) + g2 * ((imag[2] + imag[3]) / 2 * above[1])
    if adler_zero is not None:
        width = width * mass * adler_factor(s, mass, adler_zero)
    return _inverse(mass * mass - s + mass * shift, width)


def effective_mass(mass: Numeric, low: float, high: float) -> Numeric:
    """Return a pole's mass, mapped smoothly into the pair's range of masses, `low` to `high`."""
    return low + (high - low) * (1 + np.tanh((mass - (low + high) / 2) / (high - low))) / 2


def lass(
    s: Array, q: Array, resonance: Numeric, length: Numeric, reach: Numeric, cutoff: float
) -> Numeric:
    """Return the LASS shape: an effective-range term, plus a resonance turned by its phase.

    `resonance` is m₀ Γ₀ (m₀/q₀) times a Breit–Wigner. The scattering `length` and the effective
    range `reach` are in 1/GeV. The first term is zero above the mass `cutoff`, in GeV.
    """
    cot = 1 + length * reach * (q * q / 2)  # a q cot δ
    below = 1 / (cot - length * (1j * q))
    return (
        length * (np.sqrt(s) * (s <= cutoff**2)) * below
        + (cot + length * (1j * q)) * below * resonance
    )


def bugg(
    s: Array, mass: Numeric, b1: Numeric, b2: Numeric, a: Numeric, heavy: float, pion: float
) -> Numeric:
    """Return Bugg's σ or κ shape, for a pion together with a pion or kaon of mass `heavy`."""
    rho, adler = np.sqrt(np.maximum(1 - (heavy + pion) ** 2 / s, 0)), heavy**2 - pion**2 / 2
    width = (
        rho * (s - adler) / (mass * mass - adler) * (b1 + b2 * s) * np.exp((mass * mass - s) / a)
    )
    return breit_wigner(s, mass, width)


def dabba(
    s: Array, b: Numeric, alpha: Numeric, beta: Numeric, heavy: float, light: float
) -> Numeric:
    """Return the "dabba" shape of the Dπ S-wave. `heavy` and `light` are the two masses in GeV."""
    above = np.maximum(s - (heavy + light) ** 2, 0)
    width = b * np.exp(-alpha * above) * ((s - heavy**2 + light**2 / 2) * np.sqrt(above / s))
    return _inverse(1 - beta * above, width)


def inelasticity(s: Array, eps1: Numeric, eps2: Numeric, end: float, kaon: float) -> Numeric:
    """Return η of the ππ S-wave (Peláez and Ynduráin, Phys. Rev. D 71 (2005) 074016)."""
    speed = np.sqrt(np.maximum(0.25 - kaon**2 / s, 0))
    return 1 - (eps1 * speed + eps2 * speed**2) * (np.maximum(end**2 - s, 0) / s)


def rescattering(
    s: Array, eta: Numeric, c0: Numeric, m_s: Numeric, m_f: Numeric, kaon: float
) -> Numeric:
    """Return the ππ → KK amplitude i √(1 − η²) e^(2iδ), from the same paper as `inelasticity`."""
    k = np.sqrt(np.maximum(s / 4 - kaon**2, 0))
    cos, sin = c0 * (s - m_s * m_s) * (m_f * m_f - s), m_f * m_f * (np.sqrt(s) * k)
    size = where(eta < 1, np.sqrt(1 - eta * eta), 0.0)
    return 1j * size * (cos + 1j * sin) / (cos - 1j * sin)

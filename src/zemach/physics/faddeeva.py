"""An exponential decay convolved with a Gaussian, without derivatives, for arrays or on a tape.

Both functions return f = ∫ exp(−z t) G(u − t) dt over t > 0, and exp(−u²/2σ²). With
v = (zσ − u/σ)/√2 and the Faddeeva function w, f is ½ exp(−u²/2σ²) w(iv). For Re v < 0 that would
overflow, so its reflection is used: f = exp(z²σ²/2 − zu) − ½ exp(−u²/2σ²) w(−iv).
"""

import math
from functools import cache

import numpy as np

from zemach.autodiff.tape import ComplexSymbol, Symbol, Tape
from zemach.core.arrays import Array, Numeric

#: A term whose logarithm is this far below that of another is lost in the rounding of their sum.
_NEGLIGIBLE = 37.0
#: The number of terms of Weideman's series for w (SIAM J. Numer. Anal. 31 (1994) 1497), and its
#: scale. The relative error is then below 10⁻¹³.
_TERMS = 36
_SCALE = math.sqrt(_TERMS / math.sqrt(2))


def on_arrays(u: Array, z: complex, sigma: Array) -> tuple[Array, Array]:
    """Return both values. Far behind the Gaussian, the second counts as zero and needs no w."""
    from scipy import special

    u, sigma = np.broadcast_arrays(u, sigma)
    pull, spread = u / sigma, z * sigma
    late = pull > spread.real
    exponent, height = spread * (0.5 * spread - pull), -0.5 * pull * pull
    found = np.exp(exponent, out=np.zeros_like(exponent), where=late)
    near = np.nonzero(~(late & (height < exponent.real - _NEGLIGIBLE)))
    sign, peak = np.where(late[near], -1.0, 1.0), np.zeros_like(pull)
    v, peak[near] = (spread[near] - pull[near]) * (sign / math.sqrt(2)), np.exp(height[near])
    scaled = special.wofz(1j * v) if np.iscomplexobj(v) else special.erfcx(v)
    found[near] += sign / 2 * peak[near] * scaled
    return found, peak


def on_tape(u: Symbol, z: Numeric, sigma: Numeric) -> tuple[Numeric, Symbol]:
    """Return both values as symbols, without a branch. z is real or a `ComplexSymbol`."""
    tape, pull, spread = u.tape, u / sigma, z * sigma
    is_complex = isinstance(z, ComplexSymbol)
    # Both forms agree at this step, so it does not matter how it is rounded.
    late = tape.applied("less", spread.real if is_complex else spread, pull)
    sign, peak = np.where(late, -1.0, 1.0), np.exp(-0.5 * pull * pull)
    exponent = spread * (0.5 * spread - pull)
    decay: Numeric = np.where(late, np.exp(exponent.real if is_complex else exponent), 0.0)
    if is_complex:
        decay = _turn(exponent.imag, tape) * decay
    return _scaled_erfc((spread - pull) * (sign / math.sqrt(2))) * (sign / 2 * peak) + decay, peak


def _turn(angle: Symbol, tape: Tape) -> ComplexSymbol:
    """Return exp(i angle) by a series, as a loop would work out sin and cos one event at a time."""
    half = (angle - math.tau * tape.applied("floor", angle / math.tau + 0.5)) / 2
    sums: list[Numeric] = [0.0, 0.0]
    for n in range(21, -1, -1):
        sums[n % 2] = (-1) ** (n // 2) / math.factorial(n) + sums[n % 2] * (half * half)
    root = ComplexSymbol(sums[0], sums[1] * half)
    return root * root


@cache
def _coefficients() -> list[float]:
    """Return those of Weideman's polynomial, from its highest power down."""
    angles = np.arange(1 - 2 * _TERMS, 2 * _TERMS) * (np.pi / (2 * _TERMS))
    t = _SCALE * np.tan(angles / 2)
    waves = np.cos(np.arange(_TERMS, 0, -1)[:, None] * angles)
    return (waves @ (np.exp(-t * t) * (_SCALE**2 + t * t)) / (4 * _TERMS)).tolist()


def _scaled_erfc(v: Numeric) -> Numeric:
    """Return w(iv) = exp(v²) erfc(v), for a real or complex symbol with Re v ≥ 0."""
    below, *others = _coefficients()
    if not isinstance(v, ComplexSymbol):
        inverse = 1 / (_SCALE + v)
        x = (_SCALE - v) * inverse
        for coefficient in others:
            below = below * x + coefficient
        return (2 * below * inverse + 1 / math.sqrt(math.pi)) * inverse
    real = _SCALE + v.real
    inverse = ComplexSymbol(real, -v.imag) * (1 / (real * real + v.imag * v.imag))
    x = (_SCALE - v) * inverse
    # A polynomial with real coefficients is divided by the real quadratic that has the root x.
    twice, size, rest = 2 * x.real, x.real * x.real + x.imag * x.imag, others.pop(0)
    for coefficient in others:
        below, rest = rest + twice * below, coefficient - size * below
    return ((x * below + rest) * inverse * 2 + 1 / math.sqrt(math.pi)) * inverse

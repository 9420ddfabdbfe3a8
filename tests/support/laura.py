"""A slow Dalitz model in the conventions of Laura++, written from its formulas.

It shares no code with the package. A term is a function of `Seen`, the events in one pair's frame.
"""

from itertools import permutations
from math import factorial

import numpy as np
import slow
from helpers import PI, PI0, K
from scipy import special

K0, ETA, ETA_PRIME = 0.497611, 0.547862, 0.95778
#: For each bachelor, the daughter that the helicity angle starts from.
ANALYSER = {1: 3, 2: 3, 3: 1}


class Seen:
    def __init__(self, masses, s, bachelor):
        self.parent, self.c, self.invariants = masses[0], masses[bachelor], s
        first = ANALYSER[bachelor]
        second = 6 - first - bachelor
        self.a, self.b, self.s = masses[first], masses[second], s[bachelor]
        self.m = np.sqrt(self.s)
        self.q = self.momentum(self.m)
        self.p_star = np.sqrt(slow.momentum2(self.parent, self.m, self.c))
        self.p = self.p_star * self.parent / self.m
        self.gamma = np.hypot(1, self.p_star / self.m)
        energies = np.hypot(self.q, self.a) * np.hypot(self.p, self.c)
        self.cos = (self.a**2 + self.c**2 + 2 * energies - s[second]) / (2 * self.p * self.q)

    def momentum(self, m):
        return np.sqrt(slow.momentum2(m, self.a, self.b))

    def boost(self, spin):
        g = self.gamma
        return (1, g, g**2 + 0.5, g**3 + 1.5 * g, (8 * g**4 + 24 * g**2 + 3) / 35)[spin]

    def angular(self, spin, formalism="Zemach_P"):
        scale = (-2) ** spin * factorial(spin) / max(special.factorial2(2 * spin - 1), 1)
        momenta = {
            "Zemach_P": (self.p * self.q) ** spin,
            "Zemach_Pstar": (self.p_star * self.q) ** spin,
            "Covariant": (self.p_star * self.q) ** spin * self.boost(spin),
            "Legendre": 1,
        }[formalism]
        return scale * momenta * special.eval_legendre(spin, self.cos)

    def barriers(self, spin, frame="ResonanceFrame"):
        k = {
            "ResonanceFrame": self.p,
            "ParentFrame": self.p_star,
            "Covariant": self.p_star * self.boost(spin) ** (1 / max(spin, 1)),
        }[frame]
        return slow.blatt_weisskopf(spin, self.q**2, 4) * slow.blatt_weisskopf(spin, k**2, 4)

    def running_width(self, spin, mass, width):
        low, high, at = self.a + self.b, self.parent - self.c, mass
        if mass < low:
            at = low + (high - low) / 2 * (1 + np.tanh((mass - (low + high) / 2) / (high - low)))
        q0 = self.momentum(at)
        form = slow.blatt_weisskopf(spin, self.q**2, 4) / slow.blatt_weisskopf(spin, q0**2, 4)
        return width * (self.q / q0) ** (2 * spin + 1) * mass / self.m * form**2


def _rule(parent, a, b, c, nodes):
    """s_ab, s_ac and weights: many midpoints along the pair's mass, and Gauss nodes across."""
    cos, across = special.roots_legendre(12)
    step = (parent - c - a - b) / nodes
    m = a + b + step * (np.arange(nodes)[:, None] + 0.5)
    q, p = np.sqrt(slow.momentum2(m, a, b)), np.sqrt(slow.momentum2(parent, m, c)) * parent / m
    s_ac = a**2 + c**2 + 2 * np.hypot(q, a) * np.hypot(p, c) - 2 * p * q * cos
    return np.repeat(m**2, len(cos)), s_ac.ravel(), (4 * m * step * p * q * across).ravel()


def amplitude(masses, identical, bachelor, term, s12, s13, nodes=500):
    """A term at these points: summed over all orders of the `identical` daughters, and divided by
    the root of its integral."""

    def summed(s12, s13):
        s = {3: s12, 2: s13, 1: sum(m**2 for m in masses) - s12 - s13}
        images = (dict(zip(identical, order, strict=True)) for order in permutations(identical))
        return sum(
            term(Seen(masses, {k: s[image.get(k, k)] for k in s}, bachelor)) for image in images
        )

    # The rule runs along the pair's own mass, where the term varies fastest.
    order = {3: (1, 2, 3), 2: (1, 3, 2), 1: (2, 3, 1)}[bachelor]
    own, other, weights = _rule(masses[0], *(masses[i] for i in order), nodes)
    s = {order[2]: own, order[1]: other, order[0]: sum(m**2 for m in masses) - own - other}
    # Each order adds the same to the integral, so only the peak along that mass must be resolved.
    overlap = np.conj(term(Seen(masses, s, bachelor))) * summed(s[3], s[2])
    return summed(s12, s13) / np.sqrt(factorial(len(identical)) * weights @ overlap.real)


def rel_bw(spin, mass, width, formalism="Zemach_P", frame="ResonanceFrame"):
    return lambda x: (
        x.angular(spin, formalism)
        * x.barriers(spin, frame)
        / (mass**2 - x.s - 1j * mass * x.running_width(spin, mass, width))
    )


def exp_barrier(mass, width):
    """A vector's `RelBW` with `ExpBarrier`."""

    def term(x):
        q0 = x.momentum(mass)
        running = width * (x.q / q0) ** 3 * mass / x.m * np.exp(-8 * (x.q - q0))
        return x.angular(1) * np.exp(-4 * (x.q + x.p)) / (mass**2 - x.s - 1j * mass * running)

    return term


def _rho(x, mass, width):
    """The Gounaris-Sakurai propagator. The slope of h is found numerically."""

    def h(s):
        q = x.momentum(np.sqrt(s))
        return 2 * q / (np.pi * np.sqrt(s)) * np.log((np.sqrt(s) + 2 * q) / (2 * PI))

    q0, s0 = x.momentum(mass), mass**2
    slope = (h(s0 + 1e-5) - h(s0 - 1e-5)) / 2e-5
    f = width * s0 / q0**3 * (x.q**2 * (h(x.s) - h(s0)) + (s0 - x.s) * q0**2 * slope)
    d = 3 * PI**2 * mass * h(s0) / (2 * q0**3) + mass / (np.pi * q0) * (0.5 - PI**2 / q0**2)
    return (1 + d * width / mass) / (s0 - x.s + f - 1j * mass * x.running_width(1, mass, width))


def rho_omega(mass, width, b, denominator=True, plain=False):
    """With b = None it is the ρ alone. A `plain` ρ is a Breit-Wigner."""

    def term(x):
        rho, delta = _rho(x, mass, width), 0.00215 * (mass + 0.78266) * (b is not None)
        if plain:
            rho = 1 / (mass**2 - x.s - 1j * mass * x.running_width(1, mass, width))
        omega = 1 / (0.78266**2 - x.s - 0.78266j * 0.00868)
        below = 1 - delta**2 * rho * omega * denominator
        return x.angular(1) * x.barriers(1) * rho * (1 + delta * (b or 0) * omega) / below

    return term


def flatte(mass, g1, g2, thresholds, adler=None):
    def at(s):
        in_gev = 1 if adler is None else mass * (s - adler) / (mass**2 - adler)
        opened = sum(s > threshold**2 for threshold in thresholds)
        found = mass**2 - s
        for index, g in enumerate((g1 / 3, 2 * g1 / 3, g2 / 2, g2 / 2)):
            size = g * np.sqrt(np.abs(1 - thresholds[index] ** 2 / s))
            shifts = opened >= (4, 1, 2, 2)[index]
            found = found + np.where(index < opened, -1j * in_gev * size, shifts * mass * size)
        return 1 / found

    return lambda x: at(x.s)


F0 = (2 * PI0, 2 * PI, 2 * K, 2 * K0)
A0 = (ETA + PI0, ETA + PI0, 2 * K, 2 * K0)
A0_CHARGED = (ETA + PI, ETA + PI, K + K0, K + K0)
K0STAR = (K0 + PI0, K + PI, K0 + ETA_PRIME, K0 + ETA_PRIME)
K0STAR_CHARGED = (K + PI0, K0 + PI, K + ETA_PRIME, K + ETA_PRIME)


def lass(mass, width, resonant=True, nonresonant=True):
    def term(x):
        background = np.arctan2(x.q, 1 / 2.07 + 3.32 * x.q**2 / 2)
        peak = np.arctan2(mass * x.running_width(0, mass, width), mass**2 - x.s)
        first = np.sin(background) * np.exp(1j * background) * (x.m < 1.8)
        second = np.sin(peak) * np.exp(1j * (peak + 2 * background))
        return x.m / x.q * (nonresonant * first + resonant * second)

    return term


def bugg(heavy, mass, b1, b2, a):
    def term(x):
        zero, rho = heavy**2 - PI**2 / 2, np.emath.sqrt(1 - (heavy + PI) ** 2 / x.s).real
        damped = (b1 + b2 * x.s) * np.exp(-(x.s - mass**2) / a)
        return 1 / (mass**2 - x.s - 1j * mass * rho * damped * (x.s - zero) / (mass**2 - zero))

    return term


def dabba(x):
    above, zero = x.s - (x.a + x.b) ** 2, max(x.a, x.b) ** 2 - min(x.a, x.b) ** 2 / 2
    width = 24.49 * np.exp(-0.1 * above) * (x.s - zero) * np.sqrt(above / x.s)
    return 1 / (1 - 0.1 * above - 1j * width)


def rescattering(x):
    k, inside = np.sqrt(np.abs(x.s / 4 - K**2)), (x.m > 2 * K) & (x.m < 1.5)
    delta = np.arctan(1.32**2 * x.m * k / (1.3 * (x.s - 0.92**2) * (1.32**2 - x.s)))
    eta = 1 - inside * (2.4 * k / x.m - 5.5 * k**2 / x.s) * (1.5**2 - x.s) / x.s
    return 1j * np.sqrt(1 - eta**2) * np.exp(2j * delta) / ((1 + x.s) * (1 + x.s / 2.8**2))


def spline(knots, values, ends):
    """Cubic pieces, from one linear system for all their coefficients."""
    knots, values = np.array(knots), np.array(values)
    h, count = np.diff(knots), len(knots) - 1

    def row(piece, at, order):
        found = np.zeros((count, 4))
        found[piece] = [np.polynomial.Polynomial.basis(n).deriv(order)(at) for n in range(4)]
        return found.ravel()

    rules = [(row(i, 0, 0), values[i]) for i in range(count)]
    rules += [(row(i, h[i], 0), values[i + 1]) for i in range(count)]
    rules += [(row(i, h[i], n) - row(i + 1, 0, n), 0) for i in range(count - 1) for n in (1, 2)]
    rise = np.diff(values)
    if ends == "natural":
        rules += [(row(0, 0, 2), 0), (row(-1, h[-1], 2), 0)]
    elif ends == "not_a_knot":
        rules += [(row(0, 0, 3) - row(1, 0, 3), 0), (row(-1, 0, 3) - row(-2, 0, 3), 0)]
    else:
        u, v = h[0], knots[2] - knots[0]
        known = (rise[0] / u * (2 * v**2 + 3 * u * v) + 5 * u**2 * rise[1] / v) / (u + v)
        rules.append((v * row(0, 0, 1) + (u + v) * row(1, 0, 1), known))
        u, v = h[-1], h[-2]
        known = (rise[-1] / u * (2 * v**2 + 3 * u * v) + u**2 * rise[-2] / v) / (u + v)
        rules.append(((u + v) * row(-1, 0, 1) + u * row(-1, u, 1), known))
    cubics = np.linalg.solve(*map(np.array, zip(*rules, strict=True))).reshape(count, 4)

    def at(m):
        piece = np.searchsorted(knots[1:-1], m)
        return sum(cubics[piece, n] * (m - knots[piece]) ** n for n in range(4))

    return at


#: Two channels and one pole, with an Adler zero.
K_MATRIX = {
    "channels": [{"masses": [PI, PI]}, {"masses": [K, K]}],
    "poles": [{"mass": 1.2, "couplings": [0.9, 0.5]}],
    "f_scatt": [[0.2, 0.1]],
    "s0_scatt": -3.9,
    "adler": {"s_a0": -0.15, "s_a": 1, "mass": PI},
}


def k_matrix(pole, production_adler):
    """The production of that pole, or else the smooth production of the second channel."""

    def term(x):
        s, g = x.s[:, None, None], np.array([0.9, 0.5])
        adler = 1.15 * (s - PI**2 / 2) / (s + 0.15)
        smooth = np.array([[0.2, 0.1], [0.1, 0]]) * 4.9 / (s + 3.9)
        k = adler * (np.outer(g, g) / (1.2**2 - s) + smooth)
        rho = np.emath.sqrt(1 - 4 * np.array([PI, K]) ** 2 / s)
        first = np.linalg.inv(np.eye(2) - 1j * k * rho)[:, 0]
        found = first @ g / (1.2**2 - x.s) if pole else first[:, 1] / (x.s + 0.07)
        return found * (adler.ravel() if production_adler else 1)

    return term

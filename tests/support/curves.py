"""Each shape of one variable, with strategies for its values and an independent formula."""

import numpy as np
from hypothesis import strategies as st
from scipy import special, stats

LOW, HIGH = 1.0, 3.0
RANGE = {"m": [LOW, HIGH]}


def between(low, high):
    return st.floats(low, high).map(lambda value: round(value, 4))


def several(low, high):
    return st.lists(between(low, high), min_size=2, max_size=3)


def tail(z, alpha, n):
    return np.where(
        z < alpha,
        np.exp(-0.5 * z**2),
        np.exp(-0.5 * alpha**2) * (1 + np.maximum(z - alpha, 0) * alpha / n) ** -n,
    )


def resonance(m, mass, width, spin):
    q, q0 = (np.sqrt(np.maximum(x**2 / 4 - 0.55**2, 1e-30)) for x in (m, mass))

    def barrier(k):
        return 1 / (
            (special.spherical_jn(spin, 4 * k) ** 2 + special.spherical_yn(spin, 4 * k) ** 2) * k
        )

    running = width * mass / m * barrier(q) / barrier(q0)
    return np.where(m > 1.1, m * running / ((mass**2 - m**2) ** 2 + (mass * running) ** 2), 0)


CENTRE, WIDTH, ALPHA, POWER = (
    between(0.9, 3.1),
    between(0.02, 0.8),
    between(0.3, 3),
    between(0.5, 8),
)
#: For each kind: strategies for its values, its other keys, and its density up to a constant.
SHAPES = {
    "gaussian": (
        {"mean": CENTRE, "sigma": WIDTH},
        {},
        lambda m, mean, sigma: stats.norm.pdf(m, mean, sigma),
    ),
    "bifurcated_gaussian": (
        {"mean": CENTRE, "sigma_low": WIDTH, "sigma_high": WIDTH},
        {},
        lambda m, mean, sigma_low, sigma_high: np.exp(
            -0.5 * ((m - mean) / np.where(m < mean, sigma_low, sigma_high)) ** 2
        ),
    ),
    "crystal_ball": (
        {"mean": CENTRE, "sigma": WIDTH, "alpha": ALPHA, "n": between(1.1, 8)},
        {},
        lambda m, mean, sigma, alpha, n: stats.crystalball.pdf(m, alpha, n, mean, sigma),
    ),
    "double_crystal_ball": (
        {
            "mean": CENTRE,
            "sigma": WIDTH,
            "alpha_low": ALPHA,
            "n_low": POWER,
            "alpha_high": ALPHA,
            "n_high": st.just(1.0),
        },
        {},
        lambda m, mean, sigma, alpha_low, n_low, alpha_high, n_high: np.where(
            m < mean,
            tail((mean - m) / sigma, alpha_low, n_low),
            tail((m - mean) / sigma, alpha_high, n_high),
        ),
    ),
    "johnson_su": (
        {"location": CENTRE, "scale": WIDTH, "gamma": between(-1, 1), "delta": between(0.5, 3)},
        {},
        lambda m, location, scale, gamma, delta: stats.johnsonsu.pdf(
            m, gamma, delta, location, scale
        ),
    ),
    "voigt": (
        {"mean": CENTRE, "sigma": WIDTH, "width": WIDTH},
        {},
        lambda m, mean, sigma, width: special.voigt_profile(m - mean, sigma, width / 2),
    ),
    **{
        f"breit_wigner {spin}": (
            {"mass": between(1.3, 3), "width": WIDTH},
            {"spin": spin, "masses": [0.55, 0.55]},
            lambda m, mass, width, spin=spin: resonance(m, mass, width, spin),
        )
        for spin in (0, 1, 4)
    },
    "argus": (
        {"endpoint": between(2, 3.5), "slope": between(-40, 5), "power": between(0.3, 2)},
        {},
        lambda m, endpoint, slope, power: (
            m
            * np.maximum(1 - (m / endpoint) ** 2, 0) ** power
            * np.exp(slope * (1 - (m / endpoint) ** 2))
        ),
    ),
    "exponential": ({"slope": between(-20, 20)}, {}, lambda m, slope: np.exp(slope * (m - 2))),
    "uniform": ({}, {}, np.ones_like),
    "polynomial": (
        {"coefficients": several(-0.3, 0.3)},
        {"origin": 2},
        lambda m, coefficients: np.polynomial.polynomial.polyval(m - 2, [1, *coefficients]),
    ),
    "chebyshev": (
        {"coefficients": several(-0.3, 0.3)},
        {"range": [0.5, 3]},
        lambda m, coefficients: np.polynomial.Chebyshev([1, *coefficients], [0.5, 3])(m),
    ),
    "legendre": (
        {"coefficients": several(-0.3, 0.3)},
        {"range": [0.5, 3]},
        lambda m, coefficients: np.polynomial.Legendre([1, *coefficients], [0.5, 3])(m),
    ),
    "bernstein": (
        {"coefficients": several(0.1, 3)},
        {"range": [1, 3]},
        lambda m, coefficients: sum(
            c * stats.binom.pmf(k, len(coefficients) - 1, (m - 1) / 2)
            for k, c in enumerate(coefficients)
        ),
    ),
    "expression": (
        {"a": CENTRE, "b": between(0.005, 0.5)},
        {"formula": "1 / ((m - a)**2 + b**2) + exp(-m)"},
        lambda m, a, b: 1 / ((m - a) ** 2 + b**2) + np.exp(-m),
    ),
}


def model_of(kind, values):
    more = SHAPES[kind][1]
    own = {"parameters": values} if kind == "expression" else values
    return {"type": kind.split()[0], "of": "m", **more, **own}

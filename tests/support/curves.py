"""Each shape of one variable, with strategies for its values and an independent formula."""

import numpy as np
from hypothesis import strategies as st
from scipy import interpolate, special, stats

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


def exponential_tails(m, mean, sigma, alpha_low, alpha_high):
    """Das, arXiv:1603.08591."""
    z = (m - mean) / sigma
    low, high = alpha_low**2 / 2 + alpha_low * z, alpha_high**2 / 2 - alpha_high * z
    return np.exp(np.select([z < -alpha_low, z > alpha_high], [low, high], -0.5 * z**2))


def novosibirsk(m, peak, width, tail):
    """A log-normal density that is mirrored: Ikeda et al., NIM A 441 (2000) 401."""
    if not tail:
        return stats.norm.pdf(m, peak, width)
    s = abs(np.arcsinh(tail * np.sqrt(np.log(4)))) / np.sqrt(np.log(4))
    return stats.lognorm.pdf(1 - tail * (m - peak) / width, s, scale=np.exp(s * s))


def hypatia(m, mean, sigma, beta, alpha_low, n_low, alpha_high, n_high, zeta=0, **more):
    """Martinez Santos and Dupertuis, NIM A 764 (2014) 150, with scipy's densities as the core."""
    order = more["lambda"]

    def core(d):
        if not zeta:
            peak = stats.t.pdf(d, -2 * order, scale=sigma * np.sqrt(1 + 1 / order))
        else:
            delta = sigma * np.sqrt(zeta * special.kv(order, zeta) / special.kv(order + 1, zeta))
            peak = stats.genhyperbolic.pdf(d, order, zeta, 0, scale=delta)
        return peak * np.exp(beta * d)

    found = core(m - mean)
    for join, n in ((-alpha_low * sigma, n_low), (alpha_high * sigma, n_high)):
        slope = (core(join + 1e-5 * sigma) - core(join - 1e-5 * sigma)) / (2e-5 * sigma)
        beyond = (m - mean) / join > 1
        found[beyond] = core(join) * (1 - (m - mean - join)[beyond] * slope / core(join) / n) ** -n
    return found


KNOTS = [1.2, 1.6, 2.3, 2.8]


def spline(m, values):
    through, inside = interpolate.CubicSpline(KNOTS, values, bc_type="natural"), m.clip(1.2, 2.8)
    return through(inside) + through(inside, 1) * (m - inside)


CENTRE, WIDTH, ALPHA, POWER = (
    between(0.9, 3.1),
    between(0.02, 0.8),
    between(0.3, 3),
    between(0.5, 8),
)
HYPATIA = {"mean": CENTRE, "sigma": WIDTH, "beta": between(-0.2, 0.2)}
HYPATIA |= dict.fromkeys(("alpha_low", "alpha_high"), between(1, 3))
HYPATIA |= dict.fromkeys(("n_low", "n_high"), POWER)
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
    "gaussian_exponential_tails": (
        {"mean": CENTRE, "sigma": WIDTH, "alpha_low": ALPHA, "alpha_high": ALPHA},
        {},
        exponential_tails,
    ),
    "cruijff": (
        {"mean": CENTRE, "sigma_low": WIDTH, "sigma_high": WIDTH}
        | dict.fromkeys(("alpha_low", "alpha_high"), between(0, 0.3)),
        {},
        lambda m, mean, sigma_low, sigma_high, alpha_low, alpha_high: np.where(
            m < mean,
            np.exp(-((m - mean) ** 2) / (2 * sigma_low**2 + alpha_low * (m - mean) ** 2)),
            np.exp(-((m - mean) ** 2) / (2 * sigma_high**2 + alpha_high * (m - mean) ** 2)),
        ),
    ),
    "novosibirsk": (
        {"peak": between(1.1, 2.9), "width": WIDTH, "tail": between(-0.8, 0.8)},
        {},
        novosibirsk,
    ),
    "hypatia": (HYPATIA | {"lambda": between(-6, -1.3)}, {}, hypatia),
    "hypatia with zeta": (
        HYPATIA | {"lambda": between(-4, 2), "zeta": between(0.3, 4)},
        {},
        hypatia,
    ),
    "dstar_threshold": (
        {"scale": WIDTH, "power": between(-2, 2), "slope": between(0, 1)},
        {"threshold": 1.1},
        lambda m, scale, power, slope: (
            (m > 1.1)
            * ((1 - np.exp((1.1 - m) / scale)) * (m / 1.1) ** power + slope * (m / 1.1 - 1))
        ),
    ),
    "spline": (
        {"values": st.lists(between(1, 2), min_size=4, max_size=4)},
        {"knots": KNOTS},
        spline,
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
    "expression with i": (
        {"a": CENTRE, "b": between(0.005, 0.5), "turn": between(-3, 3)},
        {"formula": "abs(1 / (a**2 - m**2 - i * a * b) + exp(i * turn))**2"},
        lambda m, a, b, turn: abs(1 / (a**2 - m**2 - 1j * a * b) + np.exp(1j * turn)) ** 2,
    ),
}


def model_of(kind, values):
    more = SHAPES[kind][1]
    own = {"parameters": values} if kind.startswith("expression") else values
    return {"type": kind.split()[0], "of": "m", **more, **own}

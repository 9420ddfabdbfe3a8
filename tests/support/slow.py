"""A plain, slow Dalitz model, written from the formulas in the manual and sharing no code with
the package. It takes a model as an analysis file writes it, with numbers for all values."""

from itertools import permutations
from math import factorial

import numpy as np
from scipy import special


def start(value):
    return value["start"] if isinstance(value, dict) else value


def momentum2(m, a, b):
    return (m**2 - (a + b) ** 2) * (m**2 - (a - b) ** 2) / (4 * m**2)


def blatt_weisskopf(spin, k2, radius):
    """From the spherical Hankel function that defines it."""
    z = np.sqrt(np.maximum(k2, 1e-14)) * max(radius, 1e-7)
    hankel2 = special.spherical_jn(spin, z) ** 2 + special.spherical_yn(spin, z) ** 2
    return 1 / np.sqrt(hankel2 * z ** (2 * spin + 2))


def one_assignment(model, term, a, b, s):
    option = lambda key, default: start(term.get(key, model.get(key, default)))  # noqa: E731
    c, masses, spin = 6 - a - b, model["masses"], term.get("spin", 0)
    parent, ma, mb, mc = masses[0], masses[a], masses[b], masses[c]
    s_ab, s_ac, s_bc = s[frozenset((a, b))], s[frozenset((a, c))], s[frozenset((b, c))]
    m, m0 = np.sqrt(s_ab), start(term.get("mass", ma + mb))
    q, outer = np.sqrt(momentum2(m, ma, mb)), np.sqrt(momentum2(parent, m, mc))
    p, gamma = outer * parent / m, (parent**2 + s_ab - mc**2) / (2 * parent * m)
    cos = (ma**2 + mc**2 + 2 * np.hypot(q, ma) * np.hypot(p, mc) - s_ac) / (2 * p * q)
    legendre = special.eval_legendre(spin, cos)
    scale = factorial(spin) / (special.factorial2(2 * spin - 1) if spin else 1)
    big, small = parent**2 - mc**2, ma**2 - mb**2
    z = s_ac - s_bc - big * small / m0**2
    trace = (s_ab - 2 * parent**2 - 2 * mc**2 + big**2 / m0**2) * (
        s_ab - 2 * ma**2 - 2 * mb**2 + small**2 / m0**2
    )
    boost = (1, gamma, (2 * gamma**2 + 1) / 3, gamma * (2 * gamma**2 + 3) / 5)
    boost += ((8 * gamma**4 + 24 * gamma**2 + 3) / 35,)
    angular = {
        "zemach": (-2 * p * q) ** spin * legendre * scale,
        "covariant": (4 * outer * q) ** spin * boost[spin] * legendre * scale,
        "helicity": (-outer * q) ** spin * legendre,
        "cleo": (1, z, z**2 - trace / 3, None, None)[spin],
        "legendre": legendre,
    }[option("angular", "zemach")]
    q02 = term["pole_momentum"] ** 2 if "pole_momentum" in term else momentum2(m0, ma, mb)
    p2, p02 = outer**2, momentum2(parent, m0, mc)
    if option("bachelor_frame", "parent") == "resonance":
        p2, p02 = p**2, p02 * parent**2 / m0**2
    if m0 > parent - mc:
        p02 = abs(p02) if option("pole_outside", "zero") == "abs" else 0
    radius, parent_radius = option("radius", 4), option("parent_radius", 4)
    form = blatt_weisskopf(spin, q**2, radius) / blatt_weisskopf(spin, q02, radius)
    production = blatt_weisskopf(spin, p2, parent_radius) / blatt_weisskopf(
        spin, p02, parent_radius
    )
    kind = term.get("lineshape", "breit_wigner")
    if kind == "breit_wigner":
        width = start(term["width"]) * (q / np.sqrt(q02)) ** (2 * spin + 1) * m0 / m * form**2
    elif kind == "flatte":
        width = 0
        for channel in term["channels"]:
            rho = 2 * np.sqrt(np.abs(momentum2(m, *channel["masses"]))) / m
            width = (
                width
                + start(channel["coupling"]) * np.where(m > sum(channel["masses"]), 1, 1j) * rho
            )
    shape = 1 if kind == "constant" else 1 / (m0**2 - s_ab - 1j * m0 * width)
    return angular * form * production * shape


def terms(model, s12, s13):
    """Each term with its coefficient."""
    s23 = sum(m**2 for m in model["masses"]) - s12 - s13
    s = {frozenset((1, 2)): s12, frozenset((1, 3)): s13, frozenset((2, 3)): s23}
    names, found = model["decay"].split()[1:], {}
    for name, term in model["terms"].items():
        value = np.ones_like(s12, dtype=complex)
        if "pair" in term:
            a, b = term["pair"]
            images = [
                (x, y)
                for x, y in permutations((1, 2, 3), 2)
                if (names[x], names[y]) == (names[a], names[b])
            ]
            distinct = {frozenset(image): image for image in images}.values()
            value = sum(one_assignment(model, term, x, y, s) for x, y in distinct) * value
        if "real" in term:
            found[name] = complex(start(term["real"]), start(term["imag"])) * value
        else:
            found[name] = start(term["magnitude"]) * np.exp(1j * start(term["phase"])) * value
    return found


def intensity(model, s12, s13):
    return np.abs(sum(terms(model, s12, s13).values())) ** 2


def grid(masses, nodes=400):
    """s12, s13 and weights of a plain product rule over the plot."""
    parent, m1, m2, m3 = masses
    x, w = special.roots_legendre(nodes)
    low, high, angle = (m1 + m2) ** 2, (parent - m3) ** 2, (x + 1) * np.pi / 2
    s12 = (low + (high - low) * np.sin(angle / 2) ** 2)[:, None]
    outer = (w * np.pi / 4 * (high - low) * np.sin(angle))[:, None]
    q = np.sqrt(momentum2(np.sqrt(s12), m1, m2))
    p = np.sqrt(momentum2(parent, np.sqrt(s12), m3)) * parent / np.sqrt(s12)
    s13 = m1**2 + m3**2 + 2 * np.hypot(q, m1) * np.hypot(p, m3) + 2 * p * q * x
    return np.repeat(s12, nodes), s13.ravel(), (outer * 2 * p * q * w).ravel()


def fractions(model, nodes=400):
    s12, s13, weights = grid(model["masses"], nodes)
    parts = terms(model, s12, s13)
    whole = weights @ np.abs(sum(parts.values())) ** 2
    return {name: weights @ np.abs(part) ** 2 / whole for name, part in parts.items()}

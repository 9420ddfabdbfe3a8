"""The model of W1 or W2, for the peers' scripts."""

import json
from functools import cache
from pathlib import Path

import numpy as np

MODEL = json.loads(Path("workload.json").read_text())["models"]["amplitude"]
PARENT, *DAUGHTERS = MODEL["masses"]
RADIUS = MODEL["radius"]
EVENTS = np.load("data.npy").shape[-1]
TERMS = MODEL["terms"]
START = {
    f"{name}_{key}": value["start"]
    for name, term in TERMS.items()
    for key, value in term.items()
    if isinstance(value, dict)
}


def filled(name, values):
    """A term, with these values in the places of its floating ones."""
    return {key: values.get(f"{name}_{key}", given) for key, given in TERMS[name].items()}


def invariants(file):
    """The squared mass of each pair, under both orders of its daughters."""
    vectors, found = np.load(file), {}
    for a, b in ((0, 1), (0, 2), (1, 2)):
        e, x, y, z = vectors[a] + vectors[b]
        found[a, b] = found[b, a] = e * e - x * x - y * y - z * z
    return found


def assignments(term):
    """(a, b, bachelor), counted from 0, for each distinct way to place the identical daughters."""
    return [(0, 1, 2), (0, 2, 1)] if term["pair"] == [1, 2] else [(1, 2, 0)]


def breakup2(s, a, b):
    return (s - (a + b) ** 2) * (s - (a - b) ** 2) / (4 * s)


def spin_and_barriers(term, s, s_ac, root_s, masses):
    """The helicity factor, and the squares of the pair's and the parent's barriers."""
    (a, b, c), spin, pole = masses, term["spin"], term["mass"]
    if spin == 0:
        return 1.0, 1.0, 1.0
    q2, p2 = breakup2(s, a, b), breakup2(PARENT**2, root_s, c)
    energies = (s + a * a - b * b) * (PARENT**2 - s - c * c) / (2 * s)
    along = (s_ac - a * a - c * c - energies) * root_s / (2 * PARENT)  # -p' q cos θ

    def polynomial(k2):
        z = k2 * RADIUS**2
        return 1 + z if spin == 1 else 9 + 3 * z + z * z

    return (
        along if spin == 1 else 1.5 * along * along - 0.5 * q2 * p2,
        polynomial(breakup2(pole**2, a, b)) / polynomial(q2),
        polynomial(breakup2(PARENT**2, pole, c)) / polynomial(p2),
    )


def breit_wigner(term, s, s_ac, masses, sqrt):
    """One assignment of a term, for any kind of number that has that square root."""
    spin, decay, production = spin_and_barriers(term, s, s_ac, sqrt(s), masses)
    pole, ratio = term["mass"], breakup2(s, *masses[:2]) / breakup2(term["mass"] ** 2, *masses[:2])
    width = term["width"] * ratio ** term["spin"] * sqrt(ratio / s) * pole * decay
    return spin * sqrt(decay * production) / (pole**2 - s - 1j * pole * width)


def shape(term, s, sqrt):
    """A term without its coefficient, from the invariants."""
    if "pair" not in term:
        return 1 + 0 * s[0, 1]
    return sum(
        breit_wigner(term, s[a, b], s[a, c], [DAUGHTERS[i] for i in (a, b, c)], sqrt)
        for a, b, c in assignments(term)
    )


def named(values, errors):
    return dict(zip(START, zip(values, errors, strict=True), strict=True))


@cache
def _odds(*values):
    s = invariants("simulation.npy")
    terms = [filled(name, dict(zip(START, values, strict=True))) for name in TERMS]
    odds = np.abs(sum((t["real"] + 1j * t["imag"]) * shape(t, s, np.sqrt) for t in terms)) ** 2
    return odds.cumsum() / odds.sum()


def drawn(values, rng):
    """The rows of the simulation that make one toy."""
    return np.searchsorted(_odds(*(values[name] for name in START)), rng.random(EVENTS))

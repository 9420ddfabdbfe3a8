"""What the peers' scripts share: the model, and how they answer."""

import json
import statistics
import sys
import time
from pathlib import Path

MODEL = json.loads(Path("w1.json").read_text())["models"]["amplitude"]
PARENT, *DAUGHTERS = MODEL["masses"]
RADIUS = MODEL["radius"]
TERMS = MODEL["terms"]
START = {
    f"{name}_{key}": term[key]["start"]
    for name, term in list(TERMS.items())[1:]
    for key in ("real", "imag")
}


def assignments(term):
    """(a, b, bachelor), counted from 0, for each distinct way to place the two π⁰."""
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


def answer(fit):
    """`fit` gives the NLL and the errors. With the argument `warm`, it is timed afterwards."""
    nll, errors = fit()
    times = []
    for _ in range(5 if "warm" in sys.argv else 0):
        started = time.perf_counter()
        fit()
        times.append(time.perf_counter() - started)
    warm = statistics.median(times) if times else None
    print(json.dumps({"warm": warm, "nll": float(nll), "errors": [float(e) for e in errors]}))

"""Models with one term under test, and ways to evaluate that term."""

import numpy as np
from helpers import PI, D, K, dalitz

import zemach

B = 5.27934


DECAYS = {
    "kpi": ("B0 -> K+ pi- pi0", (B, K, PI, 0.135)),
    "pipi": ("B+ -> pi+ pi- K+", (B, PI, PI, K)),
    "dpi": ("B0 -> D- pi+ K(S)0", (B, D, PI, 0.497611)),
    "kk": ("B+ -> K+ K- pi+", (B, K, K, PI)),
}


def along(decay, m, **shape):
    """A term with a coefficient of 1, where cos θ = 1/2, with no barrier of the parent."""
    name, masses = DECAYS[decay]
    parent, a, b, c = masses
    own = {"pair": [1, 2], "magnitude": 1, "phase": 0} | shape
    model = zemach.Model(dalitz(name, masses, {"x": own}, parent_radius=0, angular="legendre"))
    e_a, e_c = (m**2 + a**2 - b**2) / (2 * m), (parent**2 - m**2 - c**2) / (2 * m)
    s13 = a**2 + c**2 + 2 * e_a * e_c - np.sqrt((e_a**2 - a**2) * (e_c**2 - c**2))
    return model.amplitudes({"s12": m**2, "s13": s13})["x"] / 0.5 ** shape.get("spin", 0)


def breakup(m, a, b):
    return np.sqrt((m**2 - (a + b) ** 2) * (m**2 - (a - b) ** 2)) / (2 * m)

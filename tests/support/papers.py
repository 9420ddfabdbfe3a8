"""The papers' amplitude models as a file writes them, and the reference to compare with."""

import importlib.util
import json
import sys
from functools import cache

import numpy as np
from helpers import PI, PI0, SHARED, D, dalitz, free, term

BETA = ((3.14, 4.95), (3.52, 0.06), (3.25, 0.75))
F_PROD = ((1.18, 5.90), (12.43, 2.05), (8.32, 2.38))
BABAR_MASSES = (5.27915, 1.86962, PI, PI)
#: Model 1: the magnitudes that give the paper's fractions, and its phases.
BABAR_COEFFICIENTS = {
    "D2": {"magnitude": 1.0, "phase": 0.0},
    "D0": {"magnitude": 23.736, "phase": -2.07},
    "Dv": {"magnitude": 9.316, "phase": 3.0},
    "Bv": {"magnitude": 41.097, "phase": 2.8},
    "P_NR": {"magnitude": 1.1848, "phase": -0.89},
}


@cache
def golden():
    return json.loads((SHARED / "reference/golden.json").read_text())


@cache
def reference():
    spec = importlib.util.spec_from_file_location("reference", SHARED / "reference/reference.py")
    module = sys.modules["reference"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def besiii(value=lambda x: x):
    """`value` is applied to each number of the eight coefficients that the paper fits."""

    def polar(pairs):
        return [{"magnitude": value(size), "phase": value(phase)} for size, phase in pairs]

    rho = {"lineshape": "gounaris_sakurai"}
    terms = {
        "rho770": term((1, 2), 1, 0.77511, 0.1491, **rho),
        "rho1450": term((1, 2), 1, 1.465, 0.4, value(0.88), value(2.75), **rho),
        "f2_1270": term((2, 3), 2, 1.2754, 0.1866, value(1.22), value(3.16)),
        "s_wave": {
            "lineshape": "k_matrix",
            "pair": [2, 3],
            "solution": "pipi_anisovich_sarantsev",
            "beta": polar(BETA),
            "f_prod": polar(F_PROD),
        },
    }
    options = {"angular": "covariant", "radius": 3, "parent_radius": 0}
    return dalitz("D+ -> pi+ pi0 pi0", (D, PI, PI0, PI0), terms, **options)


def babar(coefficients=BABAR_COEFFICIENTS, d2=(2.4604, 0.0418), d0=(2.297, 0.273), floating=False):
    value = free if floating else lambda x: x
    shapes = {
        "D2": term((2, 1), 2, *map(value, d2)),
        "D0": term((2, 1), 0, *map(value, d0)),
        "Dv": term((2, 1), 1, 2.00697, 1e-4, form_factor="exponential", pole_momentum=0.038),
        "Bv": term(
            (2, 1), 1, 5.3251, 1e-4, parent_form_factor="exponential", parent_pole_momentum=0.038
        ),
        "P_NR": {"lineshape": "constant", "pair": [2, 1], "spin": 1},
        "S_NR": {"lineshape": "constant", "pair": [2, 1]},
    }
    terms = {
        name: shapes[name] | {key: x if name == "D2" else value(x) for key, x in given.items()}
        for name, given in coefficients.items()
    }
    return dalitz("B- -> D+ pi- pi-", BABAR_MASSES, terms, radius=1.6, parent_radius=1.6)


def as_complex(pairs):
    return np.array(pairs) @ [1, 1j]

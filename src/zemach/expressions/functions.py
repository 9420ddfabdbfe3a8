"""The functions, operators and constants of the expression language.

Truth is 1, 0 or NaN for "cannot tell", so that a NaN in a column never passes a cut by way of
`not`, and can be counted.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from zemach.autodiff import jets
from zemach.core.arrays import Numeric
from zemach.physics import fourvectors

CONSTANTS = {"GeV": 1.0, "MeV": 1e-3, "pi": np.pi, "deg": np.pi / 180}
TIME_UNITS = {"ps": 1.0, "fs": 1e-3}


class Function(NamedTuple):
    """A function or operator of the language: the arguments it takes, and how to compute it."""

    takes: str  # a letter for each argument: n for a number, v for a four-vector
    compute: Callable[..., Numeric]
    gives_vector: bool = False


def _truth(x: Numeric) -> Numeric:
    return np.abs(np.sign(x))


def _comparison(ufunc: np.ufunc) -> Function:
    return Function("nn", lambda a, b: jets.where(np.isnan(a) | np.isnan(b), np.nan, ufunc(a, b)))


def _and(a: Numeric, b: Numeric) -> Numeric:
    return jets.where((a == 0) | (b == 0), 0.0, _truth(a) * _truth(b))


def _not(a: Numeric) -> Numeric:
    return 1 - _truth(a)


def _where(condition: Numeric, a: Numeric, b: Numeric) -> Numeric:
    return jets.where(np.isnan(condition), np.nan, jets.where(condition != 0, a, b))


def _bifurcated_gaussian(x: Numeric, low: Numeric, high: Numeric) -> Numeric:
    return jets.bell(x, jets.where(x < 0, low, high)) * (np.sqrt(2 / np.pi) / (low + high))


def _dalitz_cos(s: Numeric, s_ac: Numeric, parent: float, a: float, b: float, c: float) -> Numeric:
    """Return the cosine of the angle between a and c in the rest frame of the pair ab.

    `s` and `s_ac` are the squared masses of ab and ac in GeV². The rest are masses in GeV.
    """
    e_a, e_c = s + a * a - b * b, parent * parent - s - c * c  # each times 2√s
    size = np.maximum(e_a * e_a - 4 * s * a * a, 0.0) * np.maximum(e_c * e_c - 4 * s * c * c, 0.0)
    cos = (e_a * e_c + 2 * s * (a * a + c * c - s_ac)) / np.sqrt(size + 1e-300)
    return np.minimum(np.maximum(cos, -1.0), 1.0)  # rounding can put an event beyond the edge


OPERATORS = {
    "+": Function("nn", np.add),
    "-": Function("nn", np.subtract),
    "*": Function("nn", np.multiply),
    "/": Function("nn", np.divide),
    "//": Function("nn", np.floor_divide),
    "%": Function("nn", np.remainder),
    "**": Function("nn", np.power),
    "negative": Function("n", np.negative),
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    ">": _comparison(np.greater),
    ">=": _comparison(np.greater_equal),
    "==": _comparison(np.equal),
    "!=": _comparison(np.not_equal),
    "and": Function("nn", _and),
    "or": Function("nn", lambda a, b: _not(_and(_not(a), _not(b)))),
    "not": Function("n", _not),
    # Users cannot write these two. `real_valued` puts them in the place of `i` and of `abs`.
    "imaginary unit": Function("", lambda: np.complex128(1j)),
    "squared modulus": Function("n", lambda z: jets.linear(np.real, z * np.conjugate(z))),
}

_SAME_IN_NUMPY = (
    *("sqrt", "exp", "log", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh"),
    *("abs", "floor", "ceil", "sign"),
)
FUNCTIONS = {
    **{name: Function("n", getattr(np, name)) for name in _SAME_IN_NUMPY},
    "asin": Function("n", np.arcsin),
    "acos": Function("n", np.arccos),
    "atan": Function("n", np.arctan),
    "atan2": Function("nn", np.arctan2),
    "hypot": Function("nn", np.hypot),
    "pow": Function("nn", np.power),
    "min": Function("nn", np.minimum),
    "max": Function("nn", np.maximum),
    "erf": Function("n", lambda x: 1 - jets.erfc(x)),
    "erfc": Function("n", jets.erfc),
    "gaussian": Function("nn", lambda x, sigma: _bifurcated_gaussian(x, sigma, sigma)),
    "bifurcated_gaussian": Function("nnn", _bifurcated_gaussian),
    "square_angle": Function(
        "n", lambda x: np.arccos(np.minimum(np.maximum(x, -1.0), 1.0)) / np.pi
    ),
    "dalitz_cos": Function("nnnnnn", _dalitz_cos),
    "real": Function("n", lambda z: jets.linear(np.real, z)),
    "imag": Function("n", lambda z: jets.linear(np.imag, z)),
    "conj": Function("n", np.conjugate),
    "where": Function("nnn", _where),
    "isnan": Function("n", lambda x: np.isnan(x) * 1.0),
    "isfinite": Function("n", lambda x: np.isfinite(x) * 1.0),
    "vector": Function("nnnn", lambda *parts: np.array(np.broadcast_arrays(*parts)), True),
    "mass": Function("v", fourvectors.mass),
    "mass2": Function("v", fourvectors.mass2),
    "with_mass": Function("vn", fourvectors.with_mass, gives_vector=True),
    "in_frame": Function("vv", fourvectors.in_frame, gives_vector=True),
    "energy": Function("v", lambda v: v[0]),
    "px": Function("v", lambda v: v[1]),
    "py": Function("v", lambda v: v[2]),
    "pz": Function("v", lambda v: v[3]),
    "p": Function("v", fourvectors.momentum),
    "pt": Function("v", fourvectors.transverse),
    "eta": Function("v", lambda v: np.arcsinh(v[3] / fourvectors.transverse(v))),
    "phi": Function("v", lambda v: np.arctan2(v[2], v[1])),
    "cos_theta": Function("v", lambda v: v[3] / fourvectors.momentum(v)),
    "angle": Function("vv", fourvectors.opening_angle),
    "cos_helicity": Function("vvv", fourvectors.cos_helicity),
    "plane_angle": Function("vvvv", fourvectors.plane_angle),
    "sum": Function("n", np.positive),  # over a table's rows: written out before evaluation
    "TMath::Pi": Function("", lambda: np.float64(np.pi)),
    "TMath::Sq": Function("n", lambda x: x * x),
}

_IN_TMATH = (
    *("Sqrt", "Exp", "Log", "Log10", "Sin", "Cos", "Tan", "SinH", "CosH", "TanH", "Abs"),
    *("Floor", "Ceil", "ASin", "ACos", "ATan", "ATan2", "Hypot", "Min", "Max", "Erf", "Erfc"),
    "IsNaN",
)
ALIASES = {
    **{f"TMath::{name}": name.lower() for name in _IN_TMATH},
    "TMath::Power": "pow",
    "TMath::Finite": "isfinite",
    "fabs": "abs",
}

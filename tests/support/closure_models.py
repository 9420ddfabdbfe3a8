"""The kinds of model in the closure suite. A new kind joins it with one line in `KINDS`."""

from typing import NamedTuple

import cascades
import flavours
import numpy as np
from helpers import PI, D, K, constant, dalitz, exponential, free, gaussian, term

import zemach

#: Events are made in this range of m, which is wider than any fit's.
WIDE = [4.9, 5.7]


class Kind(NamedTuple):
    """Models for one role: `peak` and `slope` are shapes in m, and `plot` is a Dalitz plot.

    `time` is a decay time in dt, which has the background `other_time`. A model `errors` is the
    density of its conditions. The true values are the starts. A model with a `sample` stands for
    the role's default one.
    """

    role: str
    models: dict


def of_m(role, kind, models=None, **keys):
    return Kind(role, {role: {"type": kind, "of": "m", **keys}} | (models or {}))


def peak(kind, **keys):
    return of_m("peak", kind, **keys)


def slope(kind, **keys):
    return of_m("slope", kind, **keys)


def on_plot(kind, models=None, **keys):
    return Kind("plot", {"plot": {"type": kind, **keys}} | (models or {}))


@zemach.shape
def logistic(x, centre, scale):
    return 1 / np.cosh((x - centre) / scale) ** 2


def three_body(**terms):
    return dalitz("D+ -> K- pi+ pi+", (D, K, PI, PI), terms)


AMPLITUDE = three_body(kstar=term((1, 2), 1, 0.896, 0.15), flat=constant(free(3.0), free(-0.9)))
PHASE_SPACE = three_body(one=constant())
POLARISED = cascades.lambda_c(points=2**19, polarisation={"z": free(-0.6)})
del POLARISED["terms"]["broad"]  # A thousand events do not determine its small fractions.
MEAN, SIGMA = free(5.28), free(0.02)
CORE, TAIL = gaussian(5.28, 0.02), gaussian(5.27, 0.04)
TWO = {"core": {"model": "core", "fraction": free(0.6)}, "tail": {"model": "tail"}}
SMEARING = {"pair": [1, 2], "of": "ds", "range": [-0.2, 0.2], "kernels": {"k": {"model": "shift"}}}

#: The range of the decay time.
TIMES = [-3, 9]
CLOCK = flavours.resolution(core={"sigma": 0.3})
FOLLOWING = flavours.resolution("dt_err", core={"scale": free(1.1), "bias": free(-0.2)})
ERRORS = gaussian(0.4, 0.08, "dt_err")
TAGGED = {"tags": ["tagger"], "delta_m": 0.8, "s": free(0.6), "c": free(0.2)}
TAGGER = flavours.tagger(mistag=0.15, efficiency=0.8)
MIXING = {"amplitude": "d0", "x": free(0.3), "y": free(0.2), "tags": ["tagger"]}


def timed(role="time", clock=CLOCK, models=None, **keys):
    own = {"of": "dt", "resolution": "clock"}
    signal, background = (flavours.decay(**own, lifetime=tau) for tau in (free(1.5), 1.0))
    return Kind(
        role, {role: signal | keys, "other_time": background, "clock": clock} | (models or {})
    )


DEFAULTS = {"peak": gaussian(MEAN, SIGMA), "slope": exponential(free(-2.0)), "plot": AMPLITUDE}

# fmt: off
# ruff: noqa: E501
KINDS = {
    "gaussian": peak("gaussian", mean=MEAN, sigma=SIGMA),
    "bifurcated_gaussian": peak("bifurcated_gaussian", mean=MEAN, sigma_low=free(0.03), sigma_high=SIGMA),
    "crystal_ball": peak("crystal_ball", mean=MEAN, sigma=SIGMA, alpha=1.5, n=3),
    "double_crystal_ball": peak("double_crystal_ball", mean=MEAN, sigma=SIGMA, alpha_low=1.5, n_low=3, alpha_high=2, n_high=5),
    "gaussian_exponential_tails": peak("gaussian_exponential_tails", mean=MEAN, sigma=SIGMA, alpha_low=1.2),
    "cruijff": peak("cruijff", mean=MEAN, sigma_low=SIGMA, sigma_high=0.025, alpha_low=0.15, alpha_high=0.1),
    "novosibirsk": peak("novosibirsk", peak=MEAN, width=SIGMA, tail=free(0.2)),
    "hypatia": peak("hypatia", mean=MEAN, sigma=SIGMA, alpha_low=2, n_low=3, alpha_high=3, n_high=4, **{"lambda": -3}),
    "johnson_su": peak("johnson_su", location=MEAN, scale=free(0.03), gamma=0.3, delta=1.5),
    "voigt": peak("voigt", mean=MEAN, sigma=SIGMA, width=0.01),
    "breit_wigner": peak("breit_wigner", mass=MEAN, width=free(0.03), spin=1, masses=[1.87, 1.87]),
    "expression": peak("expression", formula="1 / (1 + ((m - c) / w)**2)**3", parameters={"c": MEAN, "w": free(0.04)}),
    "plugin": peak("plugin", function="logistic", parameters={"centre": MEAN, "scale": SIGMA}),
    "transformed": peak("transformed", model="core", shift=free(0.002), scale=free(1.1), about=5.28, models={"core": CORE}),
    "convolution": peak("convolution", model="core", sigma=SIGMA, models={"core": CORE}),
    "sum": Kind("peak", {"peak": {"type": "sum", "components": TWO, "ranges": {"m": WIDE}}, "core": CORE, "tail": TAIL}),
    "interpolation": Kind("peak", {"peak": {"type": "interpolation", "models": ["core", "tail"], "points": [0, 1], "value": free(0.4)}, "core": CORE, "tail": TAIL}),
    "convolution kernel": peak("convolution", model="core", kernel="tail", models={"core": CORE, "tail": {"type": "crystal_ball", "of": "m", "mean": 0, "sigma": SIGMA, "alpha": 1.5, "n": 9}}),
    "histogram": peak("histogram", sample="true_peak", bins=200),
    "uniform": slope("uniform"),
    "exponential": slope("exponential", slope=free(-6.0)),
    "argus": slope("argus", endpoint=5.6, slope=free(-8.0)),
    "dstar_threshold": slope("dstar_threshold", threshold=5.0, scale=free(0.15), power=-2),
    "spline": slope("spline", knots=[4.9, 5.3, 5.7], values=[2, 1, free(0.8)]),
    "polynomial": slope("polynomial", coefficients=[free(-1.5)], origin=5.3),
    "chebyshev": slope("chebyshev", coefficients=[free(-0.5)], range=WIDE),
    "legendre": slope("legendre", coefficients=[free(-0.5)], range=WIDE),
    "bernstein": slope("bernstein", coefficients=[1, free(0.4)], range=WIDE),
    "kernel": slope("kernel", sample="true_slope", bandwidth=0.03),
    "kernel adaptive": slope("kernel", sample="true_slope", bandwidth=0.03, adaptive=True),
    "learned": slope("learned", sample="true_slope", trees=60),
    "map": slope("map", sample="slope_bins", holds="counts"),
    "dalitz": Kind("plot", {"plot": AMPLITUDE}),
    "resolution": on_plot("resolution", model="exact", **SMEARING, models={"exact": AMPLITUDE, "shift": gaussian(0, 0.03, "ds")}),
    "cascade": Kind("plot", {"plot": cascades.k3pi(points=2**19)}),
    "cascade polarised": Kind("plot", {"plot": POLARISED}),
    "decay_time": timed(),
    "tagger": timed(models={"tagger": TAGGER}, **TAGGED),
    "time_resolution": timed(clock=FOLLOWING, models={"tagger": TAGGER, "errors": ERRORS}, **TAGGED),
    "decay_time plot": timed("plot", models={"tagger": TAGGER, "d0": flavours.kspipi()}, **MIXING),
    "superposition": on_plot("superposition", {"d0": flavours.kspipi()}, amplitude="d0", charge="sign", r_b=free(0.4), delta_b=free(2.2), gamma=free(1.2)),
    "correlated": on_plot("correlated", {"d0": flavours.kspipi(True)}, amplitude="d0", tag={"r": 0.2, "delta": 3.0, "flavour": "sign"}),
}
# fmt: on

#: The kinds from this one on take long, so that only `-m slow` runs them.
LONG = list(KINDS)[list(KINDS).index("cascade") :]
#: The kinds that need samples or roles which the suite does not have, with their own tests.
ELSEWHERE = {"migration": "test_plot_maps.py", "polynomial_2d": "test_maps.py"}

"""Gradients and Hessians against finite differences, and compiled loops against numpy."""

import numpy as np
import pytest
from flavours import conditions, decay, kspipi, polar, resolution, spline, tagger
from helpers import assert_derivatives, fit_problem, flat_like, free, generated, term

from zemach.inference.likelihood import CategoryNLL
from zemach.parameters.space import with_derivatives

RANGES = {"t": [-0.2, 6]}
CORE = {"mean": free(0.01), "bias": free(-0.1), "sigma": free(0.03), "scale": free(1.1)}
COMMON = {
    "clock": resolution("t_err", core=CORE, tail={"scale": 4, "fraction": free(0.2)}),
    "os": tagger(
        mistag="eta", mean=0.3, p0=free(0.3), p1=free(0.9), delta_p0=free(0.02), delta_p1=free(0.03)
    ),
    "ss": tagger("tag2", mistag="eta2", p1=free(1.05)),
    "acceptance": spline([free(0.3), free(0.6), 1, free(0.9), 0.8], [-0.2, 1, 6]),
    "prompt": decay(lifetime=0, resolution="clock"),
    "flat": flat_like(kspipi()),
    "map": {"type": "expression", "of": "s12", "formula": "1 + 0.2 * s12"},
}
TIMED = {
    "lifetime": free(1.4),
    "resolution": "clock",
    "tags": ["os", "ss"],
    "production_asymmetry": free(0.1),
}
B_MIXING = {"delta_m": free(2.0), "delta_gamma": free(0.3), "q_over_p": {"magnitude": free(1.1)}}
D_MIXING = {
    "x": free(0.3),
    "y": free(0.1),
    "q_over_p": polar(free(0.9), free(0.3)),
    "amplitude": "d0",
}
MOVING = kspipi(
    True, kstar=term((1, 3), 1, free(0.894), free(0.08), free(3.3), 2.3, delta_phase=free(0.1))
)
UNEVEN = {"os": COMMON["os"] | {"efficiency": 0.7, "delta_efficiency": free(0.05)}}
FROM_B = {
    "type": "superposition",
    "amplitude": "d0",
    "charge": "q",
    "production_asymmetry": free(0.1),
}
FROM_B |= {"r_b": free(0.3), "delta_b": free(2.0), "gamma": free(1.0)}
PAIR = {"type": "correlated", "amplitude": "d0"}
#: For each case, the signal, other models, and whether its likelihood can be compiled.
CASES = {
    "lambda": (decay(**TIMED, **B_MIXING, **{"lambda": polar(free(0.8), free(0.6))}), {}, True),
    "two-sided": (
        decay(**TIMED, two_sided=True, delta_m=free(0.5), s=free(0.5), c=free(0.1)),
        {},
        True,
    ),
    "specific": (decay(**TIMED, **B_MIXING, final_flavour="final"), {}, True),
    "only the frequency": (
        decay(resolution="fixed", tags=["os"], delta_m=free(2.0), s=0.6),
        {"fixed": resolution("t_err", core={"scale": 1})},
        True,
    ),
    "no resolution": (
        decay(lifetime=free(1.4), two_sided=True, tags=["os"], **B_MIXING, final_flavour="final"),
        {},
        True,
    ),
    "uneven efficiency": (decay(**TIMED, **B_MIXING, final_flavour="final"), UNEVEN, False),
    "fixed plot": (decay(**TIMED, **D_MIXING), {"d0": kspipi()}, True),
    "floating plot": (decay(**TIMED, **D_MIXING), {"d0": MOVING}, False),
    "plot without tables": (
        decay(lifetime=1.4, resolution="clock", tags=["ss"], **D_MIXING),
        {"d0": MOVING | {"tabulate": False}},
        False,
    ),
    "gamma": (FROM_B, {"d0": kspipi()}, True),
    "flavour tag": (
        PAIR
        | {"tag": {"r": free(0.2), "delta": free(3.0), "coherence": free(0.7), "flavour": "q"}},
        {"d0": kspipi(True) | {"normalise": True}},
        False,
    ),
    "two plots": (
        PAIR | {"tag": {"amplitude": "d0", "of": ["a", "b"], "efficiency": "map"}},
        {"d0": kspipi(True)},
        False,
    ),
}


def problem_of(case, **fit):
    signal, models, _ = CASES[case]
    timed, on_plot = signal["type"] == "decay_time", "amplitude" in signal
    parts = {
        "signal": {"model": "signal", "efficiency": ["acceptance"] * timed + ["map"] * on_plot}
    }
    if case != "two plots":
        parts["background"] = {
            "model": ["prompt"] * timed + ["flat"] * on_plot,
            "fraction": free(0.2),
        }
    models = COMMON | models | {"signal": signal, "all": {"type": "sum", "components": parts}}
    keys = {"ranges": RANGES, "conditions": "given"} if timed else {}
    samples = {"given": conditions(), "data": generated("all", 300, **keys)}
    return fit_problem(
        samples=samples, models=models, fits={"fit": {"data": "data", "model": "all", **fit}}
    )


@pytest.mark.parametrize(
    "case", [pytest.param(c, marks=[pytest.mark.slow] * ("tables" in c)) for c in CASES]
)
def test_the_derivatives_are_right_and_the_compiled_loop_gives_the_same(case):
    problem = problem_of(case)
    assert_derivatives(problem.likelihood, cartesian=True, tolerance=3e-6)
    (density,), (data,) = problem.densities, problem.data
    assert density.compiled.traceable == CASES[case][2]
    point = with_derivatives(1.01 * problem.start())
    plain, loop = (
        CategoryNLL(density, data.columns, data.weights, data.variances, c) for c in (False, True)
    )
    if CASES[case][2]:
        found, expected = loop._compiled(point), plain(point)
        for key in ("value", "gradient", "hessian"):
            np.testing.assert_allclose(getattr(found, key), getattr(expected, key), 1e-8, 1e-8)
        np.testing.assert_allclose(loop.slopes(point), plain.slopes(point), 1e-8, 1e-8)


def test_errors_beyond_those_of_the_data_are_left_to_numpy():
    problem = problem_of("lambda")
    (density,), (data,) = problem.densities, problem.data
    columns, point = (
        data.columns | {"t_err": 5 * data.columns["t_err"]},
        with_derivatives(problem.start()),
    )
    plain, loop = (
        CategoryNLL(density, columns, data.weights, data.variances, c) for c in (False, True)
    )
    assert loop._compiled(point) is None and loop(point).value == plain(point).value < np.inf


@pytest.mark.parametrize(
    ("case", "fit"),
    [
        ("gamma", {"ranges": {"q": [0.5, 1.5]}}),
        ("specific", {"ranges": {"tag": [-1.5, 0.5]}}),
        ("gamma", {"exclude": [{"s12": [1, 1.5]}]}),
    ],
)
def test_the_derivatives_are_right_in_a_part_of_the_region(case, fit):
    assert_derivatives(problem_of(case, **fit).likelihood, tolerance=3e-6)

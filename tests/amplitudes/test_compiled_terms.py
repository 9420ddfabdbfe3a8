"""Terms that are compiled have the values and the integrals that numpy gives them."""

import numpy as np
import pytest
from helpers import PI, D, K, constant, dalitz, fit_problem, free, generated, term

from zemach.amplitudes import tabulated
from zemach.amplitudes.shared_work import EventKinematics
from zemach.core.array_cache import ArrayCache
from zemach.phasespace.quadrature import Rule

COEFFICIENT = {"magnitude": free(1.0), "phase": free(0.3)}
SHAPES = {
    "gs": {"lineshape": "gounaris_sakurai", "pair": [2, 3], "spin": 1, "mass": 0.77, "width": 0.15},
    "lass": {"lineshape": "lass", "pair": [1, 2], "mass": 1.425, "width": 0.27},
    "pole": {"lineshape": "pole", "pair": [1, 2], "spin": 0, "mass": 0.7, "width": 0.5},
    "slope": {"lineshape": "exponential", "pair": [1, 2], "spin": 1, "alpha": 0.3},
    "own": {"lineshape": "expression", "pair": [1, 3], "spin": 0, "formula": "exp(-i * s) * q"},
}


def amplitude(identical=False, **keys):
    terms = {f"spin{spin}": term((1, 2), spin, 0.9 + 0.1 * spin, 0.1) for spin in range(3)}
    terms |= {"flat": constant(), "moving": term((1, 2), 1, free(1.4), 0.2)}
    terms |= {n: s | COEFFICIENT for n, s in SHAPES.items() if not (identical and n == "gs")}
    decay = "D+ -> K- pi+ pi+" if identical else "D0 -> K- pi+ pi0"
    problem = fit_problem(
        models={"a": dalitz(decay, (D, K, PI, PI), terms, **keys)},
        samples={"data": generated("a", 1003)},
        fits={"fit": {"data": "data", "model": "a"}},
    )
    return problem.densities[0].normalised_pdfs()[0].factors[0], problem.data[0].columns


@pytest.mark.parametrize(
    "keys",
    [
        *({"angular": name} for name in ("zemach", "covariant", "helicity", "cleo", "legendre")),
        {"bachelor_frame": "covariant", "identical": True},
    ],
    ids=str,
)
def test_compiled_terms_equal_those_of_numpy_also_on_the_edge_of_the_plot(keys):
    factor, columns = amplitude(**keys)
    edge = factor.model.phase_space.outline(50)
    if "legendre" in keys.values():  # At both ends of s12 the angle is undefined.
        edge = {name: np.delete(s, [0, 25, 50]) for name, s in edge.items()}
    for events in (columns, edge):
        factor.repeated = False
        expected = factor.prepare(events).fixed
        factor.repeated = True
        scale = np.abs(expected).max(axis=1, keepdims=True)
        np.testing.assert_allclose(factor.prepare(events).fixed / scale, expected / scale, 0, 1e-7)
    kinds = [type(each).__name__ for each in factor._compiled.values(EventKinematics(columns))]
    assert kinds.count("Parts") >= 4 and "ndarray" in kinds


def test_a_gram_matrix_of_compiled_terms_equals_that_of_numpy(monkeypatch):
    factor, columns = amplitude()
    rule = Rule(columns, np.random.default_rng(1).uniform(-0.3, 1, 1003))
    expected = factor.gram(rule)
    monkeypatch.setattr(tabulated, "_WORTH_COMPILING", 0)
    factor.array_cache = ArrayCache()
    for ours, theirs in zip(factor.gram(rule), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-10, 1e-12 * np.abs(theirs).max())
    assert "_compiled" in vars(factor)

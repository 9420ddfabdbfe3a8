"""The work that terms, fits and variations share must never change a result."""

import numpy as np
import pytest
from helpers import (
    PI,
    PI0,
    D,
    assert_derivatives,
    constant,
    dalitz,
    fit_problem,
    free,
    generated,
    term,
)

from zemach.amplitudes.gram import hermitian
from zemach.amplitudes.panel_edges import panel_edges
from zemach.amplitudes.shared_work import EventKinematics, SquaredMasses
from zemach.core.array_cache import ArrayCache
from zemach.pdfs.base import Placement
from zemach.phasespace.chebyshev import intervals
from zemach.phasespace.quadrature import Rule, gauss
from zemach.samples.access import SampleReader

RHO = {"pair": [1, 2], "spin": 1, "mass": 0.775, "width": 0.15, "magnitude": 1, "phase": 0}
OMEGA = {"lineshape": "rho_omega", "omega": {"real": "x", "imag": 0}}
K_MATRIX = {
    "lineshape": "k_matrix",
    "pair": [2, 3],
    "solution": "pipi_anisovich_sarantsev",
    "beta": {"2": {"real": 1, "imag": 0.5}},
    "f_prod": {"1": {"real": 0.3, "imag": 1}},
}


def model_of(terms, **keys):
    return dalitz("D+ -> pi+ pi0 pi0", [D, PI, PI0, PI0], terms) | keys


def placed(model, cache, **sections):
    """The model on its whole plot, with its start values and some events."""
    fit = fit_problem(
        models={"a": model, "flat": model | {"terms": {"one": constant(1, 0)}}},
        samples={"data": generated("flat", 6000)},
        fits={"fit": {"data": "data", "model": "a"}},
        **sections,
    )
    (amplitude,), point = fit.fit.categories[0].decay_models, fit.reference_points[0]
    sources = SampleReader(fit.events.definition, fit.events.table, array_cache=cache)
    factor = amplitude.placed(Placement(amplitude.phase_space.domain(), [point], sources))
    return factor, point, sources.rows("data", amplitude.phase_space.columns).columns


def test_the_symmetric_real_product_is_the_hermitian_one_for_weights_of_both_signs():
    rng = np.random.default_rng(1)
    functions, weights = rng.normal(size=(5, 600)).view(complex), rng.normal(size=300)
    for each in (weights, abs(weights), -abs(weights)):
        expected = np.einsum("ke,le,e->kl", functions.conj(), functions, each)
        np.testing.assert_allclose(hermitian(functions, each), expected, atol=1e-11)


def test_a_lookup_in_cells_finds_the_same_panels_as_a_binary_search():
    edges = np.linspace(0, 1, 30)
    x = np.append(np.random.default_rng(1).uniform(-0.1, 1.1, 5000), edges)
    np.testing.assert_array_equal(intervals(edges, x), np.searchsorted(edges, x))


@pytest.mark.parametrize("angular", ["zemach", "cleo"])
def test_the_reduced_sum_over_signed_weights_is_the_plain_sum_over_the_events(angular):
    terms = {
        "rho": RHO | {"mass": free(0.775)},
        "f2": term((2, 3), 2, free(1.27), free(0.18), 0.7, 1.0),
        "f0": term((2, 3), 0, 0.98, 0.06, 0.4, 2.0),
        "flat": constant(0.5, -1.0),
    }
    factor, point, columns = placed(model_of(terms, angular=angular), ArrayCache())
    weights = np.random.default_rng(1).normal(0.5, 1, 6000)
    found = factor.integral(Rule(columns, weights))(point).value
    assert found == pytest.approx(weights @ factor.values(columns, point), rel=1e-6)


def test_a_term_has_the_same_values_alone_as_after_others_that_share_its_kinematics():
    variants = [
        {},
        {"pair": [2, 1]},
        {"spin": 2},
        {"radius": 2},
        {"parent_radius": 1},
        {"bachelor_frame": "resonance"},
        {"bachelor_frame": "covariant"},
        {"bachelor_frame": "covariant", "spin": 2},
        {"angular": "legendre"},
        {"angular": "cleo"},
        {"form_factor": "exponential"},
        {"lineshape": "gounaris_sakurai"},
        {"lineshape": "gounaris_sakurai", "pion_mass": 0.135},
    ]
    terms = {f"t{i}": RHO | {"width": 0.1 + 0.01 * i} | own for i, own in enumerate(variants)}
    terms |= {"k": K_MATRIX, "other": K_MATRIX | {"beta": {"1": {"real": 1, "imag": 0}}}}
    factor, point, columns = placed(model_of(terms), ArrayCache())
    together = EventKinematics(columns)
    for each in factor.model.terms:
        alone = each.values(EventKinematics(columns), point)
        np.testing.assert_array_equal(each.values(together, point), alone)


@pytest.mark.parametrize(
    ("own", "keys", "changed"),
    [
        ({"width": "0.1 * x"}, {}, {}),
        ({"width": {"start": "0.1 * x"}}, {}, {}),
        (OMEGA, {}, {}),
        ({}, {"radius": "x"}, {}),
        ({}, {"masses": ["1.8 + 0.05 * x", PI, PI0, PI0]}, {}),
        ({}, {"angular": "zemach"}, {"angular": "helicity"}),
        ({}, {"bachelor_frame": "parent"}, {"bachelor_frame": "resonance"}),
    ],
)
def test_a_changed_model_takes_nothing_stale_from_the_cache(own, keys, changed):
    terms = {"rho": RHO | own, "flat": constant(0.5, 1.0)}
    s12, s13 = np.random.default_rng(1).uniform(0.6, 1.2, (2, 50))

    def numbers(cache, x, more):
        model = model_of(terms, parent_radius=2) | keys | more
        factor, point, _ = placed(model, cache, parameters={"x": x})
        rule = Rule({"s12": s12, "s13": s13, "s23": 3.5 - s12 - s13}, np.ones(50))
        found = [factor.integral(rule)(point).value, factor.whole_integral(point).value]
        return [*found, *(edge for each in factor.breakpoints(point) for edge in each.values)]

    cache = ArrayCache()
    before, cold = numbers(cache, 1, {}), numbers(ArrayCache(), 1 if changed else 2, changed)
    assert numbers(cache, 1 if changed else 2, changed) == cold != before
    assert numbers(cache, 1, {}) == before


def test_merged_panels_integrate_many_narrow_peaks_as_well_as_the_closed_form():
    masses, width = np.linspace(0.35, 1.6, 30), 0.01
    peak = RHO | {"pair": [2, 3], "spin": 0, "lineshape": "fixed_width", "width": width}
    terms = {f"t{i}": peak | {"mass": float(mass)} for i, mass in enumerate(masses)}
    factor, point, _ = placed(model_of(terms), ArrayCache())
    span = factor.model.terms[0].limits
    (whole,), (merged,) = (panel_edges(factor.model.terms, span, point, m) for m in (False, True))
    assert len(merged) < 0.7 * len(whole)
    np.testing.assert_array_equal(factor.breakpoints(point)[0].values, merged)
    s, weights = gauss(merged[:-1], merged[1:])
    for mass, each in zip(masses, factor.model.terms, strict=True):
        (shape,) = each.radial(SquaredMasses(s), point)
        (exact,) = np.diff(np.arctan((np.array(span) - mass**2) / (mass * width))) / (mass * width)
        assert weights @ abs(shape) ** 2 == pytest.approx(exact, rel=1e-6)


def test_the_likelihood_of_signed_weights_has_the_right_derivatives():
    terms = {"rho": RHO | {"mass": free(0.775)}, "flat": constant(free(0.5), free(1.0))}
    data = generated("a", 500) | {"random": {"x": "normal"}, "weight": "0.7 + x"}
    fit = fit_problem(
        models={"a": model_of(terms)},
        samples={"data": data},
        fits={"fit": {"data": "data", "model": "a"}},
    )
    assert (fit.likelihood.categories[0].weights < 0).any()
    assert_derivatives(fit.likelihood, tolerance=1e-5)


def test_a_fixed_amplitudes_definition_follows_its_coefficients_and_its_probes_do_not():
    def placed_with(phase, **keys):
        terms = {"rho": RHO, "flat": constant(0.5, phase)}
        factor, point, _ = placed(model_of(terms, **keys), ArrayCache())
        return factor.definition, factor.probe_definition(point)

    own, turned, scaled = placed_with(1.0), placed_with(2.0), placed_with(1.0, normalise=True)
    assert own == placed_with(1.0) and own[1] == turned[1] == scaled[1]
    assert len({own[0], turned[0], scaled[0]}) == 3
    assert placed_with(free(1.0))[0] is None and placed_with(1.0, radius=2)[1] != own[1]


def test_a_value_that_floats_in_one_fit_and_is_fixed_in_another_shares_no_matrix():
    model, cache = model_of({"rho": RHO | OMEGA, "flat": constant(0.5, 1.0)}), ArrayCache()
    found = []
    for x in (free(1.0), 1.0):
        factor, point, _ = placed(model, cache, parameters={"x": x})
        found.append(factor.whole_integral(point).value)
    assert found[0] == pytest.approx(found[1], rel=1e-6)

"""Dalitz models as written, against the slow model and against what must hold of any model."""

import numpy as np
import pytest
import slow
from helpers import PI, PI0, D, K, constant, dalitz, fit_problem, free, generated, kkpi, kpipi, term
from scipy import integrate

from zemach.physics import particles

FLATTE = {
    "lineshape": "flatte",
    "pair": [1, 2],
    "spin": 0,
    "mass": 0.965,
    "channels": [{"coupling": 0.165, "masses": [PI, PI]}, {"coupling": 0.695, "masses": [K, K]}],
    "magnitude": 2.0,
    "phase": 1.0,
}
THREE_ALIKE = dalitz(
    "D0 -> pi0 pi0 pi0",
    (1.86484, PI0, PI0, PI0),
    {
        "f0": term((1, 2), 0, 0.98, 0.1),
        "f2": term((2, 3), 2, 1.27, 0.19, 3, 1),
        "flat": constant(2, 2),
    },
)
TWO_ALIKE = dalitz(
    "D+ -> pi+ pi0 pi0",
    (D, PI, PI0, PI0),
    {
        "rho": term((1, 3), 1, 0.775, 0.149),
        "f2": term((2, 3), 2, 1.27, 0.19, 3, 1),
        "f0": FLATTE | {"pair": [2, 3]},
    },
)


def intensity_of(model, s12, s13):
    """The package's unnormalised |A|², at the starting values."""
    fit = fit_problem(
        samples={"data": generated("model", 5)},
        models={"model": model},
        fits={"fit": {"data": "data", "model": "model"}},
    )
    (pdf,) = fit.densities[0].normalised_pdfs()
    return pdf.values(pdf.domain.plot.completed({"s12": s12, "s13": s13}), fit.reference_points[0])


def assert_matches_slow(model, tolerance=1e-9):
    s12, s13, _ = slow.grid(model["masses"], 23)
    expected = slow.intensity(model, s12, s13)
    np.testing.assert_allclose(
        intensity_of(model, s12, s13), expected, tolerance, tolerance * expected.mean()
    )


@pytest.mark.parametrize("angular", ["zemach", "covariant", "helicity", "cleo", "legendre"])
@pytest.mark.parametrize("pair", [(1, 2), (3, 1), (3, 2)])
def test_each_convention_and_spin_matches_the_slow_model(angular, pair):
    spins = range(3 if angular == "cleo" else 5)
    terms = {f"spin{L}": term(pair, L, 1.0 + 0.1 * L, 0.2, 1 + L, L) for L in spins}
    model = dalitz("D0 -> K- pi+ pi0", (1.86484, K, PI, PI0), terms, angular=angular, radius=1.5)
    assert_matches_slow(model)


@pytest.mark.parametrize(
    "options",
    [
        {"bachelor_frame": "resonance"},
        {"pole_outside": "abs"},
        {"pole_outside": "abs", "bachelor_frame": "resonance"},
        {"radius": 0, "parent_radius": 0},
    ],
)
@pytest.mark.parametrize("on_term", [False, True])
def test_barrier_options_match_the_slow_model(options, on_term):
    beyond = term((1, 2), 2, 1.8, 0.3, 9, 1, **(options if on_term else {}))
    wave = constant(3, 1) | {"pair": [2, 1], "spin": 1}
    assert_matches_slow(kpipi(beyond=beyond, wave=wave) | ({} if on_term else options), 1e-7)


@pytest.mark.parametrize("model", [TWO_ALIKE, THREE_ALIKE, kkpi(f0=FLATTE)])
def test_no_term_is_lost_or_counted_twice(model):
    assert_matches_slow(model)


@pytest.mark.parametrize("model", [kpipi(), TWO_ALIKE, THREE_ALIKE])
def test_swapping_identical_daughters_leaves_the_intensity_unchanged(model):
    s12, s13, _ = slow.grid(model["masses"], 15)
    np.testing.assert_allclose(intensity_of(model, s13, s12), intensity_of(model, s12, s13), 1e-9)


def test_three_identical_daughters_can_be_swapped_in_any_way():
    s12, s13, _ = slow.grid(THREE_ALIKE["masses"], 15)
    s23 = sum(m**2 for m in THREE_ALIKE["masses"]) - s12 - s13
    np.testing.assert_allclose(
        intensity_of(THREE_ALIKE, s23, s12), intensity_of(THREE_ALIKE, s12, s13), 1e-9
    )


@pytest.mark.parametrize("angular", ["zemach", "cleo"])
def test_tabulated_lineshapes_match_the_slow_model(angular):
    floating = {
        "kstar": term((1, 2), 1, free(0.896), free(0.047), radius=free(2.0)),
        "tensor": term((2, 1), 2, free(1.43), 0.1, 2, 1),
        "cusp": FLATTE | {"mass": free(0.965)},
    }
    assert_matches_slow(kpipi(**floating) | {"angular": angular}, 2e-6)


@pytest.mark.parametrize("model", [kpipi(), TWO_ALIKE, THREE_ALIKE])
def test_fractions_match_a_plain_integral(run, model):
    results = run(models={"a": model})
    for name, expected in slow.fractions(model, 1500 if model is TWO_ALIKE else 500).items():
        assert results[f"a.{name}.fraction"].value == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("model", [kkpi(), kpipi()])
def test_fractions_and_interference_sum_to_one_before_and_after_a_fit(run, model):
    results = run(
        samples={"data": generated("a", 2000)},
        models={"a": model},
        fits={"fit": {"data": "data", "model": "a"}},
    )
    for prefix in ("a.", "fit.a."):
        names = [
            n
            for n in results
            if n.startswith(prefix) and n.endswith((".fraction", ".interference"))
        ]
        assert len(names) == 6
        assert sum(results[name].value for name in names) == pytest.approx(1, abs=1e-12)


def test_normalised_terms_have_fractions_in_the_ratio_of_their_squared_magnitudes(run):
    model = kkpi(phi=term((1, 2), 1, free(1.0195), free(0.00425), 1.1, 0.4)) | {"normalise": True}
    results = run(models={"a": model})
    fractions = np.array([results[f"a.{name}.fraction"].value for name in model["terms"]])
    np.testing.assert_allclose(fractions / fractions[0], [1, 1.1**2, 9], 1e-9)


@pytest.mark.parametrize("pair", [(1, 2), (1, 3), (2, 3)])
@pytest.mark.parametrize(
    ("mass", "width"), [(1.01946, 0.00425), (0.78266, 0.00868), (3.4147, 0.0105), (3.0969, 1e-4)]
)
def test_a_narrow_peak_integrates_correctly_in_any_pair(run, pair, mass, width):
    """A scalar's integral is one-dimensional: its lineshape times the length of the chord."""
    masses = (5.27941, PI, PI, PI0)
    a, b, c = (masses[i] for i in (*pair, 6 - sum(pair)))

    def chord(m):
        return 8 * masses[0] * np.sqrt(slow.momentum2(m, a, b) * slow.momentum2(masses[0], m, c))

    def peak(m):
        running = width * np.sqrt(slow.momentum2(m, a, b) / slow.momentum2(mass, a, b)) * mass / m
        return chord(m) / ((mass**2 - m**2) ** 2 + (mass * running) ** 2)

    points = mass + width * np.array([-30, -3, 0, 3, 30])
    area, size = (
        integrate.quad(f, a + b, masses[0] - c, points=points, limit=500, epsrel=1e-10)[0]
        for f in (chord, peak)
    )
    model = dalitz(
        "B0 -> pi+ pi- pi0", masses, {"peak": term(pair, 0, mass, width), "flat": constant()}
    )
    results = run(models={"a": model})
    ratio = results["a.peak.fraction"].value / results["a.flat.fraction"].value
    assert ratio == pytest.approx(size / area, rel=3e-6)


def named(decay, **term):
    coefficient = {"magnitude": 1, "phase": 0}
    return {
        "a": {
            "type": "dalitz",
            "decay": decay,
            "terms": {"x": coefficient | term, "flat": constant()},
        }
    }


def test_a_resonance_fills_in_its_spin_mass_width_and_pair(run):
    table = particles.particle("K*(892)0")
    by_name = run(models=named("D+ -> K+ K- pi+", resonance="K*(892)0"))
    by_hand = run(models=named("D+ -> K+ K- pi+", **term((2, 3), 1, table.mass, table.width)))
    assert table.mass == pytest.approx(0.8956, abs=1e-3)
    assert by_name["a.x.fraction"] == by_hand["a.x.fraction"]


@pytest.mark.parametrize(
    ("code", "spellings"),
    [
        (225, ["f(2)(1270)", "f2(1270)", "f_2", "f_2(1270)"]),
        (335, ["f(2)'(1525)", "f2'(1525)", "f'_2(1525)"]),
        (10421, ["D(0)*(2300)0", "D0*(2300)0", "D*0(2300)0"]),
        (-313, ["K*(892)~0", "anti-K*0", "K*(892)0bar", "Kbar*(892)0"]),
        (310, ["K(S)0", "KS0", "K_S0", "Ks"]),
        (10441, ["chi(c0)(1P)", "chi_c0", "chic0"]),
        (431, ["D(s)+", "Ds+", "D_s+"]),
    ],
)
def test_particles_are_found_by_their_usual_spellings(code, spellings):
    assert [particles.particle(name).code for name in spellings] == [code] * len(spellings)


@pytest.mark.parametrize(
    ("decay", "entry", "reason"),
    [
        ("D+ -> pi+ pi0 pi0", term((2, 3), 1, 0.77, 0.15), "identical bosons"),
        ("D+ -> pi+ pi0 pi0", {"resonance": "rho(770)0"}, "identical bosons"),
        ("D+ -> K- pi+ pi+", {"resonance": "rho(770)+"}, "fits no pair.*charge"),
        ("D+ -> K+ K- pi+", {"resonance": "phi(1020)", "pair": [2, 3]}, "strangeness"),
        ("D+ -> pi- pi+ pi+", {"resonance": "a1(1260)0"}, "parity"),
        ("D0 -> pi+ pi- pi0", {"resonance": "rho(770)"}, "Give its charge"),
        ("D+ -> K- pi+ pi+", {"resonance": "K*(892)0", "spin": 2}, "has spin 1"),
        ("D+ -> K+ K- pi+", {"resonance": "f0(980)"}, "flatte"),
        ("D+ -> K- pi+ pi+", term((1, 2), 5, 1.0, 0.1), "up to 4"),
        ("D+ -> K- pi+ pi+", term((1, 1), 0, 1.0, 0.1), "two different"),
        ("D+ -> K- pi+ pi+", term((1, 2), 1, 895.5, 0.05), "MeV"),
        ("D+ -> K+ K- pi+", term((1, 2), 1, 1.019, 4.2), "MeV"),
        ("D+ -> K- pi+ pi+", term((1, 2), 1, 0.9, 0.05, phase=free(160)), r"160 \* deg"),
        ("D+ -> K- pi+ pi+", term((1, 2), 1, 0.9, 0.05, real=1), "'magnitude' and 'phase', or"),
        ("D+ -> K- pi+ pi+", {"pair": [1, 2], "spin": 0, "mass": 1.0}, "'width' is missing"),
        ("D+ -> K- pi+ pi-", term((1, 2), 1, 0.9, 0.05), "charge is not conserved"),
        ("B+ -> J/psi K0 pi+", term((2, 3), 1, 0.9, 0.05), "spinless"),
        ("D+ -> K- pi+", term((1, 2), 1, 0.9, 0.05), "three daughters"),
    ],
)
def test_impossible_physics_is_refused_with_the_reason(refusal, decay, entry, reason):
    import re

    assert re.search(reason, refusal(models=named(decay, **entry)))


def test_a_term_written_again_for_the_other_identical_daughter_is_refused(refusal):
    assert "already summed" in refusal(models={"a": kpipi(again=term((1, 3), 1, 0.896, 0.047))})


@pytest.mark.parametrize(
    "mass", [0.5, 0.2]
)  # below threshold, and below m(K) - m(pi), where q² > 0 again
def test_a_pole_below_threshold_needs_a_stated_treatment(refusal, mass):
    assert "pole_momentum" in refusal(models={"a": kpipi(virtual=term((1, 2), 1, mass, 0.1))})
    assert_matches_slow(kpipi(virtual=term((1, 2), 1, mass, 0.1, pole_momentum=0.04)))

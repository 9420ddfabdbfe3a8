"""The lineshapes of the papers against the reference, and what must hold of a K-matrix."""

import json

import numpy as np
import papers
import pytest
import slow
from helpers import (
    PI,
    PI0,
    SHARED,
    D,
    K,
    assert_derivatives,
    constant,
    dalitz,
    fit_problem,
    free,
    generated,
    kkpi,
    kpipi,
    needs_shared,
    pull,
    term,
    write,
)
from scipy import optimize

from zemach.amplitudes import tables
from zemach.amplitudes.lineshapes.kmatrix import SOLUTIONS
from zemach.amplitudes.shared_work import EventKinematics, SquaredMasses
from zemach.core.arrays import wrap


def fit_of(model, events=5):
    return {
        "samples": {"data": generated("model", events)},
        "models": {"model": model},
        "fits": {"fit": {"data": "data", "model": "model"}},
    }


def terms_at(model, s12, s13):
    """Each term of the file, with its coefficient."""
    fit = fit_problem(**fit_of(model))
    (amplitude,), point, found = fit.fit.categories[0].decay_models, fit.reference_points[0], {}
    pairs = EventKinematics(
        amplitude.phase_space.completed({"s12": np.array(s12), "s13": np.array(s13)})
    )
    for each in amplitude.terms:
        value = point[each.coefficient.whole] * each.values(pairs, point)
        found[each.name] = found.get(each.name, 0) + value
    return found


def assert_golden(model, points, expected):
    for name, value in terms_at(model, points["s12"], points["s13"]).items():
        c = expected["coefficients"][name]
        wanted = (
            c["magnitude"] * np.exp(1j * c["phase"]) * papers.as_complex(expected["terms"][name])
        )
        np.testing.assert_allclose(value, wanted, rtol=1e-9)


@needs_shared
def test_besiii_terms_match_the_golden_values():
    assert_golden(papers.besiii(), papers.golden()["besiii"], papers.golden()["besiii"])


def test_besiii_coefficients_give_its_fractions(run):
    results = run(models={"a": papers.besiii()})
    found = [100 * results[f"a.{name}.fraction"].value for name in papers.besiii()["terms"]]
    assert found == pytest.approx([63.6293, 5.2422, 4.5478, 11.5847], abs=1e-4)


@needs_shared
@pytest.mark.parametrize("number", "1234567")
def test_babar_models_match_the_golden_terms_and_fractions(run, number):
    expected = papers.golden()["babar"]["models"][number]
    d2, d0 = (tuple(expected["resonances"][name].values()) for name in ("D2", "D0"))
    model = papers.babar(expected["coefficients"], d2, d0)
    assert_golden(model, papers.golden()["babar"], expected)
    results = run(models={"a": model})
    for name, fraction in expected["fit_fractions_percent"].items():
        assert 100 * results[f"a.{name}.fraction"].value == pytest.approx(
            fraction["computed"], abs=1e-4
        )


@needs_shared
def test_the_built_in_solution_is_the_references():
    given, ours = (
        json.loads((SHARED / "reference/kmatrix.json").read_text()),
        SOLUTIONS["pipi_anisovich_sarantsev"],
    )
    assert [pole["couplings"] for pole in ours["poles"]] == given["couplings"]
    assert [pole["mass"] for pole in ours["poles"]] == given["pole_masses"]
    assert [channel["masses"] for channel in ours["channels"]] == given["channel_masses"]


@needs_shared
@pytest.mark.slow
def test_random_starts_find_the_sixteen_parameters_in_the_references_events(run):
    events = papers.reference().generate(papers.reference().besiii_model(), 200_000, seed=4)
    results = run(
        samples={"data": write("data", s12=events.s12, s13=events.s13)},
        models={"a": papers.besiii(lambda _: free(0.5))},
        fits={"fit": {"data": "data", "model": "a", "starts": 4}},
    )
    truth = {"rho1450": (0.88, 2.75), "f2_1270": (1.22, 3.16)}
    for key, pairs in (("beta", papers.BETA), ("f_prod", papers.F_PROD)):
        truth |= {f"s_wave.{key}.{i}": pair for i, pair in enumerate(pairs, 1)}
    assert results.ok and len(results.fits["fit"]["free"]) == 16
    assert results.fits["fit"]["minima"][0]["random_starts"] > 0
    for name, (size, angle) in truth.items():
        phase = results[f"fit.a.{name}.phase"]
        assert abs(pull(results[f"fit.a.{name}.magnitude"], size)) < 4
        assert abs(wrap(phase.value - angle)) < 4 * phase.stat < 0.2


def k_matrix(solution, **more):
    wave = {
        "lineshape": "k_matrix",
        "pair": [2, 3],
        "solution": solution,
        "beta": [{"real": 1, "imag": 0}],
    }
    return dalitz("D+ -> pi+ pi0 pi0", (D, PI, PI0, PI0), {"wave": wave | more})


def along_s23(model, s23):
    s12 = (D**2 + PI**2 + 2 * PI0**2 - s23) / 2
    return terms_at(model, s12, s12)["wave"]


def test_a_k_matrix_is_smooth_across_a_bare_pole():
    model = k_matrix("pipi_anisovich_sarantsev")
    for mass in (0.651, 1.2036, 1.55817, 1.21):
        below, on, above = along_s23(model, mass**2 + np.array([-1e-6, 0, 1e-6]))
        assert on == pytest.approx((below + above) / 2, rel=1e-8)


def test_one_pole_in_two_channels_is_a_flatte():
    channels = [{"masses": [PI0, PI0]}, {"masses": [K, K]}]
    model = k_matrix({"channels": channels, "poles": [{"mass": 0.97, "couplings": [0.4, 0.8]}]})
    s = np.linspace(0.1, 2.9, 57)
    rho = [np.sqrt(1 - 4 * mass**2 / s + 0j) for mass in (PI0, K)]
    flatte = 0.4 / (0.97**2 - s - 1j * (0.16 * rho[0] + 0.64 * rho[1]))
    np.testing.assert_allclose(along_s23(model, s), flatte, 1e-9)


def test_below_the_second_threshold_production_has_the_phase_of_scattering():
    """Watson's theorem, with tan δ = ρ K for a single channel."""
    poles = [{"mass": 0.7, "couplings": [0.5]}, {"mass": 1.3, "couplings": [0.9]}]
    solution = {
        "channels": [{"masses": [PI0, PI0]}],
        "poles": poles,
        "f_scatt": [[0.3]],
        "s0_scatt": -2,
    }
    s = np.linspace(0.1, 2.9, 50)
    k = 0.25 / (0.49 - s) + 0.81 / (1.69 - s) + 0.3 * 3 / (s + 2)
    wave = along_s23(k_matrix(solution, f_prod=[{"real": -2, "imag": 0}]), s)
    np.testing.assert_allclose(wave.imag / wave.real, np.sqrt(1 - 4 * PI0**2 / s) * k, 1e-7)


def test_gounaris_sakurai_has_its_pole_where_a_breit_wigner_has():
    model = dalitz(
        "D+ -> pi+ pi0 pi0",
        (D, PI, PI0, PI0),
        {"r": term((1, 2), 1, 0.775, 0.149, lineshape="gounaris_sakurai")},
    )
    fit = fit_problem(**fit_of(model))
    (rho,) = fit.fit.categories[0].decay_models[0].terms

    def real(m):
        return (
            1 / rho.radial(SquaredMasses(np.array([m * m])), fit.reference_points[0])[0][0]
        ).real

    assert optimize.brentq(real, 0.6, 0.9) == pytest.approx(0.775, abs=1e-9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"solution": "pipi"}, "pipi_anisovich_sarantsev"),
        ({"beta": {"6": {"real": 1, "imag": 0}}}, "from 1 to 5"),
        ({"beta": [{"real": 1}]}, "beta.1: a coefficient needs"),
        ({"channel": 2}, "opens at 0.987"),
        ({"spin": 2}, "S-wave"),
        ({"f_prod": [{"real": 1, "imag": 0}], "s0_prod": 0.5}, "must lie below"),
    ],
)
def test_a_k_matrix_that_makes_no_sense_is_refused(refusal, change, message):
    assert message in refusal(
        models={"a": k_matrix(**{"solution": "pipi_anisovich_sarantsev"} | change)}
    )


def test_gounaris_sakurai_is_refused_for_kaons(refusal):
    assert "pion_mass" in refusal(
        models={"a": kkpi(phi=term((1, 2), 1, 1.02, 0.004, lineshape="gounaris_sakurai"))}
    )


def test_a_group_has_the_fraction_of_its_terms_added_coherently(run):
    model = kpipi(
        scalar=term((1, 2), 0, 1.43, 0.2, 1.5, 0.9, group="s"),
        flat=constant(4, -0.4) | {"group": "s"},
    )
    results = run(models={"a": model})
    s12, s13, weights = slow.grid(model["masses"])
    parts = slow.terms(model, s12, s13)
    wave = (
        weights
        @ np.abs(parts["scalar"] + parts["flat"]) ** 2
        / (weights @ slow.intensity(model, s12, s13))
    )
    assert results["a.s.fraction"].value == pytest.approx(wave, 1e-6)
    assert results["a.flat.fraction"].value == pytest.approx(slow.fractions(model)["flat"], 1e-6)
    assert results["a.fraction_sum"].value + results[
        "a.kstar.s.interference"
    ].value == pytest.approx(1)


def floating_everything():
    besiii = papers.besiii(free)
    besiii["terms"]["rho770"] |= {"mass": free(0.775), "width": free(0.149)}
    besiii["terms"]["s_wave"] |= {
        "s0_prod": free(-0.07),
        "beta": [{"real": 1, "imag": 0}],
        "real": free(1),
        "imag": free(2),
    }
    babar = papers.babar(floating=True) | {"radius": free(1.6), "parent_radius": free(1.5)}
    return {"besiii": besiii | {"radius": free(3)}, "babar": babar}


@pytest.mark.parametrize("tabulate", [True, False])
@pytest.mark.parametrize("paper", ["besiii", "babar"])
def test_derivatives_follow_masses_widths_and_radii(paper, tabulate):
    fit = fit_of(floating_everything()[paper] | {"tabulate": tabulate}, 300)
    fit["samples"]["mc"], fit["fits"]["fit"]["accepted"] = generated("model", 2000), "mc"
    assert_derivatives(fit_problem(**fit).likelihood, tolerance=1e-5)


NARROW = term((1, 2), 1, free(1.0195), free(0.00425), free(1.1), free(0.4))


@pytest.mark.parametrize("accepted", [False, True])
@pytest.mark.parametrize(
    ("truth", "start"),
    [
        (kpipi(scalar=term((1, 2), 0, free(1.43), free(0.2), free(1.5), free(0.9))), {}),
        (kkpi(phi=NARROW) | {"radius": free(4)}, {}),
        (kkpi(phi=NARROW), {"models.a.terms.phi.width": free(0.0085)}),
    ],
    ids=["broad", "narrow", "halved"],
)
def test_the_tabulated_and_the_direct_fit_agree(run, truth, start, accepted):
    sections = {
        "samples": {
            "data": generated("truth", 3000),
            "mc": generated("truth", 30000) | {"generated_with": "truth"},
        },
        "models": {"truth": truth, "a": truth},
        "fits": {"fit": {"data": "data", "model": "a"} | ({"accepted": "mc"} if accepted else {})},
    }
    fast, direct = run(start, **sections), run(start | {"models.a.tabulate": False}, **sections)
    assert fast.ok and direct.ok
    assert fast.fits["fit"]["nll"] == pytest.approx(direct.fits["fit"]["nll"], abs=0.002)
    for name in (*fast.fits["fit"]["free"], "fit.a.flat.fraction"):
        assert abs(pull(fast[name], direct[name].value)) < 0.002
        assert fast[name].stat == pytest.approx(direct[name].stat, 1e-3)


def test_what_cannot_be_tabulated_takes_the_direct_path_and_says_so(run, monkeypatch):
    sections = fit_of(kkpi(phi=NARROW) | {"normalise": True}, 1000)
    fast = run(**sections)
    monkeypatch.setattr(tables, "MOST_PANELS", 12)
    direct = run(**sections)
    assert not fast.warnings and "'phi' cannot be tabulated" in direct.warnings[0]
    assert direct.fits["fit"]["nll"] == pytest.approx(fast.fits["fit"]["nll"], abs=0.002)

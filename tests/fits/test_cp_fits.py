"""Both charges normalised together."""

import numpy as np
import pytest
from both_charges import CATEGORIES, CHARGES, sections, violating
from helpers import (
    PI,
    ROOT,
    SHARED,
    D,
    K,
    assert_derivatives,
    constant,
    dalitz,
    fit_problem,
    flat_like,
    free,
    kkpi,
    needs_shared,
    pull,
    term,
)

import zemach


def test_a_terms_asymmetry_and_the_averaged_fractions_follow_from_its_two_coefficients(run):
    results = run(models={"a": violating()})
    plus, minus = abs(1.15 + 0.3j) ** 2, abs(0.85 + 0.5j) ** 2
    assert results["a.phi.a_cp"].value == pytest.approx((minus - plus) / (minus + plus))
    terms = {
        "kstar": term((2, 3), 1, 0.896, 0.047),
        "phi": term((1, 2), 1, 1.0195, 0.00425),
        "flat": constant(3.0, 1.0),
    }
    rates = []
    for c, k in (
        (1.15 + 0.3j, 0.95),
        (0.85 + 0.5j, 1.05),
    ):  # in units of the constant's, which is the same
        own = terms | {
            "phi": terms["phi"] | {"magnitude": abs(c), "phase": float(np.angle(c))},
            "kstar": terms["kstar"] | {"magnitude": k},
        }
        one = run(models={"a": kkpi(**own)})
        rates.append(np.array([1, one["a.phi.fraction"].value]) / one["a.flat.fraction"].value)
    assert results["a.a_cp"].value == pytest.approx((rates[1][0] - rates[0][0]) / sum(rates)[0])
    assert results["a.phi.fraction"].value == pytest.approx(sum(rates)[1] / sum(rates)[0])


def test_the_total_asymmetry_counts_with_its_binomial_error(run):
    results = run(
        **sections(
            dalitz(
                "D+ -> K+ K- pi+",
                (D, K, K, PI),
                {"flat": constant() | {"delta_magnitude": free(0.05)}},
            )
        )
    )
    plus, minus = (results.samples[name]["events"] for name in CHARGES)
    raw = (minus - plus) / 20_000
    assert (
        results["fit.a.a_cp"].value == pytest.approx(raw, abs=1e-5)
        and abs(raw + 0.1 / 1.0025) < 0.03
    )
    assert results["fit.a.a_cp"].stat == pytest.approx(np.sqrt((1 - raw**2) / 20_000), rel=1e-3)


@pytest.mark.parametrize("form", ["cartesian", "polar"])
def test_the_joint_likelihood_has_the_right_derivatives(form):
    components = {
        "signal": {
            "model": "a",
            "fraction": free(0.8),
            "asymmetry": [0.02, {"constraint": "0.01 +- 0.02"}],
        },
        "rest": {"model": "flat", "asymmetry": free(0.1)},
    }
    given = sections(violating(form), 400)
    given["models"]["flat"] = flat_like(given["models"]["a"])
    given["fits"] = {"fit": {"categories": CATEGORIES, "components": components}}
    assert_derivatives(fit_problem(**given).likelihood, cartesian=True, tolerance=1e-5)


def test_both_forms_give_one_fit_and_each_charge_its_own_coefficients(run):
    cartesian = run(**sections(violating()))
    given = sections(violating("polar"))
    given["models"]["truth"], given["samples"]["data"]["generate"]["model"] = violating(), "truth"
    polar = run(**given)
    for name in (
        "a.phi.a_cp",
        "a.phi.fraction",
        "a.a_cp",
        "plus.a.phi.phase",
        "minus.a.phi.magnitude",
    ):
        assert abs(pull(polar[f"fit.{name}"], cartesian[f"fit.{name}"].value)) < 0.005
        assert polar[f"fit.{name}"].stat == pytest.approx(cartesian[f"fit.{name}"].stat, rel=0.01)
    assert abs(pull(cartesian["fit.minus.a.phi.real"], 0.85)) < 4


@pytest.mark.slow
def test_toys_have_unit_pulls_on_the_asymmetries(run):
    results = run(
        **sections(violating(), 4000), toys={"t": {"fit": "fit", "count": 400, "truth": "written"}}
    )
    for name in ("a.phi.a_cp", "a.kstar.a_cp", "a.a_cp", "a.phi.fraction"):
        assert abs(results[f"t.{name}.pull_mean"].value) < 0.17
        assert results[f"t.{name}.pull_width"].value == pytest.approx(1, abs=0.12)


def test_production_detection_and_efficiency_asymmetries_are_not_taken_for_cp_violation(
    run,
):
    slopes = {
        name: {"type": "expression", "of": "s12", "formula": f}
        for name, f in (("up", "s12"), ("down", "700 * (4 - s12)"))
    }
    signal = {
        "model": "a",
        "efficiency": "up",
        "conjugate": {"efficiency": "down"},
        "asymmetry": [0.1, -0.03],
        "yield": free(60_000),
    }
    model = violating()
    given = sections(model)
    given["models"] |= slopes | {"seen": {"type": "sum", "components": {"signal": signal}}}
    given["samples"]["data"] = {"generate": {"model": "seen", "both_charges": True}}
    given["fits"]["fit"]["model"] = "seen"
    results = run(**given)
    assert abs(pull(results["fit.a.a_cp"], results["a.a_cp"].value)) < 3.5
    flat = run(**given | {"models": given["models"] | {"a": flat_like(model)}, "fits": {}})
    plus, minus = (flat.samples[name]["events"] for name in CHARGES)
    assert minus / plus == pytest.approx(1.1 * 0.97 / (0.9 * 1.03), rel=0.025)


def test_deltas_with_no_charge_and_an_unmeasurable_phase_are_refused(refusal):
    given = sections(violating())
    assert "must be known which charge" in refusal(
        **given | {"fits": {"fit": {"data": "data", "model": "a"}}}
    )
    given["models"]["a"]["terms"]["kstar"]["delta_phase"] = free(0)
    given["models"]["a"]["terms"]["flat"]["delta_phase"] = free(0)
    assert "the likelihood is flat" in refusal(**given)


@needs_shared
def test_the_cp_fit_of_lhcbs_collisions_gives_the_raw_asymmetry_of_its_events():
    patch = {"samples.candidates.file": str(SHARED / "data/collisions/lhcb-b-to-kkk.parquet")}
    results = zemach.run(ROOT / "examples/lhcb-b-to-kkk-cp.yaml", "out", patch=patch, report=False)
    plus, minus = (results.samples[name]["events"] for name in ("b_plus", "b_minus"))
    assert (
        results.ok and abs(pull(results["cp.amplitude.a_cp"], (minus - plus) / (minus + plus))) < 1
    )

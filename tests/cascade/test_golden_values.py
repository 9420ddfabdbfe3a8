"""Cascades against the values of tf-pwa, AmpGen and LHCb that ../shared/spin/ has."""

import numpy as np
import pytest
from cascades import ONE, as_columns, cascade, intensity, of_trees, placed, shared
from helpers import needs_shared

from zemach.config import includes
from zemach.config.loading import read_document

pytestmark = needs_shared
CHAINS = (
    *("lb-to-jpsi-p-k", "b-to-mu-mu-k-pi", "jpsi-to-gamma-pi-pi"),
    *("d-to-k-pi-pi-pi", "lb-to-lc-pi-pi-pi", "b-to-mu-mu-k-pi-pi"),
)


@pytest.mark.parametrize("name", CHAINS)
def test_the_intensity_is_that_of_tf_pwa_in_all_and_for_each_chain(name):
    golden = shared("golden/chains.json")[name]
    model = of_trees(golden["model"])
    assert intensity(model, golden["momenta"]) == pytest.approx(
        golden["intensity"], rel=1e-8, abs=0
    )
    for term, expected in golden["chain_alone"].items():
        alone = model | {"terms": {term: model["terms"][term]}}
        assert intensity(alone, golden["momenta"]) == pytest.approx(expected, rel=1e-8, abs=0)


def test_covariant_spin_factors_are_the_contracted_tensors():
    golden = shared("golden/d0-to-k-pi-pi-pi.json")
    factors = {n: each for n, each in golden["spin_factors"].items() if isinstance(each, dict)}
    assert len(factors) == 19
    for name, each in factors.items():
        states = {}

        def entry(tree, states=states):
            into = [x if isinstance(x, int) else state(x) for x in tree["to"]]
            return {"into": into, "couplings": {"only": {"l": tree["l"]}}}

        def state(tree, states=states, entry=entry):
            own = entry(tree) | {"spin": tree["spin"], "lineshape": "constant"}
            states[label := f"r{len(states)}"] = own
            return label

        terms = {"only": entry(each["tree"]) | ONE}
        masses = [1.86484, 0.493677, *[0.13957018] * 3]
        keys = {"spins": [0] * 5, "masses": masses, "radius": 0, "parent_radius": 0}
        factor, start = placed(cascade("D -> a b c d", terms, states, angular="covariant", **keys))
        found = factor.amplitudes(as_columns(golden["momenta"][:12]), start)["only"]
        np.testing.assert_allclose(found, each["values"], 1e-6, 1e-8, err_msg=name)


def from_library(name):
    return read_document(includes.from_library(name)).data["models"][name]


def test_the_librarys_d0_model_is_ampgens():
    golden = shared("golden/d0-to-k-pi-pi-pi.json")
    # AmpGen divides the amplitude by the root of the number of orderings.
    found = intensity(from_library("lhcb_d0_to_k_pi_pi_pi"), golden["momenta"]) / 2
    assert found == pytest.approx(golden["ampgen"]["intensity"], rel=2e-5)


def test_the_librarys_d0_model_has_the_fractions_of_an_independent_integral(run):
    results = run(include="lhcb_d0_to_k_pi_pi_pi")
    expected = shared("golden/d0-to-k-pi-pi-pi.json")["reference"][
        "fractions_and_integration_errors"
    ]
    ours = [f"{vv}.{wave}" for vv in ("kstar_rho", "rho_1450_kstar") for wave in "spd"]
    ours += ["rho_kpi", "kstar_pipi", "a1_k", "k1_1270_pi", "k1_1400_pi", "k2star_pi", "k_1460_pi"]
    found = [
        results[f"lhcb_d0_to_k_pi_pi_pi.{name}.fraction"].value for name in (*ours, "kpi_pipi")
    ]
    assert found == pytest.approx([value for value, _ in expected.values()], abs=5e-4)


def test_the_librarys_lambda_c_model_has_lhcbs_intensity_and_polarimeter():
    golden, model = shared("golden/lc-to-p-k-pi.json"), from_library("lhcb_lc_to_p_k_pi")
    momenta = np.array(golden["momenta"])[:, [0, 2, 1]]
    plain = intensity(model | {"polarisation": "none"}, momenta)
    assert plain / plain[0] == pytest.approx(
        np.divide(golden["intensity"], golden["intensity"][0]), rel=1e-9
    )
    along = [intensity(model | {"polarisation": {axis: 1}}, momenta) / plain - 1 for axis in "xyz"]
    np.testing.assert_allclose(
        np.transpose(along), golden["polarimeter_in_the_axes_of_the_momenta"], 0, 1e-9
    )


def test_the_librarys_lambda_c_model_has_the_published_fractions_within_a_tenth_of_a_point(run):
    results = run(include="lhcb_lc_to_p_k_pi")
    (published,) = results.to_dict()["report"]["published"].values()
    theirs = [
        each["published"] for each in shared("golden/lc-to-p-k-pi.json")["fractions"].values()
    ]
    assert sorted(each["value"] for each in published.values()) == sorted(theirs)
    for name, each in published.items():
        assert results[name].value == pytest.approx(each["value"], abs=0.001), name

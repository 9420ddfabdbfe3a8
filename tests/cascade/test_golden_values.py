"""Cascades against the values of tf-pwa, AmpGen and LHCb that ../shared/spin/ has."""

import numpy as np
import pytest
from cascades import ONE, as_columns, cascade, intensity, of_trees, placed, shared
from helpers import needs_shared

pytestmark = needs_shared
CHAINS = (
    *("lb-to-jpsi-p-k", "b-to-mu-mu-k-pi", "jpsi-to-gamma-pi-pi"),
    *("d-to-k-pi-pi-pi", "lb-to-lc-pi-pi-pi", "b-to-mu-mu-k-pi-pi"),
)


@pytest.mark.parametrize("name", CHAINS)
def test_the_intensity_is_that_of_tf_pwa_in_all_and_for_each_chain(name):
    golden = shared("golden/chains.json")[name]
    model = of_trees(golden["model"])
    assert intensity(model, golden["momenta"]) == pytest.approx(golden["intensity"], rel=1e-8, abs=0)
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

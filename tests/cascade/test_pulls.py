"""Toys of the two benchmark models, whose fit fractions and polarisation must have unit pulls."""

import numpy as np
import pytest
from helpers import ROOT, generated

import zemach
from zemach.config.loading import read_document

TOYS = 200


@pytest.mark.slow
@pytest.mark.parametrize(("workload", "events"), [("w4", 20_000), ("w5", 100_000)])
def test_toys_have_unit_pulls_on_the_fit_fractions_and_the_polarisation(workload, events):
    (model,) = read_document(ROOT / f"benchmarks/{workload}.yaml").data["models"].values()
    sections = {
        "models": {"a": model | {"points": 2**21}},
        "samples": {"data": generated("a", events)},
        "fits": {"fit": {"data": "data", "model": "a"}},
        "toys": {"toys": {"fit": "fit", "count": TOYS, "truth": "written"}},
    }
    results = zemach.run({"zemach": 1, **sections}, "out", report=False)
    names = [f"{term}.fraction" for term in model["terms"]]
    names += [f"polarisation.{axis}" for axis in model.get("polarisation", ())]
    means, widths = (
        np.array([results[f"toys.a.{name}.pull_{key}"].value for name in names])
        for key in ("mean", "width")
    )
    assert results.ok and results.to_dict()["toys"]["toys"]["failed"] == 0
    assert np.abs(means).max() < 3.5 / np.sqrt(TOYS)
    assert np.abs(widths - 1).max() < 3.5 / np.sqrt(2 * TOYS)

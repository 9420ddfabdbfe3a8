"""Other people's generators, an independent fit of them, and real collisions."""

import json

import pytest
from helpers import ROOT, SHARED, needs_shared

import zemach

pytestmark = needs_shared
FITTED = ["dp-to-k-pi-pi", "d0-to-k-pi-pi0", "dp-to-k-k-pi", "d0-to-pi-pi-pi0"]


@pytest.mark.parametrize("case", [*FITTED, "cleo-d0-to-k-pi-pi0", "babar-d0-to-pi-pi-pi0"])
def test_a_case_agrees_with_the_independent_calculation(case, tmp_path):
    results = zemach.run(SHARED / f"cases/{case}.yaml", tmp_path, report=False)
    assert results.ok and not results.warnings
    for name, expected in json.loads((SHARED / "cases/expected.json").read_text())[case].items():
        allowed = 0.05 * expected["stat"] if "stat" in expected else 2e-5
        assert results[name].value == pytest.approx(expected["value"], abs=allowed)
        assert (results[name].stat or 0) == pytest.approx(expected.get("stat", 0), rel=0.05)


@pytest.mark.parametrize("case", FITTED)
def test_random_starts_reach_the_minimum_that_the_true_values_lead_to(case, tmp_path):
    results = zemach.run(
        SHARED / f"cases/{case}.yaml", tmp_path, patch={"fits.nominal.starts": 12}, report=False
    )
    best = results.fits["nominal"]["minima"][0]
    assert best["given_start"] and best["random_starts"] > 0


def test_the_lhcb_example_describes_real_collisions(tmp_path):
    data = {"samples.candidates.file": SHARED / "data/collisions/lhcb-b-to-kkk.parquet"}
    results = zemach.run(ROOT / "examples/lhcb-b-to-kkk.yaml", tmp_path, patch=data)
    assert results.ok
    assert results.samples["candidates"]["events"] == 2688
    signal = results["mass.signal.yield"]
    assert (signal.value, signal.stat) == pytest.approx((2313, 52), abs=0.6)
    assert results["mass.peak.mean"].value == pytest.approx(5.2847, abs=5e-5)
    assert 0.11 < results["dalitz.amplitude.phi.fraction"].value < 0.135
    (category,) = json.loads((tmp_path / "projections.json").read_text())["dalitz"]
    assert [len(view["data"]) for view in category["projections"]] == [40, 40, 40]
    assert max(view["chi2"] / view["bins"] for view in category["projections"]) < 1.6

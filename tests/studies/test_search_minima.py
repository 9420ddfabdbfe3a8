"""A search never reports from a minimum that it has beaten."""

from collections import defaultdict

import numpy as np
import pytest
from helpers import generated, kpipi
from scipy import stats

from zemach.parameters.outcome import Outcome
from zemach.studies.alternatives.deepest import DeepestFits

CANDIDATES = {
    "tensor": {"pair": [1, 2], "spin": 2, "mass": 1.43, "width": 0.1},
    "vector": {"pair": [1, 2], "spin": 1, "mass": 1.41, "width": 0.23},
    "pipi": {"pair": [2, 3], "spin": 0, "mass": 0.8, "width": 0.3},
}


def searched(run, seed):
    """With few events and no random starts, a model has several minima that a search can meet."""
    coefficients = [(12, seed % 6), (3, -(2 * seed % 6)), (2, 3 * seed % 6.1)]
    extra = {
        name: CANDIDATES[name] | {"magnitude": magnitude, "phase": phase}
        for name, (magnitude, phase) in zip(CANDIDATES, coefficients, strict=True)
    }
    search = {"model": "a", "candidates": CANDIDATES, "threshold": 2}
    return run(
        seed=seed,
        samples={"data": generated("truth", 600)},
        models={"truth": kpipi(**extra), "a": kpipi()},
        fits={"fit": {"data": "data", "model": "a"}},
        alternatives={"more": {"fit": "fit", "search": search}},
    )


def assert_only_the_deepest_fits_are_compared(results):
    record, depths = results.to_dict()["alternatives"]["more"], defaultdict(list)
    depths[frozenset()].append(results.fits["fit"]["nll"])
    models = [frozenset(n for n in CANDIDATES if n in str(row["patch"])) for row in record["rows"]]
    for model, row in zip(models, record["rows"], strict=True):
        depths[model].append(row["nll"])
    assert max(np.ptp(each) for each in depths.values()) < 0.01
    kept = frozenset()
    for number in range(1, record["rows"][-1]["round"] + 1):
        rows = [(m, r) for m, r in zip(models, record["rows"], strict=True) if r["round"] == number]
        for model, row in rows:
            if "significance" in row:
                gain = abs(min(depths[model]) - min(depths[kept]))
                assert row["significance"] == pytest.approx(stats.norm.isf(np.exp(-gain) / 2))
        kept = next((model for model, row in rows if "decision" in row), kept)


def test_a_model_that_a_search_meets_twice_is_compared_at_its_deeper_minimum(run):
    results = searched(run, 1)
    assert results.ok and all(results[f"more.{name}.added"].value for name in CANDIDATES)
    assert_only_the_deepest_fits_are_compared(results)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2, 13))
def test_no_search_compares_a_minimum_that_it_has_beaten(run, seed):
    assert_only_the_deepest_fits_are_compared(searched(run, seed))


def test_no_candidate_gets_a_significance_against_a_nominal_fit_that_one_of_them_has_beaten(run):
    results = searched(run, 4)
    assert not results.ok and "'fit' itself falls by" in str(results.to_dict()["alternatives"])
    assert not any(f"more.{name}.significance" in results for name in CANDIDATES)


def test_a_refit_whose_nll_fell_without_end_does_not_beat_a_minimum():
    fits, minimum = DeepestFits(lambda _: [], unit=1), Outcome(record={"ok": True, "nll": 0})
    fits.offer(["a"], minimum)
    fits.offer(["a"], Outcome(record={"ok": False, "nll": -30}, state={"ran_away": True}))
    assert fits[["a"]] is minimum

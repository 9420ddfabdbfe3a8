"""Samples too long to hold lie in files, and give the same results."""

import tracemalloc

import numpy as np
import pytest
from helpers import flat_like, free, generated, kpipi, read, write

import zemach
from zemach.core import spill


def mapped(array):
    return isinstance(array, np.memmap) or (isinstance(array, np.ndarray) and mapped(array.base))


@pytest.mark.parametrize("shape", [(1000,), (4, 1000)])
@pytest.mark.parametrize("kind", [float, bool])
def test_a_heap_gives_back_its_pieces_in_order(monkeypatch, shape, kind):
    monkeypatch.setattr(spill, "HELD", 300)
    column = np.random.default_rng(0).integers(3, size=shape).astype(kind)
    whole = spill.spilled(np.split(column, [0, 2, 500, 500, 999], axis=-1))
    assert mapped(whole) and whole.dtype == column.dtype
    np.testing.assert_array_equal(whole, column)


@pytest.fixture
def fit(run):
    """Its sections, with so many simulated events, weighted and partly vetoed."""
    model = kpipi()
    run(
        models={"a": model, "flat": flat_like(model)},
        samples={"data": generated("a", 1000), "mc": generated("flat", 50_000)},
    )
    data, mc = (read(run.out / f"samples/{name}.parquet") for name in ("data", "mc"))
    model["terms"]["scalar"]["mass"] = free(1.43)

    def sections(copies):
        events = {name: np.tile(mc[name], copies) for name in ("s12", "s13")}
        cuts = {"veto": "not 0.3 < s23 < 0.35"}
        samples = {
            "data": write("data", s12=data["s12"], s13=data["s13"], s23=data["s23"])
            | {"cuts": cuts},
            "mc": write(f"mc{copies}", **events) | {"weight": "1 + s12 / 10"},
        }
        fits = {"fit": {"data": "data", "model": "a", "accepted": "mc"}}
        return {"zemach": 1, "samples": samples, "models": {"a": model}, "fits": fits}

    return sections


def test_results_are_the_same_from_memory_from_files_and_from_the_cache(fit, monkeypatch):
    sections, again = fit(1), {"fits.fit.outside": "drop"}
    expected = zemach.run(sections, "held", report=False, workers=1)
    monkeypatch.setattr(spill, "HELD", 1000)
    assert expected.ok
    for patch in (None, again):
        found = zemach.run(sections, "mapped", patch=patch, report=False, workers=1)
        assert found.values == expected.values


def test_memory_does_not_grow_with_the_simulation(fit, monkeypatch):
    monkeypatch.setattr(spill, "HELD", 100_000)
    monkeypatch.setattr("zemach.io.base.CHUNK", 20_000)
    peaks = []
    for copies in (4, 20):
        sections = fit(copies)
        tracemalloc.start()
        try:
            assert zemach.run(sections, f"with{copies}", report=False, workers=1).ok
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert peaks[1] - peaks[0] < 4 * 16 * 50_000  # bytes: half of one column of the added events

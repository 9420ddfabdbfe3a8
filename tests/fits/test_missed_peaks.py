"""A mass fit from a poor start finds the peak or warns, and one from a good start is quiet."""

import re

import numpy as np
import pytest
from hard_fits import started
from helpers import free, gaussian, mass_fit, peak_on_slope, pull

MEAN = 1.87


def suggested(results):
    """The start that the warning offers, if there is such a warning."""
    found = re.search(r"missed the peak.* 'peak.mean' = (\d\.\d+)", " ".join(results.warnings))
    return found and float(found[1])


def has_found_the_peak(results):
    return abs(results["mass.peak.mean"].value - MEAN) < 0.008 < results["mass.signal.yield"].value


@pytest.mark.parametrize(
    ("start", "fit"), [(1.81, {}), (1.94, {}), (1.93, {"bins": {"m": 50}})], ids=str
)
def test_a_fit_that_misses_a_large_peak_names_a_start_that_finds_it(run, start, fit):
    missed = run(**started(None, start, **fit))
    assert not has_found_the_peak(missed)
    assert suggested(missed) == pytest.approx(MEAN, abs=5e-4)
    again = run(**started(None, suggested(missed), **fit))
    assert again.ok and not again.warnings and abs(pull(again["mass.signal.yield"], 3000)) < 3


SEEDS = [range(5), pytest.param(range(5, 100), marks=pytest.mark.slow)]


@pytest.mark.parametrize("seeds", SEEDS, ids=str)
@pytest.mark.parametrize("start", [1.82, 1.93])
def test_a_fit_of_180_events_never_settles_on_a_fluctuation_in_silence(run, start, seeds):
    for seed in seeds:
        results = run(**started(peak_on_slope(seed, 60, 120), start))
        assert has_found_the_peak(results) or suggested(results) == pytest.approx(MEAN, abs=0.008)


@pytest.mark.parametrize("seeds", SEEDS, ids=str)
def test_a_fit_of_180_events_from_a_good_start_is_quiet(run, seeds):
    for seed in seeds:
        results = run(**started(peak_on_slope(seed, 60, 120), 1.868, 0.01))
        assert has_found_the_peak(results) and results.ok and not results.warnings


def two_peaks():
    return np.append(peak_on_slope(1, 600, 1000), np.random.default_rng(2).normal(1.92, 0.004, 200))


def test_a_small_peak_beside_a_large_one_that_has_its_own_component_is_quiet(run):
    sections = mass_fit(two_peaks())
    sections["models"]["small"] = gaussian(free(1.92), free(0.004))
    sections["fits"]["mass"]["components"]["other"] = {"model": "small", "yield": free(100)}
    results = run(**sections)
    assert results.ok and not results.warnings


def test_limits_on_the_mean_say_that_a_fit_of_the_smaller_peak_is_meant(run):
    assert suggested(run(**started(two_peaks(), 1.92))) == pytest.approx(MEAN, abs=2e-3)
    local = run(**started(two_peaks(), free(1.92, min=1.91, max=1.93)))
    assert local["mass.peak.mean"].value == pytest.approx(1.92, abs=2e-3) and not suggested(local)

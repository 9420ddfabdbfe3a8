"""Intervals and scans of a yield at or near its limit of zero."""

import numpy as np
import pytest
from hard_fits import SIDEBANDS, rare_decay
from helpers import free, write
from scipy import optimize, stats

PROFILES = {
    "intervals": ["signal.yield"],
    "scans": {"signal.yield": {"range": [0, 5], "points": 6}},
}


def slow_profile(masses):
    """The NLL above its minimum, as a function of the signal yield, and where that minimum is."""
    peak = stats.norm.pdf(masses, 1.87, 0.004)

    def least(function, low):
        options = {"xatol": 1e-9}
        return optimize.minimize_scalar(function, bounds=(low, 50), options=options)

    def profile(signal):
        return least(lambda b: signal + b - np.log(signal * peak + b / 0.15).sum(), 1e-6).fun

    best = least(profile, 0)
    return lambda signal: profile(signal) - best.fun, best.x


@pytest.mark.parametrize("fit", [{}, {"bins": {"m": 30}}], ids=str)
def test_with_no_event_under_the_peak_the_profile_is_the_yield_itself(run, fit):
    results = run(**rare_decay(free(1, min=0), **PROFILES, **fit))
    scan = results.fits["mass"]["scans"]["mass.signal.yield"]
    assert results["mass.signal.yield"].interval == pytest.approx((0, 0.5), abs=1e-3)
    assert scan["values"] == pytest.approx(range(6), abs=1e-3)
    assert scan["delta_nll"] == pytest.approx(scan["values"], abs=1e-5)


def test_a_common_weight_scales_an_interval_that_starts_at_a_limit(run):
    sections = rare_decay(free(1, min=0), **PROFILES)
    sections["samples"]["data"] = write("w", m=SIDEBANDS, w=np.full(11, 3.0)) | {"weight": "w"}
    assert run(**sections)["mass.signal.yield"].interval == pytest.approx((0, 1.5), abs=3e-3)


@pytest.mark.parametrize(
    ("near", "at_limit"),
    [([1.884], True), ([1.88], True), ([1.879, 1.861], True), ([1.871], False)],
    ids=str,
)
def test_with_events_on_the_flank_the_profile_is_that_of_a_plain_minimiser(run, near, at_limit):
    masses = np.append(SIDEBANDS, near)
    results = run(**rare_decay(free(1, min=0), masses, **PROFILES))
    rise, best = slow_profile(masses)
    assert (best < 1e-6) == at_limit and rise(0) < 0.5
    upper = optimize.brentq(lambda signal: rise(signal) - 0.5, best, 10)
    assert results["mass.signal.yield"].interval == pytest.approx((0, upper), abs=2e-3)
    scan = results.fits["mass"]["scans"]["mass.signal.yield"]
    assert scan["values"] == pytest.approx(range(6), abs=2e-3)
    assert scan["delta_nll"] == pytest.approx(list(map(rise, scan["values"])), abs=1e-4)


def test_a_measurement_of_a_yield_at_its_limit_has_the_same_interval_scaled(run):
    rate = {"value": "mass.signal.yield / 200", "interval": True}
    results = run(**rare_decay(free(1, min=0)), measurements={"rate": rate})
    assert results["rate"].interval == pytest.approx((0, 0.5 / 200), abs=1e-5)

"""Zero signal, zero background and negative weights end in the right result, or name the cause."""

import numpy as np
import pytest
from hard_fits import SIDEBANDS, rare_decay, sideband_subtracted
from helpers import free, mass_fit, peak_on_slope, pull, read

TOYS = {"fit": "mass", "count": 10}


@pytest.mark.parametrize("fit", [{}, {"bins": {"m": 30}}, {"starts": 4}], ids=str)
def test_a_yield_with_no_event_under_its_peak_names_the_cause_and_stays_small(run, fit):
    results = run(**rare_decay(free(1), **fit))
    (problem,) = results.fits["mass"]["problems"]
    assert "the component 'signal' goes negative" in problem and "'min: 0'" in problem
    assert results["mass.signal.yield"].stat is None
    assert -1e3 < results["mass.signal.yield"].value < 0


def test_studies_of_a_fit_that_has_run_away_are_skipped_with_the_reason(run):
    none = {"fit": "mass", "set": {"fits.mass.components.signal": None}}
    results = run(**rare_decay(free(1)), toys={"t": TOYS}, alternatives={"none": none})
    for step in ("toys.t", "alternatives.none"):
        assert f"{step}: Not run, as fits.mass is not trustworthy" in str(results.warnings)
    assert "none.significance" not in results


def test_toys_with_no_event_under_the_peak_fail_with_the_cause(run):
    """With a true yield near 1 and hardly any background, many toys have none."""
    sections = rare_decay(free(1), np.append(SIDEBANDS[:3], 1.87))
    results = run(**sections, toys={"t": TOYS | {"count": 40}})
    toys = read(run.out / "toys/t.parquet")
    assert 3 < (~toys["ok"]).sum() < 30 and np.nanmax(np.abs(toys["signal.yield"])) < 1e4
    assert "Most often: The NLL falls without end as the component 'signal'" in results.warnings[0]


def test_a_toy_of_ten_billion_events_is_refused(refusal):
    toys = {"t": TOYS | {"generate": {"fits.mass.components.signal.yield": 1e10}}}
    assert "a toy would have 1e+10 events" in refusal(**mass_fit(), toys=toys)


def test_a_fit_with_no_signal_at_its_limit_counts_the_background(run):
    results = run(**rare_decay(free(1, min=0)))
    (problem,) = results.fits["mass"]["problems"]
    background = results["mass.background.yield"]
    assert "'signal.yield' is at its lower limit" in problem
    assert (background.value, background.stat) == pytest.approx((11, 11**0.5), rel=1e-3)


@pytest.mark.parametrize(
    ("components", "cause"),
    [
        ({"signal": {"fraction": free(0.5)}}, "the component 'background' goes negative"),
        ({"signal": {"fraction": free(0.5, max=1)}}, "gives the component 'background' no events"),
        (
            {"signal": {"yield": free(300)}, "background": {"yield": free(100)}},
            "the component 'background' goes negative",
        ),
        (
            {"signal": {"yield": free(300)}, "background": {"yield": free(100, min=0)}},
            "gives the component 'background' no events",
        ),
    ],
)
def test_a_fit_with_no_background_names_that_component(run, components, cause):
    models = {"signal": "peak", "background": "slope"}
    components = {name: {"model": models[name]} | components.get(name, {}) for name in models}
    results = run(**mass_fit(peak_on_slope(1, 500, 0), components=components))
    assert not results.ok and cause in " ".join(results.fits["mass"]["problems"])
    assert max(abs(each.value) for each in results.values.values()) < 1e6


def assert_right_or_explained(results):
    if results.ok:
        assert abs(pull(results["fit.a.scalar.magnitude"], 1.5)) < 4
        assert abs(pull(results["fit.a.scalar.phase"], 0.9)) < 4
    else:
        (problem,) = results.fits["fit"]["problems"]
        assert "of negative weight" in problem


def test_starts_that_fall_to_a_zero_at_a_negative_weight_do_not_hide_the_minimum(run):
    results = run(**sideband_subtracted(21))
    assert_right_or_explained(results)
    assert results.ok and "starts are left out" in results.warnings[0]


@pytest.mark.parametrize("seed", [0, 3])
def test_a_false_minimum_is_not_reported_where_a_negative_weight_swallows_the_right_one(run, seed):
    results = run(**sideband_subtracted(seed))
    assert_right_or_explained(results)
    assert results.fits["fit"]["minima"] and not results.ok


@pytest.mark.slow
def test_every_fit_with_negative_weights_is_right_or_names_them(run):
    for seed in range(100):
        assert_right_or_explained(run(**sideband_subtracted(seed)))

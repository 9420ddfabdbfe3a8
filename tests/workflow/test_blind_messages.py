"""A blind fit says what is wrong with it, unless that tells of a hidden value."""

import numpy as np
import pytest
from hard_fits import product, rare_decay, sideband_subtracted, started
from helpers import flat_like, free, gaussian, generated, kpipi, mass_fit, peak_on_slope

import zemach

WITHHELD = "is withheld, as it could give a blinded value away"


def blind(result):
    return {"phrase": "two herons", "results": {result: 100}}


def messages(results):
    content = results.to_dict()
    records = [*content["fits"].values(), *content.get("alternatives", {}).values()]
    return " ".join([*results.warnings, *(each for r in records for each in r["problems"])])


def test_undetermined_parameters_are_named_also_from_the_cache(run):
    sections = product(free(0.5)) | {"blind": blind("mass.bf")}
    fresh = messages(run(**sections))
    assert "do not determine 'bf', 'eff'" in fresh and WITHHELD not in fresh
    cached = zemach.run({"zemach": 1, **sections}, run.out, report=False, workers=1)
    assert messages(cached) == fresh


@pytest.mark.parametrize(("hidden", "shown"), [("signal.yield", True), ("peak.sigma", False)])
def test_a_parameter_at_a_limit_is_named_unless_it_is_hidden(run, hidden, shown):
    sections = mass_fit()
    sections["models"]["peak"] = gaussian(free(1.87), free(0.01, min=0.009))
    found = messages(run(**sections, blind=blind(f"mass.{hidden}")))
    assert ("'peak.sigma' is at its lower limit" in found) == shown != (WITHHELD in found)


@pytest.mark.parametrize(
    ("hidden", "shown"), [("slope.slope", True), ("peak.mean", False), ("signal.yield", False)]
)
def test_a_missed_peak_is_named_unless_its_position_or_its_size_is_hidden(run, hidden, shown):
    found = messages(run(**started(None, 1.94), blind=blind(f"mass.{hidden}")))
    assert ("missed the peak" in found) == shown != (WITHHELD in found)
    assert "The model does not describe 'm'" in found


@pytest.mark.parametrize("signal", [free(1), free(1, min=0)], ids=str)
def test_nothing_says_that_a_hidden_yield_is_negative_or_zero(run, signal):
    sections = rare_decay(signal) | {"toys": {"t": {"fit": "mass", "count": 10}}}
    assert "'signal" in messages(run(**sections))
    found = messages(run(**sections, blind=blind("mass.signal.yield")))
    assert "'signal'" not in found and "limit" not in found and WITHHELD in found


def test_the_undetermined_shape_of_an_empty_component_is_not_named(run):
    sections = mass_fit(peak_on_slope(1, 500, 0))
    sections["fits"]["mass"]["components"]["background"]["yield"] = free(100, min=0)
    assert "slope" not in messages(run(**sections, blind=blind("mass.background.yield")))


def test_a_start_that_covers_no_event_is_named_without_the_number_of_events(run):
    sections = mass_fit(peak_on_slope(1, 300, 0))
    sections["models"]["peak"] = gaussian(free(1.801), 0.0005)
    del sections["fits"]["mass"]["components"]["background"]
    found = messages(run(**sections, blind=blind("mass.signal.yield")))
    assert "undefined at every event" in found and "300" not in found


@pytest.mark.parametrize(
    ("seed", "message"), [(0, "of negative weight"), (16, "Another minimum"), (21, "left out")]
)
def test_rival_minima_and_negative_weights_are_named(run, seed, message):
    found = messages(run(**sideband_subtracted(seed), blind=blind("fit.a.scalar.phase")))
    assert message in found and WITHHELD not in found


def test_a_failed_test_and_a_small_accepted_sample_are_named(run):
    model = kpipi()
    del model["terms"]["flat"]
    goodness = {"grid": {"of": ["s12", "s13"], "bins": 6}}
    results = run(
        samples={"data": generated("truth", 2000), "phsp": generated("flat", 10_000)},
        models={"truth": kpipi(), "flat": flat_like(model), "a": model},
        fits={"fit": {"data": "data", "model": "a", "accepted": "phsp", "goodness": goodness}},
        blind=blind("fit.a.scalar.phase"),
    )
    found = messages(results)
    assert "fails the test 'grid'" in found and "accepted sample is small" in found


def test_the_refits_and_toys_of_a_blind_fit_say_why_they_fail(run):
    patch = {"parameters": {"a": free(50), "b": free(40)}}
    patch["fits.mass.components.background.yield"] = "a * b"
    results = run(
        **mass_fit(peak_on_slope(1, 300, 200)),
        alternatives={"other": {"fit": "mass", "set": patch}},
        toys={"t": {"fit": "mass", "count": 4, "set": patch}},
        blind=blind("mass.peak.mean"),
    )
    cause = "There are no errors: the data do not determine 'a', 'b'"
    assert cause in results.to_dict()["alternatives"]["other"]["problems"][0]
    assert f"Most often: {cause}" in str(results.warnings)


def test_odd_pulls_of_a_blind_fit_are_named(run):
    """The width of three events is biased low, and so is its error."""
    sections = mass_fit(np.array([1.862, 1.87, 1.881]))
    sections["fits"]["mass"] = {"data": "data", "model": "peak"}
    del sections["models"]["slope"]
    toys = {"t": {"fit": "mass", "count": 100}}
    assert "far from a unit Gaussian" in messages(
        run(**sections, toys=toys, blind=blind("mass.peak.mean"))
    )

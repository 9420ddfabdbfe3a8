"""What depends on a blinded result is withheld, by whichever way it depends on it."""

import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from both_charges import sections as cp_sections
from both_charges import violating
from helpers import command, exponential, free, generated, mass_fit, peak_on_slope
from leaks import assert_absent, numbers_in

import zemach

BLIND = {"phrase": "two herons", "results": {"mass.signal.yield": 500}}
NOTHING = {"fits.mass.components.signal.yield": 0, "models.peak.mean": 1.87}
NOTHING |= {"models.peak.sigma": 0.008}


def blind_and_open(run, sections, **blind):
    hidden = run(**sections, blind=BLIND | blind)
    numbers = numbers_in(run.out)
    return hidden, run(**sections), numbers


def test_an_efficiency_of_sweighted_events_is_withheld(run):
    sections = mass_fit() | {"measurements": {"share": {"passed": "pure", "total": 1e4}}}
    sections["samples"]["pure"] = {"from": "data", "sweights": "mass", "weight": "sweight_signal"}
    blind, truth, numbers = blind_and_open(run, sections)
    assert "share" not in blind and "pure" not in blind.samples
    assert_absent(numbers, truth["share"].value)


def test_an_optimisation_that_is_scaled_by_the_yield_is_withheld(run):
    sections, span = mass_fit(), {"m": [1.8, 1.95]}
    sections["samples"] |= {
        "mc": generated("peak", 1000, ranges=span),
        "scaled": {"from": "mc", "weight": "mass.signal.yield / 1000"},
        "rest": generated("slope", 1000, ranges=span),
    }
    study = {"signal": "scaled", "background": "rest", "cuts": {"c": {"below": "m"}}}
    blind, truth, numbers = blind_and_open(run, sections | {"optimisations": {"best": study}})
    assert "best.signal.yield" in truth and not any(name.startswith("best.") for name in blind)
    assert_absent(numbers, truth["best.signal.yield"].value)


def test_a_null_hypothesis_shows_its_significance_and_not_the_offset_or_the_count(run):
    sections = mass_fit() | {"alternatives": {"null": {"fit": "mass", "set": NOTHING}}}
    blind, truth, numbers = blind_and_open(run, sections)
    assert blind["null.delta_nll"] == truth["null.delta_nll"] and "null.significance" in blind
    # With no signal, the background's yield and the slope take up the signal's events.
    assert not {"null.signal.yield", "null.background.yield", "null.delta_bic"} & set(blind)
    assert_absent(numbers, blind["mass.signal.yield"].value - truth["mass.signal.yield"].value)
    assert_absent(numbers, truth.to_dict()["alternatives"]["null"]["rows"][0]["nll"])
    assert_absent(numbers, truth["null.delta_bic"].value)


def test_an_alternative_that_measures_the_value_again_is_shifted_alike(run):
    sections = mass_fit() | {
        "alternatives": {"a": {"fit": "mass", "set": {"models.slope.slope": -7}}}
    }
    blind, truth, _ = blind_and_open(run, sections)
    shifts = [blind[n].value - truth[n].value for n in ("a.signal.yield", "mass.signal.yield")]
    assert shifts[0] == pytest.approx(shifts[1]) and abs(shifts[0]) > 10


def test_toys_of_another_model_keep_their_bias_back(run):
    toys = {"same": {"fit": "mass", "count": 8}}
    toys["none"] = toys["same"] | {"generate": {"fits.mass.components.signal.yield": 100}}
    toys["fixed"] = toys["same"] | {"set": NOTHING}
    blind, truth, numbers = blind_and_open(run, mass_fit() | {"toys": toys})
    assert blind["same.signal.yield.pull_mean"] == truth["same.signal.yield.pull_mean"]
    assert truth["fixed.background.yield.bias"].value == pytest.approx(3000, rel=0.05)
    for name in ("fixed.background.yield.bias", "fixed.background.yield.pull_mean"):
        assert name not in blind
        assert_absent(numbers, truth[name].value)


def test_a_yield_at_its_limit_is_not_said_to_be_there(run):
    masses = peak_on_slope(signal=0)
    sections = mass_fit(masses[np.abs(masses - 1.87) > 0.004])
    sections["models"]["peak"] |= {"mean": 1.87, "sigma": 0.008}
    sections["fits"]["mass"]["components"]["signal"]["yield"] = free(50, min=0)
    blind, truth, _ = blind_and_open(run, sections)
    assert "at its lower limit" in truth.fits["mass"]["problems"][0]
    assert not blind.ok and "lower limit" not in json.dumps(blind.to_dict())
    assert "withheld" in blind.fits["mass"]["problems"][0]


def test_a_refusal_does_not_quote_a_value_that_follows_from_the_yield(run, refusal):
    sections = mass_fit()
    sections["samples"]["toy"] = generated("peak", "mass.signal.yield * 1e6", ranges={"m": [1, 2]})
    assert "cannot generate 3" in refusal(**sections) or "cannot generate 2" in refusal(**sections)
    assert "cannot generate … events" in refusal(**sections, blind=BLIND)


def test_a_second_fit_of_the_same_events_is_withheld_unless_it_is_called_safe(run):
    sections = mass_fit()
    sections["models"]["other"] = exponential(free(-3))
    parts = {
        "s": {"model": "peak", "yield": free(900)},
        "b": {"model": "other", "yield": free(900)},
    }
    sections["fits"]["again"] = sections["fits"]["mass"] | {"components": parts}
    blind, truth, numbers = blind_and_open(run, sections)
    assert not {"again.s.yield", "again.b.yield"} & set(blind)
    assert blind["again.peak.mean"] == truth["again.peak.mean"]
    assert_absent(numbers, truth["again.s.yield"].value)
    allowed = run(**sections, blind=BLIND | {"safe": ["again.b.*"]})
    assert allowed["again.b.yield"].value == truth["again.b.yield"].value
    assert "mass.background.yield" not in allowed


def test_a_misspelt_safe_result_is_refused(refusal):
    message = refusal(**mass_fit(), blind=BLIND | {"safe": ["mass.peak.sigme"]})
    assert "Did you mean 'mass.peak.sigma'?" in message


@pytest.mark.parametrize("keep_cache", [True, False])
def test_files_from_before_the_analysis_was_blind_are_packed_away_and_not_lost(keep_cache):
    analysis = {
        "zemach": 1,
        **mass_fit(weights="parquet"),
        "toys": {"t": {"fit": "mass", "count": 4}},
    }
    truth = zemach.run(analysis, "out", workers=1, report=keep_cache)
    (weights,) = Path("out/weights").iterdir()
    before = weights.read_bytes()
    if not keep_cache:
        shutil.rmtree("out/.cache")
    zemach.run(analysis | {"blind": BLIND}, "out", workers=1, report=False)
    (archive,) = Path("out/outdated").glob("*.zip")
    with ZipFile(archive) as packed:
        assert packed.read(f"weights/{weights.stem}.outdated.parquet") == before
    archive.unlink()
    assert not list(Path("out").rglob("*.outdated.*")) and not Path("out/report.html").exists()
    assert_absent(numbers_in("out"), truth["mass.signal.yield"].value, 1e-4)


def with_a_second_fit():
    sections = mass_fit()
    parts = {"s": {"model": "peak", "yield": free(900)}, "b": {"model": "slope", "yield": free(90)}}
    sections["fits"]["again"] = sections["fits"]["mass"] | {"components": parts, "bins": {"m": 60}}
    return sections


def test_a_second_fit_is_withheld_while_the_blinded_one_has_not_run():
    analysis = {"zemach": 1, **with_a_second_fit(), "blind": BLIND}
    assert not list(zemach.run(analysis, "out", only=["fits.again"], report=False, workers=1))
    assert "again.peak.mean" in zemach.run(analysis, "out", report=False, workers=1)


@pytest.mark.parametrize("failing", ["mass", "again"])
def test_a_second_fit_is_withheld_if_either_has_no_errors_to_compare(run, failing):
    twin = {f"fits.{failing}.components.twin": {"model": "slope", "yield": free(100)}}
    blind = run(twin, **with_a_second_fit(), blind=BLIND)
    assert not blind.fits[failing]["ok"] and "again.s.yield" not in blind


def test_one_toy_of_a_second_fit_is_refused_and_a_comparison_shows_nothing_withheld():
    analysis = {"zemach": 1, **with_a_second_fit(), "toys": {"t": {"fit": "again", "count": 2}}}
    Path("a.yaml").write_text(json.dumps(analysis | {"blind": BLIND}))
    done = command("toy", "a.yaml", "t", "1")
    assert done.returncode == 2 and "blinded" in done.stderr and not Path("results/toys").exists()
    zemach.run(analysis, "open", report=False, workers=1)
    zemach.run("a.yaml", report=False, workers=1)
    compared = command("compare", "open", "results").stdout
    assert "mass.signal.yield" in compared and "again.s.yield" not in compared


def test_the_biases_of_toys_do_not_give_the_factor_between_two_results(run):
    sections = mass_fit() | {"toys": {"t": {"fit": "mass", "count": 5}}}
    sections["measurements"] = {"x": "mass.peak.mean * mass.signal.yield"}
    blind, truth, _ = blind_and_open(run, sections)
    assert "t.x.bias" in truth and "t.x.bias" not in blind and "t.peak.mean.bias" in blind
    assert blind["t.x.pull_mean"] == truth["t.x.pull_mean"]


def test_another_fit_does_not_show_how_many_events_each_charge_has(run):
    sections = cp_sections(violating(), 1000)
    sections["models"]["line"] = exponential(free(0), "p1_pz")
    categories = {"plus": "plus", "minus": "minus"}
    fit = {"model": "line", "ranges": {"p1_pz": [-2, 2]}, "categories": categories}
    sections["fits"]["other"] = fit
    blind = run(**sections, blind={"phrase": "x", "results": {"fit.a.a_cp": 0.3}})
    assert blind.fits["other"]["data"] == [] and "other.line.slope" in blind

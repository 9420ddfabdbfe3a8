"""Mistakes in tags, units and efficiencies that would give a wrong number, and their remedies."""

import numpy as np
import pytest
from flavours import MODELS, RANGES, decay, events_of, from_b, kspipi, resolution, tagger, timed
from helpers import exponential, flat_like, free, gaussian, generated, pull, write

import zemach

FIXED = {"models.tagger.p1": 0.9}
TAGGED = {"tagged": "tag != 0", "untagged": "tag == 0"}


def warned(results, words):
    return any(words in each for each in results.warnings)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({}, None),
        ({"delta_m": 1e-3, "c": 0.1}, "S² + C² + A_ΔΓ² is well above 1"),
        ({"tags": ["timid"]}, "S² + C² + A_ΔΓ² is well above 1"),
        ({"tags": ["reversed"]}, "'reversed' is more often wrong than right"),
    ],
)
def test_a_wrong_unit_or_calibration_is_warned_of(run, keys, words):
    models = {"timid": tagger(mistag=0.4), "reversed": tagger(mistag="1 - eta")}
    sections = timed("cp", models=models | {"assumed": MODELS["cp"] | keys})
    results = run(FIXED | {"fits.fit.model": "assumed"}, **sections)
    assert warned(results, words) if words else not results.warnings


@pytest.mark.parametrize("model", ["cp", "specific"])
@pytest.mark.parametrize("start", [17.7, 13])
def test_a_side_minimum_in_delta_m_is_warned_of(run, model, start):
    true = MODELS[model] | {"delta_m": 17.8, "production_asymmetry": 0.3}
    models = {"clock": resolution("t_err", core={"scale": 0.5}), "true": true}
    sections = timed("true", models=models | {"assumed": true | {"delta_m": free(start)}})
    results = run(FIXED | {"fits.fit.model": "assumed"}, **sections)
    found = abs(results["fit.assumed.delta_m"].value - 17.8) < 0.2
    assert found == (start == 17.7) != warned(results, "side minimum")


def test_unequal_shares_of_tagged_events_are_warned_of_and_categories_mend_the_bias(run):
    models = {"peak": gaussian(5.28, 0.06), "slope": exponential(-2)}
    models |= {"often": tagger(mistag=0.1, efficiency=0.8), "seldom": tagger(efficiency=0.15)}
    models |= {"cp": decay(delta_m=1.0, s=free(0.6), tags=["often"])}
    models |= {"plain": decay(tags=["seldom"])}
    parts = {"signal": ["peak", "cp"], "background": ["slope", "plain"]}
    parts = {name: {"model": own, "yield": free(8000)} for name, own in parts.items()}
    models["all"], ranges = {"type": "sum", "components": parts}, {"t": [0, 9], "m": [5.1, 5.5]}
    samples = {"data": generated("all", 16_000, ranges=ranges)}
    samples |= {n: {"from": "data", "cuts": {"own": c}} for n, c in TAGGED.items()}
    fits = {"fit": {"data": "data", "model": "all"}}
    sections = {"samples": samples, "models": models, "fits": fits}
    biased = run(**sections)
    assert warned(biased, "share of events that 'tag' tags") and pull(biased["fit.cp.s"], 0.6) > 4
    assert not run({"models.seldom.efficiency": 0.8}, **sections).warnings
    apart = {"categories": {n: n for n in TAGGED}, "model": "all", "separate": ["all"]}
    mended = run({"fits.fit": apart}, **sections)
    assert not mended.warnings and abs(pull(mended["fit.cp.s"], 0.6)) < 3
    figures = (
        zemach.Analysis({"zemach": 1, **sections}, patch={"fits.fit": apart}).fit("fit")._views
    )
    drawn = [[each["variable"] for each in view["projections"]] for view in figures]
    assert ["t_asymmetry" in each for each in drawn[:2]] == [True, False]


def test_each_charge_takes_its_own_events_of_an_accepted_sample(run):
    """The efficiency for one charge is the mirror image of that for the other."""
    sections, rng = from_b(12_000), np.random.default_rng(1)
    sections["models"] = MODELS | {"flat": flat_like(kspipi())}
    sections["samples"]["mc"] = generated("flat", 400_000)
    run(**sections)
    samples = {}
    for name in ("data", "mc"):
        all_events = events_of(run, name)
        x, y = all_events["s12"], all_events["s13"]
        q = all_events["q"] if name == "data" else rng.choice([-1.0, 1.0], len(x))
        kept = rng.random(len(x)) < 0.55 + 0.17 * q * (x - y)
        samples[name] = write(name, s12=x[kept], s13=y[kept], q=q[kept])
        for label, sign in (("plus", 1), ("minus", -1)):
            samples[f"{name}_{label}"] = {"from": name, "cuts": {"own": f"q == {sign}"}}
    fit = {"model": "from_b", "accepted": "mc"}
    shared = {c: {"data": f"data_{c}"} for c in ("plus", "minus")}
    split = {c: each | {"accepted": f"mc_{c}"} for c, each in shared.items()}
    pooled, ours, by_hand = (
        run(samples=samples, models=MODELS, fits={"fit": fit | keys})
        for keys in ({"data": "data"}, {"categories": shared}, {"categories": split})
    )
    assert [warned(each, "between the signs of 'q'") for each in (pooled, ours)] == [True, False]
    for key, truth in (("r_b", 0.3), ("delta_b", 2.2), ("gamma", 1.2)):
        found, expected = ours[f"fit.from_b.{key}"], by_hand[f"fit.from_b.{key}"]
        assert abs(pull(found, truth)) < 3.5
        assert found.value == pytest.approx(expected.value, rel=1e-6)
        assert found.syst == pytest.approx(expected.syst, rel=1e-4)


def test_toys_refuse_another_efficiency_of_a_tagger(refusal):
    toys = {"toys": {"fit": "fit", "count": 5, "generate": {"models.tagger.efficiency": 0.1}}}
    assert "which events 'tagger' tags" in refusal(**timed("cp", 500), toys=toys)


def test_separate_values_of_gamma_turn_together_with_a_shared_strong_phase(run):
    sections = from_b(2000)
    sections["samples"]["more"] = generated("from_b", 2000)
    other = MODELS["from_b"] | {"gamma": free(1.2 - np.pi), "delta_b": free(2.2 - np.pi)}
    fit = {"categories": {"a": "data", "b": "more"}, "model": "other", "separate": ["other.gamma"]}
    results = run({"models.other": other, "fits.fit": fit}, **sections)
    assert all(abs(pull(results[f"fit.{c}.other.gamma"], 1.2)) < 3.5 for c in "ab")


def test_a_density_refuses_tags_that_are_particle_codes():
    model = zemach.Model(
        decay(delta_m=1.0, s=0.6, tags=["own"]), models={"own": tagger()}, ranges=RANGES
    )
    with pytest.raises(zemach.InputError, match="'tag' must be 1, −1"):
        model.density({"t": np.ones(2), "tag": np.array([511.0, -511.0])})

"""Cascades together with samples, acceptance, backgrounds, charges and studies."""

import numpy as np
import pytest
from cascades import ONE, as_columns, as_momenta, flat_like, floating, jpsi_kstar, k3pi, lambda_c
from helpers import free, generated, pull, read, write

import zemach
from zemach.physics.fourvectors import cos_helicity

FRACTIONS = ("a1_k.fraction", "vv.s.fraction", "vv.p.fraction", "a1.d.fraction")
#: An efficiency that depends on several variables, and is the same for both identical pions.
EFFICIENCY = "0.05 + 0.9 * exp(-4 * (m234 - 1.37)**2 / 0.2) * (1 - 0.4 * m23)"


def assert_truth(results, fit="fit.a", names=FRACTIONS, limit=3.5):
    assert results.ok
    pulls = {
        n: pull(results[f"{fit}.{n}"], results[f"true_{i}"].value) for i, n in enumerate(names)
    }
    assert max(map(abs, pulls.values())) < limit, pulls


def truths(names=FRACTIONS):
    return {"measurements": {f"true_{i}": f"a.{name}" for i, name in enumerate(names)}}


def events_of(run, model, count):
    run(models={"a": model}, samples={"data": generated("a", count)})
    return read(run.out / "samples/data.parquet")


def in_the_lab(columns, seed=0):
    """The momenta in MeV, after a boost of each event along z."""
    momenta = as_momenta(columns)
    rapidity = np.random.default_rng(seed).uniform(2, 4, (len(momenta), 1))
    e, z = momenta[..., 0].copy(), momenta[..., 3].copy()
    momenta[..., 0] = e * np.cosh(rapidity) + z * np.sinh(rapidity)
    momenta[..., 3] = z * np.cosh(rapidity) + e * np.sinh(rapidity)
    return {name.upper(): 1000 * column for name, column in as_columns(momenta).items()}


def lab_sample(columns, names, **keys):
    vectors = {
        f"h{n}": {k: f"P{n}_{k.upper()}" for k in ("px", "py", "pz")} | {"mass": m, "unit": "MeV"}
        for n, m in enumerate(names, 1)
    }
    return write("lab", **columns) | {
        "vectors": vectors,
        "decay": {"daughters": [*vectors], **keys},
    }


def test_vectors_in_the_lab_give_the_fit_of_momenta_in_the_parents_frame(run):
    model = lambda_c(polarisation={"x": free(0.3), "z": free(-0.6)})
    events = events_of(run, model, 2000)
    samples = {"lab": lab_sample(in_the_lab(events), ["p", "K-", "pi+"], parent="Lambda_c+")}
    samples["rest"] = write("rest", **events)
    results = run(
        models={"a": model}, samples=samples, fits={n: {"data": n, "model": "a"} for n in samples}
    )
    for name in ("polarisation.x", "polarisation.z", "delta.fraction"):
        ours, theirs = results[f"lab.a.{name}"], results[f"rest.a.{name}"]
        assert ours.value == pytest.approx(theirs.value, abs=0.001 * theirs.stat)


def test_smeared_candidates_are_constrained_to_the_parent_and_to_narrow_states(run, refusal):
    rng, names = np.random.default_rng(1), ["mu+", "mu-", "K+", "pi-"]
    lab = in_the_lab(events_of(run, jpsi_kstar(), 3000))
    scales = {n: rng.normal(1, 0.004, 3000) for n in "1234"}
    lab = {name: column * scales[name[1]] for name, column in lab.items()}
    fractions = ("vv.zero.fraction", "vv.plus.fraction")
    sections = {"models": {"a": jpsi_kstar()}, "fits": {"fit": {"data": "lab", "model": "a"}}}
    message = refusal(**sections, samples={"lab": lab_sample(lab, names, parent="B0")})
    assert "daughters [1, 2]" in message and "'decay' key constrains" in message
    narrow = [{"daughters": [1, 2], "mass": "J/psi"}]
    samples = {"lab": lab_sample(lab, names, parent="B0", narrow=narrow)}
    assert_truth(run(**sections, samples=samples, **truths(fractions)), names=fractions)


@pytest.mark.parametrize(
    "region",
    [
        {"samples.data.cuts": {"veto": "abs(m34 - 0.72) > 0.05 and abs(m24 - 0.72) > 0.05"}},
        {"fits.fit.ranges": {"m234": [1.0, 1.3]}},
        {"fits.fit.ranges": {"phi_1_2_3_4": [-1.0, 3.0]}},
    ],
)
def test_a_veto_or_a_range_enters_the_integral(run, region):
    results = run(
        region,
        models={"a": k3pi(points=2**16)},
        samples={"made": generated("a", 20_000), "data": {"from": "made"}},
        fits={"fit": {"data": "data", "model": "a"}},
        **truths(),
    )
    assert results.fits["fit"]["data"][0]["events"] < 16_000
    assert_truth(results)


def with_efficiency(run, **signal):
    """The sections of a fit of events that an efficiency has shaped, with simulation for it."""
    models = {"a": k3pi(points=2**16), "flat": flat_like(k3pi())}
    samples = {
        "all": generated("a", 15_000),
        "flat": generated("flat", 300_000),
        "data": {"from": "all", "define": {"e": EFFICIENCY}, "cuts": {"seen": "u < e"}},
        "mc": {"from": "flat", "define": {"e": EFFICIENCY}, "cuts": {"seen": "u < e"}},
    }
    run(models=models, samples={name: samples[name] for name in ("all", "flat")})
    for seed, name in enumerate(("all", "flat")):
        columns = read(run.out / f"samples/{name}.parquet")
        luck = np.random.default_rng(seed).random(len(columns["p1_e"]))
        samples[name] = write(name, **columns, u=luck)
    fit = {"data": "data", "components": {"signal": {"model": "a"} | signal}}
    return {"models": models, "samples": samples, "fits": {"fit": fit}, **truths()}


def test_acceptance_from_simulation_a_formula_and_learned_trees_agree(run):
    sections = with_efficiency(run)
    formula = {"type": "expression", "formula": EFFICIENCY, "of": ["m234", "m23"]}
    maps = {"formula": formula, "trees": {"type": "learned", "over": "a", "sample": "mc"}}
    sections["models"] |= maps
    keys = {f"by_{n}": {"efficiency": n} for n in maps}
    keys |= {"simulated": {"accepted": "mc"}, "none": {}}
    sections["fits"] = {
        name: {"data": "data", "components": {"signal": {"model": "a", **own}}}
        for name, own in keys.items()
    }
    results = run(**sections)
    assert_truth(results, "by_formula.a")
    shifts = {
        fit: max(
            abs(pull(results[f"{fit}.a.{n}"], results[f"by_formula.a.{n}"].value))
            for n in FRACTIONS
        )
        for fit in keys
    }
    assert shifts["simulated"] < 1.5 and shifts["by_trees"] < 1.5 and shifts["none"] > 3, shifts
    assert results.fits["by_trees"]["maps"][0]["p_value"] > 0.001


def with_background(run, weights=False):
    """A background with a peak of its own, and a sideband of it."""
    other = k3pi()
    other["terms"] = {"k": {"into": ["kstar", "pipi"], **ONE}}
    other["states"]["pipi"] = {"spin": 0, "into": [3, 4], "lineshape": "constant"}
    signal, background = events_of(run, k3pi(), 14_000), events_of(run, other, 22_000)
    data = {n: np.r_[signal[n][:4000], background[n][:2000]] for n in signal}
    sideband = {n: column[2000:] for n, column in background.items()}
    samples = {"data": write("data", **data), "sideband": write("sideband", **sideband)}
    if weights:  # Signal in the sideband is subtracted with other signal events.
        mixed = {n: np.r_[sideband[n], signal[n][4000:]] for n in signal}
        w = np.repeat([1.0, 1.0, -1.0], [20_000, 5000, 5000])
        samples["sideband"] = write("sideband", **mixed, w=w) | {"weight": "w"}
    parts = {"signal": {"model": "a", "fraction": free(0.6)}, "background": {"model": "b"}}
    return {
        "models": {"a": k3pi(points=2**16), "b": {"type": "learned", "sample": "sideband"}},
        "samples": samples,
        "fits": {"fit": {"data": "data", "components": parts}},
        **truths(),
    }


@pytest.mark.parametrize(
    ("variables", "weights"),
    [({"over": "a"}, True), ({"of": ["m12", "m13", "m34", "cos_1_12"]}, False)],
)
def test_a_background_is_learned_from_a_sideband(run, variables, weights):
    patch = {f"models.b.{key}": value for key, value in variables.items()}
    results = run(patch, **with_background(run, weights))
    assert_truth(results)
    assert abs(pull(results["fit.signal.fraction"], 2 / 3)) < 3.5


def test_trees_that_cannot_describe_the_sideband_are_warned_of(run):
    patch = {"models.b.over": "a", "models.b.trees": 2}
    warnings = run(patch, **with_background(run)).warnings
    assert any("'b' does not describe the held-out events" in text for text in warnings)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({}, "give either 'of'"),
        ({"over": "b"}, "'b' is not a cascade"),
        ({"over": "a", "cells": 8}, "only in one or two variables"),
    ],
)
def test_a_learned_model_needs_its_variables(refusal, keys, words):
    parts = {"signal": {"model": "a", "efficiency": "b"}}
    assert words in refusal(
        models={"a": k3pi(), "b": {"type": "learned", "sample": "data", **keys}},
        samples={"data": generated("a", 300)},
        fits={"fit": {"data": "data", "components": parts}},
    )


def test_both_charges_measure_the_asymmetry_of_one_coupling(run):
    model = k3pi(points=2**15)
    model["terms"]["vv"]["couplings"]["p"]["delta_magnitude"] = free(0.1)
    samples = {"both": generated("a", 20_000, both_charges=True)}
    for name, sign in (("plus", ">"), ("minus", "<")):
        samples[name] = {"from": "both", "cuts": {"charge": f"flavour {sign} 0"}}
    categories = {"plus": "plus", "minus": {"data": "minus", "conjugate": "plus"}}
    results = run(
        models={"a": model}, samples=samples, fits={"fit": {"model": "a", "categories": categories}}
    )
    delta = results["fit.a.vv.p.delta_magnitude"]
    assert results.ok and abs(pull(delta, 0.1)) < 3.5 and delta.stat < 0.02
    assert abs(pull(results["fit.a.vv.p.phase"], -2.0)) < 3.5
    assert pull(results["fit.a.vv.a_cp"], 0) ** 2 > 25


def plain_fit(model, events=3000, **fit):
    return {
        "models": {"true": model, "a": model},
        "samples": {"data": generated("true", events)},
        "fits": {"fit": {"data": "data", "model": "a", **fit}},
    }


def test_the_mixed_sample_test_and_a_chi2_tell_a_wrong_model_from_the_true_one(run):
    tests = {"mixed_sample": {"permutations": 300, "ratio": 4}}
    tests["goodness"] = {"masses": {"of": ["m12_low", "m234"], "bins": 6}}
    sections = plain_fit(k3pi(), 1500, **tests)
    right, wrong = run(**sections), run({"models.a.terms.vv": None}, **sections)
    for name in ("fit.mixed_sample.p_value", "fit.masses.p_value"):
        assert right[name].value > 0.01 > wrong[name].value, name


def test_a_search_finds_the_missing_term_and_each_term_can_be_dropped(run):
    sections = plain_fit(lambda_c(polarisation={"z": -0.8}))
    sections["models"]["a"] = model = lambda_c(polarisation={"z": -0.8})
    model["terms"].pop("broad")
    candidates = {
        name: {"resonance": f"Lambda({mass})", "couplings": {f"l{n}": {"l": n} for n in waves}}
        for name, mass, waves in (("broad", 1600, (0, 1)), ("other", 1520, (1, 2)))
    }
    sections["fits"]["whole"] = {"data": "data", "model": "true"}
    sections["alternatives"] = {
        "more": {"fit": "fit", "search": {"model": "a", "candidates": candidates}},
        "less": {"fit": "whole", "drop_each": "true"},
    }
    results = run(**sections)
    assert [results[f"more.{name}.added"].value for name in candidates] == [1, 0]
    assert all(results[f"less.{n}.significance"].value > 5 for n in ("kstar", "delta", "broad"))


def test_a_limit_on_an_absent_coupling_and_a_systematic_of_the_radius(run):
    sections = plain_fit(k3pi())
    sections["models"]["a"] = model = k3pi()
    model["terms"]["vv"]["couplings"]["d"] = {"l": 2, **floating(0.1, 0.5)}
    results = run(
        **sections,
        limits={"d_wave": {"fit": "fit", "of": "a.vv.d.fraction"}},
        systematics={"radius": {"vary": [{"models.a.radius": 2}]}},
    )
    found, other = results["fit.a.vv.p.fraction"], run({"models.a.radius": 2}, **sections)
    shift = abs(other["fit.a.vv.p.fraction"].value - found.value)
    assert found.syst["radius"] == pytest.approx(shift, abs=0.01 * found.stat)
    assert results["fit.a.vv.d.fraction"].value < results["d_wave.upper"].value < 0.01


def test_the_order_of_the_events_and_doubled_weights_change_nothing(run):
    events = events_of(run, k3pi(), 2000)
    turned = {name: column[::-1] for name, column in events.items()}
    samples = {"plain": write("plain", **events)}
    samples["turned"] = write("turned", **turned, w=np.full(2000, 2.0)) | {"weight": "w"}
    results = run(
        models={"a": k3pi()}, samples=samples, fits={n: {"data": n, "model": "a"} for n in samples}
    )
    ours, theirs = (results[f"{name}.a.vv.fraction"] for name in samples)
    assert ours.value == pytest.approx(theirs.value, abs=0.001 * theirs.stat)
    assert ours.stat == pytest.approx(theirs.stat, rel=0.1)


@pytest.mark.parametrize(
    ("cut", "words"),
    [("abs(own_cos) < 0.7", "with cos_3_34 "), ("abs(own_mass - 0.87) > 0.01", "m34 above 0.86")],
)
def test_a_cut_on_a_files_own_variable_is_noticed_by_the_gap_that_it_leaves(run, cut, words):
    sections = {"models": {"a": jpsi_kstar(points=2**16)}}
    sections["fits"] = {"fit": {"data": "data", "model": "a"}}
    assert not run(**sections, samples={"data": generated("a", 3000)}).warnings
    momenta = as_momenta(events := read(run.out / "samples/data.parquet"))
    pair = momenta[:, 2] + momenta[:, 3]
    own = {"own_mass": np.sqrt(pair**2 @ [1, -1, -1, -1])}
    own["own_cos"] = cos_helicity(momenta[:, 2].T, pair.T, momenta.sum(axis=1).T)
    data = write("data", **events | own) | {"cuts": {"mine": cut}}
    (warning,) = (w for w in run(**sections, samples={"data": data}).warnings if "next to no" in w)
    assert words in warning


def test_simulation_of_the_conjugate_is_unweighted_at_mirrored_momenta(run, refusal):
    model = lambda_c(polarisation={"z": free(0.6)})
    samples = {"mc": generated("a", 40_000, both_charges=True) | {"generated_with": "a"}}
    samples["data"] = generated("a", 3000)
    fits = {"fit": {"data": "data", "model": "a", "accepted": "mc"}}
    sections = {"models": {"a": model}, "samples": samples, "fits": fits}
    assert "Add 'generated_flavour'" in refusal(**sections)
    assert "neither 1 nor -1" in refusal({"samples.mc.generated_flavour": "p1_e"}, **sections)
    results = run({"samples.mc.generated_flavour": "flavour"}, **sections)
    assert abs(pull(results["fit.a.polarisation.z"], 0.6)) < 3.5
    assert run({"samples.mc.generate.both_charges": False}, **sections).ok


def test_results_and_toys_do_not_depend_on_the_number_of_workers():
    models = {"a": k3pi(), "flat": flat_like(k3pi())}
    models["trees"] = {"type": "learned", "over": "a", "sample": "mc", "trees": 5}
    analysis = {
        "zemach": 1,
        "models": models,
        "samples": {"data": generated("a", 1000), "mc": generated("flat", 1000)},
        "fits": {"fit": {"data": "data", "model": "a", "efficiency": "trees"}},
        "toys": {"toys": {"fit": "fit", "count": 8}},
    }
    one, two = (zemach.run(analysis, f"out{n}", workers=n, report=False) for n in (1, 2))
    assert one.values == two.values == zemach.load("out2").values


def test_the_python_model_gives_amplitudes_for_each_helicity_that_add_up_to_its_density():
    model = zemach.Model(lambda_c())
    events = model.generate(50)
    summed = sum(model.amplitudes(events).values())
    ratio = (np.abs(summed) ** 2).sum(axis=(0, 1)) / model.density(events)
    assert summed.shape == (2, 2, 50) and ratio == pytest.approx(ratio[0], rel=1e-9)

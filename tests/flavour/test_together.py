"""Decay times and coherent states together with the other features of a fit."""

import json

import numpy as np
import pytest
from flavours import (
    MODELS,
    RANGES,
    decay,
    density_at,
    events_of,
    from_b,
    kspipi,
    polar,
    resolution,
    tagger,
    timed,
)
from helpers import (
    constant,
    exponential,
    flat_like,
    free,
    gaussian,
    generated,
    pull,
    term,
    write,
)
from leaks import assert_absent, numbers_in

import zemach
from zemach.core.arrays import wrap


def assert_counts_match(run, results, windows):
    """The share that the model gives each window is that of the events, which are all signal."""
    events = events_of(run)
    for label, ranges in windows.items():
        inside = np.all(
            [(events[n] > low) & (events[n] < high) for n, (low, high) in ranges.items()], axis=0
        )
        expected = results[f"fit.{label}.signal.yield"].value
        assert abs(inside.sum() - expected) < 4 * np.sqrt(expected * (1 - inside.mean())), label


def test_windows_in_time_tags_and_conditions_count_the_generated_events(run):
    windows = {
        "late": {"t": [3, 9]},
        "unmixed": {"tag": [0.5, 1.5], "final": [0.5, 1.5], "t": [-1, 1]},
        "untagged": {"tag": [-0.5, 0.5]},
        "well_tagged": {"eta": [0, 0.15], "tag": [-1.5, -0.5], "final": [0.5, 1.5], "t": [0, 0.8]},
        "early": {"t": [-1, -0.05], "t_err": [0.06, 0.1]},
    }
    sections = timed("specific", 30_000, windows=windows)
    parts = {"signal": {"model": "specific", "yield": free(1000)}}
    assert_counts_match(
        run, run({"fits.fit.model": None, "fits.fit.components": parts}, **sections), windows
    )


def test_windows_on_a_plot_count_the_generated_events_of_each_charge(run):
    windows = {f"w{i}": {"s12": [0.7, 0.9], "q": [q - 0.5, q + 0.5]} for i, q in enumerate((1, -1))}
    parts = {"signal": {"model": "from_b", "yield": free(1000)}}
    results = run(
        {"fits.fit.model": None, "fits.fit.components": parts}, **from_b(20_000, windows=windows)
    )
    assert_counts_match(run, results, windows)


@pytest.mark.parametrize("cut", ["tag == 1", "tag <= 0", "tag == final", "tag != 0 and final < 0"])
def test_a_cut_on_signs_is_a_part_of_the_region(run, cut):
    sections = timed("specific", 30_000)
    sections["samples"]["some"] = {"from": "data", "cuts": {"sign": cut}}
    results = run({"fits.fit.data": "some"}, **sections)
    truths = {"specific.lifetime": 1.5, "specific.delta_m": 1.0, "tagger.p1": 0.9}
    assert results.ok and not results.warnings
    assert all(abs(pull(results[f"fit.{name}"], truth)) < 3.5 for name, truth in truths.items())


def test_samples_of_one_charge_each_can_be_joined_or_be_categories(run):
    sections = from_b()
    whole = run(**sections)
    for label, cut in (("plus", "q == 1"), ("minus", "q < 0")):
        sections["samples"][label] = {"from": "data", "cuts": {"charge": cut}}
    sections["samples"]["joined"] = {"from": ["plus", "minus"]}
    joined = run({"fits.fit.data": "joined"}, **sections)
    assert joined.fits["fit"]["nll"] == pytest.approx(whole.fits["fit"]["nll"], abs=1e-6)
    # Each charge by itself knows nothing of their numbers, and neither does a free asymmetry.
    apart = run(
        {"fits.fit.data": None, "fits.fit.categories": {"a": "plus", "b": "minus"}}, **sections
    )
    loose = run({"models.from_b.production_asymmetry": free(0)}, **sections)
    for key in ("value", "stat"):
        ours, theirs = (getattr(each["fit.from_b.gamma"], key) for each in (apart, loose))
        assert ours == pytest.approx(theirs, abs=1e-4)


def test_a_tagger_from_an_earlier_fit_acts_as_one_with_its_values_written_out(run):
    sections = timed("specific")
    sections["samples"]["golden"] = generated("cp", 6000, ranges=RANGES, conditions="given")
    sections["models"]["later"] = MODELS["cp"] | {"tags": ["fit.tagger"]}
    sections["fits"]["second"] = {"data": "golden", "model": "later"}
    results = run(**sections)
    sections["models"]["written"] = tagger(mistag="eta", p1=results["fit.tagger.p1"].value)
    direct = run({"models.later.tags": ["written"]}, **sections)
    assert results["second.later.s"].value == pytest.approx(
        direct["second.later.s"].value, abs=1e-5
    )


def test_the_tagging_power_is_the_weighted_mean_of_the_squared_dilution(run):
    sections = timed("specific")
    results = run({"samples.data.weight": "1 + 5 * eta"}, **sections)
    events, slope = events_of(run), results["fit.tagger.p1"]
    dilution, weights = 1 - 2 * slope.value * events["eta"], 1 + 5 * events["eta"]
    power, change = (
        np.average(abs(events["tag"]) * x, weights=weights)
        for x in (dilution**2, 4 * dilution * events["eta"])
    )
    assert results["fit.tagger.power"].value == pytest.approx(power)
    assert results["fit.tagger.power"].stat == pytest.approx(change * slope.stat)


def test_densities_of_the_errors_remove_the_punzi_bias(run):
    models = {
        "sharp": gaussian(0.1, 0.03, "t_err"),
        "vague": gaussian(0.4, 0.08, "t_err"),
        "clock": resolution("t_err", core={"scale": 1}),
        "long": decay(lifetime=free(0.4), resolution="clock"),
        "prompt": decay(lifetime=0, resolution="clock"),
    }
    parts = {
        "signal": {"model": ["long", "sharp"], "fraction": free(0.4)},
        "background": {"model": ["prompt", "vague"]},
    }
    models["all"] = {"type": "sum", "components": parts}
    data = generated("all", 10_000, ranges={"t": [-2, 5], "t_err": [0.02, 0.8]})
    sections = {
        "samples": {"data": data},
        "models": models,
        "fits": {"fit": {"data": "data", "model": "all"}},
    }
    right = run(**sections)
    assert not right.warnings and abs(pull(right["fit.all.signal.fraction"], 0.4)) < 3
    patch = {
        "fits.fit.model": None,
        "fits.fit.components": {
            "signal": {"model": "long", "fraction": free(0.4)},
            "background": {"model": "prompt"},
        },
    }
    wrong = run(patch, **sections)
    assert "Punzi" in wrong.warnings[0] and abs(pull(wrong["fit.signal.fraction"], 0.4)) > 10


def test_sweights_give_the_cp_violation_of_the_signal(run):
    parts = {
        "signal": {"model": ["peak", "cp"], "yield": free(8000)},
        "background": {"model": ["slope", "other"], "yield": free(8000)},
    }
    other = MODELS["cp"] | {"lifetime": 0.7, "s": -0.8, "c": 0}
    models = {
        "peak": gaussian(5.28, 0.02),
        "slope": exponential(-2),
        "other": other,
        "all": {"type": "sum", "components": parts},
    }
    sections = timed("all", 16_000, models)
    sections["samples"]["data"]["generate"]["ranges"] = RANGES | {"m": [5.1, 5.5]}
    sections["samples"]["pure"] = {"from": "data", "sweights": "mass", "weight": "sweight_signal"}
    mass = {name: {"model": part["model"][0], "yield": free(8000)} for name, part in parts.items()}
    sections["fits"] = {
        "mass": {"data": "data", "components": mass},
        "fit": {"data": "pure", "model": "cp"},
    }
    results = run({"models.tagger.p1": 0.9}, **sections)
    assert (
        results.ok and abs(pull(results["fit.cp.s"], 0.6)) < 3 and results["fit.cp.s"].stat < 0.06
    )


def test_deltas_make_the_antiparticle_decay_as_the_conjugate_of_a_cp_fit():
    def model(**keys):
        return kspipi(kstar=term((1, 3), 1, 0.894, 0.08, 3.3, 2.3) | keys)

    points = {"s12": np.array([1.8, 0.8, 1.2]), "s13": np.array([0.8, 1.8, 1.7])}
    events = {name: np.tile(x, 2) for name, x in points.items()} | {"q": np.repeat([-1, 1], 3)}
    models = {"d0": model(delta_magnitude=0.5, delta_phase=0.3), "b": MODELS["from_b"]}
    a = sum(zemach.Model(model(magnitude=3.8, phase=2.6)).amplitudes(points).values())
    mirrored = {"s12": points["s13"], "s13": points["s12"]}
    abar = sum(zemach.Model(model(magnitude=2.8, phase=2.0)).amplitudes(mirrored).values())
    minus, plus = 0.3 * np.exp(1j * (2.2 + np.array([-1.2, 1.2])))
    expected = np.abs([*(a + minus * abar), *(abar + plus * a)]) ** 2
    found = density_at(events, models, "b")
    np.testing.assert_allclose(found / found[0], expected / expected[0], rtol=1e-12)


def test_a_model_from_a_category_keeps_its_deltas_for_both_flavours(run):
    violating = kspipi(kstar=term((1, 3), 1, 0.894, 0.08, 3.3, 2.3, delta_phase=free(0.4)))
    sections = from_b(3000)
    sections["models"] = sections["models"] | {"d0": violating}
    sections["fits"] = {"fit": {"categories": {"one": "data"}, "model": "from_b"}}
    sections["fits"] |= {
        f"again{i}": {"data": "data", "model": m}
        for i, m in enumerate(("fit.one.from_b", "fit.from_b"))
    }
    results = run(**sections)
    assert abs(pull(results["fit.d0.kstar.delta_phase"], 0.4)) < 3.5
    assert [results.fits[f"again{i}"]["nll"] for i in (0, 1)] == pytest.approx(
        [results.fits["fit"]["nll"]] * 2
    )


@pytest.mark.parametrize("order", [(2, 3, 1), (1, 3, 2)])
def test_the_order_of_the_daughters_does_not_matter(order):
    names = [("K(S)0", "pi+", "pi-")[i - 1] for i in order]
    usual, turned = kspipi(), kspipi() | {"decay": f"D0 -> {' '.join(names)}"}
    turned["masses"] = [usual["masses"][i] for i in (0, *order)]
    new = {old: place for place, old in enumerate(order, 1)}
    turned["terms"] = {
        n: t | ({"pair": [new[i] for i in t["pair"]]} if "pair" in t else {})
        for n, t in usual["terms"].items()
    }
    ours, theirs = (
        zemach.Model(m | {"strong_phases": {"bins": 3}}).fractions for m in (usual, turned)
    )
    for name in ours:
        assert theirs[name].value == pytest.approx(
            ours[name].value, abs=2e-3 if "bin" in name else 1e-6
        )


def test_an_accepted_sample_gives_the_result_of_its_efficiency_and_a_systematic_error(run):
    sections = from_b(3000, efficiency="map")
    sections["models"] = MODELS | {"map": gaussian(0.5, 1.2, "s12"), "flat": flat_like(kspipi())}
    sections["samples"] = {
        "data": generated("from_b", 3000, efficiency="map"),
        "mc": generated("flat", 150_000, efficiency="map"),
    }
    exact = run(**sections)["fit.from_b.gamma"]
    found = run({"fits.fit.efficiency": None, "fits.fit.accepted": "mc"}, **sections)[
        "fit.from_b.gamma"
    ]
    assert abs(pull(exact, 1.2)) < 3 and 0 < found.syst["fit.accepted"] < 0.3 * found.stat
    assert found.value == pytest.approx(exact.value, abs=3.5 * found.syst["fit.accepted"])


def test_two_plots_give_back_their_coefficients_under_an_efficiency_and_a_veto(run):
    tag = {"amplitude": "d0", "of": ["a", "b"], "efficiency": "map"}
    models = {
        "d0": kspipi(True),
        "map": gaussian(0.5, 1.2, "s13"),
        "pair": {"type": "correlated", "amplitude": "d0", "tag": tag},
    }
    samples = {"data": generated("pair", 5000) | {"cuts": {"veto": "not 1.2 < a < 1.6"}}}
    results = run(samples=samples, models=models, fits={"fit": {"data": "data", "model": "pair"}})
    truths = {"kstar.magnitude": 3.3, "kstar.phase": 2.3, "flat.magnitude": 3.0, "flat.phase": 0.9}
    assert results.ok and not results.warnings
    assert all(abs(pull(results[f"fit.d0.{name}"], truth)) < 3.5 for name, truth in truths.items())


def test_a_chi_square_test_on_the_plot_accepts_the_true_model_and_rejects_another(run):
    sections = from_b(20_000, goodness={"plot": {"of": ["s12", "s13"], "cells": 64}})
    assert run(**sections)["fit.plot.p_value"].value > 0.01
    sections["models"] = MODELS | {"other": MODELS["from_b"] | {"r_b": 0, "delta_b": 0, "gamma": 0}}
    assert run({"fits.fit.model": "other"}, **sections)["fit.plot.p_value"].value < 1e-6


@pytest.mark.parametrize(
    ("keys", "truths", "words"),
    [
        (
            {"delta_m": free(-1.0), "s": free(-0.6)},
            {"delta_m": 1, "s": 0.6},
            "Δm of the other sign",
        ),
        (
            {"s": None, "c": None, "lambda": polar(free(0.9), free(2.5))},
            {"lambda.phase": 0.65},
            "180° minus",
        ),
        ({"delta_m": free(-1.0, max=0), "s": free(-0.6)}, {"delta_m": -1, "s": -0.6}, None),
    ],
)
def test_equivalent_solutions_are_reported_in_the_usual_branch_and_named(run, keys, truths, words):
    other = {key: value for key, value in (MODELS["cp"] | keys).items() if value is not None}
    sections = timed("cp", models={"other": other})
    results = run({"fits.fit.model": "other", "models.tagger.p1": 0.9}, **sections)
    assert all(
        abs(pull(results[f"fit.other.{name}"], truth)) < 3.5 for name, truth in truths.items()
    )
    named = results.fits["fit"].get("equivalent", [])
    assert [words in each for each in named] == ([True] if words else [])


def test_two_decays_that_share_gamma_turn_together_and_random_starts_find_one_minimum(run):
    sections = from_b(2000)
    sections["samples"]["more"] = generated("from_b", 2000)
    own = {"gamma": "g * deg", "delta_b": free(-1.0)}
    sections["models"] = MODELS | {"a": MODELS["from_b"] | own, "b": MODELS["from_b"] | own}
    categories = {"k": {"data": "data", "model": "a"}, "pi": {"data": "more", "model": "b"}}
    results = run(
        {"fits.fit": {"categories": categories, "starts": 4}},
        parameters={"g": free(-110)},
        **sections,
    )
    assert abs(pull(results["fit.g"], np.degrees(1.2))) < 3.5 and not results.warnings
    assert all(abs(pull(results[f"fit.{name}.delta_b"], 2.2)) < 3.5 for name in "ab")
    assert "'g', 'a.delta_b', 'b.delta_b'" in results.fits["fit"]["equivalent"][0].replace(
        "'a.delta_b', 'g'", "'g', 'a.delta_b'"
    )


def test_charm_mixing_is_reported_with_a_small_phase_of_q_over_p(run):
    mixed = decay(
        amplitude="d0", x=free(0.3), y=free(0.2), q_over_p=polar(free(1), free(0.2)), tags=["pion"]
    )
    models = {"d0": kspipi(), "pion": tagger(), "mixed": mixed}
    models["other"] = mixed | {
        "x": free(-0.3),
        "y": free(-0.2),
        "q_over_p": polar(free(1), free(3)),
    }
    fits = {name: {"data": "data", "model": name} for name in ("mixed", "other")}
    results = run(
        samples={"data": generated("mixed", 4000, ranges={"t": [0, 9]})},
        models=models,
        fits={f"f_{n}": f for n, f in fits.items()},
    )
    for key in ("x", "y", "q_over_p.phase"):
        assert results[f"f_other.other.{key}"].value == pytest.approx(
            results[f"f_mixed.mixed.{key}"].value, abs=1e-4
        )


def test_toys_and_shifts_stay_on_their_side_when_gamma_is_near_zero(run):
    sections = from_b(1500)
    studies = {"toys": {"toys": {"fit": "fit", "count": 30}}}
    studies["systematics"] = {
        "model": {"vary": [{"models.d0.terms.suppressed.phase": phase} for phase in (-0.5, -1.1)]}
    }
    results = run({"models.from_b.gamma": free(0.01)}, **sections, **studies)
    gamma = results["fit.from_b.gamma"]
    assert 0 <= gamma.value < np.pi and abs(wrap(2 * gamma.value)) < 8 * gamma.stat
    assert (
        gamma.syst["model"] < 3 * gamma.stat and results["fit.from_b.delta_b"].syst["model"] < 0.5
    )
    assert all(results[f"toys.from_b.{key}.pull_width"].value < 1.5 for key in ("gamma", "delta_b"))


def test_blinding_gamma_withholds_all_that_follows_from_it(run):
    sections = from_b(2000, intervals=["from_b.gamma"])
    truth = run(**sections)
    shown = run(blind={"phrase": "two herons", "results": {"fit.from_b.gamma": 1.0}}, **sections)
    numbers = numbers_in(run.out)
    for key in ("gamma", "x_minus", "y_minus", "x_plus", "y_plus"):
        assert_absent(numbers, truth[f"fit.from_b.{key}"].value)
    assert shown["fit.from_b.gamma"].stat == pytest.approx(truth["fit.from_b.gamma"].stat, rel=0.02)
    assert shown.fits["fit"]["equivalent"] == truth.fits["fit"]["equivalent"]


def figures_of(sections, **patch):
    fit = zemach.Analysis({"zemach": 1, **sections}, patch=patch).fit("fit")
    return fit, {each["variable"]: each for view in fit._views for each in view["projections"]}


def test_the_figures_show_the_cp_asymmetry_and_the_calibration_of_a_good_model():
    sections = timed("cp", 60_000)
    fit, figures = figures_of(sections, **{"models.tagger.p1": 0.9})
    assert list(figures) == ["t", "t_asymmetry", "tagger_calibration"] and figures["t"]["log"]
    assert all(
        each["chi2"] < each["bins"] + 4 * np.sqrt(2 * each["bins"]) for each in figures.values()
    )
    curves = figures["t_asymmetry"]["curves"]
    t, expected = np.array(curves["x"]), np.array(curves["expected"])
    inside = (t > 0.6) & (t < 5)
    formula = fit["cp.s"].value * np.sin(t) - fit["cp.c"].value * np.cos(t)
    np.testing.assert_allclose(expected[inside], formula[inside], atol=0.02)
    assert fit.plot("t_asymmetry").axes[0].get_ylabel() == "Asymmetry"


def test_the_calibration_figure_measures_the_true_mistag_rate_under_a_wrong_model():
    sections = timed("specific", 60_000, {"wrong": tagger(mistag="eta", p0=0.05)})
    sections["models"]["assumed"] = MODELS["specific"] | {"tags": ["wrong"]}
    figure = figures_of(sections, **{"fits.fit.model": "assumed"})[1]["wrong_calibration"]
    eta = (np.array(figure["expected"]) - 0.05)[1:-1]
    pulls = (figure["data"][1:-1] - 0.9 * eta) / figure["errors"][1:-1]
    assert np.abs(pulls).max() < 3.5 and figure["chi2"] > 10 * figure["bins"]


def test_a_fast_oscillation_is_folded_and_a_blind_figure_tells_nothing_of_it():
    sections = timed("specific", 20_000, {"clock": resolution("t_err", core={"scale": 0.5})})
    patch = {"models.specific.delta_m": free(17.765)}
    figure = figures_of(sections, **patch)[1]["t_asymmetry"]
    assert (
        figure["edges"][-1] == pytest.approx(2 * np.pi)
        and figure["data"][0] > 0.6 > -0.6 > figure["data"][6]
    )
    blind = {"blind": {"phrase": "two herons", "results": {"fit.specific.delta_m": 1.0}}}
    hidden = figures_of(sections | blind, **patch)[1]["t_asymmetry"]
    assert hidden["edges"] == figure["edges"] and not hidden.keys() & {"data", "expected", "curves"}
    assert "17.7" not in json.dumps(hidden | {"pulls": 0, "chi2": 0})


def test_strong_phases_from_a_map_add_up_to_the_even_fraction_and_have_errors(run):
    edges = np.linspace(0.3, 3.1, 5)
    low, high = (np.meshgrid(each, each, indexing="ij") for each in (edges[:-1], edges[1:]))
    bins = {
        "x_low": low[0],
        "x_high": high[0],
        "y_low": low[1],
        "y_high": high[1],
        "content": 1.0 + (low[1] > 0.9),
    }
    samples = {
        "data": generated("d0", 3000),
        "bins": write("bins", **{n: x.ravel() for n, x in bins.items()}),
    }
    models = {"d0": kspipi(True) | {"strong_phases": {"map": "map", "bins": 2}}}
    models["map"] = {"type": "map", "sample": "bins", "of": ["s12", "s13"], "holds": "values"}
    sections = {
        "samples": samples,
        "models": models,
        "fits": {"fit": {"data": "data", "model": "d0"}},
    }
    results = run(**sections)
    for prefix in ("d0", "fit.d0"):
        c, plus, minus = (
            np.array([results[f"{prefix}.bin{n}.{k}"].value for n in (1, 2)])
            for k in ("c", "k_plus", "k_minus")
        )
        assert plus.sum() + minus.sum() == pytest.approx(1)
        assert 0.5 + c @ np.sqrt(plus * minus) == pytest.approx(
            results[f"{prefix}.even_fraction"].value, abs=3e-4
        )
    # The error is the change of the model as written, when its values move along the covariance.
    names, covariance = results.fits["fit"]["free"], np.array(results.fits["fit"]["covariance"])
    paths = [f"models.d0.terms.{name.removeprefix('fit.d0.')}" for name in names]
    best, shifts = np.array([results[name].value for name in names]), []
    for step in 0.01 * np.linalg.cholesky(covariance).T:
        moved = run(
            dict(zip(paths, (best + step).tolist(), strict=True)) | {"fits": None}, **sections
        )
        shifts.append((moved["d0.bin1.s"].value - results["fit.d0.bin1.s"].value) / 0.01)
    assert results["fit.d0.bin1.s"].stat == pytest.approx(np.linalg.norm(shifts), rel=0.01)
    with pytest.raises(zemach.InputError, match="whole number from 0 to 1"):
        run({"models.d0.strong_phases.bins": 1}, **sections)


@pytest.mark.parametrize(("daughter", "even"), [("K(S)0", 0), ("K(L)0", 1)])
def test_a_rho_with_a_neutral_kaon_is_a_cp_eigenstate(daughter, even):
    model = kspipi() | {"decay": f"D0 -> {daughter} pi+ pi-"}
    model["terms"] = {"rho": model["terms"]["rho"], "none": constant(0.0)}
    assert zemach.Model(model).fractions["even_fraction"].value == pytest.approx(even, abs=1e-7)


def test_a_lineshape_that_is_infinite_at_its_threshold_can_be_generated():
    spike = {"lineshape": "expression", "formula": "1 + 0.002 / q", "pair": [1, 3], "spin": 0}
    model = kspipi() | {"terms": {"spike": spike | {"magnitude": 1, "phase": 0}}}
    events = zemach.Model(model).generate(20_000)
    assert np.mean(events["s12"] > events["s13"]) == pytest.approx(0.5, abs=0.02)

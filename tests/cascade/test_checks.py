"""What a cascade refuses before any fit, and what it says about samples that do not suit it."""

import json

import numpy as np
import pytest
from cascades import ONE, as_columns, cascade, floating, jpsi_kstar, k3pi, lambda_c, some_momenta
from helpers import command, free, gaussian, write


def fit_of(model, momenta=None, **keys):
    momenta = some_momenta(model, 300) if momenta is None else momenta
    return {
        "samples": {"data": write("data", **as_columns(momenta))},
        "models": {"a": model},
        "fits": {"fit": {"data": "data", "model": "a", **keys}},
    }


A1, DELTA = "models.a.states.a1", "models.a.terms.delta"


@pytest.mark.parametrize(
    ("model", "patch", "words"),
    [
        (
            k3pi,
            {f"{A1}.couplings.d.l": 1},
            ["forbidden by parity", "Allowed: {l: 0, s: 1}, {l: 2, s: 1}."],
        ),
        (k3pi, {f"{A1}.couplings.d.l": 4}, ["the addition of the spins", "Allowed: "]),
        (k3pi, {f"{A1}.couplings.d.l": 0}, ["this is 's' again"]),
        (k3pi, {f"{A1}.lineshape": None}, ["no default lineshape"]),
        (k3pi, {f"{A1}.lineshape": "fixed_widht"}, ["unknown lineshape", "fixed_width"]),
        (k3pi, {f"{A1}.widht": 0.4}, ["unknown key 'widht'", "width"]),
        (k3pi, {f"{A1}.into": ["roh", 2]}, ["no state 'roh'", "rho"]),
        (k3pi, {f"{A1}.into": ["a1", 2]}, ["a1 -> a1"]),
        (k3pi, {f"{A1}.into": ["rho", 4]}, ["not a part of the decay"]),
        (k3pi, {f"{A1}.into": ["rho", 1]}, ["is forbidden", "charge"]),
        (k3pi, {f"{A1}.mass": 1230}, ["MeV"]),
        (k3pi, {"models.a.terms.a1_k.into": ["rho", 1]}, ["must end in"]),
        (k3pi, {"models.a.polarisation": "transverse"}, ["without spin"]),
        (k3pi, {"models.a.decay": "D0 -> K- pi+ pi+ pi+"}, ["charge is not conserved"]),
        (
            lambda_c,
            {f"{DELTA}.couplings.up.helicity": ["3/2", 0]},
            ["forbidden", "[1/2, 0], [-1/2, 0]"],
        ),
        (lambda_c, {f"{DELTA}.couplings.up.helicity": [0.3, 0]}, ["like 1 or -3/2"]),
        (lambda_c, {"models.a.angular": "covariant"}, ["spin"]),
        (lambda_c, {"models.a.polarisation": {"x": 0.8, "z": 0.8}}, ["at most 1"]),
        (lambda_c, {"models.a.polarisation": [1, 0, 1]}, ["2 projections"]),
        (jpsi_kstar, {"models.a.states.kstar.couplings": "leptons"}, ["two leptons"]),
        (jpsi_kstar, {"models.a.states.jpsi.couplings": None}, ["'couplings: leptons'"]),
    ],
)
def test_a_model_that_cannot_be_is_refused_with_the_cause(refusal, model, patch, words):
    message = refusal(patch, **fit_of(model()))
    assert all(each in message for each in words), message


def test_a_vector_cannot_decay_to_two_neutral_pions(refusal):
    state = {"spin": 1, "parity": -1, "mass": 0.77, "width": 0.15, "into": [2, 3]}
    model = cascade("D0 -> K(S)0 pi0 pi0", {"t": {"into": ["rho", 1], **ONE}}, {"rho": state})
    assert "identical" in refusal(models={"a": model}, measurements={"f": "a.fraction_sum"})


def test_two_waves_that_tie_are_not_chosen_between(refusal):
    model = lambda_c()
    model["terms"]["kstar"] = {"resonance": "K*(892)0", "couplings": {"p": {"l": 1, **ONE}}}
    message = refusal(models={"a": model}, measurements={"f": "a.fraction_sum"})
    assert "several waves with L = 1" in message and "3/2" in message


@pytest.mark.parametrize(
    ("model", "patch", "named"),
    [
        (k3pi, {f"models.a.terms.a1_k.{k}": free(1) for k in ONE}, "a.a1_k."),
        (k3pi, {f"{A1}.couplings.s.{k}": free(1) for k in ONE}, "a.a1.s."),
        # Without polarisation, the parent's two helicities do not interfere.
        (lambda_c, {"models.a.terms.delta": None, "models.a.terms.broad": None}, "plus.phase"),
    ],
)
def test_a_coupling_that_no_data_can_determine_is_named(refusal, model, patch, named):
    message = refusal(patch, **fit_of(model()))
    assert named in message and "no distribution of the events depends on it" in message


def test_a_polarisation_that_no_data_can_determine_is_named(refusal):
    waves = {"s": {"l": 0, **ONE}}
    terms = {"t": {"resonance": "Lambda(1600)", "couplings": waves}}
    model = cascade("Lambda_c+ -> p K- pi+", terms, polarisation={"z": free(0.3)})
    assert "polarisation.z" in refusal(**fit_of(model))


def test_check_lists_the_allowed_waves_of_each_decay(tmp_path):
    model = k3pi()
    model["terms"]["vv"]["couplings"]["d"] = {"l": 2, **floating(1, 0)}
    (tmp_path / "a.json").write_text(json.dumps({"zemach": 1, **fit_of(model)}))
    done = command("check", "a.json", env={"COLUMNS": "200"})
    assert done.returncode == 0, done.stderr
    (a1,) = (line for line in done.stdout.splitlines() if line.strip(" │").startswith("a1 "))
    assert "{l: 0, s: 1}, {l: 2, s: 1}  " in a1 and "[1, 0], [0, 0]" in a1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda p: p * 1000, "MeV"),
        (lambda p: p[..., [1, 2, 3, 0]], "wrong order"),
        (lambda p: p[:, [1, 0, 2, 3]], "order of the model's decay"),
        (lambda p: np.dstack([p[..., 0] + 0.05, p[..., 1:]]), "daughter 1 has a mass of 0.49368"),
    ],
)
def test_momenta_that_are_not_those_of_the_decay_are_named(refusal, change, words):
    assert words in refusal(**fit_of(k3pi(), change(some_momenta(k3pi(), 300))))


def test_an_event_off_the_parents_mass_is_refused_or_counted(run, refusal):
    momenta = some_momenta(k3pi(), 300)
    momenta[7] = some_momenta(k3pi(masses=[1.9, 0.493677, *[0.13957039] * 3]))[0]
    assert "outside: drop" in refusal(**fit_of(k3pi(), momenta))
    results = run(**fit_of(k3pi(), momenta, outside="drop"))
    assert results.fits["fit"]["data"][0]["events"] == len(momenta) - 1


@pytest.mark.parametrize("column", ["m12", "cos_1_12", "phi_1_2_3_4"])
def test_a_cut_on_a_files_column_that_hides_a_mass_or_an_angle_is_warned_of(run, column):
    columns = as_columns(some_momenta(k3pi(), 300))
    data = write("own", **columns, **{column: columns["p1_e"]}) | {"cuts": {"c": f"{column} > 0"}}
    warnings = run(**fit_of(k3pi()) | {"samples": {"data": data}}).warnings
    assert any("hides the variable of the same name" in text for text in warnings)


def test_momenta_in_single_precision_are_only_rounded(run):
    momenta = some_momenta(jpsi_kstar(), 300)
    exact, rounded = (run(**fit_of(jpsi_kstar(), momenta.astype(t))) for t in (float, np.float32))
    name = "fit.a.vv.zero.fraction"
    assert rounded[name].value == pytest.approx(exact[name].value, abs=0.01 * exact[name].stat)


@pytest.mark.parametrize(
    "model",
    [
        {"type": "resolution", "pair": [1, 2], "of": "ds", "range": [-0.2, 0.2]}
        | {"kernels": {"k": {"model": "shift"}}},
        {
            "type": "migration",
            "sample": "data",
            "of": ["m12", "m23"],
            "truth": ["m12", "m13"],
            "crossfeed": "m12 > 2",
        }
        | {"bins": 4},
    ],
)
def test_a_resolution_is_refused_for_a_cascade(refusal, model):
    sections = fit_of(lambda_c())
    sections["models"] |= {"seen": model | {"model": "a"}, "shift": gaussian(0, 0.03, "ds")}
    message = refusal({"fits.fit.model": "seen"}, **sections)
    assert "Dalitz model" in message


def test_a_convolution_or_bins_of_a_cascade_are_refused_with_the_cause(refusal):
    sections = fit_of(lambda_c())
    assert "and no phase space" in refusal({"fits.fit.bins": {"m12": 10}}, **sections)
    sections["models"]["seen"] = {"type": "convolution", "model": "a", "sigma": 0.01}
    assert "cannot be shifted or convolved" in refusal({"fits.fit.model": "seen"}, **sections)

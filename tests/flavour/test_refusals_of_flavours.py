"""What is refused of decay times, tags and coherent states, and with which words."""

import numpy as np
import pytest
from flavours import D0, decay, kspipi, polar, resolution, spline, tagger
from helpers import PI, K, constant, dalitz, flat_like, free, gaussian, generated, kpipi, write

FROM_B = {
    "type": "superposition",
    "amplitude": "d0",
    "charge": "q",
    "r_b": 0.1,
    "delta_b": 2,
    "gamma": free(1),
}


def columns(**changes):
    rng = np.random.default_rng(1)
    found = {"t": rng.exponential(1.5, 500), "t_err": rng.uniform(0.03, 0.06, 500)}
    found |= {"tag": rng.choice([-1.0, 0, 1], 500), "eta": rng.uniform(0.1, 0.4, 500)}
    found |= {"q": rng.choice([-1.0, 1], 500), "m": rng.normal(5.28, 0.02, 500)}
    found |= {"s12": rng.uniform(1.1, 1.5, 500), "s13": rng.uniform(1.1, 1.5, 500)}
    return found | {name: change(found[name]) for name, change in changes.items()}


def sections(data=None, **changes):
    models = {
        "clock": resolution("t_err", core={"scale": 1}),
        "tagger": tagger(mistag="eta"),
        "b": decay(lifetime=free(1.5), delta_m=0.5, s=0.5, tags=["tagger"], resolution="clock"),
        "d0": kspipi(),
    }
    fit = {"data": "data", "model": "b", "ranges": {"t": [-1, 15]}}
    return {
        "samples": {"data": write("data", **columns(**changes)) | (data or {})},
        "models": models,
        "fits": {"fit": fit},
    }


def first_is(value):
    return lambda column: np.concatenate([np.full(9, value), column[9:]])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"tag": lambda x: 511 * x}, "tagger.decision: 'tag' must be 1, −1, or 0 for no decision"),
        ({"tag": first_is(0.5)}, "in 9 events it is not, such as 0.5"),
        ({"tag": lambda x: 1.0 * (x > 0)}, "'tag' is never -1"),
        ({"eta": lambda x: 100 * x}, "tagger: the 'mistag' must lie between 0 and 1"),
        ({"eta": first_is(-0.1)}, "such as -0.1"),
        (
            {"t_err": first_is(0)},
            "clock.error: the time error 't_err' is not above zero in 9 events",
        ),
        ({"t_err": first_is(-999)}, "the lowest being -999"),
        ({"t": lambda x: x / 1000}, "b.of: most values of 't' lie within 0.003"),
        ({"t": lambda x: x * 1000}, "Times are in ps"),
        ({"t": lambda x: x / 1000, "t_err": lambda x: x / 1000}, "b.of: most values"),
        ({"t_err": lambda x: x / 1000}, "clock: 't_err' is about 4."),
        ({"t_err": lambda x: x * 1000}, "clock: 't_err' is about 4"),
        ({"eta": lambda x: np.where(columns()["tag"], x, np.nan)}, "'where(tag == 0, 0.5, eta)'"),
        ({"eta": lambda x: x * np.nan}, "a cut, 'isfinite(eta)'"),
        ({"t": first_is(-0.9), "t_err": first_is(0.03)}, "than the model reaches in 9 events"),
    ],
)
def test_bad_columns_are_refused_by_name(refusal, changes, words):
    assert words in refusal(**sections(**changes))


def test_the_mistag_rate_of_an_untagged_event_does_not_matter(run):
    usual = run(**sections())
    other = run(**sections(eta=lambda x: np.where(columns()["tag"] == 0, -999, x)))
    assert other.ok and other.fits["fit"]["nll"] == pytest.approx(
        usual.fits["fit"]["nll"], abs=1e-8
    )


def test_times_in_another_unit_can_be_converted(run):
    usual = run(**sections())["fit.b.lifetime"].value
    scaled = sections({"define": {"time": "t * fs"}}, t=lambda x: 1000 * x)
    found = run(
        {"models.b.of": "time", "fits.fit.ranges": {"time": ["-1 * ps", "15 * ps"]}}, **scaled
    )
    assert found["fit.b.lifetime"].value == pytest.approx(usual, rel=1e-6)


def test_files_may_keep_their_own_fs_and_ps(run):
    data = write("data", ps=np.random.default_rng(1).normal(0, 2, 500)) | {
        "cuts": {"inside": "abs(ps) < 9"}
    }
    own = {"parameters": {"fs": free(1)}, "samples": {"data": data}}
    own |= {
        "models": {"peak": gaussian(0, "2 * fs", "ps")},
        "fits": {"fit": {"data": "data", "model": "peak"}},
    }
    assert run(**own)["fit.fs"].value == pytest.approx(1, abs=0.1)
    timed = run({"models.b.lifetime": "1.5 * fs"}, parameters={"fs": free(1)}, **sections())
    assert timed["fit.fs"].value == pytest.approx(1, abs=0.15)


ON_PLOT = {"models.b": FROM_B, "fits.fit.ranges": {}}
NOT_CONJUGATE = dalitz("D0 -> K- pi+ pi0", (D0, K, PI, PI), {"flat": constant()})
SHIFTED = {"type": "transformed", "of": "t", "model": "plain", "shift": 0.1}
PAIR = {"type": "correlated", "amplitude": "d0", "tag": {"amplitude": "d0", "of": ["m", "t"]}}
BOTH = {
    "fits.fit.data": None,
    "fits.fit.categories": {"a": "data", "b": {"data": "data", "conjugate": "a"}},
}
REFUSED = [
    ({"models.tagger.p0": 0.9}, "calibrated mistag probability must lie between 0 and 1"),
    ({"models.tagger.mistag": 35}, "probability of 35"),
    ({"models.tagger.efficiency": free(0.5)}, "does not measure this"),
    ({"models.tagger.delta_efficiency": 0.1}, "needs an 'efficiency'"),
    ({"models.tagger.decision": "-tag"}, "must be the name of a column"),
    ({"models.tagger.decision": "t"}, "uses the column 't' for two things"),
    ({"models.clock.error": None}, "core.scale: this needs the column 'error'"),
    ({"models.clock.error": "terr"}, "Did you mean 't_err'?"),
    ({"models.clock.gaussians.core": {"sigma": 0.05}}, "no Gaussian has a 'scale'"),
    ({"models.clock.gaussians.core": {"bias": 1}}, "give it a width"),
    ({"models.clock.gaussians.tail": {"scale": 3}}, "all Gaussians but one a 'fraction'"),
    ({"models.clock.gaussians.core.scale": -1}, "must be above 0"),
    ({"models.b.lifetime": -1}, "must be above 0"),
    ({"models.b.lifetime": 1500}, "Times are in ps"),
    ({"models.b.lifetime": 0}, "nothing mixes"),
    ({"models.b": decay(lifetime=0)}, "needs a 'resolution'"),
    ({"models.b.delta_gamma": 2, "models.b.a_delta_gamma": 0}, "|ΔΓ| must be below 2Γ"),
    ({"models.b.delta_gamma": 0.1}, "also needs 'a_delta_gamma'"),
    ({"models.b.a_delta_gamma": 0.5}, "needs a 'delta_gamma'"),
    ({"models.b.delta_m": None}, "b.s: this needs 'delta_m'"),
    ({"models.b.x": 0.01}, "not both"),
    ({"models.b.final_flavour": "q"}, "give one final state"),
    ({"models.b.q_over_p": polar(1, 0.3)}, "only as a part of 'lambda'"),
    ({"models.b.production_asymmetry": 3}, "between -1 and 1"),
    ({"models.b.tags": ["clock"]}, "'clock' is not of type 'tagger'"),
    (
        {"models.b.s": None, "models.b.final_flavour": "tag", "models.b.tags": []},
        "'tag' must be 1 or −1, but is 0",
    ),
    ({"fits.fit.model": "tagger"}, "is a tagger"),
    ({"fits.fit.model": "clock"}, "'lifetime: 0'"),
    ({"fits.fit.ranges": {}}, "Add ranges: {t: [low, high]}"),
    ({"models.a": spline(), "fits.fit.efficiency": "a"}, "The knots must cover the range"),
    ({"models.a": spline([free(1)] * 4, [-1, 15])}, "fix one coefficient"),
    ({"models.a": spline([1] * 3, [-1, 15])}, "2 knots need 4 coefficients"),
    ({"models.a": decay(), "fits.fit.efficiency": "a"}, "'a' cannot be an efficiency"),
    (
        {"models.a": gaussian(0, 5, "tag"), "fits.fit.efficiency": "a"},
        "'tag' is a flavour or a charge",
    ),
    (
        {"models.a": gaussian(5.28, "0.02 + 0.001 * t"), "fits.fit.model": ["a", "b"]},
        "a value depends on 't'",
    ),
    ({"models.plain": decay(), "models.b": SHIFTED}, "can only be the model of a component"),
    ({"models.b": decay(), "fits.fit.bins": {"t": 20}}, "a fit of 'b' is unbinned"),
    (
        {"models.b": decay(), "fits.fit.goodness": {"test": {"of": "t", "bins": 9}}},
        "χ² of each projection",
    ),
    (BOTH, "describes both flavours itself"),
    ({"samples.made": generated("b", 10, ranges={"t": [0, 9]})}, "or a sample in 'conditions'"),
    (
        {
            "models.plain": decay(),
            "samples.made": generated("plain", 10, ranges={"t": [0, 9]}, asimov=True),
        },
        "no Asimov data",
    ),
    (
        {"models.plain": decay(), "samples.made": generated("plain", 10, ranges={"t": [90, 99]})},
        "next to none fall in the ranges",
    ),
    (
        {
            "models.b.s": 1.5,
            "models.tagger.mistag": 0,
            "samples.made": generated("b", 999, ranges={"t": [0, 9]}, conditions="data"),
        },
        "S² + C²",
    ),
    (ON_PLOT | {"models.d0": NOT_CONJUGATE}, "b.amplitude: 'd0' is not self-conjugate: K- pi+ pi0"),
    (ON_PLOT | {"models.d0": kpipi(flat=constant())}, "does not mix"),
    (ON_PLOT | {"models.d0.masses.4": 0.14}, "differ in mass"),
    (ON_PLOT | {"models.d0": gaussian(0, 1)}, "must be a model of type 'dalitz'"),
    (ON_PLOT | {"models.b.gamma": 65}, "write '65 * deg'"),
    (ON_PLOT | {"models.b.x_plus": 0.1}, "give either 'r_b'"),
    (
        ON_PLOT | {"models.a": gaussian(1, free(2), "s12"), "fits.fit.efficiency": "a"},
        "efficiency on the Dalitz plot cannot float",
    ),
    (ON_PLOT | {"fits.fit.exclude": [{"q": [0, 2]}]}, "no box can leave it out"),
    (ON_PLOT | {"samples.data.cuts": {"side": "q * (s12 - s13) > 0"}}, "a cut ties"),
    (
        ON_PLOT
        | {
            "models.d0.terms.rho.phase": free(0),
            "models.d0.terms.kstar.phase": free(0),
            "models.d0.terms.suppressed.phase": free(0),
            "models.d0.terms.flat.phase": free(0),
        },
        "likelihood is flat",
    ),
    (
        {
            "models.b.s": None,
            "models.b.amplitude": "d0",
            "models.a": {"type": "expression", "of": ["t", "s12"], "formula": "2 + s12 * t"},
            "fits.fit.efficiency": "a",
        },
        "'a' ties",
    ),
    (ON_PLOT | {"models.b": PAIR}, "the tag lies outside its Dalitz plot"),
    (ON_PLOT | {"models.b": PAIR, "fits.fit.accepted": "data"}, "here are two"),
    (ON_PLOT | {"models.b": PAIR | {"tag": {"r": 0.1}}}, "or 'r' and 'delta'"),
    (ON_PLOT | {"models.b": PAIR | {"tag": {"even_fraction": 94}}}, "between 0 and 1"),
    (
        {"models.d0": NOT_CONJUGATE | {"strong_phases": {}}},
        "strong_phases: 'd0' is not self-conjugate",
    ),
]


@pytest.mark.parametrize(("patch", "words"), REFUSED, ids=[words for _, words in REFUSED])
def test_bad_models_are_refused_by_name(refusal, patch, words):
    assert words in refusal(patch, **sections())


def test_an_acceptance_in_time_does_not_stand_for_the_efficiency_of_a_background(refusal):
    flat, signal = flat_like(kspipi()), decay(amplitude="d0")
    parts = {
        "signal": {"model": "signal", "accepted": "data", "efficiency": "a"},
        "background": {"model": ["flat", "plain"], "fraction": free(0.1)},
    }
    patch = {
        "models.flat": flat,
        "models.signal": signal,
        "models.plain": decay(),
        "models.a": gaussian(0, 9, "t"),
    }
    patch |= {"fits.fit.model": None, "fits.fit.components": parts}
    assert "must be divided by the efficiency" in refusal(patch, **sections())


def with_column(name, model):
    t = np.linspace(0.1, 5, 50)
    return {
        "samples": {"data": write("named", t=t, **{name: 0.05 + 0 * t})},
        "models": {"clock": resolution(core={"sigma": "45 * fs"}), "model": model},
        "fits": {"fit": {"data": "data", "model": "model", "ranges": {"t": [0, 6]}}},
    }


@pytest.mark.parametrize(
    ("name", "model", "place"),
    [
        ("fs", decay(resolution="clock"), "clock.gaussians.core.sigma"),
        ("ps", gaussian(2, "2 * ps") | {"of": "t"}, "model.sigma"),
        ("deg", gaussian(2, "90 * deg") | {"of": "t"}, "model.sigma"),
        ("ps", gaussian(2, 1) | {"of": "t / ps"}, "model.of"),
    ],
)
def test_a_name_that_is_a_column_and_a_constant_is_refused_in_a_model(refusal, name, model, place):
    message = refusal(**with_column(name, model))
    assert f"models.{place}: '{name}' is both a column of 'data' and a constant" in message


def test_a_column_named_like_a_constant_is_harmless_if_no_model_uses_the_name(run):
    assert run(**with_column("ps", decay(lifetime=free(2), resolution="clock"))).ok


def test_without_a_decay_time_a_constant_still_comes_before_a_column(run):
    sections = with_column("pi", gaussian(free(2), "pi / 2") | {"of": "t"})
    del sections["models"]["clock"]
    assert run(**sections)["fit.model.sigma"].value == pytest.approx(np.pi / 2)

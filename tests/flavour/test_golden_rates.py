"""Decay times and coherent states against the values that ../shared/time/golden.json has."""

import numpy as np
import pytest
from flavours import TIME, decay, density_at, polar, reference, resolution, spline, tagger
from helpers import fit_problem, needs_shared, write

import zemach
from zemach.config.loading import read_document
from zemach.physics.decay_time import smeared

pytestmark = needs_shared
EXACT = {"rtol": 1e-9, "atol": 0}
FILES = {"isobar": "kspipi", "2018": "kspipi_2018"}


def golden(key):
    return reference("golden")[key]


def as_complex(pairs):
    return np.array(pairs) @ [1, 1j]


def as_polar(z):
    return polar(float(abs(z)), float(np.angle(z)))


def model_of(label):
    return read_document(TIME / f"kspipi-{label}.yaml").data["models"][FILES[label]]


def points(roll=0):
    return {name: np.roll(golden("kspipi")[name], roll) for name in ("s12", "s13")}


def of_eigenstate(entry):
    """The keys of a CP eigenstate with the entry's A, Ā and q/p."""
    a, abar, mixing = (as_complex(entry[key]) for key in ("a", "abar", "q_over_p"))
    return {"lambda": as_polar(mixing * abar / a), "q_over_p": {"magnitude": float(abs(mixing))}}


def timed(entry, **keys):
    """The models and the keys of a fit, for an entry of `time`."""
    gaussians = {f"g{i}": dict(each) for i, each in enumerate(entry["gaussians"])}
    del gaussians["g0"]["fraction"]
    own = {
        key: entry[key]
        for key in ("lifetime", "delta_m", "delta_gamma", "two_sided")
        if key in entry
    }
    models = {
        "clock": resolution("error", **gaussians),
        "decay": decay(resolution="clock", **own, **keys),
    }
    fit = {"ranges": {"t": entry["limits"]}}
    if "knots" in entry:
        models["acceptance"], fit["efficiency"] = (
            spline(entry["coefficients"], entry["knots"]),
            "acceptance",
        )
    return models, fit


def test_the_rates_of_both_flavours_and_the_cp_observables(run):
    entry = golden("rate")
    own = {key: entry[key] for key in ("lifetime", "delta_m", "delta_gamma")}
    models = {
        "tag": tagger(),
        "decay": decay(two_sided=True, tags=["tag"], **own, **of_eigenstate(entry)),
    }
    events = {"t": entry["t"] * 2, "tag": np.repeat([1, -1], len(entry["t"]))}
    found = density_at(events, models, "decay", ranges={"t": [-10, 10]})
    expected = np.array([*entry["particle"], *entry["antiparticle"]])
    np.testing.assert_allclose(found / found[0], expected / expected[0], **EXACT)
    fits = {"fit": {"data": "data", "model": "decay", "ranges": {"t": [-10, 10]}}}
    results = run(samples={"data": {"file": "points.parquet"}}, models=models, fits=fits)
    derived = [results[f"fit.decay.{key}"].value for key in ("s", "c", "a_delta_gamma")]
    np.testing.assert_allclose(derived, entry["s_c_a_delta_gamma"], **EXACT)


def test_the_convolution():
    for each in golden("smeared"):
        (width, turn), u = each["z"], np.array([each["u"]])
        real, imag = smeared(u, width, -turn if turn else None, each["sigma"])
        assert abs((real + 1j * imag) / complex(*each["value"]) - 1) < 1e-9


@pytest.mark.parametrize("label", ["two_sided", "spline", "two_sided_spline"])
def test_the_four_functions_and_their_integrals(label):
    entry = golden("time")[label]
    models, fit = timed(entry)
    data = write("data", t=np.array(entry["t"]), error=np.full(len(entry["t"]), entry["error"]))
    problem = fit_problem(
        samples={"data": data},
        models=models,
        fits={"fit": {"data": "data", "model": "decay", **fit}},
    )
    functions = problem.densities[0].children[0].children[0].functions
    events, point = problem.data[0].columns, problem.reference_points[0]
    acceptance = functions.acceptance.values(events, point) if functions.acceptance else 1
    np.testing.assert_allclose(acceptance, entry.get("acceptance", 1), **EXACT)
    found = np.array(functions.values(events, point)) * acceptance
    np.testing.assert_allclose(found, entry["values"], **EXACT)
    integrals = functions.integrals(point, functions.series(events)[0], ())
    np.testing.assert_allclose(integrals[:, 0], entry["integrals"], **EXACT)


def test_the_density_with_two_taggers_and_errors_that_differ():
    entry = golden("tagged_density")
    keys = {"production_asymmetry": entry["production_asymmetry"], "tags": ["tagger_1", "tagger_2"]}
    models, fit = timed(golden("time")[entry["time"]], **keys, **of_eigenstate(entry))
    for n, calibration in enumerate(entry["taggers"], 1):
        models[f"tagger_{n}"] = tagger(f"decision_{n}", mistag=f"eta_{n}", **calibration)
    np.testing.assert_allclose(
        density_at(entry["events"], models, "decay", **fit), entry["density"], **EXACT
    )


def test_a_sum_without_densities_of_the_errors_has_punzis_bias_and_a_warning(run):
    entry, rng = golden("punzi"), np.random.default_rng(1)
    x, weights = np.polynomial.hermite_e.hermegauss(60)
    shares = {"a": entry["true_fraction_of_a"], "b": 1 - entry["true_fraction_of_a"]}
    order = rng.permutation(2 * len(x))
    columns = {
        "t": [entry[k]["mean"] + entry[k]["error"] * x for k in shares],
        "error": [np.full(len(x), entry[k]["error"]) for k in shares],
        "w": [1e4 * share * weights for share in shares.values()],
    }
    data = write("data", **{name: np.ravel(each)[order] for name, each in columns.items()})
    models = {
        f"{k}_clock": resolution("error", g={"mean": entry[k]["mean"], "scale": 1}) for k in shares
    }
    models |= {k: decay(lifetime=0, resolution=f"{k}_clock") for k in shares}
    components = {"a": {"model": "a", "fraction": {"start": 0.5}}, "b": {"model": "b"}}
    fits = {"fit": {"data": "data", "components": components, "ranges": {"t": [-40, 40]}}}
    results = run(samples={"data": data | {"weight": "w"}}, models=models, fits=fits)
    assert results["fit.a.fraction"].value == pytest.approx(
        entry["fitted_without_the_errors_densities"], abs=1e-5
    )
    assert any("Punzi" in text for text in results.warnings)


@pytest.mark.parametrize("label", FILES)
def test_the_amplitudes_of_both_flavours_and_their_integrals(label):
    entry = golden("kspipi")[label]
    models = {
        "d": model_of(label),
        "pair": {"type": "correlated", "amplitude": "d", "tag": {"even_fraction": 0.5}},
    }
    fits = {"fit": {"data": "data", "model": "pair"}}
    problem = fit_problem(samples={"data": write("data", **points())}, models=models, fits=fits)
    plot, point = problem.densities[0].children[0].plot, problem.reference_points[0]
    a, abar = as_complex(entry["a"]), as_complex(entry["abar"])
    own = zemach.Model(models["d"]).amplitudes(points())
    np.testing.assert_allclose(sum(own.values()), a, **EXACT)
    aa, bb, real, imag = plot.pair.bilinears(problem.data[0].columns, point)
    np.testing.assert_allclose(
        [aa, bb, real + 1j * imag], [abs(a) ** 2, abs(abar) ** 2, a.conj() * abar], rtol=2e-9
    )
    integrals = [each.value for each in plot.integrals(point, ())]
    np.testing.assert_allclose(integrals, [*entry["integrals"], 0], atol=1e-6 * integrals[0])


@pytest.mark.parametrize("label", FILES)
def test_the_fractions_and_the_strong_phases(label):
    entry = golden("kspipi")[label]
    results = zemach.Model(model_of(label) | {"strong_phases": {"bins": 8}}).fractions
    assert results["even_fraction"].value == pytest.approx(entry["even_fraction"], abs=1.5e-6)
    for name, fraction in entry["fractions"].items():
        assert results[f"{name}.fraction"].value == pytest.approx(fraction, abs=1.5e-6)
    for key, expected in entry["strong_phases"]["equal_phase"].items():
        found = [results[f"bin{n}.{key}"].value for n in range(1, 9)]
        np.testing.assert_allclose(found, expected, atol=0.002 if key in "cs" else 0.001)


def test_the_model_of_the_library_is_that_of_babar_and_belle():
    own = zemach.Model("babar_belle_d0_to_ks_pi_pi").amplitudes(points())
    np.testing.assert_allclose(
        sum(own.values()), as_complex(golden("kspipi")["2018"]["a"]), rtol=1e-5
    )


def test_the_two_charges_of_b_to_d_k():
    entry = golden("b_to_d_k")
    own = {key: entry[key] for key in ("r_b", "delta_b", "gamma")}
    models = {
        "d": model_of("isobar"),
        "b": {"type": "superposition", "amplitude": "d", "charge": "q", **own},
    }
    events = {name: np.tile(x, 2) for name, x in points().items()} | {"q": np.repeat([-1, 1], 9)}
    expected = [*entry["density_minus"], *entry["density_plus"]]
    found = density_at(events, models, "b")
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    np.testing.assert_allclose(found / found[0], np.divide(expected, expected[0]), rtol=2e-9)


TAGS = {
    "cp_even": {"even_fraction": 1},
    "cp_odd": {"even_fraction": 0},
    "even_fraction_0.94": {"even_fraction": 0.94},
    "flavour_r_0.0587_delta_3.3_coherence_0.8": {"r": 0.0587, "delta": 3.3, "coherence": 0.8},
    "double": {"amplitude": "d", "of": ["other_12", "other_13"]},
}


@pytest.mark.parametrize("label", TAGS)
def test_a_correlated_pair_with_each_kind_of_tag(label):
    entry = golden("correlated")
    models = {
        "d": model_of("isobar"),
        "pair": {"type": "correlated", "amplitude": "d", "tag": TAGS[label]},
    }
    events = points() | {f"other_{name[1:]}": x for name, x in points(1).items()}
    expected = entry["density"].get(label) or entry["double_with_the_points_rolled_by_one"]
    np.testing.assert_allclose(density_at(events, models, "pair"), expected, rtol=2e-6, atol=1e-14)


def test_the_sign_of_the_neutral_pion_makes_pi_pi_pi0_mostly_even():
    entry = golden("pi_pi_pi0")
    found = zemach.Model(entry["model"]).fractions["even_fraction"].value
    assert found == pytest.approx(entry["even_fraction"], abs=1e-4)

"""Fits of other generators' events, from random starts, against an independent fit of each."""

import pytest
from cascades import ONE, SPIN, cascade, floating, jpsi_kstar, shared
from helpers import free, needs_shared

pytestmark = needs_shared
#: The file's own start is far from the truth, and says nothing of it.
ANY = floating(1, 0.5)


def masses_of(name):
    model = shared("samples/expected.json")[name]["model"]
    return [each["mass"] for each in (model["parent"], *model["daughters"])]


def fitted(run, name, model, measurements, starts=6):
    model = {key: value for key, value in model.items() if key != "points"}
    results = run(
        samples={"data": {"file": str(SPIN / f"samples/{name}.parquet")}},
        models={"a": model | {"masses": masses_of(name), "radius": 3, "parent_radius": 3}},
        fits={"fit": {"data": "data", "model": "a", "starts": starts}},
        measurements=measurements,
    )
    assert results.ok
    assert all("mirror image" in text for text in results.warnings), results.warnings
    return results


def assert_as_expected(name, results, mirrored=None, renamed=None):
    """`mirrored` gives, for a mirror solution, the name and the sign that stand for a quantity."""
    for key, expected in shared("samples/expected.json")[name]["values"].items():
        own, sign = (mirrored or {}).get(key, (key, 1))
        own = (renamed or {}).get(own, own)
        found = results[own] if own in results else results[f"fit.a.{own}"]
        assert sign * found.value == pytest.approx(expected["fit"], abs=0.3 * expected["stat"]), key
        assert found.stat == pytest.approx(expected["stat"], rel=0.1), key


def test_b0_to_jpsi_k_pi(run):
    model = jpsi_kstar()
    model["states"]["jpsi"]["mass"] = 3.0969
    model["states"]["kstar"] |= {"mass": free(0.89), "width": free(0.05)}
    couplings = model["terms"].pop("vv")["couplings"]
    couplings = {n: each | (ONE if n == "zero" else ANY) for n, each in couplings.items()}
    model["terms"]["jpsi_kstar"] = {"into": ["jpsi", "kstar"], "couplings": couplings}
    plus, minus = (f"fit.a.jpsi_kstar.{each}" for each in ("plus", "minus"))
    apart = f"({plus}.real - {minus}.real)**2 + ({plus}.imag - {minus}.imag)**2"
    whole = f"1 + {plus}.magnitude**2 + {minus}.magnitude**2"
    results = fitted(run, "b0-to-jpsi-k-pi", model, {"perpendicular": f"({apart}) / 2 / ({whole})"})
    swapped = {}
    if results[f"{plus}.fraction"].value > 0.2:
        for one, other in (("plus", "minus"), ("minus", "plus")):
            swapped[f"jpsi_kstar.{one}.fraction"] = f"jpsi_kstar.{other}.fraction", 1
            swapped[f"phase_{one}"] = f"phase_{other}", -1
    phases = {f"phase_{each}": f"jpsi_kstar.{each}.phase" for each in ("plus", "minus")}
    assert_as_expected("b0-to-jpsi-k-pi", results, swapped, phases)


def test_jpsi_to_lambda_lambdabar(run):
    decays = {"plus": {"helicity": [0.5, 0], **ONE}}
    decays["minus"] = {"helicity": [-0.5, 0], "magnitude": free(0.8), "phase": 0}
    states = {
        label: {"resonance": name, "lineshape": "narrow", "into": into, "couplings": decays}
        for label, name, into in (("hyperon", "Lambda", [1, 2]), ("antihyperon", "Lambda~", [3, 4]))
    }
    states["antihyperon"]["couplings"] = decays | {
        "minus": decays["minus"] | {"magnitude": free(1.3)}
    }
    couplings = {
        "opposite": {"helicity": [0.5, -0.5], **ONE},
        "same": {"helicity": [0.5, 0.5], **ANY},
    }
    terms = {"pair": {"into": ["hyperon", "antihyperon"], "couplings": couplings}}
    model = cascade("J/psi -> p pi- p~ pi+", terms, states, polarisation="transverse")
    opposite, same = (f"fit.a.pair.{each}.fraction" for each in couplings)
    measurements = {"alpha_psi": f"({opposite} - 2 * {same}) / ({opposite} + 2 * {same})"}
    measurements |= {
        f"alpha_{s}": f"fit.a.{s}.plus.fraction - fit.a.{s}.minus.fraction" for s in states
    }
    results, swapped = fitted(run, "jpsi-to-lambda-lambdabar", model, measurements), {}
    if results["alpha_hyperon"].value < 0:
        swapped = {key: (key, -1) for key in ("delta_phi", "alpha_hyperon", "alpha_antihyperon")}
        for state in states:
            for one, other in (("plus", "minus"), ("minus", "plus")):
                swapped[f"{state}.{one}.fraction"] = f"{state}.{other}.fraction", 1
    assert_as_expected(
        "jpsi-to-lambda-lambdabar", results, swapped, {"delta_phi": "pair.same.phase"}
    )


def test_jpsi_to_gamma_pi_pi(run):
    f2 = {"resonance": "f2(1270)", "into": [2, 3], "mass": free(1.26), "width": free(0.2)}
    names = enumerate(("zero", "one", "two"))
    couplings = {name: {"helicity": [1, n], **(ANY if n else ONE)} for n, name in names}
    terms = {"gamma_f2": {"into": [1, "f2"], "couplings": couplings}}
    model = cascade("J/psi -> gamma pi+ pi-", terms, {"f2": f2}, polarisation="transverse")
    assert_as_expected("jpsi-to-gamma-pi-pi", fitted(run, "jpsi-to-gamma-pi-pi", model, {}))


def test_lb_to_jpsi_p_k(run):
    states, terms = {}, {}
    for name, chain in shared("samples/expected.json")["lb-to-jpsi-p-k"]["model"]["chains"].items():
        state, bachelor = chain["to"]
        label, ((orbital, spin, *_),) = (
            state["name"] if name == "pc" else f"the_{name}",
            state["ls"],
        )
        states[label] = {key: state[key] for key in ("spin", "parity", "mass", "width")}
        states[label] |= {"into": state["to"], "couplings": {"only": {"l": orbital, "s": spin}}}
        waves = {f"l{n}": {"l": n, "s": s, **ANY} for n, s, *_ in chain["ls"]}
        terms[name] = {"into": [label, bachelor], "couplings": waves}
    terms["lambda1520"]["couplings"]["l0"] |= ONE
    # An unpolarised parent does not show the phase between the waves of opposite parity.
    terms["lambda1520"]["couplings"]["l1"]["phase"] = 0
    states["pc4450"] |= {"mass": free(4.44), "width": free(0.1)}
    model = cascade("Lambda_b0 -> J/psi p K-", terms, states)
    results = fitted(run, "lb-to-jpsi-p-k", model, {}, starts=3)
    assert_as_expected("lb-to-jpsi-p-k", results)

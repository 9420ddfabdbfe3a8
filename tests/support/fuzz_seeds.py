"""Small valid files that together have every key of cascades, flavours and limits."""

from cascades import ONE, cascade, floating, jpsi_kstar, k3pi, lambda_c
from flavours import MODELS, RANGES, decay, kspipi, polar, resolution, spline, tagger
from helpers import free, gaussian, generated

CLOCK = {"sigma": "45 * fs", "mean": 0, "scale": free(1), "bias": 0.1}
CALIBRATION = {"p0": {"constraint": "0.3 +- 0.01"}, "p1": 1, "mean": 0.3, "efficiency": 0.8}
CALIBRATION |= {"delta_p0": 0.01, "delta_p1": free(0), "delta_efficiency": 0.01}


def fitted(models, generate=None, **fit):
    """A file that generates the model called `a` and fits it."""
    return {
        "zemach": 1,
        "samples": {"data": generated("a", 100, **generate or {})},
        "models": models,
        "fits": {"fit": {"data": "data", "model": "a", **fit}},
    }


def timed(model, models=None, **fit):
    uniform = {name: {"type": "uniform", "of": name} for name in ("t_err", "eta")}
    ranges = {"t_err": [0.02, 0.08], "eta": [0.1, 0.4]}
    file = fitted(uniform | (models or {}) | {"a": model}, {"ranges": RANGES}, **fit)
    file["samples"]["given"] = generated(list(uniform), 100, ranges=ranges)
    file["samples"]["data"]["generate"]["conditions"] = "given"
    return file


def own_particles():
    half = {"spin": "1/2", "parity": 1, "mass": 1.6, "width": free(0.1), "radius": 2}
    states = {
        "r": half | {"into": [1, 2], "form_factor": "exponential", "weak": True},
        "v": {"spin": 1, "parity": "-", "mass": 0.8, "width": 0.1, "into": [3, 4]},
        "w": {"spin": 2, "parity": 1, "mass": 1.4, "width": 0.2, "into": ["v", 5]}
        | {"lineshape": "breit_wigner", "pole_daughters": "event"},
    }
    couplings = {
        "h": {"helicity": ["1/2", 1], "mirror": -1, "barrier": 2, "radius": 1, **ONE},
        "ls": {"l": 1, "s": "3/2", "into": ["r", "w"], "real": free(1), "imag": 0},
    }
    term = {"into": ["r", "w"], "couplings": couplings, "weak": True, "group": "both"}
    term |= {"parent_radius": 1, "parent_form_factor": "gaussian", "parent_pole_momentum": 0.5}
    particles = {"masses": [5.6, 0.94, 0.49, 0.14, 0.14, 0.13], "spins": [0.5, 0.5, 0, 0, 0, 0]}
    particles |= {"parities": [1, 1, -1, -1, -1, -1], "polarisation": [1, 0.5]}
    keys = {"barriers_at": "threshold", "tabulate": False, "parent_radius": 3}
    return cascade("X -> a b c d e", {"t": term}, states, **particles | keys)


def both_charges():
    model = k3pi(angular="covariant")
    model["terms"]["vv"]["couplings"]["s"] |= {"delta_magnitude": free(0), "delta_phase": 0.1}
    file = fitted({"a": model}, {"both_charges": True}, ranges={"m12": [0.7, 1.2]})
    file["samples"] |= {
        name: {"from": "data", "cuts": {"sign": f"flavour == {sign}", "angle": "cos_1_12 < 0.9"}}
        for name, sign in (("plus", 1), ("minus", -1))
    }
    del file["fits"]["fit"]["data"]
    file["fits"]["fit"]["categories"] = {"p": "plus", "m": {"data": "minus", "conjugate": "p"}}
    return file


def from_vectors():
    file = fitted({"a": jpsi_kstar()}, mixed_sample={"neighbours": 5}, efficiency="learned")
    parts = ("px", "py", "pz")
    vectors = {
        f"v{n}": {key: f"v{n}_{key}" for key in parts} | {"mass": mass}
        for n, mass in enumerate(("mu+", "mu-", "K+", "pi-"), 1)
    }
    narrow = [{"daughters": [1, 2], "mass": "J/psi"}]
    file["samples"]["own"] = {
        "file": "own.parquet",
        "vectors": vectors,
        "decay": {"daughters": list(vectors), "parent": "B0", "narrow": narrow},
        "define": {"chi": "plane_angle(v1, v2, v3, v4)", "c": "cos_helicity(v3, v3 + v4, v1)"},
        "cuts": {"veto": "not 1.2 < m34 < 1.3", "plane": "abs(phi_1_2_3_4) < 3"},
    }
    file["models"]["learned"] = {"type": "learned", "over": "a", "sample": "own"}
    file["fits"]["fit"]["plots"] = {"p": {"of": ["m34", "cos_3_34"]}}
    return file


def coherent():
    second = {"amplitude": "d0", "of": ["u12", "u13"], "efficiency": "map"}
    cartesian = {f"{x}_{sign}": free(0.05) for x in "xy" for sign in ("minus", "plus")}
    tags = {
        "even": {"even_fraction": 1},
        "kpi": {"r": 0.06, "delta": "190 * deg", "coherence": 1, "flavour": "f"},
        "double": second,
    }
    models = {n: {"type": "correlated", "amplitude": "d0", "tag": tag} for n, tag in tags.items()}
    models |= {
        "d0": kspipi(True) | {"strong_phases": {"bins": 2}},
        "map": {"type": "expression", "of": ["s12", "s13"], "formula": "1 + 0.1 * s12 * s13"},
        "a": MODELS["from_b"] | {"production_asymmetry": 0.01},
        "xy": {"type": "superposition", "amplitude": "d0", "charge": "q", **cartesian},
    }
    file = fitted(models, contours={"c": {"of": ["a.gamma", "a.r_b"], "levels": [0.9]}})
    for name in (*tags, "xy"):
        file["samples"][f"{name}_data"] = generated(name, 100)
        file["fits"][f"{name}_fit"] = {"data": f"{name}_data", "model": name}
    return file


def limits():
    shape = "abs(1 / (m0**2 - m**2 - i * m0 * 0.1) + conj(exp(i * phase)))**2"
    own = {"m0": 0.5, "phase": free(1)}
    models = {
        "a": {"type": "expression", "of": "m", "formula": shape, "parameters": own},
        "peak": gaussian(0.5, "where(produced > 0, hypot(0.02, 0.01), 0.03)"),
    }
    file = fitted(models, {"ranges": {"m": [0, 1]}})
    file["samples"]["data"]["define"] = {"half": "m // 0.5 % 2"}
    parts = {"s": {"model": "peak", "yield": free(5, min=0)}, "b": {"model": "a", "yield": free(9)}}
    file["fits"]["fit"] = {"data": "data", "components": parts, "intervals": ["s.yield"]}
    scan = {"of": "peak.mean", "range": [0.4, 0.6], "points": 3, "toys": 200}
    return file | {
        "parameters": {"produced": "1e6 +- 1e4"},
        "measurements": {"br": "fit.s.yield / produced", "twice": "2 * br"},
        "limits": {
            "cls": {"fit": "fit", "of": "br", "level": 0.95, "toys": 200, "scan": scan},
            "unified": {"fit": "fit", "of": "s.yield", "method": "feldman_cousins"},
            "flat": {"fit": "fit", "of": "br", "method": "bayesian"},
        },
        "systematics": {"r": {"vary": [{"models.peak.mean": 0.51}]}},
    }


def seeds():
    """The files, by name."""
    tagged = {
        "clock": resolution("t_err", core=CLOCK, tail={"sigma": 1, "fraction": free(0.1)}),
        "os": tagger(mistag="eta", **CALIBRATION),
        "ss": tagger("tag2", mistag=0.2),
        "acceptance": spline([0.5, free(0.8), 1, 1, 1], [-1, 2, 9]),
    }
    mixing = {"delta_m": free(1), "delta_gamma": 0.1, "tags": ["os", "ss"], "resolution": "clock"}
    eigenstate = {"s": free(0.5), "c": free(0), "a_delta_gamma": 0.1, "two_sided": True}
    specific = {"final_flavour": "f", "production_asymmetry": 0.01, "q_over_p": {"magnitude": 1.01}}
    charm = {"x": free(0.004), "y": 0.006, "q_over_p": polar(1, free(0)), "tags": ["pion"]}
    fraction = {"l": {"fit": "fit", "of": "a.delta.fraction"}}
    spin_one = {"kstar": {"resonance": "K*(892)+", "pair": [1, 3], **ONE}}
    spin_one["other"] = {"resonance": "K*(892)-", "pair": [2, 3], **floating(1, 0)}
    return {
        "baryon": fitted({"a": lambda_c(polarisation={"x": 0.1, "y": 0, "z": free(0.5)})})
        | {"limits": fraction},
        "transverse": fitted(
            {"a": cascade("J/psi -> K+ K- pi0", spin_one, polarisation="transverse")}
        ),
        "own particles": fitted({"a": own_particles()}),
        "both charges": both_charges(),
        "vectors": from_vectors(),
        "eigenstate": timed(decay(**mixing | eigenstate), tagged, efficiency="acceptance"),
        "lambda": timed(decay(**mixing | {"lambda": polar(free(1), free(0.7))}), tagged),
        "specific": timed(decay(**mixing | specific), tagged),
        "charm": fitted(
            {"a": decay(amplitude="d0", **charm), "d0": kspipi(), "pion": tagger()},
            {"ranges": {"t": [0, 9]}},
        ),
        "coherent": coherent(),
        "limits": limits(),
    }

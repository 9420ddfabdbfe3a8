"""Models of decay times, tags and coherent states that several tests use."""

import json
from functools import cache

import numpy as np
from helpers import PI, SHARED, constant, dalitz, fit_problem, free, generated, read, term, write

TIME = SHARED / "time"
KS, D0 = 0.497611, 1.86483
BS_KNOTS = [0.3, 0.6, 1, 1.5, 2.5, 5, 12]
BS_SPLINE = [0.25, 0.4, 0.65, 0.85, 0.97, 1, 0.97, 0.9, 0.85]


@cache
def reference(name):
    return json.loads((TIME / f"{name}.json").read_text("utf-8"))


def kspipi(floating=False, **terms):
    """A small model of D0 -> K_S pi+ pi-, with a favoured and a suppressed K*."""
    value = free if floating else float
    usual = {
        "rho": term((2, 3), 1, 0.775, 0.15, 2.0),
        "kstar": term((1, 3), 1, 0.894, 0.08, value(3.3), value(2.3)),
        "suppressed": term((1, 2), 1, 0.894, 0.08, 0.5, -0.8),
        "flat": constant(value(3.0), value(0.9)),
    }
    return dalitz("D0 -> K(S)0 pi+ pi-", (D0, KS, PI, PI), usual | terms)


def decay(**keys):
    return {"type": "decay_time", "of": "t", "lifetime": 1.5, **keys}


def tagger(decision="tag", **keys):
    return {"type": "tagger", "decision": decision, **keys}


def resolution(error=None, **gaussians):
    return {"type": "time_resolution", "gaussians": gaussians} | ({"error": error} if error else {})


def spline(coefficients=BS_SPLINE, knots=BS_KNOTS):
    return {"type": "spline", "of": "t", "knots": list(knots), "coefficients": list(coefficients)}


def polar(magnitude, phase):
    return {"magnitude": magnitude, "phase": phase}


def conditions(count=3000, seed=1, errors=(0.02, 0.08)):
    """A sample with a time error, and with the mistag rates and decisions of two taggers."""
    rng = np.random.default_rng(seed)
    columns = {"t_err": rng.uniform(*errors, count)}
    for tag, eta, share in (("tag", "eta", 0.7), ("tag2", "eta2", 0.5)):
        columns[tag] = rng.choice([-1.0, 1.0], count) * (rng.random(count) < share)
        columns[eta] = np.where(columns[tag] != 0, rng.uniform(0.08, 0.42, count), 0.5)
    return write("conditions", **columns)


def density_at(events, models, model, **fit):
    """The density of a model at some events, which are also its conditions."""
    keys = {key: fit.pop(key) for key in ("include",) if key in fit}
    fits = {"fit": {"data": "data", "model": model, **fit}}
    columns = {name: np.array(column, float) for name, column in events.items()}
    problem = fit_problem(
        samples={"data": write("points", **columns)}, models=models, fits=fits, **keys
    )
    return problem.densities[0].density(problem.data[0].columns, problem.reference_points[0])


#: The range and the models of the small analyses below.
RANGES = {"t": [-1, 9]}
MODELS = {
    "clock": resolution("t_err", core={"scale": 2}),
    "tagger": tagger(mistag="eta", p1=free(0.9)),
    "specific": decay(
        lifetime=free(1.5),
        delta_m=free(1.0),
        final_flavour="final",
        tags=["tagger"],
        resolution="clock",
    ),
    "cp": decay(delta_m=1.0, s=free(0.6), c=free(0.1), tags=["tagger"], resolution="clock"),
    "d0": kspipi(),
    "from_b": {
        "type": "superposition",
        "amplitude": "d0",
        "charge": "q",
        "r_b": free(0.3),
        "delta_b": free(2.2),
        "gamma": free(1.2),
    },
}


def timed(model, events=6000, models=None, **fit):
    data = generated(model, events, ranges=RANGES, conditions="given")
    fits = {"fit": {"data": "data", "model": model, **fit}}
    return {
        "samples": {"given": conditions(), "data": data},
        "models": MODELS | (models or {}),
        "fits": fits,
    }


def from_b(events=4000, **fit):
    fits = {"fit": {"data": "data", "model": "from_b", **fit}}
    return {"samples": {"data": generated("from_b", events)}, "models": MODELS, "fits": fits}


def events_of(run, name="data"):
    return read(run.out / f"samples/{name}.parquet")

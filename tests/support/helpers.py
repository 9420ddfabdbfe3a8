"""Pieces of analyses that many tests share, and ways to reach inside a fit."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from zemach.config.loading import document_of
from zemach.core.progress import Progress
from zemach.fits.problem import FitProblem
from zemach.inference.coordinates import Coordinates
from zemach.workflow.plan import Plan
from zemach.workflow.runner import Runner

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(
    not (SHARED / "data").is_dir(), reason="the reference data in ../shared/ are not here"
)
needs_pythia = pytest.mark.skipif(not find_spec("pythia8mc"), reason="Pythia is not installed")

PI, PI0, K, D = 0.13957039, 0.1349768, 0.493677, 1.86966


def free(start, **limits):
    return {"start": start, **limits}


def term(pair, spin, mass, width, magnitude=1.0, phase=0.0, **more):
    shape = {"pair": list(pair), "spin": spin, "mass": mass, "width": width}
    return {**shape, "magnitude": magnitude, "phase": phase, **more}


def constant(magnitude=1.0, phase=0.0):
    return {"lineshape": "constant", "magnitude": magnitude, "phase": phase}


def dalitz(decay, masses, terms, **more):
    return {"type": "dalitz", "decay": decay, "masses": list(masses), "terms": terms, **more}


def kkpi(**terms):
    """Three different daughters, and a narrow φ."""
    terms = {
        "kstar": term((2, 3), 1, 0.896, 0.047),
        "phi": term((1, 2), 1, 1.0195, 0.00425, free(1.1), free(0.4)),
        "flat": constant(free(3.0), free(1.0)),
    } | terms
    return dalitz("D+ -> K+ K- pi+", (D, K, K, PI), terms)


def kpipi(**terms):
    """Two identical daughters."""
    terms = {
        "kstar": term((1, 2), 1, 0.896, 0.047),
        "scalar": term((1, 2), 0, 1.43, 0.2, free(1.5), free(0.9)),
        "flat": constant(free(4.0), free(-0.4)),
    } | terms
    return dalitz("D+ -> K- pi+ pi+", (D, K, PI, PI), terms)


def flat_like(model):
    return model | {"terms": {"one": constant()}}


def gaussian(mean, sigma, of="m"):
    return {"type": "gaussian", "of": of, "mean": mean, "sigma": sigma}


def exponential(slope, of="m"):
    return {"type": "exponential", "of": of, "slope": slope}


def generated(model, events, **more):
    return {"generate": {"model": model, "events": events, **more}}


def write(name, **columns):
    """A Parquet file in the working folder, as a sample's entry."""
    pq.write_table(pa.table(columns), f"{name}.parquet")
    return {"file": f"{name}.parquet"}


def read(path):
    table = pq.read_table(path)
    return {name: table[name].to_numpy() for name in table.column_names}


def peak_on_slope(seed=1, signal=3000, background=2000):
    """Masses in [1.8, 1.95], made without the package: mean 1.87, sigma 0.008, slope -8."""
    rng = np.random.default_rng(seed)
    tail = 1.8 - np.log1p(-rng.random(background) * -np.expm1(-8 * 0.15)) / 8
    return np.concatenate([rng.normal(1.87, 0.008, signal), tail])


def mass_fit(masses=None, **fit):
    """The sections of an extended fit of those masses."""
    components = {
        "signal": {"model": "peak", "yield": free(2000)},
        "background": {"model": "slope", "yield": free(3000)},
    }
    return {
        "samples": {"data": write("masses", m=peak_on_slope() if masses is None else masses)},
        "models": {"peak": gaussian(free(1.868), free(0.01)), "slope": exponential(free(-3))},
        "fits": {
            "mass": {"data": "data", "ranges": {"m": [1.8, 1.95]}, "components": components} | fit
        },
    }


def fit_problem(fit="fit", **sections):
    """A fit made ready, once all that it needs has run."""
    plan = Plan(document_of({"zemach": 1, **sections}))
    plan.complete()
    runner = Runner(plan, None, Progress())
    for name in plan.selected([f"fits.{fit}"])[:-1]:
        runner.run(name)
    step = runner.bound(f"fits.{fit}")
    return FitProblem(step.fit, step.events(runner))


def assert_derivatives(likelihood, cartesian=False, tolerance=1e-6):
    """The gradient and the Hessian at the start, against finite differences."""
    box = Coordinates(likelihood.parameter_set, likelihood.parameter_set.polar_pairs() * cartesian)
    x = box.inward(likelihood.parameter_set.start().values)
    here = likelihood(box.point(x))
    assert likelihood(box.plain_point(x)).value == pytest.approx(here.value, abs=1e-8)
    value, gradient = likelihood.sloped(box.point(x))
    np.testing.assert_allclose([value, *gradient], [here.value, *here.gradient], 1e-9, 1e-7)
    scale = np.sqrt(np.maximum(np.abs(here.hessian.diagonal()), 1))
    for axis, step in enumerate(np.diag(1e-5 / scale)):
        up, down = likelihood(box.point(x + step)), likelihood(box.point(x - step))
        slope, curvature = (up.value - down.value) / 2e-5, (up.gradient - down.gradient) / 2e-5
        assert here.gradient[axis] / scale[axis] == pytest.approx(slope, tolerance, tolerance)
        found = here.hessian[axis] / scale[axis] / scale
        np.testing.assert_allclose(found, curvature / scale, tolerance, tolerance)


def pull(result, truth):
    return (result.value - truth) / result.stat


def command(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "zemach", *map(str, arguments)],
        capture_output=True,
        text=True,
        **options,
    )

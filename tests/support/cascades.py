"""Cascades that several tests share, and ways to evaluate one at given momenta."""

import json

import numpy as np
from helpers import SHARED, free

from zemach.config.loading import document_of
from zemach.parameters.scope import Scope
from zemach.pdfs.base import Binder, Placement
from zemach.phasespace.nbody.domain import random_points
from zemach.samples.access import SampleReader
from zemach.workflow.context.models import StepContext
from zemach.workflow.context.planned import PlannedStep
from zemach.workflow.plan import Plan

SPIN = SHARED / "spin"
#: Few points make the integrals quick, and are enough for a few thousand events.
QUICK = 2**14
ONE = {"magnitude": 1, "phase": 0}


def shared(path):
    return json.loads((SPIN / path).read_text(encoding="utf-8"))


def floating(magnitude, phase):
    return {"magnitude": free(magnitude), "phase": free(phase)}


def cascade(decay, terms, states=None, **keys):
    return {
        "type": "cascade",
        "decay": decay,
        "states": states or {},
        "terms": terms,
        "points": QUICK,
        **keys,
    }


def flat_like(model):
    """Phase space, for the decay of this model."""
    kept = {key: value for key, value in model.items() if key != "polarisation"}
    return kept | {"terms": {"one": {"lineshape": "constant", **ONE}}}


def lambda_c(**keys):
    """Three topologies, a proton to align, and a weak decay."""
    terms = {
        "kstar": {
            "resonance": "K*(892)0",
            "pair": [3, 2],
            "couplings": {
                "down": {"helicity": [0, "-1/2"], **ONE},
                "plus": {"helicity": [1, "1/2"], **floating(0.8, 1.0)},
            },
        },
        "delta": {
            "resonance": "Delta(1232)++",
            "couplings": {
                "up": {"helicity": [0.5, 0], **floating(6.0, -0.7)},
                "down": {"helicity": [-0.5, 0], **floating(3.0, 2.0)},
            },
        },
        "broad": {
            "resonance": "Lambda(1600)",
            "couplings": {"s": {"l": 0, **floating(2.0, 0.4)}, "p": {"l": 1, **floating(2.0, 2.4)}},
        },
    }
    return cascade("Lambda_c+ -> p K- pi+", terms, radius=1.5, **keys)


def k3pi(**keys):
    """Two identical pions, a state that others share, and a state with two couplings."""
    states = {
        "kstar": {"resonance": "K*(892)0", "into": [1, 2]},
        "rho": {"resonance": "rho(770)0", "into": [3, 4]},
        "a1": {
            "resonance": "a1(1260)+",
            "lineshape": "fixed_width",
            "into": ["rho", 2],
            "couplings": {"s": {"l": 0, **ONE}, "d": {"l": 2, **floating(4.0, 0.6)}},
        },
    }
    waves = {"s": {"l": 0, **floating(0.15, 1.0)}, "p": {"l": 1, **floating(0.5, -2.0)}}
    terms = {
        "a1_k": {"into": ["a1", 1], **ONE},
        "vv": {"into": ["kstar", "rho"], "couplings": waves},
    }
    return cascade("D0 -> K- pi+ pi+ pi-", terms, states, **keys)


def jpsi_kstar(**keys):
    """A narrow state, and leptons."""
    states = {
        "jpsi": {
            "resonance": "J/psi",
            "lineshape": "narrow",
            "into": [1, 2],
            "couplings": "leptons",
        },
        "kstar": {"resonance": "K*(892)0", "into": [3, 4]},
    }
    couplings = {
        "zero": {"helicity": [0, 0], **ONE},
        "plus": {"helicity": [1, 1], **floating(0.4, 1.2)},
        "minus": {"helicity": [-1, -1], **floating(0.7, 2.5)},
    }
    terms = {"vv": {"into": ["jpsi", "kstar"], "couplings": couplings}}
    return cascade("B0 -> mu+ mu- K+ pi-", terms, states, radius=3, **keys)


def placed(model, cp_sign=0, **sections):
    """The model's factor, and its start values."""
    models = sections.pop("models", {}) | {"model": model}
    plan = Plan(document_of({"zemach": 1, "models": models, **sections}))
    context = StepContext(plan, PlannedStep(""))
    scope = Scope(context, cp_sign=cp_sign)
    bound, start = Binder(context, scope).model("model", ()), scope.parameter_set.start()
    return bound.placed(
        Placement(bound.phase_space.domain(), [start], SampleReader(None, None))
    ), start


def as_columns(momenta):
    """Columns from momenta of shape (events, daughters, 4)."""
    parts = enumerate(("e", "px", "py", "pz"))
    own = np.asarray(momenta, float)
    return {f"p{n + 1}_{key}": own[:, n, i] for i, key in parts for n in range(own.shape[1])}


def as_momenta(columns):
    count = sum(name.endswith("_px") for name in columns)
    each = [[columns[f"p{n + 1}_{k}"] for k in ("e", "px", "py", "pz")] for n in range(count)]
    return np.transpose(each, (2, 0, 1))


def invariants(momenta):
    """The columns of a Dalitz plot, from momenta of shape (events, 3, 4)."""
    return {
        f"s{a + 1}{b + 1}": (momenta[:, a] + momenta[:, b]) ** 2 @ [1, -1, -1, -1]
        for a, b in ((0, 1), (0, 2), (1, 2))
    }


def intensity(model, momenta, **keys):
    """The intensity before normalisation, at momenta in any frame."""
    factor, start = placed(model, **keys)
    return factor.values(factor.model.phase_space.completed(as_columns(momenta)), start)


def some_momenta(model, count=40):
    return as_momenta(random_points(placed(model)[0].model.geometry, count).columns)


def of_trees(reference, **keys):
    """A cascade from a model in the JSON trees of ../shared/spin/, with its couplings fixed."""
    states = {}

    def entry(tree, top):
        couplings = {}
        for orbital, spin, real, imag in tree.get("ls", ()):
            couplings[f"w{len(couplings)}"] = {"l": orbital, "s": spin, "real": real, "imag": imag}
        for a, b, real, imag in tree.get("helicity", ()):
            wave = {"helicity": [a, b], "barrier": tree["l"]}
            couplings[f"w{len(couplings)}"] = wave | {"real": real, "imag": imag}
        own = {"into": list(map(branch, tree["to"])), "couplings": couplings}
        shape = {key: tree[key] for key in ("spin", "mass", "width") if key in tree}
        return own if top else own | shape | {"lineshape": tree["line"]}

    def branch(tree):
        if isinstance(tree, int):
            return tree
        own = entry(tree, False)
        label = next((n for n, each in states.items() if each == own), f"r{len(states)}")
        states[label] = own
        return label

    terms = {name: entry(tree, True) for name, tree in reference["chains"].items()}
    everyone = [reference["parent"], *reference["daughters"]]
    decay = f"{everyone[0]['name']} -> {' '.join(each['name'] for each in everyone[1:])}"
    given = {
        f"{key}{'es' if key == 'mass' else 's'}": [x[key] for x in everyone]
        for key in ("mass", "spin")
    }
    given |= {"polarisation": reference["density"]} if "density" in reference else {}
    radii = dict.fromkeys(("radius", "parent_radius"), reference["radius"])
    return cascade(decay, terms, states, **given | radii | keys)

"""Whole events for tests: the reference files, and small ones made without the package."""

import awkward as ak
import numpy as np
import uproot
from helpers import PI, PI0, SHARED, D, K

PSI = {"mass": 3.773}
UPSILON = {"mass": 10.5794, "momentum": [0, 0, 3.0127]}


def reference(name, detector="perfect", **more):
    beam = PSI if name.startswith("psi") else UPSILON
    return {
        "file": str(SHARED / f"data/events/{name}.root"),
        "beam": beam,
        "detector": detector,
    } | more


def records(name, count=None):
    """Each event as a list of particles."""
    arrays = uproot.open(SHARED / f"data/events/{name}.root")["events"].arrays(entry_stop=count)
    keys = [key for key in arrays.fields if key.startswith("particle_")]
    return ak.zip({key.removeprefix("particle_"): arrays[key] for key in keys}).tolist()


def _two_body(rng, parent, m1, m2):
    mass = np.sqrt(parent[0] ** 2 - parent[1:] @ parent[1:])
    size = np.sqrt((mass**2 - (m1 + m2) ** 2) * (mass**2 - (m1 - m2) ** 2)) / (2 * mass)
    p = rng.normal(size=3)
    p *= size / np.linalg.norm(p)
    energy, along = np.hypot(size, m1), p @ parent[1:]
    first = np.array(
        [
            (energy * parent[0] + along) / mass,
            *(p + parent[1:] * (energy + along / (parent[0] + mass)) / mass),
        ]
    )
    return first, parent - first


#: D+ -> K*bar0 (K- pi+) pi+ against D- -> K_S (pi+ pi-) rho- (pi- pi0): code, mass, cτ, daughters.
_PHOTON = (22, 0, 0, [])
_CHAIN = (
    (30443, 3.773, 0),
    [
        (411, D, 0.31, [(-313, 0.896, 0, [(-321, K, 0, []), (211, PI, 0, [])]), (211, PI, 0, [])]),
        (
            -411,
            D,
            0.31,
            [
                (310, 0.497611, 26.8, [(211, PI, 0, []), (-211, PI, 0, [])]),
                (-213, 0.775, 0, [(-211, PI, 0, []), (111, PI0, 0, [_PHOTON, _PHOTON])]),
            ],
        ),
    ],
)


def made_events(count, seed=1):
    rng, events = np.random.default_rng(seed), []

    def add(rows, stage, p4, mother, place):
        code, mass, life, daughters = stage
        charge = np.sign(code) * (abs(code) in (211, 321, 411, 213))
        keys = ("pdg", "mother", "stable", "charge", "e", "px", "py", "pz", "vx", "vy", "vz")
        rows.append(
            dict(zip(keys, (code, mother, not daughters, int(charge), *p4, *place), strict=True))
        )
        own = len(rows) - 1
        if daughters:
            end = place + rng.exponential(life) * p4[1:] / mass
            for each, p in zip(
                daughters, _two_body(rng, p4, *(d[1] for d in daughters)), strict=True
            ):
                add(rows, each, p, own, end)

    for _ in range(count):
        events.append([])
        add(events[-1], (*_CHAIN[0], _CHAIN[1]), np.array([3.773, 0, 0, 0]), -1, np.zeros(3))
    whole = ak.Array(events)
    return {f"particle_{key}": whole[key] for key in whole.fields}


def saved(name, columns, **more):
    ak.to_parquet(ak.Array(columns), f"{name}.parquet", row_group_size=700, extensionarray=False)
    return {"file": f"{name}.parquet", "beam": PSI} | more


FINALS = {
    "pion": {"particle": "pi+", "cuts": {"identified": "ll_pi > ll_k"}},
    "kaon": {"particle": "K+", "cuts": {"identified": "ll_k > ll_pi"}},
    "photon": {"particle": "gamma"},
}


def sample(candidates, columns=(), events="all", **more):
    """The columns are saved under their names, with '_' for '.' and one more in front."""
    define = {"_" + name.replace(".", "_"): name for name in columns} | more.pop("define", {})
    return {"events": events, "candidates": candidates, "define": define} | more

"""The names of a candidate's variables, and the formulas of its kinematic ones."""

from collections.abc import Callable

import numpy as np

from zemach.core.arrays import Array
from zemach.expressions.functions import FUNCTIONS
from zemach.physics import fourvectors
from zemach.physics.eventshapes import CONES, ORDERS
from zemach.reconstruction.blocks import SHOWER, TRACK, Contents, covariances


def _root(square: Array) -> Array:
    """Return the square root, taken as negative for a negative square, as is usual for a mass."""
    return np.copysign(np.sqrt(np.abs(square)), square)


def _m_es(p4: Array, beam: Array) -> Array:
    energy = (fourvectors.mass2(beam) / 2 + fourvectors.dot3(beam, p4)) / beam[0]
    return _root(energy**2 - fourvectors.dot3(p4, p4))


def _mbc(p4: Array, beam: Array) -> Array:
    central = fourvectors.in_frame(p4, beam)
    return _root(fourvectors.mass2(beam) / 4 - fourvectors.dot3(central, central))


def _central_energy(p4: Array, beam: Array) -> Array:
    return (p4[0] * beam[0] - fourvectors.dot3(p4, beam)) / fourvectors.mass(beam)


def _plain(name: str) -> Callable[[Array, Array], Array]:
    return lambda p4, _: FUNCTIONS[name].compute(p4)


def _central(name: str) -> Callable[[Array, Array], Array]:
    return lambda p4, beam: FUNCTIONS[name].compute(fourvectors.in_frame(p4, beam))


#: Functions of the four-momenta of the candidates, (4, candidates), and of the beams, (4, 1).
KINEMATIC: dict[str, Callable[[Array, Array], Array]] = {
    **{n: _plain(n) for n in ("mass", "energy", "p", "pt", "px", "py", "pz", "cos_theta", "phi")},
    **{f"{name}_cms": _central(name) for name in ("p", "cos_theta")},
    "theta": lambda p4, _: np.arctan2(fourvectors.transverse(p4), p4[3]),
    "energy_cms": _central_energy,
    "delta_e": lambda p4, beam: _central_energy(p4, beam) - fourvectors.mass(beam) / 2,
    "mbc": _mbc,
    "m_es": _m_es,
    "recoil_mass": lambda p4, beam: fourvectors.mass(beam - p4),
}
TRUTH = ("matched", "truth", "truth_pdg", "radiated", "crossfeed")
IMPACT = ("dr", "dz")
FIT_QUALITY = ("chi2", "ndf", "probability", "converged")
VERTEX = ("x", "y", "z", "flight")
#: The endings of the variables that a kinematic fit has only if it computes its covariance.
UNCERTAIN = ("_error", "_pull", "_significance")

SUMS = ("rest", "rest.tracks", "rest.showers", "rest.charge", "rest.shower_energy")
THRUST = ("thrust", "rest.thrust", "cos_thrust", "cos_thrust_z")
MOMENTS = (*(f"r{n}" for n in ORDERS[1:]), "sphericity", "aplanarity")
CLEO = tuple(f"cone{index}" for index in range(1, CONES + 1))
KSFW = (
    *(f"hso{kind}{n}" for kind in range(3) for n in ORDERS if kind == 0 or n % 2 == 0),
    *(f"hoo{n}" for n in ORDERS),
    *("missing_mass2", "transverse_energy"),
)
REST_VERTEX = tuple(f"rest.{k}" for k in (*"xyz", "x_error", "y_error", "z_error", "chi2", "ndf"))
OF_REST = (*SUMS, *THRUST, *MOMENTS, *CLEO, *KSFW, *REST_VERTEX)


def own(kind: str, contents: Contents, rest: bool) -> list[str]:
    """Return the names of a candidate's variables, apart from those of its daughters and fits.

    `kind` is "track", "shower" or "parent", and `rest` tells whether it has a rest of the event.
    """
    names = ["p4", "beam", "charge", "flavour", "mode", "event", *KINEMATIC]
    names += [f"event.{name}" for name in contents.columns["event"]]
    names += TRUTH if contents.truth else ()
    tracks = set(contents.columns["track"])
    if rest:
        fitted = {*TRACK, *covariances(6)} <= tracks
        names += [name for name in OF_REST if fitted or name not in REST_VERTEX]
    if kind == "parent":
        return names
    names += [name for name in contents.columns[kind] if name != "truth"]
    if kind == "shower":
        return [*names, "track_angle"]
    return [*names, *IMPACT] if set(TRACK) <= tracks else names


def fitted(kind: str, vertex: bool) -> list[str]:
    """Return the names of a kinematic fit's variables for one particle, except its `p4`."""
    names = [f"{name}_error" for name in ("energy", *TRACK[:3])]
    if kind != "parent":
        return [*names, *(f"{n}_pull" for n in (SHOWER if kind == "shower" else TRACK[:3]))]
    names += ["mass", "mass_error"]
    if vertex:
        names += [*VERTEX, *(f"{name}_error" for name in VERTEX), "flight_significance"]
    return names


def why_not(name: str, contents: Contents) -> str:
    """Return a hint on why these candidates lack a built-in variable, or an empty string."""
    if name in OF_REST:
        return " It needs the rest of the event: give the list 'rest: [TRACKS, SHOWERS]'."
    if name.rpartition(".")[2] in TRUTH and not contents.truth:
        return f" It needs generated particles, and links to them, which {contents.label} lacks."
    return ""

"""An amplitude that violates CP, and the sections of a fit of both its charges."""

from helpers import free, generated, kkpi, term

CHARGES = {
    "plus": {"from": "data", "cuts": {"charge": "flavour > 0"}},
    "minus": {"from": "data", "cuts": {"charge": "flavour < 0"}},
}


CATEGORIES = {"plus": "plus", "minus": {"data": "minus", "conjugate": "plus"}}


def violating(form="cartesian"):
    phi = {"pair": [1, 2], "spin": 1, "mass": 1.0195, "width": 0.00425}
    if form == "cartesian":
        phi |= {
            "real": free(1.0),
            "imag": free(0.4),
            "delta_real": free(0.15),
            "delta_imag": free(-0.1),
        }
    else:
        phi |= {
            "magnitude": free(1.1),
            "phase": free(0.4),
            "delta_magnitude": free(0.15),
            "delta_phase": free(0.2),
        }
    return kkpi(phi=phi, kstar=term((2, 3), 1, 0.896, 0.047, delta_magnitude=free(-0.05)))


def sections(model, events=20_000, **fit):
    return {
        "models": {"a": model},
        "samples": {"data": generated("a", events, both_charges=True), **CHARGES},
        "fits": {"fit": {"categories": CATEGORIES, "model": "a"} | fit},
    }

"""Adds the beams' energy spread to generated events that were made without it."""

import numpy as np

from zemach.core.arrays import Array
from zemach.physics import fourvectors
from zemach.physics.kinematic_fit import Beam
from zemach.reconstruction.blocks import Block
from zemach.reconstruction.signal import boosted
from zemach.reconstruction.truth import generations

_MOMENTA, _PLACES = ("e", "px", "py", "pz"), ("vx", "vy", "vz")
_SAME = 1e-4  # GeV


def with_spread(block: Block, beam: Beam, rng: np.random.Generator) -> Block:
    """Return the block with the beams' energy spread added to its generated particles.

    Only events that start with two mesons and have exactly the beams' √s are changed. Each meson
    gets another momentum, and all of its descendants are boosted with it.
    """
    own, frame = block["particle"], beam.p4[:, None]
    mother, event, count = own["mother"], own["event"], len(own["event"])
    p4, places = (np.array([own[key] for key in keys]) for keys in (_MOMENTA, _PLACES))
    exact = (mother < 0) & (np.abs(fourvectors.mass(p4) - fourvectors.mass(frame)) < _SAME)
    paired = exact & (np.bincount(mother + 1, minlength=count + 1)[1:] == 2)
    is_meson = (mother >= 0) & paired[mother] & (np.abs(own["pdg"]) > 400)
    mesons = np.full(count, -1)
    for rows, above in generations(mother, np.arange(count)):
        mesons[rows[is_meson[above]]] = above[is_meson[above]]
    rows = np.flatnonzero(mesons >= 0)
    before = p4[:, mesons[rows]]
    central, mass = fourvectors.in_frame(before, frame), fourvectors.mass(before)
    energy = central[0] + rng.normal(0, beam.spread / 2, block.count)[event[rows]]
    energy = np.where(energy > mass, energy, central[0])
    size = np.sqrt(np.maximum(energy**2 - mass**2, 0)) / fourvectors.momentum(central)
    inside = fourvectors.in_frame(fourvectors.in_frame(p4[:, rows], frame), central)
    p4[:, rows] = boosted(boosted(inside, np.vstack([energy, central[1:] * size])), frame)
    # Each particle flies as far as it did, in its new direction.
    flown = (
        np.linalg.norm(places - places[:, mother], axis=0) * (mesons[mother] >= 0) * (mother >= 0)
    )
    turn: Array = flown * p4[1:, mother] / np.maximum(fourvectors.momentum(p4)[mother], 1e-300)
    turn = np.where(flown > 0, turn - (places - places[:, mother]), 0)
    for rows, above in generations(mother, np.arange(count)):
        places[:, rows] += turn[:, above]
    moved = dict(zip((*_MOMENTA, *_PLACES), (*p4, *places), strict=True))
    return Block(block.first, block.count, block.columns | {"particle": own | moved})

"""Four-vectors as arrays of shape (4, events), in the order E, px, py, pz."""

import numpy as np

from zemach.core.arrays import Array


def dot3(a: Array, b: Array) -> Array:
    return a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


def mass2(v: Array) -> Array:
    return v[0] * v[0] - dot3(v, v)


def mass(v: Array) -> Array:
    """Negative for a spacelike vector, as in ROOT."""
    square = mass2(v)
    return np.copysign(np.sqrt(np.abs(square)), square)


def with_mass(v: Array, m: Array | float) -> Array:
    """The same momentum, taken for another particle's."""
    return np.vstack([np.sqrt(dot3(v, v) + m * m), v[1:]])


def momentum(v: Array) -> Array:
    return np.sqrt(dot3(v, v))


def transverse(v: Array) -> Array:
    return np.hypot(v[1], v[2])


def opening_angle(a: Array, b: Array) -> Array:
    return np.arctan2(np.linalg.norm(np.cross(a[1:], b[1:], axis=0), axis=0), dot3(a, b))


def in_frame(v: Array, frame: Array) -> Array:
    """Boosted, without rotation, to where `frame` is at rest."""
    m = mass(frame)
    energy = (v[0] * frame[0] - dot3(v, frame)) / m
    return np.vstack([energy, v[1:] - frame[1:] * (v[0] + energy) / (frame[0] + m)])


def cos_helicity(daughter: Array, resonance: Array, parent: Array) -> Array:
    """In the resonance's frame: between the daughter and the direction opposite to the parent."""
    a, b = in_frame(daughter, resonance), in_frame(parent, resonance)
    return np.clip(-dot3(a, b) / (momentum(a) * momentum(b)), -1, 1)


def plane_angle(a: Array, b: Array, c: Array, d: Array) -> Array:
    """From the plane (a b) to the plane (c d), in (-pi, pi], in the frame of all four.

    It is the azimuth of c, counted from that of a, about the direction of a + b.
    """
    whole = a + b + c + d
    one, axis, other = (in_frame(v, whole)[1:] for v in (a, a + b, c))
    axis = axis / np.linalg.norm(axis, axis=0)
    across = np.cross(axis, one, axis=0)
    along = np.cross(across, axis, axis=0)
    return np.arctan2((across * other).sum(axis=0), (along * other).sum(axis=0))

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


def momentum(v: Array) -> Array:
    return np.sqrt(dot3(v, v))


def transverse(v: Array) -> Array:
    return np.hypot(v[1], v[2])


def opening_angle(a: Array, b: Array) -> Array:
    return np.arctan2(np.linalg.norm(np.cross(a[1:], b[1:], axis=0), axis=0), dot3(a, b))

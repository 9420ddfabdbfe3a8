"""Four-vectors as arrays of shape (4, events), in the order E, px, py, pz."""

import numpy as np

from zemach.core.arrays import Array


def dot3(a: Array, b: Array) -> Array:
    """Return the scalar product of the spatial parts of two four-vectors."""
    return a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


def mass2(v: Array) -> Array:
    """Return the squared invariant mass, E² - p²."""
    return v[0] * v[0] - dot3(v, v)


def mass(v: Array) -> Array:
    """Return the invariant mass. It is negative for a spacelike vector, as in ROOT."""
    square = mass2(v)
    return np.copysign(np.sqrt(np.abs(square)), square)


def with_mass(v: Array, m: Array | float) -> Array:
    """Return the four-vector with the same momentum, and the energy of a particle of mass m."""
    return np.vstack([np.sqrt(dot3(v, v) + m * m), v[1:]])


def momentum(v: Array) -> Array:
    """Return the magnitude of the three-momentum."""
    return np.sqrt(dot3(v, v))


def transverse(v: Array) -> Array:
    """Return the momentum transverse to the z axis."""
    return np.hypot(v[1], v[2])


def opening_angle(a: Array, b: Array) -> Array:
    """Return the angle between two momenta, in radians from 0 to π."""
    return np.arctan2(np.linalg.norm(np.cross(a[1:], b[1:], axis=0), axis=0), dot3(a, b))


def in_frame(v: Array, frame: Array) -> Array:
    """Return v boosted, without rotation, to the rest frame of `frame`."""
    m = mass(frame)
    energy = (v[0] * frame[0] - dot3(v, frame)) / m
    return np.vstack([energy, v[1:] - frame[1:] * (v[0] + energy) / (frame[0] + m)])


def from_frame(v: Array, frame: Array) -> Array:
    """Return v, which is given in the rest frame of `frame`, in the frame where that moves."""
    return in_frame(v, np.vstack([frame[0], -frame[1:]]))


def cos_helicity(daughter: Array, resonance: Array, parent: Array) -> Array:
    """Return the cosine of the helicity angle.

    That is the angle, in the resonance's frame, between the daughter and the direction opposite to
    the parent.
    """
    a, b = in_frame(daughter, resonance), in_frame(parent, resonance)
    return np.clip(-dot3(a, b) / (momentum(a) * momentum(b)), -1, 1)


def plane_angle(a: Array, b: Array, c: Array, d: Array) -> Array:
    """Return the angle from the plane (a b) to the plane (c d) in the rest frame of all four.

    It is the azimuth of c, counted from that of a, about the direction of a + b, in (-π, π].
    """
    whole = a + b + c + d
    one, axis, other = (in_frame(v, whole)[1:] for v in (a, a + b, c))
    axis = axis / np.linalg.norm(axis, axis=0)
    across = np.cross(axis, one, axis=0)
    along = np.cross(across, axis, axis=0)
    return np.arctan2((across * other).sum(axis=0), (along * other).sum(axis=0))

"""The helicity frames of a tree of two-body decays, and the Wigner rotations between trees.

In a decay to a and b, with a along (θ, φ), the frame of a is reached by R(φ, θ) and a boost along
z. That of b has a half turn about y between the two (Jacob and Wick, Ann. Phys. 7 (1959) 404).
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from zemach.core.arrays import Array
from zemach.physics.spin import SpinRotation

#: The numbers of some daughters, in rising order.
Subset: TypeAlias = tuple[int, ...]
#: E, px, py and pz in GeV, each as (events,).
Momentum: TypeAlias = tuple[Array, Array, Array, Array]
#: A 2 × 2 matrix for each event, row by row.
_Matrix: TypeAlias = tuple[Array, Array, Array, Array]
_TINY = 1e-300


def _total(momenta: list[Momentum]) -> Momentum:
    e, x, y, z = (sum(parts[1:], parts[0]) for parts in zip(*momenta, strict=True))
    return e, x, y, z


class _Direction:
    """The polar angle and the azimuth of a momentum. Along z the azimuth is 0."""

    def __init__(self, momentum: Momentum) -> None:
        _, x, y, z = momentum
        across2 = x * x + y * y
        across, self.size = np.sqrt(across2), np.sqrt(across2 + z * z)
        self.cos_phi, self.sin_phi = (
            np.where(across > 0, x / (across + _TINY), 1),
            y / (across + _TINY),
        )
        self.cos_theta = np.where(self.size > 0, z / (self.size + _TINY), 1)
        self.sin_theta = across / (self.size + _TINY)

    @cached_property
    def rotation(self) -> SpinRotation:
        """R_z(φ) R_y(θ). Its sign is arbitrary, and cancels between a vertex and its daughters."""
        cos, sin = _halved(self.cos_theta, self.sin_theta)
        v = np.empty(len(cos), complex)
        v.real, v.imag = _halved(self.cos_phi, self.sin_phi)
        return SpinRotation(cos, sin, v.conj(), v)

    def along_z(self, momentum: Momentum) -> Momentum:
        """Return a momentum in the axes in which this direction is z."""
        e, x, y, z = momentum
        outward = self.cos_phi * x + self.sin_phi * y
        return (
            e,
            self.cos_theta * outward - self.sin_theta * z,
            self.cos_phi * y - self.sin_phi * x,
            self.sin_theta * outward + self.cos_theta * z,
        )


def _halved(cos: Array, sin: Array) -> tuple[Array, Array]:
    """Return the cosine and the sine of half an angle, without a loss of digits near 0 or π."""
    large = np.sqrt(0.5 + 0.5 * np.abs(cos))
    small = sin / (2 * large)
    swapped = (large - small) * (cos < 0)  # This is much faster than a choice for each event.
    return large - swapped, small + swapped


def _stretch(energy: Array, size: Array, mass: Array | float) -> Array:
    """Return exp(rapidity / 2) of the boost from rest, or without mass from an energy of 1 GeV."""
    massless = isinstance(mass, float) and mass == 0
    return np.sqrt(energy if massless else (energy + size) / mass)


class RestFrame:
    """The frame of the parent or of a state, with the momenta of its final particles in it."""

    def __init__(
        self, momenta: Mapping[int, Momentum], origin: tuple[TwoBodyDecay, int] | None = None
    ) -> None:
        self.momenta, self._origin = momenta, origin
        self._decays: dict[Subset, TwoBodyDecay] = {}
        self._directions: dict[Subset, tuple[Momentum, _Direction]] = {}
        #: What callers have worked out in this frame, under keys of their own.
        self.known: dict[Any, Any] = {}

    @property
    def top(self) -> RestFrame:
        """The parent's frame."""
        return self._origin[0].frame.top if self._origin else self

    @cached_property
    def to_parent(self) -> _Matrix | None:
        """The Lorentz transformation from this frame to the parent's. None is the identity."""
        return self._origin[0].to_parent(self._origin[1]) if self._origin else None

    def flight(self, subset: Subset) -> tuple[Momentum, _Direction]:
        """Return the total momentum of these particles, and its direction."""
        if subset not in self._directions:
            total = _total([self.momenta[number] for number in subset])
            self._directions[subset] = total, _Direction(total)
        return self._directions[subset]

    def decay(self, first: Subset) -> TwoBodyDecay:
        """Return the decay in which these particles are the first daughter."""
        if first not in self._decays:
            self._decays[first] = TwoBodyDecay(self, first)
        return self._decays[first]

    def release(self) -> None:
        """Free the arrays now. Frames refer to each other, so they would wait for the collector."""
        for decay in self._decays.values():
            for frame in decay.frames.values():
                frame.release()
            vars(decay).clear()
        vars(self).clear()


class TwoBodyDecay:
    """One decay in a frame. Its daughters are the sides 0 and 1."""

    def __init__(self, frame: RestFrame, first: Subset) -> None:
        self.frame, self._direction = frame, frame.flight(first)[1]
        self.subsets = first, tuple(n for n in sorted(frame.momenta) if n not in first)
        self.frames: dict[int, RestFrame] = {}
        self._alignments: dict[int, SpinRotation] = {}

    @property
    def rotation(self) -> SpinRotation:
        """The rotation from the z axis to the direction of the first daughter."""
        return self._direction.rotation

    def boost(self, side: int) -> tuple[Array, Array, Array]:
        """Return a daughter's energy, momentum and mass, in GeV."""
        parts = [self.frame.momenta[number][0] for number in self.subsets[side]]
        energy, size = sum(parts[1:], parts[0]), self._direction.size
        return energy, size, np.sqrt(np.maximum((energy - size) * (energy + size), _TINY))

    def frame_of(self, side: int) -> RestFrame:
        """Return the helicity frame of a daughter that decays further."""
        if side not in self.frames:
            energy, size, mass = self.boost(side)
            gamma, speed, moved = energy / mass, size / mass, {}
            for number in self.subsets[side]:
                e, x, y, z = self._direction.along_z(self.frame.momenta[number])
                x, z = (-x, -z) if side else (x, z)
                moved[number] = gamma * e - speed * z, x, y, gamma * z - speed * e
            self.frames[side] = RestFrame(moved, (self, side))
        return self.frames[side]

    def _column(self, side: int, stretch: Array) -> tuple[Array, Array]:
        """Return a column of the rotation, times `stretch`, after the way to the parent's frame."""
        upper, lower = self.rotation.column
        upper, lower = (-lower.conj(), upper.conj()) if side else (upper, lower)
        upper, lower = upper * stretch, lower * stretch
        if (outer := self.frame.to_parent) is None:
            return upper, lower
        return outer[0] * upper + outer[1] * lower, outer[2] * upper + outer[3] * lower

    def to_parent(self, side: int) -> _Matrix:
        """Return the Lorentz transformation from a daughter's frame to the parent's."""
        stretch = _stretch(*self.boost(side))
        a, c = self._column(side, stretch)
        b, d = self._column(1 - side, (-1 if side else 1) / stretch)
        return a, b, c, d

    def alignment(self, side: int, mass: float) -> SpinRotation:
        """Return the Wigner rotation of a final particle, to its helicity in the parent's frame.

        Without mass, it is only a rotation about the particle's momentum.
        """
        if side not in self._alignments:
            momentum, direction = self.frame.top.flight(self.subsets[side])
            upper, lower = self._column(side, _stretch(*self.boost(side)[:2], mass))
            u, v = direction.rotation.column
            stretch = _stretch(momentum[0], direction.size, mass)
            self._alignments[side] = SpinRotation.with_column(
                (u.conj() * upper + v.conj() * lower) * (1 / stretch),
                (u * lower - v * upper) * (stretch if mass else 0.0),
            )
        return self._alignments[side]

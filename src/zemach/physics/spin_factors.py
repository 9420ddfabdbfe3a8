"""The spin factor of a tree of two-body decays, for every helicity of the final particles."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, reduce
from math import sqrt
from operator import add
from typing import NamedTuple, TypeAlias

import numpy as np

from zemach.core.arrays import Array, Numeric
from zemach.physics.helicity_frames import RestFrame, Subset, TwoBodyDecay
from zemach.physics.spin import Helicities, projections

#: For the spins (J, a, b) and L of each covariant vertex: the tensor divided by the LS wave with
#: its Lorentz factors. The higher spin is first.
COVARIANT: dict[tuple[float, float, float, int], complex] = {
    (0, 0, 0, 0): 1,
    (0, 1, 0, 1): 1,
    (0, 2, 0, 2): 2 / 3,
    (0, 1, 1, 0): sqrt(3),
    (0, 1, 1, 1): -1j * sqrt(2),
    (0, 1, 1, 2): sqrt(2 / 3),
    (0, 2, 1, 1): sqrt(10) / 3,
    (0, 2, 1, 2): -1j * sqrt(2 / 3),
    (1, 0, 0, 1): 1,
    (1, 1, 0, 0): sqrt(3),
    (1, 1, 0, 1): 1j * sqrt(2),
    (1, 1, 0, 2): sqrt(2 / 3),
    (1, 2, 0, 1): sqrt(10) / 3,
    (2, 0, 0, 2): 1,
    (2, 1, 0, 1): sqrt(5 / 2),
    (2, 1, 0, 2): 1j * sqrt(3 / 2),
    (2, 2, 0, 0): sqrt(5),
}


class FinalParticle(NamedTuple):
    """A daughter of the whole decay: its number from 1, its spin, and its mass in GeV."""

    number: int
    spin: float
    mass: float

    @property
    def finals(self) -> tuple[FinalParticle, ...]:
        """Only itself."""
        return (self,)

    @property
    def subset(self) -> Subset:
        """Only its own number."""
        return (self.number,)

    @property
    def helicities(self) -> list[float]:
        """The helicities that it can have, the highest first."""
        return projections(self.spin, self.mass == 0)


@dataclass(frozen=True)
class SpinVertex:
    """The decay of a state with this spin into two others, with its helicity couplings."""

    spin: float
    daughters: tuple[SpinTree, SpinTree]
    couplings: tuple[tuple[Helicities, complex], ...]
    #: For a covariant tensor, its L. The couplings then get Lorentz factors.
    covariant: int | None = None

    @cached_property
    def _hash(self) -> int:
        return hash((self.spin, self.daughters, self.couplings))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def finals(self) -> tuple[FinalParticle, ...]:
        """Its final particles, in the order of the tree."""
        return (*self.daughters[0].finals, *self.daughters[1].finals)

    @cached_property
    def subset(self) -> Subset:
        """The numbers of its final particles."""
        return tuple(sorted(each.number for each in self.finals))


SpinTree: TypeAlias = FinalParticle | SpinVertex


def spin_factor(tree: SpinVertex, frame: RestFrame) -> Array:
    """Return the product of the tree's vertices, summed over the helicities inside it.

    The shape is (projections of the parent on z, helicities, events). The helicities are those in
    the parent's frame, the highest first, with the last daughter's changing fastest.
    """
    count, sizes = len(frame.momenta[1][0]), [len(each.helicities) for each in tree.finals]
    order = np.argsort([each.number for each in tree.finals])
    found = np.empty((round(2 * tree.spin) + 1, *np.take(sizes, order), count), complex)
    for out, m in zip(found, projections(tree.spin), strict=True):
        own = np.broadcast_to(_amplitude(tree, frame, m), (int(np.prod(sizes)), count))
        out[:] = own.reshape(*sizes, count).transpose(*order, -1)
    return found.reshape(len(found), -1, count)


def _amplitude(tree: SpinVertex, frame: RestFrame, m: float) -> Array:
    """Return the amplitude of a state with the projection m, as (helicities or 1, events or 1)."""
    if (tree, m) not in frame.known:
        decay = frame.decay(tree.daughters[0].subset)
        if tree not in frame.known:
            frame.known[tree] = _along_decay_axis(tree, decay)
        parts = [
            np.conjugate(decay.rotation.wigner(tree.spin, m, along)) * part if tree.spin else part
            for along, part in frame.known[tree].items()
        ]
        frame.known[tree, m] = reduce(add, parts) if parts else np.zeros((1, 1))
    return frame.known[tree, m]


def _along_decay_axis(tree: SpinVertex, decay: TwoBodyDecay) -> dict[float, Array]:
    """Return the amplitude for each projection of the state on its first daughter's direction."""
    found: dict[float, Array] = {}
    for (x, y), coupling in tree.couplings:
        factor: Numeric = coupling * (-1) ** round(tree.daughters[1].spin - y)
        if tree.covariant is not None:
            factor = factor * _lorentz_factor(tree, decay, x, y)
        first, second = (_daughter(tree, decay, side, h) for side, h in enumerate((x, y)))
        first, second = (
            (first * factor, second) if first.size < second.size else (first, second * factor)
        )
        both = first[:, None] * second
        both = both.reshape(-1, both.shape[-1])
        found[x - y] = found[x - y] + both if x - y in found else both
    return found


def _daughter(tree: SpinVertex, decay: TwoBodyDecay, side: int, helicity: float) -> Array:
    """Return a daughter's amplitude, as (helicities of its final particles, events or 1)."""
    own = tree.daughters[side]
    if isinstance(own, SpinVertex):
        return _amplitude(own, decay.frame_of(side), helicity)
    if not own.spin:
        return np.ones((1, 1))
    key, known = (decay.subsets[0], side, helicity), decay.frame.known
    if key not in known:
        rotation = decay.alignment(side, own.mass)
        known[key] = np.array([rotation.wigner(own.spin, m, helicity) for m in own.helicities])
    return known[key]


def _lorentz_factor(tree: SpinVertex, decay: TwoBodyDecay, x: float, y: float) -> Numeric:
    """Return what a covariant tensor has beyond the LS wave, for the helicities x and y."""
    (a, b), orbital = (each.spin for each in tree.daughters), tree.covariant or 0
    (e_a, q, m_a), (e_b, _, m_b) = decay.boost(0), decay.boost(1)
    odd = e_a + e_b if (tree.spin + a + b + orbital) % 2 else 1.0
    # These three tensors are not projected onto one total spin.
    if x == y == 0 and (tree.spin, a, b, orbital) in ((0, 1, 1, 0), (0, 2, 1, 1), (1, 2, 0, 1)):
        inner = (e_a * e_b + q * q) / (m_a * m_b) if b else e_a / m_a
        return odd * inner * (e_a / m_a if a == 2 else 1.0)
    return odd * boosted_tensor(a, x, e_a, m_a) * boosted_tensor(b, y, e_b, m_b)


def boosted_tensor(spin: float, helicity: float, energy: Numeric, mass: Numeric) -> Numeric:
    """Return the overlap of a polarisation tensor at rest with itself in flight."""
    if (longitudinal := spin - abs(helicity)) == 0:
        return 1.0
    gamma = energy / mass
    return gamma if longitudinal == 1 else (2 * gamma * gamma + 1) / 3

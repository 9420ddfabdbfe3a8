"""Two- and three-body kinematics. Masses and momenta in GeV."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from zemach.core.arrays import Array, Numeric, blocks
from zemach.physics.fourvectors import dot3, from_frame, in_frame, mass2


def breakup_momentum2(s: Numeric, m_a: float, m_b: float) -> Numeric:
    """Return either daughter's squared momentum in the pair's frame; negative below threshold."""
    return (s - (m_a + m_b) ** 2) * (s - (m_a - m_b) ** 2) / (4 * s)


@dataclass(frozen=True)
class Channel:
    """The masses in GeV of a decay parent -> (a b) c, where c is the bachelor."""

    parent: float
    a: float
    b: float
    c: float

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest squared mass of the pair, in GeV²."""
        return (self.a + self.b) ** 2, (self.parent - self.c) ** 2

    def q2(self, s: Numeric) -> Numeric:
        """Return the squared momentum of a in the pair's frame, in GeV²."""
        return breakup_momentum2(s, self.a, self.b)

    def bachelor2(self, s: Numeric, frame: str) -> Numeric:
        """Return the squared momentum of c in the frame of the "parent" or of the "resonance"."""
        kallen = (self.parent**2 - self.c**2 - s) ** 2 - 4 * self.c**2 * s
        return kallen / (4 * (self.parent**2 if frame == "parent" else s))

    def chord(self, s: Array) -> tuple[Array, Array]:
        """Return the centre and the half length of the range of s_ac at this s_ab, in GeV²."""
        energies = (s + self.a**2 - self.b**2) * (self.parent**2 - s - self.c**2) / (2 * s)
        pq2 = np.maximum(self.q2(s), 0) * np.maximum(self.bachelor2(s, "resonance"), 0)
        return self.a**2 + self.c**2 + energies, 2 * np.sqrt(pq2)


@dataclass(frozen=True)
class Pair:
    """The invariants of events in GeV², arranged for one channel: `s` is that of the pair (a b).

    θ is the angle between a and c in the pair's frame.
    """

    channel: Channel
    s: Array
    s_ac: Array
    s_bc: Array

    @cached_property
    def pq2(self) -> Array:
        """The product (p q)², where p and q are the momenta of c and a in the pair's frame."""
        return self.channel.q2(self.s) * self.channel.bachelor2(self.s, "resonance")

    @cached_property
    def pq_cos(self) -> Array:
        """The product p q cos θ. Unlike cos θ, it is smooth up to and across the plot's edge."""
        k = self.channel
        skew = (k.parent**2 - k.c**2) * (k.a**2 - k.b**2) / self.s
        return (self.s_bc - self.s_ac + skew) / 4


def constrained_invariants(daughters: list[Array], parent: Numeric) -> tuple[Array, Array, Array]:
    """Return s12, s13 and s23 in GeV², with the candidate constrained to the parent's mass.

    One factor scales the three momenta in the candidate's frame. The result is NaN where no factor
    gives that mass.
    """
    whole = daughters[0] + daughters[1] + daughters[2]
    m2 = np.array([mass2(v) for v in daughters])
    products = np.array([whole[0] * v[0] - dot3(whole, v) for v in daughters])
    p2 = np.maximum(products**2 / mass2(whole) - m2, 0)
    s23, s13, s12 = parent**2 + m2 - 2 * parent * _scaled(m2, p2, parent)[1]
    return s12, s13, s23


def _scaled(m2: Array, p2: Array, parent: Numeric) -> tuple[Array, Array]:
    """Return the factor on the momenta that gives the parent's mass, and the energies with it.

    `m2` and `p2` are the squared masses and momenta in the candidate's frame, as (daughters,
    events). The energies are NaN where no factor gives that mass.
    """
    # The sum of energies is convex in the factor, so after Newton's first step it cannot overshoot.
    factor = np.minimum(1, parent / np.sqrt(p2).sum(axis=0))
    for _ in range(60):
        energies = np.sqrt(m2 + factor**2 * p2)
        excess = energies.sum(axis=0) - parent
        if not (np.abs(excess) > 1e-14 * parent).any():
            break
        factor = factor - excess / (factor * (p2 / energies).sum(axis=0))
    return factor, np.where(np.abs(excess) < 1e-9, energies, np.nan)


def scaled_to_mass(daughters: list[Array], parent: float) -> list[Array]:
    """Return four-vectors, each as (4, events), that add up to the parent's mass in GeV.

    One factor scales their momenta in the candidate's frame, and the candidate keeps its velocity.
    """
    whole = np.sum(daughters, axis=0)
    resting = np.array([in_frame(each, whole) for each in daughters])
    m2 = np.maximum([mass2(each) for each in daughters], 0)
    factor, resting[:, 0] = _scaled(m2, (resting[:, 1:] ** 2).sum(axis=1), parent)
    resting[:, 1:] *= factor
    return [from_frame(each, whole) for each in resting]


def decay_momenta(
    masses: tuple[Numeric, ...], invariants: tuple[Array, Array, Array], rng: np.random.Generator
) -> list[Array]:
    """Return the daughters' four-momenta in the parent's frame, with a random orientation.

    `masses` starts with the parent's, and `invariants` are s12, s13, s23. Each result has the shape
    (4, events).
    """
    count = len(invariants[0])
    parent, m = np.broadcast_to(masses[0], count), np.array(masses[1:]).reshape(3, -1)
    m = np.broadcast_to(m, (3, count))
    axes, others = rng.normal(size=(3, count)), rng.normal(size=(3, count))
    found = np.empty((3, 4, count))
    for block in blocks(count):
        whole, m2 = parent[block], m[:, block] ** 2
        energy = (whole**2 + m2 - np.array([s[block] for s in invariants[::-1]])) / (2 * whole)
        p2 = np.maximum(energy**2 - m2, 0)
        first = np.sqrt(p2[0])
        along = np.divide(p2[2] - p2[0] - p2[1], 2 * first, out=0 * first, where=first > 0)
        across = np.sqrt(np.maximum(p2[1] - along**2, 0))
        x, y, z = axis = _unit(axes[:, block])
        u, v, w = others[:, block]
        normal = _unit(np.array([y * w - z * v, z * u - x * w, x * v - y * u]))
        one, two = first * axis, along * axis + across * normal
        found[:, 0, block] = energy
        found[0, 1:, block], found[1, 1:, block], found[2, 1:, block] = one, two, -one - two
    return list(found)


def _unit(vectors: Array) -> Array:
    """Return three-vectors, given as (3, events), scaled to unit length."""
    x, y, z = vectors
    return vectors / np.sqrt(x * x + y * y + z * z)

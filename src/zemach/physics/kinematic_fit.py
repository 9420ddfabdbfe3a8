"""The kinematic fit of a decay chain. Tracks are straight lines; lengths are in mm."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from zemach.core.arrays import Array
from zemach.physics.least_squares import ConstrainedSolution, constrained, solved

_METRIC = np.array([1.0, -1, -1, -1])


@dataclass(frozen=True)
class Beam:
    """The collision's total four-momentum in GeV, its spread, and the size of the beam spot."""

    p4: Array
    spread: float  # the standard deviation of √s, in GeV
    spot: Array  # the widths in x, y and z, in mm, around the origin


@dataclass(eq=False)
class Member:
    """A particle of the chain, for many candidates."""

    #: In GeV: a track's or a shower's mass hypothesis, or a parent's mass constraint if it has one.
    mass: float | None
    daughters: list[Member] = field(default_factory=list)
    vertex: bool = False
    #: The values and covariance of a track (px, py, pz, perhaps x, y, z) or a shower (E, θ, φ).
    measured: tuple[Array, Array] | None = None
    shower: bool = False

    def family(self) -> Iterator[Member]:
        """Yield this particle and all its descendants, each parent before its daughters."""
        yield self
        for daughter in self.daughters:
            yield from daughter.family()

    def lines(self) -> Iterator[Member]:
        """Yield the tracks, and the parents with a vertex, that come from its decay point."""
        for each in self.daughters:
            if each.vertex or (each.measured and not each.shower):
                yield each
            else:
                yield from each.lines()


def across(direction: Array) -> Array:
    """Return two unit vectors at right angles to each given unit vector, as (n, 2, 3)."""
    x, y, z = direction.T
    sign = np.copysign(1.0, z)
    a = -1 / (sign + z)
    first = np.stack([1 + sign * x * x * a, sign * x * y * a, -sign * x], axis=1)
    return np.stack([first, np.stack([x * y * a, sign + y * y * a, -y], axis=1)], axis=1)


class Chain:
    """The kinematic fit of one decay chain, for many candidates at once.

    The parameters are those of each final particle, then the beam's spot and energy where they
    matter, and last the vertices, which are not measured.
    """

    def __init__(self, head: Member, beam: Beam, beam_momentum: bool, beam_spot: bool) -> None:
        self.head, self._beam, self._closed, self._rooted = head, beam, beam_momentum, beam_spot
        self.finals = [each for each in head.family() if each.measured]
        self.vertices = [each for each in head.family() if each.vertex]
        self._blocks = [each.measured for each in self.finals if each.measured]
        count = len(self._blocks[0][0])
        extra = {"spot": beam.spot} if self.vertices else {}
        if beam_momentum:
            extra["energy"] = np.array([beam.spread / np.sqrt(beam.p4**2 @ _METRIC)])
        self._blocks += [(np.zeros((count, len(w))), np.diag(w**2)) for w in extra.values()]
        widths = [*(values.shape[1] for values, _ in self._blocks), *[3] * len(self.vertices)]
        self._size = sum(widths)
        owners: list[object] = [*self.finals, *extra, *self.vertices]
        self._start = dict(zip(owners, accumulate(widths, initial=0), strict=False))

    def _own(self, member: Member) -> slice:
        return slice(self._start[member], self._start[member] + 3)

    def place(self, owner: Member | str) -> slice:
        """Return which parameters are the x, y, z of a track's point, a vertex, or the "spot"."""
        start = self._start[owner] + 3 * (isinstance(owner, Member) and bool(owner.measured))
        return slice(start, start + 3)

    def momenta(self, values: Array) -> dict[Member, tuple[Array, Array]]:
        """Return each member's four-momentum as (n, 4), and its Jacobian as (n, 4, parameters)."""
        found: dict[Member, tuple[Array, Array]] = {}
        for member in reversed(list(self.head.family())):
            if member.measured is None:
                vectors, slopes = zip(*(found[each] for each in member.daughters), strict=True)
                found[member] = sum(vectors[1:], vectors[0]), sum(slopes[1:], slopes[0])
                continue
            jacobian, own = np.zeros((len(values), 4, self._size)), values[:, self._own(member)]
            made = _of_shower(own) if member.shower else _of_track(own, member.mass or 0)
            jacobian[:, :, self._own(member)] = made[1]
            found[member] = made[0], jacobian
        return found

    def _constraints(self, values: Array) -> tuple[Array, Array]:
        momenta, rows = self.momenta(values), []
        for member, (p4, jacobian) in momenta.items():
            if member.daughters and member.mass is not None:
                lowered = p4 * _METRIC
                miss = np.einsum("nm,nm->n", p4, lowered) - member.mass**2
                rows.append((miss[:, None], 2 * lowered[:, None] @ jacobian))
        links: list[tuple[Member | str, Member]] = [
            (vertex, line) for vertex in self.vertices for line in vertex.lines()
        ]
        for origin, line in (*links, *[("spot", self.head)] * self._rooted):
            rows.append(self._pointing(values, origin, line, *momenta[line]))
        if self._closed:
            (p4, jacobian), index = momenta[self.head], self._start["energy"]
            jacobian = jacobian.copy()
            jacobian[:, :, index] = -self._beam.p4
            rows.append((p4 - np.outer(1 + values[:, index], self._beam.p4), jacobian))
        return np.hstack([row[0] for row in rows]), np.hstack([row[1] for row in rows])

    def _pointing(
        self, values: Array, origin: Member | str, line: Member, p4: Array, slopes: Array
    ) -> tuple[Array, Array]:
        """Return by how much the line misses `origin` in two directions, and the Jacobian."""
        size = np.linalg.norm(p4[:, 1:], axis=1, keepdims=True)
        axes, gap = (
            across(p4[:, 1:] / size),
            values[:, self.place(line)] - values[:, self.place(origin)],
        )
        lever = np.einsum("nk,nk->n", gap, p4[:, 1:] / size**2)
        jacobian = -lever[:, None, None] * (axes @ slopes[:, 1:])
        jacobian[:, :, self.place(line)] += axes
        jacobian[:, :, self.place(origin)] -= axes
        return np.einsum("nak,nk->na", axes, gap), jacobian

    def measurement(self) -> tuple[Array, Array]:
        """Return the measured parameters as (n, measured), and their block-diagonal covariance."""
        values = np.hstack([each for each, _ in self._blocks])
        covariance, start = np.zeros((len(values), values.shape[1], values.shape[1])), 0
        for own, block in self._blocks:
            where = slice(start, start := start + own.shape[1])
            covariance[:, where, where] = block
        return values, covariance

    def fitted(self, errors: bool) -> ConstrainedSolution:
        """Fit every candidate. A fit fails if it leaves a shower without a positive energy."""
        found = constrained(self._constraints, *self.measurement(), 3 * len(self.vertices), errors)
        for member in (each for each in self.finals if each.shower):
            negative = found.values[:, self._start[member]] <= 0
            found.values[negative], found.chi2[negative] = np.nan, np.inf
        return found

    def pulls(self, member: Member, found: ConstrainedSolution) -> Array:
        """Return the pulls of a final particle's first three parameters, as (3, n)."""
        assert member.measured is not None and found.covariance is not None
        (values, covariance), own = member.measured, self._own(member)
        gained = np.einsum("nkk->nk", covariance[:, :3, :3] - found.covariance[:, own, own])
        return ((found.values[:, own] - values[:, :3]) / np.sqrt(gained)).T

    def flight(self, member: Member, values: Array, p4: Array) -> tuple[Array, Array]:
        """Return a member's flight distance in mm, and its gradient as (n, parameters).

        It is measured along the momentum, from its parent's vertex or else from the beam spot.
        """
        origin = next((each for each in self.vertices if member in each.lines()), "spot")
        direction = p4[:, 1:] / np.linalg.norm(p4[:, 1:], axis=1, keepdims=True)
        gradient = np.zeros(values.shape)
        gradient[:, self.place(member)], gradient[:, self.place(origin)] = direction, -direction
        return np.einsum("nk,nk->n", gradient, values), gradient


def _of_track(momentum: Array, mass: float) -> tuple[Array, Array]:
    energy = np.sqrt(np.einsum("nk,nk->n", momentum, momentum) + mass**2)[:, None]
    slopes = np.empty((len(momentum), 4, 3))
    slopes[:, 0], slopes[:, 1:] = momentum / energy, np.eye(3)
    return np.hstack([energy, momentum]), slopes


def _of_shower(values: Array) -> tuple[Array, Array]:
    energy, (cos, x), (sin, y) = values[:, :1], np.cos(values[:, 1:].T), np.sin(values[:, 1:].T)
    slopes = np.zeros((len(values), 4, 3))
    slopes[:, 0, 0] = 1
    slopes[:, 1, 0], slopes[:, 2, 0], slopes[:, 3, 0] = sin * x, sin * y, cos
    slopes[:, 1, 1], slopes[:, 2, 1], slopes[:, 3, 1] = cos * x, cos * y, -sin
    slopes[:, 1, 2], slopes[:, 2, 2] = -sin * y, sin * x
    slopes[:, :, 1:] *= energy[:, None]
    return slopes[:, :, 0] * energy, slopes


def common_vertex(
    tracks: Array, covariance: Array, groups: Array, count: int
) -> tuple[Array, Array, Array, Array]:
    """Fit a vertex to each group of tracks, and return the points, covariances, χ² and ndf.

    `tracks` is (tracks, 6), and `groups` gives each track's group. A group of fewer than two tracks
    gets NaN. The tracks are not updated, so the work grows only in proportion to their number.
    """
    size = np.linalg.norm(tracks[:, :3], axis=1, keepdims=True)
    axes, ndf = across(tracks[:, :3] / size), 2.0 * np.bincount(groups, minlength=count) - 3
    point: Array = np.zeros((count, 3))
    for _ in range(3):  # a track's error depends on how far it is followed
        gap = tracks[:, 3:] - point[groups]
        lever = np.einsum("nk,nk->n", gap, tracks[:, :3] / size**2)[:, None, None]
        slopes = np.concatenate([-lever * axes, axes], axis=2)
        weight = axes.transpose(0, 2, 1) @ solved(
            slopes @ covariance @ slopes.transpose(0, 2, 1), axes
        )
        precision, pull = np.zeros((count, 3, 3)), np.zeros((count, 3))
        np.add.at(precision, groups, weight)
        np.add.at(pull, groups, np.einsum("nij,nj->ni", weight, tracks[:, 3:]))
        precision[ndf < 1] = np.eye(3)
        spread = solved(precision, np.broadcast_to(np.eye(3), precision.shape))
        point = np.einsum("nij,nj->ni", spread, pull)
        gap = tracks[:, 3:] - point[groups]
        chi2 = np.bincount(groups, np.einsum("ni,nij,nj->n", gap, weight, gap), count)
    missing = np.where(ndf < 1, np.nan, 0)
    return point + missing[:, None], spread + missing[:, None, None], chi2 + missing, ndf + missing

"""The rest of the event beside each candidate: its sums, its vertex, and the event's shape."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array
from zemach.core.grouping import firsts, runs
from zemach.physics import eventshapes, fourvectors
from zemach.physics.kinematic_fit import common_vertex
from zemach.reconstruction import variables
from zemach.reconstruction.candidates import Candidates
from zemach.reconstruction.kinematic_fits import layouts

_BATCH = 4000  # candidates at a time


class _Particles(NamedTuple):
    """The tracks and showers that belong to several candidates, in the order of the candidates."""

    owner: Array
    p4: Array
    charge: Array
    final: Array  # an even number for a track, and an odd one for a shower


def _sorted(parts: list[_Particles]) -> _Particles:
    """Join the particles in the order of their candidates, keeping the first copy of each."""
    whole = _Particles(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))
    kept = firsts([whole.owner, whole.final], [])
    kept = kept[np.argsort(whole.owner[kept], kind="stable")]
    return _Particles(*(each[..., kept] for each in whole))


def _of(part: Candidates, rows: Array, owner: Array) -> _Particles:
    final = 2 * part.rows[0, rows] + (part.mode.kind == "shower")
    return _Particles(owner, part["p4"][:, rows], part["charge"][rows], final)


def _split(found: Candidates, rows: Array) -> tuple[_Particles, _Particles]:
    """Return each candidate's own tracks and showers, and those of the rest of its event."""
    own = _sorted(
        [
            _of(part, inner, places)
            for places, layout in layouts(found, rows)
            for part, inner in layout.values()
            if not part.mode.daughters
        ]
    )
    taken, others = own.owner * 2**32 + own.final, []
    for source in found.mode.rest:
        (part,) = found.whole[source].parts
        first, last = (np.searchsorted(part.event, found.event[rows], s) for s in ("left", "right"))
        every = _of(part, *runs(first, last - first))
        unused = ~np.isin(every.owner * 2**32 + every.final, taken)
        others.append(_Particles(*(each[..., unused] for each in every)))
    return own, _sorted(others)


def of_rest(found: Candidates, name: str) -> dict[str, Array]:
    """Return a variable of the rest of the event, and the others that are computed with it.

    Each has the shape (candidates,), except the four-momentum `rest`, which is (4, candidates).
    """
    count = len(found.event)
    groups = (variables.SUMS, variables.REST_VERTEX, variables.MOMENTS, variables.KSFW)
    names = next((g for g in groups if name in g), (*variables.THRUST, *variables.CLEO))
    results = {key: np.full((4, count) if key == "rest" else count, np.nan) for key in names}
    for start in range(0, count, _BATCH):
        rows = np.arange(start, min(start + _BATCH, count))
        own, rest = _split(found, rows)
        if name in variables.SUMS:
            values = _sums(rest, len(rows))
        elif name in variables.REST_VERTEX:
            values = _vertex(found, rest, len(rows))
        else:
            values = _shapes(found, rows, own, rest, names)
        for key, each in zip(names, values, strict=True):
            results[key][..., rows] = each
    return results


def _sums(rest: _Particles, count: int) -> list[Array]:
    shower = rest.final % 2
    each = (*rest.p4, 1 - shower, shower, rest.charge, shower * rest.p4[0])
    sums = [np.bincount(rest.owner, values, count) for values in each]
    return [np.array(sums[:4]), *sums[4:]]


def _vertex(found: Candidates, rest: _Particles, count: int) -> list[Array]:
    tracks = rest.final % 2 == 0
    measured = found.whole.block.tracks(rest.final[tracks] // 2, 6)
    point, covariance, chi2, ndf = common_vertex(*measured, rest.owner[tracks], count)
    return [*point.T, *np.sqrt(np.einsum("nkk->kn", covariance)), chi2, ndf]


def _shapes(
    found: Candidates, rows: Array, own: _Particles, rest: _Particles, names: tuple[str, ...]
) -> list[Array]:
    """Return the event shapes in `names`, computed in the centre-of-mass frame.

    Candidates with the same numbers of particles are computed together, so that nothing is padded.
    """
    beam, results = found.whole.beam.p4[:, None], np.empty((len(names), len(rows)))
    sides = [side._replace(p4=fourvectors.in_frame(side.p4, beam)) for side in (own, rest)]
    sizes = np.array([np.bincount(side.owner, minlength=len(rows)) for side in sides])
    starts = np.cumsum(sizes, axis=1) - sizes
    kinds, inverse = np.unique(sizes, axis=1, return_inverse=True)
    for index, kind in enumerate(kinds.T):
        which = np.flatnonzero(inverse.ravel() == index)
        places = [first[which, None] + np.arange(n) for first, n in zip(starts, kind, strict=True)]
        (a, a_charges), (b, b_charges) = (
            (np.moveaxis(side.p4[:, place], 0, 2), side.charge[place])
            for side, place in zip(sides, places, strict=True)
        )
        both = np.concatenate([a, b], axis=1)
        if names == variables.MOMENTS:
            momenta = both[..., 1:]
            results[:, which] = *eventshapes.fox_wolfram(momenta), *eventshapes.sphericity(momenta)
        elif names == variables.KSFW:
            whole = fourvectors.mass(beam)
            missing = whole * [1, 0, 0, 0] - both.sum(axis=1)
            energy = whole - a[..., 0].sum(axis=1)
            moments = eventshapes.modified_moments(
                a[..., 1:], a_charges, b[..., 1:], b_charges, missing[:, 1:], energy
            )
            mass2 = missing[:, 0] * np.abs(missing[:, 0]) - (missing[:, 1:] ** 2).sum(axis=1)
            results[:, which] = (
                *moments.values(),
                mass2,
                np.hypot(both[..., 1], both[..., 2]).sum(1),
            )
        else:
            (own_thrust, axis), (thrust, other) = (eventshapes.thrust(p[..., 1:]) for p in (a, b))
            cosines = np.abs([(axis * other).sum(axis=1), axis[:, 2]])
            cones = eventshapes.cleo_cones(b[..., 1:], axis)
            results[:, which] = own_thrust, thrust, *cosines, *cones
    return list(results)

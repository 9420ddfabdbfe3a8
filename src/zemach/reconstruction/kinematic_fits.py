"""Kinematic fits of candidates, and the variables that they give."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.physics import fourvectors
from zemach.physics.kinematic_fit import Chain, Member
from zemach.reconstruction import variables
from zemach.reconstruction.candidates import Candidates
from zemach.reconstruction.spec import KinematicFitSpec

#: The total number of covariance elements of the candidates that are fitted at once.
_BATCH = 400_000
#: The candidates and their rows for each particle of a decay chain, by its path with a final dot.
Layout = dict[str, tuple[Candidates, Array]]


def layouts(found: Candidates, rows: Array, path: str = "") -> Iterator[tuple[Array, Layout]]:
    """Split the rows into groups whose daughters have the same modes, all down the decay chain.

    Each group is given as its indices into `rows`, and its layout.
    """
    groups: list[tuple[Array, Layout]] = [(np.arange(len(rows)), {path: (found, rows)})]
    for daughter, slots in zip(found.mode.daughters, found.rows, strict=False):
        listed, finer = found.whole[daughter.source], []
        for places, layout in groups:
            owners, inner = listed.origin[:, slots[rows[places]]]
            for owner in np.unique(owners):
                own = np.flatnonzero(owners == owner)
                for some, below in layouts(
                    listed.parts[owner], inner[own], f"{path}{daughter.label}."
                ):
                    above = {key: (part, r[own[some]]) for key, (part, r) in layout.items()}
                    finer.append((places[own[some]], above | below))
        groups = finer
    return iter(groups)


def _members(layout: Layout, batch: slice, spec: KinematicFitSpec) -> dict[str, Member]:
    members: dict[str, Member] = {}
    for path, (part, rows) in reversed(layout.items()):
        mode, label, block = part.mode, path[:-1] or "self", part.whole.block
        if mode.daughters:
            daughters = [members[f"{path}{each.label}."] for each in mode.daughters]
            member = Member(
                mode.mass if label in spec.mass else None, daughters, label in spec.vertex
            )
            if member.vertex and len(list(member.lines())) < 2:
                raise InputError(f"'{label}' has no two tracks to make a vertex.", mode.place)
        elif mode.kind == "shower":
            member = Member(0.0, measured=block.showers(part.rows[0, rows[batch]]), shower=True)
        else:
            size = 6 if spec.vertex else 3
            member = Member(mode.mass, measured=block.tracks(part.rows[0, rows[batch]], size))
        members[path] = member
    return members


def fit_results(found: Candidates, name: str, errors: bool) -> dict[str, Array]:
    """Run the kinematic fit `name` on the candidates, and return its variables as NAME.VARIABLE.

    Each has the shape (candidates,), or (4, candidates) for a four-momentum. Errors, pulls and
    significances are included only with `errors`.
    """
    spec, count, results = found.mode.fits[name], len(found.event), dict[str, Array]()
    for key in (key for key in found.mode.built_in if key.startswith(f"{name}.")):
        if errors or not key.endswith(variables.UNCERTAIN):
            results[key.removeprefix(f"{name}.")] = np.full(count, np.nan)
    results |= {path[:-1] or "p4": np.full((4, count), np.nan) for path, _ in found.mode.members()}
    for places, layout in layouts(found, np.arange(count)):
        step = max(1, _BATCH // (3 * len(layout)) ** 2)
        for batch in (slice(start, start + step) for start in range(0, len(places), step)):
            members = _members(layout, batch, spec)
            chain = Chain(members[""], found.whole.beam, spec.beam_momentum, spec.beam_spot)
            for key, values in _fitted(chain, members, errors):
                results[key][..., places[batch]] = values
    return {f"{name}.{key}": values for key, values in results.items()}


def _fitted(chain: Chain, members: dict[str, Member], errors: bool) -> Iterator[tuple[str, Array]]:
    """Fit the chain, and yield the name and the values of each variable."""
    from scipy import special

    solution = chain.fitted(errors)
    values, chi2, ndf, covariance = solution
    quality = chi2, np.array(ndf), special.chdtrc(ndf, chi2), np.isfinite(chi2)
    yield from zip(variables.FIT_QUALITY, quality, strict=True)
    momenta = chain.momenta(values)
    for path, member in members.items():
        p4, slopes = momenta[member]
        yield path[:-1] or "p4", p4.T
        gradients = dict(zip(("energy", "px", "py", "pz"), slopes.transpose(1, 0, 2), strict=True))
        own = {}
        if member.daughters:
            own["mass"] = mass = fourvectors.mass(p4.T)
            if errors:
                gradients["mass"] = np.einsum(
                    "nm,nmk->nk", p4 * [1, -1, -1, -1] / mass[:, None], slopes
                )
        if member.vertex:
            where = chain.place(member)
            own |= dict(zip("xyz", values[:, where].T, strict=True))
            gradients |= dict(zip("xyz", np.eye(values.shape[1])[where, None], strict=True))
            own["flight"], gradients["flight"] = chain.flight(member, values, p4)
        if covariance is not None:
            for key, gradient in gradients.items():
                variance = (gradient[:, None] @ covariance @ gradient[:, :, None])[:, 0, 0]
                own[f"{key}_error"] = np.sqrt(np.maximum(variance, 0))
            if member.vertex:
                own["flight_significance"] = own["flight"] / own["flight_error"]
            if member.measured:
                keys = variables.fitted("shower" if member.shower else "track", False)[-3:]
                own |= dict(zip(keys, chain.pulls(member, solution), strict=True))
        yield from ((path + key, each) for key, each in own.items())

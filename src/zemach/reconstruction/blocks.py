"""Blocks of whole events, held as flat columns under the names that files give them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array, join
from zemach.core.errors import InputError, listed

#: The number of events in a block. Each block has its own random numbers, so results depend on it.
SIZE = 2500
KINDS = ("particle", "track", "shower")
GENERATED = ("pdg", "mother", "stable", "charge", "e", "px", "py", "pz", "vx", "vy", "vz")
TRACK = ("px", "py", "pz", "x", "y", "z")
SHOWER = ("energy", "theta", "phi")
SHOWER_ERRORS = tuple(f"{name}_error" for name in SHOWER)
_ESSENTIAL = {"particle": GENERATED, "track": ("charge", *TRACK[:3]), "shower": SHOWER}


def covariances(size: int) -> dict[str, tuple[int, int]]:
    """Return the covariance columns of a track's first `size` parameters, with their indices."""
    return {f"cov_{TRACK[i]}_{TRACK[j]}": (i, j) for i in range(size) for j in range(i, size)}


class Contents(NamedTuple):
    """The columns that a source has, for each of `KINDS` and for the "event"."""

    label: str
    columns: dict[str, list[str]]

    @classmethod
    def of(cls, label: str, lists: Collection[str], flat: Collection[str]) -> Contents:
        """Sort a source's columns by kind, and refuse a kind that lacks an essential column.

        `lists` names the columns that hold a list for each event, and `flat` those that hold one
        number.
        """
        columns = {
            kind: [name.removeprefix(f"{kind}_") for name in lists if name.startswith(f"{kind}_")]
            for kind in KINDS
        }
        found = cls(label, columns | {"event": list(flat)})
        for kind in (kind for kind in KINDS if columns[kind]):
            found.require(kind, _ESSENTIAL[kind], "an event's record")
        return found

    def require(self, kind: str, names: Sequence[str], purpose: str) -> None:
        """Refuse a source that lacks any of these columns, which `purpose` needs."""
        if missing := [f"{kind}_{name}" for name in names if name not in self.columns[kind]]:
            raise InputError(f"{purpose} needs {listed(missing, 4)}, which {self.label} lacks.")

    @property
    def truth(self) -> bool:
        """Whether tracks and showers say which particles they come from."""
        linked = all("truth" in self.columns[k] or not self.columns[k] for k in KINDS[1:])
        return linked and bool(self.columns["particle"])


@dataclass(frozen=True)
class Block:
    """Consecutive whole events, as flat columns for their particles, tracks and showers.

    Each kind's rows are in the order of their "event", counted from 0. A particle's "mother" and
    the "truth" of a track or shower are rows of the block's particles, or -1.
    """

    first: int
    count: int
    columns: dict[str, dict[str, Array]]

    def __getitem__(self, kind: str) -> dict[str, Array]:
        return self.columns[kind]

    @classmethod
    def read(cls, first: int, parts: list[tuple[int, dict[str, dict[str, Array]]]]) -> Block:
        """Join stretches of files into a block. In the files, indices count within each event."""
        count, shifted = 0, []
        for events, part in parts:
            shifted.append(
                {k: c | {"event": c["event"] + count} for k, c in part.items() if k != "event"}
            )
            shifted[-1]["event"] = part["event"]
            count += events
        columns = {kind: join([part[kind] for part in shifted]) for kind in shifted[0]}
        if particles := columns.get("particle"):
            sizes = np.bincount(particles["event"], minlength=count)
            for kind, key in zip(KINDS, ("mother", "truth", "truth"), strict=True):
                if key in (own := columns.get(kind, {})):
                    local, event = own[key].astype(np.int64), own["event"]
                    if (beyond := local >= sizes[event]).any():
                        raise InputError(
                            f"'{kind}_{key}' points beyond the particles of event "
                            f"{first + event[beyond][0]}. It counts from 0 in each, and -1 is none."
                        )
                    own[key] = np.where(local < 0, -1, local + (np.cumsum(sizes) - sizes)[event])
        return cls(first, count, columns)

    def tracks(self, rows: Array, size: int) -> tuple[Array, Array]:
        """Return these tracks' first `size` parameters, and their covariance.

        The shapes are (tracks, size) and (tracks, size, size). Momenta are in GeV, and positions in
        mm.
        """
        own, covariance = self["track"], np.empty((len(rows), size, size))
        for name, (i, j) in covariances(size).items():
            covariance[:, i, j] = covariance[:, j, i] = own[name][rows]
        return np.column_stack([own[name][rows] for name in TRACK[:size]]), covariance

    def showers(self, rows: Array) -> tuple[Array, Array]:
        """Return these showers' energy in GeV and θ and φ in radians, and their covariance.

        The shapes are (showers, 3) and (showers, 3, 3).
        """
        values, errors = (
            np.column_stack([self["shower"][name][rows] for name in names])
            for names in (SHOWER, SHOWER_ERRORS)
        )
        return values, errors[:, :, None] ** 2 * np.eye(3)


def direction(theta: Array, phi: Array) -> Array:
    """Return unit vectors, as (3, n), with these polar and azimuthal angles in radians."""
    return np.array([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)])

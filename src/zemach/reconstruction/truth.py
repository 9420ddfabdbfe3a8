"""The generated particles of a block, as truth matching needs them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.physics.particles import long_lived
from zemach.reconstruction.blocks import Block

#: A width in GeV. A narrower state, such as a π⁰ or a K_S, does not count as a resonance that a
#: matched decay may pass through.
_NARROW = 1e-6
_MOST_GENERATIONS = 100


def generations(mother: Array, rows: Array) -> Iterator[tuple[Array, Array]]:
    """Yield pairs of rows and their ancestors, going up one generation at a time.

    The first pair is the rows with themselves. Each later pair has only the rows that have an
    ancestor in that generation.
    """
    above = rows
    for _ in range(_MOST_GENERATIONS):
        yield rows, above
        going = mother[above] >= 0
        rows, above = rows[going], mother[above[going]]
        if not len(rows):
            return
    raise InputError("the generated particles' mothers go round in a circle.")


class Truth:
    """The generated particles of a block, prepared for truth matching.

    Its arrays have one more entry than there are particles, for the row -1 that means none.
    """

    def __init__(self, block: Block) -> None:
        self._block, own = block, block["particle"]
        self.pdg = np.append(own["pdg"], 0).astype(np.int64)
        self.mother = np.append(own["mother"], -1)
        momenta = np.array([own[key] for key in ("e", "px", "py", "pz")])
        self.p4 = np.pad(momenta, ((0, 0), (0, 1)), constant_values=np.nan)
        self._stable = np.append(own["stable"] != 0, False)
        codes, inverse = np.unique(self.pdg, return_inverse=True)
        self._narrow = np.array([long_lived(code, _NARROW) for code in codes.tolist()])[inverse]

    @cached_property
    def _radiation(self) -> Array:
        """The mask of the photons from a decay with two or more daughters that are not photons."""
        photon = self.pdg == 22
        others = np.bincount(self.mother[~photon] + 1, minlength=len(photon) + 1)[1:]
        return photon & (others[self.mother] > 1) & (self.mother >= 0)

    def _below(self, counted: Array) -> Array:
        """Count, for each particle, the `counted` ones among itself and its descendants."""
        steps = generations(self.mother, np.flatnonzero(counted))
        return np.sum([np.bincount(above, minlength=len(self.pdg)) for _, above in steps], axis=0)

    @cached_property
    def needed(self) -> Array:
        """The number of stable particles that must be found to reconstruct each particle."""
        return self._below(self._stable & ~self._radiation)

    @cached_property
    def radiated(self) -> Array:
        """The number of stable radiated photons among each particle and its descendants."""
        return self._below(self._stable & self._radiation)

    def parent(self, daughters: list[Array], code: Array, either: bool) -> Array:
        """Return the row of the particle `code` that decayed to exactly these daughters, or -1.

        The decay may pass through resonances. With `either`, the conjugate of the code matches too.
        """
        found = np.full(len(code), -1)
        rows = np.flatnonzero(np.all([each >= 0 for each in daughters], axis=0))
        wanted, ancestors = code[rows], []

        def fits(pdg: Array) -> Array:
            return (pdg == wanted) | (either & (pdg == -wanted))

        for daughter in daughters:
            above = self.mother[daughter[rows]]
            for _ in range(_MOST_GENERATIONS):
                if not (
                    going := (above >= 0) & ~fits(self.pdg[above]) & ~self._narrow[above]
                ).any():
                    break
                above = np.where(going, self.mother[above], above)
            ancestors.append(above)
        whole = sum(self.needed[each[rows]] for each in daughters) == self.needed[ancestors[0]]
        same = np.all([each == ancestors[0] for each in ancestors], axis=0)
        found[rows] = np.where(whole & same & fits(self.pdg[ancestors[0]]), ancestors[0], -1)
        return found

    def as_seen(self) -> Block:
        """Return the block with an exact track or shower for each stable particle that has one."""
        own, found = self._block["particle"], dict(self._block.columns)
        for kind, chosen in (("track", own["charge"] != 0), ("shower", own["pdg"] == 22)):
            rows = np.flatnonzero(chosen & self._stable[:-1])
            e, x, y, z = self.p4[:, rows]
            found[kind] = {
                "event": own["event"][rows],
                "charge": own["charge"][rows],
                "truth": rows,
            }
            found[kind] |= {"px": x, "py": y, "pz": z, "energy": e}
            found[kind] |= {"theta": np.arctan2(np.hypot(x, y), z), "phi": np.arctan2(y, x)}
        return Block(self._block.first, self._block.count, found)

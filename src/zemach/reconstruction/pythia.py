"""What Pythia makes for a simulation: the continuum, and every decay that is not the signal's."""

from __future__ import annotations

from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from zemach.core.arrays import Array, take
from zemach.core.errors import InputError
from zemach.physics import fourvectors

_QUIET = ("Print:quiet = on", "Next:numberCount = 0", "Random:setSeed = on", "Check:event = off")
_CONTINUUM = (
    *("Beams:idA = 11", "Beams:idB = -11", "PDF:lepton = off"),
    *("WeakSingleBoson:ffbar2gmZ = on", "23:onMode = off", "23:onIfAny = 1 2 3 4"),
)
#: Pythia's least energy for a collision, in GeV.
LEAST_ENERGY = 10.0
_TRIES = 100


def require() -> None:
    """Refuse to simulate if Pythia is not installed."""
    if find_spec("pythia8mc") is None:
        raise InputError(
            "this needs Pythia: install zemach with its extra 'simulation', or give a 'file'."
        )


@cache
def _untouched() -> Any:
    """Return a Pythia that is never started. To copy its tables is quicker than to read them."""
    import pythia8mc

    return pythia8mc.Pythia("", False)


class Pythia:
    """A Pythia generator for one block of events.

    Each block has a new one, so that no event depends on what a worker did before.
    """

    def __init__(self, rng: np.random.Generator, energy: float | None) -> None:
        """Start Pythia for collisions at √s = `energy` in GeV, or without that for decays only."""
        import pythia8mc

        known = _untouched()
        self._pythia, self._rng = pythia8mc.Pythia(known.settings, known.particleData, False), rng
        own = (*_CONTINUUM, f"Beams:eCM = {energy}") if energy else ("ProcessLevel:all = off",)
        for line in (*_QUIET, f"Random:seed = {rng.integers(1, 900_000_000)}", *own):
            self._pythia.readString(line)
        if not self._pythia.init():
            raise InputError("Pythia cannot start with these settings.")

    def charges(self, codes: Array) -> Array:
        """Return the charge of the particle with each PDG code, in units of e."""
        return self._each(codes, self._pythia.particleData.charge)

    def unstable(self, codes: Array) -> Array:
        """Tell for each PDG code whether Pythia decays that particle."""
        table = self._pythia.particleData
        return self._each(codes, lambda code: table.canDecay(code) and table.mayDecay(code))

    def _each(self, codes: Array, function: Any) -> Array:
        distinct, inverse = np.unique(codes, return_inverse=True)
        return np.array([function(code) for code in distinct.tolist()])[inverse]

    def collisions(self, count: int) -> dict[str, Array]:
        """Generate `count` continuum events, and return the columns of their particles."""
        import awkward as ak

        events = self._pythia.nextBatch(count).prt
        if len(events) < count:
            raise InputError("Pythia fails to make these events.")
        made, axes = ak.flatten(events), ("e", "px", "py", "pz")
        columns = [made.id, made.mother1, made.status, *(made.p[axis] for axis in axes)]
        columns += [ak.fill_none(made.vProd[axis], 0.0) for axis in axes]
        table = np.array(list(map(ak.to_numpy, columns)), dtype=float)
        return _without_partons(table, ak.to_numpy(ak.num(events)))

    def decays(self, codes: Array, p4: Array) -> dict[str, Array]:
        """Decay these particles, and return the columns of their descendants.

        `p4` is (4, particles) in GeV. A descendant's `place` is measured from where the given
        particle starts.
        """
        lives = self._each(codes, self._pythia.particleData.tau0) * self._rng.exponential(
            size=len(codes)
        )
        mass = fourvectors.mass(p4)
        starts = np.column_stack([codes, *p4[1:], p4[0], mass, lives]).tolist()
        event, rows, sizes = self._pythia.event, [], []
        for code, *momentum, life in starts:
            for _ in range(_TRIES):
                event.reset()
                event.append(int(code), 1, 0, 0, *momentum)
                event[1].tau(life)
                if self._pythia.next():
                    break
            else:
                raise InputError("Pythia fails to make these events.")
            made = [
                (p.id(), p.mother1(), p.status(), p.e(), p.px(), p.py(), p.pz())
                + ((p.tProd(), p.xProd(), p.yProd(), p.zProd()) if p.hasVertex() else (0,) * 4)
                for p in event.particles()
            ]
            rows += made
            sizes.append(len(made))
        table = np.array(rows, dtype=float).reshape(-1, 11).T
        return _without_partons(table, np.array(sizes, dtype=np.intp))


def _without_partons(table: Array, sizes: Array) -> dict[str, Array]:
    """Return the columns of Pythia's particles without partons, beams and intermediate copies.

    The column `source` is the index of the collision or the decay that a particle comes from. A
    `mother` of -1 means the start of that.
    """
    pdg, mother, status = table[:3].astype(np.int64)
    source, size = np.repeat(np.arange(len(sizes)), sizes), np.abs(pdg)
    first = (np.cumsum(sizes) - sizes)[source]
    hadron = (size > 100) & ((size < 1000) | (size // 10 % 10 != 0))  # not a diquark
    # Of leptons only the τ decays. Any other that is not final is a beam, or a copy.
    kept = (np.arange(len(pdg)) > first + 1) & (hadron | (status > 0) | (size == 15))
    mother = np.where(mother > 1, mother + first, -1)
    while (skipped := (mother >= 0) & ~kept[mother]).any():
        mother = np.where(skipped, mother[mother], mother)
    mother = np.where(mother < 0, -1, (np.cumsum(kept) - 1)[mother])
    columns = {"source": source, "pdg": pdg, "mother": mother, "decayed": status < 0}
    return take(columns | {"p4": table[3:7], "place": table[7:]}, kept)

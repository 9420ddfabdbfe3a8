"""Simulates events a block at a time, in the form that a file of generated particles has."""

from __future__ import annotations

import numpy as np

from zemach.core.arrays import Array, Columns, length, take
from zemach.core.errors import InputError, Place, at
from zemach.core.seeds import stream
from zemach.parameters.scope import Scope
from zemach.parameters.unknown import is_known, require_within
from zemach.physics import fourvectors
from zemach.physics.kinematic_fit import Beam
from zemach.physics.particles import conjugate
from zemach.reconstruction import pythia
from zemach.reconstruction.blocks import SIZE, Block
from zemach.reconstruction.signal import (
    Record,
    Stage,
    boosted,
    read_decay,
    signal_chain,
    turned,
    two_body,
)
from zemach.reconstruction.spec import SimulateSpec

_MOST_EVENTS = 10**8
_VIRTUAL_PHOTON = 10022


class Simulation:
    """The `simulate` entry of some events, checked and ready to generate blocks of them."""

    def __init__(
        self, spec: SimulateSpec, beam: Beam, scope: Scope, place: Place, seed: int
    ) -> None:
        self._beam, self.place, self._seed = beam, place, seed
        self._energy = float(fourvectors.mass(beam.p4))
        count = scope.number(spec.events, (*place, "events"))
        require_within(
            count, 0.5, _MOST_EVENTS, f"cannot simulate {count:g} events.", (*place, "events")
        )
        self.count, self._branching = round(count) if is_known(count) else 0, None
        if spec.branching is not None:
            self._branching = scope.number(spec.branching, (*place, "branching"))
            require_within(
                self._branching, 0, 1, "this lies between 0 and 1.", (*place, "branching")
            )
        self._head = signal_chain(spec.signal, (*place, "signal")) if spec.signal else None
        self.columns = [c for s in spec.signal for c in (*(s.invariants or ()), s.cos, s.mass) if c]
        with at(*place, "process"):
            self._process = None if spec.process == "continuum" else read_decay(spec.process, (2,))
            self._check_process()
        with at(*place):
            pythia.require()

    @property
    def numbers(self) -> list[float | None]:
        """The number of events and the branching fraction, as evaluated from their expressions."""
        return [self.count, self._branching]

    def _check_process(self) -> None:
        if self._process is None:
            if self._head or self._energy < pythia.LEAST_ENERGY:
                raise InputError(
                    f"the continuum has no signal, and needs {pythia.LEAST_ENERGY:g} GeV or more."
                )
            return
        one, other = self._process[1]
        if other != conjugate(one) or (self._head and self._head.species not in (one, other)):
            raise InputError("this must give a meson and its conjugate, one of them the signal's.")
        if 2 * (one.mass or 0) >= self._energy:
            raise InputError(f"the beams' {self._energy:g} GeV are too little for two {one.name}.")

    def chosen(self, index: int) -> Array:
        """Return which of each event's two mesons are signal in that block, as (2, events)."""
        count, rng = (
            min(SIZE, self.count - index * SIZE),
            stream(self._seed, *self.place, index, "signal"),
        )
        if self._branching is not None:
            return rng.random((2, count)) < self._branching
        return (rng.integers(2, size=count) == np.arange(2)[:, None]) & bool(self._head)

    def block(self, index: int, kinematics: Columns) -> Block:
        """Generate the block with this index. `kinematics` has a row for each signal decay."""
        rng, record, signal = stream(self._seed, *self.place, index), Record(), self.chosen(index)
        count = signal.shape[1]
        generator = pythia.Pythia(rng, None if self._process else self._energy)
        p4 = np.outer([1, 0, 0, 0], self._energies(count, rng))
        code = self._process[0].code if self._process else _VIRTUAL_PHOTON
        own = {"event": np.arange(count), "p4": p4, "place": np.zeros((4, count))}
        record.add(
            **own, pdg=np.full(count, code), mother=np.full(count, -1), decayed=np.ones(count, bool)
        )
        if self._process:
            self._mesons(record, own, signal, kinematics, rng)
        so_far = record.whole()
        starts = np.arange(count)
        if self._process:
            starts = np.flatnonzero(~so_far["decayed"] & generator.unstable(so_far["pdg"]))
            made = generator.decays(so_far["pdg"][starts], so_far["p4"][:, starts])
        else:
            made = generator.collisions(count)
        source = starts[made.pop("source")]
        made["mother"] = np.where(made["mother"] < 0, source, made["mother"] + length(so_far))
        made["place"] = made["place"] + so_far["place"][:, source]
        record.add(event=so_far["event"][source], **made)
        whole = record.whole()
        whole["decayed"][starts] = True
        return self._listed(index, count, whole, generator.charges(whole["pdg"]))

    def _energies(self, count: int, rng: np.random.Generator) -> Array:
        energies = np.full(count, self._energy)
        if self._process:
            todo = np.arange(count)
            while len(todo):  # below threshold there is no such event
                energies[todo] = rng.normal(self._energy, self._beam.spread, len(todo))
                todo = todo[energies[todo] <= 2 * (self._process[1][0].mass or 0)]
        return energies

    def _mesons(
        self,
        record: Record,
        root: dict[str, Array],
        signal: Array,
        kinematics: Columns,
        rng: np.random.Generator,
    ) -> None:
        """Add each event's two mesons to the record, with the decay chains of the signal."""
        assert self._process is not None
        count, first = signal.shape[1], self._process[1][0]
        cos = 2 * np.sin(np.arcsin(rng.uniform(-1, 1, count)) / 3)  # sin²θ, as from a vector
        heading = turned(np.outer([0, 0, 1], np.ones(count)), cos, rng)
        momenta = two_body(root["p4"][0], [np.full(count, first.mass)] * 2, heading)
        both = {key: np.tile(values, 2) for key, values in root.items()}
        both |= {"mother": both["event"], "p4": np.hstack(momenta)}
        for stage, which in ((Stage(first), ~signal.ravel()), (self._head, signal.ravel())):
            if stage and which.any():
                both["flavour"] = np.repeat([1, -1] if stage.species == first else [-1, 1], count)
                record.decay(
                    stage, take(both, which), np.tile(root["p4"], 2)[:, which], kinematics, rng
                )

    def _listed(self, index: int, count: int, whole: dict[str, Array], charges: Array) -> Block:
        """Return the particles as a block, sorted by event and boosted to the laboratory frame."""
        order = np.argsort(whole["event"], kind="stable")
        whole, rows = take(whole, order), np.append(np.argsort(order), -1)
        p4, place = (boosted(whole[key], self._beam.p4[:, None]) for key in ("p4", "place"))
        particles = {
            **{"event": whole["event"], "pdg": whole["pdg"], "mother": rows[whole["mother"]]},
            **{"stable": ~whole["decayed"], "charge": charges[order]},
            **dict(zip(("e", "px", "py", "pz", "vx", "vy", "vz"), (*p4, *place[1:]), strict=True)),
        }
        return Block(index * SIZE, count, {"particle": particles, "event": {}})

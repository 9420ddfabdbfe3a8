"""Makes the rows of a sample of candidates, by passing blocks of events through particle lists."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from zemach.core.arrays import Array, Columns, take
from zemach.core.errors import InputError, Place, at
from zemach.core.identities import IDENTITY, candidate_identities
from zemach.core.keys import digest
from zemach.core.seeds import stream
from zemach.core.table import Table
from zemach.expressions.parsing import apply, name, number
from zemach.parameters.outcome import Outcome
from zemach.parameters.scope import Scope
from zemach.parameters.specs import written
from zemach.parameters.unknown import certainly
from zemach.physics import fourvectors
from zemach.physics.kinematic_fit import Beam
from zemach.reconstruction import reading, summary
from zemach.reconstruction.beam_spread import with_spread
from zemach.reconstruction.blocks import GENERATED, SIZE, Block, Contents
from zemach.reconstruction.combination import Reconstruction
from zemach.reconstruction.detector import COLUMNS, Detector
from zemach.reconstruction.lists import Lists, ParticleList
from zemach.reconstruction.simulation import Simulation
from zemach.reconstruction.spec import BeamSpec, EventsSpec
from zemach.samples.access import columns_for, numbers
from zemach.samples.columns import LocatedExpression, Origin, SampleDefinition
from zemach.samples.spec import SampleSpec
from zemach.workflow.cache import EventCache
from zemach.workflow.steps.base import Runtime, SampleContext
from zemach.workflow.steps.rows import Rows, RowSource

#: The number of blocks that go to the workers together. Their candidates wait in memory for the
#: sample's cuts.
_WAVE = 64
_BEAM_TOLERANCE = 0.003  # GeV


def _beam(spec: BeamSpec, scope: Scope, place: Place) -> Beam:
    """Return the beam that an entry of `events` describes. Refuse values that cannot be in GeV."""
    mass, spread = (scope.number(getattr(spec, key), (*place, key)) for key in ("mass", "spread"))
    momentum, spot = (
        np.array([scope.number(x, (*place, key)) for x in getattr(spec, key)])
        for key in ("momentum", "spot")
    )
    if certainly(
        lambda: mass <= 0 or mass > 1000 or spread < 0 or spread > 0.05 * mass or (spot < 0).any()
    ):
        raise InputError("'mass' and 'spread' are in GeV, and no width is negative.", place)
    if (np.abs([mass, *momentum]) > 1e6).any():
        raise InputError("no collider has over a million GeV. Check the mass and momentum.", place)
    return Beam(np.array([np.sqrt(mass**2 + momentum @ momentum), *momentum]), spread, spot)


@dataclass
class _Counts:
    """The numbers of candidates and of true decays, in one block or summed over the blocks."""

    #: The counts after each cut of each list and mode, as in `Reconstruction.tally`.
    tally: Counter[Any] = field(default_factory=Counter)
    #: The number of true decays, by the name of the list and the label of the mode.
    true: Counter[Any] = field(default_factory=Counter)
    #: The number of true decays of the sample's own list, by the index of the mode.
    generated: Counter[int] = field(default_factory=Counter)


class CandidateRows(RowSource):
    """The candidates that a list of particles finds in whole events."""

    shows_progress = True

    def __init__(self, sample: str, spec: SampleSpec, context: SampleContext) -> None:
        self._sample, self._generated, scope = sample, spec.generated, Scope(context)
        with at("samples", sample, "events"):
            events: EventsSpec = context.entry("events", str(spec.events))
        self.place = place = ("events", str(spec.events))
        self._spec, self._seed = events, context.seed()
        self._beam = _beam(events.beam, scope, (*place, "beam"))
        self._detector = events.detector and Detector.of(
            events.detector, scope, (*place, "detector")
        )
        self._files, self._simulation = (
            context.files(place) if events.file else [],
            None,
        )
        if self._files:
            with at(*place, "file"):
                self._stored = reading.contents(self._files)
            self.count = sum(file.events or 0 for file in self._files)
        else:
            assert events.simulate is not None
            where = (*place, "simulate")
            self._simulation = Simulation(events.simulate, self._beam, scope, where, self._seed)
            self._stored = Contents.of("the simulation", [f"particle_{n}" for n in GENERATED], ())
            self.count = self._simulation.count
            if rows := events.simulate.kinematics:
                with at(*where, "kinematics"):
                    context.keep(
                        rows, columns_for(context.definition(rows), self._simulation.columns, None)
                    )
        contents = self._stored
        if self._detector:
            with at(*place, "detector"):
                contents.require("particle", GENERATED, "a detector")
            contents = contents._replace(columns=contents.columns | COLUMNS)
        if spec.generated and not contents.truth:
            raise InputError(
                "these events have no generated particles.", ("samples", sample, "generated")
            )
        with at("samples", sample, "candidates"):
            self._list = Lists(partial(context.entry, "particles"), scope, contents)(
                str(spec.candidates)
            )
        self._truth, self.listed, self.datasets = contents.truth, self._list, [self.dataset]
        self.origins = [Origin(f"the list '{self._list.name}'", list(self._list.names))]
        # The lists' cuts are written in the sample's columns, so that a fit's region knows them.
        self.bounds = [] if self._generated else list(_cuts(self._list, ""))

    @cached_property
    def dataset(self) -> str:
        """The key of the events, which does not depend on the detector or on the particle lists."""
        if self._files:
            return digest([file.identity for file in self._files])
        assert self._simulation is not None
        beam = [self._beam.p4.tolist(), self._beam.spread, self._beam.spot.tolist()]
        numbers = self._simulation.numbers
        return digest([self.place, written(self._spec.simulate), beam, numbers, self._seed])

    def rows(self, definition: SampleDefinition, wanted: list[str], runtime: Runtime) -> Rows:
        wanted = list(dict.fromkeys([*definition.own, *wanted]))
        return Rows(self._chunks(definition.inputs(wanted), runtime), wanted)

    def _chunks(self, columns: list[str], runtime: Runtime) -> Iterator[Table]:
        self._counts, indices = _Counts(), range(-(-self.count // SIZE))
        kinematics, event_cache = self._kinematics(runtime, len(indices)), runtime.event_cache
        if self._simulation:
            used = b"".join(column.tobytes() for rows in kinematics for column in rows.values())
            key = digest([self.dataset, hashlib.sha256(used).hexdigest()])
            event_cache = event_cache.of(self.place[1], key)
        work = partial(self._selected, [c for c in columns if c != IDENTITY], event_cache)
        with runtime.progress.task(f"reconstructing {self._sample}", len(indices)) as advance:
            for first in range(0, len(indices), _WAVE):
                wave = [(index, kinematics[index]) for index in indices[first : first + _WAVE]]
                for count, rows, counts in runtime.workers.map(work, wave, advance):
                    for key, counter in vars(counts).items():
                        getattr(self._counts, key).update(counter)
                    yield Table(count, rows)

    def _kinematics(self, runtime: Runtime, blocks: int) -> list[Columns]:
        """Return for each block the rows of the sample `kinematics` that its signal decays take."""
        sample = self._spec.simulate and self._spec.simulate.kinematics
        if not self._simulation or not sample:
            return [{}] * blocks
        table = runtime.samples.table(sample)
        ends = np.cumsum([0, *(self._simulation.chosen(index).sum() for index in range(blocks))])
        with at(*self._simulation.place, "kinematics"):
            if table.events < ends[-1] or table.weights is not None:
                raise InputError(
                    f"'{sample}' needs a row for each of the {ends[-1]:,} signal decays, and no "
                    f"weights. It has {table.events:,} rows."
                )
            columns = numbers(table, sample, self._simulation.columns)
        return [take(columns, slice(*ends[index : index + 2])) for index in range(blocks)]

    def _block(
        self, index: int, kinematics: Columns, columns: Sequence[str], event_cache: EventCache
    ) -> Block:
        """Return one block of events, simulated or read, after the detector if there is one."""
        if self._simulation:
            if (particles := event_cache.get(index)) is None:
                particles = event_cache.put(
                    index, self._simulation.block(index, kinematics)["particle"]
                )
            count = min(SIZE, self.count - index * SIZE)
            block = Block(index * SIZE, count, {"particle": particles, "event": {}})
        else:
            block = reading.read_block(self._files, index, self._wanted(columns))
            self._check_beam(block)
            if self._detector and self._beam.spread:
                block = with_spread(
                    block, self._beam, stream(self._seed, *self.place, index, "beam")
                )
        if not self._detector:
            return block
        return self._detector(block, self._beam.spot, stream(self._seed, *self.place, index))

    def _wanted(self, columns: Sequence[str]) -> dict[str, Any]:
        """Return the columns to read, by kind. Of the event's own, only those named are read."""
        trees = [each.tree for source in self._list.family() for each in source.expressions()]
        named = [*columns, *(name for tree in trees for name in tree.names)]
        stored = self._stored.columns
        flat = [c for c in stored["event"] if any(n.endswith(f"event.{c}") for n in named)]
        kinds = {"particle": GENERATED if self._truth else ()}
        if not self._detector:
            kinds |= {kind: stored[kind] for kind in ("track", "shower")}  # type: ignore[misc]
        return {kind: names for kind, names in kinds.items() if names} | {"event": flat}

    def _check_beam(self, block: Block) -> None:
        """Refuse a beam that differs from the median total four-momentum of the stable particles.

        A file without generated particles is not checked.
        """
        if (own := block.columns.get("particle")) and len(own["event"]):
            stable = own["stable"] != 0
            sums = [np.bincount(own["event"], own[k] * stable) for k in ("e", "px", "py", "pz")]
            p4 = np.median(sums, axis=1)
            if np.abs(p4 - self._beam.p4).max() > _BEAM_TOLERANCE + 2 * self._beam.spread:
                raise InputError(
                    f"the generated events have a mass of {fourvectors.mass(p4):.4f} GeV and a "
                    f"momentum of {(np.round(p4[1:], 4) + 0).tolist()} GeV. Give those here.",
                    (*self.place, "beam"),
                )

    def _selected(
        self, columns: list[str], event_cache: EventCache, item: tuple[int, Columns]
    ) -> tuple[int, dict[str, Array], _Counts]:
        """Reconstruct one block, and return its number of candidates, their columns and counts."""
        with at(*self.place):
            whole = Reconstruction(self._block(*item, columns, event_cache), self._beam, self._seed)
            found = (whole.ideal if self._generated else whole).table(self._list)
            rows = {column: np.array(found[column], dtype=float) for column in columns}
            kind = f"{self._list.name} {self._generated}"
            rows[IDENTITY] = candidate_identities(self.dataset, found.event + item[0] * SIZE, kind)
            counts = _Counts(whole.tally)
            if self._truth:
                counts.generated.update(whole.ideal.table(self._list)["mode"].astype(int).tolist())
                for source in self._list.family():
                    for part in whole.ideal[source].parts:
                        counts.true[source.name, part.mode.label] = len(part.event)
        whole.forget()
        return len(found.event), rows, counts

    def completed(self, outcome: Outcome, runtime: Runtime) -> Outcome:
        counts, modes = self._counts, max(len(self._list.mode_labels), 1)
        generated = [counts.generated[mode] for mode in range(1, modes + 1)]
        lists, warnings = summary.flows(counts.tally, counts.true, self._truth)
        record = {"whole_events": self.count, "parametrised": bool(self._detector), "lists": lists}
        return replace(
            outcome,
            state={"generated": generated},
            record=outcome.record | record,
            warnings=[*warnings, *outcome.warnings],
        )


def _cuts(source: ParticleList, path: str) -> Iterator[LocatedExpression]:
    """Yield the cuts that a list's candidates have passed, with `path` before each column's name.

    A cut that only some modes have holds for those modes alone. The daughters' cuts are included
    only if the list has a single mode.
    """
    every = [[cut for _, cut in mode.cuts] for mode in source.modes]
    for mode, cuts in zip(source.modes, every, strict=True):
        for cut in cuts:
            tree = cut.tree.substituted({each: name(path + each) for each in cut.tree.names})
            if not all(cut in others for others in every):
                tree = apply("or", apply("!=", name(f"{path}mode"), number(mode.index)), tree)
            yield LocatedExpression(tree, cut.place)
    if len(source.modes) == 1:
        for daughter in source.modes[0].daughters:
            yield from _cuts(daughter.source, f"{path}{daughter.label}.")

"""Where a sample gets its rows: files, other samples or a generator."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from zemach.core.errors import at
from zemach.core.identities import IDENTITY, identities
from zemach.core.keys import digest
from zemach.core.seeds import stream
from zemach.core.table import Table
from zemach.io.friends import Friend
from zemach.parameters.outcome import Outcome
from zemach.reconstruction.lists import ParticleList
from zemach.samples.columns import LocatedExpression, Origin, SampleDefinition
from zemach.samples.spec import SampleSpec
from zemach.workflow.steps.base import Runtime, SampleContext


class Rows(NamedTuple):
    """The rows that come into a sample, before its own columns and cuts."""

    chunks: Iterable[Table]
    #: The columns that the sample is to keep.
    wanted: list[str]
    #: The number of rows, if that is known in advance.
    events: int | None = None
    warnings: Sequence[str] = ()


class RowSource(ABC):
    """One of the ways in which a sample gets its rows."""

    #: The columns that the rows come with, for each file or sample that they come from.
    origins: list[Origin]
    #: The keys of the datasets that it reads or makes itself, in the order of their rows.
    datasets: Sequence[str] = ()
    #: What else its rows depend on, as plain data for the cache key.
    other_inputs: Sequence[object] = ()
    #: The cuts that the rows have passed already.
    bounds: Sequence[LocatedExpression] = ()
    #: The list whose candidates the rows are, if they are all from one pass over whole events.
    listed: ParticleList | None = None
    #: Whether it shows a progress bar of its own, so that the selection needs none.
    shows_progress = False

    @property
    def parents(self) -> dict[str, SampleDefinition]:
        """The samples that the rows are taken from."""
        return {}

    @abstractmethod
    def rows(self, definition: SampleDefinition, wanted: list[str], runtime: Runtime) -> Rows:
        """Return the rows, with the columns that those in `wanted` are made from."""

    def completed(self, outcome: Outcome, runtime: Runtime) -> Outcome:
        """Return the outcome of the selection, with the counts that the source has made added."""
        return outcome


class FileRows(RowSource):
    """The rows of the files under `file`."""

    def __init__(self, name: str, spec: SampleSpec, context: SampleContext) -> None:
        self._files = files = context.files(("samples", name))
        self._friends = list[Friend]()
        for label, entry in spec.friends.items():
            place = ("samples", name, "friends", label)
            self._friends.append(Friend(place, context.files(place), files, entry.match))
        more = [column for friend in self._friends for column in friend.names]
        long = {column for friend in self._friends for column in friend.long}
        self.origins = [
            Origin(
                file.label + " or its friends" * bool(more),
                names := [*file.names, *more],
                arrays=names,
                long=file.long | long,
            )
            for file in files
        ]
        self.datasets = [digest(file.identity) for file in files]
        self.other_inputs = [
            [file.definition for file in each]
            for each in (files, *(friend.files for friend in self._friends))
        ]

    def rows(self, definition: SampleDefinition, wanted: list[str], runtime: Runtime) -> Rows:
        counts, columns = [file.events for file in self._files], definition.inputs(wanted)
        count = None if None in counts else sum(each or 0 for each in counts)
        own = [name for name in columns if not any(each.has(name) for each in self._friends)]
        own += [name for friend in self._friends for name in friend.compared]
        chunks = self._read(definition, list(dict.fromkeys(own)))
        for friend in self._friends:
            chunks = friend.added(chunks, list(filter(friend.has, columns)))
        return Rows(chunks, wanted, count, [each for file in self._files for each in file.warnings])

    def _read(self, definition: SampleDefinition, columns: list[str]) -> Iterator[Table]:
        for file, dataset in zip(self._files, self.datasets, strict=True):
            with at(*definition.place, "file"):
                chunks = file.chunks([column for column in columns if column != IDENTITY])
                yield from _identified(chunks, dataset) if IDENTITY in columns else chunks


class InheritedRows(RowSource):
    """The rows of the samples under `from`."""

    def __init__(self, name: str, spec: SampleSpec, context: SampleContext) -> None:
        with at("samples", name, "from"):
            self._parents = {parent: context.definition(parent) for parent in spec.from_ or {}}
        self.origins = [each.as_origin() for each in self._parents.values()]
        if len(self._parents) == 1:
            self.listed = context.listed(*self._parents)

    @property
    def parents(self) -> dict[str, SampleDefinition]:
        return self._parents

    def rows(self, definition: SampleDefinition, wanted: list[str], runtime: Runtime) -> Rows:
        return Rows(self._taken(definition, definition.inputs(wanted), runtime), wanted)

    def _taken(
        self, definition: SampleDefinition, columns: list[str], runtime: Runtime
    ) -> Iterator[Table]:
        for parent, share in definition.shares.items():
            table = runtime.samples.table(parent)
            weights = table.weights if share == 1 else share * table.weights_or_ones()
            yield replace(table, columns={n: table.columns[n] for n in columns}, weights=weights)

    def completed(self, outcome: Outcome, runtime: Runtime) -> Outcome:
        if not self.listed:
            return outcome
        (parent,) = self._parents
        return replace(outcome, state=runtime.outcome(f"samples.{parent}").state)


class GeneratedRows(RowSource):
    """The events that `generate` draws from a model. The sample keeps all their columns."""

    def __init__(self, name: str, spec: SampleSpec, context: SampleContext) -> None:
        generator = context.generator(name)
        assert generator.generation is not None
        self._generation, self._seed = generator.generation, generator.seed
        self.origins = [Origin(f"the generated sample '{name}'", self._generation.columns)]
        self.datasets, self.bounds = [context.key(f"generators.{name}")], self._generation.bounds

    def rows(self, definition: SampleDefinition, wanted: list[str], runtime: Runtime) -> Rows:
        owner = runtime.owner(f"generators.{definition.name}")
        events, rng = owner.events(), stream(self._seed, "samples", definition.name)
        draw = partial(self._generation.run, events, rng, runtime.progress)
        if owner is runtime:
            table, warnings = draw()
        else:  # Variations keep the nominal events, and often several select them again.
            made_from = ["generated", *self.datasets]
            arrays = events.array_cache.get(made_from, lambda: tuple(draw()[0].columns.values()))
            table, warnings = self._generation.table(arrays), []
        wanted = list(dict.fromkeys([*table.columns, *definition.own, *wanted]))
        return Rows(_identified([table], self.datasets[0]), wanted, table.events, warnings)


def _identified(chunks: Iterable[Table], dataset: str) -> Iterator[Table]:
    """Yield the chunks of a dataset, each with the identities of its events."""
    first = 0
    for chunk in chunks:
        ids = identities(dataset, np.arange(first, first := first + chunk.events))
        yield replace(chunk, columns={**chunk.columns, IDENTITY: ids})

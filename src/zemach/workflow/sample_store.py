"""Keeps the selected events of each sample during a run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from zemach.core.table import Table
from zemach.workflow.cache import Cache


@dataclass
class SampleStore:
    """The selected events of a run, taken from memory or the cache, or else selected again."""

    #: The columns that some step reads, for each sample.
    wanted: dict[str, list[str]]
    #: The cache key of each sample that this run selects itself.
    keys: Mapping[str, str]
    cache: Cache | None
    #: The function that runs the step of a given name. That step ends by calling `store`.
    select: Callable[[str], object]
    #: Under a variation, the store that has the other samples.
    nominal: SampleStore | None = None
    _tables: dict[str, Table] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """Return what a worker gets: the tables, but no access to the output folder."""
        return self.__dict__ | {"cache": None}

    def columns(self, sample: str) -> list[str]:
        """Return the columns of the sample that later steps read."""
        return self.wanted[sample]

    def table(self, sample: str) -> Table:
        """Return the sample with the columns that later steps read."""
        if self.nominal and sample not in self.keys:
            return self.nominal.table(sample)
        if sample not in self._tables:
            if stored := self._stored(sample, self.columns(sample)):
                self._tables[sample] = stored
            else:
                self.select(f"samples.{sample}")
        return self._tables[sample]

    def whole(self, sample: str) -> Table:
        """Return the sample with all its stored columns, also those that no step reads."""
        if (stored := self._stored(sample)) is None:
            self.select(f"samples.{sample}")
        return stored or self._stored(sample) or self.table(sample)

    def store(self, sample: str, table: Table) -> None:
        """Keep a sample that has just been selected."""
        columns = {name: table.columns[name] for name in self.columns(sample)}
        self._tables[sample] = replace(table, columns=columns)
        if self.cache:
            self.cache.put_table(f"samples.{sample}", self.keys[sample], table)

    def _stored(self, sample: str, columns: list[str] | None = None) -> Table | None:
        if self.cache is None:
            return None
        return self.cache.table(f"samples.{sample}", self.keys[sample], columns)

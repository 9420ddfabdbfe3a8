"""Hands the toys and variations of steps to the workers, and keeps each result as it comes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from zemach.core.keys import digest
from zemach.core.progress import Progress
from zemach.core.workers import Workers
from zemach.workflow.cache import Cache, Journal

#: The journal in which the correlations between sources of error are kept.
CORRELATIONS = "correlations"
#: The usual time in seconds that it takes to set a fit up again.
REFIT = 0.25


@dataclass
class Journals:
    """The journals of one run, by the names of their steps."""

    cache: Cache | None
    #: The key of each toy study and limit. Its toys stay valid while its definition is unchanged.
    toy_keys: Mapping[str, str]
    workers: Workers
    progress: Progress
    _open: dict[str, Journal] = field(default_factory=dict)

    def key(self, step: str) -> str:
        """Return the cache key of a step's journal.

        Only steps with toys have keys of their own. A variation is identified by its entry's key.
        """
        return self.toy_keys.get(step) or digest(None)

    def __getitem__(self, step: str) -> Journal:
        if step not in self._open:
            cache = self.cache
            self._open[step] = cache.journal(step, self.key(step)) if cache else Journal(None)
        return self._open[step]

    def detached(self) -> "Journals":
        """Return journals for a worker or a variation, which write nothing to the disk."""
        known = {CORRELATIONS: self[CORRELATIONS].in_memory()}
        return Journals(None, self.toy_keys, Workers(), Progress(), known)

    def work_off(
        self,
        function: Callable[[Any], Any],
        items: Mapping[tuple[str, str], Any],
        label: str = "variations",
        usual: float = REFIT,
    ) -> None:
        """Call the function for each item that is in no journal yet, and add its result.

        Each one is given under the name of its step and its key in that step's journal.
        """
        todo = [(step, key) for step, key in items if key not in self[step].entries]
        with self.progress.task(label, len(todo)) as advance:
            for index, result in self.workers.results(function, [items[e] for e in todo], usual):
                step, key = todo[index]
                self[step].add(key, result)
                advance(1)

    def counted(
        self, step: str, function: Callable[[list[int]], list[Any]], count: int, size: int
    ) -> list[Any]:
        """Return a result for each index below the count. The function gets `size` at a time."""
        journal = self[step]
        todo = [index for index in range(count) if str(index) not in journal.entries]
        batches = [todo[start : start + size] for start in range(0, len(todo), size)]
        with self.progress.task(step, len(todo)) as advance:
            for index, results in self.workers.results(function, batches):
                journal.update(dict(zip(map(str, batches[index]), results, strict=True)))
                advance(len(results))
        del self._open[step]
        return [journal.entries[str(index)] for index in range(count)]

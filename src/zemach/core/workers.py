"""How independent pieces of work are handed out."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    """A runner of independent tasks, which does them in this process, one after the other.

    A run replaces it with processes or a cluster.
    """

    def start(self, module: str, items: int) -> None:
        """Start workers for a coming job of this many items, and have all import this module."""

    def results(
        self, function: Callable[[T], R], items: Sequence[T], usual: float = 0.0
    ) -> Iterator[tuple[int, R]]:
        """Yield each item's index and the function's result for it, in the order they finish.

        No result may depend on where it was computed, or on what was computed there before.
        `usual` is the time in seconds to expect of an item, until one has been timed.
        """
        return ((index, function(item)) for index, item in enumerate(items))

    def map(
        self,
        function: Callable[[T], R],
        items: Sequence[T],
        advance: Callable[[int], None] = lambda _: None,
        usual: float = 0.0,
    ) -> list[R]:
        """Return the function's results in the order of the items. Call `advance(1)` for each."""
        found = {}
        for index, result in self.results(function, items, usual):
            found[index] = result
            advance(1)
        return [found[index] for index in range(len(items))]

    def __reduce__(self) -> Any:
        return Workers, ()  # a copy that is sent to a worker hands out no work itself

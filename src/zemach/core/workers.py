"""How independent pieces of work are handed out."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    """Does them here, one after the other. A run replaces it with processes or a cluster."""

    def results(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[tuple[int, R]]:
        """Each with its item's index, as they come. None may depend on where it was worked out,
        or on what was worked out there before."""
        return ((index, function(item)) for index, item in enumerate(items))

    def map(
        self,
        function: Callable[[T], R],
        items: Sequence[T],
        advance: Callable[[int], None] = lambda _: None,
    ) -> list[R]:
        found = {}
        for index, result in self.results(function, items):
            found[index] = result
            advance(1)
        return [found[index] for index in range(len(items))]

    def __reduce__(self) -> Any:
        return Workers, ()  # a worker does its own work

"""How long work tells whoever is watching."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Shows nothing. The command replaces it with bars."""

    @contextmanager
    def task(self, label: str, total: int | None) -> Iterator[Callable[[int], None]]:
        """Gives a function to call with each amount of work done."""
        yield lambda _: None

    def step(self, name: str, outcome: str) -> None:
        """A step of the analysis has ended."""

"""The interface through which long work reports its progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """A receiver of progress reports that shows nothing. The command replaces it with bars."""

    @contextmanager
    def task(self, label: str, total: int | None) -> Iterator[Callable[[int], None]]:
        """Start a task of `total` units, and yield a function to call with each amount done."""
        yield lambda _: None

    def step(self, name: str, outcome: str) -> None:
        """Report that a step of the analysis has ended, and how, such as "skipped"."""

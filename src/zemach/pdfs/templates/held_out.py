"""What learned models share: their settings, and the events that are held out to test them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from zemach.core.arrays import Array
from zemach.core.errors import InputError, Place
from zemach.core.messages import Safe
from zemach.core.seeds import stream

_LEAST_EVENTS = 200
_DOUBTFUL = 1e-3  # a closure test with a lower p-value gives a warning
#: A leaf of a tree must expect this many events.
LEAST_IN_LEAF = 40
#: The training stops after this many trees that do not describe the held-out events better.
PATIENCE = 30


class Training(NamedTuple):
    """The settings of the trees, the share that is held out, and the stream that chooses it."""

    trees: int
    depth: int
    rate: float
    held_out: float
    drawn: tuple[int, str, str]

    def held(self, count: int) -> Array:
        """Return for each of so many events whether it is held out."""
        return stream(*self.drawn).random(count) < self.held_out


def refuse_few(count: int, of: str, place: Place) -> None:
    """Refuse a sample with too few events to learn from."""
    if count < _LEAST_EVENTS:
        raise InputError(f"{of} has {count} events: too few to learn from.", place)


def doubts(closures: Iterable[Mapping[str, Any]], keys: str) -> list[str]:
    """Return a warning for each failed closure test, which suggests raising these keys."""
    return [
        Safe(
            f"The learned model '{each['model']}' does not describe the held-out events of "
            f"{each['of']}: χ² is {each['chi2']:.0f} for {each['ndf']} degrees of freedom. "
            f"Look at its closure plot, and try more {keys}."
        )
        for each in closures
        if each["p_value"] < _DOUBTFUL
    ]

"""The type of a number that is not known yet, because it waits for the result of another step.

Every step is first bound before anything has run, to check the file and to learn what the step
needs. A check on such a number cannot be decided then, whichever way its comparison is written. So
comparing an `Unknown` raises, and a check is written as `if certainly(lambda: x < 0): raise ...`.
It is decided when the step is bound again to run.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import isnan
from typing import Any, NoReturn

from zemach.core.errors import InputError, Place


class NotKnownYetError(Exception):
    """Raised where an `Unknown` is compared with a number outside `certainly`."""


class Unknown(float):
    """A number that stays unknown through arithmetic. Inside a numpy array it becomes NaN."""

    def __new__(cls, _: object = None) -> "Unknown":
        return super().__new__(cls, "nan")

    def _compared(self, other: object) -> NoReturn:
        raise NotKnownYetError

    def _combined(self, *others: Any) -> Any:
        return Unknown() if all(isinstance(x, int | float) for x in others) else NotImplemented

    __lt__ = __le__ = __gt__ = __ge__ = _compared
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _combined
    __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __neg__ = __abs__ = _combined


def as_number(value: float) -> float:
    """Return what numpy has worked out as a Python number, which is `Unknown` if an input was."""
    return Unknown() if isnan(value) else float(value)


def is_known(*values: float) -> bool:
    """Tell whether all these numbers are known, also if they have been through numpy."""
    return not any(map(isnan, values))


def certainly(condition: Callable[[], object]) -> bool:
    """Tell whether a condition holds. It does not while it rests on a number that is not known."""
    try:
        return bool(condition())
    except NotKnownYetError:
        return False


def require_within(value: float, low: float, high: float, cause: str, place: Place = ()) -> None:
    """Refuse a value outside [low, high]."""
    if certainly(lambda: not low <= value <= high):
        raise InputError(cause, place)


def require_increasing(values: Sequence[float], cause: str = "", place: Place = ()) -> None:
    """Refuse the ends of a range, or the edges of bins, unless each is above the one before."""
    for low, high in pairwise(values):
        if is_known(low, high) and low >= high:
            raise InputError(cause or f"[{low:g}, {high:g}] must go from low to high.", place)

"""The types of warnings and problems. Code tells them apart by these, and never by their text."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


class Safe(str):
    """A message that tells nothing of any result's value, except of the results in `about`.

    A step that depends on a blinded result has all its other messages withheld. Text that is made
    from this one is a plain `str` again, so a mark never spreads by accident.
    """

    about: tuple[str, ...]

    def __new__(cls, text: str, about: Iterable[str] = ()) -> Safe:
        """Make the message. The names in `about` are written without the name of their step."""
        message = super().__new__(cls, text)
        message.about = tuple(map(str, about))
        return message


class FailedTest(Safe):
    """The warning that a fit fails a test of its goodness."""


class AtZero(Safe):
    """The problem that a parameter has ended on its 'min' of zero."""


class Telling(Safe):
    """A warning that shows, just by being there, how large a signal is.

    Where other warnings would be withheld, it is left out with no notice.
    """


_TYPES = {kind.__name__: kind for kind in (Safe, FailedTest, AtZero, Telling)}


def message_to_json(message: str) -> Any:
    """Return a message as plain data that keep its type."""
    if not isinstance(message, Safe):
        return message
    return {"type": type(message).__name__, "text": str(message), "about": message.about}


def message_from_json(stored: Any) -> str:
    """Return the message that `message_to_json` has stored."""
    if isinstance(stored, str):
        return stored
    return _TYPES[stored["type"]](stored["text"], stored["about"])

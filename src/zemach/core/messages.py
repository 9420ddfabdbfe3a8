"""The mark on a warning or a problem that a blind analysis may show."""

from __future__ import annotations

from collections.abc import Iterable


class Safe(str):
    """A message that tells nothing of any result's value, except of the results in `about`.

    A step that depends on a blinded result has all its other messages withheld. Text that is made
    from this one is a plain `str` again, so a mark never spreads by accident.
    """

    about: tuple[str, ...]

    def __new__(cls, text: str, about: Iterable[str] = ()) -> Safe:
        """The names in `about` are without the name of their step."""
        message = super().__new__(cls, text)
        message.about = tuple(map(str, about))
        return message

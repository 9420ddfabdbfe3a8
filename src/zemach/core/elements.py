"""The names of the numbers that are taken from a column of arrays: `x[0]` and `length(x)`."""

import re
from collections.abc import Container
from typing import NamedTuple

_ELEMENT = re.compile(r"(?P<array>.+?)(?P<indices>(?:\[[0-9]+\])*)", re.DOTALL)


class Element(NamedTuple):
    """A column, the indices of one of its elements, and whether that element's length is meant."""

    array: str
    indices: tuple[int, ...] = ()
    length: bool = False

    @classmethod
    def named(cls, name: str) -> "Element":
        """Return what a name refers to. A plain name has no indices."""
        length = name.startswith("length(") and name.endswith(")")
        found = _ELEMENT.fullmatch(name[7:-1] if length else name)
        if found is None:
            return cls(name)
        return cls(found["array"], tuple(map(int, re.findall("[0-9]+", found["indices"]))), length)

    @property
    def name(self) -> str:
        """The name, as an expression writes it."""
        indexed = self.array + "".join(f"[{index}]" for index in self.indices)
        return f"length({indexed})" if self.length else indexed


def has_column(columns: Container[str], name: str) -> bool:
    """Tell whether a name is one of these columns, or an element or the length of one."""
    return name in columns or Element.named(name).array in columns

"""Categories that are made from one sample, by the ranges or by the values of a column."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError, Place, at, counted
from zemach.fits.spec import CategorySpec, SlicesSpec
from zemach.parameters.scope import Scope

_MOST_VALUES = 100


class SampleSlice(NamedTuple):
    """The part of a sample that one category has."""

    column: str
    #: The edges of all slices, or None if each slice is one of the `values`.
    edges: Array | None
    values: Array | None
    #: Which of the slices this is, from 0.
    number: int

    def chosen(self, x: Array) -> Array:
        """Return the mask of the events in it, given their column. Refuse events in no slice."""
        if self.edges is None:
            assert self.values is not None
            if len(others := x[~np.isin(x, self.values)]):
                raise InputError(
                    f"'{self.column}' also has the value {others[0]:g}. Add it to 'values', or cut "
                    "those events."
                )
            return x == self.values[self.number]
        if outside := int(((x < self.edges[0]) | (x > self.edges[-1])).sum()):
            left = counted(outside, "event")
            raise InputError(f"the slices leave out {left}. Cut on '{self.column}'.")
        chosen = np.searchsorted(self.edges[1:-1], x, side="right") == self.number
        if not chosen.any():
            raise InputError(f"slice{self.number + 1} has no event. Use fewer slices.")
        return chosen


class CategoryEntry(NamedTuple):
    """What the file says of one category, where it says it, and the category's slice if any."""

    spec: CategorySpec
    place: Place
    slice: SampleSlice | None = None


def sliced(
    spec: SlicesSpec, data: str, scope: Scope, fit: Place, found: Callable[[], list[float]]
) -> dict[str, CategoryEntry]:
    """Return the categories by their names. `found` reads the column's values from the data."""
    plain, place = CategorySpec.model_construct(data=data), (*fit, "slices")
    if spec.bins is not None:
        edges = spec.edges(scope, place)
        return {
            f"slice{number + 1}": CategoryEntry(
                plain, fit, SampleSlice(spec.of, edges, None, number)
            )
            for number in range(len(edges) - 1)
        }
    with at(*place, "of"):
        values = np.array([float(key) for key in spec.values] or found())
        if not len(values):
            raise InputError(f"sample '{data}' has no events. List the 'values'.")
        if len(values) > _MOST_VALUES or (values % 1).any():
            raise InputError(
                f"without 'bins', the column must hold whole numbers, and at most {_MOST_VALUES} "
                "different ones. For ranges of a column, give 'bins'."
            )
    entries, own = {}, list(spec.values.items())
    for number, value in enumerate(values):
        label = re.sub(r"\W", "_", f"{spec.of}_{value:.0f}".replace("-", "minus"))
        entries[label] = CategoryEntry(
            plain.model_copy(update=dict(own[number][1].entries())) if own else plain,
            (*place, "values", own[number][0]) if own else fit,
            SampleSlice(spec.of, None, values, number),
        )
    return entries

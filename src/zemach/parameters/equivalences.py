"""Changes of several parameters at once that leave a model the same, such as adding π to γ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zemach.autodiff.jets import as_jet
from zemach.core.arrays import Array
from zemach.parameters.space import (
    Equivalence,
    ParameterSet,
    ParameterValues,
    with_derivatives,
)


class OtherSolution(NamedTuple):
    """The parameter values after an `Equivalence`, and the indices of those that have changed."""

    values: Array
    changed: list[int]


def linked(equivalences: Sequence[Equivalence]) -> list[Equivalence]:
    """Join the equivalences of one kind that change the same free parameter. The first decides.

    Two decays that share γ or δ_B can add π to them only together.
    """
    found = list[Equivalence]()
    for each in (each for each in equivalences if each.decisive.free):
        tied = [x for x in found if x.convention == each.convention and _free(x) & _free(each)]
        changes = tuple(change for x in (*tied, each) for change in x.changes)
        found = [x for x in found if x not in tied] + [[*tied, each][0]._replace(changes=changes)]
    return found


def _free(equivalence: Equivalence) -> frozenset[int]:
    return frozenset().union(*(quantity.free for quantity, *_ in equivalence.changes))


def is_preferred(equivalence: Equivalence, values: Array, near: Array | None) -> bool:
    """Tell whether the values are in the conventional branch, or else in the one of `near`."""
    value, centre = ParameterValues(values)[equivalence.decisive], equivalence.centre
    if near is not None:
        centre = ParameterValues(near)[equivalence.decisive]
    return bool((np.cos(value - centre) if equivalence.periodic else value * centre) >= 0)


def other_solution(
    equivalence: Equivalence, parameter_set: ParameterSet, values: Array
) -> OtherSolution | None:
    """Return the values after the changes, or None if those would break a limit.

    Only a value that is linear in one free parameter is changed rightly. So the caller must test
    whether the likelihood stays the same.
    """
    point, found = with_derivatives(values), dict[int, float]()
    for quantity, sign, offset in equivalence.changes:
        jet = as_jet(point[quantity])
        if len(jet.first) != 1 or not all(jet.first.values()):
            continue
        ((index, slope),) = jet.first.items()
        turns = (0, -1, 1) if offset else (0,)
        steps = ((sign - 1) * jet.value + offset + 2 * np.pi * turn for turn in turns)
        options = [values[index] + step / slope for step in steps]
        allowed = list(filter(parameter_set.free[index].allows, options))
        if not allowed:
            return None
        found.setdefault(index, allowed[0])
    moved = np.array([found.get(index, value) for index, value in enumerate(values)])
    return OtherSolution(moved, list(found)) if found else None

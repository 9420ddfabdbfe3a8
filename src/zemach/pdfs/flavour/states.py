"""The flavour states of a rate, and the weights that an event's tags give them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from operator import mul

import numpy as np

from zemach.core.arrays import Array, Columns, Numeric, length
from zemach.expressions.parsing import Node
from zemach.parameters.space import ParameterValues
from zemach.pdfs.conjugates import SIGNS
from zemach.pdfs.flavour.tagger import Tagger
from zemach.phasespace.base import satisfied


@dataclass(frozen=True)
class FlavourStates:
    """Every combination of some true flavours, each of which has its taggers.

    A B⁰ that decays to a flavour-specific state has two: at production, and at the decay.
    """

    #: For each true flavour, the taggers that tell it. There may be none.
    groups: Sequence[Sequence[Tagger]]

    @property
    def states(self) -> list[tuple[int, ...]]:
        """The true flavours in each state. Without any flavour there is one state."""
        return list(product(SIGNS, repeat=len(self.groups)))

    @property
    def taggers(self) -> list[Tagger]:
        """All of the taggers."""
        return [tagger for group in self.groups for tagger in group]

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the taggers' decisions."""
        return tuple(tagger.column for tagger in self.taggers)

    def own(self, conditions: Sequence[Node]) -> list[Node]:
        """Return those conditions that are on the decisions."""
        return [each for each in conditions if set(each.names) <= set(self.columns)]

    def with_fired(self, events: Columns) -> dict[str, Array]:
        """Return the events with the hidden column of each tagger that tells if it has fired."""
        return {**events, **{each.fired: np.abs(events[each.column]) for each in self.taggers}}

    def _combined(self, of_taggers: dict[Tagger, list[Numeric]]) -> list[Numeric]:
        """Return for each state the product of the taggers' numbers for its flavours."""
        of_flavours = [
            [reduce(mul, [of_taggers[each][i] for each in group] or [1.0]) for i in range(2)]
            for group in self.groups
        ]
        return [reduce(mul, factors or [1.0]) for factors in product(*of_flavours)]

    def weights(self, events: Columns, point: ParameterValues) -> list[Numeric]:
        """Return for each state the probability of the events' decisions."""
        return self._combined({each: each.probabilities(events, point) for each in self.taggers})

    def summed(
        self, events: Columns, point: ParameterValues, conditions: Sequence[Node] = ()
    ) -> list[Numeric]:
        """Return the `weights` summed over the signs of the decisions that meet the conditions.

        They are single numbers unless there is such a condition, or an efficiency that differs
        between the flavours.
        """
        taggers, own = self.taggers, self.own(conditions)
        if not own:
            return self._combined({each: each.efficiencies(events, point) for each in taggers})
        ones = np.ones(length(events))
        fired = [ones if each.always else np.round(events[each.fired]) for each in taggers]
        # Both signs give the decision 0 of a tagger that has not fired, so each counts by half.
        share = np.prod([(1 + each) / 2 for each in fired], axis=0)
        found: list[Numeric] = [0.0] * len(self.states)
        for signs in product(SIGNS, repeat=len(taggers)):
            trial = {**events, **dict(zip(self.columns, map(mul, signs, fired), strict=True))}
            kept = share * satisfied(own, trial)
            found = [a + kept * b for a, b in zip(found, self.weights(trial, point), strict=True)]
        return found

    def drawn(
        self, sizes: Array, events: Columns, point: ParameterValues, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Draw the decisions of events whose states have these sizes before any tagger acts."""
        count = length(events)
        odds = np.array([np.broadcast_to(each, count) for each in self.summed(events, point)])
        below = np.cumsum(odds * sizes[:, None], axis=0)
        chosen = np.array(self.states)[(below[:-1] < rng.random(count) * below[-1]).sum(axis=0)]
        return {
            tagger.column: tagger.drawn(chosen[:, index], events, point, rng)
            for index, group in enumerate(self.groups)
            for tagger in group
        }

"""The deepest fit that a search has found of each of its models."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from zemach.fits.record import FitOutcome

#: A fit beats another of the same model if its NLL is lower by this much.
BEATEN = 0.01
#: Fits each set of added terms, starting from the outcome that is given with it.
Refitter: TypeAlias = Callable[[list[tuple[list[str], FitOutcome]]], list[FitOutcome]]


class DeepestFits:
    """The best fit so far of each model in a search. A model is a set of added candidates.

    A search fits the same model several times, from different starts. Every comparison takes its
    fits from here, so it never uses a minimum when a deeper one is known.
    """

    def __init__(self, refit: Refitter, unit: float) -> None:
        self._refit, self._margin = refit, BEATEN * unit
        self._best = dict[frozenset[str], FitOutcome]()
        self._tried = set[tuple[frozenset[str], tuple[float, ...]]]()
        #: How often a fit has been replaced. What was decided before that may no longer hold.
        self.replaced = 0

    def __getitem__(self, added: Sequence[str]) -> FitOutcome:
        return self._best[frozenset(added)]

    def offer(self, added: Sequence[str], outcome: FitOutcome) -> None:
        """Keep this fit if it is the first of its model, or is better than the one before."""
        key = frozenset(added)
        if (known := self._best.setdefault(key, outcome)) is outcome:
            return
        deeper = depth(outcome) < depth(known) - self._margin
        as_deep = depth(outcome) <= depth(known) + self._margin
        if deeper or (as_deep and outcome.trusted and not known.trusted):
            self._best[key] = outcome
            self.replaced += 1

    def fit(self, wanted: Sequence[tuple[list[str], Sequence[str]]]) -> None:
        """Fit the first model of each pair from the best fit of the second, unless that is done."""
        new = []
        for added, origin in wanted:
            attempt = (frozenset(added), tuple(self[origin].state.get("position", ())))
            if attempt not in self._tried:
                self._tried.add(attempt)
                new.append((added, self[origin]))
        for (added, _), outcome in zip(new, self._refit(new) if new else [], strict=True):
            self.offer(added, outcome)


def depth(outcome: FitOutcome) -> float:
    """Return the fit's NLL, or infinity if it has none or if that was falling without end."""
    nll = None if outcome.state.get("ran_away") else outcome.record.get("nll")
    return float(nll) if nll is not None and np.isfinite(nll) else np.inf

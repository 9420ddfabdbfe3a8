"""The work at the start of a fit that does not depend on the events, kept for the next fit."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from zemach.autodiff.jets import as_jet
from zemach.parameters.space import ParameterValues


class SharedStart:
    """The first point at which some likelihoods are evaluated, with all that is cached there.

    The toys of a study start from the same values, and have the same tables and integrals there.
    """

    def __init__(self) -> None:
        self._point: ParameterValues | None = None
        self._definition: object = None

    def __reduce__(self) -> Any:
        return SharedStart, ()  # A worker does that work again, which is quicker than sending it.

    def scratch(self, point: ParameterValues) -> AbstractContextManager[ParameterValues]:
        """Return `point.scratch()`, or the kept point if it has the same values and derivatives."""
        jets = map(as_jet, (*point.values, *point.direct.values()))
        numbers = [(jet.value, jet.first, jet.second) for jet in jets]
        definition = point.size, list(point.direct), point.integral_factors, numbers
        if self._point is None:
            self._point, self._definition = point, definition
        return nullcontext(self._point) if definition == self._definition else point.scratch()

"""What a likelihood needs of a model. The fitter sees nothing else."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.perevent import PerEvent
from zemach.core.arrays import Columns
from zemach.core.threads import remembering
from zemach.inference.compiled import CompiledDensity
from zemach.parameters.space import ParameterValues

#: What was worked out once for a block of events. The key is the part of the model that needs it.
Prepared: TypeAlias = dict[object, Any]


class DensityAtPoint(NamedTuple):
    """A density at one point of parameter space."""

    on: Callable[[Prepared], PerEvent]
    #: The expected number of events, which is then the integral. None: the integral is 1.
    expected: Expansion | None = None


class Density(Protocol):
    """A model's density over events, as a function of the parameters."""

    @property
    def compiled(self) -> CompiledDensity | None:
        """The same density with its NLL as a compiled loop, or None if it has no such form."""

    def prepare(self, columns: Columns) -> Prepared:
        """Do the work on these events that no parameter changes."""

    def at(self, point: ParameterValues) -> DensityAtPoint:
        """Return the density at these parameter values, to be evaluated on prepared events."""


def shared(on: Callable[[Prepared], PerEvent], expected: Expansion | None = None) -> DensityAtPoint:
    """Return a density that is evaluated once for a block, however many components use it."""
    return DensityAtPoint(remembering(on), expected)

"""The three stages of a model.

A `ModelSpec` is what the file says. Bound to a fit's parameters it is a `Shape`, which knows its
observables and has been checked, at no numerical cost. Placed in a region it is a `Factor`: an
unnormalised function that can be evaluated on events and integrated.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from zemach.autodiff.expansion import Expansion, total
from zemach.autodiff.perevent import Explicit, PerEvent
from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import Array, Columns, Numeric, blocks
from zemach.core.errors import InputError, Place, UnknownNameError, at, suggestion
from zemach.core.workers import Workers
from zemach.expressions.evaluation import Expression
from zemach.expressions.parsing import Node, number
from zemach.expressions.parsing import name as variable
from zemach.parameters.kinds import ResultKind
from zemach.parameters.scope import Scope, ValueContext
from zemach.parameters.space import ParameterValues
from zemach.parameters.specs import Spec
from zemach.phasespace.base import Domain, PhaseSpace, Support
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule
from zemach.phasespace.region import Region

Integral: TypeAlias = Callable[[ParameterValues], Expansion]


class ModelSpec(Spec):
    def resolved(self, place: Place) -> Self:
        """With everything filled in that would come from the particle table."""
        return self

    def phase_space(self, scope: Scope, name: str) -> PhaseSpace | None:
        """Return the phase space that this model defines, if it is the model of a decay."""
        return None

    def particle_names(self) -> dict[str, str | None]:
        """Return the particle that each of its terms stands for, to label the term with."""
        return {}

    @abstractmethod
    def bind(self, binder: Binder, name: str) -> BoundModel: ...


class FitCategory(Protocol):
    """A category of a fit, as a model that is taken from that fit needs it."""

    @property
    def name(self) -> str: ...

    @property
    def mixture(self) -> BoundModel: ...

    @property
    def region(self) -> Region: ...

    @property
    def windows(self) -> Mapping[str, list[Node]]: ...


class FitSummary(Protocol):
    @property
    def categories(self) -> Sequence[FitCategory]: ...

    @property
    def result_names(self) -> list[str]: ...

    @property
    def kinds(self) -> Mapping[str, ResultKind]: ...


class ModelContext(ValueContext, Protocol):
    def fit(self, name: str) -> FitSummary:
        """Refuses a name that is not a fit's."""

    def model(self, name: str) -> ModelSpec | None: ...

    def model_names(self) -> list[str]: ...

    def seed(self) -> int: ...

    def slices(self, fit: str) -> tuple[str, Array] | None:
        """The column and the edges, if it is a fit in slices."""

    def fitted_models(self, fit: str) -> list[str] | None:
        """The models that a fit uses, as `MODEL` or `CATEGORY.MODEL`. None: no such fit."""


@dataclass(frozen=True)
class Binder:
    library: ModelContext
    scope: Scope
    within: tuple[str, ...] = ()
    #: A model that several components use is bound, and later evaluated, once.
    known: dict[tuple[str, str], BoundModel] = field(default_factory=dict)

    def model(self, reference: str, place: Place) -> BoundModel:
        """`MODEL` as written, or `FIT.MODEL` fixed at that fit's result."""
        fit, _, rest = reference.partition(".")
        prefix, _, name = reference.rpartition(".")
        if prefix:
            used = self.library.fitted_models(fit)
            if used is None or rest not in used:
                cause = f"there is no fit '{fit}'." if used is None else f"'{fit}' has no '{rest}'."
                raise UnknownNameError(cause + suggestion(rest, used or []), place)
        spec = self.library.model(name)
        if spec is None:
            hint = suggestion(name, self.library.model_names())
            raise UnknownNameError(f"there is no model '{name}'.{hint}", place)
        if reference in self.within:
            circle = " -> ".join((*self.within, reference))
            raise InputError(f"a model cannot contain itself: {circle}.", place)
        scope = replace(self.scope, fitted=prefix) if prefix else self.scope
        if (key := (scope.fitted, name)) not in self.known:
            inner = replace(self, scope=scope, within=(*self.within, reference))
            with at("models", name):
                self.known[key] = spec.bind(inner, name)
            self.known[key].reference = key
        return self.known[key]

    def coordinate(self, of: Expression, place: Place) -> Node:
        """What a shape is a function of, with constants and fixed parameters as numbers."""
        known = [name for name in of.tree.names if self.scope.is_known(name)]
        if of.tree.op == "name" and known:
            raise InputError(f"'{known[0]}' is a parameter or a constant, not a column.", place)
        numbers = {name: number(self.scope.number(variable(name), place)) for name in known}
        node = of.tree.substituted(numbers)
        if not node.names:
            raise InputError("this must name a column.", place)
        return node


class BoundModel(ABC):
    """A shape, or a mixture of them."""

    name: str
    place: Place
    #: The result that it is fixed at, if any, and its name.
    reference: tuple[str, str]

    @abstractmethod
    def shapes(self) -> list[Shape]: ...

    def arguments(self) -> list[Node]:
        """Return the expressions of columns that its shapes are functions of."""
        return [node for shape in self.shapes() for node in shape.coordinates]


class Shape(BoundModel):
    #: What it is a function of, each an expression of columns.
    coordinates: tuple[Node, ...]
    #: The phase space that it is a function on, if it defines one.
    phase_space: PhaseSpace | None = None
    #: The sample that it is made from. Such a shape can be divided by its like.
    sample: str | None = None
    #: A sample that it reads as it is, and the columns.
    table: tuple[str, list[str]] | None = None

    def shapes(self) -> list[Shape]:
        return [self]

    def aside(self) -> list[Shape]:
        """Shapes that it uses, and whose columns are not observables."""
        return []

    def wrapped(self) -> list[BoundModel]:
        """Models that it moves or smears. They are normalised across the range, gaps included."""
        return []

    @abstractmethod
    def placed(self, placement: Placement) -> Factor: ...


class SampleAccess(Protocol):
    """The samples, as models need them."""

    @property
    def workers(self) -> Workers: ...

    @property
    def array_cache(self) -> ArrayCache: ...

    @property
    def warnings(self) -> list[str]:
        """The step reports whatever is added here."""

    def points(self, sample: str, domain: Domain, place: Place) -> Rule:
        """The sample's events that lie in the domain, with their weights."""

    def rows(self, sample: str, columns: Sequence[str]) -> Rule:
        """All of them, with their weights."""

    def conditions(self, sample: str, domain: Domain) -> Sequence[Node]:
        """Those of the sample's cuts that use only the domain's observables."""


@dataclass(frozen=True)
class Placement:
    """Where a shape is to be used."""

    domain: Domain
    #: Parameter values at which tables and integration rules must be accurate.
    reference_points: Sequence[ParameterValues]
    sources: SampleAccess
    #: Columns that are functions of the domain's observables.
    derived: Mapping[str, Node] | None = None
    #: The accepted sample, where the shape is to be divided by its like made from that.
    accepted: Rule | None = None
    #: The conditions that the fractions of a sum around the shape refer to, if not the domain's.
    reference: tuple[Node, ...] | None = None
    #: Under a convolution or a shift: how far beyond the range it is needed, in each column.
    margins: Mapping[str, float] = field(default_factory=dict)

    def expressed(self, node: Node) -> Node:
        return node.substituted(dict(self.derived or {}))


class Coverage(NamedTuple):
    """Where along one column a template is known from its sample."""

    model: str
    column: str
    span: tuple[float, float]
    #: The sample's own cuts on that column, which may leave gaps.
    cuts: tuple[Node, ...]
    #: How to make it known elsewhere.
    remedy: str


class EmptyBins(NamedTuple):
    """The events at which a template is zero, as a mask."""

    model: str
    sample: str
    events: Array


def decay_model(binder: Binder, reference: str, place: Place) -> tuple[Shape, PhaseSpace]:
    """Bind a model that is a decay's rate on its phase space, with no resolution, or refuse it."""
    model = binder.model(reference, place)
    if not (isinstance(model, Shape) and model.phase_space and model.shapes() == [model]):
        raise InputError(f"'{reference}' is not a Dalitz model.", place)
    return model, model.phase_space


class Factor(ABC):
    free: frozenset[int] = frozenset()
    #: Whether it has a step or an edge, which no derivative can follow when it moves.
    edged: bool = False
    #: The value, if any, that floats and moves such an edge.
    moving_edge: Place | None = None
    #: Whether it may have `junctions`, and whether a floating value may move one.
    piecewise: bool = False
    moving_junctions: bool = False
    #: Its name, if nothing keeps it from going negative.
    signed: str | None = None

    @abstractmethod
    def prepare(self, columns: Columns) -> Any:
        """The work on these events that no parameter changes."""

    @abstractmethod
    def at(self, point: ParameterValues) -> Callable[[Any], PerEvent]:
        """The function of prepared events."""

    @abstractmethod
    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]: ...

    def junctions(self, point: ParameterValues) -> list[Breakpoint]:
        """Where its curvature jumps. The point may have derivatives."""
        return []

    def values(self, columns: Columns, point: ParameterValues) -> Array:
        return self.at(point)(self.prepare(columns)).value

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        """Its values as a jet, at positions that may be jets, for shapes built on other shapes."""
        raise InputError("a Dalitz model cannot be shifted, scaled or convolved.")

    def probe(self, columns: Columns, point: ParameterValues) -> Array:
        """Functions, one to a row, whose integrals a rule must get right."""
        return abs(self.values(columns, point))[None]

    def support(self, point: ParameterValues) -> Support:
        return {}

    def rule_over(self, domain: Domain, reference_points: Sequence[ParameterValues]) -> Rule:
        """Return an integration rule for this factor alone, accurate at these parameter values."""
        grid = domain.grid(
            [breakpoint for point in reference_points for breakpoint in self.breakpoints(point)],
            lambda columns: np.vstack([self.probe(columns, point) for point in reference_points]),
            {},
        )
        return grid.rule()

    def exact_integral(self, domain: Domain) -> Integral | None:
        return None

    def integral(self, rule: Rule) -> Integral:
        parts = [rule.part(block) for block in blocks(len(rule.weights))]
        prepared = [(self.prepare(part.columns), part.weights) for part in parts]

        def integrate(point: ParameterValues) -> Expansion:
            function = self.at(point)
            return total([function(events).total(weights) for events, weights in prepared])

        return integrate

    def error(self, point: ParameterValues) -> float:
        """The relative error of any approximation inside the factor, at this point."""
        return 0.0

    def parts(self, columns: Columns, point: ParameterValues) -> dict[str, Array]:
        """Named pieces, on the scale of `values`, to draw beside the whole."""
        return {}

    def remarks(self, data: Columns) -> list[str]:
        """What the user should know about how the factor meets these events."""
        return []

    def warnings_at(self, point: ParameterValues) -> list[str]:
        """Why it may not be the shape that the user means, at these values."""
        return []

    def empty_bins(self, data: Columns) -> list[EmptyBins]:
        """For each template in it that is zero at some of these events."""
        return []

    def coverage(self) -> list[Coverage]:
        """For each template in it, and each of its columns."""
        return []

    def closures(self) -> list[dict[str, Any]]:
        """For a learned map, how well it describes the events that were held out."""
        return []

    @property
    def inner(self) -> Factor:
        """Itself, without any resolution."""
        return self


class FormulaFactor(Factor):
    """A factor that is evaluated on jets, which is fast enough for all but amplitudes."""

    @abstractmethod
    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric: ...

    def prepare(self, columns: Columns) -> Any:
        return columns

    def at(self, point: ParameterValues) -> Callable[[Any], PerEvent]:
        return lambda columns: Explicit(self.formula(columns, point), point.size)

    def values(self, columns: Columns, point: ParameterValues) -> Array:
        return self.formula(columns, point)

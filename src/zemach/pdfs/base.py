"""The three stages of a model.

A `ModelSpec` is what the file says. Bound to a fit's parameters it is a `Shape`, which knows its
observables and has been checked, at no numerical cost. Placed in a region it is a `Factor`: an
unnormalised function that can be evaluated on events and integrated.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from zemach.autodiff.expansion import Expansion, total
from zemach.autodiff.perevent import Explicit, PerEvent
from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import Array, Columns, Numeric, blocks
from zemach.core.errors import InputError, Place, UnknownNameError, at, suggestion
from zemach.core.threads import in_threads
from zemach.core.workers import Workers
from zemach.expressions.evaluation import Expression
from zemach.expressions.parsing import Node, number
from zemach.expressions.parsing import name as variable
from zemach.parameters.kinds import ResultKind
from zemach.parameters.scope import Scope, ValueContext
from zemach.parameters.space import ParameterValues
from zemach.parameters.specs import Spec
from zemach.phasespace.base import Domain, Grid, PhaseSpace, Support, positions
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule
from zemach.phasespace.region import Region

Integral: TypeAlias = Callable[[ParameterValues], Expansion]
#: Takes values without derivatives, and returns a weighted sum for each cell, as (cells,).
CellSums: TypeAlias = Callable[[ParameterValues], Array]


class ModelSpec(Spec):
    """An entry of `models:` in the analysis file."""

    #: Whether its values, and the models inside it, may depend on columns.
    conditional: ClassVar[bool] = False
    #: Whether it has times, which makes `ps` and `fs` units in its file.
    has_times: ClassVar[bool] = False

    def resolved(self, place: Place) -> Self:
        """Return the model with its defaults filled in, such as those from the particle table."""
        return self

    def phase_space(self, scope: Scope, name: str) -> PhaseSpace | None:
        """Return the phase space that this model defines, if it is the model of a decay."""
        return None

    def waves(self) -> list[list[str]]:
        """Return a row for each decay in it: its name, its daughters, and the allowed waves."""
        return []

    def outline(self, bound: Any, point: ParameterValues) -> Any:
        """Return the `ThreeBodyOutline` of its bound form at these values, for another format."""
        raise InputError("only a model of type 'dalitz' or 'cascade' can be exported.")

    def particle_names(self) -> dict[str, str | None]:
        """Return the particle that each of its terms stands for, to label the term with."""
        return {}

    @abstractmethod
    def bind(self, binder: Binder, name: str) -> BoundModel:
        """Check the model, and return it with its values bound to the fit's parameters."""


class FitCategory(Protocol):
    """A category of a fit, as a model that is taken from that fit needs it."""

    @property
    def name(self) -> str:
        """The category's name, which is empty if the fit has no categories."""

    @property
    def conjugate(self) -> str | None:
        """The name of the category of which this one is the charge conjugate, if any."""

    @property
    def mixture(self) -> BoundModel:
        """The model that is fitted to the category's events."""

    @property
    def region(self) -> Region:
        """The category's observables, with their ranges and cuts."""

    @property
    def windows(self) -> Mapping[str, list[Node]]:
        """The conditions of each named window, in which the fit reports yields and fractions."""


class FitSummary(Protocol):
    """A fit, as a model that is taken from that fit needs it."""

    @property
    def categories(self) -> Sequence[FitCategory]:
        """The categories that are fitted together."""

    @property
    def result_names(self) -> list[str]:
        """The names of all results that the fit reports."""

    @property
    def kinds(self) -> Mapping[str, ResultKind]:
        """The kind of each result, by the result's name."""


class ModelContext(ValueContext, Protocol):
    """The parts of the analysis that a model may look up while it is bound."""

    def fit(self, name: str) -> FitSummary:
        """Return the fit of this name, and refuse a name that is not a fit's."""

    def model(self, name: str) -> ModelSpec | None:
        """Return the model of this name as the file writes it, or None if there is none."""

    def model_names(self) -> list[str]:
        """Return the names of the models, from which to suggest one for a wrong name."""

    def seed(self) -> int:
        """Return the seed from which the analysis takes its random numbers."""

    def slices(self, fit: str) -> tuple[str, Array] | None:
        """Return the column and the edges of a fit in slices, and None for any other name."""

    def fitted_models(self, fit: str) -> list[str] | None:
        """Return a fit's models, as `MODEL` or `CATEGORY.MODEL`, or None if it is not a fit."""


@dataclass(frozen=True)
class Binder:
    """The object that looks up models by name, and binds them to the parameters of one scope."""

    library: ModelContext
    scope: Scope
    within: tuple[str, ...] = ()
    #: A model that several components use is bound, and later evaluated, once.
    known: dict[tuple[str, str], BoundModel] = field(default_factory=dict)

    def model(self, reference: str, place: Place) -> BoundModel:
        """Return the bound model: `MODEL` as written, or `FIT.MODEL` fixed at that fit's result."""
        if isinstance(model := self.entry(reference, place), Ingredient):
            raise InputError(f"'{reference}' {model.usage}.", place)
        return model

    def ingredient(self, reference: str, place: Place, kind: type[_Kind], key: str) -> _Kind:
        """Return a bound part of a model, such as a tagger. `key` is its type in the file."""
        if not isinstance(model := self.entry(reference, place), kind):
            raise InputError(f"'{reference}' is not of type '{key}'.", place)
        return model

    def entry(self, reference: str, place: Place) -> BoundModel:
        """Return any entry of `models` in its bound form."""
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
            scope = replace(scope, per_event=spec.conditional)
            inner = replace(self, scope=scope, within=(*self.within, reference))
            with at("models", name):
                self.known[key] = spec.bind(inner, name)
            self.known[key].reference = key
        if (columns := self.known[key].columns_in_values()) and not self.scope.per_event:
            user = f"'{self.within[-1]}'" if self.within else "this step"
            raise self.scope.not_a_parameter(
                min(columns), f"{user} cannot use a model that depends on one"
            )
        return self.known[key]

    @property
    def plain(self) -> Scope:
        """The scope for values that cannot depend on columns."""
        return replace(self.scope, per_event=False)

    def column(self, of: Expression, place: Place, *keys: str) -> str:
        """Return the name of the column that stands under these keys, and refuse a formula."""
        if (node := self.coordinate(of, (*place, *keys))).op != "name":
            cause = "this must be the name of a column. Make one with the sample's 'define'."
            raise InputError(cause, (*place, *keys))
        return str(node.leaf)

    def coordinate(self, of: Expression, place: Place) -> Node:
        """Return a shape's variable as an expression of columns.

        Constants and fixed parameters in it are replaced by their numbers.
        """
        known = [name for name in of.tree.names if self.scope.is_known(name)]
        if of.tree.op == "name" and known:
            raise InputError(f"'{known[0]}' is a parameter or a constant, not a column.", place)
        for name in filter(self.scope.constant, () if self.scope.fitted else known):
            self.scope.parameter_set.constants.setdefault(name, place)
        numbers = {name: number(self.scope.number(variable(name), place)) for name in known}
        node = of.tree.substituted(numbers)
        if not node.names:
            raise InputError("this must name a column.", place)
        return node


class BoundModel(ABC):
    """A shape or a mixture of shapes, with its values bound to a fit's parameters."""

    name: str
    place: Place
    #: The fit whose result it is fixed at ("" if there is none), and the model's name.
    reference: tuple[str, str]

    @abstractmethod
    def shapes(self) -> list[Shape]:
        """Return all shapes that the model is made of, those inside other shapes too."""

    @abstractmethod
    def columns_in_values(self) -> frozenset[str]:
        """Return the columns that any of its values depends on."""

    def arguments(self) -> list[Node]:
        """Return the expressions of columns that its shapes are functions of."""
        return [node for shape in self.shapes() for node in shape.coordinates]


class Ingredient(BoundModel):
    """A bound entry of `models` that is no density, but a part of another model."""

    #: What it is and where it belongs, as the end of a sentence that starts with its name.
    usage: ClassVar[str]

    def shapes(self) -> list[Shape]:
        return []


_Kind = TypeVar("_Kind", bound=Ingredient)


class Shape(BoundModel):
    """A bound model that is one function of its coordinates, and not a sum of components."""

    #: The variables that it is a function of. Each is an expression of columns.
    coordinates: tuple[Node, ...]
    #: The phase space that it is a function on, if it defines one.
    phase_space: PhaseSpace | None = None
    #: The sample that it is made from, if any. Such a shape can be divided by one that is made in
    #: the same way from the accepted sample.
    sample: str | None = None
    #: The sample whose rows it reads as a table, if any, and the columns that it needs.
    table: tuple[str, list[str]] | None = None

    def columns_in_values(self) -> frozenset[str]:
        return frozenset()

    def shapes(self) -> list[Shape]:
        return [self]

    @property
    def spans_region(self) -> bool:
        """Whether it has bins that are laid out across the region where it is used."""
        return False

    @property
    def signs(self) -> tuple[str, ...]:
        """Those of its columns that are a flavour or a charge."""
        return ()

    def ingredients(self) -> list[BoundModel]:
        """Return the other entries of `models` that it uses, and that are not among its shapes."""
        return []

    def error_column(self) -> tuple[str, str] | None:
        """Return the sample and the column that have the errors of its bins, if it reads counts."""
        return None

    def aside(self) -> list[Shape]:
        """Return the shapes that it uses, but whose columns are not observables."""
        return []

    def wrapped(self) -> list[BoundModel]:
        """Return the models that it moves or smears.

        They are normalised across the whole range, gaps included.
        """
        return []

    @abstractmethod
    def placed(self, placement: Placement) -> Factor:
        """Return the shape as a factor that can be evaluated in the placement's domain."""


class SampleAccess(Protocol):
    """The samples, as models need them."""

    @property
    def workers(self) -> Workers:
        """The workers that can share long computations."""

    @property
    def array_cache(self) -> ArrayCache:
        """The cache for arrays that take long to compute."""

    @property
    def warnings(self) -> list[str]:
        """The list of warnings that the step reports. Models may add to it."""

    def points(self, sample: str, domain: Domain, place: Place, also: Sequence[Node] = ()) -> Rule:
        """Return the sample's events in the domain, which `also` meet those conditions they can."""

    def rows(self, sample: str, columns: Sequence[str]) -> Rule:
        """Return these columns for all rows of the sample, with the rows' weights."""

    def conditions(self, sample: str, domain: Domain) -> Sequence[Node]:
        """Return those cuts of the sample that use only the domain's observables."""


@dataclass(frozen=True)
class Placement:
    """The domain in which a shape is to be used, with all that the shape needs to know there."""

    domain: Domain
    #: Parameter values at which tables and integration rules must be accurate.
    reference_points: Sequence[ParameterValues]
    sources: SampleAccess
    #: Columns that are functions of the domain's observables.
    derived: Mapping[str, Node] | None = None
    #: The accepted sample, if the shape is to be divided by one made in the same way from it.
    accepted: Rule | None = None
    #: The conditions that the fractions of a sum around the shape refer to, if not the domain's.
    reference: tuple[Node, ...] | None = None
    #: Under a convolution or a shift: how far beyond the range it is needed, in each column.
    margins: Mapping[str, float] = field(default_factory=dict)
    #: Whether the shape will be fitted to many samples, as in toys.
    repeated: bool = False

    def expressed(self, node: Node) -> Node:
        """Return the expression with each derived column written in the domain's observables."""
        return node.substituted(dict(self.derived or {}))


class Coverage(NamedTuple):
    """The part of one column in which a template is known from its sample."""

    model: str
    column: str
    span: tuple[float, float]
    #: The sample's own cuts on that column, which may leave gaps.
    cuts: tuple[Node, ...]
    #: The advice to the user on how to make the template known elsewhere.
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
        raise InputError(f"'{reference}' is not a Dalitz model or a cascade.", place)
    return model, model.phase_space


class Factor(ABC):
    """An unnormalised function of the observables, which can be evaluated and integrated.

    It is the placed form of a `Shape`. `free` has the indices of the free parameters that change
    it.
    """

    free: frozenset[int] = frozenset()
    #: Whether it has a step or an edge, which no derivative can follow when it moves.
    edged: bool = False
    #: The place in the file of a floating value that moves such an edge, if there is one.
    moving_edge: Place | None = None
    #: Whether a convolution smooths its edges, so that they may move.
    smeared: bool = False
    #: Whether it may have `junctions`, and whether a floating value may move one.
    piecewise: bool = False
    moving_junctions: bool = False
    #: Its name, if nothing keeps it from going negative.
    signed: str | None = None
    #: Whether it will be prepared for so many samples, as in toys, that compiling pays.
    repeated: bool = False
    #: The run's cache, once the factor is part of a density.
    array_cache: ArrayCache | None = None

    @property
    def definition(self) -> bytes | None:
        """A hash of all that decides its values, if no parameter changes them and it has one.

        Fits and variations share the integrals of factors that have the same definition.
        """
        return None

    @abstractmethod
    def prepare(self, columns: Columns) -> Any:
        """Do the work on these events that no parameter changes, and return it for `at`."""

    @abstractmethod
    def at(self, point: ParameterValues) -> Callable[[Any], PerEvent]:
        """Return the function that evaluates prepared events at these parameter values."""

    @abstractmethod
    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        """Return the positions, such as peaks and edges, where integration panels should end."""

    def junctions(self, point: ParameterValues) -> list[Breakpoint]:
        """Return the positions where its curvature jumps. The point may have derivatives."""
        return []

    def edges(self, point: ParameterValues, column: str, scan: Array) -> list[Numeric]:
        """Return the positions of its steps, kinks and end points in its one column.

        Those that a free parameter moves are jets. They are searched for along `scan`.
        """
        return list(positions([b for b in self.breakpoints(point.plain()) if b.hard], column, scan))

    def values(self, columns: Columns, point: ParameterValues) -> Array:
        """Return its value at each event, as (events,), without derivatives."""
        return self.at(point)(self.prepare(columns)).value

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        """Return its values as a jet, for shapes that are built on other shapes.

        The columns may be jets too.
        """
        raise InputError("an amplitude model cannot be shifted, scaled or convolved.")

    def probe(self, columns: Columns, point: ParameterValues) -> Array:
        """Return the functions that a rule must integrate accurately, as (functions, events)."""
        return abs(self.values(columns, point))[None]

    def probe_definition(self, point: ParameterValues) -> Hashable | None:
        """Return all that decides its probe at this point, or None if that is not known.

        Fits and variations share the panels of factors for which this is the same.
        """
        return self.definition

    def probes(self, columns: Columns, points: Sequence[ParameterValues]) -> Array:
        """Return the rows of its probe at all these points, as (functions, events)."""
        return np.vstack([self.probe(columns, point) for point in points])

    def support(self, point: ParameterValues) -> Support:
        """Return the range outside which it is negligible, for each column where that is known."""
        return {}

    def grid_over(
        self,
        domain: Domain,
        points: Sequence[ParameterValues],
        breakpoints: Sequence[Breakpoint],
        support: Support,
    ) -> Grid:
        """Return panels with edges at the breakpoints, fine enough for it at these points."""
        definitions = [self.probe_definition(point) for point in points]
        if self.array_cache is None or None in definitions:
            return domain.grid(breakpoints, partial(self.probes, points=points), support)
        distinct = dict(zip(definitions, points, strict=True))
        probe = partial(self.probes, points=list(distinct.values()))
        return domain.cached_grid(breakpoints, probe, support, self.array_cache, list(distinct))

    def rule_over(self, domain: Domain, reference_points: Sequence[ParameterValues]) -> Rule:
        """Return an integration rule for this factor alone, accurate at these parameter values."""
        breakpoints = [each for point in reference_points for each in self.breakpoints(point)]
        return self.grid_over(domain, reference_points, breakpoints, {}).rule()

    def exact_integral(self, domain: Domain) -> Integral | None:
        """Return its integral over the domain in closed form, or None if there is no such form."""
        return None

    def integral(self, rule: Rule) -> Integral:
        """Return its weighted sum over the rule's points, as a function of the parameters."""
        parts = [rule.part(block) for block in blocks(len(rule.weights))]
        prepared = list(in_threads(lambda part: (self.prepare(part.columns), part.weights), parts))

        def integrate(point: ParameterValues) -> Expansion:
            function = self.at(point)
            return total(list(in_threads(lambda each: function(each[0]).total(each[1]), prepared)))

        return integrate

    def integrals_of_parts(self, rule: Rule) -> Iterable[Integral]:
        """Return its `integral` over each of the rule's `parts`."""
        return map(self.integral, rule.parts())

    def in_cells(self, rule: Rule, cells: Array, count: int) -> CellSums:
        """Return its sums over the rule's points in `count` cells, for use at many points.

        `cells` has the index of each point's cell.
        """
        prepared = [self.prepare(rule.part(block).columns) for block in blocks(len(cells))]

        def summed(point: ParameterValues) -> Array:
            function = self.at(point)
            values = np.concatenate([function(each).value for each in prepared])
            return np.bincount(cells, rule.weights * values, count)

        return summed

    def error(self, point: ParameterValues) -> float:
        """Return the relative error of any approximation inside the factor, at this point."""
        return 0.0

    def parts(self, columns: Columns, point: ParameterValues) -> dict[str, Array]:
        """Return named pieces to draw beside the whole, as (events,) on the scale of `values`."""
        return {}

    def remarks(self, data: Columns) -> list[str]:
        """Return warnings for the user about how well the factor suits these data events."""
        return []

    def warnings_at(self, point: ParameterValues) -> list[str]:
        """Return the reasons why, at these values, it may not be the shape that the user means."""
        return []

    def empty_bins(self, data: Columns) -> list[EmptyBins]:
        """Return an entry for each template in it that is zero at some of these events."""
        return []

    def coverage(self) -> list[Coverage]:
        """Return where each template in it is known, with one entry for each column."""
        return []

    def closures(self) -> list[dict[str, Any]]:
        """Return for each learned map in it how well it describes the events that were held out."""
        return []

    @property
    def inner(self) -> Factor:
        """The factor without its resolution, or the factor itself if it has none."""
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

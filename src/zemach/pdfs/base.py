"""The first two stages of a model.

A `ModelSpec` is what the file says. Bound to a fit's parameters it is a `Shape`, which knows its
observables and has been checked, at no numerical cost. Placed in a region, a shape gives the third
stage, a `Factor`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, Self, TypeVar

from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import Array
from zemach.core.errors import InputError, Place, UnknownNameError, at, suggestion
from zemach.core.workers import Workers
from zemach.expressions.evaluation import Expression
from zemach.expressions.parsing import Node, number
from zemach.expressions.parsing import name as variable
from zemach.parameters.kinds import ResultKind
from zemach.parameters.scope import Scope, ValueContext
from zemach.parameters.space import ParameterValues
from zemach.parameters.specs import Spec
from zemach.pdfs.factors.base import Factor
from zemach.phasespace.base import Domain, PhaseSpace
from zemach.phasespace.quadrature import Rule
from zemach.phasespace.region import Region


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


def decay_model(binder: Binder, reference: str, place: Place) -> tuple[Shape, PhaseSpace]:
    """Bind a model that is a decay's rate on its phase space, with no resolution, or refuse it."""
    model = binder.model(reference, place)
    if not (isinstance(model, Shape) and model.phase_space and model.shapes() == [model]):
        raise InputError(f"'{reference}' is not a Dalitz model or a cascade.", place)
    return model, model.phase_space

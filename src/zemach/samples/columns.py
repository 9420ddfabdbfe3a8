"""What each name in a sample means, worked out before any event is read."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array, Numeric
from zemach.core.elements import Element, has_column
from zemach.core.errors import InputError, Place, at, listed, suggestion
from zemach.core.integers import remainder_name, rounded_name
from zemach.core.table import is_vector
from zemach.expressions.evaluation import Expression, FourVector, evaluate
from zemach.expressions.functions import CONSTANTS
from zemach.expressions.parsing import Node, number
from zemach.parameters.scope import Scope
from zemach.parameters.unknown import certainly
from zemach.phasespace.nbody.variables import MOST_DAUGHTERS, momentum_columns
from zemach.samples.dalitz import DalitzColumns
from zemach.samples.lookups import Lookup
from zemach.samples.momenta import MomentumColumns, implied_variable
from zemach.samples.spec import SampleSpec, VectorSpec

#: The column of Asimov data that has the number of events that each row stands for.
ASIMOV = "asimov_events"


class Origin(NamedTuple):
    """A source of some of a sample's events: a file, another sample or a generator."""

    label: str
    columns: Sequence[str]
    #: The columns that may be arrays, and those that may hold integers too long for a float64.
    arrays: Collection[str] = ()
    long: Collection[str] = ()

    def has(self, name: str) -> bool:
        """Tell whether it has a column, or the array of which this is an element or the length."""
        return name in self.columns or has_column(self.arrays, name)


class LocatedExpression(NamedTuple):
    """An expression of columns and numbers alone, and where it was written."""

    tree: Node
    place: Place

    def computed(
        self, column: Callable[[str], Array], events: int, vector_allowed: bool = False
    ) -> Array:
        """Return its value as (events,), or as (4, events) for a four-vector that is allowed."""

        def operand(name: str) -> Numeric:
            return FourVector(values) if is_vector(values := column(name)) else values

        with at(*self.place):
            value = evaluate(self.tree, operand)
            if not isinstance(value, FourVector):
                return np.broadcast_to(value, events)
            if not vector_allowed:
                raise InputError("this is a four-vector. Take its mass(), pt() or the like.")
        return value.components


@dataclass(frozen=True)
class Vector:
    """The definition of a four-vector. `mass` is in GeV, and `unit` converts the columns to GeV."""

    components: tuple[LocatedExpression, ...]  # the momentum, then the energy if it is a column
    #: Whether the momentum is pt, eta and phi, and not px, py and pz.
    cylindrical: bool
    mass: float | None
    unit: float
    place: Place


@dataclass(eq=False)
class SampleDefinition:
    """A sample's columns, cuts and weights, checked against the sources of its events.

    `own` maps each column that the sample itself makes to the place where it is defined.
    """

    name: str
    spec: SampleSpec
    scope: Scope
    origins: Sequence[Origin]
    parents: Mapping[str, SampleDefinition] = field(default_factory=dict)
    #: Conditions that its events have passed already: a generator's ranges, or the cuts of lists.
    bounds: Sequence[LocatedExpression] = ()
    #: Columns of sWeights that come with the events, and the observables that they are made from.
    sweights: Sequence[str] = ()
    separated_by: Sequence[str] = ()
    #: The samples of all categories of the fit that those sWeights come from.
    fitted_with: Sequence[str] = ()
    #: The keys of the files, generated samples and whole events that its rows come from.
    datasets: frozenset[str] = frozenset()
    #: The columns of classifiers' scores, each with the columns that it is computed from.
    scores: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        spec, place = self.spec, self.place
        self.own = self._own_names()
        self.defines = {n: self._read(e, "define", n) for n, e in spec.define.items()}
        self.vectors = {n: self._vector(n, vector) for n, vector in spec.vectors.items()}
        self.lookups = {n: Lookup(s, self.scope, self.own[n]) for n, s in spec.lookups.items()}
        self.positions = {
            n: [self._read(e, "lookups", n, "of") for e in s.of] for n, s in spec.lookups.items()
        }
        for column, inputs in self.scores.items():
            self.positions[column] = [
                self._read(Expression(each, Node("name", leaf=each)), "classifiers")
                for each in inputs
            ]
        self.ranks, self.groups = (
            [self._read(e, "best", key) for e in getattr(spec.best, key, ())]
            for key in ("by", "per")
        )
        self.smears = {column: self._smear(column, width) for column, width in spec.smear.items()}
        self.cuts = {label: self._read(e, "cuts", label) for label, e in spec.cuts.items()}
        self.weight = self._read(spec.weight, "weight") if spec.weight else None
        self.shares = {
            parent: self.scope.number(share.tree, (*place, "from", parent))
            for parent, share in (spec.from_ or {}).items()
        }
        #: The vectors that `dalitz` or `decay` names, and what makes that key's columns from them.
        self.daughters = given.daughters if (given := spec.dalitz or spec.decay) else []
        self.kinematics: DalitzColumns | MomentumColumns | None = None
        if spec.dalitz:
            parent_mass = self.scope.number(spec.dalitz.parent, (*place, "dalitz", "parent"))
            self.kinematics = DalitzColumns(parent_mass, (*place, "dalitz"))
        elif spec.decay:
            self.kinematics = spec.decay.bound(self.scope, (*place, "decay"))
        with at(*(self.kinematics.place if self.kinematics else place), "daughters"):
            if len(set(self.daughters)) < len(self.daughters):
                count = "three" if spec.dalitz else "all"
                raise InputError(f"the daughters must be {count} different vectors.")
            for daughter in self.daughters:
                self.require(daughter)
        self.inputs(self.own)  # refuses definitions that go round in a circle

    @property
    def place(self) -> Place:
        """The position of the sample's entry in the analysis file."""
        return ("samples", self.name)

    @property
    def columns(self) -> list[str]:
        """Every name that the sample offers, whether or not all its origins have it."""
        return list(dict.fromkeys([*self.own, *(c for o in self.origins for c in o.columns)]))

    @property
    def given(self) -> list[str]:
        """The sample's own columns that are added to the events as they come in."""
        return [*self.sweights, *self.spec.random]

    @property
    def reweighted(self) -> bool:
        """Whether the sample has its own `weight`, `generated_with` or `reweight`."""
        return bool(self.weight or self.spec.generated_with or self.spec.reweight)

    @property
    def discriminating(self) -> set[str]:
        """The observables behind any sWeights that the sample is weighted by."""
        found = {name for parent in self.parents.values() for name in parent.discriminating}
        if self.weight and any(name.startswith("sweight_") for name in self.weight.tree.names):
            found.update(self._separated_by())
        return found

    def _separated_by(self) -> list[str]:
        return [*self.separated_by, *(n for p in self.parents.values() for n in p._separated_by())]

    @property
    def is_asimov(self) -> bool:
        """Whether its rows are Asimov data. A sample that joins those with events is refused."""
        if not any(each.spec.generate and each.spec.generate.asimov for each in self.ancestors()):
            return False
        if not self.has(ASIMOV):
            raise InputError(f"'{self.name}' joins Asimov data with events, so it has no errors.")
        return True

    def overlaps(self, other: SampleDefinition) -> bool:
        """Tell whether the two samples are the same, or one is selected from the other."""
        return any(
            a.name == b.name for a, c in ((self, other), (other, self)) for b in c.ancestors()
        )

    def ancestors(self) -> list[SampleDefinition]:
        """Return this sample, and all the samples that it is selected from."""
        above = {each.name: each for p in self.parents.values() for each in p.ancestors()}
        return [self, *above.values()]

    def has(self, name: str) -> bool:
        """Tell whether the sample makes this column, or all of its origins have it."""
        return name in self.own or all(origin.has(name) for origin in self.origins)

    def is_long(self, name: str) -> bool:
        """Tell whether a column may hold integers that are too long for a float64."""
        if name in self.own:
            return name in self._long_defines
        return any(has_column(origin.long, name) for origin in self.origins)

    @cached_property
    def _long_defines(self) -> set[str]:
        """The columns under `define` that are made from long integers."""
        found = set[str]()
        while more := {
            name
            for name, each in self.defines.items()
            if name not in found
            and any(n in found or (n not in self.own and self.is_long(n)) for n in each.tree.names)
        }:
            found |= more
        return found

    def as_origin(self) -> Origin:
        """Return the sample as a source of the events of another."""
        arrays = {name for origin in self.origins for name in origin.arrays} - self.own.keys()
        long = {name for origin in self.origins for name in origin.long} | self._long_defines
        return Origin(f"sample '{self.name}'", self.columns, arrays, long)

    def require(self, name: str) -> None:
        """Refuse a column that an origin lacks, or that is both made here and in an origin."""
        lacking = [origin for origin in self.origins if not origin.has(name)]
        if name in self.own:
            # The invariants are often remade, with a mass constraint, over a file's own.
            if len(lacking) < len(self.origins) and name not in DalitzColumns.names:
                origin = next(origin for origin in self.origins if origin not in lacking)
                raise InputError(
                    f"'{name}' is both a column of {origin.label} and made in sample "
                    f"'{self.name}'. Give yours another name."
                )
        elif lacking:
            if len(lacking) < len(self.origins):
                raise InputError(
                    f"no column '{name}' in {lacking[0].label}, though others have it."
                )
            array = Element.named(name).array
            if array in self.columns:
                raise InputError(f"'{array}' is not an array. Only the columns of files can be.")
            hint = suggestion(array, [*self.columns, *self.scope.names.parameter_names()])
            if members := [column for column in self.columns if column.endswith(f".{array}")]:
                hint = f" Write its full name: {listed(members, 6)}."
            if name in DalitzColumns.names:
                hint = f" Add 'dalitz' to sample '{self.name}' to make it from four-vectors."
            if name in momentum_columns(MOST_DAUGHTERS):
                hint = f" Add 'decay' to sample '{self.name}' to make it from four-vectors."
            raise InputError(f"no column '{name}' in {lacking[0].label}.{hint}")
        else:
            for parent in self.parents.values():
                parent.require(name)

    def sources(self, name: str) -> tuple[str, ...]:
        """Return the names that one of the sample's own columns is made from."""
        if name in self.defines:
            return self.defines[name].tree.names
        if name in self.vectors:
            return tuple(n for part in self.vectors[name].components for n in part.tree.names)
        if name in self.positions:
            return tuple(n for position in self.positions[name] for n in position.tree.names)
        return () if name in self.given else tuple(self.daughters)

    def inputs(self, wanted: Iterable[str]) -> list[str]:
        """Return the columns to read from the origins, for `wanted`, the cuts and the weight."""
        found: dict[str, None] = {}
        done: set[str] = set()

        def visit(name: str, path: tuple[str, ...]) -> None:
            if name in path:
                circle = " -> ".join((*path[path.index(name) :], name))
                raise InputError(f"this is made from itself: {circle}.", self.own[name])
            if name not in self.own:
                found[name] = None
            elif name not in done:
                for source in self.sources(name):
                    visit(source, (*path, name))
                done.add(name)

        always = [
            *self.cuts.values(),
            *self.smears.values(),
            *self.ranks,
            *self.groups,
            *([self.weight] if self.weight else []),
        ]
        checked = [*self.vectors, *self.defines, *self.daughters, *self.lookups, *self.smears]
        used = [*checked, *(n for each in always for n in each.tree.names)]
        for name in (*map(rounded_name, wanted), *used):
            visit(name, ())
        # A column that is only passed on needs its remainders only if a later sample does.
        exact = {*used, *(n for name in done for n in self.sources(name))}
        exact |= {rounded_name(name) for name in wanted if name != rounded_name(name)}
        return [*found, *(remainder_name(n) for n in found if n in exact and self.is_long(n))]

    def _own_names(self) -> dict[str, Place]:
        spec, own = self.spec, dict[str, Place]()
        entries = [
            *((name, (*self.place, "sweights")) for name in self.sweights),
            *(
                (name, (*self.place, "dalitz"))
                for name in (DalitzColumns.names if spec.dalitz else ())
            ),
            *(
                (name, (*self.place, "decay"))
                for name in (spec.decay.columns if spec.decay else ())
            ),
            *((name, (*self.place, "vectors", name)) for name in spec.vectors),
            *((name, (*self.place, "define", name)) for name in spec.define),
            *((name, (*self.place, "random", name)) for name in spec.random),
            *((name, (*self.place, "lookups", name)) for name in spec.lookups),
            *((name, (*self.place, "classifiers")) for name in self.scores),
        ]
        for name, place in entries:
            if name in own:
                raise InputError(f"'{name}' is made under '{own[name][2]}' already.", place)
            own[name] = place
        return own

    def _read(self, expression: Expression, *below: str) -> LocatedExpression:
        """Check an expression's names, and replace those that are not columns by their meanings."""
        place, numbers = (*self.place, *below), {}
        with at(*place):
            for name in expression.tree.names:
                column = name in self.own or any(o.has(name) for o in self.origins)
                if not self.scope.is_known(name):
                    if not column and (implied := implied_variable(name, self.has)):
                        numbers[name] = implied
                    for each in numbers[name].names if name in numbers else [name]:
                        self.require(each)
                elif column:
                    other = "a constant" if self.scope.constant(name) else "a parameter or a result"
                    raise InputError(f"'{name}' is both a column and {other}. Rename one.")
                else:
                    numbers[name] = number(self.scope.number(Node("name", leaf=name)))
        return LocatedExpression(expression.tree.substituted(numbers), place)

    def _smear(self, column: str, width: Expression) -> LocatedExpression:
        placed = self._read(width, "smear", column)
        with at(*placed.place):
            if made := [name for name in (column, *placed.tree.names) if name in self.own]:
                raise InputError(
                    f"smearing comes first, and '{made[0]}' is made in this sample. Smear in one "
                    "that is 'from' it."
                )
            self.require(column)
        return placed

    def _vector(self, name: str, spec: VectorSpec) -> Vector:
        place = (*self.place, "vectors", name)
        keys = (*spec.momentum_keys, "e") if spec.e else spec.momentum_keys
        parts = tuple(self._read(getattr(spec, key), "vectors", name, key) for key in keys)
        mass = self.scope.number(spec.mass, (*place, "mass")) if spec.mass else None
        if mass is not None and certainly(lambda: not 0 <= mass <= 100):
            raise InputError(
                f"a mass is in GeV whatever the 'unit', and this is {mass:g}. If it is in MeV, "
                f"write '{abs(mass):g} * MeV'.",
                (*place, "mass"),
            )
        return Vector(parts, spec.pt is not None, mass, CONSTANTS[spec.unit], place)

"""Gives meaning to the names in values: constants, parameters, other slots, earlier results."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from zemach.core.errors import InputError, Place, UnknownNameError, at, dotted, suggestion
from zemach.expressions.evaluation import evaluate, summed_out
from zemach.expressions.functions import CONSTANTS, TIME_UNITS
from zemach.expressions.parsing import Node, number
from zemach.parameters.constraints import ConstraintForm, skewed
from zemach.parameters.decorrelation import sources_of
from zemach.parameters.kinds import ResultKind
from zemach.parameters.plugins import Plugin
from zemach.parameters.space import (
    Estimate,
    Parameter,
    ParameterSet,
    ParameterValues,
    PerEventValue,
    Quantity,
    Reported,
    input_source,
)
from zemach.parameters.specs import Slot, joined
from zemach.parameters.unknown import (
    as_number,
    certainly,
    is_known,
    require_increasing,
    require_within,
)
from zemach.parameters.values import Floating, Formula, Input, Value


class ValueContext(Protocol):
    """What a step can see of the rest of the analysis.

    A step is bound twice: once to learn what it needs, when every result is still `Unknown`, and
    once to run.
    """

    def slot(self, name: str) -> Slot | None:
        """Return the parameter, or the value inside a model, of this name, or else None."""

    def result(self, name: str) -> Estimate:
        """Return a result of another step, with its errors. Refuse a name that is not one."""

    def has_result(self, name: str) -> bool:
        """Tell whether a fit has a result of this full name."""

    def fixed(self, name: str, in_model: bool = False) -> float:
        """Return a result of another step as a plain number, which a variation may have moved.

        `in_model` says that the number is a value of a model that is taken whole from a fit.
        """

    def offset(self, value: Input) -> float:
        """Return by how many standard deviations a variation has moved this input."""

    def claims(self, name: str) -> bool:
        """Tell whether a name is the user's own, and so cannot be a column or a constant.

        Such a name is a parameter or a measurement, or starts with a step's or table's name and a
        dot.
        """

    def has_decay_time(self) -> bool:
        """Tell whether the file has a model of a decay time."""

    def parameter_names(self) -> list[str]:
        """Return the names of the parameters and measurements, to suggest one in a message."""

    def plugin(self, name: str, kind: str) -> Plugin:
        """Return the plugin of this name and kind. Refuse the name if there is none."""

    def rows(self, table: str) -> list[str] | None:
        """Return the names of the rows of a table of inputs, or None if there is no such table."""


@dataclass(frozen=True)
class Scope:
    """The setting in which values of the file are bound, that is, turned into quantities.

    It looks up their names, and collects the free parameters and the results in `parameter_set`. A
    slot is a named value of the file.
    """

    names: ValueContext
    parameter_set: ParameterSet = field(default_factory=ParameterSet)
    local: Mapping[str, Slot] = field(default_factory=dict)  # slots that a fit's entry has
    own: frozenset[str] = frozenset()  # those of them that only this category has
    overridden: frozenset[str] = (
        frozenset()
    )  # the names that any category has a value of its own for
    looked_up: set[str] = field(default_factory=set)  # the names that formulas have asked for
    category: str = ""
    separate: tuple[str, ...] = ()  # prefixes of the slots that each category has to itself
    common: tuple[str, ...] = ()  # if there are any: prefixes of the only slots that all share
    fitted: str = ""  # slots are fixed at the results under this prefix
    #: Whether those results that have an error become parameters, with themselves as constraints.
    with_errors: bool = False
    pending: tuple[str, ...] = ()  # the slots being bound, to find one that depends on itself
    #: In a pair of conjugate categories: 1 for the decay as written, and -1 for the other.
    cp_sign: int = 0
    #: Whether one category has the amplitude with both signs, as it does in mixing.
    both_flavours: bool = False
    #: If this category is the conjugate of another: that one, whose separate values it shares.
    partner: str = ""
    #: Whether a value may depend on columns. A name that is nothing else is then taken as one.
    per_event: bool = False
    #: Each number that it has given to a shape, with whether that floats. Together with a model's
    #: entry in the file, they define the model's shapes. Coefficients are not among them.
    given: list[tuple[float, bool]] = field(default_factory=list)

    def value(self, name: str, above: float = -np.inf, max_step: float = np.inf) -> Quantity:
        """Bind the slot of this name as a shape parameter, which must start above `above`.

        If it is a free parameter itself, `above` and `max_step` also restrict it in the fit.
        """
        quantity = self.bound(name)
        self.parameter_set.use(quantity, "shape")
        start = self.start(quantity)
        if quantity.given:
            low = np.nextafter(above, np.inf)
            self.parameter_set.per_event.append(PerEventValue(quantity, self.place(name), low))
        self.given.append((start, bool(quantity.free)))
        if certainly(lambda: start <= above):
            raise InputError(f"must be above {above:.6g}, but is {start:.6g}.", self.place(name))
        if quantity.index is not None:
            free = self.parameter_set.free[quantity.index]
            free.physical_limit, free.max_step = (
                float(np.fmax(free.physical_limit, above)),
                float(np.fmin(free.max_step, max_step)),
            )
        return quantity

    def strength(self, name: str) -> Quantity:
        """Bind a real number that weights the parts of an amplitude, and changes no shape."""
        self.parameter_set.use(quantity := self.bound(name), "coefficient")
        return quantity

    def phase(self, name: str) -> Quantity:
        """Bind an angle in radians that is no part of an amplitude."""
        quantity = self.bound(name)
        self.parameter_set.use(quantity, "shape" if quantity.index is None else "phase")
        self.parameter_set.outside_amplitudes |= quantity.free
        return quantity

    def number(self, value: Value | Node, place: Place = ()) -> float:
        """Return a value as a plain number, which may be `Unknown`. Refuse one that floats."""
        tree = value.tree if isinstance(value, Formula) else value
        if isinstance(tree, Node) and _is_plain(tree):
            self.given.append((float(tree.leaf), False))
            return self.given[-1][0]
        # A scope of its own keeps a refused parameter out of the fit.
        aside = Scope(self.names, local=self.local, looked_up=self.looked_up, pending=self.pending)
        with at(*place):
            quantity = aside._formula(value if isinstance(value, Node) else aside._central(value))
            if quantity.free:
                name = aside.parameter_set.free[min(quantity.free)].name
                raise InputError(
                    f"'{name}' floats, and a fixed number is needed here. For its fitted value, "
                    f"write FIT.{name} with the name of the fit."
                )
        self.given.append((aside.start(quantity), False))
        return self.given[-1][0]

    def is_known(self, name: str) -> bool:
        """Tell whether a name stands for a number, so that it cannot be a column."""
        return self.constant(name) is not None or name in self.own or self.names.claims(name)

    def constant(self, name: str) -> float | None:
        """Return the value of a constant, or None if the name is none.

        Many files use the names of the units of time for their own parameters or columns. So those
        are units only in a file with a decay time, and a parameter of the same name comes first.
        """
        if name in TIME_UNITS and self.names.has_decay_time():
            return None if name in self.own or self.names.claims(name) else TIME_UNITS[name]
        return CONSTANTS.get(name)

    def start(self, quantity: Quantity) -> float:
        """Return a quantity's value at the start of the fit. It may be `Unknown`."""
        point = self.parameter_set.start() if quantity.free else ParameterValues(())
        return as_number(point[quantity])

    def place(self, name: str) -> Place:
        """Return where the slot of this name stands in the file, or () if there is none."""
        slot = self._find(name)
        return slot.place if slot else ()

    def report(
        self, name: str, quantity: Quantity, kind: ResultKind, replacing: bool = False
    ) -> None:
        """Make a quantity a result of the fit, under its category and, if shared, also without.

        An earlier result of that name stays unless `replacing` is true. A model that is taken from
        another fit reports nothing.
        """
        if self.fitted or quantity.given:
            return
        for key in dict.fromkeys([self._key(name), joined(self.category, name)]):
            # What all categories share is also reported once without a category.
            shared = key == name and self.category
            if self.partner and key == joined(self.partner, name):
                continue
            if shared and (quantity.of_category or any(map(self._is_separate, quantity.free))):
                continue
            if replacing or key not in self.parameter_set.reported:
                self.parameter_set.reported[key] = Reported(quantity, kind)

    def _is_separate(self, index: int) -> bool:
        return self.parameter_set.free[index].name.startswith(f"{self.partner or self.category}.")

    def _find(self, name: str) -> Slot | None:
        self.looked_up.add(name)
        return self.local.get(name) or self.names.slot(name)

    def _key(self, name: str) -> str:
        """Return a slot's name as a parameter, led by the category if the slot is not shared."""
        own = name in self.own
        named = any(f"{name}.".startswith(f"{prefix}.") for prefix in self.common or self.separate)
        separate = named != bool(self.common)
        return joined(self.partner or self.category, name) if own or separate else name

    def bound(self, name: str) -> Quantity:
        """Bind the slot of this name. The caller tells `parameter_set` what it is used for."""
        if self.fitted and self.with_errors:
            return self._result(joined(self.fitted, name), self.place(name))
        slot = self._find(name)
        if self.fitted:
            # A value that depends on a column is no result of the fit, but its parameters are.
            result = joined(self.fitted, name)
            if slot and isinstance(slot.value, Formula) and not self.names.has_result(result):
                with at(*slot.place):
                    quantity = replace(self, pending=(name,))._formula(slot.value.tree)
                if quantity.given:
                    return quantity
            return Quantity.fixed(self.names.fixed(result, in_model=True))
        assert slot is not None, name
        if name in self.pending:
            circle = " -> ".join((*self.pending[self.pending.index(name) :], name))
            raise InputError(f"this value depends on itself: {circle}.", slot.place)
        # A formula may mean something else in each category; a free parameter is made once.
        floats = isinstance(slot.value, Floating)
        key = self._key(name) if floats else joined(self.category, name)
        if key not in self.parameter_set.bound:
            inner = replace(self, pending=(*self.pending, name), given=[])
            with at(*slot.place):
                quantity = inner._bind(key, slot)
            own = name in self.own and not floats
            self.parameter_set.bound[key] = replace(quantity, of_category=True) if own else quantity
        if (columns := self.parameter_set.bound[key].given) and not self.per_event:
            raise self.not_a_parameter(min(columns), "this value cannot depend on one")
        self.report(name, quantity := self.parameter_set.bound[key], slot.kind)
        return replace(quantity, of_category=True) if name in self.overridden else quantity

    def _result(self, name: str, place: Place) -> Quantity:
        """Bind a fit's result as a constrained parameter, or as a number if it has no error."""
        parameter_set = self.parameter_set
        if name not in parameter_set.bound:
            if not (estimate := self.names.result(name)).stat:
                return Quantity.fixed(estimate.value)
            parameter_set.constrained[len(parameter_set.free)] = estimate
            parameter_set.bound[name] = parameter_set.add(
                Parameter(name, place, None, estimate.value)
            )
        return parameter_set.bound[name]

    def _bind(self, key: str, slot: Slot) -> Quantity:
        value = slot.value
        if isinstance(value, Floating):
            return self._floating(key, slot.place, value)
        return self._formula(self._central(value))

    def _central(self, value: Value) -> Node:
        """Return the tree of a formula, or the centre of an input as a variation has moved it."""
        if isinstance(value, Formula):
            return value.tree
        assert isinstance(value, Input)
        centre, error = self.input(value)
        return number(centre + self.names.offset(value) * error)

    def input(self, value: Input) -> tuple[float, float]:
        """Return the central value and the error of an input. Refuse a negative error."""
        error = self.number(value.error)
        if certainly(lambda: error < 0):
            raise InputError(f"the error in '{value.written}' is negative.")
        return self.number(value.centre), error

    def _floating(self, key: str, place: Place, value: Floating) -> Quantity:
        low = self.number(value.low) if value.low else -np.inf
        high = self.number(value.high) if value.high else np.inf
        require_increasing([low, high], f"'min' ({low:.6g}) must be below 'max' ({high:.6g}).")
        start, end = self.number(value.start) if value.start else None, -np.inf
        if value.constraint is not None:
            own = joined(
                dotted(place), self.category if key.startswith(f"{self.category}.") else ""
            )
            estimate = self._constraint(value.constraint, own)
            estimate, form = self._formed(estimate, value)
            index, centre = len(self.parameter_set.free), estimate.value
            self.parameter_set.constrained[index], self.parameter_set.forms[index] = estimate, form
            if form.counted:  # The NLL is lowest at a mean of zero if nothing was counted.
                low, centre = as_number(np.maximum(low, 0)), as_number(np.maximum(centre, 0.5))
            start = as_number(np.clip(centre, low, high)) if start is None else start
            if form.skew:
                last = centre - 1 / form.skew
                cause = f"the start, {start:.6g}, is beyond {last:.6g}, where the constraint ends."
                require_within(form.skew * (start - last), 1e-12, np.inf, cause)
                end = last if form.skew > 0 else end
        assert start is not None
        require_within(
            start, low, high, f"the start, {start:.6g}, is outside [{low:.6g}, {high:.6g}]."
        )
        return self.parameter_set.add(Parameter(key, place, value.written, start, low, high, end))

    def _formed(self, estimate: Estimate, value: Floating) -> tuple[Estimate, ConstraintForm]:
        """Return a constraint's centre and errors as `Constraints` needs them, and its form."""
        centre, error = estimate.value, estimate.stat or np.nan
        if value.distribution == "poisson":
            require_within(centre, 0, np.inf, "a count of events cannot be negative.")
            return estimate, ConstraintForm(counted=True)
        below = self.number(value.error_below) if value.error_below else error
        if value.distribution == "lognormal":
            if certainly(lambda: centre <= 0):
                raise InputError("the centre of a log-normal constraint must be above zero.")
            below = centre * error / (centre + error)
        if not is_known(error, below) or below == error:
            return estimate, ConstraintForm()
        form, width = skewed(error, below)
        shifts = {
            s: [x * width / error for x in each] for s, each in (estimate.shifts or {}).items()
        }
        return Estimate(centre, shifts), form

    def _constraint(self, given: Input | str, source: str) -> Estimate:
        slot = self._find(given) if isinstance(given, str) else None
        if slot is not None and isinstance(slot.value, Input):
            given, source = slot.value, input_source(slot.label(str(given)))
        if isinstance(given, Input):
            centre, error = self.input(given)
            estimate = Estimate(centre, {source: (error,)})
        else:
            estimate = Estimate(0.0) if slot else self.names.result(given)
            # The width of the constraint includes the result's systematic errors.
            estimate = Estimate(estimate.value, sources_of(estimate))
        if is_known(estimate.value) and not estimate.stat:
            shown = given if isinstance(given, str) else given.written
            raise InputError(f"'{shown}' has no error, so it cannot be a constraint.")
        return estimate

    def named(self, name: str) -> Quantity:
        """Bind a name in a model's formula, and count what it stands for as a shape parameter."""
        quantity = self._name(name)
        self.parameter_set.use(quantity, "shape")
        self.given.append((self.start(quantity), bool(quantity.free)))
        return quantity

    def _formula(self, tree: Node) -> Quantity:
        if _is_plain(tree):
            return Quantity.fixed(float(tree.leaf))
        tree = summed_out(tree, self.names.rows)
        parts = {name: self._name(name) for name in tree.names}
        if tree.op == "name":
            return parts[str(tree.leaf)]
        quantity = Quantity.of(
            lambda point: evaluate(tree, lambda name: point[parts[name]]), *parts.values()
        )
        start = self.start(quantity)
        if not np.isfinite(start) and all(np.isfinite(self.start(p)) for p in parts.values()):
            raise InputError(f"this comes out as {start}, and a finite number is needed.")
        if quantity.free or quantity.given:
            return quantity
        return replace(Quantity.fixed(start), of_category=quantity.of_category)

    def _name(self, name: str) -> Quantity:
        if name in CONSTANTS and self.names.claims(name):
            raise InputError(f"'{name}' is both a constant and a name of yours. Rename yours.")
        if self._find(name) or (self.fitted and self.names.has_result(joined(self.fitted, name))):
            return self.bound(name)
        if (constant := self.constant(name)) is not None:
            if self.pending and not self.fitted:
                self.parameter_set.constants.setdefault(name, self.place(self.pending[-1]))
            return Quantity.fixed(constant)
        # For a misspelt value of one of the fit's own components, the message below is better.
        head, dot, _ = name.partition(".")
        own = any(key.startswith(f"{head}.") for key in self.local)
        if self.names.claims(name) or (dot and not own):
            return Quantity.fixed(self.names.fixed(name))
        if not (self.per_event and self.pending) or dot:
            raise self.not_a_parameter(name)
        self.parameter_set.columns.setdefault(name, self.place(self.pending[-1]))
        return Quantity(lambda point: point.columns.get(name, np.nan), given=frozenset({name}))

    def not_a_parameter(
        self, name: str, if_column: str = "", columns: Sequence[str] = ()
    ) -> InputError:
        """Return the refusal of an unknown name, with what is wrong if a column was meant."""
        known = [*self.names.parameter_names(), *self.local, *CONSTANTS, *columns]
        return UnknownNameError(
            f"there is no parameter '{name}'.{suggestion(name, known)}"
            + f" If a column is meant, {if_column}." * bool(if_column),
            self.parameter_set.columns.get(name, ()) if if_column else (),
        )


def _is_plain(tree: Node) -> bool:
    """Tell whether an expression is just a finite number, as most values of a file are."""
    return tree.op == "number" and math.isfinite(float(tree.leaf))

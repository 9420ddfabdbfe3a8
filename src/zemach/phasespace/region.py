"""The observables of a fit, and the part of their space that it covers."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from zemach.expressions.parsing import Node, apply, chained, name, number
from zemach.parameters.scope import Scope
from zemach.parameters.unknown import require_increasing
from zemach.parameters.values import Value
from zemach.phasespace.base import PhaseSpace


class FunctionOfColumns(Protocol):
    """A model, as far as a region needs to know it."""

    def arguments(self) -> list[Node]:
        """Return the expressions of columns that it is a function of."""


@dataclass(frozen=True)
class Region:
    """The observables of a fit, and the part of their space that it covers."""

    observables: tuple[str, ...]
    phase_space: PhaseSpace | None = None
    #: Columns that the models use and that are functions of those of the phase space.
    derived: Mapping[str, Node] = field(default_factory=dict)
    conditions: tuple[Node, ...] = ()
    #: The observables that no model has a density for. Shapes take their values from the data.
    from_data: tuple[str, ...] = ()
    #: The observables that are a flavour or a charge, and so are summed over and not integrated.
    signs: tuple[str, ...] = ()

    @property
    def modelled(self) -> tuple[str, ...]:
        """The observables that the models have a density for."""
        return tuple(name for name in self.observables if name not in self.from_data)

    @property
    def decay_observables(self) -> tuple[str, ...]:
        """The columns of the phase space, if there is one."""
        return self.phase_space.columns if self.phase_space else ()

    @property
    def other_observables(self) -> list[str]:
        """The observables that are not part of the phase space."""
        return [name for name in self.observables if name not in self.decay_observables]

    def on_phase_space(self, names: Collection[str]) -> bool:
        """Tell whether any of these observables is a column of the phase space."""
        return any(name in names for name in self.decay_observables)

    def label(self, variable: str) -> str:
        """Return the title of an axis that shows this column."""
        return self.phase_space.label(variable) if self.phase_space else variable

    def meaning(self, column: str) -> Node | None:
        """Return a column in terms of the observables, or None if it is no function of those."""
        if column in self.observables:
            return name(column)
        space = self.phase_space
        return self.derived.get(column) or (space.defined(column) if space else None)

    def reach(self, nodes: Sequence[Node]) -> set[str]:
        """Return the observables that these expressions depend on.

        One column of the phase space brings in all the others.
        """
        names = {name for node in nodes for name in node.substituted(dict(self.derived)).names}
        return names.union(self.decay_observables) if self.on_phase_space(names) else names

    def tied(self, names: set[str]) -> list[str]:
        """Return these observables and those a condition ties to them, in the region's order."""
        ties = [tie for c in self.conditions if (tie := self.reach([c])) & names]
        return [name for name in self.observables if name in names.union(*ties)]

    def covered(self, model: FunctionOfColumns) -> set[str]:
        """Return the observables that a model depends on, as `reach` counts them."""
        return self.reach(model.arguments())


def in_ranges(x: Node, pairs: Sequence[Sequence[Value]], scope: Scope) -> Node:
    """Return the condition that x lies in one of these ranges, each given as [low, high]."""
    options = []
    for pair in pairs:
        low, high = (scope.number(end) for end in pair)
        require_increasing([low, high])
        options.append(apply("and", apply(">=", x, number(low)), apply("<=", x, number(high))))
    return chained("or", options)


def near_whole_number(x: Node, value: float) -> Node:
    """Return the condition that x, which is a whole number, has this value. It is a range."""
    return apply("and", apply(">=", x, number(value - 0.5)), apply("<=", x, number(value + 0.5)))


def separated(conditions: Sequence[Node], groups: Sequence[set[str]]) -> list[list[Node]]:
    """Return sets of conditions, of which exactly one holds wherever all `conditions` do.

    In them, no condition reaches from one of these groups of observables into another. Such a
    condition must be made with `and`, `or` and `not` from others that do not.
    """
    known = set[str]().union(*groups)

    def ties(node: Node) -> bool:
        names = set(node.names)
        return names <= known and any(names & group and names - group for group in groups)

    if not (tying := list(filter(ties, conditions))):
        return [list(conditions)]
    part = tying[0]
    while ties(part):
        assert part.op in ("and", "or", "not"), part
        part = part.args[0]
    cells = []
    for truth, own in ((True, part), (False, apply("not", part))):
        rest = [_decided(each, part, truth) if each in tying else each for each in conditions]
        if False not in rest:
            cells += separated([*(each for each in rest if isinstance(each, Node)), own], groups)
    return cells


def _decided(condition: Node, part: Node, truth: bool) -> Node | bool:
    """Return what is left of a condition once it is known whether this part of it holds."""
    if condition == part:
        return truth
    if condition.op not in ("and", "or", "not"):
        return condition
    args = [_decided(arg, part, truth) for arg in condition.args]
    if condition.op == "not":
        return apply("not", args[0]) if isinstance(args[0], Node) else not args[0]
    if (deciding := condition.op == "or") in args:
        return deciding
    left = [arg for arg in args if isinstance(arg, Node)]
    return chained(condition.op, left) if left else not deciding

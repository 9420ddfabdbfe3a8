"""Binds the keys of a shape or a lineshape whose formula takes its values by name."""

from collections.abc import Collection, Mapping
from types import SimpleNamespace
from typing import Any, ClassVar, TypeAlias

import numpy as np

from zemach.parameters.scope import Scope
from zemach.parameters.space import ParameterValues, Quantity
from zemach.parameters.specs import Spec, joined
from zemach.parameters.unknown import as_number
from zemach.parameters.values import Value

#: A formula's values by their keys. Each is a number or a jet, or a list of those.
Values: TypeAlias = SimpleNamespace


class FormulaKeys(Spec):
    """A spec in which each key with a value, or a list of values, is an argument of a formula."""

    #: The keys whose values must stay above zero, and the keys whose values cannot float.
    positive: ClassVar[tuple[str, ...]] = ()
    settings: ClassVar[tuple[str, ...]] = ()

    def quantities(
        self, scope: Scope, name: str, skipped: Collection[str] = ()
    ) -> dict[str, Quantity]:
        """Bind the value of each key, for the model or the term of this name."""

        def bound(key: str, value: Value, *index: int) -> Quantity:
            slot = joined(name, key, *index)
            if key in self.settings:
                return Quantity.fixed(
                    scope.number(value, scope.place(slot)[: -1 if index else None])
                )
            return scope.value(slot, 0 if key in self.positive else -np.inf)

        found: dict[str, Quantity] = {}
        for key, value in (entry for entry in self.entries() if entry[0] not in skipped):
            if isinstance(value, Value):
                found[key] = bound(key, value)
            elif isinstance(value, list):
                found[key] = _listed([bound(key, each, i) for i, each in enumerate(value, 1)])
        return found


def _listed(items: list[Quantity]) -> Quantity:
    return Quantity.of(lambda point: [point[item] for item in items], *items)


def values_at(quantities: Mapping[str, Quantity], point: ParameterValues) -> Values:
    """Return a formula's values at a point of parameter space."""
    return Values(**{key: point[each] for key, each in quantities.items()})


def start_values(quantities: Mapping[str, Quantity], scope: Scope) -> Values:
    """Return a formula's values at the start, for checking them. Some may be `Unknown`."""

    def plain(value: Any) -> Any:
        return list(map(as_number, value)) if isinstance(value, list) else as_number(value)

    start = scope.parameter_set.start()
    return Values(**{key: plain(start[each]) for key, each in quantities.items()})

"""The sums over events of an amplitude that is linear in its coefficients and its tables.

They are written in the array API, whose namespace is `xp`. This file imports nothing but Python's
own modules, so it can be timed on a machine that has only an array library.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

#: An array of `xp`, or of numpy on its way there.
Tensor: TypeAlias = Any


class DenseFunctions(NamedTuple):
    """The functions that the entries of a table multiply, as (entries, events)."""

    values: Tensor

    def dense(self, xp: Any) -> Tensor:
        """Return the functions as (entries, events)."""
        return self.values

    def combined(self, xp: Any, tables: Tensor) -> Tensor:
        """Take tables as (tables, entries), and return their values as (tables, events)."""
        return tables @ self.values

    def summed(self, xp: Any, pull: Tensor) -> Tensor:
        """Return for each entry the sum over the events of its function times `pull`."""
        return self.values @ pull


class PanelFunctions(NamedTuple):
    """The same as `DenseFunctions`, where an event uses only the entries of a few panels."""

    #: The index of each panel of the table, as (panels,).
    every: Tensor
    #: The panels that each event uses, as (parts, events).
    used: Tensor
    #: The real weights of their nodes, as (nodes, parts, events).
    weights: Tensor

    def _chosen(self, xp: Any) -> Tensor:
        """Return 1 where an event uses a panel and else 0, as (panels, parts, events)."""
        return xp.astype(self.every[:, None, None] == self.used, self.weights.dtype)

    def dense(self, xp: Any) -> Tensor:
        found = xp.sum(self._chosen(xp)[:, None, ...] * self.weights, axis=2)
        return xp.reshape(found, (-1, self.used.shape[1]))

    def combined(self, xp: Any, tables: Tensor) -> Tensor:
        nodes = xp.reshape(tables, (tables.shape[0], -1, self.weights.shape[0]))
        taken = xp.take(nodes.mT, xp.reshape(self.used, (-1,)), axis=2)
        return xp.sum(xp.reshape(taken, (-1, *self.weights.shape)) * self.weights, axis=(1, 2))

    def summed(self, xp: Any, pull: Tensor) -> Tensor:
        # The array API cannot add at given places, so this is a product with zeros and ones.
        chosen = _flat(xp, self._chosen(xp))
        real, imag = (
            chosen @ _flat(xp, self.weights * each).mT for each in (xp.real(pull), xp.imag(pull))
        )
        return xp.reshape(real + 1j * imag, (-1,))


class TablePart(NamedTuple):
    """A part of a term that is a table's function times fixed factors."""

    table: int
    #: The shape is (combinations of projections, helicities, events), or has ones in their place.
    factors: Tensor


class TermEvents(NamedTuple):
    """All of an amplitude at a block of events that no parameter changes."""

    #: The terms of fixed shape, as (terms, combinations of projections, helicities, events).
    fixed: Tensor
    parts: list[TablePart]
    functions: list[DenseFunctions | PanelFunctions]


class LocalBasis(NamedTuple):
    """An amplitude at one point, as a combination of a few functions of the events.

    Those are the fixed terms, and then sums of the parts and of their slopes.
    """

    #: The coefficients, as (basis,).
    vector: Tensor
    #: Each table with its slopes below it, as (1 + slopes, entries).
    tables: list[Tensor]
    #: The map from each row of each part's table, in turn, to the functions that are not fixed.
    gather: Tensor
    #: The density matrix, and the operators that it is a sum of. None stands for the identity.
    rho: Tensor | None = None
    operators: Tensor | None = None


class AmplitudeSums(NamedTuple):
    """The weighted sums over events that give an intensity's sum with its derivatives."""

    #: The sum of each function of the local basis times ρ A*.
    pulled: Tensor
    #: The sums of the products of those functions.
    gram: Tensor
    #: For each part, the same as `pulled` for each entry of its table.
    adjoints: list[Tensor]
    #: `pulled` for each operator in the place of ρ, as (operators, basis).
    each: Tensor | None


def _flat(xp: Any, array: Tensor) -> Tensor:
    return xp.reshape(array, (array.shape[0], -1))


def _turned(xp: Any, matrix: Tensor, array: Tensor) -> Tensor:
    """Apply matrices to the third axis from the end, which has the combinations of projections."""
    found = matrix @ xp.reshape(array, (*array.shape[:-2], -1))
    return xp.reshape(found, (*found.shape[:-1], *array.shape[-2:]))


class _Intensity:
    """An amplitude's intensity at a block of events."""

    def __init__(self, xp: Any, events: TermEvents, local: LocalBasis) -> None:
        self._xp, self._events, self._local, basis = xp, events, local, events.fixed
        if events.parts:
            own = [f.combined(xp, t) for f, t in zip(events.functions, local.tables, strict=True)]
            parts = xp.concat([own[p.table][:, None, None, :] * p.factors for p in events.parts])
            rest = xp.reshape(local.gather @ _flat(xp, parts), (-1, *basis.shape[1:]))
            basis = xp.concat([basis, rest])
        self._basis = basis
        self._amplitude = xp.reshape(local.vector @ _flat(xp, basis), basis.shape[1:])
        conjugate = xp.conj(self._amplitude)
        self._dual = conjugate if local.rho is None else _turned(xp, local.rho, conjugate)
        self._duals = None if local.operators is None else _turned(xp, local.operators, conjugate)
        self.value = xp.sum(xp.real(self._amplitude * self._dual), axis=(0, 1))

    def rows(self) -> Tensor:
        """Return both parts of the basis times ρ A*, and then the intensity for each operator."""
        xp = self._xp
        products = xp.sum(self._basis * self._dual, axis=(1, 2))
        found = [xp.real(products), xp.imag(products)]
        if self._duals is not None:
            found.append(xp.sum(xp.real(self._amplitude * self._duals), axis=(1, 2)))
        return xp.concat(found)

    def sums(self, weights: Tensor) -> AmplitudeSums:
        xp, events, rho = self._xp, self._events, self._local.rho
        basis, pull = _flat(xp, self._basis), self._dual * weights
        turned = self._basis if rho is None else _turned(xp, xp.conj(rho), self._basis)
        return AmplitudeSums(
            basis @ xp.reshape(pull, (-1,)),
            xp.conj(basis) @ _flat(xp, turned * weights).mT,
            [
                events.functions[part.table].summed(xp, xp.sum(part.factors * pull, axis=(0, 1)))
                for part in events.parts
            ],
            None if self._duals is None else _flat(xp, self._duals * weights) @ basis.mT,
        )


class ComponentEvents(NamedTuple):
    """A part of a density at a block of events: fixed numbers, perhaps times an intensity."""

    constant: Tensor
    terms: TermEvents | None


class LogSums(NamedTuple):
    """The sums over events that give Σ w log p with its derivatives."""

    value: Tensor
    #: The sums of w / p times the `rows` of the density, and of the products of two rows over p².
    slopes: Tensor
    products: Tensor | None
    #: For each component, the sums of its intensity with the weights w / p.
    amplitudes: list[AmplitudeSums | None]


class DensityAtEvents:
    """The density p at a block of events: the sum of its components, each times its scale."""

    def __init__(
        self,
        xp: Any,
        components: Sequence[ComponentEvents],
        bases: Sequence[LocalBasis | None],
        scales: Sequence[float],
    ) -> None:
        self._xp = xp
        self._parts = [
            (constant, None if terms is None or local is None else _Intensity(xp, terms, local))
            for (constant, terms), local in zip(components, bases, strict=True)
        ]
        first, *others = (
            scale * constant if own is None else scale * constant * own.value
            for (constant, own), scale in zip(self._parts, scales, strict=True)
        )
        self.value = sum(others, first)

    def rows(self) -> Tensor:
        """Return the functions that ∇log p is a combination of, as (rows, events)."""
        ratios = [(constant / self.value, own) for constant, own in self._parts]
        return self._xp.concat([r[None, :] if own is None else own.rows() * r for r, own in ratios])

    def log_sums(self, weights: Tensor, outer: Tensor | None, curved: bool) -> LogSums:
        """Return the sums. `products` have the weights `outer`. `amplitudes` need `curved`."""
        rows, pull = self.rows(), weights / self.value
        return LogSums(
            self._xp.sum(weights * self._xp.log(self.value)),
            rows @ weights,
            None if outer is None else (rows * outer) @ rows.mT,
            [own.sums(pull * c) if curved and own else None for c, own in self._parts],
        )


def mapped(function: Callable[..., Any], *nests: Any) -> Any:
    """Apply a function to the matching entries of nested lists and named tuples. None stays."""
    if not isinstance(first := nests[0], list | tuple):
        return None if first is None else function(*nests)
    inner = [mapped(function, *each) for each in zip(*nests, strict=True)]
    return inner if isinstance(first, list) else type(first)(*inner)


def cascade_gram(
    xp: Any, events: TermEvents, groups: Sequence[Sequence[int]], weights: Tensor, apart: bool
) -> Tensor:
    """Return Σ w Bₖ* Bₗ for the fixed terms, and then for each entry of each floating term.

    `groups` has the indices of the parts of each floating term. The sum is over the helicities too,
    and over the combinations of projections unless they are to stay `apart`, as further rows.
    """
    dense, rows = [each.dense(xp)[:, None, None, :] for each in events.functions], [events.fixed]
    for group in groups:
        first, *others = (dense[events.parts[i].table] * events.parts[i].factors for i in group)
        rows.append(sum(others, first))
    block = xp.concat(rows)
    shape = (block.shape[0] * (block.shape[1] if apart else 1), -1)
    return xp.conj(xp.reshape(block, shape)) @ xp.reshape(block * weights, shape).mT


def real_gram(xp: Any, events: TermEvents, weights: Tensor) -> Tensor:
    """Return Σ w f g for an amplitude without spin, whose tables have real functions.

    f and g are the real and the imaginary part of each fixed term in turn, and then the functions.
    """
    fixed = events.fixed[:, 0, 0, :]
    parts = xp.stack([xp.real(fixed), xp.imag(fixed)], axis=1)
    rows = [xp.reshape(parts, (2 * fixed.shape[0], fixed.shape[1]))]
    block = xp.concat(rows + [each.dense(xp) for each in events.functions])
    return (block * weights) @ block.mT

"""Normalised densities combined: products over different observables, and weighted sums."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import mul
from typing import TypeAlias

import numpy as np

from zemach.core.arrays import Array, Columns, join, take
from zemach.core.density import Evaluated, Prepared
from zemach.core.errors import InputError
from zemach.core.expansion import Expansion, total
from zemach.core.parameters import Point
from zemach.core.parsing import Node
from zemach.core.perevent import Mixture, Times
from zemach.models.leaves import Cloud, Leaf
from zemach.models.marks import Mark
from zemach.models.mixture import Mix

#: The column of a generated sample that tells each event's component, counted from 1.
COMPONENT = "component"


@dataclass(eq=False)
class _Branch:
    children: list[Tree]

    @property
    def observables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for child in self.children for name in child.observables))

    def leaves(self) -> list[Leaf]:
        return [leaf for child in self.children for leaf in child.leaves()]

    def prepare(self, columns: Columns) -> Prepared:
        return {leaf: leaf.prepare(columns)[leaf] for leaf in dict.fromkeys(self.leaves())}


class Product(_Branch):
    def at(self, point: Point) -> Evaluated:
        parts = [child.at(point).on for child in self.children]
        return Evaluated(lambda prepared: reduce(Times, [part(prepared) for part in parts]))

    def share(self, point: Point, conditions: Sequence[Node]) -> Expansion:
        return reduce(mul, [child.share(point, conditions) for child in self.children])

    def clouds(self, point: Point, observable: str, marks: Sequence[Mark]) -> list[Cloud]:
        (child,) = [child for child in self.children if observable in child.observables]
        return child.clouds(point, observable, marks)

    def generate(
        self, point: Point, count: int, rng: np.random.Generator, advance: Callable[[int], None]
    ) -> dict[str, Array]:
        columns: dict[str, Array] = {}
        for child in self.children:
            tell = advance if child is self.children[-1] else lambda _: None
            columns |= child.generate(point, count, rng, tell)
        return columns


@dataclass(eq=False)
class Blend(_Branch):
    """A sum. Only the outermost can be extended: inside a product, yields are relative."""

    mix: Mix
    extended: bool = False

    def weights(self, point: Point) -> list[Expansion]:
        """The yields if it is extended, and else the fractions."""
        weights = [point.expand(part.weight) for part in self.mix.parts]
        if self.mix.extended and not self.extended:
            scale = total(weights).reciprocal()
            return [weight * scale for weight in weights]
        return weights

    def fractions(self, point: Point) -> Array:
        weights = np.array([weight.value for weight in self.weights(point)])
        return weights / weights.sum()

    def at(self, point: Point) -> Evaluated:
        if len(self.children) == 1 and not self.extended:
            return self.children[0].at(point)
        parts, weights = [child.at(point).on for child in self.children], self.weights(point)
        return Evaluated(
            lambda prepared: Mixture([part(prepared) for part in parts], weights),
            total(weights) if self.extended else None,
        )

    def contents(self, point: Point, conditions: Sequence[Node]) -> list[Expansion]:
        """Each component's weight, times the part of it that meets the conditions."""
        shares = [child.share(point, conditions) for child in self.children]
        return [w * share for w, share in zip(self.weights(point), shares, strict=True)]

    def share(self, point: Point, conditions: Sequence[Node]) -> Expansion:
        return total(self.contents(point, conditions))

    def clouds(self, point: Point, observable: str, marks: Sequence[Mark]) -> list[Cloud]:
        return [
            cloud.scaled(fraction)
            for child, fraction in zip(self.children, self.fractions(point), strict=True)
            for cloud in child.clouds(point, observable, marks)
        ]

    def blends(self) -> list[Blend]:
        inner = [c.children if isinstance(c, Product) else [c] for c in self.children]
        nested = [child for group in inner for child in group if isinstance(child, Blend)]
        return [self, *(blend for child in nested for blend in child.blends())]

    def generate(
        self, point: Point, count: int, rng: np.random.Generator, advance: Callable[[int], None]
    ) -> dict[str, Array]:
        fractions = self.fractions(point)
        if (fractions < 0).any():
            part = self.mix.parts[int(np.argmin(fractions))]
            raise InputError("events cannot be generated with a negative share.", part.place)
        counts = rng.multinomial(count, fractions)
        parts = [
            child.generate(point, int(n), rng, advance) | {COMPONENT: np.full(n, index + 1.0)}
            for index, (child, n) in enumerate(zip(self.children, counts, strict=True))
        ]
        return take(join(parts), rng.permutation(count)) if len(parts) > 1 else parts[0]


Tree: TypeAlias = Leaf | Product | Blend

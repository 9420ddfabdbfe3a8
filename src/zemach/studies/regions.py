"""Finds, among a sample's cuts, those that shape the region of a fit's observables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from zemach.core.errors import InputError, Place, at, dotted, listed, suggestion
from zemach.core.expressions import evaluate
from zemach.core.parsing import Node, apply, name, number
from zemach.core.scope import Scope
from zemach.core.values import Value
from zemach.models.domains import Line
from zemach.models.layout import Region
from zemach.models.marks import boundaries
from zemach.physics.plot import INVARIANTS
from zemach.studies.recipes import Placed, Recipe

_RAW = "@"  # starts the name of whatever is not defined in terms of other columns


@dataclass
class _Lineage:
    """One way from an origin to the sample, with every definition written out in raw columns."""

    meanings: dict[str, Node] = field(default_factory=dict)
    cuts: list[Placed] = field(default_factory=list)
    daughters: list[Node] = field(default_factory=list)
    share: float = 1.0

    def meaning(self, column: str) -> Node:
        return self.meanings.get(column) or name(_RAW + column)

    def expressed(self, tree: Node, observables: Sequence[str]) -> Node:
        """In terms of the observables, as far as it can be."""
        patterns = {self.meaning(each): name(each) for each in observables}
        for each in observables:
            patterns = _inverted(self.meaning(each), each) | patterns
        return _folded(tree.rewritten(patterns.get))


def _lineages(recipe: Recipe) -> list[_Lineage]:
    found = []
    for parent, share in recipe.shares.items():
        for lineage in _lineages(recipe.parents[parent]):
            lineage.share *= share
            found.append(lineage)
    for lineage in (found := found or [_Lineage()]):

        def expanded(tree: Node, lineage: _Lineage = lineage) -> Node:
            return _folded(tree.substituted({n: meaning(n, lineage) for n in tree.names}))

        def meaning(column: str, lineage: _Lineage) -> Node:
            if column in recipe.defines:
                return expanded(recipe.defines[column].tree, lineage)
            own = column in recipe.own
            return name(f"{_RAW}{recipe.name}:{column}") if own else lineage.meaning(column)

        lineage.meanings |= {column: meaning(column, lineage) for column in recipe.own}
        lineage.cuts += [Placed(expanded(cut.tree), cut.place) for cut in recipe.cuts.values()]
        lineage.daughters = [lineage.meaning(d) for d in recipe.daughters] or lineage.daughters
    return found


def _folded(tree: Node) -> Node:
    def fold(node: Node) -> Node | None:
        return None if node.names else number(evaluate(node, lambda _: np.nan))

    return tree.rewritten(fold)


def _inverted(meaning: Node, observable: str) -> dict[Node, Node]:
    """If m is B_M * MeV, a cut on B_M is one on m. The same for any straight-line relation."""
    ops = {node.op for node in meaning.walk()}
    uses = sum(node.op == "name" for node in meaning.walk())
    if uses != 1 or not ops <= {"name", "number", "+", "-", "*", "/", "negative"}:
        return {}
    offset, one, two = (evaluate(meaning, lambda _, x=x: np.float64(x)) for x in (0, 1, 2))  # type: ignore[misc]
    if not np.isfinite(offset) or one == offset or not np.isclose(two - one, one - offset):
        return {}
    back = apply("/", apply("-", name(observable), number(offset)), number(one - offset))
    return {name(meaning.names[0]): back}


def _conjuncts(tree: Node) -> list[Node]:
    return [part for arg in tree.args for part in _conjuncts(arg)] if tree.op == "and" else [tree]


def _joined(op: str, nodes: Sequence[Node]) -> Node:
    return nodes[0] if len(nodes) == 1 else apply(op, nodes[0], _joined(op, nodes[1:]))


def _present(recipe: Recipe, observables: Sequence[str]) -> list[str]:
    return [each for each in observables if recipe.has(each)]


def definition(recipe: Recipe, column: str) -> Node | None:
    """The column as a function of s12, s13 and s23 alone, if it is one."""
    known = _present(recipe, INVARIANTS)
    trees = {line.expressed(line.meaning(column), known) for line in _lineages(recipe)}
    tree = trees.pop()
    return tree if not trees and tree.names and set(tree.names) <= set(INVARIANTS) else None


def from_cuts(recipe: Recipe, observables: Sequence[str]) -> tuple[list[Node], list[str]]:
    """The conditions that the sample's cuts put on the observables, and warnings about cuts that
    shape them in a way that no region can follow."""
    known, lineages = _present(recipe, observables), _lineages(recipe)
    found, warnings = [], []
    for lineage in lineages:
        conditions = []
        for cut in lineage.cuts:
            for part in _conjuncts(cut.tree):
                tree = lineage.expressed(part, known)
                if tree.names and set(tree.names) <= set(known):
                    with at(*cut.place):
                        boundaries(tree)  # refuses what cannot be integrated
                    conditions.append(tree)
                elif warning := _bypass(lineage, part, tree, known):
                    warnings.append(f"The cut {dotted(cut.place)} {warning}")
        found.append(list(dict.fromkeys(conditions)))
    common = [c for c in found[0] if all(c in others for others in found)]
    rests = [[c for c in conditions if c not in common] for conditions in found]
    if any(rests):
        common.append(_union(rests, lineages, recipe))
    return common, list(dict.fromkeys(warnings))


def _union(rests: list[list[Node]], lineages: list[_Lineage], recipe: Recipe) -> Node:
    """Sidebands put together: each covers a stretch of one observable that no other does."""
    names = tuple({n for rest in rests for condition in rest for n in condition.names})
    alike = len({repr(lineage.share) for lineage in lineages}) == 1
    if len(names) == 1 and all(rests) and alike:
        overlaps = (Line(names, (*a, *b)).intervals for a, b in combinations(rests, 2))
        if not any(overlaps):
            return _joined("or", [_joined("and", rest) for rest in rests])
    raise InputError(
        f"the samples joined here have different cuts on {listed(sorted(names))}, and overlap or "
        "differ in weight, so together they have no one region. Cut after joining them.",
        (*recipe.place, "from"),
    )


def _bypass(lineage: _Lineage, raw: Node, tree: Node, observables: Sequence[str]) -> str | None:
    ignored = "It is not part of the fit's region, so the model does not know of it."
    if INVARIANTS[0] in observables or INVARIANTS[1] in observables:
        sums = [lineage.meaning(s).args[0] for s in INVARIANTS if lineage.meaning(s).op == "mass2"]
        pairs = [*combinations(lineage.daughters, 2), *(each.args for each in sums)]
        for node in tree.walk():
            summed = node.op in ("mass", "mass2") and node.args[0].op == "+"
            if summed and any(set(node.args[0].args) == set(pair) for pair in pairs):
                return f"is on a pair's mass, but bypasses s12, s13 and s23. {ignored} Use those."
    if mixed := [n for n in tree.names if n in observables]:
        return f"mixes {listed(mixed)} with other columns. {ignored}"
    for each in observables:
        meaning = lineage.meaning(each)
        if len(meaning.names) == 1 and raw.names == meaning.names and "mass" not in meaning.op:
            return f"is on the column that '{each}' is made from. {ignored} Cut on '{each}'."
    return None


def from_ranges(
    ranges: Mapping[str, list[list[Value]]], region: Region, scope: Scope, place: Place
) -> list[Node]:
    conditions = []
    for column, pairs in ranges.items():
        with at(*place, column):
            valid = [*region.observables, *region.derived]
            if column not in valid:
                raise InputError(
                    f"'{column}' is not an observable of the models.{suggestion(column, valid)} "
                    "To select on another column, use a cut."
                )
            x, options = region.derived.get(column) or name(column), []
            for pair in pairs:
                low, high = (scope.number(value) for value in pair)
                if low >= high:
                    raise InputError(f"[{low:g}, {high:g}] must go from low to high.")
                options.append(
                    apply("and", apply(">=", x, number(low)), apply("<=", x, number(high)))
                )
            conditions.append(_joined("or", options))
    return conditions

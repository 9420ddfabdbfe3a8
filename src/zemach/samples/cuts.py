"""Finds, among a sample's cuts, those that shape the region of a fit's observables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import combinations, product
from weakref import WeakKeyDictionary

import numpy as np

from zemach.core.errors import InputError, Place, at, dotted, listed, suggestion
from zemach.core.messages import serious
from zemach.expressions.evaluation import evaluate
from zemach.expressions.functions import FUNCTIONS
from zemach.expressions.parsing import Node, apply, chained, name, number
from zemach.parameters.scope import Scope
from zemach.parameters.values import Value
from zemach.phasespace.breakpoints import boundaries
from zemach.phasespace.interval import Interval
from zemach.phasespace.nbody.variables import MOST_DAUGHTERS, mass_or_angle, momentum_columns
from zemach.phasespace.region import Region, in_ranges, near_whole_number
from zemach.samples.columns import LocatedExpression, SampleDefinition
from zemach.samples.dalitz import DalitzColumns

_RAW = "@"  # the prefix of a raw column, which is not defined in terms of other columns


@dataclass
class _Lineage:
    """One path from an origin to the sample, with every definition written out in raw columns."""

    meanings: dict[str, Node] = field(default_factory=dict)
    cuts: list[LocatedExpression] = field(default_factory=list)
    daughters: list[Node] = field(default_factory=list)
    #: The vectors that are made from the columns p1_px and so on.
    from_momenta: set[Node] = field(default_factory=set)
    weights: list[Node] = field(default_factory=list)
    random: set[str] = field(default_factory=set)

    def meaning(self, column: str) -> Node:
        """Return the column's definition in terms of raw columns."""
        return self.meanings.get(column) or name(_RAW + column)

    def expressed(self, tree: Node, observables: Sequence[str]) -> Node:
        """Return the expression rewritten in terms of the observables, as far as possible."""
        patterns = {self.meaning(each): name(each) for each in observables}
        for each in observables:
            patterns = _inverted(self.meaning(each), name(each)) | patterns
        return _folded(tree.rewritten(patterns.get))


#: Every fit and every variation asks for the paths to its samples again.
_KNOWN = WeakKeyDictionary[SampleDefinition, list[_Lineage]]()


def _lineages(definition: SampleDefinition) -> list[_Lineage]:
    """Return every path by which events reach the sample. Callers must not change them."""
    if definition not in _KNOWN:
        _KNOWN[definition] = _traced(definition)
    return _KNOWN[definition]


def _traced(definition: SampleDefinition) -> list[_Lineage]:
    """Return the paths to the sample's parents, with its own columns, cuts and weights added."""
    found = []
    for parent, share in definition.shares.items():
        for inherited in _lineages(definition.parents[parent]):
            lineage = _Lineage(**{key: copy(part) for key, part in vars(inherited).items()})
            lineage.weights += [number(share)] * (share != 1)
            found.append(lineage)
    for lineage in (found := found or [_Lineage()]):

        def expanded(tree: Node, lineage: _Lineage = lineage) -> Node:
            meanings = {n: meaning(n, lineage) for n in tree.names}
            return _spelled(_folded(tree.substituted(meanings)))

        def meaning(column: str, lineage: _Lineage) -> Node:
            if column in definition.defines:
                return expanded(definition.defines[column].tree, lineage)
            own = column in definition.own
            return name(f"{_RAW}{definition.name}:{column}") if own else lineage.meaning(column)

        for tree, place in definition.bounds:
            raw = tree.substituted({n: name(_RAW + n) for n in tree.names})
            lineage.cuts.append(LocatedExpression(_spelled(_folded(raw)), place))
        lineage.meanings |= {c: name(f"{_RAW}{definition.name}:{c}") for c in definition.smears}
        lineage.meanings |= {column: meaning(column, lineage) for column in definition.own}
        lineage.random |= {str(lineage.meaning(column).leaf) for column in definition.spec.random}
        lineage.cuts += [
            LocatedExpression(expanded(cut.tree), cut.place) for cut in definition.cuts.values()
        ]
        lineage.weights += [expanded(definition.weight.tree)] if definition.weight else []
        lineage.weights += [name(definition.name)] * (
            definition.reweighted and not definition.weight
        )
        lineage.from_momenta |= {
            lineage.meaning(vector)
            for vector in definition.vectors
            if set(definition.sources(vector)) <= set(momentum_columns(MOST_DAUGHTERS))
        }
        lineage.daughters = [lineage.meaning(d) for d in definition.daughters] or lineage.daughters
    return found


def _folded(tree: Node) -> Node:
    """Return the expression with each constant subexpression replaced by its value."""

    def fold(node: Node) -> Node | None:
        return None if node.names else number(evaluate(node, lambda _: np.nan))

    return tree.rewritten(fold)


def _operands(op: str, tree: Node) -> list[Node]:
    """Return the operands of a chain of `op`, however it is bracketed. This undoes `chained`."""
    return [part for arg in tree.args for part in _operands(op, arg)] if tree.op == op else [tree]


def _spelled(tree: Node) -> Node:
    """Return the expression in a standard form, so that equal quantities compare equal.

    The vectors in a mass are sorted, and `mass2` is written as the square of `mass`.
    """

    def respell(node: Node) -> Node | None:
        if node.op == "pow":
            return _spelled(node._replace(op="**"))
        if node.op not in ("mass", "mass2"):
            return None
        mass = apply("mass", chained("+", sorted(_operands("+", node.args[0]), key=repr)))
        return mass if node.op == "mass" else apply("**", mass, number(2))

    return tree.rewritten(respell)


def _inverted(meaning: Node, known: Node) -> dict[Node, Node]:
    """Return the inner expressions of a definition, each in terms of the observable `known`.

    If m is B_M * MeV, a cut on B_M is a cut on m. The definition is undone from the outside, for as
    long as each operation has an inverse.
    """
    variable = [arg for arg in meaning.args if arg.names]
    if len(variable) != 1:
        return {}
    (inner,), op = variable, meaning.op
    first = meaning.args[0] is inner
    other = meaning.args[1 if first else 0] if len(meaning.args) == 2 else number(1)
    undone = {
        "+": apply("-", known, other),
        "-": apply("+", known, other) if first else apply("-", other, known),
        "*": apply("/", known, other),
        "/": apply("*", known, other) if first else apply("/", other, known),
        "negative": apply("negative", known),
        "sqrt": apply("**", known, number(2)),
        "log": apply("exp", known),
        "log10": apply("**", number(10), known),
        "exp": apply("log", known),
    }
    if inner.op == "mass" and other == number(2):
        undone["**"] = apply("sqrt", known)
    if op not in undone or (other == number(0) and op in "*/"):
        return {}
    return {inner: undone[op]} | _inverted(inner, undone[op])


def _atoms(tree: Node) -> set[Node]:
    """Return the plain columns and the functions of four-vectors that an expression is made of."""
    if tree.op == "name" or (tree.op in FUNCTIONS and "v" in FUNCTIONS[tree.op].takes):
        return {tree}
    return {atom for arg in tree.args for atom in _atoms(arg)}


def _present(definition: SampleDefinition, observables: Sequence[str]) -> list[str]:
    return [each for each in observables if definition.has(each)]


def column_in_terms_of(definition: SampleDefinition, column: str, of: Sequence[str]) -> Node | None:
    """Return the column as an expression of the columns in `of` alone, or None if it is not one."""
    known = _present(definition, of)
    trees = {each.expressed(each.meaning(column), known) for each in _lineages(definition)}
    tree = trees.pop()
    return tree if not trees and tree.names and set(tree.names) <= set(of) else None


def sweight_factors(definition: SampleDefinition) -> dict[str, list[str]]:
    """Return the sWeights that the sample's weight is proportional to.

    Each entry has the name of a sample with `sweights`, and the components whose weights are added.
    """

    def factors(tree: Node) -> list[Node]:
        if tree.op == "*":
            return [factor for arg in tree.args for factor in factors(arg)]
        return factors(tree.args[0]) if tree.op in ("/", "negative") else [tree]

    made = {
        name(f"{_RAW}{each.name}:{column}"): (each.name, column.removeprefix("sweight_"))
        for each in definition.ancestors()
        for column in each.sweights
    }
    found = {}
    for lineage in _lineages(definition) if made else ():
        for factor in (each for weight in lineage.weights for each in factors(weight)):
            terms = [made.get(term, ("", "")) for term in _operands("+", factor)]
            if len(samples := {sample for sample, _ in terms}) == 1 and "" not in samples:
                found[samples.pop()] = [component for _, component in terms]
    return found


def from_cuts(
    definition: SampleDefinition, observables: Sequence[str], signs: Sequence[str] = ()
) -> tuple[list[Node], list[str]]:
    """Return the conditions that the sample's cuts put on the observables, and warnings.

    The warnings are of cuts that shape the observables in a way that no region can describe.
    `signs` are those observables that are a flavour or a charge.
    """
    known, lineages = _present(definition, observables), _lineages(definition)
    found, others, warnings = [], set(), []
    for lineage in lineages:
        conditions, rest = [], set()
        for cut in lineage.cuts:
            for part in _operands("and", cut.tree):
                if (tree := _on_signs(lineage.expressed(part, known), signs)) is None:
                    rest.add(repr(part))
                    continue
                if tree.names and set(tree.names) <= set(known):
                    with at(*cut.place):
                        boundaries(tree)  # refuses what cannot be integrated
                    conditions.append(tree)
                    continue
                rest.add(repr(tree))
                if warning := _bypass(lineage, part, tree, known):
                    warnings.append(serious(f"The cut {dotted(cut.place)} {warning}"))
        found.append(list(dict.fromkeys(conditions)))
        others.add((frozenset(rest), repr(lineage.weights)))
    common = [c for c in found[0] if all(c in each for each in found)]
    rests = [[c for c in conditions if c not in common] for conditions in found]
    if any(rests):
        common.append(_union(rests, len(others) == 1, definition))
    return common, list(dict.fromkeys(warnings))


def _on_signs(tree: Node, signs: Sequence[str]) -> Node | None:
    """Return a cut with its flavours written as ranges, or None if it is blind to their signs.

    A cut such as `tag != 0` only chooses events by a condition, and so is no part of the region.
    """
    if not (own := [each for each in signs if each in tree.names]):
        return tree
    cases = {
        values: _folded(tree.substituted(dict(zip(own, map(number, values), strict=True))))
        for values in product((-1, 0, 1), repeat=len(own))
    }
    if all(repr(case) == repr(cases[tuple(map(abs, key))]) for key, case in cases.items()):
        return None
    if len(own) < len(tree.names):
        return tree
    passing = [values for values, case in cases.items() if case.leaf]
    return chained(
        "or", [chained("and", list(map(near_whole_number, map(name, own), v))) for v in passing]
    )


def _union(rests: list[list[Node]], alike: bool, definition: SampleDefinition) -> Node:
    """Return one condition for joined samples whose cuts on an observable differ, or refuse them.

    The cuts may select the same intervals in different words. Or they may be sidebands: then no two
    may overlap, and the samples must be `alike` in their weights and their other cuts.
    """
    names = tuple({n for rest in rests for condition in rest for n in condition.names})
    if len(names) == 1 and all(rests):
        if len({repr(Interval(names, tuple(rest)).intervals) for rest in rests}) == 1:
            return chained("and", rests[0])
        if alike and not any(
            Interval(names, (*a, *b)).intervals for a, b in combinations(rests, 2)
        ):
            return chained("or", [chained("and", rest) for rest in rests])
    raise InputError(
        f"the samples joined here have different cuts on {listed(sorted(names))}, and overlap or "
        "differ in their weights or other cuts, so together they have no one region. Cut and "
        "weight after joining them.",
        (*definition.place, "from"),
    )


def _bypass(lineage: _Lineage, raw: Node, tree: Node, observables: Sequence[str]) -> str | None:
    """Return the end of a warning if a cut outside the region shapes an observable, or None."""
    ignored = "It is not part of the fit's region, so the model does not know of it."
    if set(tree.names) & lineage.random:
        return None  # a cut on a random column stands in for an efficiency
    if invariants := [s for s in DalitzColumns.names if s in observables]:
        masses = [a for s in invariants for a in _atoms(lineage.meaning(s)) if a.op == "mass"]
        daughters = {
            *lineage.daughters,
            *(v for mass in masses for v in _operands("+", mass.args[0])),
        }
        for atom in _atoms(tree):
            vectors = set(_operands("+", atom.args[0])) if atom.op == "mass" else set()
            if len(vectors) == 2 and (
                vectors <= daughters or {v.op for v in vectors} == {"vector"}
            ):
                return f"is on a pair's mass, but bypasses s12, s13 and s23. {ignored} Use those."
    if "p1_px" in observables and any(_is_mass_or_angle(lineage, atom) for atom in _atoms(tree)):
        return (
            f"is on a mass or an angle of the daughters, but bypasses their momenta. {ignored} Use "
            "zemach's vectors, as in mass(p1 + p2), or names like m12. A column of the file hides "
            "the variable of the same name."
        )
    if mixed := [n for n in tree.names if n in observables]:
        return f"mixes {listed(mixed)} with other columns. {ignored}"
    for each in observables:
        if _atoms(raw) == _atoms(lineage.meaning(each)):
            return f"is on what '{each}' is made from. {ignored} Cut on '{each}'."
    return None


def _is_mass_or_angle(lineage: _Lineage, atom: Node) -> bool:
    """Tell whether a part of a cut is a file's own `m12`, or a mass of the daughters' vectors."""
    if atom.op == "name":
        column = str(atom.leaf).rpartition(":")[2].removeprefix(_RAW)
        return mass_or_angle(column, MOST_DAUGHTERS) is not None
    vectors = set(_operands("+", atom.args[0])) if atom.op == "mass" else set()
    return (1 < len(vectors) < len(lineage.daughters) and vectors <= set(lineage.daughters)) or (
        len(vectors) > 1 and vectors <= lineage.from_momenta
    )


def from_ranges(
    ranges: Mapping[str, list[list[Value]]], region: Region, scope: Scope, place: Place
) -> list[Node]:
    """Return a condition for each entry of `ranges`. Refuse a column that is not an observable."""
    conditions = []
    for column, pairs in ranges.items():
        with at(*place, column):
            if (node := region.meaning(column)) is None:
                valid = [*region.observables, *region.derived]
                raise InputError(
                    f"'{column}' is not an observable of the models.{suggestion(column, valid)} "
                    "To select on another column, use a cut."
                )
            conditions.append(in_ranges(node, pairs, scope))
    return conditions

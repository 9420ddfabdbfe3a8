"""The masses and angles that describe an event, whatever the order of identical particles."""

from collections.abc import Iterator, Sequence
from functools import reduce

from zemach.expressions.parsing import Node, apply, chained
from zemach.phasespace.nbody.geometry import DecayGeometry, Topology, members, vertices
from zemach.phasespace.nbody.variables import digits, mass_of, momentum_variable
from zemach.physics.helicity_frames import Subset

#: A variable as the start of its name and the sets of daughters that follow, such as in `cos_1_12`.
Variable = tuple[str, tuple[Subset, ...]]


def name_of(variable: Variable) -> str:
    """Return the name by which the file knows a variable."""
    kind, groups = variable
    return ("" if kind == "m" else "_").join([kind, *map(digits, groups)])


def label_of(text: str, names: Sequence[str]) -> str:
    """Return the title of an axis for a variable's name, with the names of the particles."""

    def particles(word: str) -> str:
        return " ".join(names[int(digit) - 1] for digit in word)

    kind, *words = text.split("_")
    if not words:
        return (
            f"m({particles(text[1:])}) [GeV]"
            if text[0] == "m"
            else f"m²({particles(text[1:])}) [GeV²]"
        )
    if kind == "cos":
        return f"cos θ({' in '.join(map(particles, words[:2]))})"
    if len(words) == 1:
        return f"φ({particles(words[0])}) [rad]"
    return f"φ({particles(words[0] + words[1])}, {particles(words[2] + words[3])}) [rad]"


def _image(variable: Variable, moved: dict[int, int]) -> Variable:
    return variable[0], tuple(tuple(sorted(moved[n] for n in group)) for group in variable[1])


def _node(variable: Variable, geometry: DecayGeometry) -> Node:
    found = momentum_variable(name_of(variable), len(geometry.everyone))
    assert found is not None, variable
    return found


def mass_axes(geometry: DecayGeometry) -> Iterator[tuple[Variable, str, Node]]:
    """Yield each free mass with a rank and its expression.

    Of masses that identical daughters exchange, the lowest and the highest are taken.
    """
    for subset in geometry.free_subsets:
        own: Variable = ("m", (subset,))
        alike = sorted({_image(own, moved) for moved in geometry.exchanges})
        nodes = [mass_of(groups[0]) for _, groups in alike]
        if len(alike) == 1:
            yield own, "", nodes[0]
        elif own == alike[0]:
            yield own, "low", chained("min", nodes)
            yield own, "high", chained("max", nodes)


def _angles(topology: Topology, geometry: DecayGeometry, oriented: bool) -> Iterator[Variable]:
    """Yield the polar angle of each decay in a tree, and the angles between their planes."""
    for vertex in vertices(topology):
        whole, inner = members(vertex), [b for b in vertex if not isinstance(b, int)]
        above = () if whole == geometry.everyone else (whole,)
        if oriented and not above:
            yield from ((kind, (members(vertex[0]),)) for kind in ("cos", "phi"))
        for branch in inner:
            yield "cos", (members(branch[0]), members(branch), *above)
            other = tuple(n for n in whole if n not in members(branch))
            for side, deeper in enumerate(branch):
                if not isinstance(deeper, int):
                    yield "phi", (*map(members, deeper), members(branch[1 - side]), other)
        if len(inner) == 2:
            yield "phi", tuple(members(each) for branch in inner for each in branch)


def angle_axes(
    geometry: DecayGeometry, topologies: Sequence[Topology], oriented: bool
) -> Iterator[tuple[Variable, Node]]:
    """Yield the angles of these trees, each with its expression.

    With identical daughters, an angle is taken for the assignment that gives its first state the
    lowest mass. If that leaves a choice, the greatest value is taken.
    """
    seen, oriented_once = set[Variable](), oriented
    for topology in topologies:
        for own in _angles(topology, geometry, oriented_once):
            if own not in seen:
                alike = list(dict.fromkeys(_image(own, moved) for moved in geometry.exchanges))
                seen.update(alike)
                yield own, _chosen(alike, geometry)
        oriented_once = False


def _chosen(alike: list[Variable], geometry: DecayGeometry) -> Node:
    """Return the one of these images of an angle whose state has the lowest mass."""

    def states(variable: Variable) -> list[Subset]:
        kind, groups = variable
        found = groups[1:] or groups
        if kind == "phi" and len(groups) > 1:
            found = tuple(tuple(sorted((*a, *b))) for a, b in (groups[:2], groups[2:]))
        return [subset for subset in found if subset not in geometry.fixed]

    each = [states(variable) for variable in alike]
    varying = next((own for own in zip(*each, strict=True) if len(set(own)) > 1), None)
    by_state = dict[Subset, list[Node]]()
    for index, variable in enumerate(alike):
        by_state.setdefault(varying[index] if varying else (), []).append(_node(variable, geometry))
    options = [(subset, chained("max", nodes)) for subset, nodes in by_state.items()]
    if len(options) == 1:
        return options[0][1]
    lowest = chained("min", [mass_of(subset) for subset, _ in options])
    return reduce(
        lambda rest, own: apply("where", apply("<=", mass_of(own[0]), lowest), own[1], rest),
        options[:-1],
        options[-1][1],
    )

"""The trees of a term: one coupling at each vertex, and a place for each final particle."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import count, product
from typing import NamedTuple

from zemach.amplitudes.cascade.states import DecayingState, DecayMode
from zemach.phasespace.nbody.geometry import Topology, members
from zemach.physics.helicity_frames import Subset


class DecayTree(NamedTuple):
    """A state with one of its couplings. Each branch is a daughter's number, or a tree again."""

    state: DecayingState
    mode: DecayMode
    branches: tuple[int | DecayTree, int | DecayTree]

    def walk(self) -> Iterator[DecayTree]:
        """Yield this tree and those in it, each before its branches."""
        yield self
        for branch in self.branches:
            yield from () if isinstance(branch, int) else branch.walk()

    @property
    def topology(self) -> Topology:
        """The numbers of its final particles, as nested pairs."""
        a, b = (each if isinstance(each, int) else each.topology for each in self.branches)
        return a, b

    @property
    def subset(self) -> Subset:
        """The numbers of its final particles."""
        return members(self.topology)

    @property
    def split(self) -> tuple[Subset, Subset]:
        """The final particles of its two branches."""
        a, b = ((each,) if isinstance(each, int) else each.subset for each in self.branches)
        return a, b

    def renumbered(self, numbers: Mapping[int, int]) -> DecayTree:
        """Return the tree with other numbers for its final particles."""
        a, b = (numbers[x] if isinstance(x, int) else x.renumbered(numbers) for x in self.branches)
        return self._replace(branches=(a, b))

    @property
    def unordered(self) -> object:
        """Its states and final particles, without the order of the daughters or the couplings."""
        branches = (each if isinstance(each, int) else each.unordered for each in self.branches)
        return self.state.label, frozenset(branches)


def trees_of(state: DecayingState, kinds: tuple[int, ...]) -> list[DecayTree]:
    """Return each combination of couplings in a state's decay, with no particle used twice."""
    return [_placed(tree, kinds) for tree in _as_written(state)]


def _as_written(state: DecayingState) -> Iterator[DecayTree]:
    for mode in state.modes:
        options: list[list[int | DecayTree]]
        options = [[x] if isinstance(x, int) else [*_as_written(x)] for x in mode.daughters]
        yield from (DecayTree(state, mode, (a, b)) for a, b in product(*options))


def _placed(tree: DecayTree, kinds: tuple[int, ...]) -> DecayTree:
    """Replace each number that is taken by that of an identical daughter, narrow states first."""
    slots, labels = list[tuple[int, bool]](), count()

    def labelled(own: DecayTree, narrow: bool) -> DecayTree:
        narrow, branches = narrow or own.state.narrow, list[int | DecayTree]()
        for branch in own.branches:
            if isinstance(branch, int):
                slots.append((branch, narrow))
            branches.append(next(labels) if isinstance(branch, int) else labelled(branch, narrow))
        return own._replace(branches=(branches[0], branches[1]))

    tree, chosen = labelled(tree, False), dict[int, int]()
    for in_narrow, literally in product((True, False), repeat=2):
        for slot, (number, narrow) in enumerate(slots):
            twins = [n for n, kind in enumerate(kinds, 1) if kind == kinds[number - 1]]
            left = [n for n in ([number] if literally else twins) if n not in chosen.values()]
            if narrow == in_narrow and slot not in chosen and left:
                chosen[slot] = left[0]
    return tree.renumbered(chosen)


def assignments(
    tree: DecayTree, exchanges: list[dict[int, int]], spins: Mapping[int, float]
) -> list[tuple[float, DecayTree]]:
    """Return the tree for each exchange of identical particles, with the factor that it gets.

    That is −1 for an odd exchange of fermions, divided by the number of exchanges that lead to the
    same states. So each distinct assignment counts once.
    """
    images = [(moved, tree.renumbered(moved)) for moved in exchanges]
    repeats = sum(image.unordered == tree.unordered for _, image in images)
    found = dict[object, tuple[float, DecayTree]]()
    for moved, image in images:
        fermions = [moved[n] for n in sorted(moved) if spins[n] % 1]
        swaps = sum(a > b for i, a in enumerate(fermions) for b in fermions[i + 1 :])
        factor, own = found.get(key := _without_swaps(image.topology, spins), (0.0, image))
        found[key] = factor + (-1) ** swaps / repeats, own
    return list(found.values())


def _without_swaps(topology: Topology, spins: Mapping[int, float]) -> object:
    """Return a topology without the order of two spinless daughters of one state.

    If an exchange swaps those, they are identical and in an even wave, so nothing changes.
    """
    if isinstance(topology, int):
        return topology
    if all(isinstance(each, int) and not spins[each] for each in topology):
        return frozenset(topology)
    return tuple(_without_swaps(each, spins) for each in topology)

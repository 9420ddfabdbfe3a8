"""Floating lineshapes as sums of a few fixed functions, so that a sample is reduced only once.

Near some parameter values, f(x; θ) = Σₙ wₙ(θ) φₙ(x) to a relative error of about 10⁻⁶. The φₙ are
orthogonal combinations of f itself at chosen values of θ (a *reduced basis*). That works whatever
masses f depends on, and the product of two such sums is short enough to be one again.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import product
from operator import mul

import numpy as np

from zemach.amplitudes.cascade.chains import MassFunction, VertexMasses
from zemach.autodiff.jets import Jet, as_jet, linear
from zemach.core.arrays import Array, Numeric
from zemach.parameters.space import ParameterValues

TOLERANCE = 2e-6
#: A step of a parameter changes the function by this share. For a mass it is a fifth of the width.
_STEP = 0.3
#: The most functions for one lineshape, and the most parameters that it may have.
_LONGEST, _MOST_PARAMETERS = 64, 8
#: The values at which it is tried around each centre: so many, and so many for each parameter.
_TRIALS, _TRIALS_EACH = 24, 24


class ShapeBasis:
    """The basis of one function, within a step of some centres. It may fail to be `accurate`.

    `probes` are masses at which it is fitted, and others at which it is tested. With `reach`, there
    are so many more centres in both directions of each parameter.
    """

    def __init__(
        self,
        function: MassFunction,
        probes: tuple[VertexMasses, VertexMasses],
        centres: Sequence[ParameterValues],
        reach: int,
    ) -> None:
        self.function, self._probes, self._free = function, probes, sorted(function.free)
        self.accurate, self.snapshots = False, list[ParameterValues]()
        if len(self._free) > _MOST_PARAMETERS:
            return
        # The error is relative, but not near a zero of the function.
        sizes = [np.mean([np.abs(self._at(p, c)) ** 2 for c in centres], axis=0) for p in probes]
        self._scales = [1 / np.sqrt(each + 1e-4 * each.mean() + 1e-300) for each in sizes]
        with np.errstate(all="ignore"):
            trials = self._trials([np.array(each.values, float) for each in centres], reach)
            rows = np.array([self._at(probes[0], each) * self._scales[0] for each in trials])
        usable = np.isfinite(rows).all(axis=1) & rows.any(axis=1)
        if usable[0]:
            self._choose([trials[i] for i in np.flatnonzero(usable)], rows[usable])

    def _at(self, masses: VertexMasses, point: ParameterValues) -> Numeric:
        return linear(
            lambda x: x + np.zeros(len(masses.s), complex), self.function.function(masses, point)
        )

    def _steps(self, values: Array) -> Array:
        """Return how far each parameter moves in a step, from the function's derivatives there."""
        moving = [Jet.variable(x, i) if i in self._free else x for i, x in enumerate(values)]
        jet = as_jet(self._at(self._probes[0], ParameterValues(moving, len(values))))
        scale = 1 / np.sqrt(abs(jet.value) ** 2 + 1e-4 * np.mean(abs(jet.value) ** 2))

        def size(derivative: Numeric) -> float:
            return float(np.sqrt(np.mean(np.abs(derivative * scale) ** 2))) + 1e-300

        slopes = np.array([size(jet.first.get(i, 0)) for i in self._free])
        bends = np.array([size(jet.second.get((i, i), 0)) for i in self._free])
        # A parameter with a weak effect is limited by the range in which that effect is linear.
        linear_range = np.maximum(2 * _STEP * slopes / bends, 0.03 / np.sqrt(bends))
        steps = np.minimum(_STEP / slopes, linear_range)
        return np.where(steps < 1e100, steps, 0)

    def _trials(self, centres: list[Array], reach: int) -> list[ParameterValues]:
        """Return the centres, and then parameter values up to a step away from them."""
        found = [(centre, self._steps(centre)) for centre in centres]
        for (values, steps), axis, sign in product(found[:], range(len(self._free)), (1, -1)):
            for _ in range(reach):
                values = values.copy()
                values[self._free[axis]] += 1.5 * sign * steps[axis]
                if not np.isfinite(steps := self._steps(values)).all():
                    break
                found.append((values, steps))
        rng, trials = np.random.default_rng(0), [values for values, _ in found]
        count = (
            (_TRIALS + _TRIALS_EACH * len(self._free)) * (1 if reach else 2) // (2 if reach else 1)
        )
        for values, steps in found:
            # The error of a smooth function is greatest on the surface.
            moves = rng.normal(size=(count, len(steps)))
            moves *= np.minimum(1, rng.uniform(0.3, 2, (count, 1))) / np.linalg.norm(
                moves, axis=1, keepdims=True
            )
            moved = np.tile(values, (count, 1))
            moved[:, self._free] += moves * steps
            trials += list(moved)
        return list(map(ParameterValues, trials))

    def _choose(self, trials: list[ParameterValues], rows: Array) -> None:
        """Add the trial that the basis describes worst, until it describes them all."""
        norms = np.linalg.norm(rows, axis=1)
        rest, chosen, worst = rows / norms[:, None], list[int](), 0
        while len(chosen) < min(_LONGEST, len(trials) // 3):
            chosen.append(worst)
            direction = rest[worst] / np.linalg.norm(rest[worst])
            rest -= np.outer(rest @ direction.conj(), direction)
            errors = np.einsum("ij,ij->i", rest.view(float), rest.view(float))
            if errors[worst := int(errors.argmax())] < TOLERANCE**2:
                self.accurate = True
                break
        orthogonal, triangle = np.linalg.qr(rows[chosen].T)
        self.snapshots, self._mixing = [trials[i] for i in chosen], np.linalg.inv(triangle).T
        self._projector = orthogonal.conj().T * self._scales[0]
        #: The greatest share that each function has in any trial.
        self.shares = (np.abs(rows @ orthogonal.conj()) / norms[:, None]).max(axis=0)
        self._tested = self.functions(self._probes[1]) * self._scales[1]

    @property
    def definition(self) -> list[object]:
        """All that decides its functions, as ingredients for an `ArrayCache`."""
        return [*map(self.function.defined_at, self.snapshots), self._mixing]

    def functions(self, masses: VertexMasses) -> Array:
        """Return the φₙ at these masses, as (functions, events)."""
        return masses.shared(
            self, lambda: self._mixing @ [self._at(masses, each) for each in self.snapshots]
        )

    def weights(self, point: ParameterValues) -> Numeric:
        """Return the wₙ, as (functions,), with derivatives if the point has them."""
        return point.cached(
            self, lambda: linear(self._projector.__matmul__, self._at(self._probes[0], point))
        )

    def error(self, point: ParameterValues) -> float:
        """Return the relative error of the sum at these plain values."""
        exact = self._at(self._probes[1], point) * self._scales[1]
        return float(
            np.linalg.norm(self.weights(point) @ self._tested - exact) / np.linalg.norm(exact)
        )


class ReducedShapes:
    """The product of a chain's floating functions as one sum. Negligible products are left out."""

    def __init__(self, bases: Sequence[ShapeBasis]) -> None:
        self._bases = bases
        shares = reduce(np.multiply.outer, [each.shares for each in bases])
        self._kept = shares > (TOLERANCE if len(bases) > 1 else 0)
        self._indices = np.nonzero(self._kept)
        self.size = len(self._indices[0])

    @property
    def definition(self) -> list[object]:
        """All that decides its functions, as ingredients for an `ArrayCache`."""
        return [*(x for each in self._bases for x in each.definition), self._kept]

    def functions(self, masses: Sequence[VertexMasses]) -> Array:
        """Return its functions as (size, events), given the masses for each of its factors."""
        own = [basis.functions(each) for basis, each in zip(self._bases, masses, strict=True)]
        return (
            own[0]
            if len(own) == 1
            else reduce(mul, map(np.ndarray.__getitem__, own, self._indices))
        )

    def weights(self, point: ParameterValues) -> Numeric:
        """Return the weights of its functions, as (size,)."""
        each = zip(self._bases, self._indices, strict=True)
        return reduce(mul, [linear(lambda w, i=i: w[i], b.weights(point)) for b, i in each])  # type: ignore[misc]

    def error(self, point: ParameterValues) -> float:
        """Return the relative error of the sum at these plain values."""
        sizes = reduce(np.multiply.outer, [np.abs(b.weights(point)) ** 2 for b in self._bases])
        left_out = np.sqrt(sizes[~self._kept].sum() / sizes.sum())
        return float(np.linalg.norm([left_out, *(each.error(point) for each in self._bases)]))


class LinearisedShapes:
    """The product of some floating functions to first order, for integrals at one point only."""

    def __init__(self, factors: Sequence[MassFunction], point: ParameterValues) -> None:
        self._factors, self._point = factors, point
        self._free = sorted(frozenset().union(*(f.free for f in factors))) if point.size else []
        self.size, self.definition = 1 + len(self._free), [None]

    def functions(self, masses: Sequence[VertexMasses]) -> Array:
        """Return the product and its derivatives, as (size, events)."""
        jet = as_jet(exact_product(self._factors, masses, self._point))
        return np.array(np.broadcast_arrays(jet.value, *(jet.first.get(i, 0) for i in self._free)))

    def weights(self, point: ParameterValues) -> Numeric:
        """Return the weights of its functions, as (size,). The point must be its own."""
        unit = np.eye(self.size, dtype=complex)
        return Jet(unit[0], dict(zip(self._free, unit[1:], strict=True)), {})


def exact_product(
    factors: Sequence[MassFunction], masses: Sequence[VertexMasses], point: ParameterValues
) -> Numeric:
    """Return the product of some functions, each at its own masses, straight from the formulas."""
    return reduce(mul, [f.function(each, point) for f, each in zip(factors, masses, strict=True)])

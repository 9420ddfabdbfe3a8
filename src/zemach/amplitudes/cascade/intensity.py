"""The intensity of a cascade with its exact derivatives, at events and as an integral.

The amplitude is A = Σₖ cₖ(θ) Bₖ(θ) over the chains. Near one point, A and its first derivatives are
combinations of a *local basis*: the Bₖ, and Σₖ cₖ ∂Bₖ/∂θ for each parameter of a lineshape.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from zemach.amplitudes.cascade.chains import DecayChain
from zemach.amplitudes.cascade.polarisation import DensityMatrix
from zemach.amplitudes.gram import hermitian
from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import as_jet
from zemach.autodiff.perevent import PerEvent
from zemach.backends.kernels import AmplitudeSums, LocalBasis
from zemach.core.arrays import Array, Numeric
from zemach.parameters.space import ParameterValues
from zemach.pdfs.on_device import LinearPoint


class StackedJet(NamedTuple):
    """A jet of a complex array as one matrix: its value, its slopes, then its curvatures."""

    rows: Array
    #: The parameter of each slope, and the two of each second derivative, as (2, count).
    slopes: list[int]
    pairs: Array

    @classmethod
    def of(cls, values: Numeric) -> StackedJet:
        """Return an array or a jet of arrays in this form."""
        jet = as_jet(values)
        rows = np.array(
            np.broadcast_arrays(jet.value, *jet.first.values(), *jet.second.values()), complex
        )
        return cls(rows, list(jet.first), np.array(list(jet.second), int).reshape(-1, 2).T)

    @property
    def linear(self) -> Array:
        """The rows of the value and the slopes."""
        return self.rows[: 1 + len(self.slopes)]


class FloatingPart(NamedTuple):
    """A part of a chain at some events: fixed factors, times a product of floating functions."""

    chain: int
    #: The index of that product among those of the block.
    shape: int
    #: The shape is (combinations of projections, helicities, events).
    fixed: Array


class ChainExpansion:
    """The coefficients and the polarisation at one point, with the rule that chains derivatives.

    Chains of fixed shape come first. `vector` has the shape (local basis,), and `jacobian` has
    (local basis, parameters).
    """

    def __init__(
        self, chains: Sequence[DecayChain], density: DensityMatrix, point: ParameterValues
    ) -> None:
        self.size, self.count, self.density = point.size, len(chains), density
        moving = {i for chain in chains for each in chain.floating for i in each.free if point.size}
        #: The row of the local basis for each parameter of a lineshape.
        self.row_of = {index: row for row, index in enumerate(sorted(moving), len(chains))}
        self.vector = np.zeros(len(chains) + len(moving), complex)
        self.jacobian = np.zeros((len(self.vector), self.size), complex)
        self.jacobian[list(self.row_of.values()), list(self.row_of)] = 1
        places, curvatures = list[tuple[int, int, int]](), list[complex]()
        for row, chain in enumerate(chains):
            c = as_jet(point[chain.coefficient.whole] * point[chain.scale])
            self.vector[row], self.jacobian[row, list(c.first)] = c.value, list(c.first.values())
            places += [(row, *pair) for pair in c.second]
            curvatures += c.second.values()
        self._places, self._curvatures = (
            np.array(places, int).reshape(-1, 3).T,
            np.array(curvatures),
        )
        self.weights = [point.expand(each) for each in density.weights]
        #: The density matrix, or None if it is the identity.
        self.rho = (
            np.tensordot([w.value for w in self.weights], density.operators, 1)
            if self.weights
            else None
        )

    @cached_property
    def combination(self) -> Array:
        """The `combination` of a `CascadeIntensity`."""
        return np.concatenate([self.vector.real, -self.vector.imag, np.zeros(len(self.weights))])

    @cached_property
    def mixing(self) -> Array:
        """The `mixing` of a `CascadeIntensity`."""
        slopes = (weight.gradient for weight in self.weights)
        return np.vstack([2 * self.jacobian.real, -2 * self.jacobian.imag, *slopes]).T

    def on_device(
        self, parts: Sequence[tuple[int, int]], jets: Sequence[StackedJet]
    ) -> LinearPoint:
        """Return the intensity at this point in the form that a GPU's kernels take.

        `parts` has the chain and the shape of each floating part, and `jets` each shape's weights.
        """
        gather = [np.zeros((len(self.vector), 0), complex)]
        for chain, shape in parts:
            rows = [chain, *(self.row_of[index] for index in jets[shape].slopes)]
            gather.append(own := np.zeros((len(self.vector), len(rows)), complex))
            own[rows, range(len(rows))] = [1, *[self.vector[chain]] * (len(rows) - 1)]

        def total(sums: AmplitudeSums) -> Expansion:
            pairs = zip(parts, sums.adjoints, strict=True)
            own = [(chain, jets[shape], jets[shape].rows @ each) for (chain, shape), each in pairs]
            return self.expansion(sums.pulled, sums.gram, own, sums.each)

        fixed = min((chain for chain, _ in parts), default=self.count)
        basis = LocalBasis(
            *(self.vector, [jet.linear for jet in jets], np.hstack(gather)[fixed:]),
            *((self.rho, self.density.operators) if self.weights else ()),
        )
        return LinearPoint(basis, self.combination, self.mixing, total)

    def expansion(
        self,
        pulled: Array,
        gram: Array,
        sums: Sequence[tuple[int, StackedJet, Array]],
        each: Array | None,
    ) -> Expansion:
        """Return a weighted sum of the intensity, with its gradient and its Hessian.

        `pulled` is the sum of each function of the local basis times ρ A*, and `gram` the matrix of
        their products. `sums` has for each floating part its chain, its jet, and that same sum for
        each row of the jet. `each` is `pulled` for each operator of ρ in the place of ρ.
        """
        upper = np.zeros((self.size, self.size))
        chain, i, j = self._places
        np.add.at(upper, (i, j), (pulled[chain] * self._curvatures).real)
        half = (self.jacobian.conj().T @ gram @ self.jacobian).real / 2
        for row, jet, summed in sums:
            split = 1 + len(jet.slopes)
            half[:, jet.slopes] += np.outer(self.jacobian[row], summed[1:split]).real
            upper[tuple(jet.pairs)] += (self.vector[row] * summed[split:]).real
        half += upper - np.diag(upper.diagonal()) / 2
        gradient, hessian = 2 * (pulled @ self.jacobian).real, 2 * (half + half.T)
        for weight, own in zip(self.weights, () if each is None else each, strict=False):
            value, cross = (
                (own @ self.vector).real,
                np.outer(weight.gradient, 2 * (own @ self.jacobian).real),
            )
            gradient += value * weight.gradient
            hessian += value * weight.hessian + cross + cross.T
        return Expansion(np.dot(pulled, self.vector).real, gradient, hessian)


class LongVector:
    """The amplitude as one vector v, for which a sum of the intensity is v† G v.

    It has the coefficient of each fixed chain, and then the weights of each floating chain's
    functions, times its coefficient. `jets` are those weights.
    """

    def __init__(self, local: ChainExpansion, jets: Sequence[StackedJet]) -> None:
        self._local, self._jets, fixed = local, jets, local.count - len(jets)
        sizes = [1] * fixed + [jet.rows.shape[1] for jet in jets]
        #: The chain that each element belongs to.
        self.owners = np.repeat(np.arange(local.count), sizes)
        ends = np.cumsum(sizes).tolist()
        self._floating = [
            (k, slice(ends[k] - sizes[k], ends[k])) for k in range(fixed, local.count)
        ]
        #: Each function of the local basis as such a vector, as (elements, local basis).
        self.frame = np.zeros((len(self.owners), len(local.vector)), complex)
        self.frame[:fixed, :fixed] = np.eye(fixed)
        for (chain, own), jet in zip(self._floating, jets, strict=True):
            self.frame[own, chain] = jet.rows[0]
            self.frame[own, [local.row_of[i] for i in jet.slopes]] = (
                local.vector[chain] * jet.linear[1:].T
            )
        self.vector = self.frame @ local.vector

    def integral(self, grams: Array) -> Expansion:
        """Return v† G v with its derivatives. `grams` has a G for each operator of ρ, or one."""
        local, each = self._local, None
        gram = (
            np.tensordot([w.value for w in local.weights], grams, 1) if local.weights else grams[0]
        )
        turned = gram @ self.frame
        pulled = (turned @ local.vector).conj()
        sums = [
            (k, jet, jet.rows @ pulled[own])
            for (k, own), jet in zip(self._floating, self._jets, strict=True)
        ]
        if local.weights:
            each = (grams @ self.vector).conj() @ self.frame
        return local.expansion(pulled @ self.frame, self.frame.conj().T @ turned, sums, each)

    def rates(self, gram: Array, masks: Array, paired: int) -> tuple[Array, Array]:
        """Return the integral of each set of chains, and the interference of the first `paired`.

        `masks` is (sets, chains). The results are (sets, 1 + parameters) and (paired, paired, 1 +
        parameters), with each value followed by its gradient.
        """
        masks = masks[:, self.owners]
        pulled = ((masks * self.vector) @ gram.T).conj()
        moves = np.column_stack([self.vector / 2, self.frame @ self._local.jacobian])
        half = np.array([(pulled[:paired] * own) @ moves for own in masks[:paired]]).real
        return 2 * ((pulled * masks) @ moves).real, 2 * (half + half.transpose(1, 0, 2))


class CascadeIntensity(PerEvent):
    """The intensity at some events, with its derivatives.

    `fixed` has the chains of fixed shape, as (chains, combinations, helicities, events). Each of
    the `shapes` is a jet and the functions that it weights, or else a jet at the events and None.
    Its rows are the real and imaginary parts of the local basis times ρ A*, and then the intensity
    for each operator of ρ.
    """

    def __init__(
        self,
        local: ChainExpansion,
        fixed: Array,
        parts: Sequence[FloatingPart],
        shapes: Sequence[tuple[StackedJet, Array | None]],
    ) -> None:
        self._local, self._parts, self._shapes = local, parts, shapes
        rest = np.zeros((len(local.vector) - len(fixed), *fixed.shape[1:]), complex)
        at_events = [jet.linear if basis is None else jet.linear @ basis for jet, basis in shapes]
        for index, ((jet, _), (values, *slopes)) in enumerate(zip(shapes, at_events, strict=True)):
            own = [part for part in parts if part.shape == index]
            for part in own:
                rest[part.chain - len(fixed)] += part.fixed * values
            if slopes:
                summed = sum(local.vector[part.chain] * part.fixed for part in own)
                for parameter, slope in zip(jet.slopes, slopes, strict=True):
                    rest[local.row_of[parameter] - len(fixed)] += summed * slope
        self._basis = [each for each in (fixed, rest) if len(each)]
        chains = rest[: local.count - len(fixed)]
        self._amplitude = np.tensordot(local.vector[: len(fixed)], fixed, 1)
        if len(chains):
            self._amplitude += np.tensordot(local.vector[len(fixed) : local.count], chains, 1)
        self._dual = self._amplitude.conj()
        if local.rho is not None:
            self._dual = np.tensordot(local.rho, self._dual, 1)
        self.value = _real_product(self._amplitude, self._dual)
        self.combination, self.mixing = local.combination, local.mixing

    @cached_property
    def _duals(self) -> Array:
        """O A* for each operator O of the density matrix."""
        return np.tensordot(self._local.density.operators, self._amplitude.conj(), 1)

    def fill(self, out: Array, scale: Numeric) -> None:
        count, scaled = len(self._local.vector), (self._dual * scale).reshape(-1, len(self.value))
        work = np.empty_like(scaled)
        for index, function in enumerate(each for part in self._basis for each in part):
            np.multiply(function.reshape(scaled.shape), scaled, out=work)
            summed = work[0] if len(work) == 1 else work.sum(axis=0)
            out[index], out[count + index] = summed.real, summed.imag
        for row, dual in zip(
            out[2 * count :], self._duals if self._local.weights else (), strict=True
        ):
            np.multiply(_real_product(self._amplitude, dual), scale, out=row)

    def _summed(self, pulls: Array) -> Array:
        """Return the sum of each function of the local basis times each pull, as (pulls, basis)."""
        pulls = pulls.reshape(len(pulls), -1)
        return np.hstack([pulls @ part.reshape(len(part), -1).T for part in self._basis])

    def gradient(self, weights: Array) -> Array:
        local = self._local
        found = 2 * (self._summed((self._dual * weights)[None])[0] @ local.jacobian).real
        for weight, dual in zip(local.weights, self._duals if local.weights else (), strict=True):
            found += (weights @ _real_product(self._amplitude, dual)) * weight.gradient
        return found

    def total(self, weights: Array) -> Expansion:
        local = self._local
        if not local.size:
            return Expansion.of(weights @ self.value, 0)
        pull, sums = self._dual * weights, []
        for part in self._parts:
            jet, basis = self._shapes[part.shape]
            own = (part.fixed * pull).sum(axis=(0, 1))
            sums.append((part.chain, jet, jet.rows @ (own if basis is None else basis @ own)))
        functions = [each for part in self._basis for each in part]
        scales, each = np.broadcast_to(weights, self._amplitude.shape), None
        if local.rho is not None:
            sizes, axes = np.linalg.eigh(local.rho)
            functions = [axes.T @ own.reshape(len(sizes), -1) for own in functions]
            scales, each = sizes[:, None, None] * scales, self._summed(self._duals * weights)
        gram = hermitian([own.ravel() for own in functions], scales.ravel())
        return local.expansion(self._summed(pull[None])[0], gram, sums, each)


def _real_product(a: Array, b: Array) -> Array:
    """Return Re Σ a b over the spin states, for two of (combinations, helicities, events)."""
    return (a * b).real.sum(axis=(0, 1))

"""|A|² and its derivatives in closed form, for an amplitude that is linear in one long vector.

The vector holds the coefficients of the terms with fixed shapes, then each table times its
coefficient. Near one point in parameter space, A and its first derivatives are combinations of a
few functions: the fixed terms, and each tabulated term with its derivatives. That is the *local
basis*, and all work on events happens in it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from zemach.amplitudes.gram import Gram, hermitian
from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import as_jet
from zemach.autodiff.perevent import PerEvent
from zemach.backends.kernels import LocalBasis, TablePart, TermEvents
from zemach.core.arrays import Array, Numeric, blocks
from zemach.pdfs.on_device import LinearPoint
from zemach.phasespace.interpolation import Interpolation

#: A coefficient with more second derivatives than this, as in a normalised wave, gets a matrix.
_MOST_SPARSE = 30
#: So many complex numbers stay in the cache of one core, which it shares with no other thread.
_IN_CACHE = 2**16


class Design(NamedTuple):
    """The linear map from the long vector to the amplitude at some events."""

    #: The complex values of the terms with fixed shapes, as (terms, events).
    fixed: Array
    #: The map from each table to its term.
    tables: list[Interpolation]

    def on_device(self) -> TermEvents:
        """Return the same map in the form that a GPU's kernels take."""
        parts = [TablePart(index, np.ones((1, 1, 1))) for index in range(len(self.tables))]
        return TermEvents(self.fixed[:, None, None], parts, [t.on_device() for t in self.tables])


class AmplitudeExpansion:
    """The long vector and its derivatives at one point of parameter space, in the local basis.

    `coefficients` lists the fixed terms first, and `size` is the number of parameters. `vector` has
    the shape (basis,), and `jacobian` has (basis, parameters).
    """

    def __init__(self, coefficients: list[Numeric], tables: list[Numeric], size: int) -> None:
        self.size, self.count = size, len(coefficients) - len(tables)
        self._coefficients = [as_jet(c) for c in coefficients]
        self._tables = [as_jet(table) for table in tables]
        #: For each table, its columns of the local basis: (entries, 1 + its parameters).
        self.frames = [np.column_stack([t.value, *t.first.values()]) for t in self._tables]
        widths = [1] * self.count + [frame.shape[1] for frame in self.frames]
        #: The term that each function of the local basis belongs to.
        self.owners = np.repeat(np.arange(len(widths)), widths)
        self.vector = np.zeros(len(self.owners), complex)
        self.jacobian = np.zeros((len(self.owners), size), complex)
        row = 0
        for index, c in enumerate(self._coefficients):
            self.vector[row] = c.value
            for parameter, slope in c.first.items():
                self.jacobian[row, parameter] = slope
            if index >= self.count:
                for offset, parameter in enumerate(self._tables[index - self.count].first, 1):
                    self.jacobian[row + offset, parameter] = c.value
            row += widths[index]

    @cached_property
    def combination(self) -> Array:
        """The `combination` of an `Intensity`."""
        return np.concatenate([self.vector.real, -self.vector.imag])

    @cached_property
    def mixing(self) -> Array:
        """The `mixing` of an `Intensity`."""
        return 2 * np.vstack([self.jacobian.real, -self.jacobian.imag]).T

    def on_device(self) -> LinearPoint:
        """Return the intensity at this point in the form that a GPU's kernels take."""
        gather = np.eye(len(self.vector) - self.count, dtype=complex)
        basis = LocalBasis(self.vector, [frame.T for frame in self.frames], gather)
        return LinearPoint(
            basis, self.combination, self.mixing, lambda s: self.expansion(s.gram, s.adjoints)
        )

    @cached_property
    def _curved(self) -> list[dict[tuple[int, int], Numeric]]:
        """The second derivatives of the long vector, term by term."""
        scaled = zip(self._coefficients[self.count :], self._tables, strict=True)
        fixed = enumerate(self._coefficients[: self.count])
        sparse = ({} if row in self._dense else c.second for row, c in fixed)
        return [*sparse, *((c * table).second for c, table in scaled)]

    @cached_property
    def _dense(self) -> dict[int, Array]:
        """The Hessians of those fixed terms' coefficients that depend on many parameters."""
        found = {}
        for row, c in enumerate(self._coefficients[: self.count]):
            if len(c.second) > _MOST_SPARSE:
                i, j = np.fromiter(chain.from_iterable(c.second), int).reshape(-1, 2).T
                found[row] = matrix = np.zeros((self.size, self.size), complex)
                matrix[i, j] = matrix[j, i] = np.fromiter(c.second.values(), complex)
        return found

    def reduced(self, gram: Gram) -> tuple[Array, list[Array]]:
        """Return a Gram matrix in the local basis, and the adjoint of each table.

        An adjoint is Σ w A* times the table's interpolation weights, with the shape (entries,).
        """
        if not self.frames:
            return gram.fixed, []
        bounds = np.cumsum([0, *map(len, self.frames)]).tolist()
        tables = [
            (frame, slice(*ends)) for frame, ends in zip(self.frames, pairwise(bounds), strict=True)
        ]
        # The real block multiplies the real and imaginary parts as separate columns.
        turned = [(gram.among[:, own] @ frame.view(float)).view(complex) for frame, own in tables]
        half = np.hstack([gram.across, *turned])
        local = np.empty((len(self.vector),) * 2, complex)
        local[self.count :] = np.vstack([frame.conj().T @ half[own] for frame, own in tables])
        local[: self.count, : self.count] = gram.fixed
        local[: self.count, self.count :] = local[self.count :, : self.count].conj().T
        pulled = (half @ self.vector).conj()
        return local, [pulled[own] for _, own in tables]

    def expansion(self, gram: Array, adjoints: list[Array]) -> Expansion:
        """Return Σ w |A|² with its gradient and its Hessian.

        The arguments are the two results of `reduced`, or the same sums taken directly over events.
        """
        pulled = (gram @ self.vector).conj()
        bend = self.jacobian.conj().T @ gram @ self.jacobian
        return self.chained((pulled @ self.vector).real, pulled, adjoints, bend)

    def chained(self, value: float, pulled: Array, adjoints: list[Array], bend: Array) -> Expansion:
        """Return a real function of A with its gradient and its Hessian, by the chain rule.

        A change δ of the local vector changes the function by 2 Re(pulled · δ), and `adjoints` do
        the same for the tables. 2 Re(bend) would be its Hessian if the vector were linear in the
        parameters.
        """
        hessian = 2 * bend.real
        for row, matrix in self._dense.items():
            hessian += 2 * (pulled[row] * matrix).real
        for adjoint, second in zip((*pulled[: self.count], *adjoints), self._curved, strict=True):
            for (i, j), d in second.items():
                hessian[i, j] += 2 * np.dot(adjoint, d).real
                hessian[j, i] = hessian[i, j]
        return Expansion(value, 2 * (pulled @ self.jacobian).real, hessian)

    def overlaps(self, gram: Gram) -> tuple[Array, Array]:
        """Return Re Σ w (c_i A_i)* c_j A_j for each two terms, and its gradient.

        Their shapes are (terms, terms) and (terms, terms, parameters).
        """
        local, _ = self.reduced(gram)
        starts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        pulled = np.add.reduceat(local * self.vector, starts, axis=1)
        half = np.add.reduceat((pulled[:, :, None] * self.jacobian.conj()[:, None]).real, starts)
        values = np.add.reduceat((self.vector.conj()[:, None] * pulled).real, starts)
        return values, half + half.transpose(1, 0, 2)

    def basis(self, design: Design) -> list[Array]:
        """Return the complex functions of the local basis at some events, in parts.

        The fixed terms are one part and each table is another, with the shape (functions, events).
        """
        parts = zip(design.tables, self.frames, strict=True)
        return [design.fixed, *(table.values(frame.T) for table, frame in parts)]


@dataclass(eq=False)
class Intensity(PerEvent):
    """The intensity |A|² at some events, with its derivatives.

    Its rows are the real and imaginary parts of A* times each function of the local basis.
    """

    local: AmplitudeExpansion
    design: Design

    def __post_init__(self) -> None:
        local = self.local
        fixed, *tables = self._basis = local.basis(self.design)
        amplitude, row = local.vector[: local.count] @ fixed, local.count
        for part in tables:
            amplitude += local.vector[row] * part[0]  # The rest of the part is its derivatives.
            row += len(part)
        self._conjugate = np.conjugate(amplitude, out=amplitude)
        self.value = amplitude.real**2 + amplitude.imag**2
        self.combination, self.mixing = local.combination, local.mixing

    def fill(self, out: Array, scale: Numeric) -> None:
        scaled, count = self._conjugate * scale, len(self.local.vector)
        for index, function in enumerate(chain(*self._basis)):
            product = function * scaled
            out[index], out[count + index] = product.real, product.imag

    def total(self, weights: Array) -> Expansion:
        if not self.local.size:
            return Expansion.of(weights @ self.value, 0)
        gram = hermitian(list(chain(*self._basis)), weights)
        return self.local.expansion(gram, self._adjoints(self._conjugate * weights))

    def gradient(self, weights: Array) -> Array:
        return 2 * (self._summed(self._conjugate * weights) @ self.local.jacobian).real

    def log_total(self, weights: Array, curved: bool) -> Expansion:
        """Return Σ w log |A|² with its derivatives.

        log |A|² is 2 Re log A, whose Hessian is one symmetric product over the events.
        """
        local = self.local
        if not (curved and local.size):
            return super().log_total(weights, curved)
        if not np.isfinite(value := float(weights @ np.log(self.value))):
            return Expansion.of(value, local.size)
        # The product is symmetric and not Hermitian, so a negative weight has an imaginary root.
        root = np.sqrt(weights if weights.min() >= 0 else weights + 0j)
        scaled = self._conjugate * (root / self.value)
        count = len(local.vector)
        step = min(len(weights), max(256, _IN_CACHE // count))
        work = np.empty((count, step + 4), complex)  # Rows a power of two apart would be slower.
        products, pulled = np.zeros((count, count), complex), np.zeros(count, complex)
        for some in blocks(len(weights), step):
            ratios, row = work[:, : some.stop - some.start], 0
            for part in self._basis:
                np.multiply(part[:, some], scaled[some], out=ratios[row : row + len(part)])
                row += len(part)
            products += ratios @ ratios.T
            pulled += ratios @ root[some]
        bend = -local.jacobian.T @ products @ local.jacobian
        return local.chained(value, pulled, self._adjoints(scaled * root), bend)

    def _summed(self, pull: Array) -> Array:
        """Return for each function of the local basis its sum over the events times `pull`."""
        return np.concatenate([part @ pull for part in self._basis])

    def _adjoints(self, pull: Array) -> list[Array]:
        """Return for each table the sum over events of `pull` times the interpolation weights."""
        return [table.spread(pull) for table in self.design.tables]

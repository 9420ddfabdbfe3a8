"""The spin density matrix ρ of the parent, in the intensity Σ ρ_MM′ A_M A*_M′."""

from __future__ import annotations

from dataclasses import dataclass
from math import hypot
from typing import Any

import numpy as np

from zemach.amplitudes.cascade.keys import SpinHalfSpec
from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.parameters.scope import Scope
from zemach.parameters.space import ParameterValues, Quantity
from zemach.parameters.unknown import certainly, is_known
from zemach.physics.spin import as_fraction, projections

_PAULI = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


@dataclass(frozen=True)
class DensityMatrix:
    """ρ as a sum of fixed `operators` times real `weights`.

    Amplitudes are first combined by `rows`, and the operators act on those combinations. A fixed ρ
    goes into the rows alone, and has no operators.
    """

    #: The shape is (combinations, projections of the spin).
    rows: Array
    #: The shape is (weights, combinations, combinations).
    operators: Array
    weights: tuple[Quantity, ...] = ()

    @classmethod
    def of(cls, operators: Array, weights: list[Quantity], scope: Scope) -> DensityMatrix:
        """Return the matrix with these parts, in the form that takes the least work."""
        starts = list(map(scope.start, weights))
        if any(each.free for each in weights) or not is_known(*starts):
            return cls(np.eye(operators.shape[1]), operators, tuple(weights))
        sizes, axes = np.linalg.eigh(np.tensordot(starts, operators, 1))
        if sizes.min() < -1e-12:  # A fit can end there.
            return cls(np.eye(operators.shape[1]), operators, tuple(weights))
        kept = sizes > 1e-12
        return cls((axes[:, kept] * np.sqrt(sizes[kept])).T, operators[:0])

    @property
    def free(self) -> frozenset[int]:
        """The indices of the free parameters in it."""
        return frozenset().union(*(each.free for each in self.weights))

    @property
    def unpolarised(self) -> Array:
        """The weights of the operators that make an unpolarised parent."""
        flat = self.operators.reshape(len(self.operators), -1)
        return np.linalg.lstsq(flat.T, np.eye(len(self.rows)).ravel() / len(self.rows))[0].real

    def at(self, point: ParameterValues) -> Array:
        """Return the matrix that acts on the combinations, at a plain point."""
        if not self.weights:
            return np.eye(len(self.rows))
        return np.tensordot([point[each] for each in self.weights], self.operators, 1)

    def intensity(self, amplitude: Array, point: ParameterValues) -> Array:
        """Return the intensity of an amplitude that is (combinations, helicities, events)."""
        if not self.weights:
            return (amplitude.real**2 + amplitude.imag**2).sum(axis=(0, 1))
        return (amplitude * np.tensordot(self.at(point), amplitude.conj(), 1)).real.sum(axis=(0, 1))


def bound_polarisation(given: Any, spin: float, scope: Scope, name: str) -> DensityMatrix:
    """Check the model's `polarisation`, and bind its values under `name`."""
    count = len(projections(spin))
    diagonal = np.eye(count)[:, :, None] * np.eye(count)
    if given == "none":
        return DensityMatrix(np.eye(count) / np.sqrt(count), diagonal[:0])
    if not spin:
        raise InputError("a parent without spin cannot be polarised.")
    if given == "transverse":
        if spin != 1:
            raise InputError(f"this is for spin 1, and the parent has {as_fraction(spin)}.")
        return DensityMatrix(np.eye(3)[::2] / np.sqrt(2), diagonal[:0])
    if isinstance(given, SpinHalfSpec):
        if spin != 0.5:
            raise InputError(
                f"a vector is for spin 1/2. Give a list of the {count} populations, from "
                f"+{as_fraction(spin)} down."
            )
        vector = [scope.strength(f"{name}.{key}") for key in "xyz"]
        if hypot(*map(scope.start, vector)) > 1 + 5e-10 and not scope.fitted:
            raise InputError("the length of a polarisation is at most 1. It is not in percent.")
        return DensityMatrix.of(_PAULI / 2, [Quantity.fixed(1.0), *vector], scope)
    if len(given) != count:
        raise InputError(
            f"the parent has {count} projections of its spin. Give a population for each."
        )
    populations = [scope.strength(f"{name}.{n}") for n in range(1, count + 1)]
    starts = list(map(scope.start, populations))
    if certainly(lambda: (min(starts) < 0 and not scope.fitted) or sum(starts) <= 0):
        raise InputError("populations cannot be negative, or all zero.")
    return DensityMatrix.of(diagonal, populations, scope)

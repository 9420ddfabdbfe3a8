"""A fit's model-independent waves as curves, with their errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from zemach.core.messages import Safe
from zemach.fits.bound import BoundFit
from zemach.parameters.space import Estimate, stacked
from zemach.parameters.specs import joined

_POINTS = 200


def argand(fit: BoundFit, values: Mapping[str, Estimate]) -> dict[str, Any]:
    """For the fit's record. A wave's overall coefficient, if it has one, is left out."""
    found: dict[str, Any] = {}
    for category in fit.categories:
        for amplitude in category.amplitudes:
            for label, basis in amplitude.waves.items():
                name, ends = joined(category.name, amplitude.name, label), basis.masses
                knots = ends if basis.smooth else (ends[1:] + ends[:-1]) / 2
                masses = np.linspace(ends[0], ends[-1], _POINTS) if basis.smooth else knots
                own = [
                    values[f"{name}.values.{number}.{part}"]
                    for part in ("real", "imag")
                    for number in range(1, len(knots) + 1)
                ]
                table = np.column_stack([[each.value for each in own], stacked(own)[0]])
                curve = basis.at(masses).T @ table.reshape(2, len(knots), -1)
                found[name] = {
                    "masses": masses.tolist(),
                    "real": curve[0, :, 0].tolist(),
                    "imag": curve[1, :, 0].tolist(),
                    "covariance": np.einsum(
                        "amk,bmk->mab", curve[..., 1:], curve[..., 1:]
                    ).tolist(),
                    "knots": [knots.tolist(), *table[:, 0].reshape(2, -1).tolist()],
                    "smooth": basis.smooth,
                }
    return {"waves": found} if found else {}


def lone_start(fit: BoundFit, values: Mapping[str, Estimate]) -> list[str]:
    """A free wave's false minima pass every check of a single fit."""
    free = [
        label
        for category in fit.categories
        for amplitude in category.amplitudes
        for label in amplitude.waves
        if any(
            f"{amplitude.name}.{label}.values." in name and each.shifts
            for name, each in values.items()
        )
    ]
    if fit.spec.starts or not free:
        return []
    return [
        Safe(
            f"The wave '{free[0]}' was fitted from one start. A free wave has several minima, each "
            "with plausible errors: add 'starts: 10' to the fit."
        )
    ]

"""Finds, before any fitting, changes of the coefficients that leave every intensity the same."""

from collections.abc import Sequence

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError, listed
from zemach.fits.categories.category import Category
from zemach.parameters.space import ParameterSet, with_derivatives
from zemach.pdfs.flavour.rate import rates_in
from zemach.pdfs.results import ReportsResults


def normalised_groups(categories: Sequence[Category]) -> list[list[ReportsResults]]:
    """Return the amplitudes that have coefficients, in groups that are normalised together."""
    groups = dict[tuple[str, str], list[ReportsResults]]()
    for category in categories:
        models = list(category.decay_models)
        for rate in rates_in(category.mixture):
            models += [
                *(rate.amplitudes or ())[1:],
                *(rate.second.amplitudes if rate.second else ()),
            ]
        for model in (each for each in models if each.coefficients and not each.borrowed):
            groups.setdefault((category.conjugate or category.name, model.name), []).append(model)
    return list(groups.values())


def refuse_flat_directions(
    groups: Sequence[Sequence[ReportsResults]], parameter_set: ParameterSet
) -> None:
    """Refuse a fit whose likelihood is flat along some combination of the coefficients.

    A direction is flat if it only multiplies each amplitude by a number. The amplitudes of a
    group are normalised together, so their numbers must have the same magnitude.
    """
    loose = sorted(set(parameter_set.coefficients_only()) - parameter_set.outside_amplitudes)
    if not loose:
        return
    # Test away from the start, which may be special: a magnitude of zero hides its phase.
    rng = np.random.default_rng(0)
    starts = np.array([parameter.start for parameter in parameter_set.free])
    values = starts + np.where(starts == 0, 0.1, starts) * rng.uniform(0.01, 0.03, len(starts))
    point = with_derivatives(values)
    blocks = []
    for group in groups:
        changes = [amplitude.relative_changes(point, loose) for amplitude in group]
        if not np.isfinite(np.vstack(changes)).all():
            return  # A coefficient is not known yet.
        # Subtract the mean change of size, which the normalisation removes.
        size = np.vstack(changes).real.mean(axis=0)
        blocks += [(each, each - size - 1j * each.imag.mean(axis=0)) for each in changes]
    if not blocks:
        return
    raw, seen = (np.vstack([f(b[k]) for b in blocks for f in (np.real, np.imag)]) for k in (0, 1))
    largest = np.abs(raw).max(axis=0, initial=1)  # Dividing by it keeps the squares finite.
    seen = seen / largest / np.maximum(np.linalg.norm(raw / largest, axis=0), 1e-300)
    strengths, directions = np.linalg.eigh(seen.T @ seen)
    flat = np.abs(directions[:, strengths < 1e-13]).max(axis=1, initial=0) > 1e-5
    if flat.any():
        involved = [parameter_set.free[loose[i]] for i in np.flatnonzero(flat)]
        enough = [
            parameter_set.free[loose[i]].name for i in _pivots(directions[:, strengths < 1e-13])
        ]
        raise InputError(
            f"the likelihood is flat along a combination of {listed((p.name for p in involved), 6)}"
            f": {groups[0][0].flat_direction.format(enough=listed(enough))}",
            involved[0].place[:-1],
        )


def _pivots(flat: Array) -> list[int]:
    """Return the earliest parameters whose fixing removes these (parameters, directions)."""
    chosen = list[int]()
    for _ in range(flat.shape[1]):
        sizes = np.linalg.norm(flat, axis=1)
        chosen.append(int(np.argmax(sizes > 0.3 * sizes.max())))
        row = flat[chosen[-1]] / sizes[chosen[-1]]
        flat = flat - np.outer(flat @ row, row)
    return sorted(chosen)

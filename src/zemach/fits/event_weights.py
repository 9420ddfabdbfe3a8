"""The weight of each component and each term of a fit in single events."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from zemach.core.arrays import Array, Columns, blocks, join, length, take
from zemach.fits.bound import BoundFit
from zemach.fits.problem import FitProblem
from zemach.parameters.space import ParameterValues
from zemach.parameters.specs import joined
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.factorisation import reference_component
from zemach.pdfs.normalised import NormalisedPdf
from zemach.samples.access import SampleReader


def weights(
    fit: BoundFit, events: SampleReader, position: Sequence[float]
) -> dict[str, dict[str, Array]]:
    """Return the tables of weights for each category's data and accepted sample, by their names.

    In the data, the weights are the components' shares of each event. In an accepted sample, they
    add up to each component's number of events, so they can draw the fit in any column.
    """
    point, found = ParameterValues(np.array(position, dtype=float)), {}
    fit_problem = FitProblem(fit, events, [point])
    for category, density, data in zip(
        fit.categories, fit_problem.densities, fit_problem.data, strict=True
    ):
        name, region = joined(fit.name, category.name), category.region
        if category.counts or category.slice or not len(data.weights):
            continue
        shapes = (region.observables, region.phase_space, [*region.conditions, *category.kept])
        points, _, kept = events.within(category.data, *shapes)
        parts = _parts(density, points.columns, point, on_phase_space=False)
        whole = sum(parts[f"weight_{label}"] for label in _labels(density))
        shares = {key: each / whole for key, each in parts.items()}
        found[f"{name}.data"] = {"entry": np.flatnonzero(kept), **points.columns, **shares}
        if (reference := reference_component(category.mixture)) and reference.accepted:
            own = [c for c in region.conditions if set(c.names) <= set(region.decay_observables)]
            points, _, kept = events.within(
                reference.accepted, region.decay_observables, region.phase_space, own
            )
            scale = (
                points.weights
                / points.weights.sum()
                * (1 if density.extended else data.weights.sum())
            )
            parts = {
                k: each * scale for k, each in _parts(density, points.columns, point, True).items()
            }
            found[f"{name}.accepted"] = {"entry": np.flatnonzero(kept), **points.columns, **parts}
    return found


def _labels(density: SumPdf) -> list[str]:
    return [part.name.replace(" × ", "_").replace(".", "_") for part in density.mixture.components]


def _parts(
    density: SumPdf, columns: Columns, point: ParameterValues, on_phase_space: bool
) -> dict[str, Array]:
    """Return each component's and each term's contribution to the density, of shape (events,).

    With `on_phase_space`, the observables outside the phase space are integrated over.
    """
    found = []
    for some in (take(columns, block) for block in blocks(length(columns))):
        own = dict[str, Array]()
        for label, child, size in zip(
            _labels(density), density.children, density.weights(point), strict=True
        ):
            values = size.value * (
                child.combined(partial(_on_sample, some, point), point, some)
                if on_phase_space
                else child.density(some, point)
            )
            own[f"weight_{label}"] = values
            normalised_pdfs = [pdf for pdf in child.normalised_pdfs() if pdf.domain.phase_space]
            for factor in normalised_pdfs[0].factors if len(normalised_pdfs) == 1 else ():
                for term, piece in factor.parts(some, point).items():
                    own[f"weight_{label}_{term}"] = (
                        values * piece / np.maximum(factor.values(some, point), 1e-300)
                    )
        found.append(own)
    return join(found)


def _on_sample(events: Columns, point: ParameterValues, pdf: NormalisedPdf) -> Array:
    """Return the density at events of the accepted sample, or 1 if it is of other observables."""
    return np.ones(length(events)) if pdf.accepted is None else pdf.density(events, point)

"""The warnings that a fit gives about how well its templates suit the data."""

from collections.abc import Sequence

import numpy as np

from zemach.core.arrays import Array, Columns, length, take
from zemach.core.messages import serious
from zemach.pdfs.composite.base import CompositePdf, Pdf
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.normalised import NormalisedPdf

#: A shape below this share of its highest value does not cover an event. For a Gaussian that is
#: beyond 5.3 standard deviations.
_NEGLIGIBLE = 1e-6
_TYPICAL = 2000  # this many events are enough to show how high a shape gets


def remarks_on(density: SumPdf, data: Columns) -> list[str]:
    """Return the remarks of all factors on the data, after any warnings about empty bins.

    Those count the events that lie in empty bins of a template, and that no other component covers.
    """
    factors = [factor for pdf in density.normalised_pdfs() for factor in pdf.factors]
    remarks = [remark for factor in factors for remark in factor.remarks(data)]
    found = []
    for model, sample, empty in (each for factor in factors for each in factor.empty_bins(data)):
        typical = take(data, slice(None, None, max(1, length(data) // _TYPICAL)))
        if count := int((~_covers(density, take(data, empty), typical)).sum()):
            found.append(
                serious(
                    f"Data events in empty bins of histogram '{model}': {count:,}. It says that "
                    "they cannot occur, and no other component covers them; use fewer bins, or "
                    f"more events in '{sample}'."
                )
            )
    return [*found, *remarks]


def _covers(tree: Pdf, events: Columns, typical: Columns) -> Array:
    """Tell for each event whether the density is more than negligible at the starting values."""
    if isinstance(tree, NormalisedPdf):
        values = tree.values(events, tree.reference_point)
        return values > _NEGLIGIBLE * np.nanmax(
            tree.values(typical, tree.reference_point), initial=0
        )
    assert isinstance(tree, CompositePdf)
    if not isinstance(tree, SumPdf):
        parts = [_covers(child, events, typical) for child in tree.children]
        return np.all([np.ones(length(events), bool), *parts], axis=0)
    present: Sequence[Pdf] = [
        child
        for child, part in zip(tree.children, tree.mixture.components, strict=True)
        if part.weight.free or part.weight.given or tree.reference_point[part.weight] > 0
    ]
    return np.any([_covers(child, events, typical) for child in present], axis=0)

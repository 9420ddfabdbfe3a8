"""The tagging power of each tagger of a fit, which is the mean of (1 − 2ω)² over its events."""

from collections.abc import Sequence

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import linear
from zemach.core.arrays import Numeric
from zemach.fits.categories.category import Category
from zemach.fits.data import FitData
from zemach.parameters.space import ParameterValues
from zemach.pdfs.flavour.rate import taggers_in
from zemach.pdfs.flavour.tagger import Tagger


def taggers_by_name(categories: Sequence[Category]) -> dict[str, dict[int, Tagger]]:
    """Return each model of type `tagger`, as it is bound in each category, by that one's index."""
    found = dict[str, dict[int, Tagger]]()
    for index, category in enumerate(categories):
        for tagger in (each for each in taggers_in(category.mixture) if not each.always):
            found.setdefault(tagger.name, {})[index] = tagger
    return found


def stated_efficiencies(categories: Sequence[Category], point: ParameterValues) -> dict[str, float]:
    """Return the `efficiency` of each tagger, by its name."""
    taggers = taggers_by_name(categories)
    return {name: point[each.efficiency] for name in taggers for each in taggers[name].values()}


def tagging_powers(categories: Sequence[Category]) -> dict[str, dict[int, Tagger]]:
    """Return the taggers by the names of their powers. One from an earlier fit has none here."""
    return {
        f"{name}.power": uses
        for name, uses in taggers_by_name(categories).items()
        if not any(each.borrowed for each in uses.values())
    }


def power(uses: dict[int, Tagger], data: Sequence[FitData], point: ParameterValues) -> Expansion:
    """Return a tagger's power in all categories that use it. An untagged event counts as zero."""
    summed: Numeric = 0.0
    for index, tagger in uses.items():
        columns, weights = data[index].columns, data[index].weights
        dilution = (1 - 2 * tagger.mistags(columns, point)[0]) * columns[tagger.column]
        summed = summed + linear(weights.__matmul__, dilution * dilution)
    return Expansion.of(summed / np.sum([data[i].weights.sum() for i in uses]), point.size)

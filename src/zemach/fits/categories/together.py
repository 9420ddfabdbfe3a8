"""The results of a fit that belong to all of its categories together."""

from collections.abc import Sequence

from zemach.fits.categories.category import Category
from zemach.parameters.kinds import ResultKind
from zemach.parameters.space import Quantity, Reported, ratio_of, sum_of
from zemach.pdfs.results import ReportsResults

#: The first part of the name of a result that is summed over the categories.
TOTAL = "total"


def has_totals(categories: Sequence[Category]) -> bool:
    """Tell whether there are yields to add up. One pair of charges has its sum already."""
    several = categories[0].slice is not None or sum(not c.conjugate for c in categories) > 1
    return several and all(category.mixture.extended for category in categories)


def total_yields(categories: Sequence[Category]) -> dict[str, Reported]:
    """Return each component's yield and fraction in all the categories that have it."""
    # The yields of a category as it is written count its conjugate's events too.
    sums = [
        {part.name: part.weight for part in category.mixture.components}
        for category in categories
        if not category.conjugate
    ]
    found = {}
    for name in dict.fromkeys(name for each in sums for name in each):
        having = [each for each in sums if name in each]
        own: Quantity = sum_of([each[name] for each in having])
        everything = sum_of([weight for each in having for weight in each.values()])
        found[f"{TOTAL}.{name}.yield"] = Reported(own, ResultKind.YIELD)
        found[f"{TOTAL}.{name}.fraction"] = Reported(ratio_of(own, everything), ResultKind.FRACTION)
    return found


def total_windows(categories: Sequence[Category]) -> dict[tuple[str, str], list[Category]]:
    """Return for each window and component the categories that have both."""
    found = dict[tuple[str, str], list[Category]]()
    for category in categories:
        for window in category.windows:
            for part in category.mixture.components:
                found.setdefault((window, part.name), []).append(category)
    return found


def shared_models(categories: Sequence[Category]) -> list[ReportsResults]:
    """Return the models with results of their own that are the same in all named categories.

    A fit of both charges has other results under those names.
    """
    if any(not each.name or each.conjugate or each.own_values for each in categories):
        return []

    def parameters(model: ReportsResults) -> object:
        return model.name, model.shape_parameters, [each.free for each in model.coefficients]

    return [
        model
        for model in categories[0].decay_models
        if all(parameters(model) in map(parameters, each.decay_models) for each in categories)
    ]

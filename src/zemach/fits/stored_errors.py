"""The errors that a ROOT histogram stores, as the variances of a fit to its contents.

Integer contents do not prove that a histogram is unweighted: a prescale is an integer weight.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from zemach.core.errors import InputError, counted
from zemach.core.table import Table
from zemach.fits.spec import CountsSpec
from zemach.samples.columns import SampleDefinition

#: A squared error this close to the content, relatively, is equal to it. A TH1F has seven digits.
_ROUNDING = 1e-6
#: The name of the added column. No column of the user's can have this name.
_VARIANCES = "error²"


def stored_columns(spec: CountsSpec, definition: SampleDefinition) -> list[str]:
    """Return the columns of a ROOT histogram that a fit reads beside those that it names."""
    if spec.variances or not _made_from_content(spec.counts, definition):
        return []
    return ["content", "error"] if _only_histograms(definition) else []


def with_stored_errors(
    spec: CountsSpec, definition: SampleDefinition, table: Table, warnings: list[str]
) -> tuple[CountsSpec, Table]:
    """Add a column of variances, if the counts are the contents of a weighted ROOT histogram.

    Counts that are calculated from the contents have unknown errors, so a warning about them is
    appended to `warnings`.
    """
    if spec.variances or not _made_from_content(spec.counts, definition):
        return spec, table
    counts = table.columns[spec.counts]
    if not _only_histograms(definition) or not np.array_equal(counts, table.columns["content"]):
        warnings.append(
            f"'{spec.counts}' of sample '{definition.name}' comes from a ROOT histogram, whose "
            "stored errors cannot be carried over to it, so it is fitted as Poisson counts. "
            "Define a column with its squared errors, and name that as 'variances'. If the counts "
            f"are unweighted events, write 'variances: {spec.counts}'."
        )
        return spec, table
    squares = table.columns["error"] ** 2
    poisson = np.abs(squares - counts) <= _ROUNDING * np.abs(counts)
    if poisson.all():
        return spec, table
    if bad := int((~np.isfinite(squares) | ((squares == 0) & (counts != 0))).sum()):
        raise InputError(
            f"the histogram has a content and no error in {counted(bad, 'bin')}. If it holds "
            f"unweighted events, write 'variances: {spec.counts}' to ignore its stored errors."
        )
    columns = {**table.columns, _VARIANCES: np.where(poisson, counts, squares)}
    return spec.model_copy(update={"variances": _VARIANCES}), replace(table, columns=columns)


def _made_from_content(name: str, definition: SampleDefinition) -> bool:
    """Tell whether a column is the content of a ROOT histogram, or is calculated from that."""
    if name in definition.own:
        return any(_made_from_content(source, definition) for source in definition.sources(name))
    if definition.parents:
        return any(_made_from_content(name, parent) for parent in definition.parents.values())
    return name == "content" and any(_is_histogram(each.columns) for each in definition.origins)


def _only_histograms(definition: SampleDefinition) -> bool:
    """Tell whether `content` and `error` are those of a ROOT histogram in every row."""
    if "content" in definition.own or "error" in definition.own:
        return False
    if definition.parents:
        return all(map(_only_histograms, definition.parents.values()))
    return all(_is_histogram(each.columns) for each in definition.origins)


def _is_histogram(columns: Collection[str]) -> bool:
    """Tell whether these are exactly the columns that a TH1 or a TH2 is read with."""
    one_axis = {"content", "error", "x_low", "x_high"}
    return set(columns) in (one_axis, one_axis | {"y_low", "y_high"})

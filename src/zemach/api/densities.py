"""A normalised density at some parameter values, evaluated at events that are given in Python."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zemach.core.arrays import Array, take
from zemach.core.elements import has_column
from zemach.core.errors import InputError, listed, suggestion
from zemach.io.arrays import ArrayFile, events_of
from zemach.parameters.space import ParameterSet, ParameterValues
from zemach.pdfs.assembly import domain_of
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.flavour.data_checks import check_conditions
from zemach.pdfs.results import ComputesResults
from zemach.phasespace.region import Region


def moved(
    parameter_set: ParameterSet,
    position: Any,
    values: Mapping[str, float],
    model: str,
    fit: str = "",
) -> ParameterValues:
    """Return the point at `position`, with some floating values replaced.

    Their names may have those of the `fit` and of the `model` in front.
    """
    point = np.array(position, dtype=float)
    names = [each.name.removeprefix(f"{model}.") for each in parameter_set.free]
    for given, value in values.items():
        name = given if given in names else given.removeprefix(f"{fit}.").removeprefix(f"{model}.")
        if name not in names:
            raise InputError(f"'{given}' is not a floating value.{suggestion(name, names)}")
        parameter = parameter_set.free[index := names.index(name)]
        if not (parameter.low <= value <= parameter.high and value > parameter.physical_limit):
            raise InputError(f"{value:g} is outside the limits of '{name}'.")
        point[index] = value
    return ParameterValues(point)


class PlacedDensity(NamedTuple):
    """A density, the region that it is normalised in, and the parameter values."""

    pdf: SumPdf
    region: Region
    point: ParameterValues

    def _points(self, data: Any) -> tuple[dict[str, Array], Array]:
        """Return the columns of the events inside the region, and the mask that selects them."""
        table, region = ArrayFile(Path("the events"), None, events_of(data)), self.region
        columns = {n: table.whole(n) for n in region.observables if has_column(table.columns, n)}
        if region.phase_space and region.phase_space.suffice(columns):
            columns |= region.phase_space.completed(columns)
        if missing := [name for name in region.observables if name not in columns]:
            raise InputError(f"the model needs the columns {listed(missing)}.")
        check_conditions(self.pdf.mixture, columns)
        inside = domain_of(region, set(region.observables)).inside(columns)
        if region.phase_space:
            inside &= region.phase_space.overshoot(columns) < 1e-6
        return take(columns, inside), inside

    def values(self, data: Any, component: str | None = None) -> Array:
        """Return the density at each event, or one component's part of it, as (events,)."""
        names = [part.name for part in self.pdf.mixture.components]
        if component is not None and component not in names:
            raise InputError(f"there is no component '{component}'.{suggestion(component, names)}")
        (columns, inside), shares = self._points(data), self.pdf.fractions(self.point)
        found = np.zeros(len(inside))
        for name, share, child in zip(names, shares, self.pdf.children, strict=True):
            if component in (None, name) and inside.any():
                found[inside] += share * child.density(columns, self.point)
        return found

    def amplitudes(self, data: Any) -> dict[str, Array]:
        """Return each term times its coefficient, with events last, and NaN outside."""
        factors = [factor.inner for pdf in self.pdf.normalised_pdfs() for factor in pdf.factors]
        sums = {each.model.name: each for each in factors if isinstance(each, ComputesResults)}
        if len(sums) != 1:
            several = f", and this has several: {listed(sums)}" if sums else ""
            raise InputError(f"only a model of type 'dalitz' or 'cascade' has amplitudes{several}.")
        (columns, inside), found = self._points(data), {}
        for name, own in sums.popitem()[1].amplitudes(columns, self.point).items():
            found[name] = np.full((*own.shape[:-1], len(inside)), complex(np.nan, np.nan))
            found[name][..., inside] = own
        return found

"""A fit's entry in the analysis file."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from zemach.core.arrays import Array
from zemach.core.errors import InputError, Place
from zemach.core.scope import Scope
from zemach.core.specs import Bounds, Intervals, Name, Spec, Strings, invalid
from zemach.models.binning import Bins
from zemach.models.mixture import Components, Observed


class CountsSpec(Spec):
    """The columns of a sample whose rows are the bins of a histogram."""

    counts: str
    edges: dict[str, Annotated[list[str], Field(min_length=2, max_length=2)]]
    """For each observable, the columns with a bin's lower and upper edge."""
    variances: str | None = None
    """For weighted events: the sums of the squared weights."""

    @property
    def columns(self) -> list[str]:
        ends = [column for pair in self.edges.values() for column in pair]
        return [self.counts, *ends, *filter(None, [self.variances])]


class ScanSpec(Spec):
    range: Bounds
    points: Annotated[int, Field(ge=2, le=1000)] = 21

    def targets(self, scope: Scope, place: Place) -> Array:
        low, high = (scope.number(end, (*place, "range")) for end in self.range)
        if low >= high:
            raise InputError("'range' must go from low to high.", (*place, "range"))
        return np.linspace(low, high, self.points)


class PlotSpec(Spec):
    of: str
    """An observable that is not part of a Dalitz plot."""
    ranges: dict[str, Intervals] = {}
    """On any observables, to show only a part of the events, such as where the signal is."""
    bins: Annotated[int, Field(ge=1, le=1000)] = 40


class _Modelled(Observed):
    model: Annotated[Strings, Field(min_length=1)] | None = None
    """One component: a model's name, FIT.MODEL, or a list of them, which is their product."""
    components: Components | None = None
    """Short for a model of `type: sum`."""
    ranges: dict[str, Intervals] = {}
    """For each observable, [low, high] or a list of such pairs."""
    bins: dict[str, Bins] = {}
    """For each observable, a number of bins or their edges. It makes the fit a binned one."""
    histogram: CountsSpec | None = None
    """Says that the sample's rows are bins, not events."""

    @model_validator(mode="after")
    def _model_or_components(self) -> Self:
        if self.bins and self.histogram:
            raise invalid("a histogram has its bins already.", "bins")
        if self.model and self.components:
            raise invalid("give 'model' or 'components', not both.", "model")
        for key in ("accepted", "efficiency"):
            if self.components and getattr(self, key):
                raise invalid(f"'{key}' belongs inside the component that it applies to.", key)
        return self


class CategorySpec(_Modelled):
    """What it leaves out comes from the fit."""

    data: str


def _category(given: Any) -> Any:
    return {"data": given} if isinstance(given, str) else given


Category = Annotated[
    CategorySpec, BeforeValidator(_category, json_schema_input_type=str | CategorySpec)
]


class FitSpec(_Modelled):
    data: str | None = None
    categories: Annotated[dict[Name, Category], Field(min_length=1)] | None = None
    """For a simultaneous fit: each is a sample's name, or a mapping with a model of its own."""
    separate: Strings = []
    """Values, or the starts of their names, that each category has to itself."""
    windows: dict[Name, dict[str, Intervals]] = {}
    """Named ranges in which to report each component's yield and fraction."""
    starts: Annotated[int, Field(ge=0, le=100_000)] = 0
    """Random restarts beside the given start."""
    intervals: Strings = []
    """Results, without the fit's name, that get an asymmetric interval from the profile."""
    scans: dict[str, ScanSpec] = {}
    """Results, likewise, along which to scan the profile likelihood."""
    plots: dict[Name, PlotSpec] = {}
    """More projections for the report. Changing them refits nothing."""
    outside: Literal["refuse", "drop"] = "refuse"
    """What to do with events outside the Dalitz plot. Dropped ones are counted."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.data is None) == (self.categories is None):
            raise invalid("a fit needs either 'data' or 'categories'.")
        if self.separate and not self.categories:
            raise invalid("'separate' goes with 'categories'.", "separate")
        own = [bool(c.model or c.components) for c in (self.categories or {}).values()]
        if not (self.model or self.components or (own and all(own))):
            raise invalid("a fit needs 'model' or 'components'.")
        for name, category in (self.categories or {}).items():
            for key in ("accepted", "efficiency"):
                parts = category.components or (not category.model and self.components)
                if parts and (getattr(category, key) or getattr(self, key)):
                    raise invalid(
                        f"category '{name}' has components, so '{key}' belongs inside those.",
                        *(("categories", name, key) if getattr(category, key) else (key,)),
                    )
        return self

"""A fit's entry in the analysis file."""

import re
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from zemach.core.arrays import Array
from zemach.core.errors import Place
from zemach.fits.joint_constraints import JointConstraint
from zemach.parameters.scope import Scope
from zemach.parameters.specs import Adjustable, Bounds, Intervals, Name, Spec, Strings, invalid
from zemach.parameters.unknown import require_increasing
from zemach.pdfs.sum_spec import Components, Observed
from zemach.phasespace.binning import Bins, BinsForEach, bound_axis


def _level(given: Any) -> Any:
    if isinstance(given, str) or (isinstance(given, int | float) and not 0.5 <= given < 1):
        raise invalid("a level is a number from 0.5 to below 1, such as 0.95 for 95%.")
    return given


#: A confidence level.
Level = Annotated[float, BeforeValidator(_level)]


def ends_of(result: str, levels: list[float]) -> list[str]:
    """Return the names of the lower and the upper end of a result's interval at each level."""
    percents = [f"{100 * level:.10g}".replace(".", "_") for level in levels]
    return [f"{result}.{end}_{each}" for each in percents for end in ("lower", "upper")]


class ContourSpec(Spec):
    """Contours of the profile likelihood in two results."""

    of: Annotated[list[str], Field(min_length=2, max_length=2)]
    """The two results. The fit's name in front may be left out."""
    levels: Annotated[list[Level], Field(min_length=1, max_length=5)] = [0.6827, 0.9545]
    """The confidence level of each contour, such as 0.95."""


class CountsSpec(Spec):
    """The columns of a sample whose rows are the bins of a histogram."""

    counts: str
    """The column that contains the count, or the sum of the weights, in each bin."""
    edges: dict[str, Annotated[list[str], Field(min_length=2, max_length=2)]]
    """For each observable, the two columns that contain the lower and the upper edges of the
    bins."""
    variances: str | None = None
    """For weighted events, the column with the sums of the squared weights. If you fit the
    `content` of a ROOT histogram, the default is its squared errors. Otherwise it is the counts."""

    @property
    def columns(self) -> list[str]:
        """The names of all columns that are read: the counts, the edges and any variances."""
        ends = [column for pair in self.edges.values() for column in pair]
        return [self.counts, *ends, *filter(None, [self.variances])]


class ScanSpec(Spec):
    """A scan of the profile likelihood, at evenly spaced values of one result."""

    range: Bounds
    """The first and the last value of the scan, as [low, high]."""
    points: Annotated[int, Field(ge=2, le=1000)] = 21
    """The number of evenly spaced values, including the two ends of `range`."""

    def targets(self, scope: Scope, place: Place) -> Array:
        """Return the values of the result at which the profile is computed, of shape (points,)."""
        low, high = (scope.number(end, (*place, "range")) for end in self.range)
        require_increasing([low, high], "'range' must go from low to high.", (*place, "range"))
        return np.linspace(low, high, self.points)


class PlotSpec(Spec):
    """One more figure of the data and the fitted model, for the report."""

    of: Annotated[Strings, Field(min_length=1, max_length=2)]
    """The variable to show. It can be an observable, or `m12`, `m13` or `m23`, or a column that the
    sample defines from s12, s13 and s23, or a mass or an angle of a cascade. Two variables make a
    two-dimensional figure. One variable, without `ranges` or `moments`, replaces the usual
    projection of that variable."""
    ranges: dict[str, Intervals] = {}
    """A range of the variable that is shown sets the axis. A range of another variable selects
    events, such as those in the signal region."""
    bins: Annotated[int, Field(ge=1, le=1000)] | None = None
    """The number of equal bins on each axis. By default, a projection has about 40 bins of a round
    width. A two-dimensional figure has as many bins as the events can fill."""
    log: bool = False
    """With `true`, the scale of the number of events is logarithmic."""
    moments: str | None = None
    """A column that is a cosine. The events are weighted by the Legendre polynomials of that
    cosine, with one figure for each order."""
    orders: Annotated[int, Field(ge=1, le=12)] = 4
    """The highest order of the Legendre polynomials for `moments`."""
    overlay: Strings = []
    """Alternatives of this fit that have `set`. Their curves are drawn in place of the terms."""

    @model_validator(mode="after")
    def _flat(self) -> Self:
        if len(self.of) > 1 and (self.moments or self.overlay or self.of[0] == self.of[1]):
            raise invalid("two variables must differ, and take no 'moments' or 'overlay'.")
        return self


class GoodnessSpec(Spec):
    """A χ² test of an unbinned fit, in cells of one or two variables."""

    of: Annotated[Strings, Field(min_length=1, max_length=2)]
    """One or two variables. Each is an observable, or a column that the sample defines from s12,
    s13 and s23, or a mass or an angle of a cascade."""
    bins: BinsForEach | None = None
    """The cells form a grid with these bins. Give a number of equal bins, or for each variable a
    number or a list of edges."""
    cells: Annotated[int, Field(ge=2, le=1024)] | None = None
    """The cells are this many boxes, which contain equal numbers of events. Give this or `bins`."""
    ranges: dict[str, Bounds] = {}
    """For each variable, the range [low, high] to test. Default: the whole region."""
    least: Annotated[float, Field(gt=0)] = 10
    """Neighbouring cells of a grid are merged until each expects at least this many events."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.bins is None) == (self.cells is None):
            raise invalid("give either 'bins' or 'cells'.")
        if len(set(self.of)) < len(self.of) or not set(self.ranges) <= set(self.of):
            raise invalid("'of' names different columns, and 'ranges' some of those.")
        return self


class MixedSampleSpec(Spec):
    """An unbinned test of the fit, which mixes the data with events drawn from the fitted model."""

    neighbours: Annotated[int, Field(ge=1, le=200)] = 10
    """The number of nearest neighbours of each data event that the test looks at."""
    ratio: Annotated[float, Field(ge=1, le=100)] = 10
    """The number of events that are drawn from the fit for each event of the data."""
    permutations: Annotated[int, Field(ge=20, le=100_000)] = 500
    """The number of times that the labels of the events are shuffled to find the p-value. The
    p-value cannot be below 1/(permutations + 1)."""


class _OfCategory(Observed):
    """The keys in which a category can differ from the others while it shares their components.

    Its `accepted` or `efficiency` then takes the place of that of each component that has one.
    """

    parameters: dict[Name, Adjustable] = {}
    """Values that only this category has. If the file has a parameter of the same name, this value
    replaces it."""


class SliceSpec(_OfCategory):
    """The settings of the category that belongs to one value of a column."""

    ranges: dict[str, Intervals] = {}
    """The ranges of the observables in this category. Each replaces the fit's range of that
    observable."""


def _by_value(given: Any) -> Any:
    if not isinstance(given, dict | list):
        return given
    found = dict[str, Any]()
    for value in given:
        if not re.fullmatch(r"0|-?[1-9]\d*", str(value)) or str(value) in found:
            raise invalid("the values must be different whole numbers.")
        found[str(value)] = given[value] if isinstance(given, dict) else {}
    return found


class SlicesSpec(Spec):
    """A division of the data into categories, by the value of one column."""

    of: str
    """The column by which the data are divided. It must not be an observable."""
    bins: Bins | None = None
    """The number of equal slices of `range`, or a list of their edges. Without it, each value of
    the column makes a category."""
    range: Bounds | None = None
    """The range [low, high] that is divided into equal slices. Give it only if `bins` is a
    number."""
    values: Annotated[
        dict[str, SliceSpec],
        BeforeValidator(_by_value, json_schema_input_type=list[int] | dict[str, SliceSpec]),
    ] = {}
    """All values that the column may have. Give a list, or a mapping from each value to the
    settings of its category. Default: the values that occur in the data."""

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if isinstance(self.bins, int) != (self.range is not None):
            raise invalid("give a number of 'bins' and a 'range', or a list of edges alone.")
        if self.bins is not None and self.values:
            raise invalid("give 'bins' or 'values', not both.", "values")
        return self

    def edges(self, scope: Scope, place: Place) -> Array:
        """Return the edges of the slices, of shape (slices + 1,)."""
        assert self.bins is not None
        ends = bound_axis(self.range or self.bins, scope, place)
        assert not isinstance(ends, int)
        return np.linspace(ends[0], ends[1], self.bins + 1) if isinstance(self.bins, int) else ends


class _Modelled(Observed):
    """The keys that both a fit and a category have: the model, the ranges and the bins."""

    model: Annotated[Strings, Field(min_length=1)] | None = None
    """The model to fit, by its name or as `FIT.MODEL`. A list means their product. Give this or
    `components`."""
    components: Components | None = None
    """The components of a sum. This is a short form of a model of `type: sum`."""
    ranges: dict[str, Intervals] = {}
    """For each observable, the fitted range [low, high], or a list of such ranges."""
    bins: dict[str, Bins] = {}
    """For each observable, a number of bins or a list of their edges. With this key, the fit is
    binned."""
    histogram: CountsSpec | None = None
    """The columns to read if the sample's rows are the bins of a histogram, and not events."""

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


class CategorySpec(_Modelled, _OfCategory):
    """One category of a simultaneous fit. Keys that it leaves out are taken from the fit."""

    data: str
    """The sample that contains the data of this category."""
    conjugate: str | None = None
    """Another category, of which this one is the charge conjugate. The two share one model and one
    set of yields."""


def _category(given: Any) -> Any:
    return {"data": given} if isinstance(given, str) else given


Category = Annotated[
    CategorySpec, BeforeValidator(_category, json_schema_input_type=str | CategorySpec)
]


#: The keys that a fit with `solution` has of its own.
_OF_SOLUTION = (
    *("solution", "start_from", "intervals", "levels"),
    *("contours", "scans", "plots", "weights"),
)


class FitSpec(_Modelled):
    """A maximum-likelihood fit of a model to one sample, or to several categories at once."""

    data: str | None = None
    """The sample to fit. Give this or `categories`."""
    categories: Annotated[dict[Name, Category], Field(min_length=1)] | None = None
    """The categories of a simultaneous fit. Each is a sample's name, or a mapping that can give it
    a model of its own."""
    slices: SlicesSpec | None = None
    """This divides `data` into categories by the value of a column."""
    separate: Strings = []
    """The parameters of which each category has its own copy. Give their full names, or the first
    parts of their names."""
    common: Strings = []
    """The only parameters that the categories share. All others are then separate. Give this or
    `separate`."""
    constraints: dict[Name, JointConstraint] = {}
    """Constraints on several floating parameters at once, with a covariance or a correlation
    matrix."""
    exclude: list[Annotated[dict[str, Intervals], Field(min_length=1)]] = []
    """Boxes whose events the fit leaves out. A box has a range for one or more observables. Yields
    and fractions still refer to the whole region."""
    template_statistics: bool = False
    """With `true`, the likelihood includes the statistical fluctuations of the templates. The fit
    must be binned, and must have yields."""
    goodness: dict[Name, GoodnessSpec] = {}
    """The χ² tests of the goodness of fit, by their names. The fit must be unbinned."""
    mixed_sample: MixedSampleSpec | None = None
    """A test of the goodness of fit that needs no bins. Write `{}` to take its defaults."""
    draws: Annotated[int, Field(ge=0, le=100_000)] = 0
    """The number of sets of parameters that zemach draws from the covariance, to compute the
    `fraction_spread` of each fit fraction. Give 0, or at least 100."""
    windows: dict[Name, dict[str, Intervals]] = {}
    """Named parts of the region. The fit gives the yield and the fraction of each component in each
    window."""
    starts: Annotated[int, Field(ge=0, le=100_000)] = 0
    """The number of random starts that are tried in addition to the given start."""
    start_from: str | None = None
    """Another fit. Each parameter starts from its result in that fit, if that fit has it."""
    solution: Annotated[int, Field(ge=2, le=20)] | None = None
    """This fit is then another minimum of the fit in `start_from`, and 2 means the second deepest.
    It takes its data, its model and its ranges from that fit."""
    intervals: Strings = []
    """The results of this fit that get an asymmetric interval from the profile likelihood."""
    levels: list[Level] = []
    """More confidence levels at which to give the ends of the `intervals`, such as [0.9, 0.95]."""
    contours: dict[Name, ContourSpec] = {}
    """Contours of the profile likelihood in two results, by their names."""
    scans: dict[str, ScanSpec] = {}
    """Results of this fit along which the profile likelihood is scanned."""
    plots: dict[Name, PlotSpec] = {}
    """More figures for the report, by their names. A change of them does not repeat the fit."""
    weights: Literal["parquet", "root"] | None = None
    """The format of tables that zemach saves under `weights/`. They give the weight of each
    component and each term, for each event of the data and of `accepted`."""
    outside: Literal["refuse", "drop"] = "refuse"
    """What happens if events lie outside the Dalitz plot, or outside the phase space of a cascade.
    With `refuse`, the fit is refused. With `drop`, zemach counts those events and leaves them
    out."""

    def as_solution_of(self, first: "FitSpec") -> "FitSpec":
        """Return this `solution` with the keys that it takes from the fit whose minimum it is."""
        plots = {key: plot.model_copy(update={"overlay": []}) for key, plot in first.plots.items()}
        own = {key: getattr(self, key) for key in _OF_SOLUTION}
        return first.model_copy(update=own | {"plots": plots | self.plots, "starts": 0})

    def _check_solution(self) -> None:
        if not self.start_from:
            raise invalid("name the fit that has found this minimum in 'start_from'.", "solution")
        for key, field in type(self).model_fields.items():
            if key not in _OF_SOLUTION and getattr(self, key) != field.default:
                raise invalid(f"a 'solution' takes this from '{self.start_from}'. Remove it.", key)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.levels and not self.intervals:
            raise invalid("'levels' goes with 'intervals'.", "levels")
        if self.solution:
            self._check_solution()
            return self
        if (self.data is None) == (self.categories is None):
            raise invalid("a fit needs either 'data' or 'categories'.")
        if self.slices and (self.categories or self.histogram):
            raise invalid("'slices' goes with 'data' that are events.", "slices")
        for key in ("separate", "common"):
            if getattr(self, key) and not (self.categories or self.slices):
                raise invalid(f"'{key}' goes with 'categories' or 'slices'.", key)
        if self.separate and self.common:
            raise invalid("give 'separate' or 'common', not both.", "common")
        if 0 < self.draws < 100:
            raise invalid("a spread needs 100 draws or more.", "draws")
        partners = [c.conjugate for c in (self.categories or {}).values() if c.conjugate]
        for name, category in (self.categories or {}).items():
            other = (self.categories or {}).get(category.conjugate or name)
            if category.conjugate and (
                not other or other.conjugate or partners.count(category.conjugate) > 1
            ):
                raise invalid(
                    "this must be a category that is no other's conjugate.",
                    "categories",
                    name,
                    "conjugate",
                )
            keys = ("model", "components", "bins", "histogram", "parameters")
            for key in keys if category.conjugate else ():
                if getattr(category, key):
                    raise invalid(
                        "a conjugate has the other's model. What differs goes under a "
                        "component's 'conjugate'.",
                        *("categories", name, key),
                    )
        own = [
            bool(c.model or c.components or c.conjugate) for c in (self.categories or {}).values()
        ]
        if not (self.model or self.components or (own and all(own))):
            raise invalid("a fit needs 'model' or 'components'.")
        for name, category in (self.categories or {}).items():
            for key in ("accepted", "efficiency"):
                source = (self.categories or {})[category.conjugate or name]
                parts = source.components or (not source.model and self.components)
                if parts and (getattr(self, key) or (source.components and getattr(category, key))):
                    raise invalid(
                        f"category '{name}' has components, so '{key}' belongs inside those.",
                        *(("categories", name, key) if getattr(category, key) else (key,)),
                    )
        return self

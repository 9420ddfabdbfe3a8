"""A limit's entry in the analysis file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from zemach.fits.spec import Level, ScanSpec
from zemach.parameters.specs import Spec, invalid

#: A p-value is worked out only from toys of which this many lie beyond the level.
_LEAST_BEYOND = 10
#: Each toy of a global p-value is fitted at each point, and all those results are held.
_MOST_GLOBAL_FITS = 100_000_000


class LimitScanSpec(ScanSpec):
    """A scan that sets an upper limit at evenly spaced values of a fixed parameter."""

    of: str
    """The fixed parameter to scan, or a fixed value of a model, such as `peak.mean`."""
    toys: Annotated[int, Field(ge=0, le=1_000_000)] | None = None
    """The number of toys for the global p-value, which only `cls` gives. With 0, there is no global
    p-value. Default: 1,000."""


class LimitSpec(Spec):
    """An upper limit, or a Feldman–Cousins interval, for a quantity that cannot be negative."""

    fit: str
    """The fit whose likelihood is used."""
    of: str
    """The quantity. It is a parameter or a result of the fit, or a measurement that is made from
    the fit."""
    method: Literal["cls", "feldman_cousins", "bayesian"] = "cls"
    """`cls` gives a CLs upper limit, and `feldman_cousins` gives an interval. `bayesian` gives an
    upper limit for a prior that is flat in `of`."""
    level: Level = 0.9
    """The confidence level, or for `bayesian` the credibility."""
    toys: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """The number of toys for each tested value. Without it, asymptotic formulas are used."""
    scan: LimitScanSpec | None = None
    """This repeats the fit and the upper limit for several values of a fixed parameter, such as a
    mass."""

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.toys and self.method == "bayesian":
            raise invalid("a Bayesian limit needs no toys.", "toys")
        if self.toys and self.toys < (least := round(_LEAST_BEYOND / (1 - self.level))):
            raise invalid(f"a level of {self.level:g} needs at least {least:,} toys.", "toys")
        if self.scan and self.scan.toys and self.method != "cls":
            raise invalid("only 'cls' gives a p-value.", "scan", "toys")
        if self.scan and (self.scan.toys or 0) > (most := _MOST_GLOBAL_FITS // self.scan.points):
            cause = f"with {self.scan.points:,} points, up to {most:,} toys work."
            raise invalid(f"{cause} Take fewer toys or fewer points.", "scan", "toys")
        return self

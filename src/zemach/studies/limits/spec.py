"""A limit's entry in the analysis file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from zemach.fits.spec import Level, ScanSpec
from zemach.parameters.specs import Spec, invalid

#: A p-value is worked out only from toys of which this many lie beyond the level.
_LEAST_BEYOND = 10


class LimitScanSpec(ScanSpec):
    """A limit for each of some evenly spaced values of a fixed parameter, such as a mass."""

    of: str
    """A fixed parameter, or a fixed value of a model, such as `peak.mean`."""
    toys: Annotated[int, Field(ge=0, le=1_000_000)] | None = None
    """With `cls`: the number of toys for the global p-value, or 0 for none. Default: 1,000."""


class LimitSpec(Spec):
    """An upper limit on a quantity that cannot be negative, or a unified interval for it."""

    fit: str
    of: str
    """A parameter or a result of the fit, or a measurement made from it."""
    method: Literal["cls", "feldman_cousins", "bayesian"] = "cls"
    level: Level = 0.9
    """The confidence level, or for `bayesian` the credibility."""
    toys: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """The number of toys for each tested value. Without it, asymptotic formulas are used."""
    scan: LimitScanSpec | None = None

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.toys and self.method == "bayesian":
            raise invalid("a Bayesian limit needs no toys.", "toys")
        if self.toys and self.toys < (least := round(_LEAST_BEYOND / (1 - self.level))):
            raise invalid(f"a level of {self.level:g} needs at least {least:,} toys.", "toys")
        if self.scan and self.scan.toys and self.method != "cls":
            raise invalid("only 'cls' gives a p-value.", "scan", "toys")
        return self

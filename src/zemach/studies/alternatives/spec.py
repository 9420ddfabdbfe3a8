"""An alternative's entry in the analysis file."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from zemach.parameters.specs import Name, Spec, invalid
from zemach.studies.variations import Patch


class SearchSpec(Spec):
    """A search for more terms of an amplitude, which adds the best candidate in each round."""

    model: str
    """The Dalitz model or the cascade to which the candidates are added."""
    candidates: Annotated[dict[Name, dict[str, Any]], Field(min_length=1)]
    """The terms to try, by their names. A term without a coefficient gets a floating one."""
    threshold: Annotated[float, Field(gt=0)] = 5
    """The significance, in σ, that the best candidate must reach to be kept. zemach then tries the
    other candidates again, in the model that has the new term."""


class LeaveOutSpec(Spec):
    """A refit without some cells of a goodness-of-fit test. Choose them with `above` or `at`."""

    goodness: str
    """The name of the test, one of those in the fit's `goodness`."""
    above: Annotated[float, Field(gt=0)] | None = None
    """The cells whose χ² is above this value are left out."""
    at: list[list[float]] = []
    """The cells that contain these points are left out. A point has one number for each variable of
    the test."""

    @model_validator(mode="after")
    def _chosen(self) -> Self:
        if self.above is None and not self.at:
            raise invalid("choose the cells, with 'above' or 'at'.")
        return self


class AlternativeSpec(Spec):
    """One or more refits of `fit` with something changed, which are compared with the nominal fit.

    Give exactly one of `set`, `drop_each`, `search` and `leave_out`.
    """

    fit: str
    """The nominal fit, which is repeated with the change."""
    set: Patch | None = None
    """The patch to apply to the analysis file for the refit."""
    nested: bool | None = None
    """Whether one of the two models is a special case of the other. Only nested models get a
    significance. By default, zemach decides this from the patch in `set`."""
    drop_each: str | None = None
    """A Dalitz model or a cascade. zemach refits without each of its terms in turn, and without
    each group."""
    search: SearchSpec | None = None
    """A search that tries candidates for new terms of a Dalitz model or a cascade."""
    leave_out: LeaveOutSpec | None = None
    """A refit without the events in some cells of a χ² test."""
    starts: Annotated[int, Field(ge=0, le=100_000)] | None = None
    """The number of random starts of each refit. Default: that of the nominal fit."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (
            sum(
                each is not None for each in (self.set, self.drop_each, self.search, self.leave_out)
            )
            != 1
        ):
            raise invalid("give one of 'set', 'drop_each', 'search' and 'leave_out'.")
        if self.nested is not None and self.set is None:
            raise invalid("'nested' goes with 'set'.", "nested")
        return self

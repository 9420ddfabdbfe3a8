"""An alternative's entry in the analysis file."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from zemach.parameters.specs import Name, Spec, invalid
from zemach.studies.variations import Patch


class SearchSpec(Spec):
    """A search for more terms of a Dalitz model, which adds the best candidate in each round."""

    model: str
    """The Dalitz model to add to."""
    candidates: Annotated[dict[Name, dict[str, Any]], Field(min_length=1)]
    """The terms to try. One without a coefficient gets a floating one."""
    threshold: Annotated[float, Field(gt=0)] = 5
    """The significance, in σ, that the best candidate needs to be kept. The others are then tried
    again beside it."""


class LeaveOutSpec(Spec):
    """A refit without some cells of a goodness-of-fit test. Choose them with `above` or `at`."""

    goodness: str
    """The name of the test, one of those in the fit's `goodness`."""
    above: Annotated[float, Field(gt=0)] | None = None
    """Leave out the cells whose χ² is above this."""
    at: list[list[float]] = []
    """Leave out the cells that hold these points. A point has a number for each variable."""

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
    set: Patch | None = None
    """The patch to apply to the analysis file for the refit."""
    nested: bool | None = None
    """Whether one model is a special case of the other. Default: inferred from the patch."""
    drop_each: str | None = None
    """A Dalitz model, whose terms and groups are dropped one at a time."""
    search: SearchSpec | None = None
    leave_out: LeaveOutSpec | None = None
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

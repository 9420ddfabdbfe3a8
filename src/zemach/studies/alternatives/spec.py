"""An alternative's entry in the analysis file."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from zemach.parameters.specs import Name, Spec, invalid
from zemach.studies.variations import Patch


class SearchSpec(Spec):
    model: str
    """The Dalitz model to add to."""
    candidates: Annotated[dict[Name, dict[str, Any]], Field(min_length=1)]
    """Terms. One without a coefficient gets a floating one."""
    threshold: Annotated[float, Field(gt=0)] = 5
    """The significance from which on the best candidate is kept, and the others tried again."""


class LeaveOutSpec(Spec):
    goodness: str
    """One of the fit's tests."""
    above: Annotated[float, Field(gt=0)] | None = None
    """Its cells with a χ² above this."""
    at: list[list[float]] = []
    """Its cells that hold these points."""

    @model_validator(mode="after")
    def _chosen(self) -> Self:
        if self.above is None and not self.at:
            raise invalid("choose the cells, with 'above' or 'at'.")
        return self


class AlternativeSpec(Spec):
    fit: str
    set: Patch | None = None
    """The change to make."""
    nested: bool | None = None
    """Whether one model is a special case of the other. Default: told from the patch."""
    drop_each: str | None = None
    """A Dalitz model, whose terms and groups are dropped one at a time."""
    search: SearchSpec | None = None
    leave_out: LeaveOutSpec | None = None
    starts: Annotated[int, Field(ge=0, le=100_000)] | None = None
    """Random restarts of each refit. Default: the fit's."""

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

"""A toy study's entry in the analysis file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from zemach.parameters.specs import Spec, invalid
from zemach.studies.variations import Patch


class ToySpec(Spec):
    fit: str
    count: Annotated[int, Field(ge=2, le=1_000_000)]
    truth: Literal["fitted", "written"] = "fitted"
    """Generate from the fit's result, or from its models as they are written."""
    generate: Patch | None = None
    """A change to what is generated."""
    set: Patch | None = None
    """A change to what is fitted."""
    events: Literal["poisson", "fixed"] | None = None
    """Default: Poisson in an extended fit, and else as many as the data have."""
    bootstrap: bool = False
    """Draw the events from the data, with replacement."""
    embed: dict[str, str] = {}
    """Components whose events are drawn from a sample, not from their model."""
    alternative: str | None = None
    """Find its p-value: generate from the simpler of the two fits, and fit with both."""

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        modelled = [k for k in ("generate", "embed") if getattr(self, k)] + ["truth"] * (
            self.truth != "fitted"
        )
        if self.bootstrap and (modelled or self.alternative):
            raise invalid("a bootstrap draws from the data alone.", [*modelled, "alternative"][0])
        if self.alternative and (self.generate or self.set or self.truth != "fitted"):
            raise invalid("here the alternative says what is generated and fitted.", "alternative")
        return self

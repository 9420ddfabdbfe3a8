"""A toy study's entry in the analysis file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from zemach.parameters.specs import Spec, invalid
from zemach.studies.variations import Patch


class ToySpec(Spec):
    """A study of `count` pseudo-experiments of `fit`, which gives biases, pulls and coverage."""

    fit: str
    count: Annotated[int, Field(ge=2, le=1_000_000)]
    truth: Literal["fitted", "written"] = "fitted"
    """Generate from the fit's result, or from its models as they are written."""
    generate: Patch | None = None
    """A patch that applies only when the toys are generated."""
    set: Patch | None = None
    """A patch that applies only when the toys are fitted."""
    events: Literal["poisson", "fixed"] | None = None
    """Whether the number of events in a toy fluctuates. Default: Poisson in an extended fit, and
    else as many as the data have."""
    bootstrap: bool = False
    """Draw the events from the data, with replacement."""
    embed: dict[str, str] = {}
    """Components whose events are drawn from a sample, not from their model."""
    alternative: str | None = None
    """An alternative to find the p-value of. Toys come from the simpler of the two models, and are
    fitted with both."""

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

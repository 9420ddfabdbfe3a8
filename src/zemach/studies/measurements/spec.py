"""A measurement's entry in the analysis file."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from zemach.fits.spec import Level, ScanSpec
from zemach.parameters.specs import Formulated, Setting, Spec, invalid


class MeasurementSpec(Spec):
    """A quantity that is computed from results and inputs, or the efficiency of a selection.

    Give `value`, or for an efficiency both `passed` and `total`.
    """

    value: Setting | None = None
    """An expression of results, inputs and other measurements."""
    interval: bool = False
    """With `true`, zemach also finds an asymmetric interval from the profile likelihood. The
    measurement must depend on exactly one fit."""
    levels: list[Level] = []
    """More confidence levels at which to give the ends of the `interval`, such as [0.9, 0.95]."""
    scan: ScanSpec | None = None
    """A scan of the profile likelihood along this measurement. The measurement must depend on
    exactly one fit."""
    systematic: bool = False
    """With `true`, the statistical error of this measurement becomes a systematic error. Use it for
    a ratio from a control channel, for example."""
    passed: str | None = None
    """The sample of the selected events, for an efficiency."""
    total: Formulated | None = None
    """The sample that `passed` was selected from, or the number of events generated."""
    model: str | None = None
    """A Dalitz model or a cascade, usually FIT.MODEL, that weights `passed` and `total`. Their
    events must have been generated uniformly in phase space."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        efficiency = self.passed is not None, self.total is not None
        if efficiency != (self.value is None,) * 2:
            raise invalid("give 'value', or for an efficiency both 'passed' and 'total'.")
        if self.value is None and (self.interval or self.scan):
            raise invalid("an efficiency has no likelihood to profile.")
        if self.levels and not self.interval:
            raise invalid("'levels' goes with 'interval: true'.", "levels")
        if self.value is not None and self.model:
            raise invalid("'model' weights an efficiency, so it goes with 'passed'.", "model")
        if self.systematic and (self.value is None or self.interval):
            raise invalid("this is for a 'value' without an 'interval'.", "systematic")
        return self


def _long_form(given: Any) -> Any:
    """Return a measurement that is written as a bare value as `{value: ...}`."""
    short = not isinstance(given, dict) or bool({"stat", "start", "constraint"} & set(given))
    return {"value": given} if short else given


Measurement = Annotated[
    MeasurementSpec, BeforeValidator(_long_form, json_schema_input_type=Setting | MeasurementSpec)
]

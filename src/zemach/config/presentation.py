"""The `report` section: what to show, which changes no result."""

from typing import Annotated, Literal

from pydantic import Field

from zemach.core.specs import Setting, Spec, Strings


class BudgetSpec(Spec):
    results: Annotated[Strings, Field(min_length=1)]
    sources: Strings = []
    """Default: all that those have."""
    unit: Literal["absolute", "percent", "stat"] = "absolute"


class ReportSpec(Spec):
    published: dict[str, dict[str, Setting]] = {}
    """Tables, by their titles, that set results beside numbers from elsewhere."""
    systematics: dict[str, BudgetSpec] = {}
    """Tables of systematic errors, by their titles. Default: one for each fit, and one for the
    measurements."""

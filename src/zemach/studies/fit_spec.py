"""A fit's entry in the analysis file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from zemach.core.specs import Intervals, Name, Strings, invalid
from zemach.models.mixture import Components, Observed


class _Modelled(Observed):
    model: Annotated[Strings, Field(min_length=1)] | None = None
    """One component: a model's name, FIT.MODEL, or a list of them, which is their product."""
    components: Components | None = None
    """Short for a model of `type: sum`."""
    ranges: dict[str, Intervals] = {}
    """For each observable, [low, high] or a list of such pairs."""

    @model_validator(mode="after")
    def _model_or_components(self) -> Self:
        if self.model and self.components:
            raise invalid("give 'model' or 'components', not both.", "model")
        for key in ("accepted", "efficiency"):
            if self.components and getattr(self, key):
                raise invalid(f"'{key}' belongs inside the component that it applies to.", key)
        return self


class CategorySpec(_Modelled):
    """What it leaves out comes from the fit."""

    data: str


def _category(given: Any) -> Any:
    return {"data": given} if isinstance(given, str) else given


Category = Annotated[
    CategorySpec, BeforeValidator(_category, json_schema_input_type=str | CategorySpec)
]


class FitSpec(_Modelled):
    data: str | None = None
    categories: Annotated[dict[Name, Category], Field(min_length=1)] | None = None
    """For a simultaneous fit: each is a sample's name, or a mapping with a model of its own."""
    separate: Strings = []
    """Values, or the starts of their names, that each category has to itself."""
    windows: dict[Name, dict[str, Intervals]] = {}
    """Named ranges in which to report each component's yield and fraction."""
    starts: Annotated[int, Field(ge=0, le=100_000)] = 0
    """Random restarts beside the given start."""
    outside: Literal["refuse", "drop"] = "refuse"
    """What to do with events outside the Dalitz plot. Dropped ones are counted."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.data is None) == (self.categories is None):
            raise invalid("a fit needs either 'data' or 'categories'.")
        if self.separate and not self.categories:
            raise invalid("'separate' goes with 'categories'.", "separate")
        own = [bool(c.model or c.components) for c in (self.categories or {}).values()]
        if not (self.model or self.components or (own and all(own))):
            raise invalid("a fit needs 'model' or 'components'.")
        for name, category in (self.categories or {}).items():
            for key in ("accepted", "efficiency"):
                if getattr(category, key) and self.components and not category.model:
                    raise invalid(
                        f"'{key}' belongs inside a component. Give this category 'components'.",
                        *("categories", name, key),
                    )
        return self

"""A source of systematic error, as the analysis file writes it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from zemach.core.errors import listed
from zemach.parameters.specs import Name, Setting, Spec, Strings, invalid
from zemach.studies.variations import Patch

Combination = Literal["max", "envelope", "rms", "quadrature"]
#: The keys that each make one kind of source. `kinds.py` has a class for each.
KIND_KEYS = ("vary", "alternatives", "covariance", "bins", "bias", "difference", "quoted", "inputs")


class SourceSpec(Spec):
    """One source of systematic uncertainty, of exactly one kind, such as `vary` or `bias`."""

    vary: Annotated[list[Patch], Field(min_length=1)] | None = None
    """Patches, each of which is one variation."""
    alternatives: Annotated[Strings, Field(min_length=1)] | None = None
    """Entries of `alternatives`. Each of their refits is one variation."""
    covariance: str | list[list[float]] | None = None
    """A fit, whose results are drawn anew for the other fits that use them; or a matrix."""
    of: Strings = []
    """With a matrix: the paths of the values that it belongs to."""
    bins: Annotated[Strings, Field(min_length=1)] | None = None
    """Histograms or maps, whose bins are drawn anew within their errors."""
    draws: Annotated[int, Field(ge=2, le=100_000)] | None = None
    """With `covariance` or `bins`: the number of random draws. Default: 100."""
    bias: str | None = None
    """A toy study. The bias that it finds in each result is taken as the error."""
    difference: Annotated[list[str], Field(min_length=2)] | None = None
    """Toy studies. The bias of each, minus that of the first, is one variation."""
    quoted: Annotated[dict[str, Setting], Field(min_length=1)] | None = None
    """Results, each with the size of an error that was estimated elsewhere."""
    unit: Literal["absolute", "percent", "stat"] | None = None
    """The unit of the `quoted` numbers; `stat` is the statistical error. Default: absolute."""
    inputs: Annotated[Strings, Field(min_length=1)] | None = None
    """Automatic sources, which are added in quadrature and shown as this one source."""
    combine: Combination | None = None
    """How the shifts are combined into one error. Default: `rms` for draws, and else `max`."""
    group: Name = "syst"
    """The group that this source belongs to. A result has one systematic error for each group."""
    only: Strings = []
    """With `vary`: the only fits whose shifts count. Measurements move only through these fits."""
    keep_jumps: bool = False
    """Count a variation even if its fit has gone to another minimum."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = [key for key in KIND_KEYS if getattr(self, key) is not None]
        if len(given) != 1:
            raise invalid(f"a source needs exactly one of {listed(KIND_KEYS)}.")
        if self.combine and given[0] in ("bias", "quoted", "inputs"):
            raise invalid(f"with '{given[0]}' there is nothing to choose.", "combine")
        if self.group == "stat":
            raise invalid("'stat' is the statistical error. Take another name.", "group")
        for key, owner in (
            ("draws", ["covariance", "bins"]),
            ("unit", ["quoted"]),
            ("only", ["vary"]),
        ):
            if getattr(self, key) and given[0] not in owner:
                raise invalid(f"'{key}' goes with {listed(owner)}.", key)
        rows = self.covariance if isinstance(self.covariance, list) else []
        if (
            len(rows) != len(self.of)
            or any(len(row) != len(rows) for row in rows)
            or self.covariance == []
        ):
            raise invalid("a matrix in 'covariance' has a row and a column for each path in 'of'.")
        return self

    @property
    def kind(self) -> str:
        """The one of the `KIND_KEYS` that this entry gives."""
        return next(key for key in KIND_KEYS if getattr(self, key) is not None)

"""Which results a blind analysis hides, and what it shows in their place."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from zemach.core.seeds import stream
from zemach.parameters.space import Estimate
from zemach.parameters.specs import Spec, Strings, invalid


class MaskSpec(Spec):
    offset: Annotated[float, Field(ge=0)] = 0
    """The width of a Gaussian that the hidden offset comes from. Make it several errors or more."""
    sign: bool = False
    """Whether the sign is flipped, or not, in secret."""

    @model_validator(mode="after")
    def _hides(self) -> Self:
        if not self.offset and not self.sign:
            raise invalid("this hides nothing. Give an 'offset', or 'sign: true'.")
        return self


Mask = Annotated[
    MaskSpec,
    BeforeValidator(
        lambda given: given if isinstance(given, dict) else {"offset": given},
        json_schema_input_type=float | MaskSpec,
    ),
]


class BlindSpec(Spec):
    phrase: Annotated[str, Field(min_length=1)]
    results: Annotated[dict[str, Mask], Field(min_length=1)]
    """Results of fits, or measurements. `*` stands for any part of a name."""
    safe: Strings = []
    """Results to show that would be withheld, as you know that they give nothing away."""
    unblind: bool = False


@dataclass
class Blinding:
    phrase: str
    masks: dict[str, MaskSpec]
    #: Results that could give a masked one away.
    withheld: set[str] = field(default_factory=set)
    #: The steps whose records and messages could do the same, and the fits and samples among them.
    steps: set[str] = field(default_factory=set)
    fits: set[str] = field(default_factory=set)
    samples: set[str] = field(default_factory=set)
    #: For an alternative's result, the fit's that it stands beside, and is masked as.
    aliases: dict[str, str] = field(default_factory=dict)

    def hides(self, name: str) -> bool:
        return name in self.withheld or self.aliases.get(name, name) in self.masks

    def shown(self, estimates: Mapping[str, Estimate]) -> dict[str, Estimate]:
        return {
            name: self._masked(self.aliases.get(name, name), each) if self.hides(name) else each
            for name, each in estimates.items()
            if name not in self.withheld
        }

    def _masked(self, name: str, estimate: Estimate) -> Estimate:
        """An error that is a known share of the value would give that away, so errors are rounded,
        and lose their signs and correlations."""
        rng, mask = stream(0, "blind", self.phrase, name), self.masks[name]
        offset, sign = mask.offset * rng.normal(), -1 if rng.random() < 0.5 and mask.sign else 1

        def rough(moves: Any, digits: int) -> list[float]:
            return [float(f"{sum(x * x for x in moves) ** 0.5:.{digits}g}")]

        stat = estimate.stat and {f"blind {name}": rough([estimate.stat], 2)}
        syst = {source: rough(moves, 1) for source, moves in estimate.syst.items()}
        return replace(
            estimate,
            value=sign * estimate.value + offset,
            shifts=stat or None,
            syst=syst,
            interval=None,
        )

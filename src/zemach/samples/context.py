"""What a step is given when it is bound, and what the steps with a model have in common."""

from __future__ import annotations

from typing import Any, Protocol

from zemach.core.errors import Place
from zemach.pdfs.base import ModelContext
from zemach.phasespace.base import PhaseSpace
from zemach.samples.columns import SampleDefinition


class Context(ModelContext, Protocol):
    """The rest of the analysis. It notes what is asked for, and so learns the graph of steps."""

    @property
    def varied(self) -> bool:
        """Whether this is the analysis under a study's variation."""

    def moved(self, result: str) -> float:
        """By how much a variation has moved this result for the measurements that use it."""

    def entry(self, section: str, name: str) -> Any:
        """Return an entry of the file as it is written, without running it."""

    def definition(self, sample: str) -> SampleDefinition:
        """Refuses a name that is not a sample's."""

    def known_sample(self, sample: str, place: Place) -> None:
        """Refuses the same, without coming to depend on the sample."""

    def keep(self, sample: str, columns: list[str]) -> None:
        """The step will read these columns of the sample."""

    def warn_of_starts(self, name: str, floating: list[str]) -> None:
        """Warn that `name` is used with these floating values at their starts, if there are any."""

    def phase_spaces(self) -> list[PhaseSpace]:
        """Return the phase spaces of all the file's models of decays."""

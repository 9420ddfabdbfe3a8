"""The interface through which a step learns about the rest of the analysis when it is bound."""

from __future__ import annotations

from typing import Any, Protocol

from zemach.core.errors import Place
from zemach.pdfs.base import ModelContext
from zemach.phasespace.base import PhaseSpace
from zemach.samples.columns import SampleDefinition


class Context(ModelContext, Protocol):
    """The rest of the analysis, as a step sees it while the step is bound.

    It records what each step asks for, and so learns the graph of steps.
    """

    @property
    def varied(self) -> bool:
        """Whether this is the analysis under a study's variation."""

    def moved(self, result: str) -> float:
        """Return by how much a variation moves this result for the measurements that use it."""

    def scaled(self, result: str) -> float:
        """Return the share by which a variation scales this result in a limit's quantity, or 0."""

    def entry(self, section: str, name: str) -> Any:
        """Return an entry of the file as it is written, without running it."""

    def definition(self, sample: str) -> SampleDefinition:
        """Return the definition of a sample, and refuse a name that is not a sample's."""

    def known_sample(self, sample: str, place: Place) -> None:
        """Refuse a name that is not a sample's, without making the step depend on the sample."""

    def keep(self, sample: str, columns: list[str]) -> None:
        """Record that the step will read these columns of the sample."""

    def warn_of_starts(self, name: str, floating: list[str]) -> None:
        """Warn that `name` uses the start values of these floating parameters, if there are any."""

    def phase_spaces(self) -> list[PhaseSpace]:
        """Return the phase spaces of all the file's models of decays."""

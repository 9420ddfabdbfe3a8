"""What every kind of source of systematic uncertainty has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from zemach.core.errors import InputError, Place, at, listed
from zemach.core.messages import Safe, serious
from zemach.parameters.kinds import ANGLES, ResultKind
from zemach.parameters.scope import Scope
from zemach.parameters.values import Floating, Formula, read_value
from zemach.studies.systematics.automatic import AUTOMATIC
from zemach.studies.systematics.record import Shifts, SourceOutcome
from zemach.studies.systematics.shifts import shifts_under, source_entry, source_outcome
from zemach.studies.systematics.spec import Combination, SourceSpec
from zemach.studies.variations import StudyContext, Variation, VariationRunner, unchanged

_MOST_WARNINGS = 5


class Source(ABC):
    """One entry of `systematics`. A subclass in `kinds.py` says which variations it makes."""

    #: How its shifts become one error, unless the file says otherwise.
    combine: ClassVar[Combination] = "max"

    def __init__(self, name: str, spec: SourceSpec, context: StudyContext) -> None:
        self.name, self.spec, self.context = name, spec, context
        self.place: Place = ("systematics", name, spec.kind)
        if name == AUTOMATIC:
            raise InputError("this name is that of the step that shifts the inputs. Take another.")
        with at(*self.place):
            self._planned = self.plan()
        self._warnings = self._varied_twice()

    @abstractmethod
    def plan(self) -> list[Variation]:
        """Check the entry, and return the variations that are known before anything has run.

        Pass at least one of them through `checked`. That makes this step wait for the fits and
        measurements that it changes.
        """

    def variations(self, runner: VariationRunner) -> list[Variation]:
        """Return all its variations, once the steps that it needs have run."""
        return self._planned

    def shifts(self, runner: VariationRunner) -> Shifts:
        """Return the shifts of the results. By default they are those of its variations."""
        return self.shifts_of(runner, self.variations(runner))

    def fits_moved_alone(self) -> list[str]:
        """Return the fits whose results it shifts without running their alternatives again."""
        return []

    def variation(self, label: str, *below: int, **changes: Any) -> Variation:
        """Return a variation of this source, with these fields of `Variation`, such as `patch`."""
        return Variation(label, (*self.place, *below), keep_jumps=self.spec.keep_jumps, **changes)

    def changed(self, path: str, factor: float = 1.0, offset: float = 0.0) -> float | str:
        """Return the fixed value at a path times the factor, plus the offset, for use in a patch.

        An expression stays an expression, as it may hold a result that is not known yet.
        """
        given = self.context.written_at(path)
        if isinstance(given, list | None) or isinstance(value := read_value(given), Floating):
            raise InputError(f"the file has no fixed number at '{path}'.")
        number = Scope(self.context).number(value)  # This refuses an expression that floats.
        if isinstance(value, Formula) and value.tree.names:
            return f"({given}) * ({factor!r}) + ({offset!r})"
        return number * factor + offset

    def checked(self, variation: Variation) -> Variation:
        """Return the variation, or refuse it if it is not valid or changes nothing."""
        if not self.context.affected(variation):
            raise unchanged(variation, listed(self.spec.only) or "any fit or measurement")
        return variation

    def shifts_of(self, runner: VariationRunner, variations: Sequence[Variation]) -> Shifts:
        """Run these variations, unless an earlier run has, and return their shifts."""
        return shifts_under(
            runner, variations, runner.varied(f"systematics.{self.name}", variations)
        )

    def run(self, runner: VariationRunner) -> SourceOutcome:
        """Find the shifts, and return the step's outcome with this source's entry and warnings."""
        spec, shifts = self.spec, self.shifts(runner)
        entry = source_entry(spec.kind, spec.combine or self.combine, spec.group, shifts)
        warnings = [Safe(each) for each in (*self._warnings, *self._absences(shifts))]
        return source_outcome({self.name: entry}, warnings, {"gathers": spec.inputs or []})

    def _varied_twice(self) -> list[str]:
        """Return a warning if a patch changes a `+-` input, whose error would count twice."""
        paths = {path for variation in self._planned[:20] for path in variation.patch}
        twice = [name for name, path in self.context.input_places().items() if path in paths]
        if not twice:
            return []
        return [
            serious(
                f"It varies {listed(twice)}, whose '+-' is a source of its own already. Remove "
                "one, or that error counts twice."
            )
        ]

    def _absences(self, shifts: Shifts) -> list[str]:
        """Warn of results that a variation takes out of the model. They would seem not to move."""
        found = []
        for index, record in enumerate(shifts.variations):
            absent = [name for name, row in shifts.by_result.items() if np.isnan(row[index])]
            if absent and not record["problems"]:
                absent.sort(key=self._rank)
                found.append(
                    f"Variation '{record['label']}' gives no value for {listed(absent, 3)}, so it "
                    "adds nothing to the error there."
                )
        return found[:_MOST_WARNINGS]

    def _rank(self, name: str) -> tuple[bool, bool]:
        """Put angles and interference fractions last, as they say least about what is missing."""
        kind = self.context.kind(name)
        return kind == ResultKind.INTERFERENCE, kind in ANGLES

"""A run that has ended, from which Python can ask for more than results.json holds."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from zemach.core.errors import InputError
from zemach.core.progress import Progress
from zemach.parameters.space import Estimate
from zemach.studies.systematics.budget import with_systematics
from zemach.workflow.output.blinding import blinding_of
from zemach.workflow.runner import Runner
from zemach.workflow.steps.limits import is_profile


class FinishedRun:
    """The plan and the outcomes of a run. It holds no selected events and no output folder."""

    def __init__(self, runner: Runner) -> None:
        self.plan, self.outcomes = runner.plan, dict(runner.outcomes)
        #: The `uncertainties` number of each independent error. All results must use the same ones.
        self.variables: dict[tuple[str, str, int], Any] = {}

    def resumed(self) -> Runner:
        """Return a run with these outcomes, which selects events again when they are needed."""
        runner = Runner(self.plan, None, Progress())
        runner.outcomes |= self.outcomes
        runner.samples.select = partial(self._select, runner.samples.select)
        return runner

    def _select(self, select: Callable[[str], object], step: str) -> None:
        for path, file in self.plan.inputs().items():
            if file.has_changed():
                raise InputError(f"{path} has changed since these results were made. Run again.")
        select(step)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """All results that have errors, in terms of the same independent sources of error.

        The steps that a blind analysis hides are left out, as correlations can give a value away.
        """
        runner = self.resumed()
        hidden = blinding_of(self.plan, runner.outcomes, runner.correlations).steps
        found = {
            name: estimate
            for step, outcome in self.outcomes.items()
            if step not in hidden and not is_profile(step)
            for name, estimate in outcome.values.items()
            if math.isfinite(estimate.value)
        }
        basis = runner.correlations.among(found.values())
        sources = [each for step, each in self.outcomes.items() if step.startswith("systematics.")]
        found = with_systematics({n: basis.apply(each) for n, each in found.items()}, sources)[0]
        return {name: each for name, each in found.items() if each.stat or each.syst}

"""A whole analysis in Python: its run, and each of its fits and likelihoods."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from zemach.api import commands
from zemach.api.fit import Fit
from zemach.api.given import with_given
from zemach.api.likelihood import Likelihood, Summand
from zemach.config import plugins as plugin_files
from zemach.config.loading import document_of, read_document
from zemach.core.errors import InputError, at, suggestion
from zemach.core.messages import StepMessage
from zemach.core.progress import Progress
from zemach.fits.problem import FitProblem
from zemach.parameters.outcome import Outcome
from zemach.workflow.output.blinding import blinding_of
from zemach.workflow.output.content import results_content
from zemach.workflow.output.finished import FinishedRun
from zemach.workflow.output.redaction import refusals_redacted
from zemach.workflow.output.results import Results
from zemach.workflow.runner import Runner


class Analysis:
    """An analysis that you can run as a whole, or ask for one fit or one likelihood.

    `analysis` is the path of an analysis file, or a mapping with the same content. The paths in a
    mapping are relative to the working folder. `samples` maps the name of a sample to its events or
    its histogram, and that sample then needs no `file`. `patch` and `plugins` are as in `run`.

    zemach reads the file, and copies the `samples`, when you create the analysis.
    """

    def __init__(
        self,
        analysis: str | PathLike[str] | Mapping[str, Any],
        *,
        samples: Mapping[str, Any] | None = None,
        patch: Mapping[str, Any] | None = None,
        plugins: Sequence[plugin_files.Given] = (),
    ) -> None:
        document = (
            document_of(analysis)
            if isinstance(analysis, Mapping)
            else read_document(Path(analysis))
        )
        document = replace(document, plugins=plugin_files.loaded(plugins))
        self._document = with_given(document, {} if samples is None else samples, patch or {})
        # The latest outcome of each step, with its cache key.
        self._outcomes: dict[str, tuple[str, Outcome]] = {}

    def __repr__(self) -> str:
        return f"<Analysis with the fits {list(self._document.data.get('fits') or ())}>"

    def run(
        self,
        out: str | PathLike[str] | None = None,
        *,
        only: str | Sequence[str] = (),
        report: bool = True,
        workers: int | None = None,
        scheduler: Any = None,
        device: str = "cpu",
    ) -> Results:
        """Run the steps that are not already in `out`, as `zemach.run` does."""
        folder, steps = (
            commands.folder_for(self._document, out),
            [only] if isinstance(only, str) else only,
        )
        content, finished = commands.execute(
            self._document, folder, steps, report, workers, scheduler, Progress(), device
        )
        self._remember(finished)
        return Results(content, finished)

    def fit(self, name: str) -> Fit:
        """Run the fit of this name and the steps that it needs, and return it. No file is written.

        It uses one core, and runs no systematic variation. A step that has run already for this
        analysis is not repeated.
        """
        return self._fit(name)

    def likelihood(self, name: str) -> Likelihood:
        """Return the NLL of the fit of this name, with its categories and constraints.

        Any earlier fit whose results it uses is run first.
        """
        return self._likelihood(name)

    def _remember(self, run: FinishedRun) -> None:
        self._outcomes |= {n: (run.plan.steps[n].key, each) for n, each in run.outcomes.items()}

    @contextmanager
    def _running(self) -> Iterator[tuple[Runner, list[StepMessage]]]:
        """Yield a new run that has no output folder, and the warnings about the file."""
        with (
            self._document.located(),
            commands.open_workers(1, None) as workers,
            np.errstate(all="ignore"),
        ):
            plan, warnings = commands.planned(self._document)
            runner = Runner(plan, None, Progress(), workers)
            with refusals_redacted(runner):
                yield runner, warnings

    def _run_steps(self, runner: Runner, steps: Sequence[str]) -> None:
        for step in steps:
            key, outcome = self._outcomes.get(step, ("", Outcome()))
            if key == runner.plan.steps[step].key:
                runner.outcomes[step] = outcome
            else:
                runner.run(step)
        self._remember(FinishedRun(runner))
        if runner.skipped:
            raise InputError(next(iter(runner.skipped.values())))

    def _steps_of(self, runner: Runner, fit: str) -> list[str]:
        """Return the steps that a fit needs, and last its own."""
        if fit not in (fits := runner.plan.analysis.fits):
            raise InputError(f"there is no fit '{fit}'.{suggestion(fit, fits)}")
        return runner.plan.needed([f"fits.{fit}"])

    def _fit(self, name: str, model: str = "") -> Fit:
        """Return a fit. For that of a `Model`, the few variations of its inputs are run too."""
        with self._running() as (runner, warnings):
            steps = self._steps_of(runner, name)
            sources = [n for n in runner.plan.steps if model and n.startswith("systematics.")]
            self._run_steps(runner, runner.plan.needed([*steps, *sources]))
            return Fit(results_content(runner, [] if model else warnings), runner, name, model)

    def _likelihood(self, name: str, model: str = "") -> Likelihood:
        with self._running() as (runner, _), at("fits", name):
            *before, step = self._steps_of(runner, name)
            if step in blinding_of(runner.plan, {}).steps:
                raise InputError("its likelihood could give a blinded result away.")
            self._run_steps(runner, before)
            if doubtful := runner.doubtful(step, set()):
                raise InputError(f"it uses results of {doubtful}, which is not trustworthy.")
            with runner.explaining(step):
                return Likelihood([Summand.of(FitProblem(*runner.ready(name)), model)])


def run(
    analysis: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str] | None = None,
    *,
    patch: Mapping[str, Any] | None = None,
    only: str | Sequence[str] = (),
    report: bool = True,
    workers: int | None = None,
    scheduler: Any = None,
    device: str = "cpu",
    plugins: Sequence[plugin_files.Given] = (),
) -> Results:
    """Run the steps of an analysis that are not already in `out`, and return the results.

    `analysis` is the path of an analysis file, or a mapping with the same content. The paths in a
    mapping are relative to the working folder. `out` is the output folder. By default it is
    `results/` beside the file, or for a mapping in the working folder.

    `patch` gives new values to paths in the analysis file, as `--set` does. `only` names the steps
    or sections to run, as `--only` does. With `report=False`, zemach writes no report.

    `workers` is the number of cores to use on this machine (default: up to 16). To use a cluster
    instead, give `scheduler` the address of a Dask scheduler, or a Dask client. With
    `device="cuda"`, amplitude fits sum over their events on a GPU. `plugins` are Python files, or
    functions with `@zemach.lineshape` or `@zemach.shape`.

    Bad input raises `InputError`. A fit that is not trustworthy raises nothing, so check
    `Results.ok`.
    """
    return Analysis(analysis, patch=patch, plugins=plugins).run(
        out, only=only, report=report, workers=workers, scheduler=scheduler, device=device
    )

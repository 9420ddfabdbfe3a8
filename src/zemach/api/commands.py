"""Runs or checks a whole analysis."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from zemach.backends.devices import CPU, using_device
from zemach.config.document import Document
from zemach.core.arrays import join, keep_freed_memory
from zemach.core.errors import InputError, at, suggestion
from zemach.core.messages import StepMessage
from zemach.core.progress import Progress
from zemach.core.threads import using_threads
from zemach.core.workers import Workers
from zemach.io import atomic, parquet
from zemach.parallel.cores import cores
from zemach.parallel.executors import Executor
from zemach.parallel.processes import Processes
from zemach.physics.particles import using_edition
from zemach.studies.toys.study import ToyEnsemble
from zemach.studies.toys.summary import table_of
from zemach.workflow.alternative_errors import missing_errors
from zemach.workflow.cache import Cache
from zemach.workflow.output.blinding import blinding_of
from zemach.workflow.output.content import results_content
from zemach.workflow.output.finished import FinishedRun
from zemach.workflow.output.folder import Folder, refuse_overwriting_inputs
from zemach.workflow.output.plot_data import check_overlays
from zemach.workflow.output.presentation import presentation, unreadable_mathematics
from zemach.workflow.output.redaction import refusals_redacted, safe_warnings
from zemach.workflow.plan import STUDIES, Plan
from zemach.workflow.runner import Runner, read_values
from zemach.workflow.steps.fits import FitStep
from zemach.workflow.steps.limits import is_profile
from zemach.workflow.steps.studies import ToyStep


def folder_for(document: Document, out: str | PathLike[str] | None) -> Path:
    """Return the output folder: `out` if it is given, or results/ beside the analysis file."""
    return document.folder / "results" if out is None else Path(out).expanduser().resolve()


@contextmanager
def open_workers(count: int | None, scheduler: Any, device: str = CPU) -> Iterator[Workers]:
    """Yield the workers of a run, and close them afterwards.

    They are a Dask scheduler's, or `count` local processes. While they have no job, threads use the
    cores. With one core or with a GPU, this process does all the work.
    """
    if count is not None and scheduler is not None:
        raise InputError("give a number of workers or a scheduler, not both.")
    if device != CPU and scheduler is not None:
        raise InputError(f"give the device '{device}' or a scheduler, not both.")
    if count is not None and count < 1:
        raise InputError("the number of workers must be at least 1.")
    workers, count = Workers(), count or cores()
    keep_freed_memory()
    if scheduler is not None:
        try:
            from zemach.parallel.cluster import Cluster
        except ImportError:
            raise InputError(
                "a scheduler needs Dask: install zemach with its extra 'cluster'."
            ) from None
        workers = Cluster(scheduler)
    elif count > 1 and device == CPU:
        workers = Processes(count)
    try:
        # Threads inside BLAS would compete with the workers for cores, and round sums differently.
        with threadpool_limits(1, "blas"), using_threads(count), using_device(device):
            yield workers
    finally:
        if isinstance(workers, Executor):
            workers.close()


def planned(document: Document, device: str = CPU) -> tuple[Plan, list[StepMessage]]:
    """Return the complete plan of an analysis and its warnings, or refuse it. No step runs."""
    try:
        plan = Plan(document, read_values=read_values, device=device)
        warnings = [*plan.complete(), *missing_errors(plan)]
    except RecursionError:
        raise InputError(
            "its definitions form too long a chain, each resting on the next. Up to 40 in a row "
            "always work: shorten it.",
            origin=document.source,
        ) from None
    check_overlays(plan)
    presentation(plan)
    blinding_of(plan, {})
    return plan, [*warnings, *unreadable_mathematics(plan)]


def execute(
    document: Document,
    out: Path,
    only: Sequence[str],
    report: bool,
    workers: int | None,
    scheduler: Any,
    progress: Progress,
    device: str = CPU,
) -> tuple[dict[str, Any], FinishedRun]:
    """Plan an analysis, run the selected steps and fill the output folder.

    Return the content of results.json, and the run.
    """
    with open_workers(workers, scheduler, device) as pool, document.located():
        plan, warnings = planned(document, device)
        selected = plan.selected(only)
        refuse_overwriting_inputs(plan, out)
        cache = Cache(out)
        with cache.locked():
            runner = Runner(plan, cache, progress, pool)
            with refusals_redacted(runner):
                runner.run_all(selected)
            content = results_content(runner, warnings)
            Folder(out, cache).fill(runner, content, report)
        return content, FinishedRun(runner)


def toy(
    document: Document, out: Path, study: str, index: int, progress: Progress
) -> tuple[dict[str, Any], dict[str, float], Path]:
    """Run one toy by itself. Return its row, the true values and the path of its saved events."""
    with document.located():
        plan, cache, name = planned(document)[0], Cache(out), f"toys.{study}"
        if study not in plan.analysis.toys:
            raise InputError(
                f"there is no toy study '{study}'.{suggestion(study, plan.analysis.toys)}"
            )
        with (
            open_workers(None, None) as pool,
            cache.locked(),
            at("toys", study),
            np.errstate(all="ignore"),
        ):
            runner = Runner(plan, cache, progress, pool)
            with refusals_redacted(runner):
                runner.run_all(plan.selected([name])[:-1])
            if name in blinding_of(plan, runner.outcomes, runner.correlations).steps:
                raise InputError("a toy's true values could give a blinded result away.")
            if runner.skipped:
                raise InputError(next(iter(runner.skipped.values())))
            step = runner.bound(name)
            assert isinstance(step, ToyStep)
            ensemble, path = (
                ToyEnsemble(step.study, runner),
                out / "toys" / f"{study}-{index}.parquet",
            )
            table = table_of(step.study, ensemble, {index: ensemble([index])[0]})
            parts = [
                {**data.columns, "category": np.full(len(data.weights), i), "weight": data.weights}
                for i, data in enumerate(ensemble.events(index), 1)
            ]
            names = dict.fromkeys(column for part in parts for column in part)
            filled = [{c: part.get(c, np.nan * part["weight"]) for c in names} for part in parts]
            atomic.write(path, parquet.encoded(join(filled)))
    return {key: column[0].item() for key, column in table.items()}, ensemble.truths, path


def check(document: Document, progress: Progress) -> tuple[dict[str, Any], list[str]]:
    """Check all that can be known without fitting, and write nothing.

    Return what results.json would hold so far, with the allowed `waves` of cascades, and the
    steps that wait for a fit's results.
    """
    with document.located():
        plan, warnings = planned(document)
        runner = Runner(plan, None, progress)
        with refusals_redacted(runner):
            more, waiting = _checked(runner)
        with using_edition(plan.analysis.particle_table):
            waves = {n: own for n, model in plan.analysis.models.items() if (own := model.waves())}
        return results_content(runner, warnings + more) | {"waves": waves}, [
            n for n in waiting if n in plan.names and not is_profile(n)
        ]


def _checked(runner: Runner) -> tuple[list[StepMessage], list[str]]:
    """Run what needs no fit. Return the fits' warnings, and the steps that must wait."""
    blinding, warnings, waiting = blinding_of(runner.plan, {}), list[StepMessage](), []
    for name, entry in runner.plan.steps.items():
        ready = all(other in runner.outcomes for other in entry.upstream)
        if name.startswith(STUDIES):
            continue  # A study's patches were checked when it was planned.
        if not isinstance(entry.step, FitStep):
            if ready:
                runner.run(name)
            else:
                waiting.append(name)
            continue
        step = runner.bound(name) if ready else entry.step
        assert isinstance(step, FitStep)
        found = list(step.fit.warnings)
        if step.fit.regions_known and all(f"samples.{s}" in runner.outcomes for s in entry.reads):
            with at(*step.fit.place), runner.explaining(name):
                found += step.check(runner, build=ready)
        else:
            waiting.append(name)
        found = safe_warnings(name, entry.step, found, blinding)
        warnings += [StepMessage(name, warning) for warning in dict.fromkeys(found)]
    return warnings, waiting

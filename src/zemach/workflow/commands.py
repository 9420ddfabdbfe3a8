"""Running and checking a whole analysis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from zemach.config.document import Document
from zemach.core.errors import InputError, at
from zemach.core.progress import Progress
from zemach.workflow import output
from zemach.workflow.cache import Cache
from zemach.workflow.plan import Plan
from zemach.workflow.results import Results
from zemach.workflow.runner import Runner
from zemach.workflow.steps import FitStep


def run(
    analysis: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str] | None = None,
    *,
    patch: Mapping[str, Any] | None = None,
    only: str | Sequence[str] = (),
    report: bool = True,
    workers: int = 1,
) -> Results:
    """Run what is not already in `out`, and give the results.

    `analysis` is a file's path, or its content as a mapping, whose paths are then relative to the
    working folder. `out` defaults to `results/` in the same place. `patch` maps dotted paths to new
    values, as `--set` does. Bad input raises InputError; a fit that is not trustworthy does not,
    so look at `Results.ok`.
    """
    document = (
        Document.of(analysis) if isinstance(analysis, Mapping) else Document.read(Path(analysis))
    )
    for path, value in (patch or {}).items():
        document = document.patched(path, value, f"patch '{path}'")
    steps = [only] if isinstance(only, str) else only
    return execute(document, folder_for(document, out), steps, report, workers, Progress())


def folder_for(document: Document, out: str | PathLike[str] | None) -> Path:
    return document.folder / "results" if out is None else Path(out).expanduser().resolve()


def execute(
    document: Document,
    out: Path,
    only: Sequence[str],
    report: bool,
    workers: int,
    progress: Progress,
) -> Results:
    if workers < 1:
        raise InputError("the number of workers must be at least 1.")
    with document.located():
        plan = Plan(document)
        warnings = plan.complete()
        selected = plan.selected(only)
        output.refuse_overwriting_inputs(plan, out)
        cache = Cache(out)
        with cache.locked():
            runner = Runner(plan, cache, progress, workers)
            for name in plan.steps:
                if name in selected:
                    runner.run(name)
                else:
                    runner.recall(name)
            content = output.content(runner, warnings)
            output.Folder(out, cache).fill(runner, content, report)
    return Results(content)


def check(document: Document, progress: Progress) -> tuple[dict[str, Any], list[str]]:
    """All that can be known without fitting. Writes nothing.

    Gives what results.json would hold so far, and the steps that wait for a fit's results.
    """
    with document.located():
        plan = Plan(document)
        warnings, waiting = plan.complete(), []
        runner = Runner(plan, None, progress)
        for name, planned in plan.steps.items():
            ready = all(other in runner.outcomes for other in planned.upstream)
            if not isinstance(planned.step, FitStep):
                if ready:
                    runner.run(name)
                else:
                    waiting.append(name)
                continue
            step = runner.bound(name) if ready else planned.step
            assert isinstance(step, FitStep)
            found = list(step.fit.warnings)
            if step.fit.regions_known and all(
                f"samples.{s}" in runner.outcomes for s in planned.reads
            ):
                with at(*step.fit.place):
                    found += step.check(runner, build=ready)
            else:
                waiting.append(name)
            warnings += [f"{name}: {warning}" for warning in dict.fromkeys(found)]
        return output.content(runner, warnings), waiting

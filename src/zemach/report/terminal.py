"""Tables and progress in the terminal. Users' text is printed as it is, never as markup."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from time import perf_counter
from typing import Any

from zemach.core.errors import counted
from zemach.core.progress import Progress
from zemach.io.summary import ColumnSummary
from zemach.report.messages import PROBLEM, notices
from zemach.report.tables import amplitudes, limits, results, selection, studies
from zemach.report.tables.table import TextTable

_MOST_MINIMA, _MOST_ROWS = 8, 30
_QUIET = 30  # seconds between lines of progress in a log


class Bars(Progress):
    """Shows progress as bars in a terminal, or as occasional lines of text in a log."""

    def __init__(self, steps: bool = True) -> None:
        self._steps, self._showing = steps, False

    @contextmanager
    def task(self, label: str, total: int | None) -> Iterator[Callable[[int], None]]:
        if self._showing or not sys.stderr.isatty():
            yield _logged(label, total) if total and not self._showing else lambda _: None
            return
        from rich import console, progress

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
        )
        bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
        self._showing = True
        try:
            with bar:
                task = bar.add_task(label, total=total)
                yield lambda amount: bar.advance(task, amount)
        finally:
            self._showing = False

    def step(self, name: str, outcome: str) -> None:
        if self._steps:
            print(f"{name:<32} {outcome}", flush=True)


def _logged(label: str, total: int) -> Callable[[int], None]:
    """Return a function that prints progress as lines of text, for a job without a terminal.

    It prints percentages only, because a count could be a blinded yield.
    """
    started = told = perf_counter()
    done = 0

    def advance(amount: int) -> None:
        nonlocal done, told
        done += amount
        if (now := perf_counter()) - told > _QUIET and 0 < done < total:
            told, left = now, timedelta(seconds=round((now - started) * (total - done) / done))
            print(f"{label:<32} {done / total:.0%}, about {left} left", flush=True)

    return advance


def _styled(text: str, code: str) -> str:
    """Return the text in this ANSI style, if the output is a terminal and NO_COLOR is not set."""
    return (
        f"\033[{code}m{text}\033[0m"
        if sys.stdout.isatty() and "NO_COLOR" not in os.environ
        else text
    )


def show(table: TextTable) -> None:
    """Print a table. Columns are never cut, as a number with missing digits would look right."""
    print()
    if (table := table.with_errors_named_once().unlabelled()).title:
        print(_styled(table.title, "1"))
    if not table.rows:
        return
    widths = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    rule = ["-" * width for width in widths]
    for row in (table.header, rule, *table.rows):
        cells = [
            cell.ljust(width) if index < table.text else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        print(("  " + "   ".join(cells)).rstrip())
    if table.note:
        print(f"  {table.note}")


def _shortened(table: TextTable, most: int) -> TextTable:
    """Return the first `most` rows and a note of the rest, unless that would save no row."""
    if (more := len(table.rows) - most) < 2:
        return table
    last = ["...", *[""] * (len(table.header) - 2), f"{more} more rows in the report"]
    return table._replace(rows=[*table.rows[:most], last])


def show_toy(row: Mapping[str, Any], truths: Mapping[str, float]) -> None:
    """Print one toy's status, and the true value, fitted value, error and pull of its results."""
    status = "ok" if row["ok"] else f"NOT TRUSTWORTHY. {row['problems']}"
    print(f"Toy {row['toy']}: {row['events']:,} events, NLL {row['nll']:.3f}: {status}")
    keys = ("", ".stat", ".pull")
    rows = [
        [n, f"{truth:.6g}", *(f"{row[n + key]:.6g}" for key in keys)] for n, truth in truths.items()
    ]
    show(TextTable("", ["result", "truth", "fitted", "error", "pull"], rows))


def show_results(content: Mapping[str, Any]) -> None:
    """Print the tables, warnings and problems of a run, given the content of results.json."""
    if blind := results.blind_notice(content):
        print(f"\n{_styled('Blind:', '1;35')} {blind}")
    if content["samples"]:
        show(results.cut_flow(content["samples"]))
    for table in amplitudes.as_written(content) if not content["fits"] else []:
        show(table)
    for name, fit in content["fits"].items():
        status = _styled(results.status(name, fit), "1" if fit["ok"] else "1;31")
        print(f"\n{status}. {results.summary(fit)}")
        own = (*results.of_fit(name, content), *results.solutions(name, content))
        for table in (*own, *studies.tests(fit)):
            show(_shortened(table, _MOST_ROWS))
        if results.restarted(fit):
            show(_shortened(results.minima(fit), _MOST_MINIMA))
    makers = (
        selection.candidates,
        selection.classifiers,
        selection.optimisations,
        studies.comparisons,
        studies.alternatives,
        studies.toys,
        studies.systematics,
        results.measurements,
        limits.intervals,
        limits.limits,
    )
    for table in (table for make in makers for table in make(content)):
        show(table)
    if found := notices(content):
        print()
    for notice in reversed(found):  # What matters most is printed last, where it is seen.
        word, code = ("Problem:", "1;31") if notice.rank == PROBLEM else ("Warning:", "33")
        print(_styled(word, code), notice)


def show_waves(waves: Mapping[str, list[list[str]]]) -> None:
    """Print the waves that each decay allows, given the rows of each model."""
    header = ["state or term", "decay", "LS waves", "helicities"]
    for model, rows in waves.items():
        table = TextTable(f"The allowed waves of {model}", header, rows, text=len(header))
        show(table.without_empty_columns())


def show_columns(label: str, events: int, columns: Mapping[str, ColumnSummary]) -> None:
    """Print each column's type, minimum, maximum and number of values that are not finite."""
    rows = [
        [
            name,
            each.kind if len(each.kind) < 50 else f"{each.kind[:46]}...",
            *([f"{each.low:.6g}", f"{each.high:.6g}"] if each.low <= each.high else ["", ""]),
            f"{each.not_finite or ''}",
        ]
        for name, each in columns.items()
    ]
    header = ["column", "type", "min", "max", "not finite"]
    noun = "bin" if {"content", "x_low", "x_high"} <= columns.keys() else "event"
    show(TextTable(f"{label}: {counted(events, noun)}", header, rows, text=2))
    for problem in (each.problem for each in columns.values() if each.problem):
        print(_styled("Not usable:", "33"), problem)

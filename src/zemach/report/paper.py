"""Tables as LaTeX, Markdown and CSV, and a LaTeX macro for each result."""

import csv as csv_files
import io
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from zemach.parameters.kinds import PERIODIC
from zemach.report import tables
from zemach.report.tables import TextTable, rounded
from zemach.report.typography import is_number, latex, number

_PREAMBLE = r"""% \input this file, then write \result{NAME}. An unknown name is an error.
\makeatletter
\providecommand\zemach@set[3]{\expandafter\def\csname zemach@#1@\detokenize{#2}\endcsname{#3}}
\providecommand\zemach@get[2]{\@ifundefined{zemach@#1@\detokenize{#2}}%
  {\PackageError{zemach}{There is no #1 of \detokenize{#2}}{}}%
  {\mbox{\csname zemach@#1@\detokenize{#2}\endcsname}}}
"""
_MACROS = {
    "result": "",
    "value": "value",
    "stat": "stat",
    "syst": "syst",
    "percent": "percent",
    "degrees": "degrees",
}


def _cell(text: str) -> str:
    """Return a cell as LaTeX, with the two errors of an interval stacked."""
    parts = re.split(r" \+(\S+) −([\d.]+)", text) if is_number(text.split(" × ")[0]) else [text]
    if len(parts) != 4:
        return latex(text)
    value, up, down, rest = parts
    return f"{latex(value)}\\ensuremath{{{{}}^{{+{up}}}_{{-{down}}}}} {latex(rest)}".strip()


def tabular(table: TextTable) -> str:
    """Return a table as a bare LaTeX `tabular`, to \\input in a paper. It needs no package."""
    columns = "l" * table.text + "r" * (len(table.header) - table.text)
    header, *rows = (" & ".join(map(_cell, row)) + r" \\" for row in (table.header, *table.rows))
    lines = [
        f"% {latex(table.title)}",
        f"\\begin{{tabular}}{{{columns}}}",
        r"\hline",
        header,
        r"\hline",
    ]
    return "\n".join([*lines, *rows, r"\hline", r"\end{tabular}", ""])


def markdown(table: TextTable) -> str:
    """Return a table as Markdown, with its title in bold above it."""

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(map(_plain, cells)) + " |"

    rule = "|" + ":--|" * table.text + "--:|" * (len(table.header) - table.text)
    title = [f"**{_plain(table.title)}**", ""] * bool(table.title)
    return "\n".join([*title, line(table.header), rule, *map(line, table.rows), ""])


def _plain(text: str) -> str:
    """Return the text on one line, with Markdown's special characters escaped."""
    return re.sub(r"([\\`*|<>\[\]$&~#!]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))


def _csv(rows: Sequence[Sequence[Any]]) -> str:
    """Return rows as CSV, with a quote before text that a spreadsheet would take for a formula."""

    def safe(cell: Any) -> Any:
        risky = (
            isinstance(cell, str)
            and cell.lstrip()[:1] in tuple("=+-@")
            and not re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", cell)
        )
        return f"'{cell}" if risky else cell

    stream = io.StringIO()
    csv_files.writer(stream, lineterminator="\n").writerows([map(safe, row) for row in rows])
    return stream.getvalue()


def csv(table: TextTable) -> str:
    """Return a table's header and rows as CSV, rounded as they are shown."""
    rows = [
        [c.replace("-", "−", 1) if is_number(c) and " " in c and c[0] == "-" else c for c in row]
        for row in table.rows
    ]
    return _csv([table.header, *rows])


def values(content: Mapping[str, Any]) -> str:
    """Return every result with its errors and interval as CSV, without rounding."""
    masked, rows = content.get("blind", {}).get("results", ()), []
    for name, entry in content["values"].items():
        syst = math.hypot(*entry["syst"].values()) if "syst" in entry else ""
        ends = entry.get("interval", ["", ""])
        rows.append(
            [name, entry["value"], entry.get("stat", ""), syst, *ends, "blind" * (name in masked)]
        )
    return _csv([["name", "value", "stat", "syst", "low", "high", "remark"], *rows])


def macros(content: Mapping[str, Any]) -> str:
    """Return a LaTeX file with macros that print each result, its value and its errors."""
    lines = [
        f"\\providecommand\\result{end}[1]{{\\zemach@get{{{key}}}{{#1}}}}"
        for key, end in _MACROS.items()
    ]
    masked = content.get("blind", {}).get("results", ())
    for name, entry in content["values"].items():
        texts = {"result": rounded(entry), **tables.in_parts(entry)}
        texts |= {"percent": rounded(entry, 100)} if abs(entry["value"]) < 10 else {}
        if entry["kind"] in PERIODIC:
            texts["degrees"] = rounded(entry, 180 / math.pi)
        mark = " (blind)" * (name in masked)
        lines += [
            f"\\zemach@set{{{key}}}{{{name}}}{{{_cell(number(text))}{mark}}}"
            for key, text in texts.items()
        ]
    return _PREAMBLE + "\n".join([*lines, r"\makeatother", ""])

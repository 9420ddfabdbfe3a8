"""The tables of alternatives, toys, systematics and tests, as text."""

import math
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from zemach.parameters.kinds import ANGLES, COMPOSITION, FRACTIONS
from zemach.report.tables.numbers import Rounded, beside, unit_of
from zemach.report.tables.table import TextTable, is_repeat, named, named_row, of_kind, result_table

_UNITS = {"absolute": "", "percent": ", in % of each value", "stat": ", in statistical errors"}


def _number(row: Mapping[str, Any], key: str, form: str) -> str:
    return "" if row.get(key) is None else format(row[key], form)


def _tests(tests: Mapping[str, Any]) -> str:
    return ", ".join(f"{test['chi2']:.0f}/{test['ndf']}" for test in tests.values())


def alternatives(content: Mapping[str, Any]) -> list[TextTable]:
    """Return the tables that compare refits with their nominal fits.

    The single refits of a fit share one table. Each `drop_each` and each `search` has its own.
    """
    grouped = dict[tuple[str, str], list[list[str]]]()
    for name, study in content["alternatives"].items():
        single = [row["label"] for row in study["rows"]] == [name]
        title = (
            f"Alternatives to fit {named(study['fit'])}"
            if single
            else f"{name}: refits of {study['fit']}"
        )
        for row in study["rows"]:
            remarks = ["NOT TRUSTWORTHY"] * (not row["ok"]) + [row.get("decision", "")]
            cells = [
                _number(row, key, form)
                for key, form in (
                    ("delta_nll", "+.2f"),
                    ("delta_dof", "+d"),
                    ("significance", ".1f"),
                    ("delta_aic", "+.1f"),
                    ("delta_bic", "+.1f"),
                )
            ]
            line = [row["label"], *cells, _tests(row["goodness"]), " ".join(remarks).strip()]
            grouped.setdefault((title, study["fit"]), []).append(line)
    header = ["refit", "ΔNLL", "Δ parameters", "significance [σ]", "ΔAIC", "ΔBIC", "χ²/ndf", ""]
    found = []
    for (title, fit), rows in grouped.items():
        if tests := content["fits"].get(fit, {}).get("goodness"):
            rows.insert(0, [fit, "", "", "", "", "", _tests(tests), ""])
        found.append(TextTable(title, header, rows).without_empty_columns())
    return found


def _is_shared(name: str, fit: str, content: Mapping[str, Any]) -> bool:
    """Tell whether a fit or its alternative has no result of this category that is its own."""
    return name not in content["values"] or is_repeat(name, content, fit)


def side_by_side(content: Mapping[str, Any]) -> list[TextTable]:
    """Return tables of each fit's free parameters and fractions, beside its alternatives'."""
    found, values = [], content["values"]
    for fit, record in content["fits"].items():
        others = {
            n: a for n, a in content["alternatives"].items() if a["fit"] == fit and a.get("free")
        }
        free = [
            name.partition(".")[2] for each in (record, *others.values()) for name in each["free"]
        ]
        shares = [
            key.partition(".")[2]
            for key, entry in values.items()
            if key.partition(".")[0] in (fit, *others)
            and entry["kind"] in FRACTIONS
            and "stat" in entry
        ]
        plain = {name: {**entry, "syst": {}, "groups": {}} for name, entry in values.items()}
        rows = [
            named_row(key, [plain.get(f"{n}.{key}") for n in (fit, *others)])
            for key in dict.fromkeys([*free, *shares])
            if not all(_is_shared(f"{n}.{key}", fit, content) for n in (fit, *others))
        ]
        if others:
            title, header = (
                f"Results of {named(fit)} and its alternatives",
                ["result", fit, *others],
            )
            found.append(TextTable(title, header, rows, owner=fit, details=True))
    return found


def toys(content: Mapping[str, Any]) -> list[TextTable]:
    """Return each toy study's table of biases, pulls and coverage, and one of any tests."""
    found, values = [], content["values"]
    for name, study in content["toys"].items():
        keys = ("bias", "pull_mean", "pull_width", "coverage")
        rows = []
        for each in (n for n in study["truths"] if not is_repeat(f"{study['fit']}.{n}", content)):
            bias, *pulls = (values.get(f"{name}.{each}.{key}") for key in keys)
            kind = values.get(f"{study['fit']}.{each}", {}).get("kind", "")
            rows.append([*named_row(each, [bias], kind), *(Rounded(p) if p else "" for p in pulls)])
        title = f"Toys {name}: {study['count']:,} of fit {study['fit']}, {study['failed']:,} failed"
        header = ["result", "bias", "pull mean", "pull width", "within 1σ"]
        found.append(
            TextTable(title, header, rows, f"toys {name}", owner=study["fit"], details=True)
        )
        tabled = {f"{name}.{each}.{key}" for each in study["truths"] for key in keys}
        own = [key for key in values if key.startswith(f"{name}.") and key not in tabled]
        if own:
            rows = [[key.removeprefix(f"{name}."), Rounded(values[key])] for key in own]
            found.append(TextTable(f"Toys {name}: tests", ["result", "value"], rows))
    return found


def _width(grid: Sequence[Sequence[str]]) -> int:
    return sum(3 + max(map(len, column)) for column in zip(*grid, strict=True))


def _budget(
    title: str,
    content: Mapping[str, Any],
    results: Sequence[str],
    sources: Sequence[str],
    unit: str,
    name_of_files: str = "",
) -> TextTable:
    """Return a table of the systematic errors of these results, by source.

    It has a row for each source and a column for each result. It is transposed if it would be wide,
    and is narrower that way.
    """
    entries = {name: content["values"][name] for name in results if name in content["values"]}
    known = content["systematics"]["sources"]

    def partial(name: str, source: str) -> bool:
        return None in known.get(source, {}).get("shifts", {}).get(name, ())

    def cell(name: str, among: Sequence[str]) -> str:
        entry = entries[name]
        own = entry.get("syst", {})
        sizes = [own[source] for source in among if source in own]
        by = {"percent": abs(entry["value"]) / 100, "stat": entry.get("stat", 0)}.get(unit, 1)
        if not sizes or not by:
            return "–"
        size, scale = math.hypot(*sizes), unit_of(entry["kind"])[0]
        absolute = beside(size * scale, math.hypot(*own.values()) * scale)
        mark = " (partial)" * (len(among) == 1 and partial(name, among[0]))
        return (absolute if unit == "absolute" else f"{size / by:.2f}") + mark

    def heading(name: str) -> str:
        return name.split(".", len(prefix))[-1] + unit_of(entries[name]["kind"])[1] * (
            unit == "absolute"
        )

    def largest(source: str) -> float:
        totals = [
            (e["syst"].get(source, 0), math.hypot(*e["syst"].values()))
            for e in entries.values()
            if "syst" in e
        ]
        return max((size / total for size, total in totals if total), default=0)

    found = dict.fromkeys(source for entry in entries.values() for source in entry.get("syst", {}))
    groups = dict[str, list[str]]({"syst": []})
    for source in sources or sorted(found, key=lambda source: -largest(source)):
        groups.setdefault(known.get(source, {}).get("group", "syst"), []).append(source)
    groups = {group: members for group, members in groups.items() if members}
    levels = zip(*(name.split(".")[:-1] for name in entries), strict=False)
    prefix = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
    grid = [["source", *map(heading, entries)]]
    for group, members in groups.items():
        for label, among in (
            *((m, [m]) for m in members),
            ("total" + f" {group}" * (len(groups) > 1), members),
        ):
            flagged = any(v["problems"] for v in known.get(label, {}).get("variations", ()))
            grid.append(
                [
                    label + " (incomplete)" * flagged,
                    *(cell(name, among) for name in entries),
                ]
            )
    turned = [list(column) for column in zip(["result", *grid[0][1:]], *grid[1:], strict=True)]
    grid = grid if _width(grid) < max(100, _width(turned)) else turned
    whole = title + f": {named('.'.join(prefix))}" * bool(prefix) + _UNITS[unit]
    return TextTable(
        whole,
        grid[0],
        grid[1:],
        name_of_files or title,
        note="Each entry is a systematic error.",
        owner=".".join(prefix),
    )


def systematics(content: Mapping[str, Any]) -> list[TextTable]:
    """Return the tables of systematic errors that `report` asks for, or else the default ones."""
    if chosen := content["report"]["systematics"]:
        if any(step.startswith("systematics.") for step in content["provenance"]["not_run"]):
            return []
        return [
            _budget(title, content, each["results"], each.get("sources", ()), each["unit"])
            for title, each in chosen.items()
            if content["values"].keys() & each["results"]
        ]
    values, found = content["values"], []
    if names := [n for n in content["measurements"]["names"] if len(values[n].get("syst", {})) > 1]:
        found.append(
            _budget("Systematic errors of the measurements", content, names, (), "percent")
        )
    for fit, record in content["fits"].items():
        shares = of_kind(values, COMPOSITION, fit)
        names = [
            name
            for name in dict.fromkeys([*record["free"], *shares])
            if "syst" in values.get(name, {}) and not is_repeat(name, content)
        ]
        # Every cascade has an error from its integrals, which by itself needs no table.
        if any(values[name]["syst"].keys() - {f"{fit}.integration"} for name in names):
            table = _budget("Systematic errors", content, names, (), "stat", f"{fit} systematics")
            found.append(table._replace(details=True))
    return found


def published(content: Mapping[str, Any]) -> list[TextTable]:
    """Return tables of results beside published values. Phases are put within π of those."""
    found = []
    for title, table in content["report"]["published"].items():
        rows = []
        for name, theirs in table.items():
            if ours := content["values"].get(name):
                is_phase = ours["kind"] in ANGLES
                turns = round((theirs["value"] - ours["value"]) / math.tau) if is_phase else 0
                near = {**ours, "value": ours["value"] + math.tau * turns}
                # The published error is whatever the user gave, so it gets no name.
                rows.append(
                    [
                        *(row := named_row(name, [near, theirs | {"published": True}]))[:2],
                        str(row[2]),
                    ]
                )
        made = result_table(title, ["result", "here", "published"], rows, table)
        found.append(made._replace(note=f"The results are of {made.owner}." * bool(made.owner)))
    return [table for table in found if table.rows]


def _test_row(label: str, test: Mapping[str, Any]) -> list[str]:
    return [label, f"{test['chi2']:.1f}", str(test["ndf"]), _number(test, "p_value", ".2g")]


def tests(fit: Mapping[str, Any]) -> list[TextTable]:
    """Return the table of a fit's goodness-of-fit tests, with the tests of its learned models."""
    rows = [_test_row(name, test) for name, test in fit.get("goodness", {}).items()]
    if test := fit.get("mixed_sample"):
        rows.append([f"mixed sample ({test['pull']:+.1f}σ)", "", "", f"{test['p_value']:.2g}"])
    rows += [_test_row(f"learned model {m['model']} of {m['of']}", m) for m in fit.get("maps", ())]
    return [TextTable("Tests", ["test", "χ²", "ndf", "p-value"], rows)] if rows else []


def worst_cells(fit: Mapping[str, Any]) -> list[TextTable]:
    """Return a table of the cells with the largest χ², for each test and category of a fit."""
    return [
        TextTable(
            f"The worst cells of {name} {view['category']}".strip(),
            [*view["labels"], "seen", "expected", "χ²"],
            [
                [
                    *(f"{x:.4g}" for x in cell["at"]),
                    f"{cell['seen']:.0f}",
                    f"{cell['expected']:.1f}",
                    f"{cell['chi2']:.1f}",
                ]
                for cell in view["worst"]
            ],
            text=0,
            details=True,
        )
        for name, test in fit.get("goodness", {}).items()
        for view in test["maps"]
    ]


def comparisons(content: Mapping[str, Any]) -> list[TextTable]:
    """Return the table of the χ² tests of all comparisons of samples."""
    rows = [
        _test_row(f"{name}: {' × '.join(map(named, test['labels']))}", test)
        for name, comparison in content["comparisons"].items()
        for test in comparison["tests"]
    ]
    return [TextTable("Comparisons", ["in", "χ²", "ndf", "p-value"], rows)] if rows else []

"""The tables of the main results, of the samples and of each fit."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from zemach.core.errors import counted, listed
from zemach.parameters.kinds import COMPOSITION, FRACTIONS, ResultKind
from zemach.report.tables import amplitudes
from zemach.report.tables.table import (
    TextTable,
    is_repeat,
    named,
    named_row,
    of_kind,
    result_table,
    without_category,
)

_MOST_HEADLINES = 16
#: The numerals by which papers name their solutions.
_NUMERALS = "I II III IV V VI VII VIII IX X XI XII XIII XIV XV XVI XVII XVIII XIX XX"


def listing(
    title: str, names: list[str], content: Mapping[str, Any], name: str = ""
) -> list[TextTable]:
    """Return a list with one table of the named results, or an empty list if none has a value."""
    values = content["values"]
    rows = [named_row(each, [values[each]]) for each in names if each in values]
    table = result_table(title, ["result", "value"], rows, names, name)
    if table.owner:
        table = table._replace(title=f"{title} of {named(table.owner)}")
    return [table] if rows else []


def measurements(content: Mapping[str, Any]) -> list[TextTable]:
    """Return the table of all measurements, in a list that is empty if there are none."""
    return listing("Measurements", content["measurements"]["names"], content)


def headline(content: Mapping[str, Any]) -> list[str]:
    """Return the names of the results that the report shows first.

    They are those in `report.headline`, or else the measurements, or else the fits' main results.
    """
    values = content["values"]
    names = content["report"]["headline"] or content["measurements"]["names"]
    if not names:
        fits = [name for name, fit in content["fits"].items() if "solution" not in fit]
        own = [n for n, each in values.items() if "stat" in each and n.partition(".")[0] in fits]
        own = [name for name in own if not is_repeat(name, content)]
        names = [n for n in own if values[n]["kind"] in (ResultKind.YIELD, ResultKind.CP_ASYMMETRY)]
        names += [name for name in own if values[name]["kind"] == ResultKind.FIT_FRACTION]
        names.sort(key=lambda name: without_category(name, content) != name)
        names = names[:_MOST_HEADLINES] or own[:_MOST_HEADLINES]
    return [name for name in names if name in values]


def cut_flow(samples: Mapping[str, Any]) -> TextTable:
    """Return the table of the number of events in each sample, as read and after each cut."""
    rows = []
    for name, sample in samples.items():
        before = sample["read"]
        rows.append([name, "", f"{before:,}", ""])
        for cut in sample["cutflow"]:
            kept = f"{100 * cut['events'] / before:.1f}%" if before else ""
            rows.append(["", cut["name"], f"{cut['events']:,}", kept])
            before = cut["events"]
        if "sum_of_weights" in sample:
            rows.append(["", "(sum of weights)", f"{sample['sum_of_weights']:,.1f}", ""])
    if len(rows) == len(samples):
        return TextTable("Samples", ["sample", "events"], [row[::2] for row in rows])
    return TextTable("Samples", ["sample", "cut", "events", "kept"], rows, text=2, details=True)


def of_fit(name: str, content: Mapping[str, Any]) -> list[TextTable]:
    """Return a table of a fit's parameters and yields, then those of each amplitude model."""
    values, free = content["values"], content["fits"][name]["free"]
    (tables, covered), rows = amplitudes.of_fit(name, content), []
    for key in (key for key in values if key.startswith(f"{name}.")):
        entry, masked = values[key], key in content.get("blind", {}).get("results", ())
        derived = masked or (
            entry["kind"] in (ResultKind.YIELD, ResultKind.DERIVED, *FRACTIONS) and "stat" in entry
        )
        wanted = key in free or derived or "interval" in entry
        if wanted and key not in covered and not is_repeat(key, content):
            rows.append(named_row(key.removeprefix(f"{name}."), [entry]))
    title, header = f"The parameters of fit {named(name)}", ["result", "value"]
    own = TextTable(title, header, rows, f"{name} results", owner=name, details=True)
    return [own, *tables] if rows else tables


def solution(number: int) -> str:
    """Return the name of a fit's minimum, counted from 1 for the deepest."""
    return f"solution {_NUMERALS.split()[number - 1]}"


def solutions(name: str, content: Mapping[str, Any]) -> list[TextTable]:
    """Return a fit's yields, fractions and asymmetries beside those of its other solutions."""
    values, records = content["values"], {name: {"number": 1, "delta_nll": 0.0}}
    for other, fit in content["fits"].items():
        if fit.get("solution", {}).get("of") == name:
            records[other] = fit["solution"]
    keys = [
        key.removeprefix(f"{name}.")
        for key in of_kind(values, (*COMPOSITION, ResultKind.FRACTION_SUM), name)
        if "stat" in values[key] and without_category(key, content) == key
    ] or [key.removeprefix(f"{name}.") for key in content["fits"][name]["free"]]
    rows = [named_row(key, [values.get(f"{fit}.{key}") for fit in records]) for key in keys]
    rows = [row for row in rows if any(row[1:])]
    rows.append(["ΔNLL", *(f"{each['delta_nll']:.2f}" for each in records.values())])
    header = ["result", *(solution(int(each["number"])) for each in records.values())]
    table = TextTable(f"The solutions of fit {name}", header, rows, f"{name} solutions")
    return [table._replace(owner=name)] if len(records) > 1 else []


def minima(fit: Mapping[str, Any]) -> TextTable:
    """Return the table of the minima that a fit has found, and of the starts that led to each."""
    rows = [
        [
            str(rank),
            f"{each['nll'] - fit['minima'][0]['nll']:.2f}",
            str(each["random_starts"]),
            ", ".join(["given start"] * each["given_start"] + ["mirror"] * each["mirror"]),
        ]
        for rank, each in enumerate(fit["minima"], 1)
    ]
    if fit.get("failed_starts"):
        rows.append(["none", "", str(fit["failed_starts"]), "did not converge"])
    return TextTable("Minima", ["minimum", "ΔNLL", "starts", ""], rows, details=True)


def blind_notice(content: Mapping[str, Any]) -> str:
    """Return the notice of what is blinded and withheld, or "" if the analysis is not blind."""
    if "blind" not in content:
        return ""
    results, withheld = (content["blind"][key] for key in ("results", "withheld"))
    others = counted(len(withheld), "other result") if withheld else "Any other results"
    return (
        f"The values of {listed(results, 6) or 'the blinded results'} are not the true ones. "
        f"{others}, and the counts and plots that could give them away, are withheld."
    )


def status(name: str, fit: Mapping[str, Any]) -> str:
    """Return a fit's heading, which says whether it is trustworthy."""
    own = fit.get("solution")
    which = f", {solution(own['number'])} of {own['of']}" if own else ""
    return f"Fit {name}{which}: {'ok' if fit['ok'] else 'NOT TRUSTWORTHY'}"


def restarted(fit: Mapping[str, Any]) -> bool:
    """Tell whether any random start of a fit has reached a minimum."""
    return any(each["random_starts"] for each in fit["minima"])


def summary(fit: Mapping[str, Any]) -> str:
    """Return one line that gives a fit's events, its number of free parameters and its NLL."""
    parts, each = [], fit["data"]
    if len(each) > 4 and len({data["sample"] for data in each}) == 1:
        totals = {
            k: sum(data[k] for data in each) for k in ("events", "outside_ranges", "outside_plot")
        }
        each = [{"sample": f"{each[0]['sample']} in {len(each)} categories", **totals}]
    uses = Counter(data["sample"] for data in each)
    for data in each:
        sample = data["sample"] + (f" in {data['category']}" if uses[data["sample"]] > 1 else "")
        left = {
            "outside the ranges": data["outside_ranges"],
            "outside the phase space": data["outside_plot"],
        }
        left["excluded"] = data.get("excluded", 0)
        left["of weight zero"] = data.get("zero_weight", 0)
        out = "".join(f" ({n:,} more {where})" for where, n in left.items() if n)
        bins = f" in {data['bins']:,} bins" if "bins" in data else ""
        deviance = f" (deviance {data['deviance']:.3f})" if data.get("deviance") else ""
        parts.append(f"{data['events']:,} events of {sample}{out}{bins}{deviance}")
    nll = "" if fit["nll"] is None else f", NLL {fit['nll']:.3f}"
    if not parts:
        return f"{len(fit['free'])} free parameters" if fit["free"] else "not run"
    return f"{' and '.join(parts)}, {len(fit['free'])} free parameters{nll}"

"""The tables that the terminal and the report both show, as text."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from zemach.core.errors import counted, listed
from zemach.parameters.kinds import ANGLES, FRACTIONS, ResultKind

_MOST_HEADLINES = 16
_IN_PERCENT = (
    *FRACTIONS,
    ResultKind.FRACTION_SUM,
    ResultKind.INTERFERENCE,
    ResultKind.CP_ASYMMETRY,
)
#: The kinds of a term's results that the table of its amplitude shows.
_IN_AMPLITUDE_TABLE = (ResultKind.MAGNITUDE, ResultKind.PHASE, ResultKind.FIT_FRACTION)


class TextTable(NamedTuple):
    """A table whose cells are already formatted as text."""

    title: str
    header: list[str]
    rows: list[list[str]]
    #: The name of its files. By default it is made from the title.
    name: str = ""
    #: How many columns at its left hold words, not numbers.
    text: int = 1

    @property
    def wide(self) -> bool:
        """Whether the table fits on a page only in small type."""
        columns = zip(self.header, *self.rows, strict=False)
        return sum(max(map(len, column)) + 2 for column in columns) > 120

    def without_empty_columns(self) -> "TextTable":
        """Return the table with only the columns that have a cell with some text."""
        kept = [i for i in range(len(self.header)) if any(row[i] for row in self.rows)]
        header, *rows = ([row[i] for i in kept] for row in (self.header, *self.rows))
        return self._replace(header=header, rows=rows)


def _last_digit(error: float) -> int:
    """Return the power of ten of the last digit to show of an error, by the PDG's rule.

    An error that starts with 355 to 949 keeps one digit, and others keep two.
    """
    exponent = math.floor(math.log10(error))
    return exponent - (round(error / 10 ** (exponent - 2)) < 355)


def _first_digit(size: float) -> int:
    return math.floor(math.log10(size))


def _errors(entry: Mapping[str, Any], scale: float) -> list[tuple[str, float, str]]:
    """Return the errors to print, each as the sign before it, its size and the label after it."""
    value, errors = entry["value"] * scale, [(" ± ", entry.get("stat", 0) * scale, "")]
    if "interval" in entry:
        low, high = (end * scale for end in entry["interval"])
        errors = [(" +", high - value, ""), (" −", value - low, "")]
    groups = entry.get("groups") or {"syst": math.hypot(*entry.get("syst", {}).values())}
    if any(groups.values()):
        errors[-1] = (*errors[-1][:2], " (stat)")
        ordered = sorted(groups.items(), key=lambda group: group[0] != "syst")
        errors += [(" ± ", size * scale, f" ({group})") for group, size in ordered]
    return [each for each in errors if each[1] > 0 or each[0] != " ± "]


def _digits(value: float, sizes: list[float]) -> tuple[Callable[[float], str], int]:
    """Return a function that prints numbers beside these errors, and the power of ten it omits."""
    if not (sizes := [size for size in sizes if size > 0]):
        return lambda number: f"{number:.6g}", 0
    last = min(_last_digit(size) for size in sizes if size > 0.05 * max(sizes))
    # A small error beside a large one still shows a digit, within reason.
    last = min(first for first in (last, *map(_first_digit, sizes)) if first >= last - 2)
    power = math.floor(math.log10(max(abs(value), *sizes)))
    power = power if power < -2 or power > 6 else 0
    return (
        lambda number: f"{round(number, -last) / 10**power + 0.0:.{max(power - last, 0)}f}",
        power,
    )


def rounded(entry: Mapping[str, Any], scale: float = 1.0) -> str:
    """Return a result times `scale` as text, rounded by the PDG's rule.

    The text has the value, its statistical error or interval, and each group of systematic errors.
    """
    value, errors = entry["value"] * scale, _errors(entry, scale)
    shown, power = _digits(value, [size for _, size, _ in errors])
    text = shown(value) + "".join(f"{sign}{shown(size)}{kind}" for sign, size, kind in errors)
    return f"({text})e{power}" if power else text


def in_parts(entry: Mapping[str, Any]) -> dict[str, str]:
    """Return a result's value and errors as separate texts, with the digits of `rounded`."""
    shown, power = _digits(entry["value"], [size for _, size, _ in _errors(entry, 1)])
    errors = {"stat": entry.get("stat"), "syst": math.hypot(*entry.get("syst", {}).values())}
    numbers = {"value": entry["value"]} | {key: size for key, size in errors.items() if size}
    return {key: shown(number) + f"e{power}" * bool(power) for key, number in numbers.items()}


def unit_of(kind: str) -> tuple[float, str]:
    """Return the factor that papers print this kind of result with, and the label of that unit."""
    if kind in ANGLES:
        return 180 / math.pi, " [°]"
    return (100, " [%]") if kind in _IN_PERCENT else (1, "")


def named_row(name: str, entries: Sequence[Mapping[str, Any] | None], kind: str = "") -> list[str]:
    """Return a row of a table. Its unit follows from `kind`, or else from the first entry."""
    scale, unit = unit_of(kind or next((entry["kind"] for entry in entries if entry), ""))
    return [name + unit, *(rounded(entry, scale) if entry else "" for entry in entries)]


def of_kind(values: Mapping[str, Any], kinds: Collection[ResultKind], owner: str = "") -> list[str]:
    """Return the names of the results of these kinds, or of those that belong to `owner`."""
    prefix = f"{owner}." if owner else ""
    return [n for n, entry in values.items() if entry["kind"] in kinds and n.startswith(prefix)]


def owner_of(name: str) -> str:
    """Return the name of what a result belongs to: `fit.model.rho` for `fit.model.rho.phase`."""
    return name.rpartition(".")[0]


def beside(size: float, total: float) -> str:
    """Return `size` as text with the decimals that give `total` two digits.

    All errors of one result then have the same number of decimals.
    """
    power = math.floor(math.log10(total)) if total else 0
    if power < -4 or power > 5:
        return f"{size / 10**power:.1f}e{power}"
    return f"{size:.{max(1 - power, 0)}f}"


def listing(
    title: str, names: list[str], values: Mapping[str, Any], name: str = ""
) -> list[TextTable]:
    """Return a list with one table of the named results, or an empty list if none has a value."""
    rows = [named_row(each, [values[each]]) for each in names if each in values]
    return [TextTable(title, ["result", "value"], rows, name)] if rows else []


def measurements(content: Mapping[str, Any]) -> list[TextTable]:
    """Return the table of all measurements, in a list that is empty if there are none."""
    return listing("Measurements", content["measurements"]["names"], content["values"])


def headline(content: Mapping[str, Any]) -> list[str]:
    """Return the names of the results that the report shows first.

    They are those in `report.headline`, or else the measurements, or else the fits' main results.
    """
    values = content["values"]
    names = content["report"]["headline"] or content["measurements"]["names"]
    if not names:
        own = [
            n
            for n, entry in values.items()
            if "stat" in entry and n.partition(".")[0] in content["fits"]
        ]
        names = [n for n in own if values[n]["kind"] in (ResultKind.YIELD, ResultKind.CP_ASYMMETRY)]
        names += [name for name in own if values[name]["kind"] == ResultKind.FIT_FRACTION]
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
    return TextTable("Samples", ["sample", "cut", "events", "kept"], rows, text=2)


def amplitudes(values: Mapping[str, Any]) -> list[str]:
    """Return the names that amplitudes have results under: MODEL or FIT[.CATEGORY].MODEL.

    One that all categories share is named once, without a category.
    """
    sums = of_kind(values, [ResultKind.FRACTION_SUM])

    def is_shared(name: str) -> bool:
        fit, _, *rest = name.split(".")
        return len(rest) == 2 and values.get(".".join([fit, *rest])) == values[name]

    return [owner_of(name) for name in sums if not is_shared(name)]


def _labels(model: str, values: Mapping[str, Any], kind: ResultKind) -> list[str]:
    """Return the labels in a model that have a result of this kind, without the model's name."""
    return [owner_of(name).removeprefix(f"{model}.") for name in of_kind(values, [kind], model)]


def terms_of(model: str, values: Mapping[str, Any]) -> list[str]:
    """Return the labels of what interferes in a model: its groups, and the terms outside those."""
    pairs = {t for pair in _labels(model, values, ResultKind.INTERFERENCE) for t in pair.split(".")}
    return [t for t in _labels(model, values, ResultKind.FIT_FRACTION) if t in pairs or not pairs]


def _coefficients(model: str, values: Mapping[str, Any]) -> list[str]:
    """Return what has a magnitude and a phase: terms, and the couplings of a K-matrix."""
    return _labels(model, values, ResultKind.MAGNITUDE)


def fractions(model: str, values: Mapping[str, Any], title: str) -> TextTable:
    """Return the table of a model's fit fractions, magnitudes and phases.

    The waves that interfere come first, then their sum, then the terms or couplings within them.
    """
    waves, coefficients = terms_of(model, values), _coefficients(model, values)
    violating = any(f"{model}.{wave}.a_cp" in values for wave in waves)
    spread = any(f"{model}.{wave}.fraction_spread" in values for wave in waves)

    def row(label: str, share: str) -> list[str]:
        cells = [label, _percent(values[share]) if share in values else ""]
        if violating:
            key = f"{model}.a_cp" if label == "sum" else f"{model}.{label}.a_cp"
            cells.append(_percent(values[key]) if key in values else "")
        if spread:
            cells.append(
                f"{100 * values[f'{share}_spread']['value']:.2g}"
                if f"{share}_spread" in values
                else ""
            )
        for key, scale in (("magnitude", 1), ("phase", 180 / math.pi)) if coefficients else ():
            cells.append(
                rounded(values[f"{model}.{label}.{key}"], scale) if label in coefficients else ""
            )
        return cells

    rows = [row(label, f"{model}.{label}.fraction") for label in waves]
    rows.append(row("sum", f"{model}.fraction_sum"))
    rows += [
        row(label, f"{model}.{label}.fraction") for label in coefficients if label not in waves
    ]
    header = [
        "term",
        "fraction [%]",
        *["A_CP [%]"] * violating,
        *["by draws"] * spread,
        *["magnitude", "phase [°]"] * bool(coefficients),
    ]
    return TextTable(title, header, rows)


def _percent(entry: Mapping[str, Any]) -> str:
    """Return a result as text in percent, without its errors if the statistical one is tiny.

    An error below that of the integrals, as on the sum of orthogonal waves, has no meaning.
    """
    return rounded(entry, 100) if entry.get("stat", 0) > 1e-7 else f"{100 * entry['value']:.3f}"


def interference(model: str, values: Mapping[str, Any], title: str) -> TextTable:
    """Return a model's interference fractions in percent, with fit fractions on the diagonal."""
    terms = terms_of(model, values)

    def cell(a: str, b: str) -> str:
        entry = values.get(f"{model}.{a}.fraction" if a == b else f"{model}.{a}.{b}.interference")
        return "" if entry is None else f"{round(100 * entry['value'], 2) + 0.0:.2f}"

    return TextTable(title, ["", *terms], [[a, *(cell(a, b) for b in terms)] for a in terms])


def of_fit(name: str, content: Mapping[str, Any]) -> list[TextTable]:
    """Return a table of a fit's parameters and yields, then one for each amplitude model."""
    values, free = content["values"], content["fits"][name]["free"]
    models = [model for model in amplitudes(values) if model.startswith(f"{name}.")]
    in_terms = {
        f"{m}.{t}" for m in models for t in (*terms_of(m, values), *_coefficients(m, values))
    }
    categories = {data["category"] for data in content["fits"][name]["data"]}
    shared = {
        f"{name}.{each.split('.', 2)[2]}" for each in in_terms if each.split(".")[1] in categories
    }
    rows = []
    for key, entry in values.items():
        tabled = owner_of(key) in in_terms | shared and entry["kind"] in _IN_AMPLITUDE_TABLE
        masked = key in content.get("blind", {}).get("results", ())
        derived = masked or (entry["kind"] in (ResultKind.YIELD, *FRACTIONS) and "stat" in entry)
        label, _, rest = key.removeprefix(f"{name}.").partition(".")
        repeated = label in categories and values.get(f"{name}.{rest}") == entry
        if (
            key.startswith(f"{name}.")
            and not (tabled or repeated)
            and (key in free or derived or "interval" in entry)
        ):
            rows.append(named_row(key.removeprefix(f"{name}."), [entry]))
    tables = [TextTable("", ["result", "value"], rows, f"{name} results")] if rows else []
    return tables + [
        fractions(m, values, m.removeprefix(f"{name}."))._replace(name=m) for m in models
    ]


def as_written(content: Mapping[str, Any]) -> list[TextTable]:
    """Return a table of fit fractions for each amplitude model with the values in the file."""
    models = [model for model in amplitudes(content["values"]) if "." not in model]
    return [fractions(model, content["values"], f"Model {model}, as written") for model in models]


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
    return TextTable("Minima", ["minimum", "ΔNLL", "starts", ""], rows)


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
    for data in each:
        left = {
            "outside the ranges": data["outside_ranges"],
            "outside the plot": data["outside_plot"],
        }
        left["excluded"] = data.get("excluded", 0)
        left["of weight zero"] = data.get("zero_weight", 0)
        out = "".join(f" ({n:,} more {where})" for where, n in left.items() if n)
        bins = f" in {data['bins']:,} bins" if "bins" in data else ""
        deviance = f" (deviance {data['deviance']:.3f})" if data.get("deviance") else ""
        parts.append(f"{data['events']:,} events of {data['sample']}{out}{bins}{deviance}")
    nll = "" if fit["nll"] is None else f", NLL {fit['nll']:.3f}"
    if not parts:
        return f"{len(fit['free'])} free parameters" if fit["free"] else "not run"
    return f"{' and '.join(parts)}, {len(fit['free'])} free parameters{nll}"

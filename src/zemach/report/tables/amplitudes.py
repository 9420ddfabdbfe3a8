"""The tables of amplitude models: fit fractions, coefficients, interference and waves."""

import math
from collections.abc import Mapping
from typing import Any

from zemach.parameters.kinds import ResultKind
from zemach.report.tables.numbers import Rounded, unit_of
from zemach.report.tables.table import (
    TextTable,
    categories_of,
    is_repeat,
    named,
    of_kind,
    owner_of,
    without_category,
)

_SHARED = "What all categories share is listed once, in the table without a category."
#: The results of each knot of a model-independent wave, with their headings.
_OF_KNOT = {
    **{f"values.{{}}.{key}": key for key in ("magnitude", "phase")},
    **{"values.{}.real": "real part", "values.{}.imag": "imaginary part"},
    **{f"values.{{}}.delta_{k}": f"delta_{k}" for k in ("magnitude", "phase", "real", "imag")},
    **{"magnitudes.{}": "magnitude", "phases.{}": "phase"},
}


def models_of(fit: str, content: Mapping[str, Any]) -> list[str]:
    """Return the names that a fit's amplitudes have results under: FIT[.CATEGORY].MODEL.

    Each name with a category comes after the same one without, which has what they share.
    """
    sums = list(map(owner_of, of_kind(content["values"], [ResultKind.FRACTION_SUM], fit)))
    return list(dict.fromkeys([*(without_category(name, content) for name in sums), *sums]))


def _labels(model: str, content: Mapping[str, Any], kind: ResultKind) -> list[str]:
    """Return the labels in a model that have a result of this kind, without the model's name."""
    found = [
        owner_of(n).removeprefix(f"{model}.") for n in of_kind(content["values"], [kind], model)
    ]
    # A category that is called like the model has its own results under the same start.
    fit, _, name = model.partition(".")
    twin = name in categories_of(fit, content)
    return [label for label in found if not (twin and label.partition(".")[0] == name)]


def _interfering(model: str, content: Mapping[str, Any]) -> list[str]:
    """Return the labels of what interferes in a model: its groups, and the terms outside those."""
    pairs = {
        t for pair in _labels(model, content, ResultKind.INTERFERENCE) for t in pair.split(".")
    }
    labels = _labels(model, content, ResultKind.FIT_FRACTION)
    return [t for t in labels if t in pairs or not (pairs or "." in t)]


def _place(model: str, content: Mapping[str, Any]) -> str:
    """Return the words of a title that say which model, fit and category a table is for."""
    fit, *category, name = model.split(".")
    if without_category(model, content) == model:
        category = []
    return f"{named(name)} in fit {named(fit)}" + "".join(f", {named(c)}" for c in category)


class _ResultCells:
    """Makes the cells of results, and notes which results the tables cover."""

    def __init__(self, content: Mapping[str, Any]) -> None:
        self._content, self.covered = content, set[str]()

    def __call__(self, name: str, scale: float = 1.0) -> str:
        """Return a result as a cell. It is empty if there is none, or the categories share it."""
        self.covered.add(name)
        entry = self._content["values"].get(name)
        if entry is None or is_repeat(name, self._content):
            return ""
        # An error below that of the integrals, as on the sum of orthogonal waves, has no meaning.
        if scale == 100 and entry.get("stat", 0) <= 1e-7:
            return f"{100 * entry['value']:.3f}"
        return Rounded(entry, scale)


def _fractions(model: str, content: Mapping[str, Any], title: str, cell: _ResultCells) -> TextTable:
    """Return the table of a model's fit fractions, and of the coefficients not yet covered.

    The waves that interfere come first, then their sum, then the terms or couplings within them.
    """
    values = content["values"]
    waves = _interfering(model, content)
    coefficients = [
        label
        for label in _labels(model, content, ResultKind.MAGNITUDE)
        if f"{model}.{label}.magnitude" not in cell.covered
    ]

    def row(label: str, share: str, owner: str) -> list[str]:
        spread = values.get(f"{share}_spread") if not is_repeat(share, content) else None
        own = label in coefficients
        return [
            *(label, cell(share, 100), cell(f"{owner}.a_cp", 100)),
            f"{100 * spread['value']:.2g}" if spread else "",
            cell(f"{owner}.magnitude") if own else "",
            cell(f"{owner}.phase", 180 / math.pi) if own else "",
        ]

    rows = [row(label, f"{model}.{label}.fraction", f"{model}.{label}") for label in waves]
    rows.append(row("sum", f"{model}.fraction_sum", model))
    rows += [
        row(n, f"{model}.{n}.fraction", f"{model}.{n}") for n in coefficients if n not in waves
    ]
    header = ["term", "fraction [%]", "A_CP [%]", "by draws", "magnitude", "phase [°]"]
    notes = ["The asymmetry beside the sum is that of the whole amplitude."] * (
        f"{model}.a_cp" in values
    )
    owners = {n.partition(".")[0] for n in coefficients if f"{model}.{n}.fraction" in values}
    if any(f"{model}.{owner}.fraction" not in values for owner in owners):
        notes.append("The fraction of a state's coupling is of the terms that have that state.")
    notes += [_SHARED] * any(is_repeat(f"{model}.{n}.phase", content) for n in coefficients)
    rows = [each for each in rows if any(each[1:])]
    return TextTable(
        title, header, rows, model, note=" ".join(notes), owner=model
    ).without_empty_columns()


def _coefficients(model: str, content: Mapping[str, Any], cell: _ResultCells) -> TextTable:
    """Return the table of the Cartesian parts and the deltas of coefficients, where they float."""
    free = set(content["fits"][model.partition(".")[0]]["free"]) - cell.covered
    terms = [
        label
        for label in _labels(model, content, ResultKind.MAGNITUDE)
        if f"{model}.{label}.real" not in cell.covered
    ]
    units = {
        key: unit_of(ResultKind.PHASE if key == "delta_phase" else ResultKind.VALUE)
        for key in ("real", "imag", "delta_real", "delta_imag", "delta_magnitude", "delta_phase")
        if any(f"{model}.{label}.{key}" in free for label in terms)
    }
    rows = [[n, *(cell(f"{model}.{n}.{key}", units[key][0]) for key in units)] for n in terms]
    header = ["term", *(key + unit for key, (_, unit) in units.items())]
    title, rows = f"The coefficients of {_place(model, content)}", [r for r in rows if any(r[1:])]
    return TextTable(title, header, rows, f"{model} coefficients", owner=model)


def _waves(model: str, content: Mapping[str, Any], cell: _ResultCells) -> list[TextTable]:
    """Return a table of each model-independent wave of a model, with a row for each knot."""
    fit, values, found = model.partition(".")[0], content["values"], []
    curves = {
        name.rpartition(".")[2]: curve
        for name, curve in content["fits"][fit].get("waves", {}).items()
        if model in (own := owner_of(f"{fit}.{name}"), without_category(own, content))
    }
    for label, curve in curves.items():
        masses = curve["knots"][0]
        units = {
            key: unit_of(ResultKind.PHASE if heading.endswith("phase") else ResultKind.VALUE)
            for key, heading in _OF_KNOT.items()
            if any(f"{model}.{label}.{key.format(n + 1)}" in values for n in range(len(masses)))
        }
        rows = [
            [f"{mass:.4f}", *(cell(f"{model}.{label}.{k.format(n)}", units[k][0]) for k in units)]
            for n, mass in enumerate(masses, 1)
        ]
        header = [
            "mass of the knot [GeV]",
            *(_OF_KNOT[key] + unit for key, (_, unit) in units.items()),
        ]
        title = f"The wave {named(label)} of {_place(model, content)}"
        note = "" if curve["smooth"] else "Each mass is the centre of a bin."
        if rows := [each for each in rows if any(each[1:])]:
            table = TextTable(title, header, rows, f"{model} {label} knots", 0, note)
            found.append(table.without_empty_columns())
    return found


def of_fit(fit: str, content: Mapping[str, Any]) -> tuple[list[TextTable], set[str]]:
    """Return the tables of a fit's amplitudes and waves, and the names of the results in them."""
    found, cell = [], _ResultCells(content)
    for model in models_of(fit, content):
        waves, title = _waves(model, content, cell), f"The terms of {_place(model, content)}"
        found += [
            _fractions(model, content, title, cell),
            _coefficients(model, content, cell),
            *waves,
        ]
    return [table for table in found if table.rows], cell.covered


def as_written(content: Mapping[str, Any]) -> list[TextTable]:
    """Return a table of fit fractions for each amplitude model with the values in the file."""
    models = map(owner_of, of_kind(content["values"], [ResultKind.FRACTION_SUM]))
    return [
        _fractions(model, content, f"Model {model}, as written", _ResultCells(content))._replace(
            name=""
        )
        for model in models
        if "." not in model
    ]


def interference(fit: str, content: Mapping[str, Any]) -> list[TextTable]:
    """Return the interference fractions of each of a fit's amplitudes, as a matrix in percent."""
    values, found = content["values"], []

    def cell(model: str, a: str, b: str) -> str:
        entry = values.get(f"{model}.{a}.fraction" if a == b else f"{model}.{a}.{b}.interference")
        return "" if entry is None else f"{round(100 * entry['value'], 2) + 0.0:.2f}"

    for model in models_of(fit, content):
        terms = _interfering(model, content)
        if terms and not is_repeat(f"{model}.fraction_sum", content):
            title = f"The interference fractions of {_place(model, content)}, in %"
            rows = [[a, *(cell(model, a, b) for b in terms)] for a in terms]
            note = "The fit fractions are on the diagonal."
            table = TextTable(title, ["", *terms], rows, f"{model} interference", note=note)
            found.append(table._replace(owner=model, details=True))
    return found

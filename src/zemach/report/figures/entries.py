"""Which figures each part of an analysis gets, with their names and captions."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from zemach.report.figures import projections as histograms
from zemach.report.figures import studies
from zemach.report.figures import waves as wave_figures
from zemach.report.figures.frame import Figure
from zemach.report.tables.numbers import unit_of
from zemach.report.tables.table import is_repeat, named, without_category

_MOST_SOURCES, _MOST_RANKINGS = 12, 8


@dataclass
class FigureEntry:
    """A figure that is still to be drawn. All are drawn together, so workers can share them."""

    name: str  # Its files are named after this.
    caption: str  # It may have names from `named`.
    figure: Callable[..., Figure]
    #: The keyword arguments of `figure`, which hold all the numbers that it draws.
    numbers: dict[str, Any]
    #: The PNG image as a data URL and its width in inches, once the figure is drawn.
    address: str = ""
    width: float = 0


def _quality(each: Mapping[str, Any]) -> str:
    """Return the sentence of a caption that gives the χ²."""
    if "ndf" in each:
        return f"χ² = {each['chi2']:.1f} for {each['ndf']} degrees of freedom."
    return f"χ² = {each['chi2']:.1f} in {each['bins']} bins."


def _plane(
    name: str,
    caption: str,
    view: Mapping[str, Any],
    key: str,
    label: str = "Events",
    category: str = "",
) -> FigureEntry:
    """Return the entry for a figure in colours of the numbers that the view has under `key`."""
    edges = "fine_edges" if key.startswith("fine") else "edges"
    own = ("labels", "outline", "log", "span", "columns", "of", "conjugate", key, edges)
    numbers = {"view": {k: view[k] for k in own if k in view}, "key": key, "label": label}
    return FigureEntry(name, caption, histograms.plane, numbers | {"category": category})


def category_of(view: Mapping[str, Any]) -> str:
    """Return the words by which a figure names the category that it shows, if there is one."""
    if "charges" in view:
        return " against ".join(map(named, view["charges"]))
    return named(view["category"]) if view["category"] else ""


def _selection(view: Mapping[str, Any]) -> str:
    """Return the sentence of a caption that gives the ranges of the other variables."""
    ranges = [f"{name} in {each}" for name, each in view.get("selection", {}).items()]
    text = re.sub(r"\[(\[[^\[\]]*\])\]", r"\1", " and ".join(ranges).replace("'", ""))
    return f" It has the events with {text}." if ranges else ""


def projections(fit: str, view: Mapping[str, Any], labels: Collection[str]) -> list[FigureEntry]:
    """Return the figures of one category of a fit: its projections, then those in two variables."""
    category, stem, pictures = category_of(view), f"{fit} {view['category']}", []
    where = f" ({category})" if category else ""
    for each in view["projections"]:
        variable = named(each["column"] if each["column"] in labels else each["label"])
        title = f"The {'asymmetry in' if 'charges' in view else 'projection on'} {variable}"
        title = f"{each['title']} {variable}" if "title" in each else title
        title += f", Legendre moment {each['order']}" if "order" in each else ""
        title += ", with all charges reversed" * each["conjugate"]
        caption = f"{title}{where}.{_selection(each)} {_quality(each)}"
        if len(each.get("terms", ())) > histograms.MOST_TERMS and "overlays" not in each:
            caption += f" Only the {histograms.MOST_TERMS} largest terms are drawn."
        name, numbers = (
            f"{stem} {each['variable']} {each.get('order', '')}",
            {"view": each, "category": category},
        )
        pictures.append(FigureEntry(name, caption, histograms.projection, numbers))
    for plane in view["planes"]:
        across = " against ".join(map(named, plane["labels"][::-1]))
        what = ("the Dalitz plot" if plane["variable"] == "dalitz" else across) + where
        kinds = [("pulls", "pulls", f"The pulls in {what}. {_quality(plane)}")]
        if "fine_data" in plane:
            # Both figures have one colour scale. A logarithmic one starts at 0.1 events or lower.
            top = float(np.nanmax(np.array([plane["fine_data"], plane["fine_expected"]], float)))
            top = top if top > 0 else 1
            scale = " The colours follow the root of the count." * (not plane.get("log"))
            plane = {**plane, "span": (min(0.1, top / 100), top)}
            kinds[:0] = [
                ("data", "fine_data", f"The data in {what}.{scale}"),
                ("fit", "fine_expected", f"What the fit expects in {what}.{scale}"),
            ]
        pictures += [
            _plane(f"{stem} {plane['variable']} {end}", caption, plane, key, category=category)
            for end, key, caption in kinds
        ]
    return pictures


def tests(
    name: str, fit: Mapping[str, Any], closures: Sequence[Mapping[str, Any]]
) -> list[FigureEntry]:
    """Return the pulls of a fit's tests, and its learned models beside held-out events."""
    pictures = [
        _plane(
            f"{name} {view['category']} test {label}",
            f"The pulls of test {label} {view['category']}".strip() + f". {_quality(test)}",
            view,
            "pulls",
            category=category_of(view),
        )
        for label, test in fit.get("goodness", {}).items()
        for view in test["maps"]
    ]
    for each in closures:
        stem, title = (
            f"map {each['model']} {each['of']}",
            f"The learned model {each['model']} against the held-out events of {each['of']}.",
        )
        if "pulls" in each:
            pictures.append(_plane(stem, f"{title} {_quality(each)}", each, "pulls"))
        for label, view in zip(each["labels"], each["projections"], strict=True):
            numbers = {"view": view | {"label": label}, "names": ("Held out", "Model")}
            pictures.append(FigureEntry(f"{stem} {label}", title, histograms.projection, numbers))
    return pictures


def correlations(name: str, fit: Mapping[str, Any]) -> list[FigureEntry]:
    """Return the figure of a fit's correlation matrix, if it has one of two or more parameters."""
    if fit["covariance"] is None or len(fit["free"]) < 2:
        return []
    covariance = np.array(fit["covariance"], dtype=float)
    errors = np.sqrt(covariance.diagonal())
    matrix = np.nan_to_num(covariance / np.outer(errors, errors))
    numbers = {
        "names": [n.partition(".")[2] for n in fit["free"]],
        "matrix": matrix.tolist(),
        "owner": name,
    }
    return [
        FigureEntry(
            f"{name} correlations", "The statistical correlations.", studies.correlations, numbers
        )
    ]


def waves(name: str, content: Mapping[str, Any]) -> list[FigureEntry]:
    """Return an Argand diagram, and a figure of magnitude and phase, for each of a fit's waves.

    A wave that the categories share is drawn once.
    """
    kinds = (
        (
            "argand",
            "The wave {}, with its 1σ band. The numbers are masses in GeV.",
            wave_figures.argand,
        ),
        (
            "motion",
            "The magnitude and the phase of {}, with their 1σ errors.",
            wave_figures.wave_motion,
        ),
    )
    same = dict[str, dict[str, Any]]()
    for label, wave in content["fits"][name].get("waves", {}).items():
        bare = without_category(f"{name}.{label}", content).partition(".")[2]
        same.setdefault(bare, {})[label] = wave
    found = []
    for bare, by_label in same.items():
        first, *others = by_label.values()
        shared = all(each["knots"] == first["knots"] for each in others)
        for label, wave in list(by_label.items())[: 1 if shared else None]:
            category = "" if shared else named(label.partition(".")[0])
            found += [
                FigureEntry(
                    f"{name} {label} {kind}",
                    caption.format(named(bare)),
                    figure,
                    {"wave": wave, "category": category},
                )
                for kind, caption, figure in kinds
            ]
    return found


def comparison(
    name: str, record: Mapping[str, Any], views: Sequence[Mapping[str, Any]]
) -> list[FigureEntry]:
    """Return the figures that compare two samples, or their ratio with an efficiency model."""
    (first, second), ratio, pictures = record["samples"], record["efficiency"], []
    names = (f"{first} / {second}", " × ".join(ratio)) if ratio else (first, second)
    against = " against ".join(map(named, names))
    for view in views:
        stem = f"{name} {' '.join(view['labels'])}"
        title = f"{name}: {against}. {_quality(view)}"
        if len(view["labels"]) == 1:
            flat = {
                **view,
                "edges": view["edges"][0],
                "label": view["labels"][0],
                "height": "Ratio" * bool(ratio),
            }
            pictures.append(
                FigureEntry(stem, title, histograms.projection, {"view": flat, "names": names})
            )
            continue
        for key, label in zip(("data", "expected"), names, strict=True):
            pictures.append(
                _plane(
                    f"{stem} {label}",
                    f"{name}: {named(label)}.",
                    view,
                    key,
                    "Ratio" if ratio else "Events",
                    named(label),
                )
            )
        pictures.append(_plane(f"{stem} pulls", title, view, "pulls", category=against))
    return pictures


def toys(name: str, content: Mapping[str, Any], table: Mapping[str, Any]) -> list[FigureEntry]:
    """Return the figures of a toy study: its pulls, and the distributions of test statistics."""
    study, ok = content["toys"][name], np.array(table["ok"])
    fit, values, pictures = study["fit"], content["values"], []
    names = [
        n for n in study["truths"] if f"{n}.pull" in table and not is_repeat(f"{fit}.{n}", content)
    ]
    most = studies.PULL_COLUMNS * studies.PULL_ROWS
    for page, start in enumerate(range(0, len(names), most), 1):
        pulls = {n: np.array(table[f"{n}.pull"], float)[ok] for n in names[start : start + most]}
        numbers = {
            "by_name": {n: each[np.isfinite(each)].tolist() for n, each in pulls.items()},
            "summaries": {
                n: {
                    k: values[key]
                    for k in ("mean", "width")
                    if (key := f"{name}.{n}.pull_{k}") in values
                }
                for n in pulls
            },
            "owner": fit,
        }
        stem, caption = (
            f"{name} pulls {page if start else ''}",
            f"The pulls of {name}, with a unit Gaussian.",
        )
        pictures.append(FigureEntry(stem, caption, studies.pulls, numbers))
    known = content["fits"][study["fit"]].get("goodness", {})
    seen = {f"{test}.chi2": each["chi2"] for test, each in known.items()} | {
        "gain": study.get("gain")
    }
    for key in (key for key in seen if key in table):
        label = "Gain in NLL" if key == "gain" else f"χ² of {key.removesuffix('.chi2')}"
        own = {
            "values": [x for x in table[key] if np.isfinite(x)],
            "observed": seen[key],
            "label": label,
        }
        pictures.append(
            FigureEntry(
                f"{name} {key}",
                f"{label} in the toys of {name}, and in the data.",
                studies.statistic,
                own,
            )
        )
    return pictures


def scans(
    profiles: Mapping[str, Any], values: Mapping[str, Any], fit: str = ""
) -> list[FigureEntry]:
    """Return a figure of ΔNLL for each scan of a profile likelihood, in the units of the tables."""
    found = []
    for name, scan in profiles.items():
        scale, unit = unit_of(values.get(name, {}).get("kind", ""))
        numbers = {
            "x": np.multiply(np.array(scan["values"], float), scale).tolist(),
            "y": scan["delta_nll"],
            "labels": (name.removeprefix(f"{fit}.") + unit, "ΔNLL"),
            "levels": (0, 0.5, 2),
            "owner": fit,
        }
        caption = f"The profile likelihood of {named(name)}. The dashed lines are at 1σ and 2σ."
        found.append(FigureEntry(f"scan {name}", caption, studies.curve, numbers))
    return found


def classifier(name: str, drawn: Mapping[str, Any]) -> list[FigureEntry]:
    """Return the figures of a classifier's ROC curve, and of the distributions of its scores."""
    roc = {
        "x": drawn["roc"]["signal"],
        "y": [1 - kept for kept in drawn["roc"]["background"]],
        "labels": ("Signal efficiency", "Background rejection"),
    }
    caption = f"The scores of one fold of {name}, for the events that it saw and for the others."
    return [
        FigureEntry(
            f"{name} roc", f"The ROC curve of {name}, from held-out events.", studies.curve, roc
        ),
        FigureEntry(
            f"{name} scores", caption, studies.scores, {"shapes": drawn["shapes"], "name": name}
        ),
    ]


def optimisation(name: str, record: Mapping[str, Any]) -> list[FigureEntry]:
    """Return a curve of the figure of merit along each optimised cut."""
    merit = "S / √(S + B)" if record["figure"] == "significance" else "Punzi's figure"
    return [
        FigureEntry(
            f"{name} {label}",
            f"{name}: along the cut {label}, with the others at their best.",
            studies.curve,
            {
                "x": scan["values"],
                "y": scan["figure"],
                "labels": (f"{named(scan['column'])} {scan['side']}", merit),
            },
        )
        for label, scan in record["scans"].items()
    ]


def rankings(content: Mapping[str, Any], names: Sequence[str]) -> list[FigureEntry]:
    """Return a chart of the largest systematic errors, for the first results that have several."""
    pictures = []
    for name in names:
        entry = content["values"][name]
        sizes = sorted(
            ((k, x) for k, x in entry.get("syst", {}).items() if x), key=lambda each: -each[1]
        )
        if len(sizes) > 1:
            scale, unit = unit_of(entry["kind"])
            numbers = {
                "name": name + unit,
                "sizes": {source: scale * size for source, size in sizes[:_MOST_SOURCES]},
                "stat": scale * entry.get("stat", 0),
            }
            caption = f"The largest systematic errors of {named(name)}."
            pictures.append(FigureEntry(f"ranking {name}", caption, studies.ranking, numbers))
    return pictures[:_MOST_RANKINGS]

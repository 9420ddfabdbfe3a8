"""Which figures each part of an analysis gets, with their names and captions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from zemach.report import figures
from zemach.report.style import Style

_MOST_SOURCES, _MOST_RANKINGS = 12, 8


@dataclass
class FigureEntry:
    """A figure that is still to be drawn. All are drawn together, so workers can share them."""

    name: str  # Its files are named after this.
    caption: str
    figure: Callable[..., figures.Figure]
    #: The keyword arguments of `figure`, which hold all the numbers that it draws.
    numbers: dict[str, Any]
    wide: bool = False
    #: The PNG image as a data URL, once the figure is drawn.
    address: str = ""


def _quality(each: Mapping[str, Any]) -> str:
    """Return the sentence of a caption that gives the χ²."""
    if "ndf" in each:
        return f"χ² = {each['chi2']:.1f} for {each['ndf']} degrees of freedom."
    return f"χ² = {each['chi2']:.1f} in {each['bins']} bins."


def _map(
    name: str, caption: str, view: Mapping[str, Any], key: str, label: str = "Events"
) -> FigureEntry:
    """Return the entry for a map of the numbers that the view has under `key`."""
    edges = "fine_edges" if key.startswith("fine") else "edges"
    own = ("labels", "outline", "log", "span", key, edges)
    numbers = {"view": {k: view[k] for k in own if k in view}, "key": key, "label": label}
    return FigureEntry(name, caption, figures.plane, numbers)


def projections(fit: str, view: Mapping[str, Any], style: Style) -> list[FigureEntry]:
    """Return the figures of one category of a fit: its maps, then its projections."""
    prefix, stem = f"{view['category']}: " if view["category"] else "", f"{fit} {view['category']}"
    pictures = []
    for plane in view["planes"]:
        name = f"{stem} {plane['variable']}"
        what = "The Dalitz plot" if plane["variable"] == "dalitz" else f"Map {plane['variable']}"
        if "fine_data" in plane:
            # Both maps have one colour scale. A logarithmic one starts at 0.1 events or lower.
            both = np.array([plane["fine_data"], plane["fine_expected"]], dtype=float)
            top = float(np.nanmax(both))
            plane = {**plane, "span": (min(0.1, top / 100), top)}
            pictures.append(
                _map(f"{name} data", f"{prefix}{what} of the data.", plane, "fine_data")
            )
            pictures.append(
                _map(f"{name} fit", f"{prefix}What the fit expects.", plane, "fine_expected")
            )
        pictures.append(
            _map(f"{name} pulls", f"{prefix}The pulls. {_quality(plane)}", plane, "pulls")
        )
    for each in view["projections"]:
        label, own = style.label(each["label"]), each["variable"] != each["label"]
        title = f"{label}, plot '{each['variable']}'" if own and "[" not in each["label"] else label
        title += f", Legendre moment {each['order']}" if "order" in each else ""
        name = f"{stem} {each['variable']} {each.get('order', '')}"
        pictures.append(
            FigureEntry(
                name, f"{prefix}{title}. {_quality(each)}", figures.projection, {"view": each}
            )
        )
    return pictures


def tests(
    name: str, fit: Mapping[str, Any], closures: Sequence[Mapping[str, Any]]
) -> list[FigureEntry]:
    """Return the pulls of a fit's tests, and figures of its maps against held-out events."""
    pictures = [
        _map(
            f"{name} {view['category']} test {label}",
            f"The pulls of test {label} {view['category']}".strip() + f". {_quality(test)}",
            view,
            "pulls",
        )
        for label, test in fit.get("goodness", {}).items()
        for view in test["maps"]
    ]
    for each in closures:
        stem, title = (
            f"map {each['model']} {each['of']}",
            f"Map {each['model']} against the held-out events of {each['of']}.",
        )
        pictures.append(_map(stem, f"{title} {_quality(each)}", each, "pulls"))
        for label, view in zip(each["labels"], each["projections"], strict=True):
            numbers = {"view": view | {"label": label}, "names": ("Held out", "Map")}
            pictures.append(FigureEntry(f"{stem} {label}", title, figures.projection, numbers))
    return pictures


def correlations(name: str, fit: Mapping[str, Any]) -> list[FigureEntry]:
    """Return the figure of a fit's correlation matrix, if it has one of two or more parameters."""
    if fit["covariance"] is None or len(fit["free"]) < 2:
        return []
    covariance = np.array(fit["covariance"], dtype=float)
    errors = np.sqrt(covariance.diagonal())
    matrix = np.nan_to_num(covariance / np.outer(errors, errors))
    numbers = {"names": [n.partition(".")[2] for n in fit["free"]], "matrix": matrix.tolist()}
    return [
        FigureEntry(
            f"{name} correlations", "The statistical correlations.", figures.correlations, numbers
        )
    ]


def waves(name: str, fit: Mapping[str, Any]) -> list[FigureEntry]:
    """Return an Argand diagram, and a figure of magnitude and phase, for each of a fit's waves."""
    kinds = (
        ("argand", "The wave {}, with its 1σ band. The numbers are masses in GeV.", figures.argand),
        ("motion", "The magnitude and the phase of {}, with their 1σ errors.", figures.wave_motion),
    )
    return [
        FigureEntry(f"{name} {label} {kind}", caption.format(label), figure, {"wave": wave})
        for label, wave in fit.get("waves", {}).items()
        for kind, caption, figure in kinds
    ]


def comparison(
    name: str, record: Mapping[str, Any], views: Sequence[Mapping[str, Any]]
) -> list[FigureEntry]:
    """Return the figures that compare two samples, or their ratio with an efficiency model."""
    (first, second), ratio, pictures = record["samples"], record["efficiency"], []
    names = (f"{first} / {second}", " × ".join(ratio)) if ratio else (first, second)
    for view in views:
        stem = f"{name} {' '.join(view['labels'])}"
        title = f"{name}: {names[0]} against {names[1]}. {_quality(view)}"
        if len(view["labels"]) == 1:
            flat = {
                **view,
                "edges": view["edges"][0],
                "label": view["labels"][0],
                "height": "Ratio" * bool(ratio),
            }
            pictures.append(
                FigureEntry(stem, title, figures.projection, {"view": flat, "names": names})
            )
            continue
        for key, label in zip(("data", "expected"), names, strict=True):
            pictures.append(
                _map(
                    f"{stem} {label}",
                    f"{name}: {label}.",
                    view,
                    key,
                    "Ratio" if ratio else "Events",
                )
            )
        pictures.append(_map(f"{stem} pulls", title, view, "pulls"))
    return pictures


def toys(name: str, content: Mapping[str, Any], table: Mapping[str, Any]) -> list[FigureEntry]:
    """Return the figures of a toy study: its pulls, and the distributions of test statistics."""
    study, ok = content["toys"][name], np.array(table["ok"])
    pulls = {
        each: np.array(table[f"{each}.pull"])[ok]
        for each in study["truths"]
        if f"{each}.pull" in table
    }
    numbers = {
        "by_name": {each: values[np.isfinite(values)].tolist() for each, values in pulls.items()}
    }
    caption = f"The pulls of {name}, with a unit Gaussian."
    pictures = [FigureEntry(f"{name} pulls", caption, figures.pulls, numbers, wide=True)] * bool(
        pulls
    )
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
                figures.statistic,
                own,
            )
        )
    return pictures


def scans(profiles: Mapping[str, Any]) -> list[FigureEntry]:
    """Return a figure of ΔNLL for each scan of a profile likelihood."""
    return [
        FigureEntry(
            f"scan {name}",
            f"The profile likelihood of {name}. The dashed lines are at 1σ and 2σ.",
            figures.curve,
            {
                "x": scan["values"],
                "y": scan["delta_nll"],
                "labels": (name, "ΔNLL"),
                "levels": (0, 0.5, 2),
            },
        )
        for name, scan in profiles.items()
    ]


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
            f"{name} roc", f"The ROC curve of {name}, from held-out events.", figures.curve, roc
        ),
        FigureEntry(
            f"{name} scores", caption, figures.scores, {"shapes": drawn["shapes"], "name": name}
        ),
    ]


def optimisation(name: str, record: Mapping[str, Any]) -> list[FigureEntry]:
    """Return a curve of the figure of merit along each optimised cut."""
    merit = "S / √(S + B)" if record["figure"] == "significance" else "Punzi's figure"
    return [
        FigureEntry(
            f"{name} {label}",
            f"{name}: along the cut {label}, with the others at their best.",
            figures.curve,
            {
                "x": scan["values"],
                "y": scan["figure"],
                "labels": (f"{scan['column']} {scan['side']}", merit),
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
            numbers = {
                "name": name,
                "sizes": dict(sizes[:_MOST_SOURCES]),
                "stat": entry.get("stat"),
            }
            caption = f"The largest systematic errors of {name}."
            pictures.append(FigureEntry(f"ranking {name}", caption, figures.ranking, numbers))
    return pictures[:_MOST_RANKINGS]

"""report.html: one file that works offline."""

import base64
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib import resources
from operator import call
from typing import Any

import jinja2
import numpy as np

from zemach.core.workers import Workers
from zemach.report import figures, studies, tables


class Picture:
    """It is drawn later, with all the others, so that workers can share them."""

    def __init__(self, caption: str, figure: Callable[..., bytes], *arguments: Any) -> None:
        self.caption, self.draw, self.address = caption, partial(figure, *arguments), ""


def _quality(each: Mapping[str, Any]) -> str:
    if "ndf" in each:
        return f"χ² = {each['chi2']:.1f} for {each['ndf']} degrees of freedom."
    return f"χ² = {each['chi2']:.1f} in {each['bins']} bins."


def _pictures(view: Mapping[str, Any]) -> list[Picture]:
    prefix, pictures = f"{view['category']}: " if view["category"] else "", []
    if plane := view["plane"]:
        pictures = [
            Picture(f"{prefix}The Dalitz plot.", figures.plane, plane, "fine_data", "fine_edges"),
            Picture(
                f"{prefix}What the fit expects.",
                figures.plane,
                plane,
                "fine_expected",
                "fine_edges",
            ),
            Picture(f"{prefix}The pulls. {_quality(plane)}", figures.plane, plane, "pulls"),
        ]
    for each in view["projections"]:
        label, own = figures.typeset(each["label"]), each["variable"] != each["label"]
        title = f"{label}, plot '{each['variable']}'" if own and "[" not in label else label
        title += f", Legendre moment {each['order']}" if "order" in each else ""
        pictures.append(Picture(f"{prefix}{title}. {_quality(each)}", figures.projection, each))
    return pictures


def _tested(fit: Mapping[str, Any], closures: Sequence[Mapping[str, Any]]) -> list[Picture]:
    pictures = [
        Picture(
            f"The pulls of test {name} {view['category']}".strip() + f". {_quality(test)}",
            figures.plane,
            view,
            "pulls",
        )
        for name, test in fit.get("goodness", {}).items()
        for view in test["maps"]
    ]
    for each in closures:
        title = f"Map {each['model']} against the held-out events of {each['of']}."
        pictures.append(Picture(f"{title} {_quality(each)}", figures.plane, each, "pulls"))
        for label, view in zip(each["labels"], each["projections"], strict=True):
            pictures.append(
                Picture(title, figures.projection, view | {"label": label}, ("held out", "map"))
            )
    return pictures


def _compared(
    name: str, record: Mapping[str, Any], views: Sequence[Mapping[str, Any]]
) -> list[Picture]:
    (first, second), pictures = record["samples"], []
    names = (
        (f"{first} / {second}", " × ".join(record["efficiency"]))
        if record["efficiency"]
        else (first, second)
    )
    for view in views:
        title = f"{name}: {names[0]} against {names[1]}. {_quality(view)}"
        if len(view["labels"]) == 1:
            flat = {**view, "edges": view["edges"][0], "label": view["labels"][0]}
            pictures.append(
                Picture(
                    title, figures.projection, flat, names, "Ratio" * bool(record["efficiency"])
                )
            )
            continue
        for key, label in zip(("data", "expected"), names, strict=True):
            scale = "Ratio" if record["efficiency"] else "Events"
            pictures.append(Picture(f"{name}: {label}.", figures.plane, view, key, "edges", scale))
        pictures.append(Picture(title, figures.plane, view, "pulls"))
    return pictures


def _toys(
    name: str, content: Mapping[str, Any], table: Mapping[str, Any]
) -> tuple[list[Picture], list[Picture]]:
    """Wide pictures, and the others."""
    study, ok = content["toys"][name], np.array(table["ok"])
    pulls = {each: np.array(table[f"{each}.pull"])[ok] for each in study["truths"]}
    pulls = {each: values[np.isfinite(values)] for each, values in pulls.items()}
    wide = (
        [Picture(f"The pulls of {name}, with a unit Gaussian.", figures.pulls, pulls)]
        if pulls
        else []
    )
    tests = content["fits"][study["fit"]].get("goodness", {})
    seen = {f"{test}.chi2": each["chi2"] for test, each in tests.items()} | {
        "gain": study.get("gain")
    }
    drawn = {key: [x for x in table[key] if np.isfinite(x)] for key in seen if key in table}
    return wide, [
        Picture(f"{name}: {key} in toys and data.", figures.statistic, x, seen[key], key)
        for key, x in drawn.items()
    ]


def _scans(scans: Mapping[str, Any]) -> list[Picture]:
    caption = "The profile likelihood of {}. The dashed lines are at 1σ and 2σ."
    return [Picture(caption.format(name), figures.scan, name, s) for name, s in scans.items()]


def render(
    content: Mapping[str, Any],
    projections: Mapping[str, Any],
    extras: Mapping[str, Any],
    workers: Workers,
) -> str:
    values, fits = content["values"], []
    for name, fit in content["fits"].items():
        models = [m for m in tables.amplitudes(values) if m.startswith(f"{name}.")]
        titles = {m: f"Fit and interference fractions of {m}, in %" for m in models}
        fits.append(
            {
                "name": name,
                "ok": fit["ok"],
                "summary": tables.summary(fit),
                "tables": tables.of_fit(name, content) + studies.tests(fit),
                "pictures": [p for view in projections.get(name, []) for p in _pictures(view)]
                + _tested(fit, extras["closures"].get(name, []))
                + _scans(fit.get("scans", {})),
                "details": [tables.interference(m, values, title) for m, title in titles.items()]
                + [tables.minima(fit)] * tables.restarted(fit)
                + studies.worst_cells(fit),
            }
        )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    source = resources.files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    page = dict(  # noqa: C408
        fits=fits,
        measurements=tables.measurements(content),
        problems=studies.problems(content),
        published=studies.published(content),
        systematics=studies.systematics(content),
        scans=_scans(content["measurements"]["scans"]),
        comparisons=studies.comparisons(content),
        compared=[
            p
            for n, views in extras["comparisons"].items()
            for p in _compared(n, content["comparisons"][n], views)
        ],
        alternatives=studies.alternatives(content) + studies.side_by_side(content),
        toys=studies.toys(content),
        toy_pictures=[_toys(name, content, table) for name, table in extras["toys"].items()],
        samples=tables.cut_flow(content["samples"]),
        models=tables.as_written(content),
    )
    pictures = list(_found(page))
    for picture, png in zip(pictures, workers.map(call, [p.draw for p in pictures]), strict=True):
        picture.address = "data:image/png;base64," + base64.b64encode(png).decode()
    return environment.from_string(source).render(page, content=content)


def _found(piece: Any) -> Iterator[Picture]:
    if isinstance(piece, Picture):
        yield piece
    elif isinstance(piece, dict | list | tuple):
        for each in piece.values() if isinstance(piece, dict) else piece:
            yield from _found(each)

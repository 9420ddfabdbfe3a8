"""report.html: one file that works offline."""

import base64
from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple

import jinja2

from zemach.report import figures, tables


class Picture(NamedTuple):
    png: bytes
    caption: str

    @property
    def address(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


def _pictures(view: Mapping[str, Any]) -> list[Picture]:
    prefix = f"{view['category']}: " if view["category"] else ""

    def quality(each: Mapping[str, Any]) -> str:
        return f"χ² = {each['chi2']:.1f} in {each['bins']} bins."

    pictures = []
    for each in view["projections"]:
        label, own = figures.typeset(each["label"]), each["variable"] != each["label"]
        title = f"{label}, selection '{each['variable']}'" if own and "[" not in label else label
        pictures.append(Picture(figures.projection(each), f"{prefix}{title}. {quality(each)}"))
    if plane := view["plane"]:
        pictures.insert(0, Picture(figures.plane(plane, False), f"{prefix}The Dalitz plot."))
        pictures.insert(
            1, Picture(figures.plane(plane, True), f"{prefix}Its pulls. {quality(plane)}")
        )
    return pictures


def _scans(scans: Mapping[str, Any]) -> list[Picture]:
    caption = "The profile likelihood of {}. The dashed lines are at 1σ and 2σ."
    return [Picture(figures.scan(name, s), caption.format(name)) for name, s in scans.items()]


def render(content: Mapping[str, Any], projections: Mapping[str, Any]) -> str:
    values, fits = content["values"], []
    for name, fit in content["fits"].items():
        models = [m for m in tables.amplitudes(values) if m.startswith(f"{name}.")]
        titles = {m: f"Fit and interference fractions of {m}, in %" for m in models}
        fits.append(
            {
                "name": name,
                "ok": fit["ok"],
                "problems": fit["problems"],
                "summary": tables.summary(fit),
                "tables": tables.of_fit(name, content),
                "pictures": [p for view in projections.get(name, []) for p in _pictures(view)]
                + _scans(fit.get("scans", {})),
                "details": [tables.interference(m, values, title) for m, title in titles.items()]
                + [tables.minima(fit)] * tables.restarted(fit),
            }
        )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    source = resources.files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    return environment.from_string(source).render(
        content=content,
        fits=fits,
        measurements=tables.measurements(content),
        systematics=tables.systematics(content),
        scans=_scans(content["measurements"]["scans"]),
        toys=tables.toys(content),
        samples=tables.cut_flow(content["samples"]),
        models=tables.as_written(content),
    )

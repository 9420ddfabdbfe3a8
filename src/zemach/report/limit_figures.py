"""The figures of limits and of contours, with their names and captions."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter

from zemach.report.figure_list import FigureEntry
from zemach.report.figures import POWERS, TOTAL, Figure, frame
from zemach.report.limits import described, method_of, percent
from zemach.report.style import Style
from zemach.report.tables import unit_of
from zemach.report.typography import RAISED
from zemach.studies.limits.record import BANDS

#: The usual colours of the bands of one and of two standard deviations.
_COLOURS = {2: "#F0E442", 1: "#009E73"}
_HEIGHTS = {"cls": "CLs", "feldman_cousins": "p-value", "bayesian": "Posterior density"}


def _curves(axes: Axes, x: Any, curves: Mapping[str, Any], marker: str) -> None:
    """Draw the observed curve in front of the expected one and its bands, if there are any."""
    y = {name: np.array(each, dtype=float) for name, each in curves.items()}
    if "observed" in y:
        axes.plot(x, y["observed"], color="black", marker=marker, lw=1.4, label="Observed")
    if "lower" in y:
        axes.plot(x, y["lower"], color="black", marker=marker, lw=1.0, ls=":", label="Lower end")
    if "expected" in y:
        axes.plot(x, y["expected"], color="black", ls="--", lw=1.1, label="Expected")
        for n in (1, 2):
            ends = y[f"expected_minus{n}"], y[f"expected_plus{n}"]
            axes.fill_between(x, *ends, color=_COLOURS[n], lw=0, zorder=-n, label=f"±{n}σ")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))


def _legend(axes: Axes) -> None:
    axes.legend(ncols=4, fontsize=8, loc="upper center", columnspacing=1)


def _logarithmic(axes: Axes, bottom: float) -> None:
    axes.set(yscale="log", ylim=(bottom, bottom**-0.15))
    axes.yaxis.set(major_formatter=POWERS, minor_formatter=NullFormatter())


def _unit(label: str, largest: float) -> tuple[str, float]:
    """Return an axis's label with a power of ten for small or large numbers, and that factor."""
    power = 3 * int(np.floor(np.log10(largest) / 3)) if not 1e-2 < largest < 1e4 else 0
    return label + f" [10{str(power).translate(RAISED)}]" * bool(power), 10.0**power


def limit_curve(
    style: Style,
    curve: Mapping[str, Any],
    labels: Sequence[str],
    size: float | None,
    ends: Sequence[float],
) -> Figure:
    """Draw CLs, a p-value or a posterior along the tested values, with lines at the limit.

    `size` is one minus the confidence level, or None for a posterior.
    """
    figure, (axes,) = frame(style)
    label, unit = _unit(style.label(labels[0]), max(curve["values"]))
    x = np.divide(curve["values"], unit)
    curves = {name: each for name, each in curve.items() if name != "values"}
    if size is None:
        curves["observed"] = np.multiply(curves["observed"], unit)
    _curves(axes, x, curves, "." if len(x) < 40 else "")
    for end in filter(None, ends):
        axes.axvline(end / unit, ymax=0.85, color=TOTAL, lw=1)
    if size is None:
        axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
    else:
        axes.axhline(size, color=TOTAL, lw=1)
        _logarithmic(axes, size / 20)
    axes.set(xlabel=label, ylabel=labels[1], xlim=(x[0], x[-1]))
    _legend(axes)
    return figure


def limit_scan(style: Style, x: Any, curves: Mapping[str, Any], labels: Sequence[str]) -> Figure:
    """Draw the observed and the expected limits along a scan."""
    figure, (axes,) = frame(style)
    largest = float(np.nanmax(np.array(list(curves.values()), dtype=float)))
    label, unit = _unit(style.label(labels[1]), largest)
    _curves(axes, x, {name: np.array(y, dtype=float) / unit for name, y in curves.items()}, ".")
    axes.set(
        xlabel=style.label(labels[0]),
        ylabel=label,
        xlim=(x[0], x[-1]),
        ylim=(0, 1.2 * largest / unit),
    )
    _legend(axes)
    return figure


def local_p0(style: Style, x: Any, p0: Any, label: str) -> Figure:
    """Draw the local p-value along a scan, with a line at each whole number of deviations."""
    figure, (axes,) = frame(style)
    y = np.array(p0, dtype=float)
    _curves(axes, x, {"observed": y}, ".")
    bottom = max(min(np.nanmin(y) / 5, 5e-4), 1e-30)
    _logarithmic(axes, bottom)
    for sigmas in range(1, 12):
        if (p := NormalDist().cdf(-sigmas)) > 1.5 * bottom:
            axes.axhline(p, color="#999999", lw=0.8, ls="--")
            axes.annotate(
                f"{sigmas}σ", (x[-1], p), (-18, 2), textcoords="offset points", fontsize=8
            )
    axes.set(xlabel=style.label(label), ylabel="Local p₀", xlim=(x[0], x[-1]))
    return figure


def contour(style: Style, entry: Mapping[str, Any]) -> Figure:
    """Draw the contours of two results, with a point at the best fit."""
    figure, (axes,) = frame(style, left=0.18)
    for level, lines, dashes in zip(entry["levels"], entry["lines"], cycle(("-", "--", ":", "-."))):
        for index, line in enumerate(lines):
            label = None if index else percent(level)
            axes.plot(*np.transpose(line), color=TOTAL, ls=dashes, lw=1.3, label=label)
    axes.plot(*entry["best"], "k+", ms=8, label="Best fit")
    axes.margins(0.1, 0.18)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(useOffset=False)
    axes.set(xlabel=style.label(entry["of"][0]), ylabel=style.label(entry["of"][1]))
    _legend(axes)
    return figure


def contours(name: str, fit: Mapping[str, Any]) -> list[FigureEntry]:
    """Return a figure for each of a fit's contours."""
    caption = "Contours of the profile likelihood in {} and {}."
    return [
        FigureEntry(
            f"{name} contour {label}", caption.format(*entry["of"]), contour, {"entry": entry}
        )
        for label, entry in fit.get("contours", {}).items()
    ]


def limits(content: Mapping[str, Any]) -> list[FigureEntry]:
    """Return the figures of all limits and of their scans."""
    found, values = [], content["values"]
    for name, limit in described(content).items():
        scale, unit = unit_of(limit["kind"])
        label, caption = limit["of"] + unit, f"Limit {name}: {method_of(limit)}."
        if curve := limit.get("curve"):
            posterior = limit["method"] == "bayesian"
            scaled = {"values": np.multiply(curve["values"], scale).tolist()}
            scaled |= (
                {"observed": np.divide(curve["observed"], scale).tolist()} if posterior else {}
            )
            numbers = {
                "curve": curve | scaled,
                "labels": (label, _HEIGHTS[limit["method"]]),
                "size": None if posterior else 1 - limit["level"],
                "ends": [
                    scale * values[n]["value"]
                    for n in (f"{name}.lower", f"{name}.upper")
                    if n in values
                ],
            }
            found.append(FigureEntry(f"limit {name}", caption, limit_curve, numbers))
        if scan := limit.get("scan"):
            found += _scan(name, scan, values, (label, scale), caption)
    return found


def _scan(
    name: str,
    scan: Mapping[str, Any],
    values: Mapping[str, Any],
    shown: tuple[str, float],
    caption: str,
) -> list[FigureEntry]:
    def along(key: str, scale: float) -> list[float]:
        points = range(1, len(scan["values"]) + 1)
        return [
            scale * values.get(f"{name}.point{i}.{key}", {}).get("value", np.nan) for i in points
        ]

    keys = {"observed": "upper", "lower": "lower", **{key: key for key in BANDS}}
    curves = {label: along(key, shown[1]) for label, key in keys.items()}
    curves = {
        k: y
        for k, y in curves.items()
        if not np.isnan(curves["expected"] if k in BANDS else y).all()
    }
    found = []
    if curves:
        numbers = {
            "x": scan["values"],
            "curves": curves,
            "labels": (scan["of"], f"Limit on {shown[0]}"),
        }
        found.append(FigureEntry(f"limit {name} scan", caption, limit_scan, numbers))
    if not np.isnan(p0 := along("p0", 1)).all():
        numbers = {"x": scan["values"], "p0": p0, "label": scan["of"]}
        found.append(
            FigureEntry(f"limit {name} p0", f"Limit {name}: the local p-value.", local_p0, numbers)
        )
    return found

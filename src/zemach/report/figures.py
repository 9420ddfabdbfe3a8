"""Figures from the numbers of a fit's projections. They leave matplotlib's settings as they are."""

import io
import re
from collections.abc import Mapping
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which the colour-blind can tell apart.
_COLOURS = ("#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999", "#F0E442")
_TOTAL = "#0072B2"
_STYLE: Any = {
    "font.size": 10,
    "text.parse_math": False,  # a column's name is text, whatever it has in it
    "xtick.direction": "in",
    "ytick.direction": "in",
    "xtick.top": True,
    "ytick.right": True,
    "xtick.minor.visible": True,
    "ytick.minor.visible": True,
    "xaxis.labellocation": "right",
    "yaxis.labellocation": "top",
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_RAISED = str.maketrans("+-0", "⁺⁻⁰")


def typeset(label: str) -> str:
    """'m(K- pi+) [GeV]' as 'm(K⁻π⁺) [GeV]'."""

    def particle(match: re.Match[str]) -> str:
        name = (
            match[1].replace("pi", "π").replace("eta", "η").replace("(S)", "ₛ").replace("(s)", "ₛ")
        )
        return name + match[2].translate(_RAISED)

    pair = re.fullmatch(r"(m²?)\((\S+ \S+)\)(.*\[GeV²?\])", label)
    if pair is None:
        return label
    return f"{pair[1]}({re.sub(r'([A-Za-z][^ ]*?)([-+0]?)(?: |$)', particle, pair[2])}){pair[3]}"


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    return buffer.getvalue()


def projection(
    view: Mapping[str, Any], names: tuple[str, str] = ("data", "fit"), height: str = ""
) -> bytes:
    """`names` are those of the points and of the curve."""
    edges, data = np.array(view["edges"]), np.array(view["data"], dtype=float)
    centres, pulls = (edges[1:] + edges[:-1]) / 2, np.array(view.get("pulls", []), dtype=float)
    components, overlays = view.get("components", {}), view.get("overlays", {})
    # The largest terms only: beyond that the lines cannot be told apart.
    terms = {} if overlays else view.get("terms", {})
    largest = sorted(terms, key=lambda term: -sum(terms[term]))[: len(_COLOURS)]
    curves = {name: terms[name] for name in terms if name in largest} | overlays
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(5.2, 4.6))
        main, strip = figure.subplots(2, sharex=True, height_ratios=(4, 1))
        figure.subplots_adjust(0.15, 0.11, 0.97, 0.97, hspace=0.05)
        errors = np.array(view["errors"], dtype=float)
        main.errorbar(centres, data, errors, fmt="k.", lw=0.8, label=names[0], zorder=5)
        expected = np.array(view["expected"], dtype=float)
        main.stairs(expected, edges, color=_TOTAL, lw=1.6, label=names[1], baseline=None)
        if len(components) > 1:
            shades = cycle(("#444444", "#999999") if curves else _COLOURS)
            dashes = cycle(("--", ":", "-."))
            for name, counts in components.items():
                style = {"color": next(shades), "ls": next(dashes), "lw": 1.4}
                main.stairs(counts, edges, label=name, baseline=None, **style)
        for (name, counts), colour in zip(curves.items(), cycle(_COLOURS), strict=False):
            main.stairs(counts, edges, color=colour, lw=1, label=name, baseline=None)
        handles = len(main.get_legend_handles_labels()[0])
        main.legend(ncols=3, fontsize=8, loc="upper center", columnspacing=1, handlelength=1.6)
        bottom, top = main.get_ylim()
        bottom = bottom if np.nanmin(data) < 0 else 0
        main.set_ylim(bottom, top + (top - bottom) * (0.04 + 0.07 * np.ceil(handles / 3)))
        counted = f"Σ P{view['order']}".translate(_LOWERED) if "order" in view else "Events"
        main.set_ylabel(height or f"{counted} / {edges[1] - edges[0]:.3g}")
        if not len(pulls):
            pulls = np.divide(
                data - expected,
                np.sqrt(expected * errors.dot(errors) / data.sum()),
                out=0 * data,
                where=expected > 0,
            )
        strip.axhspan(-2, 2, color="#EEEEEE")
        strip.stairs(np.nan_to_num(pulls), edges, fill=True, color=_TOTAL)
        reach = max(4, 1.1 * np.abs(np.nan_to_num(pulls)).max())
        strip.set(xlim=edges[[0, -1]], ylim=(-reach, reach), xlabel=typeset(view["label"]))
        strip.set_ylabel("Pull", loc="center")
        strip.yaxis.set_major_locator(MaxNLocator(3, symmetric=True))
        strip.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
        return _png(figure)


def plane(view: Mapping[str, Any], key: str, edges: str = "edges", label: str = "Events") -> bytes:
    """A map of the numbers under `key`, which may be pulls, in one variable or two."""
    values, axes_edges = np.array(view[key], dtype=float), list(view[edges])
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(5.2, 4.6))
        axes = figure.subplots()
        figure.subplots_adjust(0.15, 0.11, 0.97, 0.97)
        if values.ndim == 1:
            axes.stairs(np.nan_to_num(values), axes_edges[0], fill=True, color=_TOTAL)
            axes.set(xlabel=view["labels"][0], ylabel="Pull")
            return _png(figure)
        if key == "pulls":
            mesh = axes.pcolormesh(*axes_edges, values.T, cmap="RdBu_r", vmin=-4, vmax=4)
            figure.colorbar(mesh, label="Pull", extend="both")
        else:
            counts = np.ma.masked_equal(np.ma.masked_invalid(values.T), 0)
            mesh = axes.pcolormesh(*axes_edges, counts, cmap="viridis_r", norm=PowerNorm(0.5))
            figure.colorbar(mesh, label=label)
        if "outline" in view:
            axes.plot(*view["outline"], color="black", lw=0.6)
        axes.use_sticky_edges = False
        axes.margins(0.03)
        axes.set(xlabel=typeset(view["labels"][0]), ylabel=typeset(view["labels"][1]))
        return _png(figure)


def pulls(by_name: Mapping[str, Any]) -> bytes:
    """Histograms of toys' pulls, each with a unit Gaussian. Those beyond 5 are in the end bins."""
    edges, x, rows = np.linspace(-5, 5, 31), np.linspace(-5, 5, 101), -(-len(by_name) // 5)
    with mpl.rc_context(_STYLE | {"xtick.minor.visible": False, "ytick.minor.visible": False}):
        figure = Figure(figsize=(12, 0.3 + 1.9 * rows))
        figure.subplots_adjust(0.02, 0.15 / rows, 0.98, 1 - 0.15 / rows, 0.08, 0.42)
        for index, (name, values) in enumerate(by_name.items(), 1):
            axes = figure.add_subplot(rows, 5, index, xlim=(-5, 5), xticks=[-3, 0, 3], yticks=[])
            axes.stairs(
                np.histogram(np.clip(values, -5, 5), edges)[0], edges, fill=True, color="#56B4E9"
            )
            axes.plot(x, len(values) / 3 * np.exp(-x * x / 2) / np.sqrt(2 * np.pi), "k", lw=0.8)
            axes.set_title(name if len(name) < 36 else f"…{name[-34:]}", fontsize=8, y=1)
        return _png(figure)


def statistic(values: Any, observed: float, label: str) -> bytes:
    """What toys give for a test statistic, and what the data do."""
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(5.2, 4.6))
        axes = figure.subplots()
        figure.subplots_adjust(0.13, 0.11, 0.97, 0.97)
        axes.hist(values, 30, color="#56B4E9", label="toys")
        axes.axvline(observed, color="black", label="data")
        axes.set(xlabel=label, ylabel="Toys")
        axes.legend()
        return _png(figure)


def scan(name: str, points: Mapping[str, Any]) -> bytes:
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(5.2, 4.6))
        axes = figure.subplots()
        figure.subplots_adjust(0.13, 0.11, 0.97, 0.97)
        axes.plot(points["values"], points["delta_nll"], ".-", color=_TOTAL)
        for level in (0, 0.5, 2):
            axes.axhline(level, color="#999999", lw=0.8, ls="--" if level else "-")
        axes.set(xlabel=name, ylabel="ΔNLL")
        return _png(figure)

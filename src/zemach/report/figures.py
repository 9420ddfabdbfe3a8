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


def projection(view: Mapping[str, Any]) -> bytes:
    edges = np.array(view["edges"])
    centres, pulls = (edges[1:] + edges[:-1]) / 2, np.array(view["pulls"], dtype=float)
    # The largest terms only: beyond that the lines cannot be told apart.
    terms = sorted(view["terms"], key=lambda term: -sum(view["terms"][term]))[: len(_COLOURS)]
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(5.2, 4.6))
        main, strip = figure.subplots(2, sharex=True, height_ratios=(4, 1))
        figure.subplots_adjust(0.15, 0.11, 0.97, 0.97, hspace=0.05)
        main.errorbar(
            centres, view["data"], view["errors"], fmt="k.", lw=0.8, label="data", zorder=5
        )
        main.stairs(view["expected"], edges, color=_TOTAL, lw=1.6, label="fit", baseline=None)
        if len(view["components"]) > 1:
            shades = cycle(("#444444", "#999999") if terms else _COLOURS)
            dashes = cycle(("--", ":", "-."))
            for name, counts in view["components"].items():
                style = {"color": next(shades), "ls": next(dashes), "lw": 1.4}
                main.stairs(counts, edges, label=name, baseline=None, **style)
        for term, colour in zip([t for t in view["terms"] if t in terms], _COLOURS, strict=False):
            main.stairs(view["terms"][term], edges, color=colour, lw=1, label=term, baseline=None)
        handles = len(main.get_legend_handles_labels()[0])
        main.legend(ncols=3, fontsize=8, loc="upper center", columnspacing=1, handlelength=1.6)
        bottom, top = min(0, np.min(view["data"])), main.get_ylim()[1]
        main.set_ylim(bottom, top * (1.04 + 0.07 * np.ceil(handles / 3)))
        main.set_ylabel(f"Events / {edges[1] - edges[0]:.3g}")
        strip.axhspan(-2, 2, color="#EEEEEE")
        strip.stairs(np.nan_to_num(pulls), edges, fill=True, color=_TOTAL)
        reach = max(4, 1.1 * np.abs(np.nan_to_num(pulls)).max())
        strip.set(xlim=edges[[0, -1]], ylim=(-reach, reach), xlabel=typeset(view["label"]))
        strip.set_ylabel("Pull", loc="center")
        strip.yaxis.set_major_locator(MaxNLocator(3, symmetric=True))
        return _png(figure)


def plane(view: Mapping[str, Any], pulls: bool) -> bytes:
    """The Dalitz plot of the data, or the map of their pulls."""
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(5.2, 4.6))
        axes = figure.subplots()
        figure.subplots_adjust(0.13, 0.11, 0.97, 0.97)
        if pulls:
            values = np.array(view["pulls"], dtype=float).T
            mesh = axes.pcolormesh(*view["edges"], values, cmap="RdBu_r", vmin=-4, vmax=4)
            figure.colorbar(mesh, label="Pull", extend="both")
        else:
            counts = np.ma.masked_equal(np.array(view["fine_data"]).T, 0)
            mesh = axes.pcolormesh(
                *view["fine_edges"], counts, cmap="viridis_r", norm=PowerNorm(0.5)
            )
            figure.colorbar(mesh, label="Events")
        axes.plot(*view["outline"], color="black", lw=0.6)
        axes.use_sticky_edges = False
        axes.margins(0.03)
        axes.set(xlabel=typeset(view["labels"][0]), ylabel=typeset(view["labels"][1]))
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

"""Figures from plain numbers. Each is drawn while its `Style` is applied."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import figure as mpl_figure
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.colors import LogNorm, PowerNorm
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from zemach.core.arrays import Array
from zemach.report.style import Style
from zemach.report.typography import LOWERED, RAISED

# Okabe and Ito's colours, which the colour-blind can tell apart; and dashes, for print.
_COLOURS = ("#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999", "#000000")
_DASHES = ("-", (0, (5, 1)), (0, (1, 0.7)), (0, (4, 1, 1, 1)))
PNG_DPI = 130
TOTAL, _PALE = "#0072B2", "#56B4E9"
POWERS = FuncFormatter(
    lambda x, _: f"{x:g}" if 0.01 < x < 1000 else f"10{str(round(np.log10(x))).translate(RAISED)}"
)


class Figure(mpl_figure.Figure):
    """A matplotlib figure that a notebook can show without pyplot."""

    def _repr_png_(self) -> bytes:
        """Return the PNG image that a notebook shows."""
        return saved(self, "png")


def saved(figure: mpl_figure.Figure, form: str) -> bytes:
    """Return a figure as "png" or "pdf", without the metadata that would differ between runs."""
    buffer = io.BytesIO()
    metadata = {"Software": None} if form == "png" else {"CreationDate": None}
    figure.savefig(buffer, format=form, dpi=PNG_DPI if form == "png" else 200, metadata=metadata)
    return buffer.getvalue()


def frame(
    style: Style, panels: Sequence[int] = (1,), left: float = 0.15, given: Any = None
) -> tuple[Figure, Any]:
    """Return a figure and its axes: panels of these relative heights, with a shared x axis.

    If a user's own axes are `given`, it returns those, with their figure.
    """
    if given:
        return given[0].figure, given[: len(panels)]
    figure = Figure(figsize=(5.2, 4.6))
    axes = figure.subplots(len(panels), sharex=True, height_ratios=panels, squeeze=False)[:, 0]
    figure.subplots_adjust(left, 0.115, 0.965, 0.94 if style.experiment else 0.97, hspace=0.05)
    if style.experiment:
        axes[0].set_title(
            style.label(style.experiment), loc="left", y=1, pad=4, fontsize=10, weight="bold"
        )
    return figure, axes


def _numbers(view: Mapping[str, Any], key: str) -> Array:
    return np.array(view[key], dtype=float)


def _pull_strip(axes: Axes, pulls: Array, edges: Array) -> None:
    axes.axhspan(-2, 2, color="#EEEEEE")
    axes.stairs(np.nan_to_num(pulls), edges, fill=True, color=TOTAL)
    reach = max(4, 1.1 * np.abs(np.nan_to_num(pulls)).max())
    axes.set(xlim=edges[[0, -1]], ylim=(-reach, reach))
    axes.set_ylabel("Pull", loc="center")
    axes.yaxis.set_major_locator(MaxNLocator(3, symmetric=True))
    axes.tick_params(axis="y", which="minor", left=False, right=False)
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))


def projection(
    style: Style, view: Mapping[str, Any], names: Sequence[str] = ("Data", "Fit"), axes: Any = None
) -> Figure:
    """Draw a histogram of the data with the fit's curves, and the pulls below it.

    `names` label the points and the total curve. A view without data shows only its pulls. If only
    one of the user's own `axes` is given, the pulls are left out.
    """
    edges, label = _numbers(view, "edges"), style.label(view["label"])
    figure, axes = frame(style, (4, 1) if "data" in view else (1,), given=axes)
    axes[-1].set_xlabel(label)
    if "data" not in view:
        _pull_strip(axes[0], _numbers(view, "pulls"), edges)
        return figure
    data, errors, expected = (_numbers(view, key) for key in ("data", "errors", "expected"))
    main, components, overlays = axes[0], view.get("components", {}), view.get("overlays", {})
    # The largest terms only: beyond that the lines cannot be told apart.
    terms = {} if overlays else view.get("terms", {})
    largest = sorted(terms, key=lambda term: -sum(terms[term]))[: len(_COLOURS)]
    curves = {name: terms[name] for name in terms if name in largest and len(terms) > 1} | overlays
    centres, step = (edges[1:] + edges[:-1]) / 2, {"edges": edges, "baseline": None}
    handles = [
        main.errorbar(
            centres, data, errors, fmt="k.", lw=0.8, label=style.label(names[0]), zorder=5
        )
    ]
    handles.append(main.stairs(expected, color=TOTAL, lw=1.6, label=style.label(names[1]), **step))
    shades = zip(cycle(("#444444", "#999999") if curves else _COLOURS), cycle(("--", ":", "-.")))
    for name, counts in components.items() if len(components) > 1 else ():
        colour, dashes = next(shades)
        handles.append(
            main.stairs(counts, label=style.label(name), color=colour, ls=dashes, lw=1.4, **step)
        )
    for (name, counts), colour, dash in zip(curves.items(), cycle(_COLOURS), cycle(_DASHES)):
        handles.append(
            main.stairs(counts, color=colour, ls=dash, lw=1.1, label=style.label(name), **step)
        )
    columns = 3 if max(len(each.get_label()) for each in handles) < 19 else 2
    main.legend(handles=handles, ncols=columns, fontsize=8, loc="upper center", columnspacing=1)
    room, (bottom, top) = 0.04 + 0.075 * np.ceil(len(handles) / columns), main.get_ylim()
    if view.get("log") and (data > 0).any():
        bottom = 0.4 * data[data > 0].min()
        main.set(yscale="log", ylim=(bottom, top * (top / bottom) ** (room + 0.05)))
        main.yaxis.set(major_formatter=POWERS, minor_formatter=NullFormatter())
    else:
        bottom = bottom if np.nanmin(data, initial=0) < 0 else 0
        main.set_ylim(bottom, top + (top - bottom) * room)
    main.set_ylabel(view.get("height") or _per_bin(view, edges, label))
    main.set_xlim(edges[[0, -1]])
    if len(axes) == 1:
        return figure
    spread = np.sqrt(expected * errors.dot(errors) / data.sum()) if "pulls" not in view else 1
    _pull_strip(
        axes[1], _numbers(view, "pulls") if "pulls" in view else (data - expected) / spread, edges
    )
    return figure


def _per_bin(view: Mapping[str, Any], edges: Array, label: str) -> str:
    """Return the label of a histogram's y axis, with the bin width if all bins have the same."""
    counted = f"Σ P{view['order']}".translate(LOWERED) if "order" in view else "Events"
    if np.ptp(np.diff(edges)) > 1e-6 * (edges[1] - edges[0]):
        return f"{counted} / bin"
    unit = label.rpartition("[")[2][:-1] if label.endswith("]") else ""
    size = f"{edges[1] - edges[0]:.3g}"
    return f"{counted} / ({size} {unit})" if unit else f"{counted} / {size}"


def plane(
    style: Style, view: Mapping[str, Any], key: str, label: str = "Events", axes: Any = None
) -> Figure:
    """Draw the numbers under `key` as a map in two variables, or as a strip of pulls in one."""
    values, edges = _numbers(view, key), view["fine_edges" if key.startswith("fine") else "edges"]
    figure, (axes,) = frame(style, given=axes)
    axes.set_xlabel(style.label(view["labels"][0]))
    if values.ndim == 1:
        _pull_strip(axes, values, np.array(edges[0]))
        return figure
    scale: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -4, "vmax": 4}
    if key != "pulls":
        values = np.where(values > 0 if view.get("log") else values != 0, values, np.nan)
        low, high = view.get("span", (None, None))
        norm = LogNorm(low, high) if view.get("log") else PowerNorm(0.5, low and 0, high)
        scale = {"cmap": "viridis_r", "norm": norm}
    mesh = axes.pcolormesh(*edges, np.ma.masked_invalid(values.T), rasterized=True, **scale)
    bar = figure.colorbar(
        mesh,
        ax=axes,
        label="Pull" if key == "pulls" else label,
        extend="both" if key == "pulls" else "neither",
    )
    bar.minorticks_off()
    if view.get("log") and key != "pulls":
        bar.ax.yaxis.set_major_formatter(POWERS)
    if "outline" in view:
        axes.plot(*view["outline"], color="black", lw=0.6)
    margins = [(e[0] - 0.03 * (e[-1] - e[0]), e[-1] + 0.03 * (e[-1] - e[0])) for e in edges]
    axes.set(xlim=margins[0], ylim=margins[1], ylabel=style.label(view["labels"][1]))
    return figure


def pulls(style: Style, by_name: Mapping[str, Any]) -> Figure:
    """Draw histograms of toys' pulls, each with a unit Gaussian. Pulls beyond ±5 go in end bins."""
    edges, x, rows = np.linspace(-5, 5, 31), np.linspace(-5, 5, 101), -(-len(by_name) // 5)
    figure = Figure(figsize=(12, 0.3 + 1.9 * rows))
    figure.subplots_adjust(0.02, 0.15 / rows, 0.98, 1 - 0.15 / rows, 0.08, 0.42)
    for index, (name, values) in enumerate(by_name.items(), 1):
        axes = figure.add_subplot(rows, 5, index, xlim=(-5, 5), xticks=[-3, 0, 3], yticks=[])
        axes.minorticks_off()
        axes.stairs(np.histogram(np.clip(values, -5, 5), edges)[0], edges, fill=True, color=_PALE)
        axes.plot(x, len(values) / 3 * np.exp(-x * x / 2) / np.sqrt(2 * np.pi), "k", lw=0.8)
        axes.set_title(_short(style.label(name), 36), fontsize=8, y=1)
    return figure


def _short(text: str, most: int) -> str:
    return text if len(text) < most else f"…{text[2 - most :]}"


def statistic(style: Style, values: Any, observed: float, label: str) -> Figure:
    """Draw the distribution of a test statistic in toys, with a line at its value in the data."""
    figure, (axes,) = frame(style)
    axes.hist(values, 30, color=_PALE, label="Toys")
    axes.axvline(observed, color="black", label="Data")
    axes.set(xlabel=label, ylabel="Toys")
    axes.legend()
    return figure


def curve(
    style: Style, x: Any, y: Any, labels: Sequence[str], levels: Sequence[float] = ()
) -> Figure:
    """Draw y against x as joined points, with a horizontal line at each of the `levels`."""
    figure, (axes,) = frame(style)
    axes.plot(np.array(x, dtype=float), np.array(y, dtype=float), ".-", color=TOTAL)
    for level in levels:
        axes.axhline(level, color="#999999", lw=0.8, ls="--" if level else "-")
    axes.set(xlabel=style.label(labels[0]), ylabel=labels[1])
    return figure


def scores(style: Style, shapes: Mapping[str, Any], name: str) -> Figure:
    """Draw a classifier's scores for signal and background: training as steps, held out as dots."""
    figure, (axes,) = frame(style)
    for index, (label, heights) in enumerate(shapes.items()):
        edges, colour = np.linspace(0, 1, len(heights) + 1), (TOTAL, _COLOURS[4])[index // 2]
        if index % 2:
            axes.plot(
                (edges[1:] + edges[:-1]) / 2,
                heights,
                "os"[index // 2],
                ms=3.5,
                color=colour,
                label=label,
            )
        else:
            axes.stairs(heights, edges, color=colour, lw=1.3, label=label)
    axes.set(
        xlabel=style.label(name), ylabel="Density", xlim=(0, 1), ylim=(0, 1.25 * axes.get_ylim()[1])
    )
    axes.legend(ncols=2, fontsize=8, loc="upper center")
    return figure


def correlations(style: Style, names: Sequence[str], matrix: Any) -> Figure:
    """Draw a correlation matrix in colours, with its numbers if it has at most ten rows."""
    count, size = len(names), float(np.clip(150 / len(names), 4, 8))
    figure = Figure(figsize=(6.4, 5.6))
    axes = figure.add_axes((0.33, 0.36, 0.56, 0.62))
    image = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="none")
    figure.colorbar(image, label="Correlation", fraction=0.08).minorticks_off()
    shown = range(0, count, -(-count // 45))
    labels = [_short(style.label(names[i]), 32) for i in shown]
    axes.set_xticks(shown, labels, rotation=90, fontsize=size)
    axes.set_yticks(shown, labels, fontsize=size)
    axes.minorticks_off()
    axes.tick_params(length=0)
    for (i, j), value in np.ndenumerate(matrix) if count <= 10 else ():
        colour = "white" if abs(value) > 0.6 else "black"
        axes.text(
            j,
            i,
            f"{round(value, 2) + 0.0:.2f}".replace("-", "−"),
            ha="center",
            va="center",
            fontsize=size - 1,
            color=colour,
        )
    return figure


def ranking(style: Style, name: str, sizes: Mapping[str, float], stat: float | None) -> Figure:
    """Draw a result's largest systematic errors as bars, with a line at its statistical error."""
    figure, (axes,) = frame(style, left=0.36)
    places = np.arange(len(sizes))
    axes.barh(places, list(sizes.values()), 0.7, color=TOTAL)
    axes.set_yticks(places, [_short(style.label(source), 26) for source in sizes], fontsize=8)
    axes.tick_params(axis="y", which="both", left=False, right=False)
    if stat:
        axes.axvline(stat, color="black", ls="--", lw=1, label="statistical")
        axes.legend(loc="lower right", fontsize=8, frameon=True, framealpha=0.9, edgecolor="none")
    axes.set(
        ylim=(max(len(sizes), 6) - 0.4, -0.6), xlabel=f"Error of {_short(style.label(name), 36)}"
    )
    axes.xaxis.set(
        major_locator=MaxNLocator(4), major_formatter=FuncFormatter(lambda x, _: f"{x:.3g}")
    )
    return figure


def argand(style: Style, wave: Mapping[str, Any]) -> Figure:
    """Draw a wave in the complex plane, with a band made of the 1σ ellipse at each mass."""
    figure, (axes,) = frame(style)
    real, imag, (masses, *knots) = _numbers(wave, "real"), _numbers(wave, "imag"), wave["knots"]
    sizes, turns = np.linalg.eigh(_numbers(wave, "covariance"))
    heights, widths = 2 * np.sqrt(np.maximum(sizes, 0)).T
    angles = np.degrees(np.arctan2(turns[:, 1, 1], turns[:, 0, 1]))
    centres = np.column_stack([real, imag])
    band = {
        "units": "xy",
        "offsets": centres,
        "offset_transform": axes.transData,
        "color": "#CFE6F5",
    }
    axes.add_collection(EllipseCollection(widths, heights, angles, rasterized=True, **band))
    axes.plot(real, imag, color=TOTAL, lw=1.2)
    axes.plot(*knots, "k.", ms=4)
    for index in np.unique(np.linspace(0, len(masses) - 1, 7).round().astype(int)):
        where = knots[0][index], knots[1][index]
        axes.annotate(f"{masses[index]:.2f}", where, (4, 4), textcoords="offset points", fontsize=8)
    axes.set(xlabel="Real part", ylabel="Imaginary part")
    axes.margins(0.12)
    axes.set_aspect("equal", "datalim")
    return figure


def wave_motion(style: Style, wave: Mapping[str, Any]) -> Figure:
    """Draw a wave's magnitude and phase (degrees) against the pair's mass (GeV), with 1σ errors."""
    figure, axes = frame(style, (1, 1))
    z, covariance = (
        _numbers(wave, "real") + 1j * _numbers(wave, "imag"),
        _numbers(wave, "covariance"),
    )
    size, phase = np.abs(z), np.degrees(np.unwrap(np.angle(z)))
    for panel, values, turn, label in zip(
        axes, (size, phase), (1, 1j), ("Magnitude", "Phase [°]"), strict=True
    ):
        way = np.column_stack([(turn * z / size).real, (turn * z / size).imag])
        errors = np.sqrt(np.einsum("ma,mab,mb->m", way, covariance, way))
        errors = errors if turn == 1 else np.minimum(np.degrees(errors / size), 180)
        if wave["smooth"]:
            panel.fill_between(wave["masses"], values - errors, values + errors, color="#CFE6F5")
            panel.plot(wave["masses"], values, color=TOTAL, lw=1.2)
        else:
            panel.errorbar(wave["masses"], values, errors, fmt=".", color=TOTAL, lw=0.8)
        panel.set_ylabel(label, loc="center")
    axes[1].set_xlabel("m [GeV]")
    return figure

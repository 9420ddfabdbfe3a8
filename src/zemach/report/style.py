"""How an analysis wants its figures and tables to look."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from zemach.report.tables import TextTable
from zemach.report.typography import number, typeset

_OWN: dict[str, Any] = {
    "font.size": 10,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "xtick.top": True,
    "ytick.right": True,
    "xtick.minor.visible": True,
    "ytick.minor.visible": True,
    "xaxis.labellocation": "right",
    "yaxis.labellocation": "top",
    "legend.frameon": False,
}
_ALWAYS: dict[str, Any] = {
    "text.parse_math": False,  # a column's name is text, whatever it has in it
    "text.usetex": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "pdf.fonttype": 42,  # journals refuse the default, type 3
    "figure.autolayout": False,
    "savefig.bbox": "standard",
}


def _from_mplhep(name: str) -> dict[str, Any]:
    """Return the settings of an mplhep style for fonts, ticks and frame, scaled to our figures."""
    import matplotlib.font_manager as fonts
    import mplhep

    style = dict(getattr(mplhep.style, name))
    scale = 11 / style.get("font.size", 11)
    found = {
        key: value * scale
        if isinstance(value, int | float) and key.endswith(("size", "width", "pad"))
        else value
        for key, value in style.items()
        if key.startswith(
            (
                "font.size",
                "font.weight",
                "xtick.",
                "ytick.",
                "axes.line",
                "axes.label",
                "xaxis.",
                "yaxis.",
            )
        )
    }
    family = style.get("font.family", "sans-serif")
    wanted = style.get(f"font.{family if isinstance(family, str) else family[0]}", family)
    known = {font.name.lower(): font.name for font in fonts.fontManager.ttflist}
    own = [
        known[n.lower()]
        for n in ([wanted] if isinstance(wanted, str) else wanted)
        if n.lower() in known
    ]
    # DejaVu comes last, for the Greek letters, subscripts and superscripts that other fonts lack.
    return found | {
        "font.family": [
            *own[:1],
            "DejaVu Serif" if "serif" in family and "sans" not in family else "DejaVu Sans",
        ]
    }


@dataclass(frozen=True)
class Style:
    """The look that `report` asks for: an mplhep style, the experiment's name, and labels."""

    style: str | None
    experiment: str
    labels: Mapping[str, str]

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> Style:
        """Return the style that is recorded in the content of results.json."""
        report = content.get("report", {})
        return cls(report.get("style"), report.get("experiment", ""), report.get("labels", {}))

    def label(self, name: str) -> str:
        """Return the user's label for a name, or else the name itself, typeset.

        A name may have its unit after it, and `TERM.KEY` takes its term's label.
        """
        bare, bracket, unit = name.partition(" [")
        owner, _, key = bare.partition(".")
        if name not in self.labels and bare in self.labels:
            name = self.labels[bare] + bracket + unit
        elif name not in self.labels and owner in self.labels and key.isidentifier():
            name = f"{self.labels[owner]} {key}{bracket}{unit}"
        return typeset(self.labels.get(name, name))

    def table(self, table: TextTable) -> TextTable:
        """Return the table with the user's labels, and with its names and numbers typeset."""
        rows = [
            [
                self.label(cell) if index < table.text else number(cell)
                for index, cell in enumerate(row)
            ]
            for row in table.rows
        ]
        return table._replace(
            title=typeset(table.title), header=list(map(self.label, table.header)), rows=rows
        )

    @contextmanager
    def applied(self, look: bool = True) -> Iterator[None]:
        """Apply the style to matplotlib within a `with` block, and then restore the settings.

        Without `look`, the user's own fonts and sizes stay.
        """
        import matplotlib as mpl

        own = _OWN | (_from_mplhep(self.style) if self.style else {}) if look else {}
        with mpl.rc_context(own | _ALWAYS):  # type: ignore[arg-type]
            yield

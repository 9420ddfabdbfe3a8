"""The report and all that goes with it, as files."""

import base64
import json
import re
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from zemach.core.workers import Workers
from zemach.report import figures, hepdata, html, paper
from zemach.report.contents import Extras, sections
from zemach.report.figure_list import FigureEntry
from zemach.report.fonts import small_fonts
from zemach.report.style import Style
from zemach.report.ticks import settle

#: The usual time in seconds that it takes to draw a figure.
_FIGURE = 0.2


def _drawn(style: Style, picture: FigureEntry) -> tuple[bytes, bytes]:
    """Draw a figure, and return it as PNG and as PDF."""
    with style.applied(), np.errstate(all="ignore"):
        figure = picture.figure(style, **picture.numbers)
        figure.set_dpi(figures.PNG_DPI)
        settle(figure)
        png = figures.saved(figure, "png")
        with small_fonts(figure):
            return png, figures.saved(figure, "pdf")


def _stem(name: str, taken: Counter[str]) -> str:
    """Return a file name without ending that is safe on every system, and note it in `taken`.

    It differs from all earlier ones, even where the case of letters is ignored.
    """
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:120] or "table"
    taken[stem.lower()] += 1
    return stem if taken[stem.lower()] == 1 else f"{stem}--{taken[stem.lower()]}"


def report_files(content: Mapping[str, Any], extras: Extras, workers: Workers) -> dict[str, bytes]:
    """Return report.html and its figures, tables and HEPData files, by their relative paths."""
    style, files = Style.of(content), dict[str, bytes]()
    with np.errstate(all="ignore"):
        parts = sections(content, extras)
    pictures, taken = [picture for section in parts for picture in section.pictures], Counter[str]()
    drawn = workers.map(partial(_drawn, style), pictures, usual=_FIGURE)
    for picture, (png, pdf) in zip(pictures, drawn, strict=True):
        picture.name = _stem(picture.name, taken)
        picture.address = "data:image/png;base64," + base64.b64encode(png).decode()
        numbers = json.loads(json.dumps(picture.numbers), parse_constant=lambda _: None)
        made = {
            "png": png,
            "pdf": pdf,
            "json": json.dumps({"caption": picture.caption, **numbers}).encode(),
        }
        files |= {f"figures/{picture.name}.{form}": data for form, data in made.items()}
    taken = Counter({"macros": 1, "values": 1})
    for section in parts:
        for own in (section.tables, section.details):
            for index, table in enumerate(own):
                stem = _stem((table.name or table.title).lower(), taken)
                own[index] = style.table(table)._replace(name=stem)
                texts = {
                    "tex": paper.tabular(own[index]),
                    "md": paper.markdown(own[index]),
                    "csv": paper.csv(table),
                }
                files |= {f"tables/{stem}.{form}": text.encode() for form, text in texts.items()}
    files["tables/macros.tex"] = paper.macros(content).encode()
    files["tables/values.csv"] = paper.values(content).encode()
    files |= {
        f"hepdata/{name}": text.encode() for name, text in hepdata.submission(content).items()
    }
    return files | {"report.html": html.page(content, parts, extras.resolved).encode()}

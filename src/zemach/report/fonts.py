"""Small copies of fonts, from which a PDF file takes its glyphs.

matplotlib reads all of a font again for each PDF file, and that takes longer than the drawing.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text

from zemach.report.typography import SYMBOLS

_USUAL = "".join(map(chr, range(32, 127))) + SYMBOLS + "°±…"


@cache
def _trimmed(path: str) -> tuple[bytes, frozenset[str]]:
    """Return a TrueType font with only the usual characters, and those of them that it has."""
    from fontTools import subset

    options = subset.Options(
        notdef_outline=True,
        legacy_kern=True,
        layout_features=["kern", "liga"],
        layout_scripts=["DFLT", "latn"],
    )
    options.drop_tables += ["FFTM", "MATH"]
    with subset.load_font(path, options) as font:
        subsetter = subset.Subsetter(options)
        subsetter.populate(text=_USUAL)
        subsetter.subset(font)
        font.save(buffer := io.BytesIO())
        return buffer.getvalue(), frozenset(map(chr, font.getBestCmap())) | {"\n"}


@contextmanager
def small_fonts(figure: Figure) -> Iterator[None]:
    """Give the texts of a figure that has been drawn the small copies of their fonts, for a while.

    A text keeps its whole font if the copy lacks one of its characters.
    """
    changed: list[tuple[Text, FontProperties]] = []
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            for text in figure.findobj(Text):
                if not (text.get_text() and text.get_visible()):
                    continue
                whole = text.get_fontproperties()
                path = str(findfont(whole))
                if not path.lower().endswith(".ttf"):
                    continue
                content, characters = _trimmed(path)
                if characters.issuperset(text.get_text()):
                    if not (copy := Path(folder, Path(path).name)).exists():
                        copy.write_bytes(content)
                    small = whole.copy()
                    small.set_file(copy)
                    text.set_fontproperties(small)
                    changed.append((text, whole))
            yield
        finally:
            for text, whole in changed:
                text.set_fontproperties(whole)

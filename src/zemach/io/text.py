"""Tables as text: separated by commas, semicolons, tabs or spaces, under a row of names."""

import csv
import gzip
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np

from zemach.core.arrays import Array
from zemach.core.encodings import encoding_of
from zemach.core.errors import InputError
from zemach.io.base import EventFile

_WORDS = {"": "nan", "true": "1", "false": "0"}
#: A row that starts with a spreadsheet's error, such as #DIV/0! or #N/A, is a row all the same.
_COMMENT = re.compile(r"\s*#(?!(?:[A-ZÀ-Ý/0¡¿]+[!?]?|#+)[,;\t]|[A-Z/0]+[!?] |N/A )")
_HASH = re.compile(r"^\s*#+\s*")
_TITLES = 20  # lines among which the names are looked for
_SAMPLE = 200  # rows looked at to tell numbers from text


def _separator(header: str) -> str:
    return next((mark for mark in "\t;," if mark in header), " ")


class TextFile(EventFile):
    """A table of events in a text file, such as CSV, which may be compressed with gzip."""

    def __init__(self, path: Path) -> None:
        self.path, self.events = path, None
        with self._rows() as rows:
            head = list(islice(rows, _SAMPLE))
        if not head:
            raise InputError(f"{self.label} is empty.")
        line, self._names = head[0][0], [cell.strip() for cell in head[0][1]]
        if all(self._number(cell) is not None for cell in self._names):
            raise InputError(f"{self.label}:{line}: the first row must name the columns.")
        below = [cell for _, row in head[1:2] for cell in row]
        if not all(self._names[1:]) and below and all(self._number(c) is None for c in below):
            raise InputError(
                f"{self.label}:{line}: the first row must name the columns. Start a title with '#'."
            )
        named = [name for name in self._names if name]
        if repeated := [name for name in named if named.count(name) > 1]:
            raise InputError(f"{self.label}:{line}: two columns are called '{repeated[0]}'.")
        for line, row in head[1:]:
            self._check_length(line, row)
        self.columns = {}
        for index, name in enumerate(self._names):
            numbers = [self._number(row[index]) is not None for _, row in head[1:]]
            if name:
                self.columns[name] = "number" if any(numbers) or not numbers else "text"

    def is_flat(self, column: str) -> bool:
        return True  # a cell that is not a number is refused when it is read

    @contextmanager
    def _rows(self) -> Iterator[Iterator[tuple[int, list[str]]]]:
        """Open the file, and give its rows with their line numbers, from the row of names on.

        Blank rows and comments are left out.
        """
        with gzip.open(self.path) if self.path.suffix == ".gz" else self.path.open("rb") as raw:
            encoding = encoding_of(raw.read(65536), whole=False)
            raw.seek(0)
            text = io.TextIOWrapper(raw, encoding, errors="replace", newline="")
            numbered = ((n, s) for n, s in enumerate(text, 1) if s.strip(" \t\r\n,;\x1a"))
            head = list(islice(numbered, _SAMPLE))
            start = self._header(head)
            lines = chain(head[start + 1 :], numbered)
            header = [(n, _HASH.sub("", s)) for n, s in head[start : start + 1]]
            self._separator = _separator(header[0][1] if header else "")
            yield self._split(chain(header, ((n, s) for n, s in lines if not _COMMENT.match(s))))

    def _header(self, head: list[tuple[int, str]]) -> int:
        """Return the index in `head` of the line that names the columns.

        It is the first that fits the rows below it, and the lines above it are a title. numpy
        writes the names as a comment, right above the numbers.
        """
        plain = [i for i, (_, text) in enumerate(head) if not _COMMENT.match(text)]
        for index in (*plain[:_TITLES], *(i - 1 for i in plain[:1] if i)):
            text = _HASH.sub("", head[index][1])
            self._separator = _separator(text)
            below = [head[i] for i in plain if i > index][:2]
            names, *rows = [row for _, row in self._split(iter([(0, text), *below]))] or [[]]
            if (
                rows
                and not any(self._is_data(head[i][1]) for i in plain if i < index)
                and all(len(row) == len(names) for row in rows)
                and any(cell.strip() and self._number(cell) is not None for cell in rows[-1])
                and all(
                    n.strip() or not c.strip() for n, c in zip(names[1:], rows[-1][1:], strict=True)
                )
                and not any(n.strip() and self._number(n) is not None for n in names)
            ):
                return index
        return next((i for i in plain if not head[i][1].lower().startswith("sep=")), len(head))

    def _is_data(self, text: str) -> bool:
        """Tell whether a line holds only numbers. Such a line must not be taken for a title."""
        cells = [cell for _, row in self._split(iter([(0, text)])) for cell in row if cell.strip()]
        return all(self._number(cell) is not None for cell in cells)

    def _split(self, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
        number = 0

        def texts() -> Iterator[str]:
            nonlocal number
            for number, text in lines:  # noqa: B007
                yield text.strip() if self._separator == " " else text

        for row in csv.reader(texts(), delimiter=self._separator, skipinitialspace=True):
            yield number, row

    def _check_length(self, line: int, row: list[str]) -> None:
        if len(row) != len(self._names):
            raise InputError(
                f"{self.label}:{line}: this row has {len(row)} cells, and the first row "
                f"{len(self._names)}. The first row must name the columns; start a title or a "
                "comment with '#'."
            )

    def _number(self, cell: str) -> float | None:
        text = cell.strip().lower().replace("−", "-")
        if self._separator == ";" and "." not in text:
            text = text.replace(",", ".")
        try:
            return None if "_" in text else float(_WORDS.get(text, text))
        except ValueError:
            return None

    def _read(self, columns: Sequence[str], size: int) -> Iterator[tuple[int, dict[str, Array]]]:
        indices, marks = [self._names.index(name) for name in columns], set[str]()
        with self._rows() as rows:
            next(rows)
            while True:
                lines, cells = [], []
                for line, row in islice(rows, size):
                    self._check_length(line, row)
                    lines.append(line)
                    cells.append([row[index] for index in indices])
                if not lines:
                    return
                by_column = dict(zip(columns, zip(*cells, strict=True), strict=True))
                if self._separator == ";":
                    marks |= {m for c in by_column.values() for m in ",." if m in "".join(c)}
                    if len(marks) > 1:
                        raise InputError(
                            f"{self.label} has both points and commas in its numbers, so one may "
                            "mark thousands. Save it with one decimal mark and no other."
                        )
                yield len(lines), {n: self._column(n, c, lines) for n, c in by_column.items()}

    def _column(self, name: str, cells: Sequence[str], lines: list[int]) -> Array:
        if "_" not in "".join(cells):  # Python would read 1_000
            with suppress(ValueError):
                return np.array([float(cell) for cell in cells])
        numbers = [self._number(cell) for cell in cells]
        if None in numbers:
            index = numbers.index(None)
            raise InputError(
                f"{self.label}:{lines[index]}: '{cells[index]}' in column '{name}' is not a number."
                + " A decimal comma goes only with semicolons between cells."
                * ("," in cells[index])
            )
        return np.array(numbers)

"""Tables as text: separated by commas, semicolons, tabs or spaces, under a row of names."""

import csv
import gzip
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
_SAMPLE = 200  # rows looked at to tell numbers from text


class TextFile(EventFile):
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
        return True  # a cell that is no number is named when it is met

    @contextmanager
    def _rows(self) -> Iterator[Iterator[tuple[int, list[str]]]]:
        """With their line numbers, without blank rows and comments."""
        with gzip.open(self.path) if self.path.suffix == ".gz" else self.path.open("rb") as raw:
            encoding = encoding_of(raw.read(65536), whole=False)
            raw.seek(0)
            text = io.TextIOWrapper(raw, encoding, errors="replace", newline="")
            numbered = ((n, s) for n, s in enumerate(text, 1) if s.strip(" \t\r\n,;\x1a"))
            lines = ((n, s) for n, s in numbered if not _COMMENT.match(s))
            first = next(lines, None)
            if first is not None and first[1].strip().lower().startswith("sep="):
                first = next(lines, None)  # a spreadsheet's note to itself
            self._separator = next((s for s in "\t;," if first and s in first[1]), " ")
            yield self._split(chain([first] if first else [], lines))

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
        try:
            return np.array([float(cell) for cell in cells])
        except ValueError:
            numbers = [self._number(cell) for cell in cells]
        if None in numbers:
            index = numbers.index(None)
            raise InputError(
                f"{self.label}:{lines[index]}: '{cells[index]}' in column '{name}' is not a number."
                + " A decimal comma goes only with semicolons between cells."
                * ("," in cells[index])
            )
        return np.array(numbers)

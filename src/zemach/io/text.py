"""Tables as text: separated by commas, semicolons, tabs or spaces, under a row of names."""

import gzip
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TextIO

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.core.integers import EXACT, rounded
from zemach.core.threads import in_threads
from zemach.io.arrow import texts, to_arrow, to_numpy
from zemach.io.base import ColumnError, EventFile
from zemach.io.columns import Column
from zemach.io.decoding import encoding_of
from zemach.io.locations import Location
from zemach.io.text_header import BLANK, COMMENT, MISSING, WORDS, Header, wrong_length

_HEAD = 2**16  # the bytes from which the encoding is found
_BLOCK = 2**23  # the characters that are parsed at a time
_NOT_ASCII = bytes(range(128, 256))


class TextFile(EventFile):
    """A table of events in a text file, such as CSV, which may be compressed with gzip."""

    def __init__(self, path: Location) -> None:
        self.path, self.events = path, None
        with self._text() as text:
            self._header = header = Header(text, self.label)
        self.columns = {
            name: Column(header.kind(index), long=header.has_integers(index))
            for index, name in enumerate(header.names)
            if name
        }

    @contextmanager
    def _text(self) -> Iterator[TextIO]:
        with self.path.open("rb") as file:
            raw: Any = gzip.open(file) if self.path.suffix == ".gz" else file  # noqa: SIM115
            encoding = encoding_of(raw.read(_HEAD).rstrip(_NOT_ASCII))  # A letter may be cut.
            raw.seek(0)
            yield io.TextIOWrapper(raw, encoding, errors="replace")

    def read(self, columns: Sequence[str], size: int) -> Iterator[tuple[int, dict[str, Any]]]:
        # To count the rows, one column must be parsed.
        indices = [self._header.names.index(name) for name in columns] or [0]
        marks = self._header.decimal_marks(indices[: len(columns)])

        def tried(job: tuple[int, bytes, set[str]]) -> tuple[int, bytes, list[Array] | None]:
            line, block, known = job
            return line, block, self._plain(block, indices, known) if columns else None

        for line, block, found in in_threads(tried, ((*b, set(marks)) for b in self._blocks())):
            if found is None:
                cells, lines = self._cells(block, line, indices)
                marks |= self._decimal_marks(cells[: len(columns)])
                if len(marks) > 1:
                    raise InputError(
                        f"{self.label} has both points and commas in its numbers, so one may "
                        "mark thousands. Save it with one decimal mark and no other."
                    )
                found = [self._numbers(*each, lines) for each in zip(columns, cells, strict=False)]
            count = len(found[0] if found else cells[0])
            for start in range(0, count, size):
                part = {n: x[start : start + size] for n, x in zip(columns, found, strict=True)}
                yield min(size, count - start), part

    def _blocks(self) -> Iterator[tuple[int, bytes]]:
        """Yield the lines below the names in blocks of UTF-8, each with its first line's number."""
        with self._text() as text:
            for _ in range(line := self._header.line):
                text.readline()
            while block := (text.read(_BLOCK) + text.readline()).encode():
                # A cell in quotes may go on in the next lines.
                while b'"' in block and block.count(b'"') % 2 and (more := text.read(len(block))):
                    block += (more + text.readline()).encode()
                yield line + 1, block
                line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))

    def _parsed(
        self, block: Any, indices: list[int], kind: Any, point: str = ".", **options: Any
    ) -> list[Any]:
        """Return these columns of a block as Arrow arrays of one type."""
        import pyarrow as pa
        from pyarrow import csv

        names, wanted = list(map(str, range(len(self._header.names)))), list(map(str, indices))
        table = csv.read_csv(
            pa.BufferReader(block),
            # Arrow's own threads would take every core, and would not know a row's number.
            csv.ReadOptions(column_names=names, use_threads=False),
            csv.ParseOptions(delimiter=self._header.separator, **options),
            csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, kind),
                null_values=list(MISSING),
                decimal_point=point,
            ),
        )
        return [column.combine_chunks() for column in table.columns]

    def _plain(self, block: bytes, indices: list[int], marks: set[str]) -> list[Array] | None:
        """Return the columns of a block that has only rows of plain numbers, and else None."""
        import pyarrow as pa

        quotes = block.count(b'"') if b'"' in block else 0
        separator, point = self._header.separator, min(marks, default=".")
        padded = separator == " " and any(
            gap in b"\n" + block + b"\n" for gap in (b"  ", b"\n ", b" \n", b"\t")
        )
        if padded or (separator == ";" and len(marks) != 1) or b"#" in block or quotes % 2:
            return None
        with suppress(pa.ArrowInvalid):
            columns = self._parsed(
                block, indices, pa.float64(), point, newlines_in_values=quotes > 0
            )
            found = [rounded(to_numpy(column)) for column in columns]
            blank_rows = all(column.null_count for column in columns)
            long = (x for i, x in zip(indices, found, strict=True) if self._header.has_integers(i))
            if not blank_rows and not any((np.abs(x) >= EXACT).any() for x in long):
                return found
        return None

    def _cells(self, block: bytes, line: int, indices: list[int]) -> tuple[list[Any], Array]:
        """Return the columns as text, without comments and blank rows, and each row's line."""
        import pyarrow as pa
        import pyarrow.compute as pc

        separator, faults = self._header.separator, []

        def noted(row: Any) -> str:
            faults.append(row)
            return "skip"

        lines = pc.split_pattern(texts([block]), "\n").flatten()
        skipped = to_numpy(pc.match_substring_regex(lines, f"^[{BLANK}]*$|^\\s*#"))
        for index in np.flatnonzero(skipped):
            text = lines[index].as_py()
            skipped[index] = not text.strip(BLANK) or bool(COMMENT.match(text))
        lines, numbers = lines.filter(to_arrow(~skipped)), np.flatnonzero(~skipped) + line
        if not len(lines):
            return [lines] * len(indices), numbers
        if separator == " ":
            words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
            lines = pc.binary_join(words, texts([b" "])[0])
        elif b' "' in block:
            lines = pc.replace_substring_regex(lines, f'(^|{separator}) +"', r'\1"')
        whole = pa.ListArray.from_arrays(to_arrow(np.array([0, len(lines)], np.int32)), lines)
        text = pc.binary_join(whole, texts([b"\n"])[0])[0].as_buffer()
        cells = self._parsed(
            text,
            indices,
            pa.string(),
            newlines_in_values=True,
            invalid_row_handler=noted,
        )
        if faults:
            where = f"{self.label}:{numbers[faults[0].number - 1]}"
            raise wrong_length(where, faults[0].actual_columns, faults[0].expected_columns)
        if (
            len(cells[0]) < len(lines)
            and (quotes := to_numpy(pc.count_substring(lines, '"'))).sum() % 2
        ):
            raise InputError(
                f"{self.label}:{numbers[(quotes % 2).argmax()]}: a quote is not closed."
            )
        return cells, numbers

    def _decimal_marks(self, cells: list[Any]) -> set[str]:
        """Return the marks that these columns have, in a file where either may be the decimal."""
        import pyarrow.compute as pc

        marks = ",." if self._header.separator == ";" else ""
        return {m for m in marks for each in cells if pc.any(pc.match_substring(each, m)).as_py()}

    def _numbers(self, name: str, cells: Any, lines: Array) -> Array:
        """Return a column of text as numbers. Those of 2^53 and more keep all their digits."""
        import pyarrow as pa
        import pyarrow.compute as pc

        text = pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-")
        if self._header.separator == ";":
            text = pc.replace_substring(text, ",", ".")
        words, numbers = (to_arrow(np.array(list(each))) for each in (WORDS, WORDS.values()))
        text = pc.coalesce(numbers.take(pc.index_in(text, words)), text)
        try:
            values = to_numpy(text.cast(pa.float64()))
        except pa.ArrowInvalid:
            index = _first_not_number(text)
            cell = cells[index].as_py()
            raise ColumnError(
                f"{self.label}:{lines[index]}: '{cell}' in column '{name}' is not a number."
                + " A decimal comma goes only with semicolons between cells." * ("," in cell)
            ).about(name) from None
        if len(large := np.flatnonzero(np.abs(values) >= EXACT)):
            values = values.astype(object)
            written = text.take(to_arrow(large)).to_pylist()
            values[large] = [int(x) if x.lstrip("+-").isdecimal() else float(x) for x in written]
        return values


def _first_not_number(text: Any) -> int:
    """Return the index of the first cell that Arrow cannot convert, by bisection."""
    import pyarrow as pa

    low, high = 0, len(text)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            text[low:middle].cast(pa.float64())
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low

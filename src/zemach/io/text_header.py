"""Finds the row of names in a text table, below any title, and how its cells are separated."""

import csv
import re
from collections.abc import Iterable
from contextlib import suppress

from zemach.core.errors import InputError

#: The cells that stand for a missing value, and all the words that stand for a number.
MISSING = ("", "NA")
WORDS = dict.fromkeys(MISSING, "nan") | {
    spelled(word): number
    for word, number in (("true", "1"), ("false", "0"))
    for spelled in (str.lower, str.title, str.upper)
}
#: A row with only these characters is blank.
BLANK = " \t\n,;\x1a"
#: A row that starts with a spreadsheet's error, such as #DIV/0! or #N/A, is a row all the same.
COMMENT = re.compile(r"\s*#(?!(?:[A-ZÀ-Ý/0¡¿]+[!?]?|#+)[,;\t]|[A-Z/0]+[!?] |N/A )")
_HASH = re.compile(r"^\s*#+\s*")
_SEPARATORS = "\t;, "  # in the order of preference
_TITLES = 20  # lines among which the names are looked for
_SAMPLE = 200  # rows looked at to tell numbers from text


def wrong_length(where: str, cells: int, names: int) -> InputError:
    """Return the refusal of a row that has another number of cells than there are names."""
    return InputError(
        f"{where}: this row has {cells} cells, and the first row {names}. The first row must name "
        "the columns; start a title or a comment with '#'."
    )


class Header:
    """The names of a table's columns, their line and their separator, with the first rows."""

    def __init__(self, text: Iterable[str], label: str) -> None:
        numbered = ((n, line.lstrip("\ufeff")) for n, line in enumerate(text, 1))
        plain, comment = list[tuple[int, str]](), list[tuple[int, str]]()
        for each in ((n, line) for n, line in numbered if line.strip(BLANK)):
            if not COMMENT.match(each[1]):
                plain.append(each)
            elif not plain:  # numpy writes the names as a comment, right above the numbers.
                comment = [each]
            if len(plain) == _SAMPLE:
                break
        if not any(self._fits(each, plain) for each in (*plain[:_TITLES], *comment)):
            first = next((each for each in plain if not each[1].lower().startswith("sep=")), None)
            if first is None:
                raise InputError(f"{label} is empty.")
            self._fits(first, plain)
        self._check(f"{label}:{self.line}")

    def _fits(self, line: tuple[int, str], plain: list[tuple[int, str]]) -> bool:
        """Take a line as the names, and tell whether it fits the rows below it.

        The lines above it must be a title, and not rows of numbers.
        """
        self.line, text = line[0], _HASH.sub("", line[1]).strip("\n")
        following = [(n, each) for n, each in plain if n > self.line][:_TITLES]
        end = next((n for n, each in following if each.count('"') % 2), 0)
        if end and text.count('"') % 2:  # A name in quotes goes on in the next lines.
            text = "".join([text, "\n", *(each for n, each in following if n <= end)]).strip("\n")
            self.line = end
        self.separator, sniffer = " ", csv.Sniffer()
        sniffer.preferred = list(_SEPARATORS)
        with suppress(csv.Error):  # A single name has no separator.
            bare = re.sub('"[^"]*"|\'', "x", text)
            self.separator = sniffer.sniff(bare, _SEPARATORS).delimiter
        self.names = names = [cell.strip() for cell in self._split([text])[0]]
        below = [each for n, each in plain if n > self.line]
        self._rows = self._split(below)
        rows = self._rows[:2]
        # R's write.table gives the rows names in quotes, and leaves out a name for that column.
        # Between commas, one more cell could also come from a decimal comma.
        longer = bool(rows) and len(rows[0]) == len(names) + 1 and self.separator != ","
        if longer and text[:1] == below[0][:1] == '"':
            names.insert(0, "")
        above = self._split([each for n, each in plain if n < line[0]])
        return (
            bool(rows)
            and not any(all(map(self._is_number, row)) for row in above)
            and all(len(row) == len(names) for row in rows)
            and any(cell.strip() and self._is_number(cell) for cell in rows[-1])
            and all(n or not cell.strip() for n, cell in zip(names[1:], rows[-1][1:], strict=True))
            and not any(name and name != "NA" and self._is_number(name) for name in names)
        )

    def _check(self, where: str) -> None:
        if all(map(self._is_number, self.names)):
            raise InputError(f"{where}: the first row must name the columns.")
        below = [cell for row in self._rows[:1] for cell in row]
        if not all(self.names[1:]) and below and not any(map(self._is_number, below)):
            raise InputError(
                f"{where}: the first row must name the columns. Start a title with '#'."
            )
        named = [name for name in self.names if name]
        if repeated := [name for name in named if named.count(name) > 1]:
            raise InputError(f"{where}: two columns are called '{repeated[0]}'.")

    def _split(self, lines: list[str]) -> list[list[str]]:
        if self.separator == " ":
            lines = [line.strip() for line in lines]
        return list(csv.reader(lines, delimiter=self.separator, skipinitialspace=True))

    def _is_number(self, cell: str) -> bool:
        text = cell.strip().replace("−", "-")
        with suppress(ValueError):
            float(WORDS.get(text, text.replace(",", ".") if self.separator == ";" else text))
            return "_" not in text
        return False

    def _cells(self, index: int) -> list[str]:
        return [row[index].strip() for row in self._rows if len(row) == len(self.names)]

    def kind(self, index: int) -> str:
        """Return "number" or "text" for a column, judged by its first cells."""
        cells = self._cells(index)
        return "number" if not cells or any(map(self._is_number, cells)) else "text"

    def decimal_marks(self, indices: list[int]) -> set[str]:
        """Return the marks in the first cells of these columns, if either may be the decimal."""
        text = "".join(cell for index in indices for cell in self._cells(index))
        return set(text) & set(",.") if self.separator == ";" else set()

    def has_integers(self, index: int) -> bool:
        """Tell whether the first cells of a column are all whole numbers, or missing."""
        return all(cell in MISSING or cell.lstrip("+-−").isdecimal() for cell in self._cells(index))

"""Opens the event files that the entries of an analysis name."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from zemach.config.document import Document
from zemach.core.errors import Place, at
from zemach.io.arrays import GIVEN
from zemach.io.base import EventFile
from zemach.io.files import find, open_files


class InputFiles:
    """The event files of one plan, each opened when it is first asked for.

    `written` is the analysis as plain data. A variation uses the `nominal` plan's files wherever it
    names the same ones.
    """

    def __init__(
        self, document: Document, written: dict[str, Any], nominal: InputFiles | None
    ) -> None:
        self._document, self._written, self._nominal = document, written, nominal
        #: The files that were opened for this plan itself, by the place of their entry.
        self.own: dict[Place, list[EventFile]] = {}

    def _named_files(self, place: Place) -> tuple[list[str], str | None]:
        """Return `file` and `tree` of the entry at a place. There are none if that is gone."""
        entry = self._written
        for key in place:
            entry = entry.get(str(key), {})
        return entry.get("file", []), entry.get("tree")

    def _has_nominal_files(self, place: Place) -> bool:
        """Tell whether an entry names the same files and tree as in the nominal plan."""
        nominal, places = self._nominal, (place, place[:2])
        return bool(
            nominal and all(nominal._named_files(p) == self._named_files(p) for p in places)
        )

    def of(self, place: Place) -> list[EventFile]:
        """Return the opened files of a sample, a friend or an entry of `events`."""
        if self._nominal and self._has_nominal_files(place):
            return self._nominal.of(place)
        if place not in self.own:
            self.own[place] = self._opened(place)
        return self.own[place]

    def _opened(self, place: Place) -> list[EventFile]:
        names, tree = self._named_files(place)
        if place[2:] and not names:  # A friend without a `file` lies in the sample's own files.
            return self._opened_with(place[:2], tree, (*place, "tree"))
        if names == [GIVEN] and place[1:] in [(name,) for name in self._document.given]:
            return [self._document.given[str(place[1])]]
        return self._opened_with(place, tree, (*place, "tree" if tree else "file"))

    def _opened_with(self, place: Place, tree: str | None, blamed: Place) -> list[EventFile]:
        """Open the files that are named at a place. A failure to open one is told at `blamed`."""
        names = self._named_files(place)[0]
        # A path from the command line may be relative to the working folder.
        typed = any(self._document.patch_at((*place, "file", i + 1)) for i in range(len(names)))
        with at(*place, "file"):
            paths = find(names, [self._document.folder, *[Path.cwd()] * typed])
        with at(*blamed):
            return [file for path in paths for file in open_files(path, tree)]

    def by_place(self) -> dict[Place, list[EventFile]]:
        """Return the files that the plan reads, by the place of their entry."""
        found = dict(self.own)
        for place in self._nominal.by_place() if self._nominal else ():
            if self._has_nominal_files(place):
                found[place] = self.of(place)
        return found

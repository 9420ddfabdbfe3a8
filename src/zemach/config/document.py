"""An analysis as it is written, before validation, and where each part of it came from."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from zemach.config import yaml
from zemach.config.patches import patched
from zemach.core.errors import InputError, Place, did_you_mean
from zemach.io.arrays import GivenTable
from zemach.io.decoding import encoding_of
from zemach.parameters.plugins import Plugin

_MOST_BYTES = 1_000_000


@dataclass(frozen=True)
class Document:
    """The plain data of an analysis, with the file and line, or the patch, behind each entry."""

    data: dict[str, Any]
    folder: Path  # the folder that the paths in the analysis are relative to
    source: str = ""
    lines: Mapping[Place, int] = field(default_factory=dict)
    #: The places that were patched, each with a label for messages.
    patches: tuple[tuple[Place, str], ...] = ()
    #: For the entries that come from included files, each one's file.
    sources: Mapping[Place, str] = field(default_factory=dict)
    plugins: Mapping[str, Plugin] = field(default_factory=dict)
    #: The samples that are given in Python. They take the place of their entries' files.
    given: Mapping[str, GivenTable] = field(default_factory=dict)

    @classmethod
    def alone(cls, path: Path) -> Document:
        """Read one analysis file, without the files that it includes."""
        try:
            with path.open("rb") as file:
                content = file.read(_MOST_BYTES + 1)
        except OSError as error:
            hint = did_you_mean(path.name, (p.name for p in path.parent.glob("*.y*ml")))
            if (path / "analysis.yaml").is_file():
                hint = f" Did you mean '{path / 'analysis.yaml'}'?"
            raise InputError(f"cannot read {path}: {error.strerror}.{hint}") from None
        if content.startswith((b"root\x00", b"PAR1")):
            raise InputError(f"{path} holds events, not an analysis. 'zemach inspect' shows them.")
        if len(content) > _MOST_BYTES:
            raise InputError(
                f"{path} is over {_MOST_BYTES // 10**6} MB, the most that an analysis file may be. "
                "Keep large tables in files of their own, as samples."
            )
        data, lines = yaml.load(content.decode(encoding_of(content), "replace"), str(path))
        if not isinstance(data, dict):
            cause = "an analysis file is a mapping that starts with 'zemach: 1'."
            raise InputError(cause, origin=f"{path}:1")
        return cls(data, path.resolve().parent, str(path), lines)

    def patched(self, path: str, value: Any, label: str) -> Document:
        """Return a copy with `value` at the dotted `path`. `label` names this patch in messages."""
        try:
            data, place = patched(self.data, path, plain(value))
        except InputError as error:
            error.origin = label
            raise
        return replace(self, data=data, patches=(*self.patches, (place, label)))

    def with_setting(self, setting: str) -> Document:
        """Return a copy that is patched by `PATH=VALUE`, as typed after `--set`."""
        path, equals, text = setting.partition("=")
        label = f"--set {setting}"
        if not equals or not text.strip():
            raise InputError("write PATH=VALUE; to remove a value, PATH=null.", origin=label)
        try:
            value, _ = yaml.load(text, label)
        except InputError as error:
            error.origin = label
            raise
        return self.patched(path.strip(), value, label)

    def patch_at(self, place: Place) -> str | None:
        """Return the label of the last patch that set this place or an entry that contains it."""
        return next((label for p, label in self.patches[::-1] if place[: len(p)] == p), None)

    def origin(self, place: Place) -> str:
        """Return where a place was written, for messages: a patch's label, or `file:line`."""
        if label := self.patch_at(place):
            return label
        for size in range(len(place), -1, -1):
            if place[:size] in self.lines:
                source = next(
                    (s for p, s in self.sources.items() if place[: len(p)] == p), self.source
                )
                return f"{source}:{self.lines[place[:size]]}"
        return self.source

    @contextmanager
    def located(self) -> Iterator[None]:
        """Give any InputError from the block the file and line of its place."""
        try:
            yield
        except InputError as error:
            if error.place and not error.origin:
                error.place = self._as_written(error.place)
                error.origin = self.origin(error.place)
            raise

    def _as_written(self, place: Place) -> Place:
        """Return the place without the keys that exist only in the long form of a short value."""
        here: Any = self.data
        for size, key in enumerate(place):
            if not isinstance(here, dict | list):
                return place[:size]
            if isinstance(here, dict) and key not in here:
                return place[:size] if key == "value" else place
            if isinstance(here, list) and not (str(key).isdecimal() and int(key) <= len(here)):
                return place[:size]
            here = here[int(key) - 1] if isinstance(here, list) else here[key]
        return place


def plain(value: Any, depth: int = 0) -> Any:
    """Return a Python caller's value as the dicts, lists and scalars that a file would give."""
    if depth > yaml.DEEPEST:
        raise InputError(f"the analysis is nested more than {yaml.DEEPEST} deep, or holds itself.")
    if isinstance(value, Mapping):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value

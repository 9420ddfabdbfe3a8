"""Outcomes and selected events of earlier runs, kept in the output folder. Nothing is pickled."""

from __future__ import annotations

import base64
import json
import shutil
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from filelock import FileLock, Timeout

from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.core.spill import spilled
from zemach.core.table import Table
from zemach.io import atomic
from zemach.io.locations import shown
from zemach.parameters.outcome import Outcome

#: The number of earlier versions of a step that are kept, so that undoing an edit costs nothing.
_SPARE = 2
_DAMAGED = (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile, zlib.error)


def _packed(content: Any) -> bytes:
    """Encode data as one line that people cannot read, as it may hold blinded true values."""
    return base64.b64encode(zlib.compress(json.dumps(content).encode(), 1))


def _unpacked(line: bytes) -> Any:
    return json.loads(zlib.decompress(base64.b64decode(line)))


def _column(archive: ZipFile, name: str) -> Array:
    """Read an array as `np.load` would, but keep a long one in a temporary file."""
    with archive.open(f"{name}.npy") as file:
        np.lib.format.read_magic(file)
        shape, fortran, kind = np.lib.format.read_array_header_1_0(file)
        pieces = chain([b""], iter(partial(file.read, 2**22), b""))
        flat = spilled(np.frombuffer(piece, kind) for piece in pieces)
    return flat.reshape(shape, order="F" if fortran else "C")


class Journal:
    """The results of a step's pieces of work, stored as they come, so a killed run loses none."""

    def __init__(self, path: Path | None) -> None:
        self._path, self.entries = path, dict[str, Any]()
        with suppress(OSError):
            for line in path.read_bytes().splitlines() if path else ():
                with suppress(*_DAMAGED):  # The last line may have been cut short.
                    self.entries |= _unpacked(line)

    def in_memory(self) -> Journal:
        """Return a copy that adds nothing to the file."""
        copy = Journal(None)
        copy.entries = dict(self.entries)
        return copy

    def add(self, key: str, result: Any) -> None:
        """Keep a result under this key."""
        self.update({key: result})

    def update(self, results: Mapping[str, Any]) -> None:
        """Keep results under their keys, and append them to the file, if any, as one line."""
        line = _packed(results)
        self.entries |= _unpacked(line)  # Keep them as a later run would read them.
        if self._path:
            with atomic.writable(self._path), self._path.open("ab") as file:
                file.write(b"\n" + line)


@dataclass(frozen=True)
class EventCache:
    """The stored blocks of simulated events, which are slow to make and read by several samples.

    A worker that cannot see the folder simulates the same blocks again.
    """

    folder: Path | None
    writable: bool = True

    def of(self, events: str, key: str) -> EventCache:
        """Return the cache for one entry of `events` with this key.

        If the cache is writable, the entry's blocks with any other key are deleted.
        """
        if self.folder is None:
            return self
        own = self.folder / events / key
        if self.writable:
            for other in own.parent.glob("*"):
                if other != own:
                    shutil.rmtree(other, ignore_errors=True)
            with atomic.writable(own):
                own.mkdir(parents=True, exist_ok=True)
        return replace(self, folder=own)

    def get(self, index: int) -> dict[str, Array] | None:
        """Return the columns of a block, or None if it is missing or damaged."""
        if self.folder:
            with suppress(*_DAMAGED), np.load(self.folder / f"{index}.npz") as stored:
                return dict(stored)
        return None

    def put(self, index: int, columns: dict[str, Array]) -> dict[str, Array]:
        """Store the columns of a block if the folder can be written to, and return them."""
        if self.folder and self.writable and self.folder.is_dir():
            with atomic.replacing(self.folder / f"{index}.npz") as file:
                np.savez(file, **columns)  # type: ignore[arg-type]
        return columns


class Cache:
    """The outcomes, tables and journals in an output folder, by step and cache key.

    A damaged entry counts as missing, so its step runs again.
    """

    def __init__(self, out: Path) -> None:
        self._out, self._folder = out, out / ".cache"
        self.event_cache = EventCache(self._folder / "events")

    def _path(self, step: str, key: str, suffix: str) -> Path:
        return self._folder / f"{step}-{key}.{suffix}"

    def outcome(self, step: str, key: str) -> Outcome | None:
        """Return the stored outcome of a step, or None if there is none with this key."""
        with suppress(*_DAMAGED):
            return Outcome.from_json(_unpacked(self._path(step, key, "step").read_bytes()))
        return None

    def put(self, step: str, key: str, outcome: Outcome) -> None:
        """Store the outcome of a step under its cache key."""
        atomic.write(self._path(step, key, "step"), _packed(outcome.to_json()))

    def journal(self, step: str, key: str) -> Journal:
        """Return the journal of a step, with the entries that earlier runs have written."""
        return Journal(self._path(f"journal.{step}", key, "lines"))

    def table(self, step: str, key: str, wanted: Sequence[str] | None = None) -> Table | None:
        """Return a stored sample with the wanted columns (default: all). None if any is missing."""
        with suppress(*_DAMAGED), np.load(self._path(step, key, "npz")) as stored:
            names = stored["names"].tolist()
            columns = {
                n: _column(stored.zip, f"c{names.index(n)}")
                for n in (names if wanted is None else wanted)
            }
            masses = tuple(map(tuple, stored["masses"].tolist()))
            weights = _column(stored.zip, "weights") if "weights" in stored.files else None
            return Table(int(stored["events"]), columns, weights, masses)
        return None

    def put_table(self, step: str, key: str, table: Table) -> None:
        """Store the selected events of a sample, with all their columns and their weights."""
        arrays = {f"c{i}": column for i, column in enumerate(table.columns.values())}
        arrays |= {
            "names": np.array(list(table.columns), dtype=str),
            "events": np.array(table.events),
            "masses": np.array(table.masses),
        }
        if table.weights is not None:
            arrays["weights"] = table.weights
        with atomic.replacing(self._path(step, key, "npz")) as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]

    def prune(self, current: dict[str, str]) -> None:
        """Delete old entries, given the current key of each step.

        A step keeps its current entry and the `_SPARE` latest others. One that is gone keeps none.
        """
        spare: dict[str, list[str]] = {}
        entries = [
            p
            for p in self._folder.glob("*-*.*")
            if p.suffix in (".step", ".lines", ".npz", ".part")
        ]
        for path in sorted(entries, key=lambda p: -p.stat().st_mtime_ns):
            step, _, key = path.stem.rpartition("-")
            if key != current.get(step):
                keys = spare.setdefault(step, [])
                keys += [key] * (key not in keys)
                if step not in current or keys.index(key) >= _SPARE:
                    path.unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the output folder, or refuse if another run has it, as their results would mix."""
        with atomic.writable(self._out):
            self._folder.mkdir(parents=True, exist_ok=True)
            path = self._folder / "lock"
            # A folder that cannot be written must not pass for one without locks.
            path.open("a").close()
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(path, timeout=0))
            except Timeout:
                raise InputError(
                    f"another run is writing to {shown(self._out)}. Wait for it, or use --out."
                ) from None
            except (OSError, NotImplementedError):
                pass  # Some network file systems have no locks.
            yield

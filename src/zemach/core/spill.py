"""Columns that are too long to hold in memory.

They lie in temporary files, which the system pages in as they are read, so memory does not grow
with a simulated sample.
"""

import tempfile
from collections.abc import Iterable
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from zemach.core.errors import InputError

HELD = 2**24  # the most bytes of one column that are kept in memory


class SpillBuffer:
    """A column that is collected piece by piece, with the events along the last axis."""

    def __init__(self) -> None:
        self._pieces: list[NDArray[Any]] = []
        self._file: IO[bytes] | None = None
        self._size = 0

    def add(self, piece: NDArray[Any]) -> None:
        """Append events. A column of more than `HELD` bytes moves to a temporary file."""
        self._pieces.append(piece)
        self._size += piece.nbytes
        if self._size <= HELD:
            return
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            for each in self._pieces:
                self._file.write(np.ascontiguousarray(each.T, self._pieces[0].dtype).data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"a large sample needs room in {tempfile.gettempdir()}: {error.strerror}. Free "
                "some, or set TMPDIR to another folder."
            ) from None
        self._pieces = [self._pieces[0][..., :0].copy()]

    def whole(self) -> NDArray[Any]:
        """Return the whole column, mapped from its file if it has one. Call this only once."""
        if self._file is None:
            return np.concatenate(self._pieces, axis=-1)
        with self._file:
            flat = np.asarray(np.memmap(self._file, self._pieces[0].dtype, "r+"))
        return flat.reshape(-1, *self._pieces[0].shape[-2::-1]).T


def spilled(pieces: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """Join the pieces along their last axis, in a temporary file if the result is large."""
    buffer = SpillBuffer()
    for piece in pieces:
        buffer.add(piece)
    return buffer.whole()

"""Columns too long to hold. They lie in temporary files, which the system pages in as they are
read, so memory does not grow with a simulated sample."""

import tempfile
from collections.abc import Iterable
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from zemach.core.errors import InputError

HELD = 2**24  # bytes of one column


class SpillBuffer:
    """Collects a column piece by piece. The events lie along the last axis."""

    def __init__(self) -> None:
        self._pieces: list[NDArray[Any]] = []
        self._file: IO[bytes] | None = None
        self._size = 0

    def add(self, piece: NDArray[Any]) -> None:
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
        if self._file is None:
            return np.concatenate(self._pieces, axis=-1)
        with self._file:
            flat = np.asarray(np.memmap(self._file, self._pieces[0].dtype, "r+"))
        return flat.reshape(-1, *self._pieces[0].shape[-2::-1]).T


def spilled(pieces: Iterable[NDArray[Any]]) -> NDArray[Any]:
    buffer = SpillBuffer()
    for piece in pieces:
        buffer.add(piece)
    return buffer.whole()

"""Writing files so that a reader, or a crash, sees the old one or the new one whole."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from filecmp import cmp
from pathlib import Path
from typing import BinaryIO, TypeAlias

from zemach.core.errors import InputError
from zemach.io.locations import shown

#: The bytes of a file, or for a large one the function that writes them.
Content: TypeAlias = bytes | Callable[[BinaryIO], None]


@contextmanager
def writable(path: Path) -> Iterator[None]:
    """Turn an OSError from the block into an InputError that says the path cannot be written."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {shown(path)}: {error.strerror or error}.") from error


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.part")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary binary file, which replaces `path` if the block ends without an error."""
    draft = _draft(path)
    with writable(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write(path: Path, content: bytes) -> None:
    """Replace a file's content in one step. A file that would not change is left alone."""
    write_all({path: content})


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def write_all(files: Mapping[Path, Content]) -> None:
    """Write several files, and replace none of them before all are on the disk.

    A full disk thus leaves the old set whole. A file that would not change is left alone, with its
    date.
    """
    drafts = {}
    try:
        for path, content in files.items():
            with writable(path):
                if isinstance(content, bytes) and _holds(path, content):
                    continue
                path.parent.mkdir(parents=True, exist_ok=True)
                drafts[path] = _draft(path)
                with drafts[path].open("wb") as file:
                    file.write(content) if isinstance(content, bytes) else content(file)
                if callable(content) and path.is_file() and cmp(path, drafts[path], shallow=False):
                    drafts.pop(path).unlink()
        for path, draft in drafts.items():  # This is much quicker once all are written.
            with writable(path), draft.open("r+b") as file:
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            with writable(path):
                draft.replace(path)
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink(missing_ok=True)

"""Files that a function writes are replaced together with the others, or not at all."""

from pathlib import Path

import pytest

from zemach.core.errors import InputError
from zemach.io import atomic


def test_a_file_that_a_function_writes_is_replaced_only_if_it_changes():
    path = Path("a.bin")
    atomic.write_all({path: lambda file: file.write(b"one")})
    before = path.stat().st_ino
    atomic.write_all({path: lambda file: file.write(b"one")})
    assert path.stat().st_ino == before
    atomic.write_all({path: lambda file: file.write(b"two")})
    assert path.read_bytes() == b"two" and list(Path().iterdir()) == [path]


def test_a_function_that_fails_leaves_all_files_as_they_were():
    def failing(file):
        file.write(b"half")
        raise InputError("no good.")

    atomic.write(Path("a.bin"), b"old")
    with pytest.raises(InputError, match="no good"):
        atomic.write_all({Path("a.bin"): b"new", Path("b.bin"): failing})
    assert [path.read_bytes() for path in Path().iterdir()] == [b"old"]

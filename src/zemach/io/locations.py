"""Where a data file lies: on this machine, or at an address on a server."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeAlias
from urllib.parse import urlsplit

from zemach.core.errors import InputError

_SCHEMES = ("root", "roots", "https", "http")
#: What servers say about a file's version.
_VERSION = ("mtime", "ETag", "Last-Modified", "Content-MD5", "Digest")


@dataclass(frozen=True, order=True)
class Address:
    """A file on a server, which is read through fsspec. It has the parts of `Path` that we use."""

    url: str

    def __str__(self) -> str:
        """Return the address without a password or a query, which may hold an access token."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def name(self) -> str:
        """The file's name."""
        return PurePosixPath(str(self)).name

    @property
    def suffix(self) -> str:
        """The ending of the file's name, with its dot."""
        return PurePosixPath(self.name).suffix

    def _server(self) -> tuple[Any, str]:
        """Return the server as a file system, and the file's path there."""
        from fsspec.core import url_to_fs

        if urlsplit(self.url).scheme not in _SCHEMES:
            raise InputError(f"cannot read {self}: an address starts with root:// or https://.")
        try:
            return url_to_fs(self.url, use_listings_cache=False)
        except (ImportError, ValueError):
            raise InputError(f"to read {self}, install zemach with its extra 'remote'.") from None

    def open(self, mode: str) -> IO[bytes]:
        """Open the file. Only the parts that are read are fetched."""
        server, path = self._server()
        return server.open(path, mode, block_size=2**16)

    def matching(self) -> list[Address]:
        """Return the files that the address matches. Only an XRootD server can list its folders."""
        parts = urlsplit(self.url)
        if not parts.scheme.startswith("root") or not set(parts.path) & set("*["):
            return [self]
        server, path = self._server()
        query = f"?{parts.query}" if parts.query else ""
        found = sorted(server.glob(path.removesuffix(query)))
        return [Address(f"{parts.scheme}://{parts.netloc}/{each}{query}") for each in found]

    def fingerprint(self) -> list[Any]:
        """Return the file's size, None for its time, and what else changes when it is written."""
        server, path = self._server()
        facts = server.info(path)
        with self.open("rb") as file:
            start = hashlib.sha256(file.read(4096)).hexdigest()
        return [facts["size"], None, start, *(str(facts.get(key)) for key in _VERSION)]


Location: TypeAlias = Path | Address


def fingerprint(path: Location) -> list[Any]:
    """Return a file's size, its time, and numbers that change even if that time is restored."""
    if isinstance(path, Address):
        return path.fingerprint()
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def shown(path: Location) -> str:
    """Return a path for a message, relative to the working folder if it lies inside."""
    inside = isinstance(path, Path) and path.is_relative_to(Path.cwd())
    return str(Path(str(path)).relative_to(Path.cwd()) if inside else path)

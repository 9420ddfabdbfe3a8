"""Makes the `Document` of a whole analysis, with all that it includes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zemach.config.document import Document, plain
from zemach.config.includes import with_includes


def read_document(path: Path) -> Document:
    """Read an analysis file and the files that it includes."""
    return with_includes(Document.alone(path), (path.resolve(),))


def document_of(data: Mapping[str, Any]) -> Document:
    """Return the document of an analysis given in Python. Paths start at the working folder."""
    return with_includes(Document(plain(data), Path.cwd()), ())

"""Analysis files that ship with the package. Each generates its own events."""

import re
from importlib import resources
from pathlib import Path

from zemach.core.errors import InputError, suggestion


def _texts() -> dict[str, str]:
    files = sorted(resources.files(__name__).iterdir(), key=lambda file: file.name)
    return {f.name[:-5]: f.read_text(encoding="utf-8") for f in files if f.name.endswith(".yaml")}


def titles() -> dict[str, str]:
    """Return the title of each example, by its name."""
    return {name: re.findall(r"^title: (.*)", text, re.M)[0] for name, text in _texts().items()}


def write(name: str, folder: Path) -> Path:
    """Write an example to NAME/analysis.yaml in the folder, and return that path.

    It refuses to replace a file that differs from the example.
    """
    texts = _texts()
    if name not in texts:
        raise InputError(f"there is no example '{name}'.{suggestion(name, texts)}")
    path = folder / name / "analysis.yaml"
    try:
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_text(texts[name], encoding="utf-8")
        elif path.read_text(encoding="utf-8", errors="replace") != texts[name]:
            raise InputError(
                f"{path} is there already, and differs from the example. Run it with 'zemach run "
                f"{path}', or move it away."
            )
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from None
    return path

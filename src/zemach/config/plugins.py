"""Loads the plugins that the user asks for. No analysis file can ask for one."""

import hashlib
import inspect
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from zemach.core.decorators import MARK
from zemach.core.errors import InputError
from zemach.parameters.plugins import MODEL, Plugin
from zemach.pdfs.base import ModelSpec

Given: TypeAlias = str | PathLike[str] | Callable[..., Any]


def loaded(given: Iterable[Given]) -> dict[str, Plugin]:
    """Return the plugins by their names, from Python files, functions or classes of models."""
    found: dict[str, Plugin] = {}
    for each in given:
        functions, code = ([each], _code(each)) if callable(each) else _from_file(Path(each))
        for function in functions:
            is_model = isinstance(function, type) and issubclass(function, ModelSpec)
            if not is_model and not hasattr(function, MARK):
                raise InputError(f"'{function!r}' needs @zemach.lineshape or @zemach.shape.")
            if function.__name__ in found:
                raise InputError(f"two plugins are called '{function.__name__}'.")
            fingerprint = hashlib.sha256(code).hexdigest()
            kind = MODEL if is_model else getattr(function, MARK)
            found[function.__name__] = Plugin(kind, function, fingerprint)
    return found


def _code(function: Callable[..., Any]) -> bytes:
    """Return the bytes from which a plugin's fingerprint is made.

    A function of a module is pickled by its name alone, so the module's text is added.
    """
    from cloudpickle import dumps

    with suppress(OSError, TypeError):
        return dumps(function) + Path(inspect.getfile(function)).read_bytes()
    return dumps(function)


def _from_file(path: Path) -> tuple[list[Callable[..., Any]], bytes]:
    """Run a plugin file, and return its decorated functions and its source."""
    # The module's name cannot be imported, so workers are sent the code itself.
    namespace: dict[str, Any] = {"__name__": "zemach plugin", "__file__": str(path)}
    try:
        code = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the plugin {path}: {error.strerror}.") from None
    try:
        exec(compile(code, str(path), "exec"), namespace)
    except Exception as error:
        own = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        line = own[-1] if own else getattr(error, "lineno", 1)
        raise InputError(f"{type(error).__name__}: {error}.", origin=f"{path}:{line}") from None
    functions = [
        each for each in namespace.values() if inspect.isfunction(each) and hasattr(each, MARK)
    ]
    if not functions:
        raise InputError(f"{path} has no function with @zemach.lineshape or @zemach.shape.")
    return list(dict.fromkeys(functions)), code

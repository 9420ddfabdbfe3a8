"""The decorators that mark a user's function as a plugin. They need no numpy, so import quickly."""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])
MARK = "zemach_kind"


def lineshape(function: F) -> F:
    """Let a term use the function, as `{lineshape: plugin, function: NAME}`.

    Zemach supplies its arguments `s`, `m`, `q`, `p`, `q0` and `form`. `mass` and `width` are the
    term's, and any others come from the term's `parameters`. It returns a complex number for each
    s.
    """
    setattr(function, MARK, "lineshape")
    return function


def shape(function: F) -> F:
    """Let a model use the function, as `{type: plugin, function: NAME, of: COLUMN}`.

    Its first arguments are the columns, and the others the model's `parameters`. It returns the
    density, which need not be normalised.
    """
    setattr(function, MARK, "shape")
    return function

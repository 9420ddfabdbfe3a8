"""What marks a user's function as a plugin. It needs no numpy, so importing it costs nothing."""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])
MARK = "zemach_kind"


def lineshape(function: F) -> F:
    """Lets a term use the function, as `{lineshape: plugin, function: NAME}`.

    Its arguments `s`, `m`, `q`, `p`, `q0` and `form` are given; `mass` and `width` are the term's;
    any others come from the term's `parameters`. It returns a complex number for each s.
    """
    setattr(function, MARK, "lineshape")
    return function


def shape(function: F) -> F:
    """Lets a model use the function, as `{type: plugin, function: NAME, of: COLUMN}`.

    Its first arguments are the columns, and the others the model's `parameters`. It returns the
    density, which need not be normalised.
    """
    setattr(function, MARK, "shape")
    return function

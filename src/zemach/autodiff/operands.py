"""Carries jets and symbols through a user's numpy function, which then has exact derivatives.

The function gets `Operand`s. They allow only what works on each entry by itself. Anything else
raises an exception, so that no derivative is lost in silence.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from zemach.autodiff.jets import as_jet, linear, value_of, where
from zemach.autodiff.tape import Symbol, UntraceableError
from zemach.core.arrays import Numeric


class Operand(NDArrayOperatorsMixin):
    """A number, an array, a symbol or a jet, which behaves as an array of numpy does.

    All operands of one call share `refusals`, which lists what they could not do. The user's
    function may catch an exception, and would then go on with another formula.
    """

    __slots__ = ("content", "refusals")

    def __init__(self, content: Numeric, refusals: list[str]) -> None:
        self.content, self.refusals = content, refusals

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        self.refusals.append("the function does something that has no derivatives")
        raise UntraceableError(self.refusals[-1])

    def _result(self, function: Callable[..., Numeric], *arguments: Any) -> Operand:
        try:
            return Operand(function(*map(_content, arguments)), self.refusals)
        except Exception:
            self._refuse()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        (target, *more), others = options.pop("out", (None,)), options or ufunc.signature
        if method != "__call__" or more or others or isinstance(target, np.ndarray):
            self._refuse()
        result = self._result(ufunc, *args)
        if target is None or not _per_event(target.content):
            return result  # As in numpy, `a += b` leaves a single number as it was.
        target.content = result.content
        return target

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function not in _FUNCTIONS or options:
            self._refuse()
        return self._result(_FUNCTIONS[function], *args)

    def __bool__(self) -> bool:
        return bool(self._result(lambda x: bool(value_of(x)), self).content)

    def __getattr__(self, name: str) -> Operand:
        if name in ("real", "imag"):
            return self._result(_FUNCTIONS[getattr(np, name)], self)
        if name.startswith("__"):  # numpy asks for these to learn what kind of object it has.
            raise AttributeError(name)
        self._refuse()

    __array__ = __float__ = __complex__ = __int__ = __index__ = __round__ = _refuse
    __len__ = __iter__ = __getitem__ = __setitem__ = __hash__ = _refuse


def _content(x: Any) -> Numeric:
    return x.content if isinstance(x, Operand) else x


def _per_event(x: Numeric) -> bool:
    value = value_of(x)
    return value.value is None if isinstance(value, Symbol) else np.ndim(value) > 0


def _chosen(condition: Numeric, a: Numeric, b: Numeric) -> Numeric:
    """Choose as `np.where` does. A condition on the parameters alone is a branch, like an `if`."""
    return where(condition, a, b) if _per_event(condition) else a if condition else b


def _filled(like: Numeric, number: float) -> Numeric:
    """Return the number at each entry of `like`, whatever that entry is."""
    value = value_of(like)
    if isinstance(value, Symbol):
        return where(np.isnan(value), value, number)
    return np.full_like(value, number)


_FUNCTIONS: dict[Any, Callable[..., Numeric]] = {
    np.where: _chosen,
    np.clip: lambda x, low, high: np.minimum(np.maximum(x, low), high),
    np.ones_like: lambda x: _filled(x, 1.0),
    np.zeros_like: lambda x: _filled(x, 0.0),
    np.real: lambda x: linear(np.real, x),
    np.imag: lambda x: linear(np.imag, x),
}


def followed(function: Callable[..., Any], arguments: Mapping[str, Numeric]) -> Numeric:
    """Return the function's result for arguments that may be jets or symbols.

    It raises `UntraceableError` if the function does something that those cannot follow.
    """
    refusals: list[str] = []
    try:
        with np.errstate(all="ignore"):
            result = function(**{key: Operand(each, refusals) for key, each in arguments.items()})
    except Exception as error:
        raise UntraceableError(str(error)) from None
    if refusals or not isinstance(result, Operand):
        raise UntraceableError("the result does not follow from the arguments")
    # A special case, such as one for a parameter of zero, hides how the function depends on it.
    wanted = {index for each in arguments.values() for index in as_jet(each).first}
    if not wanted <= set(as_jet(result.content).first):
        raise UntraceableError("the result does not depend on all parameters")
    return result.content

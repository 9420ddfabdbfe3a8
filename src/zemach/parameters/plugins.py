"""Users' Python functions as lineshapes and shapes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import combinations
from threading import RLock
from typing import Any

import numpy as np

from zemach.autodiff.jets import Jet, as_jet, linear, value_of
from zemach.autodiff.operands import followed
from zemach.autodiff.tape import Symbol, UntraceableError
from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError, listed, suggestion

#: The relative change of the function over one step of the finite differences. The errors from
#: truncation and from rounding are then both about 1e-8.
_CHANGE = 2e-4
#: Exact slopes are used if they agree with differences to this share, at about this many entries.
_SAME_SLOPE, _COMPARED = 1e-3, 200
#: A user's function may keep a state, as a TF1 of ROOT does, so threads call it one at a time.
_TURN = RLock()

#: The kind of a plugin that is a whole new `type` of model. Its function is a `ModelSpec` class.
MODEL = "model"


@dataclass(frozen=True)
class Plugin:
    """A user's Python function, or class of model, that the analysis file can refer to by name."""

    kind: str  # "lineshape", "shape" or MODEL
    function: Callable[..., Any]
    #: A hash that changes whenever the function's code may have changed.
    fingerprint: str

    @property
    def arguments(self) -> list[str]:
        """The names of the function's arguments, in order."""
        return list(inspect.signature(self.function).parameters)

    def check(self, given: Collection[str]) -> None:
        """Refuse names that the function does not take, and required arguments that are missing."""
        known, title = inspect.signature(self.function).parameters, self.function.__name__
        for name in given:
            if name not in known:
                raise InputError(f"{title}() has no argument '{name}'.{suggestion(name, known)}")
        if missing := [n for n, p in known.items() if n not in given and p.default is p.empty]:
            raise InputError(f"{title}() needs {listed(missing)}. Give it under 'parameters'.")

    def _plain(self, arguments: Mapping[str, Numeric]) -> Array:
        """Call the function on plain numbers and arrays, and turn a failure into an InputError."""
        title, shape = (
            self.function.__name__,
            np.broadcast_shapes(*map(np.shape, arguments.values())),
        )
        try:
            with _TURN, np.errstate(all="ignore"):
                # The function gets copies, because it may change its arguments in place.
                values = self.function(**{k: np.copy(v)[()] for k, v in arguments.items()})
                values = np.broadcast_to(np.asarray(values) + 0.0, shape)
        except Exception as error:
            own = [frame for frame in inspect.trace() if frame.function == title]
            where = f" at {own[-1].filename}:{own[-1].lineno}" if own else ""
            raise InputError(
                f"{title}() fails{where}: {type(error).__name__}: {error}. It is called with numpy "
                "arrays, and must give a number for each of their entries."
            ) from None
        if self.kind == "shape" and np.iscomplexobj(values):
            raise InputError(f"{title}() gives complex numbers, and a shape is real.")
        return values

    def _followed(self, arguments: Mapping[str, Numeric]) -> Numeric:
        with _TURN:
            return followed(self.function, arguments)

    def __call__(self, arguments: Mapping[str, Numeric]) -> Numeric:
        """Return the function's value, as a jet if any argument is one.

        The derivatives are exact if jets can follow the function, and else come from differences.
        """
        centre = {name: value_of(each) for name, each in arguments.items()}
        if any(isinstance(each, Symbol) for each in centre.values()):
            return self._followed(arguments)
        if not any(isinstance(each, Jet) for each in arguments.values()):
            return self._plain(centre)
        exact = self.exact(arguments)
        return self._by_differences(arguments) if exact is None else exact

    def exact(self, arguments: Mapping[str, Numeric]) -> Jet | None:
        """Return the jet that the function makes of jets, or None if that is not its true one.

        Its value is compared with the plain one, and at some entries its slopes with differences.
        """
        try:
            jet = as_jet(self._followed(arguments))
        except UntraceableError:
            return None
        value = self._plain({name: value_of(each) for name, each in arguments.items()})
        derivatives = [*jet.first.values(), *jet.second.values()]
        if not (_close(jet.value, value, 1e-10) and np.isfinite(sum(map(np.sum, derivatives)))):
            return None
        jet = linear(lambda each: np.broadcast_to(each, value.shape), jet)

        def some(each: Numeric) -> Numeric:
            stride = max(1, value.size // _COMPARED)
            return np.broadcast_to(each, value.shape).ravel()[::stride] if np.ndim(each) else each

        few = {name: linear(some, each) for name, each in arguments.items()}
        slopes = self._by_differences(few, mixed=False).first
        if all(_close(some(jet.first[i]), slope, _SAME_SLOPE) for i, slope in slopes.items()):
            return Jet(value, jet.first, jet.second)
        return None

    def _by_differences(self, arguments: Mapping[str, Numeric], mixed: bool = True) -> Jet:
        """Return the jet from central differences, with which the function may use any library.

        Without `mixed`, the second derivatives in two different parameters are left out.
        """
        centre = {name: value_of(each) for name, each in arguments.items()}
        jets = {name: each for name, each in arguments.items() if isinstance(each, Jet)}
        value = self._plain(centre)

        def moved(steps: dict[int, float]) -> Array:
            return self._plain(centre | {name: _moved(jet, steps) for name, jet in jets.items()})

        first, second, steps, bends = {}, {}, {}, {}
        for i in dict.fromkeys(i for jet in jets.values() for i in jet.first):
            trial = 1e-6 * min(1e6, *(_scale(jet, i) for jet in jets.values()))
            change = np.nanmax(np.abs(moved({i: trial}) - value)) / (
                np.nanmax(np.abs(value)) + 1e-300
            )
            steps[i] = h = trial * float(
                np.clip(_CHANGE / (np.nan_to_num(change) + 1e-300), 1e-3, 1e3)
            )
            up, down = moved({i: h}), moved({i: -h})
            bends[i] = up + down - 2 * value
            first[i], second[i, i] = (up - down) / (2 * h), bends[i] / h**2
        for i, j in combinations(sorted(steps), 2) if mixed else ():
            both = sum(moved({i: side * steps[i], j: side * steps[j]}) for side in (1, -1))
            second[i, j] = (both - 2 * value - bends[i] - bends[j]) / (2 * steps[i] * steps[j])
        return Jet(value, first, second)


def _close(found: Numeric, expected: Array, share: float) -> bool:
    """Tell whether all entries agree, to within this share of the largest expected one."""
    return bool(np.abs(found - expected).max(initial=0) <= share * np.abs(expected).max(initial=0))


def _scale(jet: Jet, index: int) -> float:
    """Return the step in one parameter that changes the argument by about its own size."""
    slope = float(np.max(np.abs(jet.first.get(index, 0.0))))
    return (float(np.max(np.abs(jet.value))) + 1e-2) / slope if slope else np.inf


def _moved(jet: Jet, steps: dict[int, float]) -> Numeric:
    """Return the jet's value after these steps in the parameters, to second order."""
    value = jet.value + sum(jet.first.get(i, 0.0) * step for i, step in steps.items())
    for (i, j), d in jet.second.items():
        if i in steps and j in steps:
            value = value + d * (steps[i] * steps[j] * (0.5 if i == j else 1))
    return value

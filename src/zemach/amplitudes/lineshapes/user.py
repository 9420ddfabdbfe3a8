"""Lineshapes that the user writes: as a complex expression, or as a Python function."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from zemach.amplitudes.lineshapes.base import Lineshape
from zemach.amplitudes.lineshapes.resonances import Resonant
from zemach.amplitudes.shared_work import SquaredMasses
from zemach.autodiff.jets import linear, value_of
from zemach.core.arrays import Numeric
from zemach.core.errors import InputError, Place, at, listed
from zemach.expressions.evaluation import evaluate
from zemach.parameters.scope import Scope
from zemach.parameters.space import ParameterValues, Quantity
from zemach.parameters.specs import Adjustable, Formulated, Name, Setting
from zemach.parameters.unknown import is_known
from zemach.physics.kinematics import Channel
from zemach.physics.particles import Species

_GIVEN = ("s", "m", "q", "p", "form", "q0", "mass", "width")
#: The names that a lineshape uses, the values that it takes from elsewhere in the file, and its
#: function of all those.
_Bound: TypeAlias = tuple[
    list[str], dict[str, Quantity], Callable[[Mapping[str, Numeric]], Numeric]
]


class _UserLineshape(Resonant):
    """The base of lineshapes that the user writes.

    The barriers are 1 at `mass` if that is given, and otherwise at the pair's threshold.
    """

    width: Adjustable | None = None
    """The width in GeV. With `mass`, it tells the integration where a narrow peak is."""
    parameters: dict[Name, Adjustable] = {}
    """The lineshape's own parameters, by their names."""
    thresholds: list[Setting] = []
    """The masses, in GeV, at which the lineshape has a cusp or a jump."""

    @abstractmethod
    def bound(self, scope: Scope, place: Place) -> _Bound:
        """Return the names that the lineshape uses, any values from elsewhere, and its function."""

    def uses_breakup(self, scope: Scope, name: str) -> bool:
        return bool({"q", "q0", "form"} & set(self.bound(scope, self._place(name))[0]))

    def _place(self, name: str) -> Place:
        model, _, label = name.partition(".")
        return "models", model, self._section, label

    def from_table(self, species: Species | None, channel: Channel) -> dict[str, Any]:
        return self._filled(species, "mass", "width") if species else {}

    def line(self, scope: Scope, name: str, channel: Channel) -> Lineshape:
        place = self._place(name)
        if taken := [
            key
            for key in self.parameters
            if key in (*_GIVEN, "i") or key in type(self).model_fields
        ]:
            raise InputError(
                f"{listed(taken)} has a meaning already.", (*place, "parameters", taken[0])
            )
        used, values, compute = self.bound(scope, place)
        values |= {key: scope.value(f"{name}.{key}") for key in self.parameters}
        for key, needs in (("mass", "mass"), ("q0", "mass"), ("width", "width")):
            if key in used and getattr(self, needs) is None:
                raise InputError(f"it uses '{key}', so the term needs a '{needs}'.")
        cusps = tuple(scope.number(each, (*place, "thresholds")) ** 2 for each in self.thresholds)
        if self.width is not None:
            values["width"] = scope.value(f"{name}.width", above=0)
        pole, pole_q2, peaks = Quantity.fixed(channel.a + channel.b), Quantity.fixed(0.0), []
        if self.mass is not None:
            max_step = scope.start(values["width"]) if self.width else np.inf
            needs_q0 = bool(self.spin) or "q0" in used or self.form_factor == "exponential"
            values["mass"], pole, pole_q2 = self._pole(scope, name, channel, max_step, needs_q0)
            values["q0"] = Quantity(lambda point: np.sqrt(point[pole_q2]), pole_q2.free)
            peaks = [(values["mass"], values["width"])] if self.width else []

        def function(masses: SquaredMasses, point: ParameterValues, form: Numeric) -> Numeric:
            s = masses.s
            given = {"s": s, "m": np.sqrt(s), "form": form}
            if "q" in used:
                given["q"] = np.sqrt(masses.q2(channel))
            if "p" in used:
                given["p"] = np.sqrt(np.maximum(channel.bachelor2(s, "parent"), 0))
            if "q0" in used:
                given["q0"] = np.sqrt(masses.pole_q2(point[pole_q2]))
            # A plugin is promised arrays with one axis.
            given = {
                key: linear(np.ravel, x) if np.ndim(value_of(x)) else x for key, x in given.items()
            }
            with at(*place):
                found = compute(
                    {key: given[key] if key in given else point[values[key]] for key in used}
                )
            return linear(lambda x: np.broadcast_to(x, s.size).reshape(s.shape), found)

        start, scan = scope.parameter_set.start(), np.linspace(*channel.limits, 41)[1:-1]
        known = is_known(scan.sum(), *(scope.start(values[key]) for key in used if key in values))
        if known and not np.isfinite(function(SquaredMasses(scan), start, 1.0)).all():
            raise InputError(
                "this lineshape is not finite all over the plot. The root of a negative number "
                "needs a complex argument, as in sqrt(x + 0 * i)."
            )
        inputs = tuple(values.values())
        return Lineshape(
            function, pole, pole_q2, inputs, None, cusps, (), tuple(peaks), long_tails=False
        )


class ExpressionLineshape(_UserLineshape):
    """Your own lineshape, which you write as a complex expression."""

    lineshape: Literal["expression"]
    formula: Formulated
    """The lineshape, without the angular factor and the barriers. It may use `s`, `m`, `q`, `p`,
    `q0`, `form`, `mass`, `width`, the imaginary unit `i`, and parameters."""

    def bound(self, scope: Scope, place: Place) -> _Bound:
        tree = self.formula.tree
        if idle := [key for key in self.parameters if key not in tree.names]:
            raise InputError(
                f"the formula does not use '{idle[0]}'.", (*place, "parameters", idle[0])
            )
        own = (*_GIVEN, "i", *self.parameters)
        with at(*place, "formula"):
            if both := [key for key in tree.names if key in own and scope.is_known(key)]:
                raise InputError(f"'{both[0]}' would have two meanings here. Rename yours.")
            others = {key: scope.named(key) for key in tree.names if key not in own}
        used = [key for key in tree.names if key != "i"]
        return (
            used,
            others,
            lambda known: evaluate(tree, {"i": np.complex128(1j), **known}.__getitem__),
        )


class PluginLineshape(_UserLineshape):
    """Your own lineshape, which you write as a Python function.

    Its arguments are any of `s`, `m`, `q`, `p`, `q0`, `form`, `mass` and `width`, and the
    `parameters`.
    """

    lineshape: Literal["plugin"]
    function: str
    """The name of a function that has `@zemach.lineshape`, in a file given with `--plugin`."""

    def bound(self, scope: Scope, place: Place) -> _Bound:
        with at(*place, "function"):
            plugin = scope.names.plugin(self.function, "lineshape")
        used = [*(key for key in plugin.arguments if key in _GIVEN), *self.parameters]
        plugin.check(used)
        return used, {}, plugin

"""The terms of fixed shape at many events, as one compiled loop where they can be traced."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from zemach.amplitudes.shared_work import EventKinematics
from zemach.amplitudes.term_set import Term
from zemach.autodiff.kernels import CompiledTape, Outputs, PackedEvents
from zemach.autodiff.tape import ComplexSymbol, Symbol, Tape
from zemach.core.arrays import Array, length
from zemach.parameters.space import ParameterValues


class Parts(NamedTuple):
    """The real and the imaginary part of a term, each as (events,)."""

    real: Array
    imag: Array


class CompiledTerms:
    """Terms that no parameter changes. numpy works out those that cannot be traced."""

    def __init__(self, terms: Sequence[Term], names: Sequence[str], point: ParameterValues) -> None:
        self._terms, self._names, self._point = terms, names, point
        tape, rows = Tape(), list[Symbol]()
        symbols = {name: tape.column(index) for index, name in enumerate(names, 1)}
        kinematics = EventKinematics(symbols)  # type: ignore[arg-type]
        #: For each term that is traced, by its index, the first of its two rows.
        self._rows: dict[int, int] = {}
        for index, term in enumerate(terms):
            # Code that needs an array fails on a symbol in many ways.
            with suppress(Exception), np.errstate(all="ignore"):
                value = term.values(kinematics, point)
                parts = (value.real, value.imag) if isinstance(value, ComplexSymbol) else (value, 0)
                rows += [tape.symbol(part) for part in parts]
                self._rows[index] = len(rows) - 2
        self._loop = CompiledTape(tape, Outputs([], rows))

    def values(self, kinematics: EventKinematics) -> Iterator[Array | Parts]:
        """Yield each term at these events, without its coefficient."""
        count, known = length(kinematics.columns), dict[int, int]()
        rows = np.empty((2 * len(self._rows), count))
        if rows.size:
            columns = [kinematics.columns[name] for name in self._names]
            events = PackedEvents([columns[0], *columns])  # No weight is read.
            _, valid = self._loop(np.empty((1, 0)), np.array([[0, count]], np.int64), events, rows)
            known = self._rows if valid[0] and np.isfinite(rows @ np.ones(count)).all() else {}
        for index, term in enumerate(self._terms):
            if index in known:
                yield Parts(rows[known[index]], rows[known[index] + 1])
            else:
                yield term.values(kinematics, self._point)

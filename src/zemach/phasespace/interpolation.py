"""Looks up piecewise polynomials at many events, in a compiled loop."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from zemach.autodiff.instructions import Writer, literal
from zemach.autodiff.kernels import machine_code
from zemach.backends.kernels import PanelFunctions
from zemach.core.arrays import Array, Numeric
from zemach.phasespace.chebyshev import NODES, POLYNOMIALS, lagrange

_TEMPLATE = """
define void @run(i64 %events, ptr %firsts, ptr %positions, ptr %factors, i64 %functions,
                 ptr %table, i64 %length, ptr %values, ptr %offsets, i64 %step) {{
entry:
  %others = sub i64 %functions, 1
  br label %event
event:
  %index = phi i64 [0, %entry], [%next_index, %done]
  %at = mul i64 %index, %step
  %own = getelementptr double, ptr %values, i64 %at
  {for_event}
  br label %function
function:
  %which = phi i64 [0, %event], [%next_which, %function]
  %shift = mul i64 %which, %length
  {for_function}
  %next_which = add i64 %which, 1
  %more_functions = icmp slt i64 %next_which, %functions
  br i1 %more_functions, label %function, label %done
done:
  %next_index = add i64 %index, 1
  %more_events = icmp slt i64 %next_index, %events
  br i1 %more_events, label %event, label %end
end:
  ret void
}}
{declared}
"""


class TablePanels(NamedTuple):
    """The way in which each event takes one value from a table."""

    #: The index in the table of the first node of the event's panel, as (events,).
    first: Array
    #: The position in that panel, from -1 to 1, as (events,).
    position: Array
    #: The factor that multiplies the value: a number, or an array of the shape (events,).
    factor: Numeric


class Interpolation:
    """The linear map from a table to some events, each of which adds up several `parts`.

    The table has `rows` of `length` nodes each, and `first` counts the nodes of all rows in turn.
    """

    def __init__(self, parts: Sequence[TablePanels], length: int, rows: int = 1) -> None:
        self._rows, self._length, self.events = rows, length, len(parts[0].first)
        self._firsts = np.empty((len(parts), self.events), np.int32)
        self._positions, self._factors = np.empty((2, *self._firsts.shape))
        for index, part in enumerate(parts):
            self._firsts[index], self._positions[index], self._factors[index] = part
        # The loop does not check its addresses.
        assert self._firsts.min(initial=0) >= 0 and length % NODES == 0
        assert self._firsts.max(initial=0) <= rows * length - NODES

    def on_device(self) -> PanelFunctions:
        """Return the same map in the form that a GPU's kernels take."""
        weights = lagrange(self._positions, self._factors.ravel()).transpose(2, 0, 1)
        every = np.arange(self._rows * self._length // NODES, dtype=self._firsts.dtype)
        return PanelFunctions(every, self._firsts // NODES, np.ascontiguousarray(weights))

    def values(self, table: Array) -> Array:
        """Return real or complex functions as (functions, events).

        `table` has the shape (rows, functions, length), or (functions, length) with one row.
        """
        table = table.reshape(self._rows, -1, self._length)
        found = np.empty((table.shape[1], self.events), np.result_type(table, float))
        if np.iscomplexobj(table):
            table = np.stack([table.real, table.imag], axis=2)
        self._run(np.ascontiguousarray(table, float), found, spreading=False)
        return found

    def spread(self, weights: Array) -> Array:
        """Apply the transposed map to real or complex weights, from (events,) to (nodes,)."""
        weights = np.ascontiguousarray(weights, np.result_type(weights, float))
        table = np.zeros((self._rows, weights.itemsize // 8, self._length))
        self._run(table, weights.reshape(1, self.events), spreading=True)
        return (table[:, 0] + 1j * table[:, 1] if table.shape[1] == 2 else table).ravel()

    def _run(self, table: Array, values: Array, spreading: bool) -> None:
        """Run the loop. It takes real and imaginary parts as separate functions."""
        if not values.size:
            return
        step = values.itemsize // 8
        offsets = np.add.outer(np.arange(len(values)) * self.events * step, np.arange(step))
        assert table.size == self._rows * offsets.size * self._length
        machine_code(_loop(len(self._firsts), spreading))(
            self.events,
            *(self._firsts, self._positions, self._factors),
            *(offsets.size, table, self._length),
            *(values, offsets.astype(np.int64), step),
        )


def _located(writer: Writer, part: int) -> tuple[str, str]:
    """Write the address of one part's panel for the first function, and its nodes' weights."""
    entry = writer.emit(f"add i64 %index, {writer.emit(f'mul i64 %events, {part}')}")
    first = writer.emit(f"zext i32 {writer.loaded('%firsts', entry, 'i32')} to i64")
    row_start = writer.emit(f"sub i64 {first}, {writer.emit(f'urem i64 {first}, %length')}")
    start = writer.emit(f"add i64 {first}, {writer.emit(f'mul i64 {row_start}, %others')}")
    x, factor = (
        writer.spread(writer.loaded(array, entry), "double", NODES)
        for array in ("%positions", "%factors")
    )
    weights, *lower = (
        "<" + ", ".join(f"double {literal(each)}" for each in row) + ">"
        for row in POLYNOMIALS[::-1]
    )
    for coefficients in lower:
        weights = writer.arithmetic("fadd", writer.arithmetic("fmul", weights, x), coefficients)
    return writer.at("%table", start), writer.arithmetic("fmul", weights, factor)


@cache
def _loop(parts: int, spreading: bool) -> str:
    """Return the loop in LLVM's language. One vector holds the nodes of a panel."""
    declared = dict[str, None]()
    outer, inner = (Writer(name, NODES, declared) for name in "ef")
    value = inner.at("%own", inner.loaded("%offsets", "%which", "i64"))
    summed, pull = "zeroinitializer", inner.spread(inner.loaded(value, 0), "double", NODES)
    for panel, weights in [_located(outer, part) for part in range(parts)]:
        address = inner.at(panel, "%shift")
        nodes = inner.emit(f"load {inner.real}, ptr {address}, align 8")
        if spreading:
            nodes = inner.arithmetic("fadd", nodes, inner.arithmetic("fmul", weights, pull))
            inner.lines.append(f"store {inner.real} {nodes}, ptr {address}, align 8")
        else:
            summed = inner.arithmetic("fadd", summed, inner.arithmetic("fmul", weights, nodes))
    if not spreading:
        inner.lines.append(f"store double {inner.lane_sum('0.0', summed, NODES)}, ptr {value}")
    blocks = {"for_event": outer.lines, "for_function": inner.lines, "declared": list(declared)}
    return _TEMPLATE.format(**{key: "\n".join(lines) for key, lines in blocks.items()})

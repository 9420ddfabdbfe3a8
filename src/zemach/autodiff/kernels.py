"""Compiles a tape to one loop over events, which works on several events at once."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from zemach.autodiff.instructions import Writer
from zemach.autodiff.tape import TRUTHS, Symbol, Tape
from zemach.core.arrays import Array, blocks
from zemach.core.threads import in_threads, thread_count

#: The number of events in one vector. LLVM splits it on processors with shorter registers.
_LANES = 8
#: A longer tape gets half as many lanes. Its loop then fits the processor's caches better, and
#: compiles in half the time.
_LONG = 2000
#: So many operations on single events take about half a millisecond.
_WORTH_A_THREAD = 5_000_000

_TEMPLATE = """
define void @run(i64 %count, ptr %all_inputs, ptr %bounds, ptr %columns, ptr %all_results,
                 ptr %rows, i64 %stride) {{
entry:
  %storing = icmp ne ptr %rows, null
  br label %segment
segment:
  %index = phi i64 [0, %entry], [%following, %done]
  %inputs = getelementptr [{inputs} x double], ptr %all_inputs, i64 %index
  %results = getelementptr [{results} x double], ptr %all_results, i64 %index
  %first_at = getelementptr [2 x i64], ptr %bounds, i64 %index, i64 0
  %last_at = getelementptr [2 x i64], ptr %bounds, i64 %index, i64 1
  %first = load i64, ptr %first_at
  %last = load i64, ptr %last_at
  {before}
  br label %loop
loop:
  %event = phi i64 [%first, %valid], [%next_event, %next]
  {sums}
  %left = sub i64 %last, %event
  {loop}
  br i1 %storing, label %store, label %next
store:
  {storing}
  br label %next
next:
  %next_event = add i64 %event, {lanes}
  %more_events = icmp slt i64 %next_event, %last
  br i1 %more_events, label %loop, label %after
after:
  {after}
  br label %done
done:
  %following = add i64 %index, 1
  %more = icmp slt i64 %following, %count
  br i1 %more, label %segment, label %end
end:
  ret void
}}
{declared}
"""


#: A number, plus the sum over the events of some products of two symbols.
Total: TypeAlias = tuple[Symbol, Sequence[tuple[Symbol, Symbol]]]


class Outputs(NamedTuple):
    """What a compiled loop works out."""

    totals: Sequence[Total]
    #: The values that can be stored for each event.
    rows: Sequence[Symbol]


class PackedEvents:
    """The weights and the columns of some events, laid out for a compiled tape."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self._arrays = [np.ascontiguousarray(each, dtype=float) for each in arrays]
        self.addresses = np.array([each.ctypes.data for each in self._arrays], dtype=np.uintp)

    def __reduce__(self) -> tuple[type, tuple[list[Array]]]:
        return PackedEvents, (self._arrays,)  # The addresses hold only in this process.


class CompiledTape:
    """A compiled tape. Its column 0 must be a weight that multiplies every product in a sum.

    It holds only text, so it can be sent to a worker. Each process compiles a text once.
    """

    def __init__(self, tape: Tape, outputs: Outputs) -> None:
        lanes = _LANES // 2 if len(tape.operations) > _LONG else _LANES
        self._text, self.size = _Function(tape, lanes).text(outputs), len(outputs.totals)
        self._length = len(tape.operations)

    def __call__(
        self, inputs: Array, bounds: Array, events: PackedEvents, rows: Array | None = None
    ) -> tuple[Array, Array]:
        """Return the totals over each segment of the events, and whether the guards hold for it.

        `inputs` is (segments, inputs). `bounds` is (segments, 2): each segment's first event and
        the one after its last. There must be a segment, and none may be empty.
        The totals are (segments, totals). `rows`, if given, is (rows, events)
        and is filled for the only segment. All arrays must be contiguous.
        """
        results = np.zeros((len(inputs), 1 + self.size))
        stored = (0, 0) if rows is None else (rows, rows.shape[1])
        loop, bounds = machine_code(self._text), bounds.reshape(-1, 2)

        def run(own: slice) -> None:
            loop(
                len(inputs[own]), inputs[own], bounds[own], events.addresses, results[own], *stored
            )

        work = len(inputs) * int(bounds[0, 1] - bounds[0, 0]) * self._length
        shares = min(len(inputs), 4 * thread_count(), work // _WORTH_A_THREAD)
        if shares < 2:
            run(slice(None))
        else:
            list(in_threads(run, blocks(len(inputs), -(-len(inputs) // shares))))
        return results[:, 1:], results[:, 0] > 0


@cache
def _llvm() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


class _MachineCode:
    """A compiled function, whose arguments are whole numbers and contiguous arrays."""

    def __init__(self, text: str) -> None:
        llvm = _llvm()
        machine = llvm.Target.from_default_triple().create_target_machine(
            cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=1
        )
        module = llvm.parse_assembly(text)
        count = len(list(module.get_function("run").arguments))
        # The engine owns the code, so it must live as long as the function does.
        self._engine = llvm.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count)
        self._function = signature(self._engine.get_function_address("run"))

    def __call__(self, *arguments: int | Array) -> None:
        self._function(*[a.ctypes.data if isinstance(a, np.ndarray) else a for a in arguments])


@lru_cache(maxsize=64)
def machine_code(text: str) -> Callable[..., None]:
    """Compile the function `run` of a text in LLVM's language. Its arguments have 64 bits."""
    return _MachineCode(text)


class _Function:
    """The blocks of the function for one tape: before the loop, the loop, and after it."""

    def __init__(self, tape: Tape, lanes: int) -> None:
        self._tape, self._lanes, self._declared = tape, lanes, dict[str, None]()
        self._before, self._after = (Writer(name, 1, self._declared) for name in "ba")
        self._loop, self._storing = (Writer(name, lanes, self._declared) for name in "ls")
        #: The name of each operation's result, by its place, whether it is a truth, and a vector.
        self._names: dict[tuple[int, bool, bool], str] = {}
        self._written, self._per_event = set[int](), set[int]()

    def _get(self, place: int, truth: bool, vector: bool) -> str:
        """Return the name of a result in the form that is wanted, converting it if need be."""
        key, operation = (place, truth, vector), self._tape.operations[place]
        if key not in self._names:
            writer = self._loop if vector else self._before
            if operation.name == "constant" and not truth:
                found = writer.number(operation.leaf)
            elif vector and place not in self._per_event:
                one = self._get(place, truth, False)
                found = self._before.spread(one, "i1" if truth else "double", self._lanes)
            else:
                found = writer.converted(self._get(place, not truth, vector), truth)
            self._names[key] = found
        return self._names[key]

    def _column(self, index: int) -> str:
        """Load a column's events. Lanes past the end repeat the first event, with a weight of 0."""
        before, loop = self._before, self._loop
        column, filler = before.loaded("%columns", index, "ptr"), "zeroinitializer"
        if index:
            filler = before.spread(before.loaded(column, "%first"), "double", self._lanes)
        arguments = ("ptr align 8", loop.at(column, "%event")), (loop.truth, "%present")
        load = f"llvm.masked.load.v{self._lanes}f64.p0"
        return loop.call(loop.real, load, *arguments, (loop.real, filler))

    def _computed(self, symbol: int, vector: bool, truth: bool = False) -> str:
        """Write the operations that a symbol still needs, and return the name of its result."""
        for place in self._tape.needed(symbol, self._written):
            name, arguments, leaf = self._tape.operations[place]
            varies = name == "column" or not self._per_event.isdisjoint(arguments)
            if name == "constant":
                continue
            if name == "input":
                found = self._before.loaded("%inputs", int(leaf))
            elif name == "column":
                found = self._column(int(leaf))
            else:
                writer = self._loop if varies else self._before
                found = writer.operation(name, arguments, partial(self._get, vector=varies))
            self._names[place, name in TRUTHS, varies] = found
            if varies:
                self._per_event.add(place)
        return self._get(symbol, truth, vector)

    def _guards(self) -> None:
        """Write the test of the guards. A segment that fails it keeps results of zero."""
        before, valid = self._before, "true"
        for place, outcome in self._tape.guards.items():
            same = f"icmp eq i1 {self._computed(place, False, truth=True)}, {outcome:d}"
            valid = before.emit(f"and i1 {valid}, {before.emit(same)}")
        before.lines += [f"br i1 {valid}, label %valid, label %done", "valid:"]
        before.lines.append("store double 1.0, ptr %results")

    def _row(self, index: int, row: Symbol) -> None:
        storing, value = self._storing, self._computed(row.place, True)
        start = storing.at("%rows", storing.emit(f"mul i64 %stride, {index}"))
        storing.call(
            "void",
            f"llvm.masked.store.v{self._lanes}f64.p0",
            (storing.real, value),
            ("ptr align 8", storing.at(start, storing.emit("sub i64 %event, %first"))),
            (storing.truth, "%present"),
        )

    def text(self, outputs: Outputs) -> str:
        """Return the function's text. Its first result tells whether the guards hold."""
        loop, after, lanes, sums = self._loop, self._after, self._lanes, []
        self._guards()
        places = ", ".join(f"i64 {lane}" for lane in range(lanes))
        left = loop.spread("%left", "i64", lanes)
        loop.lines.append(f"%present = icmp slt {loop.whole} <{places}>, {left}")
        for index, row in enumerate(outputs.rows):
            self._row(index, row)
        for index, (number, products) in enumerate(outputs.totals, 1):
            found = self._computed(number.place, False)
            if products:
                summed = f"%sum{index}"
                for pair in products:
                    factors = [self._computed(each.place, True) for each in pair]
                    summed = loop.arithmetic("fadd", summed, loop.arithmetic("fmul", *factors))
                sources = f"[zeroinitializer, %valid], [{summed}, %next]"
                sums.append(f"%sum{index} = phi {loop.real} {sources}")
                found = after.lane_sum(found, summed, lanes)
            after.lines.append(f"store double {found}, ptr {after.at('%results', index)}")
        blocks = {
            "before": self._before.lines,
            "sums": sums,
            "loop": loop.lines,
            "storing": self._storing.lines,
            "after": after.lines,
            "declared": list(self._declared),
        }
        return _TEMPLATE.format(
            inputs=self._tape.inputs,
            results=1 + len(outputs.totals),
            lanes=lanes,
            **{key: "\n".join(lines) for key, lines in blocks.items()},
        )

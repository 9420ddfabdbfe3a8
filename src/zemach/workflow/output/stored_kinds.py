"""Gives kinds to results that were stored without them, judging by the ends of their names."""

from typing import Any

from zemach.parameters.kinds import ResultKind

_BY_LAST_WORD = {
    "yield": ResultKind.YIELD,
    "fraction": ResultKind.FRACTION,
    "fraction_sum": ResultKind.FRACTION_SUM,
    "interference": ResultKind.INTERFERENCE,
    "a_cp": ResultKind.CP_ASYMMETRY,
    "magnitude": ResultKind.MAGNITUDE,
    "phase": ResultKind.PHASE,
    "real": ResultKind.CARTESIAN,
    "imag": ResultKind.CARTESIAN,
    "delta_phase": ResultKind.ANGLE,
    "n_candidates": ResultKind.CANDIDATES,
}


def with_kinds(content: dict[str, Any]) -> dict[str, Any]:
    """Return the content of a results.json in which every result has a kind."""
    values = content["values"]

    def kind(name: str) -> ResultKind:
        owner, dot, word = name.rpartition(".")
        if word == "fraction" and f"{owner.rpartition('.')[0]}.fraction_sum" in values:
            return ResultKind.FIT_FRACTION
        return _BY_LAST_WORD.get(word, ResultKind.VALUE) if dot else ResultKind.VALUE

    return content | {"values": {n: {"kind": kind(n).value} | each for n, each in values.items()}}

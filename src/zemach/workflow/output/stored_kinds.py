"""Gives kinds to results that were stored without them, judging by the ends of their names."""

from typing import Any

from zemach.parameters.kinds import ResultKind, declared_kind

_BY_LAST_WORD = {
    "fraction_sum": ResultKind.FRACTION_SUM,
    "interference": ResultKind.INTERFERENCE,
    "magnitude": ResultKind.MAGNITUDE,
    "phase": ResultKind.PHASE,
    "real": ResultKind.CARTESIAN,
    "imag": ResultKind.CARTESIAN,
    "n_candidates": ResultKind.CANDIDATES,
}


def with_kinds(content: dict[str, Any]) -> dict[str, Any]:
    """Return the content of a results.json in which every result has a kind."""
    values = content["values"]

    def kind(name: str) -> ResultKind:
        owner, dot, word = name.rpartition(".")
        if word == "fraction" and f"{owner.rpartition('.')[0]}.fraction_sum" in values:
            return ResultKind.FIT_FRACTION
        return (
            _BY_LAST_WORD[word]
            if dot and word in _BY_LAST_WORD
            else declared_kind(word, measurement=not dot)
        )

    return content | {"values": {n: {"kind": kind(n).value} | each for n, each in values.items()}}

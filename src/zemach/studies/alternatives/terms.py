"""The patches that drop terms from an amplitude, or add terms to it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from zemach.parameters.coefficients import CARTESIAN, POLAR


def term_groups(terms: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the labels of the terms that are dropped together: each alone, and each group."""
    groups = {label: [label] for label in terms}
    for label, term in terms.items():
        if "group" in term:
            groups.setdefault(term["group"], []).append(label)
    return groups


def as_candidate(term: dict[str, Any]) -> dict[str, Any]:
    """Return a term whose coefficients float from zero, unless the file gives them."""
    if term.keys() & {*POLAR, *CARTESIAN, "beta", "f_prod"}:
        return term
    if isinstance(couplings := term.get("couplings"), dict):
        return term | {"couplings": {n: _with_coefficient(c) for n, c in couplings.items()}}
    return _with_coefficient(term)


def floats(value: Any) -> bool:
    """Tell whether a value, as the file writes it, is a floating parameter."""
    return isinstance(value, dict) and bool({"start", "constraint"} & value.keys())


def _with_coefficient(entry: Any) -> Any:
    """Return a term or a coupling with a coefficient that floats from zero, unless it has one."""
    if not isinstance(entry, dict) or entry.keys() & {*POLAR, *CARTESIAN}:
        return entry
    return entry | {key: {"start": 0} for key in CARTESIAN}


def reference_patch(terms: Mapping[str, Any]) -> dict[str, Any]:
    """Return a patch that fixes the first coefficient, if these terms have no fixed one.

    It is fixed at its start value, or at a size of 1 if it starts at zero.
    """
    coefficients = dict[str, Any]()
    for path, term in terms.items():
        coefficients[path] = term
        for key in ("beta", "f_prod", "couplings"):
            if isinstance(inner := term.get(key), dict):
                coefficients |= {f"{path}.{key}.{name}": each for name, each in inner.items()}
    parts = {
        path: {k: c[k] for k in (*POLAR, *CARTESIAN) if k in c} for path, c in coefficients.items()
    }
    parts = {path: each for path, each in parts.items() if each}
    fixed = {path: [k for k, v in each.items() if not floats(v)] for path, each in parts.items()}
    if not parts or any(set(keys) - {"phase"} for keys in fixed.values()):
        return {}
    path = next((path for path, keys in fixed.items() if keys), next(iter(parts)))
    first = {key: value for key, value in parts[path].items() if floats(value)}
    starts = [value.get("start", 0) for value in first.values()]
    if starts[0] == 0 and ("magnitude" in first or not any(starts)):
        starts[0] = 1
    return {f"{path}.{key}": start for key, start in zip(first, starts, strict=True)}

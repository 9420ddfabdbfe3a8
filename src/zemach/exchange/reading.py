"""Turns a distribution of an amplitude-serialization file into a model of type `cascade`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from math import sqrt
from typing import Any, TypeAlias

from zemach.core.errors import InputError, listed, suggestion
from zemach.exchange.formulas import read_formula
from zemach.physics.barriers import HIGHEST_ORBITAL, POLYNOMIALS, barrier_falloff
from zemach.physics.spin import as_fraction

Entry: TypeAlias = dict[str, Any]
INTENSITY = "HadronicUnpolarizedIntensity"


def complex_number(given: object) -> complex:
    """Read a number that the format writes like `1.5 - 2i`."""
    try:
        return complex(re.sub("im?$", "j", str(given).replace(" ", "").replace("+-", "-")))
    except ValueError:
        raise InputError(f"'{given}' is not a complex number like '1.5 - 2i'.") from None


def _spin(given: object) -> int | str:
    value = float(Fraction(str(given)))
    return as_fraction(value) if value % 1 else int(value)


def _name(text: str, taken: set[str]) -> str:
    """Return a name that a file can use and that is not yet `taken`, and add it to those."""
    words = re.sub(r"\W+", "_", text.replace("+", "p").replace("-", "m")).strip("_")
    stem = (
        words if re.match(r"[^\W\d]", words) and words not in ("and", "or", "not") else f"r_{words}"
    )
    taken.add(
        found := next(
            n for n in (stem, *(f"{stem}_{i}" for i in range(2, len(taken) + 3))) if n not in taken
        )
    )
    return found


def distribution_of(file: Entry, name: str | None) -> Entry:
    """Return the distribution of this name, or the only one."""
    known = {each["name"]: each for each in file["distributions"]}
    if name is None and len(known) != 1:
        raise InputError(f"choose one of its distributions with --distribution: {listed(known)}.")
    if name is not None and name not in known:
        raise InputError(f"there is no distribution '{name}'.{suggestion(name, known)}")
    found = known[name or next(iter(known))]
    if found["type"] != INTENSITY:
        raise InputError(f"zemach reads a '{INTENSITY}', and this is a '{found['type']}'.")
    return found


class ImportedModel:
    """One distribution as a `model`, with the state that stands for each function of the file.

    Chains of one name make one term, unless they are to stay `apart`.
    """

    def __init__(self, file: Entry, distribution: Entry, apart: bool = False) -> None:
        description = distribution["decay_description"]
        finals = sorted(description["kinematics"]["final_state"], key=lambda each: each["index"])
        if (indices := [each["index"] for each in finals]) != [1, 2, 3]:
            raise InputError(
                f"zemach reads three daughters with the indices [1, 2, 3], and these are {indices}."
            )
        everyone = [description["kinematics"]["initial_state"], *finals]
        self._functions = {each["name"]: each for each in file["functions"]}
        self._masses = [float(each["mass"]) for each in everyone]
        self.states_of: dict[str, str] = {}
        self._states: dict[str, Entry] = {}
        names, taken = [chain.get("name") or "chain" for chain in description["chains"]], set[str]()
        labels = [_name(name, taken) for name in (names if apart else dict.fromkeys(names))]
        label_of, terms = dict(zip(dict.fromkeys(names), labels, strict=False)), dict[str, Entry]()
        for index, chain in enumerate(description["chains"]):
            label = labels[index] if apart else label_of[names[index]]
            couplings = terms.setdefault(label, {"couplings": {}})["couplings"]
            couplings[f"c{len(couplings) + 1}"] = self._coupling(chain, f"{label}_state", taken)
        for term in terms.values():
            if len({repr(each["into"]) for each in term["couplings"].values()}) == 1:
                couplings = term.pop("couplings")
                into, *_ = (each.pop("into") for each in couplings.values())
                term |= {"into": into, "couplings": couplings}
        # The file writes out each order of identical particles, so here they count as distinct.
        words = [re.sub(r"\s|->|→", "_", str(each["name"])) or "x" for each in everyone]
        words[1:] = [
            f"{w}_{n}" if Counter(words[1:])[w] > 1 else w for n, w in enumerate(words[1:], 1)
        ]
        self.model: Entry = {
            "type": "cascade",
            "decay": f"{words[0]} -> {' '.join(words[1:])}",
            "masses": self._masses,
            "spins": [_spin(each["spin"]) for each in everyone],
            "barriers_at": "threshold",
            "states": self._states,
            "terms": terms,
        }

    def _function(self, name: str) -> Entry:
        if name not in self._functions:
            raise InputError(f"there is no function '{name}'.{suggestion(name, self._functions)}")
        return self._functions[name]

    def _coupling(self, chain: Entry, label: str, taken: set[str]) -> Entry:
        """Add the chain's state if it is new, and return its coupling at the top."""
        topology, (propagator,) = chain["topology"], chain["propagators"]
        pair = next(each for each in topology if isinstance(each, list))
        inner, top = (
            next(v for v in chain["vertices"] if v["node"] == node) for node in (pair, topology)
        )
        (decay, below), (production, above) = self._vertex(inner), self._vertex(top)
        function = self._function(propagator["parametrization"])
        state: Entry = {"spin": _spin(propagator["spin"]), "into": pair}
        state |= self._lineshape(function, pair, decay["barrier" if "barrier" in decay else "l"])
        state["couplings"] = {"decay": decay}
        own = next((name for name, each in self._states.items() if each == state), None)
        self._states.setdefault(own := own or _name(label, taken), state)
        self.states_of.setdefault(function["name"], own)
        weight = complex_number(chain["weight"]) * below * above
        weight *= sqrt(2 * Fraction(str(propagator["spin"])) + 1)
        into = [own if isinstance(each, list) else each for each in topology]
        return {"into": into, **production, "real": weight.real, "imag": weight.imag}

    def _vertex(self, vertex: Entry) -> tuple[Entry, float]:
        """Return the keys of a vertex as a coupling, and the constant in its form factor."""
        found: Entry
        if vertex["type"] == "ls":
            found = {"l": int(vertex["l"]), "s": _spin(vertex["s"])}
        elif vertex["type"] in ("helicity", "parity"):
            found = {"helicity": list(map(_spin, vertex["helicities"]))}
            if vertex["type"] == "parity":
                found["mirror"] = {"+": 1, "-": -1}[vertex["parity_factor"]]
        else:
            raise InputError(f"zemach cannot read a vertex of type '{vertex['type']}'.")
        form = (
            self._function(vertex["formfactor"])
            if vertex.get("formfactor")
            else {"type": "NoFormFactor"}
        )
        if form["type"] not in ("BlattWeisskopf", "MomentumPower", "NoFormFactor"):
            raise InputError(f"zemach cannot read a form factor of type '{form['type']}'.")
        orbital, radius = int(form.get("l", 0)), float(form.get("radius", 0))
        if not 0 <= orbital <= HIGHEST_ORBITAL:
            raise InputError(
                f"'{form['name']}' has L = {orbital}, and up to {HIGHEST_ORBITAL} works."
            )
        found |= {} if found.get("l") == orbital else {"barrier": orbital}
        found |= {"radius": radius} if orbital else {}
        blatt_weisskopf = orbital and form["type"] == "BlattWeisskopf"
        return found, radius**orbital * barrier_falloff(
            orbital, 0.0, radius
        ) if blatt_weisskopf else 1.0

    def _lineshape(self, function: Entry, pair: list[int], orbital: int) -> Entry:
        kind = function["type"]
        if kind == "BreitWigner":
            masses = sorted(self._masses[n] for n in pair)
            own = (sorted((function["ma"], function["mb"])), function["l"]) == (masses, orbital)
            if own and function["mass"] > sum(masses):
                return {
                    "mass": function["mass"],
                    "width": function["width"],
                    "radius": function["d"],
                }
            ratio = f"{_partial_width(function, 's')} / {_partial_width(function, 'mass**2')}"
            formula = f"1 / (mass**2 - s - i * mass * width * {ratio})"
            return {
                "lineshape": "expression",
                "formula": formula,
                "mass": function["mass"],
                "width": function["width"],
            }
        if kind == "MultichannelBreitWigner":
            channels = function["channels"]
            if not any(each["l"] for each in channels):
                listing = [{"coupling": c["gsq"], "masses": [c["ma"], c["mb"]]} for c in channels]
                return {"lineshape": "flatte", "mass": function["mass"], "channels": listing}
            width = " + ".join(f"{each['gsq']} * {_partial_width(each, 's')}" for each in channels)
            formula = f"1 / (mass**2 - s - i * mass * ({width}))"
            return {"lineshape": "expression", "formula": formula, "mass": function["mass"]}
        if kind == "Polynomial":
            terms = (f"{float(c)!r} * s**{n}" for n, c in enumerate(function["coefficients"]))
            return {"lineshape": "expression", "formula": " + ".join(terms)}
        if kind == "ConstantLineshape":
            z = complex_number(function["value"])
            return {"lineshape": "expression", "formula": f"{z.real!r} + ({z.imag!r}) * i"}
        if kind == "generic_function":
            return {"lineshape": "expression", "formula": read_formula(function["expression"])}
        raise InputError(f"zemach cannot read the function '{function['name']}' of type '{kind}'.")


def _partial_width(channel: Mapping[str, Any], s: str) -> str:
    """Return 2q/√s times the squared barrier of a channel, as an expression."""
    a, b, orbital, radius = (channel[key] for key in ("ma", "mb", "l", "d"))
    q2 = f"(({s} - {(a + b) ** 2!r}) * ({s} - {(a - b) ** 2!r}) / (4 * {s}))"
    z, polynomial = f"({q2} * {radius**2!r})", "1"
    for coefficient in POLYNOMIALS[orbital][1:]:
        polynomial = f"({polynomial} * {z} + {coefficient})"
    barrier = f" * abs({z})**{orbital} / {polynomial}" if orbital else ""
    return f"(2 * sqrt(0 * i + {q2} / {s}){barrier})"

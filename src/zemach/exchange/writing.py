"""Turns the outline of a three-body model into an amplitude-serialization file.

Every weight is 1 at first. The caller finds the weights by comparing amplitudes, so no convention
of sign or size needs a formula, and whatever the format cannot express shows as a difference.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from zemach.amplitudes.lineshapes.resonances import BreitWigner, Flatte
from zemach.amplitudes.outline import ChainOutline, ThreeBodyOutline, VertexOutline
from zemach.core.errors import InputError
from zemach.exchange.formulas import written_formula
from zemach.exchange.reading import INTENSITY, Entry
from zemach.physics.spin import LSWave, as_fraction

#: The pair that goes with each bachelor. Other programs need this cyclic order.
_CYCLIC = {1: [2, 3], 2: [3, 1], 3: [1, 2]}


def complex_text(z: complex) -> str:
    """Write a number as the format does, such as `1.5 - 2.0i`."""
    return f"{float(z.real)!r} {'-' if z.imag < 0 else '+'} {abs(float(z.imag))!r}i"


def unweighted_file(outline: ThreeBodyOutline, name: str, value: Callable[[str], float]) -> Entry:
    """Return a file with the model's chains. `value` gives a number of the model by its name."""
    functions, chains = list[Entry](), list[Entry]()

    def named(function: Entry, stem: str) -> str:
        for each in functions:
            if each == function | {"name": each["name"]}:
                return each["name"]
        taken = sum(each["name"].startswith(stem) for each in functions)
        functions.append({"name": f"{stem}_{taken + 1}" if taken else stem, **function})
        return functions[-1]["name"]

    def form_factor(vertex: VertexOutline) -> str:
        if not vertex.orbital:
            return ""
        if not vertex.radius:
            return named({"type": "MomentumPower", "l": vertex.orbital}, f"power_l{vertex.orbital}")
        own = {"type": "BlattWeisskopf", "l": vertex.orbital, "radius": vertex.radius}
        return named(own, f"barrier_l{vertex.orbital}")

    for chain in outline.chains:
        pair = _CYCLIC[bachelor := 6 - sum(chain.pair)]
        line = named(_lineshape(chain, pair, outline.masses, value), f"{chain.term}_line")
        sides = (
            (chain.production, [pair, bachelor], not chain.leads),
            (chain.decay, pair, list(chain.pair) != pair),
        )
        options = [
            [
                own | {"node": node, "formfactor": form_factor(vertex)}
                for own in _vertices(vertex, swapped)
            ]
            for vertex, node, swapped in sides
        ]
        propagator = {"node": pair, "spin": as_fraction(chain.spin), "parametrization": line}
        for vertices in product(*options):
            own = {"name": chain.term, "topology": [pair, bachelor], "weight": "1.0 + 0.0i"}
            own |= {"propagators": [propagator], "vertices": list(vertices)}
            chains += [own] * (own not in chains)
    particles = [
        {"index": index, "name": label, "spin": as_fraction(spin), "mass": mass}
        for index, (label, spin, mass) in enumerate(zip(*outline[:3], strict=True))
    ]
    nodes = {"12": [1, 2], "12_3": [[1, 2], 3]}
    description = {"kinematics": {"initial_state": particles[0], "final_state": particles[1:]}}
    distribution = {
        "name": name,
        "type": INTENSITY,
        "decay_description": description | {"reference_topology": nodes["12_3"], "chains": chains},
        "variables": [
            {"node": node, "mass_phi_costheta": [f"{x}_{key}" for x in ("m", "phi", "cos_theta")]}
            for key, node in nodes.items()
        ],
    }
    parent, a, b, c = outline.masses
    spans = {"m_12": (a + b, parent - c), "m_12_3": (parent, parent)}
    spans |= {
        f"{x}_{key}": (-top, top)
        for key in nodes
        for x, top in (("phi", np.pi), ("cos_theta", 1.0))
    }
    axes = [{"name": key, "min": low, "max": high} for key, (low, high) in spans.items()]
    domains = [{"name": "default", "type": "product_domain", "axes": axes}]
    return {"distributions": [distribution], "functions": functions, "domains": domains}


def _vertices(vertex: VertexOutline, swapped: bool) -> Iterator[Entry]:
    """Yield the vertices of the format whose sum is this one. `swapped` reverses its daughters."""
    if isinstance(vertex.wave, LSWave):
        yield {"type": "ls", "l": vertex.wave.orbital, "s": as_fraction(vertex.wave.spin)}
        return
    left = dict(vertex.wave)
    while left:
        (x, y), coupling = next(iter(left.items()))
        own: Entry = {
            "type": "helicity",
            "helicities": list(map(as_fraction, (y, x) if swapped else (x, y))),
        }
        del left[x, y]
        for sign, word in ((1, "+"), (-1, "-")):
            if np.isclose(left.get((-x, -y), np.nan), sign * coupling):
                own |= {"type": "parity", "parity_factor": word}
                del left[-x, -y]
        yield own


def _lineshape(
    chain: ChainOutline, pair: list[int], masses: tuple[float, ...], value: Callable[[str], float]
) -> Entry:
    variable, (a, b) = f"m_{pair[0]}{pair[1]}_sq", (masses[n] for n in pair)
    if chain.named:
        spec, name, orbital, radius = chain.named
        if type(spec) is BreitWigner and spec.pole_momentum is None and not spec.effective_mass:
            numbers = {key: value(f"{name}.{key}") for key in ("mass", "width")}
            return {
                "type": "BreitWigner",
                "x": variable,
                **numbers,
                "ma": a,
                "mb": b,
                "l": orbital,
                "d": radius,
            }
        if isinstance(spec, Flatte) and spec.adler_zero is None:
            keys = {"gsq": "coupling", "ma": "masses.1", "mb": "masses.2"}
            channels = [
                {theirs: value(f"{name}.channels.{n}.{ours}") for theirs, ours in keys.items()}
                | {"l": 0, "d": 0}
                for n in range(1, len(spec.channels) + 1)
            ]
            return {
                "type": "MultichannelBreitWigner",
                "x": variable,
                "mass": value(f"{name}.mass"),
                "channels": channels,
            }
    scan = np.linspace(a + b, masses[0] - masses[6 - sum(pair)], 2001)[1:-1] ** 2
    if (text := written_formula(chain.shape, variable, scan)) is None:
        raise InputError(
            f"the format cannot express the lineshape of '{chain.term}', as that is not one "
            "formula over the whole range of the mass."
        )
    return {"type": "generic_function", "expression": text}

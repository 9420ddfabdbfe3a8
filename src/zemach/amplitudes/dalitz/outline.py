"""A Dalitz model as chains of two LS vertices, for writing it in another format."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from zemach.amplitudes.dalitz.terms import DalitzTerm
from zemach.amplitudes.lineshapes.base import TermSpec
from zemach.amplitudes.outline import ChainOutline, VertexOutline
from zemach.amplitudes.shared_work import SquaredMasses
from zemach.core.arrays import Numeric
from zemach.core.errors import InputError
from zemach.parameters.space import ParameterValues
from zemach.physics.angular import angular_factor
from zemach.physics.spin import LSWave


def chains_of(
    term: DalitzTerm, specs: Mapping[str, TermSpec], model: str, point: ParameterValues
) -> list[ChainOutline]:
    """Return a chain for each pair that a term is summed over."""
    spin, waves = term.spin, (LSWave(term.spin, term.spin), LSWave(term.spin, 0))
    if term.convention == "cleo" and spin:
        raise InputError(f"the format cannot express the 'cleo' angular factor of '{term.name}'.")
    forms = {term.form_factor, term.parent_form_factor}
    usual = not spin or (term.convention, term.bachelor_frame) == ("helicity", "parent")
    if not (usual and forms == {"blatt_weisskopf"}):
        vertices, shape, named = map(VertexOutline, waves), partial(_forward, term, point), None
    else:
        radii = float(point[term.parent_radius]), float(point[term.radius])
        vertices = map(VertexOutline, waves, (spin, spin), radii)
        shape, named = (
            partial(_lineshape, term, point),
            (specs[term.name], f"{model}.{term.name}", spin, radii[1]),
        )
    production, decay = vertices
    return [
        ChainOutline(term.name, pair, True, spin, production, decay, shape, named)
        for pair in term.assignments or [(1, 2)]
    ]


def _lineshape(term: DalitzTerm, point: ParameterValues, masses: SquaredMasses) -> Numeric:
    return term.factors(masses, point)[0] if term.assignments else 1.0


def _forward(term: DalitzTerm, point: ParameterValues, masses: SquaredMasses) -> Numeric:
    """Return the whole term where the cosine of its helicity angle is 1."""
    if term.convention == "legendre":
        return term.radial(masses, point)[0]
    pq2 = term.channel.q2(masses.s) * term.channel.bachelor2(masses.s, "resonance")
    pair: Any = SimpleNamespace(channel=term.channel, s=masses.s, pq2=pq2, pq_cos=np.sqrt(pq2))
    return term.radial(masses, point)[0] * angular_factor(term.convention, term.spin, pair)

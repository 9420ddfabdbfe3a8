"""Masses that the file gives as a number, a parameter or the name of a particle."""

from __future__ import annotations

from typing import Annotated, Any

from zemach.core.errors import InputError
from zemach.parameters.specs import reader
from zemach.parameters.values import Floating, Formula, Value, read_value
from zemach.physics import particles


def _read_mass(given: Any) -> Value:
    # A particle's name, such as K-, need not parse as an expression.
    if isinstance(given, str) and " " not in given.strip():
        return _Named(given.strip())
    value = read_value(given)
    if isinstance(value, Floating):
        raise InputError("this mass cannot float.")
    return value


class _Named(Value):
    """A mass that is written as one word, which may be a particle's name."""


Mass = Annotated[Value, *reader(_read_mass, {"type": ["number", "string"]})]


def resolved_mass(mass: Value, parameters: list[str]) -> Value:
    """Return the mass, with a particle's name replaced by its mass in GeV.

    A word that is both a particle and one of the `parameters`, or neither, is refused.
    """
    if not isinstance(mass, _Named):
        return mass
    # An everyday name, such as Jpsi, is also a likely name for the user's own parameter.
    species = particles.find(mass.written, everyday=mass.written not in parameters)
    if species is not None:
        if mass.written in parameters:
            raise InputError(f"'{mass.written}' is both a particle and a parameter. Rename yours.")
        if species.mass is None:
            raise InputError(f"the particle table has no mass for '{species.name}'.")
        return read_value(species.mass)
    try:
        value = read_value(mass.written)
    except InputError:
        value = mass
    word = isinstance(value, Formula) and value.tree.op == "name" and "." not in mass.written
    if value is mass or (word and mass.written not in parameters):
        raise InputError(
            f"'{mass.written}' is neither a particle nor a parameter."
            + particles.nearest(mass.written)
        )
    return value

"""The kinds of result. Units, tables and checks follow from the kind, and never from a name."""

from enum import StrEnum


class ResultKind(StrEnum):
    """What a result is. The values are stored in `results.json`."""

    #: A parameter, a measurement, or any other number with no special treatment.
    VALUE = "value"
    #: A function of a fit's parameters that its table shows beside them, such as a tagging power.
    DERIVED = "derived"
    #: The expected number of events of a component, and its share of the events.
    YIELD = "yield"
    FRACTION = "fraction"
    #: The share of an amplitude's rate that one term has, and the sum of those shares.
    FIT_FRACTION = "fit_fraction"
    FRACTION_SUM = "fraction_sum"
    #: The share that the interference of two terms has.
    INTERFERENCE = "interference"
    CP_ASYMMETRY = "cp_asymmetry"
    #: The forms of a complex coefficient. Its phase is in radians, within (−π, π].
    MAGNITUDE = "magnitude"
    PHASE = "phase"
    CARTESIAN = "cartesian"
    #: Any other angle in radians, such as the difference of a phase between the charges.
    ANGLE = "angle"
    #: An angle of the user's that tables show in radians, such as `strong_phase`.
    RADIANS = "radians"
    #: The ends of a result's interval at some confidence level.
    LOWER_END = "lower_end"
    UPPER_END = "upper_end"
    #: The number of candidates that a list of particles finds.
    CANDIDATES = "candidates"


#: The kinds that are a share of all events, or of an amplitude's rate.
FRACTIONS = (ResultKind.FRACTION, ResultKind.FIT_FRACTION)
#: The kinds that say how the events divide among components, terms and charges.
COMPOSITION = (ResultKind.YIELD, *FRACTIONS, ResultKind.CP_ASYMMETRY)
#: The kinds that tables show in degrees, and all that are the same after a whole turn.
ANGLES = (ResultKind.PHASE, ResultKind.ANGLE)
PERIODIC = (*ANGLES, ResultKind.RADIANS)

_BY_USERS_WORD = {
    "yield": ResultKind.YIELD,
    "fraction": ResultKind.FRACTION,
    "a_cp": ResultKind.CP_ASYMMETRY,
    "phase": ResultKind.ANGLE,
    "delta_phase": ResultKind.ANGLE,
}


def declared_kind(name: str, measurement: bool = False) -> ResultKind:
    """Return the kind of a parameter or a measurement that the user has given this name.

    The name is the user's only way to say what it is. It is read here once, where it is declared.
    """
    if name in _BY_USERS_WORD and not measurement:
        return _BY_USERS_WORD[name]
    return ResultKind.RADIANS if name.endswith("phase") else ResultKind.VALUE

"""The kinds of result. Units, tables and checks follow from the kind, and never from a name."""

from enum import StrEnum


class ResultKind(StrEnum):
    """What a result is. The values are stored in `results.json`."""

    #: A parameter, a measurement, or any other number with no special treatment.
    VALUE = "value"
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
    #: The number of candidates that a list of particles finds.
    CANDIDATES = "candidates"


#: The kinds that are a share of all events, or of an amplitude's rate.
FRACTIONS = (ResultKind.FRACTION, ResultKind.FIT_FRACTION)
#: The kinds that say how the events divide among components, terms and charges.
COMPOSITION = (ResultKind.YIELD, *FRACTIONS, ResultKind.CP_ASYMMETRY)
ANGLES = (ResultKind.PHASE, ResultKind.ANGLE)

"""Every lineshape that a term can name. The schema follows from this list."""

from typing import Annotated

from zemach.amplitudes.lineshapes import model_independent as waves
from zemach.amplitudes.lineshapes import nonresonant as broad
from zemach.amplitudes.lineshapes import resonances as lineshapes
from zemach.amplitudes.lineshapes import user as own
from zemach.amplitudes.lineshapes.kmatrix import KMatrix
from zemach.amplitudes.lineshapes.laura_flatte import LauraFlatte
from zemach.parameters.specs import chosen_by

AnyTerm = (
    lineshapes.BreitWigner
    | lineshapes.FixedWidth
    | lineshapes.Pole
    | lineshapes.GounarisSakurai
    | lineshapes.RhoOmega
    | lineshapes.Flatte
    | LauraFlatte
    | lineshapes.Lass
    | broad.LassNonresonant
    | KMatrix
    | broad.BuggSigma
    | broad.BuggKappa
    | broad.Dabba
    | broad.Rescattering
    | broad.Constant
    | broad.Exponential
    | broad.PowerLaw
    | broad.Polynomial
    | waves.Spline
    | waves.PolarSpline
    | waves.Binned
    | own.Written
    | own.Plugged
)
TermEntry = Annotated[AnyTerm, chosen_by("lineshape", AnyTerm, default="breit_wigner")]

"""Every lineshape that a term can name. The schema follows from this list."""

from typing import Annotated

from zemach.core.specs import chosen_by
from zemach.models.dalitz import broad, lineshapes, own, waves
from zemach.models.dalitz.kmatrix import KMatrix
from zemach.models.dalitz.laura_flatte import LauraFlatte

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

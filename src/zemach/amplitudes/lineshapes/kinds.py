"""Every lineshape that a term can name. The schema follows from this list."""

from typing import Annotated

from zemach.amplitudes.lineshapes import model_independent, nonresonant, resonances, user
from zemach.amplitudes.lineshapes.kmatrix import KMatrix
from zemach.amplitudes.lineshapes.laura_flatte import LauraFlatte
from zemach.amplitudes.lineshapes.tabulated_width import TabulatedWidth
from zemach.parameters.specs import chosen_by

AnyTerm = (
    resonances.BreitWigner
    | resonances.FixedWidth
    | resonances.Pole
    | TabulatedWidth
    | resonances.GounarisSakurai
    | resonances.RhoOmega
    | resonances.Flatte
    | LauraFlatte
    | resonances.Lass
    | nonresonant.LassNonresonant
    | KMatrix
    | nonresonant.BuggSigma
    | nonresonant.BuggKappa
    | nonresonant.FocusKPi
    | nonresonant.Dabba
    | nonresonant.Rescattering
    | nonresonant.Constant
    | nonresonant.ExponentialNonresonant
    | nonresonant.PowerLaw
    | nonresonant.PolynomialNonresonant
    | model_independent.Spline
    | model_independent.PolarSpline
    | model_independent.BinnedWave
    | user.ExpressionLineshape
    | user.PluginLineshape
)
TermEntry = Annotated[AnyTerm, chosen_by("lineshape", AnyTerm, default="breit_wigner")]

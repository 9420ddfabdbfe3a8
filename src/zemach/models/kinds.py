"""Every kind of model that a file can name. The schema follows from this list."""

from typing import Annotated

from zemach.core.specs import chosen_by
from zemach.models import peaks, slopes
from zemach.models.corrections import Convolution, Transformed
from zemach.models.custom import Custom, Plugged
from zemach.models.dalitz.migration import Migration
from zemach.models.dalitz.resolution import Resolution
from zemach.models.dalitz.spec import Dalitz
from zemach.models.histogram import Histogram
from zemach.models.kernel import KernelEstimate
from zemach.models.learned import Learned
from zemach.models.maps import Map
from zemach.models.mixture import Sum
from zemach.models.surfaces import Surface

AnyModel = (
    Dalitz
    | Sum
    | peaks.Gaussian
    | peaks.BifurcatedGaussian
    | peaks.CrystalBall
    | peaks.DoubleCrystalBall
    | peaks.JohnsonSU
    | peaks.Voigt
    | peaks.BreitWigner
    | slopes.Uniform
    | slopes.Exponential
    | slopes.Argus
    | slopes.Polynomial
    | slopes.Chebyshev
    | slopes.Legendre
    | slopes.Bernstein
    | Surface
    | Custom
    | Plugged
    | Map
    | Histogram
    | KernelEstimate
    | Learned
    | Transformed
    | Convolution
    | Resolution
    | Migration
)
Model = Annotated[AnyModel, chosen_by("type", AnyModel)]

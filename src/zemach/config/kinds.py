"""Every kind of model that a file can name. The schema follows from this list."""

from typing import Annotated, Any

from zemach.parameters.specs import chosen_by
from zemach.pdfs.base import ModelSpec
from zemach.pdfs.flavour.coherent import Correlated, Superposition
from zemach.pdfs.flavour.decay_time import DecayTime
from zemach.pdfs.flavour.resolution import TimeResolutionSpec
from zemach.pdfs.flavour.tagger import TaggerSpec
from zemach.pdfs.shapes import backgrounds, peaks, skewed_peaks
from zemach.pdfs.shapes.expression import Custom
from zemach.pdfs.shapes.plugin import PluginShape
from zemach.pdfs.shapes.polynomial2d import Surface
from zemach.pdfs.shapes.transforms import Convolution, Transformed
from zemach.pdfs.sum_spec import Sum
from zemach.pdfs.templates.external import Map
from zemach.pdfs.templates.histogram import Histogram
from zemach.pdfs.templates.interpolation import Interpolated
from zemach.pdfs.templates.kernel import KernelEstimate
from zemach.pdfs.templates.learned import Learned

_WITHOUT_DECAYS = (
    Sum
    | peaks.Gaussian
    | peaks.BifurcatedGaussian
    | peaks.CrystalBall
    | peaks.DoubleCrystalBall
    | peaks.ExponentialTails
    | peaks.JohnsonSU
    | skewed_peaks.Cruijff
    | skewed_peaks.Novosibirsk
    | skewed_peaks.Hypatia
    | peaks.Voigt
    | peaks.BreitWignerPeak
    | backgrounds.Uniform
    | backgrounds.Exponential
    | backgrounds.Argus
    | backgrounds.DStarThreshold
    | backgrounds.CubicSpline
    | backgrounds.Polynomial
    | backgrounds.Chebyshev
    | backgrounds.Legendre
    | backgrounds.Bernstein
    | Surface
    | Custom
    | PluginShape
    | Map
    | Histogram
    | KernelEstimate
    | Learned
    | Interpolated
    | Transformed
    | Convolution
    | DecayTime
    | TaggerSpec
    | TimeResolutionSpec
    | Superposition
    | Correlated
)


def all_models() -> Any:
    """Return the union of all kinds. Decays are slow to import, and many files have none."""
    from zemach.amplitudes.cascade.spec import Cascade
    from zemach.amplitudes.dalitz.migration import Migration
    from zemach.amplitudes.dalitz.resolution import Resolution
    from zemach.amplitudes.dalitz.spec import Dalitz

    return Dalitz | Cascade | _WITHOUT_DECAYS | Resolution | Migration


Model = Annotated[ModelSpec, chosen_by("type", _WITHOUT_DECAYS, whole=all_models)]

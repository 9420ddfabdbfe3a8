"""Every kind of model that a file can name. The schema and the reference follow from this list."""

from typing import Annotated

from zemach.core.specs import chosen_by
from zemach.models.dalitz.spec import Dalitz
from zemach.models.histogram import Histogram
from zemach.models.mixture import Sum
from zemach.models.shapes import Exponential, Gaussian

AnyModel = Dalitz | Sum | Histogram | Gaussian | Exponential
Model = Annotated[AnyModel, chosen_by("type", AnyModel)]

"""A phase space and a model that the package knows nothing of: a disc, with a dipole on it.

The density is 1 + slope · x + curvature · (x² + y²), so all its moments have closed forms.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.expressions.parsing import name as variable
from zemach.parameters.kinds import ResultKind
from zemach.parameters.space import Quantity
from zemach.parameters.specs import Adjustable, Setting
from zemach.pdfs.base import ModelSpec
from zemach.pdfs.factors.base import FormulaFactor
from zemach.pdfs.results import ComputesResults, Linearised, ReportsResults
from zemach.phasespace.base import Chart, PhaseSpace
from zemach.phasespace.plane import Domain2D


@dataclass(frozen=True)
class Disc(PhaseSpace):
    radius: float

    columns = ("x", "y")
    key = title = "disc"

    def domain(self):
        return DiscDomain(self.columns, (), self)

    def overshoot(self, events):
        return np.maximum(np.hypot(events["x"], events["y"]) - self.radius, 0)

    def outline(self, points=400):
        angles = np.linspace(0, 2 * np.pi, points + 1)
        return {"x": self.radius * np.cos(angles), "y": self.radius * np.sin(angles)}


@dataclass(frozen=True)
class DiscDomain(Domain2D):
    disc: Disc

    @property
    def phase_space(self):
        return self.disc

    def spans(self, support):
        return dict.fromkeys(self.names, (-self.disc.radius, self.disc.radius))

    def inner(self, x, spans, sorted_breaks):
        half = np.sqrt(self.disc.radius**2 - x * x)
        return -half, half, np.tile(sorted_breaks.all("y"), (len(x), 1))

    def charts(self, spans, sorted_breaks):
        def to_columns(polar):
            return {"x": polar[0] * np.cos(polar[1]), "y": polar[0] * np.sin(polar[1])}

        def from_columns(events):
            distance = np.hypot(events["x"], events["y"])
            return [distance, np.arctan2(events["y"], events["x"])], distance

        edges = [np.linspace(0, self.disc.radius, 9), np.linspace(-np.pi, np.pi, 17)]
        return [Chart(edges, to_columns, from_columns)]


class Dipole(ModelSpec):
    type: Literal["dipole"]
    radius: Setting
    slope: Adjustable
    curvature: Adjustable

    def phase_space(self, scope, name):
        return Disc(scope.number(self.radius))

    def bind(self, binder, name):
        slope, curvature = (binder.scope.value(f"{name}.{key}") for key in ("slope", "curvature"))
        disc = self.phase_space(binder.scope, name)
        return BoundDipole(name, ("models", name), disc, binder.scope.fitted, slope, curvature)


@dataclass(eq=False)
class BoundDipole(ReportsResults):
    name: str
    place: tuple
    phase_space: Disc = field()
    borrowed: str = field()
    slope: Quantity
    curvature: Quantity

    coordinates = (variable("x"), variable("y"))

    def results(self):
        return {f"{self.name}.mean_x": ResultKind.VALUE}

    def placed(self, placement):
        return DipoleFactor(self)


class DipoleFactor(FormulaFactor, ComputesResults):
    def __init__(self, model):
        self.model, self.free = model, model.slope.free | model.curvature.free

    def formula(self, columns, point):
        x, y = columns["x"], columns["y"]
        return 1 + point[self.model.slope] * x + point[self.model.curvature] * (x * x + y * y)

    def breakpoints(self, point):
        return []

    def results(self, point):
        slope, curvature = point[self.model.slope], point[self.model.curvature]
        mean = Expansion.of(mean_x(slope, curvature, self.model.phase_space.radius), point.size)
        return {f"{self.model.name}.mean_x": Linearised(mean.value, mean.gradient)}


def mean_x(slope, curvature, radius):
    return slope * radius**2 / (4 + 2 * curvature * radius**2)

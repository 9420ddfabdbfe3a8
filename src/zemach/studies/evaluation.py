"""The results of a model as it is written."""

from zemach.core.memory import Memory
from zemach.core.parameters import Estimate
from zemach.core.scope import Scope
from zemach.core.workers import Workers
from zemach.models.base import Binder
from zemach.models.dalitz.amplitude import Amplitude
from zemach.studies.context import Context
from zemach.studies.outcome import Outcome


class Evaluation:
    def __init__(self, name: str, context: Context) -> None:
        self._scope = Scope(context)
        self._model = model = Binder(context, self._scope).model(name, ("models", name))
        self.result_names = model.result_names() if isinstance(model, Amplitude) else []
        for shape in model.shapes():
            if shape.sample is not None:
                context.known_sample(shape.sample, (*shape.place, "sample"))

    def run(self) -> Outcome:
        if not isinstance(self._model, Amplitude):
            return Outcome()
        point = self._scope.space.start()
        fractions = self._model.isobars([point], Workers(), Memory()).fractions(point)
        return Outcome({name: Estimate(float(value)) for name, (value, _) in fractions.items()})

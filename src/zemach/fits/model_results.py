"""The results of a model as it is written."""

from dataclasses import replace

from zemach.amplitudes.amplitude import Amplitude
from zemach.core.array_cache import ArrayCache
from zemach.core.workers import Workers
from zemach.parameters.outcome import Outcome
from zemach.parameters.scope import Scope
from zemach.parameters.space import Estimate
from zemach.pdfs.base import Binder
from zemach.samples.context import Context


class Evaluation:
    def __init__(self, name: str, context: Context) -> None:
        self._scope = scope = Scope(context, flavour=1)
        self._model, self._conjugate = (
            Binder(context, replace(scope, flavour=sign)).model(name, ("models", name))
            for sign in (1, -1)
        )
        model, self.result_names = self._model, []
        if isinstance(model, Amplitude):
            self.result_names = model.cp_names() if model.violating else model.result_names()
        #: The values that would float in a fit. Here they are at their starts.
        self.floating = [parameter.name for parameter in scope.space.free]
        for shape in model.shapes():
            if sample := shape.sample or (shape.table and shape.table[0]):
                context.known_sample(sample, (*shape.place, "sample"))

    def run(self) -> Outcome:
        if not isinstance(self._model, Amplitude):
            return Outcome()
        point = self._scope.space.start()
        isobars = self._model.isobars([point], Workers(), ArrayCache())
        if self._model.violating and isinstance(self._conjugate, Amplitude):
            other = self._conjugate.isobars([point], Workers(), ArrayCache())
            fractions = isobars.with_conjugate(other, point)
        else:
            fractions = isobars.fractions(point)
        return Outcome({name: Estimate(float(value)) for name, (value, _) in fractions.items()})

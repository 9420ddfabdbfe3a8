"""The projections of a fit, as objects of the `hist` package."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from hist import Hist


class Projection(NamedTuple):
    """Histograms of the data and of the fitted model, with the same bins."""

    data: Hist
    fit: Hist
    pulls: Hist
    components: dict[str, Hist]
    terms: dict[str, Hist]

    @classmethod
    def of(cls, view: Mapping[str, Any]) -> Projection:
        """Return the histograms of a projection or a map, as `projections.json` has it."""
        from hist import Hist, axis, storage

        if "labels" in view:
            each = zip(view["edges"], "xy", view["labels"], strict=True)
        else:
            each = zip([view["edges"]], [view["variable"]], [view["label"]], strict=True)
        axes = [axis.Variable(e, name=name, label=label, flow=False) for e, name, label in each]

        def filled(values: Any, errors: Any = 0.0) -> Hist:
            found = Hist(*axes, storage=storage.Weight())
            found[...] = np.stack(
                np.broadcast_arrays(np.array(values, float), np.square(errors)), -1
            )
            return found

        parts = (
            {n: filled(x) for n, x in view.get(k, {}).items()} for k in ("components", "terms")
        )
        return cls(
            filled(view["data"], view["errors"]),
            filled(view["expected"]),
            filled(view["pulls"]),
            *parts,
        )

"""The edges of integration panels along one squared mass, which follow the terms' lineshapes."""

from collections.abc import Callable, Sequence

import numpy as np

from zemach.amplitudes.shared_work import SquaredMasses
from zemach.amplitudes.term_set import Term
from zemach.core.arrays import Array
from zemach.parameters.space import ParameterValues
from zemach.phasespace.quadrature import TOLERANCE, edges_within, gauss, panel_sums, refined


def panel_edges(
    terms: Sequence[Term], span: tuple[float, float], point: ParameterValues, merge: bool
) -> tuple[Array]:
    """Return the edges, in GeV², of panels on which Gauss rules integrate these terms accurately.

    Each narrow peak brings edges of its own, so neighbouring peaks give more than are needed.
    With `merge`, the spare ones are removed.
    """

    def integrate(low: Array, high: Array) -> Array:
        s, weights = gauss(low, high)
        masses = SquaredMasses(s)
        shapes = np.array([term.radial(masses, point)[-1] for term in terms])
        return panel_sums(np.vstack([np.abs(shapes) ** 2, shapes]), weights)

    edges = refined(edges_within(*span, *(term.landmarks(point) for term in terms)), integrate)
    if not merge:
        return (edges,)
    kinks = [s for term in terms for s in (*term.line.cusps, *term.sharp_changes(point))]
    needed = np.isclose(edges[:, None], kinks, 1e-12, 0).sum(axis=1) > 0
    return (_merged(edges, needed, integrate),)


def _merged(edges: Array, needed: Array, integrate: Callable[[Array, Array], Array]) -> Array:
    """Remove each edge without which the integrals stay the same, unless it is `needed`."""
    panels = integrate(edges[:-1], edges[1:])
    allowed = TOLERANCE * np.abs(panels).sum(axis=1, keepdims=True)
    below = np.cumsum(np.column_stack([np.zeros(len(panels)), panels]), axis=1)
    kept, needed = np.arange(len(edges)), needed.copy()
    needed[[0, -1]] = True
    while len(undecided := np.flatnonzero(~needed[kept])):
        tried = undecided[::2]  # No two of these are neighbours.
        low, high = kept[tried - 1], kept[tried + 1]
        change = integrate(edges[low], edges[high]) - (below[:, high] - below[:, low])
        spare = (np.abs(change) <= allowed).all(axis=0)
        needed[kept[tried[~spare]]] = True
        kept = np.delete(kept, tried[spare])
    return edges[kept]

"""A resolution function R(shift, cos θ), put together from fixed models."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.parameters.space import ParameterValues
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.factors.base import Factor
from zemach.phasespace.base import positions
from zemach.phasespace.chebyshev import CHECKS, NODES, POSITIONS, halved, lagrange, spread
from zemach.phasespace.quadrature import edges_within

#: The share of a kernel's area that interpolating it may misplace in one panel.
_TOLERANCE = 2e-6
_MOST_PANELS = 400
#: The integrals of a panel's polynomials, over a panel of unit width.
AREAS = (
    np.polynomial.legendre.leggauss(NODES)[1]
    @ lagrange(np.polynomial.legendre.leggauss(NODES)[0])
    / 2
)


class Slice(NamedTuple):
    """The density of the shift in one range of cos θ, from `low` up to `high`."""

    low: float
    high: float
    density: SumPdf


class Share(NamedTuple):
    """One component of a resolution function, with its fraction of the events.

    `profile` is a function of cos θ that multiplies the fraction.
    """

    slices: list[Slice]
    fraction: float | None  # With None, it takes what the others leave.
    profile: Factor | None


class Kernel:
    """A resolution function R(shift, cos θ), on Chebyshev panels of the shift in GeV².

    `shift` and `cos` name the columns of its components, and `span` is the range of the shift.
    """

    def __init__(
        self,
        shares: Sequence[Share],
        shift: str,
        cos: str,
        span: tuple[float, float],
        point: ParameterValues,
        array_cache: ArrayCache,
    ) -> None:
        self._shares, self._shift, self._cos, self._point = shares, shift, cos, point
        models = [each.density.definition for share in shares for each in share.slices]
        models += [share.profile.definition for share in shares if share.profile]
        layout = [([s[:2] for s in e.slices], e.fraction, bool(e.profile)) for e in shares]
        made_from = ["kernel", *models, layout, shift, cos, span]
        #: `steps` are the cosines at which the resolution may jump.
        self.steps, self.edges = array_cache.get(made_from, partial(self._panels, span))

    def _panels(self, span: tuple[float, float]) -> tuple[Array, Array]:
        """Return the `steps`, and the edges of panels in the shift that follow all components."""
        shares, point = self._shares, self._point
        breakpoints = [
            m for share in shares for each in share.slices for m in each.density.breakpoints(point)
        ]
        breakpoints += [
            m for share in shares if share.profile for m in share.profile.breakpoints(point)
        ]
        hard = [m for m in breakpoints if m.hard]
        jumps = positions(hard, self._cos, np.linspace(-1, 1, 2001))
        steps = edges_within(-1, 1, jumps, np.array([s.low for e in shares for s in e.slices]))
        across = spread(steps, np.array([-0.9, 0, 0.9])).ravel()
        # A peak is always near zero, so panels that double in width from there cannot miss it.
        doubling = np.outer(span, 2.0 ** -np.arange(1, 13)).ravel()
        edges = edges_within(
            *span, doubling, positions(hard, self._shift, np.linspace(*span, 2001))
        )
        for _ in range(30):
            known, exact = (self._parts(spread(edges, x), across) for x in (POSITIONS, CHECKS))
            lost = np.abs(known @ lagrange(CHECKS).T - exact).mean(axis=3) * np.diff(edges)
            errors = np.einsum("kcp,kc->cp", lost, self._scales(known, edges, across)).max(axis=0)
            if not (rough := errors > _TOLERANCE).any() or len(edges) > _MOST_PANELS:
                break
            edges = halved(edges, rough)
        if rough.any():
            raise InputError("the kernels are too rough to be integrated.")
        return steps, edges

    def _parts(self, shifts: Array, cosines: Array) -> Array:
        """Return each component without normalisation, as (kernels, cosines, panels, nodes)."""
        values = np.zeros((len(self._shares), len(cosines), shifts.size))
        for part, share in zip(values, self._shares, strict=True):
            for low, high, density in share.slices:
                chosen = (cosines >= low) & (cosines < high)
                lines = cosines[chosen] if self._cos in density.observables else np.zeros(1)
                cos, shift = (each.ravel() for each in np.meshgrid(lines, shifts, indexing="ij"))
                found = density.density({self._cos: cos, self._shift: shift}, self._point)
                part[chosen] = found.reshape(len(lines), shifts.size)
        return values.reshape(*values.shape[:2], *shifts.shape)

    def _scales(self, parts: Array, edges: Array, cosines: Array) -> Array:
        """Return each component's fraction divided by its area, as (kernels, cosines)."""
        fractions = np.zeros(parts.shape[:2])
        for row, (_, fraction, profile) in zip(fractions, self._shares, strict=True):
            factor = profile.values({self._cos: cosines}, self._point) if profile else 1.0
            row[:] = (fraction or 0) * factor
        fractions[[share.fraction is None for share in self._shares]] = 1 - fractions.sum(axis=0)
        areas = parts @ AREAS @ np.diff(edges)
        if not ((fractions >= 0).all() and (parts >= 0).all() and (areas > 0).all()):
            raise InputError(
                "a kernel or a fraction is negative, or the fractions exceed 1, somewhere."
            )
        return fractions / areas

    def table(self, cosines: Array) -> Array:
        """Return R at the nodes, as (cosines, panels, nodes). It has unit area at each cosine."""
        parts = self._parts(spread(self.edges, POSITIONS), cosines)
        return np.einsum("kcpn,kc->cpn", parts, self._scales(parts, self.edges, cosines))

    def components(self, cosines: Array) -> list[tuple[Array, Array]]:
        """Return R as a sum of tables (cosines, panels, nodes), each times factors (cosines,).

        A component's table is the same at all cosines of a slice, unless its shape depends on the
        cosine. If one does, the sum has the whole of R as its only term.
        """
        if any(self._cos in s.density.observables for e in self._shares for s in e.slices):
            return [(self.table(cosines), np.ones(len(cosines)))]
        parts = self._parts(spread(self.edges, POSITIONS), cosines)
        return list(zip(parts, self._scales(parts, self.edges, cosines), strict=True))

    @cached_property
    def core(self) -> float:
        """The rough width of the resolution's narrowest peak, in GeV²."""
        return 0.4 / self.table(spread(self.steps, np.zeros(1)).ravel()).max()

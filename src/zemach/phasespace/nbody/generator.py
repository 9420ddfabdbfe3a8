"""Exact generation of decays, by accept-reject under a sum of sampling channels."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from zemach.core.arrays import BLOCK, Array, Columns, join, length, take
from zemach.core.errors import InputError
from zemach.phasespace.nbody.channels import MassDensity, SamplingChannel, free_masses

#: The rounds in which the channels are adapted, and those in which the highest ratio is sought.
_ADAPTING, _SEEKING = 3, 3
#: The envelope lies this factor above the highest ratio that has been seen.
_MARGIN = 1.2
#: The number of ranges of equal share in which a mass density is raised or lowered.
_RANGES = 24


class ChannelGenerator:
    """Draws events that follow a function, which must be zero outside the domain.

    If a proposal shows that the envelope lies below the function, it is raised and the generation
    starts again, so events are never drawn from a flattened peak.
    """

    def __init__(
        self, function: Callable[[Columns], Array], channels: Sequence[SamplingChannel]
    ) -> None:
        self._function, self._channels = function, list(channels)
        self._shares = np.full(len(channels), 1 / len(channels))
        rng = np.random.default_rng(0)  # The envelope does not shape the events, only their cost.
        for _ in range(_ADAPTING):
            self._adapt(rng)
        ratios = np.concatenate([self._proposed(BLOCK, rng)[1] for _ in range(_SEEKING)])
        if not ratios.any():
            raise InputError("events cannot be generated: the model is zero everywhere.")
        self._mean, self._ceiling = ratios.mean(), _MARGIN * ratios.max()

    def _proposed(self, size: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Return momenta, the function over their density, and each channel's share of that."""
        counts = rng.multinomial(size, self._shares)
        each = zip(self._channels, counts, strict=True)
        vectors = np.concatenate([c.points(rng.random((c.dimensions, n))) for c, n in each], -1)
        masses = free_masses(self._channels, vectors)
        own = [np.broadcast_to(channel.density(masses), size) for channel in self._channels]
        densities = self._shares[:, None] * own
        whole = densities.sum(axis=0)
        values = self._function(self._channels[0].geometry.as_columns(vectors))
        return vectors, values / whole, densities / whole

    def _adapt(self, rng: np.random.Generator) -> None:
        """Move proposals to the channels and the masses where the ratio is highest."""
        vectors, ratios, shares = self._proposed(BLOCK // 2, rng)
        if not ratios.any():
            return
        # A high power stands for the greatest ratio, which sets the efficiency.
        masses, high = free_masses(self._channels, vectors), (ratios / ratios.max()) ** 3

        def factors(raised: Array, seen: Array) -> Array:
            means = (raised + 3 * high.mean()) / (seen + 3) / high.mean()
            return np.clip(means**0.25, 0.5, 2)

        for index, (channel, own) in enumerate(zip(self._channels, shares, strict=True)):
            densities = {}
            for subset, density in channel.densities.items():
                ranges = np.minimum(np.cumsum(density.shares) * _RANGES, _RANGES - 1).astype(int)
                where = ranges[density.cells(masses[subset])]
                scale = factors(*(np.bincount(where, w, _RANGES) for w in (own * high, own)))
                densities[subset] = MassDensity(density.edges, density.shares * scale[ranges])
            self._channels[index] = replace(channel, densities=densities)
        self._shares *= factors(shares @ high, shares.sum(axis=1))
        self._shares /= self._shares.sum()

    def draw(
        self, count: int, rng: np.random.Generator, advance: Callable[[int], None]
    ) -> dict[str, Array]:
        """Generate `count` unweighted events, as `Envelope.draw` does."""
        ceiling, kept, have = self._ceiling, list[dict[str, Array]](), 0
        while have < count or not kept:
            wanted = count - have
            size = min(int((wanted + 2 * wanted**0.5) * ceiling / self._mean) + 10, BLOCK)
            vectors, ratios, _ = self._proposed(size, rng)
            if ratios.max() > ceiling:
                advance(-have)
                ceiling, kept, have = _MARGIN * ratios.max(), [], 0
                continue
            accepted = np.flatnonzero(rng.random(size) * ceiling < ratios)
            # Proposals come channel by channel. An event's place in the sample must not tell which.
            rng.shuffle(accepted)
            kept.append(take(self._channels[0].geometry.as_columns(vectors), accepted[:wanted]))
            have += length(kept[-1])
            advance(length(kept[-1]))
        return join(kept)

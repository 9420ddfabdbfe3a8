"""A parametrised detector: from generated particles to tracks and showers with their errors.

Every error is Gaussian, and the covariance that a track or shower carries is the one that it was
smeared with. Nothing bends, showers never merge, and neutral hadrons leave nothing.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from zemach.core.arrays import Array, join, take
from zemach.core.errors import Place, suggestion
from zemach.parameters.scope import Scope
from zemach.parameters.specs import Bounds, Intervals, Setting, Spec, invalid
from zemach.parameters.unknown import require_within
from zemach.parameters.values import read_value
from zemach.physics.kinematic_fit import across
from zemach.reconstruction.blocks import SHOWER, SHOWER_ERRORS, TRACK, Block, covariances, direction

_HYPOTHESES = {"e": 0.000511, "mu": 0.105658, "pi": 0.13957, "k": 0.493677, "p": 0.938272}
COLUMNS = {
    "track": [
        "charge",
        *TRACK,
        *covariances(6),
        "hits",
        *(f"ll_{h}" for h in _HYPOTHESES),
        "truth",
    ],
    "shower": [*SHOWER, *SHOWER_ERRORS, "time", "truth"],
}

_BABAR = {
    "track_cos": [-0.92, 0.956],
    "track_pt": 0.05,
    "track_radius": 250,
    "track_efficiency": 0.95,
    "momentum": [0.0046, 0.0034],
    "track_angle": [0.0004, 0.0008],
    "track_position": [0.02, 0.045],
    "layers": 40,
    "all_layers_pt": 0.18,
    "separation": [3.6, 4.0],
    "shower_cos": [[-0.785, 0.962]],
    "barrel": [-0.785, 0.893],
    "shower_energy": 0.01,
    "shower_radius": 920,
    "shower_efficiency": 0.93,
    "energy": [0.014, 0.025],
    "end_cap": 1.3,
    "shower_angle": [0.0039, 0.0],
    "noise": [1.4, 0.035],
    "split_offs": 0.15,
    "time": [350, 60],
}
#: The acceptances are those of the experiments. So are the resolutions and the particle
#: identification, where the experiments' papers give them.
PRESETS: dict[str, dict[str, Any]] = {
    "besiii": _BABAR
    | {
        "track_cos": [-0.94, 0.94],
        "track_efficiency": 0.88,
        "momentum": [0.0032, 0.0038],
        "track_angle": [0.002, 0.0015],
        "track_position": [0.3, 0.15],
        "layers": 43,
        "all_layers_pt": 0.12,
        "separation": [8.0, 0.75],
        "shower_cos": [[-0.93, -0.85], [-0.83, 0.83], [0.85, 0.93]],
        "barrel": [-0.83, 0.83],
        "shower_radius": 940,
        "energy": [0.0135, 0.021],
        "end_cap": 2.0,
        "shower_angle": [0.006, 0.002],
    },
    "babar": _BABAR,
    "belle2": _BABAR
    | {
        "track_cos": [-0.866, 0.956],
        "track_efficiency": 0.93,
        "momentum": [0.0012, 0.003],
        "track_angle": [0.0003, 0.001],
        "track_position": [0.012, 0.018],
        "layers": 56,
        "all_layers_pt": 0.25,
        "separation": [4.0, 3.6],
        "shower_cos": [[-0.907, -0.652], [-0.625, 0.846], [0.854, 0.977]],
        "barrel": [-0.625, 0.846],
        "shower_radius": 1250,
        "energy": [0.011, 0.018],
        "noise": [3.0, 0.02],
    },
    "perfect": _BABAR
    | {"perfect": True, "track_cos": [-1, 1], "track_pt": 0, "track_radius": 1e9}
    | {"shower_cos": [[-1, 1]], "shower_energy": 0, "shower_radius": 1e9},
}


class DetectorSpec(Spec):
    """A parametrised detector, which turns generated particles into tracks and showers.

    Without a `preset`, each key that has no default is required. For a formula with a and b, give
    the pair [a, b]. The sign ⊕ means addition in quadrature. Momenta and energies are in GeV,
    lengths in mm, and angles in radians.
    """

    preset: str | None = None
    """`besiii`, `babar`, `belle2` or `perfect`. It gives the keys that are left out."""
    perfect: bool = False
    """Keep the acceptance, but lose, smear and add nothing. The errors stay, so fits still work."""
    track_cos: Bounds
    """The range of the cosine of the polar angle in which tracks are seen."""
    track_pt: Setting
    """The least transverse momentum at which a track is seen."""
    track_radius: Setting
    """The greatest distance from the beam at which a track can start."""
    track_efficiency: Setting
    """The efficiency for tracks inside the acceptance."""
    momentum: Bounds
    """The resolution of a track's momentum: σ(p)/p = a p ⊕ b."""
    track_angle: Bounds
    """The resolution of a track's direction: a ⊕ b/p."""
    track_position: Bounds
    """The resolution of a track's position: a ⊕ b/p."""
    layers: Setting
    """The number of layers of the drift chamber. Each that a track crosses gives a hit 95% of the
    time."""
    all_layers_pt: Setting
    """The transverse momentum above which a track crosses all the layers."""
    separation: Bounds
    """The particle identification: kaons and pions are a / (1 + (p/b)²) standard deviations
    apart."""
    shower_cos: Intervals
    """The ranges of the cosine of the polar angle in which showers are seen."""
    barrel: Bounds
    """The range of the cosine of the polar angle that the barrel covers."""
    shower_energy: Setting
    """The least energy at which a shower is seen."""
    shower_radius: Setting
    """The radius of the sphere on which the showers lie."""
    shower_efficiency: Setting
    """The efficiency for showers inside the acceptance."""
    energy: Bounds
    """The resolution of a shower's energy: σ(E)/E = a/√E ⊕ b."""
    end_cap: Setting
    """The factor on the energy resolution outside the barrel."""
    shower_angle: Bounds
    """The resolution of a shower's direction: a/√E ⊕ b."""
    noise: Bounds
    """The mean number of noise showers in an event, and their mean energy above `shower_energy`."""
    split_offs: Setting
    """The share of the tracks that leave a noise shower beside them."""
    time: Bounds
    """The mean and the width of the time of real showers, in ns. The time of noise is uniform up to
    four times that mean."""
    momentum_scale: Setting = read_value(1.0)
    """A factor on the measured momenta of tracks."""
    energy_scale: Setting = read_value(1.0)
    """A factor on the measured energies of showers."""


def _filled(given: Any) -> Any:
    """Fill in the keys that a detector's entry leaves out from its preset."""
    given = {"preset": given} if isinstance(given, str) else given
    if not isinstance(given, dict) or "preset" not in given:
        return given
    if (preset := str(given["preset"])) not in PRESETS:
        raise invalid(f"there is no preset '{preset}'.{suggestion(preset, PRESETS)}")
    return PRESETS[preset] | given


DetectorEntry = Annotated[
    DetectorSpec, BeforeValidator(_filled, json_schema_input_type=str | dict[str, Any])
]
_SHARES = ("track_efficiency", "shower_efficiency", "split_offs")
_COSINES = ("track_cos", "shower_cos", "barrel")


@dataclass(frozen=True)
class Detector:
    """A parametrised detector, with the settings of its entry evaluated as numbers."""

    perfect: bool
    numbers: dict[str, Any]

    @classmethod
    def of(cls, spec: DetectorSpec, scope: Scope, place: Place) -> Detector:
        """Evaluate the settings of a detector's entry, and refuse any that is out of its range."""

        def number(given: Any, key: str) -> Any:
            if isinstance(given, list):
                return np.array([number(each, key) for each in given])
            value = scope.number(given, (*place, key))
            low, high = -float(key in _COSINES), 1 if key in (*_SHARES, *_COSINES) else np.inf
            require_within(
                value, low, high, f"{value:g} is not between {low:g} and {high:g}.", (*place, key)
            )
            return value

        entries = [(k, v) for k, v in spec.entries() if k not in ("preset", "perfect")]
        return cls(spec.perfect, {key: number(value, key) for key, value in entries})

    def __call__(self, block: Block, spot: Array, rng: np.random.Generator) -> Block:
        """Return the block with tracks and showers. `spot` has the beam spot's widths in mm."""
        particles = dict(block["particle"])
        origins = _Fluctuations(rng, self.perfect).noise((3, block.count)) * spot[:, None]
        for axis, origin in zip(("vx", "vy", "vz"), origins, strict=True):
            particles[axis] = particles[axis] + origin[particles["event"]]
        tracks = self._tracks(particles, _Fluctuations(rng, self.perfect))
        parts = [self._photons(particles)]
        if not self.perfect:
            parts.append(self._noise(tracks, block.count, rng))
        showers = self._showers(join(parts), _Fluctuations(rng, self.perfect))
        found = {"particle": particles, "event": block["event"]}
        for kind, own in (("track", tracks), ("shower", showers)):
            # Their order must not tell where they come from.
            found[kind] = take(own, np.lexsort((rng.random(len(own["event"])), own["event"])))
        return Block(block.first, block.count, found)

    def _tracks(self, particles: dict[str, Array], draw: _Fluctuations) -> dict[str, Array]:
        n, rows = (
            self.numbers,
            np.flatnonzero((particles["stable"] != 0) & (particles["charge"] != 0)),
        )
        own = take(particles, rows)
        p, pt = np.column_stack([own[k] for k in TRACK[:3]]), np.hypot(own["px"], own["py"])
        size = np.hypot(pt, own["pz"])
        seen = draw.passes(n["track_efficiency"], len(rows)) & (pt > n["track_pt"])
        seen &= _within(own["pz"] / size, [n["track_cos"]])
        seen &= np.hypot(own["vx"], own["vy"]) < n["track_radius"]
        own, rows, p, pt, size = take(own, seen), rows[seen], p[seen], pt[seen], size[seen]

        def falling(key: str) -> Array:
            return np.hypot(n[key][0], n[key][1] / size)[:, None, None]

        # The columns of a square root of the covariance are for |p|, two angles and two offsets.
        along = p / size[:, None]
        sideways, root = across(along).transpose(0, 2, 1), np.zeros((len(rows), 6, 5))
        root[:, :3, 0] = p * np.hypot(n["momentum"][0] * size, n["momentum"][1])[:, None]
        root[:, :3, 1:3] = sideways * falling("track_angle") * size[:, None, None]
        root[:, 3:, 3:] = sideways * falling("track_position")
        values = np.column_stack([p, own["vx"], own["vy"], own["vz"]])
        values = values + np.einsum("nij,nj->ni", root, draw.noise((len(rows), 5)))
        # The track's point is moved to where it is nearest to the beam, as its origin is not known.
        step = -(values[:, 3:5] * values[:, :2]).sum(axis=1) / (values[:, :2] ** 2).sum(axis=1)
        values[:, 3:] += step[:, None] * values[:, :3]
        root[:, 3:, 1:3] = step[:, None, None] * root[:, :3, 1:3]
        values[:, :3] *= n["momentum_scale"]
        covariance = root @ root.transpose(0, 2, 1)
        crossed = np.round(n["layers"] * np.minimum(pt / max(n["all_layers_pt"], 1e-9), 1))
        apart = n["separation"][0] / (1 + (size / n["separation"][1]) ** 2)
        per_mass2 = apart / (_HYPOTHESES["k"] ** 2 - _HYPOTHESES["pi"] ** 2)
        signal = (own["e"] ** 2 - size**2) * per_mass2 + draw.noise(len(rows))
        return {
            **{"event": own["event"], "charge": own["charge"], "truth": rows},
            **dict(zip(TRACK, values.T, strict=True)),
            **{name: covariance[:, i, j] for name, (i, j) in covariances(6).items()},
            "hits": crossed if self.perfect else draw.rng.binomial(crossed.astype(int), 0.95) + 0.0,
            **{f"ll_{h}": -0.5 * (signal - m * m * per_mass2) ** 2 for h, m in _HYPOTHESES.items()},
        }

    def _photons(self, particles: dict[str, Array]) -> dict[str, Array]:
        radius = self.numbers["shower_radius"]
        start = np.array([particles[axis] for axis in ("vx", "vy", "vz")])
        inside = (start**2).sum(axis=0) < radius**2
        rows = np.flatnonzero((particles["stable"] != 0) & (particles["pdg"] == 22) & inside)
        own, start = take(particles, rows), start[:, rows]
        heading = np.array([own[axis] for axis in TRACK[:3]])
        heading = heading / np.linalg.norm(heading, axis=0)
        if not self.perfect:  # a shower is seen from the origin, wherever its photon started
            ahead = (start * heading).sum(axis=0)
            reach = np.sqrt(ahead**2 + radius**2 - (start**2).sum(axis=0)) - ahead
            heading = start + reach * heading
        time = np.full(len(rows), self.numbers["time"][0])
        return {
            "event": own["event"],
            "truth": rows,
            "energy": own["e"],
            "heading": heading,
            "time": time,
        }

    def _noise(
        self, tracks: dict[str, Array], count: int, rng: np.random.Generator
    ) -> dict[str, Array]:
        n = self.numbers
        alone = np.repeat(np.arange(count), rng.poisson(n["noise"][0], count))
        beside = take(tracks, rng.random(len(tracks["event"])) < n["split_offs"])
        p = np.array([beside[axis] for axis in TRACK[:3]])
        near = p / np.linalg.norm(p, axis=0) + 0.08 * rng.normal(size=p.shape)
        size = len(alone) + p.shape[1]
        return {
            "event": np.concatenate([alone, beside["event"]]),
            "truth": np.full(size, -1),
            "energy": n["shower_energy"] + rng.exponential(n["noise"][1], size),
            "heading": np.hstack([rng.normal(size=(3, len(alone))), near]),
            "time": n["time"][0] * np.append(4 * rng.random(len(alone)), np.ones(p.shape[1])),
        }

    def _showers(self, hits: dict[str, Array], draw: _Fluctuations) -> dict[str, Array]:
        n, (x, y, z), energy = self.numbers, hits["heading"], hits["energy"]
        theta, phi = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
        root = np.sqrt(np.maximum(energy, 1e-12))
        worse = np.where(_within(np.cos(theta), [n["barrel"]]), 1, n["end_cap"])
        angle = np.hypot(n["shower_angle"][0] / root, n["shower_angle"][1])
        relative = worse * np.hypot(n["energy"][0] / root, n["energy"][1])
        errors = np.array([energy * relative, angle, angle / np.maximum(np.sin(theta), 1e-3)])
        values = np.array([energy, theta, phi]) + errors * draw.noise(errors.shape)
        values[0] *= n["energy_scale"]
        x, y, z = direction(values[1], values[2])
        values[1:] = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
        seen = draw.passes(n["shower_efficiency"], len(energy)) & (values[0] > n["shower_energy"])
        found = {
            **{"event": hits["event"], "truth": hits["truth"]},
            **dict(zip((*SHOWER, *SHOWER_ERRORS), (*values, *errors), strict=True)),
            "time": hits["time"] + n["time"][1] * draw.noise(len(energy)),
        }
        return take(found, seen & _within(np.cos(theta), n["shower_cos"]))


@dataclass(frozen=True)
class _Fluctuations:
    """The random smearing and losses of a detector. A perfect detector has neither."""

    rng: np.random.Generator
    perfect: bool

    def noise(self, shape: int | tuple[int, ...]) -> Array:
        return self.rng.normal(size=shape) * (not self.perfect)

    def passes(self, efficiency: float, count: int) -> Array:
        return (self.rng.random(count) < efficiency) | self.perfect


def _within(x: Array, intervals: Any) -> Array:
    return np.any([(x >= low) & (x <= high) for low, high in intervals], axis=0)

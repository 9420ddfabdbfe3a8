"""The points of an amplitude-serialization file, at which it records values to check against."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from zemach.core.arrays import Array
from zemach.exchange.reading import Entry
from zemach.physics.fourvectors import from_frame
from zemach.physics.kinematics import breakup_momentum2


def checkpoints(file: Entry) -> list[tuple[str, Mapping[str, float], object]]:
    """Return for each recorded value its distribution or function, its point, and the value."""
    points = {
        each["name"]: {one["name"]: one["value"] for one in each["parameters"]}
        for each in file.get("parameter_points", ())
    }
    recorded = file.get("misc", {}).get("amplitude_model_checksums", ())
    return [(each["distribution"], points[each["point"]], each["value"]) for each in recorded]


def momenta_at(distribution: Entry, masses: list[float], point: Mapping[str, float]) -> Array:
    """Return momenta in GeV, as (daughters, 4, 1), with the pair's mass and angle of a point."""
    own = next(v for v in distribution["variables"] if all(isinstance(n, int) for n in v["node"]))
    (i, j), (m, _, cos) = own["node"], (point[name] for name in own["mass_phi_costheta"])
    k, found = 6 - i - j, np.zeros((3, 4, 1))
    p, q = (
        np.sqrt(breakup_momentum2(x * x, y, z))
        for x, y, z in ((masses[0], m, masses[k]), (m, masses[i], masses[j]))
    )
    found[k - 1, :, 0], pair = (
        (np.hypot(p, masses[k]), 0, 0, -p),
        np.array([[np.hypot(p, m)], [0], [0], [p]]),
    )
    for n, size in ((i, q), (j, -q)):
        inside = [np.hypot(q, masses[n]), size * np.sqrt(1 - cos * cos), 0, size * cos]
        found[n - 1] = from_frame(np.array(inside)[:, None], pair)
    return found


def some_points(masses: tuple[float, ...]) -> list[dict[str, float]]:
    """Return three points across the phase space, in the variables of a file that zemach writes."""
    low, high = masses[1] + masses[2], masses[0] - masses[3]
    rest = {"phi_12": 0.0, "m_12_3": masses[0], "phi_12_3": 0.0, "cos_theta_12_3": 0.0}
    places = ((0.2, -0.6), (0.5, 0.3), (0.8, 0.7))
    return [
        {"m_12": low + share * (high - low), "cos_theta_12": cos, **rest} for share, cos in places
    ]


def with_checkpoints(file: Entry, points: list[dict[str, float]], values: list[float]) -> Entry:
    """Return the file with the intensity of its one distribution recorded at these points."""
    names, own = (
        [f"validation_point{n}" for n in range(1, len(points) + 1)],
        file["distributions"][0]["name"],
    )
    recorded = [
        {"point": n, "distribution": own, "value": x} for n, x in zip(names, values, strict=True)
    ]
    listing = [
        {"name": name, "parameters": [{"name": key, "value": x} for key, x in point.items()]}
        for name, point in zip(names, points, strict=True)
    ]
    return file | {"misc": {"amplitude_model_checksums": recorded}, "parameter_points": listing}

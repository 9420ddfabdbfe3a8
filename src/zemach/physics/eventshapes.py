"""Event shapes. Momenta are (events, particles, 3), in the frame of the collision."""

from collections.abc import Iterator

import numpy as np

from zemach.core.arrays import Array
from zemach.physics.angular import solid_legendre

ORDERS = range(5)
CONES = 9
_MOST_NUMBERS = 2**21


def _unit(vectors: Array) -> Array:
    sizes = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.maximum(sizes, 1e-300)


def _batches(count: int, each: int) -> Iterator[slice]:
    step = max(1, _MOST_NUMBERS // max(each, 1))
    return (slice(start, start + step) for start in range(0, count, step))


def thrust(momenta: Array) -> tuple[Array, Array]:
    """Return the exact thrust of each event as (events,), and its axis as (events, 3).

    The plane that splits an event best can be turned until it touches two of the particles. So
    trying every two particles, each on either side, tries every split.
    """
    count, size = momenta.shape[:2]
    if not size:
        return np.full(count, np.nan), np.full((count, 3), np.nan)
    if size == 1:
        return np.ones(count), _unit(momenta[:, 0])
    i, j = np.triu_indices(size, 1)
    best = np.empty((count, 3))
    for batch in _batches(count, len(i) * size):
        p = momenta[batch]
        sides = np.sign(np.cross(p[:, i], p[:, j]) @ p.transpose(0, 2, 1))
        sides[:, np.arange(len(i)), i] = sides[:, np.arange(len(i)), j] = 0
        others, alike, apart = sides @ p, p[:, i] + p[:, j], p[:, i] - p[:, j]
        sums = [others + alike, others - alike, others + apart, others - apart]
        # If the event lies in one plane, all `sides` are zero. A line along one particle splits it.
        sides = np.sign(np.cross(np.cross(p, np.roll(p, 1, axis=1)), p) @ p.transpose(0, 2, 1))
        others = (sides * (1 - np.eye(size))) @ p
        sums += [others + p, others - p]
        trials = np.concatenate(sums, axis=1)
        longest = np.einsum("ntk,ntk->nt", trials, trials).argmax(axis=1)
        best[batch] = trials[np.arange(len(p)), longest]
    for _ in range(2):
        best = np.einsum("np,npk->nk", np.sign(np.einsum("npk,nk->np", momenta, best)), momenta)
    whole = np.linalg.norm(momenta, axis=2).sum(axis=1)
    return np.linalg.norm(best, axis=1) / whole, _unit(best)


def moments(a: Array, b: Array, weights: list[tuple[Array, Array]]) -> list[Array]:
    """Return Σ_ij u_i v_j P_l(cos θ_ij) for each l from 0, with i in `a` and j in `b`.

    `weights` has one pair (u, v) for each l. Each result has the shape (events,).
    """
    cos = _unit(a) @ _unit(b).transpose(0, 2, 1)
    return [
        (solid_legendre(order, cos, 1.0) * u[:, :, None] * v[:, None]).sum(axis=(1, 2))
        for order, (u, v) in enumerate(weights)
    ]


def fox_wolfram(momenta: Array) -> list[Array]:
    """Return the Fox–Wolfram ratios H_l / H_0 for l from 1 to 4, each as (events,)."""
    sizes = np.linalg.norm(momenta, axis=2)
    first, *others = moments(momenta, momenta, [(sizes, sizes)] * len(ORDERS))
    return [each / first for each in others]


def sphericity(momenta: Array) -> tuple[Array, Array]:
    """Return the sphericity and the aplanarity, each as (events,)."""
    tensor = momenta.transpose(0, 2, 1) @ momenta
    small, middle, large = np.linalg.eigvalsh(np.nan_to_num(tensor)).T
    return 1.5 * (small + middle) / (small + middle + large), 1.5 * small / (small + middle + large)


def cleo_cones(momenta: Array, axis: Array) -> list[Array]:
    """Return the sum of |p| in each of nine double cones, 10° apart, around the axis."""
    angles = np.arccos(np.minimum(np.abs(np.einsum("npk,nk->np", _unit(momenta), axis)), 1))
    cone = np.minimum(angles // (np.pi / 2 / CONES), CONES - 1)
    sizes = np.linalg.norm(momenta, axis=2)
    return [(sizes * (cone == index)).sum(axis=1) for index in range(CONES)]


def modified_moments(
    own: Array, own_charges: Array, rest: Array, charges: Array, missing: Array, energy: Array
) -> dict[str, Array]:
    """Return Belle's modified Fox–Wolfram (KSFW) moments by name, each as (events,).

    `own` are the candidate's particles, `rest` the others, and `missing` is the missing momentum.
    `energy` is √s minus the candidate's energy.
    """
    ones, sizes, scale = np.ones(own.shape[:2]), np.linalg.norm(rest, axis=2), 2 * energy
    lost = missing[:, None]
    groups = ((rest, sizes * (charges != 0)), (rest, sizes * (charges == 0)))
    found = dict[str, Array]()
    for kind, (momenta, size) in enumerate((*groups, (lost, np.linalg.norm(lost, axis=2)))):
        odd = (own_charges, size * charges) if kind == 0 else (ones, size)
        values = moments(own, momenta, [odd if n % 2 else (ones, size) for n in ORDERS])
        found |= {f"hso{kind}{n}": values[n] / scale for n in ORDERS if kind == 0 or n % 2 == 0}
    others = np.concatenate([rest, lost], axis=1)
    sizes = np.linalg.norm(others, axis=2)
    weights = [sizes * np.pad(charges, ((0, 0), (0, 1))) if n % 2 else sizes for n in ORDERS]
    values = moments(others, others, [(w, w) for w in weights])
    for n, w in zip(ORDERS, weights, strict=True):  # each pair once, and none with itself
        found[f"hoo{n}"] = (values[n] - (w * w).sum(axis=1)) / (2 * scale**2)
    return found

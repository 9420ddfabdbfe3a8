"""W2 as an expert would write it: all that no parameter moves is cached, and the rest is real
arithmetic in JAX."""

import jax
import jax.numpy as jnp
import numpy as np
from amplitudes import (
    DAUGHTERS,
    PARENT,
    RADIUS,
    START,
    TERMS,
    assignments,
    breakup2,
    drawn,
    filled,
    invariants,
    named,
    shape,
    spin_and_barriers,
)
from iminuit import Minuit
from protocol import answer

jax.config.update("jax_enable_x64", True)
FLOATING = [name for name in TERMS if f"{name}_mass" in START]
FIXED = [name for name in TERMS if name not in FLOATING]


def barrier(spin, k2):
    z = k2 * RADIUS**2
    return (1, 1 + z, 9 + 3 * z + z * z)[spin]


def at_pole(term):
    """What the pole's mass does to the numerator, and to the running width."""
    spin, mass = term["spin"], term["mass"]
    q2, p2 = breakup2(mass**2, *DAUGHTERS[:2]), breakup2(PARENT**2, mass, DAUGHTERS[2])
    return (barrier(spin, q2) * barrier(spin, p2)) ** 0.5, mass**2 * barrier(spin, q2) / q2 ** (
        spin + 0.5
    )


def cached(file):
    s, parts = invariants(file), {name: [] for name in FLOATING}
    for name in FLOATING:
        term = filled(name, START)
        for a, b, c in assignments(term):
            q2 = breakup2(s[a, b], *DAUGHTERS[:2])
            spin, decay, production = spin_and_barriers(
                term, s[a, b], s[a, c], np.sqrt(s[a, b]), DAUGHTERS
            )
            numerator = spin * np.sqrt(decay * production) / at_pole(term)[0]
            running = q2 ** term["spin"] * np.sqrt(q2 / s[a, b]) / barrier(term["spin"], q2)
            parts[name].append((s[a, b], numerator, running))
    return {name: shape(TERMS[name], s, np.sqrt) + 0j for name in FIXED}, parts


def intensity(values, fixed, parts):
    total = 0
    for name in TERMS:
        term = filled(name, values)
        own = fixed.get(name)
        if own is None:
            size, scale = at_pole(term)
            real = imag = 0
            for s, numerator, running in parts[name]:
                x, y = term["mass"] ** 2 - s, scale * term["width"] * running
                ratio = size * numerator / (x * x + y * y)
                real, imag = real + x * ratio, imag + y * ratio
            own = real + 1j * imag
        total = total + (term["real"] + 1j * term["imag"]) * own
    return total.real**2 + total.imag**2


def nll(x, data, simulation):
    values = dict(zip(START, x, strict=True))
    seen = intensity(values, *data)
    return len(seen) * jnp.log(intensity(values, *simulation).mean()) - jnp.log(seen).sum()


data, simulation = jax.device_put((cached("data.npy"), cached("simulation.npy")))
value, gradient = jax.jit(nll), jax.jit(jax.grad(nll))


def fit(events=data, start=START):
    minuit = Minuit(
        lambda x: float(value(x, events, simulation)),
        np.array(list(start.values())),
        grad=lambda x: np.asarray(gradient(x, events, simulation)),
    )
    minuit.errordef, minuit.strategy = 0.5, 0
    minuit.migrad().hesse()
    return minuit.fval, named(minuit.values, minuit.errors)


def toy(values, rng):
    rows = drawn(values, rng)
    fit(jax.tree.map(lambda column: column[rows] if column.ndim else column, simulation), values)


answer(fit, toy)

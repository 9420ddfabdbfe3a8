"""W1 as an expert would write it: terms and their integrals cached, JAX for the gradient."""

import jax
import jax.numpy as jnp
import numpy as np
from iminuit import Minuit
from workload import DAUGHTERS, START, TERMS, answer, assignments, breakup2, spin_and_barriers

jax.config.update("jax_enable_x64", True)


def amplitudes(file):
    vectors = np.load(file)
    invariants = {}
    for a, b in ((0, 1), (0, 2), (1, 2)):
        e, x, y, z = vectors[a] + vectors[b]
        invariants[a, b] = invariants[b, a] = e * e - x * x - y * y - z * z
    values = np.zeros((len(TERMS), vectors.shape[-1]), complex)
    for row, term in zip(values, TERMS.values(), strict=True):
        pole = term["mass"]
        for a, b, c in assignments(term):
            s, masses = invariants[a, b], [DAUGHTERS[i] for i in (a, b, c)]
            root = np.sqrt(s)
            spin, decay, production = spin_and_barriers(term, s, invariants[a, c], root, masses)
            ratio = breakup2(s, *masses[:2]) / breakup2(pole**2, *masses[:2])
            width = term["width"] * ratio ** term["spin"] * np.sqrt(ratio) * pole / root * decay
            row += spin * np.sqrt(decay * production) / (pole**2 - s - 1j * pole * width)
    return values


def nll(x, data, integrals):
    c = jnp.concatenate([jnp.ones(1), x[::2] + 1j * x[1::2]])
    total = c @ data
    norm = (c @ integrals @ c.conj()).real
    return data.shape[1] * jnp.log(norm) - jnp.log(total.real**2 + total.imag**2).sum()


simulation = amplitudes("simulation.npy")
cached = jax.device_put(
    (amplitudes("data.npy"), simulation @ simulation.conj().T / simulation.shape[1])
)
value, gradient = jax.jit(nll), jax.jit(jax.grad(nll))


def fit():
    minuit = Minuit(
        lambda x: float(value(x, *cached)),
        np.array(list(START.values())),
        grad=lambda x: np.asarray(gradient(x, *cached)),
    )
    minuit.errordef, minuit.strategy = 0.5, 0
    minuit.migrad().hesse()
    return minuit.fval, minuit.errors


answer(fit)

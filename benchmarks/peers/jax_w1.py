"""W1 as an expert would write it: terms and their integrals cached, JAX for the gradient."""

import jax
import jax.numpy as jnp
import numpy as np
from amplitudes import START, TERMS, drawn, invariants, named, shape
from iminuit import Minuit
from protocol import answer

jax.config.update("jax_enable_x64", True)


def amplitudes(file):
    s = invariants(file)
    return np.array([shape(term, s, np.sqrt) for term in TERMS.values()])


def nll(x, data, integrals):
    c = jnp.concatenate([jnp.ones(1), x[::2] + 1j * x[1::2]])
    total = c @ data
    norm = (c @ integrals @ c.conj()).real
    return data.shape[1] * jnp.log(norm) - jnp.log(total.real**2 + total.imag**2).sum()


simulation = amplitudes("simulation.npy")
integrals = jax.device_put(simulation @ simulation.conj().T / simulation.shape[1])
data = jax.device_put(amplitudes("data.npy"))
value, gradient = jax.jit(nll), jax.jit(jax.grad(nll))


def fit(events=data, start=START):
    minuit = Minuit(
        lambda x: float(value(x, events, integrals)),
        np.array(list(start.values())),
        grad=lambda x: np.asarray(gradient(x, events, integrals)),
    )
    minuit.errordef, minuit.strategy = 0.5, 0
    minuit.migrad().hesse()
    return minuit.fval, named(minuit.values, minuit.errors)


answer(fit, lambda values, rng: fit(jax.device_put(simulation[:, drawn(values, rng)]), values))

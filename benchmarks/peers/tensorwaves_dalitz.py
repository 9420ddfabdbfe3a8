"""W1 or W2 in tensorwaves, on JAX, with what no parameter moves cached as its docs advise."""

import sympy
from amplitudes import START, TERMS, drawn, filled, invariants, shape
from protocol import answer
from tensorwaves.estimator import UnbinnedNLL, create_cached_function
from tensorwaves.optimizer.minuit import Minuit2

PAIRS = ((0, 1), (0, 2), (1, 2))
s = {order: sympy.Symbol(f"s{a}{b}") for a, b in PAIRS for order in ((a, b), (b, a))}
free = {name: sympy.Symbol(name) for name in START}
terms = [filled(name, free) for name in TERMS]
amplitude = sum((t["real"] + sympy.I * t["imag"]) * shape(t, s, sympy.sqrt) for t in terms)
intensity, cached = create_cached_function(
    sympy.Abs(amplitude, evaluate=False) ** 2,
    {free[name]: value for name, value in START.items()},
    "jax",
    list(free.values()),
)
data, simulation = (
    cached({f"s{a}{b}": each[a, b] for a, b in PAIRS})
    for each in map(invariants, ("data.npy", "simulation.npy"))
)
nll = UnbinnedNLL(intensity, data, simulation, backend="jax")


def tuned(minuit):
    """Its first step would be a tenth of each mass."""
    minuit.strategy = 0
    for name in START:
        if name.endswith("_mass"):
            minuit.errors[name] = 0.005


def fit(estimator=nll, start=START):
    optimiser = Minuit2(use_analytic_gradient=True, minuit_modifier=tuned)
    minuit = optimiser.optimize(estimator, start).specifics.hesse()
    return minuit.fval, {name: (minuit.values[name], minuit.errors[name]) for name in START}


def toy(values, rng):
    rows = drawn(values, rng)
    events = {name: column[rows] if column.ndim else column for name, column in simulation.items()}
    fit(UnbinnedNLL(intensity, events, simulation, backend="jax"), values)


answer(fit, toy)

"""W1 or W2 in laddu, in its fastest form: its own Breit-Wigner, and each term of fixed shape stored
as columns."""

import laddu
import numpy as np
from amplitudes import (
    DAUGHTERS,
    EVENTS,
    RADIUS,
    START,
    TERMS,
    assignments,
    drawn,
    filled,
    spin_and_barriers,
)
from protocol import answer

VECTORS = [laddu.Vec4.event(f"p{i}") for i in range(3)]
FREE = {name: laddu.parameter(name, initial=start) for name, start in START.items()}
FIXED = [name for name, term in TERMS.items() if "pair" in term and f"{name}_mass" not in START]
FLOATING = any(name.endswith("_mass") for name in START)


def expression(term):
    total = 0
    for a, b, c in assignments(term):
        s, s_ac = ((VECTORS[a] + VECTORS[other]).m2() for other in (b, c))
        masses = [DAUGHTERS[i] for i in (a, b, c)]
        spin, decay, production = spin_and_barriers(term, s, s_ac, s.sqrt(), masses)
        line = laddu.relativistic_breit_wigner_custom(
            s,
            mass=term["mass"],
            width=term["width"],
            mass1=masses[0],
            mass2=masses[1],
            l=term["spin"],
            q_r=1 / RADIUS,
        )
        total = total + spin * laddu.Expr(decay * production).sqrt() * line
    return total


def arrays(file):
    vectors = {f"p{i}": np.ascontiguousarray(p.T) for i, p in enumerate(np.load(file))}
    events, columns = laddu.Dataset.from_arrays(p4s=vectors, scalars={}), {}
    for name in FIXED:
        values = np.asarray(events.evaluate(expression(TERMS[name])))
        columns[f"{name}_re"], columns[f"{name}_im"] = values.real.copy(), values.imag.copy()
    return {"p4s": vectors if FLOATING else {}, "scalars": columns}


amplitude = 0
for name in TERMS:
    term = filled(name, FREE)
    if name in FIXED:
        shape = laddu.complex(laddu.scalar(f"{name}_re"), laddu.scalar(f"{name}_im"))
    else:
        shape = expression(term) if "pair" in term else 1.0
    free = f"{name}_real" in START
    amplitude = amplitude + (laddu.complex(term["real"], term["imag"]) * shape if free else shape)
model, simulated = laddu.Model(amplitude.norm_sqr()), arrays("simulation.npy")
simulation, size = (
    laddu.Dataset.from_arrays(**simulated),
    len(simulated["scalars"][f"{FIXED[0]}_re"]),
)


def likelihood_of(events):
    data = laddu.Dataset.from_arrays(**events)
    return laddu.Likelihood([laddu.NLL(model, data=data, accepted_mc=simulation)])


nominal = likelihood_of(arrays("data.npy"))


def fit(likelihood=nominal, start=START):
    result = likelihood.fit(start)
    pairs = zip(result.values, np.sqrt(np.diag(result.covariance)), strict=True)
    # laddu gives twice the NLL, and sums over the simulation where the others average.
    nll = result.objective / 2 - EVENTS * np.log(size)
    return nll, dict(zip(likelihood.parameter_names, pairs, strict=True))


def toy(values, rng):
    rows = drawn(values, rng)
    events = {kind: {n: c[rows] for n, c in columns.items()} for kind, columns in simulated.items()}
    fit(likelihood_of(events), values)


answer(fit, toy)

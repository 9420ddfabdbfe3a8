"""W1 in laddu, in its fastest form: its own Breit-Wigner, with each term stored as columns."""

import laddu
import numpy as np
from workload import DAUGHTERS, RADIUS, START, TERMS, answer, assignments, spin_and_barriers

VECTORS = [laddu.Vec4.event(f"p{i}") for i in range(3)]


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


def with_terms_as_columns(file):
    vectors = {f"p{i}": np.ascontiguousarray(p.T) for i, p in enumerate(np.load(file))}
    events, columns = laddu.Dataset.from_arrays(p4s=vectors, scalars={}), {}
    for name, term in TERMS.items():
        values = np.asarray(events.evaluate(expression(term)))
        columns[f"{name}_re"], columns[f"{name}_im"] = values.real.copy(), values.imag.copy()
    return laddu.Dataset.from_arrays(p4s={}, scalars=columns), len(values)


amplitude = 0
for name in TERMS:
    column = laddu.complex(laddu.scalar(f"{name}_re"), laddu.scalar(f"{name}_im"))
    keys = [key for key in (f"{name}_real", f"{name}_imag") if key in START]
    parts = [laddu.parameter(key, initial=START[key]) for key in keys]
    amplitude = amplitude + (laddu.complex(*parts) * column if parts else column)
(data, count), (simulation, simulated) = map(with_terms_as_columns, ("data.npy", "simulation.npy"))
model = laddu.Model(amplitude.norm_sqr())
likelihood = laddu.Likelihood([laddu.NLL(model, data=data, accepted_mc=simulation)])


def fit():
    result = likelihood.fit(START)
    errors = dict(zip(likelihood.parameter_names, np.sqrt(np.diag(result.covariance)), strict=True))
    # laddu gives twice the NLL, and sums over the simulation where the others average.
    return result.objective / 2 - count * np.log(simulated), [errors[key] for key in START]


answer(fit)

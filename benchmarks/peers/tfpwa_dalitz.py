"""W1 or W2 in tf-pwa, with its cached integrals where no shape floats, and else its cached shapes
and XLA. The errors come from differences of the gradient, which is its fastest way."""

import os

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"

import numpy as np
from amplitudes import DAUGHTERS, PARENT, START, TERMS, assignments, drawn, filled
from protocol import answer
from tf_pwa.applications import num_hess_inv_3point
from tf_pwa.config_loader import ConfigLoader
from tf_pwa.data import data_map

FINALS = ["a", "b", "c"]
particles = {
    "$top": {"top": {"J": 0, "P": -1, "mass": PARENT}},
    "$finals": {n: {"J": 0, "P": -1, "mass": m} for n, m in zip(FINALS, DAUGHTERS, strict=True)},
}
decays, ties, fixed_chains = {"top": []}, [], []
#: For each of the workload's parameters, tf-pwa's name and the sign between the two.
theirs = {}
for name in TERMS:
    term, floats, copies = filled(name, START), f"{name}_mass" in START, []
    spin = term.get("spin", 0)
    for index, order in enumerate(assignments(term) if "pair" in term else [(0, 1, 2)]):
        state, (a, b, c) = name + "x" * index, (FINALS[i] for i in order)
        shape = {"mass": 3.0, "model": "one"}
        if "pair" in term:
            shape = {"mass": term["mass"], "width": term["width"]} | (
                {"float": "mg"} if floats else {}
            )
        particles[state] = {"J": spin, "P": (-1) ** spin, **shape}
        fixed_chains += [] if floats else [len(decays["top"])]
        decays["top"].append([state, c, {"p_break": True}])
        decays[state] = [a, b]
        coupling = f"top->{state}.{c}{state}->{a}.{b}_total_0"
        copies.append({"real": coupling + "r", "imag": coupling + "i"})
        copies[-1] |= {key: f"{state}_{key}" for key in ("mass", "width") if floats}
    sign = (-1) ** (spin + next(iter(TERMS.values()))["spin"])
    for key, own in copies[0].items():
        theirs[f"{name}_{key}"] = own, sign if key in ("real", "imag") else 1
        ties += [[copy[key] for copy in copies]] if len(copies) > 1 else []

inputs = {"dat_order": FINALS, "cached_int": True}
if len(fixed_chains) < len(decays["top"]):
    inputs = {"dat_order": FINALS, "cached_shape_idx": fixed_chains}
    inputs |= dict.fromkeys(("preprocessor", "amp_model"), "cached_shape")
    inputs |= dict.fromkeys(("use_tf_function", "no_id_cached", "jit_compile"), True)
inputs |= {"data": ["data_rows.npy"], "phsp": ["simulation_rows.npy"]}
constraints = {"decay": {"fix_chain_idx": 0, "fix_chain_val": 1.0}, "var_equal": ties}
config = ConfigLoader(
    {"data": inputs, "decay": decays, "particle": particles, "constrains": constraints}
)
config.get_amplitude()
config.vm.rp2xy_all()


def fit(start=START, **events):
    config.set_params({theirs[name][0]: theirs[name][1] * x for name, x in start.items()})
    result = config.fit(print_init_nll=False, **events)
    function = config.get_fcn([*events.values(), None, None] if events else None)
    variances = num_hess_inv_3point(function, result.params).diagonal()
    errors = dict(zip(config.vm.trainable_vars, np.sqrt(variances), strict=True))
    found = {name: theirs[name] for name in START}
    return result.min_nll, {
        n: (s * result.params[own], errors[own]) for n, (own, s) in found.items()
    }


def toy(values, rng):
    rows, simulation = drawn(values, rng), config.get_data("phsp")
    events = data_map(simulation[0], lambda column: np.asarray(column)[rows])
    fit(values, data=[events], phsp=simulation)


answer(fit, toy)

"""W4 or W5 in tf-pwa, with the same free parameters as in zemach. It answers `spin.py`.

These are the fastest settings that were found to give the right NLL:

- All four workloads have `cached_shape`, with `use_tf_function` and `jit_compile`.
- `use_tf_function` fails with a polarisation, so for W5 this script compiles the density itself.
  That is about twice as fast as leaving it uncompiled.
- Batches have 100,000 events. Batches of 20,000 are slower.

`cached_int` is right for W4a, but its evaluations are no faster and its set-up is longer. It cannot
follow a floating shape. It gives a wrong NLL for W5, as does `cached_amp`, because both leave out
the polarisation. The caches also leave out the exchange of `identical_particles`, so both orderings
are listed and tied. The errors come from differences of the gradient, as in tf-pwa's `3-point`
method, but without that method's two further evaluations of the NLL.
"""

import json
import os
import resource
import statistics
import sys
import time
from fractions import Fraction
from itertools import permutations
from pathlib import Path

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"

import numpy as np
import tensorflow as tf
from protocol import timed
from tf_pwa.amp import HelicityDecay, Particle, register_decay, register_particle
from tf_pwa.config_loader import ConfigLoader
from tf_pwa.data import data_shape, data_split

MODEL = json.loads(Path("workload.json").read_text())["models"]["amplitude"]
STATES, TERMS = MODEL.get("states", {}), MODEL["terms"]
PARENT, _, *DAUGHTERS = MODEL["decay"].split()
#: The spin and the parity of each named particle.
QUANTA = {
    **dict.fromkeys(("D0", "K-", "pi+", "pi-"), (0, -1)),
    **dict.fromkeys(("K(0)*(700)0", "K(0)*(1430)0"), (0, 1)),
    "K*(892)0": (1, -1),
    **dict.fromkeys(("Lambda_c+", "p", "Lambda(1600)"), (0.5, 1)),
    **dict.fromkeys(("Lambda(1405)", "Lambda(1670)"), (0.5, -1)),
    **dict.fromkeys(("Delta(1232)++", "Delta(1600)++"), (1.5, 1)),
    **dict.fromkeys(("Lambda(1520)", "Lambda(1690)", "Delta(1700)++"), (1.5, -1)),
}
#: tf-pwa lists the parent's spin from down to up, which reverses two axes of the polarisation.
REVERSED = ("polarisation.y", "polarisation.z")
BATCH = 100_000
STEP = 5e-4  # of the differences that give the Hessian, as in tf-pwa's `3-point` method


@register_particle("adler")
class AdlerScalar(Particle):
    """The lineshape of W5's two scalars."""

    def get_amp(self, data, *_, **__):
        s, mass = data["m"] ** 2, self.get_mass()
        growth = (s - self.adler) / (mass**2 - self.adler) * tf.exp(-self.gamma * s)
        return 1 / tf.complex(mass**2 - s, -mass * self.get_width() * growth)


@register_decay("listed_helicities")
class ListedHelicities(HelicityDecay):
    """Helicity couplings that tf-pwa's caches accept, as they only split a vertex into LS waves.
    Each wave here is the lowest L with an index into `helicities`."""

    def get_cg_matrix(self, out_sym=False):
        first, second = self.list_helicity_inner()
        pairs = [self.helicities[index] for _, index in self.get_ls_list()]
        return np.array(
            [[[(a, b) == pair for b in second] for a in first] for pair in pairs], float
        )


def number(given):
    return given["start"] if isinstance(given, dict) else float(Fraction(given))


def quanta(entry):
    if "resonance" in entry:
        return QUANTA[entry["resonance"]]
    spin = number(entry["spin"])
    return spin if spin % 1 else int(spin), entry.get("parity") or (-1) ** int(spin)


def lineshape(entry):
    shape = {key: number(entry[key]) for key in ("mass", "width") if key in entry}
    if channels := entry.get("channels"):
        shape |= {f"g_{i}": 2 * each["coupling"] for i, each in enumerate(channels)}
        shape["mass_list"] = [each["masses"] for each in channels]
    models = {None: "BWR", "fixed_width": "BW", "flatte": "FlatteC", "expression": "adler"}
    return shape | entry.get("parameters", {}) | {"model": models[entry.get("lineshape")]}


def waves(mother, a, b, weak):
    """The allowed (L, S), lowest first."""
    totals = np.arange(abs(a["J"] - b["J"]), a["J"] + b["J"] + 1).tolist()
    return sorted(
        (orbital, total)
        for total in totals
        for orbital in range(round(abs(mother["J"] - total)), round(mother["J"] + total) + 1)
        if weak or mother["P"] == a["P"] * b["P"] * (-1) ** orbital
    )


class Translation:
    """The model in tf-pwa's words. A state has one copy for each set of daughters that it holds,
    so that both orderings of identical pions are listed."""

    def __init__(self):
        def named(name, mass):
            return dict(zip("JP", QUANTA[name], strict=True), mass=mass)

        self.finals = [f"d{i + 1}" for i in range(len(DAUGHTERS))]
        names = zip(["top", *self.finals], [PARENT, *DAUGHTERS], MODEL["masses"], strict=True)
        self.particles = {own: named(name, mass) for own, name, mass in names}
        if "polarisation" in MODEL:
            self.particles["top"]["polarization"] = "vector"
        #: Each vertex's options and couplings, by (mother, a, b), and each copy's state.
        self.options, self.couplings, self.states = {}, {}, {}
        everything = range(1, len(DAUGHTERS) + 1)
        for label, term in TERMS.items():
            into = term.get("into") or [label, *set(everything) - set(term["pair"])]
            self.add("top", everything, into, self.listed(label, term))

    @staticmethod
    def listed(label, entry):
        named = {f"{label}.{key}": each for key, each in entry.get("couplings", {}).items()}
        return named or {label: {"real": 1, "imag": 0} | entry}

    def modes(self, label):
        """The couplings of a state, by what it decays into."""
        if label not in STATES:
            return {tuple(TERMS[label]["pair"]): {label: {"real": 1, "imag": 0}}}
        found = {}
        for name, coupling in self.listed(label, STATES[label]).items():
            found.setdefault(tuple(coupling["into"]), {})[name] = coupling
        return found

    def content(self, part):
        """The names of the final particles that a daughter or a state holds."""
        if isinstance(part, int):
            return [DAUGHTERS[part - 1]]
        return sorted(n for each in next(iter(self.modes(part))) for n in self.content(each))

    def copy(self, part, held):
        if isinstance(part, int):
            return self.finals[held[0] - 1]
        name, entry = f"{part}_{''.join(map(str, held))}", (STATES | TERMS)[part]
        self.particles[name] = dict(zip("JP", quanta(entry), strict=True)) | lineshape(entry)
        self.states[name] = part
        for into, couplings in self.modes(part).items():
            self.add(name, held, into, couplings)
        return name

    def add(self, mother, held, into, couplings):
        wanted = self.content(into[0])
        firsts = {tuple(sorted(each)) for each in permutations(held, len(wanted))}
        for first in sorted(f for f in firsts if sorted(DAUGHTERS[i - 1] for i in f) == wanted):
            second = sorted(set(held) - set(first))
            vertex = mother, self.copy(into[0], first), self.copy(into[1], second)
            allowed = waves(*map(self.particles.get, vertex), weak=mother == "top")
            given, lowest = couplings.values(), allowed[0][0]
            options = {"ls_list": [(k := c.get("l", lowest), dict(allowed)[k]) for c in given]}
            if pairs := [tuple(map(number, c["helicity"])) for c in given if "helicity" in c]:
                options = {"model": "listed_helicities", "helicities": pairs}
                options["ls_list"] = [(lowest, index) for index in range(len(pairs))]
            self.options[vertex], self.couplings[vertex] = options, couplings

    def sections(self):
        decays, particles = {}, dict(self.particles)
        for (mother, a, b), options in self.options.items():
            decays.setdefault(mother, []).append([a, b, options])
        particles["$top"] = {"top": particles.pop("top")}
        particles["$finals"] = {name: particles.pop(name) for name in self.finals}
        radii = [MODEL["parent_radius"]] + [MODEL["radius"]] * (len(DAUGHTERS) - 2)
        return {"decay": decays, "particle": particles, "constrains": {"decay": {"decay_d": radii}}}

    def variables(self, chains):
        """Yields tf-pwa's name, the workload's name and the entry of each variable to be set."""
        for chain in chains:
            # tf-pwa turns the frame of each second daughter another way, which gives this phase.
            phase = np.prod([1j ** round(2 * decay.outs[1].J) for decay in chain])
            yield f"{chain.total.name}_0r", None, phase.real
            yield f"{chain.total.name}_0i", None, phase.imag
            for decay in chain:
                mother, *_ = vertex = tuple(each.name for each in (decay.core, *decay.outs))
                for index, (name, coupling) in enumerate(self.couplings[vertex].items()):
                    for key in ("real", "imag"):
                        yield f"{decay.g_ls.name}_{index}{key[0]}", f"{name}.{key}", coupling[key]
                for key, given in (STATES | TERMS).get(self.states.get(mother), {}).items():
                    if key in ("mass", "width"):
                        yield f"{mother}_{key}", f"{self.states[mother]}.{key}", given
        for axis, given in MODEL.get("polarisation", {}).items():
            yield f"top_polarization_p{axis}", f"polarisation.{axis}", given

    def floats(self, chain):
        entries = ((STATES | TERMS)[self.states[each.name]] for each in chain.inner)
        return any(isinstance(each["mass"], dict) for each in entries)


def configured(model):
    sections, inputs = model.sections(), {"dat_order": model.finals, "random_z": False}
    chains = ConfigLoader({"data": inputs, **sections}).full_decay
    fixed = [index for index, chain in enumerate(chains) if not model.floats(chain)]
    polarised = "polarisation" in MODEL
    inputs |= {"data": ["data_rows.npy"], "phsp": ["simulation_rows.npy"]}
    inputs |= dict.fromkeys(("preprocessor", "amp_model"), "cached_shape")
    inputs |= dict.fromkeys(("no_p4", "no_angle", "no_id_cached", "jit_compile"), True)
    inputs |= {"cached_shape_idx": fixed, "use_tf_function": not polarised}
    config = ConfigLoader({"data": inputs, **sections})
    amplitude = config.get_amplitude()
    if polarised:
        amplitude.cached_fun = tf.function(amplitude.pdf, jit_compile=True)
    return config


class Fitter:
    """tf-pwa's likelihood, with its variables named and tied as the workload's parameters."""

    def __init__(self):
        model = Translation()
        self.config = configured(model)
        manager, copies, start = self.config.vm, {}, {}
        manager.rp2xy_all()
        for own, name, given in model.variables(self.config.full_decay):
            floats = isinstance(given, dict)
            if floats != (own in manager.trainable_vars):
                manager.set_fix(own, number(given), unfix=floats)
            manager.set(own, number(given))
            if floats:
                copies.setdefault(name, set()).add(own)
                start[name] = number(given)
        for each in copies.values():
            manager.set_same(sorted(each))
        ours = {own: name for name, each in copies.items() for own in each}
        self.names = [ours[own] for own in manager.trainable_vars]
        self.signs = np.where(np.isin(self.names, REVERSED), -1, 1)
        self.start, self.function = self.vector(start), self.config.get_fcn(batch=BATCH)

    def vector(self, values):
        return self.signs * [values[name] for name in self.names]

    def named(self, vector):
        return dict(zip(self.names, self.signs * vector, strict=True))

    def sloped(self, x):
        nll, gradient = self.function.nll_grad(x)
        return nll, np.array(gradient)

    def minimised(self, **samples):
        """Gives the NLL at the minimum, its place, and the number of evaluations."""
        self.config.vm.set_all(self.start)
        before = 0 if samples else self.function.n_call
        result = self.config.fit(batch=BATCH, print_init_nll=False, **samples)
        x = np.array([result.params[own] for own in self.config.vm.trainable_vars])
        return result.min_nll, x, result.fcn.n_call - before

    def whole(self):
        """The fit with its errors, at the full sizes."""
        started = time.perf_counter()
        nll, x, evaluations = self.minimised()
        steps = STEP * np.eye(len(x))
        hessian = [(self.sloped(x + h)[1] - self.sloped(x - h)[1]) / (2 * STEP) for h in steps]
        errors = np.sqrt(np.linalg.inv(hessian).diagonal())
        pairs = zip(self.signs * x, errors, strict=True)
        return {
            "warm": time.perf_counter() - started,
            "evaluations": evaluations + 2 * len(x),
            "nll": nll,
            "parameters": dict(zip(self.names, pairs, strict=True)),
        }

    def scaled(self, evaluation):
        """The time of that fit, from the seconds of one evaluation. The evaluations are counted in
        a fit of all the data, with only as many simulated events."""
        data, (simulation,) = self.config.get_data("data"), self.config.get_data("phsp")
        fewer = next(data_split(simulation, data_shape(data[0])))
        evaluations = self.minimised(data=data, phsp=[fewer])[2] + 2 * len(self.names)
        return {"warm": evaluations * evaluation, "evaluations": evaluations, "scaled": True}


def main():
    """`minimum.json` has zemach's values. With the argument `whole`, the fit is not scaled."""
    fitter = Fitter()
    found = {"start": fitter.sloped(fitter.start)[0], "finished": time.time()}
    minimum = fitter.vector(json.loads(Path("minimum.json").read_text()))
    found["minimum"], gradient = fitter.sloped(minimum)
    found["gradient"] = fitter.named(gradient)
    points = np.linspace(fitter.start, minimum, 5)
    found["evaluation"] = statistics.median(timed(fitter.sloped, x) for x in points)
    found["memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    found |= fitter.whole() if "whole" in sys.argv else fitter.scaled(found["evaluation"])
    print(json.dumps(found))


if __name__ == "__main__":
    main()

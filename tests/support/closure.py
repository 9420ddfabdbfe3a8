"""Builds a small analysis from any set of features, with events whose truth is known.

The events are drawn from a large population. True yields are counted in that population, so they
owe nothing to the integrals of the package.
"""

import copy
import json
import tempfile
from functools import cache

import cascades
import numpy as np
from closure_models import DEFAULTS, KINDS, PHASE_SPACE, TIMES, WIDE, Kind, logistic
from helpers import exponential, flat_like, free, generated, read, write

import zemach

FEATURES = (
    *("weights", "categories", "charges", "regions", "exclude", "windows", "binned", "fractions"),
    *("templates", "convolutions", "constraints", "sweights", "accepted"),
    *("alternatives", "systematics", "toys", "limits"),
)
COMPONENTS = ("signal", "background")
POPULATION = 200_000
LIFETIMES, ASYMMETRIES = (1.5, 0.4), (0.2, -0.05)
VETO, BOX, WINDOW = (5.305, 5.32), (5.25, 5.265), (5.24, 5.3)
SMEARING = 0.012
#: The columns of a tagger's decision, and of a charge or a flavour.
SIGNS = ("tag", "sign")
#: The keys that are left out of the names of results.
UNNAMED = ("terms", "states", "couplings", "parameters", "components", "gaussians")
#: The patches of the alternative and of the systematic error.
TIGHTER, NARROWER = {"samples.data.cuts.luck": "u < 0.7"}, {"fits.fit.ranges.m": [5.1, 5.46]}


def run(sections, out, patch=None):
    analysis = {"zemach": 1, **sections}
    return zemach.run(analysis, out, patch=patch, report=False, workers=1, plugins=[logistic])


def time_ranges(models):
    ranges = {"dt": TIMES} if "other_time" in models else {}
    return ranges | ({"dt_err": [0.1, 0.8]} if "errors" in models else {})


@cache
def _drawn(models, name):
    models = json.loads(models)
    ranges = {"m": WIDE} if name in ("peak", "slope") else time_ranges(models)
    product = [name, *["errors"] * ("errors" in models)]
    with tempfile.TemporaryDirectory() as out:
        run(
            {"models": models, "samples": {name: generated(product, POPULATION, ranges=ranges)}},
            out,
        )
        columns = read(f"{out}/samples/{name}.parquet")
    if models[name]["type"] == "cascade":
        return {key: column for key, column in columns.items() if key[0] == "p"}
    return {
        key: columns[key] for key in ("m", "s12", "s13", "dt", "dt_err", *SIGNS) if key in columns
    }


def drawn(models, name):
    """The observables of a population that follows one of these models at its starts."""
    return _drawn(json.dumps(models), name)


def between(x, ends):
    return (x > ends[0]) & (x < ends[1])


def acceptance(columns):
    if "p1_e" in columns:
        return 0.1 + 0.7 * columns["p1_e"]
    return 0.4 + 0.6 * (columns["s12"] + columns["s13"]) / 3.6


def floating(entry, path=()):
    """Yield the result name and the mapping of each floating value in a model's entry."""
    if isinstance(entry, dict) and "start" in entry:
        yield ".".join(k for k in path if k not in UNNAMED), entry
    elif isinstance(entry, dict | list):
        for key, value in entry.items() if isinstance(entry, dict) else enumerate(entry, 1):
            yield from floating(value, (*path, str(key)))


class Case:
    """A peak on a slope in m, with about `size` events of each in the wide range."""

    def __init__(self, features, kind="gaussian", size=10_000, toys=20):
        assert set(features) <= set(FEATURES)
        self.features, self.size, self._toys = set(features), size, toys
        self._kind = KINDS[kind]
        self.on_plot = "accepted" in features or self._kind.role == "plot"
        plot = self._kind.models.get("plot", {})
        self._flat = cascades.flat_like(plot) if plot.get("type") == "cascade" else PHASE_SPACE
        self._flat = flat_like(self._kind.models["d0"]) if "d0" in self._kind.models else self._flat
        self._timed = "other_time" in self._kind.models
        #: For each category, the cut that selects it and its range.
        self.categories = {"": ("u >= 0", [5.1, 5.5])}
        if "categories" in features:
            self.categories = {"a": ("year == 1", [5.1, 5.5]), "b": ("year == 2", [5.15, 5.45])}
        if "charges" in features:
            self.categories = {
                f"{label}{charge}": (f"{cut} and q == {q}", span)
                for label, (cut, span) in self.categories.items()
                for charge, q in (("plus", 1), ("minus", -1))
            }
        self.sections = {"samples": {}, "models": {}, "fits": {}}
        #: The true value of each result that is checked.
        self.truths = {}
        self._populations = [self._population(index) for index in range(2)]
        self._add_models()
        self._add_fit()
        self._add_sizes()
        self._add_studies()

    def _models_for(self, role, true=False):
        kind = self._kind if self._kind.role == role else Kind(role, {role: DEFAULTS[role]})
        if true and "sample" in kind.models[role]:
            return {role: DEFAULTS[role]}
        return copy.deepcopy(kind.models)

    def _population(self, index):
        role, rng = ("peak", "slope")[index], np.random.default_rng(index)
        columns = dict(drawn(self._models_for(role, true=True), role))
        if "convolutions" in self.features and role == "peak":
            columns["m"] = columns["m"] + rng.normal(0, SMEARING, POPULATION)
        if self.on_plot:
            own = self._models_for("plot", true=True) if index == 0 else {"plot": self._flat}
            columns |= drawn(own, "plot")
        if self._kind.role == "time" and index == 0:
            columns |= drawn(self._kind.models, "time")
        if self._timed and index == 1:
            columns |= drawn(self._kind.models, "other_time")
        if self._kind.role in ("time", "plot") and index == 1:
            signal = drawn(self._models_for(self._kind.role, true=True), self._kind.role)
            signs = [name for name in SIGNS if name in signal]
            columns |= {
                n: rng.permutation(signal[n]) * rng.choice([-1, 1], POPULATION) for n in signs
            }
        columns |= {
            "component": np.full(POPULATION, float(index)),
            "t": rng.exponential(LIFETIMES[index], POPULATION),
            "u": rng.random(POPULATION),
            "year": rng.choice([1.0, 2.0], POPULATION, p=[0.4, 0.6]),
            "q": np.where(rng.random(POPULATION) < (1 + ASYMMETRIES[index]) / 2, -1.0, 1.0),
        }
        if "charges" in self.features:  # The conjugate of a decay is its mirror image.
            momenta = [name for name in columns if name.endswith(("_px", "_py", "_pz"))]
            columns |= {name: columns[name] * columns["q"] for name in momenta}
        if "accepted" in self.features:
            kept = rng.random(POPULATION) < acceptance(columns)
            columns = {name: column[kept] for name, column in columns.items()}
        return columns

    def _add_models(self):
        models, samples = self.sections["models"], self.sections["samples"]
        for role in ("peak", "slope", *["plot"] * self.on_plot, *{self._kind.role} & {"time"}):
            models |= self._models_for(role)
        if "templates" in self.features:
            models = self.sections["models"] = {
                name: model for name, model in models.items() if name not in ("core", "tail")
            }
            shape = {"type": "histogram", "of": "m", "smooth": True}
            models["peak"] = shape | {"sample": "true_peak", "bins": 100}
            if "constraints" not in self.features:
                models["slope"] = shape | {"sample": "true_slope", "bins": 10}
        for role in ("peak", "slope"):
            true = drawn(self._models_for(role, true=True), role)
            if models[role].get("sample") == f"true_{role}":
                samples[f"true_{role}"] = write(f"true_{role}", **true)
            elif "sample" in models[role]:
                counts, edges = np.histogram(true["m"], 160, WIDE)
                bins = {"content": counts + 0.0, "x_low": edges[:-1], "x_high": edges[1:]}
                samples[f"{role}_bins"] = write("bins", **bins)
        if "convolutions" in self.features:
            sigma = SMEARING if any(floating(models["peak"])) else free(SMEARING)
            sigma = SMEARING if "core" in models else sigma
            models["seen"] = {"type": "convolution", "of": "m", "model": "peak", "sigma": sigma}
        values = dict(floating(models))
        self.truths |= {f"fit.{name}": entry["start"] for name, entry in values.items()}
        self._constrained = None
        if "constraints" in self.features and values:
            widths = [name for name in values if name.startswith("peak.")]
            self._constrained = (widths or list(values))[-1]
            # Entries may be one object, so the constrained one gets a copy to itself.
            self.sections["models"] = json.loads(json.dumps(models))

    def _add_fit(self):
        features, samples = self.features, self.sections["samples"]
        samples["data"] = {"file": "data.parquet", "cuts": {"luck": "u < 2"}}
        signal = {"model": ["seen" if "convolutions" in features else "peak"]}
        parts = {"signal": signal, "background": {"model": ["slope"]}}
        fit = self.sections["fits"]["fit"] = {"ranges": {"m": [5.1, 5.5]}, "components": parts}
        if "fractions" in features:
            signal["fraction"] = free(0.4)
        for part in parts.values():
            part |= {} if "fractions" in features else {"yield": free(self.size / 2)}
            part |= {"asymmetry": free(0)} if "charges" in features else {}
        if self.on_plot:
            self.sections["models"]["flat"] = self._flat
            signal["model"].append("plot")
            parts["background"]["model"].append("flat")
        if self._timed:
            errors = ["errors"] * ("errors" in self._kind.models)
            signal["model"] += [*["time"] * (self._kind.role == "time"), *errors]
            parts["background"]["model"] += ["other_time", *errors]
            fit["ranges"] |= time_ranges(self._kind.models)
        if "accepted" in features:
            flat, rng = drawn({"plot": self._flat}, "plot"), np.random.default_rng(2)
            enough = POPULATION if "p1_e" in flat else 30 * self.size
            rows = np.flatnonzero(rng.random(POPULATION) < acceptance(flat))[:enough]
            samples["mc"] = write("mc", **{name: column[rows] for name, column in flat.items()})
            for part in parts.values():
                part["accepted"] = "mc"
        if "weights" in features:
            samples["data"]["weight"] = "w"
        if "regions" in features:
            samples["data"]["cuts"]["veto"] = f"not ({VETO[0]} < m < {VETO[1]})"
        fit |= {"exclude": [{"m": list(BOX)}]} if "exclude" in features else {}
        fit |= {"windows": {"window": {"m": list(WINDOW)}}} if "windows" in features else {}
        fit |= {"bins": {"m": 80}} if "binned" in features else {}
        if "" in self.categories:
            fit["data"] = "data"
            return
        for label, (cut, span) in self.categories.items():
            samples[label] = {"from": "data", "cuts": {"category": cut}}
            own = fit.setdefault("categories", {})[label] = {"data": label}
            own |= {"ranges": {"m": span}} if span != fit["ranges"]["m"] else {}
            own |= {"conjugate": label.replace("minus", "plus")} if "minus" in label else {}
        if "categories" in features:
            fit["separate"] = [self.size_of("", name)[4:] for name in self.sized]

    @property
    def sized(self):
        """The components that have a yield or a fraction of their own."""
        return COMPONENTS[:1] if "fractions" in self.features else COMPONENTS

    def size_of(self, label, component, window=""):
        """The name of a component's yield, or of its fraction in a fit without yields."""
        key = "fraction" if "fractions" in self.features else "yield"
        return ".".join(filter(None, ("fit", label, window, component, key)))

    def in_region(self, columns, label):
        """For each event, whether a category's yields count it."""
        cut, span = self.categories[label]
        kept = between(columns["m"], span)
        for condition in cut.split(" and "):
            kept &= eval(condition, {}, columns)
        return kept & ~(between(columns["m"], VETO) & ("regions" in self.features))

    def _add_sizes(self):
        for label in self.categories:
            for window in ("", *["window"] * ("windows" in self.features)):
                shares = [
                    np.mean(self.in_region(c, label) & between(c["m"], WINDOW if window else WIDE))
                    for c in self._populations
                ]
                scale = 1 / sum(shares) if "fractions" in self.features else self.size
                for component, share in zip(self.sized, shares, strict=False):
                    self.truths[self.size_of(label, component, window)] = share * scale
        if "charges" in self.features:
            for component, asymmetry in zip(COMPONENTS, ASYMMETRIES, strict=True):
                self.truths[f"fit.{component}.asymmetry"] = asymmetry
        #: The size of the signal in the first category.
        self.signal = self.size_of(next(iter(self.categories)), "signal")

    def _add_studies(self):
        features, sections = self.features, self.sections
        if "sweights" in features:
            sections["models"]["decay"] = exponential(free(-1), "t")
            for label in self.categories:
                weighted = {"from": label or "data", "sweights": f"fit.{label}".rstrip(".")}
                sections["samples"][f"pure{label}"] = weighted | {"weight": "sweight_signal"}
            pure = {f"c{label}": f"pure{label}" for label in self.categories}
            sections["fits"]["lived"] = {"categories": pure, "model": "decay"}
            sections["fits"]["lived"]["ranges"] = {"t": [0, 50]}
            self.truths["lived.decay.slope"] = -1 / LIFETIMES[0]
        if "alternatives" in features:
            sections["alternatives"] = {"tighter": {"fit": "fit", "set": dict(TIGHTER)}}
            sections["measurements"] = {"kept": f"tighter{self.signal[3:]} / {self.signal}"}
            self.truths["kept"] = 1 if "fractions" in features else 0.7
        if "systematics" in features:
            sections["systematics"] = {"range": {"vary": [copy.deepcopy(NARROWER)]}}
        if "limits" in features:
            sections["limits"] = {"limit": {"fit": "fit", "of": self.signal[4:], "level": 0.95}}
        if "toys" in features:
            study = {"fit": "fit", "count": self._toys, "bootstrap": "weights" in features}
            sections["toys"] = {"toys": study}
            if "sweights" in features:
                sections["toys"]["again"] = study | {"fit": "lived", "bootstrap": True}

    def experiment(self, seed):
        """Write the events of one experiment, draw its constraint, and return the events."""
        rng = np.random.default_rng([seed, 7])
        picks = [rng.integers(len(p["m"]), size=rng.poisson(self.size)) for p in self._populations]
        columns = {
            name: np.concatenate(
                [p[name][i] for p, i in zip(self._populations, picks, strict=True)]
            )
            for name in self._populations[0]
        }
        # A weight makes up for the events that an efficiency has lost.
        efficiency = 0.3 + 0.7 * between(columns["m"], (5.27, 6)) * (0.5 + columns["u"] / 2)
        columns["w"] = 1 / efficiency if "weights" in self.features else np.ones(len(efficiency))
        kept = rng.random(len(efficiency)) < 1 / columns["w"]
        columns = {name: column[kept] for name, column in columns.items()}
        write("data", **columns)
        if self._constrained:
            entry = dict(floating(self.sections["models"]))[self._constrained]
            width = abs(entry["start"]) / np.sqrt(self.size)
            entry["constraint"] = f"{rng.normal(entry['start'], width):.9f} +- {width:.9f}"
        return columns

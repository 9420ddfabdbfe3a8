"""The GPU's code, on the mock device of array-api-strict, which numpy cannot read from."""

import pickle
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import array_api_strict as strict
import both_charges
import cascades
import cloudpickle
import numpy as np
import pytest
from closure import Case
from helpers import (
    command,
    fit_problem,
    flat_like,
    free,
    gaussian,
    generated,
    kpipi,
    mass_fit,
    term,
)

import zemach
from zemach.backends import devices, kernels
from zemach.inference.coordinates import Coordinates
from zemach.pdfs import on_device
from zemach.pdfs.on_device import DeviceNLL


class Mock:
    """A device that counts the bytes that go each way."""

    def __init__(self):
        self.sent, self.returned, self.room = 0, 0, np.inf

    def put(self, array):
        self.sent += array.nbytes
        return strict.asarray(array, device=strict.Device("device1"), copy=True)

    def get(self, array):
        found = np.array(np.from_dlpack(array.to_device(strict.Device("CPU_DEVICE"))))
        self.returned += found.nbytes
        return found

    def opened(self):
        return devices.Device(strict, self.put, self.get, lambda: self.room - self.sent)


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setitem(devices.DEVICES, "cuda", (own := Mock()).opened)
    monkeypatch.setattr(on_device, "BLOCK_BYTES", 50_000)
    return own


def with_simulation(model, events=600, **fit):
    flat = cascades.flat_like(model) if model["type"] == "cascade" else flat_like(model)
    return {
        "models": {"a": model, "flat": flat},
        "samples": {"data": generated("a", events), "mc": generated("flat", 5000)},
        "fits": {"fit": {"data": "data", "model": "a", "accepted": "mc"} | fit},
    }


def floating_dalitz(**fit):
    return with_simulation(kpipi(kstar=term((1, 2), 1, free(0.896), free(0.15))), **fit)


def floating_cascade(model, owner, label, mass, width):
    model[owner][label] |= {"mass": free(mass), "width": free(width)}
    return with_simulation(model)


def with_mass(*features, kind="dalitz"):
    """A signal and a background, each a product of a mass shape and a phase space."""
    case = Case(features, kind, size=400)
    case.experiment(0)
    models = case.sections["models"]
    models["peak"], models["slope"] = gaussian(5.28, 0.02), models["slope"] | {"slope": -2}
    return case.sections


CASES = {
    "a Dalitz plot with a floating lineshape and identical pions": floating_dalitz,
    "no term of fixed shape": lambda: with_simulation(
        kpipi() | {"terms": {"kstar": term((1, 2), 1, free(0.896), free(0.15))}}
    ),
    "a floating polarisation and lineshape": lambda: floating_cascade(
        cascades.lambda_c(polarisation={"x": free(0.2), "y": free(-0.3), "z": free(-0.6)}),
        *("terms", "kstar", 0.896, 0.05),
    ),
    "a fixed polarisation": lambda: with_simulation(cascades.lambda_c(polarisation={"y": 0.5})),
    "four bodies": lambda: floating_cascade(cascades.k3pi(), "states", "rho", 0.775, 0.15),
    "CP violation": lambda: both_charges.sections(both_charges.violating(), 1000),
    "weights, yields and a box": lambda: with_mass("weights", "exclude", "accepted"),
    "fractions, categories and a box": lambda: with_mass("fractions", "categories", "exclude"),
}


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, 0, 1e-10 * np.abs(expected).max())


def all_sums(likelihood):
    box = Coordinates(likelihood.parameter_set, likelihood.parameter_set.polar_pairs())
    x = 1.01 * box.inward(likelihood.parameter_set.start().values)
    exact, scored = likelihood(box.point(x)), likelihood.scored(box.point(x))
    first = likelihood.categories[0]
    return [
        *(exact.value, exact.gradient, exact.hessian, *likelihood.sloped(box.point(x))),
        *(scored.value, scored.gradient, scored.hessian, likelihood(box.plain_point(x)).value),
        *(likelihood.scatter(box.point(x)), likelihood.information(box.point(x), np.eye(len(x)))),
        *(first.slopes(box.point(x)), first.values(box.plain_point(x))),
    ]


@pytest.mark.parametrize("case", CASES)
def test_the_nll_and_its_derivatives_on_the_device_are_those_of_the_cpu(case, mock):
    expected = fit_problem(**(sections := CASES[case]()))
    with devices.using_device("cuda"):
        found = fit_problem(**sections)
        assert mock.returned > 0  # The reduction has run there.
        assert all(isinstance(each, DeviceNLL) for each in found.likelihood.categories)
        for ours, theirs in zip(
            *map(all_sums, (found.likelihood, expected.likelihood)), strict=True
        ):
            assert_close(ours, theirs)


def traffic_of_a_step(mock, events, room=np.inf):
    with devices.using_device("cuda"):
        problem = fit_problem(
            **floating_dalitz() | {"samples": with_simulation(kpipi(), events)["samples"]}
        )
        mock.sent, mock.room = 0, room
        likelihood = problem.likelihood
        held, mock.sent, mock.returned = mock.sent, 0, 0
        box = Coordinates(likelihood.parameter_set, [])
        return likelihood(box.point(problem.start())), held, mock.sent, mock.returned


def test_a_step_moves_the_same_few_bytes_for_any_number_of_events(mock):
    (_, few, *small), (_, many, *large) = (traffic_of_a_step(mock, n) for n in (500, 5000))
    assert many > 8 * few and small == large and max(large) < few / 4


def test_events_that_the_device_cannot_hold_go_through_in_blocks_with_the_same_result(mock):
    whole, size, usual, _ = traffic_of_a_step(mock, 5000)
    found, held, sent, _ = traffic_of_a_step(mock, 5000, 16 * 50_000 + size / 3)
    assert 0 < held < size / 2 and held + sent == size + usual
    assert found.value == whole.value and (found.hessian == whole.hessian).all()


def test_a_whole_run_with_toys_systematics_and_blinding_gives_the_results_of_the_cpu(mock):
    analysis = with_simulation(kpipi(kstar=term((1, 2), 1, 0.896, "0.15 +- 0.01")), starts=2)
    analysis |= {"zemach": 1, "toys": {"toys": {"fit": "fit", "count": 3}}}
    analysis["blind"] = {"phrase": "some words", "results": {"fit.a.flat.magnitude": 0.5}}
    expected = zemach.run(analysis, "out", report=False, workers=1)
    assert mock.sent == 0
    found = zemach.run(analysis, "out", report=False, workers=2, device="cuda")
    assert mock.sent > 0  # The cache of the CPU's run is not used.
    assert found.ok and found.warnings == expected.warnings and list(found) == list(expected)
    for name in expected:
        own = expected[name]
        assert found[name].value == pytest.approx(own.value, rel=1e-10, abs=1e-10, nan_ok=True)
        assert found[name].syst == pytest.approx(own.syst, rel=1e-6, abs=1e-10)


def test_a_likelihood_on_a_device_is_pickled_as_one_for_the_cpu(mock):
    with devices.using_device("cuda"):
        likelihood = fit_problem(**with_simulation(kpipi())).likelihood
    copy = pickle.loads(cloudpickle.dumps(likelihood))
    assert not isinstance(copy.categories[0], DeviceNLL)
    assert_close(all_sums(copy)[2], all_sums(likelihood)[2])


def test_an_amplitude_fit_that_stays_on_the_cpu_says_why_and_a_mass_fit_says_nothing(mock):
    case = Case([], "dalitz", size=400)
    case.experiment(0)
    found = zemach.run({"zemach": 1, **case.sections}, "out", report=False, device="cuda")
    assert (
        found.ok and sum("a floating shape that is no amplitude" in w for w in found.warnings) == 1
    )
    assert not zemach.run({"zemach": 1, **mass_fit()}, "mass", report=False, device="cuda").warnings


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--device", "gpu"], "Choose 'cpu' or 'cuda'"),
        (["--device", "cuda", "--scheduler", "tcp://127.0.0.1:1"], "not both"),
        pytest.param(
            ["--device", "cuda"],
            "its extra 'cuda'",
            marks=pytest.mark.skipif(bool(find_spec("cupy")), reason="CuPy is installed"),
        ),
    ],
)
def test_a_device_that_is_not_there_is_refused_before_anything_is_written(options, words):
    Path("a.yaml").write_text("zemach: 1\nmeasurements: {two: 1 + 1}\n")
    ended = command("run", "a.yaml", *options)
    assert ended.returncode == 2 and words in " ".join(ended.stderr.split())
    assert not Path("results").exists()


def test_the_kernels_need_nothing_but_an_array_library():
    check = "import sys, zemach.backends.kernels; print(*sorted(sys.modules))"
    found = subprocess.check_output(
        [sys.executable, "-S", "-c", check], cwd=Path(kernels.__file__).parents[2], text=True
    )
    assert "zemach.backends.kernels" in found.split() and "numpy" not in found.split()

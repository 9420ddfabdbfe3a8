"""The threads that share the blocks of one sample."""

import json
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import uproot
from closure import Case
from closure_models import KINDS, logistic
from helpers import free, gaussian, write

import zemach
from zemach.autodiff import kernels
from zemach.core import arrays
from zemach.core.threads import in_threads, thread_count, using_threads
from zemach.io import base, text
from zemach.parallel.processes import Processes


class Overlap:
    """A function that notes how many threads are inside it at once."""

    def __init__(self):
        self.inside, self.most = set(), 0

    def __call__(self, item):
        self.inside.add(threading.get_ident())
        self.most = max(self.most, len(self.inside))
        time.sleep(0.01 * (item % 3))
        self.inside.discard(threading.get_ident())
        return item


@pytest.mark.parametrize("count", [1, 2, 4])
def test_results_come_in_order_from_as_many_threads_as_there_are_cores(count):
    own = Overlap()
    with using_threads(count):
        nested = in_threads(
            lambda first: list(in_threads(own, range(first, first + 4))), range(0, 48, 4)
        )
        assert [each for part in nested for each in part] == list(range(48))
    assert own.most == count
    assert not [each for each in threading.enumerate() if each.name.startswith("zemach")]


def test_the_first_error_is_raised_and_few_items_are_taken_beyond_it():
    def failing(item):
        time.sleep(0.05 * (item == 3))
        if item >= 3:
            raise ValueError(item)

    with using_threads(3), pytest.raises(ValueError, match=r"^3$"):
        list(in_threads(failing, items := iter(range(100))))
    assert next(items) < 12


def test_threads_keep_the_error_state_of_numpy():
    with using_threads(3), np.errstate(all="ignore"):
        assert set(in_threads(lambda i: Overlap()(i) and np.geterr()["divide"], [1] * 9)) == {
            "ignore"
        }


def test_threads_rest_while_worker_processes_have_the_cores():
    workers = Processes(2)
    try:
        with using_threads(2):
            assert workers.map(lambda _: thread_count(), range(2)) == [2, 2]
            assert workers.map(lambda _: thread_count(), range(6), usual=10) == [1] * 6
            assert thread_count() == 2
    finally:
        workers.close()


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK", 500)
    monkeypatch.setattr(base, "CHUNK", 1200)
    monkeypatch.setattr(text, "_BLOCK", 20_000)
    monkeypatch.setattr(kernels, "_WORTH_A_THREAD", 1)
    monkeypatch.setattr(Processes, "patience", np.inf)  # Workers would have the usual blocks.


def on_cores(sections, plugins=(logistic,)):
    """The results of one core and of four."""
    found = []
    for count in (1, 4):
        zemach.run(
            {"zemach": 1, **sections}, f"on{count}", report=False, workers=count, plugins=plugins
        )
        content = json.loads(Path(f"on{count}/results.json").read_text())
        found.append([content[key] for key in ("values", "fits", "samples", "warnings")])
    return found


QUICK = [
    ("gaussian", "toys"),
    ("dalitz", "accepted"),
    ("convolution", "sweights"),
    ("time_resolution", "fractions"),
]
EVERY = [pytest.param(kind, "weights", marks=pytest.mark.slow) for kind in KINDS]


@pytest.mark.parametrize(("kind", "feature"), QUICK + EVERY)
def test_no_digit_of_a_result_depends_on_the_number_of_threads(kind, feature, request):
    case = Case([feature], kind, size=2000, toys=4)
    case.experiment(0)
    request.getfixturevalue("small_blocks")
    one, four = on_cores(case.sections)
    assert one == four and one[1]["fit"]["ok"]


def peak_fit(file, model=None):
    return {
        "samples": {"data": {"file": file, "cuts": {"some": "y > -1"}, "weight": "1 + z**2"}},
        "models": {"peak": model or gaussian(free(0.1), free(1.2), "x")},
        "fits": {"fit": {"data": "data", "model": "peak", "ranges": {"x": [-5, 5]}}},
    }


@pytest.mark.parametrize("kind", ["root", "parquet", "csv"])
def test_threads_read_the_same_events_as_one_core(kind, small_blocks):
    x, y, z = values = np.random.default_rng(1).normal(size=(3, 9000))
    write("events", x=x, y=y, z=z)
    np.savetxt("events.csv", values.T, delimiter=",", header="x,y,z", comments="")
    with uproot.recreate("events.root") as file:
        tree = file.mktree("events", dict.fromkeys("xyz", float))
        for part in np.split(values, 9, axis=1):
            tree.extend(dict(zip("xyz", part, strict=True)))
    one, four = on_cores(peak_fit(f"events.{kind}"))
    mean = np.average(x[y > -1], weights=1 + z[y > -1] ** 2)
    assert one == four and four[0]["fit.peak.mean"]["value"] == pytest.approx(mean, abs=1e-4)


def test_a_plugin_that_keeps_a_state_is_called_by_one_thread_at_a_time(small_blocks):
    state = {}

    @zemach.shape
    def stateful(x, mean):
        state["offsets"] = np.asarray(x, float) - float(mean)
        time.sleep(1e-4)
        return np.exp(-(state["offsets"] ** 2) / 2)

    x, y, z = np.random.default_rng(1).normal(size=(3, 4000))
    model = {"type": "plugin", "function": "stateful", "of": "x", "parameters": {"mean": free(0.1)}}
    one, four = on_cores(peak_fit(write("events", x=x, y=y, z=z)["file"], model), [stateful])
    assert one == four and one[1]["fit"]["ok"]

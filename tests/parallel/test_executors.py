"""The same numbers on any workers, and after any interruption. All processes here are the tests'
own, and the cluster listens on loopback."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import command, free, generated, kpipi

import zemach
from zemach.core.errors import InputError
from zemach.core.table import Table
from zemach.parallel.processes import Processes
from zemach.workflow import cache

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these send POSIX signals")

MODEL = kpipi()
MODEL["terms"]["scalar"] |= {"mass": free(1.43), "width": "0.2 +- 0.01"}
ANALYSIS = {
    "zemach": 1,
    "samples": {
        "data": generated("a", 3000),
        "mc": generated("a", 300_000) | {"generated_with": "a"},
    },
    "models": {"a": MODEL},
    "fits": {"fit": {"data": "data", "model": "a", "accepted": "mc", "starts": 6}},
    "alternatives": {"each": {"fit": "fit", "drop_each": "a", "starts": 1}},
    "toys": {"t": {"fit": "fit", "count": 400}},
    "systematics": {"radius": {"vary": [{"models.a.radius": r} for r in (2, 3, 5)]}},
}
#: Dask's own helper finds this machine's address by way of a public one. Here it may not.
ON_LOOPBACK = """
import distributed.comm.inproc, distributed.utils
distributed.utils._get_ip = lambda *args, **options: "127.0.0.1"
"""


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    return zemach.run(ANALYSIS, out, report=False, workers=1), (out / "toys/t.parquet").read_bytes()


def assert_same(alone, out="results"):
    assert zemach.load(out) == alone[0] and Path(out, "toys/t.parquet").read_bytes() == alone[1]


@contextmanager
def started(*arguments):
    with subprocess.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job ignores Ctrl-C, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def running():
    Path("a.yaml").write_text(json.dumps(ANALYSIS))
    return started("-m", "zemach", "run", "a.yaml", "--no-report", "--workers", "2")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def toys_done():
    """The index of each toy in the journal, as often as it is there. A line holds a batch."""
    found = []
    for path in Path("results/.cache").glob("journal.toys.*"):
        for line in path.read_bytes().splitlines():
            with suppress(*cache._DAMAGED):
                found += cache._unpacked(line)
    return found


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(Processes, "patience", 0)


def test_restarts_reductions_toys_and_variations_give_the_same_on_two_workers(alone, eager):
    zemach.run(ANALYSIS, "results", report=False, workers=2)
    assert_same(alone)


@pytest.mark.parametrize("how", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
def test_a_run_that_is_killed_resumes_without_repeating_work_or_leaving_workers(alone, how):
    with running() as process:
        wait_for(lambda: len(toys_done()) > 150)
        workers = psutil.Process(process.pid).children()
        process.send_signal(how)
        errors = process.communicate()[1]
    assert process.returncode == (130 if how == signal.SIGINT else -9) and "Traceback" not in errors
    assert workers and wait_for(
        lambda: not any(w.is_running() and w.status() != "zombie" for w in workers)
    )
    assert len(toys_done()) < 400 and command("run", "a.yaml", "--no-report").returncode == 0
    assert_same(alone)
    assert sorted(map(int, toys_done())) == list(range(400))


@pytest.mark.slow
def test_a_run_that_loses_a_worker_goes_on(alone):
    with running() as process:
        wait_for(lambda: len(toys_done()) > 150)
        (worker,) = psutil.Process(process.pid).children()
        worker.kill()
        assert process.wait() == 0
    assert_same(alone)


def test_workers_share_the_work_get_a_sample_once_and_pass_errors_on(eager):
    table, pool = Table(3, {"x": np.arange(3.0)}), Processes(2)

    def work(item):
        time.sleep(0.05)
        if item < 0:
            raise InputError("no good.", ("here",))
        return os.getpid(), id(table), os.environ.get("OPENBLAS_NUM_THREADS")

    try:
        found = set(pool.map(work, range(60)) + pool.map(work, range(20)))
        assert len(found) == 2 and all(
            threads == "1" for pid, _, threads in found if pid != os.getpid()
        )
        with pytest.raises(InputError, match="here: no good"):
            pool.map(work, [1, 1, *[-1] * 9])
    finally:
        pool.close()


def test_workers_start_ahead_only_as_far_as_the_job_needs_and_get_even_its_first_items():
    def work(_):
        time.sleep(0.05)
        return os.getpid(), "colorsys" in sys.modules

    pool, before = Processes(8), set(psutil.Process().children())
    try:
        pool.start("colorsys", 0)
        assert {pid for pid, _ in pool.map(work, range(2))} == {os.getpid()}
        assert set(psutil.Process().children()) == before
        pool.start("colorsys", 2)
        (worker,) = wait_for(lambda: set(psutil.Process().children()) - before)
        # Two short items are shared only if they are announced as long.
        wait_for(lambda: (worker.pid, True) in pool.map(work, range(2), usual=1))
        assert {pid for pid, _ in pool.map(work, range(2))} == {os.getpid()}
    finally:
        pool.close()


@pytest.fixture
def scheduler(tmp_path):
    """A scheduler's address, and a function that starts a worker process for it."""
    file = tmp_path / "scheduler.json"
    common = [
        *("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
        *("--scheduler-file", str(file)),
    ]

    def program(name, *options):
        code = f"{ON_LOOPBACK}import logging; logging.disable()\n"
        code += f"from distributed.cli.dask_{name} import main; main()"
        return started("-c", code, *common, *options)

    with ExitStack() as stack:
        stack.enter_context(program("scheduler", "--port", "0"))
        options = ("--no-nanny", "--nthreads", "1", "--local-directory", str(tmp_path))
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        yield address, lambda: stack.enter_context(program("worker", *options))


@pytest.fixture
def cluster(scheduler):
    """A scheduler's address, and its two worker processes."""
    return scheduler[0], [scheduler[1]() for _ in range(2)]


def test_a_run_says_that_it_waits_for_a_worker_and_goes_on_when_one_joins(alone, scheduler):
    Path("a.yaml").write_text(json.dumps(ANALYSIS))
    options = ("run", "a.yaml", "--no-report", "--scheduler", scheduler[0])
    with started("-c", f"{ON_LOOPBACK}from zemach.cli import main; main()", *options) as process:
        assert select.select([process.stderr], [], [], 120)[0]
        assert "Waiting for a worker" in process.stderr.readline()
        scheduler[1]()
        assert process.wait() == 0
    assert_same(alone)


@pytest.mark.parametrize("lose_one", [pytest.param(False, marks=pytest.mark.slow), True])
def test_a_dask_cluster_gives_the_same_numbers_even_if_it_loses_a_worker(alone, cluster, lose_one):
    address, workers = cluster
    Path("a.yaml").write_text(json.dumps(ANALYSIS))
    options = ("run", "a.yaml", "--no-report", "--scheduler", address)
    with started("-c", f"{ON_LOOPBACK}from zemach.cli import main; main()", *options) as process:
        wait_for(lambda: len(toys_done()) > 100 or process.poll() is not None)
        assert all(sum(psutil.Process(worker.pid).cpu_times()[:2]) > 1 for worker in workers)
        if lose_one:
            workers[0].kill()
        assert "Traceback" not in process.communicate()[1] and process.returncode == 0
    assert_same(alone)


def test_a_client_from_python_does_the_work_and_is_left_open_and_clean(cluster, monkeypatch):
    import distributed

    monkeypatch.setattr(distributed.utils, "_get_ip", lambda *args, **options: "127.0.0.1")
    analysis = {key: ANALYSIS[key] for key in ("zemach", "models")}
    analysis |= {
        "samples": {"data": generated("a", 3000)},
        "fits": {"fit": {"data": "data", "model": "a"}},
    }
    with distributed.Client(cluster[0], set_as_default=False) as client:
        client.wait_for_workers(2)
        zemach.run(
            analysis | {"toys": {"t": {"fit": "fit", "count": 100}}},
            "results",
            report=False,
            scheduler=client,
        )
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 90
        left = client.run(
            lambda dask_worker: [name for name in dask_worker.plugins if "zemach" in name]
        )
        assert not any(left.values())

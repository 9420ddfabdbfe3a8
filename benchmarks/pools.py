"""Our worker processes against those of loky, on what a run asks of them.

python benchmarks/pools.py

Each pool has two cores: loky two workers, and ours one worker beside the run's own process.
"""

import os
import signal
import statistics
import subprocess
import sys
import time
from functools import partial

import numpy as np
import psutil
from loky import ProcessPoolExecutor

from zemach.core.table import Table
from zemach.parallel.processes import Processes

JOBS, ITEMS, REPEATS = 10, 20, 3


class Ours:
    def __init__(self):
        Processes.patience = 0
        self.pool = Processes(2)
        self.map, self.close = self.pool.map, self.pool.close


class Loky:
    """A job's function, with its sample, goes to each worker once: a task is half of the items."""

    def __init__(self):
        self.pool = ProcessPoolExecutor(2, env={"OPENBLAS_NUM_THREADS": "1"})
        self.close = self.pool.shutdown

    def map(self, function, items):
        return list(self.pool.map(function, items, chunksize=-(-len(items) // 2)))


def work(table, item):
    """About 20 ms of sums, in a process that has imported what a worker imports."""
    import zemach.workflow.runner  # noqa: F401

    return sum(float(np.sin(table.columns["s12"][:100_000] + item + i).sum()) for i in range(20))


def timed(kind, events):
    table = Table(
        events, {name: np.random.default_rng(1).random(events) for name in ("s12", "s13")}
    )
    started, pool = time.perf_counter(), kind()
    for _ in range(JOBS):
        pool.map(partial(work, table), range(ITEMS))
    seconds = time.perf_counter() - started
    pool.close()
    return seconds


def dying(parent, item):
    """The first worker that gets item 30 is killed, as by a lack of memory."""
    time.sleep(0.05)
    if item >= 30 and os.getpid() != parent:
        os.kill(os.getpid(), signal.SIGKILL)
    return item


def survives(kind):
    pool = kind()
    try:
        return pool.map(partial(dying, os.getpid()), range(60)) == list(range(60))
    except Exception:
        return False
    finally:
        pool.close()


def left_behind(kind):
    """The processes that are still there five seconds after their run was killed."""
    code = f"from pools import *; pool = {kind.__name__}(); pool.map(time.sleep, [0.1] * 30); "
    code += "print(flush=True); time.sleep(99)"
    options = {"cwd": sys.path[0], "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", code], **options) as run:
        run.stdout.readline()
        children = psutil.Process(run.pid).children()
        run.kill()
    time.sleep(5)
    alive = [each for each in children if each.is_running() and each.status() != "zombie"]
    for each in alive:
        each.kill()
    return len(alive)


if __name__ == "__main__":
    work(Table(1, {"s12": np.zeros(1)}), 0)
    for events in (100_000, 10_000_000):
        runs = [[timed(kind, events) for kind in (Ours, Loky)] for _ in range(REPEATS)]
        ours, loky = map(statistics.median, zip(*runs, strict=True))
        print(f"{JOBS} jobs on {events:,} events: ours {ours:.1f} s, loky {loky:.1f} s")
    for kind in (Ours, Loky):
        print(f"{kind.__name__}: survives a killed worker: {survives(kind)}; ", end="")
        print(f"processes left by a killed run: {left_behind(kind)}")

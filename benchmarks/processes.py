"""Timing whole processes."""

import compileall
import os
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

import psutil

HERE = Path(__file__).parent.resolve()
ZEMACH = [sys.executable, "-m", "zemach", "run", "--no-report"]


class Ended(NamedTuple):
    seconds: float
    memory: float  # the peak in MB, of the largest process
    output: str
    started: float
    #: Peaks in MB of the sum over the process and its workers: without mapped files, and with.
    held: float
    resident: float


def _watch(pid, peaks, stop):
    """Mapped files count as resident, though the system drops them when it needs the room."""
    while not stop.wait(0.05):
        with suppress(psutil.Error):
            parent = psutil.Process(pid)
            family = [each.memory_info() for each in (parent, *parent.children())]
            resident, mapped = sum(m.rss for m in family), sum(m.shared for m in family)
            peaks[:] = max(peaks[0], (resident - mapped) / 2**20), max(peaks[1], resident / 2**20)


def process(command, folder, core=None, watched=False):
    """`core` is the only one that it may use."""
    pinned = [] if core is None else ["taskset", "--cpu-list", str(core)]
    started = time.time()
    child = subprocess.Popen(
        [*pinned, *command], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    peaks, stop = [0, 0], Event()
    if watched:
        Thread(target=_watch, args=(child.pid, peaks, stop)).start()
    output = child.stdout.read()
    stop.set()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{output}\n{command} failed")
    return Ended(time.time() - started, usage.ru_maxrss / 1024, output, started, *peaks)


def apart(module, call):
    """For preparations: a child's peak memory starts from its parent's, which must stay small."""
    return process(
        [sys.executable, "-c", f"from pathlib import Path; from {module} import *; {call}"], HERE
    )


def compiled():
    """As pip leaves every package. A checkout under PYTHONDONTWRITEBYTECODE never would be."""
    compileall.compile_dir(Path(find_spec("zemach").origin).parent, quiet=1)

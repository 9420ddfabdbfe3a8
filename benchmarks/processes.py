"""Timing whole processes."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent.resolve()
ZEMACH = [sys.executable, "-m", "zemach", "run", "--no-report"]


class Ended(NamedTuple):
    seconds: float
    memory: float  # the peak in MB, of the largest process
    output: str
    started: float


def process(command, folder, core=None):
    """`core` is the only one that it may use."""
    pinned = [] if core is None else ["taskset", "--cpu-list", str(core)]
    started = time.time()
    child = subprocess.Popen(
        [*pinned, *command], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{output}\n{command} failed")
    return Ended(time.time() - started, usage.ru_maxrss / 1024, output, started)


def apart(module, call):
    """For preparations: a child's peak memory starts from its parent's, which must stay small."""
    process([sys.executable, "-c", f"from {module} import *; {call}"], HERE)

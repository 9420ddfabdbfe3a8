"""The number of cores that a run may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MOST = 16  # This spares a shared machine.
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    """Return the least of what the CPU affinity, the cgroups and the batch system allow."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # HTCondor gives a job's cores as OMP_NUM_THREADS. Elsewhere, users set that to 1 for BLAS.
    condor = ["OMP_NUM_THREADS"] if "_CONDOR_JOB_AD" in os.environ else []
    names = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "PYTHON_CPU_COUNT", *condor)
    granted = [int(text) for name in names if (text := os.environ.get(name, "")).isdecimal()]
    return min(allowed or 1, _MOST, *filter(None, granted), *_quotas())


def _quotas() -> Iterator[int]:
    """Yield the CPU quota of the process's cgroup, and of those above it, in whole cores.

    The libraries that do this read only a container's quota, and miss that of a user or a job.
    """
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        # Version 2 of cgroups names no controller, and has both numbers in one file.
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        for folder in (own := Path(group.lstrip("/")), *own.parents):
            with suppress(OSError, ValueError):  # There is no quota, or it is "max".
                texts = [(_CGROUPS / controllers / folder / name).read_text() for name in files]
                quota, period = map(int, " ".join(texts).split())
                if quota > 0:
                    yield math.ceil(quota / period)

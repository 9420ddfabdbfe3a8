"""The default number of workers."""

import os
from pathlib import Path

import pytest

from zemach.parallel import cores


@pytest.mark.parametrize(
    ("variables", "files", "expected"),
    [
        ({}, {}, 12),
        ({"SLURM_CPUS_PER_TASK": "2", "SLURM_CPUS_ON_NODE": "8"}, {}, 2),
        ({"SLURM_CPUS_ON_NODE": "3"}, {}, 3),
        ({"SLURM_CPUS_ON_NODE": "64"}, {}, 12),
        ({"_CONDOR_JOB_AD": "ad", "OMP_NUM_THREADS": "4"}, {}, 4),
        ({"OMP_NUM_THREADS": "1", "PYTHON_CPU_COUNT": "default"}, {}, 12),
        ({}, {"cpu.max": "50000 100000"}, 1),
        ({}, {"user/cpu.max": "250000 100000", "user/job/cpu.max": "max 100000"}, 3),
        ({}, {"other/cpu.max": "100000 100000"}, 12),
        ({}, {"cpu,cpuacct/cpu.cfs_quota_us": "400", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 4),
        ({}, {"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 12),
    ],
)
def test_a_run_takes_no_more_cores_than_it_was_granted(variables, files, expected, monkeypatch):
    for name, text in (files | {"own": "3:cpu,cpuacct:/container\n0::/user/job"}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    monkeypatch.setattr(cores, "_MEMBERSHIP", Path("own"))
    monkeypatch.setattr(cores, "_CGROUPS", Path())
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(12), raising=False)
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", variables)
        assert cores.cores() == expected

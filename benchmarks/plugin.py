"""Workload W2 with its two floating Breit-Wigners built in, and from a plugin.

python benchmarks/plugin.py
"""

import json
import statistics
import tempfile
from pathlib import Path

from processes import ZEMACH, apart, compiled, process

PLUGIN = """
import zemach

@zemach.lineshape
def tensor(s, m, q, q0, form, mass, width):
    return 1 / (mass**2 - s - 1j * mass * width * (q / q0) ** 5 * (mass / m) * form**2)

@zemach.lineshape
def scalar(s, m, q, q0, mass, width):
    return 1 / (mass**2 - s - 1j * mass * width * (q / q0) * (mass / m))
"""


def main():
    compiled()
    with tempfile.TemporaryDirectory() as scratch:
        apart("workloads", f"prepare('w2', Path({scratch!r}))")
        folder, own = Path(scratch), ["--plugin=own.py"]
        (folder / "own.py").write_text(PLUGIN)
        for term, function in (("D2460", "tensor"), ("D2300", "scalar")):
            path = f"--set=models.amplitude.terms.{term}"
            own += [f"{path}.lineshape=plugin", f"{path}.function={function}"]
        ratios = []
        for repeat in range(3):
            runs = [([], f"built_in{repeat}"), (own, f"own{repeat}")]
            first, second = (
                process([*ZEMACH, "workload.json", f"--out={out}", *more], folder).seconds
                for more, out in runs
            )
            ratios.append(second / first)
        fits = [json.loads((folder / o / "results.json").read_text())["fits"] for _, o in runs]
        assert abs(fits[0]["nominal"]["nll"] - fits[1]["nominal"]["nll"]) < 1e-3
    print(f"With the plugin the whole process takes {statistics.median(ratios):.2f} times as long.")


if __name__ == "__main__":
    main()

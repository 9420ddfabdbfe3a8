"""A CLs limit from toys, in zemach and in RooStats, on the same cores.

python benchmarks/limit.py [--toys 2000] [--python PYTHON_WITH_ROOT]

RooStats tests the values that zemach has chosen, with as many toys at each, and they are divided
among one process for each core. Without --python, ROOT is installed as `compare.py` does it.
"""

import argparse
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from compare import CORES, installed
from processes import HERE, ZEMACH, compiled, process

LEVEL = 0.95
#: A peak on an exponential background of 200 events, with an efficiency that is known to 10%.
ANALYSIS = """
zemach: 1
parameters: {produced: {start: 5, min: 0}, efficiency: {constraint: 1 +- 0.1}}
samples: {data: {file: data.csv}}
models:
  peak: {type: gaussian, of: m, mean: 5.37, sigma: 0.025}
  tail: {type: exponential, of: m, slope: {start: -2}}
fits:
  search:
    data: data
    ranges: {m: [5, 5.8]}
    components:
      signal: {model: peak, yield: produced * efficiency}
      background: {model: tail, yield: {start: 200, min: 0}}
limits:
  limit: {fit: search, of: produced, level: %s, toys: %d}
"""


def masses():
    rng = np.random.default_rng(3)
    return np.append(5 - np.log1p(rng.random(200) * np.expm1(-1.6)) / 2, rng.normal(5.37, 0.025, 4))


def crossing(values, cls):
    return float(np.interp(np.log(1 - LEVEL), np.log(np.maximum(cls, 1e-9))[::-1], values[::-1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toys", type=int, default=2000)
    parser.add_argument("--python")
    parser.add_argument("--environments", type=Path, default=HERE / ".environments")
    arguments = parser.parse_args()
    python = arguments.python or installed("RooFit", arguments.environments / "RooFit")
    compiled()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.savetxt(folder / "data.csv", masses(), header="m", comments="")
        (folder / "analysis.yaml").write_text(ANALYSIS % (LEVEL, arguments.toys))
        ours = process([*ZEMACH, "analysis.yaml", f"--workers={len(CORES)}"], folder).seconds
        results = json.loads((folder / "results/results.json").read_text())
        values = results["limits"]["limit"]["curve"]["values"]

        def theirs(index):
            own = map(str, values[index :: len(CORES)])
            command = [python, HERE / "peers/roostats_limit.py", str(arguments.toys), *own]
            return process(command, folder, CORES[index])

        with ThreadPoolExecutor(len(CORES)) as pool:
            ended = list(pool.map(theirs, range(len(CORES))))
    points = sorted(p for each in ended for p in json.loads(each.output.splitlines()[-1]))
    x, observed, expected = np.array(points).T
    slowest = max(each.seconds for each in ended)
    print(f"{len(values)} tested values, {arguments.toys:,} toys at each, {len(CORES)} cores")
    found = {
        "zemach": (
            ours,
            *(results["values"][f"limit.{k}"]["value"] for k in ("upper", "expected")),
        ),
        "RooStats": (slowest, crossing(x, observed), crossing(x, expected)),
    }
    for name, (seconds, upper, median) in found.items():
        print(f"{name:<9} {seconds:6.1f} s   observed {upper:.2f}   expected {median:.2f}")
    print(f"RooStats takes {slowest / ours:.1f} times as long.")
    if not np.allclose(*(each[1:] for each in found.values()), rtol=0.08):
        raise SystemExit("The limits differ by more than the toys explain.")


if __name__ == "__main__":
    main()

"""One large fit on one core, on all cores and on a GPU.

python benchmarks/one_fit.py [dalitz spin mass] [--device cuda]

It fails unless all cores give the very results of one core, and a GPU the same within 0.001σ. It
takes about 12 minutes on two cores, and needs 10 GB of memory.
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from compare import CORES, duration
from processes import HERE, ZEMACH, apart, compiled, process

#: Each workload's title, the call that prepares it, and how often it is repeated.
WORKLOADS = {
    "dalitz": ("a Dalitz fit of 3,000,000 events, with 30 terms", "large(FOLDER, 3_000_000)", 3),
    "spin": ("1,000,000 events, with 4 helicities and 100 terms", "baryon(FOLDER)", 1),
    "mass": ("a mass fit of 3,000,000 events", "million(FOLDER, 3_000_000)", 5),
}


def measured(folder, settings, repeats):
    """Gives for each setting the times of the warm fit and of the whole run, and the results."""
    rows = [{"warm": [], "whole": []} for _ in settings]
    for _ in range(repeats):  # in turn, so that a busy spell hits all alike
        for row, (workers, device) in zip(rows, settings, strict=True):
            warm = process([sys.executable, HERE / "warm.py", str(workers), device], folder)
            row["warm"].append(json.loads(warm.output.splitlines()[-1]))
            shutil.rmtree(folder / "out", ignore_errors=True)
            options = "--out=out", f"--workers={workers}", f"--device={device}"
            row["whole"].append(process([*ZEMACH, "workload.json", *options], folder).seconds)
            row["values"] = json.loads((folder / "out/results.json").read_text())["values"]
    return [row | {k: statistics.median(row[k]) for k in ("warm", "whole")} for row in rows]


def agree(one, other, device):
    if device == "cpu":
        return one == other
    errors = {name: each["stat"] for name, each in one.items() if each.get("stat", 0) > 1e-7}
    return all(abs(one[n]["value"] - other[n]["value"]) < 1e-3 * e for n, e in errors.items())


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--device", help="also measure on this device")
    options = parser.parse_args()
    compiled()
    settings = [
        (1, "cpu"),
        (len(CORES), "cpu"),
        *[(len(CORES), options.device)] * bool(options.device),
    ]
    print(f"| fit | cores | device | warm fit | whole run |\n{'|---' * 5}|")
    for title, call, repeats in map(WORKLOADS.__getitem__, options.workloads):
        with tempfile.TemporaryDirectory() as scratch:
            apart("analyses", call.replace("FOLDER", f"Path({scratch!r})"))
            rows = measured(Path(scratch), settings, repeats)
        for row, (workers, device) in zip(rows, settings, strict=True):
            times = [
                duration(row[key]) + f" ({rows[0][key] / row[key]:.2f}×)" * (row is not rows[0])
                for key in ("warm", "whole")
            ]
            print(f"| {title} | {workers} | {device} | {' | '.join(times)} |", flush=True)
            if not agree(rows[0]["values"], row["values"], device):
                sys.exit("These results differ from those on one core.")


if __name__ == "__main__":
    main()

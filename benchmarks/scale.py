"""A large fit at two sizes, and a wide ntuple.

python benchmarks/scale.py [fit] [ntuple]

It needs Linux, and 5 GB in the temporary folder. The whole takes about two minutes on two cores.
"""

import json
import sys
import tempfile
from pathlib import Path

from processes import ZEMACH, apart, compiled, process

DATA, SIMULATION = 1_000_000, 10_000_000
COLUMNS, USED, ROWS = 500, 5, 1_000_000


def fit(folder):
    apart("large", f"prepare_fit(Path({str(folder)!r}), {DATA}, {SIMULATION})")
    print("| data | simulation | time | memory held | with mapped files |\n" + "|---" * 5 + "|")
    for data, simulation in (("tenth", "tenth"), ("tenth", "whole"), ("whole", "whole")):
        files = [f"--set=samples.data.file=data_{data}.parquet"]
        files += [f"--set=samples.simulation.file=simulation_{simulation}.parquet"]
        out = folder / f"{data}_{simulation}"
        ended = process([*ZEMACH, "large.json", f"--out={out}", *files], folder, watched=True)
        results = json.loads((out / "results.json").read_text())
        counts = [results["samples"][name]["events"] for name in ("data", "simulation")]
        print(
            f"| {counts[0]:,} | {counts[1]:,} | {ended.seconds:.1f} s | {ended.held:,.0f} MB "
            f"| {ended.resident:,.0f} MB |",
            flush=True,
        )
    print(apart("large", f"check_fit(Path({str(folder)!r}), {out.name!r})").output)


def ntuple(folder):
    apart("large", f"prepare_ntuples(Path({str(folder)!r}), {COLUMNS}, {USED}, {ROWS})")
    print("| columns in the file | size | time | peak memory |\n" + "|---" * 4 + "|")
    for count in (USED, COLUMNS):
        size = (folder / f"{count}.root").stat().st_size / 1e6
        runs = [
            process([*ZEMACH, f"{count}.json", f"--out=out{count}_{i}"], folder) for i in range(3)
        ]
        _, ended, _ = sorted(runs)
        print(f"| {count} | {size:,.0f} MB | {ended.seconds:.2f} s | {ended.memory:.0f} MB |")


if __name__ == "__main__":
    compiled()
    for name in sys.argv[1:] or ["fit", "ntuple"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"fit": fit, "ntuple": ntuple}[name](Path(scratch))

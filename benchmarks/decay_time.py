"""The workload W6 for zemach and for RooFit, in one run.

python benchmarks/decay_time.py [--data EVENTS.parquet] [--python ENVIRONMENT/bin/python]

Without --data, zemach generates the 100,000 events. RooFit gets an environment under
--environments, once, unless --python names one that has ROOT and pyarrow. Both use one core.
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from compare import CORES, asked, disagreement, duration, installed
from processes import HERE, ZEMACH, apart, compiled, process

EVENTS, WARM_FITS = 100_000, 9
TRUTH = {
    "kk": {
        "delta_m": 17.765,
        "lambda": {"magnitude": 0.8, "phase": 0.6},
        "production_asymmetry": 0.03,
    },
    "acceptance": {"coefficients": [0.25, 0.4, 0.65, 0.85, 0.97, 1, 0.97, 0.9, 0.85]},
}


def prepare(path, count=EVENTS):
    """Writes events of the workload's model, with log-normal errors and 45% and 70% tagged."""
    # These imports stay out of the driver, as a child's peak memory starts from its parent's.
    import numpy as np
    import pyarrow as pa
    from pyarrow import parquet

    import zemach
    from zemach.config.loading import read_document

    rng = np.random.default_rng(6)
    columns = {"t_err": np.clip(rng.lognormal(np.log(0.035), 0.3, count), 0.01, 0.1)}
    for name, share in (("os", 0.45), ("ss", 0.7)):
        columns[f"tag_{name}"] = 1.0 * (rng.random(count) < share)
        columns[f"eta_{name}"] = np.where(columns[f"tag_{name}"], 0.5 * rng.beta(5, 2, count), 0.5)
    models = read_document(HERE / "w6.yaml").data["models"]
    models = {name: keys | TRUTH.get(name, {}) for name, keys in models.items()}
    model = zemach.Model(
        models.pop("kk"), models=models, samples={"given": columns}, ranges={"t": [0.3, 12]}
    )
    events = model.generate(count, conditions="given", efficiency="acceptance")
    parquet.write_table(pa.table(events), path)


def warm_fit():
    """Prints zemach's warm fit of the workload in the working folder."""
    import ours

    from zemach.api import commands
    from zemach.config.loading import read_document

    with commands.open_workers(1, None):
        _, found = ours.warm_fit(ours.prepared(read_document(Path("w6.yaml"))), WARM_FITS)
    print(json.dumps(found))


def measured(data, python, repeats):
    """Gives zemach's figures and RooFit's."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, core = Path(scratch), CORES[0]
        shutil.copy(HERE / "w6.yaml", folder)
        if data:
            shutil.copy(data, folder / "w6.parquet")
        else:
            apart("decay_time", f"prepare({str(folder / 'w6.parquet')!r})")
        ours = asked([sys.executable, HERE / "decay_time.py", "--warm-fit"], folder, core)
        colds = [
            process([*ZEMACH, "w6.yaml", f"--out=cold{i}"], folder, core) for i in range(repeats)
        ]
        ours["cold"] = statistics.median(each.seconds for each in colds)
        ours["memory"] = max(each.memory for each in colds)
        return ours, asked([python, HERE / "peers/w6_roofit.py", "w6.parquet"], folder, core)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="a Parquet file with the events")
    parser.add_argument("--environments", type=Path, default=HERE / ".environments")
    parser.add_argument("--python", type=Path, help="of an environment that has ROOT")
    parser.add_argument("--repeats", type=int, default=3, help="of zemach's whole run")
    parser.add_argument("--warm-fit", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.warm_fit:
        return warm_fit()
    compiled()
    python = options.python or installed("RooFit", options.environments.resolve() / "RooFit")
    if not python:
        sys.exit(1)
    ours, theirs = measured(options.data, python.absolute(), options.repeats)
    # Minuit's numerical Hessian is 3% off for the last coefficients of the spline.
    if cause := disagreement(theirs, ours, errors=0.05):
        sys.exit(f"RooFit does not reach the same minimum: {cause}.")
    print(f"\n| W6 | warm fit | whole run | peak memory |\n{'|---' * 4}|")
    times = " | ".join(duration(ours[key]) for key in ("warm", "cold"))
    print(f"| zemach | {times} | {ours['memory']:.0f} MB |")
    times = " | ".join(
        f"{duration(theirs[k])} ({theirs[k] / ours[k]:.1f}×)" for k in ("warm", "cold")
    )
    print(f"| RooFit, ROOT {theirs['version']} | {times} | {theirs['memory']:.0f} MB |")
    print(f"\nThe NLL is {ours['nll']:.4f}, and RooFit's is {theirs['nll']:.4f}.")


if __name__ == "__main__":
    main()

"""The workloads W4 and W5 for zemach and for tf-pwa, in one run.

python benchmarks/spin.py [w4a w4b w5a w5b] [--python ENVIRONMENT/bin/python] [--whole]

tf-pwa gets an environment under --environments, once, unless --python names one that has it. Both
programs get all the cores that this process may use. tf-pwa's fit of W4a is run to its end. Its
other fits are scaled from the time of one evaluation, unless --whole is given.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from compare import CORES, asked, disagreement, duration, installed
from processes import HERE, ZEMACH, apart, compiled, process

WORKLOADS = ["w4a", "w4b", "w5a", "w5b"]
SHORT = ["w4a"]  # tf-pwa's fits that are always run to the end
TOLERANCE = 0.01  # of the NLL
WARM_FITS = 5


def warm_fit():
    """Prints zemach's warm fit of the workload in the working folder."""
    # These imports stay out of the driver, as a child's peak memory starts from its parent's.
    import ours

    from zemach.api import commands
    from zemach.config.loading import read_document

    with commands.open_workers(1, None):
        problem = ours.prepared(read_document(Path("workload.json")))
        status, found = ours.warm_fit(problem, WARM_FITS)
        box = status.minimisation.coordinates
        found |= {
            "start": problem.likelihood(box.point(box.inward(problem.start()))).value,
            "parameters": {n.split("amplitude.", 1)[1]: x for n, x in found["parameters"].items()},
            "root": status.root.tolist(),
        }
    print(json.dumps(found))


def measured(workload, python, repeats, whole):
    """Gives zemach's figures and tf-pwa's."""
    with tempfile.TemporaryDirectory() as scratch:
        apart("spin_workloads", f"prepare({workload!r}, Path({scratch!r}))")
        ours = asked([sys.executable, HERE / "spin.py", "--warm-fit"], folder := Path(scratch))
        colds = [
            process([*ZEMACH, "workload.json", f"--out=cold{repeat}"], folder)
            for repeat in range(repeats)
        ]
        ours["cold"] = statistics.median(each.seconds for each in colds)
        ours["memory"] = max(each.memory for each in colds)
        values = {name: value for name, (value, _) in ours["parameters"].items()}
        (folder / "minimum.json").write_text(json.dumps(values))
        theirs = asked([python, HERE / "peers/tfpwa_cascade.py", *["whole"] * whole], folder)
    # Its cold time so far ends with the first evaluation, which the warm fit counts again.
    theirs["cold"] += theirs["warm"] - theirs["evaluation"]
    return ours, theirs


def differences(ours, theirs):
    """In the NLL at the start and at zemach's minimum, and what a Newton step from there gains."""
    slopes = [theirs["gradient"][name] for name in ours["parameters"]]
    columns = zip(*ours["root"], strict=True)
    gain = sum(sum(a * b for a, b in zip(slopes, c, strict=True)) ** 2 for c in columns) / 2
    return abs(theirs["start"] - ours["start"]), abs(theirs["minimum"] - ours["nll"]), gain


def fault(ours, theirs):
    if theirs["gradient"].keys() != ours["parameters"].keys():
        return "it has other free parameters"
    if not all(each <= TOLERANCE for each in differences(ours, theirs)):
        return f"its NLL differs by more than {TOLERANCE}"
    return None if theirs.get("scaled") else disagreement(theirs, ours)


def table(rows):
    print(
        f"\n| cores: {len(CORES)} | free | program | warm fit | whole run "
        f"| peak memory |\n{'|---' * 6}|"
    )
    for workload, (ours, theirs) in rows.items():
        times = " | ".join(duration(ours[key]) for key in ("warm", "cold"))
        print(
            f"| {workload.upper()} | {len(ours['parameters'])} | zemach | {times} "
            f"| {ours['memory']:.0f} MB |"
        )
        mark = ", scaled" * theirs.get("scaled", False)
        times = " | ".join(
            f"{duration(theirs[key])}{mark} ({theirs[key] / ours[key]:,.0f}×)"
            for key in ("warm", "cold")
        )
        print(f"| | {len(theirs['gradient'])} | tf-pwa | {times} | {theirs['memory']:.0f} MB |")
    print(
        "\nA scaled fit is the time of one NLL with its gradient at the full sizes, times the "
        "evaluations that tf-pwa's fit and covariance need with all the data and only as many "
        "simulated events. A scaled whole run adds the measured set-up.\n"
    )
    for workload, (ours, theirs) in rows.items():
        start, minimum, gain = differences(ours, theirs)
        print(
            f"- {workload.upper()}: tf-pwa needs {theirs['evaluations']} evaluations of "
            f"{duration(theirs['evaluation'])}. Its NLL differs by {start:.1g} at the start and by "
            f"{minimum:.1g} at zemach's minimum of {ours['nll']:.3f}, with {gain:.1g} left to gain."
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", default=WORKLOADS)
    parser.add_argument("--environments", type=Path, default=HERE / ".environments")
    parser.add_argument("--python", type=Path, help="of an environment that has tf-pwa")
    parser.add_argument("--repeats", type=int, default=3, help="of zemach's whole run")
    parser.add_argument("--whole", action="store_true", help="run all of tf-pwa's fits to the end")
    parser.add_argument("--warm-fit", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.warm_fit:
        return warm_fit()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    compiled()
    python = options.python or installed("tf-pwa", options.environments.resolve() / "tf-pwa")
    if not python:
        sys.exit(1)
    rows = {
        each: measured(each, python.absolute(), options.repeats, options.whole or each in SHORT)
        for each in options.workloads
    }
    table(rows)
    causes = {workload: fault(*row) for workload, row in rows.items()}
    sys.exit("\n".join(f"tf-pwa disagrees on {w}: {c}." for w, c in causes.items() if c) or None)


if __name__ == "__main__":
    main()

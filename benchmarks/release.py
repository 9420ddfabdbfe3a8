"""This version against the first release: what a user waits for, and whether the results agree.

python benchmarks/release.py [WORKLOAD ...]

The release is taken from the git history. Both versions run in this Python, on the same cores, one
after the other. The whole takes about 20 minutes on two cores, and needs Linux and 5 GB in the
temporary folder.
"""

import compileall
import json
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from processes import HERE, apart, process

RELEASE = "7be2199"
KKK = HERE.parents[1] / "shared/speed/b-to-kkk.yaml"
EXAMPLES = HERE.parent / "src/zemach/examples"
QUIET = "--no-report"


class Versions:
    """Runs commands in a workload's folder, with the release and with this version."""

    def __init__(self, sources, folder):
        self.sources, self.folder, self.worst = sources, folder, []

    def _python(self, source, *arguments, **options):
        command = ["env", f"PYTHONPATH={source}", sys.executable, *map(str, arguments)]
        return process(command, self.folder, **options)

    def _run(self, source, file, *options):
        out, own = self.folder / "out", [f"--plugin={p}" for p in self.folder.glob("*.py")]
        shutil.rmtree(out, ignore_errors=True)
        arguments = "-m", "zemach", "run", file, f"--out={out}", *own, *options
        return self._python(source, *arguments, watched=True), json.loads(
            (out / "results.json").read_text()
        )

    def whole(self, label, target, *options, file="workload.json", repeats=1, same_events=True):
        """The time and the memory of whole runs into empty folders."""
        runs = [[self._run(s, file, *options) for s in self.sources] for _ in range(repeats)]
        times = [statistics.median(pair[side][0].seconds for pair in runs) for side in (0, 1)]
        (before, old), (after, new) = runs[0]
        memory = f"{before.held:,.0f} → {after.held:,.0f} MB"
        row(label, times, target, memory, differences(old, new) if same_events else "")

    def warm(self, label, target):
        ends = [self._python(source, HERE / "warm.py") for source in self.sources]
        row(label, [json.loads(each.output.splitlines()[-1]) for each in ends], target)

    def reading(self, label, target, *arguments):
        runs = [
            [float(self._python(s, HERE / "reading.py", *arguments).output) for s in self.sources]
            for _ in range(3)
        ]
        row(label, list(map(statistics.median, zip(*runs, strict=True))), target)

    def toy(self, label, target, count):
        """What one more toy adds to a whole run on one core, the set-up of the study included."""

        def seconds(source, *toys):
            return self._run(source, "workload.json", QUIET, "--workers=1", *toys)[0].seconds

        study = f"--set=toys={{study: {{fit: nominal, count: {count}}}}}"
        row(label, [(seconds(s, study) - seconds(s)) / count for s in self.sources], target)


def differences(old, new):
    """The largest shift of a value in its error, of an error in %, and of an NLL difference.

    Results of toy studies are left out, as the two versions draw different toys.
    """
    shifts, ratios = [0], [0]
    for name, ours in new["values"].items():
        theirs = old["values"].get(name, {})
        # An interference that vanishes by symmetry has only rounding for its value and its error.
        vanishes = name.endswith("interference") and theirs.get("stat", 0) < 1e-7
        toys = name.split(".")[0] in new["toys"]
        if theirs.get("stat") and ours.get("stat") and not (vanishes or toys):
            offset = ours["value"] - theirs["value"]
            offset = math.remainder(offset, 2 * math.pi) if name.endswith("phase") else offset
            shifts.append(abs(offset) / theirs["stat"])
            ratios.append(abs(ours["stat"] / theirs["stat"] - 1))
    changes = [
        name for name in new["values"] if name.endswith("delta_nll") and name in old["values"]
    ]
    nll = [abs(new["values"][name]["value"] - old["values"][name]["value"]) for name in changes]
    return f"{max(shifts):.3f}σ, {max(ratios):.1%}" + (f", {max(nll):.3f}" if nll else "")


def row(label, times, target, memory="", moved=""):
    shown = [f"{t:.3g} s" if t >= 1 else f"{1000 * t:.3g} ms" for t in times]
    cells = (
        label,
        *shown,
        f"{times[0] / times[1]:.1f}×",
        f"{target}×" if target else "",
        memory,
        moved,
    )
    print(f"| {' | '.join(cells)} |", flush=True)


def prepare(versions, call):
    apart("analyses", call.replace("FOLDER", f"Path({str(versions.folder)!r})"))


def kkk(versions):
    if not KKK.exists():
        print(f"{KKK.name} and its data are not here, so it is left out.", file=sys.stderr)
        return
    versions.whole("B⁺ → K⁻K⁺K⁺, the whole run", 10, file=KKK)
    versions.whole("its fits alone", 5, QUIET, "--only=fits", file=KKK)


def example(name, title, versions):
    versions.whole(f"the {title} example, whole", 3, file=EXAMPLES / f"{name}.yaml")


def million(versions):
    prepare(versions, "million(FOLDER)")
    versions.warm("a million masses: warm fit", 30)
    versions.whole("a million masses: whole run", 4, QUIET)


def small(versions):
    for events, target, count in ((1000, 8, 5000), (100_000, 3, 300)):
        prepare(versions, f"small(FOLDER, {events})")
        versions.toy(f"a toy of {events:,} masses", target, count)


def peer_workload(name, versions):
    prepare(versions, f"peer_workload(FOLDER, {name!r})")
    versions.whole(f"{name.upper()}: whole run", 1, QUIET, repeats=5)
    versions.warm(f"{name.upper()}: warm fit", 4 if name == "w3" else None)
    versions.toy(
        f"{name.upper()}: a toy", None if name == "w2" else 3, 1000 if name == "w3" else 400
    )


def phi(versions):
    prepare(versions, "phi(FOLDER)")
    versions.toy("a toy of 50,000 events with a φ(1020)", 3, 100)


def plugin(versions):
    prepare(versions, "plugin(FOLDER)")
    versions.warm("a plugin shape of five parameters: warm fit", 20)
    versions.whole("the plugin shape: whole run", None, QUIET)


def large(versions):
    prepare(versions, "large(FOLDER)")
    versions.whole("a million events on ten million simulated, 30 terms", 2.5, QUIET)


def text(versions):
    prepare(versions, "texts(FOLDER)")
    five = [f"c{index}" for index in range(5)]
    versions.reading("a million rows of a CSV: 5 of 5 columns", 8, "narrow.csv", *five)
    versions.reading("the same with 17 digits", 8, "digits.csv", *five)
    versions.reading("5 of 30 columns", 8, "wide.csv", *five)
    versions.reading("5 of 5, with semicolons and decimal commas", None, "semicolons.csv", *five)
    versions.reading("5 of 5, with spaces", None, "spaces.txt", *five)


def growth(versions):
    for count in (6, 21, 60):
        prepare(versions, f"terms(FOLDER, {count})")
        versions.whole(f"generating and fitting {count} terms", None, QUIET, same_events=False)
    for across, along in ((10, 5), (25, 20), (50, 50)):
        prepare(versions, f"bins(FOLDER, {across}, {along})")
        versions.whole(f"a fit with a map of {across * along:,} bins", None, QUIET)


WORKLOADS = {
    "kkk": kkk,
    "besiii": partial(example, "besiii", "BESIII"),
    "babar": partial(example, "babar", "BaBar"),
    "million": million,
    "small": small,
    **{name: partial(peer_workload, name) for name in ("w1", "w2", "w3")},
    "phi": phi,
    "plugin": plugin,
    "large": large,
    "growth": growth,
    "text": text,
}


def main():
    chosen = [WORKLOADS[name] for name in sys.argv[1:] or WORKLOADS]
    with tempfile.TemporaryDirectory() as released:
        archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=HERE.parent)
        subprocess.run(["tar", "-x", "-C", released], input=archive, check=True)
        sources = Path(released) / "src", HERE.parent / "src"
        for source in sources:  # As pip leaves every package.
            compileall.compile_dir(source, quiet=1)
        header = "workload", "release", "this version", "faster by", "target", "memory", "moved by"
        print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
        for workload in chosen:
            with tempfile.TemporaryDirectory() as scratch:
                workload(Versions(sources, Path(scratch)))


if __name__ == "__main__":
    main()

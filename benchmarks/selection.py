"""The time and memory that the three selections take for a file of whole events, on one core.

python benchmarks/selection.py      # needs the extra `simulation`, to make the files
"""

import argparse
import json
import tempfile

import awkward as ak
import numpy as np
import uproot
from processes import ZEMACH, apart, process

import zemach
from zemach import examples
from zemach.config.loading import read_document

#: The events, every one of them with a signal decay, and the sample that selects them.
SELECTIONS = {
    "besiii-selection": ("signal", "simulated_doubles"),
    "babar-selection": ("signal", "simulated"),
    "belle2-selection": ("longitudinal", "from_l"),
}
MADE = 5000


def prepare(name, folder, sizes):
    """Files that repeat a few thousand simulated events, which the detector then smears anew."""
    events = SELECTIONS[name][0]
    analysis = read_document(examples.write(name, folder)).data
    patch = {f"events.{events}.simulate.events": MADE}
    counted = {"events": events, "candidates": "pion"}
    zemach.run(
        analysis,
        folder / "made",
        patch=patch | {"samples.x": counted},
        only="samples.x",
        report=False,
    )
    blocks = []
    for path in sorted((folder / "made/.cache/events").rglob("*.npz")):
        own = dict(np.load(path))
        counts = np.bincount(event := own.pop("event"))
        own["mother"] = np.where(
            own["mother"] < 0, -1, own["mother"] - (np.cumsum(counts) - counts)[event]
        )
        blocks.append(ak.unflatten(ak.zip(own), counts))
    particles = ak.concatenate(blocks)
    for size in sizes:
        with uproot.recreate(folder / f"{size}.root") as file:
            tree = file.mktree("events", {"particle": particles.type.content})
            for _ in range(size // MADE):
                tree.extend({"particle": particles})
        analysis["events"][events]["file"] = f"{size}.root"
        (folder / f"{size}.json").write_text(json.dumps(analysis))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    sizes = [parser.parse_args().events // 4, parser.parse_args().events]
    print("| selection | " + " | ".join(f"{n:,} events | peak memory" for n in sizes) + " |")
    print("|---" * 5 + "|")
    for name, (_, sample) in SELECTIONS.items():
        with tempfile.TemporaryDirectory() as scratch:
            apart("selection", f"prepare({name!r}, Path({scratch!r}), {sizes})")
            run = [*ZEMACH, "--workers=1"]
            cells = [
                process([*run, f"{n}.json", f"--only=samples.{sample}", f"--out={n}"], scratch)[:2]
                for n in sizes
            ]
        print(f"| {name} | " + " | ".join(f"{t:.0f} s | {mb:.0f} MB" for t, mb in cells) + " |")


if __name__ == "__main__":
    main()

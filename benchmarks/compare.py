"""W1 to W3 and a mass fit of a million events, for zemach and for every peer that installs.

python benchmarks/compare.py [w1 w2 w3 million] [--peers laddu RooFit]

Each peer gets an environment of its own under --environments, once. RooFit needs micromamba, mamba
or conda. The whole takes about 25 minutes on two cores.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from processes import HERE, ZEMACH, apart, compiled, process

BY_HAND, JAX = "JAX", ["jax==0.10.2", "iminuit==2.33.0"]
#: Each peer's packages, and its script for each workload.
PEERS = {
    "laddu": (["laddu==0.28.1"], dict.fromkeys(("w1", "w2"), "laddu_dalitz")),
    "tensorwaves": (
        ["tensorwaves==0.4.17", "sympy==1.14.0", *JAX],
        dict.fromkeys(("w1", "w2"), "tensorwaves_dalitz"),
    ),
    "tf-pwa": (
        ["TFPWA==0.2.2", "tensorflow-cpu", "setuptools"],
        dict.fromkeys(("w1", "w2"), "tfpwa_dalitz"),
    ),
    "RooFit": (
        ["root_base=6.40", "numpy", "pyarrow"],
        {"w3": "roofit_w3", "million": "roofit_masses"},
    ),
    "zfit": (["zfit==0.28.0", "setuptools"], {"w3": "zfit_w3", "million": "zfit_masses"}),
    BY_HAND: (JAX, {"w1": "jax_w1", "w2": "jax_w2"}),
}
TOYS = 1000
QUICK = 15  # seconds: a whole run that takes less is repeated
CORES = sorted(os.sched_getaffinity(0))


def installed(peer, folder):
    """Its Python, or None if it does not install."""
    python, packages, done = folder / "bin/python", PEERS[peer][0], folder / "installed"
    steps = [[sys.executable, "-m", "venv", folder], [python, "-m", "pip", "install", *packages]]
    if peer == "RooFit":
        conda = next(filter(shutil.which, ("micromamba", "mamba")), "conda")
        steps = [[conda, "create", "--yes", "--prefix", folder, "-c", "conda-forge", *packages]]
    try:
        for step in [] if done.exists() else steps:
            subprocess.run(step, check=True, stdout=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"{peer} does not install, and is left out: {error}")
        return None
    done.touch()
    return python


def asked(command, folder, core=None):
    """A peer's cold time ends with its first fit, so it does not pay for shutting down."""
    ended = process(command, folder, core)
    found = json.loads(next(s for s in ended.output.splitlines()[::-1] if s.startswith('{"')))
    return found | {"cold": found.get("finished", 0) - ended.started}


def fits(commands, folder, repeats):
    rows = {"zemach": asked([sys.executable, HERE / "ours.py"], folder)}
    rows |= {peer: asked([*command, "warm"], folder) for peer, command in commands.items()}
    colds = {"zemach": [], **{peer: [rows[peer]["cold"]] for peer in commands}}
    for repeat in range(repeats):  # in turn, so that a busy spell hits all alike
        ended = process([*ZEMACH, "workload.json", f"--out=cold{repeat}"], folder)
        colds["zemach"].append(ended.seconds)
        rows["zemach"]["memory"] = ended.memory
        for peer, command in commands.items():
            if colds[peer][0] < QUICK and len(colds[peer]) < repeats:
                colds[peer].append(asked(command, folder)["cold"])
    return {name: row | {"cold": statistics.median(colds[name])} for name, row in rows.items()}


def our_toys(row, folder):
    toys = json.dumps({"all": {"fit": "nominal", "count": TOYS}})
    command = [*ZEMACH, "workload.json", "--out=toys", f"--set=toys={toys}"]
    whole = process([*command, f"--workers={len(CORES)}"], folder).seconds
    if failed := json.loads((folder / "toys/results.json").read_text())["toys"]["all"]["failed"]:
        print(f"{failed} of zemach's toys failed.")
    return {"toys": whole, "toy": (whole - row["cold"]) * len(CORES) / TOYS}


def their_toys(row, command, folder, count):
    """One process on each core, as toys are run. Each one's first toy may compile, and so counts
    as part of its start."""
    command = [*command, "toys", str(1 + -(-count // len(CORES)))]
    with ThreadPoolExecutor(len(CORES)) as pool:
        times = [each["toys"] for each in pool.map(lambda c: asked(command, folder, c), CORES)]
    toy = statistics.mean(seconds for each in times for seconds in each[1:])
    return {"toy": toy, "toys": row["cold"] + times[0][0] + (TOYS / len(CORES) - 1) * toy}


def disagreement(row, ours, errors=0.03):
    if abs(row["nll"] - ours["nll"]) > 0.01:
        return f"its NLL is {row['nll']:.3f}, not {ours['nll']:.3f}"
    for name, (value, error) in ours["parameters"].items():
        own = row["parameters"].get(name) or row["parameters"]["_".join(name.split(".")[1:])]
        if abs(own[0] - value) > 0.1 * error or abs(own[1] / error - 1) > errors:
            return f"it has {name} = {own[0]:.6g} ± {own[1]:.3g}, not {value:.6g} ± {error:.3g}"
    return None


def duration(seconds):
    for unit, size, least in (("h", 3600, 7200), ("min", 60, 300), ("s", 1, 1), ("ms", 1e-3, 0)):
        if seconds >= least:
            return f"{seconds / size:.3g} {unit}"


def table(workload, rows):
    ours = rows["zemach"]
    print(
        f"\n| {workload.upper()} | warm fit | whole run | one toy, one core "
        f"| {TOYS:,} toys, {len(CORES)} cores | peak memory |\n{'|---' * 6}|"
    )
    for name, row in rows.items():
        cells = []
        for key in ("warm", "cold", "toy", "toys"):
            ratio = row.get(key, 0) / ours.get(key, 1)
            times = f" ({ratio:,.{int(ratio < 10)}f}×)" * (row is not ours)
            cells.append(duration(row[key]) + times if ratio else "")
        label = name + " by hand" * (name == BY_HAND)
        print(f"| {label} | {' | '.join(cells)} | {row['memory']:.0f} MB |")
    floor = (
        f" Reading the cached terms once: {duration(ours['floor'])}." if workload == "w1" else ""
    )
    print(
        f"\nzemach's NLL with its gradient: {duration(ours['gradient'])}; with its Hessian too: "
        f"{duration(ours['hessian'])}.{floor}",
        flush=True,
    )


def compared(workload, pythons, repeats, toys):
    """Prints its table, and gives the peers that do not reach zemach's minimum."""
    commands = {
        peer: [python, HERE / f"peers/{PEERS[peer][1][workload]}.py"]
        for peer, python in pythons.items()
        if python and workload in PEERS[peer][1]
    }
    with tempfile.TemporaryDirectory() as scratch:
        apart("analyses", f"peer_workload(Path({scratch!r}), {workload!r})")
        rows = fits(commands, folder := Path(scratch), repeats)
        if workload != "million":
            rows["zemach"] |= our_toys(rows["zemach"], folder)
            others = commands.keys() - {BY_HAND}
            fastest = min(others, key=lambda peer: rows[peer]["warm"], default=None)
            for peer in commands.keys() & {fastest, BY_HAND}:
                rows[peer] |= their_toys(rows[peer], commands[peer], folder, toys)
    table(workload, rows)
    causes = {peer: disagreement(rows[peer], rows["zemach"]) for peer in commands}
    return [f"{peer} disagrees on {workload}: {cause}." for peer, cause in causes.items() if cause]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", default=["w1", "w2", "w3", "million"])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--environments", type=Path, default=HERE / ".environments")
    parser.add_argument("--repeats", type=int, default=5, help="of each quick whole run")
    parser.add_argument("--toys", type=int, default=20, help="that a peer's time is scaled from")
    options = parser.parse_args()
    compiled()
    pythons = {
        peer: installed(peer, options.environments.resolve() / peer)
        for peer in options.peers
        if PEERS[peer][1].keys() & options.workloads
    }
    faults = [
        f
        for each in options.workloads
        for f in compared(each, pythons, options.repeats, options.toys)
    ]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()

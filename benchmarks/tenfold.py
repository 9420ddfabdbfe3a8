"""How the time and the memory of a whole run on one core grow with ten times the size.

python benchmarks/tenfold.py
"""

import tempfile

from processes import ZEMACH, apart, compiled, process

#: What grows, its usual size, and the call that prepares a run of any SIZE.
WORKLOADS = [
    ("events of a cascade with 20 chains", 50_000, "baryon(FOLDER, SIZE, 1_000_000, 10)"),
    ("simulated events of that cascade", 500_000, "baryon(FOLDER, 50_000, SIZE, 10)"),
    ("chains of a cascade with 100,000 events", 10, "baryon(FOLDER, 100_000, 500_000, SIZE // 2)"),
    ("events of W6", 100_000, "decay_times(FOLDER, SIZE)"),
    ("toys for each value of an upper limit", 2000, "upper_limit(FOLDER, SIZE)"),
]


def measured(call, size):
    with tempfile.TemporaryDirectory() as scratch:
        apart("analyses", call.replace("FOLDER", f"Path({scratch!r})").replace("SIZE", str(size)))
        return process([*ZEMACH, "workload.json", "--workers=1"], scratch, watched=True)


def main():
    compiled()
    print(f"| what grows | usual size | time | memory | time × 10 | memory × 10 |\n{'|---' * 6}|")
    for title, size, call in WORKLOADS:
        usual, large = (measured(call, each) for each in (size, 10 * size))
        print(
            f"| {title} | {size:,} | {usual.seconds:.1f} s | {usual.held:,.0f} MB "
            f"| {large.seconds:.1f} s ({large.seconds / usual.seconds:.1f}×) "
            f"| {large.held:,.0f} MB ({large.held / usual.held:.1f}×) |",
            flush=True,
        )


if __name__ == "__main__":
    main()

"""Every table of docs/speed.md, beside every other program that can do the same work.

python benchmarks/everything.py [--environments FOLDER]

It goes on after a benchmark has failed, and then fails at the end. A benchmark fails if another
program does not reach zemach's minimum. It takes 80 minutes on two cores, which must be idle.
"""

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
WITH_PEERS = ("compare", "spin", "decay_time", "limit")
ALONE = ("release", "one_fit", "scale", "tenfold", "pools", "plugin", "selection")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--environments", type=Path, default=HERE / ".environments")
    environments, failed = f"--environments={parser.parse_args().environments.resolve()}", []
    for name in (*WITH_PEERS, *ALONE):
        print(f"\n## {name}.py\n", flush=True)
        options = [environments] * (name in WITH_PEERS)
        if subprocess.run([sys.executable, HERE / f"{name}.py", *options]).returncode:
            failed.append(f"{name}.py has failed.")
    sys.exit("\n".join(failed) or None)


if __name__ == "__main__":
    main()

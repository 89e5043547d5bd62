"""Print a Markdown table of ratios: `python -m tests.benchmarks [AREA ...] [-k TEXT] [--wide]`.

Each `bench_AREA.py` yields its headline jobs from `jobs()`, and from `wide_jobs()` the further
sizes, shapes and kinds of input that `--wide` runs instead.
"""

import argparse
import importlib
import os
import subprocess
import sys
import warnings
from pathlib import Path

from tests.benchmarks.harness import measure

BLAS_OVERRIDES = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}
AREAS = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)


def milliseconds(seconds):
    return f"{1000 * seconds:,.{2 if seconds < 0.01 else 0}f}"


def report(job):
    ours, peak, peers = measure(job)
    cells = [job.name, milliseconds(ours), f"{peak:,.1f}", "none", "", "", ""]
    if peers:
        peer = min(peers, key=peers.get)
        ratio = peers[peer] / ours
        floor = f"{job.floor:.3g}x" + (" (missed)" if ratio < job.floor else "")
        cells[3:] = [peer, milliseconds(peers[peer]), f"{ratio:,.{2 if ratio < 1 else 1}f}x", floor]
    print("| " + " | ".join(cells) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=", ".join(AREAS))
    parser.add_argument("-k", default="", metavar="TEXT", help="only jobs whose name has this text")
    parser.add_argument(
        "--wide", action="store_true", help="run every other size, shape and input kind"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Job | broompy, ms | Peak MB | Fastest peer | Peer, ms | Ratio | Floor |")
    print("|---|--:|--:|---|--:|--:|---|")
    for area in arguments.areas or AREAS:
        module = importlib.import_module(f"tests.benchmarks.bench_{area}")
        for job in module.wide_jobs() if arguments.wide else module.jobs():
            if arguments.k in job.name:
                report(job)


if __name__ == "__main__":
    if BLAS_OVERRIDES & set(os.environ):
        # These pin OpenBLAS to a slower kernel, and are read once as it loads.
        plain = {name: value for name, value in os.environ.items() if name not in BLAS_OVERRIDES}
        sys.exit(subprocess.call([sys.executable, "-m", __package__, *sys.argv[1:]], env=plain))
    main()

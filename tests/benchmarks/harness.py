"""Time a job and its peers in one run."""

import gc
import json
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

SECONDS_PER_CONTENDER = 0.6


@dataclass(frozen=True)
class InR:
    """A peer in R, timed inside R on `data`, which the code knows as `d`. `setup` isn't timed."""

    code: str
    data: pd.DataFrame
    setup: str = ""


@dataclass(frozen=True)
class Sampled:
    """A slow loop, timed on one in `scale` of its equal rounds and scaled up."""

    work: Callable
    scale: int


@dataclass(frozen=True)
class Job:
    """`floor` is the least ratio we accept against the fastest of `peers`."""

    name: str
    ours: Callable
    peers: dict = field(default_factory=dict)
    floor: float = 2


def best_seconds(work):
    """The best of at least 3 runs, or of 1 for work that takes seconds."""
    gc.collect()
    times = []
    while sum(times) < 3 and (len(times) < 3 or sum(times) < SECONDS_PER_CONTENDER):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def best_seconds_in_r(peer):
    factors = [name for name, values in peer.data.items() if values.dtype.kind == "O"]
    with tempfile.TemporaryDirectory() as folder:
        peer.data.to_csv(Path(folder, "d.csv"), index=False)
        script = f"""
            suppressMessages({{library(broom); library(yardstick); library(dplyr); library(splines)}})
            d <- read.csv("d.csv", na.strings = "")
            for (name in c({json.dumps(factors)[1:-1]})) d[[name]] <- factor(d[[name]])
            invisible(suppressMessages({{ {peer.setup} }}))
            times <- c()
            while (sum(times) < 3 && (length(times) < 3 || sum(times) < {SECONDS_PER_CONTENDER})) {{
              start <- Sys.time()
              suppressMessages(suppressWarnings({{ {peer.code} }}))
              times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
            }}
            cat(min(times))"""
        Path(folder, "time.R").write_text(script)
        return float(subprocess.check_output(["Rscript", "time.R"], cwd=folder))


def peer_seconds(peer):
    if isinstance(peer, Sampled):
        return best_seconds(peer.work) * peer.scale
    return best_seconds_in_r(peer) if isinstance(peer, InR) else best_seconds(peer)


def peak_megabytes(work):
    """Peak of what Python and NumPy allocate during `work`, its result included."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure(job):
    """Return our seconds, our peak megabytes, and each peer's seconds."""
    peak = peak_megabytes(job.ours)
    ours = best_seconds(job.ours)
    peers = {
        name: peer_seconds(peer)
        for name, peer in job.peers.items()
        if not isinstance(peer, InR) or shutil.which("Rscript")
    }
    return ours, peak, peers

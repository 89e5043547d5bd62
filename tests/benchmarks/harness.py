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

SECONDS_PER_CONTENDER, TURNS = 1.2, 4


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


def best_seconds(works):
    """Return each one's best time. They take turns, so that a slow spell of the machine hits all.

    A turn is at least one run. Work that has had 3 seconds gets no more turns, once it has
    had a second run: the first may include compiling.
    """
    times = [[] for _ in works]
    for _ in range(TURNS):
        for work, own in zip(works, times, strict=True):
            if len(own) > 1 and sum(own) >= 3:
                continue
            gc.collect()
            end = time.perf_counter() + SECONDS_PER_CONTENDER / TURNS
            while (start := time.perf_counter()) < end:
                work()
                own.append(time.perf_counter() - start)
    return [min(own) for own in times]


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
    in_r = {name: peer for name, peer in job.peers.items() if isinstance(peer, InR)}
    here = {
        name: peer if isinstance(peer, Sampled) else Sampled(peer, 1)
        for name, peer in job.peers.items()
        if name not in in_r
    }
    ours, *theirs = best_seconds([job.ours, *(peer.work for peer in here.values())])
    peers = {name: here[name].scale * best for name, best in zip(here, theirs, strict=True)}
    if shutil.which("Rscript"):
        peers |= {name: best_seconds_in_r(peer) for name, peer in in_r.items()}
    return ours, peak, peers

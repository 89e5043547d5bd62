"""Run blocks of NumPy work on every core, and show progress on long jobs."""

import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Done = TypeVar("Done")

# Past this many threads, Python's own share of each block is the bottleneck.
MOST_THREADS = 8
ROWS_WORTH_THREADS = 100_000
_THREAD_NAME = "broompy"


def thread_count() -> int:
    """The cores that this process may use, or fewer if `OMP_NUM_THREADS` says so."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, MOST_THREADS, int(asked) or cores if asked.isdecimal() else cores)


@functools.cache
def _pool(process_id: int, workers: int) -> ThreadPoolExecutor:
    """One pool per process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(workers, thread_name_prefix=_THREAD_NAME)


def in_threads(work: Callable[[Item], Done], items: Iterable[Item]) -> Iterator[Done]:
    """Yield `work(item)` in order, with only a few results in memory at a time.

    The caller is one of the threads: waking it for each result would cost a tenth of the time.
    """
    workers = 1 if isinstance(items, Sized) and len(items) < 2 else thread_count()
    if workers == 1 or threading.current_thread().name.startswith(_THREAD_NAME):
        yield from map(work, items)
        return
    pool = _pool(os.getpid(), workers - 1)
    # Items that are still to be read may be large, so fewer of those are held.
    ahead = 3 * workers if isinstance(items, Sized) else workers
    waiting: deque[tuple[Future[Done], Item]] = deque()
    for item in items:
        waiting.append((pool.submit(work, item), item))
        if len(waiting) > ahead:
            yield _oldest(waiting, work)
    while waiting:
        yield _oldest(waiting, work)


def _oldest(waiting: deque[tuple[Future[Done], Item]], work: Callable[[Item], Done]) -> Done:
    """Take out the first result. Until it is there, do the work that no thread has begun."""
    for place, (future, item) in enumerate(list(waiting)):
        if not waiting[0][0].done() and future.cancel():
            waiting[place] = (own := Future[Done](), item)
            try:
                own.set_result(work(item))
            except Exception as error:  # It waits its turn, so that the first fault is told.
                own.set_exception(error)
    return waiting.popleft()[0].result()


def over_columns(work: Callable[[Item], Done], columns: Iterable[Item], rows: int) -> list[Done]:
    """Return `work(column)` for each column, in threads if there are enough rows to gain."""
    return list(
        in_threads(work, list(columns)) if rows >= ROWS_WORTH_THREADS else map(work, columns)
    )


def with_progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Show a bar once the loop has run for two seconds, in a terminal or a notebook."""
    if "ipykernel" not in sys.modules and not (sys.stderr and sys.stderr.isatty()):
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, delay=2, leave=False)

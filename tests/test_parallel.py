"""Threads keep to what the process may use."""

import os
import sys
import threading
import time

import pytest

from broompy.parallel import in_threads, thread_count


def threads_used():
    return set(in_threads(lambda _: threading.get_ident(), range(20)))


@pytest.mark.parametrize("limit", ["1", "1,4"])
def test_omp_num_threads_is_honoured(monkeypatch, limit):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert threads_used() == {threading.get_ident()}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has CPU affinity")
def test_cpu_affinity_is_honoured(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 5, 7})
    together = threading.Barrier(3, timeout=60)
    used = set(in_threads(lambda _: (together.wait(), threading.get_ident())[1], range(3)))
    assert thread_count() == len(used) == 3
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {5})
    assert threads_used() == {threading.get_ident()}


def test_results_and_faults_come_in_order_whichever_thread_did_the_work():
    def work(item):
        if item in (30, 31):
            raise ValueError(item)
        time.sleep(item % 3 / 1000)
        return item

    for items in (range(60), iter(range(60))):
        done = []
        with pytest.raises(ValueError, match="30"):
            for result in in_threads(work, items):
                done.append(result)
        assert done == list(range(30))

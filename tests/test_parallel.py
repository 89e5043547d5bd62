"""Threads keep to what the process may use."""

import os
import sys
import threading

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
    assert thread_count() == 3 and threading.get_ident() not in threads_used()
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {5})
    assert threads_used() == {threading.get_ident()}

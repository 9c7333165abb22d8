import os
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from napari_superpixel_crf import _parallel
from napari_superpixel_crf._parallel import over_spans, parts, serial_blas, thread_map, together


def test_nested_maps_keep_their_order():
    table = thread_map(lambda row: thread_map(lambda column: row * column, range(20)), range(20))
    assert table == [[row * column for column in range(20)] for row in range(20)]
    assert over_spans(lambda start, stop: (start, stop), 7, 3) == [(0, 3), (3, 6), (6, 7)]


@pytest.mark.parametrize("failing", [0, 1, 19])
def test_an_error_on_any_thread_reaches_the_caller(failing):
    with pytest.raises(ZeroDivisionError):
        thread_map(lambda item: 1 / (item - failing), range(20))


def test_a_busy_pool_delays_nobody():
    release = threading.Event()
    blocker = threading.Thread(target=thread_map, args=(lambda _: release.wait(30), range(64)))
    blocker.start()
    try:
        assert together(lambda: 1, lambda: 2) == [1, 2]
        assert blocker.is_alive()
    finally:
        release.set()
        blocker.join()


def test_a_waiting_caller_helps_with_the_calls_nested_in_its_own(monkeypatch):
    monkeypatch.setattr(_parallel, "N_THREADS", 2)
    monkeypatch.setattr(_parallel, "_pool", pool := ThreadPoolExecutor(1))
    started, both = threading.Event(), threading.Barrier(2, timeout=30)

    def nest():
        started.set()
        return sorted(thread_map(lambda _: both.wait(), range(2)))

    with pool:
        assert together(lambda: started.wait(30), nest) == [True, [0, 1]]


def test_a_finished_call_holds_on_to_nothing():
    items = [np.zeros(3) for _ in range(8)]
    alive = [weakref.ref(array) for array in items + thread_map(np.copy, items)]
    del items
    assert not any(reference() is not None for reference in alive)


@pytest.mark.parametrize("length", [0, 1, 7, 16, 1000])
@pytest.mark.parametrize("least", [0, 3, 500])
def test_parts_are_few_and_cover_the_range(length, least):
    found = parts(length, least)
    assert len(found) <= 16
    assert [index for span in found for index in range(*span)] == list(range(length))


def test_the_blas_limit_is_lifted_by_the_last_to_leave():
    before = threadpool_info()
    first, second = serial_blas(), serial_blas()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert any(library["num_threads"] == 1 for library in threadpool_info() if library["user_api"] == "blas")
    second.__exit__(None, None, None)
    assert threadpool_info() == before


def test_kernels_run_as_plain_python_with_the_compiler_off():
    script = """
import numpy as np
from napari_superpixel_crf import SuperpixelDictionary
pixels = np.random.default_rng(0).random((24, 24))
assert np.isclose(SuperpixelDictionary(6, 0.1, 2).fit([pixels]).describe(pixels).matrix.sum(), 1)
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)

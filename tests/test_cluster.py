import threading

import psutil
import pytest

from napari_superpixel_crf.cluster import Pool, open_pool
from napari_superpixel_crf.errors import Cancelled, InputError


@pytest.mark.parametrize("width", [1, 3])
def test_every_item_gets_its_answer_or_its_error(width):
    pool = Pool(width)
    answers = dict(pool.map(lambda item, top: top // item, range(20), pool.share(100)))
    error = answers.pop(0)
    assert isinstance(error, InputError) and "ZeroDivisionError" in str(error)
    assert answers == {item: 100 // item for item in range(1, 20)}


@pytest.mark.parametrize(("limit", "most"), [(None, 3), (2, 2), (1, 1)])
def test_work_never_runs_ahead_of_its_taker_and_stops_when_abandoned(limit, most):
    started, threads = [], threading.active_count()
    outcomes = Pool(3).map(started.append, range(100), limit=limit)
    for taken in range(10):
        next(outcomes)
        assert len(started) <= taken + most
    outcomes.close()
    assert len(started) < 10 + most and threading.active_count() == threads


def test_items_run_side_by_side():
    meeting = threading.Barrier(3, timeout=20)
    assert {place for _, place in Pool(3).map(lambda _: meeting.wait(), range(3))} == {0, 1, 2}


@pytest.mark.parametrize("width", [1, 3])
def test_cancelling_is_no_failure_of_an_item(width):
    def cancel(item):
        if item == 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        list(Pool(width).map(cancel, range(50)))


def test_the_local_pool_opens_no_port():
    def sockets(_=None):
        return set(psutil.Process().net_connections("inet"))

    before = sockets()
    with open_pool() as pool:
        assert all(during <= before for _, during in pool.map(sockets, range(4)))

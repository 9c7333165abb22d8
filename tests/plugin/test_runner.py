import subprocess
import sys
import threading

import pytest

from napari_superpixel_crf.plugin.runner import Runner


@pytest.fixture
def runner(wait):
    runner = Runner()
    runner.settle = lambda: wait(lambda: not runner.busy, runner.deliver)
    return runner


def test_work_runs_elsewhere_and_answers_arrive_here(runner):
    seen = []
    for lane in "ab":
        runner.submit(
            lane,
            lambda progress, lane=lane: (lane, threading.get_ident()),
            lambda answer: seen.append((*answer, threading.get_ident())),
        )
    runner.settle()
    assert sorted(lane for lane, _, _ in seen) == ["a", "b"]
    assert all(worker != receiver == threading.get_ident() for _, worker, receiver in seen)


def test_a_newer_job_stops_the_running_one_and_skips_the_waiting_one(runner):
    started, go, log = threading.Event(), threading.Event(), []

    def slow(progress):
        progress(0.25, "first step")
        started.set()
        go.wait()
        progress(0.5, "second step")
        log.append("the running job went on")

    runner.submit("lane", slow, log.append)
    started.wait()
    shown = runner.progress
    runner.submit("lane", lambda progress: log.append("the waiting job ran"), log.append)
    runner.submit("lane", lambda progress: "newest", log.append)
    go.set()
    runner.settle()
    assert shown == (0.25, "first step")
    assert log == ["newest"]


def test_a_finished_answer_is_dropped_once_it_is_stale(runner):
    log, finished = [], threading.Event()
    runner.submit("a", lambda progress: "stale", log.append)
    runner.submit("b", lambda progress: finished.set() or "other lane", log.append)
    finished.wait()
    runner.drop("a")
    runner.settle()
    assert log == ["other lane"]


def test_a_long_job_holds_up_no_other_lane_and_may_outlast_cancel(runner, wait):
    log, go = [], threading.Event()
    runner.submit("long", lambda progress: go.wait() and "long", log.append, cancellable=False)
    runner.submit("short", lambda progress: "short", log.append)
    wait(lambda: log, runner.deliver)
    runner.drop_all()
    go.set()
    runner.settle()
    assert log == ["short", "long"]


def test_a_failure_is_raised_on_delivery_and_later_jobs_still_run(runner):
    log = []
    runner.submit("a", lambda progress: 1 / 0, log.append)
    runner.submit("b", lambda progress: "next", log.append)
    with pytest.raises(ZeroDivisionError):
        runner.settle()
    runner.settle()
    assert log == ["next"]


def test_only_work_that_must_finish_is_done_while_python_exits():
    script = """
import atexit
from napari_superpixel_crf.plugin.runner import Runner
atexit.register(Runner().submit, "save", lambda _: print("saved"), print, cancellable=False)
atexit.register(Runner().submit, "result", lambda _: print("computed"), print)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (done.stdout.split(), done.stderr) == (["saved"], "")

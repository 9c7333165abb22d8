import subprocess
import sys
import threading

import pytest

from napari_superpixel_crf.plugin._jobs import Jobs


@pytest.fixture
def jobs(wait):
    jobs = Jobs()
    jobs.settle = lambda: wait(lambda: not jobs.busy, jobs.tick)
    return jobs


def test_work_runs_elsewhere_and_answers_arrive_here(jobs):
    seen = []
    for lane in "ab":
        jobs.run(
            lane,
            lambda progress, lane=lane: (lane, threading.get_ident()),
            lambda answer: seen.append((*answer, threading.get_ident())),
        )
    jobs.settle()
    assert sorted(lane for lane, _, _ in seen) == ["a", "b"]
    assert all(worker != receiver == threading.get_ident() for _, worker, receiver in seen)


def test_a_newer_job_stops_the_running_one_and_skips_the_waiting_one(jobs):
    started, go, log = threading.Event(), threading.Event(), []

    def slow(progress):
        progress(0.25, "first step")
        started.set()
        go.wait()
        progress(0.5, "second step")
        log.append("the running job went on")

    jobs.run("lane", slow, log.append)
    started.wait()
    shown = jobs.report[:2]
    jobs.run("lane", lambda progress: log.append("the waiting job ran"), log.append)
    jobs.run("lane", lambda progress: "newest", log.append)
    go.set()
    jobs.settle()
    assert shown == (0.25, "first step")
    assert log == ["newest"]


def test_a_finished_answer_is_dropped_once_it_is_stale(jobs):
    log, finished = [], threading.Event()
    jobs.run("a", lambda progress: "stale", log.append)
    jobs.run("b", lambda progress: finished.set() or "other lane", log.append)
    finished.wait()
    jobs.drop("a")
    jobs.settle()
    assert log == ["other lane"]


def test_a_long_job_holds_up_no_other_lane_and_may_outlast_cancel(jobs, wait):
    log, go = [], threading.Event()
    jobs.run("long", lambda progress: go.wait() and "long", log.append, cancellable=False)
    jobs.run("short", lambda progress: "short", log.append)
    wait(lambda: log, jobs.tick)
    jobs.cancel()
    go.set()
    jobs.settle()
    assert log == ["short", "long"]


def test_a_failure_is_raised_on_delivery_and_later_jobs_still_run(jobs):
    log = []
    jobs.run("a", lambda progress: 1 / 0, log.append)
    jobs.run("b", lambda progress: "next", log.append)
    with pytest.raises(ZeroDivisionError):
        jobs.settle()
    jobs.settle()
    assert log == ["next"]


def test_only_work_that_must_finish_is_done_while_python_exits():
    script = """
import atexit
from napari_superpixel_crf.plugin._jobs import Jobs
atexit.register(Jobs().run, "save", lambda _: print("saved"), print, cancellable=False)
atexit.register(Jobs().run, "result", lambda _: print("computed"), print)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (done.stdout.split(), done.stderr) == (["saved"], "")

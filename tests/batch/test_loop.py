import pytest

from napari_superpixel_crf.batch import Run, run_each
from napari_superpixel_crf.cluster import Pool
from napari_superpixel_crf.errors import Cancelled, InputError

ITEMS = {"c": 1, "a": 0, "d": 4, "b": -1}


def divide(number, progress, top=8):
    if number < 0:
        raise InputError("It is negative.")
    progress(0.5, "Dividing")
    return top // number


@pytest.mark.parametrize("width", [1, 3])
def test_results_and_failures_come_in_the_order_of_the_items(width):
    run = run_each(divide, ITEMS, shared=[12], pool=Pool(width))
    assert list(run.results.items()) == [("c", 12), ("d", 3)]
    assert list(run.failures) == ["a", "b"]
    assert "ZeroDivisionError" in run.failures["a"] and run.failures["b"] == "It is negative."


def test_progress_rises_and_names_the_item():
    seen = []
    run_each(divide, {"a": 1, "b": 2}, lambda *report: seen.append(report), name=str.upper)
    assert list(dict.fromkeys(seen)) == [(0, "A"), (0.25, "A"), (0.5, "B"), (0.75, "B")]


def test_a_cancelled_run_keeps_what_it_finished_and_goes_on():
    def cancel(done, name):
        if name == "d":
            raise Cancelled

    run = Run()
    with pytest.raises(Cancelled):
        run_each(divide, ITEMS, cancel, resume=run)
    assert run.results == {"c": 8}
    run_each(lambda number, _: number, ITEMS, resume=run)
    assert list(run.results.items()) == [("c", 8), ("a", 0), ("d", 4), ("b", -1)] and not run.failures


def test_a_result_that_cannot_be_committed_fails_alone():
    def commit(name, result):
        if name == "a":
            raise InputError("The disk is full.")
        return -result

    assert run_each(divide, {"a": 1, "b": 2}, commit=commit) == Run({"b": -4}, {"a": "The disk is full."})


def test_no_items_give_an_empty_run():
    assert run_each(divide, {}) == Run()

"""The dock while helpers compile, after an install."""

import numpy as np

from napari_superpixel_crf._compiling import helpers, listed
from napari_superpixel_crf.plugin.controller import Controller


def test_the_mask_waits_for_its_kernels_and_the_outlines_for_naparis(viewer, sample, wait, monkeypatch, request):
    tasks = list(listed.signatures())[:1]
    monkeypatch.setattr(helpers._helpers, "tasks", tasks.copy)
    monkeypatch.setattr(Controller, "_is_warm", True)  # or the bar may name the warm-up instead
    request.addfinalizer((controller := Controller(viewer)).close)
    request.addfinalizer(tasks.clear)

    def is_waiting():
        report = controller.jobs.report
        return report is not None and report.step.startswith("Compiling")

    viewer.layers["X strokes"].data_setitem(np.nonzero(sample.strokes), sample.strokes[sample.strokes > 0])
    wait(is_waiting, controller.tick)
    assert controller.outcome is None and "X objects" not in viewer.layers

    tasks[:] = ["napari's"]
    wait(lambda: controller.outcome is not None and is_waiting(), controller.tick)
    assert viewer.layers["X mask"].data.any() and "X outlines" not in viewer.layers

    tasks.clear()
    wait(lambda: not controller.busy, controller.tick)
    assert viewer.layers["X outlines"].nshapes == controller.outcome.objects.max()

import gc
import subprocess
import sys
import threading

import numpy as np
import pytest
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap

from napari_superpixel_crf import Localizer
from napari_superpixel_crf.crf._experts import filters
from napari_superpixel_crf.plugin._localize import analysis, head_start
from napari_superpixel_crf.plugin._results import label_colours
from napari_superpixel_crf.samples import synthetic_nuclei


def test_the_dock_leaves_the_collector_of_the_process_alone(request):
    unfrozen = []
    request.getfixturevalue("painted")
    assert gc.isenabled() and any(tracked is unfrozen for tracked in gc.get_objects())


def test_colours_need_no_compiling():
    layer = Labels(np.zeros((2, 2), np.uint8), colormap=label_colours({2: "red", 255: "blue"}))
    assert isinstance(layer.colormap, CyclicLabelColormap)
    expected = [[0, 0, 0, 0], [1, 1, 1, 1], [1, 0, 0, 1], [0, 0, 1, 1]]
    assert layer.colormap.map(np.uint8([0, 1, 2, 255])).tolist() == expected


def test_the_controllers_load_no_library_that_can_wait():
    plugin = "napari_superpixel_crf.plugin"
    late = {"zarr", "matplotlib", "sklearn", "SimpleITK", "scipy.optimize"}
    controllers = f"{plugin}.controller, {plugin}._subject, {plugin}._tissue.controller"
    code = f"import sys, {controllers}; assert not {late} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def record_masks(controller):
    """Each picture that the mask layer gets, with the outcome that was on show at the time."""
    seen = []
    layer = controller.entry.layers["mask"]
    layer.events.data.connect(lambda: seen.append((layer.data > 0, controller.outcome)))
    return seen


def api_mask(image, strokes):
    return Localizer().fit([image], [strokes]).predict(image, strokes).mask


def test_the_mask_shows_before_the_objects_are_counted(controller, viewer, sample):
    seen, before = record_masks(controller), controller.outcome
    viewer.layers["X strokes"].data = sample.strokes.copy()
    controller.settle()
    ((mask, outcome),) = seen
    assert outcome is before and np.array_equal(mask, api_mask(sample.image, sample.strokes))
    assert np.array_equal(mask, viewer.layers["X objects"].data > 0)


def test_the_first_mask_finds_the_features_ready_and_is_the_same(open_controller, viewer, sample, monkeypatch):
    expected = api_mask(sample.image, sample.strokes)
    monkeypatch.setattr(head_start, "REHEARSED_FROM", 0)
    controller = open_controller(viewer)
    assert not controller.failed and not controller.entry.layers["mask"].data.any()
    monkeypatch.setattr(filters, "filter_bank", None)
    viewer.layers["X strokes"].data = sample.strokes.copy()
    controller.settle()
    assert np.array_equal(viewer.layers["X mask"].data, expected)


@pytest.mark.parametrize("shape", [(1, 40), (40, 1), (3, 3), (6, 30, 30)])
@pytest.mark.parametrize("noise", [0, 1])
def test_any_image_can_be_rehearsed_on(open_controller, monkeypatch, shape, noise):
    monkeypatch.setattr(head_start, "REHEARSED_FROM", 0)
    viewer = ViewerModel()
    viewer.add_image(noise * np.random.default_rng(0).random(shape))
    assert open_controller(viewer).message.startswith("Paint a stroke")


def test_a_stroke_on_a_large_image_shows_before_the_training_ends(open_controller, wait, monkeypatch):
    monkeypatch.setattr(head_start, "SKETCHED_ABOVE", 0)
    monkeypatch.setattr(head_start, "_LARGEST_TILE", 0.5)
    sample = synthetic_nuclei(shape=(192, 1024), n_nuclei=80, radius=7)
    viewer = ViewerModel()
    viewer.add_image(sample.image.data[..., 0], name="X")
    controller = open_controller(viewer)
    strokes = viewer.layers["X strokes"]
    strokes.data = sample.strokes.copy()
    controller.settle()
    first, seen = controller.outcome, record_masks(controller)
    may_train, trained = threading.Event(), analysis.trained
    monkeypatch.setattr(analysis, "trained", lambda *inputs: may_train.wait() and trained(*inputs))
    nucleus = sample.instances == sample.instances[:, 600:700][sample.strokes[:, 600:700] == 0].max()
    strokes.data = np.where(nucleus, np.uint8(1), strokes.data)
    try:
        wait(lambda: seen, controller.tick)
    finally:
        may_train.set()
    controller.settle()
    sketched = seen[0][0]
    assert first.mask[nucleus].mean() > 0.5 and not sketched[nucleus].any()
    assert (sketched != first.model.predict(sample.image, strokes.data).mask).sum() < 0.1 * nucleus.sum()
    assert np.array_equal(viewer.layers["X mask"].data, api_mask(sample.image, strokes.data))


@pytest.mark.parametrize("steps", [1, 5, 14, 99])
def test_panes_come_one_layer_at_a_time_and_can_be_left_at_any_step(painted, viewer, wait, steps):
    before = [(layer, layer.visible) for layer in viewer.layers]
    painted.comparer.set_mode("four panes")
    wait(lambda: len(viewer.layers) > len(before), painted.tick)
    for _ in range(steps):
        count = len(viewer.layers)
        painted.tick()
        assert len(viewer.layers) - count in (0, 1)
    painted.comparer.set_mode("two panes")
    painted.settle()
    assert sum(layer.visible for layer in viewer.layers) == 6
    painted.comparer.set_mode("off")
    painted.settle()
    assert [(layer, layer.visible) for layer in viewer.layers] == before and not viewer.canvas.grid.enabled

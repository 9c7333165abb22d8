"""Each mistake gets one sentence, and costs no stroke and no result."""

import numpy as np
import pytest
from napari.components import ViewerModel

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.io import _memory as limits


def load_damaged(controller, folder, sample):
    (folder / "bad.spcrf").write_bytes(b"not a model")
    controller.load_model(folder / "bad.spcrf")


def load_for_other_channels(controller, folder, sample):
    image = Image(np.repeat(sample.image.data, 2, axis=-1), channel_axis=-1)
    Localizer().fit([image], [sample.strokes]).save(folder / "two.spcrf")
    controller.load_model(folder / "two.spcrf")


def export_below_a_file(controller, folder, sample):
    (folder / "file").touch()
    controller.export("mask", folder / "file" / "mask.tif")


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (load_damaged, "bad.spcrf"),
        (load_for_other_channels, "2 channel"),
        (export_below_a_file, "Cannot write"),
        (lambda controller, folder, sample: controller.load_model(folder / "absent.spcrf"), "absent.spcrf"),
        (lambda controller, folder, sample: controller.change_settings(smooth_weight=-1), "smooth_weight"),
        (lambda controller, folder, sample: controller.change_class(2, is_object=False), "at least one"),
        (lambda controller, folder, sample: controller.change_class(2, key="Shift-1"), "share a key"),
        (lambda controller, folder, sample: controller.change_class(2, name=" "), "no name"),
        (lambda controller, folder, sample: controller.set_axes("TYX"), "choose one of YX"),
        (lambda controller, folder, sample: controller.painting.paint_shapes(), "no shapes"),
    ],
)
def test_a_mistake_loses_nothing(painted, viewer, sample, tmp_path, mistake, cause):
    mask = viewer.layers["X mask"].data.copy()
    mistake(painted, tmp_path, sample)
    painted.settle()
    assert painted.failed and cause in painted.message and "\n" not in painted.message
    assert np.array_equal(viewer.layers["X strokes"].data, sample.strokes)
    assert np.array_equal(viewer.layers["X mask"].data, mask)
    painted.set_learning(True)
    painted.choose(superpixels=True)
    painted.settle()
    assert not painted.failed and np.array_equal(viewer.layers["X mask"].data, mask)


def test_nothing_is_saved_or_kept_before_there_is_a_model(controller, tmp_path):
    for action in (lambda: controller.save_model(tmp_path / "m.spcrf"), lambda: controller.set_learning(False)):
        action()
        controller.settle()
        assert controller.failed and "paint" in controller.message
    assert not list(tmp_path.iterdir())


def test_strokes_of_another_shape_are_left_alone(viewer, open_controller):
    foreign = viewer.add_labels(np.ones((5, 5), np.uint8), name="X strokes")
    controller = open_controller(viewer)
    assert controller.failed and "(5, 5)" in controller.message and "rename" in controller.message
    foreign.name = "old strokes"
    controller.settle()
    assert not controller.failed and foreign.data.all()
    assert viewer.layers["X strokes"].data.shape == viewer.layers["X"].data.shape


@pytest.mark.parametrize(("shape", "cure"), [((2, 2, 2, 2, 8, 8), "split"), ((40, 40), "crop")])
def test_an_image_that_cannot_be_used_is_refused_before_any_layer_is_made(open_controller, monkeypatch, shape, cure):
    monkeypatch.setattr(limits, "MAX_PIXELS", 1000)
    viewer = ViewerModel()
    viewer.add_image(np.zeros(shape))
    controller = open_controller(viewer)
    controller.painting.paint(1)
    assert controller.failed and cure in controller.message and len(viewer.layers) == 1

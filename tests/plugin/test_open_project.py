"""Layers come and go, and strokes stay."""

import gc
import weakref
from functools import partial

import dask.array
import numpy as np
import pytest
from napari.components import ViewerModel


def test_the_dock_may_open_before_the_image(open_controller):
    viewer = ViewerModel()
    controller = open_controller(viewer)
    assert controller.message == "Open an image to start."
    viewer.add_image(np.zeros((8, 9, 3), np.uint8), name="X", rgb=True)
    controller.settle()
    assert viewer.layers.selection.active.data.shape == (8, 9) and controller.painting.brush == 2


def test_every_layer_has_the_images_geometry_from_the_start_and_after_a_change(viewer, sample, open_controller):
    image = viewer.layers["X"]
    viewer.add_labels(sample.strokes.copy(), name="X strokes")
    controller = None
    for size, unit, axes in ((2, "um", "ab"), (3, "mm", "cd")):
        image.scale, image.translate, image.rotate, image.shear = (size, size), (size, 7), 10 * size, [0.1 * size]
        image.affine, image.units, image.axis_labels = np.diag([1, size, 1]), unit, tuple(axes)
        controller = controller or open_controller(viewer)
        controller.settle()
        assert len(viewer.layers) == 5
        for layer in viewer.layers:
            assert layer.data_to_world((5, 9)) == pytest.approx(image.data_to_world((5, 9)))
            assert (layer.units, layer.axis_labels) == (image.units, image.axis_labels)


def test_a_lazy_pyramid_is_read_at_full_resolution(painted, viewer, sample, open_controller):
    pixels = dask.array.from_array(sample.image.data[..., 0])
    other = ViewerModel()
    other.add_image([pixels, pixels[::2, ::2]], name="X")
    other.add_labels(sample.strokes.copy(), name="X strokes")
    open_controller(other)
    assert np.array_equal(other.layers["X mask"].data, viewer.layers["X mask"].data)


def test_each_image_keeps_its_own_strokes(painted, viewer, sample):
    painted.select(viewer.add_image(np.zeros((20, 30)), name="Y"))
    painted.settle()
    assert not viewer.layers["Y strokes"].data.any() and not viewer.layers["X mask"].visible
    painted.select(viewer.layers["X"])
    painted.settle()
    assert np.array_equal(viewer.layers.selection.active.data, sample.strokes) and viewer.layers["X mask"].visible
    assert viewer.layers.index("X strokes") > viewer.layers.index("X") > viewer.layers.index("Y")


def test_names_follow_the_image_unless_the_user_chose_them(painted, viewer):
    viewer.layers["X objects"].name = "nuclei"
    viewer.layers["X"].name = "Z"
    painted.settle()
    assert [layer.name for layer in viewer.layers] == ["Z", "Z mask", "nuclei", "Z outlines", "Z strokes"]


def test_the_users_own_mask_layer_is_never_written_to(viewer, sample, open_controller):
    truth = viewer.add_labels(sample.instances.copy(), name="X mask")
    viewer.add_labels(sample.strokes.copy(), name="X strokes")
    assert open_controller(viewer).outcome.result.mask.any()
    assert np.array_equal(truth.data, sample.instances)


def test_strokes_come_back_after_everything_is_deleted_and_the_dock_closed(painted, viewer, sample, open_controller):
    viewer.layers.clear()
    painted.settle()
    painted.close()
    assert len(viewer.layers) == 0
    viewer.add_image(sample.image.data[..., 0], name="X")
    open_controller(viewer)
    assert np.array_equal(viewer.layers["X strokes"].data, sample.strokes) and viewer.layers["X mask"].data.any()


def test_a_deleted_image_is_freed(open_controller):
    viewer = ViewerModel()
    image = weakref.ref(viewer.add_image(np.zeros((20, 20))))
    controller = open_controller(viewer)
    viewer.layers.clear()
    controller.settle()
    gc.collect()
    assert image() is None


def test_a_closed_controller_leaves_the_layers_alone(painted, viewer):
    mask = viewer.layers["X mask"].data.copy()
    painted.close()
    viewer.layers["X strokes"].data = np.ones_like(mask)
    painted.settle()
    assert np.array_equal(viewer.layers["X mask"].data, mask)


@pytest.mark.parametrize("seed", range(3))
def test_random_actions_lose_no_stroke_and_no_locked_object(viewer, sample, open_controller, seed):
    rng = np.random.default_rng(seed)
    images = [viewer.layers["X"], viewer.add_image(sample.image.data[:64, :64, 0], name="Y")]
    expected = {image: np.zeros(image.data.shape, np.uint8) for image in images}
    locked = {image: np.zeros(image.data.shape, int) for image in images}
    controller = open_controller(viewer)

    def paint():
        controller.painting.paint(value := int(rng.integers(3)))
        y, x = rng.integers(60, size=2)
        expected[controller.entry.image][y : y + 4, x : x + 4] = value
        controller.entry.strokes.data_setitem(tuple(np.mgrid[y : y + 4, x : x + 4].reshape(2, -1)), value)

    def rename():
        viewer.layers[int(rng.integers(len(viewer.layers)))].name = f"name {rng.integers(10**6)}"

    def delete():
        layer = viewer.layers.pop(int(rng.integers(len(viewer.layers))))
        controller.tick()
        if layer in images:
            viewer.layers.append(layer)

    def reopen():
        nonlocal controller
        controller.close()
        controller = open_controller(viewer)

    def toggle():
        controller.choose(**{rng.choice(["contrast", "interest", "superpixels"]): rng.random() < 0.5})

    def undo_and_redo():
        controller.painting.paint(1)
        controller.entry.strokes.undo()
        controller.entry.strokes.redo()

    def reclassify():
        controller.change_class(3, is_object=bool(rng.integers(2)), colour=f"#{rng.integers(2**24):06x}")

    def resize():
        controller.change_settings(superpixel_size=int(rng.integers(4, 12)))

    def proofread():
        """Whatever it locks must stay as it is, until the next gesture."""
        controller.settle()
        tools, entry = controller.proofreading, controller.entry
        path = rng.integers(2, 60, size=(4, 2))
        before = entry.read_strokes()
        gestures = [partial(tools.use, tool, path) for tool in ("accept", "delete", "cut", "merge", "draw", "unlock")]
        gestures += [partial(tools.set_done, rng.random() < 0.5), controller.review.next, tools.undo, tools.redo]
        gesture = gestures[rng.integers(len(gestures))]
        gesture()
        if gesture in (tools.undo, tools.redo):
            expected[entry.image] = entry.read_strokes().copy()
        else:  # only the object strokes under a deleted object may go
            gone = before != entry.read_strokes()
            assert (before[gone] >= 2).all() and not tools.objects()[gone].any()
            expected[entry.image][gone] = 0
        locked[entry.image] = tools.locks.labels(before.shape)
        controller.jobs.say("")  # a random gesture may find nothing to act on
        controller.settle()
        controller.jobs.say("")

    actions = [paint] * 5 + [proofread] * 4 + [undo_and_redo, reclassify, resize, controller.cancel, controller.update]
    actions += [rename, delete, reopen, toggle, lambda: controller.select(images[rng.integers(2)])]
    for _ in range(50):
        actions[rng.integers(len(actions))]()
        controller.settle() if rng.random() < 0.4 else controller.tick()
        assert not controller.failed, controller.message
    for image in images:
        controller.select(image)
        assert np.array_equal(viewer.layers.selection.active.data, expected[image])
        controller.settle()
        objects = controller.outcome.shown.objects
        assert np.array_equal(objects * np.isin(objects, locked[image]), locked[image])

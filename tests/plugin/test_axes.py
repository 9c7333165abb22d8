"""Channels, time and several images, against the Python API."""

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.plugin._axes import axis_choices
from napari_superpixel_crf.plugin._source import image_loader
from napari_superpixel_crf.samples import synthetic_nuclei


@pytest.fixture(scope="module")
def second(sample):
    return synthetic_nuclei(seed=3, shape=sample.image.shape, n_nuclei=9, radius=7)


def test_separate_layers_are_channels_until_one_is_deleted(painted, viewer, sample):
    pixels = sample.image.data[..., 0]
    green, small = viewer.add_image(pixels[::-1], name="green"), viewer.add_image(pixels[:9])
    assert painted.channel_choices == [green]
    painted.set_channels([green])
    painted.settle()
    image = Image(np.stack([pixels, pixels[::-1]]), channel_axis=0)
    expected = Localizer().fit([image], [sample.strokes]).predict(image, sample.strokes)
    assert np.array_equal(viewer.layers["X mask"].data, expected.mask)
    assert painted.outcome.image.channel_names == ("X", "green")
    painted.set_channels([small])
    assert painted.failed and painted.entry.channels == [green]
    viewer.layers.remove(green)
    painted.settle()
    assert painted.outcome.image.n_channels == 1


@pytest.mark.parametrize("axes", ["CYX", "YXC", "CZYX", "ZCYX", "TCYX", "ZTYX", "TZCYX"])
def test_each_reading_gives_the_same_pixels_and_spacing(open_controller, axes):
    sizes, steps = dict(zip("TZYXC", (3, 4, 20, 24, 2), strict=True)), dict(zip("TZYXC", (7, 3, 2, 2, 1), strict=True))
    known = [axis for axis in sizes if axis in axes]
    pixels = np.random.default_rng(0).random([sizes[axis] for axis in known])
    viewer = ViewerModel()
    viewer.add_image(pixels.transpose([known.index(axis) for axis in axes]), scale=[steps[axis] for axis in axes])
    controller = open_controller(viewer)
    controller.set_axes(axes)
    controller.settle()
    image, expected = controller.outcome.image, pixels[controller.entry.time] if "T" in axes else pixels
    assert np.array_equal(image.data, expected if "C" in axes else expected[..., None])
    assert image.spacing == tuple(steps[axis] for axis in "ZYX" if axis in axes)


def test_strokes_return_with_their_reading(open_controller):
    viewer = ViewerModel()
    viewer.add_image(np.zeros((2, 20, 24)), name="X")
    controller = open_controller(viewer)
    viewer.layers["X strokes"].data[1, 5, 6] = 2
    for axes, painted in (("CYX", []), ("TYX", [[1, 5, 6]]), ("ZYX", [[1, 5, 6]])):
        controller.set_axes(axes)
        controller.settle()
        assert np.argwhere(viewer.layers["X strokes"].data).tolist() == painted


def test_a_time_series_trains_on_every_painted_frame_and_shows_one(open_controller, sample, second):
    frames = [sample.image.data[..., 0], second.image.data[..., 0], sample.image.data[::-1, :, 0]]
    strokes = np.stack([sample.strokes, second.strokes, 0 * sample.strokes])
    viewer = ViewerModel()
    viewer.add_image(np.stack(frames), name="X", axis_labels=("time", "y", "x"))
    viewer.add_labels(strokes, name="X strokes")
    controller = open_controller(viewer)
    model = Localizer().fit(frames[:2], strokes[:2])
    for time in (2, 0, 1):
        viewer.dims.set_current_step(0, time)
        controller.settle()
        assert np.array_equal(viewer.layers["X objects"].data, model.predict(frames[time], strokes[time]).objects)


def test_files_with_no_layer_train_the_model_and_keep_their_strokes(painted, viewer, sample, second, tmp_path):
    tifffile.imwrite(tmp_path / "b.tif", second.image.data[..., 0])
    tifffile.imwrite(tmp_path / "colour.tif", np.full((8, 8, 3), (200, 90, 30), np.uint8))
    first, document = painted.entry, painted.project.add(tmp_path / "b.tif", second.strokes)
    for name in ("colour.tif", "moved.tif"):
        painted.project.add(tmp_path / name, np.ones((8, 8), np.uint8))
    painted.loop.refresh()
    painted.settle()
    model = Localizer().fit([sample.image, second.image], [sample.strokes, second.strokes])
    assert np.array_equal(viewer.layers["X mask"].data, model.predict(sample.image, sample.strokes).mask)
    assert "2 images" in painted.message and "Not trained on moved" in painted.message

    painted.loop.open(document)
    painted.settle()
    assert np.array_equal(viewer.layers["b mask"].data, model.predict(second.image, second.strokes).mask)
    viewer.layers["b strokes"].paint((5, 5), 3)
    strokes = viewer.layers["b strokes"].data.copy()
    painted.loop.open(first)
    painted.settle()
    assert all(layer.name.startswith("X") for layer in viewer.layers)
    assert np.array_equal(document.read_strokes(), strokes)


@pytest.mark.parametrize("axes", ["TCZYX", "ZCYX", "TCYX", "ZYXC", "YXZ", "CYXT"])
def test_labelled_axes_count_in_any_order(open_controller, axes):
    sizes, steps = dict(zip("TZYXC", (3, 4, 20, 24, 2), strict=True)), dict(zip("TZYXC", (7, 3, 2, 2, 1), strict=True))
    known = [axis for axis in sizes if axis in axes]
    pixels = np.random.default_rng(0).random([sizes[axis] for axis in known])
    stored = pixels.transpose([known.index(axis) for axis in axes])
    viewer = ViewerModel()
    layer = viewer.add_image(stored, name="X", axis_labels=tuple(axes.lower()), scale=[steps[axis] for axis in axes])
    untouched = image_loader([layer], axis_choices(layer)[0], 1)()  # as the SPCM dock reads it
    controller = open_controller(viewer)
    assert viewer.layers["X strokes"].data.shape == tuple(sizes[axis] for axis in known if axis != "C")
    for image, time in ((untouched, 1), (controller.outcome.image, controller.entry.time)):
        expected = pixels[time] if "T" in axes else pixels
        assert np.array_equal(image.data, expected if "C" in axes else expected[..., None])
        assert image.spacing == tuple(steps[axis] for axis in "ZYX" if axis in axes)


@pytest.mark.parametrize("shape", [(1, 96, 112), (96, 112, 1), (1, 1, 1, 1, 96, 112), (2, 1, 96, 112)])
def test_an_axis_of_length_1_is_no_depth(open_controller, sample, shape):
    viewer = ViewerModel()
    viewer.add_image(np.resize(sample.image.data, shape), name="X")
    strokes = np.zeros(shape, np.uint8)
    strokes.flat[: sample.strokes.size] = sample.strokes.ravel()
    viewer.add_labels(strokes, name="X strokes")
    viewer.dims.set_current_step(0, 0)
    controller = open_controller(viewer)
    expected = Localizer().fit([sample.image], [sample.strokes]).predict(sample.image.data[..., 0], sample.strokes)
    assert controller.outcome.image.shape == sample.image.shape
    assert np.array_equal(viewer.layers["X mask"].data, expected.mask)


@pytest.mark.parametrize(
    ("titles", "names"),
    [
        (["GFP", "DAPI [1]"], ("GFP", "DAPI")),
        (["0 :: well :: GFP", "0 :: well :: DAPI"], ("GFP", "DAPI")),
        (["Image", "Image [1]"], None),
    ],
)
def test_joined_layers_are_the_file_that_they_came_from_whichever_was_chosen(open_controller, sample, titles, names):
    pixels, viewer = np.stack([sample.image.data[::-1, :, 0], sample.image.data[..., 0]], -1), ViewerModel()
    first, second = viewer.add_image(pixels, channel_axis=-1, name=titles)
    viewer.layers.selection.active = second
    controller = open_controller(viewer)
    controller.set_channels([first])
    controller.settle()
    assert np.array_equal(controller.outcome.image.data, pixels) and controller.outcome.image.channel_names == names

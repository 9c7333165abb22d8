from pathlib import Path

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from npe2 import PluginManager, PluginManifest

from napari_superpixel_crf import InputError, Localizer, read_image
from napari_superpixel_crf.io.scenes import SUFFIXES, list_scenes
from napari_superpixel_crf.plugin._contributions import get_reader
from napari_superpixel_crf.plugin._painting.snapshots import EntrySnapshot
from napari_superpixel_crf.plugin.demo import PLUGIN
from napari_superpixel_crf.samples import thorax_phantom


@pytest.fixture(autouse=True, scope="module")
def plugins():
    """A window looks for plugins itself, and a `ViewerModel` does not."""
    PluginManager.instance().discover()


@pytest.fixture
def two_channels(sample, tmp_path):
    pixels = sample.image.data[..., 0]
    metadata = {"axes": "CYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "Channel": {"Name": ["GFP", "DAPI"]}}
    tifffile.imwrite(tmp_path / "cells.ome.tif", np.stack([pixels[::-1], pixels]), metadata=metadata)
    return tmp_path / "cells.ome.tif"


def test_a_channel_layer_stands_for_the_whole_file(two_channels, sample, open_controller):
    viewer = ViewerModel()
    viewer.open(two_channels, plugin=PLUGIN)
    viewer.add_labels(sample.strokes.copy(), name="cells DAPI strokes")
    controller = open_controller(viewer)
    image = read_image(two_channels)
    expected = Localizer().fit([image], [sample.strokes]).predict(image, sample.strokes)
    assert np.array_equal(viewer.layers["cells DAPI mask"].data, expected.mask)
    seen = controller.outcome.image
    assert (seen.n_channels, seen.spacing, seen.spacing_unit) == (2, (0.25, 0.25), "µm")

    viewer.layers["cells DAPI"].data = sample.image.data[..., 0].copy()
    controller.settle()
    assert controller.outcome.image.n_channels == 1


def test_a_time_series_has_its_axis_and_a_damaged_file_is_named(tmp_path):
    path = str(tmp_path / "movie.tif")
    tifffile.imwrite(path, np.zeros((5, 8, 9), np.uint8), imagej=True, metadata={"axes": "TYX"})
    (layer,) = ViewerModel().open(path, plugin=PLUGIN)
    assert layer.data.shape == (5, 8, 9) and layer.axis_labels == ("T", "Y", "X")
    Path(path).write_bytes(b"no TIFF")
    with pytest.raises(InputError, match=r"movie\.tif"):
        get_reader(path)(path)


@pytest.mark.parametrize(
    "key", [entry.key for entry in PluginManifest.from_distribution(PLUGIN).contributions.sample_data]
)
def test_each_sample_gives_objects_at_once(key, open_controller):
    viewer = ViewerModel()
    viewer.open_sample(PLUGIN, key)
    count = open_controller(viewer).outcome.result.objects.max()
    assert count == thorax_phantom().instances.max() if key == "thorax_phantom" else count > 20


def test_each_scene_is_a_layer_that_the_dock_knows_by_its_own_path(sample, tmp_path, open_controller):
    planes = [sample.image.data[..., 0], sample.image.data[::-1, :50, 0]]
    with tifffile.TiffWriter(path := tmp_path / "wells.ome.tif") as tiff:
        for name, plane in zip(("A1", "<b>A2"), planes, strict=True):
            tiff.write(plane, metadata={"Name": name})
    viewer = ViewerModel()
    viewer.open(path, plugin=PLUGIN)
    controller = open_controller(viewer)
    assert [(layer.name, layer.visible) for layer in controller.workspace.images] == [
        ("wells__b_A2", False),
        ("wells_A1", True),
    ]
    for layer, scene, plane in zip(controller.workspace.images[::-1], list_scenes(path), planes, strict=True):
        controller.select(layer)
        controller.settle()
        assert np.array_equal(controller.outcome.image.data[..., 0], plane)
        assert EntrySnapshot(controller.entry).entry().path == scene
        assert [own for own in controller.workspace.images if own.visible] == [layer]


def test_napari_keeps_pictures_to_itself_and_offers_this_reader_for_the_rest():
    def is_offered(suffix):
        return PLUGIN in {
            reader.plugin_name for reader in PluginManager.instance().iter_compatible_readers(["a" + suffix])
        }

    assert {suffix for suffix in SUFFIXES if not is_offered(suffix)} == {".png", ".jpg", ".jpeg", ".bmp"}


def test_a_stack_with_unnamed_axes_keeps_its_pixel_size(tmp_path, open_controller):
    size = {"resolution": (40_000, 20_000), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(path := tmp_path / "stack.tif", np.zeros((5, 20, 24), np.uint8), **size)
    viewer = ViewerModel()
    viewer.open(path, plugin=PLUGIN)
    assert open_controller(viewer).outcome.image.spacing_mm == pytest.approx(read_image(path, "ZYX").spacing_mm)

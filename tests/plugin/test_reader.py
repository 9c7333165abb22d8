from pathlib import Path

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from npe2 import PluginManager, PluginManifest

from napari_superpixel_crf import InputError, Localizer, read_image
from napari_superpixel_crf.plugin.demo import PLUGIN
from napari_superpixel_crf.plugin.reader import get_reader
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

import numpy as np
import pytest
import tifffile
from napari import layers
from napari.components import ViewerModel
from npe2 import PluginManager

from napari_superpixel_crf import Image, InputError, Localizer
from napari_superpixel_crf.geometry import Geometry
from napari_superpixel_crf.io.exports import export
from napari_superpixel_crf.plugin._contributions import SETTINGS, write_layer
from napari_superpixel_crf.plugin._layer_data import as_layer_data
from napari_superpixel_crf.samples import synthetic_nuclei

PLUGIN = "napari-superpixel-crf"


@pytest.fixture(scope="module", autouse=True)
def discovered():
    PluginManager.instance().discover()


def reopen(path):
    (layer,) = ViewerModel().open(path, plugin=PLUGIN)
    assert isinstance(layer, layers.Labels)
    return layer


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif", "a.ome.zarr"])
@pytest.mark.parametrize("shape", [(9, 600), (3, 8, 7)])
def test_a_saved_layer_comes_back_in_its_place(tmp_path, name, shape):
    random, ndim = np.random.default_rng(0), len(shape)
    affine = np.eye(ndim + 1)
    affine[0, -1] = 7
    place = {"scale": (-2, 0.5, 0.25)[:ndim], "translate": random.random(ndim), "rotate": 30, "affine": affine}
    saved = layers.Labels(random.integers(300, size=shape), units="µm", metadata={SETTINGS: {"split": True}}, **place)
    assert saved.save(str(tmp_path / name), plugin=PLUGIN) == [str(tmp_path / name)]
    back = reopen(tmp_path / name)
    np.testing.assert_array_equal(back.data[0] if back.multiscale else back.data, saved.data)
    for point in random.random((5, ndim)):
        np.testing.assert_allclose(back.data_to_world(point), saved.data_to_world(point))
    assert (back.units, back.metadata) == (saved.units, saved.metadata)


@pytest.mark.parametrize("grid", [None, Geometry((80, 64, 1), (0.5, 0.5, 1.0), (3.0, -8.0, 0.0))])
def test_an_export_lies_on_its_image_and_names_its_settings(tmp_path, grid):
    sample = synthetic_nuclei(0, (64, 80), 5, radius=7)
    image = Image(sample.image.data, -1, (0.5, 0.5), spacing_unit="mm", geometry=grid)
    result = Localizer().fit([image], [sample.strokes]).predict(image)
    export("mask", tmp_path / "a_mask.tif", image, result)
    back, shown = reopen(tmp_path / "a_mask.tif"), layers.Layer.create(*as_layer_data(image, "a")[0])
    np.testing.assert_array_equal(back.data, result.mask)
    np.testing.assert_allclose(back.extent.world, shown.extent.world)
    assert (back.units, back.metadata[SETTINGS]) == (shown.units, result.settings.model_dump())


def test_four_axes_are_refused(tmp_path):
    with pytest.raises(InputError, match="4 axes"):
        write_layer(str(tmp_path / "a.tif"), *layers.Labels(np.ones((2,) * 4, int)).as_layer_data_tuple()[:2])


@pytest.mark.parametrize("plugin", [None, "napari"])
@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif", "a"])
def test_napari_saves_labels_as_it_would_without_the_plugin(tmp_path, name, plugin):
    labels = -np.ones((2, 5, 8, 8), np.int32)
    (written,) = layers.Labels(labels).save(str(tmp_path / name), plugin=plugin)
    np.testing.assert_array_equal(tifffile.imread(written), labels)

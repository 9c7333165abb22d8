import dask.array as da
import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel

from napari_superpixel_crf import read_image
from napari_superpixel_crf.io import _memory as limits
from napari_superpixel_crf.plugin import _axes as axes
from napari_superpixel_crf.plugin import _layer_data as layer_data
from napari_superpixel_crf.plugin import _source as conversion
from napari_superpixel_crf.plugin._contributions import get_reader


def opened(path):
    ((data, options, _),) = get_reader(str(path))(str(path))
    return ViewerModel().add_image(data, **options)


def loaded(layer, time=0):
    return conversion.image_loader([layer], axes.axis_choices(layer)[0], time)()


@pytest.mark.parametrize(
    ("axes", "shape"), [("YX", (64, 96)), ("YXS", (64, 96, 3)), ("CYX", (2, 64, 96)), ("TZYX", (2, 2, 64, 96))]
)
def test_a_pyramid_opens_lazily_and_is_used_at_full_resolution(tmp_path, axes, shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    metadata = {"axes": axes, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "Channel": {"Name": ["GFP", "DAPI"]}}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        options = {"tile": (32, 32), "photometric": "rgb" if "S" in axes else "minisblack"}
        tiff.write(pixels, subifds=1, metadata=metadata, **options)
        tiff.write(pixels[tuple(slice(None, None, 1 + (axis in "YX")) for axis in axes)], subfiletype=1, **options)
    layer, time = opened(tmp_path / "a.ome.tif"), int("T" in axes)
    assert layer.multiscale and [type(level) for level in layer.data] == [da.Array] * 2
    image, expected = loaded(layer, time), read_image(tmp_path / "a.ome.tif", frame=time)
    np.testing.assert_array_equal(image.data, expected.data)
    assert image.spacing == expected.spacing and image.spacing_unit == "µm"
    assert image.n_channels == 1 or image.channel_names == expected.channel_names


def test_a_large_flat_file_gets_coarse_levels(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WHOLE_PLANE", 1000)
    monkeypatch.setattr(layer_data, "_CHUNK", 32)
    pixels = np.random.default_rng(0).integers(0, 4096, (64, 96), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    layer = opened(tmp_path / "a.tif")
    assert [level.shape for level in layer.data] == [(64, 96), (32, 48), (16, 24)]
    np.testing.assert_array_equal(layer.data[2], pixels[::4, ::4])
    np.testing.assert_array_equal(loaded(layer).data[..., 0], pixels)

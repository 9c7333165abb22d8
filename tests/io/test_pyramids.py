import json
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
import zarr

from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.io.pyramids import write_pyramid

NAMES = ["a.ome.tif", "a.ome.zarr"]


class Watched:
    """An array that can only be sliced, and fails after some reads."""

    def __init__(self, array, reads=np.inf):
        self.array, self.shape, self.reads, self.largest = array, array.shape, reads, 0

    def __getitem__(self, box):
        self.reads -= 1
        if self.reads < 0:
            raise KeyboardInterrupt
        self.largest = max(self.largest, self.array[box].size)
        return self.array[box]


def levels(path):
    if path.suffix == ".zarr":
        group = zarr.open_group(path, mode="r")
        return [group[level["path"]][:] for level in group.attrs["multiscales"][0]["datasets"]]
    with tifffile.TiffFile(path) as tiff:
        return [level.asarray() for level in tiff.series[0].levels]


def sparse(shape, top):
    labels = np.zeros(shape, np.int64)
    labels.flat[np.random.default_rng(0).integers(labels.size, size=3000)] = np.arange(3000) % top
    labels.flat[-1] = top
    return labels


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("shape", "top", "dtype", "count"),
    [((7, 5), 1, "u1", 1), ((515, 8301), 70_000, "u4", 6), ((2051, 33), 255, "u1", 4), ((3, 40, 600), 256, "u2", 2)],
)
def test_levels_are_strided_copies_read_in_blocks(tmp_path, name, shape, top, dtype, count):
    source = Watched(sparse(shape, top))
    write_pyramid(tmp_path / name, source)
    found = levels(tmp_path / name)
    assert len(found) == count
    for index, level in enumerate(found):
        assert level.dtype == dtype
        assert np.array_equal(level, source.array[..., :: 2**index, :: 2**index])
    assert source.largest <= 2048**2
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_ome_tiff_has_tiled_sub_resolutions_and_its_calibration(tmp_path):
    write_pyramid(tmp_path / NAMES[0], sparse((600, 1100), 9), (0.5, 0.25), "µm", {"preset": "<é&>"})
    with tifffile.TiffFile(tmp_path / NAMES[0]) as tiff:
        (page,) = tiff.pages
        assert page.is_tiled and page.subfiletype == 0
        assert [(sub.subfiletype, sub.is_tiled) for sub in page.pages] == [(1, True)] * 2
        root = ElementTree.fromstring(tiff.ome_metadata)
    pixels = root.find(".//{*}Pixels").attrib
    assert [pixels[f"PhysicalSize{key}"] for key in ("Y", "X", "XUnit")] == ["0.5", "0.25", "µm"]
    assert json.loads(root.find(".//{*}Description").text)["preset"] == "<é&>"


def test_ome_zarr_follows_version_0_4(tmp_path):
    path = tmp_path / NAMES[1]
    write_pyramid(path, sparse((2, 30, 600), 9), (2, 0.5, 0.25), "µm", {"preset": "auto"})
    (pyramid,) = json.loads((path / ".zattrs").read_text())["multiscales"]
    assert (pyramid["version"], pyramid["metadata"]["preset"]) == ("0.4", "auto")
    assert pyramid["axes"] == [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    assert pyramid["datasets"][1]["coordinateTransformations"] == [{"type": "scale", "scale": [2, 1, 0.5]}]
    array = json.loads((path / "0" / ".zarray").read_text())
    assert (array["zarr_format"], array["dimension_separator"]) == (2, "/")


@pytest.mark.parametrize("name", NAMES)
def test_an_interrupted_write_leaves_the_old_output_and_a_whole_one_replaces_it(tmp_path, name):
    old, new = sparse((9, 600), 3), sparse((8, 500), 5)
    write_pyramid(tmp_path / name, old)
    with pytest.raises(KeyboardInterrupt):
        write_pyramid(tmp_path / name, Watched(new, reads=1))
    assert np.array_equal(levels(tmp_path / name)[0], old)
    write_pyramid(tmp_path / name, new)
    assert np.array_equal(levels(tmp_path / name), [new])
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("name", "labels"), [("a.tif", [[1]]), (NAMES[0], [[-1]]), (NAMES[1], [[0.5]]), (NAMES[1], [1])]
)
def test_bad_input_writes_nothing(tmp_path, name, labels):
    with pytest.raises(InputError):
        write_pyramid(tmp_path / name, np.array(labels))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("unit", [None, "µm"])
@pytest.mark.parametrize("shape", [(9, 1100), (3, 8, 7)])
def test_ome_zarr_is_valid_as_an_image_and_as_labels(tmp_path, shape, unit):
    from ome_zarr_models.v04 import Image, ImageLabel

    write_pyramid(tmp_path / "a.ome.zarr", np.ones(shape, int), (2, 0.5, 0.5)[-len(shape) :], unit)
    for model in (Image, ImageLabel):
        (pyramid,) = model.from_zarr(zarr.open_group(tmp_path / "a.ome.zarr", mode="r")).attributes.multiscales
        assert [axis.name for axis in pyramid.axes] == list("zyx"[-len(shape) :])

from importlib.metadata import version

import numpy as np
import PIL.Image
import pytest
import SimpleITK
import tifffile

from napari_superpixel_crf import InputError, read_image
from napari_superpixel_crf.io.masks import read_annotation, read_labels, write_labels, write_signed_map
from napari_superpixel_crf.io.records import read_record

IDS = np.array([[0, 0, 1, 1], [0, 2, 2, 0], [5, 0, 0, 0]], np.uint8)


@pytest.mark.parametrize("shape", [(9, 11), (9, 3), (3, 9, 11), (5, 9, 4)])
@pytest.mark.parametrize(("top", "dtype"), [(255, np.uint8), (256, np.uint16), (70_000, np.uint32)])
@pytest.mark.parametrize("unit", ["µm", "Å", None])
def test_labels_keep_their_values_and_pixel_size(tmp_path, shape, top, dtype, unit):
    labels = np.random.default_rng(0).integers(0, top, shape)
    labels.flat[0] = top
    spacing = (2.18, 0.325, 0.1234567)[-len(shape) :]
    write_labels(tmp_path / "a.tif", labels, spacing, unit)
    np.testing.assert_array_equal(read_labels(tmp_path / "a.tif"), labels.astype(dtype), strict=True)
    image = read_image(tmp_path / "a.tif")
    assert (image.shape, image.spacing, image.spacing_unit) == (shape, pytest.approx(spacing), unit)


def test_pillow_reads_a_mask(tmp_path):
    mask = np.zeros((400, 400), bool)
    mask[100:200, 50:300] = True
    write_labels(tmp_path / "a.tif", mask, (0.5, 0.25), "micrometer")
    with PIL.Image.open(tmp_path / "a.tif") as picture:
        np.testing.assert_array_equal(picture, mask.astype(np.uint8), strict=True)
        assert picture.info["resolution"] == (4, 2)
        assert {"unit=\\u00B5m", "max=1"} <= set(picture.tag_v2[270].splitlines())
    assert (tmp_path / "a.tif").stat().st_size < mask.size / 20


@pytest.mark.parametrize("value", [-1, 0.5, np.nan, np.inf, 2**32])
def test_values_that_are_not_labels_are_refused(tmp_path, value):
    labels = np.full((4, 5), value)
    with pytest.raises(InputError, match="whole numbers"):
        write_labels(tmp_path / "a.tif", labels)
    assert not list(tmp_path.iterdir())
    tifffile.imwrite(tmp_path / "a.tif", labels)
    with pytest.raises(InputError, match="whole numbers"):
        read_labels(tmp_path / "a.tif")


@pytest.mark.parametrize(("mode", "name"), [("L", "a.png"), ("RGB", "a.bmp"), ("RGBA", "a.png"), ("F", "a.tif")])
def test_labels_in_any_grey_form(tmp_path, mode, name):
    PIL.Image.fromarray(IDS).convert(mode).save(tmp_path / name)
    np.testing.assert_array_equal(read_labels(tmp_path / name), IDS, strict=True)


def test_a_palette_gives_its_indices_and_colour_is_refused(tmp_path):
    picture = PIL.Image.fromarray(IDS)
    picture.putpalette(list(range(200, 218)))
    picture.save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_labels(tmp_path / "a.png"), IDS)
    picture.convert("RGB").save(tmp_path / "a.png")
    with pytest.raises(InputError, match="colour picture"):
        read_labels(tmp_path / "a.png")


def test_each_kind_of_annotation(tmp_path):
    write_labels(ids := tmp_path / "ids.tif", IDS)
    write_labels(mask := tmp_path / "mask.tif", 255 * (IDS > 0))
    full = [[1, 1, 2, 2], [1, 2, 2, 1], [2, 1, 1, 1]]
    for path, kind, strokes, instances in [
        (ids, "strokes", IDS, None),
        (ids, "instances", full, IDS),
        (mask, "mask", full, None),
    ]:
        annotation = read_annotation(path, kind, IDS.shape)
        np.testing.assert_array_equal(annotation.strokes, strokes)
        np.testing.assert_array_equal(annotation.instances, instances)
    for path, kind in [(mask, "strokes"), (ids, "mask")]:
        with pytest.raises(InputError, match=rf"{path.name}.*set the label kind"):
            read_annotation(path, kind, IDS.shape)
    with pytest.raises(InputError, match="same shape"):
        read_annotation(ids, "strokes", (4, 3))


def shown_brightness(path):
    """Each pixel on ImageJ's screen, from 0 to 1, by the file's display range and colour table."""
    with tifffile.TiffFile(path) as tiff:
        page, low, high = tiff.pages.first, tiff.imagej_metadata["min"], tiff.imagej_metadata["max"]
        levels = ((page.asarray().astype(float) - low) / (high - low)).clip(0, 1)
        return (
            levels if page.colormap is None else page.colormap.max(axis=0)[(255 * levels).round().astype(int)] / 65535
        )


@pytest.mark.parametrize("top", [1, 2, 255, 256, 70_000])
def test_every_id_is_visible_and_other_readers_get_the_ids(tmp_path, top):
    labels = np.array([[0, 1, top]] * 2)
    write_labels(tmp_path / "a.tif", labels, record={"settings": {"name": "é\n"}})
    assert shown_brightness(tmp_path / "a.tif")[0].tolist() == [0, 1, 1]
    np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(tmp_path / "a.tif")), labels)
    np.testing.assert_array_equal(read_labels(tmp_path / "a.tif"), labels)
    record = read_record(tmp_path / "a.tif")
    assert (record["version"], record["settings"]) == (version("napari-superpixel-crf"), {"name": "é\n"})


@pytest.mark.parametrize(("row", "shown"), [([-4, 0, 2], [0, 0.5, 0.75]), ([0, 0, 0], [0.5] * 3)])
def test_a_signed_map_has_zero_at_mid_grey(tmp_path, row, shown):
    write_signed_map(tmp_path / "a.tif", np.array([row] * 2))
    assert tifffile.imread(tmp_path / "a.tif")[0].tolist() == row
    assert shown_brightness(tmp_path / "a.tif")[0].tolist() == shown

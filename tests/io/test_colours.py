"""Stored colour and orientation are read as a viewer shows them, in an image and in its labels alike."""

import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL import ExifTags, ImageOps

from napari_superpixel_crf import InputError, read_image
from napari_superpixel_crf.io import _memory
from napari_superpixel_crf.io.lazy import open_lazily
from napari_superpixel_crf.io.masks import read_labels

RGB = np.random.default_rng(0).integers(110, 200, (32, 48, 3), np.uint8)
MASK = RGB[..., 0] > 170
BOX = (slice(3, 20, 2), slice(7, 30, 3))


def assert_reads_as(path, expected, atol=0):
    np.testing.assert_allclose(read_image(path).data.astype(float), np.atleast_3d(expected), atol=atol, rtol=0)
    np.testing.assert_array_equal(open_lazily(path).read(BOX).data, read_image(path).data[BOX])


@pytest.mark.parametrize(("dtype", "bits"), [("u1", 8), ("u2", 16), ("u2", 12)])
def test_white_is_zero(tmp_path, dtype, bits):
    stored = 2**bits - 1 - RGB[..., 0].astype(dtype)
    tifffile.imwrite(path := tmp_path / "a.tif", stored, photometric="miniswhite", bitspersample=bits)
    assert_reads_as(path, RGB[..., 0])
    np.testing.assert_array_equal(read_labels(path), RGB[..., 0])


def test_one_bit_with_white_as_zero_is_inverted_unless_it_is_a_boolean_array(tmp_path):
    tifffile.imwrite(tmp_path / "array.tif", MASK)
    tifffile.imwrite(tmp_path / "fax.tif", ~MASK, photometric="miniswhite", metadata=None, software="scanner")
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_labels(path), MASK)


def test_an_inverting_table_of_imagej_changes_no_value(tmp_path):
    stored, description = MASK * np.uint8(255), tifffile.imagej_description(MASK.shape)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite", description=description, metadata=None)
    np.testing.assert_array_equal(read_labels(tmp_path / "a.tif"), stored)


@pytest.mark.parametrize("mode", ["YCbCr", "LAB", "CMYK"])
def test_other_colour_spaces_give_rgb(tmp_path, mode):
    PIL.Image.fromarray(RGB).convert(mode).save(path := tmp_path / "a.tif")
    assert_reads_as(path, RGB, atol=4)
    assert read_image(path).channel_names == ("red", "green", "blue")


@pytest.mark.parametrize(("kind", "offset"), [("cielab", 0), ("icclab", 2**15)])
def test_lab_in_16_bits_and_in_planes(tmp_path, kind, offset):
    red = np.array([54.29 * 655.35, 80.80 * 256 + offset, 69.89 * 256 + offset]).astype(np.uint16)
    planes = np.broadcast_to(red[:, None, None], (3, 32, 48))
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric=kind, planarconfig="separate")
    assert_reads_as(tmp_path / "a.tif", np.broadcast_to([65535, 0, 0], RGB.shape), atol=200)


def test_jpeg_in_a_tiff_is_not_converted_twice(tmp_path):
    flat = np.full_like(RGB, (200, 100, 50))
    tifffile.imwrite(tmp_path / "a.tif", flat, compression="jpeg", tile=(16, 16))
    assert_reads_as(tmp_path / "a.tif", flat, atol=3)


def test_a_colour_space_that_is_not_read_is_named(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", RGB)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["PhotometricInterpretation"].overwrite(10)
    with pytest.raises(InputError, match="ITULAB"):
        read_image(path)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation(tmp_path, name, orientation):
    picture = PIL.Image.fromarray(RGB[..., 0])
    picture.getexif()[ExifTags.Base.Orientation] = orientation
    picture.save(path := tmp_path / name, exif=picture.getexif(), **{"a.jpg": {"quality": 100}}.get(name, {}))
    assert_reads_as(path, np.array(ImageOps.exif_transpose(picture)), atol=2 * ("jpg" in name))
    if "jpg" in name:
        with pytest.raises(InputError, match="JPEG, which alters values"):
            read_labels(path)
    else:
        np.testing.assert_array_equal(read_labels(path), read_image(path).data[..., 0])


def test_a_turned_picture_turns_its_pixel_size(tmp_path):
    size = {"resolution": (40_000, 20_000), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(tmp_path / "a.tif", RGB, extratags=[(274, "H", 1, 6)], **size)
    assert read_image(tmp_path / "a.tif").spacing == pytest.approx((0.25, 0.5))


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif"])
@pytest.mark.parametrize(
    ("colours", "expected"),
    [
        ([(255,) * 3, (0,) * 3], [255, 0]),
        ([(2,) * 3, (0,) * 3, (1,) * 3], [2, 0, 1]),
        ([(255, 0, 0), (0, 0, 0)], [1, 0]),
        ([(255, 0, 0), (0, 0, 0), (0, 255, 0)], [1, 0, 2]),
        ([(0, 0, 0), (128, 0, 0), (0, 128, 0)], [0, 1, 2]),
        ([(255,) * 3, (0, 0, 255), (0, 0, 0)], [0, 1, 2]),
    ],
    ids=["white first", "grey strokes", "red first", "black is commonest", "class numbers", "black is a stroke"],
)
def test_labels_with_a_palette(tmp_path, name, colours, expected):
    indices = np.ones((8, 8), np.uint8)
    indices[0, : len(colours)] = range(len(colours))
    picture = PIL.Image.fromarray(indices)
    picture.putpalette(np.array(colours, np.uint8).tobytes())
    picture.save(tmp_path / name)
    np.testing.assert_array_equal(read_labels(tmp_path / name), np.array(expected)[indices])


def test_a_palette_that_was_cut_off_is_missed(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", RGB[..., 0], colormap=np.ones((3, 256), np.uint16))
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["ColorMap"].overwrite([2] * 999)  # a longer value moves to the end of the file
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cut short"):
        read_image(path)


@pytest.mark.parametrize("is_stain", [False, True])
def test_a_slide_keeps_a_stain_that_is_marked_as_alpha(tmp_path, monkeypatch, is_stain):
    monkeypatch.setattr(_memory, "MAX_WHOLE_PLANE", 100)
    pixels = np.tile(np.dstack([RGB, RGB[..., 0] if is_stain else np.full_like(RGB[..., 0], 255)]), (20, 20, 1))
    tifffile.imwrite(tmp_path / "a.tif", pixels, tile=(64, 64))
    assert open_lazily(tmp_path / "a.tif").n_channels == 3 + is_stain

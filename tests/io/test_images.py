import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile

from napari_superpixel_crf import InputError, read_image
from napari_superpixel_crf.io.images import read_frames
from napari_superpixel_crf.io.masks import read_labels

RGB = np.random.default_rng(0).integers(0, 256, (12, 17, 3), np.uint8)
STACK = np.random.default_rng(1).integers(0, 4096, (5, 2, 12, 17), np.uint16)  # ZCYX


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif", "Noyau é.PNG"])
@pytest.mark.parametrize("pixels", [RGB, RGB[..., 0]])
def test_lossless_pictures_come_back_exactly(tmp_path, name, pixels):
    PIL.Image.fromarray(pixels).save(tmp_path / name, dpi=(300, 300))
    image = read_image(tmp_path / name)
    np.testing.assert_array_equal(image.data, np.atleast_3d(pixels))
    assert (image.spacing, image.spacing_unit) == ((1, 1), None)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_jpeg(tmp_path, mode):
    PIL.Image.new("RGB", (17, 12), (200, 100, 50)).convert(mode).save(tmp_path / "a.jpg", quality=95)
    image = read_image(tmp_path / "a.jpg")
    np.testing.assert_allclose(image.data, np.broadcast_to([200, 100, 50], (12, 17, 3)), atol=3)
    assert image.channel_names == ("red", "green", "blue")


def test_16_bit_colour_png_keeps_its_depth(tmp_path):
    deep = RGB.astype(np.uint16) * 13
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png").data, deep)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("colour", [RGB, RGB[..., :1]])
def test_opacity_is_dropped_but_a_stain_marked_as_alpha_is_kept(tmp_path, name, colour):
    pixels = np.dstack([colour, np.full((12, 17), 255, np.uint8)])
    PIL.Image.fromarray(pixels).save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name).data, colour)
    pixels[:8, :, -1], pixels[8, :, -1] = 0, 7  # a transparent part with a soft edge
    PIL.Image.fromarray(pixels).save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name).data, colour)
    pixels[..., -1] = RGB[..., 1]
    PIL.Image.fromarray(pixels).save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name).data, pixels)


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif"])
def test_a_palette_gives_its_colours(tmp_path, name):
    picture = PIL.Image.fromarray(RGB).quantize(16)
    picture.save(tmp_path / name)
    data = read_image(tmp_path / name).data
    np.testing.assert_array_equal(data >> 8 * (data.itemsize - 1), picture.convert("RGB"))


def test_planar_rgb(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(RGB, -1, 0), photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").data, RGB)


def test_imagej_hyperstack(tmp_path):
    metadata = {"axes": "ZCYX", "spacing": 2.5, "unit": "micron"}
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, resolution=(4, 2), metadata=metadata)
    image = read_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.data, np.moveaxis(STACK, 1, -1))
    assert (image.spacing, image.spacing_unit) == ((2.5, 0.5, 0.25), "µm")


def test_imagej_channel_labels(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK[0], imagej=True, metadata={"axes": "CYX", "Labels": ["DAPI", "GFP"]})
    image = read_image(tmp_path / "a.tif")
    assert (image.shape, image.channel_names, image.spacing_unit) == ((12, 17), ("DAPI", "GFP"), None)


def test_ome_with_mixed_units(tmp_path):
    sizes = {"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.3, "PhysicalSizeZ": 900, "PhysicalSizeZUnit": "nm"}
    metadata = {"axes": "CZYX", "Channel": {"Name": ["DAPI", "α-tubulin"]}, **sizes}
    tifffile.imwrite(tmp_path / "a.ome.tif", STACK.swapaxes(0, 1), metadata=metadata)
    image = read_image(tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(image.data, np.moveaxis(STACK, 1, -1))
    assert image.spacing == pytest.approx((0.9, 0.3, 0.2))
    assert (image.spacing_unit, image.channel_names) == ("µm", ("DAPI", "α-tubulin"))


def test_plain_resolution_tags(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB, resolution=(40_000, 20_000), resolutionunit="CENTIMETER")
    image = read_image(tmp_path / "a.tif")
    assert (image.spacing, image.spacing_unit) == (pytest.approx((0.5, 0.25)), "µm")


def test_an_unnamed_axis_must_be_named(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, STACK[:, 0])
    with pytest.raises(InputError, match="--axes ZYX"):
        read_image(path)
    assert read_image(path, axes="ZYX").data.shape == (5, 12, 17, 1)
    assert read_image(path, axes="cyx").data.shape == (12, 17, 5)
    for axes in ("YX", "YYX", "QYX", "ZCY"):
        with pytest.raises(InputError, match="do not suit"):
            read_image(path, axes=axes)


@pytest.mark.parametrize("axes", ["TYX", "TCYX", "TZYX", "TZCYX"])
def test_a_time_series_is_read_frame_by_frame(tmp_path, axes):
    full = np.random.default_rng(0).integers(0, 255, (3, 4, 2, 6, 7), np.uint8)
    stored = full[:, slice(None) if "Z" in axes else 0, ..., slice(None) if "C" in axes else 0, :, :]
    tifffile.imwrite(path := tmp_path / "a.tif", stored, imagej=True, metadata={"axes": axes})
    expected = np.moveaxis(stored, -3, -1) if "C" in axes else stored[..., None]
    np.testing.assert_array_equal([frame.data for frame in read_frames(path)], expected, strict=True)
    np.testing.assert_array_equal(read_image(path, frame=2).data, expected[2])
    for frame in (-1, 3):
        with pytest.raises(InputError, match="from 0 to 2"):
            read_image(path, frame=frame)


def test_time_is_not_taken_for_depth(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK[:, 0], imagej=True, metadata={"axes": "TYX"})
    with pytest.raises(InputError, match="time series"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif", "a.jpg"])
@pytest.mark.parametrize("share", [0, 0.02, 0.5])
def test_a_truncated_file_is_an_input_error(tmp_path, name, share):
    path = tmp_path / name
    PIL.Image.fromarray(RGB).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


def test_another_format_is_named_as_such(tmp_path):
    (tmp_path / "a.oib").touch()
    with pytest.raises(InputError, match="not a TIFF"):
        read_image(tmp_path / "a.oib")


@pytest.mark.parametrize("axes", ["ZCYX", "CZYX", "XYZC", "YXCZ", "zcyx"])
def test_axes_count_in_any_order_for_an_image_and_its_labels(tmp_path, axes):
    stored = STACK.transpose(["ZCYX".index(axis) for axis in axes.upper()])
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="minisblack", metadata={"axes": axes})
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").data, np.moveaxis(STACK, 1, -1))
    labels, own = stored.take(0, axes.upper().index("C")), axes.upper().replace("C", "")
    tifffile.imwrite(tmp_path / "b.tif", labels, photometric="minisblack", metadata={"axes": own})
    np.testing.assert_array_equal(read_labels(tmp_path / "b.tif"), STACK[:, 0])


@pytest.mark.parametrize(("step", "unit"), [(-2.5, "micron"), (-2500, "nanometers"), (2.5e6, "pm"), (0.0025, "mm")])
def test_spacing_is_a_magnitude_in_one_unit(tmp_path, step, unit):
    metadata = {"axes": "ZCYX", "spacing": step, "unit": "um", "zunit": unit}
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, resolution=(4, 2), metadata=metadata)
    assert read_image(tmp_path / "a.tif").spacing_mm == pytest.approx((0.0025, 0.0005, 0.00025))


@pytest.mark.parametrize(
    ("stated", "names"),
    [
        (["Channel:0:0", "Channel:0:1"], None),
        (["c:1/2 - well 7", "c:2/2 - well 7"], None),
        (["a_w1.tif", "a_w2.tif"], None),
        (["0", "1"], None),
        (["488", "561"], ("488", "561")),
        (["C3", "C4"], ("C3", "C4")),
        (["Channel 1", "DAPI "], ("channel_1", "DAPI")),
    ],
)
def test_made_up_names_are_no_names(tmp_path, stated, names):
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, metadata={"axes": "ZCYX", "Labels": stated * len(STACK)})
    assert read_image(tmp_path / "a.tif").channel_names == names

import pickle
import struct
import tracemalloc
import zlib

import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr

from napari_superpixel_crf import InputError, read_image
from napari_superpixel_crf.io import _memory
from napari_superpixel_crf.io.images import read_frames
from napari_superpixel_crf.io.lazy import fits_in_memory, open_lazily
from napari_superpixel_crf.io.masks import read_labels

RGB = np.random.default_rng(0).integers(0, 256, (70, 90, 3), np.uint8)
PLANAR = np.moveaxis(RGB, -1, 0)


def write_zarr(path, pixels=None, version="0.5", shape=None, dtype=None):
    """An image with the axes t, c, z, y and x. Given a `shape`, it has no stored chunks."""
    group = zarr.open_group(path, mode="w", zarr_format=3 if version == "0.5" else 2)
    array = group.create_array("s0", shape=shape or pixels.shape, dtype=dtype or pixels.dtype, chunks=(1, 1, 1, 32, 32))
    if pixels is not None:
        array[:] = pixels
    space = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    image = {
        "axes": [{"name": "t", "type": "time"}, {"name": "stain", "type": "channel"}, *space],
        "datasets": [{"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 4, 0.5, 1]}]}],
        "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1, 0.5, 0.5]}],
    }
    metadata = {"multiscales": [image], "omero": {"channels": [{"label": name} for name in "abc"]}}
    group.attrs.update({"ome": metadata | {"version": version}} if version == "0.5" else metadata)
    return path


def write_pyramid(path):
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        tiff.write(RGB, tile=(32, 32), subifds=1, compression="zstd")
        tiff.write(RGB[::2, ::2], tile=(32, 32), subfiletype=1)


WRITERS = {
    "plain.tif": lambda path: tifffile.imwrite(path, RGB),
    "big-endian.tif": lambda path: tifffile.imwrite(path, RGB.astype("u2"), byteorder=">"),
    "strips.tif": lambda path: tifffile.imwrite(path, RGB, compression="lzw", rowsperstrip=7),
    "planar.tif": lambda path: tifffile.imwrite(path, PLANAR, photometric="rgb", tile=(16, 16), compression="zlib"),
    "alpha.tif": lambda path: tifffile.imwrite(path, np.dstack([RGB, RGB[..., 0] | 255]), tile=(16, 16)),
    "imagej.tif": lambda path: tifffile.imwrite(path, PLANAR, imagej=True, metadata={"axes": "CYX"}),
    "pyramid.ome.tif": write_pyramid,
    "a.png": lambda path: PIL.Image.fromarray(RGB).save(path),
    "v4.zarr": lambda path: write_zarr(path, PLANAR[None, :, None], "0.4"),
    "v5.ome.zarr": lambda path: write_zarr(path, PLANAR[None, :, None]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_any_box_is_that_part_of_the_picture_also_after_sending(tmp_path, name):
    WRITERS[name](tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name).data, RGB)
    sent = pickle.dumps(open_lazily(tmp_path / name))
    lazy = pickle.loads(sent)
    assert len(sent) < 1000 and (lazy.shape, lazy.n_channels) == ((70, 90), 3)
    assert len(lazy.levels) == 1 + ("pyramid" in name)
    rng = np.random.default_rng(1)
    for _ in range(4):
        box = tuple(slice(start, start + rng.integers(1, 60), rng.integers(1, 3)) for start in rng.integers(0, 69, 2))
        np.testing.assert_array_equal(lazy.read(box).data, RGB[box])
    np.testing.assert_array_equal(lazy.levels[0][-1, 3:9, 1], RGB[-1, 3:9, 1])


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr_gives_axes_names_and_pixel_size(tmp_path, version):
    pixels = np.random.default_rng(0).random((2, 3, 2, 5, 6))
    frames = read_frames(write_zarr(tmp_path / "a.zarr", pixels, version))
    np.testing.assert_array_equal([frame.data for frame in frames], np.moveaxis(pixels, 1, -1))
    assert (frames[1].spacing, frames[1].spacing_unit, frames[1].channel_names) == ((4, 0.25, 0.5), "µm", tuple("abc"))


def test_a_zarr_folder_that_is_no_image_or_is_damaged_is_named(tmp_path):
    zarr.open_group(tmp_path / "a.zarr", mode="w")
    with pytest.raises(InputError, match="not an OME-Zarr image"):
        read_image(tmp_path / "a.zarr")
    write_zarr(tmp_path / "a.zarr", PLANAR[None, :1, None, :9, :9])
    (tmp_path / "a.zarr/s0/c/0/0/0/0/0").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"a\.zarr is damaged"):
        read_image(tmp_path / "a.zarr")


def test_svs_states_its_pixel_size_in_the_description(tmp_path):
    description = "Aperio Image Library v11\r\n90x70 (32x32) RAW|AppMag = 20|MPP = 0.4990|Left = 25.6"
    tifffile.imwrite(tmp_path / "a.svs", RGB, tile=(32, 32), description=description, metadata=None)
    image = read_image(tmp_path / "a.svs")
    assert (image.spacing, image.spacing_unit) == ((0.499, 0.499), "µm")


def test_declared_units_reach_a_worker_and_leave_the_original_alone(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB[..., 0] / np.float32(100))
    plain = open_lazily(tmp_path / "a.tif")
    sent = pickle.loads(pickle.dumps(plain.with_units(["SUV"])))
    assert sent.read((slice(5, 40), slice(7, 9))).channel_units == ("SUV",) and plain.read().channel_units is None
    with pytest.raises(InputError, match=r"a\.tif"):
        plain.with_units(["HU", "SUV"])


def test_a_two_channel_scan_fits_and_a_slide_is_read_in_parts(tmp_path):
    assert fits_in_memory(open_lazily(write_zarr(tmp_path / "a.zarr", shape=(1, 2, 400, 512, 512), dtype="f8")))
    slide = open_lazily(write_zarr(tmp_path / "b.zarr", shape=(1, 3, 1, 90_000, 90_000), dtype="u1"))
    assert not fits_in_memory(slide) and slide.read((slice(70_000, 70_010),) * 2).shape == (10, 10)


def huge_png(path):
    PIL.Image.new("L", (1, 1)).save(path)
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 30_000, 30_000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def huge_tiff(path):
    tifffile.imwrite(path, np.zeros((1, 1), np.uint8), compression="zlib", metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages[0].tags[name].overwrite(30_000)


def huge_nrrd(path):
    path.write_text("NRRD0004\ntype: uchar\ndimension: 3\nsizes: 900 900 900\nencoding: raw\n\n0")


TOO_LARGE = {
    "a.png": huge_png,
    "a.tif": huge_tiff,
    "a.nrrd": huge_nrrd,
    "pixels.zarr": lambda path: write_zarr(path, shape=(1, 1, 1, 30_000, 30_000), dtype="u1"),
    "bytes.zarr": lambda path: write_zarr(path, shape=(9, 9, 1, 4000, 4000), dtype="f8"),
}


@pytest.mark.parametrize("read", [read_frames, read_labels])
@pytest.mark.parametrize("name", TOO_LARGE)
def test_input_past_the_limits_is_refused_before_memory_is_taken(tmp_path, name, read):
    if name == "a.nrrd":
        pytest.importorskip("SimpleITK")
    TOO_LARGE[name](tmp_path / name)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"at most {_memory.MAX_PIXELS:,} pixels"):
            read(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_too_many_channels_or_one_huge_strip_are_refused(tmp_path):
    with pytest.raises(InputError, match="at most 128"):
        open_lazily(write_zarr(tmp_path / "a.zarr", shape=(1, 129, 1, 9, 9), dtype="u1"))
    huge_tiff(tmp_path / "a.tif")
    with pytest.raises(InputError, match="One strip"):
        open_lazily(tmp_path / "a.tif").read((slice(9), slice(9)))

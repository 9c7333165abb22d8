"""Each image of a file counts once, and no file is read unless it is whole."""

import json
import pickle
import struct

import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr

from napari_superpixel_crf import InputError, read_image
from napari_superpixel_crf.io._folders import list_folder, pair_with_labels
from napari_superpixel_crf.io._image_lists import read_image_list
from napari_superpixel_crf.io.images import read_frames
from napari_superpixel_crf.io.lazy import open_lazily
from napari_superpixel_crf.io.masks import read_labels
from napari_superpixel_crf.io.records import input_stamp
from napari_superpixel_crf.io.scenes import list_scenes

PLANES = np.random.default_rng(0).integers(1, 4096, (6, 16, 24), np.uint16)
OME = '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{}">{}</OME>'


def scenes_of(path):
    return {scene.name.removeprefix(path.name).strip(): read_image(scene).data[..., 0] for scene in list_scenes(path)}


def write_series(path, *parts):
    with tifffile.TiffWriter(path) as tiff:
        for pixels, options in parts:
            tiff.write(pixels, **options)
    return path


def test_ome_series_have_their_own_names_and_pixel_sizes(tmp_path):
    def named(name, size):
        return {"metadata": {"axes": "YX", "Name": name, "PhysicalSizeX": size, "Channel": {"Name": name + "!"}}}

    parts = (PLANES[0], named("A1", 1)), (PLANES[1, :4], named("label image", 9)), (PLANES[2], named("A2", 2))
    path = write_series(tmp_path / "a.ome.tif", *parts)
    np.testing.assert_equal(scenes_of(path), {"[A1]": PLANES[0], "[A2]": PLANES[2]})
    second = pickle.loads(pickle.dumps(open_lazily(list_scenes(path)[1]))).read((slice(2, 9), slice(5)))
    assert (second.spacing, second.channel_names) == ((2, 2), ("A2!",))
    np.testing.assert_array_equal(second.data[..., 0], PLANES[2, 2:9, :5])
    with pytest.raises(InputError, match=r'holds 2 scenes.*"a\.ome\.tif \[A1\]"'):
        read_image(path)
    with pytest.raises(InputError, match="no scene 'A3'"):
        read_image(tmp_path / "a.ome.tif [A3]")


def test_scenes_without_distinct_names_are_numbered(tmp_path):
    path = write_series(tmp_path / "a [x].tif", *((plane, {"metadata": {"name": "well"}}) for plane in PLANES[:2]))
    np.testing.assert_equal(scenes_of(path), {"[1 well]": PLANES[0], "[2 well]": PLANES[1]})


def test_pages_of_several_sizes_are_images_but_marked_copies_are_not(tmp_path):
    plain, reduced = {"metadata": None}, {"metadata": None, "subfiletype": 1}
    half = PLANES[1, :8, :12]
    path = write_series(tmp_path / "a.tif", (PLANES[0], plain), (PLANES[0, :5, :5], reduced), (PLANES[2], plain))
    assert list_scenes(path) == [path] and read_image(path, "ZYX").shape == (2, 16, 24)
    write_series(path, (PLANES[0], plain), (half, plain), (PLANES[2], plain))
    np.testing.assert_equal(scenes_of(path), {"[page 1]": PLANES[0], "[page 2]": half, "[page 3]": PLANES[2]})
    write_series(path, (PLANES[0], plain), (half, plain))
    np.testing.assert_equal(scenes_of(path), {"[page 1]": PLANES[0], "[page 2]": half})
    write_series(path, (PLANES[0], plain), (half, reduced))
    np.testing.assert_equal(scenes_of(path), {"": PLANES[0]})


def test_an_animated_png(tmp_path):
    pictures = [PIL.Image.fromarray(plane) for plane in PLANES[:2].astype(np.uint8)]
    pictures[0].save(tmp_path / "a.png", save_all=True, append_images=pictures[1:])
    np.testing.assert_equal(scenes_of(tmp_path / "a.png"), {"[1]": np.array(pictures[0]), "[2]": np.array(pictures[1])})


def test_the_fields_of_a_plate(tmp_path):
    plate = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=2)
    plate.attrs["plate"] = {"wells": [{"path": "A/1"}, {"path": "B/2"}]}
    for well, plane in zip(("A/1", "B/2"), PLANES, strict=False):
        plate.create_group(well).attrs["well"] = {"images": [{"path": "0"}]}
        field = plate[well].create_group("0")
        field.attrs["multiscales"] = [{"axes": ["y", "x"], "datasets": [{"path": "0"}]}]
        field.create_array("0", data=plane)
    np.testing.assert_equal(scenes_of(tmp_path / "a.zarr"), {"[A1 0]": PLANES[0], "[B2 0]": PLANES[1]})


def test_a_qptiff_gives_its_markers_and_not_its_thumbnail(tmp_path):
    def page(content):
        xml = f'<?xml version="1.0" encoding="utf-16"?><Description>{content}</Description>'
        size = {"resolution": (20_000, 20_000), "resolutionunit": "CENTIMETER"}
        return {"description": xml, "software": "PerkinElmer-QPI", "metadata": None, **size}

    parts = (PLANES[0], page("<Name>DAPI</Name>")), (PLANES[1], page("<Name>Cy5</Name><Biomarker>CD8</Biomarker>"))
    image = read_image(write_series(tmp_path / "a.qptiff", *parts, (PLANES[2, :5, :5], page(""))))
    assert (image.shape, image.channel_names, image.spacing) == ((16, 24), ("DAPI", "CD8"), (0.5, 0.5))


def test_an_lsm_gives_its_positions_and_voxel_size_and_not_its_thumbnails(tmp_path):
    info = np.zeros((), tifffile.TIFF.CZ_LSMINFO)
    info["MagicNumber"], info["StructureSize"] = 0x0400494C, info.nbytes
    for axis, size in {"X": 24, "Y": 16, "Z": 3, "Channels": 1, "Time": 1, "P": 2}.items():
        info[f"Dimension{axis}"] = size
    info["VoxelSizeX"], info["VoxelSizeY"], info["VoxelSizeZ"] = 1e-7, 2e-7, 3e-6
    first = {"metadata": None, "extratags": [(34412, "B", info.nbytes, info.tobytes(), False)]}
    thumbnail = np.zeros((4, 6), np.uint8), {"metadata": None, "subfiletype": 1}
    path = write_series(tmp_path / "a.lsm", *(part for plane in PLANES for part in ((plane, first), thumbnail)))
    np.testing.assert_equal(scenes_of(path), {"[P1]": PLANES[:3], "[P2]": PLANES[3:]})
    assert read_image(list_scenes(path)[0]).spacing == pytest.approx((3, 0.2, 0.1))


def test_labels_and_lists_know_scenes(tmp_path):
    path = write_series(tmp_path / "a.tif", *((plane, {}) for plane in PLANES[:3]))
    write_series(tmp_path / "a_mask.tif", *((plane > 2000, {}) for plane in PLANES[:3]))
    tifffile.imwrite(tmp_path / "a_2_mask.tif", PLANES[1] > 1000)
    scenes = list_folder(tmp_path).images
    assert scenes == list_scenes(path)
    masks = list(map(read_labels, pair_with_labels(scenes, tmp_path, "mask").values()))
    np.testing.assert_array_equal(masks, PLANES[:3] > np.array([2000, 1000, 2000])[:, None, None])
    with pytest.raises(InputError, match="has 3 scenes"):
        pair_with_labels(scenes, tmp_path / "a_2_mask.tif", "mask")
    (tmp_path / "list.csv").write_text("image\na.tif [3]\n")
    assert read_image_list(tmp_path / "list.csv").paths == scenes[2:]


def write_linked(folder, description=""):
    """Two wells with two channels each, in a file for each plane. `description` names the one file that has the XML."""
    images = "".join(
        f'<Image Name="{well}"><Pixels DimensionOrder="XYCZT" Type="uint16" SizeX="24" SizeY="16" SizeC="2" SizeZ="1" '
        'SizeT="1"><Channel Name="DAPI"/><Channel Name="GFP"/>'
        + "".join(
            f'<TiffData FirstC="{c}" IFD="0"><UUID FileName="{well}{c}.ome.tif">id:{well}{c}</UUID></TiffData>'
            for c in (0, 1)
        )
        + "</Pixels></Image>"
        for well in "ab"
    )
    if description.endswith(".ome"):
        (folder / description).write_text(OME.format("id:set", images))
    for name, plane in zip(("a0", "a1", "b0", "b1"), PLANES, strict=False):
        content = images if description in ("", f"{name}.ome.tif") else f'<BinaryOnly MetadataFile="{description}"/>'
        tifffile.imwrite(
            folder / f"{name}.ome.tif", plane, description=OME.format(f"id:{name}", content), metadata=None
        )


@pytest.mark.parametrize("description", ["", "a0.ome.tif", "set.companion.ome"])
def test_an_image_in_linked_files_counts_once_and_needs_them_all(tmp_path, description):
    write_linked(tmp_path, description)
    listing = list_folder(tmp_path)
    assert [path.name for path in listing.images] == ["a0.ome.tif", "b0.ome.tif"]
    assert listing.skipped[tmp_path / "b1.ome.tif"] == "part of the image in b0.ome.tif"
    for name in ("b0", "b1"):
        image = read_image(tmp_path / f"{name}.ome.tif")
        np.testing.assert_array_equal(np.moveaxis(image.data, -1, 0), PLANES[2:4])
        assert image.channel_names == ("DAPI", "GFP")
    before, other = input_stamp(listing.images[1]), tmp_path / "b1.ome.tif"
    other.write_bytes(other.read_bytes()[:-100])
    assert input_stamp(listing.images[1]) != before
    with pytest.raises(InputError, match="cut short"):
        read_image(listing.images[1])
    other.unlink()
    with pytest.raises(InputError, match=r"lacks its file b1\.ome\.tif"):
        read_image(listing.images[1])
    assert read_image(listing.images[0]).n_channels == 2


STACKS = {
    "imagej.tif": lambda path, **k: tifffile.imwrite(path, PLANES, imagej=True, metadata={"axes": "TYX"}, **k),
    "shaped.tif": lambda path, **k: tifffile.imwrite(path, PLANES, metadata={"axes": "TYX"}, **k),
    "plain.tif": lambda path, **k: tifffile.imwrite(path, PLANES, metadata=None, **k),
    "stack.ome.tif": lambda path, **k: tifffile.imwrite(path, PLANES, metadata={"axes": "TYX"}, **k),
    "series.tif": lambda path, **k: write_series(path, *((plane, k) for plane in PLANES)),
    "series.ome.tif": lambda path, **k: write_series(path, *((plane, k) for plane in PLANES)),
    "pages.tif": lambda path, **k: write_series(path, *((plane, k | {"metadata": None}) for plane in PLANES)),
}


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}], ids=["raw", "compressed"])
@pytest.mark.parametrize("name", STACKS)
def test_a_stack_that_is_cut_anywhere_is_refused_or_still_has_every_plane(tmp_path, name, options):
    def planes():
        axes = "TYX" if name in ("plain.tif", "pages.tif") else None
        return [frame.data[..., 0] for scene in list_scenes(path) for frame in read_frames(scene, axes)]

    STACKS[name](path := tmp_path / name, **options)
    np.testing.assert_array_equal(planes(), PLANES)
    whole = path.read_bytes()
    for length in range(9, len(whole), 173):
        path.write_bytes(whole[:length])
        try:
            np.testing.assert_array_equal(planes(), PLANES, f"cut at {length}")
        except InputError as error:
            assert f"{name} is damaged" in str(error), length


def write_micro_manager(path, planes, places, summary):
    """`places` has each plane's channel, slice, frame and position. Pixels lie 162 bytes into their page."""
    text = json.dumps({"MicroManagerVersion": "2", "Prefix": "run", **summary}).encode()
    start = 40 + len(text) + len(text) % 2
    offsets = start + np.arange(len(planes) + 1) * (162 + planes[0].nbytes)
    content = struct.pack("<2sHI8I", b"II", 42, start, 54773648, offsets[-1], 0, 0, 0, 0, 2355492, len(text)) + text
    for offset, following, plane in zip(offsets, [*offsets[1:-1], 0], planes, strict=False):
        values = {256: 24, 257: 16, 258: 16, 259: 1, 262: 1, 273: offset + 162, 278: 16, 279: plane.nbytes}
        tags = [*(struct.pack("<HHII", code, 4, 1, value) for code, value in values.items())]
        tags.append(struct.pack("<HHII", 51123, 2, 8, offset + 154))
        page = struct.pack("<H", len(tags)) + b"".join(tags) + struct.pack("<I", following)
        content = content.ljust(offset, b"\0") + page.ljust(154, b"\0") + b'{"a":1}\0' + plane.tobytes()
    index = np.column_stack([places, offsets[:-1]]).astype("<u4")
    path.write_bytes(content + struct.pack("<II", 3453623, len(index)) + index.tobytes())


def test_micro_manager_positions_in_files_of_their_own(tmp_path):
    summary = {"Frames": 3, "Positions": 2, "ChNames": ["DAPI"], "PixelSize_um": 0.5}
    parts = {"run_MMStack_A.tif": [0, 1], "run_MMStack_A_1.tif": [2], "run_MMStack_B.tif": [3, 4, 5]}
    for name, numbers in parts.items():
        write_micro_manager(tmp_path / name, PLANES[numbers], [(0, 0, n % 3, n // 3) for n in numbers], summary)
    images = list_folder(tmp_path).images
    assert [path.name for path in images] == ["run_MMStack_A.tif", "run_MMStack_B.tif"]
    frames = [frame for path in images for frame in read_frames(path)]
    np.testing.assert_array_equal([frame.data[..., 0] for frame in frames], PLANES)
    assert (frames[0].spacing, frames[0].channel_names) == ((0.5, 0.5), ("DAPI",))
    for name in list(parts)[1:]:
        (tmp_path / name).unlink()
        with pytest.raises(InputError, match="cut short"):
            read_frames(images[0])

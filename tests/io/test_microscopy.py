"""CZI files from Zeiss's own writer, small LIF files, and a stand-in for the reader of ND2, which nothing can write."""

import struct
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import nd2
import numpy as np
import pytest
from pylibCZIrw import czi

from napari_superpixel_crf import InputError, read_image
from napari_superpixel_crf.io.images import read_frames
from napari_superpixel_crf.io.lazy import open_lazily
from napari_superpixel_crf.io.scenes import list_scenes

PIXELS = np.random.default_rng(0).integers(1, 4096, (2, 2, 3, 2, 10, 14), np.uint16)  # scene, T, Z, C, Y, X
RGB = np.random.default_rng(1).integers(0, 256, (10, 14, 3), np.uint8)


def assert_has_the_scenes(path):
    scenes = list_scenes(path)
    found = [[frame.data for frame in read_frames(scene)] for scene in scenes]
    np.testing.assert_array_equal(found, np.moveaxis(PIXELS, 3, -1), strict=True)
    lazy, box = open_lazily(scenes[1], frame=1), (slice(1, 3), slice(2, 9, 2), slice(5, 12))
    np.testing.assert_array_equal(lazy.read(box).data, found[1][1][box])
    assert lazy.spacing == pytest.approx((2, 0.5, 0.25))
    assert (lazy.spacing_unit, lazy.header.channel_names) == ("µm", ("DAPI", "GFP"))


def write_czi(path, planes):
    with czi.create_czi(str(path)) as file:
        for scene, *place in planes:
            plane = dict(zip("TZC", place, strict=True))
            for x in (0, 7):  # a mosaic of two tiles
                file.write(PIXELS[(scene, *place)][:, x : x + 7, None], (100 * scene + x, -30), plane, scene=scene)
        file.write_metadata(channel_names={0: "DAPI", 1: "GFP"}, scale_x=0.25e-6, scale_y=0.5e-6, scale_z=2e-6)
    return path


def test_czi(tmp_path):
    assert_has_the_scenes(write_czi(tmp_path / "a.czi", np.ndindex(PIXELS.shape[:4])))


def test_czi_in_colour(tmp_path):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        file.write(RGB[..., ::-1])
    image = read_image(tmp_path / "a.czi")
    np.testing.assert_array_equal(image.data, RGB)
    assert (image.channel_names, image.spacing_unit) == (("red", "green", "blue"), None)


def test_a_czi_scene_that_lacks_a_plane_fails_alone(tmp_path):
    first, second = list_scenes(write_czi(tmp_path / "a.czi", list(np.ndindex(PIXELS.shape[:4]))[:-1]))
    assert len(read_frames(first)) == 2
    with pytest.raises(InputError, match="cut short"):
        read_frames(second)


def write_lif(path, images):
    """`images` has, by name, the pixels, their axes and each channel's description."""
    numbers, steps = {"X": 1, "Y": 2, "Z": 3, "T": 4, "λ": 5, "M": 10}, {"X": 0.25e-6, "Y": 0.5e-6, "Z": -2e-6}
    elements, blocks = "", b""
    for name, (pixels, axes, channels) in images.items():
        pixels = np.ascontiguousarray(pixels)
        strides = dict(zip(axes, pixels.strides, strict=True))
        described = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="{tag}" Resolution="{8 * pixels.itemsize}" Min="0" Max="1" '
            f'NameOfMeasuredQuantity="" Unit="" LUTName="{colour}" IsLUTInverted="0" BitInc="0" '
            f'BytesInc="{index * strides.get("C", 1)}"><ChannelProperty><Key>DyeName</Key><Value>{dye}</Value>'
            "</ChannelProperty></ChannelDescription>"
            for index, (tag, colour, dye) in enumerate(channels)
        )
        dimensions = "".join(
            f'<DimensionDescription DimID="{numbers[axis]}" NumberOfElements="{size}" Origin="5e-7" Unit="m" '
            f'Length="{(size - 1) * steps.get(axis, 1e-8)}" BitInc="0" BytesInc="{strides[axis]}"/>'
            for axis, size in zip(axes, pixels.shape, strict=True)
            if axis in numbers
        )
        elements += (
            f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{described}</Channels><Dimensions>'
            f"{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{pixels.nbytes}" MemoryBlockID="{name}"/></Element>'
        )
        blocks += struct.pack("<IIBQBI", 0x70, 14 + 2 * len(name), 0x2A, pixels.nbytes, 0x2A, len(name))
        blocks += name.encode("utf-16-le") + pixels.tobytes()
    xml = f'<LMSDataContainerHeader Version="2"><Element Name="project"><Children>{elements}</Children></Element>'
    xml += "</LMSDataContainerHeader>"
    path.write_bytes(struct.pack("<IIBI", 0x70, 5 + 2 * len(xml), 0x2A, len(xml)) + xml.encode("utf-16-le") + blocks)
    return path


def test_lif_with_stage_positions(tmp_path):
    dyes = [(0, "Blue", "Leica/DAPI"), (0, "Green", "GFP")]
    path = write_lif(tmp_path / "a.lif", {"scan": (PIXELS, "MTZCYX", dyes)})
    assert_has_the_scenes(path)
    assert [scene.name for scene in list_scenes(path)] == ["a.lif [scan M1]", "a.lif [scan M2]"]
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="damaged"):
        read_frames(list_scenes(path)[0])


def test_lif_sections_sweeps_and_colour(tmp_path):
    planes = PIXELS[0, 0, 0]
    images = {
        "section": (planes, "CZX", [(0, "Green", ""), (0, "Red", "")]),
        "sweep": (planes, "λYX", [(0, "Green", "")]),
        "colour": (RGB[..., ::-1], "YXS", [(3, "Blue", ""), (2, "Green", ""), (1, "Red", "")]),
    }
    stored = write_lif(tmp_path / "a.lif", images).read_bytes()
    section, sweep, colour = map(read_image, list_scenes(tmp_path / "a.lif"))
    np.testing.assert_equal([section.data, sweep.data, colour.data], [*[np.moveaxis(planes, 0, -1)] * 2, RGB])
    assert section.spacing == pytest.approx((2, 0.25)) and (tmp_path / "a.lif").read_bytes() == stored
    names = [image.channel_names for image in (section, sweep, colour)]
    assert names == [("Green", "Red"), ("500 nm", "510 nm"), ("red", "green", "blue")]


@pytest.fixture
def nikon(tmp_path, monkeypatch):
    frames, volume = PIXELS.swapaxes(0, 1).reshape(-1, 2, 10, 14), SimpleNamespace(axesCalibrated=(True,) * 3)
    points = SimpleNamespace(points=[SimpleNamespace(name="A1"), SimpleNamespace(name=None)])
    channels = [SimpleNamespace(channel=SimpleNamespace(name=name), volume=volume) for name in ("DAPI", "GFP")]
    file = SimpleNamespace(
        sizes=dict(zip("TPZCYX", PIXELS.shape, strict=True)),
        dtype=PIXELS.dtype,
        is_legacy=False,
        experiment=[SimpleNamespace(type="XYPosLoop", parameters=points)],
        attributes=SimpleNamespace(sequenceCount=len(frames)),
        metadata=SimpleNamespace(channels=channels),
        voxel_size=lambda: (0.25, 0.5, 2),
        read_frame=frames.__getitem__,
    )
    assert all(hasattr(nd2.ND2File, name) for name in vars(file))
    monkeypatch.setattr(nd2, "ND2File", lambda _: nullcontext(file))
    (tmp_path / "a.nd2").touch()
    return file


def test_nd2(tmp_path, nikon):
    assert_has_the_scenes(tmp_path / "a.nd2")
    scenes = list_scenes(tmp_path / "a.nd2")
    assert [scene.name for scene in scenes] == ["a.nd2 [A1]", "a.nd2 [P2]"]
    nikon.attributes.sequenceCount -= 1
    with pytest.raises(InputError, match="cut short"):
        read_frames(scenes[1])


@pytest.mark.parametrize(("module", "name"), [("pylibCZIrw.czi", "a.czi"), ("nd2", "a.nd2"), ("liffile", "a.lif")])
def test_another_kind_of_file_is_damage_and_a_missing_extra_is_not(tmp_path, monkeypatch, module, name):
    (tmp_path / name).write_bytes(bytes(range(256)) * 9)
    with pytest.raises(InputError, match="damaged"):
        read_image(tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r'pip install "napari-superpixel-crf\[microscopy\]"'):
        read_image(tmp_path / name)

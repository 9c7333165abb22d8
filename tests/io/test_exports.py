import csv
import json

import numpy as np
import pytest
import roifile
import tifffile
from drawn import result_of
from skimage.measure import points_in_poly

from napari_superpixel_crf.crf.edited import edited
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.image import Image, as_volume
from napari_superpixel_crf.io.exports import DICOM_KINDS, EXPORTS, export, object_table, with_units
from napari_superpixel_crf.io.images import read_image
from napari_superpixel_crf.labels import DEFAULT_CLASSES, PaintClass
from napari_superpixel_crf.objects.edits import Edits

CLASSES = (*DEFAULT_CLASSES[:2], PaintClass(3, '=../"Kern" é', "#102030", is_object=True))


def tangle(shape):
    """Objects with several pieces, holes, islands in holes and pixels that meet at corners."""
    objects = np.random.default_rng(0).choice([0, 1, 2, 7], shape, p=[0.15, 0.65, 0.1, 0.1])
    objects[..., :7, :7], objects[..., 1:6, 1:6], objects[..., 2:5, 2:5], objects[..., 3, 3] = 4, 0, 4, 0
    objects[..., -3:, -2:] = 9
    return objects


def covered(ring, shape):
    centres = np.indices(shape).reshape(2, -1).T[:, ::-1] + 0.5
    return points_in_poly(centres, np.array(ring)).reshape(shape)


@pytest.mark.parametrize("shape", [(20, 26), (3, 14, 18)])
def test_rois_cover_exactly_their_objects(tmp_path, shape):
    objects = tangle(shape)
    export("rois", tmp_path / "a.zip", Image(objects), result_of(objects), CLASSES)
    drawn = as_volume(np.zeros_like(objects))
    for roi in roifile.roiread(tmp_path / "a.zip"):
        number = int(roi.name[:5])
        inside = np.sum([covered(ring, shape[-2:]) for ring in roi.coordinates(multi=True)], axis=0) % 2
        drawn[roi.z_position - 1] += number * inside
        assert (roi.z_position > 0) == (len(shape) == 3)
        kind = next(kind for kind in CLASSES if kind.value == 3 - number % 2)
        assert roi.properties == {"class": kind.value}
        assert (roi.stroke_color.hex(), roi.group) == (f"ff{kind.colour[1:].lower()}", 0)  # a group has its own
    assert np.array_equal(drawn, as_volume(objects))


@pytest.mark.parametrize("shape", [(20, 26), (3, 14, 18)])
def test_geojson_covers_exactly_its_objects(tmp_path, shape):
    objects = tangle(shape)
    image = Image(np.where(objects == 7, np.nan, 1), spacing=(2,) * len(shape), spacing_unit="µm")
    export("geojson", tmp_path / "a.geojson", image, result_of(objects), CLASSES, frame=4)
    drawn = as_volume(np.zeros_like(objects))
    for feature in json.loads((tmp_path / "a.geojson").read_text(), parse_constant=pytest.fail)["features"]:
        geometry, properties = feature["geometry"], feature["properties"]
        number = int(properties["name"])
        for shell, *holes in [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]:
            assert all(ring[0] == ring[-1] and len(ring) > 3 for ring in (shell, *holes))
            inside = covered(shell, shape[-2:]).astype(int) - sum(covered(hole, shape[-2:]) for hole in holes)
            assert inside.min() >= 0
            drawn[geometry["plane"]["z"]] += number * inside
        assert geometry["plane"]["t"] == 4
        odd, even = {"name": "Object", "color": [25, 230, 140]}, {"name": CLASSES[2].name, "color": [16, 32, 48]}
        assert properties["classification"] == (odd if number % 2 else even)
        size = properties["measurements"]["area (µm²)" if len(shape) == 2 else "volume (µm³)"]
        assert size == (objects == number).sum() * 2 ** len(shape)
    assert np.array_equal(drawn, as_volume(objects))


def test_edits_reach_every_array_and_file(tmp_path):
    objects = np.array([[1, 1, 0, 2, 2, 2, 2, 0, 3, 0, 4]] * 2)
    image = Image(objects, spacing=(0.5, 0.25), spacing_unit="µm")
    edits = Edits().delete([(0, 0)]).split([(0, 3), (0, 6)]).merge([(0, 8), (0, 10)])
    result = edited(result_of(objects), edits, image.spacing)
    assert result.classes[0].tolist() == [1, 1, 1, 3, 3, 3, 3, 1, 2, 1, 2]
    for kind in ("mask", "objects", "probability", "table"):
        export(kind, tmp_path / f"a{EXPORTS[kind].ending}", image, result, CLASSES)
    expected = np.array([[0, 0, 0, 2, 2, 5, 5, 0, 3, 0, 3]] * 2)
    assert np.array_equal(tifffile.imread(tmp_path / "a_objects.tif"), expected)
    assert np.array_equal(tifffile.imread(tmp_path / "a_mask.tif"), expected > 0)
    probability = read_image(tmp_path / "a_probability.tif")
    assert (probability.data.dtype, probability.spacing) == (np.float32, image.spacing)
    assert probability.data[0, :4, 0].tolist() == [0, 0, 0.25, 0.75]
    rows = csv.DictReader((tmp_path / "a_objects.csv").read_text("utf-8").splitlines())
    text = f"'{CLASSES[2].name}"
    assert [(row["id"], row["class"], row["area"]) for row in rows] == [
        ("2", text, "0.5"),
        ("3", "Object", "0.5"),
        ("5", text, "0.5"),
    ]


def test_names_carry_units_and_unnamed_classes_get_numbers():
    objects = np.array([[[2, 0], [0, 0]]] * 2)
    image = Image(np.ones((2, 2, 2, 2)), -1, None, ("HU", ""), channel_names=("CT", "y"), spacing_unit="mm")
    table = with_units(object_table(image, result_of(objects), CLASSES[:2]), image)
    assert {"pixels", "volume (mm³)", "surface (mm²)", "z (mm)", "sphericity", "mean_CT (HU)", "mean_y"} < set(table)
    assert table["class"].tolist() == ["Class 3"]


@pytest.mark.parametrize("kind", [kind for kind in EXPORTS if kind not in DICOM_KINDS])
def test_an_export_replaces_its_file_even_with_no_objects(tmp_path, kind):
    objects, old, new = tangle((12, 12)), tmp_path / "old", tmp_path / "new"
    export(kind, old, Image(objects), result_of(objects))
    for path in (old, new):
        export(kind, path, Image(objects), result_of(objects * 0))
    assert old.read_bytes() == new.read_bytes()


@pytest.mark.parametrize("kind", EXPORTS)
def test_bad_exports_are_refused_and_leave_nothing(tmp_path, kind):
    objects = tangle((12, 12))
    (tmp_path / "folder").mkdir()
    for what, name, image in [(kind, "folder", objects), (kind, "a", objects[1:]), (kind + "s", "a", objects)]:
        with pytest.raises(InputError):
            export(what, tmp_path / name, Image(image), result_of(objects))
    assert [path.name for path in tmp_path.rglob("*")] == ["folder"]

import gzip
import json

import numpy as np
import pytest
from skimage.measure import points_in_poly

from napari_superpixel_crf import InputError
from napari_superpixel_crf.io.annotations import read_annotations
from napari_superpixel_crf.labels import PaintClass

WHOLE = np.s_[:100, :120]


def square(x, y, side):
    return [[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]


def feature(coordinates, name=None, kind="Polygon", **properties):
    named = {"classification": {"name": name}} if name else {}
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}, "properties": named | properties}


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "a.geojson").write_text(json.dumps(content), "utf-8-sig")
        return read_annotations(tmp_path / "a.geojson")

    return read


@pytest.mark.parametrize(
    "classification",
    [
        {"name": "Tumor: High", "color": [200, 0, 10]},
        {"names": ["Tumor", "High"], "color": [200, 0, 10]},
        {"name": "Tumor: High", "colorRGB": -3670006},
    ],
)
def test_each_form_of_export_gives_the_same(read, classification, tmp_path):
    one = feature([square(10, 20, 30)], classification=classification)
    expected = np.zeros((100, 120))
    expected[20:50, 10:40] = 1
    parent = feature([square(0, 0, 90)], childObjects=[one])
    (tmp_path / "b.geojson.gz").write_bytes(gzip.compress(json.dumps(one).encode()))
    forms = (one, [one], {"type": "FeatureCollection", "features": [one]}, parent)
    for found in (*map(read, forms), read_annotations(tmp_path / "b.geojson.gz")):
        assert [(kind.value, kind.name, kind.colour) for kind in found.classes] == [(1, "Tumor: High", "#c8000a")]
        assert (found.rasterise(WHOLE) == expected).all()


def test_holes_stay_empty_and_the_nested_annotation_wins_in_any_order(read):
    features = [
        feature([square(10, 10, 10)], "Tumour"),
        feature([[square(0, 0, 60), square(40, 40, 10)], [square(80, 80, 10)]], "Stroma", "MultiPolygon"),
        feature([square(25, 25, 5)], "Ignore*"),
        feature([square(2, 2, 5)], "Region*"),
        feature([square(2, 30, 5)]),
        feature([square(30, 2, 5)], "Positive", objectType="cell"),
        feature([square(30, 2, 5)], "Positive") | {"id": "PathDetectionObject"},
        feature([[5, 5]], "Mitosis", "MultiPoint"),
    ]
    expected = np.zeros((100, 120))
    expected[:60, :60] = expected[80:90, 80:90] = 1
    expected[40:50, 40:50] = expected[25:30, 25:30] = 0
    expected[10:20, 10:20] = 2
    for found in (read(features), read(features[::-1])):
        assert [kind.name for kind in found.classes] == ["Stroma", "Tumour"]
        assert (found.rasterise(WHOLE) == expected).all()
        assert "Left out 2 detection(s)." in found.notices
    renumbered = found.numbered_after([PaintClass(1, "tumour", "#000000"), PaintClass(2, "Fat", "#000000")])
    assert (renumbered.rasterise(WHOLE) == np.choose(expected.astype(int), [0, 3, 1])).all()


@pytest.mark.parametrize("downsample", [1, 0.5, (2.7, 3.1)])
def test_any_box_holds_the_pixels_whose_centres_are_inside(read, downsample):
    corners = np.random.default_rng(0).uniform(-20, 140, (15, 2))
    found = read(feature([corners.tolist()], "Tumour"))
    centres = (np.argwhere(np.ones((100, 120))) + 0.5) * downsample
    expected = points_in_poly(centres, corners[:, ::-1]).reshape(100, 120)
    for box in (WHOLE, np.s_[13:40, 21:33], np.s_[90:100, 0:7]):
        assert (found.rasterise(box, downsample) == expected[box]).all()


def test_a_line_is_five_pixels_wide_and_names_stand_in_for_classes(read):
    found = read(feature([[0, 41], [2000, 41], [0, 2041]], kind="LineString") | {"properties": {"name": "Fat"}})
    assert found.classes[0].name == "Fat"
    strokes = found.rasterise(np.s_[:1100, :1100], 2)
    assert np.flatnonzero(strokes[:100, 50]).tolist() == [18, 19, 20, 21, 22]
    assert strokes[np.arange(20, 1020), np.arange(999, -1, -1)].all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([], "no classified annotation"),
        (feature([square(0, 0, 5)], "A", objectType="detection"), "Left out 1 detection"),
        (feature([[[0, 0], [1, None], [2, 2]]], "A"), "not a readable GeoJSON"),
        (feature([[0, 0]], "A"), "not a readable GeoJSON"),
        ("text", "not a readable GeoJSON"),
        ([feature([square(0, 0, 5)], f"C{number}") for number in range(33)], "more than 32 classes"),
    ],
)
def test_unusable_files_are_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)

import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import points_in_poly

from napari_superpixel_crf import Image, InputError, read_image
from napari_superpixel_crf.io import tissue
from napari_superpixel_crf.io.annotations import read_annotations
from napari_superpixel_crf.io.records import is_own_output
from napari_superpixel_crf.io.tissue import TISSUE_EXPORTS, area_table, class_outlines, export_tissue
from napari_superpixel_crf.labels import PaintClass

LEGEND = (PaintClass(1, "=Stroma", "#00ff00"), PaintClass(2, "Tumour", "#c80000"), PaintClass(5, "Fat", "#ffff00"))


def ring_map():
    """Tumour with a hole of stroma, on glass."""
    labels = np.zeros((60, 80), np.uint8)
    labels[10:50, 10:70] = 2
    labels[20:30, 20:60] = 1
    return labels


def blobs(seed, sigma, side=64):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(3, side, side)), (0, sigma, sigma))
    return noise.argmax(axis=0).astype(np.uint8)


def test_areas_leave_out_what_has_no_class():
    labels = ring_map()
    table = area_table(labels, Image(labels, spacing=(2, 5), spacing_unit="µm"), LEGEND)
    assert table["name"].tolist() == ["=Stroma", "Tumour", "Fat"]
    assert table["pixels"].tolist() == [400, 2000, 0]
    assert table["area_mm2"] == pytest.approx([0.004, 0.02, 0])
    assert table["share"] == pytest.approx([1 / 6, 5 / 6, 0])
    assert np.isnan(area_table(labels, Image(labels))["area_mm2"]).all()
    assert np.isnan(area_table(0 * labels, Image(labels), LEGEND)["share"]).all()
    noisy = blobs(0, 0.5, 600)
    assert area_table(noisy, Image(noisy))["pixels"].tolist() == np.bincount(noisy.ravel())[1:].tolist()


def meeting_edges(rings):
    """The pairs of edges that cross or touch, by brute force."""
    a, b = np.concatenate(rings), np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])

    def side(points):
        step, offset = (b - a)[:, None], points[None] - a[:, None]
        return np.sign(step[..., 0] * offset[..., 1] - step[..., 1] * offset[..., 0])

    straddles = side(a) * side(b) <= 0
    boxes = (np.minimum(a, b)[:, None] <= np.maximum(a, b)[None]).all(axis=-1)
    return np.triu(straddles & straddles.T & boxes & boxes.T, 1).sum()


@pytest.mark.parametrize("sigma", [0.5, 1, 2, 5])
def test_outlines_are_valid_polygons_within_a_pixel_of_the_border(sigma):
    labels = blobs(1, sigma)
    outlines = class_outlines(labels, LEGEND)
    centres = np.argwhere(np.ones_like(labels))
    for value in (1, 2):
        rings = [ring for own in outlines if own.kind.value == value for ring in own.rings]
        assert meeting_edges(rings) == sum(map(len, rings))  # each meets only the next
        inside = (sum(points_in_poly(centres, ring).astype(int) for ring in rings) % 2).reshape(labels.shape) > 0
        assert inside[ndimage.binary_erosion(labels == value, np.ones((3, 3)))].all()
        assert not inside[~ndimage.binary_dilation(labels == value, np.ones((3, 3)))].any()


def test_a_disc_takes_few_corners_and_napari_leaves_its_hole_empty():
    from napari.layers import Shapes

    radius = np.hypot(*(np.indices((200, 200)) - 100))
    (outline,) = class_outlines(((radius < 90) & (radius > 40)).astype(np.uint8))
    assert sum(map(len, outline.rings)) < 120
    layer = Shapes([outline.polygon], shape_type="polygon", edge_width=0)
    assert layer.get_value((100, 100))[0] is None
    assert layer.get_value((100, 165))[0] == 0


def test_a_coarse_or_thinned_map_is_outlined_in_the_pixels_of_the_slide(monkeypatch):
    labels = ring_map()
    coarse = class_outlines(labels, LEGEND, (240, 320))
    monkeypatch.setattr(tissue, "OUTLINED_PIXELS", labels.size)
    for outlines in (coarse, class_outlines(labels.repeat(4, 0).repeat(4, 1), LEGEND)):
        outer = outlines[1].rings[0]
        assert np.abs([outer.min(axis=0) - (39.5, 39.5), outer.max(axis=0) - (199.5, 279.5)]).max() <= 2


def test_every_export_reads_back(tmp_path):
    labels = ring_map()
    image = Image(labels, spacing=(2, 2), spacing_unit="µm")
    found = SimpleNamespace(labels=labels, confidence=np.float32(labels / 4))
    paths = {kind: tmp_path / f"a{own.ending}" for kind, own in TISSUE_EXPORTS.items()}
    for kind, path in paths.items():
        export_tissue(kind, path, image, found, LEGEND)
    for kind in ("labels", "confidence"):
        saved = read_image(paths[kind])
        assert (saved.data[..., 0] == getattr(found, kind)).all()
        assert saved.spacing_mm == pytest.approx((0.002, 0.002))
    assert list(csv.reader(paths["table"].read_text().splitlines()))[1][:4] == ["1", "'=Stroma", "0.0016", "400"]
    tumour = json.loads(paths["geojson"].read_text())["features"][1]
    assert tumour["properties"] == {
        "objectType": "annotation",
        "classification": {"name": "Tumour", "color": [200, 0, 0]},
    }
    outer, hole = tumour["geometry"]["coordinates"]
    assert (outer[0], hole[0]) == (outer[-1], hole[-1])
    assert np.abs(np.max(outer, axis=0) - (70, 50)).max() <= 0.5
    assert (read_annotations(paths["geojson"]).rasterise(np.s_[:60, :80]) == labels).mean() > 0.99
    assert is_own_output(paths["geojson"])
    with pytest.raises(InputError, match="no export called"):
        export_tissue("mask", tmp_path / "b.tif", image, found)
    with pytest.raises(InputError, match="use its image"):
        export_tissue("table", tmp_path / "b.csv", Image(labels.T), found)

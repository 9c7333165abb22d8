"""Find more like this, with no window."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from plugin.test_spcm import spcm  # noqa: F401
from spcm.test_similarity import enlarged, kind_at, mosaic

from napari_superpixel_crf.plugin._spcm.example import example_loader

# ruff: noqa: F811
CENTRES = np.array([(120, 200), (200, 200)])
PLACE = {"scale": (0.5, 0.5), "translate": (30, -10), "rotate": 20}


def middle(box):
    return [(span.start + span.stop - 1) / 2 for span in box]


def draw(viewer, image, kind, zoom):
    """Around the first square of the mosaic, after an older and larger piece of another label."""
    if kind == "shapes":
        boxes = np.array([[(90, 90), (90, 230), (230, 230), (230, 90)], [(8, 8), (8, 72), (72, 72), (72, 8)]])
        return viewer.add_shapes([[image.data_to_world(at) for at in zoom * box - 0.5] for box in boxes])
    labels = np.zeros((240, 240), np.uint8)
    labels[90:230, 90:230], labels[8:72, 8:72], labels[200:204, 4:8] = 2, 1, 1
    if kind == "coarse labels":
        corner = image.data_to_world([(zoom - 1) / 2] * 2)
        return viewer.add_labels(labels, scale=image.scale * zoom, translate=corner, rotate=20)
    return viewer.add_labels([enlarged(labels, zoom), labels] if kind == "pyramid" else enlarged(labels, zoom), **PLACE)


@pytest.mark.parametrize(
    ("kind", "zoom"), [("shapes", 1), ("labels", 1), ("shapes", 4), ("coarse labels", 4), ("pyramid", 4)]
)
def test_the_map_and_the_matches_lie_on_the_image(spcm, kind, zoom):
    viewer, finding = spcm.viewer, spcm.finding
    levels = [da.from_array(enlarged(mosaic(), own)) for own in (zoom, 2, 1)]
    image = viewer.add_image(levels if zoom > 1 else mosaic(), name="S", **PLACE)
    draw(viewer, image, kind, zoom)
    spcm.do()
    finding.include_collection(False)
    spcm.do(finding.find)
    gallery = finding.state.gallery
    assert gallery.region.box == (slice(8 * zoom, 72 * zoom),) * 2
    assert [kind_at(hit.box, zoom) for hit in gallery.here[:2]] == ["a", "a"]
    best = gallery.here[0]
    spcm.do(finding.show_hit, best)
    world = image.data_to_world(middle(best.box))
    np.testing.assert_allclose(viewer.scene.camera.center[-2:], world, atol=1e-3)
    outline, similarity = viewer.layers["S match"], viewer.layers["S similarity"]
    np.testing.assert_allclose(outline.data_to_world(outline.data[0].mean(axis=0)), world, atol=1e-3)
    np.testing.assert_allclose(similarity.data_to_world((-0.5, -0.5)), image.data_to_world((-0.5, -0.5)), atol=1e-3)
    like, glass = (np.rint(similarity.world_to_data(image.data_to_world(at))).astype(int) for at in zoom * CENTRES)
    assert similarity.data[tuple(like)] > 0.85
    assert similarity.data[tuple(glass)] == 0
    spcm.do(setattr, image, "data", list(levels) if zoom > 1 else mosaic(seed=1))
    assert (finding.state.gallery, similarity.data.any()) == (None, False)


def test_a_match_in_the_collection_opens_its_file_there(spcm, tmp_path):
    viewer, finding = spcm.viewer, spcm.finding
    tifffile.imwrite(tmp_path / "far.tif", mosaic(["bb", "cg"], 1))
    with tifffile.TiffWriter(tmp_path / "near.tif") as file:
        file.write(pixels := mosaic(["bg", "ca"], 2), subifds=1, tile=(32, 32))
        file.write(pixels[::2, ::2], subfiletype=1, tile=(32, 32))
    (tmp_path / "damaged.tif").write_bytes(b"damaged")
    spcm.do(spcm.collection.use_files, tmp_path)
    image = viewer.add_image(mosaic(), name="S", **PLACE)
    draw(viewer, image, "shapes", 1)
    spcm.do()
    spcm.do(finding.find)
    assert "damaged.tif" in spcm.jobs.message
    gallery = finding.state.gallery
    best = gallery.elsewhere[0]
    assert (best.name, kind_at(best.box, plan=["bg", "ca"])) == ("near.tif", "a")
    assert np.array_equal(best.picture[..., :3], pixels[best.box])
    for hit, name in ((best, "near.tif"), (gallery.here[0], "S"), (best, "near.tif")):
        spcm.do(finding.show_hit, hit)
        assert [layer.name for layer in spcm.subject.images if layer.visible] == [name] == [spcm.subject.image.name]
        assert [layer.name for layer in viewer.layers if layer.visible and "match" in layer.name] == [f"{name} match"]
        np.testing.assert_allclose(viewer.scene.camera.center[-2:], spcm.subject.image.data_to_world(middle(hit.box)))
    assert [(layer.name, layer.multiscale) for layer in spcm.subject.images if layer.rgb and layer is not image] == [
        ("near.tif", True)
    ]
    viewer.layers.remove(image)
    spcm.do(finding.show_hit, gallery.here[0], fails=True)


def test_a_shape_on_a_vast_slide_is_drawn_small(spcm):
    levels = [da.zeros((side, side), dtype=np.uint8) for side in (200_000, 500)]
    image = spcm.viewer.add_image(levels, contrast_limits=(0, 255))
    region = spcm.viewer.add_shapes([[(-0.5, -0.5), (99_999.5, -0.5), (-0.5, 99_999.5)]], shape_type="polygon")
    box, mask = example_loader(region, image, "YX", 0)()
    assert (box, mask.shape, round(mask.mean(), 2)) == ((slice(0, 100_000),) * 2, (1024, 1024), 0.5)


@pytest.mark.parametrize(
    ("add", "words"),
    [
        (lambda viewer: None, "no region"),
        (lambda viewer: viewer.add_shapes(), "marks nothing"),
        (lambda viewer: viewer.add_shapes([[(900, 900), (990, 990)]]), "marks nothing"),
        (lambda viewer: viewer.add_labels(np.zeros((64, 64), int), rotate=20), "marks nothing"),
        (lambda viewer: viewer.add_labels(np.ones((64, 64), int)), "turned"),
        (lambda viewer: viewer.add_image(np.zeros((8, 32, 32))), "volume"),
    ],
)
def test_what_cannot_be_looked_for_is_explained(spcm, add, words):
    spcm.do(add, spcm.viewer)
    spcm.do(spcm.finding.find, fails=True)
    assert words in spcm.jobs.message

import pickle

import numpy as np
import pytest
from tissue_slides import layout, stained, trained, write_boxes, write_slide

from napari_superpixel_crf import InputError, TextureClassifier, read_image
from napari_superpixel_crf.cluster import SERIAL, Pool
from napari_superpixel_crf.errors import Cancelled
from napari_superpixel_crf.io import tissue
from napari_superpixel_crf.io.annotations import read_annotations
from napari_superpixel_crf.io.lazy import LazyImage, open_lazily
from napari_superpixel_crf.slides import annotated_regions, map_slide, tissue_paths

TRUTH = layout((576, 704))
TILE_PIXELS = 250_000


@pytest.fixture(scope="module")
def model():
    return trained()


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    """At twice the model's resolution."""
    pixels = stained(TRUTH).repeat(2, 0).repeat(2, 1)
    return write_slide(tmp_path_factory.mktemp("slide") / "a.ome.tif", pixels, 0.5)


class Remote(Pool):
    """What it shares arrives as it would on a worker."""

    def share(self, value):
        return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize(("fmt", "pool", "outlined"), [("tiff", Remote(2), 2**24), ("zarr", SERIAL, 50_000)])
def test_tiles_give_the_map_of_the_whole_slide(model, slide, tmp_path, monkeypatch, fmt, pool, outlined):
    monkeypatch.setattr(tissue, "OUTLINED_PIXELS", outlined)
    table = map_slide(model, open_lazily(slide), tmp_path, "a", pool, fmt, tile_pixels=TILE_PIXELS)
    paths = tissue_paths(tmp_path, "a", fmt)
    assert set(tmp_path.iterdir()) == set(paths)
    labels, confidence = map(read_image, paths[:2])
    assert labels.spacing_mm == confidence.spacing_mm == (0.001, 0.001)
    labels, confidence = labels.data[..., 0], confidence.data[..., 0]
    whole = model.tissue_map(read_image(slide))
    assert (labels == whole.labels[::2, ::2]).mean() > 0.998
    assert np.abs(confidence - 100 * whole.confidence[::2, ::2]).mean() < 1
    assert (labels == TRUTH).mean() > 0.95
    assert table["name"].tolist() == ["Stroma", "Tumour"]
    assert table["area_mm2"] == pytest.approx(np.bincount(labels.ravel())[1:] / 1e6)
    outlined = read_annotations(paths[2]).rasterise(np.s_[:576, :704], 2)
    assert (outlined == labels).mean() > 0.985


def test_it_resumes_only_the_same_work(model, slide, tmp_path):
    def run(lazy, stop_at):
        def progress(_, step):
            steps.append(step)
            if step.startswith(stop_at):
                raise Cancelled

        steps = []
        with pytest.raises(Cancelled):
            map_slide(model, lazy, tmp_path, "a", SERIAL, progress=progress, tile_pixels=TILE_PIXELS)
        return steps[1]

    lazy = open_lazily(slide)
    assert run(lazy, "1 of").startswith("0 of")
    assert run(lazy, "2 of").startswith("1 of")
    assert run(lazy.with_units(["a", "b", "c"]), "1 of").startswith("0 of")
    run(lazy, "2 of")
    assert not any(path.exists() for path in tissue_paths(tmp_path, "a"))
    for stem in "ab":
        map_slide(model, lazy, tmp_path, stem, SERIAL, tile_pixels=TILE_PIXELS)
    resumed, fresh = (read_image(tissue_paths(tmp_path, stem)[0]).data for stem in "ab")
    assert (resumed == fresh).all()


def test_a_slide_with_no_pixel_size_and_a_volume_are_refused(model, tmp_path):
    for shape, message in (((64, 64, 3), "no pixel size"), ((4, 64, 64, 3), "volume")):
        with pytest.raises(InputError, match=message):
            map_slide(model, LazyImage([np.zeros(shape, np.uint8)]), tmp_path, "a", SERIAL)
    assert not list(tmp_path.iterdir())


def test_annotations_train_a_model_that_maps_the_slide(slide, tmp_path):
    boxes = write_boxes(tmp_path / "a.geojson", Tumour=(400, 400, 700, 700), Stroma=(20, 1000, 1100, 1140))
    regions = annotated_regions([(open_lazily(slide), read_annotations(boxes))], 1)
    painted = np.concatenate([strokes.ravel() for strokes in regions.strokes])
    assert np.bincount(painted)[1:].tolist() == [540 * 70, 150 * 150]
    model = TextureClassifier().fit_regions(regions.images, regions.strokes, classes=regions.classes)
    assert model.resolution == 1
    image = read_image(slide)
    strokes = read_annotations(boxes).rasterise(tuple(map(slice, image.shape)))
    from_whole = TextureClassifier().fit_regions([image], [strokes], resolution=1)
    own, expected = (one.class_map(image)[::2, ::2] for one in (model, from_whole))
    assert (own == TRUTH).mean() > (expected == TRUTH).mean() - 0.02
    assert (own == TRUTH)[own > 0].mean() > 0.98


def test_huge_slides_give_each_class_and_slide_a_share_of_the_budget(tmp_path):
    def huge(level):
        return LazyImage([np.broadcast_to(np.uint8(level), (40_000, 40_000, 1))])

    first = write_boxes(tmp_path / "a.json", Stroma=(0, 0, 40_000, 40_000), Tumour=(30_001, 901, 30_005, 905))
    second = write_boxes(tmp_path / "b.json", stroma=(0, 0, 9000, 9000), Fat=(9000, 0, 20_000, 9000))
    regions = annotated_regions([(huge(1), read_annotations(first)), (huge(2), read_annotations(second))], pixels=2**22)
    assert [kind.name for kind in regions.classes] == ["Stroma", "Tumour", "Fat"]
    assert sum(strokes.size for strokes in regions.strokes) < 1.2 * 2**22
    pairs = zip(regions.images, regions.strokes, strict=True)
    seen = {(image.data[0, 0, 0], value) for image, strokes in pairs for value in np.unique(strokes[strokes > 0])}
    assert seen == {(1, 1), (1, 2), (2, 1), (2, 3)}
    elsewhere = write_boxes(tmp_path / "c.json", Fat=(50_000, 0, 60_000, 10))
    with pytest.raises(InputError, match="No annotation lies on"):
        annotated_regions([(huge(1), read_annotations(elsewhere))])

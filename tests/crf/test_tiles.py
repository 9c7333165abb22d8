import numpy as np
import pytest

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.crf import _energy, _inference, _model
from napari_superpixel_crf.crf._prepared import PreparedImage
from napari_superpixel_crf.samples import synthetic_nuclei


@pytest.mark.parametrize("dimming", [1, 0.02], ids=["objects", "no objects"])
def test_a_tile_with_its_margin_equals_the_whole_image(dimming):
    sample = synthetic_nuclei(0, (160, 480), 30)
    model = Localizer().fit([sample.image], [sample.strokes])
    pixels = sample.image.data[..., 0].astype(float)
    pixels[:, 200:] = np.median(pixels) + dimming * (pixels[:, 200:] - np.median(pixels))
    whole = model.predict(pixels).mask
    (_, _, step), (_, _, margin) = model.tile_grid(sample.image)
    start = 300 // step * step - margin
    tile = PreparedImage(Image(pixels[:, start:]), model.survey(Image(pixels)), (0, 0, start))
    found, expected = model.predict(tile).mask[:, margin:], whole[:, start + margin :]
    assert expected.any() == (dimming == 1)
    assert (found != expected).sum() <= 0.002 * expected.sum()


def test_skipping_the_empty_bulk_changes_nothing(monkeypatch):
    sample = synthetic_nuclei(0, (480, 480), 4)
    model, strokes = Localizer().fit([sample.image], [sample.strokes]), sample.strokes.copy()
    strokes[0, 479] = 2
    prepared = model.prepare(sample.image)
    expected = model.predict(prepared, strokes)
    monkeypatch.setattr(_inference, "_BOXES_FROM_PIXELS", 0)
    superpixels = model._model.superpixels(prepared, model.settings)
    assert (
        len(_inference.object_boxes(superpixels, np.zeros(superpixels.graph.n, bool), np.flatnonzero(expected.mask)))
        > 1
    )
    found = model.predict(prepared, strokes)
    assert (found.mask == expected.mask).all()
    assert found.objects.max() == expected.objects.max() == 5


def test_a_survey_does_not_depend_on_which_thread_finishes_first(monkeypatch):
    sample = synthetic_nuclei(0, (96, 96), 6)
    model = Localizer().fit([sample.image], [sample.strokes])
    surveys = set()
    for order in (1, -1):

        def in_order(function, items, order=order):
            return [function(item) for item in list(items)[::order]][::order]

        for module in (_model, _energy):
            monkeypatch.setattr(module, "thread_map", in_order)
        surveys.add(repr(model.survey(sample.image)))
    assert len(surveys) == 1

"""What a newcomer relies on in the Localize dock: seeing the image, clear questions, and choices that last."""

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from napari.layers import Labels

from napari_superpixel_crf.labels import BACKGROUND, OBJECT, PaintClass
from napari_superpixel_crf.plugin._localize.within import TissueClass
from napari_superpixel_crf.plugin._painting import slides
from napari_superpixel_crf.plugin._source import LEGEND


def tinted(viewer, pixel):
    """How much each layer that colours this pixel covers it, by name."""
    shown = (layer for layer in viewer.layers if layer.visible and isinstance(layer, Labels))
    covers = {layer.name: layer.opacity * layer.colormap.map(int(layer.data[pixel]))[3] for layer in shown}
    return {name: cover for name, cover in covers.items() if cover}


def test_without_tints_no_layer_covers_an_object_and_the_tools_still_work(painted, viewer):
    objects = painted.outcome.objects
    pixel = tuple(np.argwhere((objects > 0) & (painted.entry.strokes.data == 0))[0])
    painted.tints.toggle()
    assert tinted(viewer, pixel) == {}
    painted.proofreading.take_tool("accept")  # its layers come after the switch
    painted.proofreading.use("accept", [pixel])
    painted.settle()
    painted.objects.select([int(objects[pixel])])
    painted.settle()
    assert tinted(viewer, pixel) == {"X selection": pytest.approx(0.25, abs=0.05)} and painted.review.progress[0] == 1
    painted.tints.toggle()
    assert set(tinted(viewer, pixel)) == {"X objects", "X locked", "X selection"}
    painted.tints.toggle()
    painted.close()
    assert {"X objects", "X locked"} <= set(tinted(viewer, pixel))


def test_yes_agrees_with_every_question_of_the_review_and_a_finished_image_has_none(painted, viewer):
    painted.proofreading.delete([1])
    for _ in range(6):
        painted.review.next()
        painted.settle()
        assert "right" in painted.review.question.partition("?")[0]
    painted.proofreading.set_done(True)
    assert painted.review.question == "This image is done." and viewer.layers["X locked"].data.max() == 1


@pytest.mark.parametrize("from_folder", [False, True])
def test_a_new_project_starts_with_the_object_brush(open_controller, viewer, sample, tmp_path, from_folder):
    tifffile.imwrite(tmp_path / "a.tif", sample.image.data[..., 0])
    dock = open_controller(ViewerModel() if from_folder else viewer)
    add = [lambda: dock.images.add_folder(tmp_path)] * from_folder
    for step in (*add, lambda: dock.painting.paint(BACKGROUND), dock.files.new, *add):
        step()
        dock.settle()
    assert dock.painting.brush == OBJECT


def add_map(viewer):
    left = np.broadcast_to(np.arange(112) < 56, (96, 112)).astype(np.uint8)
    return viewer.add_labels(left, name="map", metadata={LEGEND: (PaintClass(1, "Tumour", "#ff0000"),)})


def reopened(dock, open_controller, path):
    dock.settle()
    dock.files.save(path)
    dock.settle()
    other = open_controller(ViewerModel(), True)
    other.files.open(path)
    other.settle()
    return other


def test_a_project_keeps_only_within_until_its_map_is_open(painted, viewer, open_controller, tmp_path):
    everywhere = painted.outcome.count
    painted.within.choose(TissueClass(add_map(viewer), 1))
    dock = reopened(painted, open_controller, tmp_path / "p.spcrfproj")
    assert dock.within.awaited.name == "Tumour" and dock.outcome.count == everywhere > painted.outcome.count
    add_map(dock.viewer)
    dock.settle()
    assert np.array_equal(dock.outcome.objects, painted.outcome.objects)
    assert dock.within.awaited is None and not dock.files.is_unsaved
    dock.files.open(tmp_path / "p.spcrfproj")  # now the map is there first
    dock.settle()
    assert dock.outcome.count == painted.outcome.count
    dock.within.choose(None)
    dock.settle()
    assert dock.outcome.count == everywhere and dock.within.awaited is None and dock.files.is_unsaved


@pytest.mark.parametrize("is_view", [False, True])
def test_a_kept_class_is_not_laid_on_an_image_that_lost_its_place(
    sample, open_controller, tmp_path, monkeypatch, is_view
):
    monkeypatch.setitem(slides._MOST, 2, (80, 80))
    pixels, viewer = sample.image.data[..., 0], ViewerModel()
    data = [pixels, pixels[::2, ::2]] if is_view else pixels
    viewer.add_image(data, name="S", translate=(0, 20))
    first = open_controller(viewer)
    if is_view:
        viewer.reset_view()
        first.slides.work_on_view()
        first.settle()
    first.entry.strokes.data = sample.strokes[tuple(map(slice, first.entry.strokes.data.shape))].copy()
    first.within.choose(TissueClass(add_map(viewer), 1))
    dock = reopened(first, open_controller, tmp_path / "p.spcrfproj")
    add_map(dock.viewer)
    dock.settle()
    assert dock.options.within is None and dock.within.awaited.image == "S"
    if is_view:
        dock.viewer.layers.remove("S")  # the project's copy of its pixels
        dock.select(dock.viewer.add_image(data, name="S", translate=(0, 20)))
    else:
        dock.entry.image.translate = (0, 20)
        dock.update()
        dock.select(dock.entry.image)
    dock.settle()
    assert dock.options.within.name == "Tumour"

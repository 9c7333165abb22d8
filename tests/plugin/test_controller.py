"""Painting, switches, models and export, against the Python API."""

import threading

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel

from napari_superpixel_crf import Image, Localizer, read_image
from napari_superpixel_crf.crf.result import VARIANTS
from napari_superpixel_crf.plugin._localize import outlines as outline_view
from napari_superpixel_crf.plugin._painting import live
from napari_superpixel_crf.samples import synthetic_nuclei


def api_result(sample, strokes, preset="auto", settings=None, **switches):
    image = Image(sample.image.data[..., 0])
    return Localizer(preset, **settings or {}).fit([image], [strokes]).predict(image, strokes, **switches)


def are_the_same_objects(first, second):
    """The dock keeps ids from one result to the next, where the API numbers anew."""
    pairs = set(zip(first.flat, second.flat, strict=True))
    return np.array_equal(first > 0, second > 0) and len(pairs) == len(set(first.flat)) == len(set(second.flat))


def test_the_brush_is_ready_and_one_class_is_not_enough(controller, viewer):
    strokes = viewer.layers["X strokes"]
    assert viewer.layers.selection.active is strokes and strokes.mode == "paint"
    strokes.paint((20, 20), 2)
    controller.settle()
    assert controller.message == "Paint a stroke of background to get a mask."
    assert [layer.name for layer in viewer.layers] == ["X", "X mask (none yet)", "X objects", "X outlines", "X strokes"]
    assert not viewer.layers["X mask (none yet)"].data.any()


def test_the_layers_show_what_the_api_gives(painted, viewer, sample):
    expected = api_result(sample, sample.strokes)
    assert expected.mask.any()
    assert np.array_equal(viewer.layers["X mask"].data, expected.mask)
    assert np.array_equal(viewer.layers["X objects"].data, expected.objects)
    assert set(viewer.layers["X outlines"].features["object"]) == set(np.unique(expected.objects)[1:])


def test_stroke_erase_undo_and_redo_update_in_place_and_keep_the_brush(painted, viewer, sample):
    strokes, mask, stack = viewer.layers["X strokes"], viewer.layers["X mask"], list(viewer.layers)
    spot = tuple(np.argwhere(sample.instances == 10).mean(axis=0).astype(int))
    masks = []
    for action in (lambda: strokes.paint(spot, 1), strokes.undo, strokes.redo, lambda: strokes.paint(spot, 0)):
        action()
        painted.settle()
        assert np.array_equal(mask.data, api_result(sample, strokes.data).mask)
        assert list(viewer.layers) == stack
        assert viewer.layers.selection.active is strokes and strokes.mode == "paint"
        masks.append(mask.data[spot])
    assert masks == [0, 1, 0, 1]


def test_clearing_empties_the_results_and_can_be_undone(painted, viewer, sample):
    painted.painting.clear_strokes()
    painted.settle()
    assert not viewer.layers["X mask"].data.any() and viewer.layers["X outlines"].nshapes == 0
    viewer.layers["X strokes"].undo()
    painted.settle()
    assert np.array_equal(viewer.layers["X strokes"].data, sample.strokes)
    assert viewer.layers["X mask"].data.any()


def test_switches_and_weights_need_no_training(painted, viewer, sample, monkeypatch):
    expected = {name: api_result(sample, sample.strokes, **switches).mask for name, switches in VARIANTS.items()}
    smoother = api_result(sample, sample.strokes, settings={"smooth_weight": 20}).mask
    monkeypatch.delattr(Localizer, "fit")
    for name, switches in VARIANTS.items():
        painted.choose(**switches)
        painted.settle()
        assert np.array_equal(viewer.layers["X mask"].data, expected[name])
        assert painted.options.variant == name and painted.message.count("“") == list(switches.values()).count(False)
    painted.change_settings(smooth_weight=20)
    painted.settle()
    assert np.array_equal(viewer.layers["X mask"].data, smoother)


def test_a_preset_trains_again(painted, viewer, sample):
    painted.choose_preset("cells")
    painted.settle()
    assert np.array_equal(viewer.layers["X mask"].data, api_result(sample, sample.strokes, "cells").mask)


def test_the_superpixel_overlay_follows_its_size_before_any_stroke(controller, viewer):
    controller.choose(superpixels=True)
    lines = []
    for size in (6, 24):
        controller.change_settings(superpixel_size=size)
        controller.settle()
        lines.append(viewer.layers["X superpixels"].data.sum())
    assert lines[0] > 2 * lines[1] > 0


def test_a_loaded_model_is_applied_as_it_is_with_binding_strokes(controller, viewer, sample, tmp_path):
    other = synthetic_nuclei(seed=1, shape=(96, 96), n_nuclei=10, radius=7)
    model = Localizer().fit([other.image], [other.strokes])
    model.save(tmp_path / "other.spcrf")
    controller.load_model(tmp_path / "other.spcrf")
    strokes = viewer.layers["X strokes"]
    for wrong_way_round in (0, 3 - sample.strokes[sample.strokes > 0]):
        strokes.data_setitem(np.nonzero(sample.strokes), wrong_way_round)
        controller.settle()
        assert np.array_equal(viewer.layers["X mask"].data, model.predict(sample.image, strokes.data).mask)
    controller.change_settings(superpixel_size=20)
    assert controller.failed and controller.options.active_settings == model.settings
    controller.set_learning(True)
    controller.settle()
    assert np.array_equal(viewer.layers["X mask"].data, api_result(sample, strokes.data).mask)


def test_a_kept_model_labels_an_unpainted_image_as_its_saved_copy_does(painted, viewer, tmp_path):
    pixels = synthetic_nuclei(seed=2, shape=(80, 80), n_nuclei=8, radius=7).image.data[..., 0]
    painted.save_model(tmp_path / "model.spcrf")
    painted.set_learning(False)
    painted.select(viewer.add_image(pixels, name="Y"))
    painted.settle()
    expected = Localizer.load(tmp_path / "model.spcrf").predict(Image(pixels)).mask
    assert expected.any() and np.array_equal(viewer.layers["Y mask"].data, expected)


def test_export_includes_a_stroke_that_is_not_yet_on_show(painted, viewer, sample, tmp_path):
    strokes = viewer.layers["X strokes"]
    strokes.paint(np.argwhere(sample.instances == 10).mean(axis=0), 1)
    painted.export("objects", tmp_path / "objects.tif")
    painted.settle()
    saved = tifffile.imread(tmp_path / "objects.tif")
    assert are_the_same_objects(saved, api_result(sample, strokes.data).objects)
    assert np.array_equal(saved, viewer.layers["X objects"].data)


def test_a_volume_keeps_its_voxel_size_and_is_outlined_in_each_slice(open_controller, tmp_path):
    volume = synthetic_nuclei(shape=(12, 48, 48), n_nuclei=5, radius=6)
    viewer = ViewerModel()
    viewer.add_image(volume.image.data[..., 0], name="V", scale=(1, 500, 500), units=("um", "nm", "nm"))
    viewer.add_labels(volume.strokes.copy(), name="V strokes")
    controller = open_controller(viewer)
    controller.export("mask", tmp_path / "mask.tif")
    controller.settle()
    saved, mask = read_image(tmp_path / "mask.tif"), viewer.layers["V mask"].data
    assert saved.spacing == pytest.approx((1000, 500, 500)) and saved.spacing_unit == "nm"
    assert mask.any() and np.array_equal(saved.data[..., 0], mask)
    assert {polygon[0, 0] for polygon in viewer.layers["V outlines"].data} == set(np.nonzero(mask)[0])


def test_cancel_drops_the_work_and_update_redoes_it(controller, viewer, sample):
    held = threading.Event()
    controller.jobs.run("result", lambda progress: held.wait(), lambda _: None)
    viewer.layers["X strokes"].data = sample.strokes.copy()
    controller.tick()
    controller.cancel()
    held.set()
    controller.settle()
    assert "X mask" not in viewer.layers and controller.message.startswith("Cancelled")
    controller.update()
    controller.settle()
    assert viewer.layers["X mask"].data.any()


def test_outlines_wait_for_a_pause(controller, viewer, sample, wait, monkeypatch):
    monkeypatch.setattr(live, "PAUSE", 1e6)
    viewer.layers["X strokes"].data = sample.strokes.copy()
    wait(lambda: "X mask" in viewer.layers and not controller.jobs.is_working, controller.tick)
    assert controller.busy and viewer.layers["X outlines"].nshapes == 0


def test_too_many_outlines_follow_the_view(painted, viewer, monkeypatch):
    monkeypatch.setattr(outline_view, "MAX_DRAWN", 2)
    places = []
    for x in (0, 112):
        viewer.scene.camera.center = (48, x)
        painted.settle()
        assert viewer.layers["X outlines"].nshapes == 2
        places.append(np.concatenate(viewer.layers["X outlines"].data)[:, 1].mean())
    assert places[0] < 56 < places[1]


def test_outlines_out_of_view_are_left_out_only_when_there_are_many(painted, viewer, monkeypatch):
    layer, count = viewer.layers["X outlines"], viewer.layers["X outlines"].nshapes
    monkeypatch.setattr(outline_view, "MAX_DRAWN", count - 1)
    monkeypatch.setattr(outline_view, "_BATCH", 2)
    viewer.scene.camera.zoom = 1
    painted.settle()
    assert layer.nshapes == count - 1
    objects = viewer.layers["X objects"].data
    for polygon, number in zip(layer.data, layer.features["object"], strict=True):
        assert objects[tuple(polygon.mean(axis=0).round().astype(int))] == number
    viewer.scene.camera.center = (5000, 5000)
    painted.settle()
    assert layer.nshapes == 0


def test_a_saved_model_keeps_its_switches_and_object_classes(painted, viewer, sample, tmp_path, open_controller):
    strokes = sample.strokes.copy()
    strokes[(strokes == 2) & (sample.instances % 2 == 1)] = 4
    painted.add_class()
    painted.change_class(4, is_object=True, name="Odd", colour="#123456")
    viewer.layers["X strokes"].data = strokes
    painted.choose(contrast=False)
    painted.save_model(tmp_path / "model.spcrf")
    painted.settle()
    model = Localizer(object_classes=(2, 4)).fit([sample.image], [strokes])
    expected = model.predict(sample.image, strokes, contrast=False)
    assert are_the_same_objects(viewer.layers["X objects"].data, expected.objects)
    assert viewer.layers["X strokes"].get_color(4)[:3] * 255 == pytest.approx([0x12, 0x34, 0x56])

    other = open_controller(ViewerModel())
    other.load_model(tmp_path / "model.spcrf")
    assert other.options.variant == "L+S+R"
    assert [kind.value for kind in other.options.classes if kind.is_object] == [2, 4]


def test_an_object_class_with_no_stroke_is_left_out(painted, viewer):
    mask = viewer.layers["X mask"].data.copy()
    painted.change_class(3, is_object=True)
    painted.settle()
    assert not painted.failed and np.array_equal(viewer.layers["X mask"].data, mask)

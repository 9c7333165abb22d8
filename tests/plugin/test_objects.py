"""The table, the selection and the edits, with no window."""

import csv

import numpy as np
import pytest
import roifile
import tifffile
from napari.components import ViewerModel

from napari_superpixel_crf.objects.edits import anchors


@pytest.fixture
def tools(controller, viewer, sample):
    tools = controller.objects
    viewer.layers["X strokes"].data_setitem(np.nonzero(sample.strokes), sample.strokes[sample.strokes > 0])
    controller.settle()
    return tools


def test_edits_survive_retraining_and_reach_layers_rows_and_files(tools, controller, viewer, tmp_path):
    before = tools.measured.objects
    largest = tools.measured.table["id"][np.argsort(-tools.measured.table["pixels"])].tolist()
    gone, one, other, (y, x) = anchors(before, largest[:4])
    for ids, act in ((largest[:1], tools.delete), (largest[1:3], tools.merge)):
        tools.select(ids)
        act()
        controller.settle()
    tools.pick((y, x - 2))
    tools.pick((y, x + 2))
    tools.split()
    controller.settle()
    model = controller.outcome.model
    viewer.layers["X strokes"].data_setitem(tuple(np.argwhere(before == 0)[:40].T), 1)
    controller.settle()
    assert controller.outcome.model is not model

    objects = viewer.layers["X objects"].data
    assert objects[gone] == 0 and objects[one] == objects[other] != 0
    assert len({0, objects[y, x - 2], objects[y, x + 2]}) == 3
    assert np.array_equal(viewer.layers["X mask"].data, objects > 0)
    ids = np.unique(objects)[1:].tolist()
    assert tools.measured.table["id"].tolist() == ids == sorted(set(viewer.layers["X outlines"].features["object"]))
    for kind in ("objects", "table", "rois"):
        controller.export(kind, tmp_path / f"{kind}.zip")
    controller.settle()
    assert np.array_equal(tifffile.imread(tmp_path / "objects.zip"), objects)
    assert [int(row["id"]) for row in csv.DictReader((tmp_path / "table.zip").read_text().splitlines())] == ids
    assert [int(roi.name) for roi in roifile.roiread(tmp_path / "rois.zip")] == ids

    for _ in range(4):
        controller.proofreading.undo()
    controller.settle()
    assert not controller.proofreading.locks
    assert np.array_equal(tools.measured.objects > 0, before > 0)


def test_the_table_follows_class_names_and_leaves_with_its_image(tools, controller, viewer, sample):
    controller.change_class(2, name="Nucleus")
    controller.settle()
    assert set(tools.measured.table["class"]) == {"Nucleus"}
    tools.select([1])
    tools.set_picking(True)
    controller.settle()
    tools.delete()
    first = controller.entry
    controller.select(viewer.add_image(sample.image.data[:50, :50, 0], name="Y"))
    controller.settle()
    assert not tools.selected and not tools.is_picking and not controller.proofreading.locks and first.corrections.locks
    assert not viewer.layers["X selection"].data.any()
    assert tools.measured.objects.shape == (50, 50)


def test_too_little_to_edit_is_a_message(tools, controller):
    for point in (anchors(tools.measured.objects, [1])[0], (-1, 0)):
        for act in (tools.merge, tools.split):
            controller.jobs.say("")
            tools.pick(point)
            act()
            controller.settle()
            assert controller.failed and not controller.proofreading.locks
    assert tools.selected == ()


def test_going_to_an_object_in_a_volume_finds_its_slice(open_controller):
    z, y, x = np.indices((12, 40, 40))
    balls = [(z - a) ** 2 * 4 + (y - b) ** 2 + (x - c) ** 2 < 36 for a, b, c in ((3, 10, 10), (8, 28, 30))]
    viewer = ViewerModel()
    noise = np.random.default_rng(0).normal(0, 0.05, z.shape)
    image = viewer.add_image(sum(balls) + noise, name="V", scale=(2, 1, 1), translate=(10, 100, -50))
    tools = (controller := open_controller(viewer)).objects
    viewer.layers["V strokes"].data = np.select([balls[0], ~balls[1] & (y % 6 == 0)], [2, 1]).astype(np.uint8)
    controller.settle()
    number = int(tools.measured.objects[8, 28, 30])
    tools.select([number], number)
    controller.settle()
    middle = image.world_to_data((viewer.dims.point[0], *viewer.scene.camera.center[1:]))
    assert np.abs(middle - (8, 28, 30)).max() <= 2
    assert np.array_equal(viewer.layers["V selection"].data, tools.measured.objects == number)
    assert viewer.layers.selection.active is viewer.layers["V strokes"]

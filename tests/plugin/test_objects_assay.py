"""Filters, kinds, links and the ring in the dock, with no window."""

import numpy as np
import pytest
import tifffile
from assay_scenes import CLASSES, cells
from batch.runs import rows_of
from napari.components import ViewerModel
from npe2 import PluginManager

from napari_superpixel_crf.geometry import PixelSize
from napari_superpixel_crf.objects.assay import Assay, Filter


def ids_in(viewer):
    return np.unique(viewer.layers["X objects"].data)[1:].tolist()


def kinds_by_object(viewer, tools):
    """Each object, and the background, filled with the value on its rim."""
    objects = tools.measured.objects
    by_id = np.zeros(objects.max() + 1, int)
    np.maximum.at(by_id, objects, viewer.layers["X kinds"].data)
    return by_id[objects]


def test_a_filter_reaches_layers_and_exports_and_spares_locked_objects(painted, viewer, tmp_path):
    tools = painted.objects
    before = viewer.layers["X objects"].data.copy()
    smallest = int(np.bincount(before.ravel())[1:].argmin()) + 1
    painted.set_learning(False)
    painted.proofreading.accept([smallest])
    painted.settle()
    table = tools.measured.table
    low = float(np.median(table["pixels"]))
    tools.assay.set_filter("area", low, None)
    painted.export("table", tmp_path / "table.csv")
    painted.settle()
    kept = sorted([smallest, *table["id"][table["pixels"] >= low]])
    assert ids_in(viewer) == tools.measured.table["id"].tolist() == kept
    assert [int(row["id"]) for row in rows_of(tmp_path / "table.csv")] == kept
    assert painted.outcome.count == len(kept) < len(tools.measured.unfiltered["id"])
    assert np.array_equal(viewer.layers["X mask"].data, np.isin(before, kept))
    tools.assay.set_filter("area", None, None)
    painted.settle()
    assert np.array_equal(viewer.layers["X objects"].data, before) and not painted.options.assay


def test_a_filter_in_other_units_is_off_and_says_so(painted, viewer):
    before = ids_in(viewer)
    painted.choose(assay=Assay(filters=[Filter(column="area", low=1e6, unit="µm²")]))
    painted.settle()
    assert ids_in(viewer) == before and "in µm², but this image has it in px²" in painted.message
    painted.set_pixel_size(PixelSize((0.5, 0.5), "µm"))
    painted.settle()
    assert ids_in(viewer) == [] and len(painted.objects.measured.unfiltered["id"]) == len(before)


def test_the_dock_and_its_folder_run_agree(open_controller, tmp_path):
    image, classes = cells()
    (tmp_path / "in").mkdir()
    tifffile.imwrite(tmp_path / "in" / "X.tif", image.data[..., 0])
    PluginManager.instance().discover()
    viewer = ViewerModel()
    viewer.open(tmp_path / "in" / "X.tif", plugin="napari-superpixel-crf")
    controller = open_controller(viewer)
    tools = controller.objects
    controller.choose(classes=CLASSES)
    controller.set_pixel_size(PixelSize((0.5, 0.5), "µm"), for_all=True)
    viewer.layers["X strokes"].data = classes.copy()
    controller.settle()
    tools.assay.link(3, 2)
    tools.assay.set_ring(1.5)
    tools.assay.set_filter("area", 175, None, 2)
    tools.assay.set_filter("parent", 1, None)
    objects = tools.measured.objects
    for kind, places in (("dim", ([72, 24], [24, 120])), ("bright", (72, [72, 168]))):  # with no pause between
        tools.select(objects[places].tolist())
        tools.name(kind)
    controller.settle()
    assert tools.measured.kinds == {"dim": (4, 0.5), "bright": (4, 0.5)}
    assert not viewer.layers["X kinds"].data[[72, 24], [24, 120]].any()  # the stain shows inside the rim
    picture = kinds_by_object(viewer, tools)
    assert picture[[72, 24], [24, 120]].tolist() == [2 + 2 * controller.options.assay.kinds.index("dim")] * 2
    assert np.array_equal(picture > 0, (classes == 3) & (tools.measured.objects > 0))

    controller.export("table", tmp_path / "table.csv")
    controller.images.apply(tmp_path / "in", tmp_path / "out")
    controller.settle()
    assert [{"image": "X.tif"} | row for row in rows_of(tmp_path / "table.csv")] == rows_of(
        tmp_path / "out/objects.csv"
    )

    tools.assay.link(3, None)
    for kind in ("dim", "bright"):
        tools.assay.forget_kind(kind)
    controller.settle()
    assert [rule.column for rule in controller.options.assay.filters] == ["area"]
    assert not viewer.layers["X kinds"].data.any() and "kind" not in tools.measured.table


@pytest.mark.parametrize("step", [0.5, 1])
def test_a_slide_takes_the_assay_and_the_pixel_size_of_its_view(open_controller, sample, tmp_path, step):
    pixels = sample.image.data[..., 0]
    viewer = ViewerModel()
    viewer.add_image([pixels, pixels[::2, ::2]], name="X")
    controller = open_controller(viewer)
    controller.slides.work_on_view()
    controller.settle()
    controller.set_pixel_size(PixelSize((step, step), "µm"))
    controller.entry.strokes.data = sample.strokes.copy()
    controller.settle()
    controller.objects.assay.set_filter("x", 50 * step, None)
    controller.slides.apply(tmp_path / "s_objects.ome.tif")
    controller.settle()
    rows = rows_of(tmp_path / "s_objects.csv")
    assert rows and all(row["unit"] == "µm" and float(row["x"]) >= 50 * step for row in rows)
    assert all(float(row["area"]) == int(row["pixels"]) * step**2 for row in rows)


def test_kinds_in_a_series_of_volumes_follow_the_time_point(open_controller):
    z, y, x = np.indices((10, 40, 40))
    balls = [(z - 5) ** 2 * 4 + (y - b) ** 2 + (x - c) ** 2 < 30 for b in (10, 30) for c in (10, 30)]
    frames = [np.tensordot(levels, balls, 1) for levels in ([1, 1.3, 1, 1.3], [1.3, 1, 1.3, 1])]
    viewer = ViewerModel()
    viewer.add_image(frames + np.random.default_rng(0).normal(0.2, 0.03, (2, *z.shape)), name="X")
    viewer.dims.set_current_step(0, 0)
    controller = open_controller(viewer)
    controller.set_axes("TZYX")
    controller.settle()
    tools = controller.objects
    controller.entry.strokes.data = (1 + np.sign(frames)).astype(np.uint8)
    controller.settle()
    tools.assay.set_ring(2)
    for kind, place in (("dim", 10), ("bright", 30)):
        tools.assay.name(kind, [tools.measured.objects[5, 10, place]])
        controller.settle()
    assert kinds_by_object(viewer, tools)[5, 10::20, 10::20].tolist() == [[2, 4], [1, 3]]
    viewer.dims.set_current_step(0, 1)
    controller.settle()
    assert kinds_by_object(viewer, tools)[5, 10::20, 10::20].tolist() == [[3, 1], [3, 1]]

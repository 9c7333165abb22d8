import csv
import json

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from plugin.tissue_scene import paint, rectangle, scene, strokes_for

from napari_superpixel_crf.geometry import PixelSize
from napari_superpixel_crf.io import _memory
from napari_superpixel_crf.labels import PaintClass
from napari_superpixel_crf.plugin._localize.within import TissueClass
from napari_superpixel_crf.plugin._painting import live, open_entry, slides, snapshots
from napari_superpixel_crf.plugin._painting.autosave import Autosave
from napari_superpixel_crf.plugin._source import LEGEND
from napari_superpixel_crf.plugin._tissue.controller import TissueController
from napari_superpixel_crf.project import load_project

PIXELS, TRUTH = scene(640, 768, grain=4)
COARSE = PIXELS.reshape(160, 4, 192, 4, 3).mean(axis=(1, 3))
MICRONS = {"scale": (0.5, 0.5), "units": ("µm", "µm")}


@pytest.fixture(autouse=True)
def small_views(monkeypatch):
    monkeypatch.setitem(slides._MOST, 2, (128, 160))
    monkeypatch.setattr(open_entry, "MAX_WHOLE_PLANE", 400**2)


@pytest.fixture
def open_slide(open_controller):
    def open_slide(autosave=False, **placement):
        viewer = ViewerModel()
        viewer.add_image([PIXELS, PIXELS[::8, ::8]], name="S", **placement)
        viewer.reset_view()
        return open_controller(viewer, autosave, TissueController)

    return open_slide


def painted_view(dock):
    dock.slides.work_on_view()
    dock.settle()
    paint(dock.entry.strokes, strokes_for(TRUTH[::4, ::4])[16:144, 16:176])
    dock.settle()
    return dock.entry.image


def corner_on(slide, layer):
    """The outer corner of the layer's first pixel, in the slide's pixels from its own outer corner."""
    return slide.world_to_data(layer.data_to_world((-0.5, -0.5))) + 0.5


@pytest.mark.parametrize("how", ["autosave", "project"])
def test_a_view_is_read_at_the_resolution_and_comes_back_in_its_place(open_slide, tmp_path, how):
    dock = open_slide(True, **MICRONS, translate=(30, -9))
    view = painted_view(dock)
    strokes = dock.entry.strokes.data
    assert dock.options.resolution == 2
    assert np.abs(view.data - COARSE[16:144, 16:176]).max() <= 1
    assert corner_on(dock.slides.slide, view) == pytest.approx((64, 64))

    if how == "project":
        dock.files.save(tmp_path / "p.spcrfproj")
        dock.settle()
    Autosave._live.clear()  # as if that window had gone
    dock = open_slide(True, **MICRONS, translate=(30, -9))
    dock.files.open(tmp_path / "p.spcrfproj") if how == "project" else dock.files.restore(dock.files.offers[0])
    dock.settle()
    assert (dock.entry.image.data == view.data).all()
    assert (dock.entry.strokes.data == strokes).all()
    assert corner_on(dock.slides.slide, dock.entry.strokes) == pytest.approx((64, 64))
    assert dock.loop.has_result


def test_the_pixel_size_of_a_view_goes_to_its_slide(open_slide):
    dock = open_slide()
    dock.slides.work_on_view()
    dock.settle()
    before = corner_on(dock.slides.slide, dock.entry.image)
    dock.set_pixel_size(PixelSize((0.5, 0.5), "µm"))
    dock.settle()
    assert dock.slides.chosen().microns == pytest.approx(0.5)
    assert corner_on(dock.slides.slide, dock.entry.strokes) == pytest.approx(before)


def test_a_slide_gets_views_around_its_annotations(open_slide, tmp_path, monkeypatch):
    monkeypatch.setitem(slides._MOST, 2, (208, 208))
    dock = open_slide(**MICRONS)
    boxes = {"Tumour": (40, 40, 200, 200), "Stroma": (280, 520, 440, 720)}
    (path := tmp_path / "S.geojson").write_text(json.dumps([rectangle(name, *box) for name, box in boxes.items()]))
    dock.annotations.read(path)
    dock.settle()
    drawn = np.zeros(COARSE.shape[:2], int)
    for entry in dock.project.entries[1:]:
        strokes = entry.read_strokes()
        top, left = (corner_on(dock.slides.slide, entry.image) / 4).round().astype(int)
        drawn[top:, left:][np.nonzero(strokes)] = strokes[strokes > 0]
    wanted = np.zeros_like(drawn)
    wanted[10:50, 10:50], wanted[70:110, 130:180] = 1, 2
    assert (drawn == wanted).all()
    assert dock.loop.has_result


def test_the_whole_slide_is_mapped_in_its_place_and_replaced_only_when_asked(open_slide, tmp_path):
    dock = open_slide(**MICRONS, translate=(30, -9), rotate=20)
    view = painted_view(dock)
    slide = dock.slides.slide
    dock.select(slide)  # too large to paint on, but the view has trained a model
    dock.whole_slide.map(tmp_path / "new")
    dock.settle()
    found = dock.viewer.layers["S slide tissue map"]
    labels = np.asarray(found.data)
    assert (labels == TRUTH[::4, ::4]).mean() > 0.75
    assert slide.world_to_data(found.data_to_world((9.5, 19.5))) == pytest.approx((39.5, 79.5))
    assert dock.whole_slide.areas["area_mm2"] == pytest.approx(np.bincount(labels.ravel())[1:] * 4e-6)
    assert (tmp_path / "new" / "S_areas.csv").exists()

    clashes = []
    dock.whole_slide.map(tmp_path / "new", on_clash=lambda: clashes.append(dock.message))
    assert "S_tissue.ome.tif" in clashes[0]
    assert not dock.jobs.is_pending("slide")

    dock.select(view)
    dock.whole_slide.map(tmp_path / "new", overwrite=True)
    dock.settle()
    maps = [dock.viewer.layers[f"{name} tissue map"] for name in ("S slide", view.name)]
    assert [layer.visible for layer in maps] == [True, False]
    dock.painting.clear_strokes()
    dock.settle()
    assert [layer.visible for layer in maps] == [False, True]


def test_localize_counts_within_a_coarser_map_on_a_view_and_on_the_slide(
    sample, open_controller, tmp_path, monkeypatch
):
    monkeypatch.setitem(slides._MOST, 2, (80, 80))
    pixels, viewer = sample.image.data[..., 0], ViewerModel()
    viewer.add_image([pixels, pixels[::2, ::2]], name="S", **MICRONS)
    left = (np.arange(28) < 14).astype(np.uint8) * np.ones((24, 1), np.uint8)  # up to column 56 of the slide
    legend = {LEGEND: (PaintClass(1, "Tumour", "#ff0000"),)}
    tissue = viewer.add_labels(left, scale=(2, 2), translate=(0.75, 0.75), units=("µm", "µm"), metadata=legend)
    dock = open_controller(viewer)
    viewer.reset_view()
    dock.slides.work_on_view()
    dock.settle()
    dock.entry.strokes.data = sample.strokes[8:88, 16:96].copy()
    dock.settle()
    objects = dock.outcome.objects
    wanted = {number for number in np.unique(objects)[1:] if 16.5 + np.nonzero(objects == number)[1].mean() < 56}
    assert 0 < len(wanted) < dock.outcome.count

    assert dock.within.choices == [TissueClass(tissue, 1)]
    dock.within.choose(dock.within.choices[0])
    dock.settle()
    assert set(np.unique(dock.outcome.objects)[1:]) == wanted
    assert f"{len(wanted) / (80 * 40 * 0.25e-6):,.1f} per mm² of Tumour" in dock.message
    dock.proofreading.set_done(True)
    assert "Only within" in dock.message

    dock.export_counts(tmp_path / "view.csv")
    dock.slides.apply(tmp_path / "S_objects.ome.tif")
    dock.settle()
    count = len(np.unique(tifffile.imread(tmp_path / "S_objects.ome.tif"))) - 1
    for name, per_mm2 in (("view", len(wanted) / (80 * 40 * 0.25e-6)), ("S_counts", count / (96 * 56 * 0.25e-6))):
        (row,) = csv.DictReader((tmp_path / f"{name}.csv").read_text("utf-8-sig").splitlines())
        assert float(row["per_mm2"]) == pytest.approx(per_mm2, 1e-4)

    tissue.data = 1 - left
    dock.settle()
    assert set(np.unique(dock.outcome.objects)[1:]) == set(np.unique(objects)[1:]) - wanted
    dock.select(viewer.add_image(pixels, name="Another", **MICRONS))
    assert dock.options.within is None


def test_localize_after_a_tissue_map_shows_the_image_and_warns_of_a_coarse_view(open_slide, open_controller):
    tissue = open_slide(**MICRONS)
    view = painted_view(tissue)
    whole = tissue.viewer.add_labels(np.ones((4, 4), np.uint8), metadata={LEGEND: ()}, opacity=0.5, **MICRONS)
    own = tissue.viewer.add_labels(np.ones((4, 4), np.uint8), opacity=0.5, **MICRONS)
    covering = [tissue.entry.strokes, tissue.entry.layers["map"], whole]
    before = [layer.opacity for layer in covering]
    dock = open_controller(tissue.viewer)
    assert dock.entry.image is view and "Work on this view" in dock.slides.warning
    for leave in (lambda: tissue.painting.paint(1), dock.close):
        dock.painting.paint(2)
        dock.settle()
        assert max(layer.opacity for layer in covering) < 0.1 and own.opacity == 0.5
        leave()
        dock.settle()
        assert [layer.opacity for layer in covering] == before
    dock = open_controller(tissue.viewer)
    dock.slides.work_on_view()
    dock.settle()
    assert dock.entry.image is not view and not dock.slides.warning


def test_preparing_an_unpainted_image_does_not_claim_to_train(open_controller):
    viewer, steps = ViewerModel(), set()
    viewer.add_image(PIXELS[:96, :96])
    open_controller(viewer, False, TissueController).loop.request().prepare_ahead(lambda _, step: steps.add(step))
    assert steps == {"Preparing the image"}


def test_a_slide_in_a_project_is_never_read_whole(open_controller, tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "S.tif", PIXELS, tile=(128, 128))
    for module in (_memory, slides):
        monkeypatch.setattr(module, "MAX_WHOLE_PLANE", 400**2)
    for module in (live, snapshots):
        monkeypatch.setattr(module, "read_corrected", None)
    dock = open_controller(ViewerModel(), True, TissueController)
    dock.images.add_folder(tmp_path)
    dock.settle()
    dock.files.save(tmp_path / "p.spcrfproj")
    dock.slides.work_on_view()
    dock.settle()
    assert dock.slides.slide is dock.viewer.layers["S"] is not dock.entry.image
    assert [entry.path for entry in load_project(tmp_path / "p.spcrfproj", "tissue").entries] == [tmp_path / "S.tif"]

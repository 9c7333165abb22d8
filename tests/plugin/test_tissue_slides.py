import json

import numpy as np
import pytest
from napari.components import ViewerModel
from plugin.tissue_scene import paint, rectangle, scene, strokes_for

from napari_superpixel_crf.geometry import PixelSize
from napari_superpixel_crf.plugin._painting import open_entry, slides
from napari_superpixel_crf.plugin._painting.autosave import Autosave
from napari_superpixel_crf.plugin._tissue.controller import TissueController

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
    assert dock.loop.has_map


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
    assert dock.loop.has_map

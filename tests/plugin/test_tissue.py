import csv
import json

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from plugin.tissue_scene import paint, rectangle, scene, strokes_for

from napari_superpixel_crf import Image, TextureClassifier
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.geometry import PixelSize
from napari_superpixel_crf.plugin._contributions import get_reader
from napari_superpixel_crf.plugin._painting.autosave import Autosave
from napari_superpixel_crf.plugin._tissue.controller import TissueController
from napari_superpixel_crf.project import load_project
from napari_superpixel_crf.spcm._tissue import view

PIXELS, TRUTH = scene()
STROKES = strokes_for(TRUTH)


def tissue_viewer():
    viewer = ViewerModel()
    viewer.add_image(PIXELS, name="T", scale=(2, 2), units=("µm", "µm"))
    return viewer


@pytest.fixture
def dock(open_controller):
    return open_controller(tissue_viewer(), kind=TissueController)


@pytest.fixture
def mapped(dock):
    paint(dock.entry.strokes, STROKES)
    dock.settle()
    return dock


def test_strokes_give_a_map_areas_and_files(mapped, tmp_path):
    labels = mapped.viewer.layers["T tissue map"].data
    image = Image(PIXELS, -1, (2, 2), spacing_unit="µm")
    assert (labels == TextureClassifier().fit_regions([image], [STROKES]).tissue_map(image, STROKES).labels).all()
    assert (labels == TRUTH).mean() > 0.8
    mapped.change_class(1, name="Carcinoma")
    mapped.choose(confidence=True)
    for kind, name in (("table", "a.csv"), ("labels", "a.tif"), ("geojson", "a.geojson")):
        mapped.export(kind, tmp_path / name)
    mapped.make_shapes()
    mapped.settle()

    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert [row["name"] for row in rows] == ["Carcinoma", "Stroma"]
    assert [float(row["area_mm2"]) for row in rows] == pytest.approx([(labels == v).sum() * 4e-6 for v in (1, 2)], 1e-3)
    assert (tifffile.imread(tmp_path / "a.tif") == labels).all()
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert {own["properties"]["classification"]["name"] for own in features} == {"Carcinoma", "Stroma"}
    assert ((mapped.viewer.layers["T tissue confidence"].data > 0) == (labels > 0)).all()

    mapped.painting.clear_strokes()
    mapped.painting.paint_shapes()  # each in the class that it names
    mapped.settle()
    assert (mapped.entry.strokes.data == labels).mean() > 0.95

    ((_, reopened, _),) = get_reader(path := str(tmp_path / "a.tif"))(path)
    assert [kind.name for kind in reopened["metadata"]["superpixel-crf classes"]] == ["Carcinoma", "Stroma"]


def test_a_folder_is_mapped_with_the_stated_pixel_size(mapped, tmp_path):
    (tmp_path / "in").mkdir()
    tifffile.imwrite(tmp_path / "in" / "a.tif", PIXELS)
    mapped.set_pixel_size(PixelSize((2, 2), "µm"), for_all=True)
    mapped.images.apply(tmp_path / "in", tmp_path / "out")
    mapped.settle()
    labels = tifffile.imread(tmp_path / "out" / "a_tissue.tif")
    rows = csv.DictReader((tmp_path / "out" / "areas.csv").read_text("utf-8-sig").splitlines())
    assert [float(row["area_mm2"]) for row in rows] == pytest.approx(np.bincount(labels.ravel())[1:] * 4e-6, 1e-3)


def test_a_stroke_computes_no_features_and_can_be_undone(mapped, monkeypatch):
    before = mapped.outcome.map.labels
    monkeypatch.setattr(view, "cell_features", None)
    mapped.entry.strokes.data_setitem(np.nonzero(np.pad(np.ones((20, 20)), ((90, 0), (150, 0)))), 3)
    mapped.settle()
    assert mapped.outcome.areas["name"].tolist() == ["Tumour", "Stroma", "Other"]
    mapped.undo()
    mapped.settle()
    assert (mapped.viewer.layers["T tissue map"].data == before).all()


def test_a_saved_model_brings_its_classes_and_changes_no_stroke(mapped, open_controller, tmp_path):
    mapped.change_class(1, name="Carcinoma")
    mapped.set_resolution(3)
    mapped.save_model(path := tmp_path / "m.spcmclf")
    mapped.settle()
    assert TextureClassifier.load(path).resolution == 3

    other = open_controller(tissue_viewer(), kind=TissueController)
    other.load_model(path)
    other.files.save(tmp_path / "p.spcrfproj")
    other.settle()
    assert [kind.name for kind in other.options.classes] == ["Carcinoma", "Stroma"]
    assert (other.outcome.map.labels == TRUTH).mean() > 0.75
    assert load_project(tmp_path / "p.spcrfproj", "tissue").classifier.resolution == 3

    mapped.change_class(1, name="Fat")
    mapped.load_model(path)
    assert "class 1 as Fat" in mapped.message
    assert mapped.options.fixed is None


def test_annotations_become_classes_and_one_step_of_strokes(dock, tmp_path):
    path = tmp_path / "a.geojson"
    path.write_text(json.dumps([rectangle("Tumor", 20, 10, 80, 50), rectangle("stroma", 20, 100, 80, 170)]))
    dock.annotations.read(path)
    dock.settle()
    assert [(kind.value, kind.name) for kind in dock.options.classes] == [(1, "Tumor"), (2, "Stroma")]
    wanted = np.zeros_like(TRUTH)
    wanted[20:80, 10:50], wanted[20:80, 100:170] = 1, 2
    assert (dock.entry.strokes.data == wanted).all()
    dock.undo()
    assert not dock.entry.strokes.data.any()

    path.write_text(json.dumps([rectangle("Fat", 900, 900, 950, 950)]))
    dock.annotations.read(path)
    dock.settle()
    assert "lies on this image" in dock.message
    assert len(dock.options.classes) == 2


def test_two_docks_keep_their_own_strokes_projects_and_autosaves(open_controller, tmp_path):
    viewer = tissue_viewer()
    docks = objects, tissue = open_controller(viewer, True), open_controller(viewer, True, TissueController)
    paint(viewer.layers["T tissue strokes"], STROKES)
    viewer.layers["T strokes"].data_setitem(tuple(np.array([[5], [5]])), 2)
    for dock in docks:
        dock.settle()
    assert tissue.loop.has_result
    assert not objects.loop.has_result
    for dock in docks:
        dock.close()
        dock.settle()
    Autosave._live.clear()  # as if that window had gone

    viewer = tissue_viewer()
    docks = objects, tissue = open_controller(viewer, True), open_controller(viewer, True, TissueController)
    for dock, name in zip(docks, ("o.spcrfproj", "t.spcrfproj"), strict=True):
        (offer,) = dock.files.offers
        dock.files.restore(offer)
        dock.settle()
        dock.files.save(tmp_path / name)
        dock.settle()
    assert (viewer.layers["T tissue strokes"].data == STROKES).all()
    assert np.count_nonzero(viewer.layers["T strokes"].data) == 1

    for dock, name, right in ((objects, "t.spcrfproj", "Tissue map"), (tissue, "o.spcrfproj", "Localize")):
        dock.files.open(tmp_path / name)
        dock.settle()
        assert dock.message.endswith(f"Superpixel CRF > {right}.")
        assert dock.entry.strokes.data.any()
    with pytest.raises(InputError, match="Tissue map"):
        load_project(tmp_path / "t.spcrfproj", "tissue").train()


def test_bad_input_becomes_the_message(dock):
    for act, words in (
        (lambda: dock.change_class(1, name="stroma "), "share a name"),
        (lambda: dock.set_resolution(-1), "positive"),
        (lambda: dock.set_learning(False), "no map yet"),
        (dock.slides.work_on_view, "not a slide"),
        (dock.make_shapes, "no map yet"),
    ):
        act()
        dock.settle()
        assert dock.failed and words in dock.message
    dock.remove_class(1)
    dock.remove_class(2)
    assert [kind.name for kind in dock.options.classes] == ["Stroma", "Other"]

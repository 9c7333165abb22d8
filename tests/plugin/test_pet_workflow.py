"""From a DICOM study to a lesion table and a DICOM SEG in the "Localize" dock."""

import csv

import napari
import numpy as np
import pytest
from napari.components import ViewerModel
from scans import write_series

from napari_superpixel_crf import read_image
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.io.masks import write_labels
from napari_superpixel_crf.io.suv import SuvInputs
from napari_superpixel_crf.lesions.table import lesion_table
from napari_superpixel_crf.objects.thresholds import Threshold
from napari_superpixel_crf.plugin._contributions import get_reader
from napari_superpixel_crf.plugin._lesion_layers import lesion_layers
from napari_superpixel_crf.plugin._source import SCENE
from napari_superpixel_crf.plugin._view import add_images
from napari_superpixel_crf.project import SUFFIX, load_project

HOT, WARM, COLD = (2, 8, 8), (2, 20, 22), (4, 2, 28)  # on the CT's grid
PET_ML = 3 * 4 * 4 / 1000


def write_study(folder, **tags):
    """In SUV 1: 18 voxels of 8 with one of 10 and a shoulder of 6 voxels of 3, and 8 voxels of 5. The CT is longer."""
    suv = np.ones((6, 16, 16))
    suv[1:3, 3:6, 3:6], suv[2, 4, 4], suv[1:3, 6, 3:6], suv[2:4, 10:12, 10:12] = 8, 10, 3, 5
    write_series(folder / "CT", np.random.default_rng(0).normal(40, 5, (8, 32, 32)), spacing=(3, 2, 2))
    write_series(folder / "PET", 1000 * suv, "PT", (3, 4, 4), (1, 1, 0), **tags)
    return folder


def opened(viewer, path):
    for layer in add_images(viewer, get_reader(str(path))(str(path))):
        layer.metadata[SCENE] = path
    return viewer


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path / "study")


@pytest.fixture
def dock(study, open_controller):
    return open_controller(opened(ViewerModel(), study), autosave=True)


def outline(controller, *points):
    for point in points:
        controller.clicking.click([point])
        controller.settle()
    controller.clicking.accept()
    controller.settle()
    return controller.objects.measured.table


@pytest.mark.parametrize(("threshold", "voxels"), [(Threshold(40, True), 18), (Threshold(2.5), 24), (Threshold(9), 1)])
def test_a_threshold_redoes_the_pending_outline(dock, threshold, voxels):
    dock.clicking.click([HOT])
    dock.clicking.set_threshold(threshold)
    dock.settle()
    assert f"{voxels * PET_ML:.4g} mL, SUVmax 10" in dock.message
    table = outline(dock)
    assert table["volume (mL)"] == pytest.approx([voxels * PET_ML]) and table["suv_max (SUV)"] == pytest.approx([10])
    dock.clicking.undo()
    dock.settle()
    assert not dock.proofreading.locks


def test_an_unpainted_study_points_to_the_click_tool(dock):
    assert '"Click"' in dock.message
    outline(dock, HOT)
    assert dock.message.startswith("1 object.") and "to get a mask" not in dock.message
    offered = lesion_layers(dock.workspace)
    assert sorted(layer.name for layer in offered) == ["study PET mask", "study PET objects"]
    dock.entry.strokes.data_setitem(tuple(np.transpose([COLD])), 1)
    dock.settle()
    assert '"Click"' not in dock.message


@pytest.mark.parametrize(("correction", "line"), [("ADMIN", "Decay: corrected to the"), ("START", "Decay factor: 0.")])
def test_the_derivation_says_why_the_dose_has_not_decayed(tmp_path, correction, line):
    lines = read_image(write_study(tmp_path / "study", DecayCorrection=correction)).suv.lines()
    (decay,) = (own for own in lines if own.startswith("Decay"))
    assert decay.startswith(line)


def test_each_click_is_a_lesion_and_they_are_summed(dock):
    assert len(outline(dock, HOT, HOT, WARM)["id"]) == 2
    totals = f"volume {26 * PET_ML:.2f} mL, total glycolysis {(17 * 8 + 10 + 8 * 5) * PET_ML:.1f} g"
    assert totals in dock.objects.measured.totals and "covers 75 %" in dock.objects.measured.totals


@pytest.mark.parametrize("is_locked", [False, True])
@pytest.mark.parametrize("box", [np.s_[2, 8:10, 8:10], np.s_[:5, 2:18, 2:18]], ids=["small", "large"])
def test_a_threshold_replaces_the_object_at_its_lesion(dock, tmp_path, box, is_locked):
    earlier = np.zeros((8, 32, 32), np.uint8)
    earlier[box] = 1
    write_labels(tmp_path / "a.tif", earlier)
    dock.proofreading.import_masks(tmp_path / "a.tif")
    dock.settle()
    if is_locked:
        dock.proofreading.accept([1])
    assert outline(dock, HOT)["volume (mL)"] == pytest.approx([18 * PET_ML])


def test_a_box_cuts_a_lesion_off(dock):
    dock.clicking.set_threshold(Threshold(2.5))
    dock.clicking.click([(2, -3, 0), (2, 11, 15)])
    assert outline(dock)["volume (mL)"] == pytest.approx([18 * PET_ML])


@pytest.mark.parametrize(("point", "cause"), [(WARM, "reaches only"), ((7, 8, 8), "does not reach")])
def test_a_threshold_that_finds_nothing_locks_nothing(dock, point, cause):
    dock.clicking.click([point])
    dock.settle()
    dock.clicking.set_threshold(Threshold(6))
    dock.settle()
    assert dock.failed and cause in dock.message
    dock.clicking.accept()
    dock.settle()
    assert not dock.proofreading.locks


def test_what_the_pet_misses_looks_unlike_suv_0(dock):
    layer = dock.viewer.layers["study PET"]
    assert np.isnan(layer.data[6:]).all()
    missing, cold = layer.colormap.map(np.array([np.nan, 0]))
    assert missing[3] == 1 and np.abs(missing - cold).max() > 0.3


@pytest.mark.parametrize("way", ["project", "project over open layers", "autosave", "suv.json"])
def test_a_correction_reaches_layers_and_table_and_is_kept(dock, study, open_controller, tmp_path, way):
    outline(dock, HOT)
    dock.pet.correct(SuvInputs(weight_kg=105), with_study=way == "suv.json")
    dock.settle()
    assert (study / "suv.json").exists() == (way == "suv.json")
    path = dock.files._kept.autosave.path
    if way != "autosave":
        dock.files.save(path := tmp_path / f"a{SUFFIX}")
        dock.settle()
    (entry,) = load_project(path).entries
    assert not entry.pixels and entry.read()[0].suv.weight_kg == 105
    second = open_controller(opened(ViewerModel(), study) if "layers" in way else ViewerModel())
    second.files.open(path)
    second.settle()
    expected = lesion_table(dock.outcome.objects, read_image(study, suv=SuvInputs(weight_kg=105)))
    for controller in (dock, second):
        table = controller.objects.measured.table
        assert table["suv_max (SUV)"] == pytest.approx([15]) and table["suv_weight_kg"] == [105]
        assert table["suv_peak (SUV)"] == expected["suv_peak"] and controller.can_export("seg", "pet")
        assert controller.viewer.layers["study PET"].data[COLD] == pytest.approx(1.5)
    dock.pet.correct(SuvInputs())
    dock.settle()
    assert dock.viewer.layers["study PET"].data[COLD] == pytest.approx(1.5 if way == "suv.json" else 1)


def test_a_missing_weight_is_supplied_and_not_declared_away(open_controller, tmp_path):
    dock = open_controller(opened(ViewerModel(), write_study(tmp_path / "study", PatientWeight=None)), autosave=True)
    assert dock.pet.scan.suv.missing == ("weight_kg",) and not dock.clicking.thresholds
    dock.set_units(("HU", "SUV"))
    dock.settle()
    assert dock.failed and "cannot be SUV, because" in dock.message and dock.outcome is None
    dock.pet.correct(wrong := SuvInputs(units="SUV"), with_study=True)
    dock.settle()
    assert dock.failed and dock.pet.supplied == wrong and not (tmp_path / "study/suv.json").exists()
    dock.pet.correct(SuvInputs(weight_kg=70))
    dock.settle()
    assert dock.files.is_unsaved and dock.viewer.layers["study PET"].contrast_limits == [0, 10]
    assert outline(dock, HOT)["suv_max (SUV)"] == pytest.approx([10])


def test_a_folder_run_uses_the_correction(dock, study, tmp_path):
    strokes = np.zeros((8, 32, 32), np.uint8)
    strokes[2, 7:11, 7:11], strokes[2, 16:, :12] = 2, 1
    dock.entry.write_strokes(strokes)
    dock.pet.correct(SuvInputs(weight_kg=105))
    dock.settle()
    dock.images.apply(study, tmp_path / "out")
    dock.settle()
    rows = csv.DictReader((tmp_path / "out/objects.csv").read_text("utf-8-sig").splitlines())
    assert max(float(row["suv_max"]) for row in rows) == pytest.approx(15)


@pytest.mark.parametrize(("kind", "grid"), [("seg", None), ("rtstruct", "pet")])
def test_an_export_reads_back_unchanged(dock, study, open_controller, tmp_path, monkeypatch, kind, grid):
    outline(dock, (3, 20, 22), HOT)
    dock.proofreading.delete([1])  # which leaves one lesion, whose id is not 1
    dock.export(kind, path := tmp_path / dock.export_name(kind, grid), grid)
    dock.settle()
    objects = dock.outcome.objects
    assert np.unique(objects).tolist() == [0, 2]
    second = open_controller(opened(ViewerModel(), study))
    second.proofreading.import_masks(path)
    second.comparer.open_truth(path)
    second.settle()
    monkeypatch.setattr(napari, "current_viewer", lambda: second.viewer)
    ((dropped, style, _),) = get_reader(str(path))(str(path))
    for labels in (second.outcome.objects, second.comparer.truth.data, dropped):
        np.testing.assert_array_equal(labels, objects)
    assert tuple(style["scale"]) == (3, 2, 2)
    monkeypatch.setattr(napari, "current_viewer", ViewerModel)
    with pytest.raises(InputError, match="study first"):
        get_reader(str(path))(str(path))

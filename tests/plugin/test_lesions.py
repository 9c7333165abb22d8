"""The "Lesions" dock with no window."""

import shutil
import threading
from dataclasses import replace

import numpy as np
import pytest
from drawn import square, write_rtstruct
from lesion_studies import write_study
from napari.components import ViewerModel
from pydicom import dcmread

from napari_superpixel_crf import read_image
from napari_superpixel_crf.geometry import Geometry
from napari_superpixel_crf.io._medical.volumes import write_volume
from napari_superpixel_crf.lesions.index import LesionIndex
from napari_superpixel_crf.plugin._layer_data import as_layer_data
from napari_superpixel_crf.plugin._lesions import LesionsController
from napari_superpixel_crf.plugin._view import add_images
from napari_superpixel_crf.samples import thorax_phantom

pytest.importorskip("SimpleITK")


def phantom(seed):
    return thorax_phantom(seed, (20, 64, 64), n_lesions=1)


def write_studies(folder, count=4, first_seed=0):
    for seed in range(count):
        sample = phantom(first_seed + seed)
        grid = Geometry(sample.image.shape[::-1], sample.image.spacing[::-1])
        ct, pet = np.moveaxis(sample.image.data, -1, 0)
        for name, voxels in {"ct": ct, "pet_suv": pet, "mask": (sample.instances > 0).view(np.uint8)}.items():
            write_volume(folder / f"case{seed}" / f"{name}.nii.gz", np.ascontiguousarray(voxels), grid)
    return folder


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    return write_studies(tmp_path_factory.mktemp("studies"))


@pytest.fixture
def open_lesions(wait):
    def open_lesions(folder):
        lesions = LesionsController(ViewerModel())
        lesions.settle = lambda: wait(lambda: not lesions.jobs.busy, lesions.jobs.tick)
        lesions.index_folder(folder)
        lesions.settle()
        lesions.query_case("case0")
        lesions.settle()
        assert not lesions.jobs.failed, lesions.jobs.message
        return lesions

    return open_lesions


@pytest.fixture
def lesions(open_lesions, studies):
    return open_lesions(studies)


def ranking(lesions):
    return [(hit.name, hit.distance) for hit in lesions.state.hits]


def test_an_open_study_finds_itself_and_a_hit_opens_at_its_lesion(lesions):
    viewer, truth = lesions.viewer, phantom(2).instances
    for _ in range(2):
        lesions.open_hit("case2")
        lesions.settle()
    assert len(viewer.layers) == 3
    np.testing.assert_array_equal(viewer.layers["case2 lesion"].data, truth > 0)
    np.testing.assert_allclose(viewer.layers[2].data_to_world((1, 2, 3)), viewer.layers[0].data_to_world((1, 2, 3)))
    position = viewer.dims.point[0], *viewer.scene.camera.center[1:]
    assert truth[tuple(np.rint(viewer.layers[0].world_to_data(position)).astype(int))]
    lesions.subject.set_region(viewer.add_labels(truth, scale=viewer.layers[0].scale, units="mm"))
    lesions.query_image()
    lesions.settle()
    assert lesions.state.query_name == "case2" and "SUV" not in lesions.jobs.message
    assert ranking(lesions)[0] == ("case2", pytest.approx(0, abs=1e-5))
    lesions.judge("case1", True)
    assert lesions.jobs.failed and "indexed" in lesions.jobs.message


def test_the_labels_on_the_chosen_study_are_its_lesions_unless_others_are_chosen(lesions):
    viewer = lesions.viewer
    lesions.open_hit("case2")
    lesions.settle()
    ct, _, own = viewer.layers
    elsewhere = viewer.add_labels(own.data.copy(), scale=own.scale, translate=own.translate + 50, units=own.units)
    viewer.add_labels(own.data.copy(), name="case2 strokes", scale=own.scale, units=own.units)
    viewer.add_labels(own.data.copy(), scale=own.scale, units=own.units, visible=False)
    assert lesions.region is own
    lesions.subject.set_region(elsewhere)
    assert lesions.region is elsewhere
    lesions.select_image(viewer.add_image(np.zeros((5, 5))))
    assert lesions.region is None
    lesions.select_image(ct)
    lesions.query_image()
    lesions.settle()
    assert ranking(lesions)[0] == ("case2", pytest.approx(0, abs=1e-5))


@pytest.mark.parametrize("undeclared", [["case0"], ["case0", "case1"]])
def test_a_mix_of_scales_is_told_with_its_cure(open_lesions, studies, tmp_path, undeclared):
    for name in ("case0", "case1"):
        study = shutil.copytree(studies / name, tmp_path / "studies" / name)
        if name in undeclared:
            (study / "pet_suv.nii.gz").rename(study / "pet.nii.gz")
    lesions = open_lesions(tmp_path / "studies")
    assert ("compare badly" in lesions.jobs.message) == (len(undeclared) == 1)
    image, *_ = add_images(lesions.viewer, as_layer_data(read_image(studies / "case2"), "case2"))
    lesions.viewer.add_labels(phantom(2).instances, scale=image.scale, units=image.units)
    lesions.settle()
    lesions.query_image()
    lesions.settle()
    assert "compare badly" in lesions.jobs.message and "PET in SUV" in lesions.jobs.message
    lesions.declare_suv(True)
    assert "Index folder" in lesions.jobs.message
    lesions.index_folder(tmp_path / "studies")
    lesions.settle()
    lesions.query_image()
    lesions.settle()
    assert lesions.state.hits and "SUV" not in lesions.jobs.message


def test_marks_are_learned_off_the_gui_thread(lesions, monkeypatch):
    threads, relearned = [], LesionIndex.relearned
    expected = lesions.state.index.judged("case0", "case1", True).judged("case0", "case2", False).relearned()
    monkeypatch.setattr(LesionIndex, "relearned", lambda i: threads.append(threading.current_thread()) or relearned(i))
    lesions.judge("case1", True)
    lesions.judge("case2", False)
    lesions.settle()
    assert ranking(lesions) == expected.query("case0")
    assert "learned" in lesions.summary
    assert threads
    assert threading.current_thread() not in threads


def test_marks_outlive_cancel_a_crash_and_a_new_index(lesions, open_lesions, studies, autosave_folder, tmp_path):
    lesions.judge("case3", True)
    lesions.judge("case1", True)
    with (autosave_folder / "lesion-marks.jsonl").open("a") as file:
        file.write('\n["cut sho')
    lesions.judge("case2", False)
    lesions.judge("case3", None)
    lesions.save_index(tmp_path / "a.lesions")
    lesions.jobs.cancel()
    lesions.settle()
    expected = {("case0", "case1"): True, ("case0", "case2"): False}
    assert LesionIndex.load(tmp_path / "a.lesions").judgements == expected
    assert open_lesions(studies).state.index.judgements == expected
    assert open_lesions(shutil.copytree(studies, tmp_path / "moved")).state.index.judgements == expected
    assert not open_lesions(write_studies(tmp_path / "namesakes", 3, first_seed=1)).state.index.judgements


def test_the_next_dock_of_a_viewer_has_the_index_hits_and_marks(lesions, wait):
    lesions.judge("case1", True)
    lesions.settle()
    lesions.workspace.close()
    again = LesionsController(lesions.viewer)
    assert again.state.index is lesions.state.index
    assert (ranking(again), again.verdict("case1")) == (ranking(lesions), True)
    again.judge("case2", False)
    wait(lambda: not again.jobs.busy, again.jobs.tick)
    assert "learned" in again.summary
    assert LesionsController(ViewerModel()).state.index is None


def test_judgements_give_a_plot_and_bad_files_lose_nothing(lesions, tmp_path):
    lesions.judge("case3", False)
    (table := tmp_path / "j.csv").write_text("query,hit,similar\ncase0,case1,yes\ncase2,case3,yes\ncase1,case2,no\n")
    lesions.load_judgements(table)
    lesions.settle()
    assert len(lesions.state.index.judgements) == 4
    before = ranking(lesions)
    table.write_text("query,hit,similar\ncase0,nobody,yes\n")
    for command, path in ((lesions.load_judgements, table), (lesions.load_index, table), (lesions.index_folder, table)):
        command(path)
        lesions.settle()
        assert lesions.jobs.failed
        assert (ranking(lesions), len(lesions.state.index.judgements)) == (before, 4)
    lesions.evaluate()
    lesions.settle()
    lesions.save_plot(tmp_path / "plot.png")
    lesions.settle()
    assert read_image(tmp_path / "plot.png").data.std() > 0
    curves, _ = lesions.state.plot
    assert replace(curves, queries=curves.queries[:1], folds=1).protocol.startswith("Queries: 1. Folds: 1.")


def do(lesions, command, *arguments):
    command(*arguments)
    lesions.settle()
    return lesions.jobs.message


PAIR, MINE, THEIRS = ("case0", "case1"), ("case0", "case2"), ("case2", "case3")


@pytest.mark.parametrize("keep", [True, False])
@pytest.mark.parametrize("way", ["load", "merge", "table"])
def test_a_colleagues_judgements_are_merged_and_none_is_replaced_unasked(lesions, tmp_path, way, keep):
    path = tmp_path / ("theirs.csv" if way == "table" else "theirs.lesions")
    if way == "table":
        path.write_text("query,hit,similar\ncase1,case0,no\ncase2,case3,yes\n")
    else:
        lesions.state.index.with_judgements({PAIR: False, THEIRS: True}).save(path)
    before = path.read_bytes()
    lesions.judge("case1", True)
    lesions.judge("case2", False)
    assert "disagree on 1 pair" in do(lesions, lesions.load_index if way == "load" else lesions.load_judgements, path)
    standing = way != "load"
    assert lesions.state.index.judgements == {PAIR: standing, MINE: False, THEIRS: True}
    assert [(one.pair, one.similar) for one in lesions.state.review.disputes.values()] == [(PAIR, not standing)]
    assert lesions._journal.verdicts(lesions.state.index)[PAIR] is True

    do(lesions, lesions.settle_disputes, [PAIR], keep)
    assert lesions.state.index.judgements[PAIR] is (standing == keep)
    assert not lesions.state.review.disputes and path.read_bytes() == before
    if way != "table":
        do(lesions, lesions.save_index, path)
        assert LesionIndex.load(path).judgements == lesions.state.index.judgements


@pytest.mark.parametrize("theirs", [{PAIR: False}, {THEIRS: True}])
def test_saving_does_not_replace_judgements_that_the_user_has_not_seen(lesions, tmp_path, theirs):
    lesions.judge("case1", True)
    lesions.state.index.with_judgements(theirs).save(path := tmp_path / "shared.lesions")
    lesions.settle()
    assert "would lose" in do(lesions, lesions.save_index, path)
    assert LesionIndex.load(path).judgements == theirs


def test_a_removed_study_comes_back_with_its_judgements(lesions, studies, tmp_path):
    lesions.state.index.with_judgements({PAIR: True, MINE: False}).relearned().save(path := tmp_path / "a.lesions")
    do(lesions, lesions.load_index, path)
    do(lesions, lesions.query_case, "case0")
    before = dict(ranking(lesions))
    assert "1 judgement" in do(lesions, lesions.remove_study, "case1")
    assert lesions.state.index.judgements == {MINE: False} and set(dict(ranking(lesions))) == {"case2", "case3"}
    do(lesions, lesions.add_study, studies / "case1")
    assert dict(ranking(lesions)) == pytest.approx(before)
    assert lesions.state.index.judgements == LesionIndex.load(path).judgements
    assert "has a study named" in do(lesions, lesions.add_study, studies / "case1")
    do(lesions, lesions.remove_study, "case0")
    assert (lesions.query, lesions.state.hits) == (None, [])


def test_position_is_that_of_the_index_in_use(lesions, studies, tmp_path):
    do(lesions, lesions.save_index, tmp_path / "on.lesions")
    do(lesions, lesions.use_position, False)
    assert lesions.jobs.failed and lesions.state.position
    do(lesions, lesions.index_folder, studies, False)
    assert not lesions.state.position and not lesions.state.index.position
    do(lesions, lesions.load_index, tmp_path / "on.lesions")
    assert lesions.state.position


def test_a_shared_index_is_told_its_studies_and_opens_no_namesake(lesions, studies, tmp_path):
    replace(lesions.state.index, paths={}).save(tmp_path / "a.lesions")
    do(lesions, lesions.load_index, tmp_path / "a.lesions")
    assert not lesions.is_located("case0") and "locate" in do(lesions, lesions.open_hit, "case0")
    do(lesions, lesions.locate_studies, write_studies(tmp_path / "namesakes", 1, first_seed=1))
    assert "not the scan" in do(lesions, lesions.open_hit, "case0")
    do(lesions, lesions.locate_studies, studies, "case0")
    assert [layer.name for layer in lesions.viewer.layers] == ["case0 CT", "case0 PET", "case0 lesion"]


def test_the_named_structures_are_the_lesions(open_lesions, tmp_path):
    lesions = open_lesions(write_studies(tmp_path / "studies", 1))
    write_study(study := tmp_path / "new").unlink()
    rois = {"Body": square((1, 45), (1, 45), [3]), "GTV": square((19, 35), (11, 27), (6, 9, 12, 15))}
    write_rtstruct(study / "contours.dcm", rois, study=dcmread(next(study.glob("CT/*"))).StudyInstanceUID)
    assert "several structures" in do(lesions, lesions.add_study, study)
    lesions.use_structures(" gtv*, ")
    do(lesions, lesions.add_study, study)
    assert lesions.state.index.case("new").measures["volume_ml"] == pytest.approx(16 * 16 * 12 / 1000)

"""The "Lesions" dock with no window."""

import shutil
import threading

import numpy as np
import pytest
from napari.components import ViewerModel

from napari_superpixel_crf import read_image
from napari_superpixel_crf.geometry import Geometry
from napari_superpixel_crf.io._medical.volumes import write_volume
from napari_superpixel_crf.lesions.index import LesionIndex
from napari_superpixel_crf.plugin._lesions import LesionsController
from napari_superpixel_crf.samples import thorax_phantom

pytest.importorskip("SimpleITK")


def phantom(seed):
    return thorax_phantom(seed, (20, 64, 64), n_lesions=1)


def write_studies(folder, count=4):
    for seed in range(count):
        sample = phantom(seed)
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
    assert len(viewer.layers) == 2
    position = viewer.dims.point[0], *viewer.scene.camera.center[1:]
    assert truth[tuple(np.rint(viewer.layers[0].world_to_data(position)).astype(int))]
    lesions.subject.set_region(viewer.add_labels(truth, scale=viewer.layers[0].scale, units="mm"))
    lesions.query_image()
    lesions.settle()
    assert ranking(lesions)[0] == ("case2", pytest.approx(0, abs=1e-5))
    lesions.judge("case1", True)
    assert lesions.jobs.failed and "indexed" in lesions.jobs.message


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
    assert not open_lesions(shutil.copytree(studies, tmp_path / "namesakes")).state.index.judgements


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

"""The box "Pretrained", with a stand-in for the network."""

import threading

import numpy as np
import pytest
import tifffile

from napari_superpixel_crf import Localizer
from napari_superpixel_crf.crf._experts import tokens
from napari_superpixel_crf.io.records import read_record
from napari_superpixel_crf.plugin._localize import scores
from napari_superpixel_crf.pretrained import DINO, INSTALL_COMMAND, SAM
from napari_superpixel_crf.project import load_project

pytestmark = pytest.mark.usefixtures("network")


@pytest.fixture
def until(controller, wait):
    return lambda is_done: wait(is_done, controller.tick)


@pytest.fixture
def waiting(painted, network, until):
    """The controller with an interim mask, while the features are being computed."""
    network.gate.clear()
    painted.set_pretrained(True)
    until(lambda: painted.outcome.is_interim and network.embeddings)
    return painted


@pytest.fixture
def saved_model(sample, network, tmp_path):
    Localizer(pretrained=True).fit([sample.image], [sample.strokes]).save(tmp_path / "model.spcrf")
    network.forget()
    return tmp_path / "model.spcrf"


def dab(viewer, row):
    viewer.layers["X strokes"].data_setitem((np.full(3, row), np.arange(3)), 1)


def is_pretrained(controller):
    outcome = controller.outcome
    return outcome.result is not None and outcome.model.settings.pretrained and not outcome.is_interim


def test_without_the_extra_the_box_gives_the_command_and_stays_off(painted, network):
    network.is_installed = False
    painted.set_pretrained(True)
    assert painted.failed and INSTALL_COMMAND in painted.message and not painted.pretrained.is_on


def test_features_start_before_any_stroke_and_strokes_neither_wait_nor_restart(
    controller, viewer, sample, network, until
):
    network.gate.clear()
    controller.set_pretrained(True)
    until(lambda: network.embeddings)
    viewer.layers["X strokes"].data_setitem(np.nonzero(sample.strokes), sample.strokes[sample.strokes > 0])
    until(lambda: controller.loop.has_result)
    dab(viewer, 0)
    until(lambda: controller.outcome.strokes[0, 0])
    assert controller.outcome.mask.any() and "without pretrained features" in controller.message
    assert controller.scores.course == []
    network.gate.set()
    controller.settle()
    assert is_pretrained(controller) and "pretrained" not in controller.message
    assert len(network.embeddings) == len(controller.scores.course) == 1
    assert threading.main_thread() not in network.embeddings


def test_the_interim_model_is_not_kept_saved_exported_or_run_on_a_folder(waiting, network, sample, viewer, tmp_path):
    waiting.set_learning(False)
    assert waiting.failed and waiting.options.fixed is None
    (tmp_path / "in").mkdir()
    tifffile.imwrite(tmp_path / "in" / "a.tif", sample.image.data[..., 0])
    waiting.save_model(tmp_path / "model.spcrf")
    waiting.export("mask", tmp_path / "mask.tif")
    waiting.images.apply(tmp_path / "in", tmp_path / "out")
    network.gate.set()
    waiting.settle()
    assert Localizer.load(tmp_path / "model.spcrf").settings.pretrained
    for path in (tmp_path / "mask.tif", tmp_path / "out" / "a_mask.tif"):
        assert read_record(path)["settings"]["pretrained"]


def test_a_stroke_does_not_queue_behind_a_save(waiting, viewer, network, until, tmp_path):
    waiting.save_model(tmp_path / "model.spcrf")
    dab(viewer, 0)
    until(lambda: waiting.outcome.strokes[0, 0])
    assert waiting.outcome.is_interim and not (tmp_path / "model.spcrf").exists()
    network.gate.set()
    waiting.settle()


def test_unticking_stops_the_work(waiting):
    waiting.set_pretrained(False)
    waiting.settle()
    assert not waiting.outcome.is_interim and "pretrained" not in waiting.message


def test_update_goes_on_after_cancel(waiting, network):
    waiting.cancel()
    waiting.settle()
    assert waiting.outcome.is_interim
    network.gate.set()
    waiting.update()
    waiting.settle()
    assert is_pretrained(waiting)


def test_the_wait_ends_though_the_cache_cannot_hold_every_image(painted, viewer, sample, monkeypatch):
    monkeypatch.setattr(tokens, "_MOST_BYTES", 0)
    painted.select(viewer.add_image(sample.image.data[::-1, :, 0], name="Y"))
    painted.set_pretrained(True)
    painted.settle()
    assert is_pretrained(painted)


def test_missing_weights_are_asked_for_and_downloaded_only_on_a_yes(painted, network):
    network.present.clear()
    painted.set_pretrained(True)
    painted.settle()
    assert str(DINO) in painted.pretrained.question and str(SAM) in painted.pretrained.question
    assert not network.downloads and painted.outcome.is_interim and painted.failed
    painted.pretrained.decline()
    painted.settle()
    assert not painted.pretrained.is_on and not painted.pretrained.question

    painted.set_pretrained(True)
    painted.settle()
    painted.pretrained.download()
    painted.settle()
    assert network.downloads == [DINO, SAM] and is_pretrained(painted)


def test_a_download_shows_progress_and_can_be_cancelled(painted, network, until):
    network.present.clear()
    network.gate.clear()
    painted.set_pretrained(True)
    painted.settle()
    painted.pretrained.download()
    until(lambda: painted.jobs.report and DINO.name in painted.jobs.report.step)
    painted.cancel()
    painted.settle()
    assert not network.downloads and not painted.pretrained.is_on


def test_offline_the_question_returns_and_a_folder_answers_it(painted, network, tmp_path):
    network.present.clear()
    network.is_online = False
    painted.set_pretrained(True)
    painted.settle()
    painted.pretrained.download()
    painted.settle()
    assert "could not be downloaded" in painted.pretrained.question and painted.failed
    (tmp_path / "dinov2-small").mkdir()
    painted.pretrained.take_from(tmp_path)
    painted.settle()
    assert SAM.name in painted.pretrained.question and DINO.name not in painted.pretrained.question
    painted.pretrained.decline()  # the features do without SAM
    painted.settle()
    assert is_pretrained(painted)


def test_a_loaded_model_gives_no_mask_until_it_has_its_weights(saved_model, painted, network, viewer):
    network.present.clear()
    painted.load_model(saved_model)
    painted.settle()
    assert painted.pretrained.question and painted.outcome.result is None and not viewer.layers["X mask"].data.any()
    painted.pretrained.decline()
    dab(viewer, 0)
    painted.settle()
    assert painted.failed and "Update" in painted.message and not painted.pretrained.question
    painted.update()
    painted.settle()
    assert painted.pretrained.question
    painted.pretrained.download()
    painted.settle()
    assert is_pretrained(painted)


def test_a_loaded_model_without_the_extra_gives_the_command(saved_model, controller, network):
    network.is_installed = False
    controller.load_model(saved_model)
    controller.settle()
    assert controller.outcome.result is None and controller.failed and INSTALL_COMMAND in controller.message


def test_a_project_keeps_the_box_and_asks_for_its_weights(painted, network, tmp_path):
    painted.set_pretrained(True)
    painted.choose_preset("auto")
    painted.files.save(path := tmp_path / "a.spcrfproj")
    painted.settle()
    assert load_project(path).settings.pretrained
    painted.files.new()
    painted.settle()
    network.present.clear()
    network.forget()
    painted.files.open(path)
    painted.settle()
    assert painted.pretrained.question and "without pretrained features" in painted.message


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_score_that_stays_low_brings_one_suggestion(painted, viewer, network, monkeypatch, is_installed):
    network.is_installed = is_installed
    monkeypatch.setattr(scores, "_LOW_OF_STROKES", 1.1)
    messages = []
    for row in range(0, 10, 2):
        dab(viewer, row)
        painted.settle()
        messages.append(painted.message)
    assert ["Pretrained" in message for message in messages] == [False, False, False, True, False]
    assert (INSTALL_COMMAND in messages[3]) != is_installed

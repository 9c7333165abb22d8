"""Scores on paint that a model did not learn from."""

import pickle

import numpy as np
import pytest
from crf.scenes import PRESETS, Scene, disc_model, discs, overlap

from napari_superpixel_crf import Localizer
from napari_superpixel_crf.crf._held_out import held_out_of
from napari_superpixel_crf.uncertainty import held_out_score


@pytest.mark.parametrize("preset", PRESETS)
def test_a_trained_model_has_a_score_and_its_file_has_none(preset, tmp_path):
    model = disc_model(preset)
    assert held_out_score(model) > 0.95
    assert held_out_score(pickle.loads(pickle.dumps(model))) == held_out_score(model)
    model.save(tmp_path / "a.spcrf")
    assert held_out_score(Localizer.load(tmp_path / "a.spcrf")) is None
    assert held_out_score(Localizer()) is None


def test_one_stroke_of_a_class_cannot_be_held_out():
    scene = discs()
    strokes = scene.strokes * (scene.strokes == 1)
    strokes.put(np.flatnonzero(scene.strokes == 2)[:3], 2)
    assert held_out_score(Localizer().fit([scene.image], [strokes])) is None


def test_strokes_on_noise_score_by_chance():
    scene = discs(grid=(4, 4))
    noise = Scene(np.random.default_rng(0).normal(100, 5, scene.pixels.shape), scene.classes)
    assert 0.3 < held_out_score(noise.fit()) < 0.7


def test_a_finished_image_gives_about_the_pixel_accuracy_on_another():
    scene, other = (discs(seed, grid=(4, 4), noise=60) for seed in (0, 1))
    model = Localizer().fit([scene.image], [scene.classes])
    assert held_out_score(model) == pytest.approx(overlap(model.predict(other.image).mask, other.truth), abs=0.12)


def test_models_are_compared_only_on_images_that_both_know():
    first = held_out_of(disc_model())
    again = held_out_of(discs().fit()).change_from(first)
    assert again.before == again.after and not again.is_harmful
    assert held_out_of(discs(1).fit()).change_from(first) is None
    scene = discs()
    finished = held_out_of(Localizer().fit([scene.image], [scene.classes])).change_from(first)
    assert 0.7 < finished.before <= 1 and not finished.is_harmful

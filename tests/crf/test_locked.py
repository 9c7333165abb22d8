"""Training on images that are partly or wholly proofread."""

import numpy as np
import pytest
from crf.scenes import ball, balls, discs, overlap, render
from scipy import ndimage

from napari_superpixel_crf import Localizer
from napari_superpixel_crf.crf._strokes import Strokes
from napari_superpixel_crf.crf._training import read_painting
from napari_superpixel_crf.objects._scores import object_accuracy


def locked(strokes, truth, ids):
    instances = truth * np.isin(truth, ids)
    margin = ndimage.binary_dilation(instances, iterations=2) & (truth == 0)
    return np.where(instances, 2, np.where(margin, 1, strokes)).astype(np.uint8), instances


def pairs(seed):
    """Sixteen pairs of discs that overlap so far that they hardly have a waist, with a faint line between them."""
    rng = np.random.default_rng(seed)
    truth = np.zeros((200, 200), np.int32)
    for number, cell in enumerate(np.ndindex(4, 4)):
        y, x = 50 * np.array(cell) + rng.integers(22, 28, 2)
        for side in (0, 1):
            half = (np.arange(200) >= x) == side
            truth[ball(truth.shape, (y, x + 8 * side - 4), 12) & half] = 2 * number + side + 1
    scene = render(1 + (truth > 0), seed=seed)
    scene.pixels[:, 1:][(truth[:, 1:] != truth[:, :-1]) & (truth[:, 1:] > 0) & (truth[:, :-1] > 0)] -= 40
    return scene, truth


def test_touching_locked_objects_are_no_single_stroke_and_strokes_stay_their_own():
    _, truth = pairs(0)
    strokes = np.zeros(truth.shape, np.uint8)
    strokes[100, :] = 1
    labels, instances = locked(strokes, truth * 1000, [1000, 2000])
    found = Strokes.of(labels).with_locked(instances)
    assert (found.n_locked, found.n_strokes) == (2, 1)
    one, other = (set(found.numbers[instances.take(found.where) == own]) for own in (1000, 2000))
    assert len(one) == len(other) == 1 and one != other


def test_numbers_of_objects_that_are_not_painted_whole_change_nothing():
    scene = discs()
    numbered = Localizer().fit([scene.image], [scene.strokes], [balls()])
    assert np.array_equal(numbered.predict(scene.image).probability, scene.fit().predict(scene.image).probability)


def test_locked_objects_teach_where_the_border_lies():
    """The user outlines the glow too, which strokes in the middles cannot show."""
    truth = balls(0, 12, (4, 4))
    scene = render(1 + ndimage.binary_erosion(truth, iterations=2), blur=2)
    strokes = scene.strokes * ((truth > 0) == scene.truth)
    labels, instances = locked(strokes, truth, range(1, 9))
    models = Localizer().fit([scene.image], [strokes]), Localizer().fit([scene.image], [labels], [instances])
    before, after = (overlap(model.predict(scene.image).mask[96:], truth[96:] > 0) for model in models)
    assert after > before + 0.05


def test_locked_objects_teach_what_is_one_object():
    scene, truth = pairs(0)
    other, other_truth = pairs(1)
    labels, instances = locked(scene.strokes * (truth == 0), truth, range(1, 25))
    models = (Localizer().fit([scene.image], [labels], numbers) for numbers in (None, [instances]))
    before, after = (object_accuracy(model.predict(other.image).objects, other_truth) for model in models)
    assert after > before + 0.3


@pytest.mark.parametrize("preset", ["auto", "cells"])
@pytest.mark.parametrize("grid", [(3, 3), (1, 2, 2)])
@pytest.mark.parametrize("ids", [[1], [1, 2, 3]])
def test_locked_objects_alone_train_a_model(preset, grid, ids):
    scene = discs(grid=grid, radius=8)
    labels, instances = locked(0, balls(0, 8, grid), ids)
    assert (
        overlap(Localizer(preset).fit([scene.image], [labels], [instances]).predict(scene.image).mask, scene.truth)
        > 0.6
    )


def test_strokes_keep_a_say_beside_a_finished_image():
    finished = discs(1)
    scene = discs()
    dabs = np.zeros_like(scene.classes)
    for value in (1, 2):
        dabs.put(np.flatnonzero(scene.strokes == value)[::100][:5], value)
    arguments = [finished.image, scene.image], [finished.classes, dabs], [balls(1), None]
    samples = read_painting(*arguments, (2,), Localizer().settings, lambda *_: None)[0].samples
    assert 0.2 < samples.weights[~samples.is_outlined].sum() < 0.5

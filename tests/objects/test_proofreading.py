"""The gestures, and what their locks do to later results."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import draw

from napari_superpixel_crf import InputError
from napari_superpixel_crf.objects._runs import lasting_ids, paint_runs, runs_in
from napari_superpixel_crf.objects.locks import Locks
from napari_superpixel_crf.objects.proofreading import Proofreader, imported

SHAPE = (60, 80)


def discs(*placed, shape=SHAPE):
    objects = np.zeros(shape, np.int32)
    for number, (y, x, radius) in enumerate(placed, 1):
        objects[draw.disk((y, x), radius, shape=shape)] = number
    return objects


def random_discs(random):
    return discs(
        *np.column_stack([random.integers(60, size=12), random.integers(80, size=12), random.integers(3, 10, 12)])
    )


@pytest.mark.parametrize("shape", [(1, 1), (7, 9), (3, 4, 5)])
def test_runs_hold_every_pixel(shape):
    labels = np.random.default_rng(0).integers(3, size=shape)
    np.testing.assert_array_equal(paint_runs(np.zeros(shape, int), runs_in(labels)), labels)


@pytest.mark.parametrize("seed", range(20))
def test_no_later_result_changes_a_locked_object(seed):
    random = np.random.default_rng(seed)
    reader = Proofreader(first := random_discs(random))
    for _ in range(6):
        ids = random.choice(np.unique(reader.objects)[1:], 2, replace=False)
        painted = reader.objects.copy()
        painted[draw.disk(random.integers(60, size=2), 3, shape=SHAPE)] = random.choice([0, ids[0], 99])
        gestures = [(reader.accept, ids), (reader.merge, ids), (reader.delete, ids[:1]), (reader.repaint, painted)]
        gesture, argument = gestures[random.integers(4)]
        gesture(argument)
    locked = np.isin(reader.objects, reader.locks.ids)
    assert locked.any() or len(reader.locks.rejected)
    np.testing.assert_array_equal(reader.locks.apply(first, earlier=runs_in(reader.objects)), reader.objects)
    for later in (random_discs(random), np.ones(SHAPE, np.int32), np.zeros(SHAPE, np.int32)):
        found = reader.locks.apply(later)
        np.testing.assert_array_equal(np.isin(found, reader.locks.ids), locked)
        np.testing.assert_array_equal(found[locked], reader.objects[locked])


def test_a_locked_object_leaves_no_rim_but_frees_its_neighbour():
    reader = Proofreader(discs((20, 20, 8)))
    reader.accept([1])
    np.testing.assert_array_equal(reader.locks.apply(discs((20, 21, 11))), reader.objects)
    joined = (discs((20, 20, 8), (20, 34, 8)) > 0).astype(int)
    found = reader.locks.apply(joined)
    assert found[20, 20] == 1 and found[20, 36] == 2


def test_a_deleted_speck_stays_away_but_takes_no_larger_object():
    reader = Proofreader(discs((20, 20, 3)))
    reader.delete([1])
    assert not reader.locks.apply(discs((20, 20, 4))).any()
    np.testing.assert_array_equal(reader.locks.apply(large := discs((20, 22, 9))), large)


def test_a_deleted_object_can_be_painted_back():
    reader = Proofreader(objects := discs((20, 20, 6), (40, 40, 6)))
    reader.delete([1])
    reader.delete([2])
    strokes = np.zeros(SHAPE, np.uint8)
    strokes[20, 20] = 2
    np.testing.assert_array_equal(reader.locks.apply(objects, strokes == 2), objects == 1)
    taught = reader.locks.annotation(strokes).strokes
    assert (taught[20, 22], taught[40, 40]) == (0, 1)


@pytest.mark.parametrize("depth", [(), (5,)])
def test_a_cut_loses_no_pixel_and_goes_through_a_volume(depth):
    whole = np.broadcast_to(discs((20, 20, 9), (20, 32, 7)) > 0, (*depth, *SHAPE)) * 7
    reader = Proofreader(whole)
    rows, columns = draw.line(5, 27, 35, 28)
    reader.cut((*(np.full(len(rows), 2),) * len(depth), rows, columns))
    np.testing.assert_array_equal(reader.objects > 0, whole > 0)
    assert set(reader.objects[..., :26][whole[..., :26] > 0]) == {7} and set(reader.objects[..., 30:].flat) == {0, 8}
    assert set(reader.locks.ids) == {7, 8}


def test_a_drawn_object_replaces_a_wrong_outline_and_spares_a_locked_one():
    reader = Proofreader(before := discs((20, 20, 8), (20, 36, 7)))
    reader.accept([2])
    number = reader.draw(draw.disk((20, 22), 9))
    assert set(np.unique(reader.objects)) == {0, 2, number}
    np.testing.assert_array_equal(reader.objects == 2, before == 2)
    np.testing.assert_array_equal(reader.locks.apply(before), reader.objects)


@pytest.mark.parametrize("locked", [[], [1]])
@pytest.mark.parametrize("centre", [(20, 20), (20, 79)])
def test_an_outline_inside_a_swollen_object_leaves_nothing_of_it(locked, centre):
    reader = Proofreader(before := discs((*centre, 8)))
    for number in locked:
        reader.accept([number])
    for radius in (4, 5):
        number = reader.draw(draw.disk(centre, radius, shape=SHAPE))
        np.testing.assert_array_equal(reader.objects, number * discs((*centre, radius)))
        np.testing.assert_array_equal(reader.locks.apply(before), reader.objects)


def test_parts_and_merged_objects_keep_their_class():
    objects = discs((20, 20, 8), (40, 50, 8), (40, 20, 5))
    reader = Proofreader(objects, classes=np.choose(objects, [1, 2, 4, 2]))
    reader.cut(draw.line(25, 50, 55, 50))
    reader.merge([2, 3])
    reader.draw(draw.disk((10, 60), 4))
    assert reader.locks.classes == {2: 4, 4: 4, 5: 2}


def test_locks_teach_whole_objects_and_a_finished_frame_is_a_full_mask():
    reader = Proofreader(objects := discs((20, 20, 8), (20, 34, 7)))
    strokes = np.zeros(SHAPE, np.uint8)
    strokes[50, :2] = 2, 3
    reader.accept([1])
    taught = reader.locks.annotation(strokes)
    around = ndimage.maximum_filter(objects == 1, 5) & (objects == 0)
    np.testing.assert_array_equal(taught.strokes, strokes + 2 * (objects == 1) + around)
    np.testing.assert_array_equal(taught.instances, objects == 1)
    reader.finish()
    taught = reader.locks.annotation(strokes)
    np.testing.assert_array_equal(taught.strokes, np.where(strokes == 3, 3, 1 + (objects > 0)))
    np.testing.assert_array_equal(reader.locks.apply(np.ones(SHAPE, int)), objects)
    reader.unlock([2])
    assert not reader.locks.done and list(reader.locks.ids) == [1]


def test_imported_objects_stand_in_for_the_models_and_teach_only_once_locked():
    locks = imported(theirs := discs((20, 20, 8), (40, 50, 8)) * 5)
    np.testing.assert_array_equal(locks.apply(np.ones(SHAPE, int)), theirs)
    assert locks and not locks.teaches
    assert imported(theirs > 0).apply(theirs).max() == 2


@pytest.mark.parametrize("seed", range(10))
def test_objects_keep_their_ids_however_the_model_numbers_them(seed):
    random = np.random.default_rng(seed)
    before = discs(*((y, x, 5) for y in (10, 30) for x in (10, 30, 50, 70))) * 3
    after = np.append(0, random.permutation(24) + 1)[np.roll(before * (before != 6), 1, axis=1)]
    after[50:55, 5:9] = 25
    found = lasting_ids(after, runs_in(before), np.array([1]))[after]
    both = (before > 0) & (after > 0)
    np.testing.assert_array_equal(found[both], before[both])
    assert found[52, 6] == 2


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda reader: reader.accept([9]), "no object 9"),
        (lambda reader: reader.delete([]), "No object"),
        (lambda reader: reader.merge([1]), "too little"),
        (lambda reader: reader.cut(draw.line(5, 20, 20, 20)), "right across"),
        (lambda reader: reader.unlock([1]), "No locked"),
        (lambda reader: reader.repaint(-reader.objects), "between 1 and"),
        (lambda reader: imported(reader.objects / 2), "whole numbers"),
        (lambda reader: imported(reader.objects).apply(reader.objects[1:]), "shape"),
    ],
)
def test_a_mistake_changes_nothing(mistake, cause):
    reader = Proofreader(objects := discs((20, 20, 8)), locks := Locks())
    with pytest.raises(InputError, match=cause):
        mistake(reader)
    assert reader.locks is locks and np.array_equal(reader.objects, objects)

import numpy as np
import pytest
from assay_scenes import CLASSES, result_of
from scipy.spatial.distance import cdist

from napari_superpixel_crf import Image, InputError
from napari_superpixel_crf.crf.assayed import assayed
from napari_superpixel_crf.io.exports import object_table, with_units
from napari_superpixel_crf.objects._relations import rings
from napari_superpixel_crf.objects.assay import Assay, Filter, Link, Ring

LINKED = Assay(links=[Link(child=3, parent=2)])


def scene():
    objects = np.zeros((40, 90), np.int32)
    objects[2:22, 2:22] = 1
    objects[2:22, 22:42] = 2
    objects[2:22, 50:80] = 3
    objects[5:19, 55:75] = 0  # a hole that is wider than its nucleus
    objects[26:38, 10:30] = 4
    objects[6:10, 6:10] = 11  # within
    objects[12:18, 17:23] = 12  # at the edge, and brushing the next cell
    objects[10:14, 62:66] = 13  # afloat in the hole
    objects[30:34, 60:64] = 14  # alone
    objects[21:26, 41:46] = 15  # at a corner only
    objects[4, 15] = 16  # a speck
    classes = np.select([objects > 10, objects > 0], [3, 2], 1)
    return Image(np.random.default_rng(0).uniform(1, 2, objects.shape) * classes), result_of(objects, classes)


def test_children_find_their_holders_and_ratios_are_exact():
    image, result = scene()
    table = object_table(image, assayed(result, image, LINKED), CLASSES)
    np.testing.assert_equal(table["parent"], [np.nan] * 4 + [1, 1, 3, 0, 0, 1])
    np.testing.assert_equal(table["count_Nucleus"], [3, 0, 1, 0] + [np.nan] * 6)
    child, parent = (image.data[result.objects == number] for number in (12, 1))
    assert table["parent_ratio_area"][5] == pytest.approx(child.size / parent.size)
    assert table["parent_ratio_mean_channel_1"][5] == pytest.approx(child.mean() / parent.mean())
    assert np.isnan(table["parent_ratio_area"][[0, 7]]).all()


def test_a_gap_between_cells_is_nobodys_hole():
    objects = np.ones((20, 20), np.int32)
    objects[:, 10:] = 2
    objects[5:15, 5:15] = 0
    objects[9:11, 7:9] = 3
    image = Image(objects)
    result = result_of(objects, np.array([1, 2, 2, 3])[objects])
    assert object_table(image, assayed(result, image, LINKED))["parent"][2] == 0


def test_a_filtered_child_does_not_count():
    image, result = scene()
    filters = [Filter(column="count_class_3", low=1, high=2), Filter(column="pixels", low=2, object_class=3)]
    table = object_table(image, assayed(result, image, LINKED.changed(filters=filters)), CLASSES)
    assert table["id"].tolist() == [1, 3, 11, 12, 13, 14, 15]
    assert table["count_Nucleus"][:2].tolist() == [2, 1]


@pytest.mark.parametrize(("shape", "spacing"), [((40, 50), (0.5, 0.5)), ((8, 20, 24), (1.1, 0.4, 0.5))])
def test_rings_are_the_nearest_background_by_brute_force(shape, spacing):
    rng = np.random.default_rng(1)
    objects = np.zeros(shape, np.int32)
    for number in range(1, 9):
        objects[tuple(slice(at, at + 3) for at in rng.integers(0, np.array(shape) - 3))] = 3 * number
    image = Image(rng.random(shape), spacing=spacing, spacing_unit="µm")
    ring = Ring(width=1500, unit="nm")
    found = rings(objects, image, ring)
    ids = np.unique(objects)[1:]
    places = np.indices(shape).reshape(len(shape), -1).T * spacing
    distances = np.array([cdist(places, places[objects.ravel() == n]).min(axis=1).reshape(shape) for n in ids])
    assert np.array_equal(found > 0, (objects == 0) & (distances.min(axis=0) <= 1.5 + 1e-9))
    table = object_table(image, assayed(result_of(objects), image, Assay(ring=ring)))
    size = "ring_area" if len(shape) == 2 else "ring_volume"
    assert f"{size} (µm{'²³'[len(shape) - 2]})" in with_units(table, image)
    for row, number in enumerate(ids):
        own = found == number
        assert distances[row][own] == pytest.approx(distances.min(axis=0)[own])
        assert table[size][row] == pytest.approx(own.sum() * np.prod(spacing))
        assert table["ring_mean_channel_1"][row] == pytest.approx(image.data[own].mean())
        ratio = image.data[objects == number].mean() / image.data[own].mean()
        assert table["ring_ratio_channel_1"][row] == pytest.approx(ratio)


@pytest.mark.parametrize("number", [0, 1])
def test_an_empty_or_a_full_field_has_every_column(number):
    objects = np.full((8, 8), number, np.int32)
    image = Image(objects)
    table = object_table(image, assayed(result_of(objects), image, LINKED.changed(ring=Ring(width=2))))
    assert {len(values) for values in table.values()} == {number}
    assert not table["ring_area"].any() and np.isnan(table["ring_ratio_channel_1"]).all()


def test_a_ring_in_micrometres_needs_a_pixel_size():
    image, result = scene()
    with pytest.raises(InputError, match="no pixel size"):
        assayed(result, image, Assay(ring=Ring(width=2, unit="µm")))

import numpy as np
import pytest

from napari_superpixel_crf import InputError
from napari_superpixel_crf._truth import read_truth

ROWS, COLUMNS = np.mgrid[:40, :60]
RADIUS = np.hypot(ROWS - 20, COLUMNS - 30)
CELL = np.digitize(-RADIUS, [-15, -7])  # slide, cytoplasm, nucleus
HALVES = np.where(RADIUS < 15, 1 + (COLUMNS > 30), 0)  # two objects that touch, or two classes


def painted(labels, *classes):
    """A stroke across the middle, in one class for each value."""
    return (np.array(classes)[labels] * (ROWS == 20)).astype(np.uint8)


@pytest.mark.parametrize("values", [(0, 1, 2), (0, 2, 1), (0, 128, 255), (1, 2, 3), (1, 3, 2), (255, 100, 50)])
@pytest.mark.parametrize(
    ("classes", "parts"), [((1, 1, 2), [2]), ((1, 3, 2), [2]), ((1, 0, 2), [2]), ((1, 2, 1), [1]), ((1, 2, 2), [1, 2])]
)
def test_strokes_tell_which_classes_are_the_object(values, classes, parts):
    truth = read_truth(np.array(values)[CELL], CELL.shape, painted(CELL, *classes))
    assert np.array_equal(truth.objects, np.isin(CELL, parts))
    assert truth.object_values == tuple(sorted(values[part] for part in parts))


def test_without_strokes_nested_or_scattered_values_are_classes():
    assert read_truth(CELL, CELL.shape).summary == "Truth read as object = 2, background = 0 + 1."
    assert read_truth(np.tile(HALVES, 3), (40, 180)).objects.max() == 3


def test_ids_stay_ids_unless_one_is_clearly_painted_as_background():
    slip = painted(HALVES, 1, 2, 0)
    slip[:3], slip[21, 35] = 1, 1
    for strokes in (None, slip, painted(HALVES, 1, 2, 2)):
        truth = read_truth(HALVES, HALVES.shape, strokes)
        assert np.array_equal(truth.objects, HALVES) and "numbered" in truth.summary
    assert read_truth(HALVES, HALVES.shape, painted(HALVES, 1, 2, 1)).object_values == (1,)


def test_a_choice_beats_the_guess_and_several_object_classes_stay_apart():
    strokes = painted(CELL, 1, 1, 2)
    assert np.array_equal(read_truth(CELL, CELL.shape, strokes, object_values=[1]).objects, CELL == 1)
    assert np.array_equal(read_truth(CELL, CELL.shape, strokes, object_values="numbered").objects, CELL)
    assert np.array_equal(read_truth(CELL, CELL.shape, painted(CELL, 1, 3, 2), (2, 3)).objects, CELL)
    with pytest.raises(InputError, match="give numbers"):
        read_truth(CELL, CELL.shape, object_values="2")

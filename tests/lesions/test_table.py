import numpy as np
import pytest

from napari_superpixel_crf import Image
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.lesions.table import lesion_table


def pet(suv, spacing=(2, 2, 2), unit="mm"):
    return Image(suv, None, spacing, ("SUV",), spacing_unit=unit)


@pytest.mark.parametrize(("step", "unit"), [(2, "mm"), (0.2, "cm")])
def test_worked_example(step, unit):
    suv = np.ones((30, 30, 30))
    objects = np.zeros((30, 30, 30), int)
    suv[:10, :10, :10] = 5
    objects[:10, :10, :10] = 7
    suv[20, 20, 20] = 126
    objects[20, 20, 20:22] = 3
    table = lesion_table(objects, pet(suv, (step,) * 3, unit))
    assert table["id"].tolist() == [3, 7]
    np.testing.assert_allclose(table["volume_ml"], [0.016, 8])
    np.testing.assert_allclose(table["suv_max"], [126, 5])
    np.testing.assert_allclose(table["suv_mean"], [63.5, 5])
    np.testing.assert_allclose(table["tlg"], [1.016, 40])
    # One voxel is 1/125 of the sphere.
    np.testing.assert_allclose(table["suv_peak"], [2, 5], rtol=0.05)


def test_nothing_is_given_in_millilitres_without_a_known_spacing():
    table = lesion_table(np.ones((3, 3, 3), int), pet(np.full((3, 3, 3), 4.0), unit=None))
    assert table["suv_mean"].tolist() == [4]
    assert np.isnan([table[name] for name in ("volume_ml", "suv_peak", "tlg")]).all()


def test_no_lesion_gives_no_rows():
    assert all(len(column) == 0 for column in lesion_table(np.zeros((3, 3, 3), int), pet(np.ones((3, 3, 3)))).values())


def test_other_values_are_never_called_suv():
    with pytest.raises(InputError, match="No channel is in SUV"):
        lesion_table(np.ones((3, 3), int), Image(np.ones((3, 3))))

import numpy as np
import pytest
from lesion_studies import ball_study

from napari_superpixel_crf import Image
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.lesions._lesion import Lesion
from napari_superpixel_crf.lesions.index import Case


@pytest.mark.parametrize("numbered", [True, False])
def test_the_most_prominent_lesion_has_the_most_uptake_in_total(numbered):
    image, mask = ball_study(suv=1)
    mask[:] = 0
    for number, (x, side, suv) in enumerate([(5, 6, 1), (20, 4, 5), (35, 1, 30)], 1):
        box = np.s_[5 : 5 + side, 20 : 20 + side, x : x + side]
        mask[box] = number if numbered else 255
        image.data[..., 1][box] = suv
    lesion = Lesion.most_prominent(image, mask)
    assert len(lesion.voxels) == 64 and 20 <= lesion.centre[2] < 24


def test_refusals():
    image, mask = ball_study()
    for study, cause in [
        ((image, 0 * mask), "no lesion"),
        ((image, mask[1:]), "shape"),
        ((Image(image.data, -1), mask), "CT in HU"),
        ((Image(image.data * (1, 0), -1, None, ("HU", "")), mask), "no uptake"),
        ((Image(image.data, -1, (4000,) * 3, ("HU", "SUV")), mask), "millimetres"),
    ]:
        with pytest.raises(InputError, match=cause):
            Case.of(*study)

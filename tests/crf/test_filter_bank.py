import numpy as np
import pytest

from napari_superpixel_crf.crf._experts.filter_bank import _derivatives
from napari_superpixel_crf.regions._filters import CoarseGrid


@pytest.mark.parametrize("depth", [1, 5])
def test_derivatives_of_a_quadric_by_hand(depth):
    z, y, x = np.indices((depth, 9, 11), np.float32)
    surface = 0.5 * z * z + 0.3 * y * y - 0.2 * x * x + 0.4 * x * y
    slope, valley, ridge, real, imaginary = (
        plane[depth // 2, 4, 6] for plane in _derivatives(CoarseGrid(surface, (1, 1, 1)), (1, 1, 1), with_tensor=True)
    )
    through, down, across = depth // 2, 0.6 * 4 + 0.4 * 6, -0.4 * 6 + 0.4 * 4
    assert slope == pytest.approx(np.linalg.norm([through, down, across]), 1e-4)
    curvatures = np.linalg.eigvalsh([[0.6, 0.4], [0.4, -0.4]]) + 0.5 * (depth > 1)
    assert (ridge, valley) == pytest.approx(tuple(curvatures), abs=1e-4)
    assert complex(real, imaginary) == pytest.approx(complex(down, across) ** 2, 1e-4)

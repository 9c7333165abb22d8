import numpy as np
from napari.components import ViewerModel

from napari_superpixel_crf.plugin._view import between, look_at, pixel_at


def test_places_convert_between_layers_in_other_units():
    viewer = ViewerModel()
    coarse = viewer.add_image(np.zeros((9, 40, 40)), scale=(2, 0.5, 0.5), units="µm")
    fine = viewer.add_image(np.zeros((50, 50)), scale=(100, 100), units="nm")
    look_at(viewer, coarse, (7, 10, 30))
    np.testing.assert_allclose(viewer.scene.camera.center[-2:], (5000, 15000))
    np.testing.assert_allclose(pixel_at(viewer, coarse)[0], 7)
    np.testing.assert_allclose(between(coarse, fine, (7, 2, 4)), (10, 20))

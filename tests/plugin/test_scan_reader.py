import numpy as np
from napari.components import ViewerModel
from npe2 import PluginManager
from scans import write_study

from napari_superpixel_crf import Localizer, read_image
from napari_superpixel_crf.io.masks import read_labels
from napari_superpixel_crf.plugin._contributions import get_reader
from napari_superpixel_crf.plugin._source import image_loader, is_same_image


def test_a_study_opens_as_two_layers_that_each_stand_for_the_image_of_the_api(tmp_path, open_controller):
    strokes = read_labels(write_study(tmp_path / "a")) + 1
    strokes[::2] = 0
    PluginManager.instance().discover()
    viewer = ViewerModel()
    ct, pet = viewer.open(tmp_path / "a", plugin="napari-superpixel-crf")
    assert (ct.name, ct.colormap.name, ct.contrast_limits) == ("a CT", "gray", [-160, 240])
    assert (pet.name, pet.colormap.name, pet.contrast_limits) == ("a PET", "inferno", [0, 10])
    assert is_same_image(ct, pet)
    expected = read_image(tmp_path / "a")
    for layer in (ct, pet):
        np.testing.assert_allclose(layer.translate, (79, -7, -22))
        image = image_loader([layer], "ZYX", 0)()
        np.testing.assert_array_equal(image.data, expected.data)
        np.testing.assert_equal(vars(image) | {"pet": vars(image.pet)}, vars(expected) | {"pet": vars(expected.pet)})
    viewer.add_labels(strokes, name="a PET strokes", scale=pet.scale, translate=pet.translate, units=pet.units)
    mask = Localizer().fit([expected], [strokes]).predict(expected, strokes).mask
    np.testing.assert_array_equal(open_controller(viewer).outcome.result.mask, mask)


def test_a_folder_without_scans_is_left_to_other_readers(tmp_path):
    assert get_reader(str(tmp_path)) is None

import numpy as np
import pytest
from crf.scenes import discs, overlap

from napari_superpixel_crf import Image, InputError, Localizer


def at(scene, spacing, unit="µm"):
    return Image(scene.pixels, -1, (spacing, spacing), spacing_unit=unit)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    scene, path = discs(radius=24), tmp_path_factory.mktemp("models") / "discs.spcrf"
    Localizer().fit([at(scene, 0.5)], [scene.strokes]).save(path)
    return Localizer.load(path)


@pytest.mark.parametrize(("radius", "spacing", "unit"), [(6, 2, "µm"), (12, 1000, "nm"), (60, 0.0002, "mm")])
def test_a_model_follows_the_pixel_size(model, radius, spacing, unit):
    scene = discs(1, radius)
    result = model.predict(at(scene, spacing, unit))
    assert result.objects.max() == 9
    assert overlap(result.mask, scene.truth) > 0.85


def test_objects_that_are_truly_far_smaller_are_specks(model):
    assert model.predict(at(discs(1, 6), 0.5)).objects.max() < 9


def test_a_spacing_with_no_unit_says_nothing(model):
    scene = discs(1, 24)
    assert np.array_equal(model.predict(at(scene, 7, None)).objects, model.predict(at(scene, 0.5)).objects)


def test_images_of_two_magnifications_train_one_model():
    near, far, new = discs(0, 24), discs(1, 8), discs(2, 12)
    model = Localizer().fit([at(near, 0.5), at(far, 1.5)], [near.strokes, far.strokes])
    assert overlap(model.predict(at(new, 1)).mask, new.truth) > 0.9


def test_an_absurd_pixel_size_is_refused(model):
    with pytest.raises(InputError, match="pixel size"):
        model.predict(at(discs(), 353))

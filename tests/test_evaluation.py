from types import SimpleNamespace

import numpy as np
import pytest

from napari_superpixel_crf import Image, InputError
from napari_superpixel_crf.crf.settings import Settings
from napari_superpixel_crf.evaluation import cross_validate, evaluate
from napari_superpixel_crf.labels import Annotation
from napari_superpixel_crf.objects._scores import Counts


class Echo:
    """A model that finds an image's own values: 1 always, 2 with the contrast term, 3 with the interest term."""

    object_classes = (2,)
    settings = Settings()

    def __init__(self):
        self.trained_on, self.log = [], []

    def prepare(self, image):
        self.log.append((image, self.trained_on))
        return image

    def fit(self, images, strokes, instances, progress):
        self.trained_on = images
        return self

    def predict(self, image, contrast, interest):
        values = image.data[..., 0]
        return SimpleNamespace(notices=(), objects=values * np.array([0, 1, contrast, interest])[values])


def example(truth=(9, 9, 9, 8, 8, 0, 0, 0), kind="instances"):
    return Image([[1, 1, 1, 2, 2, 0, 3, 0]]), Annotation.from_labels(np.array([truth]), kind)


def test_each_variant_is_counted_over_all_images():
    scores = evaluate(Echo(), [example(), example()])
    assert scores.pixels == {
        "L+S": Counts(6, 4, 0),
        "L+S+C": Counts(10, 0, 0),
        "L+S+R": Counts(6, 4, 2),
        "full": Counts(10, 0, 2),
    }
    assert [counts.accuracy for counts in scores.objects.values()] == [1 / 2, 1, 1 / 3, 2 / 3]


def test_true_objects_without_ids_are_the_pieces_of_each_object_class():
    model = Echo()
    assert evaluate(model, [example((1, 1, 1, 1, 1, 0, 1, 0), "mask")]).objects["full"] == Counts(2, 0, 1)
    model.object_classes = (2, 4)
    assert evaluate(model, [example((2, 2, 2, 4, 4, 1, 2, 3), "strokes")]).objects["full"] == Counts(3, 0, 0)


@pytest.mark.parametrize("folds", [2, 3, 5])
def test_cross_validation_tests_each_image_once_and_unseen(folds):
    model, examples = Echo(), [example() for _ in range(5)]
    scores = cross_validate(model, examples, folds)
    assert sorted(id(image) for image, _ in model.log) == sorted(id(image) for image, _ in examples)
    assert all(len(trained_on) >= 2 and image not in trained_on for image, trained_on in model.log)
    assert scores.pixels["full"] == Counts(25, 0, 5)
    assert scores.protocol.startswith(f"{folds}-fold")
    assert not model.trained_on


def test_sparse_strokes_and_impossible_folds_are_refused():
    with pytest.raises(InputError, match="full masks"):
        evaluate(Echo(), [example((2, 0, 0, 0, 0, 1, 0, 0), "strokes")])
    for folds in (1, 3):
        with pytest.raises(InputError, match="folds"):
            cross_validate(Echo(), [example(), example()], folds)


def test_frames_of_one_series_stay_in_one_fold():
    model, examples, series = Echo(), [example() for _ in range(5)], [0, 0, 1, 1, 2]
    numbers = {id(image): number for (image, _), number in zip(examples, series, strict=True)}
    assert "fewer series" not in cross_validate(model, examples, series=series).protocol
    assert len(model.log) == 5
    assert all(numbers[id(image)] not in {numbers[id(own)] for own in trained_on} for image, trained_on in model.log)
    assert "fewer series" in cross_validate(model, examples, series=[0] * 5).protocol

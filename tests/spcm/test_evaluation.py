import numpy as np
import pytest
from scipy import ndimage

from napari_superpixel_crf import InputError
from napari_superpixel_crf.io._tables import write_table
from napari_superpixel_crf.spcm.clustering import Centroids
from napari_superpixel_crf.spcm.evaluation import evaluate_grid
from napari_superpixel_crf.spcm.plots import draw_accuracy

SMALL = {"grid": [(6, 0.1), (8, 0.3)], "n_classes": (4, 8), "subsets": 5}


def textures(sigmas):
    random = np.random.default_rng(0)
    return [ndimage.gaussian_filter(random.normal(size=(48, 48)), sigma) for sigma in sigmas]


def test_distinct_textures_are_told_apart_and_reported_honestly(tmp_path):
    result = evaluate_grid(textures([0.7, 2] * 8), ["fine", "coarse"] * 8, **SMALL)
    assert len(result.scores) == 2 + 2 * 4
    assert result.held_out == {"LBP": 1, "GLCM": 1, "SP-hist": 1, "SPCM": 1}
    assert "optimistic" in result.summary and "fitted on all the images" in result.summary
    write_table(tmp_path / "scores.csv", result.table())
    assert (tmp_path / "scores.csv").read_text().splitlines()[-1] == f"SPCM,,,,held-out,1,,{result.split.label}"
    assert [curve.lines[0].get_xdata().tolist() for curve in draw_accuracy(result).axes[0].containers] == [[4, 8]] * 2


def test_patients_stop_copies_from_classifying_each_other():
    patients = np.repeat(np.arange(12), 6)
    originals = textures([1] * 12)
    images = [originals[patient] for patient in patients]
    leaky, sound = (evaluate_grid(images, patients % 2, given, **SMALL) for given in (None, patients))
    assert leaky.held_out["SPCM"] > 0.9 and leaky.scores[leaky.best("SPCM")].accuracy > 0.9
    assert sound.held_out["SPCM"] < 0.8 and np.mean([score.accuracy for score in sound.scores.values()]) < 0.6


def test_held_out_dictionaries_see_only_their_training_fold(monkeypatch):
    sizes = []
    fit = Centroids.fit
    monkeypatch.setattr(Centroids, "fit", lambda features, count: sizes.append(len(features)) or fit(features, count))
    evaluate_grid(textures([1]) * 10, [0, 1] * 5, grid=[(8, 0.1)], n_classes=[4], subsets=1)
    assert [size / sizes[-1] for size in sizes] == [0.8] * 5 + [1]


@pytest.mark.parametrize(
    ("labels", "patients", "message"),
    [
        ("aaaaaaaabb", None, "'b' has too few images"),
        ("aaaaaaaaaa", None, "at least two classes"),
        ("aaaaabbbbb", "1234566666", "'b' has only one patient"),
        ("ab", None, "2 labels for 10 images"),
    ],
)
def test_unusable_labels_are_explained(labels, patients, message):
    with pytest.raises(InputError, match=message):
        evaluate_grid(textures([1] * 10), list(labels), patients and list(patients))

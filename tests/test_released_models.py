"""Saved models give the masks that they gave when they were released. Never write these files again."""

from pathlib import Path

import numpy as np
import pytest
import released_files
from crf.scenes import overlap

from napari_superpixel_crf import Localizer, TextureClassifier
from napari_superpixel_crf._archive import read_archive
from napari_superpixel_crf.samples import immunohistochemistry, synthetic_nuclei, thorax_phantom

RELEASED = Path(__file__).resolve().with_name("released")


def rough_nuclei():
    inside = synthetic_nuclei(1, (160, 160), 5, radius=20).instances > 0
    return np.random.default_rng(1).normal(120, np.where(inside, 30, 4))


IMAGES = {
    "auto": lambda: synthetic_nuclei(1, (192, 192), 16).image,
    "auto-colour": lambda: immunohistochemistry().image,
    "auto-scan": lambda: thorax_phantom(1).image,
    "auto-textured": rough_nuclei,
    "cells": lambda: synthetic_nuclei(1, (192, 192), 16).image,
    "pet-ct": lambda: thorax_phantom(1, (32, 96, 96)).image,
}
VERSION_2 = [("1d06c65", name) for name in IMAGES]
VERSION_3 = [("3bb89be", name) for name in ("auto", "auto-scan", "cells", "pet-ct")]
VERSION_4 = [("5ab8e4d", name) for name in ("auto", "auto-scan", "pet-ct")]


@pytest.mark.parametrize(("release", "name"), VERSION_2 + VERSION_3 + VERSION_4)
def test_a_model_gives_its_released_mask_and_keeps_it_when_saved_again(release, name, tmp_path):
    model, image = Localizer.load(RELEASED / release / f"{name}.spcrf"), IMAGES[name]()
    mask = model.predict(image).mask
    with np.load(RELEASED / release / "masks.npz") as masks:
        assert overlap(mask, masks[name]) >= 0.95
    model.save(tmp_path / "again.spcrf")
    np.testing.assert_array_equal(Localizer.load(tmp_path / "again.spcrf").predict(image).mask, mask)


@pytest.mark.parametrize(("release", "name"), VERSION_3)
def test_a_model_of_version_3_is_saved_again_with_only_the_new_keys(release, name, tmp_path):
    path = RELEASED / release / f"{name}.spcrf"
    Localizer.load(path).save(tmp_path / "again.spcrf")
    expected = read_archive(path, "model", 3)
    expected["settings"]["pretrained"] = False
    expected["model"]["normal_uptake"] = None
    expected["model"]["objects"][0]["potentials"]["by_uptake"] = None
    (expected["model"]["objects"][0]["hot_spots"] or {})["of_peak"] = 0
    np.testing.assert_equal(read_archive(tmp_path / "again.spcrf", "model", 5), expected)


@pytest.mark.parametrize("release", ["0.1.0", "5ab8e4d"])
def test_a_texture_classifier_gives_its_released_probabilities_and_keeps_them_when_saved_again(release, tmp_path):
    coarse, fine = (released_files.texture(name, 9).data[..., 0] for name in ("coarse", "fine"))
    path = RELEASED / release / "a.spcmclf"
    TextureClassifier.load(path).save(tmp_path / "again.spcmclf")
    for file in (path, tmp_path / "again.spcmclf"):
        proba = TextureClassifier.load(file).predict_proba([coarse, fine, np.hstack([coarse, fine])])
        np.testing.assert_allclose(proba[:, 0], [0.73598, 0.0669, 0.42787], atol=1e-3)

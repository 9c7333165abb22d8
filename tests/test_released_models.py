"""Models of version 2 give the masks that they gave when they were released. Never write these files again."""

from pathlib import Path

import numpy as np
import pytest
from crf.scenes import overlap

from napari_superpixel_crf import Localizer
from napari_superpixel_crf.samples import immunohistochemistry, synthetic_nuclei, thorax_phantom

FOLDER = Path(__file__).resolve().with_name("released") / "1d06c65"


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


@pytest.mark.parametrize("name", IMAGES)
def test_a_model_gives_its_released_mask_and_keeps_it_when_saved_again(name, tmp_path):
    model, image = Localizer.load(FOLDER / f"{name}.spcrf"), IMAGES[name]()
    mask = model.predict(image).mask
    with np.load(FOLDER / "masks.npz") as masks:
        assert overlap(mask, masks[name]) >= 0.95
    model.save(tmp_path / "again.spcrf")
    np.testing.assert_array_equal(Localizer.load(tmp_path / "again.spcrf").predict(image).mask, mask)

"""A model, and a folder of images for it."""

from pathlib import Path

import pytest
import tifffile
from batch.runs import PIXELS, SAMPLES

from napari_superpixel_crf import Localizer


@pytest.fixture(scope="module")
def model():
    return Localizer().fit([SAMPLES[0].image], [SAMPLES[0].strokes])


@pytest.fixture
def images(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model")
    Path("images").mkdir()
    for number, pixels in enumerate(PIXELS):
        tifffile.imwrite(f"images/{number}.tif", pixels)
    return sorted(Path("images").iterdir())

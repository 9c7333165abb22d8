"""Outlines with the real SAM 2.1. One embedding serves every test, since it takes seconds."""

import gc

import numpy as np
import pytest

from napari_superpixel_crf import Localizer
from napari_superpixel_crf.crf._outline import sam
from napari_superpixel_crf.objects._scores import pixel_accuracy

Y, X = np.mgrid[:120, :200]
BAR = (np.abs(Y - 30) < 8) & (np.abs(X - 140) < 30)
DISC = np.hypot(Y - 80, X - 50) < 18
PIXELS = 0.2 + 0.5 * (BAR | DISC) + np.random.default_rng(0).normal(0, 0.03, BAR.shape)


@pytest.fixture(scope="module")
def image():
    return Localizer(pretrained=True).prepare_outlines(PIXELS)


@pytest.fixture
def network():
    from napari_superpixel_crf.pretrained import _sam

    return _sam


def test_clicks_and_boxes_reuse_the_embedding(image, network, monkeypatch):
    monkeypatch.delattr(network, "embed")
    model = Localizer(pretrained=True)
    assert pixel_accuracy(model.outline(image, [(30, 140)]), BAR) > 0.85
    assert pixel_accuracy(model.outline(image, box=[(62, 32), (98, 68)]), DISC) > 0.85


def test_the_network_s_masks_lie_on_the_pixels_that_were_asked_for(image, network):
    embedding = sam._embedded(image, 0, ((0, 120), (0, 200)))
    rows, columns = np.arange(12, 60), np.arange(95, 190)
    odds, _ = network.propose(embedding, np.array([[30, 140]]), np.array([True]), None, rows, columns)
    assert max(pixel_accuracy(own > 0, BAR[np.ix_(rows, columns)]) for own in odds) > 0.9


def test_embeddings_are_bounded_and_go_with_their_image(network, monkeypatch):
    monkeypatch.setattr(network, "embed", lambda rgb: rgb.shape)
    monkeypatch.setattr(sam, "_kept", type(sam._kept)())
    image = Localizer().prepare(PIXELS)
    for width in range(1, 40):
        assert sam._embedded(image, 0, ((0, 9), (0, width))) == (3, 9, width)
    assert len(sam._kept) == sam._MOST_KEPT
    del image
    gc.collect()
    assert not sam._kept

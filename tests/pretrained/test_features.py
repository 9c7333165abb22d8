"""DINOv2's tokens, and what the expert learns from them."""

import numpy as np
from skimage import data

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.crf._experts import tokens
from napari_superpixel_crf.crf._prepared import PreparedImage

Y, X = np.indices((200, 240))


def patched(centre, corner=0):
    """A disc of gravel in grass, with the same mean and deviation."""
    disc = np.hypot(Y - centre[0], X - centre[1]) < 60
    inner, outer = (own[corner : corner + 200, corner : corner + 240] for own in (data.gravel(), data.grass()))
    return np.where(disc, (inner - inner.mean()) / inner.std(), (outer - outer.mean()) / outer.std()), disc


def test_the_expert_earns_trust_on_texture_and_finds_it_elsewhere():
    pixels, disc = patched((80, 90))
    model = Localizer(pretrained=True).fit([pixels], [1 + disc])
    assert model._model.experts[-1].kind == "pretrained"
    other, truth = patched((120, 160), 250)
    mask = model.predict(other).mask
    assert (mask & truth).sum() > 0.8 * (mask | truth).sum()


def test_windows_and_slices_land_in_their_places(monkeypatch):
    monkeypatch.setattr(tokens, "_LONGEST", 16)
    scenes = [patched(centre) for centre in ((70, 70), (130, 170))]
    volume = Image(np.stack([pixels for pixels, _ in scenes]), spacing=(20, 1, 1))
    values = tokens.Tokens.of(PreparedImage(volume), 10).values().astype(float)
    first, second = (disc[5::10, 5::10] for _, disc in scenes)
    inner, outer = values[0][first].mean(axis=0), values[0][~first].mean(axis=0)
    is_nearer = np.linalg.norm(values[1] - inner, axis=-1) < np.linalg.norm(values[1] - outer, axis=-1)
    assert (is_nearer == second).mean() > 0.9

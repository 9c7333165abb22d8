"""The regression and the tokens' geometry, with a stand-in for the network."""

import numpy as np
import pytest
from scipy import ndimage
from sklearn.linear_model import Ridge

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf._archive import read_archive, write_archive
from napari_superpixel_crf._progress import silent
from napari_superpixel_crf.crf._experts import pretrained, tokens
from napari_superpixel_crf.crf._picture import picture
from napari_superpixel_crf.crf._prepared import PreparedImage
from napari_superpixel_crf.crf._training import read_painting
from napari_superpixel_crf.crf.settings import Settings
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.pretrained import MissingWeightsError
from napari_superpixel_crf.samples import synthetic_nuclei

SAMPLE, OTHER = (synthetic_nuclei(seed, (128, 150), 10) for seed in range(2))


def trained(monkeypatch, least_trust, **settings):
    monkeypatch.setattr(pretrained.PretrainedExpert, "least_trust", least_trust)
    return Localizer(pretrained=True, **settings).fit([SAMPLE.image], [SAMPLE.strokes])


def interpolated(own, pixels):
    places = [(np.asarray(axis) - step // 2) / step for axis, step in zip(pixels, own.steps[1:], strict=True)]
    planes = np.moveaxis(own.values()[0], -1, 0).astype(float)
    return np.transpose([ndimage.map_coordinates(plane, places, order=1, mode="nearest") for plane in planes])


def test_the_regression_and_its_held_out_answers_are_scikit_learns(network):
    painting, _ = read_painting([SAMPLE.image], [SAMPLE.strokes], None, (2,), Settings(), silent)
    samples = painting.samples
    targets = np.where(samples.classes == 2, 1, -1).astype(np.float32)[:, np.newaxis]
    coefficients, held_out = pretrained._regress(painting, 6, targets)
    rows = interpolated(tokens.Tokens.of(painting.kept[0].image, 6), np.unravel_index(samples.where, (128, 150)))

    def answers(is_used):
        weights = samples.weights * is_used
        return Ridge(pretrained._RIDGE[False]).fit(rows, targets[:, 0], weights / weights.sum()).predict(rows)

    np.testing.assert_allclose((rows @ coefficients[:-1] + coefficients[-1])[:, 0], answers(True), atol=2e-3)
    for fold in range(3):
        is_out = samples.folds == fold
        np.testing.assert_allclose(held_out[is_out, 0], answers(~is_out)[is_out], atol=2e-3)


@pytest.mark.parametrize("cell", [4, 6, 7, 12])
def test_upsampled_odds_lie_where_their_tokens_do(network, cell):
    own = tokens.Tokens.of(PreparedImage(SAMPLE.image), cell)
    grid = own.upsampled(own.times(np.eye(tokens.N_FEATURES, dtype=np.float32)[:, 200]))
    pixels = np.indices(grid.values.shape[1:]).reshape(2, -1) * np.array(grid.steps[1:])[:, np.newaxis]
    np.testing.assert_allclose(grid.values.ravel(), interpolated(own, pixels)[:, 200], atol=1e-5)


def test_windows_cover_any_length_and_stay_small():
    for length in range(1, 400):
        end = 0
        for window, skipped in tokens._spans(length):
            assert window.start + skipped <= max(end - tokens.OVERLAP, 0) and len(window) <= tokens._LONGEST
            end = window.stop
        assert end == length


def test_an_image_is_embedded_once_and_the_oldest_make_room(network, monkeypatch):
    model = trained(monkeypatch, 0)
    for _ in range(2):
        model.predict(SAMPLE.image)
        model.predict(OTHER.image)
    assert len(network.embeddings) == 2
    monkeypatch.setattr(tokens, "_MOST_BYTES", 1)
    model.predict(OTHER.image)
    assert model.is_embedded([OTHER.image]) and not model.is_embedded([SAMPLE.image])


def test_without_trust_the_result_is_that_of_the_base_install(network, monkeypatch):
    model = trained(monkeypatch, 2)
    plain = Localizer().fit([SAMPLE.image], [SAMPLE.strokes])
    np.testing.assert_array_equal(model.predict(OTHER.image).objects, plain.predict(OTHER.image).objects)
    assert len(network.embeddings) == 1


@pytest.mark.parametrize("least_trust", [0, 2])
def test_a_saved_model_needs_its_weights(network, monkeypatch, tmp_path, least_trust):
    model = trained(monkeypatch, least_trust)
    model.save(tmp_path / "model")
    loaded = Localizer.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(OTHER.image).objects, model.predict(OTHER.image).objects)
    network.present.clear()
    assert not loaded.is_embedded([OTHER.image])
    with pytest.raises(MissingWeightsError, match="dinov2-small"):
        loaded.embed([OTHER.image])
    with pytest.raises(MissingWeightsError, match="dinov2-small"):
        loaded.predict(OTHER.image)


def test_a_model_for_other_weights_is_refused(network, monkeypatch, tmp_path):
    trained(monkeypatch, 0).save(tmp_path / "model")
    content = read_archive(tmp_path / "model", "model", 5)
    content["model"]["experts"][-1]["weights"] = "facebook/dinov2-large@0"
    write_archive(tmp_path / "model", "model", 5, content)
    with pytest.raises(InputError):
        Localizer.load(tmp_path / "model")


@pytest.mark.parametrize("preset", ["auto", "cells"])
def test_every_switch_applies_beside_the_expert(network, monkeypatch, preset):
    model = trained(monkeypatch, 0, preset=preset)
    truth = OTHER.instances > 0
    for switch in ("smooth", "contrast", "interest"):
        result = model.predict(OTHER.image, **{switch: False})
        assert getattr(result.settings, f"{switch}_weight") == 0
        assert (result.mask & truth).sum() > 0.5 * (result.mask | truth).sum()


def test_numbered_masks_teach_cores_in_a_volume(network, monkeypatch):
    monkeypatch.setattr(pretrained.PretrainedExpert, "least_trust", 0)
    volume = synthetic_nuclei(0, (20, 64, 64), 6, radius=7)
    truth = volume.instances > 0
    model = Localizer(pretrained=True).fit([volume.image], [1 + truth], [volume.instances])
    assert model._model.experts[-1].coefficients.shape[1] == 3
    mask = model.predict(volume.image).mask
    assert (mask & truth).sum() > 0.7 * (mask | truth).sum()


@pytest.mark.parametrize("n_channels", [1, 2, 3, 4, 9])
def test_every_channel_shows_in_the_picture(n_channels):
    pixels = np.zeros((40, 10 * n_channels, n_channels), np.uint16)
    for channel in range(n_channels):
        pixels[10:30, 10 * channel + 1 : 10 * channel + 9, channel] = 100 * (channel + 1)
    rgb = picture(PreparedImage(Image(pixels, -1)))[0]
    assert rgb.min() == 0 and rgb.max() <= 1 and not rgb[:, 0].any()
    assert (rgb[:, 20, 5::10].max(axis=0) > 0.1).all()

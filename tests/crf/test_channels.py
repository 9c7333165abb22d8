"""Which channels a model reads, and what it says about an image unlike its training."""

import numpy as np
import pytest
from crf.scenes import overlap
from scipy import ndimage

from napari_superpixel_crf import Image, InputError, Localizer
from napari_superpixel_crf.crf._channels import UNFAMILIAR
from napari_superpixel_crf.samples import synthetic_nuclei

PAINTED, NEW = (synthetic_nuclei(seed, (160, 160), 12) for seed in range(2))
TRUTH = NEW.instances > 0


def stains(sample, names=("DAPI", "GFP"), named=True, marker=0):
    """Nuclei, other structures, a marker in the nuclei, and noise."""
    rng = np.random.default_rng(int(sample.instances.sum()))
    planes = {
        "DAPI": sample.image.data[..., 0],
        "GFP": synthetic_nuclei(int(rng.integers(50, 99)), (160, 160), 6, radius=14).image.data[..., 0],
        "marker": ndimage.gaussian_filter(marker * 1.0 * (sample.instances > 0), 1) + rng.normal(200, 10, TRUTH.shape),
    }
    return Image(np.dstack([planes[name] for name in names]), -1, channel_names=names if named else None)


def trained(image, **settings):
    return Localizer(**settings).fit([image], [PAINTED.strokes])


@pytest.mark.parametrize("preset", ["auto", "cells"])
def test_named_channels_match_in_any_order_and_among_others(preset):
    model = trained(stains(PAINTED), preset=preset)
    expected = model.predict(stains(NEW)).objects
    for names in (("GFP", "DAPI"), ("marker", "GFP", "DAPI")):
        np.testing.assert_array_equal(model.predict(stains(NEW, names)).objects, expected)


def test_training_images_match_by_name_too():
    models = [
        Localizer().fit([stains(PAINTED), stains(NEW, names)], [PAINTED.strokes, NEW.strokes])
        for names in (("DAPI", "GFP"), ("GFP", "DAPI"))
    ]
    np.testing.assert_array_equal(*(model.predict(stains(NEW)).objects for model in models))


def test_names_that_do_not_fit_are_both_listed():
    with pytest.raises(InputError, match=r"DAPI, GFP.*DAPI, marker"):
        trained(stains(PAINTED)).predict(stains(NEW, ("DAPI", "marker")))


def test_an_image_without_names_is_read_by_place():
    model = trained(stains(PAINTED))
    np.testing.assert_array_equal(model.predict(stains(NEW, named=False)).mask, model.predict(stains(NEW)).mask)


@pytest.mark.parametrize("channels", [["DAPI"], [1], "DAPI", "1"], ids=repr)
def test_chosen_channels_are_all_that_counts(channels, tmp_path):
    trained(stains(PAINTED, ("marker", "DAPI"), marker=400), channels=channels).save(tmp_path / "model.spcrf")
    model, expected = Localizer.load(tmp_path / "model.spcrf"), trained(PAINTED.image).predict(NEW.image).objects
    for image in (stains(NEW, ("marker", "DAPI")), stains(NEW, ("DAPI", "GFP")), NEW.image.data[..., 0]):
        np.testing.assert_array_equal(model.predict(image).objects, expected)


@pytest.mark.parametrize("channel", ["Hoechst", 2, -1])
def test_a_channel_that_is_not_there_is_refused_with_those_that_are(channel):
    with pytest.raises(InputError, match="DAPI, GFP, or the numbers 0 to 1"):
        trained(stains(PAINTED), channels=[channel])


@pytest.mark.parametrize("marker", [0, 40, 4000])
def test_a_channel_that_was_noise_in_training_is_ignored(marker):
    names = "DAPI", "marker"
    result = trained(stains(PAINTED, names)).predict(stains(NEW, names, marker=marker))
    np.testing.assert_array_equal(result.objects, trained(PAINTED.image).predict(NEW.image).objects)
    assert not result.notices


@pytest.mark.parametrize("marker", [0, 40, 300, 400])
def test_a_marker_that_fades_gives_the_objects_or_a_notice(marker):
    names = "DAPI", "marker"
    result = trained(stains(PAINTED, names, marker=400)).predict(stains(NEW, names, marker=marker))
    assert result.notices == (() if marker >= 300 else (UNFAMILIAR,))
    assert result.notices or overlap(result.mask, TRUTH) > 0.85


@pytest.mark.parametrize("brightness", [0.4, 1, 3])
def test_another_exposure_is_familiar_and_a_negative_is_not(brightness):
    pixels = synthetic_nuclei(1, (160, 160), 12, brightness=brightness).image.data[..., 0]
    model = trained(PAINTED.image)
    assert not model.predict(pixels).notices
    assert model.predict(pixels.max() - pixels).notices == (UNFAMILIAR,)

import numpy as np
import pytest
from skimage.color import rgb2hed
from skimage.measure import regionprops_table

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.crf.assayed import assayed, name_objects
from napari_superpixel_crf.io.exports import object_table
from napari_superpixel_crf.objects.assay import Assay
from napari_superpixel_crf.objects.measure import measure
from napari_superpixel_crf.samples import immunohistochemistry

SAMPLE = immunohistochemistry()
RGB = SAMPLE.image.data
NAMES = ("red", "green", "blue")
SQUARES = np.kron(np.arange(256).reshape(16, 16), np.ones((32, 32), int))


@pytest.mark.parametrize("pixels", [RGB, RGB / 255, RGB.astype(float), RGB * np.uint16(257)], ids=range(4))
def test_densities_are_scikit_images(pixels):
    table = measure(SQUARES, Image(pixels, -1, channel_names=NAMES))
    expected = regionprops_table(SQUARES, 6 * rgb2hed(np.maximum(RGB, 1)), ["intensity_mean"])  # it divides by 6
    for index, stain in enumerate(("haematoxylin", "eosin", "dab")):
        assert table[f"mean_{stain}"] == pytest.approx(expected[f"intensity_mean-{index}"], abs=1e-5)


@pytest.mark.parametrize(
    "metadata",
    [{}, {"channel_names": ("DAPI", "GFP", "Cy5")}, {"channel_names": NAMES, "channel_units": ("HU", "SUV", "")}],
)
def test_three_channels_are_not_always_a_colour_picture(metadata):
    assert "mean_dab" not in measure(SQUARES, Image(RGB, -1, **metadata))


@pytest.mark.parametrize(("n_examples", "accuracy"), [(2, 0.93), (3, 0.97)])
def test_brown_and_blue_nuclei_are_told_apart(n_examples, accuracy):
    image = SAMPLE.image
    result = Localizer().fit([image], [SAMPLE.strokes]).predict(image)
    table = measure(result.objects, image)
    brownness = table["mean_red"] - table["mean_blue"]  # by plain colour, with no deconvolution
    brown, blue = brownness > 15, brownness < -15
    assert min(brown.sum(), blue.sum()) > 20
    assert np.quantile(table["mean_dab"][brown], 0.05) > np.quantile(table["mean_dab"][blue], 0.95)
    rng = np.random.default_rng(0)
    scores = []
    for _ in range(30):
        assay = Assay()
        for kind, rows in (("positive", brown), ("negative", blue)):
            assay = name_objects(assay, kind, rng.choice(table["id"][rows], n_examples, replace=False), image, result)
        is_positive = object_table(image, assayed(result, image, assay))["kind"] == "positive"
        scores.append((is_positive == brown)[brown | blue].mean())
    assert np.mean(scores) > accuracy

import numpy as np
import pytest
from scipy import ndimage

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.samples import synthetic_nuclei

GLASS, NUCLEUS = np.array([243, 242, 245]), np.array([80, 50, 140])


@pytest.mark.parametrize("eosin", [(225, 160, 200), (235, 185, 215), (210, 130, 185)])
def test_a_model_that_saw_no_glass_leaves_the_edge_of_the_tissue_alone(eosin):
    rng, sample = np.random.default_rng(0), synthetic_nuclei(0, (256, 256), 30, radius=9)
    cover = ndimage.gaussian_filter(np.float32(sample.instances > 0), 1)[..., None]
    grain = 5 * ndimage.gaussian_filter(rng.normal(size=(256, 256, 1)), (2, 2, 0))
    tissue = eosin + cover * (NUCLEUS - eosin) + grain
    slide = np.tile(GLASS, (640, 640, 1)).astype(float)
    slide[192:448, 192:448] = tissue
    training, slide = (Image(np.uint8(part + rng.integers(0, 8, part.shape)), -1) for part in (tissue, slide))
    model = Localizer().fit([training], [sample.strokes])
    assert model._model.experts[0].stain.direction.in_tissue
    mask = model.predict(slide).mask
    truth = np.pad(sample.instances > 0, 192)
    assert mask[truth].mean() > 0.8
    assert not (mask & ~ndimage.binary_dilation(truth, iterations=4)).any()


@pytest.mark.parametrize("lamp", [(243, 242, 245), (250, 245, 150), (205, 225, 250)], ids=["white", "yellow", "blue"])
def test_a_tinted_lamp_does_not_pass_for_tissue(lamp):
    sample = synthetic_nuclei(0, (256, 256), 30, radius=9)
    pixels = np.where(sample.instances[..., None] > 0, NUCLEUS, lamp) + np.random.default_rng(0).normal(
        size=(256, 256, 3)
    )
    assert not Localizer().fit([Image(pixels, -1)], [sample.strokes])._model.experts[0].stain.direction.in_tissue

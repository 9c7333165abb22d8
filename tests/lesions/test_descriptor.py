import numpy as np
import pytest
from lesion_studies import ball_study

from napari_superpixel_crf import Image
from napari_superpixel_crf.lesions._descriptor import (
    _DIRECTIONS,
    _WAVELENGTHS,
    _circular_histogram,
    _gabor_magnitudes,
    describe_lesion,
)
from napari_superpixel_crf.lesions._lesion import Lesion
from napari_superpixel_crf.lesions.index import Case


def described(study, position=True):
    return describe_lesion(Lesion.most_prominent(*study), position)


def gaps(first, second):
    return {name: 1 - np.minimum(first[name], second[name]).sum() for name in first}


def test_gabor_matches_a_kernel_summed_in_space():
    volume = np.random.default_rng(0).normal(size=(63, 63, 63))
    found = _gabor_magnitudes(volume + 50, 2.0, ([31], [31], [31]))[..., 0]
    offsets = 2.0 * (np.moveaxis(np.indices(volume.shape), 0, -1) - 31)
    for wavelength, row in zip(_WAVELENGTHS, found, strict=True):
        envelope = np.exp(-np.square(offsets).sum(axis=-1) / (2 * (wavelength / 2) ** 2))
        envelope /= envelope.sum()
        waves = np.exp(2j * np.pi * offsets @ _DIRECTIONS.T / wavelength).transpose(3, 0, 1, 2)
        expected = [abs((volume * envelope * (wave - (envelope * wave).sum())).sum()) for wave in waves]
        np.testing.assert_allclose(row, expected, rtol=0.02)


@pytest.mark.parametrize("spacing", [(2, 2, 2), (4, 2, 1)])
@pytest.mark.parametrize("axis", range(3))
def test_stripes_are_found_at_their_wavelength_and_direction_on_any_grid(spacing, axis):
    image, mask = ball_study(at=(0, 0, 0), spacing=spacing)
    image.data[..., 1] = 3 + np.cos(2 * np.pi * np.indices(mask.shape)[axis] * spacing[axis] / 16)
    found = described((image, mask))
    assert found["PET Gabor 16 mm direction"].argmax() == axis
    strengths = [found[f"PET Gabor {length} mm strength"] @ np.arange(10) for length in (8, 16, 32)]
    assert np.argmax(strengths) == 1


def test_another_grid_matters_less_than_another_size():
    fine = described(ball_study(20, spacing=(2, 2, 2)))
    coarse = gaps(fine, described(ball_study(20, spacing=(4, 2.5, 2.5))))
    smaller = gaps(fine, described(ball_study(10)))
    assert 3 * sum(coarse.values()) < sum(smaller.values())


def test_only_the_body_histogram_sees_position():
    left, right = ball_study(at=(0, 0, 20)), ball_study(at=(0, 0, -20))
    assert gaps(described(left), described(right))["Rings and sectors about the body"] > 0.3
    assert max(gaps(described(left, False), described(right, False)).values()) < 0.1


def test_circular_histogram_worked_example():
    points = np.array([(10, 10), (10, 50), (90, 10), (10, -10)])  # centre; ring 1, +x; ring 2, +y; half a ring, -x
    expected = np.zeros(25)
    expected[[0, 1, 11, 5]] = 1.5, 1, 1, 0.5
    np.testing.assert_allclose(_circular_histogram(points, np.array([10, 10]), 100), expected / 4, atol=1e-12)


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf, 5])
@pytest.mark.parametrize("voxel", [(0, 0, 0), (-1, -1, -1)])
def test_one_voxel_in_a_corner_gives_histograms(value, voxel):
    image, mask = ball_study()
    mask[:] = 0
    image.data[:] = value
    mask[voxel] = 1
    for bins in Case.of(image, mask).histograms.values():
        assert bins.min() >= 0 and bins.sum() == pytest.approx(1)


def test_a_pet_of_unknown_unit_is_described_whatever_its_scale():
    image, mask = ball_study()
    raw = [Case.of(Image(image.data * (1, gain), -1, image.spacing, ("HU", "")), mask) for gain in (1, 4000)]
    assert max(gaps(raw[0].histograms, raw[1].histograms).values()) < 1e-3
    assert not raw[0].in_suv

"""A large study keeps no planes. It must give just what it would give with them."""

import numpy as np
import pytest

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.crf import _prepared
from napari_superpixel_crf.regions import _planes
from napari_superpixel_crf.regions._planes import LazyPlanes, pixels_at
from napari_superpixel_crf.samples import thorax_phantom

SHAPE = 20, 64, 64


def as_if_large(monkeypatch):
    monkeypatch.setattr(_prepared, "_MOST_KEPT_VOXELS", 0)
    monkeypatch.setattr(_planes, "_SLAB_VOXELS", 3 * 64 * 64)


@pytest.mark.parametrize(
    "key",
    [
        1,
        np.s_[:, 2],
        np.s_[:, 1::2, ::3, 2:5],
        np.s_[0, -1, 3:3],
        np.s_[:, 4, np.array([[5], [0], [1]]), np.array([6, 6, 2])],
        np.s_[:, np.array([[0], [5]]), np.array([1, 4])],
    ],
)
def test_lazy_planes_are_indexed_as_arrays_are(key, monkeypatch):
    monkeypatch.setattr(_planes, "_SLAB_VOXELS", 100)
    values = np.random.default_rng(0).random((2, 6, 7, 8), np.float32)
    lazy = LazyPlanes(values.shape, lambda channel, box: values[channel][box])
    np.testing.assert_array_equal(lazy[key], values[key], strict=True)
    where = np.array([300, 2, 57, 2])
    np.testing.assert_array_equal(pixels_at(lazy, where), values.reshape(2, -1)[:, where])


@pytest.mark.parametrize("gaps", [[], [np.s_[:7], np.s_[:, :, -9:]], [np.s_[-2:], np.s_[3:6, :9, :12]]])
def test_the_planes_are_those_that_would_be_kept(gaps, monkeypatch):
    data = thorax_phantom(0, SHAPE).image.data
    for gap in gaps:
        data[..., 1][gap] = np.nan
    image = Image(data, -1, channel_units=("HU", "SUV"))
    kept = _prepared.PreparedImage(image).planes
    as_if_large(monkeypatch)
    lazy = _prepared.PreparedImage(image).planes
    assert isinstance(lazy, LazyPlanes)
    for box in (np.s_[:, :], np.s_[:, 2:9, :1, -1:], np.s_[:, 4:, 5:30, 50:60]):
        np.testing.assert_array_equal(lazy[box], kept[box])


@pytest.mark.parametrize("preset", ["pet-ct", "auto"])
def test_the_lesions_are_the_same(preset, monkeypatch):
    sample = thorax_phantom(0, SHAPE)

    def run():
        return Localizer(preset).fit([sample.image], [sample.strokes]).predict(sample.image)

    kept = run()
    as_if_large(monkeypatch)
    lazy = run()
    assert kept.mask.any()
    np.testing.assert_array_equal(lazy.explanation.regions, kept.explanation.regions)
    np.testing.assert_array_equal(lazy.objects, kept.objects)
    np.testing.assert_array_equal(lazy.classes, kept.classes)

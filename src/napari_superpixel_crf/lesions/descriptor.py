"""A lesion's texture and spatial extent as named histograms (section 4.1)."""

import numpy as np
from scipy import ndimage

from ..image import Array
from .gabor import WAVELENGTHS, gabor_magnitudes
from .histograms import histogram, memberships, normalized
from .region import STEP, TISSUE, Lesion

_HU = np.array([-800, -400, -100, -20, 20, 50, 100, 300, 800])
_SUV = np.geomspace(0.5, 32, 10)
_RESPONSES = {"CT": np.geomspace(0.5, 128, 9), "PET": np.geomspace(1 / 256, 2, 10)}
_RADII = np.geomspace(4, 128, 11)
_SHARES = np.linspace(0, 1, 8)
_RINGS = np.linspace(0, 1.2, 4)
_SECTORS = np.arange(8) * np.pi / 4
_MAX_VOXELS = 200_000


def describe_lesion(lesion: Lesion, position: bool) -> dict[str, Array]:
    """Histograms that each sum to 1. Without `position`, none depends on where the lesion lies."""
    ct, pet = lesion.values()
    sample = np.random.default_rng(0).permutation(len(ct))[:_MAX_VOXELS]
    relative = pet[sample] / max(pet.max(), np.finfo(np.float32).tiny)
    points = lesion.points[sample]
    radii = np.linalg.norm(points - lesion.points.mean(axis=0), axis=1)
    histograms = {
        "CT level": histogram(ct[sample], _HU),
        "PET level": histogram(pet[sample], _SUV),
        "PET share of maximum": histogram(relative, _SHARES),
        **_texture(lesion, points),
        "Rings about the lesion": histogram(radii, _RADII),
        "Uptake from core to rim": histogram(radii / max(radii.max(), STEP), _SHARES, relative),
    }
    if position:
        histograms["Rings and sectors about the body"] = circular_histogram(points[:, 1:], *_body(lesion))
    return histograms


def circular_histogram(points: Array, centre: Array, radius: float) -> Array:
    """The shares of (y, x) `points` in rings by sectors. Rings scale with `radius`; sectors turn from +x to +y."""
    y, x = (points - centre).T
    rings = memberships(np.hypot(y, x) / radius, _RINGS)
    sectors = memberships(np.arctan2(y, x), _SECTORS, period=2 * np.pi)
    counts = np.einsum("nr,ns->rs", rings, sectors)
    return normalized(np.append(counts[0].sum(), counts[1:]))  # the centre has no direction


def _texture(lesion: Lesion, points: Array) -> dict[str, Array]:
    """For each channel and wavelength, how strong the Gabor responses in the lesion are, and in which direction."""
    low, high = lesion.surroundings
    voxels, counts = np.unique(np.rint((points - low) / STEP).astype(int), axis=0, return_counts=True)
    histograms = {}
    for (channel, centres), volume in zip(_RESPONSES.items(), lesion.resampled(low, high), strict=True):
        for wavelength, responses in zip(WAVELENGTHS, gabor_magnitudes(volume, STEP, tuple(voxels.T)), strict=True):
            name = f"{channel} Gabor {wavelength:g} mm"
            histograms[f"{name} strength"] = histogram(responses.mean(axis=0), centres, counts)
            # The floor keeps rounding noise in a flat lesion from passing for a direction.
            histograms[f"{name} direction"] = normalized(np.average(responses, 1, counts) + centres[0] / 10)
    return histograms


def _body(lesion: Lesion) -> tuple[Array, float]:
    """The centre in mm of the body's outline on the lesion's slice, and the radius of a disc of its area."""
    parts, count = ndimage.label(lesion.ct[lesion.centre[0]] > TISSUE)
    largest = np.bincount(parts.ravel())[1:].argmax() + 1 if count else 0  # leaves out the couch and the arms
    inside = np.argwhere(ndimage.binary_fill_holes(parts == largest))
    return inside.mean(axis=0) * lesion.spacing[1:], float(np.sqrt(len(inside) * lesion.spacing[1:].prod() / np.pi))

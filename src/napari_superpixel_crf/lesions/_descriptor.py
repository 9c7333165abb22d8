"""A lesion's named histograms: its levels, Gabor texture and circular histograms (section 4.1)."""

from functools import reduce

import numpy as np
from scipy import fft, ndimage

from .._parallel import thread_map
from ..image import Array
from ._distance import normalized
from ._lesion import STEP_MM, TISSUE_HU, Lesion

_MAX_VOXELS = 200_000
_WAVELENGTHS = (8.0, 16.0, 32.0)  # mm
_AXES_AND_DIAGONALS = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (1, 1, -1), (1, -1, 1), (1, -1, -1)])
_DIRECTIONS = _AXES_AND_DIAGONALS / np.linalg.norm(_AXES_AND_DIAGONALS, axis=1, keepdims=True)

# The centres of each histogram's bins.
_HU = np.array([-800, -400, -100, -20, 20, 50, 100, 300, 800])
_SUV = np.geomspace(0.5, 32, 10)
_RESPONSES = {"CT": np.geomspace(0.5, 128, 9), "PET": np.geomspace(1 / 256, 2, 10)}
_RADII = np.geomspace(4, 128, 11)  # mm
_SHARES = np.linspace(0, 1, 8)
_RINGS = np.linspace(0, 1.2, 4)  # of the body's radius
_SECTORS = np.arange(8) * np.pi / 4


def describe_lesion(lesion: Lesion, position: bool) -> dict[str, Array]:
    """Histograms that each sum to 1. Without `position`, none depends on where the lesion lies.

    Their names and order are part of the index's file format.
    """
    ct, pet = lesion.values()
    sample = np.random.default_rng(0).permutation(len(ct))[:_MAX_VOXELS]
    relative = pet[sample] / max(pet.max(), np.finfo(np.float32).tiny)
    points = lesion.points[sample]
    radii = np.linalg.norm(points - lesion.points.mean(axis=0), axis=1)
    histograms = {
        "CT level": _histogram(ct[sample], _HU),
        "PET level": _histogram(pet[sample], _SUV),
        "PET share of maximum": _histogram(relative, _SHARES),
        **_texture(lesion, points),
        "Rings about the lesion": _histogram(radii, _RADII),
        "Uptake from core to rim": _histogram(radii / max(radii.max(), STEP_MM), _SHARES, relative),
    }
    if position:
        histograms["Rings and sectors about the body"] = _circular_histogram(points[:, 1:], *_body(lesion))
    return histograms


def _texture(lesion: Lesion, points: Array) -> dict[str, Array]:
    """For each channel and wavelength, how strong the Gabor responses in the lesion are, and in which direction."""
    low, high = lesion.surroundings
    voxels, counts = np.unique(np.rint((points - low) / STEP_MM).astype(int), axis=0, return_counts=True)
    histograms = {}
    for (channel, centres), volume in zip(_RESPONSES.items(), lesion.resampled(low, high), strict=True):
        for wavelength, responses in zip(
            _WAVELENGTHS, _gabor_magnitudes(volume, STEP_MM, tuple(voxels.T)), strict=True
        ):
            name = f"{channel} Gabor {wavelength:g} mm"
            histograms[f"{name} strength"] = _histogram(responses.mean(axis=0), centres, counts)
            # The floor keeps rounding noise in a flat lesion from passing for a direction.
            histograms[f"{name} direction"] = normalized(np.average(responses, 1, counts) + centres[0] / 10)
    return histograms


def _gabor_magnitudes(volume: Array, step: float, at: tuple[Array, ...]) -> Array:
    """The (wavelengths, directions, voxels) magnitudes at the voxels `at`, in a volume of cubes of `step` mm.

    The envelope's deviation is half the wavelength. A constant gives 0, and a matching wave half its amplitude.
    The volume wraps round, so `at` should keep clear of its edges.
    """
    padding = [(0, fft.next_fast_len(length) - length) for length in volume.shape]
    spectrum = fft.fftn(np.pad(volume.astype(np.float32), padding, mode="edge"))
    frequencies = np.ix_(*(fft.fftfreq(length, step) for length in spectrum.shape))

    def envelope(wavelength: float, centre: Array) -> Array:
        """The Gaussian's transform, moved to `centre` cycles per mm."""
        offsets = (wavelength * (axis - middle) for axis, middle in zip(frequencies, centre, strict=True))
        return reduce(np.multiply, (np.exp(-np.square(np.pi * offset) / 2).astype(np.float32) for offset in offsets))

    def magnitudes(wavelength: float) -> list[Array]:
        steady = envelope(wavelength, np.zeros(3))
        waves = (envelope(wavelength, direction / wavelength) for direction in _DIRECTIONS)
        return [np.abs(fft.ifftn(spectrum * (wave - wave[0, 0, 0] * steady), overwrite_x=True)[at]) for wave in waves]

    return np.array(thread_map(magnitudes, _WAVELENGTHS))


def _circular_histogram(points: Array, centre: Array, radius: float) -> Array:
    """The shares of (y, x) `points` in rings by sectors. Rings scale with `radius`; sectors turn from +x to +y."""
    y, x = (points - centre).T
    rings = _memberships(np.hypot(y, x) / radius, _RINGS)
    sectors = _memberships(np.arctan2(y, x), _SECTORS, period=2 * np.pi)
    counts = np.einsum("nr,ns->rs", rings, sectors)
    return normalized(np.append(counts[0].sum(), counts[1:]))  # the centre has no direction


def _body(lesion: Lesion) -> tuple[Array, float]:
    """The centre in mm of the body's outline on the lesion's slice, and the radius of a disc of its area."""
    parts, count = ndimage.label(lesion.ct[lesion.centre[0]] > TISSUE_HU)
    largest = np.bincount(parts.ravel())[1:].argmax() + 1 if count else 0  # leaves out the couch and the arms
    inside = np.argwhere(ndimage.binary_fill_holes(parts == largest))
    return inside.mean(axis=0) * lesion.spacing[1:], float(np.sqrt(len(inside) * lesion.spacing[1:].prod() / np.pi))


def _histogram(values: Array, centres: Array, weights: Array | None = None) -> Array:
    """Shares that sum to 1. Values beyond the outer centres count for those."""
    shares = _memberships(values, centres)
    return normalized(shares.sum(axis=0) if weights is None else (shares * weights[:, None]).sum(axis=0))


def _memberships(values: Array, centres: Array, period: float | None = None) -> Array:
    """The (values, bins) shares with which each value falls to the two nearest bin centres."""
    return np.column_stack([np.interp(values, centres, peak, period=period) for peak in np.eye(len(centres))])

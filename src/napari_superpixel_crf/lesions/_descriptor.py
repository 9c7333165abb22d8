"""The lesion that stands for a study: its surroundings, its named histograms (section 4.1) and its pictures."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import fft, ndimage

from .._parallel import thread_map
from ..errors import InputError
from ..image import Array, Image
from ._distance import histogram, memberships, normalized
from .table import has_suv

STEP = 2.5
"""The side in mm of the voxels on which studies are compared, whatever their own spacing."""
MARGIN = 40.0
"""The surroundings in mm that are read with a lesion: 2.5 deviations of the widest Gabor filter."""
AIR, TISSUE = -1000.0, -500.0
"""In HU: air, and the least that counts as the body."""
_LONGEST = 3000


@dataclass(frozen=True, eq=False)
class Lesion:
    """One lesion: the study's `ct` and `pet` volumes, their `spacing` in mm, and the lesion's (n, 3) `voxels`."""

    ct: Array
    pet: Array
    spacing: Array
    voxels: Array

    @classmethod
    def most_prominent(cls, image: Image, objects: Array) -> "Lesion":
        """The numbered object with the largest total uptake. A mask's objects are its connected parts."""
        ct, pet = _ct_and_pet(image)
        spacing = np.array(image.spacing_mm or image.spacing)
        if (spacing * image.shape).max() > _LONGEST:
            raise InputError(f"A spacing of {image.spacing} makes the study over 3 m long; give it in millimetres.")
        if objects.shape != image.shape:
            raise InputError(f"The lesions have shape {objects.shape} but the study {image.shape}; use its own mask.")
        voxels = np.argwhere(objects)
        if not len(voxels):
            raise InputError("The study has no lesion; paint one, or give a mask that is not empty.")
        ids = objects[tuple(voxels.T)]
        if (ids == ids[0]).all():
            inner = voxels - voxels.min(axis=0)
            box = tuple(map(slice, voxels.min(axis=0), voxels.max(axis=0) + 1))
            ids = ndimage.label(objects[box], np.ones((3, 3, 3)))[0][tuple(inner.T)]
        ids = np.unique(ids, return_inverse=True)[1]
        uptake = np.bincount(ids, _finite(pet[tuple(voxels.T)], 0))
        return cls(ct, pet, spacing, voxels[ids == uptake.argmax()])

    @property
    def points(self) -> Array:
        """The voxels' positions in mm."""
        return self.voxels * self.spacing

    @property
    def centre(self) -> Array:
        """The lesion's voxel that is nearest its centroid."""
        return self.voxels[np.square(self.points - self.points.mean(axis=0)).sum(axis=1).argmin()]

    @property
    def surroundings(self) -> tuple[Array, Array]:
        """The corners in mm of the lesion's box with its margin."""
        return self.points.min(axis=0) - MARGIN, self.points.max(axis=0) + MARGIN

    def values(self) -> tuple[Array, Array]:
        """CT and PET at each of the lesion's voxels."""
        at = tuple(self.voxels.T)
        return _finite(self.ct[at], AIR), np.maximum(_finite(self.pet[at], 0), 0)

    def resampled(self, low: Array, high: Array, step: float = STEP) -> tuple[Array, Array]:
        """CT and PET between two corners in mm. Beyond the study, its edge is repeated."""
        shape = np.ceil((high - low) / step).astype(int) + 1
        blur = np.sqrt(np.maximum(np.square(step / self.spacing) - 1, 0) / 12)  # as a voxel of that size would average
        reach, size = 1 + np.ceil(4 * blur), np.array(self.ct.shape)
        start = np.clip(np.floor(low / self.spacing) - reach, 0, size - 1).astype(int)
        stop = np.clip(np.ceil((high + step) / self.spacing) + reach + 1, 1, size).astype(int)

        def sample(volume: Array, missing: float) -> Array:
            smooth = ndimage.gaussian_filter(_finite(volume[tuple(map(slice, start, stop))], missing), blur)
            scale, offset = np.diag(step / self.spacing), low / self.spacing - start
            return ndimage.affine_transform(smooth, scale, offset, tuple(shape), order=1, mode="nearest")

        return sample(self.ct, AIR), sample(self.pet, 0)


def _ct_and_pet(image: Image) -> tuple[Array, Array]:
    """A PET in no known unit is divided by its mean over the body, which puts it near the scale of SUV."""
    units = image.channel_units or ()
    if image.ndim != 3 or "HU" not in units or not (has_suv(image) or image.n_channels == 2):
        raise InputError("Lesions are compared on a volume with a CT in HU and a PET; open a study with both.")
    ct = image.data[..., units.index("HU")]
    if has_suv(image):
        return ct, image.data[..., units.index("SUV")]
    pet = _finite(image.data[..., 1 - units.index("HU")], 0)
    body = ct > TISSUE
    if not (total := pet.sum(where=body, dtype=float)) > 0:
        raise InputError("The PET shows no uptake in the CT's body; open a CT and a PET that belong together.")
    pet *= np.count_nonzero(body) / total
    return ct, pet


def _finite(values: Array, missing: float) -> Array:
    return np.nan_to_num(values.astype(np.float32), copy=False, nan=missing, posinf=missing, neginf=missing)


WAVELENGTHS = (8.0, 16.0, 32.0)
_AXES_AND_DIAGONALS = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (1, 1, -1), (1, -1, 1), (1, -1, -1)])
DIRECTIONS = _AXES_AND_DIAGONALS / np.linalg.norm(_AXES_AND_DIAGONALS, axis=1, keepdims=True)


def gabor_magnitudes(volume: Array, step: float, at: tuple[Array, ...]) -> Array:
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
        waves = (envelope(wavelength, direction / wavelength) for direction in DIRECTIONS)
        return [np.abs(fft.ifftn(spectrum * (wave - wave[0, 0, 0] * steady), overwrite_x=True)[at]) for wave in waves]

    return np.array(thread_map(magnitudes, WAVELENGTHS))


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


THUMBNAIL_SIDE = 128
_N_SLICES = 5
_OUTLINE = (0, 255, 255)
_WHITE_SUV = 32


def thumbnail(lesion: Lesion) -> Array:
    """RGB bytes of the central slice: CT in grey, PET in heat colours up to the lesion's maximum, and the outline."""
    plane = lesion.voxels[lesion.voxels[:, 0] == lesion.centre[0]]
    first, last = plane.min(axis=0) * lesion.spacing, plane.max(axis=0) * lesion.spacing
    side = (last - first).max() + 2 * MARGIN
    step, half = side / (THUMBNAIL_SIDE - 1), np.array([0, side, side]) / 2
    low = (first + last) / 2 - half
    ct, pet = (view[0, :THUMBNAIL_SIDE, :THUMBNAIL_SIDE, None] for view in lesion.resampled(low, low + 2 * half, step))
    heat = np.clip(pet / max(lesion.values()[1].max(), 1), 0, 1)
    opacity = 0.75 * np.sqrt(heat)
    colours = (1 - opacity) * np.clip((ct + 200) / 500, 0, 1) + opacity * np.clip(3 * heat - np.arange(3), 0, 1)
    picture = np.rint(255 * colours).astype(np.uint8)

    mask = np.zeros(lesion.ct.shape[1:], np.uint8)
    mask[plane[:, 1], plane[:, 2]] = 1
    scale, offset = np.diag(step / lesion.spacing[1:]), (low / lesion.spacing)[1:]
    inside = ndimage.affine_transform(mask, scale, offset, picture.shape[:2], order=0, mode="grid-constant") > 0
    picture[ndimage.binary_dilation(inside) & ~inside] = _OUTLINE
    return picture


def key_slices(lesion: Lesion, position: bool) -> Array:
    """(slices, CT and PET, y, x) bytes, spread through the lesion: whole, or without `position` cut to its margin."""
    low, high = lesion.surroundings
    if position:
        low, high = np.zeros(3), (np.array(lesion.ct.shape) - 1) * lesion.spacing
    slices = []
    for z in np.quantile(lesion.points[:, 0], (np.arange(_N_SLICES) + 0.5) / _N_SLICES):
        ct, pet = lesion.resampled(np.array([z, *low[1:]]), np.array([z, *high[1:]]))
        slices.append([(ct[0] + 1000) / 1500, np.log1p(np.maximum(pet[0], 0)) / np.log1p(_WHITE_SUV)])
    return np.rint(255 * np.clip(slices, 0, 1)).astype(np.uint8)

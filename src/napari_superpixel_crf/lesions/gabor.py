"""3D Gabor filters whose wavelengths are in millimetres."""

from functools import reduce

import numpy as np
from scipy import fft

from ..image import Array
from ..threads import thread_map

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

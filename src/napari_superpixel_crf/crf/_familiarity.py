"""Whether an image is like those that a model was trained on, and which channels hold only noise."""

from dataclasses import dataclass

import numpy as np

from ..image import Array
from ._prepared import PreparedImage
from ._strokes import Strokes

UNFAMILIAR = "This image is unlike all training images; check the result, and paint a few strokes here if it is wrong."
_SMALL, _LARGE = 4, 16  # the sides of two kinds of block
_SLACK = np.array([1.25, 0.45])  # of a channel's clarity, as a logarithm, and of where its median lies in its range
_CLEAREST = 240.0
_STRUCTURE = 2.5  # times the variance that noise alone gives the wider blocks
_OUTLIER = 9.0  # deviations
_APART = 0.5  # deviations between two painted classes


@dataclass(frozen=True)
class Familiarity:
    """`signatures` has one entry for each training image. With none, every image is familiar."""

    signatures: Array

    def notices(self, image: PreparedImage) -> tuple[str, ...]:
        if not len(self.signatures):
            return ()
        own = np.array(image.whole.value("signature", lambda: signature(image).tolist()))
        return () if (np.abs(self.signatures - own) < _SLACK).all(axis=(1, 2)).any() else (UNFAMILIAR,)


def signature(image: PreparedImage) -> Array:
    """For each channel: how far its structure rises above its noise, and where most pixels lie in its range.

    Neither depends on gain or black level.
    """

    def compute() -> Array:
        values = np.sort(image.planes.reshape(len(image.planes), -1)[:, :: (image.planes[0].size // 10_000) | 1])
        low, middle, high = values[:, (np.array([0.01, 0.5, 0.99]) * values.shape[1]).astype(int)].T
        clarity = np.clip((high - low) / (image.noise + 1e-9), 1, _CLEAREST)
        return np.column_stack([np.log(clarity), (middle - low + 1e-6) / (high - low + 2e-6)])

    return image.remember("signature", compute)


def is_noise(image: PreparedImage, strokes: Strokes) -> Array:
    """For each channel: whether it shows no structure, in level or in roughness, and the same under all strokes."""
    plain = image.remember("plain", lambda: np.array([_is_plain(plane) for plane in image.planes]))
    plain = plain & [not unit for unit in image.image.units]
    for channel in np.flatnonzero(plain):
        values, counts = image.planes[channel].take(strokes.where), np.bincount(strokes.classes)
        means = np.bincount(strokes.classes, values)[counts > 0] / counts[counts > 0]
        chance = 3 / np.sqrt(counts[counts > 0].min())
        plain[channel] = np.ptp(means) <= (_APART + chance) * values.std()
    return plain


def _is_plain(volume: Array) -> bool:
    """Noise of short reach averages out: blocks of four times the side have a sixteenth of the variance."""
    height, width = (length // _LARGE * _LARGE for length in volume.shape[1:])
    if min(height, width) < 4 * _LARGE:
        return False
    planes = volume[:: 1 + len(volume) // 8, :height, :width]
    for values in (planes, np.abs(planes - np.float32(planes.mean()))):
        fine = _block_means(values, _SMALL)
        spread = fine.std()
        if _block_means(fine, _LARGE // _SMALL).var() * (_LARGE / _SMALL) ** 2 > _STRUCTURE * spread**2:
            return False
        if np.abs(fine - fine.mean()).max() > _OUTLIER * spread:
            return False
    return True


def _block_means(planes: Array, side: int) -> Array:
    rows = planes.reshape(len(planes), -1, side, planes.shape[2]).mean(axis=2)
    return sum(rows[..., start::side] for start in range(side)) / side  # type: ignore[return-value]

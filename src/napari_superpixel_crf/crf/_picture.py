"""Any image as the colour picture that a pretrained network expects."""

import numpy as np

from ..image import Array
from ._prepared import PreparedImage

_HUES = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]], np.float32)
_LEAST_RANGE = 25  # times the noise; an empty field must not be stretched until its noise looks like texture


def picture(image: PreparedImage, slices: slice = slice(None)) -> Array:
    """(z, 3, y, x) values from 0 to 1 for these slices. Beyond three channels, each adds a hue, as in a composite."""
    planes = (image.planes[:, slices] * picture_gains(image).reshape(-1, 1, 1, 1)).clip(0, 1)
    if len(planes) == 1:
        return np.repeat(planes.swapaxes(0, 1), 3, axis=1)
    hues = _HUES[np.arange(len(planes)) % len(_HUES)]
    return np.einsum("czyx,ch->zhyx", planes, hues / np.maximum(hues.sum(axis=0), 1))


def picture_gains(image: PreparedImage) -> Array:
    """What each scaled channel is multiplied by. A tile takes the whole image's."""
    noise = image.whole.value(("noise", image.image.n_channels), lambda: image.noise.tolist())
    return 1 / np.maximum(_LEAST_RANGE * np.array(noise, np.float32), 1)

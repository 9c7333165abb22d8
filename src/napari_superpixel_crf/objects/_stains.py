"""Optical densities of haematoxylin, eosin and DAB, by Ruifrok and Johnston's colour deconvolution."""

import numpy as np

from ..image import Array, Image

STAINS = ("haematoxylin", "eosin", "dab")
_ABSORBANCES = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])  # of red, green and blue
_WHITES = (1, 255, 4095, 65535)
_DARKEST = 1 / 255  # of white; black has no finite density


def stains_of(image: Image) -> tuple[str, ...]:
    """None unless it is a colour picture: readers give these names only to RGB samples, never to three dyes."""
    return STAINS if image.channel_names == ("red", "green", "blue") and not any(image.units) else ()


def stain_densities(image: Image, where: tuple[Array, ...]) -> dict[str, Array]:
    """Each stain's density at these pixels."""
    if not stains_of(image):
        return {}
    absorbance = -np.log10(np.maximum(image.data[where].astype(np.float32) / _white(image.data), _DARKEST))
    with np.errstate(invalid="ignore"):
        densities = np.einsum("nc,cs->sn", absorbance, np.linalg.inv(_ABSORBANCES).astype(np.float32))
    return dict(zip(STAINS, np.maximum(densities, 0), strict=True))


def _white(data: Array) -> int:
    """Only 8 bits say what white is: cameras put 12 bits into 16, and floats run to 1 or to 255."""
    if data.dtype == np.uint8:
        return 255
    brightest = float(np.max(data, where=np.isfinite(data), initial=0))
    return next((white for white in _WHITES if brightest <= 1.5 * white), _WHITES[-1])

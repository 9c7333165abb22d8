"""sRGB to CIE Lab and Luv, for the D65 white and the 2° observer."""

from collections.abc import Callable

import numpy as np

from .._parallel import over_spans
from ..image import Array

_SPAN = 1 << 15
_XYZ_FROM_RGB = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]], np.float32
)
_WHITE = np.array([[0.95047], [1.0], [1.08883]], np.float32)


def rgb_to_lab(planes: Array) -> Array:
    """(3, Z, Y, X) float32 L, a and b of sRGB planes. Values beyond 0 to 1 are clipped."""
    return _convert(planes, _lab)


def rgb_to_luv(planes: Array) -> Array:
    """(3, Z, Y, X) float32 L, u and v of sRGB planes. Values beyond 0 to 1 are clipped."""
    return _convert(planes, _luv)


def _convert(planes: Array, from_xyz: Callable[[Array], tuple[Array, Array, Array]]) -> Array:
    source = np.asarray(planes, np.float32).reshape(len(planes), -1)
    target = np.empty(source.shape, np.float32)

    def convert(start: int, stop: int) -> None:
        rgb = source[:, start:stop].clip(0, 1)
        linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
        np.stack(from_xyz(np.einsum("ij,jn->in", _XYZ_FROM_RGB, linear)), out=target[:, start:stop])

    over_spans(convert, source.shape[1], _SPAN)
    return target.reshape(planes.shape)


def _compress(ratio: Array) -> Array:
    return np.where(ratio > 0.008856, np.cbrt(ratio), 7.787 * ratio + 16 / 116)


def _lab(xyz: Array) -> tuple[Array, Array, Array]:
    x, y, z = _compress(xyz / _WHITE)
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


def _luv(xyz: Array) -> tuple[Array, Array, Array]:
    lightness = 116 * _compress(xyz[1]) - 16
    u, v = 13 * lightness * (_chromaticity(xyz) - _chromaticity(_WHITE))
    return lightness, u, v


def _chromaticity(xyz: Array) -> Array:
    x, y, z = xyz
    return np.stack([4 * x, 9 * y]) / np.maximum(x + 15 * y + 3 * z, 1e-12)  # black has none, and its L is 0

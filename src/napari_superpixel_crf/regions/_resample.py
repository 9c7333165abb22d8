"""Images and labels on another grid of pixels over the same extent."""

import numpy as np
from scipy import sparse

from ..image import Array, Image


def resampled(image: Image, shape: tuple[int, ...]) -> Image:
    """With this spatial shape and the same type. Each new pixel is a mean of those under it, so nothing aliases."""
    if shape == image.shape:
        return image
    data = image.data
    for axis, length in enumerate(shape):
        if length != data.shape[axis]:
            lines = np.moveaxis(data, axis, 0)
            mixed = _weights(len(lines), length) @ lines.reshape(len(lines), -1)
            data = np.moveaxis(mixed.reshape(length, *lines.shape[1:]), 0, axis)
    return Image(
        np.ascontiguousarray(data if image.data.dtype.kind == "f" else np.rint(data), image.data.dtype),
        -1,
        (np.multiply(image.spacing, image.shape) / shape).tolist(),
        image.channel_units,
        channel_names=image.channel_names,
        spacing_unit=image.spacing_unit,
    )


def resampled_labels(labels: Array, shape: tuple[int, ...]) -> Array:
    """Each new pixel takes the value at its centre."""
    for axis, length in reversed(list(enumerate(shape))):
        if length != labels.shape[axis]:
            labels = labels.take(((np.arange(length) + 0.5) * (labels.shape[axis] / length)).astype(int), axis)
    return labels


def footprints(places: Array, step: float, length: int) -> tuple[Array, Array]:
    """For new pixels that lie `step` old ones apart: the (places, n) old pixels under each, and their weights.

    A new pixel is the mean over its own width, or over one old pixel, which interpolates linearly.
    """
    width = max(step, 1)
    starts = (places[:, np.newaxis] + 0.5) * step - width / 2
    indices = np.floor(starts) + np.arange(np.ceil(width) + (step % 1 > 0))
    overlaps = np.minimum(indices + 1, starts + width) - np.maximum(indices, starts)
    return indices.clip(0, length - 1).astype(np.int64), (overlaps.clip(0) / width).astype(np.float32)


def _weights(before: int, after: int) -> sparse.csr_array:
    """The `footprints` as an (after, before) matrix."""
    columns, overlaps = footprints(np.arange(after), before / after, before)
    rows, _ = kept = np.nonzero(overlaps > 1e-6)
    entries = overlaps[kept], (rows, columns[kept])
    return sparse.csr_array(entries, shape=(after, before))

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


def _weights(before: int, after: int) -> sparse.csr_array:
    """The (after, before) overlaps of each old pixel with a box on each new one, which is at least an old one wide."""
    width = max(before / after, 1)
    starts = ((np.arange(after) + 0.5) * before / after - width / 2)[:, np.newaxis]
    columns = np.floor(starts).astype(int) + np.arange(int(np.ceil(width)) + 1)
    overlaps = (np.minimum(columns + 1, starts + width) - np.maximum(columns, starts)).clip(0) / width
    rows, _ = kept = np.nonzero(overlaps > 1e-6)
    entries = overlaps[kept].astype(np.float32), (rows, columns[kept].clip(0, before - 1))
    return sparse.csr_array(entries, shape=(after, before))

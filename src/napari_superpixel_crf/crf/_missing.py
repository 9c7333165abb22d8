"""Pixels that hold no picture: areas of NaN, and the constant padding that registration and stitching leave."""

import numpy as np

from ..image import Array, Box, Image, as_volume
from ..regions._window import sample

_LEAST_SIDE = 3  # pixels; a smaller gap is filled from its neighbours, and may lie in an object
_LEAST_PICTURE = 0.2
_ONE_PIECE = 0.9
_RECTANGLE = 0.88  # of its bounding box; a disc fills 0.79
_APART = 4.0  # times the noise


def padding_value(image: Image) -> float | None:
    """The value that pads the picture, if one does.

    It lies on the frame, in every channel, and well beyond all other values. The rest is one noisy piece, which is a
    rectangle or reaches across the frame. So a background clipped at 0 is no padding, nor one cell's white ground.
    """
    if any(image.units) or min(image.shape[-2:]) <= 2 * _LEAST_SIDE:
        return None
    corners = image.data[..., [0, 0, -1, -1], [0, -1, 0, -1], :].reshape(-1, image.n_channels)
    plain = corners[(corners == corners[:, :1]).all(axis=1), 0]
    if not plain.size:
        return None
    values = sample(image)
    for value in {plain.min(), plain.max()} & {values.min(), values.max()}:
        rest = values[(values != value).any(axis=1)]
        if _LEAST_PICTURE * len(values) < len(rest) < len(values) and _is_padding(image, value, rest):
            return float(value)
    return None


def _is_padding(image: Image, value: float, rest: Array) -> bool:
    from scipy import ndimage

    middle = as_volume(image.data[..., 0]).shape[0] // 2
    step = 1 + max(image.shape[-2:]) // 512
    plane = as_volume(image.data[..., 0])[middle, ::step, ::step].astype(float)
    picture = plane != value
    bends = np.abs(np.diff(plane, 2))[picture[:, 2:] & picture[:, :-2] & picture[:, 1:-1]]
    noise = np.nanquantile(bends, 0.25) if np.isfinite(bends).any() else 0
    # Interpolation blends the seam, so a few values lie between.
    if not noise or np.quantile(np.abs(rest - value).max(axis=1), 0.02) < _APART * noise:
        return False
    pieces = np.bincount(ndimage.label(picture)[0].ravel())[1:]
    rows, columns = (np.flatnonzero(picture.any(axis=axis)) for axis in (1, 0))
    box = picture[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    spans_frame = np.equal(box.shape, picture.shape).any()
    return bool(pieces.max() > _ONE_PIECE * pieces.sum() and (spans_frame or box.mean() > _RECTANGLE))


def missing_pixels(image: Image, padding: float | None) -> Array | None:
    """The (z, y, x) mask of areas with no picture in any channel, or None if there is none."""
    if padding is None and image.data.dtype.kind != "f":
        return None
    missing = np.ones(image.shape, bool)
    for channel in np.moveaxis(image.data, -1, 0):
        missing &= ~np.isfinite(channel) if padding is None else ~np.isfinite(channel) | (channel == padding)
        if not missing.any():
            return None
    from scipy import ndimage

    missing = as_volume(missing)
    frame = np.ones_like(missing)
    frame[:, 1:-1, 1:-1] = False
    wide = ndimage.minimum_filter(missing, (1, _LEAST_SIDE, _LEAST_SIDE)) | (missing & frame)
    missing &= ndimage.maximum_filter(wide, (1, _LEAST_SIDE + 2, _LEAST_SIDE + 2))
    return missing if missing.any() else None


def filled(image: Image, missing: Array) -> Image:
    """With the picture mirrored into the missing areas, so that its statistics and its filters do not feel them."""
    from scipy import ndimage

    if missing.all():
        return image
    data = image.data.reshape(*missing.shape, -1).copy()
    missing = missing.copy()
    while missing.any():
        places = np.array(np.nonzero(missing))
        nearest = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)[:, missing]
        mirrored = 2 * nearest - places
        inside = ((mirrored >= 0) & (mirrored < np.array(missing.shape)[:, np.newaxis])).all(axis=0)
        inside[inside] = ~missing[tuple(mirrored[:, inside])]
        is_last = 8 * np.count_nonzero(inside) < len(inside)  # the picture is too small to be worth mirroring again
        sources = np.where(inside, mirrored, nearest)
        done = inside | is_last
        data[tuple(places[:, done])] = data[tuple(sources[:, done])]
        missing[tuple(places[:, done])] = False
    return Image(data.reshape(image.data.shape), -1)


def covered_part(image: Image, labels: Array) -> tuple[Box, Array]:
    """What to train on: a box of the image, and its labels without those that the PET does not reach.

    A full mask is cut to the PET's extent, so that it still is one. For strokes the box is (), the whole image.
    """
    if labels.shape != image.shape or (gaps := image.not_covered) is None:
        return (), labels
    from scipy import ndimage

    boxes = ndimage.find_objects((~gaps).view(np.uint8)) if labels.all() else []
    box = boxes[0] if boxes else ()
    return box, labels[box] * ~gaps[box]

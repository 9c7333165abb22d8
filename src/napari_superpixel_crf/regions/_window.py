"""From pixels of any type and range to float32 planes."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from .._parallel import over_spans, thread_map
from ..image import Array, Box, Image, as_volume
from ._planes import LazyPlanes, Planes, pixels_at

SAMPLE_SIZE = 32_768
_TAIL = 0.1  # per cent at each end, so that hot and dead pixels do not set the range
_FARTHEST = 1e4  # in ranges; keeps squares of outliers finite in float32


def sample(image: Image) -> Array:
    """A deterministic (n, channels) sample of the pixels. Values that are not finite become their channel's median."""
    return np.array([_sample_channel(image, channel) for channel in range(image.n_channels)]).T


def _sample_channel(image: Image, channel: int) -> Array:
    values = image.data[..., channel][_sample_places(image.shape)].astype(np.float64)
    finite = np.isfinite(values)
    if not finite.all():
        values[~finite] = np.median(values[finite]) if finite.any() else 0
    return values


@lru_cache(8)
def _sample_places(shape: tuple[int, ...]) -> tuple[Array, ...]:
    size = int(np.prod(shape))
    where = np.arange(size) if size <= SAMPLE_SIZE else np.sort(np.random.default_rng(0).integers(0, size, SAMPLE_SIZE))
    return np.unravel_index(where, shape)


def robust_range(image: Image) -> tuple[Array, Array]:
    """The low and high end of each channel, without outliers. High is always above low."""
    return _range(lambda own: _sample_channel(image, own), lambda own: image.data[..., own], image.n_channels)


def range_of_planes(planes: Planes) -> tuple[Array, Array]:
    """The `robust_range` of finite planes."""
    shape = planes.shape[1:]
    values = pixels_at(planes, np.ravel_multi_index(_sample_places(shape), shape)).astype(np.float64)
    return _range(lambda own: values[own], lambda own: planes[own], len(planes))


def _range(sampled: Callable[[int], Array], whole: Callable[[int], Array], n_channels: int) -> tuple[Array, Array]:
    def tails(channel: int) -> Array:
        # Sorting has vector code, and selecting two ranks from unsorted values has none.
        ranked = np.sort(sampled(channel))
        below, share = np.divmod(np.array([_TAIL, 100 - _TAIL]) / 100 * (len(ranked) - 1), 1)
        lower, upper = (ranked.take(below.astype(int) + step, mode="clip") for step in (0, 1))
        return lower + share * (upper - lower)

    low, high = np.transpose(thread_map(tails, range(n_channels)))
    for channel in np.flatnonzero(high <= low).tolist():  # a few small objects on a background of one value
        pixels = whole(channel)
        finite = pixels[np.isfinite(pixels)]
        if finite.size:
            low[channel] = finite.min()
            high[channel] = finite.max()
    return low, np.where(high > low, high, low + np.maximum(np.abs(low), 1))


def scaled_planes(image: Image, low: Array, high: Array) -> Array:
    """(channel, z, y, x) planes in which `low` is 0 and `high` is 1. Gaps take the nearest finite value's place.

    A PET is mirrored into what it does not reach: beside an empty area, normal tissue would stand out.
    """
    planes = np.empty((image.n_channels, *as_volume(image.data[..., 0]).shape), np.float32)
    exact = np.result_type(image.data.dtype, np.float32)  # wide types would lose a small range on a large offset
    for channel, plane in enumerate(planes):
        source = image.data[..., channel]
        target = plane.reshape(image.shape)
        _scale(source, target, exact.type(low[channel]), exact.type(high[channel] - low[channel]))
        if channel == image.pet_channel:
            _mirror_outwards(plane)
        if source.dtype.kind == "f":
            _fill_gaps(plane)
    return planes


def lazily_scaled(scan: Image, low: Array, high: Array) -> LazyPlanes:
    """The `scaled_planes` of a volume whose only gaps are in its PET."""
    exact = np.result_type(scan.data.dtype, np.float32)
    everything = tuple(slice(0, length) for length in scan.shape)
    reached, has_holes = _reach(scan.not_covered, everything)

    def read(channel: int, box: Box) -> Array:
        is_pet = channel == scan.pet_channel
        spans = zip(reached if is_pet else everything, scan.shape, box, strict=True)
        sources = [_mirrored(span, length)[part] for span, length, part in spans]
        seen = [slice(int(places.min()), int(places.max()) + 1) for places in sources]
        if is_pet and has_holes:
            seen[1:] = reached[1:]
        source = scan.data[..., channel][tuple(seen)]
        values = np.empty(source.shape, np.float32)
        _scale(source, values, exact.type(low[channel]), exact.type(high[channel] - low[channel]))
        for part in values:
            _fill_gaps(part)
        for axis, places in enumerate(sources):
            if seen[axis] != box[axis]:
                values = values.take(places - seen[axis].start, axis)
        return values

    return LazyPlanes((scan.n_channels, *scan.shape), read)


def _reach(gaps: Array | None, everything: Box) -> tuple[Box, bool]:
    """The box around all that is no gap, and whether there are gaps in it."""
    if gaps is None or gaps.all():
        return everything, False
    ends = [np.flatnonzero(~gaps.all(axis=others))[[0, -1]].tolist() for others in ((1, 2), (0, 2), (0, 1))]
    box = tuple(slice(first, last + 1) for first, last in ends)
    return box, bool(gaps[box].any())


def _mirrored(span: slice, length: int) -> Array:
    """For each place along an axis, the one in `span` that it mirrors."""
    return np.pad(np.arange(span.start, span.stop), (span.start, length - span.stop), "symmetric")


def _scale(source: Array, target: Array, offset: np.generic, span: np.generic) -> None:
    def rows(start: int, stop: int) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            values = source[start:stop].astype(offset.dtype, order="C")  # numpy casts slowly within other operations
            values -= offset
            np.divide(values, span, out=target[start:stop], casting="same_kind")

    over_spans(rows, len(source), (1 << 17) * len(source) // source.size)


def _mirror_outwards(plane: Array) -> None:
    """From the box that holds all finite values. It works in slices, so that a scan is not copied."""
    if not np.isnan(plane.min()):
        return
    from scipy import ndimage

    for box in ndimage.find_objects(np.isfinite(plane).view(np.uint8)):
        for part in plane[box]:
            _fill_gaps(part)
        for axis, span in enumerate(box):
            slices = np.moveaxis(plane, axis, 0)
            sources = _mirrored(span, len(slices))
            for place in np.flatnonzero(sources != np.arange(len(slices))):
                slices[place] = slices[sources[place]]


def _fill_gaps(plane: Array) -> None:
    if plane.min() >= -_FARTHEST and plane.max() <= _FARTHEST:
        return
    gaps = ~np.isfinite(plane)
    if gaps.all():
        plane[:] = 0
    elif gaps.any():
        from scipy import ndimage

        nearest = ndimage.distance_transform_edt(gaps, return_distances=False, return_indices=True)
        plane[gaps] = plane[tuple(nearest[:, gaps])]
    np.clip(plane, -_FARTHEST, _FARTHEST, out=plane)

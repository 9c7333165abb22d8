"""The Euclidean distance from each object pixel to the background. The edge of the image is not background."""

import numpy as np

from ..image import Array
from ..threads import kernel, over_spans, ready

_FAR = 1e6
_PIXELS_PER_TASK = 1 << 17


def depth_map(mask: Array, voxel: tuple[float, float, float]) -> Array:
    """The distance transform of a (z, y, x) mask, as float32. Its time does not grow with the objects' width."""
    first, *others = [axis for axis in range(3) if mask.shape[axis] > 1] or [0]
    lines = ready(mask, bool).reshape(mask.shape[first], -1)
    squares = np.empty(mask.shape, np.float32)

    def columns(start: int, stop: int) -> None:
        _sweep(lines, np.float32(voxel[first]), squares.reshape(lines.shape), start, np.empty(stop - start, np.float32))

    over_spans(columns, lines.shape[1], max(_PIXELS_PER_TASK // len(lines), 512))
    for axis in others:
        _along(squares, axis, voxel[axis])
    flat = squares.ravel()
    over_spans(lambda start, stop: np.sqrt(flat[start:stop], out=flat[start:stop]), flat.size, 4 * _PIXELS_PER_TASK)
    return squares


@kernel
def _sweep(mask: Array, step: np.float32, squares: Array, start: int, steps: Array) -> None:
    """The squared distance along the first axis, by counting the steps from the background, down and then up."""
    for way in range(2):
        for i in range(len(steps)):
            steps[i] = _FAR
        for index in range(len(mask)):
            line = np.uint64(len(mask) - 1 - index if way else index)
            for i in range(len(steps)):
                at = np.uint64(start + i)
                steps[i] = steps[i] + np.float32(1) if mask[line, at] else np.float32(0)
                square = steps[i] * steps[i] * step * step
                squares[line, at] = squares[line, at] if way and squares[line, at] < square else square


def _along(squares: Array, axis: int, step: float) -> None:
    length, inner = squares.shape[axis], int(np.prod(squares.shape[axis + 1 :]))

    def lines(start: int, stop: int) -> None:
        scratch = np.empty((3, length + 2))
        _lower_envelope(squares.ravel(), length, inner, float(step) ** 2, start, stop, scratch)

    over_spans(lines, squares.size // length, _PIXELS_PER_TASK // length)


@kernel
def _lower_envelope(
    values: Array, length: int, inner: int, weight: float, start: int, stop: int, scratch: Array
) -> None:
    """Felzenszwalb and Huttenlocher's minimum over parabolas, for each run of object pixels in these lines."""
    places, heights, bounds = scratch[0], scratch[1], scratch[2]
    for line in range(start, stop):
        origin = line // inner * length * inner + line % inner
        at = 0
        while at < length:
            if values[np.uint64(origin + at * inner)] == 0:
                at += 1
                continue
            first, count = at, 0
            at = max(at - 1, 0)  # the background pixels at both ends take part
            while at < length:
                value = values[np.uint64(origin + at * inner)]
                height, crossing = value / weight + at * at, -1e30
                while count:
                    crossing = (height - heights[count - 1]) / (2 * (at - places[count - 1]))
                    if crossing > bounds[count - 1]:
                        break
                    count -= 1
                places[count], heights[count], bounds[count] = at, height, crossing if count else -1e30
                count += 1
                if value == 0 and at > first:
                    break
                at += 1
            piece = 0
            for here in range(first, at):
                while piece + 1 < count and bounds[piece + 1] < here:
                    piece += 1
                values[np.uint64(origin + here * inner)] = weight * (heights[piece] + here * (here - 2 * places[piece]))


def apart(numbers: Array) -> Array:
    """The mask of (z, y, x) numbered objects, without the pixels where two of them meet."""
    inside = numbers > 0
    for axis in range(3):
        ids, kept = numbers.swapaxes(0, axis), inside.swapaxes(0, axis)
        meets = (ids[1:] != ids[:-1]) & (ids[1:] > 0) & (ids[:-1] > 0)
        kept[1:] &= ~meets
        kept[:-1] &= ~meets
    return inside

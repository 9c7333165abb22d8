"""The Euclidean distance from each object pixel to the background. The edge of the image is not background."""

import numpy as np

from ..image import Array
from ..threads import kernel, over_spans

_FAR = 1e12


def depth_map(mask: Array, voxel: tuple[float, float, float]) -> Array:
    """The distance transform of a (z, y, x) mask, as float32. Its time grows with the objects' area alone."""
    squares = np.multiply(mask, np.float32(_FAR), order="C")
    for axis in (2, 1, 0):
        if mask.shape[axis] > 1:
            _along(squares, axis, voxel[axis])
    return np.sqrt(squares, out=squares)


def _along(squares: Array, axis: int, step: float) -> None:
    length, inner = squares.shape[axis], int(np.prod(squares.shape[axis + 1 :]))

    def lines(start: int, stop: int) -> None:
        scratch = np.empty((3, length + 2))
        _lower_envelope(squares.ravel(), length, inner, float(step) ** 2, start, stop, scratch)

    over_spans(lines, squares.size // length, (1 << 17) // length)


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

"""Turn clusters of pixels, which may be scattered, into connected regions."""

import numpy as np

from ..image import Array
from ..threads import kernel
from .graph import look_up


def connect(clusters: Array, planes: Array, colours: Array, min_area: int, across_slices: bool) -> Array:
    """Number the face-connected regions from 0, in reading order.

    The largest piece of each cluster is a region, and so is every piece of at least `min_area` pixels.
    Each other pixel joins the adjacent region whose cluster is nearest to it in colour.

    Parameters
    ----------
    clusters
        (Z, Y, X) int32 cluster numbers.
    planes
        (C, Z, Y, X) float32 pixel colours.
    colours
        (C, K) float32 colours, indexed by cluster number.
    across_slices
        False if each cluster lies in one slice, and each region must too.
    """
    depth, height, width = clusters.shape
    size, flat = clusters.size, clusters.ravel()
    runs, starts, pieces = np.empty(size, np.int32), np.empty(size + 1, np.int32), np.empty(size + 1, np.int32)
    n_runs = _join_runs(flat, height, width, across_slices, runs, starts, pieces, np.empty(width + 1, np.int32))

    areas, owners, numbers = (np.zeros(n_runs, np.int32) for _ in range(3))
    largest, strays = np.zeros(colours.shape[1], np.int32), np.empty(size, np.int32)
    n_strays = _number_pieces(flat, starts, pieces, min_area, areas, largest, numbers, owners, strays)

    regions = look_up(numbers, runs)
    reach = depth if across_slices else 1
    choices = np.empty(n_strays, np.int32)
    _adopt(regions, planes.reshape(len(planes), -1), colours, owners, strays, choices, reach, height, width)
    return regions.reshape(clusters.shape)


@kernel
def _join_runs(
    clusters: Array,
    height: int,
    width: int,
    across_slices: bool,
    runs: Array,
    starts: Array,
    parents: Array,
    contacts: Array,
) -> int:
    """Cut rows into runs of one cluster, and join those that touch. A run's parent never comes after it."""
    count = 0
    for line in range(len(clusters) // width):
        origin, first = line * width, count
        previous = -1
        for x in range(width):  # branch-free: run ends cannot be predicted
            pixel = np.uint64(origin + x)
            starts[np.uint64(count)] = pixel
            count += clusters[pixel] != previous
            previous = clusters[pixel]
            runs[pixel] = count - 1
        for run in range(first, count):
            parents[run] = run
        for axis in range(2):
            if (axis == 0 and line % height == 0) or (axis == 1 and (line < height or not across_slices)):
                continue
            back = width if axis == 0 else width * height
            found, previous = 0, -1
            for x in range(width):
                here, there = clusters[np.uint64(origin + x)], clusters[np.uint64(origin + x - back)]
                shared = here if here == there else -1
                contacts[np.uint64(found)] = origin + x
                found += (shared != previous) & (shared >= 0)
                previous = shared
            for contact in range(found):
                a = parents[np.uint64(runs[np.uint64(contacts[contact])])]
                b = parents[np.uint64(runs[np.uint64(contacts[contact] - back)])]
                while parents[np.uint64(a)] != a:
                    parents[a] = parents[parents[a]]
                    a = parents[a]
                while parents[np.uint64(b)] != b:
                    parents[b] = parents[parents[b]]
                    b = parents[b]
                parents[np.uint64(a if a > b else b)] = b if a > b else a
    starts[count] = len(clusters)
    return count


@kernel
def _number_pieces(
    clusters: Array,
    starts: Array,
    pieces: Array,
    min_area: int,
    areas: Array,
    largest: Array,
    numbers: Array,
    owners: Array,
    strays: Array,
) -> int:
    """Give each run its region's number or -1, and each region its cluster. List and count the pixels left over."""
    for run in range(len(numbers)):
        piece = pieces[np.uint64(pieces[run])]
        pieces[run] = piece
        areas[np.uint64(piece)] += starts[run + 1] - starts[run]
    for run in range(len(numbers)):
        cluster = np.uint64(clusters[np.uint64(starts[run])])
        largest[cluster] = areas[run] if areas[run] > largest[cluster] else largest[cluster]
    n_regions = n_strays = 0
    for run in range(len(numbers)):
        if pieces[run] == run:
            owner = clusters[starts[run]]
            numbers[run] = -1
            if areas[run] >= min_area or areas[run] == largest[owner]:
                largest[owner] = 0  # of equally large pieces, only the first
                numbers[run], owners[n_regions] = n_regions, owner
                n_regions += 1
        numbers[run] = numbers[np.uint64(pieces[run])]
        if numbers[run] < 0:
            for pixel in range(starts[run], starts[run + 1]):
                strays[n_strays] = pixel
                n_strays += 1
    return n_strays


@kernel
def _adopt(
    regions: Array,
    planes: Array,
    colours: Array,
    owners: Array,
    strays: Array,
    choices: Array,
    depth: int,
    height: int,
    width: int,
) -> None:
    """Grow the regions into the stray pixels, one layer at a time."""
    left = len(choices)
    while left:
        for index in range(left):
            pixel = strays[index]
            line = np.uint32(np.uint32(pixel) // np.uint32(width))
            z = np.uint32(line // np.uint32(height))
            x, y = pixel - np.int64(line) * width, np.int64(line) - np.int64(z) * height
            choice, nearest = -1, np.float32(np.inf)
            for side in range(6 if depth > 1 else 4):
                if side < 2:
                    place, extent, stride = x, width, 1
                elif side < 4:
                    place, extent, stride = y, height, width
                else:
                    place, extent, stride = np.int64(z), depth, width * height
                way = 2 * (side & 1) - 1
                region = regions[np.uint64(pixel + way * stride)] if 0 <= place + way < extent else -1
                if region >= 0:
                    distance = np.float32(0)
                    for channel in range(len(planes)):
                        gap = planes[channel, np.uint64(pixel)] - colours[channel, np.uint64(owners[region])]
                        distance += gap * gap
                    if (distance < nearest) | (choice < 0):
                        choice, nearest = region, distance
            choices[index] = choice
        waiting = 0
        for index in range(left):
            regions[np.uint64(strays[index])] = choices[index]
            strays[waiting] = strays[index]
            waiting += choices[index] < 0
        left = waiting

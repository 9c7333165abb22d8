"""Turn clusters of pixels, which may be scattered, into connected regions."""

import numpy as np

from .._parallel import kernel, over_spans, parts, thread_map
from ..image import Array
from ._graph import look_up
from ._planes import Planes, pixels_at

_BAND_PIXELS = 1 << 17
_STRAYS_PER_TASK = 1 << 13


def connect(clusters: Array, planes: Planes, colours: Array, min_area: int, across_slices: bool) -> Array:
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
    flat = clusters.ravel()
    runs, starts, pieces = _pieces(flat.reshape(-1, width), height, across_slices and depth > 1)
    numbers = np.zeros(len(pieces), np.int32)
    largest = np.zeros(colours.shape[1], np.int32)
    strays = np.empty_like(flat)
    owners = np.empty_like(pieces)
    n_strays = _number_pieces(flat, starts, pieces, min_area, largest, numbers, owners, strays)
    regions = look_up(numbers, runs.ravel(), out=runs.ravel())
    del starts, pieces, numbers
    extent = depth if across_slices else 1, height, width

    def nearest(strays: Array, pixels: Array) -> Array:
        choices = np.empty_like(strays)
        over_spans(
            lambda a, b: _choose(regions, pixels[a:b], colours, owners, strays[a:b], choices[a:b], *extent),
            len(strays),
            _STRAYS_PER_TASK,
        )
        return choices

    strays = strays[:n_strays]
    pixels = np.ascontiguousarray(pixels_at(planes, strays).T)
    while strays.size:  # the regions grow into the strays, one layer at a time
        regions[strays] = choices = nearest(strays, pixels)
        left = np.flatnonzero(choices < 0)
        strays, pixels = strays[left], pixels.take(left, axis=0)
    return regions.reshape(clusters.shape)


def _pieces(lines: Array, height: int, across_slices: bool) -> tuple[Array, Array, Array]:
    """Cut lines into runs of one cluster, and join those that touch: within each band, and then across the seams.

    Returns each pixel's run, the flat start of each run and the end of the last, and each run's parent.
    """
    width = lines.shape[1]
    reach = height if across_slices else 1
    bands = parts(len(lines), max(_BAND_PIXELS // width, 8 * reach))
    counts = thread_map(lambda band: _count_runs(lines[slice(*band)]), bands)
    firsts = np.cumsum([0, *counts]).tolist()
    runs = np.empty_like(lines)
    starts = np.empty(firsts[-1] + 1, np.int32)
    parents = np.arange(firsts[-1], dtype=np.int32)

    def join(start: int, stop: int, floor: int, first_run: int) -> None:
        contacts = np.empty(width + 1, np.int32)
        _join_runs(lines, height, across_slices, runs, starts, parents, contacts, start, stop, floor, first_run)

    thread_map(lambda index: join(*bands[index], bands[index][0], firsts[index]), range(len(bands)))
    for start, stop in bands[1:]:
        join(start, min(start + reach, stop), 0, -1)
    starts[firsts] = [start * width for start, _ in bands] + [lines.size]  # a band may scribble on the next one's first
    return runs, starts, parents


def _count_runs(lines: Array) -> int:
    return len(lines) + int(np.count_nonzero(lines[:, 1:] != lines[:, :-1]))


@kernel
def _join_runs(
    lines: Array,
    height: int,
    across_slices: bool,
    runs: Array,
    starts: Array,
    parents: Array,
    contacts: Array,
    start: int,
    stop: int,
    floor: int,
    count: int,
) -> None:
    """Number the runs from `count`, unless it is negative. Join them to those of earlier lines from `floor` on.

    A run's parent never comes after it.
    """
    width = lines.shape[1]
    for index in range(start, stop):
        line = np.uint64(index)
        previous = -1
        for x in range(width if count >= 0 else 0):  # branch-free: run ends cannot be predicted
            starts[np.uint64(count)] = index * width + x
            count += lines[line, x] != previous
            previous = lines[line, x]
            runs[line, x] = count - 1
        for axis in range(2 if across_slices else 1):
            back = height if axis else 1
            if index - back < floor or (axis == 0 and index % height == 0):
                continue
            other = np.uint64(index - back)
            found = 0
            previous = -1
            for x in range(width):
                shared = lines[line, x] if lines[line, x] == lines[other, x] else -1
                contacts[np.uint64(found)] = x
                found += (shared != previous) & (shared >= 0)
                previous = shared
            for contact in range(found):
                a = parents[np.uint64(runs[line, np.uint64(contacts[contact])])]
                b = parents[np.uint64(runs[other, np.uint64(contacts[contact])])]
                while parents[np.uint64(a)] != a:
                    parents[a] = parents[parents[a]]
                    a = parents[a]
                while parents[np.uint64(b)] != b:
                    parents[b] = parents[parents[b]]
                    b = parents[b]
                parents[np.uint64(a if a > b else b)] = b if a > b else a


@kernel
def _number_pieces(
    clusters: Array,
    starts: Array,
    pieces: Array,
    min_area: int,
    largest: Array,
    numbers: Array,
    owners: Array,
    strays: Array,
) -> int:
    """Give each run its region's number or -1, and each region its cluster. List and count the pixels left over."""
    areas = numbers  # until a run is numbered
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
            area, numbers[run] = numbers[run], -1
            if area >= min_area or area == largest[owner]:
                largest[owner] = 0  # of equally large pieces, only the first
                numbers[run] = n_regions
                owners[n_regions] = owner
                n_regions += 1
        numbers[run] = numbers[np.uint64(pieces[run])]
        if numbers[run] < 0:
            for pixel in range(starts[run], starts[run + 1]):
                strays[n_strays] = pixel
                n_strays += 1
    return n_strays


@kernel
def _choose(
    regions: Array,
    pixels: Array,
    colours: Array,
    owners: Array,
    strays: Array,
    choices: Array,
    depth: int,
    height: int,
    width: int,
) -> None:
    """For each stray, whose colour is a row of `pixels`, the adjacent region of the nearest colour, or -1."""
    for index in range(len(strays)):
        pixel = strays[index]
        line = np.uint32(np.uint32(pixel) // np.uint32(width))
        z = np.uint32(line // np.uint32(height))
        x = pixel - np.int64(line) * width
        y = np.int64(line) - np.int64(z) * height
        choice = -1
        nearest = np.float32(np.inf)
        for side in range(6 if depth > 1 else 4):
            if side < 2:
                place = x
                extent = width
                stride = 1
            elif side < 4:
                place = y
                extent = height
                stride = width
            else:
                place = np.int64(z)
                extent = depth
                stride = width * height
            way = 2 * (side & 1) - 1
            region = regions[np.uint64(pixel + way * stride)] if 0 <= place + way < extent else -1
            if region >= 0:
                distance = np.float32(0)
                for channel in range(len(colours)):
                    gap = pixels[index, channel] - colours[channel, np.uint64(owners[region])]
                    distance += gap * gap
                if (distance < nearest) | (choice < 0):
                    choice = region
                    nearest = distance
        choices[index] = choice

"""Find more like this: the places of an image or a slide whose texture is that of one region."""

import itertools
import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._parallel import N_THREADS, serial_blas, thread_map
from .._progress import Progress, silent
from ..errors import InputError
from ..image import Array, Box, Image, as_image
from ..regions._resample import resampled_labels
from ._encoding import MIN_SIDE, Encoder
from ._reduced import Reduced, Slide
from ._tissue.view import View
from ._windows import CELLS, cell_pairs, over_windows, root_shares

# In the pixels at which the work is done.
_TYPICAL_SIDE = 128  # a larger region is halved until it fits
_LONGEST_SIDE = 512
_TILE_SIDE = 768
_PATCH_SIDE = 96

_MOST_CELLS = 64  # along a tile's side
_PATCHES_PER_AXIS = 8
_MOST_PATCHES = 32
_BUSY_PERCENTILE = 90
_GLASS = 0.15  # of the contrast of the region's busy parts


@dataclass(frozen=True, eq=False)
class Match:
    """A window that is like the region.

    Attributes
    ----------
    box
        Its rows and columns, as slices of the image at full resolution.
    similarity
        From 0 to 1.
    picture
        Its pixels, at the resolution of the search.
    """

    box: Box
    similarity: float
    picture: Image


@dataclass(frozen=True, eq=False)
class Similarity:
    """What a search of one image found.

    Attributes
    ----------
    map
        float32 from 0 to 1: the similarity of the window around each cell of a grid. It is 0 on glass.
    step
        The height and width of a cell, in pixels at full resolution. The grid starts at the image's corner.
    matches
        The best windows that do not overlap, best first.
    """

    map: Array
    step: tuple[float, float]
    matches: list[Match]


class RegionSearch:
    """A region of a 2D image or slide, to be looked for there and in other images.

    Windows of the region's size are compared with it by the Bhattacharyya coefficient of their co-occurrence matrices.
    The superpixel classes are those of `TextureClassifier`, in colour, from a sample of the image.

    Parameters
    ----------
    image
        An `Image`, a `LazyImage` or a 2D array. A slide is read in tiles, from the level that suits the region's size.
    box
        The region's rows and columns at full resolution, such as ``numpy.s_[100:300, 50:250]``.
    mask
        Positive in the part of the box that counts. It is stretched over the box, so it may be coarser.

    Attributes
    ----------
    box
        The part of the given box that lies in the image.
    factor
        The search works on pixels that are this many times as wide as the image's.
    picture
        The box's pixels, at that resolution.

    Raises
    ------
    InputError
        If the image is a volume, or the region is empty, too thin or under 16 pixels a side.
    """

    @serial_blas()
    def __init__(self, image: Image | Slide | ArrayLike, box: Box, mask: ArrayLike | None = None) -> None:
        source = _flat(image)
        self.box = _checked_box(box, Reduced(source, 1).shape)
        self._sides = np.array([span.stop - span.start for span in self.box])
        excess = max(math.sqrt(self._sides.prod()) / _TYPICAL_SIDE, self._sides.max() / _LONGEST_SIDE, 1)
        self.factor = 2 ** math.ceil(math.log2(excess))
        self._own = Reduced(source, self.factor)
        self._cell = np.maximum(np.rint(self._sides / self.factor / CELLS), MIN_SIDE // 4).astype(int)
        region = self._own.scaled(self.box)
        self.picture = self._own.read(region)
        inside = _checked_mask(mask, self.picture.shape)
        middle = tuple((span.start + span.stop) / 2 for span in region)
        sample = _sample(self._own, self._own.read(self._own.around(middle, _PATCH_SIDE)))
        self._encoder = Encoder.fit([sample], np.zeros(1, int), silent)
        self._levels = self._encoder.projection.window_for(self._encoder.conform(sample))
        self._wanted = self._describe(region, inside)
        contrast = self._contrast(self.picture, self._levels)[inside]
        self._glass = _GLASS * np.percentile(contrast, _BUSY_PERCENTILE)
        self._tissue = np.mean(contrast >= self._glass)

    def search(self, count: int = 12, progress: Progress = silent) -> Similarity:
        """Search the region's own image.

        Parameters
        ----------
        count
            The most matches to return. None overlaps the region's box.
        progress
            Called with the share that is done, from 0 to 1, and the step's name. It cancels by raising `Cancelled`.

        Returns
        -------
        similarity : Similarity
            The map and the matches.

        Raises
        ------
        InputError
            If `count` is below 1.
        """
        return self._search(self._own, self._levels, count, progress, taken=[self.box])

    def search_in(
        self,
        image: Image | Slide | ArrayLike,
        count: int = 12,
        progress: Progress = silent,
        mask: ArrayLike | None = None,
    ) -> Similarity:
        """Search another image. If both know their pixel size, the windows have the region's size in µm.

        Parameters
        ----------
        image
            An `Image`, a `LazyImage` or a 2D array, with the channels of the region's image. One that is smaller than
            the region is one window.
        count
            The most matches to return.
        progress
            Called with the share that is done, from 0 to 1, and the step's name. It cancels by raising `Cancelled`.
        mask
            Positive where the centre of a match may lie. It is stretched over the image, so it may be coarser.

        Returns
        -------
        similarity : Similarity
            The map and the matches.

        Raises
        ------
        InputError
            If `count` is below 1, the mask is empty, or the image has other axes, channels or units.
        """
        source = _flat(image)
        ours, theirs = self._own.header.spacing_mm, Reduced(source, 1).header.spacing_mm
        other = Reduced(source, self.factor * (ours[-1] / theirs[-1] if ours and theirs else 1))
        levels = self._encoder.projection.window_for(self._encoder.conform(_sample(other)))
        return self._search(other, levels, count, progress, mask=mask)

    @serial_blas()
    def _search(
        self,
        image: Reduced,
        levels: tuple[Array, Array],
        count: int,
        progress: Progress,
        taken: Sequence[Box] = (),
        mask: ArrayLike | None = None,
    ) -> Similarity:
        if count < 1:
            raise InputError(f"The number of matches is {count}; ask for 1 or more.")
        scores = np.zeros(-(-np.array(image.shape) // self._cell), np.float32)
        allowed = _checked_mask(mask, scores.shape)
        sides = np.clip(_TILE_SIDE // self._cell, CELLS, _MOST_CELLS)
        spans = (
            [range(n)[at : at + side] for at in range(0, n, side)] for n, side in zip(scores.shape, sides, strict=True)
        )
        tiles = list(itertools.product(*spans))
        for start in range(0, len(tiles), N_THREADS):
            progress(start / len(tiles), "Comparing windows")
            batch = tiles[start : start + N_THREADS]
            for tile, found in zip(
                batch, thread_map(lambda own: self._compare(image, levels, own), batch), strict=True
            ):
                scores[np.ix_(*tile)] = found
        step = self._cell * image.zoom
        window = np.rint(self._sides / self._own.zoom * image.zoom).astype(int)
        best = _best_windows(scores * allowed, step, window, image.header.shape, count, taken)
        matches = [Match(box, score, image.read(image.scaled(box))) for box, score in best]
        progress(1, "Comparing windows")
        return Similarity(scores, (float(step[0]), float(step[1])), matches)

    def _compare(self, image: Reduced, levels: tuple[Array, Array], cells: tuple[range, ...]) -> Array:
        """The similarity of the windows around these cells."""
        first = np.maximum([span.start - CELLS // 2 for span in cells], 0)
        last = np.array([span.stop + CELLS // 2 for span in cells])
        core = tuple(slice(span.start - low, span.stop - low) for span, low in zip(cells, first, strict=True))
        tile = _padded(image.read(tuple(map(slice, first * self._cell, last * self._cell))), MIN_SIDE)
        grid = tuple(-(-np.array(tile.shape) // self._cell))
        rows, columns = (np.arange(0, length, side) for length, side in zip(tile.shape, self._cell, strict=True))
        tissue, area = (
            over_windows(np.add.reduceat(np.add.reduceat(pixels, rows, 0, np.float32), columns, 1))[core]
            for pixels in (self._contrast(tile, levels) >= self._glass, np.ones(tile.shape, bool))
        )
        has_tissue = tissue > self._tissue / 2 * area
        if not has_tissue.any():
            return np.zeros(has_tissue.shape, np.float32)
        rows, columns = np.indices(tile.shape, sparse=True)
        numbers = rows // self._cell[0] * grid[1] + columns // self._cell[1]
        counts = self._count_pairs(tile, levels, numbers, math.prod(grid))
        windows = (root_shares(over_windows(own.reshape(*grid, -1))[core]) for own in counts)
        agreements = [own @ wanted for own, wanted in zip(windows, self._wanted, strict=True)]
        return np.asarray(np.mean(agreements, axis=0).clip(0, 1) * has_tissue)

    def _describe(self, region: Box, inside: Array) -> list[Array]:
        """With a margin, so that the filters see what they see in a tile."""
        wider = tuple(slice(max(span.start - MIN_SIDE, 0), span.stop + MIN_SIDE) for span in region)
        tile = _padded(self._own.read(wider), MIN_SIDE)
        top, left = (span.start - wide.start for span, wide in zip(region, wider, strict=True))
        numbers = np.zeros(tile.shape, int)
        numbers[top : top + inside.shape[0], left : left + inside.shape[1]] = inside
        counts = [own[1] for own in self._count_pairs(tile, self._levels, numbers, 2)]
        if not all(own.any() for own in counts):
            raise InputError("The region is too thin to hold superpixels; draw a wider one.")
        return list(map(root_shares, counts))

    def _contrast(self, tile: Image, levels: tuple[Array, Array]) -> Array:
        """Around each pixel. Glass has next to none, whatever its colour."""
        low, high = (tuple(own.tolist()) for own in levels)
        regions = View(self._encoder.conform(_padded(tile, MIN_SIDE)), (low, high)).regions()
        return np.asarray(regions.painted(regions.contrast)[0, : tile.shape[0], : tile.shape[1]])

    def _count_pairs(self, tile: Image, levels: tuple[Array, Array], numbers: Array, n_cells: int) -> list[Array]:
        """For each size of superpixel, the pairs in each numbered cell. A superpixel lies where its centroid does."""
        sizes = self._encoder.projection.extract_features(self._encoder.conform(tile), levels)
        cells = [numbers[tuple(np.rint(size.graph.centroids[:, -2:]).astype(int).T)] for size in sizes]
        return [cell_pairs(*own, n_cells) for own in zip(self._encoder.assign(sizes), cells, strict=True)]


def _flat(image: Image | Slide | ArrayLike) -> Image | Slide:
    source = image if isinstance(image, Slide) else as_image(image)
    if (source if isinstance(source, Image) else source.header).ndim != 2:
        raise InputError("Regions are searched in 2D images, and this is a volume; give one of its slices.")
    return source


def _checked_box(box: Box, shape: tuple[int, ...]) -> Box:
    if (
        not isinstance(box, tuple)
        or len(box) != 2
        or not all(isinstance(s, slice) and s.step in (None, 1) for s in box)
    ):
        raise InputError("The box is not a pair of slices; give one such as numpy.s_[100:300, 50:250].")
    spans = [range(length)[span] for span, length in zip(box, shape, strict=True)]
    if min(map(len, spans)) < MIN_SIDE:
        raise InputError(
            f"The region covers {len(spans[0])} × {len(spans[1])} pixels of the image; "
            f"draw one of at least {MIN_SIDE} a side."
        )
    return tuple(slice(span.start, span.stop) for span in spans)


def _checked_mask(mask: ArrayLike | None, shape: tuple[int, ...]) -> Array:
    """The mask, stretched to this shape."""
    if mask is None:
        return np.ones(shape, bool)
    inside = np.asarray(mask) > 0
    if inside.ndim != 2 or not inside.any():
        raise InputError("The mask is empty or is not 2D; mark the part that counts, or give no mask.")
    return resampled_labels(inside.view(np.uint8), shape) > 0


def _padded(image: Image, side: int) -> Image:
    """Mirrored at the far edges until it is at least this large."""
    padded = copy(image)
    padded.data = np.pad(image.data, [*((0, max(side - length, 0)) for length in image.shape), (0, 0)], "symmetric")
    return padded


def _sample(image: Reduced, like: Image | None = None) -> Image:
    """Patches from all over the image, one below the other. With one to be `like`, far flatter ones are left out."""
    patches = [image.read(box) for box in image.patches(_PATCH_SIDE, _PATCHES_PER_AXIS)]
    if like is not None:
        patches = [like, *(patch for patch in patches if _spread(patch) >= _GLASS * _spread(like))]
    patches = patches[:: -(-len(patches) // _MOST_PATCHES)]
    sample = copy(patches[0])
    sample.data = np.vstack([_padded(patch, _PATCH_SIDE).data for patch in patches])
    return sample


def _spread(patch: Image) -> float:
    return float(np.nan_to_num(patch.data.astype(float), posinf=0, neginf=0).std(axis=(0, 1)).max())


def _best_windows(
    scores: Array, step: Array, window: Array, shape: tuple[int, ...], count: int, taken: Sequence[Box]
) -> list[tuple[Box, float]]:
    """Greedily, among the windows that lie whole in the image. This clears `scores` as it goes."""
    window = np.minimum(window, shape)
    starts = []
    for axis, n in enumerate(scores.shape):
        edge = min(CELLS // 2, (n - 1) // 2)
        scores = scores.swapaxes(0, axis)[edge : n - edge].swapaxes(0, axis)
        centres = (np.arange(edge, n - edge) + 0.5) * step[axis]
        starts.append(np.rint(centres - window[axis] / 2).clip(0, shape[axis] - window[axis]).astype(int))

    def clear(box: Box) -> None:
        spans = zip(starts, window, box, strict=True)
        scores[np.ix_(*((own < span.stop) & (own + side > span.start) for own, side, span in spans))] = 0

    for box in taken:
        clear(box)
    best: list[tuple[Box, float]] = []
    while len(best) < count and scores.any():
        place = np.unravel_index(scores.argmax(), scores.shape)
        box = tuple(
            slice(int(own[at]), int(own[at] + side)) for own, at, side in zip(starts, place, window, strict=True)
        )
        best.append((box, float(scores[place])))
        clear(box)
    return best

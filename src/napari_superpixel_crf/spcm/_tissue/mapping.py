"""From the user's images to views, and from views to a trained model or a map."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..._parallel import together
from ..._progress import Progress
from ...errors import InputError
from ...image import Array, Image, as_image
from ...labels import checked_strokes
from ...regions._filters import CoarseGrid
from ...regions._resample import resampled, resampled_labels
from .._depth import BitDepth
from .._encoding import MIN_SIDE, Encoder, conformed_to
from .._image_sets import Images
from ..tissue import PreparedTissue, TissueMap
from .deciding import decide
from .examples import Examples
from .familiar import Familiar
from .intensity import Intensity, Window
from .learning import RegionModel, learn
from .view import View

AnyImage = Image | PreparedTissue | ArrayLike

_SAME_SIZE = 0.02  # pixel sizes that differ by less are one
_MOST_ENLARGEMENT = 4
_FAMILIAR_PATCHES = 12  # of each class
_MANY_STRANGE = 0.1  # of the tissue


def prepared(image: AnyImage) -> PreparedTissue:
    return image if isinstance(image, PreparedTissue) else PreparedTissue(as_image(image))


def at_resolution(image: Image, resolution: float | None) -> Image:
    """With pixels of that many µm. An image or a model with no pixel size leaves it as it is."""
    own = image.pixel_microns
    if not own or not resolution or abs(own / resolution - 1) < _SAME_SIZE:
        return image
    if own > _MOST_ENLARGEMENT * resolution:
        raise InputError(
            f"This image's pixels are {own:.3g} µm wide, too coarse for a model at {resolution:.3g} µm; "
            "correct the pixel size, or train at a coarser resolution."
        )
    *depth, height, width = image.shape
    shape = round(height * own / resolution), round(width * own / resolution)
    if min(shape) < MIN_SIDE:
        raise InputError(
            f"At {resolution:.3g} µm a pixel, this image is under {MIN_SIDE} pixels a side; "
            "give a larger image, or train at a finer resolution."
        )
    return resampled(image, (*depth, *shape))


def conformed(
    image: PreparedTissue, resolution: float | None, ndim: int, n_channels: int, names: tuple[str, ...]
) -> Image:
    """As a model of this kind reads it."""
    key = resolution, ndim, n_channels, names
    return image.latest(
        "conformed", key, lambda: at_resolution(conformed_to(image.image, ndim, n_channels, names), resolution)
    )


def view_of(image: PreparedTissue, pixels: Image, window: Window) -> View:
    """`pixels` is the `conformed` image."""
    return image.latest("view", (pixels, window), lambda: View(pixels, window))


def fit_regions(
    images: Sequence[AnyImage], strokes: Sequence[ArrayLike], resolution: float | None, progress: Progress
) -> tuple[RegionModel, list[int], Familiar]:
    """The model, the painted class numbers, and what is familiar. One image is held at a time."""
    first = prepared(images[0])
    depths = []
    is_grey = True
    for index in range(len(images)):
        progress(0.0, "Reading the images")
        own_is_grey, depth = _greyness_and_depth(prepared(images[index]))
        is_grey &= own_is_grey
        depths.append(depth)
    names = () if is_grey else first.image.channel_names or ()
    kind = resolution, first.image.ndim, 1 if is_grey else first.image.n_channels, names
    intensity = Intensity.of(conformed(first, *kind), depths)

    def painted() -> Iterator[tuple[View, Array]]:
        for index in range(len(images)):
            progress(0.9 * index / len(images), "Reading the painted regions")
            own = prepared(images[index]) if index else first
            labels = checked_strokes(strokes[index], own.image.shape)
            if labels.any():
                pixels = conformed(own, *kind)
                yield view_of(own, pixels, intensity.window_for(pixels)), labels

    examples = Examples.of(painted())
    progress(0.9, "Learning")
    committee, familiar = together(lambda: learn(examples), lambda: Familiar.fit(examples))
    return RegionModel(intensity, kind[1], names, committee), examples.values, familiar


def _greyness_and_depth(own: PreparedTissue) -> tuple[bool, BitDepth]:
    return own.remember("kind", lambda: (own.image.as_grey().n_channels == 1, BitDepth.from_image(own.image)))


def familiar_patches(encoder: Encoder, images: Images, classes: Array) -> Familiar:
    """What is familiar from a few patches of each class, which is numbered from 0."""

    def painted() -> Iterator[tuple[View, Array]]:
        for number in range(classes.max() + 1):
            own = np.flatnonzero(classes == number)
            for index in own[:: -(-len(own) // _FAMILIAR_PATCHES)]:
                image = encoder.conform(as_image(images[int(index)]))
                yield View(image, Intensity.of_patches(encoder).window_for(image)), np.full(image.shape, number + 1)

    return Familiar.fit(Examples.of(painted()))


def tissue_map(
    view: View,
    odds: list[CoarseGrid],
    values: Sequence[int],
    familiar: Familiar,
    shape: tuple[int, ...],
    strokes: Array | None = None,
) -> TissueMap:
    """`values` are the classes' numbers. The map has the `shape` of the user's image, and so have the `strokes`."""
    regions = view.regions()
    numbers = np.array(values, np.min_scalar_type(max(values)))
    where = np.zeros(0, int) if strokes is None else np.flatnonzero(strokes != 0)
    given = np.zeros(0, np.uint8) if strokes is None else strokes.take(where)
    known = np.flatnonzero(np.isin(given, numbers))
    pairs = regions.at(view.places(where[known], shape)) * len(numbers) + np.searchsorted(numbers, given[known])
    counts = np.bincount(pairs, minlength=regions.graph.n * len(numbers)).reshape(-1, len(numbers))
    painted = np.flatnonzero(counts.any(axis=1))
    decision = decide(view, odds, familiar, (painted, counts[painted].argmax(axis=1)))
    has_class = ~(decision.is_blank | decision.is_strange)

    def pixels(by_region: Array, where_painted: Array | float) -> Array:
        found = np.ascontiguousarray(
            resampled_labels(regions.painted(by_region * has_class).reshape(view.image.shape), shape)
        )
        found.put(where, where_painted)
        return found

    areas = regions.graph.areas
    strange = areas[decision.is_strange].sum() / max(areas[~decision.is_blank].sum(), 1)
    notice = f"{100 * strange:.0f} % of the tissue is unlike any class, and has none; paint some of it to include it."
    notices = (notice,) * bool(strange >= _MANY_STRANGE)
    return TissueMap(pixels(numbers[decision.classes], given), notices, lambda: pixels(decision.confidence, 1))

"""Ways to an earlier mask, which change no result: work before the first strokes, and a sketch beside a new one."""

import math
from contextlib import suppress

import numpy as np

from ..._progress import Progress
from ...crf._prepared import PreparedImage
from ...crf.localizer import Localizer
from ...errors import InputError
from ...image import Array, Image
from ...labels import BACKGROUND, OBJECT
from .analysis import Outcome, Request

REHEARSED_FROM = 256 * 256
"""Pixels. A smaller image's first mask is quick anyway."""
SKETCHED_ABOVE = 2048 * 2048
"""Pixels. Up to here the whole mask comes soon enough."""
_LINES = 8
_RUN = 3  # pixels along a line that are averaged against noise
_LARGEST_TILE = 1 / 8  # of the image; a tile's features are computed afresh, so a larger one saves too little


def needs_rehearsal(outcome: Outcome) -> bool:
    """A scan is left alone: its features take much memory, and thresholds outline its lesions without them."""
    image = outcome.image
    is_learning = outcome.result is None and outcome.options.fixed is None
    return is_learning and math.prod(image.shape) >= REHEARSED_FROM and not any(image.units)


def rehearse(outcome: Outcome, progress: Progress) -> None:
    """Train on guessed strokes, which leaves the image with its features and with superpixels of a likely size."""
    options = outcome.options
    model = Localizer(options.preset, **options.settings.changed(pretrained=False).model_dump())
    with suppress(InputError):  # the first real strokes will report it
        model.fit([outcome.prepared], [_guessed_strokes(outcome.prepared)], progress=lambda done, _: progress(done, ""))


def _guessed_strokes(prepared: PreparedImage) -> Array:
    """Lines across the middle slice, in which the rarer of bright and dark is object."""
    strokes = np.zeros(prepared.planes.shape[1:], np.uint8)
    depth, height = prepared.planes.shape[1:3]
    lines = depth // 2, np.linspace(0, height, _LINES + 2, dtype=int)[1:-1]
    grey = np.array([plane[lines] for plane in prepared.planes]).mean(axis=0).clip(0, 1)
    grey = np.array([np.convolve(line, np.ones(_RUN) / _RUN)[_RUN // 2 :][: len(line)] for line in grey])
    is_bright = grey > (grey.mean() + 0.5) / 2
    strokes[lines] = np.where(is_bright == (is_bright.mean() < 0.5), OBJECT, BACKGROUND)
    return strokes.reshape(prepared.shape)


def can_sketch(outcome: Outcome, request: Request) -> bool:
    """Whether only strokes set the request apart from the outcome, and the whole mask would be slow."""
    image = outcome.image
    marks = request.shown.marks
    return (
        image.ndim == 2
        and math.prod(image.shape) > SKETCHED_ABOVE
        and outcome.result is not None
        and outcome.is_uncorrected
        and not (marks.locks or marks.edits or outcome.model.settings.pretrained)
        and request.options == outcome.options
    )


def sketch(outcome: Outcome, shown: Array, before: Array, strokes: Array, progress: Progress) -> Array | None:
    """The mask that is `shown`, redone by the outcome's model around the strokes that differ from those `before`.

    None if that would save no time.
    """
    image = outcome.image
    changed = np.array(np.unravel_index(np.flatnonzero(before != strokes), strokes.shape))
    if not changed.size:
        return None
    steps, margins = (np.array(own[1:]) for own in outcome.model.tile_grid(image))
    reach = margins // 2  # as far as a stroke pulls the regions that look alike
    low, high = np.maximum(changed.min(axis=1) - reach, 0), changed.max(axis=1) + 1 + reach
    origin = np.maximum(low - margins, 0) // steps * steps
    box = tuple(map(slice, origin, high + margins))
    if strokes[box].size > _LARGEST_TILE * strokes.size:
        return None
    part = Image(
        image.data[box],
        -1,
        image.spacing,
        image.channel_units,
        channel_names=image.channel_names,
        spacing_unit=image.spacing_unit,
    )
    tile = PreparedImage(part, outcome.whole, (0, *origin.tolist()))
    found = outcome.model.predict(tile, strokes[box], **outcome.options.switches, progress=progress)
    mask = shown.astype(bool)
    mask[tuple(map(slice, low, high))] = found.mask[tuple(map(slice, low - origin, high - origin))]
    return mask

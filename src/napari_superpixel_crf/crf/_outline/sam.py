"""SAM's proposals, and the embeddings that they come from."""

from __future__ import annotations

import threading
import weakref
from collections import OrderedDict
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from ...image import Array
from ...pretrained import SAM
from .._picture import picture
from .._prepared import PreparedImage
from .patch import Patch
from .proposals import Proposal

if TYPE_CHECKING:
    from ...pretrained._sam import Embedding

WHOLE_UP_TO = 1536  # pixels along a side; a longer one is seen in windows
_WINDOW = 1024
_MOST_KEPT = 16  # embeddings of 8 or 16 MB each, for all images together
_FIRM = 2.0  # log odds

_embedding = threading.Lock()
_kept: OrderedDict[Hashable, Embedding] = OrderedDict()


class SamWindow:
    """The window of one slice in which SAM sees the (y, x) pixels from `low` to `high`."""

    def __init__(self, image: PreparedImage, z: int, low: Array, high: Array) -> None:
        spans = [_span(*ends) for ends in zip(low.tolist(), high.tolist(), image.shape[-2:], strict=True)]
        self._origin = np.array([start for start, _ in spans])
        self._embedding = _embedded(image, z, tuple(spans))

    def proposals(self, patch: Patch, box: Array | None) -> list[Proposal]:
        """For the patch's clicks, and a box of its cells."""
        from ...pretrained._sam import propose

        points = patch.to_pixels(np.vstack([patch.inside, patch.outside])) - self._origin
        is_inside = np.arange(len(points)) < len(patch.inside)
        corners = None if box is None else patch.to_pixels(box + np.array([[-0.5], [0.5]])) - self._origin
        rows, columns = (patch.pixels(axis) - self._origin[axis] for axis in (0, 1))
        found = []
        for odds, rating in zip(*propose(self._embedding, points, is_inside, corners, rows, columns), strict=True):
            firmness = np.count_nonzero(odds > _FIRM) / (np.count_nonzero(odds > -_FIRM) + 1)
            kind = "sam" if box is None else "sam in box"
            found.append(Proposal(patch.clicked_parts(odds > 0), kind, float(rating), firmness))
        return found


def _span(low: int, high: int, length: int) -> tuple[int, int]:
    """Windows overlap by half, and lie at fixed places so that clicks share them. A large object gets a larger one."""
    side = _WINDOW
    while side < 2 * (high - low):
        side *= 2
    if length <= side * WHOLE_UP_TO // _WINDOW:
        return 0, length
    start = min(max(round((low + high - side) / side) * side // 2, 0), length - side)
    return start, start + side


def _embedded(image: PreparedImage, z: int, spans: tuple[tuple[int, int], ...]) -> Embedding:
    key = id(image), z, spans
    if (found := _kept.get(key)) is None:
        SAM.folder()  # which names the cure, where importing torch would only fail
        from ...pretrained import _sam

        with _embedding:
            if (found := _kept.get(key)) is None:
                down, across = (slice(*span) for span in spans)
                found = _kept[key] = _sam.embed(picture(image, slice(z, z + 1))[0, :, down, across])
                weakref.finalize(image, _kept.pop, key, None)
                while len(_kept) > _MOST_KEPT:
                    _kept.popitem(last=False)
    return found

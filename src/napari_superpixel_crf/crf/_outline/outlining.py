"""The steps from a prompt to a mask."""

import numpy as np

from ...image import Array
from .border import sharpened
from .depth import deepened
from .patch import Patch, Reading, blob_width
from .prompt import Prompt
from .proposals import Proposal, own_proposals
from .sam import WHOLE_UP_TO, SamView
from .shapes import Piece
from .vote import vote

_LEAST_WIDTH = 6.0  # pixels
_MOST_FIRSTS = 8  # a volume has one for each clicked slice
_TRIES = 3  # each in a patch of twice the size


def outline(reading: Reading, prompt: Prompt, with_sam: bool) -> Array:
    """The object's (z, y, x) mask."""
    mask = np.zeros(reading.odds.shape, bool)
    for z in np.unique(prompt.seeds[:, 0]).tolist():
        (top, left), found = _in_slice(reading, z, prompt.in_slice(z), with_sam)
        mask[z, top : top + found.shape[0], left : left + found.shape[1]] = found
    if len(mask) > 1:
        mask = deepened(reading, prompt, mask)
    mask[tuple(prompt.inside.T)] = True
    mask[tuple(prompt.outside.T)] = False
    return mask


def embed_ahead(reading: Reading) -> None:
    """Only where every click needs the same embedding."""
    depth, *shape = reading.odds.shape
    if depth == 1 and max(shape) <= WHOLE_UP_TO:
        SamView(reading.image, 0, np.zeros(2, int), np.array(shape))


def _in_slice(reading: Reading, z: int, prompt: Prompt, with_sam: bool) -> Piece:
    """Further clicks mend the outline of the first click, or of the box, so they keep what was right in it."""
    first = Prompt(prompt.inside[: int(prompt.box is None)], prompt.outside[:0], prompt.box)
    key = z, with_sam, first.inside.tobytes(), None if first.box is None else first.box.tobytes()
    if (found := reading.firsts.get(key)) is None:
        found = _improved(reading, z, first, with_sam, _rough(reading, z, first, with_sam))
        if len(reading.firsts) >= _MOST_FIRSTS:
            reading.firsts.clear()
        reading.firsts[key] = found
    is_first = len(prompt.inside) == len(first.inside) and not len(prompt.outside)
    return found if is_first else _improved(reading, z, prompt, with_sam, found)


def _rough(reading: Reading, z: int, prompt: Prompt, with_sam: bool) -> Piece:
    """In a wide and coarse patch, since the object's size is only a guess."""
    if prompt.box is None:
        width = reading.width or blob_width(reading.image, z, prompt.inside[0])
    else:
        sides = prompt.box[1] - prompt.box[0] + 1
        width = max(0.8 * np.sqrt(sides.prod()), sides.max() / 2.5)
    for attempt in range(_TRIES):
        patch = Patch(reading, z, prompt, max(width, _LEAST_WIDTH) * 2**attempt)
        votes = _votes(reading, z, patch, [patch.box] * with_sam)
        if prompt.box is not None or votes[0, patch.open_edge].max(initial=0) < 0.5:
            break
    return sharpened(reading, z, prompt, patch, votes, with_sam)


def _improved(reading: Reading, z: int, prompt: Prompt, with_sam: bool, earlier: Piece) -> Piece:
    """In a close and fine patch around an `earlier` outline."""
    # Clicks that lie far apart show an object that is larger than it seemed.
    width = max(np.sqrt(np.count_nonzero(earlier.mask)), 0.7 * np.ptp(prompt.seeds, axis=0).max(), _LEAST_WIDTH)
    patch = Patch(reading, z, prompt, width, earlier)
    boxes = [patch.box]
    if patch.box is None:  # SAM is far surer with a box, so the outline so far offers one
        cells = np.vstack([np.argwhere(patch.expected > 0), patch.inside])
        boxes = [np.array([cells.min(axis=0), cells.max(axis=0)])]
        boxes += [None] * (len(prompt.inside) + len(prompt.outside) > 1)
    return sharpened(reading, z, prompt, patch, _votes(reading, z, patch, boxes * with_sam), with_sam)


def _votes(reading: Reading, z: int, patch: Patch, sam_boxes: list[Array | None]) -> Array:
    """The vote. SAM is asked once for each of `sam_boxes`."""
    proposals = own_proposals(patch)
    if patch.box is not None:
        middle, sides = (part.reshape(2, 1, 1) for part in (patch.box.mean(axis=0), np.ptp(patch.box, axis=0) + 1))
        proposals.append(Proposal(np.square((patch.grid - middle) / sides).sum(axis=0) <= 0.25, "ring"))
    for box in sam_boxes:
        view = SamView(reading.image, z, patch.origin, np.array([side.stop for side in patch.window]))
        proposals += view.proposals(patch, box)
    return vote(patch, proposals)

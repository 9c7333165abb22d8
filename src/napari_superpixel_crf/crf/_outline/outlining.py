"""The steps from a prompt to a mask."""

import numpy as np

from ...image import Array
from ...pretrained import SAM
from .border import sharpened
from .depth import deepened
from .patch import OutlineInputs, Patch, blob_width
from .prompt import Prompt
from .proposals import Proposal, own_proposals
from .sam import WHOLE_UP_TO, SamWindow
from .shapes import Piece
from .vote import vote

_LEAST_WIDTH = 6.0  # pixels
_MOST_KEPT = 16  # outlines
_REPLAYED = 2  # clicks after the first; it bounds the time of a call that has many
_PLAIN = 0.3  # of the spread of values around a whole object
_TRIES = 3  # each in a patch of twice the size


def outline(inputs: OutlineInputs, prompt: Prompt, with_sam: bool) -> Array:
    """The object's (z, y, x) mask."""
    mask = np.zeros(inputs.odds.shape, bool)
    for z in np.unique(prompt.seeds[:, 0]).tolist():
        (top, left), found = _in_slice(inputs, z, prompt.in_slice(z), with_sam)
        mask[z, top : top + found.shape[0], left : left + found.shape[1]] = found
    if len(mask) > 1:
        mask = deepened(inputs, prompt, mask)
    mask[tuple(prompt.inside.T)] = True
    mask[tuple(prompt.outside.T)] = False
    return mask


def rehearse(inputs: OutlineInputs, with_sam: bool) -> None:
    """One click that loads what every click needs. SAM takes part only where they all share one embedding."""
    depth, *shape = inputs.odds.shape
    if with_sam:
        SAM.folder()  # missing weights are better told now than at the first click
    middle = np.array([inputs.odds.shape]) // 2
    outline(inputs, Prompt(middle, middle[:0]), with_sam and depth == 1 and max(shape) <= WHOLE_UP_TO)


def _in_slice(inputs: OutlineInputs, z: int, prompt: Prompt, with_sam: bool) -> Piece:
    """Each click mends the outline that came before it, and so keeps what was right there.

    The order of inside and outside clicks is not given, but people click on what is wrong.
    """

    def step(inside: int, outside: int, earlier: Piece | None) -> Piece:
        part = Prompt(prompt.inside[:inside], prompt.outside[:outside], prompt.box)
        path.append((part.inside.tobytes(), part.outside.tobytes()))
        if (found := inputs.kept.get(key := tuple(path))) is None:
            found = _improved(inputs, z, part, with_sam, earlier or _rough(inputs, z, part, with_sam))
            inputs.kept[key] = found
            for old in list(inputs.kept)[:-_MOST_KEPT]:
                inputs.kept.pop(old, None)
        return found

    path: list[object] = [z, with_sam, None if prompt.box is None else prompt.box.tobytes()]
    total = len(prompt.inside), len(prompt.outside)
    inside, outside = int(prompt.box is None), 0
    found = step(inside, outside, None)
    for _ in range(_REPLAYED):
        lacking = found.miss(prompt.inside[inside], True) if inside < total[0] else 0
        surplus = found.miss(prompt.outside[outside], False) if outside < total[1] else 0
        if not lacking and not surplus:
            break
        inside, outside = (inside + 1, outside) if lacking > surplus else (inside, outside + 1)
        found = step(inside, outside, found)
    return found if (inside, outside) == total else step(*total, found)


def _rough(inputs: OutlineInputs, z: int, prompt: Prompt, with_sam: bool) -> Piece:
    """In a wide and coarse patch, since the object's size is only a guess."""
    if prompt.box is None:
        width = _likely_width(inputs, z, prompt.inside[0])
    else:
        sides = prompt.box[1] - prompt.box[0] + 1
        width = max(0.8 * np.sqrt(sides.prod()), sides.max() / 2.5)
    for attempt in range(_TRIES):
        patch = Patch(inputs, z, prompt, max(width, _LEAST_WIDTH) * 2**attempt)
        votes = _votes(inputs, z, patch, [patch.box] * with_sam)
        if prompt.box is not None or votes[0, patch.open_edge].max(initial=0) < 0.5:
            break
    return sharpened(inputs, z, prompt, patch, votes, with_sam)


def _likely_width(inputs: OutlineInputs, z: int, point: Array) -> float:
    """The model's, unless the click lies so deep in an object that a patch of that size would show no border."""
    blob = blob_width(inputs.image, z, point)
    if not inputs.width or blob <= 3 * inputs.width:
        return inputs.width or blob

    def spread(reach: int) -> float:
        down, across = (slice(max(at - reach, 0), at + reach + 1, 1 + reach // 32) for at in point)
        return float(inputs.image.planes[:, z, down, across].std(axis=(1, 2)).sum())

    return blob if spread(round(inputs.width)) < _PLAIN * spread(round(blob)) else inputs.width


def _improved(inputs: OutlineInputs, z: int, prompt: Prompt, with_sam: bool, earlier: Piece) -> Piece:
    """In a close and fine patch around an `earlier` outline."""
    # Clicks that lie far apart show an object that is larger than it seemed.
    width = max(np.sqrt(np.count_nonzero(earlier.mask)), 0.7 * np.ptp(prompt.seeds, axis=0).max(), _LEAST_WIDTH)
    patch = Patch(inputs, z, prompt, width, earlier)
    boxes = [patch.box]
    if patch.box is None:  # SAM is far surer with a box, so the outline so far offers one
        cells = np.vstack([np.argwhere(patch.expected > 0), patch.inside])
        boxes = [np.array([cells.min(axis=0), cells.max(axis=0)])]
        boxes += [None] * (len(prompt.inside) + len(prompt.outside) > 1)
    return sharpened(inputs, z, prompt, patch, _votes(inputs, z, patch, boxes * with_sam), with_sam)


def _votes(inputs: OutlineInputs, z: int, patch: Patch, sam_boxes: list[Array | None]) -> Array:
    """The vote. SAM is asked once for each of `sam_boxes`."""
    proposals = own_proposals(patch)
    if patch.box is not None:
        middle, sides = (part.reshape(2, 1, 1) for part in (patch.box.mean(axis=0), np.ptp(patch.box, axis=0) + 1))
        proposals.append(Proposal(np.square((patch.grid - middle) / sides).sum(axis=0) <= 0.25, "ring"))
    for box in sam_boxes:
        view = SamWindow(inputs.image, z, patch.origin, np.array([side.stop for side in patch.window]))
        proposals += view.proposals(patch, box)
    return vote(patch, proposals)

"""The steps from a prompt to a mask."""

import numpy as np

from ...image import Array
from .border import sharpened
from .depth import deepened
from .patch import Patch, Reading, blob_width
from .prompt import Prompt
from .proposals import Proposal, own_proposals
from .sam import WHOLE_UP_TO, SamView
from .vote import vote

_LEAST_WIDTH = 6.0  # pixels
_TRIES = 3  # each in a patch of twice the size


def outline(reading: Reading, prompt: Prompt, with_sam: bool) -> Array:
    """The object's (z, y, x) mask."""
    mask = np.zeros(reading.odds.shape, bool)
    for z in np.unique(prompt.seeds[:, 0]).tolist():
        mask[z] = _in_slice(reading, z, prompt.in_slice(z), with_sam)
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


def _in_slice(reading: Reading, z: int, prompt: Prompt, with_sam: bool) -> Array:
    width = _likely_width(reading, z, prompt)
    for attempt in range(_TRIES):
        patch = Patch(reading, z, prompt, width * 2**attempt)
        shares = _shares(reading, z, patch, with_sam)
        if prompt.box is not None or shares[patch.open_edge].max(initial=0) < 0.5:
            break
    return sharpened(reading, z, prompt, patch, shares, with_sam)


def _likely_width(reading: Reading, z: int, prompt: Prompt) -> float:
    if prompt.box is not None:
        sides = prompt.box[1] - prompt.box[0] + 1
        return float(max(0.8 * np.sqrt(sides.prod()), sides.max() / 2.5, _LEAST_WIDTH))
    width = reading.width or blob_width(reading.image, z, prompt.inside[0])
    # Clicks that lie far apart show an object that is larger than expected.
    return float(max(width, 0.7 * np.ptp(prompt.inside, axis=0).max(), _LEAST_WIDTH))


def _shares(reading: Reading, z: int, patch: Patch, with_sam: bool) -> Array:
    proposals = own_proposals(patch)
    if patch.box is not None:
        middle, sides = (part.reshape(2, 1, 1) for part in (patch.box.mean(axis=0), np.ptp(patch.box, axis=0) + 1))
        proposals.append(Proposal(np.square((patch.grid - middle) / sides).sum(axis=0) <= 0.25, "ring"))
    if with_sam:
        view = SamView(reading.image, z, patch.origin, np.array([side.stop for side in patch.window]))
        box = patch.box
        if box is None:  # SAM is far surer with a box, so the user's model offers one
            cells = np.vstack([np.argwhere(vote(patch, proposals) > 0.5), patch.inside])
            box = np.array([cells.min(axis=0), cells.max(axis=0)])
        proposals += view.proposals(patch, None) + view.proposals(patch, box)
    return vote(patch, proposals)

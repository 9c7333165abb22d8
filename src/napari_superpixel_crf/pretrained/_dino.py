"""DINOv2's description of each patch of a picture. This imports torch."""

import torch
from transformers import Dinov2Model

from ..image import Array
from ._runtime import as_input, network
from ._weights import DINO

_PATCH = 14


def patch_tokens(rgb: Array, grid: tuple[int, int]) -> Array:
    """The (rows, columns, 384) tokens of a (3, y, x) picture, which is resized to that `grid` of patches."""
    model = network(Dinov2Model, DINO)
    with torch.inference_mode():
        tokens = model(as_input(rgb[None], (grid[0] * _PATCH, grid[1] * _PATCH))).last_hidden_state[0, 1:]
    return tokens.reshape(*grid, -1).to("cpu", torch.float16).numpy()

"""DINOv2's description of each patch of a picture. This imports torch."""

import torch
from transformers import Dinov2Model

from ..image import Array
from ._runtime import as_input, network
from ._weights import DINO

_PATCH = 14


def patch_tokens(rgb: Array, grid: tuple[int, int]) -> Array:
    """The (rows, columns, 384) tokens of a (3, y, x) picture, which is resized to that `grid` of patches.

    They are the mean for the picture and its mirror image, which says less of where a patch lies and how it turns.
    """
    model = network(Dinov2Model, DINO)
    pixels = as_input(rgb[None], (grid[0] * _PATCH, grid[1] * _PATCH))

    def tokens(view: torch.Tensor) -> torch.Tensor:
        return (
            model(view).last_hidden_state[0, 1:].reshape(view.shape[2] // _PATCH, view.shape[3] // _PATCH, -1).float()
        )

    with torch.inference_mode():
        mirrored = tokens(pixels.flip(2, 3).transpose(2, 3)).transpose(0, 1).flip(0, 1)
        return ((tokens(pixels) + mirrored) / 2).to("cpu", torch.float16).numpy()

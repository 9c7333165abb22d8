"""SAM 2.1: one embedding for a picture, and four masks for each prompt. This imports torch."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import Sam2Model
from transformers.utils import logging

from ..image import Array
from ._runtime import as_input, device, network
from ._weights import SAM

_SIDE = 1024  # of the network's input
_TOKENS = 64  # along that side
_CELLS = 4  # of a mask, along one token
_CONTEXT = 4  # tokens beyond the pixels that are asked for
_MOST_TOKENS = 40 * 40  # that are decoded at full resolution


class Embedding(NamedTuple):
    """The network's three feature maps, finest first, of a picture with this (y, x) `shape`."""

    maps: list[torch.Tensor]
    shape: tuple[int, int]


@torch.inference_mode()
def embed(rgb: Array) -> Embedding:
    """The slow part, for (3, y, x) values from 0 to 1."""
    maps = _model().get_image_embeddings(as_input(rgb[np.newaxis], (_SIDE, _SIDE)))
    return Embedding([part.contiguous() for part in maps], (rgb.shape[1], rgb.shape[2]))


@torch.inference_mode()
def propose(
    embedding: Embedding, points: Array, is_inside: Array, box: Array | None, rows: Array, columns: Array
) -> tuple[Array, Array]:
    """Four masks' log odds at these rows and columns, and the network's rating of each.

    `points` and the two corners of `box` are (y, x) pixels. Only the tokens around the rows and columns are decoded,
    and for a large object at half the resolution. Either is several times faster.
    """
    model = _model()
    scale = _SIDE / np.array(embedding.shape)

    def placed(pixels: Array) -> torch.Tensor:
        return torch.tensor(((pixels + 0.5) * scale - 0.5)[:, ::-1].copy(), dtype=torch.float32, device=device())

    sparse, dense = model.prompt_encoder(
        input_points=placed(points)[None, None],
        input_labels=torch.tensor(is_inside, dtype=torch.int32, device=device())[None, None],
        input_boxes=None if box is None else placed(box).reshape(1, 1, 4),
        input_masks=None,
    )
    tokens = [(at + 0.5) * _TOKENS / length for at, length in zip((rows, columns), embedding.shape, strict=True)]
    spans = [np.clip([int(at[0]) - _CONTEXT, int(at[-1]) + _CONTEXT + 1], 0, _TOKENS) for at in tokens]
    pool = 1 if np.prod(np.diff(spans)) <= _MOST_TOKENS else 2
    spans = [np.array([start - start % pool, stop + stop % pool]) for start, stop in spans]

    def near(values: torch.Tensor) -> torch.Tensor:
        down, across = (slice(*(span * (values.shape[-1] // _TOKENS))) for span in spans)
        part = values[..., down, across]
        return part.contiguous() if pool == 1 else torch.nn.functional.avg_pool2d(part, pool)

    masks, ratings, *_ = model.mask_decoder(
        image_embeddings=near(embedding.maps[-1]),
        image_positional_embeddings=near(_positions(model)),
        sparse_prompt_embeddings=sparse,
        dense_prompt_embeddings=near(dense),
        multimask_output=False,
        high_resolution_features=[near(part) for part in embedding.maps[:-1]],
    )
    down, across = (
        _interpolation((at - span[0]) * _CELLS / pool - 0.5, (span[1] - span[0]) * _CELLS // pool)
        for at, span in zip(tokens, spans, strict=True)
    )
    return down @ masks[0, 0].float().cpu().numpy() @ across.T, ratings[0, 0].float().cpu().numpy()


@cache
def _model() -> Any:
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # or it warns that the weights are those of the model for videos
    try:
        model = network(Sam2Model, SAM)
    finally:
        logging.set_verbosity(verbosity)
    # The decoder makes three masks for a single point and one for a fuller prompt, and would keep only one of the four.
    model.mask_decoder._dynamic_multimask_via_stability = lambda masks, ratings: (masks, ratings)
    return model


@cache
def _positions(model: Any) -> torch.Tensor:
    positions: torch.Tensor = model.get_image_wide_positional_embeddings()
    return positions


def _interpolation(places: Array, length: int) -> Array:
    """The matrix that samples a line of this length linearly."""
    return np.maximum(1 - np.abs(places.clip(0, length - 1)[:, np.newaxis] - np.arange(length)), 0).astype(np.float32)

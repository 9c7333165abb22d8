"""Loading a network once, on the best device and in the fastest precision. This imports torch."""

import threading
from functools import cache
from typing import Any

import numpy as np
import torch
from transformers.utils import logging

from .._parallel import N_THREADS
from ..image import Array
from ._weights import Weights

_MEAN = np.array([0.485, 0.456, 0.406], np.float32).reshape(3, 1, 1)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32).reshape(3, 1, 1)
_loading = threading.Lock()


@cache
def device() -> torch.device:
    """A GPU if torch finds one."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@cache
def precision() -> torch.dtype:
    """bfloat16 on a CPU that computes in it. Elsewhere it would be emulated, or gain nothing that a user feels."""
    is_native = device().type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if is_native else torch.float32


def network(kind: Any, weights: Weights) -> Any:
    """The transformers model of the class `kind`, ready to run."""
    with _loading:
        return _load(kind, weights)


def as_input(rgb: Array, size: tuple[int, int]) -> torch.Tensor:
    """(images, 3, y, x) values from 0 to 1, resized and normalized as both networks were trained."""
    pixels = torch.from_numpy((rgb - _MEAN) / _DEVIATION)
    resized = torch.nn.functional.interpolate(pixels, size, mode="bilinear", antialias=True)
    return resized.to(device(), precision())


@cache
def _load(kind: Any, weights: Weights) -> Any:
    folder = weights.check()
    if torch.get_num_threads() > N_THREADS:  # one budget for the process, or workers would fight over the cores
        torch.set_num_threads(N_THREADS)
    logging.disable_progress_bar()
    model = kind.from_pretrained(folder, use_safetensors=True, local_files_only=True, dtype=precision())
    return model.to(device()).eval().requires_grad_(False)

"""The pretrained networks of the extra ``pretrained``, and their weights. Importing this does not import torch."""

from ._weights import DINO, INSTALL_COMMAND, SAM, MissingExtraError, MissingWeightsError, Weights, is_installed

__all__ = ["DINO", "INSTALL_COMMAND", "SAM", "MissingExtraError", "MissingWeightsError", "Weights", "is_installed"]

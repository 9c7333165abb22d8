"""The two small networks, whose constants `tests/benchmarks/fit_outline.py` has fitted."""

import json
from functools import cache
from importlib.resources import files
from typing import Literal

import numpy as np

from ...image import Array


def scores(network: Literal["vote", "border"], rows: Array) -> Array:
    """One number for each row of measurements, by one hidden layer beside a weighted sum."""
    fitted = constants()[network]
    rows = ((rows - fitted["mean"]) / fitted["deviation"]).clip(-4, 4)
    return np.tanh(rows @ fitted["hidden"] + fitted["bias"]) @ fitted["output"] + rows @ fitted["direct"]


@cache
def constants() -> dict[str, dict[str, Array]]:
    stored = json.loads(files(__package__).joinpath("constants.json").read_text())
    return {
        network: {name: np.array(own, np.float32) for name, own in parts.items()} for network, parts in stored.items()
    }

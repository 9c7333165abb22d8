"""Which regions may be objects at all, and what the user should know about that."""

import numpy as np

from ..image import Array
from .prepared import Level
from .scan import hu_and_suv
from .thorax import Thorax, grid_stride

Area = tuple[Array, tuple[str, ...]]


def everywhere(level: Level) -> Area:
    return np.ones(level.graph.n, bool), ()


def in_thorax(level: Level) -> Area:
    def find() -> Thorax:
        grid = tuple(slice(None, None, step) for step in grid_stride(level.spacing))
        return Thorax.find(*hu_and_suv(level, grid), level.spacing)

    def compute() -> Area:
        thorax = level.whole.value("thorax", find)
        return thorax.keeps(level.graph.centroids + level.origin), thorax.notices

    return level.remember("thorax", compute)


SEARCH_AREAS = {"everywhere": everywhere, "thorax": in_thorax}

"""The smooth potential (Eq. 3): neighbours that look alike should share a label."""

from dataclasses import dataclass

import numpy as np

from ..._parallel import over_spans
from ...image import Array
from ...regions._graph import RegionGraph
from .._experts.mixture import Evidence
from .._prepared import WholeImage
from ..settings import Settings
from .potential import Potential, Target

_EDGES_PER_TASK = 1 << 17


@dataclass(frozen=True)
class SmoothPotential(Potential):
    """It learns nothing: β comes from each image."""

    is_pairwise = True

    def costs(self, evidence: Evidence, target: Target, settings: Settings) -> Array:
        return evidence.appearance.cohesion * affinities(evidence, by_border=settings.edge_weighting == "border")


def affinities(evidence: Evidence, by_border: bool) -> Array:
    """The `smooth_costs` of an image, which also say how alike two neighbours are."""
    superpixels = evidence.superpixels
    return evidence.remember(
        ("affinities", by_border),
        lambda: smooth_costs(superpixels.graph, evidence.appearance.features, by_border, superpixels.whole),
    )


def smooth_costs(graph: RegionGraph, appearance: Array, by_border: bool, whole: WholeImage | None = None) -> Array:
    """Eq. 3: for each edge, the cost of giving its two regions different labels.

    With `by_border`, an edge counts for its share of the two regions' borders. A region's edges then add up to about
    as much as one unary cost, where at full weight each they would outvote it and erase small objects.
    """
    if not len(graph.edges):
        return np.zeros(0, np.float32)
    whole = whole or WholeImage()
    table = (appearance / whole.value("spread", lambda: np.maximum(appearance.std(axis=0), 1e-6))).T
    costs = np.zeros(len(graph.edges), np.float32)

    def distances(start: int, stop: int) -> None:
        first, second = graph.ends[:, start:stop].astype(np.intp)
        for column in table:
            costs[start:stop] += (column.take(first, mode="clip") - column.take(second, mode="clip")) ** 2

    def weigh(start: int, stop: int) -> None:
        part = costs[start:stop]
        np.exp(np.maximum(part / np.float32(-2 * beta), -60), out=part)  # subnormal numbers are slow
        if by_border:
            part *= shares[start:stop]

    over_spans(distances, len(costs), _EDGES_PER_TASK)
    beta = whole.value("beta", lambda: max(float(costs.mean()), 1e-12))
    shares = graph.border_shares
    over_spans(weigh, len(costs), _EDGES_PER_TASK)
    return costs


POTENTIAL = SmoothPotential

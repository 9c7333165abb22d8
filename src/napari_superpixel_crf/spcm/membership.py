"""Which superpixels belong to a mask or an object. They stay whole, since cutting one would change its shape."""

from collections.abc import Iterator

import numpy as np

from ..image import Array
from ..regions.graph import RegionGraph


def in_mask(graph: RegionGraph, mask: Array) -> Array:
    """Whether each superpixel lies mostly in the mask. If none does, those that it touches count."""
    overlaps = np.bincount(graph.labels.ravel()[mask.ravel() > 0], minlength=graph.n)
    return _belongs(overlaps, graph.areas)


def in_objects(graph: RegionGraph, objects: Array) -> Iterator[tuple[int, Array, Array]]:
    """For each positive id: the id, its superpixels as `in_mask` finds them, and their (2, E) adjacent pairs."""
    from scipy import sparse

    marked = objects.ravel() > 0
    ids, numbers = np.unique(objects.ravel()[marked], return_inverse=True)
    overlaps = sparse.csr_array((np.ones(len(numbers)), (numbers, graph.labels.ravel()[marked])), (len(ids), graph.n))
    adjacent = sparse.csr_array((np.ones(len(graph.edges), bool), tuple(graph.ends)), (graph.n, graph.n))
    for number, start, stop in zip(ids, overlaps.indptr, overlaps.indptr[1:], strict=False):
        touched = overlaps.indices[start:stop]
        members = touched[_belongs(overlaps.data[start:stop], graph.areas[touched])]
        yield int(number), members, members[np.array(adjacent[members][:, members].nonzero())]


def _belongs(overlaps: Array, areas: Array) -> Array:
    mostly = 2 * overlaps > areas
    return mostly if mostly.any() else overlaps > 0

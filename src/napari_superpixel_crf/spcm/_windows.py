"""The co-occurrence matrices of all windows of a tile at once, from those of the cells that they share."""

import numpy as np
from scipy import ndimage, sparse

from ..image import Array
from ._encoding import SoftAssignment

CELLS = 5
"""A window has this many cells a side, and moves by one."""


def cell_pairs(assignment: SoftAssignment, cells: Array, n_cells: int) -> Array:
    """(cells, words × (words + 1) / 2): the count of each unordered pair of words. `cells` has each superpixel's.

    A pair that straddles two cells counts half in each.
    """
    shares = assignment.memberships.astype(np.float32)
    count, n_words = shares.shape
    adjacent = sparse.coo_array((np.ones(len(assignment.edges), np.float32), tuple(assignment.edges.T)), (count, count))
    neighbours = adjacent @ shares + adjacent.T @ shares
    # With each cell's superpixels in a row of their own, all the sums are one batch of matrix products.
    order = np.argsort(cells, kind="stable")
    ranks = np.arange(count) - np.searchsorted(cells[order], cells[order])
    rows = np.zeros((2, n_cells, ranks.max() + 1, n_words), np.float32)
    rows[:, cells[order], ranks] = shares[order], neighbours[order]
    counts = rows[0].transpose(0, 2, 1) @ rows[1]
    first, second = np.triu_indices(n_words)
    return np.asarray((counts[:, first, second] + counts[:, second, first]) / np.where(first == second, 4, 2), "f4")


def over_windows(values: Array) -> Array:
    """The mean of (rows, columns, …) values over the window around each cell. Beyond the edge they count as 0."""
    return np.maximum(ndimage.uniform_filter(values, CELLS, mode="constant", axes=(0, 1)), 0)


def root_shares(counts: Array) -> Array:
    """Unit vectors along the last axis, whose dot product is the Bhattacharyya coefficient of the counts."""
    return np.asarray(np.sqrt(counts / np.maximum(counts.sum(axis=-1, keepdims=True), np.float32(1e-3))))

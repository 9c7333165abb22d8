"""The paper's classifier: the vote of the 5 nearest images by city-block distance (section 5)."""

import numpy as np

from .._parallel import kernel, kernel_array, over_spans
from ..image import Array

K = 5
_ROWS = 8  # rows that stay in the cache while all the others pass


def city_block(rows: Array) -> Array:
    """The (n, n) float32 distances between the rows."""
    rows, distances = kernel_array(rows), np.zeros((len(rows), len(rows)), np.float32)
    over_spans(lambda start, stop: _lower_distances(rows, start, stop, distances), len(rows), _ROWS)
    return distances + distances.T


class Neighbours:
    """Images ranked by distance, once, so that any split of them can be scored at little cost.

    `classes` and `patients` are numbers from 0. An image never gets a vote from its own patient.
    """

    def __init__(self, rows: Array, classes: Array, patients: Array) -> None:
        self.order = np.argsort(city_block(rows), axis=1, kind="stable")
        self.classes, self.patients = classes, patients

    def hits(self, train: Array, test: Array) -> int:
        """How many `test` images the `train` images classify rightly. If the two are equal, that is leave-one-out."""
        may_vote, votes = np.zeros(len(self.order), bool), np.zeros((len(test), self.classes.max() + 1), np.int64)
        may_vote[train] = True
        _vote(self.order, self.classes, self.patients, may_vote, test, votes)
        return int(((votes.argmax(axis=1) == self.classes[test]) & votes.any(axis=1)).sum())


@kernel
def _lower_distances(rows: Array, start: int, stop: int, distances: Array) -> None:
    for other in range(stop):
        for row in range(start if start > other else other + 1, stop):
            total = np.float32(0)
            for column in range(rows.shape[1]):
                total += abs(rows[row, column] - rows[other, column])
            distances[row, other] = total


@kernel
def _vote(order: Array, classes: Array, patients: Array, may_vote: Array, test: Array, votes: Array) -> None:
    """A vote's low bits hold its rank, so that a tie goes to the class with the nearest image."""
    for index in range(len(test)):
        image, found = test[index], 0
        for other in order[image]:
            if may_vote[other] and patients[other] != patients[image]:
                found += 1
                votes[index, classes[other]] += (1 << K) + (1 << (K - found))
                if found == K:
                    break

"""The paper's classifier: the vote of the 5 nearest images by city-block distance (section 5)."""

import numpy as np

from .._parallel import kernel, kernel_array, over_spans
from ..image import Array

N_NEIGHBOURS = 5
"""The number of images that vote."""

_ROWS = 8  # rows that stay in the cache while all the others pass


class Neighbours:
    """Images ranked by distance, once, so that any split of them can be scored at little cost.

    Parameters
    ----------
    rows
        Shape (n, length): each image's descriptor.
    classes
        Shape (n,): each image's class, as an integer from 0.
    patients
        Shape (n,): each image's patient, as an integer. An image never gets a vote from its own patient.

    Attributes
    ----------
    order
        Shape (n, n): for each image, the indices of all the images, nearest first.
    """

    def __init__(self, rows: Array, classes: Array, patients: Array) -> None:
        self.order = np.argsort(city_block(rows), axis=1, kind="stable")
        self.classes = classes
        self.patients = patients

    def count_correct(self, train: Array, test: Array) -> int:
        """Classify images by the vote of their nearest training images.

        Parameters
        ----------
        train
            The indices of the images that may vote.
        test
            The indices of the images to classify. If they are those of `train`, this is leave-one-out.

        Returns
        -------
        count : int
            How many of the `test` images get their own class.
        """
        may_vote = np.zeros(len(self.order), bool)
        votes = np.zeros((len(test), self.classes.max() + 1), np.int64)
        may_vote[train] = True
        _vote(self.order, self.classes, self.patients, may_vote, test, votes)
        return int(((votes.argmax(axis=1) == self.classes[test]) & votes.any(axis=1)).sum())


def city_block(rows: Array) -> Array:
    """The sum of absolute differences between each two rows.

    Parameters
    ----------
    rows
        Shape (n, length).

    Returns
    -------
    distances : ndarray
        Shape (n, n), float32, symmetric.
    """
    rows = kernel_array(rows)
    distances = np.zeros((len(rows), len(rows)), np.float32)
    over_spans(lambda start, stop: _lower_distances(rows, start, stop, distances), len(rows), _ROWS)
    return distances + distances.T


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
        image = test[index]
        found = 0
        for other in order[image]:
            if may_vote[other] and patients[other] != patients[image]:
                found += 1
                votes[index, classes[other]] += (1 << N_NEIGHBOURS) + (1 << (N_NEIGHBOURS - found))
                if found == N_NEIGHBOURS:
                    break

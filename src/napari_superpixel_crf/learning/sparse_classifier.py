"""The patch classifier of the interest-region detector (section 3): a linear SVM on sparse codes."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..image import Array
from ..threads import over_spans
from .ksvd import Dictionary, learn_discriminative, learn_plain

MAX_PER_CLASS = 800
_N_ATOMS = 32  # K
_SPARSITY = 4  # T
_ITERATIONS = 4  # of K-SVD in each round
_ROUNDS = 3
_ROWS_PER_TASK = 4096


@dataclass(frozen=True)
class SparseClassifier:
    """Tells interest patches from the rest. ``SparseClassifier(**dataclasses.asdict(model))`` restores it.

    Attributes
    ----------
    mean, scale
        A descriptor is standardized as ``(descriptor - mean) * scale``.
    atoms, constant
        The dictionary D'.
    weights, bias
        The hyperplane w'.
    sparsity
        T, the most atoms in one code.
    """

    mean: Array
    scale: Array
    atoms: Array
    constant: Array
    weights: Array
    bias: float
    sparsity: int

    def __post_init__(self) -> None:
        n_atoms, length = self.atoms.shape
        shapes = self.mean.shape, self.scale.shape, self.constant.shape, self.weights.shape
        if shapes != ((length,), (length,), (length,), (n_atoms,)) or not 1 <= self.sparsity <= n_atoms:
            raise ValueError("The arrays of the patch classifier do not fit each other.")

    @classmethod
    def fit(cls, descriptors: Array, is_interest: Array, discriminative: bool = True) -> "SparseClassifier":
        """Learn from (J, n) descriptors and (J,) booleans, with discriminative or plain K-SVD.

        At most `MAX_PER_CLASS` patches of each class are used, and the classes weigh the same.

        Raises
        ------
        InputError
            If one of the two classes has no patch.
        """
        rows = _balanced_rows(np.asarray(is_interest, bool))
        training, labels = descriptors[rows].astype(np.float64), np.where(is_interest[rows], 1.0, -1.0)
        mean, scale = _standardization(training)
        signals = (training - mean) * scale
        sparsity = min(_SPARSITY, signals.shape[1])
        if discriminative:
            dictionary, plane = learn_discriminative(signals, labels, _N_ATOMS, sparsity, _ITERATIONS, _ROUNDS)
        else:  # with as many K-SVD iterations in all, so that the comparison is fair
            dictionary, plane = learn_plain(signals, labels, _N_ATOMS, sparsity, _ITERATIONS * (_ROUNDS + 1))
        return cls(mean, scale, *dictionary, *plane, sparsity)

    def decision(self, descriptors: Array) -> Array:
        """w'x' for each of the (J, n) descriptors, as float32. It is positive in an interest region."""
        dictionary = Dictionary(self.atoms, self.constant)
        decisions = np.empty(len(descriptors), np.float32)

        def decide(start: int, stop: int) -> None:
            codes = dictionary.encode((descriptors[start:stop] - self.mean) * self.scale, self.sparsity)
            decisions[start:stop] = np.einsum("jk,k->j", codes, self.weights) + self.bias

        over_spans(decide, len(descriptors), _ROWS_PER_TASK)
        return decisions


def _balanced_rows(is_interest: Array) -> Array:
    """A seeded sample of each class. A rare class is repeated, so that it gets its share of the atoms too."""
    classes = [np.flatnonzero(is_interest), np.flatnonzero(~is_interest)]
    if not all(map(len, classes)):
        raise InputError("The interest-region detector has patches of only one class; paint more of the other.")
    count = min(max(map(len, classes)), MAX_PER_CLASS)
    rng = np.random.default_rng(0)
    return np.concatenate([np.resize(rng.permutation(rows), count) for rows in classes])


def _standardization(descriptors: Array) -> tuple[Array, Array]:
    """Equal variance for each feature, and a mean squared length of 1. A constant feature is ignored."""
    mean, spread = descriptors.mean(axis=0), descriptors.std(axis=0)
    varies = spread > 1e-6 * np.abs(mean)  # any less is float32 rounding
    return mean, np.divide(1, spread * np.sqrt(varies.sum()), out=np.zeros_like(spread), where=varies)

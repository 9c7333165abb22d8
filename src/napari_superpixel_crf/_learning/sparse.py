"""Sparse codes (section 3): OMP (Eq. 12), plain and discriminative K-SVD (Eqs. 11, 14 to 18), and their classifier.

Signals, atoms and codes are rows here, where the paper has columns.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from .._parallel import kernel, over_spans
from ..errors import InputError
from ..image import Array

# Below these shares of its squared length, a signal is used up or an atom adds no new direction.
_EXPLAINED = 1e-12
_DEPENDENT = 1e-6

_SVM_PENALTY = 1.0  # C in Eq. 14
_TINY = 1e-12

_MOST_PER_CLASS = 800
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

    mean: Annotated[Array, Field(alias="mean")]
    scale: Annotated[Array, Field(alias="scale")]
    atoms: Annotated[Array, Field(alias="atoms")]
    constant: Annotated[Array, Field(alias="constant")]
    weights: Annotated[Array, Field(alias="weights")]
    bias: Annotated[float, Field(alias="bias")]
    sparsity: Annotated[int, Field(alias="sparsity")]

    def __post_init__(self) -> None:
        n_atoms, length = self.atoms.shape
        shapes = self.mean.shape, self.scale.shape, self.constant.shape, self.weights.shape
        if shapes != ((length,), (length,), (length,), (n_atoms,)) or not 1 <= self.sparsity <= n_atoms:
            raise ValueError("The arrays of the patch classifier do not fit each other.")

    @classmethod
    def fit(cls, descriptors: Array, is_interest: Array, discriminative: bool = True) -> SparseClassifier:
        """Learn from (J, n) descriptors and (J,) booleans, with discriminative or plain K-SVD.

        At most `_MOST_PER_CLASS` patches of each class are used, and the classes weigh the same.

        Raises
        ------
        InputError
            If one of the two classes has no patch.
        """
        rows = _balanced_rows(np.asarray(is_interest, bool))
        training = descriptors[rows].astype(np.float64)
        labels = np.where(is_interest[rows], 1.0, -1.0)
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


def learn_discriminative(
    signals: Array, labels: Array, n_atoms: int, sparsity: int, iterations: int, rounds: int
) -> tuple[Dictionary, Hyperplane]:
    """Eq. 17, the least-squares relaxation (Eq. 16) of Eq. 15, solved by turns of Eq. 18 and Eq. 14.

    The codes that Eq. 18 finds have seen the labels, so the SVM is trained on fresh ones, found as at prediction.
    """
    dictionary, plane = learn_plain(signals, labels, n_atoms, sparsity, iterations)
    for _ in range(rounds):
        dictionary = labelled_ksvd(signals, labels, dictionary, plane, sparsity, iterations)
        plane = linear_svm(dictionary.encode(signals, sparsity), labels)
    return dictionary, plane


def learn_plain(
    signals: Array, labels: Array, n_atoms: int, sparsity: int, iterations: int
) -> tuple[Dictionary, Hyperplane]:
    """Section 3.1: a dictionary learned without the labels, and then an SVM on its codes."""
    dictionary = ksvd(signals, initial_dictionary(signals, n_atoms), sparsity, iterations)
    return dictionary, linear_svm(dictionary.encode(signals, sparsity), labels)


def labelled_ksvd(
    signals: Array, labels: Array, dictionary: Dictionary, plane: Hyperplane, sparsity: int, iterations: int
) -> Dictionary:
    """Eq. 18: K-SVD of Y stacked on H, starting from D' stacked on w'. Returns the new D'."""
    scale = np.sqrt(np.mean(np.sum((signals - dictionary.constant) ** 2, axis=1)))  # H gets the range of Y
    stacked = Dictionary(
        _unit_rows(np.column_stack([dictionary.atoms, scale * plane.weights])),
        np.append(dictionary.constant, scale * plane.bias),
    )
    atoms, constant = ksvd(np.column_stack([signals, scale * labels]), stacked, sparsity, iterations)
    return Dictionary(_unit_rows(atoms[:, :-1]), constant[:-1])


def linear_svm(codes: Array, labels: Array) -> Hyperplane:
    """Eq. 14, for labels of -1 and 1."""
    from sklearn.svm import SVC  # slow to import, and not needed to predict

    svm = SVC(kernel="linear", C=_SVM_PENALTY, tol=1e-2).fit(codes, labels)
    return Hyperplane(svm.coef_[0], float(svm.intercept_[0]))


def ksvd(signals: Array, dictionary: Dictionary, sparsity: int, iterations: int) -> Dictionary:
    """Eq. 11: lower the reconstruction error by turns of sparse coding and of updating each atom."""
    for _ in range(iterations):
        codes = dictionary.encode(signals, sparsity)
        residual = signals - dictionary.constant - codes @ dictionary.atoms
        atoms = dictionary.atoms.copy()
        worst = iter(np.argsort(-np.sum(residual**2, axis=1), kind="stable"))
        for k, coefficients in enumerate(codes.T):
            users = np.flatnonzero(coefficients)
            if len(users):
                atoms[k], residual[users] = _best_atom(residual[users] + np.outer(coefficients[users], atoms[k]))
            elif (badly_coded := residual[next(worst, 0)]).any():
                atoms[k] = _unit_rows(badly_coded)
        # With its coefficients held at 1, the best constant atom leaves a residual of mean zero.
        dictionary = Dictionary(atoms, dictionary.constant + residual.mean(axis=0))
    return dictionary


def initial_dictionary(signals: Array, n_atoms: int) -> Dictionary:
    """Seeded random signals as atoms, about their mean as the constant atom."""
    rng = np.random.default_rng(0)
    mean = signals.mean(axis=0)
    atoms = signals[rng.choice(len(signals), n_atoms, replace=len(signals) < n_atoms)] - mean
    # The jitter gives a direction to a signal that equals the mean, and parts repeated ones.
    return Dictionary(_unit_rows(atoms + rng.normal(0, 1e-3, atoms.shape)), mean)


class Dictionary(NamedTuple):
    """D' of Eq. 17: (K, n) atoms of unit length, and the constant atom, whose coefficient is 1 in every code."""

    atoms: Array
    constant: Array

    def encode(self, signals: Array, sparsity: int) -> Array:
        """X' of Eq. 17, without its row of ones."""
        return sparse_codes(signals - self.constant, self.atoms, sparsity)


class Hyperplane(NamedTuple):
    """w' = [w, b] of Eq. 17."""

    weights: Array
    bias: float


def sparse_codes(signals: Array, atoms: Array, sparsity: int) -> Array:
    """Eq. 12: code each of the (J, n) `signals` with at most `sparsity` of the (K, n) unit-length `atoms`.

    Returns
    -------
    ndarray
        The (J, K) float32 codes, such that ``codes @ atoms`` approximates `signals`.
    """
    atoms = np.ascontiguousarray(atoms, np.float64)
    codes = np.zeros((len(signals), len(atoms)), np.float32)
    work = np.zeros((sparsity + 2, len(atoms)))
    chosen = np.zeros(min(sparsity, len(atoms)), np.int64)
    _pursue(np.ascontiguousarray(signals, np.float32), atoms.T.copy(), atoms @ atoms.T, work, chosen, codes)
    return codes


@kernel
def _pursue(signals: Array, columns: Array, gram: Array, work: Array, chosen: Array, codes: Array) -> None:
    """Orthogonalize each chosen atom against the earlier ones, using only inner products with the atoms.

    `basis[t, k]` is atom k's component along the t-th orthonormal direction, `along[t]` is the signal's, and
    `correlation[k]` is atom k's inner product with what is left of the signal.
    """
    n_atoms = len(gram)
    correlation = work[0]
    along = work[1]
    basis = work[2:]
    for j in range(len(signals)):
        energy = 0.0
        for k in range(n_atoms):
            correlation[k] = 0.0
        for i in range(signals.shape[1]):
            value = np.float64(signals[j, i])
            energy += value * value
            for k in range(n_atoms):
                correlation[k] += value * columns[i, k]

        used = 0
        while used < len(chosen):
            best = 0
            strongest = 0.0
            for k in range(n_atoms):
                if correlation[k] * correlation[k] > strongest:
                    best = k
                    strongest = correlation[k] * correlation[k]
            for k in range(n_atoms):
                basis[used, k] = gram[best, k]
            for t in range(used):
                shared = basis[t, best]
                for k in range(n_atoms):
                    basis[used, k] -= shared * basis[t, k]
            if strongest <= _EXPLAINED * energy or basis[used, best] <= _DEPENDENT:
                break
            inverse_length = 1.0 / np.sqrt(basis[used, best])
            component = correlation[best] * inverse_length
            for k in range(n_atoms):
                basis[used, k] *= inverse_length
                correlation[k] -= component * basis[used, k]
            chosen[used] = best
            along[used] = component
            used += 1

        for t in range(used - 1, -1, -1):  # back from the orthonormal directions to the atoms
            for later in range(t + 1, used):
                along[t] -= basis[t, chosen[later]] * along[later]
            along[t] /= basis[t, chosen[t]]
            codes[j, chosen[t]] = along[t]


def _best_atom(error: Array) -> tuple[Array, Array]:
    """The first right singular vector of `error`, and what is left of `error` without that direction."""
    atom = np.linalg.eigh(error.T @ error)[1][:, -1]
    atom = atom * np.sign(atom[np.abs(atom).argmax()])  # LAPACK builds differ in the sign
    return atom, error - np.outer(error @ atom, atom)


def _unit_rows(rows: Array) -> Array:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), _TINY)


def _balanced_rows(is_interest: Array) -> Array:
    """A seeded sample of each class. A rare class is repeated, so that it gets its share of the atoms too."""
    classes = [np.flatnonzero(is_interest), np.flatnonzero(~is_interest)]
    if not all(map(len, classes)):
        raise InputError("The interest-region detector has patches of only one class; paint more of the other.")
    count = min(max(map(len, classes)), _MOST_PER_CLASS)
    rng = np.random.default_rng(0)
    return np.concatenate([np.resize(rng.permutation(rows), count) for rows in classes])


def _standardization(descriptors: Array) -> tuple[Array, Array]:
    """Equal variance for each feature, and a mean squared length of 1. A constant feature is ignored."""
    mean = descriptors.mean(axis=0)
    spread = descriptors.std(axis=0)
    varies = spread > 1e-6 * np.abs(mean)  # any less is float32 rounding
    return mean, np.divide(1, spread * np.sqrt(varies.sum()), out=np.zeros_like(spread), where=varies)

"""Dictionary learning: plain K-SVD (Eq. 11), and the paper's discriminative K-SVD (Eqs. 14 to 18).

Signals, atoms and codes are rows here, where the paper has columns.
"""

from typing import NamedTuple

import numpy as np

from ..image import Array
from .omp import sparse_codes

_SVM_PENALTY = 1.0  # C in Eq. 14
_TINY = 1e-12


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


def initial_dictionary(signals: Array, n_atoms: int) -> Dictionary:
    """Seeded random signals as atoms, about their mean as the constant atom."""
    rng = np.random.default_rng(0)
    mean = signals.mean(axis=0)
    atoms = signals[rng.choice(len(signals), n_atoms, replace=len(signals) < n_atoms)] - mean
    # The jitter gives a direction to a signal that equals the mean, and parts repeated ones.
    return Dictionary(_unit_rows(atoms + rng.normal(0, 1e-3, atoms.shape)), mean)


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


def linear_svm(codes: Array, labels: Array) -> Hyperplane:
    """Eq. 14, for labels of -1 and 1."""
    from sklearn.svm import SVC  # slow to import, and not needed to predict

    svm = SVC(kernel="linear", C=_SVM_PENALTY, tol=1e-2).fit(codes, labels)
    return Hyperplane(svm.coef_[0], float(svm.intercept_[0]))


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


def learn_plain(
    signals: Array, labels: Array, n_atoms: int, sparsity: int, iterations: int
) -> tuple[Dictionary, Hyperplane]:
    """Section 3.1: a dictionary learned without the labels, and then an SVM on its codes."""
    dictionary = ksvd(signals, initial_dictionary(signals, n_atoms), sparsity, iterations)
    return dictionary, linear_svm(dictionary.encode(signals, sparsity), labels)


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


def _best_atom(error: Array) -> tuple[Array, Array]:
    """The first right singular vector of `error`, and what is left of `error` without that direction."""
    atom = np.linalg.eigh(error.T @ error)[1][:, -1]
    atom = atom * np.sign(atom[np.abs(atom).argmax()])  # LAPACK builds differ in the sign
    return atom, error - np.outer(error @ atom, atom)


def _unit_rows(rows: Array) -> Array:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), _TINY)

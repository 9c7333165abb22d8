"""Orthogonal matching pursuit (Eq. 12)."""

import numpy as np

from ..image import Array
from ..threads import kernel

# Below these shares of its squared length, a signal is used up or an atom adds no new direction.
_EXPLAINED = 1e-12
_DEPENDENT = 1e-6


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
    correlation, along, basis = work[0], work[1], work[2:]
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
            best, strongest = 0, 0.0
            for k in range(n_atoms):
                if correlation[k] * correlation[k] > strongest:
                    best, strongest = k, correlation[k] * correlation[k]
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
            chosen[used], along[used] = best, component
            used += 1

        for t in range(used - 1, -1, -1):  # back from the orthonormal directions to the atoms
            for later in range(t + 1, used):
                along[t] -= basis[t, chosen[later]] * along[later]
            along[t] /= basis[t, chosen[t]]
            codes[j, chosen[t]] = along[t]

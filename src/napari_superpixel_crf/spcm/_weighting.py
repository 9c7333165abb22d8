"""How much each block of a descriptor counts in a Gaussian kernel, learned from the error on left-out groups."""

import numpy as np

from ..image import Array

_USUAL_RIDGE = 0.03
_MOST_DEVIATIONS = 4.0
_STEPS = 15


def learn_weights(distances: Array, targets: Array, groups: Array) -> tuple[Array, float]:
    """A factor on each block's (n, n) share of the kernel's exponent, and the ridge for (n, classes) `targets`.

    The logarithms of each factor, of one that all share and of the ridge have a unit normal prior, so with few groups
    they stay near their usual values.
    """
    from scipy.optimize import minimize  # slow to load, and the docks open without it

    is_same_group = groups[:, np.newaxis] == groups
    evidence = len(np.unique(groups)) * (targets.shape[1] - 1) / 2

    def unpack(logs: Array) -> tuple[Array, float]:
        return np.exp(logs[:-2] + logs[-2]), float(_USUAL_RIDGE * np.exp(logs[-1]))

    def cost(logs: Array) -> tuple[float, Array]:
        factors, ridge = unpack(logs)
        kernel = np.exp(-np.tensordot(factors, distances, 1))
        error, slopes = left_out_error(kernel + ridge * np.eye(len(kernel)), targets, is_same_group)
        by_factor = -factors * np.tensordot(distances, slopes * kernel)
        gradient = np.array([*by_factor, by_factor.sum(), ridge * slopes.trace()])
        return evidence * np.log(error) + logs @ logs / 2, evidence / error * gradient + logs

    start = np.zeros(len(distances) + 2)
    bounds = [(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)] * len(start)
    return unpack(minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": _STEPS}).x)


def left_out_error(kernel: Array, targets: Array, is_same_group: Array) -> tuple[float, Array]:
    """The squared error of kernel regression with each group left out in turn, and its slope by each kernel entry."""
    inverse = np.linalg.inv(kernel)
    within_groups = np.linalg.inv(inverse * is_same_group)
    weights = inverse @ targets
    errors = within_groups @ weights
    pulls = 2 * within_groups @ errors
    slopes = inverse @ ((pulls @ errors.T * is_same_group) @ inverse - pulls @ weights.T)
    return float(np.square(errors).sum()), slopes

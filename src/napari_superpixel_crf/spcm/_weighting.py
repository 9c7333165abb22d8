"""How much each block of a descriptor counts in a sum of kernels, learned from the error on left-out groups."""

import numpy as np

from ..image import Array

_USUAL_RIDGE = 0.03
_MOST_DEVIATIONS = 4.0
_STEPS = 10


def learn_shares(kernels: Array, targets: Array, groups: Array) -> tuple[Array, float]:
    """The share of each of the (blocks, n, n) `kernels`, and the ridge for (n, classes) `targets`.

    The logarithms of each share, of a factor on them all and of the ridge have a unit normal prior, so with few groups
    they stay near their usual values.
    """
    from scipy.optimize import minimize  # slow to load, and the docks open without it

    is_same_group = groups[:, np.newaxis] == groups
    evidence = len(np.unique(groups)) * (targets.shape[1] - 1) / 2

    def unpack(logs: Array) -> tuple[Array, float]:
        return np.exp(logs[:-2] + logs[-2]) / len(kernels), float(_USUAL_RIDGE * np.exp(logs[-1]))

    def cost(logs: Array) -> tuple[float, Array]:
        shares, ridge = unpack(logs)
        kernel = np.tensordot(shares, kernels, 1) + ridge * np.eye(len(targets))
        error, slopes = left_out_error(kernel, targets, is_same_group)
        by_share = shares * np.tensordot(kernels, slopes)
        gradient = np.array([*by_share, by_share.sum(), ridge * slopes.trace()])
        return evidence * np.log(error) + logs @ logs / 2, evidence / error * gradient + logs

    start = np.zeros(len(kernels) + 2)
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

"""The contrast potential: how a region compares with the objects and the background of its own image."""

import numpy as np

from ..image import Array
from ..tune import T
from .features import View, compress

_LEAST_MEAN = 1e-3


def contrast_costs(gamma: Array) -> Array:
    """Eqs. 5 and 6, added up, as the (n, 2) cost of background and of object. Eq. 4 clamps the auxiliary nodes."""
    likely = gamma > 0.5
    return np.column_stack([np.where(likely, 2 * gamma, gamma), np.where(likely, 1 - gamma, 2 * (1 - gamma))])


def ratio_features(view: View, probability: Array, active: Array) -> Array:
    """g_p = {f_p, f_p / f_o, f_p / f_b}, with the means taken over the local potential's labelling."""
    areas, features = view.level.graph.areas, view.appearance

    def mean(chosen: Array, doubt: Array) -> Array:
        weights = areas * (chosen & active) + 1e-9 * doubt + 1e-30
        return np.maximum(weights @ features / weights.sum(), _LEAST_MEAN).astype(np.float32)

    objects, background = mean(probability > 0.5, probability), mean(probability <= 0.5, 1 - probability)
    return np.hstack([features, features / objects, features / background])


def relative_features(view: View, probability: Array, active: Array) -> Array:
    """Where a region lies between the objects and the background, both of the whole image and of its surroundings."""
    level, colours = view.level, view.colours
    inside = (probability > 0.5).astype(np.float32)
    near = level.around(T("creach", 2))
    height = view.height[:, None]
    w = inside * (view.height < 3)
    whole = (w @ colours + 1e-3 * view.axis) / (w.sum() + 1e-3)
    top = near.weighted_mean(height, inside, np.float32(1), T("ctrust", 0.05))
    bottom = near.weighted_mean(colours, 1 - inside, np.float32(0), 0.02)
    low = bottom @ view.axis[:, None]
    step = np.maximum(top - low, T("cmin", 0.4))
    soft = level.around(0.75).mean(height)
    parts = dict(
        f=view.features,
        c=view.appearance,
        t=compress((height - low) / step) * T("ct", 2),
        n=compress((soft - low) / step) * T("cn", 1),
        b=compress((colours - bottom) / step),
        o=compress(colours - whole),
        s=np.log(step) * 0.5,
        l=compress(low),
        p=level.around(0.75).mean(probability[:, None]),
    )
    return np.hstack([parts[k] for k in T("cfeat", "ftnbos")])


CONTRAST_FEATURES = {"multiscale": relative_features, "colour": ratio_features}

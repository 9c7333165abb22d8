"""How the features change with another stain, exposure or focus. Training learns to disregard such changes."""

import numpy as np

from ..._parallel import thread_map
from ...image import Array
from ...regions._filters import gaussian
from .features import Octaves, Pyramid, cell_features

_STRONGER = 1.35  # the factor on optical density
_DIMMER = 0.8
_OTHER_HUE = 1.2  # the factor on one channel's density
_DEFOCUS = 0.7  # pixels


def drift_of(planes: Array, voxel: tuple[float, ...], count: int) -> Array:
    """`count` random changes of the features of this piece of tissue, as rows."""
    planes = planes.clip(0)
    octaves = Octaves(voxel, planes.shape[1:])
    thirds = np.arange(len(planes)).reshape(-1, 1, 1, 1) % 3
    hues = [planes ** np.where(thirds == third, np.float32(_OTHER_HUE), np.float32(1)) for third in np.unique(thirds)]
    variants = [planes, planes**_STRONGER, planes * _DIMMER, gaussian(planes, (0, _DEFOCUS, _DEFOCUS))]
    plain, *others = thread_map(
        lambda variant: cell_features(Pyramid.of(variant, octaves))[0].T.astype(np.float32),
        variants + hues * (len(planes) > 1),
    )
    rng = np.random.default_rng(0)
    cells = rng.integers(len(plain), size=count)
    return np.sum([rng.standard_normal((count, 1), np.float32) * (other - plain)[cells] for other in others], axis=0)

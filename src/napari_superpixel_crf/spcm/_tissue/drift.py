"""How features change with another stain, exposure or focus, or with glass nearby. Training disregards such changes."""

import numpy as np

from ..._parallel import thread_map
from ...image import Array
from ...regions._filters import gaussian
from .features import CELL, Octaves, Pyramid, cell_features

_STRONGER = 1.35  # the factor on optical density
_DIMMER = 0.8
_OTHER_HUE = 1.2  # the factor on one channel's density
_DEFOCUS = 0.7  # pixels
_GLASS = np.float32(0.95)
_GLASS_SHARE = 0.2  # of the piece's width: dark on one side, and bright on the other


def drift_of(planes: Array, voxel: tuple[float, ...], count: int) -> Array:
    """`count` random changes of the features of this piece of tissue, as rows."""
    planes = planes.clip(0)
    octaves = Octaves(voxel, planes.shape[1:])
    thirds = np.arange(len(planes)).reshape(-1, 1, 1, 1) % 3
    hues = [planes ** np.where(thirds == third, np.float32(_OTHER_HUE), np.float32(1)) for third in np.unique(thirds)]
    across = np.linspace(0, 1, planes.shape[-1])
    is_glass = np.minimum(across, 1 - across) < _GLASS_SHARE
    variants = [planes**_STRONGER, planes * _DIMMER, gaussian(planes, (0, _DEFOCUS, _DEFOCUS))]
    plain, beside_glass, *others = thread_map(
        lambda variant: cell_features(Pyramid.of(variant, octaves)).table.T.astype(np.float32),
        [planes, np.where(is_glass, _GLASS * (across > 0.5), planes), *variants, *hues * (len(planes) > 1)],
    )
    in_glass = np.resize(is_glass[:: octaves.steps(CELL)[-1]], len(plain))
    others.append(np.where(in_glass[:, np.newaxis], plain, beside_glass))
    rng = np.random.default_rng(0)
    cells = rng.integers(len(plain), size=count)
    return np.sum([rng.standard_normal((count, 1), np.float32) * (other - plain)[cells] for other in others], axis=0)

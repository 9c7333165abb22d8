"""The feature vector f_p of each region."""

from dataclasses import dataclass

import numpy as np

from ..image import Array
from ..regions.filters import gabor_magnitude
from ..threads import thread_map
from ..tune import T
from .exposure import Stain
from .prepared import Level

_GABOR_WAVELENGTH = 6.0
_LUV_OFFSETS = np.array([0, 90, 140], np.float32)  # the least L, u and v of any RGB colour, so that ratios have a meaning


@dataclass(frozen=True)
class View:
    """A level as one model reads it.

    `features` feed the local SVM. `appearance` is what the other potentials compare between regions. `colours` are the
    regions' colours free of exposure, `gain` is what a plane's unit is worth there, and `height` is their position
    from background (0) to object (1).
    """

    level: Level
    features: Array
    appearance: Array
    colours: Array
    gain: Array
    axis: Array
    height: Array


def multiscale_view(level: Level, stain: Stain) -> View:
    """Colour, context, texture and curvature, all relative to the image's own background and step."""
    exposure = stain.exposure(level)
    colours = (level.colours - exposure.background) * exposure.gain
    height = colours @ stain.axis
    near, far, texture, slope = level.remember("multiscale", lambda: _filter_bank(level))
    soft = compress(colours)
    shape = [part for reach in T("shape", (1,)) for part in level.around(reach).derivatives(compress(height)[:, None])]
    parts = dict(
        c=soft,
        n=compress((near - exposure.background) * exposure.gain),
        f=compress((far - exposure.background) * exposure.gain),
        t=np.sqrt(texture * exposure.gain),
        g=np.sqrt(slope * exposure.gain),
        s=np.hstack(shape),
    )
    features = np.hstack([parts[k] * T("w" + k, 1.0) for k in T("feat", "cnftgs")])
    return View(level, features, soft, colours, exposure.gain, stain.axis, height)


def compress(values: Array) -> Array:
    """Linear up to about one step and logarithmic beyond, so that outliers stay in reach of the kernel."""
    return np.arcsinh(values)


def _filter_bank(level: Level) -> tuple[Array, Array, Array, Array]:
    detail = level.graph.means(np.abs(level.sharp_planes - level.planes))
    squares = level.graph.means(level.planes**2)
    spread = np.sqrt(np.maximum(squares - level.colours**2, 0))
    return level.around(0.75).mean(level.colours), level.around(2).mean(level.colours), level.around(0.75).mean(detail), spread


def colour_view(level: Level, stain: Stain) -> View:
    """Section 4.2: mean RGB, LUV, Gabor-filtered RGB and grey. Other images than RGB have no LUV."""
    features = level.remember("colour features", lambda: _colour_features(level))
    exposure = stain.exposure(level)
    colours = (level.colours - exposure.background) * exposure.gain
    return View(level, features, features, colours, exposure.gain, stain.axis, colours @ stain.axis)


def _colour_features(level: Level) -> Array:
    from ..regions.colour import rgb_to_luv

    planes = level.from_black()
    means = level.graph.means(planes)
    gabor = level.graph.means(np.stack(thread_map(lambda plane: gabor_magnitude(plane, _GABOR_WAVELENGTH), planes)))
    luv = [(level.graph.means(rgb_to_luv(planes)) + _LUV_OFFSETS) / 100] if len(planes) == 3 else []
    return np.hstack([means, *luv, gabor, means.mean(axis=1, keepdims=True)])


VIEWS = {"multiscale": multiscale_view, "colour": colour_view}

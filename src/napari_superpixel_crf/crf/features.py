"""The feature vector f_p of each region."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..image import Array
from ..learning.tables import LazyTable, Rows, Table
from ..regions.filters import gabor_magnitude
from ..threads import thread_map, together
from .exposure import Stain
from .prepared import Level
from .scan import scan_planes

NEAR, CLOSE, FAR = 0.64, 0.85, 1.7  # reaches in superpixel sizes, from the adjacent regions to a quarter of an object
_GLASS = -0.6  # steps
_WIDE = 4.0
_SCAN_COHESION = 8.0  # a lesion is one smooth mass, however patchy its uptake
_GABOR_WAVELENGTH = 6.0
_LUV_OFFSETS = np.array(
    [0, 90, 140], np.float32
)  # the least L, u and v of any RGB colour, so that ratios have a meaning
_ODD_HUE = 15.0  # log odds against a region that is twice as far off the objects' hue as they ever are


@dataclass(frozen=True)
class View:
    """A level as one model reads it.

    `features` feed the local SVM, and `appearance` is what the other potentials compare between regions. `colours` are
    free of exposure, as are the mean colours `near` by; `gain` is what a plane's unit is worth there, and `height` is
    their position along `axis` from background (0) to object (1). `handicap` is subtracted from the log odds of the
    stained class, because an SVM's guess about a colour that nobody painted means nothing. `tissue` holds the ranks of
    calibrated channels that have no part in `height`, such as the CT beside a PET. `cohesion` scales the smooth
    potential. `intensities` gives the planes that patches are cut from.
    Below the height `floor` lies bare glass.
    """

    level: Level
    features: Table
    appearance: Array
    colours: Array
    near: Callable[[Rows], Array]
    gain: Array
    axis: Array
    height: Array
    handicap: Array
    tissue: Array
    cohesion: float = 1.0
    floor: float = -np.inf
    intensities: Callable[[Level], Array] = Level.from_black


def multiscale_view(level: Level, stain: Stain) -> View:
    """Colour, context and curvature relative to the image's own background and step, or ranks where calibrated."""
    exposure, context = together(lambda: stain.exposure(level), lambda: mean_colours(level))
    axis, calibration = stain.direction.axis, stain.calibration
    height, is_relative = exposure.colours.dot(axis), len(calibration.channels) < len(level.planes)
    ranks = [calibration.ranks(level, colours) for colours in (level.colours, *context)]
    ranks += [level.around(_WIDE).mean(ranks[0])] if ranks[0].size else []
    soft, shape = together(
        lambda: compress(exposure.colours),
        lambda: level.around(CLOSE).derivatives(compress(height)) if is_relative else None,
    )

    def near(rows: Rows, reach: int = 0) -> Array:
        return (context[reach][rows] - exposure.background[rows]) * exposure.gain

    def features(rows: Rows) -> list[Array]:
        relative = [soft[rows], compress(near(rows)), compress(near(rows, 1)), shape[rows]] if is_relative else []
        return [part[rows] for part in ranks] + relative

    # The leading channel enters the contrast potential relative to the image, and the others as they are.
    others = stain.direction.damping[calibration.channels] == 0
    return View(
        level,
        LazyTable(len(height), features),
        soft,
        exposure.colours,
        near,
        exposure.gain,
        axis,
        height,
        _ODD_HUE * exposure.oddness,
        np.hstack([part[:, others] for part in ranks[:2]]),
        _SCAN_COHESION if ranks[0].size else 1.0,
        _GLASS if stain.direction.in_tissue else -np.inf,
    )


def mean_colours(level: Level) -> list[Array]:
    """Near and far around each region. They need no strokes."""
    return level.remember("context", lambda: thread_map(level.mean_around, (NEAR, FAR)))


def compress(values: Array) -> Array:
    """Linear up to about one step and logarithmic beyond, so that outliers stay in reach of the kernel."""
    return np.arcsinh(values)


def colour_view(level: Level, stain: Stain) -> View:
    """Section 4.2: mean RGB, LUV, Gabor-filtered RGB and grey. Other images than RGB have no LUV."""
    return _plain_view(level, stain, level.remember("colour features", lambda: _colour_features(level)))


def scan_view(level: Level, stain: Stain) -> View:
    """Section 4.1: mean CT and mean PET."""
    features = level.remember("scan features", lambda: level.graph.means(scan_planes(level)))
    return replace(_plain_view(level, stain, features), intensities=scan_planes)


def _plain_view(level: Level, stain: Stain, features: Array) -> View:
    exposure = stain.exposure(level)
    colours, axis, handicap = exposure.colours, stain.direction.axis, np.zeros(len(features), np.float32)
    return View(
        level,
        features,
        features,
        colours,
        colours.__getitem__,
        exposure.gain,
        axis,
        colours @ axis,
        handicap,
        colours[:, :0],
    )


def _colour_features(level: Level) -> Array:
    from ..regions.colour import rgb_to_luv

    planes = level.from_black()
    means = level.graph.means(planes)
    gabor = level.graph.means(np.stack(thread_map(lambda plane: gabor_magnitude(plane, _GABOR_WAVELENGTH), planes)))
    luv = [(level.graph.means(rgb_to_luv(planes)) + _LUV_OFFSETS) / 100] if len(planes) == 3 else []
    return np.hstack([means, *luv, gabor, means.mean(axis=1, keepdims=True)])


VIEWS = {"multiscale": multiscale_view, "colour": colour_view, "pet-ct": scan_view}

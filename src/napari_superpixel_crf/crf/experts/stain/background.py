"""The smooth background under the objects, and how rough the image is around it. Neither needs labels."""

from dataclasses import dataclass

import numpy as np

from ....image import Array
from ...prepared import Level
from .direction import Direction, along_and_across, palest, quantile, thin

_REACH = 8.5  # superpixel sizes, about one object
_MOSTLY_GLASS = 0.25
_OTHER_HUE = 0.25  # tangent of an angle


@dataclass(frozen=True)
class Background:
    """`colours` is the background under each region, and `contrast` the region's colour above it.

    `heights` is that contrast along the axis. `roughness` holds the texture, which is the usual difference between
    neighbouring regions and so ignores uneven light, and the pixel noise.
    """

    colours: Array
    contrast: Array
    heights: Array
    roughness: Array

    @classmethod
    def of(cls, level: Level, direction: Direction) -> "Background":
        return level.remember("background", lambda: cls._estimate(level, direction), direction)

    @classmethod
    def _estimate(cls, level: Level, direction: Direction) -> "Background":
        """The background is the local mean of whatever does not rise above the local mean."""
        projection, around = direction.axis * direction.units(level), level.around(_REACH)
        levels = level.colours.dot(projection)  # with one channel, `@` takes 30 times as long
        roughness, middle, glass_level = level.whole.value("ground", lambda: _ground(level, direction, levels))
        glass = levels < glass_level
        if glass.any():
            mean = around.weighted_mean(level.colours, ~glass, middle, 0.01)
        else:
            mean = level.remember("wide mean", lambda: around.mean(level.colours))
        colours = around.weighted_mean(
            level.colours, (levels - mean.dot(projection) < 2 * roughness[0]) & ~glass, mean, 0.01
        )
        contrast = (level.colours - colours) * direction.units(level)
        return cls(colours, contrast, contrast.dot(direction.axis), roughness)


def _ground(level: Level, direction: Direction, levels: Array) -> tuple[Array, Array, float]:
    """The roughness, the middle colour, and the level along the axis below which a region is bare glass.

    As background, gaps in the tissue would make the tissue around them look like objects. They lie far below the
    middle colour. So does the true background of a crowded field, but from there the way up has the objects' own hue.
    """
    units = direction.units(level)
    first, second = (levels[thin(ends)] for ends in level.graph.ends)
    colours, levels = thin(level.colours), thin(levels)

    def without(pale: float) -> tuple[Array, Array, float]:
        differences = np.abs(first - second)[np.maximum(first, second) >= pale]
        # From the lower quartile, because in a crowded field most pairs straddle some object's edge.
        texture = 2.12 * quantile(differences, 0.25) if differences.size else 0
        roughness = np.maximum(np.array([texture, np.linalg.norm(level.noise * direction.axis * units)]), 1e-4)
        middle = np.median(colours[levels >= pale], axis=0)
        usual = float(middle @ (direction.axis * units))
        depth = max((quantile(levels[levels >= pale], 0.98) - usual) / 2, 4 * float(roughness[0]))
        glass_level = max(usual - depth, pale)
        glass = colours[levels < glass_level]
        if len(glass):
            along, across = along_and_across((middle - glass.mean(axis=0, keepdims=True)) * units, direction.step)
            if across[0] > _OTHER_HUE * along[0]:
                return roughness, middle, glass_level
        return roughness, middle, -np.inf

    # On a whole slide most regions are glass, which must not pass for the tissue's colour and texture.
    if direction.in_tissue and _MOSTLY_GLASS < (levels < (pale := palest(levels))).mean() < 1:
        tissue = without(pale)
        if tissue[2] >= pale:
            return tissue
    return without(-np.inf)

"""The smooth background under the objects, and the direction in colour space that leads from it to them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from ...image import Array
from .._prepared import Superpixels
from .._strokes import PaintedRegions

_SAMPLE = 10_000
_ON_GLASS = 0.4  # of a class's strokes
_PINK = 0.92
_LOUDEST = 3.0
_UNPAINTED = 0.1  # of an image's weight, for each class that it lacks
_APART = 1.5  # deviations of the objects' colour

_REACH = 8.5  # superpixel sizes, about one object
_MOSTLY_GLASS = 0.25
_OTHER_HUE = 0.25  # tangent of an angle


@dataclass(frozen=True)
class Direction:
    """`step` is the objects' colour minus that of the class most like them. `axis` projects colours onto it, with each
    channel counting for its reliability. Both are in `units`, which `damping` scales for each channel.

    `in_tissue` says that the objects are stained, and that their background was painted on tissue, not on bare glass.
    """

    step: Annotated[Array, Field(alias="step")]
    axis: Annotated[Array, Field(alias="axis")]
    damping: Annotated[Array, Field(alias="damping")]
    in_tissue: Annotated[bool, Field(alias="in_tissue")] = False

    @classmethod
    def fit(cls, shown: list[tuple[Superpixels, PaintedRegions]], object_class: int, calibrated: bool) -> Direction:
        spans = np.mean([superpixels.span / superpixels.span.max() for superpixels, _ in shown], axis=0)
        plain = cls._fit(shown, object_class, np.ones(len(spans)))
        lead = np.abs(plain.axis * plain.step).argmax()
        # A channel of far larger values must not drown the one that shows the objects. Unlike units do not mix at all.
        damping = 1.0 * (np.arange(len(spans)) == lead) if calibrated else np.minimum(_LOUDEST * spans[lead] / spans, 1)
        found = plain if damping.min() == 1 else cls._fit(shown, object_class, damping)
        if calibrated or len(spans) == 1 or found.axis.sum() > 0:
            return found
        on_glass = []
        for superpixels, part in shown:
            levels = superpixels.colours @ (found.axis * found.units(superpixels))
            is_pale = (levels[part.regions] < _palest(levels)) & ~_is_pink(superpixels, part.regions)
            on_glass += [is_pale[part.classes == value].mean() for value in np.setdiff1d(part.classes, object_class)]
        return replace(found, in_tissue=bool(max(on_glass, default=1) < _ON_GLASS))

    def units(self, superpixels: Superpixels) -> Array:
        """What a plane's unit is worth on one scale for all channels, so that hues can be compared."""
        return _units(superpixels, self.damping)

    @classmethod
    def _fit(cls, shown: list[tuple[Superpixels, PaintedRegions]], object_class: int, damping: Array) -> Direction:
        steps = []
        spreads = []
        leads = []
        weights = []
        n_classes = len(np.unique(np.concatenate([part.classes for _, part in shown])))
        for superpixels, part in shown:
            units = _units(superpixels, damping)
            groups = {
                c: superpixels.colours[thin(part.regions[part.classes == c])] * units for c in np.unique(part.classes)
            }
            own = groups.pop(object_class)
            everything = thin(superpixels.colours) * units
            centre = np.median(own, axis=0)
            others, weight = _rivals(own, list(groups.values()), everything, n_classes)
            rival = others[int(np.argmin([np.linalg.norm(np.median(other, axis=0) - centre) for other in others]))]
            step = centre - np.median(rival, axis=0)
            spread = np.hypot(_deviation(own), _deviation(rival))
            size = max(np.linalg.norm(np.hypot(step, spread)), 1e-9)
            weights.append(weight)
            steps.append(step / size)
            spreads.append(spread / size)
            leads.append((centre - np.median(everything, axis=0) if len(others) > 1 else step) / size)
        step, spread = np.average(steps, 0, weights), np.average(spreads, 0, weights)
        if not step.any():
            step = damping
        axis = step / (spread**2 + step**2 / 4 + 1e-6)
        # Objects between two other classes still have to rise above the commonest one.
        sign = -1 if axis @ np.average(leads, 0, weights) < 0 else 1
        return cls((sign * step).astype(np.float32), (sign * axis / np.linalg.norm(axis)).astype(np.float32), damping)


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
    def of(cls, superpixels: Superpixels, direction: Direction) -> Background:
        return superpixels.remember("background", lambda: cls._estimate(superpixels, direction), direction)

    @classmethod
    def _estimate(cls, superpixels: Superpixels, direction: Direction) -> Background:
        """The background is the local mean of whatever does not rise above the local mean."""
        projection = direction.axis * direction.units(superpixels)
        around = superpixels.around(_REACH)
        levels = superpixels.colours.dot(projection)  # with one channel, `@` takes 30 times as long
        roughness, middle, glass_level = superpixels.whole.value(
            "ground", lambda: _ground(superpixels, direction, levels)
        )
        glass = levels < glass_level
        if glass.any():
            mean = around.weighted_mean(superpixels.colours, ~glass, middle, 0.01)
        else:
            mean = superpixels.remember("wide mean", lambda: around.mean(superpixels.colours))
        colours = around.weighted_mean(
            superpixels.colours, (levels - mean.dot(projection) < 2 * roughness[0]) & ~glass, mean, 0.01
        )
        contrast = (superpixels.colours - colours) * direction.units(superpixels)
        return cls(colours, contrast, contrast.dot(direction.axis), roughness)


def along_and_across(colours: Array, hue: Array) -> tuple[Array, Array]:
    """The length of each colour along a hue, and across it."""
    along = colours.dot(hue / np.linalg.norm(hue))
    return along, np.sqrt(np.maximum(np.einsum("ij,ij->i", colours, colours) - along**2, 0))


def thin(values: Array, most: int = _SAMPLE) -> Array:
    """An even sample, for statistics that need no more."""
    return values[:: 1 + len(values) // most]


def quantile(values: Array, share: float) -> float:
    """The nearest rank, which takes a third of the time of `np.quantile`."""
    rank = round(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def _rivals(own: Array, others: list[Array], everything: Array, n_classes: int) -> tuple[list[Array], float]:
    """The groups of colours that one image's painted objects stand against, and that image's weight among several.

    An image may hold only corrections: faint objects, and debris as its background. Then its bulk is a rival too, and
    it counts for little beside an image that shows all `n_classes`, and whose painted objects stand out.
    """
    centre = np.median(own, axis=0)
    way, *painted = (np.median(group, axis=0) - centre for group in (everything, *others))
    length = float(np.linalg.norm(way))
    is_painted = any(way @ other > 0.5 * length * np.linalg.norm(other) for other in painted)
    is_missing = not others or (not is_painted and length > _APART * np.linalg.norm(_deviation(own)))
    weight = (length + 1e-6) ** 2 * len(own) ** 0.5 * _UNPAINTED ** (n_classes - 1 - len(others))
    return [*others, everything] if is_missing else others, weight


def _palest(levels: Array) -> float:
    """The level along the axis below which regions are about as pale as any."""
    low, high = (quantile(thin(levels), share) for share in (0.02, 0.995))
    return low + 0.1 * (high - low)


def _is_pink(superpixels: Superpixels, regions: Array) -> Array:
    """Where an image shows no glass, its palest part is tissue. Eosin gives that away: no lamp lacks green."""
    if len(superpixels.span) != 3:
        return np.zeros(len(regions), bool)
    red, green, blue = (superpixels.low + superpixels.span * superpixels.colours[regions]).T
    return green < _PINK * np.minimum(red, blue)


def _units(superpixels: Superpixels, damping: Array) -> Array:
    units = superpixels.span * damping
    return (units / units.max()).astype(np.float32)


def _deviation(values: Array) -> Array:
    return np.median(np.abs(values - np.median(values, axis=0)), axis=0) * 1.48


def _ground(superpixels: Superpixels, direction: Direction, levels: Array) -> tuple[Array, Array, float]:
    """The roughness, the middle colour, and the level along the axis below which a region is bare glass.

    As background, gaps in the tissue would make the tissue around them look like objects. They lie far below the
    middle colour. So does the true background of a crowded field, but from there the way up has the objects' own hue.
    """
    units = direction.units(superpixels)
    first, second = (levels[thin(ends)] for ends in superpixels.graph.ends)
    colours = thin(superpixels.colours)
    levels = thin(levels)

    def without(pale: float) -> tuple[Array, Array, float]:
        differences = np.abs(first - second)[np.maximum(first, second) >= pale]
        # From the lower quartile, because in a crowded field most pairs straddle some object's edge.
        texture = 2.12 * quantile(differences, 0.25) if differences.size else 0
        roughness = np.maximum(np.array([texture, np.linalg.norm(superpixels.noise * direction.axis * units)]), 1e-4)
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
    if direction.in_tissue and _MOSTLY_GLASS < (levels < (pale := _palest(levels))).mean() < 1:
        tissue = without(pale)
        if tissue[2] >= pale:
            return tissue
    return without(-np.inf)

"""The direction in colour space that leads from the background to the painted objects."""

from dataclasses import dataclass, replace

import numpy as np

from ....image import Array
from ...prepared import Level
from ...strokes import PaintedRegions

_SAMPLE = 10_000
_ON_GLASS = 0.4  # of a class's strokes
_PINK = 0.92
_LOUDEST = 3.0
_UNPAINTED = 0.1  # of an image's weight, for each class that it lacks
_APART = 1.5  # deviations of the objects' colour


@dataclass(frozen=True)
class Direction:
    """`step` is the objects' colour minus that of the class most like them. `axis` projects colours onto it, with each
    channel counting for its reliability. Both are in `units`, which `damping` scales for each channel.

    `in_tissue` says that the objects are stained, and that their background was painted on tissue, not on bare glass.
    """

    step: Array
    axis: Array
    damping: Array
    in_tissue: bool = False

    @classmethod
    def fit(cls, shown: list[tuple[Level, PaintedRegions]], object_class: int, calibrated: bool) -> "Direction":
        spans = np.mean([level.span / level.span.max() for level, _ in shown], axis=0)
        plain = cls._fit(shown, object_class, np.ones(len(spans)))
        lead = np.abs(plain.axis * plain.step).argmax()
        # A channel of far larger values must not drown the one that shows the objects. Unlike units do not mix at all.
        damping = 1.0 * (np.arange(len(spans)) == lead) if calibrated else np.minimum(_LOUDEST * spans[lead] / spans, 1)
        found = plain if damping.min() == 1 else cls._fit(shown, object_class, damping)
        if calibrated or len(spans) == 1 or found.axis.sum() > 0:
            return found
        on_glass = []
        for level, part in shown:
            levels = level.colours @ (found.axis * found.units(level))
            is_pale = (levels[part.regions] < palest(levels)) & ~_is_pink(level, part.regions)
            on_glass += [is_pale[part.classes == value].mean() for value in np.setdiff1d(part.classes, object_class)]
        return replace(found, in_tissue=bool(max(on_glass, default=1) < _ON_GLASS))

    def units(self, level: Level) -> Array:
        """What a plane's unit is worth on one scale for all channels, so that hues can be compared."""
        return _units(level, self.damping)

    @classmethod
    def _fit(cls, shown: list[tuple[Level, PaintedRegions]], object_class: int, damping: Array) -> "Direction":
        steps, spreads, leads, weights = [], [], [], []
        n_classes = len(np.unique(np.concatenate([part.classes for _, part in shown])))
        for level, part in shown:
            units = _units(level, damping)
            groups = {c: level.colours[thin(part.regions[part.classes == c])] * units for c in np.unique(part.classes)}
            own, everything = groups.pop(object_class), thin(level.colours) * units
            centre, (others, weight) = np.median(own, axis=0), rivals(own, list(groups.values()), everything, n_classes)
            rival = others[int(np.argmin([np.linalg.norm(np.median(other, axis=0) - centre) for other in others]))]
            step, spread = centre - np.median(rival, axis=0), np.hypot(_deviation(own), _deviation(rival))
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


def rivals(own: Array, others: list[Array], everything: Array, n_classes: int) -> tuple[list[Array], float]:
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


def along_and_across(colours: Array, hue: Array) -> tuple[Array, Array]:
    """The length of each colour along a hue, and across it."""
    along = colours.dot(hue / np.linalg.norm(hue))
    return along, np.sqrt(np.maximum(np.einsum("ij,ij->i", colours, colours) - along**2, 0))


def thin(values: Array, most: int = _SAMPLE) -> Array:
    """An even sample, for statistics that need no more."""
    return values[:: 1 + len(values) // most]


def palest(levels: Array) -> float:
    """The level along the axis below which regions are about as pale as any."""
    low, high = (quantile(thin(levels), share) for share in (0.02, 0.995))
    return low + 0.1 * (high - low)


def quantile(values: Array, share: float) -> float:
    """The nearest rank, which takes a third of the time of `np.quantile`."""
    rank = round(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def _is_pink(level: Level, regions: Array) -> Array:
    """Where an image shows no glass, its palest part is tissue. Eosin gives that away: no lamp lacks green."""
    if len(level.span) != 3:
        return np.zeros(len(regions), bool)
    red, green, blue = (level.low + level.span * level.colours[regions]).T
    return green < _PINK * np.minimum(red, blue)


def _units(level: Level, damping: Array) -> Array:
    units = level.span * damping
    return (units / units.max()).astype(np.float32)


def _deviation(values: Array) -> Array:
    return np.median(np.abs(values - np.median(values, axis=0)), axis=0) * 1.48

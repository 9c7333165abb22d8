"""Signs that a found object is wrong, or that one was missed. Each is free of the image's scale and kind."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._learning.svm import sigmoid
from ..image import Array, as_volume
from ..objects._morphology import depth_map, link_pixels

_HALO = 0.25  # of a typical object's width
_FAINT = 0.15  # probability
_CLEARANCE = 0.12  # of a typical object's width; nearer doubt belongs to that object's border
_LEAST_PLACE = 0.03  # of a typical object
_LONE_WIDTH = 0.05  # of the image: stands for a typical object where none was found

# From `tests/benchmarks/review.py --fit`:
OBJECT_WEIGHTS = {
    "doubt": 1.68,
    "small": 2.94,
    "tiny": -2.43,
    "large": 0.96,
    "sprawl": 12.3,
    "unusual sprawl": -8.81,
    "waist": 4.06,
    "frame": -1.05,
    "contact": -5.27,
    "sure contact": 11.06,
    "halo": 4.32,
    "bias": -4.07,
}
PLACE_WEIGHTS = {"mean": 3.61, "middle": 1.09, "size": -1.22, "depth": 3.22, "bias": -1.17}


@dataclass(frozen=True)
class Suspects:
    """Objects or places: their `ids`, the flat index of a pixel deep in each, their pixel counts and their `signs`."""

    ids: Array
    points: Array
    areas: Array
    signs: dict[str, Array]

    def risks(self, weights: dict[str, float]) -> Array:
        """The probability that each is a mistake, by a logistic model."""
        return sigmoid(np.sum([weights[name] * sign for name, sign in self.signs.items()], axis=0) + weights["bias"])


class Doubts:
    """The doubts about numbered `objects`, given each pixel's `probability` of lying in one."""

    def __init__(self, objects: Array, probability: Array) -> None:
        self._ndim = objects.ndim
        self._objects = np.ascontiguousarray(as_volume(objects))
        self._probability = np.ascontiguousarray(as_volume(probability))
        self._found = _Groups.of(self._objects)
        areas = self._found.areas
        # Weighted by size, so that a swarm of specks does not pass for typical.
        self._typical = (
            float(np.quantile(areas, 0.5, weights=np.sqrt(areas), method="inverted_cdf"))
            if areas.size
            else objects.size * _LONE_WIDTH**objects.ndim
        )
        self._width = self._typical ** (1 / objects.ndim)

    @cached_property
    def objects(self) -> Suspects:
        """Every object."""
        found = self._found
        if not found.areas.size:
            return Suspects(found.ids, found.where, found.areas, {"doubt": np.zeros(0)})
        cores = _without_rims(self._objects)
        rim = found.where[~cores.take(found.where)]
        depths = depth_map(cores, (1, 1, 1)).take(found.where)
        deepest = found.best(depths)
        size = np.log(found.areas / self._typical)
        sprawl, waist = self._shape_signs(depths[deepest])
        signs = {
            "doubt": np.log(1.02 - found.means(self._probability.take(found.where))),
            "small": np.clip(-size, 0, 3),
            "tiny": np.clip(-size - 0.7, 0, 2),
            "large": np.clip(size, 0, 2),
            "sprawl": sprawl,
            "unusual sprawl": sprawl - np.median(sprawl),
            "waist": waist,
            **self._rim_signs(_Groups.at(rim, self._objects.take(rim))),
        }
        return Suspects(found.ids, found.where[deepest], found.areas, signs)

    def lie_in(self, mask: Array) -> Array:
        """Whether each of the `objects` lies wholly in the mask."""
        return self._found.means(mask.take(self._found.where)) == 1

    def places(self, barred: Array | None = None) -> Suspects:
        """The patches of faint probability that keep clear of the objects, and out of the mask `barred`."""
        reach = max(round(_CLEARANCE * self._width), 2)
        near = _widened(self._objects > 0, (1, reach, reach))
        free = (self._probability > _FAINT) & ~near
        if barred is not None:
            free &= ~as_volume(barred)
        where = np.flatnonzero(free)
        numbers = link_pixels(where, np.ones(len(where), np.uint8), free.shape)
        large = (np.bincount(numbers) >= _LEAST_PLACE * self._typical)[numbers]
        patches = _Groups.at(where[large], numbers[large])
        inside = self._probability.take(patches.where)
        depths = depth_map(free, (1, 1, 1)).take(patches.where).clip(0, self._width)
        middles = patches.best(depths * inside)
        signs = {
            "mean": patches.means(inside),
            "middle": inside[middles],
            "size": np.log(patches.areas / self._typical).clip(max=0),
            "depth": np.log(depths[middles] / self._width).clip(max=-1),
        }
        return Suspects(np.zeros(len(middles), int), patches.where[middles], patches.areas, signs)

    def _rim_signs(self, rim: _Groups) -> dict[str, Array]:
        """What lies along each object's outline, as the roots of shares of it."""
        count = len(rim.ids)
        shape = self._objects.shape
        ids = self._objects.take(rim.where)
        halo = max(round(_HALO * self._width), 2)
        faces = np.zeros(count)
        sums = {name: np.zeros(count) for name in ("frame", "contact", "sure contact", "halo")}
        for length, stride in zip(shape[1:], (shape[2], 1), strict=True):
            place = rim.where // stride % length
            for way in (-1, 1):
                at_frame = place == (length - 1 if way > 0 else 0)
                beside = self._objects.take(rim.where + way * stride, mode="clip")
                rows = np.flatnonzero((beside != ids) | at_frame)
                where = rim.where[rows]
                touches = (beside[rows] > 0) & ~at_frame[rows]
                beyond = where + (np.clip(place[rows] + way * halo, 0, length - 1) - place[rows]) * stride
                values = {
                    "frame": at_frame[rows],
                    "contact": touches,
                    "sure contact": touches * self._probability.take(where) ** 2,
                    "halo": self._probability.take(beyond) * (self._objects.take(beyond) == 0),
                }
                numbers = rim.numbers[rows]
                for name, value in values.items():
                    sums[name] += np.bincount(numbers, value, count)
                faces += np.bincount(numbers, minlength=count)
        return {name: np.sqrt(total / faces) for name, total in sums.items()}

    def _shape_signs(self, depths: Array) -> tuple[Array, Array]:
        """How much larger the ellipse of the same moments is than each object, and how much wider than its depth."""
        found = self._found
        # Runs along x are far fewer than pixels.
        begins = np.ones(self._objects.shape, bool)
        np.not_equal(self._objects[..., 1:], self._objects[..., :-1], out=begins[..., 1:])
        starts = np.flatnonzero(begins.take(found.where))
        lengths = np.diff(starts, append=len(found.where))
        numbers = found.numbers[starts]

        def means(values: Array) -> Array:
            return np.bincount(numbers, values * lengths) / found.areas

        z, y, x = np.unravel_index(found.where[starts], begins.shape)
        centred = [place - means(place)[numbers] for place in (z, y, x + lengths / 2)[-self._ndim :]]
        moments = np.zeros((len(found.ids), self._ndim, self._ndim))
        for one, other in zip(*np.tril_indices(self._ndim), strict=True):
            extent = lengths if one == self._ndim - 1 else 1
            moments[:, one, other] = means(centred[one] * centred[other] + (one == other) * extent**2 / 12)
        radii = np.sqrt((self._ndim + 2) * np.linalg.eigvalsh(moments))
        volumes = np.pi * (4 / 3 if self._ndim == 3 else 1) * radii.prod(axis=1)
        sprawl = np.sqrt(np.log(volumes / found.areas).clip(0, 1))
        return sprawl, np.log(radii[:, 0] / (depths + 1)).clip(-0.5, 1)


@dataclass(frozen=True)
class _Groups:
    """Pixels at the flat indices `where`, each with the place of its group in `ids` among the `numbers`."""

    where: Array
    numbers: Array
    ids: Array
    areas: Array

    @classmethod
    def of(cls, labels: Array) -> _Groups:
        where = np.flatnonzero(labels > 0)
        return cls.at(where, labels.take(where))

    @classmethod
    def at(cls, where: Array, values: Array) -> _Groups:
        """Only the first value of each run is sorted, and the ids may be of any size."""
        starts = np.flatnonzero(np.append(True, values[1:] != values[:-1])[: len(values)])
        ids, runs = np.unique(values[starts], return_inverse=True)
        numbers = np.repeat(runs, np.diff(starts, append=len(values)))
        return cls(where, numbers, ids, np.bincount(numbers))

    def means(self, values: Array) -> Array:
        return np.bincount(self.numbers, values) / self.areas

    def best(self, values: Array) -> Array:
        """For each group, the row of a pixel with its highest value."""
        highest = np.zeros(len(self.ids), values.dtype)
        np.maximum.at(highest, self.numbers, values)
        rows = np.flatnonzero(values == highest[self.numbers])
        best = np.zeros(len(self.ids), np.intp)
        best[self.numbers[rows]] = rows
        return best


def _without_rims(objects: Array) -> Array:
    """The mask of (z, y, x) objects, less their outlines within each slice."""
    cores = np.zeros(objects.shape, bool)
    middle = objects[:, 1:-1, 1:-1]
    cores[:, 1:-1, 1:-1] = middle > 0
    for beside in (objects[:, :-2, 1:-1], objects[:, 2:, 1:-1], objects[:, 1:-1, :-2], objects[:, 1:-1, 2:]):
        cores[:, 1:-1, 1:-1] &= middle == beside
    return cores


def _widened(mask: Array, reaches: tuple[int, int, int]) -> Array:
    """Dilate by a box, in place. Shifts that double are several times quicker than scipy's filter."""
    for axis, reach in enumerate(reaches):
        lines = mask.swapaxes(0, axis)
        done = 0
        while shift := min(done + 1, reach - done):
            lines[shift:] |= lines[:-shift].copy(order="K")
            lines[:-shift] |= lines[shift:].copy(order="K")
            done += shift
    return mask

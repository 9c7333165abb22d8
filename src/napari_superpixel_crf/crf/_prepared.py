"""The slow work on an image that needs no labels, done once and only when first needed."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from .._memo import Memo
from .._parallel import thread_map
from ..image import Array, Image, as_volume
from ..regions._colour import rgb_to_lab
from ..regions._filters import despike, every, gaussian
from ..regions._graph import RegionGraph
from ..regions._neighbourhood import Neighbourhood
from ..regions._quickshift import quickshift_planes
from ..regions._slic import grid_steps, slic_planes
from ..regions._window import robust_range, scaled_planes
from ._missing import filled, missing_pixels, padding_value
from ._pet_ct import scan_quickshift

Value = TypeVar("Value")

_FAINT_BLUR = 0.35  # pixels; less moves under 2 % of a value, which is not worth a copy of the image
_TEXTURE_REACH = 1.5  # pixels


class PreparedImage(Memo):
    """An image with its superpixels and features at each scale that has been asked for.

    A pixel's value is `low + span * planes`, for each channel. A tile has the `whole` image's statistics, and its
    first pixel lies at the (z, y, x) `origin` there.
    """

    def __init__(self, image: Image, whole: WholeImage | None = None, origin: tuple[int, ...] = (0, 0, 0)) -> None:
        super().__init__()
        self.image = image
        self.whole = whole or WholeImage()
        self.origin = origin

    @property
    def planes(self) -> Array:
        return self._scaled[0]

    @property
    def low(self) -> Array:
        return self._scaled[1]

    @property
    def span(self) -> Array:
        return self._scaled[2]

    @property
    def missing(self) -> Array | None:
        """The (z, y, x) mask of areas with no picture or no PET, if there are any."""

        def compute() -> Array | None:
            gaps = self.image.not_covered
            if gaps is None:
                return self._blank
            return as_volume(gaps) if self._blank is None else as_volume(gaps) | self._blank

        return self.remember("missing", compute)

    @property
    def _blank(self) -> Array | None:
        def compute() -> Array | None:
            padding = self.whole.value(("padding", self.image.n_channels), lambda: padding_value(self.image))
            return missing_pixels(self.image, padding)

        return self.remember("blank", compute)

    @property
    def _scaled(self) -> tuple[Array, Array, Array]:
        return self.remember("planes", self._scale)

    def _scale(self) -> tuple[Array, Array, Array]:
        image = self.image if self._blank is None else filled(self.image, self._blank)
        low, high = self.whole.value(("range", image.n_channels), lambda: robust_range(image))
        planes = despike(scaled_planes(image, low, high))
        # Hot pixels may have set the first range.
        bottom, top = self.whole.value(("clean range", image.n_channels), lambda: robust_range(Image(planes, 0)))

        def rescale(channel: int) -> None:
            planes[channel] -= np.float32(bottom[channel])
            planes[channel] /= np.float32(top[channel] - bottom[channel])

        thread_map(rescale, range(image.n_channels))
        return planes, low + bottom * (high - low), (top - bottom) * (high - low)

    @cached_property
    def noise(self) -> Array:
        """The usual deviation of a pixel from the line through its two neighbours, for each channel."""
        rows = self.planes.reshape(len(self.planes), -1, self.shape[-1])
        bends = np.abs(np.diff(rows[:, :: 1 + self.planes[0].size // 20_000], 2)).reshape(len(rows), -1)
        return np.quantile(bends, 0.75, axis=1) / 3 if bends.size else np.zeros(len(rows))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.image.shape

    def superpixels(self, algorithm: str, size: int, stride: int = 0) -> Superpixels:
        """The regions at one size. They lie `stride` apart, or with 0 their size."""

        def compute() -> Superpixels:
            superpixels = Superpixels(self, algorithm, size, stride or size)
            # What a level keeps refers back to it, so without this its memory would wait for the garbage collector.
            weakref.finalize(self, superpixels._kept.clear)
            return superpixels

        return self.remember((algorithm, size, stride or size), compute)

    def as_grey(self) -> PreparedImage:
        """With one channel if it is grey saved as RGB."""

        def compute() -> PreparedImage | None:
            grey = self.image.as_grey()
            return None if grey is self.image else PreparedImage(grey, self.whole, self.origin)

        return self.remember("grey", compute) or self

    def with_channels(self, numbers: tuple[int, ...]) -> PreparedImage:
        """Only these channels, in this order."""
        image = self.image
        if numbers == tuple(range(image.n_channels)):
            return self

        def compute() -> PreparedImage:
            units = image.channel_units and [image.channel_units[number] for number in numbers]
            names = image.channel_names and [image.channel_names[number] for number in numbers]
            picked = Image(
                image.data[..., numbers], -1, image.spacing, units, channel_names=names, spacing_unit=image.spacing_unit
            )
            return PreparedImage(picked, self.whole, self.origin)

        return self.remember(("channels", numbers), compute)

    def with_texture(self) -> PreparedImage:
        """The image with the roughness of each channel as further channels."""

        def compute() -> PreparedImage:
            detail = np.abs(self.planes - gaussian(self.planes, (0, 1, 1)))
            roughness = gaussian(detail, [_TEXTURE_REACH / step for step in self.image.voxel])
            planes = np.concatenate([self.planes, roughness]) * np.float32(np.tile(self.span, 2)).reshape(-1, 1, 1, 1)
            return PreparedImage(Image(planes.reshape(-1, *self.shape), 0, self.image.spacing), self.whole, self.origin)

        return self.remember("texture", compute)


class Superpixels(Memo):
    """The regions of an image at one superpixel size.

    Every reach is a multiple of `size`. SLIC's regions lie `stride` apart, which may be more. `grain` is midway.
    `planes` are the image's scaled planes, denoised to suit that size, and `colours` their mean in each region.
    """

    def __init__(self, prepared: PreparedImage, algorithm: str, size: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.grain = (size + stride) / 2
        self.size = size
        self.voxel = prepared.image.voxel
        self.shape = prepared.shape
        self.whole = prepared.whole
        self.origin = prepared.origin
        self.units = prepared.image.channel_units or ()
        spacing = prepared.image.spacing_mm or prepared.image.spacing
        self.spacing = tuple(step * min(spacing[-2:]) for step in self.voxel)  # (z, y, x); in mm if the unit is known
        self.low = prepared.low
        self.span = prepared.span
        self.sharp_planes = prepared.planes
        # Even a slight blur parts equal integers, whose ties rounding would decide. Voxels need more: they are noisier.
        blur = 0.1 * size if len(self.shape) == 2 else 0.2 * (self.grain - 1)
        self.planes = gaussian(prepared.planes, self.in_pixels(blur))
        self.graph = RegionGraph(_ALGORITHMS[algorithm](self), self.voxel)
        self.colours = self.graph.means(self.planes)
        if len(self.shape) == 2 and blur < _FAINT_BLUR:
            self.planes = prepared.planes
        self.noise = prepared.noise

    def in_pixels(self, length: float) -> tuple[float, ...]:
        return tuple(length / step for step in self.voxel)

    def around(self, sizes: float) -> Neighbourhood:
        """The neighbourhood that reaches this many superpixel sizes."""
        return self.remember(("around", sizes), lambda: self._neighbourhood(sizes))

    def cell_regions(self, steps: tuple[int, ...]) -> Array:
        """The region at every few pixels."""
        return self.remember(("cells", steps), lambda: np.ascontiguousarray(self.graph.labels[every(steps)]))

    def mean_around(self, sizes: float) -> Array:
        """The mean colour within that reach, where the neighbourhood has no other use."""
        return self._neighbourhood(sizes).mean(self.colours)

    def _neighbourhood(self, sizes: float) -> Neighbourhood:
        return Neighbourhood(self.graph, sizes * self.size, self.voxel, self.origin)

    def from_black(self) -> Array:
        """The sharp planes on one scale for all channels, from black at 0 to the brightest channel's top at 1."""

        def compute() -> Array:
            black = min(self.low.min(), 0)
            top = (self.low + self.span).max() - black
            gain, offset = (np.float32(part / top).reshape(-1, 1, 1, 1) for part in (self.span, self.low - black))
            return np.clip(self.sharp_planes * gain + offset, 0, 1)

        return self.remember("from black", compute)


@dataclass(frozen=True)
class ScaledImage:
    """An image at a model's scale. `zoom` says how many of its pixels span one of the training image's."""

    image: PreparedImage
    superpixels: Superpixels
    zoom: float


@dataclass(frozen=True)
class WholeImage:
    """The few numbers that depend on all of an image: its intensity window, its step, β and the contrast means.

    An ordinary image computes and notes them. A tile is given them `fixed`; everything else has a bounded reach.
    """

    values: dict[Hashable, Any] = field(default_factory=dict)
    fixed: bool = False

    def value(self, name: Hashable, compute: Callable[[], Value]) -> Value:
        value: Value = self.values[name] if self.fixed else compute()
        self.values[name] = value
        return value


def _slic(superpixels: Superpixels) -> Array:
    z, y, x = grid_steps(superpixels.stride, superpixels.voxel)

    def usual_edge() -> float:
        """Compactness follows it, because bright debris does not change it."""
        steps = np.sqrt((np.diff(superpixels.planes[:, ::z, ::y, ::x], axis=3) ** 2).sum(axis=0)).ravel()
        return float(np.quantile(steps[:: 1 + steps.size // 20_000], 0.9)) if steps.size else 1.0

    edge = superpixels.whole.value(("edge", superpixels.size, len(superpixels.planes)), usual_edge)
    return slic_planes(superpixels.planes, (z, y, x), 0.2 * max(edge, 0.01), 4)


def _quickshift(superpixels: Superpixels) -> Array:
    planes = superpixels.from_black()
    planes = (
        rgb_to_lab(planes) if len(planes) == 3 else superpixels.sharp_planes * np.float32(100 / np.sqrt(len(planes)))
    )
    return quickshift_planes(planes, superpixels.size / 3, superpixels.size)


_ALGORITHMS = {"slic": _slic, "quickshift": _quickshift, "pet-ct": scan_quickshift}

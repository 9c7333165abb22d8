"""Colours free of gain, offset and uneven light: each region's contrast, divided by the image's own step.

An image with no objects has no such step. One is believed only on evidence nearly as good as the training images gave.
Otherwise it is taken to be several times higher, so that the strongest texture stays background.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from ...image import Array
from ...regions._planes import pixels_at
from .._prepared import Superpixels
from .._strokes import PaintedRegions
from .stain_background import Background, Direction, along_and_across, quantile, thin

_QUANTILES = np.linspace(0.02, 0.98, 9)  # the knots of a `RankScale`

# A crowded image:
_GAPS = 0.003  # of the pixels
_GAP_LEVELS = (-0.3, 0.55)  # from the training images' background at 0 to their objects at 1
_BULK_LEVELS = (0.55, 1.3)
_LEAST_DIP = 0.3
_PIXELS = 40_000

# The step:
_MODE = 0.5  # regions near the step, over those near half of it, from which the step is a mode of its own

_CLEAR = np.array([12.0, 8.0])  # a step of so many textures and noises stands out, however clean the training images
_CLARITY_SLACK = np.array([0.85, 0.5])  # noise depends on the exposure, texture less so
_SLACK = 0.85  # of the weakest evidence in training
_BALANCE_DRIFT = 1.3  # a larger change in one channel is another colour, not another white balance
_STAIN_DRIFT = 0.55  # tangent of the angle by which the objects' hue may differ between images
_HUE_SPREAD = 0.3  # and by which it may differ within one


@dataclass(frozen=True)
class Stain:
    """What sets the painted objects apart.

    `hue` is their contrast in each channel for one step along the axis, and `hue_spread` the tangent of the angle that
    they scatter by. `clarity` is their height over the texture and over the noise. `weakest` holds the least evidence
    of each kind that a training image gave. `usual` holds the pixel values of the background and of the objects, or is
    empty.
    """

    direction: Annotated[Direction, Field(alias="direction")]
    hue: Annotated[Array, Field(alias="hue")]
    hue_spread: Annotated[float, Field(alias="hue_spread")]
    clarity: Annotated[Array, Field(alias="clarity")]
    weakest: Annotated[Step, Field(alias="weakest")]
    rank_scale: Annotated[RankScale, Field(alias="calibration")]
    usual: Annotated[Array, Field(alias="usual")]

    def check(self, n_planes: int) -> None:
        """Raise a `ValueError` for values that no training gives."""
        direction = self.direction
        knots = self.rank_scale.knots
        channels = self.rank_scale.channels
        positive = [*self.clarity.ravel(), self.hue_spread, self.weakest.prominence, self.weakest.sharpness]
        checks = (
            {part.shape for part in (direction.axis, direction.step, direction.damping, self.hue)} == {(n_planes,)},
            self.clarity.shape == (2,) and min(positive) > 1e-15 and direction.damping.any() and self.hue.any(),
            channels.dtype.kind in "iu" and channels.ndim == 1 and set(channels.tolist()) <= set(range(n_planes)),
            self.usual.shape in ((0,), (2, n_planes)),
            knots.ndim == 2 and knots.shape[1] > 0 and knots.shape[:1] == channels.shape,
        )
        if not all(checks):
            raise ValueError("The stain does not fit the channels.")

    @classmethod
    def fit(
        cls,
        all_superpixels: list[Superpixels],
        painted: list[PaintedRegions],
        object_class: int,
        units: tuple[str, ...],
    ) -> Stain:
        shown = [
            (superpixels, part)
            for superpixels, part in zip(all_superpixels, painted, strict=True)
            if object_class in part.classes
        ]
        direction = Direction.fit(shown, object_class, any(units))
        rank_scale = RankScale.fit(all_superpixels, painted, units)
        clarities = []
        contrasts = []
        usual = []
        for superpixels, part in shown:
            own = thin(part.regions[part.classes == object_class])
            background = Background.of(superpixels, direction)
            height = max(np.median(background.heights[own]), background.roughness[0])
            clarities.append(np.log(height / background.roughness))
            contrasts.append(background.contrast[own] / height)
            pair = np.array([background.colours[own].mean(axis=0), superpixels.colours[own].mean(axis=0)])
            usual.append(superpixels.low + superpixels.span * pair)
        contrast = np.concatenate(contrasts)
        axis = direction.axis
        hue = contrast.mean(axis=0)
        hue = (hue / (hue @ axis) if hue @ axis > 0.1 else axis).astype(np.float32)
        along, across = along_and_across(contrast, hue)
        spread = max(_HUE_SPREAD, 2 * float(np.quantile(across / np.maximum(along, 0.1), 0.9)))
        stain = cls(
            direction,
            hue,
            spread,
            np.exp(np.mean(clarities, axis=0)),
            Step(0, 0, 0, 0, 0),
            rank_scale,
            np.zeros(0) if any(units) else np.mean(usual, axis=0),
        )
        steps = [vars(stain._step(superpixels)[0]).values() for superpixels, _ in shown]
        return replace(stain, weakest=Step(*(min(evidence) for evidence in zip(*steps, strict=True))))

    def exposure(self, superpixels: Superpixels) -> Exposure:
        background = Background.of(superpixels, self.direction)
        ground = superpixels.whole.value("crowd", lambda: _ground_under_crowd(superpixels, self.direction, self.usual))
        if ground is None:
            height, hue = superpixels.whole.value("step", lambda: self._height_and_hue(superpixels))
        else:
            units = self.direction.units(superpixels)
            colours = np.broadcast_to(ground, superpixels.colours.shape)
            background = replace(background, colours=colours, contrast=(superpixels.colours - ground) * units)
            height = float((self.usual[1] - self.usual[0]) / superpixels.span * units @ self.direction.axis)
            hue = self.hue
        balance = np.clip((np.abs(self.hue) + 0.05) / (np.abs(hue) + 0.05), 1 / _BALANCE_DRIFT, _BALANCE_DRIFT)
        along, across = along_and_across(background.contrast, hue)
        oddness = np.maximum(across / (self.hue_spread * np.abs(along) + 0.1 * height) - 1, 0)
        scale = (balance / height).astype(np.float32)
        return Exposure(
            background.colours,
            self.direction.units(superpixels) * scale,
            background.contrast * scale,
            oddness,
            ground is not None,
        )

    def _height_and_hue(self, superpixels: Superpixels) -> tuple[float, Array]:
        """Of the objects in this image."""
        axis = self.direction.axis
        step, candidates = self._step(superpixels)
        uncertainty = self._uncertainty(step)
        heights = candidates @ axis
        objects = candidates[(heights > 0.6 * step.height) & (heights < 2 * step.height)]
        raised = np.count_nonzero(thin(Background.of(superpixels, self.direction).heights) > 0.6 * step.height)
        hue = self.hue
        if 4 * len(objects) > raised:  # otherwise most of what is raised is another stain
            hue = hue + (objects.mean(axis=0) / (objects @ axis).mean() - hue) / np.float32(uncertainty**8)
        return step.height * uncertainty * min(uncertainty**4, 2.5), hue

    def _step(self, superpixels: Superpixels) -> tuple[Step, Array]:
        """The step, and the contrast of a sample of the regions that could be objects by their hue."""

        def find() -> tuple[Step, Array]:
            background = Background.of(superpixels, self.direction)
            contrast = thin(background.contrast)
            along, across = along_and_across(contrast, self.hue)
            candidates = contrast[across <= max(_STAIN_DRIFT, self.hue_spread) * np.abs(along)]
            least = float((background.roughness * np.minimum(_CLARITY_SLACK * self.clarity, _CLEAR)).max())
            calibrated = bool(self.rank_scale.channels.size)
            return Step.find(
                superpixels, self.direction, candidates @ self.direction.axis, least, calibrated
            ), candidates

        return superpixels.remember("step", find, self.direction)

    def _uncertainty(self, step: Step) -> float:
        """1 for a believable step, and more the further its evidence falls short."""
        weakest = self.weakest
        belief = step.prominence / min(0.9 * weakest.prominence, 1)
        if self.clarity[0] > _CLEAR[0] * 1.5 or not weakest.absorbance:  # a rough field may be a crowd of objects
            belief = max(belief, step.commonness)
        belief *= min(step.sharpness / (_SLACK * weakest.sharpness), 1) ** 2
        if weakest.absorbance:  # busy tissue hides the step, but a stain takes the same share of the light
            belief = max(belief, step.absorbance / (_SLACK * weakest.absorbance))
        return 1 / min(max(belief, 0.1), 1)


@dataclass(frozen=True)
class Exposure:
    """`colours` is `(superpixels.colours - background) * gain`: 0 in the background, and 1 along the axis in objects.

    `oddness` is above 0 for regions of a hue that the objects do not have. In an image that `is_crowded`, the
    background is one colour.
    """

    background: Array
    gain: Array
    colours: Array
    oddness: Array
    is_crowded: bool


@dataclass(frozen=True)
class RankScale:
    """The calibrated channels, and for each the quantiles of its painted values.

    A value's rank among them resolves the few units between two soft tissues as finely as the thousand from there to
    air, and a lesion hotter than any painted one is simply the hottest.
    """

    channels: Annotated[Array, Field(alias="channels")]
    knots: Annotated[Array, Field(alias="knots")]

    @classmethod
    def fit(
        cls, all_superpixels: list[Superpixels], painted: list[PaintedRegions], units: tuple[str, ...]
    ) -> RankScale:
        channels = np.flatnonzero([bool(unit) for unit in units])
        pairs = zip(all_superpixels, painted, strict=True)
        values = np.concatenate(
            [superpixels.low + superpixels.span * superpixels.colours[part.regions] for superpixels, part in pairs]
        )
        classes = np.concatenate([part.classes for part in painted])
        weights = 1 / np.bincount(classes)[classes]
        knots = [np.quantile(values[:, c], _QUANTILES, weights=weights, method="inverted_cdf") for c in channels]
        return cls(channels, np.reshape(knots, (len(channels), len(_QUANTILES))))

    def ranks(self, superpixels: Superpixels, colours: Array) -> Array:
        """From -1 to 1, for each calibrated channel of these (n, channels) colours."""
        ranks = np.empty((len(colours), len(self.channels)), np.float32)
        for column, (channel, knots) in enumerate(zip(self.channels, self.knots, strict=True)):
            scaled = (knots - superpixels.low[channel]) / superpixels.span[channel]
            ranks[:, column] = np.interp(colours[:, channel], scaled, np.linspace(-1, 1, len(knots)))
        return ranks


@dataclass(frozen=True)
class Step:
    """`height` is that of the strongest common structure. The rest is evidence that it is more than texture.

    `prominence` is 1 where it just stands out, and `commonness` where it just is a mode of its own. `sharpness` says
    how well edges enclose it. `absorbance` is the share of the background's light that it takes, or 0 if it is bright.
    """

    height: Annotated[float, Field(alias="height")]
    prominence: Annotated[float, Field(alias="prominence")]
    commonness: Annotated[float, Field(alias="commonness")]
    sharpness: Annotated[float, Field(alias="sharpness")]
    absorbance: Annotated[float, Field(alias="absorbance")]

    @classmethod
    def find(
        cls, superpixels: Superpixels, direction: Direction, candidates: Array, least: float, calibrated: bool
    ) -> Step:
        """`candidates` are the heights of regions with a fitting hue. A step of `least` just stands out."""
        background = Background.of(superpixels, direction)
        raised = np.sort(candidates[candidates > least / 2])
        if not raised.size:
            return cls(least / 2, 0.5, 0.0, 1.0, 0.0)
        height = _highest_mode(raised, len(superpixels.shape), calibrated)
        # Texture thins out steadily with height. Objects make the heights near the step common again.
        half, full = np.histogram(thin(background.heights), height * np.array([0.25, 0.75, 1.25]))[0]
        light = -float(
            (thin(background.colours).mean(axis=0) + superpixels.low / superpixels.span)
            @ (direction.axis * direction.units(superpixels))
        )
        has_black = superpixels.low.min() > -0.01 * superpixels.span.max()
        absorbance = height / light if light > height and has_black else 0.0
        sharpness = _sharpness(superpixels, background.heights / np.float32(height))
        return cls(height, height / least, float(full / (half + 10) / _MODE), sharpness, absorbance)


def _ground_under_crowd(superpixels: Superpixels, direction: Direction, usual: Array) -> Array | None:
    """The colour of the true background, in the planes' units, if objects have swallowed the estimated one.

    `usual` holds the pixel values of the background and of the objects in training. Only an image at about that
    exposure can be told from an empty one with gaps of its own: its bulk has the objects' level, and sharp dips
    reach down to the background's.
    """
    if not usual.size or direction.in_tissue:  # dimly lit tissue has such gaps too
        return None
    ground, objects = (usual - superpixels.low) / superpixels.span
    projection = direction.axis * direction.units(superpixels)
    step = (objects - ground) @ projection
    if step <= 0:
        return None
    projection = projection / step
    estimated = Background.of(superpixels, direction).colours
    if not _BULK_LEVELS[0] < quantile((thin(estimated) - ground) @ projection, 0.5) < _BULK_LEVELS[1]:
        return None
    places = np.arange(0, superpixels.graph.labels.size, (superpixels.graph.labels.size // _PIXELS) | 1)
    pixels = pixels_at(superpixels.planes, places).T
    gaps = quantile((pixels - ground) @ projection, _GAPS)
    beside = (pixels - estimated[superpixels.graph.labels.take(places)]) @ projection
    # Where the image has objects of its own, they rise further above the bulk than anything dips below it.
    is_sheet = -quantile(beside, _GAPS) > max(_LEAST_DIP, quantile(beside, 1 - _GAPS))
    return ground.astype(np.float32) if is_sheet and _GAP_LEVELS[0] < gaps < _GAP_LEVELS[1] else None


def _highest_mode(heights: Array, ndim: int, calibrated: bool) -> float:
    """Mean shift down from the top of sorted heights. Rare and far brighter debris does not count.

    High regions weigh more, against the half-filled ones on the objects' surface, which a volume has more of. In a
    calibrated scan the hottest organ is often not the object, and patchy uptake has no mode to settle on.
    """
    heights = heights.astype(float)
    mass = np.cumsum(heights ** (0 if calibrated else (ndim - 2) / 2))
    common = np.searchsorted(heights, 4 * heights[np.searchsorted(mass, mass[-1] / 2)])
    mode = heights[np.searchsorted(mass, 0.92 * mass[common - 1])]
    weights, moments = (np.concatenate([[0], np.cumsum(heights**power)]) for power in (ndim - 1, ndim))
    for _ in range(2 if calibrated else 8):
        low, high = np.searchsorted(heights, (0.65 * mode, 1.35 * mode))
        mode = (moments[high] - moments[low]) / (weights[high] - weights[low])
    return float(mode)


def _sharpness(superpixels: Superpixels, heights: Array) -> float:
    """The usual drop across the outline at half a step, scaled down where the image's frame hides that outline."""
    graph = superpixels.graph
    most = 100_000
    first, second = (heights[thin(ends, most)] for ends in graph.ends)
    crossing = (first > 0.5) != (second > 0.5)
    if not crossing.any():
        return 1.0
    frame = np.concatenate([graph.labels[:, [0, -1]].ravel(), graph.labels[:, :, [0, -1]].ravel()])
    seen = thin(graph.borders, most)[crossing].sum() * len(graph.borders) / len(crossing)
    hidden = np.count_nonzero(heights[frame] > 0.5) * superpixels.voxel[0]
    return float(min(np.median(np.abs(first - second)[crossing]), 1) * (seen / (seen + hidden)) ** 2)

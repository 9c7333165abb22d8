"""Colours free of gain, offset and uneven light: each region's contrast, divided by the image's own step.

An image with no objects has no such step. One is believed only on evidence nearly as good as the training images gave.
Otherwise it is taken to be several times higher, so that the strongest texture stays background.
"""

from dataclasses import dataclass, replace

import numpy as np

from ....image import Array
from ...prepared import Level
from ...strokes import PaintedRegions
from .background import Background
from .calibration import Calibration
from .crowds import ground_under_crowd
from .direction import Direction, along_and_across, thin
from .step import Step

_CLEAR = np.array([12.0, 8.0])  # a step of so many textures and noises stands out, however clean the training images
_CLARITY_SLACK = np.array([0.85, 0.5])  # noise depends on the exposure, texture less so
_SLACK = 0.85  # of the weakest evidence in training
_BALANCE_DRIFT = 1.3  # a larger change in one channel is another colour, not another white balance
_STAIN_DRIFT = 0.55  # tangent of the angle by which the objects' hue may differ between images
_HUE_SPREAD = 0.3  # and by which it may differ within one


@dataclass(frozen=True)
class Exposure:
    """`colours` is `(level.colours - background) * gain`: 0 in the background, and 1 along the axis in objects.

    `oddness` is above 0 for regions of a hue that the objects do not have. In an image that `is_crowded`, the
    background is one colour.
    """

    background: Array
    gain: Array
    colours: Array
    oddness: Array
    is_crowded: bool


@dataclass(frozen=True)
class Stain:
    """What sets the painted objects apart.

    `hue` is their contrast in each channel for one step along the axis, and `hue_spread` the tangent of the angle that
    they scatter by. `clarity` is their height over the texture and over the noise. `weakest` holds the least evidence
    of each kind that a training image gave. `usual` holds the pixel values of the background and of the objects, or is
    empty.
    """

    direction: Direction
    hue: Array
    hue_spread: float
    clarity: Array
    weakest: Step
    calibration: Calibration
    usual: Array

    def check(self, n_planes: int) -> None:
        """Raise a `ValueError` for values that no training gives."""
        direction, knots, channels = self.direction, self.calibration.knots, self.calibration.channels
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
        cls, levels: list[Level], painted: list[PaintedRegions], object_class: int, units: tuple[str, ...]
    ) -> "Stain":
        shown = [(level, part) for level, part in zip(levels, painted, strict=True) if object_class in part.classes]
        direction = Direction.fit(shown, object_class, any(units))
        calibration = Calibration.fit(levels, painted, units)
        clarities, contrasts, usual = [], [], []
        for level, part in shown:
            own, background = thin(part.regions[part.classes == object_class]), Background.of(level, direction)
            height = max(np.median(background.heights[own]), background.roughness[0])
            clarities.append(np.log(height / background.roughness))
            contrasts.append(background.contrast[own] / height)
            pair = np.array([background.colours[own].mean(axis=0), level.colours[own].mean(axis=0)])
            usual.append(level.low + level.span * pair)
        contrast, axis = np.concatenate(contrasts), direction.axis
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
            calibration,
            np.zeros(0) if any(units) else np.mean(usual, axis=0),
        )
        steps = [vars(stain._step(level)[0]).values() for level, _ in shown]
        return replace(stain, weakest=Step(*(min(evidence) for evidence in zip(*steps, strict=True))))

    def exposure(self, level: Level) -> Exposure:
        background = Background.of(level, self.direction)
        ground = level.whole.value("crowd", lambda: ground_under_crowd(level, self.direction, self.usual))
        if ground is None:
            height, hue = level.whole.value("step", lambda: self._height_and_hue(level))
        else:
            units, colours = self.direction.units(level), np.broadcast_to(ground, level.colours.shape)
            background = replace(background, colours=colours, contrast=(level.colours - ground) * units)
            height, hue = float((self.usual[1] - self.usual[0]) / level.span * units @ self.direction.axis), self.hue
        balance = np.clip((np.abs(self.hue) + 0.05) / (np.abs(hue) + 0.05), 1 / _BALANCE_DRIFT, _BALANCE_DRIFT)
        along, across = along_and_across(background.contrast, hue)
        oddness = np.maximum(across / (self.hue_spread * np.abs(along) + 0.1 * height) - 1, 0)
        scale = (balance / height).astype(np.float32)
        return Exposure(
            background.colours,
            self.direction.units(level) * scale,
            background.contrast * scale,
            oddness,
            ground is not None,
        )

    def _height_and_hue(self, level: Level) -> tuple[float, Array]:
        """Of the objects in this image."""
        axis, (step, candidates) = self.direction.axis, self._step(level)
        doubt, heights = self._doubt(step), candidates @ axis
        objects = candidates[(heights > 0.6 * step.height) & (heights < 2 * step.height)]
        raised = np.count_nonzero(thin(Background.of(level, self.direction).heights) > 0.6 * step.height)
        hue = self.hue
        if 4 * len(objects) > raised:  # otherwise most of what is raised is another stain
            hue = hue + (objects.mean(axis=0) / (objects @ axis).mean() - hue) / np.float32(doubt**8)
        return step.height * doubt * min(doubt**4, 2.5), hue

    def _step(self, level: Level) -> tuple[Step, Array]:
        """The step, and the contrast of a sample of the regions that could be objects by their hue."""

        def find() -> tuple[Step, Array]:
            background = Background.of(level, self.direction)
            contrast = thin(background.contrast)
            along, across = along_and_across(contrast, self.hue)
            candidates = contrast[across <= max(_STAIN_DRIFT, self.hue_spread) * np.abs(along)]
            least = float((background.roughness * np.minimum(_CLARITY_SLACK * self.clarity, _CLEAR)).max())
            calibrated = bool(self.calibration.channels.size)
            return Step.find(level, self.direction, candidates @ self.direction.axis, least, calibrated), candidates

        return level.remember("step", find, self.direction)

    def _doubt(self, step: Step) -> float:
        """1 for a believable step, and more the further its evidence falls short."""
        weakest = self.weakest
        belief = step.prominence / min(0.9 * weakest.prominence, 1)
        if self.clarity[0] > _CLEAR[0] * 1.5 or not weakest.absorbance:  # a rough field may be a crowd of objects
            belief = max(belief, step.commonness)
        belief *= min(step.sharpness / (_SLACK * weakest.sharpness), 1) ** 2
        if weakest.absorbance:  # busy tissue hides the step, but a stain takes the same share of the light
            belief = max(belief, step.absorbance / (_SLACK * weakest.absorbance))
        return 1 / min(max(belief, 0.1), 1)

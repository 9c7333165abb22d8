"""What training learns: plain numbers and arrays."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace

import numpy as np
from pydantic import ConfigDict, model_validator, with_config

from ..image import Array, Image
from ..learning.svm import CalibratedSVM
from ..objects.counting import Counting
from .blobs import BlobDetector
from .exposure import Stain
from .features import VIEWS
from .patches import PatchDetector
from .prepared import Level, PreparedImage
from .reading import Potentials, Reading
from .scale import zoom, zoomed
from .settings import Settings

_LARGEST_NUMBER = 1e15  # its square still fits in 32-bit floats


@dataclass(frozen=True)
class ObjectClass:
    """`threshold` is the border score at which its objects end."""

    potentials: Potentials
    threshold: float
    counting: Counting

    @property
    def value(self) -> int:
        return self.potentials.value


@with_config(ConfigDict(arbitrary_types_allowed=True))
@dataclass(frozen=True)
class Model:
    """`units` has an entry for each channel, `pixel` is the pixel size in mm or 0, and `size` is the superpixels'.

    They lie `stride` apart. It is 0 in files of version 1, where they lie `size` apart.
    `classes` lists the painted classes, in the order of the local SVM's outputs.
    """

    ndim: int
    units: tuple[str, ...]
    pixel: float
    voxel: tuple[float, float, float]
    textured: bool
    size: int
    classes: Array
    stain: Stain
    local: CalibratedSVM
    objects: tuple[ObjectClass, ...]
    stride: int = 0

    def __post_init__(self) -> None:
        planes = (len(self.units) * (1 + self.textured),)
        shapes = self.stain.direction.axis.shape, self.stain.hue.shape, self.stain.clarity.shape, self.classes.shape
        if shapes != (planes, planes, (2,), self.local.weights.shape[1:]) or not 1 <= self.size <= 128:
            raise ValueError("The parts of the model do not fit each other.")

    @model_validator(mode="after")
    def _check_loaded(self) -> "Model":
        """Only loading runs this, since a file may hold anything."""
        stain, calibration = self.stain, self.stain.calibration
        # Knots are pixel values, which may be of any size.
        bounded = replace(self, stain=replace(stain, calibration=replace(calibration, knots=np.empty(0))))
        positive = [*self.voxel, *stain.clarity, stain.hue_spread, stain.weakest.prominence, stain.weakest.sharpness]
        learned = [part.potentials for part in self.objects]
        positive += [part.detector.sharpness for part in learned if isinstance(part.detector, BlobDetector)]
        svms = [self.local, *(svm for part in learned for svm in (part.contrast, part.agreement))]
        checks = (
            _is_bounded(astuple(bounded)) and min(positive) > 1 / _LARGEST_NUMBER,
            np.isfinite(calibration.knots).all() and calibration.knots.ndim == 2 and calibration.knots.shape[1] > 0,
            calibration.channels.dtype.kind in "iu" and len(calibration.channels.shape) == 1,
            calibration.channels.tolist() == [index for index, unit in enumerate(self.units) if unit],
            calibration.knots.shape[:1] == calibration.channels.shape,
            stain.direction.step.shape == stain.direction.damping.shape == stain.hue.shape,
            self.stride in (0, self.size, self.size + 1),
            stain.direction.damping.any() and stain.hue.any(),
            self.classes.dtype.kind in "iu" and {part.value for part in learned} < set(self.classes.tolist()),
            all(array.dtype.kind == "f" for svm in svms for array in astuple(svm)),
            all(svm.weights.shape[1] == 1 for svm in svms[1:]),
            all(1 <= part.detector.size <= 128 for part in learned if isinstance(part.detector, PatchDetector)),
        )
        if not all(checks):
            raise ValueError("The model holds values that no training gives.")
        return self

    def adapted(self, image: Image) -> "Model":
        """The model with its lengths in this image's pixels."""
        factor = zoom(self.pixel, image)
        growth = factor**self.ndim * float(np.prod(self.voxel) / np.prod(image.voxel))
        objects = tuple(replace(part, counting=part.counting.scaled(factor, growth)) for part in self.objects)
        size, stride = (zoomed(length, factor) for length in (self.size, self.stride or self.size))
        return replace(self, size=size, stride=stride, objects=objects)

    def level(self, image: PreparedImage, settings: Settings) -> Level:
        return (image.with_texture() if self.textured else image).level(settings.superpixels, self.size, self.stride)

    def read(self, image: PreparedImage, settings: Settings) -> Reading:
        values = tuple(part.value for part in self.objects)
        level = self.level(image, settings)
        return kept_reading(
            level,
            self.local,
            lambda: Reading(VIEWS[settings.features](level, self.stain), self.local, self.classes, values, settings),
        )


def _is_bounded(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_bounded, value))
    return isinstance(value, str) or bool((np.abs(np.asarray(value, float)) < _LARGEST_NUMBER).all())


def kept_reading(level: Level, local: CalibratedSVM, read: Callable[[], Reading]) -> Reading:
    """The last model's reading stays with the image, so that a toggle or a new weight costs only a cut."""
    return level.remember("reading", read, local)

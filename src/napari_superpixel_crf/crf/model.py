"""What training learns: plain numbers and arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from pydantic import ConfigDict, with_config

from ..image import Array, Image
from ..learning.svm import CalibratedSVM
from ..objects.counting import Counting
from .exposure import Stain
from .features import VIEWS
from .prepared import Level, PreparedImage
from .reading import Potentials, Reading
from .scale import zoom, zoomed
from .settings import Settings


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

    def __post_init__(self) -> None:
        planes = (len(self.units) * (1 + self.textured),)
        shapes = self.stain.direction.axis.shape, self.stain.hue.shape, self.stain.clarity.shape, self.classes.shape
        if shapes != (planes, planes, (2,), self.local.weights.shape[1:]) or not 1 <= self.size <= 128:
            raise ValueError("The parts of the model do not fit each other.")

    def adapted(self, image: Image) -> "Model":
        """The model with its lengths in this image's pixels."""
        factor = zoom(self.pixel, image)
        growth = factor**self.ndim * float(np.prod(self.voxel) / np.prod(image.voxel))
        objects = tuple(replace(part, counting=part.counting.scaled(factor, growth)) for part in self.objects)
        return replace(self, size=zoomed(self.size, factor), objects=objects)

    def level(self, image: PreparedImage, settings: Settings) -> Level:
        return (image.with_texture() if self.textured else image).level(settings.superpixels, self.size)

    def read(self, image: PreparedImage, settings: Settings) -> Reading:
        values = tuple(part.value for part in self.objects)
        level = self.level(image, settings)
        return kept_reading(
            level,
            self.local,
            lambda: Reading(VIEWS[settings.features](level, self.stain), self.local, self.classes, values, settings),
        )


def kept_reading(level: Level, local: CalibratedSVM, read: Callable[[], Reading]) -> Reading:
    """The last model's reading stays with the image, so that a toggle or a new weight costs only a cut."""
    return level.remember("reading", read, local)

"""What training learns: plain numbers and arrays."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace

import numpy as np
from pydantic import ConfigDict, model_validator, with_config

from .._parallel import thread_map
from ..image import Array, Image
from ..objects._counting import Counting
from ._border import BorderRule
from ._channels import Channels
from ._energy import Potentials, Reading
from ._experts import AnyExpert
from ._experts.filters import FilterExpert
from ._familiarity import Familiarity
from ._hot_spots import HotSpots
from ._prepared import Level, PreparedImage, Scene
from ._scale import zoom, zoomed
from .settings import Settings

_LARGEST_NUMBER = 1e15  # its square still fits in 32-bit floats


@dataclass(frozen=True)
class ObjectClass:
    potentials: Potentials
    border: BorderRule
    counting: Counting
    hot_spots: HotSpots | None = None

    @property
    def value(self) -> int:
        return self.potentials.value


@with_config(ConfigDict(arbitrary_types_allowed=True))
@dataclass(frozen=True)
class Model:
    """`pixel` is the pixel size in mm or 0. The superpixels have a `size`, and lie `stride` apart.

    `classes` lists the painted classes, in the order of the experts' outputs, and `trust` has an entry for each expert.
    A `textured` model takes each channel's roughness as a further channel.
    """

    ndim: int
    channels: Channels
    pixel: float
    voxel: tuple[float, float, float]
    size: int
    stride: int
    classes: Array
    experts: tuple[AnyExpert, ...]
    trust: Array
    objects: tuple[ObjectClass, ...]
    familiarity: Familiarity
    textured: bool = False

    @model_validator(mode="after")
    def _check_loaded(self) -> "Model":
        """Only loading runs this, since a file may hold anything."""
        learned = [part.potentials for part in self.objects]
        checks = (
            _is_bounded(astuple(self)) and min(self.voxel) > 1 / _LARGEST_NUMBER,
            1 <= self.size <= 128 and self.size <= self.stride <= self.size + 2,
            self.classes.ndim == 1
            and self.classes.dtype.kind in "iu"
            and {part.value for part in learned} < set(self.classes.tolist()),
            self.familiarity.signatures.shape[1:] == (len(self.channels.used), 2),
            all(
                not part.hot_spots or part.hot_spots.channel in range(len(self.channels.used)) for part in self.objects
            ),
            self.trust.shape == (len(self.experts),) and self.experts and not isinstance(self.experts[0], FilterExpert),
            all(
                (svm is None) == isinstance(expert, FilterExpert)
                for part in learned
                for svm, expert in zip(part.contrast.svms, self.experts, strict=True)
            ),
            all(len(part.contrast.svms) == len(self.experts) and part.width > 0 for part in learned),
            all(part.agreement.weights.shape[1] == 1 for part in learned),
        )
        if not all(checks):
            raise ValueError("The model holds values that no training gives.")
        for expert in self.experts:
            expert.check(len(self.channels.used) * (1 + self.textured), len(self.classes))
        return self

    def adapted(self, image: Image) -> "Model":
        """The model with its superpixels and its objects' sizes in this image's pixels."""
        factor = zoom(self.pixel, image)
        growth = factor**self.ndim * float(np.prod(self.voxel) / np.prod(image.voxel))
        objects = tuple(replace(part, counting=part.counting.scaled(factor, growth)) for part in self.objects)
        return replace(self, size=zoomed(self.size, factor), stride=zoomed(self.stride, factor), objects=objects)

    def level(self, image: PreparedImage, settings: Settings) -> Level:
        return (image.with_texture() if self.textured else image).level(settings.superpixels, self.size, self.stride)

    def read(self, image: PreparedImage, settings: Settings) -> Reading:
        scene = Scene(image, self.level(image, settings), zoom(self.pixel, image.image))

        def compute() -> Reading:
            opinions = thread_map(lambda expert: expert.opinion(scene), self.experts)
            values = tuple(part.value for part in self.objects)
            return Reading(scene, opinions, self.trust, self.classes, values, settings)

        return kept_reading(scene.level, self.trust, compute)


def _is_bounded(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_bounded, value))
    return value is None or isinstance(value, str) or bool((np.abs(np.asarray(value, float)) < _LARGEST_NUMBER).all())


def kept_reading(level: Level, trust: Array, read: Callable[[], Reading]) -> Reading:
    """The last model's reading stays with the image, so that a toggle or a new weight costs only a cut."""
    return level.remember("reading", read, trust)

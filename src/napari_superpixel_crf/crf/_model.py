"""What training learns: plain numbers and arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field, PlainSerializer, PlainValidator, model_validator, with_config

from .._parallel import thread_map
from ..image import Array, Image
from ..objects._counting import Counting
from ._border import BorderRule
from ._channels import Channels, Familiarity
from ._energy import Potentials
from ._experts import AnyExpert
from ._experts.expert import Expert
from ._experts.mixture import Evidence
from ._held_out import HeldOut
from ._hot_spots import HotSpots
from ._normal_uptake import NormalUptake
from ._prepared import PreparedImage, ScaledImage, Superpixels
from ._scale import zoom, zoomed
from .settings import Settings

_LARGEST_NUMBER = 1e15  # its square still fits in 32-bit floats


@with_config(ConfigDict(arbitrary_types_allowed=True))
@dataclass(frozen=True)
class Model:
    """`pixel` is the pixel size in mm or 0. The superpixels have a `size`, and lie `stride` apart.

    `classes` lists the painted classes, in the order of the experts' outputs, and `trust` has an entry for each expert.
    A `textured` model takes each channel's roughness as a further channel. `held_out` tells of the strokes, so it is
    neither saved nor loaded.
    """

    ndim: Annotated[int, Field(alias="ndim")]
    channels: Annotated[Channels, Field(alias="channels")]
    pixel: Annotated[float, Field(alias="pixel")]
    voxel: Annotated[tuple[float, float, float], Field(alias="voxel")]
    size: Annotated[int, Field(alias="size")]
    stride: Annotated[int, Field(alias="stride")]
    classes: Annotated[Array, Field(alias="classes")]
    experts: Annotated[tuple[AnyExpert, ...], Field(alias="experts")]
    trust: Annotated[Array, Field(alias="trust")]
    objects: Annotated[tuple[ObjectClass, ...], Field(alias="objects")]
    familiarity: Annotated[Familiarity, Field(alias="familiarity")]
    textured: Annotated[bool, Field(alias="textured")] = False
    normal_uptake: Annotated[NormalUptake | None, Field(alias="normal_uptake")] = None
    held_out: Annotated[HeldOut | None, PlainValidator(lambda _: None), Field(exclude=True)] = None

    @model_validator(mode="after")
    def _check_loaded(self) -> Model:
        """Only loading runs this, since a file may hold anything."""
        n_channels = len(self.channels.used)
        checks = (
            _is_bounded(astuple(self)) and min(self.voxel) > 1 / _LARGEST_NUMBER,
            1 <= self.size <= 128 and self.size <= self.stride <= self.size + 2,
            self.classes.ndim == 1
            and self.classes.dtype.kind in "iu"
            and {part.value for part in self.objects} < set(self.classes.tolist()),
            self.familiarity.signatures.shape[1:] == (n_channels, 2),
            self.trust.shape == (len(self.experts),) and self.experts and self.experts[0].gives_appearance,
            all(part.is_sound(self.experts, n_channels) for part in self.objects),
        )
        if not all(checks):
            raise ValueError("The model holds values that no training gives.")
        for expert in self.experts:
            expert.check(n_channels * (1 + self.textured), len(self.classes))
        return self

    def adapted(self, image: Image) -> Model:
        """The model with its superpixels and its objects' sizes in this image's pixels."""
        factor = zoom(self.pixel, image)
        growth = factor**self.ndim * float(np.prod(self.voxel) / np.prod(image.voxel))
        objects = tuple(replace(part, counting=part.counting.scaled(factor, growth)) for part in self.objects)
        return replace(self, size=zoomed(self.size, factor), stride=zoomed(self.stride, factor), objects=objects)

    def superpixels(self, image: PreparedImage, settings: Settings) -> Superpixels:
        return (image.with_texture() if self.textured else image).superpixels(
            settings.superpixels, self.size, self.stride
        )

    def evidence(self, image: PreparedImage, settings: Settings) -> Evidence:
        """What the experts say about an image."""
        scaled = ScaledImage(image, self.superpixels(image, settings), zoom(self.pixel, image.image))

        def compute() -> Evidence:
            predictions = thread_map(lambda expert: expert.predict(scaled), self.experts)
            values = tuple(part.value for part in self.objects)
            return Evidence(scaled, predictions, self.trust, self.classes, values, settings, self.normal_uptake)

        return kept_evidence(scaled.superpixels, self.trust, compute)


@dataclass(frozen=True)
class ObjectClass:
    """What the model has learned about one object class."""

    potentials: Annotated[
        Potentials,
        Field(alias="potentials"),
        PlainValidator(Potentials.from_stored),
        PlainSerializer(Potentials.to_stored),
    ]
    border: Annotated[BorderRule, Field(alias="border")]
    counting: Annotated[Counting, Field(alias="counting")]
    hot_spots: Annotated[HotSpots | None, Field(alias="hot_spots")] = None

    @property
    def value(self) -> int:
        return self.potentials.target.value

    def is_sound(self, experts: Sequence[Expert], n_channels: int) -> bool:
        """Whether what it was loaded with fits the rest of the model."""
        return (
            self.potentials.target.width > 0
            and all(potential.is_sound(experts) for potential in self.potentials.by_name.values())
            and (not self.hot_spots or self.hot_spots.channel in range(n_channels))
        )


def kept_evidence(superpixels: Superpixels, trust: Array, read: Callable[[], Evidence]) -> Evidence:
    """The last model's evidence stays with the image, so that a toggle or a new weight costs only a cut."""
    return superpixels.remember("evidence", read, trust)


def _is_bounded(value: object) -> bool:
    if isinstance(value, dict):
        return _is_bounded(tuple(value.values()))
    if isinstance(value, tuple):
        return all(map(_is_bounded, value))
    return value is None or isinstance(value, str) or bool((np.abs(np.asarray(value, float)) < _LARGEST_NUMBER).all())

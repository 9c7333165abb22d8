"""Which channels a model reads, how it finds them in another image, and whether they look as they did in training."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from .._parallel import thread_map
from ..errors import InputError
from ..image import Array, Image, check_kind
from ._prepared import PreparedImage
from ._strokes import Strokes

UNFAMILIAR = "This image is unlike all training images; check the result, and paint a few strokes here if it is wrong."
_SMALL, _LARGE = 4, 16  # the sides of two kinds of block
_SLACK = np.array([1.25, 0.45])  # of a channel's clarity, as a logarithm, and of where its median lies in its range
_CLEAREST = 240.0
_STRUCTURE = 2.5  # times the variance that noise alone gives the wider blocks
_OUTLIER = 9.0  # deviations
_APART = 0.5  # deviations between two painted classes


@dataclass(frozen=True)
class Channels:
    """The `units` and `names` of all channels in training, and the numbers of those that were `chosen`.

    `names` is empty if they had none. Of the chosen, those that held only noise are not `used`.
    """

    units: Annotated[tuple[str, ...], Field(alias="units")]
    names: Annotated[tuple[str, ...], Field(alias="names")]
    chosen: Annotated[tuple[int, ...], Field(alias="chosen")]
    used: Annotated[tuple[int, ...], Field(alias="used")]

    def __post_init__(self) -> None:
        in_range = set(self.used) <= set(self.chosen) <= set(range(len(self.units)))
        if not self.used or not in_range or len(self.names) not in (0, len(self.units)):
            raise ValueError("The channels do not fit each other.")

    @classmethod
    def of(cls, image: Image, wanted: Sequence[int | str]) -> Channels:
        """All channels of a training image, or the `wanted` names and numbers."""
        names = image.channel_names or ()
        chosen = tuple(dict.fromkeys(_number(item, names, image.n_channels) for item in wanted))
        chosen = chosen or tuple(range(image.n_channels))
        return cls(image.units, names, chosen, chosen)

    def find(self, image: Image, ndim: int, subject: str, name: str) -> tuple[int, ...]:
        """The numbers of the used channels in an image: by name if both have names, and otherwise by place.

        `subject` starts the sentence of an error, and `name` is the image's.
        """
        own = image.channel_names or ()
        if self.names and own and own != self.names:
            needed = [self.names[number] for number in self.chosen]
            if any(own.count(item) != 1 or self.names.count(item) != 1 for item in needed):
                raise InputError(
                    f"{subject} the channels {', '.join(needed)}, but {name} has {', '.join(own)}; "
                    "use images with the same channel names, or rename the channels."
                )
            places = [own.index(item) for item in needed]
        elif image.n_channels == len(self.chosen) < len(self.units):
            places = list(range(image.n_channels))
        else:
            check_kind(
                image, ndim, tuple(unit * (n in self.chosen) for n, unit in enumerate(self.units)), subject, name
            )
            places = list(self.chosen)
        corner = image.data[(slice(1),) * image.ndim][..., places]
        picked = Image(corner, -1, channel_units=[image.units[place] for place in places])
        check_kind(picked, ndim, tuple(self.units[number] for number in self.chosen), subject, name)
        return tuple(places[self.chosen.index(number)] for number in self.used)


def with_channels(
    image: PreparedImage,
    channels: Channels,
    ndim: int,
    subject: str = "The model was trained on",
    name: str = "this image",
) -> PreparedImage:
    """The image with the used channels. A colour model keeps all three, even of a blank tile."""
    if len(channels.units) == 1:
        image = image.as_grey()
    return image.with_channels(channels.find(image.image, ndim, subject, name))


def _number(item: int | str, names: tuple[str, ...], count: int) -> int:
    if isinstance(item, str) and names.count(item) == 1:
        return names.index(item)
    if str(item).isdecimal() and int(item) < count:
        return int(item)
    known = f"{', '.join(names)}, or " if names else ""
    raise InputError(f"The image has no single channel {item!r}; choose from {known}the numbers 0 to {count - 1}.")


def is_noise(image: PreparedImage, strokes: Strokes) -> Array:
    """For each channel: whether it shows no structure, in level or in roughness, and the same under all strokes."""
    plain = image.remember("plain", lambda: np.array(thread_map(_is_plain, image.planes)))
    plain = plain & [not unit for unit in image.image.units]
    for channel in np.flatnonzero(plain):
        values = image.planes[channel].take(strokes.where)
        counts = np.bincount(strokes.classes)
        means = np.bincount(strokes.classes, values)[counts > 0] / counts[counts > 0]
        sampling_error = 3 / np.sqrt(counts[counts > 0].min())
        plain[channel] = np.ptp(means) <= (_APART + sampling_error) * values.std()
    return plain


def _is_plain(volume: Array) -> bool:
    """Noise of short reach averages out: blocks of four times the side have a sixteenth of the variance."""
    height, width = (length // _LARGE * _LARGE for length in volume.shape[1:])
    if min(height, width) < 4 * _LARGE:
        return False
    planes = volume[:: 1 + len(volume) // 8, :height, :width]
    for is_roughness in (False, True):
        fine = _block_means(np.abs(planes - np.float32(planes.mean())) if is_roughness else planes, _SMALL)
        spread = fine.std()
        if _block_means(fine, _LARGE // _SMALL).var() * (_LARGE / _SMALL) ** 2 > _STRUCTURE * spread**2:
            return False
        if np.abs(fine - fine.mean()).max() > _OUTLIER * spread:
            return False
    return True


def _block_means(planes: Array, side: int) -> Array:
    rows = planes.reshape(len(planes), -1, side, planes.shape[2]).mean(axis=2)
    return sum(rows[..., start::side] for start in range(side)) / side  # type: ignore[return-value]


@dataclass(frozen=True)
class Familiarity:
    """`signatures` has one entry for each training image. With none, every image is familiar."""

    signatures: Annotated[Array, Field(alias="signatures")]

    def notices(self, image: PreparedImage) -> tuple[str, ...]:
        if not len(self.signatures):
            return ()
        own = np.array(image.whole.value("signature", lambda: signature(image).tolist()))
        return () if (np.abs(self.signatures - own) < _SLACK).all(axis=(1, 2)).any() else (UNFAMILIAR,)


def signature(image: PreparedImage) -> Array:
    """For each channel: how far its structure rises above its noise, and where most pixels lie in its range.

    Neither depends on gain or black level.
    """

    def compute() -> Array:
        values = np.sort(image.planes.reshape(len(image.planes), -1)[:, :: (image.planes[0].size // 10_000) | 1])
        low, middle, high = values[:, (np.array([0.01, 0.5, 0.99]) * values.shape[1]).astype(int)].T
        clarity = np.clip((high - low) / (image.noise + 1e-9), 1, _CLEAREST)
        return np.column_stack([np.log(clarity), (middle - low + 1e-6) / (high - low + 2e-6)])

    return image.remember("signature", compute)

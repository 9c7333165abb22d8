"""From any image to grey levels from 0 to 1, through one window that a whole set of images shares."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._progress import Progress, silent
from ..errors import InputError
from ..image import Array, Image, as_image
from ..regions._window import robust_range, sample, scaled_planes

_WHITES = (255, 1023, 4095, 16383, 65535)
_TOP = 99.9  # percent
_OVERSHOOT = 0.1  # resampling leaves floats this far outside their range
_LEEWAY = 2  # in brightness; it lies halfway between two depths, which are 4 times apart
_CLOSE = 1.25
_BLACK = 0.005  # of the top: levels that differ by less are the same, whatever their ratio

Span = tuple[float, float]


@dataclass(frozen=True)
class Depth:
    """How the pixels of one image or of a set are stored.

    Attributes
    ----------
    white
        The least value that can stand for white, which is 0 where levels are absolute.
    medians, tops
        The least and the greatest, among the images, of the median level and of the 99.9th percentile.
    """

    type: str
    white: int
    medians: Span
    tops: Span

    @classmethod
    def of(cls, image: Image) -> "Depth":
        kind = "float" if image.data.dtype.kind == "f" else image.data.dtype.name
        median, top = np.percentile(sample(image), [50, _TOP]).tolist()
        return cls(kind, _least_white(image, kind), (median, median), (top, top))

    @classmethod
    def of_all(cls, depths: Sequence["Depth"]) -> "Depth":
        """That of the images of the commonest type, which are taken to come from one camera."""
        usual = Counter(depth.type for depth in depths).most_common(1)[0][0]
        own = [depth for depth in depths if depth.type == usual]
        whites, medians, tops = ([getattr(depth, name) for depth in own] for name in ("white", "medians", "tops"))
        return cls(usual, max(whites) if all(whites) else 0, _span(medians), _span(tops))

    @classmethod
    def from_content(cls, content: dict[str, Any], low: float, high: float) -> "Depth":
        """Version 1 files have no levels, so the window from `low` to `high` stands in for them."""
        medians, tops = content.get("medians", (low, high)), content.get("tops", (high, high))
        return cls(str(content["type"]), int(content["white"]), _span(medians), _span(tops))

    def gain_over(self, known: "Depth") -> float:
        """How many times larger these values are than the same picture's among the `known` images.

        Raises
        ------
        InputError
            If the image could as well be a darker or brighter one of another depth.
        """
        if not self.white or not known.white or (self.type == known.type and 1 in (self.white, known.white)):
            return 1
        gains = {own / theirs for own in self._whites for theirs in known._whites}
        if len(gains) == 1:
            return gains.pop()
        is_same_scale = self._is_wide and known._is_wide
        usual = 1 if is_same_scale else self.white / known.white
        fitting = [gain for gain in gains if self._fits(known, gain)]
        if is_same_scale and (self._fits(known, usual) or not fitting):
            return usual
        if not fitting and (self.medians[0] == self.tops[0] or self.white == known.white == _WHITES[0]):
            return usual  # blank, or 8-bit numbers in a wider type
        # The known images are taken to fill their depth. Within one type, only a close match overrules the numbers,
        # and never to brighten an image.
        offered = [own / known.white for own in self._whites]
        if is_same_scale:
            offered = [gain for gain in offered if self.white > known.white and self._fits(known, gain, _CLOSE)]
        if fitting and max(fitting) < _LEEWAY * min(fitting) and (taken := set(fitting) & set(offered)):
            return taken.pop()
        raise InputError(
            f"An image reaches {self.tops[0]:.5g} and the training images {known.tops[1]:.5g}, which may be another "
            "bit depth or another brightness; convert all to 8 bits or to floats from 0 to 1, or train on it too."
        )

    @property
    def _is_wide(self) -> bool:
        """Whether the type holds several depths, and so does not say what white is."""
        return self.type not in ("bool", "uint8") and self.white != 1

    @property
    def _whites(self) -> list[int]:
        return [white for white in _WHITES if white > self.white and self._is_wide] + [self.white]

    def _fits(self, known: "Depth", gain: float, leeway: float = _LEEWAY) -> bool:
        floor = _BLACK * known.tops[1]
        pairs = (self.medians, known.medians), (self.tops, known.tops)
        return all(
            min(least, least / leeway) - floor <= own[0] / gain <= max(most, most * leeway) + floor
            for own, (least, most) in pairs
        )


def _span(values: Any) -> Span:
    return float(np.min(values)), float(np.max(values))


def _least_white(image: Image, kind: str) -> int:
    data = image.data
    if any(image.channel_units or ()):
        return 0
    if kind in ("bool", "uint8"):
        return 1 if kind == "bool" else _WHITES[0]
    finite = np.isfinite(data)
    low, high = float(data.min(where=finite, initial=0)), float(data.max(where=finite, initial=0))
    whites, slack = ((1, *_WHITES), _OVERSHOOT) if kind == "float" else (_WHITES, 0)
    white = next((top for top in whites if -slack * top <= low and high <= (1 + slack) * top), 0)
    is_widened = kind != "float" and white > _WHITES[0] and np.gcd.reduce(data, axis=None) in (256, 257)
    return _WHITES[-1] if is_widened else white  # 8 bits spread over 16


Images = Sequence[Image | ArrayLike]
Masks = Sequence[ArrayLike | None]

_LUMA = (0.2125, 0.7154, 0.0721)
_SAMPLE = 2048  # pixels of each image
_BEYOND_UNIT = 100
# In windows. An image this far off is in other units, not merely bright.
_FARTHEST_MEDIAN, _FARTHEST_WHOLE = 50, 20


def to_grey(image: Image) -> Image:
    """Luma of three channels, or of 8-bit RGBA; the mean of any other number."""
    if image.n_channels == 1:
        return image
    if len(set(image.channel_units or ())) > 1:
        raise InputError(f"Channels in {image.channel_units} cannot be mixed to grey; choose one channel.")
    is_colour = image.n_channels == 3 or (image.n_channels == 4 and image.data.dtype == np.uint8)
    grey = np.zeros(image.shape, np.result_type(image.data.dtype, np.float32))
    with np.errstate(invalid="ignore"):  # opposite infinities leave a gap, which is filled later
        for channel, weight in enumerate(_LUMA if is_colour else [1 / image.n_channels] * image.n_channels):
            grey += image.data[..., channel] * grey.dtype.type(weight)
    return Image(grey, spacing=image.spacing)


def checked_mask(mask: ArrayLike, image: Image) -> Array:
    """The mask as an array, which has the image's shape and marks something."""
    mask = np.asarray(mask)
    if mask.shape != image.shape:
        raise InputError(f"The mask has shape {mask.shape} and the image {image.shape}; give a mask of that shape.")
    if not (mask > 0).any():
        raise InputError("The mask is empty; mark the region to describe, or give no mask.")
    return mask


def is_in_other_units(scaled: Array, depth: Depth, high: float) -> bool:
    """Whether an image cannot be meant for a window that ends at `high`, and is 0 to 1 in its `scaled` values."""
    least, most = scaled.min(), scaled.max()
    # Floats do not say what white is, so a picture from 0 to 1 is not stretched to a window of floats.
    too_dark = depth.white == 1 and high > _BEYOND_UNIT and least < most
    median = np.median(scaled.ravel()[:: 1 + scaled.size // _SAMPLE])
    return bool(too_dark or abs(median) > _FARTHEST_MEDIAN or max(least, -most) > _FARTHEST_WHOLE)


@dataclass(frozen=True)
class Window:
    """The grey values that become 0 and 1, in images of this depth.

    Channels with the `channel_names` are mixed to grey in that order, however they are stored.
    """

    low: float
    high: float
    depth: Depth
    channel_names: tuple[str, ...] = ()

    @classmethod
    def fit(cls, images: Images, masks: Masks | None = None, progress: Progress = silent) -> "Window":
        """The range of all the images, outliers aside, at the depth that most of them have."""
        samples, depths = [], []
        names: tuple[str, ...] = ()
        for index in range(len(images)):
            progress(index / len(images), "Finding the intensity window")
            image, mask = as_image(images[index]), None if masks is None else masks[index]
            names = names or image.channel_names or ()
            pixels = image.with_channel_order(names).data.reshape(-1, image.n_channels)
            if mask is not None:
                pixels = pixels[checked_mask(mask, image).ravel() > 0]
            chosen = pixels[np.random.default_rng(0).integers(len(pixels), size=_SAMPLE)]
            samples.append(to_grey(Image(chosen[None], -1, channel_units=image.channel_units)).data.ravel())
            depths.append(Depth.of(image))
        depth = Depth.of_all(depths)
        pooled = [values.astype(float) / own.gain_over(depth) for values, own in zip(samples, depths, strict=True)]
        low, high = robust_range(Image(np.array(pooled)))
        return cls(float(low[0]), float(high[0]), depth, names)

    def apply(self, image: Image) -> Array:
        """The image as a (Z, Y, X) float32 grey volume, clipped to the window."""
        depth = Depth.of(image)
        gain = depth.gain_over(self.depth)
        mixed = to_grey(image.with_channel_order(self.channel_names))
        grey = scaled_planes(mixed, np.array([self.low * gain]), np.array([self.high * gain]))[0]
        if is_in_other_units(grey, depth, self.high * gain):
            raise InputError(
                f"The image's values lie far outside the dictionary's window, {self.low:.4g} to {self.high:.4g}; "
                "convert it to those units, or fit a dictionary on images like it."
            )
        return np.clip(grey, 0, 1, out=grey)

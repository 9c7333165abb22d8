"""The bit depth of images, which their type often leaves open, and the gain from one depth to another."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..image import Array, Image
from ..regions._window import sample

_WHITES = (255, 1023, 4095, 16383, 65535)
_TOP_PERCENTILE = 99.9
_OVERSHOOT = 0.1  # resampling leaves floats this far outside their range
_LEEWAY = 2  # in brightness; it lies halfway between two depths, which are 4 times apart
_CLOSE_LEEWAY = 1.25
_BLACK = 0.005  # of the top: levels that differ by less are the same, whatever their ratio
_MEDIAN_SAMPLE = 2048  # pixels
_UNIT_WINDOW_LIMIT = 100  # a window that ends above this is not meant for floats from 0 to 1
# In windows. An image this far off is in other units, not merely bright.
_FARTHEST_MEDIAN = 50
_FARTHEST_WHOLE = 20

_Span = tuple[float, float]


@dataclass(frozen=True)
class BitDepth:
    """How the pixels of one image or of a set are stored.

    Attributes
    ----------
    dtype
        The name of the pixels' type, which is ``"float"`` for all floats.
    white
        The least value that can stand for white, which is 0 where levels are absolute.
    medians, tops
        The least and the greatest, among the images, of the median level and of the 99.9th percentile.
    """

    dtype: str
    white: int
    medians: _Span
    tops: _Span

    @classmethod
    def from_image(cls, image: Image) -> "BitDepth":
        """The depth of one image."""
        dtype = "float" if image.data.dtype.kind == "f" else image.data.dtype.name
        median, top = np.percentile(sample(image), [50, _TOP_PERCENTILE]).tolist()
        return cls(dtype, _least_white(image, dtype), (median, median), (top, top))

    @classmethod
    def pooled(cls, depths: Sequence["BitDepth"]) -> "BitDepth":
        """That of the images of the commonest type, which are taken to come from one camera."""
        usual = Counter(depth.dtype for depth in depths).most_common(1)[0][0]
        own = [depth for depth in depths if depth.dtype == usual]
        whites = [depth.white for depth in own]
        medians = [depth.medians for depth in own]
        tops = [depth.tops for depth in own]
        return cls(usual, max(whites) if all(whites) else 0, _span(medians), _span(tops))

    def to_content(self) -> dict[str, Any]:
        """The ``depth`` of a dictionary or classifier file."""
        return {"type": self.dtype, "white": self.white, "medians": self.medians, "tops": self.tops}

    @classmethod
    def from_content(cls, content: dict[str, Any], low: float, high: float) -> "BitDepth":
        """Version 1 files have no levels, so the window from `low` to `high` stands in for them."""
        medians = content.get("medians", (low, high))
        tops = content.get("tops", (high, high))
        return cls(str(content["type"]), int(content["white"]), _span(medians), _span(tops))

    def gain_over(self, known: "BitDepth") -> float:
        """How many times larger these values are than the same picture's among the `known` images.

        Raises
        ------
        InputError
            If the image could as well be a darker or brighter one of another depth.
        """
        if not self.white or not known.white or (self.dtype == known.dtype and 1 in (self.white, known.white)):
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
            offered = [gain for gain in offered if self.white > known.white and self._fits(known, gain, _CLOSE_LEEWAY)]
        if fitting and max(fitting) < _LEEWAY * min(fitting) and (taken := set(fitting) & set(offered)):
            return taken.pop()
        raise InputError(
            f"An image reaches {self.tops[0]:.5g} and the training images {known.tops[1]:.5g}, which may be another "
            "bit depth or another brightness; convert all to 8 bits or to floats from 0 to 1, or train on it too."
        )

    @property
    def _is_wide(self) -> bool:
        """Whether the type holds several depths, and so does not say what white is."""
        return self.dtype not in ("bool", "uint8") and self.white != 1

    @property
    def _whites(self) -> list[int]:
        return [white for white in _WHITES if white > self.white and self._is_wide] + [self.white]

    def _fits(self, known: "BitDepth", gain: float, leeway: float = _LEEWAY) -> bool:
        floor = _BLACK * known.tops[1]
        pairs = (self.medians, known.medians), (self.tops, known.tops)
        return all(
            min(least, least / leeway) - floor <= own[0] / gain <= max(most, most * leeway) + floor
            for own, (least, most) in pairs
        )


def window_at_depth(low: Array, high: Array, known: BitDepth, image: Image) -> tuple[Array, Array]:
    """The training images' window, at the bit depth of this image."""
    depth = BitDepth.from_image(image)
    gain = depth.gain_over(known)
    if is_in_other_units((sample(image) / gain - low) / (high - low), depth, gain * high.max()):
        raise InputError(
            f"An image's values lie far outside those of the training images, {low.min():.4g} to "
            f"{high.max():.4g}; convert it to their units, or train on images like it."
        )
    return low * gain, high * gain


def is_in_other_units(scaled: Array, depth: BitDepth, high: float) -> bool:
    """Whether an image cannot be meant for a window that ends at `high`, and is 0 to 1 in its `scaled` values."""
    least, most = scaled.min(), scaled.max()
    # Floats do not say what white is, so a picture from 0 to 1 is not stretched to a window of floats.
    too_dark = depth.white == 1 and high > _UNIT_WINDOW_LIMIT and least < most
    median = np.median(scaled.ravel()[:: 1 + scaled.size // _MEDIAN_SAMPLE])
    return bool(too_dark or abs(median) > _FARTHEST_MEDIAN or max(least, -most) > _FARTHEST_WHOLE)


def _least_white(image: Image, dtype: str) -> int:
    data = image.data
    if any(image.units):
        return 0
    if dtype in ("bool", "uint8"):
        return 1 if dtype == "bool" else _WHITES[0]
    finite = np.isfinite(data)
    low, high = float(data.min(where=finite, initial=0)), float(data.max(where=finite, initial=0))
    whites, slack = ((1, *_WHITES), _OVERSHOOT) if dtype == "float" else (_WHITES, 0)
    white = next((top for top in whites if -slack * top <= low and high <= (1 + slack) * top), 0)
    is_widened = dtype != "float" and white > _WHITES[0] and np.gcd.reduce(data, axis=None) in (256, 257)
    return _WHITES[-1] if is_widened else white  # 8 bits spread over 16


def _span(values: Any) -> _Span:
    return float(np.min(values)), float(np.max(values))

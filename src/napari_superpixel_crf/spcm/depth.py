"""Telling the bit depth of an image, which 16-bit files rarely state, from its levels beside those of known images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..image import Image
from ..regions.window import sample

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

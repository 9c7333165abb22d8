"""What a prediction gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from ..image import Array
from .settings import Settings

VARIANTS: dict[str, dict[str, bool]] = {
    "L+S": {"contrast": False, "interest": False},
    "L+S+C": {"contrast": True, "interest": False},
    "L+S+R": {"contrast": False, "interest": True},
    "full": {"contrast": True, "interest": True},
}
"""The columns of the paper's Table 2, as switches for `Localizer.predict`."""


@dataclass(frozen=True)
class Explanation:
    """Why each superpixel got its label.

    Attributes
    ----------
    regions
        Each pixel's superpixel number, as read-only int32 in the image's spatial shape.
    costs
        For an object class: what each potential ("local", "smooth", "contrast", "interest") charges each superpixel.
        Each array is (n, 2), with the weighted cost of background and of object. Neighbours count as labelled.
    interest_regions
        For an object class: each superpixel's detected interest region, as (n,) int32 numbered from 1, or 0.
    """

    regions: Array
    costs: Callable[[int], dict[str, Array]]
    interest_regions: Callable[[int], Array]


@dataclass(frozen=True)
class Result:
    """What `Localizer.predict` found. Its arrays have the image's spatial shape.

    `mask`, `classes` and `probability` are computed when first asked for.

    Attributes
    ----------
    objects
        The objects as int32, numbered from 1, with 0 outside them.
    settings
        The settings that made it. A potential that was switched off has the weight 0.
    explanation
        The superpixels, what each potential charged them, and the interest regions.
    notices
        Sentences for the user about steps that were skipped on this image, or its being unlike the training.
    """

    objects: Array
    settings: Settings
    explanation: Explanation = field(repr=False)
    _classes: Callable[[], Array] = field(repr=False)
    _probability: Callable[[], Array] = field(repr=False)
    notices: tuple[str, ...] = ()

    @cached_property
    def mask(self) -> Array:
        """A boolean array that is true in every object."""
        return self.objects > 0

    @cached_property
    def classes(self) -> Array:
        """Each pixel's class number as painted, as uint8."""
        return self._classes()

    @cached_property
    def probability(self) -> Array:
        """The probability that each pixel is in an object, as float32 from 0 to 1."""
        return self._probability()

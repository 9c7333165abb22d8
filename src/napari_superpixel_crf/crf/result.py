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
    """Why each superpixel got its label."""

    regions: Array
    """Each pixel's superpixel number. Read-only."""
    costs: Callable[[int], dict[str, Array]]
    """For an object class: what "local", "smooth", "contrast" and "interest" charge each superpixel for being
    background (column 0) and object (column 1), with their weights. Neighbours count as they were labelled."""
    interest_regions: Callable[[int], Array]
    """For an object class: each superpixel's detected interest region of that class, numbered from 1, or 0."""


@dataclass(frozen=True)
class Result:
    """Arrays of the image's spatial shape, and the settings that made them."""

    objects: Array
    """The objects, numbered from 1."""
    settings: Settings
    explanation: Explanation = field(repr=False)
    _classes: Callable[[], Array] = field(repr=False)
    _probability: Callable[[], Array] = field(repr=False)
    notices: tuple[str, ...] = ()
    """Sentences for the user about steps that were skipped on this image, or its being unlike the training."""

    @cached_property
    def mask(self) -> Array:
        """True in every object."""
        return self.objects > 0

    @cached_property
    def classes(self) -> Array:
        """Each pixel's class number, as painted."""
        return self._classes()

    @cached_property
    def probability(self) -> Array:
        """The chance that each pixel is in an object."""
        return self._probability()

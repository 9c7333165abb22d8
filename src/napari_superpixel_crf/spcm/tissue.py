"""A map of tissue classes, and the prepared image that it is made from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from .._memo import Memo
from ..image import Array, Image


class PreparedTissue(Memo):
    """An image with the slow, label-free work on it, which `TextureClassifier.prepare` returns.

    Attributes
    ----------
    image
        The image itself.
    """

    def __init__(self, image: Image) -> None:
        super().__init__()
        self.image = image


@dataclass(frozen=True, eq=False)
class TissueMap:
    """The class of each pixel.

    Attributes
    ----------
    labels
        Unsigned class numbers in the image's spatial shape. Glass, and tissue unlike any class, are 0.
    notices
        Sentences for the user.
    """

    labels: Array
    notices: tuple[str, ...]
    _confidence: Callable[[], Array] = field(repr=False)

    @cached_property
    def confidence(self) -> Array:
        """The probability of each pixel's class, as float32. It is 1 where painted, and 0 where there is no class."""
        return self._confidence()

"""Sets of images, which may be read on access: going through them, and checking their masks, classes and patients."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._parallel import N_THREADS, thread_map
from .._progress import Progress
from ..errors import InputError
from ..image import Array, Image, as_image

Images = Sequence[Image | ArrayLike]
Masks = Sequence[ArrayLike | None]

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class LazySequence(Sequence[_Item]):
    """A sequence that reads an item from its source each time it is asked for."""

    def __init__(self, read: Callable[[Any], _Item], sources: Sequence[Any] | Array) -> None:
        self._read = read
        self._sources = sources

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, index: Any) -> Any:
        source = self._sources[index]
        return LazySequence(self._read, source) if isinstance(index, slice) else self._read(source)


def each_image(images: Images, progress: Progress, step: str) -> Iterator[Image]:
    """Read the images one at a time, with a progress report before each."""
    for index in range(len(images)):
        progress(index / len(images), step)
        yield as_image(images[index])


def map_images(
    function: Callable[[Image], _Result], images: Images, progress: Progress, step: str, chosen: Array | None = None
) -> list[_Result]:
    """Apply `function` to the images, or the `chosen` ones, holding only a few at a time."""
    indices = list(range(len(images))) if chosen is None else chosen.tolist()
    return map_batches(lambda index: function(as_image(images[index])), indices, progress, step)


def map_batches(
    function: Callable[[int], _Result], indices: Sequence[int], progress: Progress, step: str
) -> list[_Result]:
    """Apply `function` to a few indices at a time, with a progress report before each few."""
    results: list[_Result] = []
    for start in range(0, len(indices), 4 * N_THREADS):
        progress(start / len(indices), step)
        results += thread_map(function, indices[start : start + 4 * N_THREADS])
    return results


def dimensions(image: Image) -> int:
    """2 or 3. A stack of one slice is a 2D image."""
    return 3 if image.ndim == 3 and image.shape[0] > 1 else 2


def common_dimensions(image: Image, so_far: int) -> int:
    """2 or 3, which must be the same as for the images before this one. `so_far` is 0 for the first."""
    if so_far not in (0, dimensions(image)):
        raise InputError("The images are partly 2D and partly 3D; give images of one kind.")
    return dimensions(image)


def checked_mask(mask: ArrayLike, image: Image) -> Array:
    """The mask as an array, which has the image's shape and is not empty."""
    mask = np.asarray(mask)
    if mask.shape != image.shape:
        raise InputError(f"The mask has shape {mask.shape} and the image {image.shape}; give a mask of that shape.")
    if not (mask > 0).any():
        raise InputError("The mask is empty; mark the region to describe, or give no mask.")
    return mask


def encode_labels(values: ArrayLike, count: int, what: str) -> tuple[list[Any], Array]:
    """The sorted distinct values, and each image's index among them. `what` names the values in an error."""
    values = np.asarray(values)
    if values.shape != (count,):
        raise InputError(f"There are {values.size} {what} for {count} images; give a list with one for each.")
    distinct, numbers = np.unique(values if values.dtype.kind in "buif" else values.astype(str), return_inverse=True)
    return distinct.tolist(), numbers


def patient_groups(patients: ArrayLike | None, count: int) -> Array:
    """Each image's patient as a number from 0. Without patients, each image is its own."""
    return np.arange(count) if patients is None else encode_labels(patients, count, "patients")[1]


def check_classes(classes: list[Any], numbers: Array, groups: Array, needed: int, unit: str) -> int:
    """Refuse a class with fewer than `needed` groups, and return the least number that a class has."""
    if len(classes) < 2:
        raise InputError(f"The images are of {len(classes)} class(es); give images of at least two.")
    fewest, number = min((len(np.unique(groups[numbers == number])), number) for number in range(len(classes)))
    if fewest < needed:
        raise InputError(
            f"Class {classes[number]!r} has only {fewest} {unit}(s); give at least {needed} of each class."
        )
    return fewest

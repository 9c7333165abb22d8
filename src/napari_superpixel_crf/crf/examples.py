"""From the arguments of `fit` to a checked painting."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..image import Array, Box, Image, as_image
from ..progress import Progress
from .channels import Channels
from .familiarity import is_noise
from .painting import Painting
from .prepared import PreparedImage
from .scale import pixel_size, zoom
from .settings import Settings
from .strokes import Strokes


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


def read_painting(
    images: Sequence[Image | PreparedImage | ArrayLike],
    strokes: Sequence[ArrayLike],
    instances: Sequence[ArrayLike | None] | None,
    object_classes: tuple[int, ...],
    settings: Settings,
    progress: Progress,
) -> tuple[Painting, Channels]:
    given = [image if isinstance(image, PreparedImage) else as_image(image) for image in images]
    plain = [image.image if isinstance(image, PreparedImage) else image for image in given]
    labels = [np.asarray(own) for own in strokes]
    values = [Strokes.check(own, image.shape).values for own, image in zip(labels, plain, strict=True)]
    numbers = [None] * len(given) if instances is None else [None if n is None else np.asarray(n) for n in instances]
    if len(numbers) != len(given) or any(
        own is not None and own.shape != image.shape for own, image in zip(numbers, plain, strict=True)
    ):
        raise InputError("The instances do not match the images; give one array of the same shape for each.")
    is_grey = not settings.channels and all(image.as_grey().n_channels == 1 for image in plain)
    channels = Channels.of(plain[0].as_grey() if is_grey else plain[0], settings.channels)

    def prepared(index: int, box: Box) -> PreparedImage:
        image = given[index]
        if box or not isinstance(image, PreparedImage):
            image = PreparedImage(plain[index].cropped(box))
        return with_channels(image, channels, plain[0].ndim, "Image 1 has", f"image {index + 1}")

    for index in range(len(given)):
        prepared(index, ())
    classes = np.unique(np.concatenate(values)).astype(np.uint8)
    _check_classes(classes, object_classes)
    painted = [index for index, own in enumerate(values) if own.size]

    def read(place: int, box: Box) -> tuple[PreparedImage, Strokes, Array | None, float]:
        index = painted[place]
        image, ids = prepared(index, box), numbers[index]
        factor = zoom(pixel_size(plain[painted[0]]), image.image)
        return image, Strokes.check(labels[index][box], image.shape), None if ids is None else ids[box], factor

    furthest = 0.0

    def onwards(done: float, step: str) -> None:
        """The images may be read more than once."""
        nonlocal furthest
        furthest = max(furthest, done)
        progress(0.4 * furthest, step)

    def painting() -> Painting:
        return Painting(read, [labels[index] for index in painted], classes, object_classes, onwards)

    found = painting()
    if len(channels.chosen) > 1 and settings.features == "multiscale":
        noise = np.all([is_noise(own.image, own.strokes) for own in found.kept], axis=0)
        if noise.any() and not noise.all():
            channels = replace(channels, used=tuple(np.compress(~noise, channels.chosen).tolist()))
            found = painting()
    return found, channels


def _check_classes(painted: Array, object_classes: tuple[int, ...]) -> None:
    for value in object_classes:
        if value not in painted:
            raise InputError(f"No object is painted; paint at least one stroke of class {value} on an object.")
    if not np.setdiff1d(painted, object_classes).size:
        raise InputError("No background is painted; paint at least one stroke of class 1 beside the objects.")

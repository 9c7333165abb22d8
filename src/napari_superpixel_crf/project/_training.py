"""Which painted images train a project's model, and on which classes. The dock and the command line both ask here."""

from collections.abc import Iterable, Sequence

import numpy as np

from .._progress import Progress
from ..crf.localizer import AnyImage, Localizer
from ..crf.settings import Settings
from ..errors import InputError
from ..image import Array, Image, check_kind
from ..labels import Annotation, PaintClass, object_values
from ..objects.locks import Locks

Example = tuple[AnyImage, Array, Locks]
"""A frame with its strokes and its locks."""


def check_trains_with(image: Image, name: str, like: Image, like_name: str, channels: Sequence[object] = ()) -> None:
    """Refuse an image that cannot train the model for the image `like`, which reads these `channels` or all."""
    names = set(image.channel_names or ())
    like_names = set(like.channel_names or ())
    wanted = set(channels)
    if wanted and wanted <= names & like_names and image.ndim == like.ndim:
        return
    if image.n_channels != like.n_channels:
        image = image.as_grey()
        like = like.as_grey()
    elif names and like_names and names != like_names and not wanted:
        raise InputError(f"The channels of {name} have other names than those of {like_name}; rename them.")
    check_kind(image, like.ndim, ("",) * like.n_channels, f"{like_name} has", name)


def trained(
    examples: Sequence[Example], classes: Sequence[PaintClass], preset: str, settings: Settings, progress: Progress
) -> Localizer:
    """Unfitted if the examples lack objects or background. An object class with no example is left out."""
    wanted = object_values(classes)
    annotations = [locks.annotation(strokes, wanted) for _, strokes, locks in examples]
    objects, background = painted_classes(annotations, classes)
    model = Localizer(preset, objects or wanted, **settings.model_dump())
    if objects and background:
        images = [image for image, _, _ in examples]
        model.fit(images, [own.strokes for own in annotations], [own.instances for own in annotations], progress)
    return model


def switched(model: Localizer, **switches: bool) -> Localizer:
    """With no weight on the potentials that are off, so that the model alone gives the mask on show."""
    return model.with_settings(
        model.settings.changed(**{f"{name}_weight": 0 for name, on in switches.items() if not on})
    )


def painted_classes(annotations: Iterable[Annotation], classes: Sequence[PaintClass]) -> tuple[list[int], list[int]]:
    """The object classes that have a stroke or a locked object, and the other classes that have one."""
    wanted = object_values(classes)
    painted = {value for own in annotations for value in labels_in(own.strokes)}
    objects = [value for value in wanted if value in painted]
    return objects, sorted(painted.difference(objects))


def labels_in(labels: Array) -> set[int]:
    """The values other than 0. Only the first pixel of each run is looked at, which is much quicker."""
    flat = labels.ravel()
    return {int(flat[0]), *np.unique(flat[1:][flat[1:] != flat[:-1]]).tolist()} - {0}

"""Which painted images train a project's model, and on which classes. The dock and the command line both ask here."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..crf.settings import Settings
from ..errors import InputError
from ..image import Array, Image, check_kind
from ..labels import PaintClass, object_values


def check_trains_with(image: Image, name: str, like: Image, like_name: str, settings: Settings) -> None:
    """Refuse an image that cannot train the model for the image `like`."""
    names = set(image.channel_names or ())
    like_names = set(like.channel_names or ())
    wanted = set(settings.channels)
    if wanted and wanted <= names & like_names and image.ndim == like.ndim:
        return
    if image.n_channels != like.n_channels:
        image = image.as_grey()
        like = like.as_grey()
    elif names and like_names and names != like_names and not wanted:
        raise InputError(f"The channels of {name} have other names than those of {like_name}; rename them.")
    check_kind(image, like.ndim, ("",) * like.n_channels, f"{like_name} has", name)


def painted_classes(strokes: Iterable[Array], classes: Sequence[PaintClass]) -> tuple[list[int], list[int]]:
    """The object classes that have a stroke, and the other classes that have one."""
    painted = {value for own in strokes for value in labels_in(own)}
    objects = [value for value in object_values(classes) if value in painted]
    return objects, sorted(painted.difference(objects))


def labels_in(labels: Array) -> set[int]:
    """The values other than 0. Only the first pixel of each run is looked at, which is much quicker."""
    flat = labels.ravel()
    return {int(flat[0]), *np.unique(flat[1:][flat[1:] != flat[:-1]]).tolist()} - {0}

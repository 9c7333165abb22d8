"""Classify whole images by their superpixels and how these adjoin."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._archive import read_archive, write_archive
from .._files import PathLike, reading
from .._parallel import serial_blas
from .._progress import Progress, silent
from ..errors import InputError
from ..image import Array, Image, as_image
from . import _maps as maps
from ._encoding import MIN_SIDE
from ._model import TextureModel, map_images
from .intensity import Images

_KIND, _VERSION = "texture classifier", 2


class TextureClassifier:
    """Soft superpixel dictionaries at two sizes, their co-occurrence, and a calibrated kernel SVM.

    Images are 2D or 3D, of any size, with the same channels. A sequence of them may read each on access.

    Attributes
    ----------
    classes
        The class names, sorted, as text or as numbers, whichever `fit` was given. Empty until then.
    """

    def __init__(self) -> None:
        self.classes: list[Any] = []
        self._model: TextureModel | None = None

    @property
    def is_fitted(self) -> bool:
        return self._model is not None

    @serial_blas()
    def fit(
        self, images: Images, names: ArrayLike, progress: Progress = silent, *, patients: ArrayLike | None = None
    ) -> "TextureClassifier":
        """Learn from one class name for each image. `patients` keeps related images from inflating probabilities."""
        classes, numbers = numbered(names, len(images), "class names")
        groups = patient_groups(patients, len(images))
        check_classes(classes, numbers, np.arange(len(images)), 2, "image")
        # A class of one patient cannot be recognized with that patient left out.
        if min(len(np.unique(groups[numbers == number])) for number in range(len(classes))) < 2:
            groups = np.arange(len(images))
        self._model, self.classes = TextureModel.fit(images, numbers, groups, progress), classes
        return self

    @serial_blas()
    def predict_proba(self, images: Images, progress: Progress = silent) -> Array:
        """(images, classes) probabilities, with columns in the order of `classes`."""
        model = self._fitted()
        if isinstance(images, Image):
            raise InputError("One image was given where a list is needed; wrap it as [image].")

        def describe(image: Image) -> Array:
            return np.concatenate(model.encoder.parts(model.encoder.code_image(image)))

        rows = map_images(describe, images, progress, "Classifying images")
        return model.svm.probability(np.reshape(rows, (len(rows), len(model.svm.mean))))

    def predict(self, images: Images, progress: Progress = silent) -> list[Any]:
        """The likeliest class name of each image."""
        return [self.classes[number] for number in self.predict_proba(images, progress).argmax(axis=1)]

    @serial_blas()
    def evidence_map(self, image: Image | ArrayLike, name: Hashable | None = None) -> Array:
        """A float32 image of how strongly the superpixel pairs at each place speak for a class.

        Values are log ratios: positive where such pairs are commoner in class `name` than in any other, negative
        where another class has more. The default class is the predicted one.
        """
        model = self._fitted()
        image = model.encoder.conformed(as_image(image))
        name = self.predict([image])[0] if name is None else name
        if name not in self.classes:
            raise InputError(f"There is no class {name!r}; choose one of {', '.join(map(repr, self.classes))}.")
        return maps.evidence_map(model, image, self.classes.index(name))

    @serial_blas()
    def class_map(
        self, image: Image | ArrayLike, window: int | Sequence[int] | None = None, progress: Progress = silent
    ) -> Array:
        """A label image in which `classes[i]` is `i + 1`, from a sliding window.

        `window` is a side in pixels of the finest in-plane axis, or a pixel count for each axis. The default is the
        shape of a typical training image.
        """
        model = self._fitted()
        image = model.encoder.conformed(as_image(image))
        sides = np.asarray(model.encoder.window if window is None else window, float)
        if sides.shape not in ((), (image.ndim,)) or not (np.isfinite(sides) & (sides >= 1)).all():
            raise InputError(f"The window is {window}; give a number of pixels, or one for each of {image.ndim} axes.")
        if np.atleast_1d(sides)[-2:].min() < MIN_SIDE:
            raise InputError(f"A window of {window} holds too few superpixels; give at least {MIN_SIDE} pixels.")
        sides = sides if sides.ndim else sides / np.array(image.voxel[-image.ndim :])
        return maps.class_map(model, image, np.ceil(np.minimum(sides, image.shape)).astype(int), progress)

    def save(self, path: PathLike) -> None:
        """Write a `.spcmclf` file: JSON and plain arrays."""
        write_archive(path, _KIND, _VERSION, {"classes": self.classes, **asdict(self._fitted())})

    @classmethod
    def load(cls, path: PathLike) -> "TextureClassifier":
        content = read_archive(path, _KIND, _VERSION)
        classifier = cls()
        with reading(path, f"{_KIND} file"):
            model = TextureModel.from_content(content)
            classifier._model, classifier.classes = model, list(content["classes"])
            # Arrays that do not fit each other should fail here, in the file's name, and not at first use.
            palette, shape = model.encoder.palette, [MIN_SIDE] * len(model.encoder.window)
            blank = Image(np.tile(palette.low, (*shape, 1)), -1, channel_units=["as stored"] * len(palette.low))
            chances, heat = classifier.predict_proba([blank]), classifier.evidence_map(blank, classifier.classes[-1])
            if chances.shape[1] != len(classifier.classes) or not np.isfinite(chances.sum() + heat.sum()):
                raise ValueError("the classifier gives no probability for each class")
        return classifier

    def _fitted(self) -> TextureModel:
        if self._model is None:
            raise InputError("The classifier has not been trained; fit it or load one first.")
        return self._model


def numbered(values: ArrayLike, count: int, what: str) -> tuple[list[Any], Array]:
    values = np.asarray(values)
    if values.shape != (count,):
        raise InputError(f"There are {values.size} {what} for {count} images; give a list with one for each.")
    distinct, numbers = np.unique(values if values.dtype.kind in "buif" else values.astype(str), return_inverse=True)
    return distinct.tolist(), numbers


def patient_groups(patients: ArrayLike | None, count: int) -> Array:
    return np.arange(count) if patients is None else numbered(patients, count, "patients")[1]


def check_classes(classes: list[Any], numbers: Array, groups: Array, needed: int, unit: str) -> int:
    """Return the number of groups in the class that has fewest."""
    if len(classes) < 2:
        raise InputError(f"The images are of {len(classes)} class(es); give images of at least two.")
    fewest, number = min((len(np.unique(groups[numbers == number])), number) for number in range(len(classes)))
    if fewest < needed:
        raise InputError(
            f"Class {classes[number]!r} has only {fewest} {unit}(s); give at least {needed} of each class."
        )
    return fewest

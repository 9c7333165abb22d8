"""Classify whole images by their superpixels and how these adjoin."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._archive import read_archive, write_archive
from .._files import PathLike, reading
from .._parallel import serial_blas
from .._progress import Progress, silent
from ..errors import InputError
from ..image import Array, Image, as_image
from . import _maps
from ._depth import BitDepth
from ._encoding import MIN_SIDE, ColourProjection, Encoder, SoftDictionary
from ._image_sets import Images, check_classes, encode_labels, map_images, patient_groups
from ._model import DescriptorSVM, TextureModel

_KIND = "texture classifier"
_VERSION = 2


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
        """Whether the classifier has been trained or loaded."""
        return self._model is not None

    @serial_blas()
    def fit(
        self, images: Images, names: ArrayLike, progress: Progress = silent, *, patients: ArrayLike | None = None
    ) -> "TextureClassifier":
        """Learn from one class name for each image.

        Parameters
        ----------
        images
            Images of one kind, at least 16 pixels a side, and at least two of each class. A 2D array stands for a grey
            image.
        names
            Shape (images,): the class of each image, as text or as numbers.
        progress
            Called with the share that is done, from 0 to 1, and the step's name. It cancels by raising `Cancelled`.
        patients
            Shape (images,): the patient of each image. It keeps related images from inflating the probabilities.

        Returns
        -------
        self : TextureClassifier
            This classifier. If training fails or is cancelled, it stays as it was.

        Raises
        ------
        InputError
            If there are fewer than two classes, a class has one image, or the images differ in axes or channels.
        """
        classes, numbers = encode_labels(names, len(images), "class names")
        groups = patient_groups(patients, len(images))
        check_classes(classes, numbers, np.arange(len(images)), 2, "image")
        # A class of one patient cannot be recognized with that patient left out.
        if min(len(np.unique(groups[numbers == number])) for number in range(len(classes))) < 2:
            groups = np.arange(len(images))
        self._model = TextureModel.fit(images, numbers, groups, progress)
        self.classes = classes
        return self

    @serial_blas()
    def predict_proba(self, images: Images, progress: Progress = silent) -> Array:
        """The probability of each class for each image.

        Parameters
        ----------
        images
            A sequence of images like the training images, in any size.
        progress
            Called with the share that is done, from 0 to 1, and the step's name. It cancels by raising `Cancelled`.

        Returns
        -------
        proba : ndarray
            Shape (images, classes), float64, with columns in the order of `classes`. Each row sums to 1.

        Raises
        ------
        InputError
            If the classifier is not trained, or an image has other axes, channels or units than the training images.
        """
        model = self._fitted()
        if isinstance(images, Image):
            raise InputError("One image was given where a list is needed; wrap it as [image].")

        def describe(image: Image) -> Array:
            return model.encoder.describe(model.encoder.assign_image(image))

        rows = map_images(describe, images, progress, "Classifying images")
        return model.svm.predict_proba(np.reshape(rows, (len(rows), len(model.svm.mean))))

    def predict(self, images: Images, progress: Progress = silent) -> list[Any]:
        """The likeliest class name of each image.

        Parameters
        ----------
        images
            A sequence of images like the training images, in any size.
        progress
            Called with the share that is done, from 0 to 1, and the step's name. It cancels by raising `Cancelled`.

        Returns
        -------
        names : list
            One of `classes` for each image.

        Raises
        ------
        InputError
            As for `predict_proba`.
        """
        return [self.classes[number] for number in self.predict_proba(images, progress).argmax(axis=1)]

    @serial_blas()
    def evidence_map(self, image: Image | ArrayLike, name: Hashable | None = None) -> Array:
        """Show how strongly the superpixel pairs at each place speak for a class.

        Parameters
        ----------
        image
            An `Image`, or a 2D array.
        name
            One of `classes`. The default is the predicted class.

        Returns
        -------
        evidence : ndarray
            float32 log ratios in the image's spatial shape: positive where such pairs are commoner in this class than
            in any other, negative where another class has more.

        Raises
        ------
        InputError
            If there is no such class, or as for `predict_proba`.
        """
        model = self._fitted()
        image = model.encoder.conform(as_image(image))
        name = self.predict([image])[0] if name is None else name
        if name not in self.classes:
            raise InputError(f"There is no class {name!r}; choose one of {', '.join(map(repr, self.classes))}.")
        return _maps.evidence_map(model, image, self.classes.index(name))

    @serial_blas()
    def class_map(
        self, image: Image | ArrayLike, window: int | Sequence[int] | None = None, progress: Progress = silent
    ) -> Array:
        """Classify each place of an image with a sliding window.

        Parameters
        ----------
        image
            An `Image`, or a 2D array.
        window
            A side in pixels of the finest in-plane axis, or a pixel count for each axis. It is at least 16 pixels in
            the plane. The default is the shape of a typical training image.
        progress
            Called with the share that is done, from 0 to 1, and the step's name. It cancels by raising `Cancelled`.

        Returns
        -------
        labels : ndarray
            Unsigned integers in the image's spatial shape, in which ``classes[i]`` is ``i + 1``.

        Raises
        ------
        InputError
            If the window is too small or has the wrong number of axes, or as for `predict_proba`.
        """
        model = self._fitted()
        image = model.encoder.conform(as_image(image))
        sides = np.asarray(model.encoder.window_shape if window is None else window, float)
        if sides.shape not in ((), (image.ndim,)) or not (np.isfinite(sides) & (sides >= 1)).all():
            raise InputError(f"The window is {window}; give a number of pixels, or one for each of {image.ndim} axes.")
        if np.atleast_1d(sides)[-2:].min() < MIN_SIDE:
            raise InputError(f"A window of {window} holds too few superpixels; give at least {MIN_SIDE} pixels.")
        sides = sides if sides.ndim else sides / np.array(image.voxel[-image.ndim :])
        return _maps.class_map(model, image, np.ceil(np.minimum(sides, image.shape)).astype(int), progress)

    def save(self, path: PathLike) -> None:
        """Write the classifier atomically, as JSON and plain arrays. The file holds no pixels.

        Parameters
        ----------
        path
            The file, by convention ending in ``.spcmclf``.

        Raises
        ------
        InputError
            If the classifier is not trained, or the file cannot be written.
        """
        write_archive(path, _KIND, _VERSION, {"classes": self.classes, **_model_to_content(self._fitted())})

    @classmethod
    def load(cls, path: PathLike) -> "TextureClassifier":
        """Read a classifier. This runs no code from the file.

        Parameters
        ----------
        path
            A file that `save` wrote, in this release or an earlier one.

        Returns
        -------
        classifier : TextureClassifier
            The trained classifier.

        Raises
        ------
        InputError
            If the file is missing, damaged, of another kind or from a newer release.
        """
        content = read_archive(path, _KIND, _VERSION)
        classifier = cls()
        with reading(path, f"{_KIND} file"):
            classifier._model = _model_from_content(content)
            classifier.classes = list(content["classes"])
            classifier._check_loaded()
        return classifier

    def _check_loaded(self) -> None:
        """Classify a blank image, so that arrays that do not fit each other fail now and not at first use."""
        encoder = self._fitted().encoder
        black = encoder.projection.low
        shape = [MIN_SIDE] * len(encoder.window_shape)
        blank = Image(np.tile(black, (*shape, 1)), -1, channel_units=["as stored"] * len(black))
        proba = self.predict_proba([blank])
        evidence = self.evidence_map(blank, self.classes[-1])
        if proba.shape[1] != len(self.classes) or not np.isfinite(proba.sum() + evidence.sum()):
            raise ValueError("the classifier gives no probability for each class")

    def _fitted(self) -> TextureModel:
        if self._model is None:
            raise InputError("The classifier has not been trained; fit it or load one first.")
        return self._model


def _model_to_content(model: TextureModel) -> dict[str, Any]:
    """The keys, here and in `_model_from_content`, are the file format."""
    encoder = model.encoder
    projection = encoder.projection
    svm = model.svm
    return {
        "encoder": {
            "palette": {
                "low": projection.low,
                "high": projection.high,
                "axes": projection.axes,
                "depth": projection.depth.to_content(),
            },
            "dictionaries": [
                {"mean": one.mean, "transform": one.transform, "words": one.words, "softness": one.softness}
                for one in encoder.dictionaries
            ],
            "window": encoder.window_shape,
            "channel_names": encoder.channel_names,
        },
        "svm": {"mean": svm.mean, "scale": svm.scale, "centres": svm.centres, "weights": svm.weights},
        "evidence": model.evidence,
    }


def _model_from_content(content: dict[str, Any]) -> TextureModel:
    stored = content["encoder"]
    palette = stored["palette"]
    low, high = palette["low"], palette["high"]
    depth = BitDepth.from_content(palette["depth"], low.min(), high.max())
    encoder = Encoder(
        ColourProjection(low, high, palette["axes"], depth),
        [
            SoftDictionary(one["mean"], one["transform"], one["words"], one["softness"])
            for one in stored["dictionaries"]
        ],
        [int(side) for side in stored["window"]],
        tuple(map(str, stored.get("channel_names", ()))),  # version 1 has none
    )
    svm = content["svm"]
    return TextureModel(
        encoder, DescriptorSVM(svm["mean"], svm["scale"], svm["centres"], svm["weights"]), content["evidence"]
    )

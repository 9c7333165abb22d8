"""Classify whole images by their superpixels and how these adjoin, and map the classes within an image."""

from collections.abc import Hashable, Sequence, Sized
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._archive import read_archive, write_archive
from .._files import PathLike, reading
from .._parallel import serial_blas
from .._progress import Progress, silent
from ..errors import InputError
from ..image import Array, Image, as_image
from ..labels import MAX_CLASS, PaintClass, checked_strokes, numbered_class
from . import _maps
from ._encoding import MIN_SIDE
from ._image_sets import (
    Images,
    Masks,
    check_classes,
    checked_mask,
    encode_labels,
    map_batches,
    patient_groups,
)
from ._model import TextureModel
from ._storage import (
    familiar_from_content,
    familiar_to_content,
    patches_from_content,
    patches_to_content,
    regions_from_content,
    regions_to_content,
)
from ._tissue import mapping
from ._tissue.familiar import Familiar
from ._tissue.features import tile_steps
from ._tissue.intensity import Intensity, Window
from ._tissue.learning import RegionModel
from ._tissue.mapping import AnyImage
from ._tissue.view import View
from .tissue import PreparedTissue, TissueMap

_KIND = "texture classifier"
_VERSION = 3


class TextureClassifier:
    """Tells kinds of tissue apart. It learns from whole patches with `fit`, or from painted regions with `fit_regions`.

    Images are 2D or 3D, of any size, with the same channels. A sequence of them may read each on access.

    Attributes
    ----------
    classes
        The class names, sorted, as text or as numbers, whichever `fit` was given. After `fit_regions`, the painted
        numbers. Empty until trained.
    resolution
        The µm per pixel at which a classifier trained on regions sees every image that has a pixel size, or else None.
    """

    def __init__(self) -> None:
        self.classes: list[Any] = []
        self.resolution: float | None = None
        self._model: TextureModel | RegionModel | None = None
        self._familiar = Familiar(np.zeros(0), [])
        self._legend: tuple[PaintClass, ...] = ()

    @property
    def is_fitted(self) -> bool:
        """Whether the classifier has been trained or loaded."""
        return self._model is not None

    @property
    def is_from_regions(self) -> bool:
        """Whether it was trained by `fit_regions`. It then has no sliding window and no `evidence_map`."""
        return isinstance(self._model, RegionModel)

    @property
    def legend(self) -> tuple[PaintClass, ...]:
        """The number, name and colour that each of `classes` has in a map."""
        names = enumerate(self.classes, 1)
        return self._legend or tuple(replace(numbered_class(value), name=str(name)) for value, name in names)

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
        model = TextureModel.fit(images, numbers, groups, progress)
        familiar = mapping.familiar_patches(model.encoder, images, numbers)
        self._model, self._familiar, self._legend = model, familiar, ()
        self.classes, self.resolution = classes, None
        return self

    def with_legend(self, classes: Sequence[PaintClass]) -> "TextureClassifier":
        """Copy a classifier that was trained on regions, with other names and colours.

        Parameters
        ----------
        classes
            Those with a number in the `legend` replace its entries.

        Returns
        -------
        classifier : TextureClassifier
            It gives the same maps.
        """
        other = copy(self)
        other._legend = _renamed(self.legend, classes)
        return other

    def prepare(self, image: AnyImage) -> PreparedTissue:
        """Keep the slow, label-free work on an image. It is computed when first needed.

        Parameters
        ----------
        image
            An `Image`, a 2D array, or what `prepare` returned.

        Returns
        -------
        prepared : PreparedTissue
            Stands for the image in `fit_regions`, `tissue_map` and `class_map` of any classifier.
        """
        return mapping.prepared(image)

    @serial_blas()
    def fit_regions(
        self,
        images: Sequence[AnyImage],
        strokes: Sequence[ArrayLike],
        progress: Progress = silent,
        *,
        classes: Sequence[PaintClass] = (),
        resolution: float | None = None,
    ) -> "TextureClassifier":
        """Learn from painted regions.

        Parameters
        ----------
        images
            Each is an `Image`, a 2D array, or what `prepare` returned. They need the same channels and number of axes.
        strokes
            For each image, whole numbers in its spatial shape: 0 unpainted, and 1 to 32 for the classes.
        progress
            Called with the share that is done, from 0 to 1, and the step's name. It cancels by raising `Cancelled`.
        classes
            Names and colours for the `legend`.
        resolution
            The µm per pixel to work at. The default is the first image's.

        Returns
        -------
        self : TextureClassifier
            This classifier. If training fails or is cancelled, it stays as it was.

        Raises
        ------
        InputError
            If the arrays do not match, fewer than two classes are painted, or a `resolution` is given for an image
            with no pixel size.
        """
        if not isinstance(images, Sequence) or not isinstance(strokes, Sized) or not 0 < len(images) == len(strokes):
            raise InputError("Training needs a list of images and a list of as many stroke arrays; pass both as lists.")
        own = self.prepare(images[0]).image.pixel_microns
        if resolution is not None and not 0 < resolution < np.inf:
            raise InputError(f"The resolution is {resolution}; give a positive number of µm for each pixel.")
        if resolution and not own:
            raise InputError("The image has no pixel size, so it cannot be brought to a resolution; state its size.")
        self._model, self.classes, self._familiar = mapping.fit_regions(images, strokes, resolution or own, progress)
        self._legend = _renamed([numbered_class(value) for value in self.classes], classes)
        self.resolution = resolution or own
        progress(1.0, "Trained")
        return self

    @serial_blas()
    def predict_proba(self, images: Images, progress: Progress = silent, *, masks: Masks | None = None) -> Array:
        """The probability of each class for each image.

        Parameters
        ----------
        images
            A sequence of images like the training images, in any size.
        progress
            Called with the share that is done, from 0 to 1, and the step's name. It cancels by raising `Cancelled`.
        masks
            For each image, None or the part of it to classify, in its spatial shape.

        Returns
        -------
        proba : ndarray
            Shape (images, classes), float64, with columns in the order of `classes`. Each row sums to 1. For
            a classifier trained on regions, it is each class's share of the mapped tissue.

        Raises
        ------
        InputError
            If the classifier is not trained, or an image has other axes, channels or units than the training images.
        """
        model = self._fitted()
        if isinstance(images, Image):
            raise InputError("One image was given where a list is needed; wrap it as [image].")
        if masks is not None and len(masks) != len(images):
            raise InputError(f"There are {len(masks)} masks for {len(images)} images; give one, or None, for each.")

        def classify(index: int) -> Array:
            image = as_image(images[index])
            given = None if masks is None else masks[index]
            mask = None if given is None else checked_mask(given, image) > 0
            if isinstance(model, TextureModel):
                return _maps.describe_within(model, image, mask)
            labels = self.class_map(image)
            areas = np.bincount(labels.ravel() if mask is None else labels[mask], minlength=MAX_CLASS + 1)[self.classes]
            if not areas.any():
                raise InputError("An image shows only glass, or tissue unlike any class; leave it out, or train on it.")
            return areas / areas.sum()

        rows = map_batches(classify, range(len(images)), progress, "Classifying images")
        if isinstance(model, TextureModel):
            return model.svm.predict_proba(np.reshape(rows, (len(rows), len(model.svm.mean))))
        return np.reshape(rows, (len(rows), len(self.classes)))

    def predict(self, images: Images, progress: Progress = silent, *, masks: Masks | None = None) -> list[Any]:
        """The likeliest class name of each image.

        Parameters
        ----------
        images
            A sequence of images like the training images, in any size.
        progress
            Called with the share that is done, from 0 to 1, and the step's name. It cancels by raising `Cancelled`.
        masks
            For each image, None or the part of it to classify, in its spatial shape.

        Returns
        -------
        names : list
            One of `classes` for each image.

        Raises
        ------
        InputError
            As for `predict_proba`.
        """
        return [self.classes[number] for number in self.predict_proba(images, progress, masks=masks).argmax(axis=1)]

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
        if not isinstance(model, TextureModel):
            raise InputError("A classifier trained on regions has no heat map; look at its map's confidence instead.")
        image = model.encoder.conform(as_image(image))
        name = self.predict([image])[0] if name is None else name
        if name not in self.classes:
            raise InputError(f"There is no class {name!r}; choose one of {', '.join(map(repr, self.classes))}.")
        return _maps.evidence_map(model, image, self.classes.index(name))

    def class_map(
        self, image: AnyImage, window: int | Sequence[int] | None = None, progress: Progress = silent
    ) -> Array:
        """The class of each place of an image: the labels of `tissue_map`.

        Parameters
        ----------
        image
            An `Image`, a 2D array, or what `prepare` returned.
        window
            As for `tissue_map`.
        progress
            Called with the share that is done, from 0 to 1, and the step's name. It cancels by raising `Cancelled`.

        Returns
        -------
        labels : ndarray
            Unsigned integers in the image's spatial shape: the painted numbers, or after `fit` ``i + 1`` for
            ``classes[i]``. Glass, and tissue unlike any class, are 0.

        Raises
        ------
        InputError
            As for `tissue_map`.
        """
        return self.tissue_map(image, progress=progress, window=window).labels

    @serial_blas()
    def tissue_map(
        self,
        image: AnyImage,
        strokes: ArrayLike | None = None,
        progress: Progress = silent,
        *,
        window: int | Sequence[int] | None = None,
    ) -> TissueMap:
        """Give each superpixel a class, smoothed by a graph cut.

        Parameters
        ----------
        image
            An `Image`, a 2D array, or what `prepare` returned.
        strokes
            Class numbers in the image's spatial shape, with 0 unpainted. Painted pixels keep their class.
        progress
            Called with the share that is done, from 0 to 1, and the step's name. It cancels by raising `Cancelled`.
        window
            For a classifier trained on patches, how much it sees at once: a side in pixels of the finest in-plane axis,
            or a pixel count for each axis. It is at least 16 in the plane. The default is a typical training image.

        Returns
        -------
        map : TissueMap
            The labels and their confidence, in the image's spatial shape.

        Raises
        ------
        InputError
            If the classifier is not trained, the image is of another kind, or the strokes or the window do not fit.
        """
        prepared = self.prepare(image)
        shape = prepared.image.shape
        painted = None if strokes is None else checked_strokes(strokes, shape)
        progress(0.0, "Reading the image")
        pixels = self._conformed(prepared)
        view = mapping.view_of(prepared, pixels, self._intensity().window_for(pixels))
        return self._map(view, shape, painted, window, progress)

    def survey(self, sample: Image) -> Window:
        """Measure what the tiles of an image share, which is only the bit depth.

        Parameters
        ----------
        sample
            The image itself, or a mosaic of parts of it.

        Returns
        -------
        survey : tuple
            For `map_tile`.

        Raises
        ------
        InputError
            If the classifier is not trained, or was trained on another kind of image.
        """
        return self._intensity().window_for(self._conformed(self.prepare(sample)))

    def tile_grid(self, image: Image) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Say where tiles may start and how far they must overlap, to agree with the whole image.

        Parameters
        ----------
        image
            Any part of the image, at the classifier's `resolution`. Only its spacing and its number of axes count.

        Returns
        -------
        steps : tuple of int
            A tile's (z, y, x) origin must be a multiple of these, in pixels.
        margins : tuple of int
            The (z, y, x) margin on each side of a tile, in pixels. It is a multiple of `steps`.

        Raises
        ------
        InputError
            If the classifier is not trained.
        """
        model = self._fitted()
        steps = np.array(tile_steps(image.voxel))
        margins = 2 * steps
        if isinstance(model, TextureModel):
            window = np.array([1, *model.encoder.window_shape][-3:])
            steps = np.maximum(steps, _maps.window_steps(window))
            margins = -(-(margins + window // 2) // steps) * steps
        return tuple(steps.tolist()), tuple(margins.tolist())

    @serial_blas()
    def map_tile(self, tile: Image, survey: Window) -> TissueMap:
        """Map a part of a large image.

        Parameters
        ----------
        tile
            At the classifier's `resolution`, and cut as `tile_grid` says.
        survey
            What `survey` gave for the image.

        Returns
        -------
        map : TissueMap
            Within the margins, it agrees with that of the whole image.

        Raises
        ------
        InputError
            If the classifier is not trained, or was trained on another kind of image.
        """
        return self._map(View(self._conformed(self.prepare(tile)), survey), tile.shape, None, None, silent)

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
        write_archive(path, _KIND, _VERSION, self._to_record())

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
        return cls._from_record(read_archive(path, _KIND, _VERSION), path)

    def _to_record(self) -> dict[str, Any]:
        """For a classifier's file, and for whatever else keeps one or tells two apart."""
        model = self._fitted()
        content = {"classes": self.classes, "familiar": familiar_to_content(self._familiar)}
        if isinstance(model, TextureModel):
            return content | patches_to_content(model)
        legend = [{"name": kind.name, "colour": kind.colour} for kind in self._legend]
        return content | {"regions": regions_to_content(model), "resolution": self.resolution, "legend": legend}

    @classmethod
    def _from_record(cls, content: dict[str, Any], path: PathLike) -> "TextureClassifier":
        classifier = cls()
        with reading(path, f"{_KIND} file"):
            classifier.classes = list(content["classes"])
            classifier._familiar = familiar_from_content(content.get("familiar"), len(classifier.classes))
            if "regions" in content:
                classifier._model = regions_from_content(content["regions"])
                classifier.resolution = content["resolution"] and abs(float(content["resolution"]))
                pairs = zip(classifier.classes, content["legend"], strict=True)
                classifier._legend = tuple(PaintClass(value, kind["name"], kind["colour"]) for value, kind in pairs)
            else:
                classifier._model = patches_from_content(content)
            classifier._check_loaded()
        return classifier

    def _check_loaded(self) -> None:
        """Classify an image of noise, so that arrays that do not fit each other fail now and not at first use."""
        model = self._fitted()
        ndim, n_channels, _ = self._kind()
        intensity = self._intensity()
        levels = np.random.default_rng(0).uniform(intensity.low, intensity.high, (*[MIN_SIDE] * ndim, n_channels))
        noise = Image(levels, -1, channel_units=["as stored"] * n_channels)
        view = View(noise, self.survey(noise))
        if isinstance(model, TextureModel):
            answers = self.predict_proba([noise])[0] + self.evidence_map(noise, self.classes[-1]).sum()
        else:
            answers = np.array([cells.values.sum() for cells in model.evidence(view)])
        answers += self._familiar.strangeness(view).sum()
        if len(answers) != len(self.classes) or not np.isfinite(answers).all():
            raise ValueError("the classifier gives no probability for each class")

    def _map(
        self,
        view: View,
        shape: tuple[int, ...],
        strokes: Array | None,
        window: int | Sequence[int] | None,
        progress: Progress,
    ) -> TissueMap:
        model = self._fitted()
        view.prepare()
        if isinstance(model, TextureModel):
            evidence = _maps.window_evidence(model, view, _maps.window_sides(model, view.image, window), progress)
            values = list(range(1, len(self.classes) + 1))
        elif window is None:
            evidence = model.evidence(view)
            values = self.classes
        else:
            raise InputError("A classifier trained on regions has no window; leave the window out.")
        found = mapping.tissue_map(view, evidence, values, self._familiar, shape, strokes)
        progress(1.0, "Done")
        return found

    def _kind(self) -> tuple[int, int, tuple[str, ...]]:
        """The number of axes and of channels of its images, and the channels' names."""
        model = self._fitted()
        if isinstance(model, TextureModel):
            return len(model.encoder.window_shape), len(model.encoder.projection.low), model.encoder.channel_names
        return model.ndim, len(model.intensity.low), model.channel_names

    def _conformed(self, image: PreparedTissue) -> Image:
        return mapping.conformed(image, self.resolution, *self._kind())

    def _intensity(self) -> Intensity:
        model = self._fitted()
        return Intensity.of_patches(model.encoder) if isinstance(model, TextureModel) else model.intensity

    def _fitted(self) -> TextureModel | RegionModel:
        if self._model is None:
            raise InputError("The classifier has not been trained; fit it or load one first.")
        return self._model


def _renamed(legend: Sequence[PaintClass], classes: Sequence[PaintClass]) -> tuple[PaintClass, ...]:
    known = {kind.value: PaintClass(kind.value, kind.name, kind.colour) for kind in (*legend, *classes)}
    return tuple(known[kind.value] for kind in legend)

"""The superpixel dictionary: generating it, and describing images with it (section 3 of the paper)."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._archive import read_archive, write_archive
from .._files import PathLike, reading
from .._progress import Progress, part, silent
from ..errors import InputError
from ..image import Array, Image, as_image
from ..regions._graph import RegionGraph
from ._depth import BitDepth
from ._image_sets import Images, Masks, checked_mask, common_dimensions, dimensions, each_image
from .clustering import MAX_SAMPLES, Centroids
from .descriptor import ClassMap, Descriptor
from .features import FEATURE_NAMES, in_mask, in_objects, superpixel_features, superpixels
from .intensity import Window

_MAX_CLASSES = 1024
_KIND = "superpixel dictionary"
_VERSION = 2


class SuperpixelDictionary:
    """The typical superpixels of one kind of image.

    Parameters
    ----------
    size
        Sz: the side of a typical superpixel, in pixels of the finest in-plane axis. Other axes follow the spacing.
    regularization
        Reg: the weight of position against intensity. Larger values give squarer superpixels.
    n_classes
        N: the number of superpixel classes.
    name
        What messages call the dictionary. Without one, it takes the name of its file, or else of its settings.

    Raises
    ------
    InputError
        If `size` is below 2, `regularization` is negative, or `n_classes` is not a whole number from 2 to 1024.
    """

    def __init__(self, size: float = 16, regularization: float = 0.1, n_classes: int = 32, name: str = "") -> None:
        if not 2 <= size < math.inf:
            raise InputError(f"The superpixel size is {size}; give a number of pixels, 2 or more.")
        if not 0 <= regularization < math.inf:
            raise InputError(f"The regularization is {regularization}; give a number, 0 or more.")
        if not isinstance(n_classes, int | np.integer) or not 2 <= n_classes <= _MAX_CLASSES:
            raise InputError(f"The number of classes is {n_classes}; give a whole number from 2 to {_MAX_CLASSES}.")
        self.size = float(size)
        self.regularization = float(regularization)
        self.n_classes = int(n_classes)
        self._name = name
        self._model: _Model | None = None

    @property
    def name(self) -> str:
        """What messages call the dictionary: the given name, or else its settings. It can be set."""
        return self._name or f"Sz {self.size:g}, Reg {self.regularization:g}, N {self.n_classes}"

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    @property
    def is_fitted(self) -> bool:
        """Whether the dictionary has been fitted or loaded."""
        return self._model is not None

    @property
    def id(self) -> str:
        """16 hexadecimal digits: a hash of all that decides a descriptor. The name is no part of it."""
        model = self._fitted()
        window = model.window.low, model.window.high, (model.window.depth.dtype, model.window.depth.white)
        settings = repr((self.size, self.regularization, model.ndim, window)).encode()
        arrays = np.vstack([model.centroids.centres, model.centroids.scales]).astype("<f4")
        return hashlib.sha256(settings + arrays.tobytes()).hexdigest()[:16]

    @property
    def fitted_on(self) -> str:
        """A sentence on the images that the dictionary was made from."""
        return self._fitted().fitted_on

    def fit(self, images: Images, masks: Masks | None = None, progress: Progress = silent) -> SuperpixelDictionary:
        """Cluster the superpixels of these images, or of their masked parts.

        Parameters
        ----------
        images
            All 2D or all 3D. A 2D array stands for a grey image. Each is read twice and never kept, so the sequence may
            read them on access.
        masks
            For each image, None or an array of its spatial shape that is positive in the region to learn from.
        progress
            Called with the share that is done, from 0 to 1, and the step's name. It cancels by raising `Cancelled`.

        Returns
        -------
        self : SuperpixelDictionary
            This dictionary.

        Raises
        ------
        InputError
            If there is no image, a mask is empty or does not fit, 2D and 3D are mixed, or there are fewer superpixels
            than classes.
        """
        if isinstance(images, Image) or not len(images):
            raise InputError("A dictionary needs a list of images; give at least one, as [image].")
        if masks is not None and len(masks) != len(images):
            raise InputError(f"There are {len(masks)} masks for {len(images)} images; give one each.")
        window = Window.fit(images, masks, part(progress, 0, 0.2))
        rng = np.random.default_rng(0)
        quota = -(-4 * MAX_SAMPLES // len(images))
        rows = []
        total = 0
        ndim = 0
        for index, image in enumerate(each_image(images, part(progress, 0.2, 0.9), "Finding superpixels")):
            mask = None if masks is None else masks[index]
            ndim = common_dimensions(image, ndim)
            _, graph, features = self.extract_features(image, window)
            if mask is not None:
                features = features[in_mask(graph, checked_mask(mask, image))]
            total += len(features)
            rows.append(features[rng.permutation(len(features))[:quota]])
        progress(0.9, "Clustering superpixels")
        centroids = Centroids.fit(np.concatenate(rows), self.n_classes)
        fitted_on = (
            f"Fitted on {len(images)} {ndim}D image{'s' * (len(images) > 1)} with {total:,} superpixels"
            f"{' inside masks' * (masks is not None)}, in the grey window {window.low:.4g} to {window.high:.4g}."
        )
        self._model = _Model(window, ndim, centroids, fitted_on)
        return self

    def extract_features(self, image: Image, window: Window) -> tuple[Array, RegionGraph, Array]:
        """Find an image's superpixels and their features. This needs no fit.

        Parameters
        ----------
        image
            A 2D or 3D image.
        window
            The grey values that become 0 and 1.

        Returns
        -------
        grey : ndarray
            Shape (z, y, x), float32 from 0 to 1.
        graph : RegionGraph
            The n superpixels, and which of them adjoin.
        features : ndarray
            Shape (n, 6), float32.

        Raises
        ------
        InputError
            If the image is too small for the superpixels, or its values do not suit the window.
        """
        grey = window.apply(image)
        graph = superpixels(grey, image.voxel, self.size, self.regularization)
        return grey, graph, superpixel_features(grey, graph, image.voxel)

    def classify(self, image: Image | ArrayLike, mask: ArrayLike | None = None) -> ClassMap:
        """Give each superpixel the class of its nearest centroid.

        Parameters
        ----------
        image
            An `Image`, or a 2D array.
        mask
            In the image's spatial shape, and positive in the region. Only superpixels that lie mostly in it count. None
            takes them all.

        Returns
        -------
        class_map : ClassMap
            The superpixels and their classes.

        Raises
        ------
        InputError
            If the dictionary is not fitted, the image is unlike its images in axes, units or bit depth, or the mask is
            empty or does not fit.
        """
        model = self._fitted()
        image = as_image(image)
        if dimensions(image) != model.ndim:
            raise InputError(
                f"The dictionary '{self.name}' is for {model.ndim}D images and this one is {dimensions(image)}D; "
                "fit a dictionary on images like it."
            )
        grey, graph, features = self.extract_features(image, model.window)
        classes = model.centroids.assign(features)
        if mask is not None:
            classes[~in_mask(graph, checked_mask(mask, image))] = -1
        return ClassMap(graph, classes, grey.reshape(image.shape), self.n_classes, self.id, self.name)

    def describe(self, image: Image | ArrayLike, mask: ArrayLike | None = None) -> Descriptor:
        """Compute the histogram and co-occurrence matrix of an image or a region.

        Parameters
        ----------
        image
            An `Image`, or a 2D array.
        mask
            In the image's spatial shape, and positive in the region. Only superpixels that lie mostly in it count. None
            takes them all.

        Returns
        -------
        descriptor : Descriptor
            Comparable with this dictionary's other descriptors.

        Raises
        ------
        InputError
            As for `classify`.
        """
        return self.classify(image, mask).descriptor

    def describe_objects(self, image: Image | ArrayLike, objects: ArrayLike) -> dict[int, Descriptor]:
        """Describe each object of a label image, from one set of superpixels.

        Parameters
        ----------
        image
            An `Image`, or a 2D array.
        objects
            Whole-number ids in the image's spatial shape, with 0 outside the objects.

        Returns
        -------
        descriptors : dict
            For each positive id, what `describe` gives with that object as the mask.

        Raises
        ------
        InputError
            If the ids are not whole numbers or have another shape, or as for `classify`.
        """
        image = as_image(image)
        objects = np.asarray(objects)
        if objects.shape == image.shape and not (objects > 0).any():
            return {}
        objects = checked_mask(objects, image)
        if objects.dtype.kind == "f" and not (np.isfinite(objects).all() and (objects == objects.round()).all()):
            raise InputError("The object ids are not whole numbers; give a label image.")
        found = self.classify(image)
        return {
            number: found.summarize(found.classes[members], found.classes[pairs])
            for number, members, pairs in in_objects(found.graph, objects)
        }

    def save(self, path: PathLike) -> None:
        """Write the dictionary atomically, as JSON and plain arrays. The file holds no pixels.

        Parameters
        ----------
        path
            The file, by convention ending in ``.spcmdict``. A dictionary without a name takes the file's.

        Raises
        ------
        InputError
            If the dictionary is not fitted, or the file cannot be written.
        """
        name = self._name or Path(path).stem
        settings = {"size": self.size, "regularization": self.regularization, "n_classes": self.n_classes}
        write_archive(path, _KIND, _VERSION, {"name": name, **settings, **_model_to_content(self._fitted())})
        self._name = name

    @classmethod
    def load(cls, path: PathLike) -> SuperpixelDictionary:
        """Read a dictionary. This runs no code from the file.

        Parameters
        ----------
        path
            A file that `save` wrote, in this release or an earlier one.

        Returns
        -------
        dictionary : SuperpixelDictionary
            The fitted dictionary, with the `id` that it had.

        Raises
        ------
        InputError
            If the file is missing, damaged, of another kind or from a newer release.
        """
        content = read_archive(path, _KIND, _VERSION)
        with reading(path, _KIND):
            loaded = cls(content["size"], content["regularization"], content["n_classes"], str(content["name"]))
            loaded._model = _model_from_content(content, loaded.n_classes)
        return loaded

    def _fitted(self) -> _Model:
        if self._model is None:
            raise InputError("The dictionary is not fitted; fit it on some images, or load a saved one.")
        return self._model


@dataclass(frozen=True)
class _Model:
    """What `fit` learns."""

    window: Window
    ndim: int
    centroids: Centroids
    fitted_on: str


def _model_to_content(model: _Model) -> dict[str, Any]:
    """The keys, here and in `_model_from_content`, are the file format."""
    window = model.window
    return {
        "window": {
            "low": window.low,
            "high": window.high,
            "depth": window.depth.to_content(),
            "channel_names": window.channel_names,
        },
        "ndim": model.ndim,
        "centroids": {"centres": model.centroids.centres, "scales": model.centroids.scales},
        "fitted_on": model.fitted_on,
    }


def _model_from_content(content: dict[str, Any], n_classes: int) -> _Model:
    stored = content["window"]
    low, high = stored["low"], stored["high"]
    names = tuple(map(str, stored.get("channel_names", ())))  # version 1 has none
    window = Window(float(low), float(high), BitDepth.from_content(stored["depth"], low, high), names)
    centres = np.array(content["centroids"]["centres"], np.float32)
    scales = np.array(content["centroids"]["scales"], np.float32)
    fits = centres.shape == (n_classes, len(FEATURE_NAMES)) and scales.shape == centres.shape[1:]
    finite = np.isfinite([*centres.ravel(), *scales, low, high]).all()
    if not (fits and finite and scales.min() > 0 and low < high and content["ndim"] in (2, 3)):
        raise ValueError("the parts do not fit together")
    return _Model(window, content["ndim"], Centroids(centres, scales), str(content["fitted_on"]))

"""The superpixel dictionary: generating it, and describing images with it (section 3 of the paper)."""

import hashlib
import math
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .._archive import read_archive, write_archive
from .._files import PathLike, reading
from .._progress import Progress, part, silent
from ..errors import InputError
from ..image import Array, Image, as_image
from ..regions._graph import RegionGraph
from .clustering import MAX_SAMPLES, Centroids
from .descriptor import ClassMap, Descriptor
from .features import FEATURE_NAMES, in_mask, in_objects, superpixel_features, superpixels
from .intensity import Depth, Images, Masks, Window, checked_mask

MAX_CLASSES = 1024
_KIND, _FORMAT = "superpixel dictionary", 2


@dataclass(frozen=True)
class _Fit:
    window: Window
    ndim: int
    centroids: Centroids
    fitted_on: str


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
    """

    def __init__(self, size: float = 16, regularization: float = 0.1, n_classes: int = 32, name: str = "") -> None:
        if not 2 <= size < math.inf:
            raise InputError(f"The superpixel size is {size}; give a number of pixels, 2 or more.")
        if not 0 <= regularization < math.inf:
            raise InputError(f"The regularization is {regularization}; give a number, 0 or more.")
        if not isinstance(n_classes, int | np.integer) or not 2 <= n_classes <= MAX_CLASSES:
            raise InputError(f"The number of classes is {n_classes}; give a whole number from 2 to {MAX_CLASSES}.")
        self.size, self.regularization, self.n_classes = float(size), float(regularization), int(n_classes)
        self._name = name
        self._fit: _Fit | None = None

    @property
    def name(self) -> str:
        return self._name or f"Sz {self.size:g}, Reg {self.regularization:g}, N {self.n_classes}"

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    @property
    def is_fitted(self) -> bool:
        return self._fit is not None

    @property
    def id(self) -> str:
        """A hash of all that decides a descriptor. The name is no part of it."""
        fit = self._fitted()
        window = fit.window.low, fit.window.high, (fit.window.depth.type, fit.window.depth.white)
        settings = repr((self.size, self.regularization, fit.ndim, window)).encode()
        arrays = np.vstack([fit.centroids.centres, fit.centroids.scales]).astype("<f4")
        return hashlib.sha256(settings + arrays.tobytes()).hexdigest()[:16]

    @property
    def fitted_on(self) -> str:
        """A sentence on the images that the dictionary was made from."""
        return self._fitted().fitted_on

    def fit(self, images: Images, masks: Masks | None = None, progress: Progress = silent) -> "SuperpixelDictionary":
        """Cluster the superpixels of these images, or of their masked parts. Each image is read twice, never kept."""
        if isinstance(images, Image) or not len(images):
            raise InputError("A dictionary needs a list of images; give at least one, as [image].")
        if masks is not None and len(masks) != len(images):
            raise InputError(f"There are {len(masks)} masks for {len(images)} images; give one each.")
        window = Window.fit(images, masks, part(progress, 0, 0.2))
        random, quota = np.random.default_rng(0), -(-4 * MAX_SAMPLES // len(images))
        rows, total, ndim = [], 0, 0
        for index in range(len(images)):
            progress(0.2 + 0.7 * index / len(images), "Finding superpixels")
            image, mask = as_image(images[index]), None if masks is None else masks[index]
            ndim = common_dimensions(image, ndim)
            _, graph, features = self.measure(image, window)
            if mask is not None:
                features = features[in_mask(graph, checked_mask(mask, image))]
            total += len(features)
            rows.append(features[random.permutation(len(features))[:quota]])
        progress(0.9, "Clustering superpixels")
        centroids = Centroids.fit(np.concatenate(rows), self.n_classes)
        fitted_on = (
            f"Fitted on {len(images)} {ndim}D image{'s' * (len(images) > 1)} with {total:,} superpixels"
            f"{' inside masks' * (masks is not None)}, in the grey window {window.low:.4g} to {window.high:.4g}."
        )
        self._fit = _Fit(window, ndim, centroids, fitted_on)
        return self

    def measure(self, image: Image, window: Window) -> tuple[Array, RegionGraph, Array]:
        """The image's grey volume, its superpixels and their features. This needs no fit."""
        grey = window.apply(image)
        graph = superpixels(grey, image.voxel, self.size, self.regularization)
        return grey, graph, superpixel_features(grey, graph, image.voxel)

    def classify(self, image: Image | ArrayLike, mask: ArrayLike | None = None) -> ClassMap:
        """Give each superpixel the class of its nearest centroid."""
        fit, image = self._fitted(), as_image(image)
        if _dimensions(image) != fit.ndim:
            raise InputError(
                f"The dictionary '{self.name}' is for {fit.ndim}D images and this one is {_dimensions(image)}D; "
                "fit a dictionary on images like it."
            )
        grey, graph, features = self.measure(image, fit.window)
        classes = fit.centroids.assign(features)
        if mask is not None:
            classes[~in_mask(graph, checked_mask(mask, image))] = -1
        return ClassMap(graph, classes, grey.reshape(image.shape), self.n_classes, self.id, self.name)

    def describe(self, image: Image | ArrayLike, mask: ArrayLike | None = None) -> Descriptor:
        """The histogram and matrix of the image, or of the superpixels that lie mostly in the mask."""
        return self.classify(image, mask).descriptor

    def describe_objects(self, image: Image | ArrayLike, objects: ArrayLike) -> dict[int, Descriptor]:
        """For each positive id of a label image, what `describe` gives with that object as the mask."""
        image, objects = as_image(image), np.asarray(objects)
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
        """Write the dictionary as versioned JSON and arrays. It holds no pixels."""
        name = self._name or Path(path).stem
        settings = {"size": self.size, "regularization": self.regularization, "n_classes": self.n_classes}
        write_archive(path, _KIND, _FORMAT, {"name": name, **settings, **asdict(self._fitted())})
        self._name = name

    @classmethod
    def load(cls, path: PathLike) -> "SuperpixelDictionary":
        content = read_archive(path, _KIND, _FORMAT)
        with reading(path, _KIND):
            loaded = cls(content["size"], content["regularization"], content["n_classes"], str(content["name"]))
            low, high, depth = (content["window"][key] for key in ("low", "high", "depth"))
            names = tuple(map(str, content["window"].get("channel_names", ())))
            window = Window(float(low), float(high), Depth.from_content(depth, low, high), names)
            centres, scales = (np.array(content["centroids"][key], np.float32) for key in ("centres", "scales"))
            fits = centres.shape == (loaded.n_classes, len(FEATURE_NAMES)) and scales.shape == centres.shape[1:]
            finite = np.isfinite([*centres.ravel(), *scales, low, high]).all()
            if not (fits and finite and scales.min() > 0 and low < high and content["ndim"] in (2, 3)):
                raise ValueError("the parts do not fit together")
            loaded._fit = _Fit(window, content["ndim"], Centroids(centres, scales), str(content["fitted_on"]))
        return loaded

    def _fitted(self) -> _Fit:
        if self._fit is None:
            raise InputError("The dictionary is not fitted; fit it on some images, or load a saved one.")
        return self._fit


def common_dimensions(image: Image, so_far: int) -> int:
    """2 or 3, which must be the same as for the images before this one. `so_far` is 0 for the first."""
    if so_far not in (0, _dimensions(image)):
        raise InputError("The images are partly 2D and partly 3D; give images of one kind.")
    return _dimensions(image)


def _dimensions(image: Image) -> int:
    """A stack of one slice is a 2D image."""
    return 3 if image.ndim == 3 and image.shape[0] > 1 else 2

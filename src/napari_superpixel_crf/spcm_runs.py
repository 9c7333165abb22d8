"""Describing and classifying many files, with one image in memory at a time."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from .errors import InputError
from .image import Array, Image
from .io.folders import stem
from .io.image_lists import ImageList
from .io.images import read_frames
from .io.labels import read_labels
from .io.masks import write_labels, write_probability
from .io.tables import Table
from .progress import Progress, silent
from .spcm.classifier import CrossValidation, TextureClassifier
from .spcm.descriptor import Descriptor
from .spcm.dictionary import SuperpixelDictionary

T = TypeVar("T")


class _OnDemand(Sequence[T]):
    def __init__(self, read: Callable[[Any], T], sources: Sequence[Any]) -> None:
        self._read, self._sources = read, sources

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, index: Any) -> Any:
        source = self._sources[index]
        return _OnDemand(self._read, source) if isinstance(index, slice) else self._read(source)


@dataclass(frozen=True)
class Run(Generic[T]):
    """By name, the result for each image that was done, and the reason for each that was not."""

    results: dict[str, T] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def read_still(path: Path, axes: str | None = None) -> Image:
    """Read a 2D or 3D image that is no time series."""
    frames = read_frames(path, axes)
    if len(frames) > 1:
        raise InputError(f"{path} is a time series of {len(frames)} frames; save each frame as a file of its own.")
    return frames[0]


def lazy_images(paths: Sequence[Path], axes: str | None = None) -> Sequence[Image]:
    """Images that are read each time they are asked for."""
    return _OnDemand(lambda path: read_still(path, axes), paths)


def lazy_masks(images: ImageList) -> Sequence[Array | None] | None:
    """The list's masks, read each time they are asked for."""
    return None if images.masks is None else _OnDemand(_read_mask, images.masks)


def describe_files(
    dictionary: SuperpixelDictionary,
    images: ImageList,
    axes: str | None = None,
    progress: Progress = silent,
    class_maps: Path | None = None,
) -> Run[Descriptor]:
    """Describe each image within its mask, and save its superpixels' classes if `class_maps` names a folder."""

    def describe(index: int, image: Image) -> Descriptor:
        found = dictionary.classify(image, _read_mask(images.masks[index] if images.masks else None))
        if targets:
            write_labels(targets[index], found.labels, image.spacing, image.spacing_unit)
        return found.descriptor

    targets = output_paths(images, class_maps, "superpixels.tif")
    return _for_each(images, axes, describe, progress)


def describe_objects_in_files(
    dictionary: SuperpixelDictionary,
    images: ImageList,
    objects: Sequence[Path | None],
    axes: str | None = None,
    progress: Progress = silent,
) -> Run[Descriptor]:
    """Describe each numbered object of each image, under a name such as ``a.tif#3``."""

    def describe(index: int, image: Image) -> dict[int, Descriptor]:
        if (path := objects[index]) is None:
            raise InputError(f"It has no file of objects; add one named {stem(images.paths[index])}_objects.tif.")
        return dictionary.describe_objects(image, read_labels(path))

    run = _for_each(images, axes, describe, progress)
    results = {f"{name}#{number}": one for name, found in run.results.items() for number, one in found.items()}
    return Run(results, run.failures)


def classify_files(
    classifier: TextureClassifier,
    images: ImageList,
    axes: str | None = None,
    progress: Progress = silent,
    *,
    class_maps: Path | None = None,
    heat_maps: Path | None = None,
    window: int | None = None,
    heat_class: Hashable | None = None,
) -> Run[Array]:
    """Each image's class probabilities. `class_maps` and `heat_maps` name folders to save those maps in."""

    def classify(index: int, image: Image) -> Array:
        probabilities: Array = classifier.predict_proba([image])[0]
        scale = image.spacing, image.spacing_unit
        if class_targets:
            write_labels(class_targets[index], classifier.class_map(image, window), *scale)
        if heat_targets:
            write_probability(heat_targets[index], classifier.evidence_map(image, heat_class), *scale)
        return probabilities

    class_targets = output_paths(images, class_maps, "classes.tif")
    heat_targets = output_paths(images, heat_maps, "heat.tif")
    return _for_each(images, axes, classify, progress)


def classification_table(classifier: TextureClassifier | CrossValidation, run: Run[Array]) -> Table:
    """Columns for `write_table`: each image, its most probable class, and the probability of every class."""
    classes = classifier.classes
    probabilities = np.array(list(run.results.values())).reshape(-1, len(classes))
    return {
        "image": list(run.results),
        "predicted": [classes[best] for best in probabilities.argmax(axis=1)],
        **{f"p({name})": column for name, column in zip(classes, probabilities.T, strict=True)},
    }


def output_paths(images: ImageList, folder: Path | None, ending: str) -> list[Path]:
    """A file ``<stem>_<ending>`` for each image, in a subfolder named like its own if the images lie in several."""
    if folder is None:
        return []
    is_nested = len({path.parent for path in images.paths}) > 1
    owners: dict[str, Path] = {}
    targets = []
    for path in images.paths:
        targets.append(folder / (path.parent.resolve().name if is_nested else "") / f"{stem(path)}_{ending}")
        if (other := owners.setdefault(str(targets[-1]).casefold(), path)) != path:
            raise InputError(f"Both {other} and {path} would be saved as {targets[-1]}; rename one.")
    return targets


def _read_mask(path: Path | None) -> Array | None:
    return None if path is None else read_labels(path) > 0


def _for_each(images: ImageList, axes: str | None, work: Callable[[int, Image], T], progress: Progress) -> Run[T]:
    run: Run[T] = Run()
    for index, (name, path) in enumerate(zip(images.names, images.paths, strict=True)):
        progress(index / len(images.paths), name)
        try:
            run.results[name] = work(index, read_still(path, axes))
        except InputError as error:
            run.failures[name] = str(error)
    return run

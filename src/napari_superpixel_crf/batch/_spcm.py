"""Describing and classifying many files, with few images in memory at a time."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._parallel import serial_blas
from .._progress import Progress, silent
from ..cluster import SERIAL, Pool
from ..errors import InputError
from ..image import Array, Image
from ..io._folders import stem
from ..io._image_lists import ImageList
from ..io._tables import Table
from ..io.images import read_frames
from ..io.lazy import most_at_once
from ..io.masks import read_labels, write_labels, write_signed_map
from ..io.records import digest, input_stamp
from ..spcm._image_sets import LazySequence
from ..spcm.classifier import TextureClassifier
from ..spcm.classifier_validation import CrossValidation
from ..spcm.descriptor import Descriptor
from ..spcm.dictionary import SuperpixelDictionary
from ._loop import Run
from ._resume import Job, Ledger, Saved, Work

_CLASS_MAP = "classes.tif"
_UNRECORDED = Ledger()


def describe_files(
    dictionary: SuperpixelDictionary,
    images: ImageList,
    axes: str | None = None,
    progress: Progress = silent,
    class_maps: Path | None = None,
    *,
    pool: Pool = SERIAL,
    ledger: Ledger = _UNRECORDED,
) -> Run[Descriptor]:
    """Describe each image within its mask, and save its superpixels' classes if `class_maps` names a folder."""
    outputs = [map_paths(images, class_maps, "superpixels.tif")]
    run = _for_each(_describe, dictionary, images, images.masks, outputs, axes, progress, pool, ledger)
    return Run({name: _restored(saved) for name, saved in run.results.items()}, run.failures)


def describe_objects_in_files(
    dictionary: SuperpixelDictionary,
    images: ImageList,
    objects: Sequence[Path | None],
    axes: str | None = None,
    progress: Progress = silent,
    *,
    pool: Pool = SERIAL,
    ledger: Ledger = _UNRECORDED,
) -> Run[Descriptor]:
    """Describe each numbered object of each image, under a name such as ``a.tif#3``."""
    run = _for_each(_describe_objects, dictionary, images, objects, [], axes, progress, pool, ledger)
    results = {f"{name}#{n}": _restored(one) for name, found in run.results.items() for n, one in found.items()}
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
    pool: Pool = SERIAL,
    ledger: Ledger = _UNRECORDED,
) -> Run[Array]:
    """Each image's class probabilities. `class_maps` and `heat_maps` name folders to save those maps in."""
    outputs = [map_paths(images, class_maps, _CLASS_MAP), map_paths(images, heat_maps, "heat.tif")]
    run = _for_each(_classify, classifier, images, None, outputs, axes, progress, pool, ledger, window, heat_class)
    return Run({name: saved["probabilities"] for name, saved in run.results.items()}, run.failures)


def classification_table(classifier: TextureClassifier | CrossValidation, run: Run[Array]) -> Table:
    """Columns for `write_table`: each image, its most probable class, and the probability of every class."""
    classes = classifier.classes
    if isinstance(classifier, TextureClassifier) and classifier.is_from_regions:
        names = [kind.name for kind in classifier.legend]
        classes = names if len(set(names)) == len(names) else classes
    probabilities = np.array(list(run.results.values())).reshape(-1, len(classes))
    return {
        "image": list(run.results),
        "predicted": [classes[best] for best in probabilities.argmax(axis=1)],
        **{f"p({name})": column for name, column in zip(classes, probabilities.T, strict=True)},
    }


def validation_table(validation: CrossValidation, names: Sequence[str]) -> Table:
    """The `classification_table` of held-out images, with each one's true class, its fold and the kind of split."""
    table = classification_table(validation, Run(dict(zip(names, validation.probabilities, strict=True))))
    classes = [validation.classes[n] for n in validation.truth]
    return {**table, "class": classes, "fold": validation.folds + 1, "split": [validation.split.label] * len(names)}


def map_paths(images: ImageList, folder: Path | None, ending: str) -> list[Path]:
    """A file ``<stem>_<ending>`` for each image, in a subfolder named like its own if the images lie in several."""
    if folder is None:
        return []
    homes = {parent: parent.resolve().parts for parent in {path.parent for path in images.paths}}
    # One slide may have a folder in each class, and then the class tells them apart.
    levels = 0 if len(homes) == 1 else 1 if len({parts[-1] for parts in homes.values()}) == len(homes) else 2
    owners: dict[str, Path] = {}
    targets = []
    for path in images.paths:
        subfolders = homes[path.parent][1:][-levels:] if levels else ()
        targets.append(folder.joinpath(*subfolders, f"{stem(path)}_{ending}"))
        if (other := owners.setdefault(str(targets[-1]).casefold(), path)) != path:
            raise InputError(f"Both {other} and {path} would be saved as {targets[-1]}; rename one.")
    return targets


def lazy_images(paths: Sequence[Path], axes: str | None = None) -> Sequence[Image]:
    """Images that are read each time they are asked for."""
    return LazySequence(lambda path: _read_still(path, axes), paths)


def lazy_masks(images: ImageList) -> Sequence[Array | None] | None:
    """The list's masks, read each time they are asked for."""
    return None if images.masks is None else LazySequence(_read_mask, images.masks)


class _Source(NamedTuple):
    path: Path
    axes: str | None
    labels: Path | None


def _for_each(
    work: Work,
    model: SuperpixelDictionary | TextureClassifier,
    images: ImageList,
    labels: Sequence[Path | None] | None,
    outputs: Sequence[Sequence[Path]],
    axes: str | None,
    progress: Progress,
    pool: Pool,
    ledger: Ledger,
    *options: Any,
) -> Run[Saved]:
    """`labels` has a file for each image. So has each list in `outputs`, unless it is empty."""
    recipe = digest(work.__name__, ledger.model_digest(model), axes, options)
    jobs = {}
    for index, (name, path) in enumerate(zip(images.names, images.paths, strict=True)):
        own = labels[index] if labels else None
        targets = [paths[index].absolute() for paths in outputs if paths]
        stamp = digest(recipe, input_stamp(path), input_stamp(own), targets)
        jobs[name] = Job(name, stamp, targets, _Source(path.absolute(), axes, own and own.absolute()))
    run = ledger.resume(jobs, images.paths)
    limit = most_at_once((job.item.path, axes) for name, job in jobs.items() if name not in run.results)
    return ledger.run(work, jobs, progress, run, shared=[model, *options], pool=pool, limit=limit)


def _read_still(path: Path, axes: str | None = None) -> Image:
    """Read a 2D or 3D image that is no time series."""
    frames = read_frames(path, axes)
    if len(frames) > 1:
        raise InputError(f"{path} is a time series of {len(frames)} frames; save each frame as a file of its own.")
    return frames[0]


def _describe(source: _Source, outputs: Sequence[Path], _: Progress, dictionary: SuperpixelDictionary) -> Saved:
    image = _read_still(source.path, source.axes)
    found = dictionary.classify(image, _read_mask(source.labels))
    settings = {
        "id": dictionary.id,
        "size": dictionary.size,
        "regularization": dictionary.regularization,
        "n_classes": dictionary.n_classes,
    }
    for path in outputs:
        write_labels(path, found.labels, image.spacing, image.spacing_unit, record={"settings": settings})
    return _saved(found.descriptor)


def _describe_objects(source: _Source, _: Sequence[Path], __: Progress, dictionary: SuperpixelDictionary) -> Saved:
    image = _read_still(source.path, source.axes)
    if source.labels is None:
        raise InputError(f"It has no file of objects; add one named {stem(source.path)}_objects.tif.")
    return {str(n): _saved(one) for n, one in dictionary.describe_objects(image, read_labels(source.labels)).items()}


@serial_blas()  # or the last digits would depend on the machine's number of cores
def _classify(
    source: _Source,
    outputs: Sequence[Path],
    _: Progress,
    classifier: TextureClassifier,
    window: int | None,
    heat_class: Hashable | None,
) -> Saved:
    image = _read_still(source.path, source.axes)
    probabilities = classifier.predict_proba([image])[0]
    scale = (image.spacing, image.spacing_unit)
    record = {"settings": {"classes": classifier.classes, "window": window, "heat_class": heat_class}}
    for path in outputs:
        if path.name.endswith(_CLASS_MAP):
            write_labels(path, classifier.class_map(image, window), *scale, record=record)
        else:
            write_signed_map(path, classifier.evidence_map(image, heat_class), *scale, record=record)
    return {"probabilities": probabilities}


def _read_mask(path: Path | None) -> Array | None:
    return None if path is None else read_labels(path) > 0


def _saved(descriptor: Descriptor) -> Saved:
    return {
        "histogram": descriptor.histogram,
        "matrix": descriptor.matrix,
        "dictionary_id": descriptor.dictionary_id,
        "dictionary_name": descriptor.dictionary_name,
    }


def _restored(saved: Saved) -> Descriptor:
    return Descriptor(saved["histogram"], saved["matrix"], saved["dictionary_id"], saved["dictionary_name"])

"""The many images that a dictionary, a search, a classifier or an evaluation works on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..._progress import Progress
from ...batch._spcm import Run, classify_files, describe_files, lazy_images, lazy_masks
from ...errors import InputError
from ...image import Array, Image
from ...io._image_lists import ImageList
from ...io.records import input_stamp
from ...spcm.classifier import TextureClassifier
from ...spcm.descriptor import Descriptor
from ...spcm.dictionary import SuperpixelDictionary


@dataclass(frozen=True, eq=False)
class Files:
    """Listed files, each read when it is needed."""

    title: str
    listed: ImageList
    axes: str | None

    @property
    def summary(self) -> str:
        listed = self.listed
        groups = {"classes": listed.labels, "patients": listed.patients}
        counts = "".join(f", {len(set(values))} {what}" for what, values in groups.items() if values)
        counts += f", {len(listed.skipped)} skipped" * bool(listed.skipped)
        return f"{self.title}: {len(listed.paths)} image{'s' * (len(listed.paths) != 1)}{counts}"

    def state(self) -> object:
        """Equal for as long as the images are."""
        return self, [input_stamp(path) for path in (*self.listed.paths, *(self.listed.masks or ()))]

    def images(self) -> Sequence[Image]:
        return lazy_images(self.listed.paths, self.axes)

    def fit(self, dictionary: SuperpixelDictionary, progress: Progress) -> SuperpixelDictionary:
        return dictionary.fit(self.images(), lazy_masks(self.listed), progress)

    def describe(self, dictionary: SuperpixelDictionary, progress: Progress) -> Run[Descriptor]:
        return _unless_empty(describe_files(dictionary, self.listed, self.axes, progress))

    def classify(self, classifier: TextureClassifier, progress: Progress) -> Run[Array]:
        return _unless_empty(classify_files(classifier, self.listed, self.axes, progress))


@dataclass(frozen=True, eq=False)
class OpenLayers:
    """Image layers by name, for any thread to read."""

    title: str
    loaders: dict[str, Callable[[], Image]]

    def state(self) -> object:
        return self

    def images(self) -> Sequence[Image]:
        return [load() for load in self.loaders.values()]

    def fit(self, dictionary: SuperpixelDictionary, progress: Progress) -> SuperpixelDictionary:
        return dictionary.fit(self.images(), progress=progress)

    def describe(self, dictionary: SuperpixelDictionary, progress: Progress) -> Run[Descriptor]:
        run: Run[Descriptor] = Run()
        for index, (name, load) in enumerate(self.loaders.items()):
            progress(index / len(self.loaders), name)
            try:
                run.results[name] = dictionary.describe(load())
            except InputError as error:
                run.failures[name] = str(error)
        return _unless_empty(run)

    def classify(self, classifier: TextureClassifier, progress: Progress) -> Run[Array]:
        return Run(dict(zip(self.loaders, classifier.predict_proba(self.images(), progress), strict=True)))


Collection = Files | OpenLayers


def skipped(run: Run[Any]) -> str:
    """A remark to follow a message, if any image failed."""
    return next((f" Skipped {len(run.failures)}, such as {name}: {why}" for name, why in run.failures.items()), "")


def _unless_empty(run: Run[Any]) -> Run[Any]:
    if not run.results:
        raise InputError("No image could be used." + skipped(run))
    return run

"""The many images that a dictionary, a search, a classifier or an evaluation works on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..._progress import Progress
from ...batch import Run, run_each
from ...batch._spcm import classify_files, describe_files, lazy_images, lazy_masks
from ...errors import InputError
from ...image import Array, Image
from ...io._image_lists import ImageList, read_image_list
from ...io.records import input_stamp
from ...spcm.classifier import TextureClassifier
from ...spcm.descriptor import Descriptor
from ...spcm.dictionary import SuperpixelDictionary
from .._jobs import command
from .._subject import Subject
from .._workspace import Workspace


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
        return _unless_empty(run_each(lambda load, _: dictionary.describe(load()), self.loaders, progress))

    def classify(self, classifier: TextureClassifier, progress: Progress) -> Run[Array]:
        return Run(dict(zip(self.loaders, classifier.predict_proba(self.images(), progress), strict=True)))


Collection = Files | OpenLayers


@dataclass
class _Choice:
    files: Files | None = None
    axes: str | None = None


class CollectionChooser:
    """The collection is a list of files, or else the open image layers."""

    def __init__(self, workspace: Workspace, subject: Subject) -> None:
        self.jobs = workspace.jobs
        self._subject = subject
        self._choice = workspace.kept(_Choice, _Choice)

    @property
    def files(self) -> Files | None:
        return self._choice.files

    @property
    def file_axes(self) -> str | None:
        return self._choice.axes

    @command
    def use_files(self, path: Path) -> None:
        """Make a folder, a folder of class folders or a CSV list the collection."""

        def receive(listed: ImageList) -> None:
            self._choice.files = Files(path.name, listed, self.file_axes)
            self.jobs.say(f"Listed {self._choice.files.summary}.")

        self.jobs.run("list", lambda _: read_image_list(path), receive, "Listing the images")

    @command
    def use_layers(self) -> None:
        self.jobs.drop("list")
        self._choice.files = None

    @command
    def set_file_axes(self, axes: str | None) -> None:
        self._choice.axes = axes
        if self.files is not None:
            self._choice.files = replace(self.files, axes=axes)

    def chosen(self) -> Collection:
        if self.files is not None:
            return self.files
        if not self._subject.images:
            raise InputError("There are no images; open some, or choose a folder or a CSV list.")
        loaders = {layer.name: self._subject.loader(layer) for layer in self._subject.images}
        return OpenLayers("the open layers", loaders)

    def labelled(self) -> tuple[Files, list[str]]:
        """The files, and the class of each."""
        if self.files is None or self.files.listed.labels is None:
            raise InputError(
                "The collection has no classes; choose a folder with one folder for each class, "
                "or a CSV list with a class column."
            )
        return self.files, self.files.listed.labels


def skipped(run: Run[Any]) -> str:
    """A remark to follow a message, if any image failed."""
    return next((f" Skipped {len(run.failures)}, such as {name}: {why}" for name, why in run.failures.items()), "")


def _unless_empty(run: Run[Any]) -> Run[Any]:
    if not run.results:
        raise InputError("No image could be used." + skipped(run))
    return run

"""The many images that a dictionary, a search, a classifier or an evaluation works on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from napari import layers

from ..._progress import Progress
from ...batch import Run, run_each
from ...batch._spcm import classify_files, describe_files, lazy_images, lazy_masks
from ...errors import InputError
from ...image import Array, Image
from ...io._image_lists import ImageList, patient_column_choices, read_image_list
from ...io.lazy import LazyImage, fits_in_memory, open_lazily
from ...io.records import input_stamp
from ...spcm.classifier import TextureClassifier
from ...spcm.descriptor import Descriptor
from ...spcm.dictionary import SuperpixelDictionary
from ...spcm.splits import split_of
from .._jobs import command
from .._layer_data import LayerData, as_layer_data, lazy_layer_data
from .._source import SCENE
from .._subject import Subject
from .._view import add_images
from .._workspace import Workspace

Answer = TypeVar("Answer")
Opener = Callable[[], tuple[LazyImage, Array | None]]
"""For any thread to call: an image of which nothing is read yet, and its mask."""
_STAMP = "superpixel-crf stamp"
_NO_CLASSES = (
    "The collection has no classes; choose a folder with one folder for each class, or a CSV list with a class column."
)


@dataclass(frozen=True, eq=False)
class Files:
    """Listed files, each read when it is needed."""

    source: Path
    listed: ImageList
    axes: str | None
    patient_column: str | None

    @property
    def title(self) -> str:
        return self.source.name

    @property
    def summary(self) -> str:
        listed = self.listed
        split = split_of(listed.patients)
        groups = {"classes": listed.labels, f"{split.unit} groups": listed.patients if split.unit != "image" else None}
        counts = "".join(f", {len(set(values))} {what}" for what, values in groups.items() if values)
        counts += f", {len(listed.skipped)} skipped" * bool(listed.skipped)
        return f"{self.title}: {len(listed.paths)} image{'s' * (len(listed.paths) != 1)}{counts}"

    def as_now(self) -> "Files":
        """With the folder or the list read again."""
        return replace(self, listed=read_image_list(self.source, patient_column=self.patient_column))

    def labels(self) -> list[str]:
        if self.listed.labels is None:
            raise InputError(_NO_CLASSES)
        return self.listed.labels

    def state(self) -> object:
        """Equal for as long as the images are."""
        return self.listed, self.axes, [input_stamp(path) for path in (*self.listed.paths, *(self.listed.masks or ()))]

    def images(self) -> Sequence[Image]:
        return lazy_images(self.listed.paths, self.axes)

    def openers(self, but: tuple[layers.Image, Path | None]) -> dict[str, Opener]:
        """All by name, `but` for a layer and its file."""
        masks = lazy_masks(self.listed)

        def open_one(index: int) -> tuple[LazyImage, Array | None]:
            return open_lazily(self.listed.paths[index], self.axes), None if masks is None else masks[index]

        listed = enumerate(zip(self.listed.names, self.listed.paths, strict=True))
        return {name: partial(open_one, index) for index, (name, path) in listed if path.resolve() != but[1]}

    def path_of(self, name: str) -> Path:
        return self.listed.paths[self.listed.names.index(name)]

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
    by_name: dict[str, layers.Image]
    lazy: dict[str, LazyImage]

    def as_now(self) -> "OpenLayers":
        return self

    def state(self) -> object:
        """Never equal to another, since a layer's pixels can change unseen."""
        return object()

    def images(self) -> Sequence[Image]:
        return [image.read() for image in self.lazy.values()]

    def openers(self, but: tuple[layers.Image, Path | None]) -> dict[str, Opener]:
        def open_one(name: str) -> tuple[LazyImage, None]:
            return self.lazy[name], None

        return {name: partial(open_one, name) for name, layer in self.by_name.items() if layer is not but[0]}

    def fit(self, dictionary: SuperpixelDictionary, progress: Progress) -> SuperpixelDictionary:
        return dictionary.fit(self.images(), progress=progress)

    def describe(self, dictionary: SuperpixelDictionary, progress: Progress) -> Run[Descriptor]:
        return _unless_empty(run_each(lambda image, _: dictionary.describe(image.read()), self.lazy, progress))

    def classify(self, classifier: TextureClassifier, progress: Progress) -> Run[Array]:
        return Run(dict(zip(self.lazy, classifier.predict_proba(self.images(), progress), strict=True)))


Collection = Files | OpenLayers
Images = TypeVar("Images", bound=Collection)


@dataclass
class _Choice:
    files: Files | None = None
    axes: str | None = None
    source: Path | None = None
    """The folder or list that was chosen last, even if it was refused: another patient column may mend that."""
    columns: Sequence[str] = ()
    patient_column: str | None = None


class CollectionChooser:
    """The collection is a list of files, or else the open image layers."""

    def __init__(self, workspace: Workspace, subject: Subject) -> None:
        self.jobs = workspace.jobs
        self._viewer = workspace.viewer
        self._subject = subject
        self._choice = workspace.kept(_Choice, _Choice)

    @property
    def files(self) -> Files | None:
        return self._choice.files

    @property
    def file_axes(self) -> str | None:
        return self._choice.axes

    @property
    def patient_columns(self) -> Sequence[str]:
        """The headings of the list that could name patients."""
        return self._choice.columns

    @property
    def patient_column(self) -> str | None:
        return self._choice.patient_column

    @command
    def use_files(self, path: Path) -> None:
        """Make a folder, a folder of class folders or a CSV list the collection."""

        def receive(columns: list[str]) -> None:
            self._choice.source, self._choice.columns = path, columns
            self.set_patient_column(self.patient_column if self.patient_column in columns else None)

        self.jobs.run("list", lambda _: patient_column_choices(path), receive, "Listing the images")

    @command
    def set_patient_column(self, heading: str | None) -> None:
        """With None, patients are found by the usual headings, and by the files' names and folders."""
        if (path := self._choice.source) is None:
            raise InputError("The collection has no columns; choose a CSV list.")
        self._choice.patient_column = heading
        if self.files is not None and self.files.source == path:
            # It is listed again for each job, so no score can be split by another column than the one on show.
            self._choice.files = replace(self.files, patient_column=heading)

        def receive(listed: ImageList) -> None:
            self._choice.files = Files(path, listed, self.file_axes, heading)
            self.jobs.say(f"Listed {self._choice.files.summary}.")

        self.jobs.run("list", lambda _: read_image_list(path, patient_column=heading), receive, "Listing the images")

    @command
    def use_layers(self) -> None:
        self.jobs.drop("list")
        self._choice.files = self._choice.source = None
        self._choice.columns = ()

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
        by_name = {layer.name: layer for layer in self._subject.images}
        return OpenLayers(
            "the open layers", by_name, {name: self._subject.lazy_image(one) for name, one in by_name.items()}
        )

    def labelled(self) -> Files:
        if self.files is None:
            raise InputError(_NO_CLASSES)
        return self.files

    def run(
        self,
        lane: str,
        images: Images,
        work: Callable[[Images, Progress], Answer],
        receive: Callable[[Answer], object],
        step: str,
    ) -> None:
        """As `Jobs.run`, on the images that the folder or the list has by now."""

        def relisted_work(progress: Progress) -> tuple[Images, Answer]:
            current = cast(Images, images.as_now())
            return current, work(current, progress)

        def relisted_receive(answer: tuple[Images, Answer]) -> None:
            if self.files is images:
                self._choice.files = cast(Files, answer[0])
            receive(answer[1])

        self.jobs.run(lane, relisted_work, relisted_receive, step)

    def open(self, images: Collection, name: str, then: Callable[[], object]) -> None:
        """Make one of these the dock's image, and `then` go on. A file is read unless it is open and unchanged."""
        if isinstance(images, OpenLayers):
            self._subject.return_to(images.by_name[name])
            then()
            return
        path = images.path_of(name)
        open_layers = self._subject.images
        stamps = [layer.metadata.get(_STAMP) for layer in open_layers]

        def read(_: Progress) -> layers.Image | list[LayerData]:
            if (stamp := [input_stamp(path), images.axes]) in stamps:
                return open_layers[stamps.index(stamp)]
            lazy = open_lazily(path, images.axes)
            is_slide = len(lazy.levels) > 1 or not fits_in_memory(lazy)
            entries = lazy_layer_data([lazy], name) if is_slide else as_layer_data(lazy.read(), name)
            for _data, options, _kind in entries:
                options["metadata"] |= {_STAMP: stamp, SCENE: path}
            return entries

        def receive(found: layers.Image | list[LayerData]) -> None:
            self._subject.return_to(add_images(self._viewer, found)[0] if isinstance(found, list) else found)
            then()

        self.jobs.run("open", read, receive, "Opening")


def skipped(run: Run[Any]) -> str:
    """A remark to follow a message, if any image failed."""
    return next((f" Skipped {len(run.failures)}, such as {name}: {why}" for name, why in run.failures.items()), "")


def _unless_empty(run: Run[Any]) -> Run[Any]:
    if not run.results:
        raise InputError("No image could be used." + skipped(run))
    return run

"""What a project holds."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from .._progress import Progress, part, silent
from ..crf.edited import edited, with_locks
from ..crf.localizer import Localizer
from ..crf.result import Result
from ..crf.settings import PRESETS, Settings
from ..errors import InputError
from ..geometry import PixelSize
from ..image import Array, Image
from ..io._pixel_sizes import sized
from ..io.images import read_frames, read_image
from ..io.scenes import file_of, first_scene
from ..io.suv import SuvInputs
from ..labels import DEFAULT_CLASSES, OBJECT, PaintClass
from ..objects.assay import Assay
from ..objects.edits import Edits
from ..objects.locks import Locks
from ..spcm.classifier import TextureClassifier
from ._training import Example, check_trains_with, switched, trained

Kind = Literal["objects", "tissue"]
DOCKS: dict[Kind, str] = {"objects": "Localize", "tissue": "Tissue map"}
"""The dock that opens each kind of project."""


@dataclass(frozen=True, eq=False)
class Marks:
    """The user's work on one image, or on one frame of a time series.

    Attributes
    ----------
    strokes
        Integers of the image's spatial shape: 0 unpainted, 1 background, 2 object, 3 and up further classes.
    edits
        Corrections to its numbered objects, by position.
    locks
        What proofreading has settled.
    numbering
        The objects that were last on show, as runs like those of `Locks`. A new result keeps their ids.
    lesson
        The marks as they were when the model last learned, or None to train on these. Corrections wait like this, so
        that mending one object changes no other.
    """

    strokes: Array
    edits: Edits = field(default_factory=Edits)
    locks: Locks = field(default_factory=Locks)
    numbering: Array | None = field(default=None, repr=False)
    lesson: "Marks | None" = field(default=None, repr=False)

    @property
    def taught(self) -> "Marks":
        """The marks to train on."""
        return self.lesson or self

    @property
    def teaches(self) -> bool:
        """Whether there is anything to train on."""
        return self.taught.locks.teaches or bool(self.taught.strokes.any())

    def stamp(self) -> tuple[object, ...]:
        """Sum the work up.

        Returns
        -------
        tuple
            Equal for equal strokes, edits and locks.
        """
        locks = self.locks
        arrays = [self.strokes, locks.objects, locks.margins, locks.rejected]
        arrays += [] if locks.imported is None else [locks.imported]
        classes = tuple(sorted(locks.classes.items()))
        return (*map(array_stamp, arrays), self.edits.steps, classes, locks.done, self.lesson and self.lesson.stamp())

    def apply(self, result: Result, image: Image, object_classes: Sequence[int] = (OBJECT,)) -> Result:
        """Correct a result, as the dock shows it.

        Parameters
        ----------
        result
            The prediction for this frame, with its strokes binding.
        image
            The frame.
        object_classes
            Those of the model.

        Returns
        -------
        Result
            With the edits made, the locked objects in their place, and the ids that were on show.
        """
        result = edited(result, self.edits, image.spacing)
        if not self.locks and self.numbering is None:
            return result
        painted = np.isin(self.strokes, object_classes) if self.locks else None
        return with_locks(result, self.locks, painted, self.numbering, object_classes[0])


@dataclass(frozen=True, eq=False)
class Entry:
    """One image or time series.

    Attributes
    ----------
    name
        What lists and tables call it.
    path
        Its file or scene, or None if it has none. A file of several scenes stands for its first.
    axes
        How its axes are read, as for `read_image`, or None to go by the file.
    marks
        The work on each frame that has any. An image that is no time series is frame 0.
    frame
        The frame that was last on show.
    pixels
        The frames themselves, for an image that no file gives.
    in_use
        False for an image that has left the project. Its marks are kept, but train no model.
    units
        The unit of each channel as the user declared it, or None to go by the file.
    pixel_size
        As the user declared it, or None to go by the file.
    suv
        What the user supplied for the SUV of the file's PET, or None.
    """

    name: str
    path: Path | None = None
    axes: str | None = None
    marks: Mapping[int, Marks] = field(default_factory=dict)
    frame: int = 0
    pixels: tuple[Image, ...] = ()
    in_use: bool = True
    units: tuple[str, ...] | None = None
    pixel_size: PixelSize | None = None
    suv: SuvInputs | None = None

    @property
    def is_missing(self) -> bool:
        """Whether the pixels are nowhere to be had. The marks are kept all the same."""
        has_file = self.path is not None and os.path.exists(file_of(self.path))  # noqa: PTH110 (never raises)
        return not self.pixels and not has_file

    def read(self) -> list[Image]:
        """Read the frames.

        Returns
        -------
        list of Image
            One for each time point, with the declared `units`, `pixel_size` and `suv`.

        Raises
        ------
        InputError
            If the image is missing, or no longer has the shape of its marks.
        """
        if self.is_missing:
            raise InputError(
                f"The image {self.name} has no file; open it in napari and save the project again."
                if self.path is None
                else f"{self.path} is missing; relink the folder that now holds it (--relink DIR)."
            )
        frames = read_corrected(self.path, self.axes, self.suv) if self.path and not self.pixels else list(self.pixels)
        for frame, marks in self.marks.items():
            if frame >= len(frames) or marks.strokes.shape != frames[frame].shape:
                raise InputError(
                    f"{self.path or self.name} has {len(frames)} frame(s) of shape {frames[0].shape}, but was painted "
                    f"in frame {frame} with shape {marks.strokes.shape}; restore the image that was painted."
                )
        return [as_declared(image, self.units, self.pixel_size) for image in frames]


def read_corrected(path: Path, axes: str | None, suv: SuvInputs | None) -> list[Image]:
    """The frames of a file's first scene. A PET's SUV is derived with what the user has supplied."""
    return read_frames(first_scene(path), axes) if suv is None else [read_image(path, suv=suv)]


def as_declared(image: Image, units: tuple[str, ...] | None, pixel_size: PixelSize | None = None) -> Image:
    """The image in these units and of this size, unless its channels or axes have changed since they were declared."""
    if units and len(units) == image.n_channels:
        image = image.with_units(units)
    return image.with_pixel_size(pixel_size) if pixel_size and len(pixel_size.steps) == image.ndim else image


class TissueChoice(NamedTuple):
    """A class of a tissue map, in which the objects of one image or slide count. Both layers go by name."""

    image: str
    origin: tuple[float, ...]
    """Where the image lay in the viewer. Anywhere else, another part of the map would be over it."""
    layer: str
    value: int
    name: str


@dataclass(frozen=True, eq=False)
class Project:
    """Images with their marks, and all else that training on them needs.

    Attributes
    ----------
    entries
        One for each image or time series.
    classes
        The classes that strokes are painted in.
    preset
        The name of the preset that the `settings` started from.
    settings
        The settings to train with.
    model
        A model that was loaded or kept, which the dock applies in place of learning from the marks, or None.
    contrast, interest
        Whether these potentials are switched on.
    superpixels
        Whether the dock shows the superpixels.
    assay
        How objects are filtered, classified and related.
    pixel_size
        For images that have none, or None.
    shown
        The place in `entries` of the image that was on show, or None.
    scores
        The held-out score after each training so far.
    visible
        Whether each of the shown image's layers was visible, by what it holds, such as ``"mask"``.
    kind
        ``"objects"`` for the "Localize" dock, or ``"tissue"`` for the "Tissue map" dock.
    resolution
        The µm per pixel at which tissue is mapped, or None for that of the first painted image.
    classifier
        As `model`, for a tissue map.
    within
        The dock's choice under "Only within", or None. It holds names, and neither `train` nor a folder run uses it.
    """

    entries: tuple[Entry, ...] = ()
    classes: tuple[PaintClass, ...] = DEFAULT_CLASSES
    preset: str = "auto"
    settings: Settings = PRESETS["auto"]
    model: Localizer | None = None
    contrast: bool = True
    interest: bool = True
    superpixels: bool = False
    assay: Assay = field(default_factory=Assay)
    pixel_size: PixelSize | None = None
    shown: int | None = None
    scores: tuple[float, ...] = ()
    visible: Mapping[str, bool] = field(default_factory=dict)
    kind: Kind = "objects"
    resolution: float | None = None
    classifier: TextureClassifier | None = None
    within: TissueChoice | None = None

    @property
    def painted(self) -> list[Entry]:
        """The entries that train the model."""
        return [e for e in self.entries if e.in_use and any(marks.teaches for marks in e.marks.values())]

    def entries_for(self, paths: Iterable[Path]) -> list[Entry]:
        """Find the entries of files.

        Parameters
        ----------
        paths
            Image files or scenes.

        Returns
        -------
        list of Entry
            One for each path, which is blank if the project has none. Of several, that with most marks wins.
        """
        own: dict[Path, Entry] = {}
        for entry in sorted(self.entries, key=lambda entry: -len(entry.marks)):
            if entry.in_use and entry.path:
                own.setdefault(first_scene(entry.path).resolve(), entry)
        return [own.get(path.resolve(), Entry(path.name, path)) for path in paths]

    def relinked(self, folder: Path) -> "Project":
        """Point missing images to files of the same name.

        Parameters
        ----------
        folder
            Where to look, subfolders included.

        Returns
        -------
        Project
            A copy. Of several such files, the one wins whose folders are named most like the old ones. If that is
            a tie, or the file does not fit the strokes, the image stays missing.
        """
        found: dict[str, list[Path]] = {file_of(entry.path).name: [] for entry in self.entries if entry.path}
        for parent, folders, names in os.walk(folder):
            for name in found.keys() & {*names, *folders}:
                found[name].append(Path(parent, name).absolute())
        olds = [file_of(entry.path) for entry in self.entries if entry.path]

        def relink(entry: Entry) -> Entry:
            if entry.path is None or not entry.is_missing:
                return entry
            old = file_of(entry.path)
            new = _most_alike(old, found[old.name])
            # Both ways, or a lone day1/a.tif would also be taken for day2/a.tif.
            if new is None or _most_alike(new, olds) != old:
                return entry
            try:
                (moved := replace(entry, path=new.with_name(entry.path.name))).read()
            except InputError:
                return entry
            return moved

        return replace(self, entries=tuple(map(relink, self.entries)))

    def train(self, progress: Progress = silent) -> Localizer:
        """Train one model on the strokes and locked objects, as the dock does.

        Only images of the kind that was `shown` train it. A potential that is switched off gets no weight.

        Parameters
        ----------
        progress
            Called with the share that is done and the name of the step. It cancels by raising `errors.Cancelled`.

        Returns
        -------
        Localizer
            The fitted model. An object class with no stroke is left out.

        Raises
        ------
        InputError
            If nothing is painted, the images are of several kinds and none was on show, or the project maps tissue.
        """
        if self.kind != "objects":
            raise InputError(f'This project finds no objects; save its model from the "{DOCKS[self.kind]}" dock.')
        painted = self.painted
        if not painted:
            raise InputError("The project has no strokes; paint background and object in napari, and save it again.")
        shown = None if self.shown is None else self.entries[self.shown]
        like = None if shown is None or shown.is_missing else (shown.read()[0], shown.name)
        examples: list[Example] = []
        for done, entry in enumerate(painted):
            progress(0.1 * done / len(painted), entry.name)
            frames = [sized(frame, None, self.pixel_size) for frame in entry.read()]
            name = str(entry.path or entry.name)
            like = like or (frames[0], name)
            try:
                check_trains_with(frames[0], name, *like, self.settings.channels)
            except InputError:
                if shown is None:
                    raise
                continue
            examples += [
                (frames[frame], own.taught.strokes, own.taught.locks)
                for frame, own in sorted(entry.marks.items())
                if own.teaches
            ]
        model = trained(examples, self.classes, self.preset, self.settings, part(progress, 0.1, 1))
        if not model.is_fitted:
            raise InputError("The project lacks strokes of background or of an object; paint both, and save it again.")
        return switched(model, contrast=self.contrast, interest=self.interest).with_assay(self.assay)


def array_stamp(array: Array) -> tuple[tuple[int, ...], str]:
    return array.shape, hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()


def _most_alike(path: Path, others: list[Path]) -> Path | None:
    """The one path that has the longest ending in common with `path`, or None if there is no single one."""
    shared = {other: sum(takewhile(bool, map(eq, path.parts[::-1], other.parts[::-1]))) for other in others}
    longest = max(shared.values(), default=0)
    best = [other for other, length in shared.items() if length == longest]
    return best[0] if len(best) == 1 else None

"""The background side of the dock: from a snapshot of the strokes to a map. Nothing here touches a layer."""

import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ..._progress import Progress, part
from ...errors import InputError
from ...image import Array, Image
from ...io.tissue import area_table
from ...labels import PaintClass, classes_by_value
from ...objects.measure import Columns
from ...project._training import labels_in
from ...spcm.classifier import TextureClassifier
from ...spcm.tissue import PreparedTissue, TissueMap
from .._painting.frames import Frame, PaintedFrame, training_frames
from .._painting.work import PaintOptions

NO_MODEL = "There is no map yet; paint a region of two classes, or load a model."
# Hues that H&E and DAB lack. The keys differ from Localize's, as both docks may be open.
TISSUE_CLASSES = (
    PaintClass(1, "Tumour", "#ffd000", "Alt-1"),
    PaintClass(2, "Stroma", "#00c2a8", "Alt-2"),
    PaintClass(3, "Other", "#3d4bff", "Alt-3"),
)
_BLURRED = 1.2  # an image that is enlarged by more looks unlike one that was read at that resolution


@dataclass(frozen=True)
class TissueOptions(PaintOptions):
    """Those of the "Tissue map" dock."""

    resolution: float | None = None
    """The µm per pixel to learn at, or None for the first painted image's."""
    fixed: TextureClassifier | None = field(default=None, metadata={"project": "classifier"})
    """A model to apply as it is, at its own resolution, in place of learning from the strokes."""
    confidence: bool = field(default=False, metadata={"project": None})
    """Whether the confidence is on show."""

    def check(self) -> None:
        if self.resolution is not None and not 0 < self.resolution < math.inf:
            raise InputError(f"The resolution cannot be {self.resolution}; give a positive number of µm per pixel.")
        if len({kind.name.strip().casefold() for kind in self.classes}) < len(self.classes):
            raise InputError("Two classes cannot share a name; choose another.")

    @property
    def active_resolution(self) -> float | None:
        return self.resolution if self.fixed is None else self.fixed.resolution


@dataclass(frozen=True, eq=False)
class TissueOutcome:
    """What one request gave. All but the image and the summary are None while there is nothing to learn from."""

    image: Image
    summary: str
    model: TextureClassifier | None = None
    map: TissueMap | None = None
    areas: Columns | None = None
    legend: tuple[PaintClass, ...] = ()
    """The model's classes, and any other that is painted on this image."""


class Trainer:
    """Keeps the last model for as long as the strokes and the resolution stay."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last: tuple[object, TextureClassifier | None] = (None, None)

    def model(
        self, frames: Sequence[PaintedFrame], resolution: float | None, progress: Progress
    ) -> TextureClassifier | None:
        """None if fewer than two classes are painted."""
        with self._lock:
            if self._last[0] != (key := (tuple(frames), resolution)):
                model = None
                if len({value for own in frames for value in labels_in(own.marks.strokes)}) > 1:
                    model = _fitted([(own.frame, own.marks.strokes) for own in frames], resolution, progress)
                self._last = key, model
            return self._last[1]


@dataclass(frozen=True)
class Lesson:
    """What the model depends on, at one moment. Any thread may learn it."""

    painted: tuple[PaintedFrame, ...]
    options: TissueOptions
    trainer: Trainer

    def learn(self, like: Image, name: str, progress: Progress) -> tuple[TextureClassifier | None, list[str]]:
        """The model for images like this one, with the classes' present names, and notes for the user."""
        options = self.options
        if options.fixed is not None:
            return options.fixed.with_legend(options.classes), []
        frames, notes = training_frames(self.painted, like, name, progress)
        model = self.trainer.model(frames, options.resolution, progress)
        if model is None:
            return None, ["Paint a region of each of two classes to get a map.", *notes]
        sizes = {own.frame.name: own.frame.image().pixel_microns or 0 for own in frames}
        coarsest = max(sizes, key=sizes.__getitem__)
        if model.resolution and sizes[coarsest] > _BLURRED * model.resolution:
            notes.append(f"{coarsest} has coarser pixels than the resolution; paint on a finer image or a new view.")
        return model.with_legend(options.classes), [f"Trained on {len(frames)} images."] * (len(frames) > 1) + notes

    def model(self, like: Image, name: str, progress: Progress) -> TextureClassifier:
        """Like `learn`, for work that needs a model."""
        model, notes = self.learn(like, name, progress)
        if model is None:
            raise InputError(" ".join([NO_MODEL, *notes[1:]]))
        return model


@dataclass(frozen=True)
class TissueRequest:
    """The user's input at one moment. Any thread may run it."""

    shown: PaintedFrame
    lesson: Lesson

    def run(self, progress: Progress) -> TissueOutcome:
        progress(0.0, "Reading the image")
        frame = self.shown.frame
        options = self.lesson.options
        image = frame.image()
        model, notes = self.lesson.learn(image, frame.name, part(progress, 0, 0.6))
        if model is None:
            return TissueOutcome(image, " ".join(notes))
        found = model.tissue_map(_prepared(frame), self.shown.marks.strokes, part(progress, 0.6, 1))
        if options.confidence:
            _ = found.confidence  # cached here, so that the window does not have to compute it
        areas = area_table(found.labels, image, model.legend)
        known = classes_by_value(values := areas["class"].tolist(), options.classes)
        legend = tuple(known[value] for value in values)
        areas["name"] = np.array([kind.name for kind in legend])
        return TissueOutcome(image, " ".join([summary(areas), *notes, *found.notices]), model, found, areas, legend)

    def prepare_ahead(self, progress: Progress) -> None:
        """Do the label-free work, and load the kernels, while the user paints the first strokes."""
        frame = self.shown.frame
        strokes = np.zeros(frame.image().shape, np.uint8)
        strokes.flat[[0, -1]] = 1, 2

        def ready(done: float, _: str) -> None:
            progress(done, "Preparing the image")

        with suppress(InputError):  # the first real strokes will report it
            _fitted([(frame, strokes)], self.lesson.options.resolution, ready).tissue_map(_prepared(frame))


def summary(areas: Columns) -> str:
    """The share of each class, as a sentence."""
    if not areas["pixels"].any():
        return "Nothing here is like any class."
    return (
        ", ".join(f"{name} {100 * share:.1f} %" for name, share in zip(areas["name"], areas["share"], strict=True))
        + "."
    )


def _prepared(frame: Frame) -> PreparedTissue:
    return frame.remember("tissue", lambda: TextureClassifier().prepare(frame.image()))


def _fitted(examples: list[tuple[Frame, Array]], resolution: float | None, progress: Progress) -> TextureClassifier:
    """An image with a pixel size goes first, as it sets the scale. With none, the resolution means nothing."""
    frames, strokes = zip(*sorted(examples, key=lambda own: not own[0].image().pixel_microns), strict=True)
    resolution = resolution if frames[0].image().pixel_microns else None
    return TextureClassifier().fit_regions(list(map(_prepared, frames)), strokes, progress, resolution=resolution)

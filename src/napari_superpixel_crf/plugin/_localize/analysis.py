"""The background side of the dock: from a snapshot of the user's input to arrays. Nothing here touches a layer."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..._progress import Progress, part
from ...crf._prepared import Memo, PreparedImage
from ...crf.edited import edited
from ...crf.localizer import Localizer
from ...crf.result import VARIANTS, Result
from ...crf.settings import PRESETS, Settings
from ...errors import InputError
from ...image import Array, Image
from ...labels import DEFAULT_CLASSES, PaintClass, object_values
from ...objects._outlines import trace_outlines
from ...objects.edits import Edits
from ...project._training import check_trains_with, labels_in, painted_classes
from ...samples import synthetic_nuclei

_MOST_NOTES = 2


@dataclass(frozen=True)
class Options:
    """Everything that the user has chosen, apart from the images, their strokes and their edits."""

    preset: str = "auto"
    settings: Settings = PRESETS["auto"]
    """The settings to learn with."""
    classes: tuple[PaintClass, ...] = DEFAULT_CLASSES
    fixed: Localizer | None = None
    """A model to apply as it is, with its own settings, in place of learning from the strokes."""
    contrast: bool = True
    interest: bool = True
    superpixels: bool = False

    @property
    def switches(self) -> dict[str, bool]:
        return {"contrast": self.contrast, "interest": self.interest}

    @property
    def variant(self) -> str:
        """The paper's name for the potentials that are on."""
        return next(name for name, switches in VARIANTS.items() if switches == self.switches)

    @property
    def active_settings(self) -> Settings:
        return self.settings if self.fixed is None else self.fixed.settings


class Frame(Memo):
    """One 2D or 3D image, which is read and prepared by the first thread that needs it."""

    def __init__(self, name: str, load: Callable[[], Image]) -> None:
        super().__init__()
        self.name = name
        self._load = load

    def prepared(self) -> PreparedImage:
        return self.remember("prepared", lambda: Localizer().prepare(self._load()))


@dataclass(frozen=True, eq=False)
class PaintedFrame:
    """A frame with its strokes, which never change. Two are equal if they hold the same two objects."""

    frame: Frame
    strokes: Array

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PaintedFrame) and self.frame is other.frame and self.strokes is other.strokes


@dataclass(frozen=True)
class Outcome:
    """What one request gave. The results are None while there is nothing to learn from."""

    prepared: PreparedImage
    strokes: Array
    options: Options
    model: Localizer
    result: Result | None
    """As the model gave it, with no edits."""
    edited: Result | None
    """With the user's edits."""
    borders: Array | None
    """The borders of the superpixels, if they were asked for."""
    summary: str

    @property
    def image(self) -> Image:
        return self.prepared.image

    @property
    def objects(self) -> Array | None:
        return None if self.edited is None else self.edited.objects

    @property
    def mask(self) -> Array | None:
        return None if self.edited is None else self.edited.mask


class Trainer:
    """Keeps the last model for as long as it suits the frames and the options."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last: tuple[object, Localizer] | None = None

    def model(self, frames: Sequence[PaintedFrame], options: Options, progress: Progress) -> Localizer:
        """Unfitted if the strokes lack objects or background. An object class with no stroke is left out."""
        key = tuple(frames), options.preset, object_values(options.classes)
        with self._lock:
            if self._last and self._last[0] == key:
                model = self._last[1]
                model = model if model.settings == options.settings else model.with_settings(options.settings)
                if model.is_fitted:
                    self._last = key, model
                    return model
            objects, background = _painted_classes(frames, options)
            model = Localizer(options.preset, objects or key[2], **options.settings.model_dump())
            if objects and background:
                images = [painted.frame.prepared() for painted in frames]
                self._last = key, model.fit(images, [painted.strokes for painted in frames], progress=progress)
            return model


@dataclass(frozen=True)
class Request:
    """The user's input at one moment. Any thread may run it."""

    shown: PaintedFrame
    painted: tuple[PaintedFrame, ...]
    """Every frame of the project that has strokes."""
    options: Options
    edits: Edits | None
    trainer: Trainer

    def run(self, progress: Progress) -> Outcome:
        progress(0.0, "Reading the image")
        prepared = self.shown.frame.prepared()
        strokes = self.shown.strokes
        options = self.options
        frames, notes = ([], []) if options.fixed else self._training_frames(prepared.image, progress)
        model = options.fixed or self.trainer.model(frames, options, part(progress, 0, 0.6))
        result = final = borders = None
        if model.is_fitted:
            result = model.predict(prepared, strokes, **options.switches, progress=part(progress, 0.6, 1))
            final = edited(result, self.edits, prepared.image.spacing) if self.edits else result
            count = len(labels_in(final.objects))
            summary = f"{count:,} object{'s' * (count != 1)} ({options.variant})."
            if len(frames) > 1:
                summary += f" Trained on {len(frames)} images."
            notes += result.notices
        else:
            found = zip(("background", "object"), _painted_classes(frames, options)[::-1], strict=True)
            missing = [name for name, values in found if not values]
            summary = f"Paint a stroke of {' and one of '.join(missing)} to get a mask."
        if options.superpixels:
            progress(1.0, "Superpixels")
            borders = _borders(model.superpixels(prepared))
        return Outcome(prepared, strokes, options, model, result, final, borders, " ".join([summary, *notes]))

    def fitted(self, progress: Progress) -> Outcome:
        """Like `run`, for work that needs a model."""
        outcome = self.run(progress)
        if outcome.result is None:
            raise InputError("There is no model yet; paint a stroke of background and one of object, or load a model.")
        return outcome

    def _training_frames(self, like: Image, progress: Progress) -> tuple[list[PaintedFrame], list[str]]:
        """The painted frames that can train a model for this image, and notes on those that cannot."""
        usable = []
        notes = []
        for painted in self.painted:
            progress(0.0, "Reading the images")
            name = painted.frame.name
            try:
                image = painted.frame.prepared().image
                if image.shape != painted.strokes.shape:
                    raise InputError("its strokes have another shape.")
                check_trains_with(image, name, like, self.shown.frame.name, self.options.settings)
                usable.append(painted)
            except InputError as error:
                notes.append(f"Not trained on {name}: {error}")
        return usable, notes[:_MOST_NOTES]


def warm_up(progress: Progress) -> None:
    """Load or compile the kernels on a tiny image, while the user paints the first strokes."""
    sample = synthetic_nuclei(shape=(64, 64), n_nuclei=4, radius=6)
    painted = PaintedFrame(Frame("", lambda: sample.image), sample.strokes)
    Request(painted, (painted,), Options(), None, Trainer()).run(lambda done, step: progress(done, "Warming up"))
    trace_outlines(sample.strokes)


def _painted_classes(frames: Sequence[PaintedFrame], options: Options) -> tuple[list[int], list[int]]:
    return painted_classes((painted.strokes for painted in frames), options.classes)


def _borders(regions: Array) -> Array:
    """Lines one pixel wide, within each slice."""
    borders = np.zeros(regions.shape, bool)
    borders[..., 1:] = regions[..., 1:] != regions[..., :-1]
    borders[..., 1:, :] |= regions[..., 1:, :] != regions[..., :-1, :]
    return borders.view(np.uint8)

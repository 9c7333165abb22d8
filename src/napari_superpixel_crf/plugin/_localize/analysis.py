"""The background side of the dock: from a snapshot of the user's input to arrays. Nothing here touches a layer."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..._compiling import helpers
from ..._progress import Progress, part
from ...crf._prepared import PreparedImage, WholeImage
from ...crf.assayed import assayed, limited
from ...crf.edited import no_result
from ...crf.localizer import Localizer
from ...crf.result import VARIANTS, Result
from ...crf.settings import PRESETS, Settings
from ...errors import InputError
from ...image import Array, Image
from ...labels import object_values
from ...objects._runs import runs_in
from ...objects.assay import Assay
from ...objects.edits import Edits
from ...objects.within import Within
from ...project import Marks
from ...project._content import TissueChoice
from ...project._training import painted_classes, trained
from ...samples import synthetic_nuclei
from .._painting.frames import Frame, PaintedFrame, training_frames
from .._painting.work import PaintOptions

CUES = {"contrast": "Stand out", "interest": "Keep objects whole"}
"""The potentials that have a switch, in the user's words."""
NO_MODEL = "There is no model yet; paint a stroke of background and one of object, or load a model."
_INTERIM = "This mask is still without pretrained features."
_WAITING = "The model gives no mask before it has its pretrained features."


@dataclass(frozen=True)
class Options(PaintOptions):
    """Those of the "Localize" dock."""

    preset: str = "auto"
    settings: Settings = PRESETS["auto"]
    """The settings to learn with."""
    fixed: Localizer | None = field(default=None, metadata={"project": "model"})
    """A model to apply as it is, with its own settings, in place of learning from the strokes."""
    contrast: bool = True
    interest: bool = True
    superpixels: bool = False
    assay: Assay = field(default_factory=Assay)
    within: Within | None = field(default=None, metadata={"project": None})
    """The tissue class that objects must lie in, over the image on show."""
    tissue_choice: TissueChoice | None = field(default=None, metadata={"project": "within"})
    """What gives `within`, whenever its image is on show and its map is open."""

    def check(self) -> None:
        if not object_values(self.classes) or all(kind.is_object for kind in self.classes):
            raise InputError("The classes need both an object and a background; keep at least one of each.")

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


@dataclass(frozen=True)
class Outcome:
    """What one request gave. `result` is the model's own, and None while there is nothing to learn from."""

    prepared: PreparedImage
    marks: Marks
    options: Options
    model: Localizer
    result: Result | None
    borders: Array | None = None
    """The borders of the superpixels, if they were asked for."""
    notes: tuple[str, ...] = ()
    is_interim: bool = False
    """Whether pretrained features were still to come. Its model is then only for show."""
    whole: WholeImage | None = None
    """The image's statistics under this model, for a tile. The next training overwrites the image's own."""

    @property
    def image(self) -> Image:
        return self.prepared.image

    @property
    def strokes(self) -> Array:
        return self.marks.strokes

    @cached_property
    def corrected(self) -> Result:
        """With the user's corrections. Objects can be drawn or imported before there is a model."""
        result = self.result or no_result(self.image.shape, self.model.settings)
        return self.marks.apply(result, self.image, object_values(self.options.classes))

    @cached_property
    def shown(self) -> Result:
        """Under the assay and within the tissue class too."""
        within = self.options.within
        return limited(self._assayed, self.image, within) if within else self._assayed

    @cached_property
    def _assayed(self) -> Result:
        """Under the assay. One that does not suit the image is left out, and a notice says why."""
        try:
            return assayed(self.corrected, self.image, self.options.assay, self.marks.locks.ids)
        except InputError as error:
            notice = f"Filters, kinds, links and the ring are off. {error}"
            return replace(self.corrected, notices=(*self.corrected.notices, notice))

    @property
    def edited(self) -> Result | None:
        """The same, or None if there is nothing to show yet."""
        return self.shown if self.result is not None or self.marks.locks else None

    @property
    def objects(self) -> Array | None:
        return None if self.edited is None else self.edited.objects

    @property
    def is_uncorrected(self) -> bool:
        """Whether the objects differ from the model's own by their ids at most."""
        return not (self.marks.locks or self.marks.edits or self.options.assay or self.options.within)

    @property
    def mask(self) -> Array | None:
        """It waits for no renumbering."""
        result = self.result if self.is_uncorrected else self.edited
        return None if result is None else result.mask

    @cached_property
    def numbering(self) -> Array | None:
        """For `Marks.numbering`. Filtered objects are in it, so that they come back under their ids."""
        return None if self.objects is None else runs_in(self.corrected.objects)

    @cached_property
    def count(self) -> int:
        if self.numbering is None:
            return 0
        runs = self.numbering if self.objects is self.corrected.objects else runs_in(self.shown.objects)
        return len(np.unique(runs[:, 2]))

    @cached_property
    def density(self) -> str:
        return density(self.count, self.image, self.options.within)

    @cached_property
    def summary(self) -> str:
        locks = self.marks.locks
        off = " and ".join(f"“{CUES[name]}”" for name, on in self.options.switches.items() if not on)
        remark = "done" if locks.done else "imported" if locks.imported is not None else off and f"without {off}"
        found = f"{self.count:,} object{'s' * (self.count != 1)}" + (f" ({remark})." if remark else ".")
        if self.edited is None:
            return " ".join(self.notes)
        return " ".join(filter(None, dict.fromkeys([found, self.density, *self.notes, *self.edited.notices])))

    def completed(self) -> "Outcome":
        """With its caches filled, so that the window has nothing to compute."""
        _ = self.summary, self.mask
        return self

    def with_marks(self, marks: Marks) -> "Outcome":
        """Under other locks, with no new prediction."""
        return self if marks.locks is self.marks.locks else replace(self, marks=marks)


_Trained = tuple[tuple[PaintedFrame, ...], object, Localizer]


@dataclass(frozen=True)
class Embedding:
    """All that a request's pretrained features depend on. Strokes do not count, apart from which frames have any."""

    shown: Frame
    frames: tuple[Frame, ...]
    reader: object

    def is_part_of(self, other: "Embedding") -> bool:
        return (self.shown, self.reader) == (other.shown, other.reader) and set(self.frames) <= set(other.frames)


class Trainer:
    """Keeps the last model for as long as it suits the frames and the options."""

    def __init__(self) -> None:
        self.embedded: Embedding | None = None
        """What was last computed ahead. It counts even if the cache has no room for all, or the wait would not end."""
        # An interim model must not queue behind a training that waits for its features.
        self._locks = {is_pretrained: threading.Lock() for is_pretrained in (False, True)}
        self._last: _Trained | None = None

    def model(self, frames: Sequence[PaintedFrame], options: Options, progress: Progress) -> Localizer:
        """Unfitted if the marks lack objects or background."""
        with self._locks[options.settings.pretrained]:
            last = self._last
            model = _suited(last, options)
            if model is None or last is None or last[0] != tuple(frames):
                examples = [(own.frame.prepared(), own.marks.strokes, own.marks.locks) for own in frames]
                model = trained(examples, options.classes, options.preset, options.settings, progress)
            if model.is_fitted:
                self._last = (tuple(frames), _kind(options), model)
            return model

    def last_model(self, options: Options) -> Localizer | None:
        """Whatever it was trained on, if it suits these options."""
        return _suited(self._last, options)


@dataclass(frozen=True)
class Request:
    """The user's input at one moment. Any thread may run it."""

    shown: PaintedFrame
    painted: tuple[PaintedFrame, ...]
    """Every frame of the project that teaches something."""
    options: Options
    edits: Edits
    trainer: Trainer

    @property
    def embedding(self) -> Embedding:
        shown = self.shown.frame
        if self.options.fixed:
            return Embedding(shown, (shown,), self.options.fixed)
        frames = dict.fromkeys([*(own.frame for own in self.painted), shown])
        return Embedding(shown, tuple(frames), self.options.settings.channels)

    def embed(self, progress: Progress) -> None:
        """Compute the pretrained features that `run` needs."""
        model, images = self._to_embed(progress)
        progress(0.0, "Loading the pretrained network")
        model.embed(images, progress)

    def at_once(self, progress: Progress) -> Outcome:
        """For the screen only: like `run`, but it gives an interim outcome and does not wait for any features."""
        options = self.options
        if not options.active_settings.pretrained or self.embedding == self.trainer.embedded:
            return self.run(progress)
        model, images = self._to_embed(progress)
        if model.is_embedded(images):
            return self.run(progress)
        plain = options.active_settings.changed(pretrained=False)
        if options.fixed:
            outcome = self._outcome(options.fixed.with_settings(plain), [_WAITING], progress)
        else:
            outcome = replace(self, options=replace(options, settings=plain)).run(progress)
        notes = (_INTERIM, *outcome.notes) if outcome.result is not None else outcome.notes
        return replace(outcome, options=options, notes=notes, is_interim=True)

    def run(self, progress: Progress) -> Outcome:
        helpers.wait(progress)  # compiling here would hold the GIL, and so the window
        progress(0.0, "Reading the image")
        if self.options.fixed:
            return self._outcome(self.options.fixed, [], progress)
        frames, notes = self._training_frames(self.shown.frame.prepared().image, progress)
        model = self.trainer.model(frames, self.options, part(progress, 0, 0.6))
        if not model.is_fitted:
            notes.insert(0, _what_to_paint(frames, self.options, self.shown.frame.prepared().image))
        elif len(frames) > 1:
            notes.insert(0, f"Trained on {len(frames)} images.")
        return self._outcome(model, notes, part(progress, 0.6, 1))

    def preview(self, model: Localizer, progress: Progress) -> Outcome | None:
        """By an earlier model, while the next one learns. None if that does not suit the image, or lacks features."""
        try:
            is_embedded = model.is_embedded([self.shown.frame.prepared()])
            return self._outcome(model, [], progress).completed() if is_embedded else None
        except InputError:
            return None

    def fitted(self, progress: Progress) -> Outcome:
        """Like `run`, for work that needs a model."""
        outcome = self.run(progress)
        if outcome.result is None:
            raise InputError(NO_MODEL)
        return outcome

    def _outcome(self, model: Localizer, notes: list[str], progress: Progress) -> Outcome:
        prepared = self.shown.frame.prepared()
        marks = self.shown.marks
        model = model.with_assay(None)  # the options' own applies, after the corrections
        result = borders = None
        if model.is_fitted:
            result = model.predict(prepared, marks.strokes, **self.options.switches, progress=progress)
            notes += result.notices
        if self.options.superpixels:
            progress(1.0, "Superpixels")
            borders = _borders(model.superpixels(prepared))
        whole = WholeImage(dict(prepared.whole.values), fixed=True)
        return Outcome(prepared, marks, self.options, model, result, borders, tuple(notes), whole=whole)

    def _to_embed(self, progress: Progress) -> tuple[Localizer, list[PreparedImage]]:
        """The model that will read the features, and its images in the order of training."""
        options = self.options
        shown = self.shown.frame.prepared()
        if options.fixed:
            return options.fixed, [shown]
        frames, _ = self._training_frames(shown.image, progress)
        images = dict.fromkeys([*(own.frame.prepared() for own in frames), shown])
        return Localizer(options.preset, **options.settings.model_dump()), list(images)

    def _training_frames(self, like: Image, progress: Progress) -> tuple[list[PaintedFrame], list[str]]:
        return training_frames(self.painted, like, self.shown.frame.name, progress, self.options.settings.channels)


def density(count: int, image: Image, within: Within | None) -> str:
    """A sentence on the objects per area of a tissue class, if there is one."""
    if within is None:
        return ""
    if not within.share:
        return f"The tissue map has no {within.name} here."
    if not image.spacing_mm:
        return f"Only within {within.name}; state the pixel size to get their density."
    size = within.share * math.prod(image.shape) * math.prod(image.spacing_mm)
    unit = "mm²" if image.ndim == 2 else "mm³"
    return f"{count / size:,.1f} per {unit} of {within.name} ({size:.4g} {unit})."


def warm_up(progress: Progress) -> None:
    """Load the kernels on a tiny image, while the user paints the first strokes."""
    sample = synthetic_nuclei(shape=(64, 64), n_nuclei=4, radius=6)
    painted = PaintedFrame(Frame("", lambda: sample.image), Marks(sample.strokes))
    Request(painted, (painted,), Options(), Edits(), Trainer()).run(lambda done, step: progress(done, "Warming up"))


def _suited(last: _Trained | None, options: Options) -> Localizer | None:
    if last is None or last[1] != _kind(options):
        return None
    model = last[2] if last[2].settings == options.settings else last[2].with_settings(options.settings)
    return model if model.is_fitted else None


def _kind(options: Options) -> object:
    return options.preset, object_values(options.classes)


def _what_to_paint(frames: Sequence[PaintedFrame], options: Options, image: Image) -> str:
    if "SUV" in image.units and not any(own.marks.strokes.any() for own in frames):
        return 'Outline lesions with "Click" on the Proofread tab, or paint strokes to train a model.'
    values = object_values(options.classes)
    annotations = (own.marks.locks.annotation(own.marks.strokes, values) for own in frames)
    objects, background = painted_classes(annotations, options.classes)
    missing = [name for name, painted in (("background", background), ("object", objects)) if not painted]
    return f"Paint a stroke of {' and one of '.join(missing)} to get a mask."


def _borders(regions: Array) -> Array:
    """Lines one pixel wide, within each slice."""
    borders = np.zeros(regions.shape, bool)
    borders[..., 1:] = regions[..., 1:] != regions[..., :-1]
    borders[..., 1:, :] |= regions[..., 1:, :] != regions[..., :-1, :]
    return borders.view(np.uint8)

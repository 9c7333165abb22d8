"""The runner's side of the dock: from a snapshot of the user's input to arrays. Nothing here touches a layer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..annotation import BACKGROUND, OBJECT
from ..crf.localizer import Localizer
from ..crf.prepared import PreparedImage
from ..crf.result import VARIANTS, Result
from ..crf.settings import PRESETS, Settings
from ..image import Array, Image
from ..objects.outlines import trace_outlines
from ..progress import Progress, part
from ..samples import synthetic_nuclei
from .palette import GAINED, LOST


@dataclass(frozen=True)
class Options:
    """Everything that the user has chosen, apart from the image and its strokes."""

    preset: str = "auto"
    settings: Settings = PRESETS["auto"]
    """The settings to learn with."""
    fixed: Localizer | None = None
    """A model to apply as it is, with its own settings, in place of learning from the strokes."""
    contrast: bool = True
    interest: bool = True
    compare: bool = False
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


@dataclass(frozen=True)
class Outcome:
    """What one request gave."""

    image: Image
    model: Localizer
    result: Result | None
    """None while there is nothing to learn from."""
    pictures: dict[str, Array]
    """Label arrays to show, by the role of their layer."""
    summary: str


class Analysis:
    """One image, with whatever can be reused from one request to the next."""

    def __init__(self, load: Callable[[], Image]) -> None:
        self._load = load
        self._learned: tuple[Array, str, Localizer] | None = None

    @cached_property
    def _prepared(self) -> PreparedImage:
        return Localizer().prepare(self._load())

    def run(self, strokes: Array, options: Options, progress: Progress) -> Outcome:
        """Localize the objects. `strokes` must never change: the same array stands for the same strokes."""
        model = options.fixed or self._learn(strokes, options, part(progress, 0, 0.6))
        result, pictures = None, {}
        if model.is_fitted:
            result = model.predict(self._prepared, strokes, **options.switches, progress=part(progress, 0.6, 1))
            pictures = {"mask": result.mask.view(np.uint8), "objects": result.objects}
            count = int(result.objects.max())
            summary = f"{count:,} object{'s' * (count != 1)} ({options.variant})."
            if options.compare:
                plain = model.predict(self._prepared, strokes, **VARIANTS["L+S"], progress=part(progress, 1, 1))
                pictures["difference"] = difference = plain.mask * np.uint8(LOST) + result.mask * np.uint8(GAINED)
                gained, lost = (np.count_nonzero(difference == value) for value in (GAINED, LOST))
                summary += f" Against L+S: {gained:,} pixels gained (yellow), {lost:,} lost (magenta)."
        else:
            summary = f"Paint a stroke of {' and one of '.join(_unpainted(strokes))} to get a mask."
        if options.superpixels:
            progress(1.0, "Superpixels")
            pictures["superpixels"] = _borders(model.superpixels(self._prepared))
        return Outcome(self._prepared.image, model, result, pictures, summary)

    def _learn(self, strokes: Array, options: Options, progress: Progress) -> Localizer:
        """The model for these strokes, which is unfitted if a class is missing."""
        if self._learned is not None:
            old_strokes, old_preset, model = self._learned
            if old_strokes is strokes and old_preset == options.preset:
                model = model if model.settings == options.settings else model.with_settings(options.settings)
                if model.is_fitted:
                    self._learned = strokes, options.preset, model
                    return model
        model = Localizer(options.preset, **options.settings.model_dump())
        if not _unpainted(strokes):
            model = model.fit([self._prepared], [strokes], progress=progress)
            self._learned = strokes, options.preset, model
        return model


def warm_up(progress: Progress) -> None:
    """Load or compile the kernels on a tiny image, while the user paints the first strokes."""
    sample = synthetic_nuclei(shape=(64, 64), n_nuclei=4, radius=6)
    Analysis(lambda: sample.image).run(sample.strokes, Options(), lambda done, step: progress(done, "Warming up"))
    trace_outlines(sample.strokes)


def _unpainted(strokes: Array) -> list[str]:
    return [name for name, value in (("background", BACKGROUND), ("object", OBJECT)) if not (strokes == value).any()]


def _borders(regions: Array) -> Array:
    """Lines one pixel wide, within each slice."""
    borders = np.zeros(regions.shape, bool)
    borders[..., 1:] = regions[..., 1:] != regions[..., :-1]
    borders[..., 1:, :] |= regions[..., 1:, :] != regions[..., :-1, :]
    return borders.view(np.uint8)

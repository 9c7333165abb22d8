"""The public face of the CRF."""

import copy
from collections.abc import Iterable, Sequence, Sized
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._parallel import serial_blas
from .._progress import Progress, silent
from ..errors import InputError
from ..image import Array, Image, as_image
from ..labels import MAX_CLASS
from ..regions._slic import grid_steps
from ._channels import Channels
from ._experts.filters import FilterExpert, tile_needs
from ._fitting import fit_model, read_painting, with_channels
from ._inference import infer
from ._model import Model
from ._prepared import PreparedImage, WholeImage
from ._scale import zoom
from ._storage import read_model, write_model
from ._strokes import Strokes
from .result import Result
from .settings import PRESETS, Settings

AnyImage = Image | PreparedImage | ArrayLike
_UNFITTED_SIZE = 8
_REACH = 24  # superpixels; the background's two blurs, and an object beyond them
_AFTER_TRAINING = {
    "local_weight", "smooth_weight", "contrast_weight", "interest_weight", "edge_weighting", "refine_borders", "split",
    "smallest_width",
}  # fmt: skip


class Localizer:
    """Finds objects with a superpixel CRF that is trained on painted strokes or full masks.

    Parameters
    ----------
    preset
        ``"auto"``, or ``"cells"`` or ``"pet-ct"`` for the method as published.
    object_classes
        The painted classes that are objects. Each gets an exact cut of its own, and the first listed wins an overlap.
    **settings
        Fields of `Settings` that differ from the preset's.
    """

    def __init__(self, preset: str = "auto", object_classes: Sequence[int] = (2,), **settings: Any) -> None:
        if preset not in PRESETS:
            raise InputError(f"There is no preset {preset!r}; choose one of {', '.join(PRESETS)}.")
        self.preset = preset
        listed = list(object_classes) if isinstance(object_classes, Iterable) else []
        if not listed or not all(value in range(1, MAX_CLASS + 1) for value in listed):
            raise InputError(f"The object classes are {object_classes}; list class numbers from 1 to {MAX_CLASS}.")
        self.object_classes = tuple(dict.fromkeys(int(value) for value in listed))
        self.settings = PRESETS[preset].changed(**settings)
        self._model: Model | None = None

    @property
    def is_fitted(self) -> bool:
        return self._model is not None

    def with_settings(self, settings: Settings) -> "Localizer":
        """A copy with other settings. It stays fitted if only weights or clean-up differ."""
        other = copy.copy(self)
        other.settings = settings
        if settings.model_dump(exclude=_AFTER_TRAINING) != self.settings.model_dump(exclude=_AFTER_TRAINING):
            other._model = None
        return other

    def prepare(self, image: AnyImage) -> PreparedImage:
        """Keep the slow, label-free work on an image. `fit` and `predict` of any model take the result."""
        return image if isinstance(image, PreparedImage) else PreparedImage(as_image(image))

    def survey(self, sample: Image) -> WholeImage:
        """The statistics that the tiles of an image share, from the image itself or from a mosaic of parts of it.

        `PreparedImage(tile, survey, origin)` then is that tile for `predict`.
        """
        prepared = PreparedImage(sample)
        self.with_settings(self.settings.changed(contrast_weight=1)).predict(prepared)
        # Threads note the values in any order, and a slide resumes only under an equal survey.
        return WholeImage(dict(sorted(prepared.whole.values.items(), key=lambda item: str(item[0]))), fixed=True)

    def tile_grid(self, image: Image) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The (z, y, x) step that a tile's origin must be a multiple of, and its margin, for pixels like these."""
        model = self._fitted()
        strides = grid_steps(model.adapted(image).stride, image.voxel)
        steps, margins = np.array(strides), _REACH * np.array(strides)
        if any(isinstance(expert, FilterExpert) for expert in model.experts):
            cells, reaches = tile_needs(image, zoom(model.pixel, image))
            steps, margins = np.lcm(steps, cells), np.maximum(margins, reaches)
        return tuple(steps.tolist()), tuple((np.ceil(margins / steps).astype(int) * steps).tolist())

    def superpixels(self, image: AnyImage) -> Array:
        """The regions that the CRF labels, numbered from 0."""
        prepared, settings = self._as_trained(image), self.settings
        if self._model:
            level = self._model.adapted(prepared.image).level(prepared, settings)
        else:
            level = prepared.level(settings.superpixels, settings.superpixel_size or _UNFITTED_SIZE)
        return level.graph.labels.reshape(level.shape).copy()

    @serial_blas()
    def fit(
        self,
        images: Sequence[AnyImage],
        strokes: Sequence[ArrayLike],
        instances: Sequence[ArrayLike | None] | None = None,
        progress: Progress = silent,
    ) -> "Localizer":
        """Train on one array of strokes for each image: 0 unpainted, 1 background, 2 object, 3 and up further classes.

        `instances` may give the true object numbers of each image, which teach what makes one object.
        A failed or cancelled call leaves the model as it was.
        """
        if (
            not isinstance(images, Sequence)
            or not isinstance(strokes, Sized)
            or not images
            or len(images) != len(strokes)
        ):
            raise InputError("Training needs a list of images and a list of as many stroke arrays; pass both as lists.")
        painting, channels = read_painting(images, strokes, instances, self.object_classes, self.settings, progress)
        model = fit_model(painting, channels, self.settings, progress)
        progress(1.0, "Trained")
        self._model = model
        return self

    @serial_blas()
    def predict(
        self,
        image: AnyImage,
        strokes: ArrayLike | None = None,
        smooth: bool = True,
        contrast: bool = True,
        interest: bool = True,
        progress: Progress = silent,
    ) -> Result:
        """Find the objects. Painted pixels in `strokes` keep their class. Each switch turns one potential off or on."""
        model, prepared = self._fitted(), self._as_trained(image)
        model = model.adapted(prepared.image)
        binding = Strokes.check(np.zeros(prepared.shape, np.uint8) if strokes is None else strokes, prepared.shape)
        switches = {"smooth_weight": smooth, "contrast_weight": contrast, "interest_weight": interest}
        settings = self.settings.model_copy(update={name: 0.0 for name, on in switches.items() if not on})
        progress(0.0, "Reading the image")
        reading = model.read(prepared, settings)
        progress(0.6, "Cutting the graph")
        result = infer(model, reading, binding, settings, prepared.missing)
        progress(1.0, "Done")
        return replace(result, notices=result.notices + model.familiarity.notices(prepared))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as versioned JSON and arrays. It holds no strokes and no pixels."""
        write_model(path, self.preset, self.settings, self._fitted())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Localizer":
        preset, settings, model = read_model(path)
        localizer = cls(preset, [part.value for part in model.objects], **settings.model_dump())
        localizer._model = model
        return localizer

    def _as_trained(self, image: AnyImage) -> PreparedImage:
        """With the channels that the model reads."""
        prepared, model = self.prepare(image), self._model
        if model is None:
            return with_channels(prepared, Channels.of(prepared.image, self.settings.channels), prepared.image.ndim)
        return with_channels(prepared, model.channels, model.ndim)

    def _fitted(self) -> Model:
        if self._model is None:
            raise InputError("The model is not trained; call fit, or load a saved model, first.")
        return self._model

"""The public face of the CRF."""

import copy
from collections.abc import Iterable, Sequence, Sized
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._archive import read_with_version, write_archive
from .._parallel import serial_blas
from .._progress import Progress, part, silent
from ..errors import InputError
from ..image import Array, Image, as_image
from ..labels import MAX_CLASS
from ..objects.assay import Assay
from ..pretrained import DINO
from ..regions._slic import grid_steps
from ._channels import Channels, with_channels
from ._experts.pretrained import tokens_for
from ._experts.tokens import Tokens
from ._fitting import fit_model
from ._inference import infer
from ._model import Model
from ._outline.outlining import outline, rehearse
from ._outline.patch import OutlineInputs
from ._outline.prompt import Prompt
from ._potentials import WEIGHTS
from ._prepared import PreparedImage, Superpixels, WholeImage
from ._scale import pixel_size, zoom
from ._storage import MODEL_FORMAT, from_record, model_record
from ._strokes import Strokes
from ._training import read_painting
from .assayed import assayed
from .result import Result
from .settings import PRESETS, Settings

AnyImage = Image | PreparedImage | ArrayLike
_UNFITTED_SIZE = 8
_REACH = 24  # superpixels; the background's two blurs, and an object beyond them
_AFTER_TRAINING = {*WEIGHTS.values(), "edge_weighting", "refine_borders", "split", "smallest_width"}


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

    Attributes
    ----------
    preset : str
        The preset's name.
    object_classes : tuple of int
        The object classes, each once.
    settings : Settings
        The preset's settings with the changes. `with_settings` gives a model with others.
    assay : Assay
        The filters, kinds, links and ring that `predict` applies. `with_assay` gives a model with others.

    Raises
    ------
    InputError
        If the preset, a class or a setting is unknown or out of range.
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
        self.assay = Assay()
        self._model: Model | None = None

    @property
    def is_fitted(self) -> bool:
        """Whether the model has been trained or loaded."""
        return self._model is not None

    def with_settings(self, settings: Settings) -> "Localizer":
        """Copy the model with other settings.

        Parameters
        ----------
        settings
            All settings of the copy, such as ``model.settings.changed(smooth_weight=2)``.

        Returns
        -------
        model : Localizer
            It stays fitted if only the weights, `edge_weighting` or the clean-up differ.
        """
        other = copy.copy(self)
        other.settings = settings
        if settings.model_dump(exclude=_AFTER_TRAINING) != self.settings.model_dump(exclude=_AFTER_TRAINING):
            other._model = None
        return other

    def with_assay(self, assay: Assay | None) -> "Localizer":
        """Copy the model with other filters, kinds, links and ring. They are saved with it.

        Parameters
        ----------
        assay
            The whole assay of the copy, or None for none.

        Returns
        -------
        model : Localizer
            As fitted as this one, or this one itself if nothing changes.
        """
        assay = assay or Assay()
        if assay == self.assay:
            return self
        other = copy.copy(self)
        other.assay = assay
        return other

    def prepare(self, image: AnyImage) -> PreparedImage:
        """Keep the slow, label-free work on an image. Each part is computed when first needed.

        Parameters
        ----------
        image
            An `Image`, a 2D array, or what `prepare` returned.

        Returns
        -------
        prepared : PreparedImage
            Stands for the image in `fit` and `predict` of any model.
        """
        return image if isinstance(image, PreparedImage) else PreparedImage(as_image(image))

    def embed(self, images: Sequence[AnyImage], progress: Progress = silent) -> None:
        """Compute pretrained features ahead, so that `fit` and `predict` need not wait for them.

        Parameters
        ----------
        images
            For a model that is not trained, the first must be the first that it will be trained on.
        progress
            Called with the share done, from 0 to 1, and the name of the step. It cancels by raising `Cancelled`.

        Raises
        ------
        InputError
            If the extra or its weights are missing.
        """
        self._check_weights()
        needed = self._tokens(images)
        for index, tokens in enumerate(needed):
            tokens.values(part(progress, index / len(needed), (index + 1) / len(needed)))

    def is_embedded(self, images: Sequence[AnyImage]) -> bool:
        """Say whether `embed` has nothing left to do.

        Parameters
        ----------
        images
            As for `embed`.

        Returns
        -------
        embedded : bool
            Always true without the setting `pretrained`.
        """
        if self.settings.pretrained and not DINO.is_present:
            return False
        return all(tokens.is_ready for tokens in self._tokens(images))

    def survey(self, sample: Image) -> WholeImage:
        """Measure the statistics that the tiles of an image share.

        Parameters
        ----------
        sample
            The image itself, or a mosaic of parts of it.

        Returns
        -------
        survey : WholeImage
            ``PreparedImage(tile, survey, origin)`` is a tile for `predict`.

        Raises
        ------
        InputError
            If the model is not trained, or was trained on another kind of image.
        """
        prepared = PreparedImage(sample)
        weighted = self.with_settings(self.settings.changed(**dict.fromkeys(WEIGHTS.values(), 1)))
        weighted.with_assay(None).predict(prepared)
        # Threads note the values in any order, and a slide resumes only under an equal survey.
        return WholeImage(dict(sorted(prepared.whole.values.items(), key=lambda item: str(item[0]))), fixed=True)

    def tile_grid(self, image: Image) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Say where tiles may start and how far they must overlap, to agree with the whole image.

        Parameters
        ----------
        image
            Any part of the image. Only its spacing and its number of axes count.

        Returns
        -------
        steps : tuple of int
            A tile's (z, y, x) origin must be a multiple of these, in pixels.
        margins : tuple of int
            The (z, y, x) margin on each side of a tile, in pixels. It is a multiple of `steps`.

        Raises
        ------
        InputError
            If the model is not trained.
        """
        model = self._fitted()
        strides = grid_steps(model.adapted(image).stride, image.voxel)
        steps = np.array(strides)
        margins = _REACH * np.array(strides)
        for expert in model.experts:
            cells, reaches = expert.tile_needs(image, zoom(model.pixel, image))
            steps = np.lcm(steps, cells)
            margins = np.maximum(margins, reaches)
        return tuple(steps.tolist()), tuple((np.ceil(margins / steps).astype(int) * steps).tolist())

    def superpixels(self, image: AnyImage) -> Array:
        """Find the regions that the CRF labels.

        A model that is not trained uses `Settings.superpixel_size`, or 8 pixels if that is 0.

        Parameters
        ----------
        image
            An `Image`, a 2D array, or what `prepare` returned.

        Returns
        -------
        regions : ndarray of int32
            Region numbers from 0, in the image's spatial shape.
        """
        superpixels = self._superpixels(self._as_trained(image))
        return superpixels.graph.labels.reshape(superpixels.shape).copy()

    @serial_blas()
    def fit(
        self,
        images: Sequence[AnyImage],
        strokes: Sequence[ArrayLike],
        instances: Sequence[ArrayLike | None] | None = None,
        progress: Progress = silent,
    ) -> "Localizer":
        """Train on painted images. A failed or cancelled call leaves the model as it was.

        Parameters
        ----------
        images
            Each is an `Image`, a 2D array, or what `prepare` returned. They need the same channels and number of axes.
        strokes
            For each image, whole numbers in its spatial shape: 0 unpainted, 1 background, 2 object, 3 and up further
            classes. A full mask is the same with nothing unpainted.
        instances
            For each image, None or the true object numbers in its spatial shape. They teach what makes one object.
            Beside strokes, a numbered object that is painted whole also shows its border, as in a full mask.
        progress
            Called with the share done, from 0 to 1, and the name of the step. It cancels by raising `Cancelled`.

        Returns
        -------
        model : Localizer
            This model.

        Raises
        ------
        InputError
            If the arrays do not match, or the background or an object class is not painted.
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
        """Find the objects in an image.

        Parameters
        ----------
        image
            An `Image`, a 2D array, or what `prepare` returned.
        strokes
            Class numbers in the image's spatial shape, with 0 unpainted. Painted pixels keep their class.
        smooth
            Whether to use the smooth potential (Eq. 3).
        contrast
            Whether to use the contrast potential (Eqs. 4 to 7).
        interest
            Whether to use the interest-region potential (Eqs. 8 to 10).
        progress
            Called with the share done, from 0 to 1, and the name of the step. It cancels by raising `Cancelled`.

        Returns
        -------
        result : Result
            The objects that pass the `assay`'s filters, with their classes, probability and explanation.

        Raises
        ------
        InputError
            If the model is not trained, was trained on another kind of image, or the strokes or the `assay` do not
            fit the image.
        """
        model = self._fitted()
        self._check_weights()
        given = self.prepare(image)
        prepared = self._as_trained(given)
        model = model.adapted(prepared.image)
        binding = Strokes.check(np.zeros(prepared.shape, np.uint8) if strokes is None else strokes, prepared.shape)
        switches = {"smooth_weight": smooth, "contrast_weight": contrast, "interest_weight": interest}
        settings = self.settings.model_copy(update={name: 0.0 for name, on in switches.items() if not on})
        progress(0.0, "Reading the image")
        evidence = model.evidence(prepared, settings)
        progress(0.6, "Cutting the graph")
        result = infer(model, evidence, binding, settings, prepared.missing)
        result = replace(result, notices=given.image.notices + result.notices + model.familiarity.notices(prepared))
        result = assayed(result, given.image, self.assay)
        progress(1.0, "Done")
        return result

    @serial_blas()
    def outline(
        self, image: AnyImage, inside: ArrayLike = (), outside: ArrayLike = (), box: ArrayLike | None = None
    ) -> Array:
        """Outline one object from clicks or a box. The model need not be trained, but is more often right if it is.

        With `Settings.pretrained`, SAM 2.1 adds its proposals to the model's own.

        Parameters
        ----------
        image
            An `Image`, a 2D array, or what `prepare` returned, which makes every call after the first quick.
        inside
            Pixels of the object, each as (y, x) or (z, y, x). The first is best near its middle.
        outside
            Pixels that are not part of it.
        box
            Two opposite corner pixels of a close box around it. It grows to hold the `inside` points. In a volume, a
            box within one slice bounds the object only there.

        Returns
        -------
        mask : ndarray of bool
            In the image's spatial shape. It holds every `inside` point and no `outside` point.

        Raises
        ------
        InputError
            If there is neither an inside point nor a box, they do not fit the image, the model was trained on another
            kind of image, or the pretrained weights are missing.
        """
        prepared = self.prepare(image)
        prompt = Prompt.checked(inside, outside, box, prepared.shape)
        return outline(self._outline_inputs(prepared), prompt, self.settings.pretrained).reshape(prepared.shape)

    @serial_blas()
    def prepare_outlines(self, image: AnyImage) -> PreparedImage:
        """Do now what the first `outline` of an image would wait for.

        SAM sees a volume by slices, and a side over 1,536 pixels in windows. Each of those waits for its first click.

        Parameters
        ----------
        image
            An `Image`, a 2D array, or what `prepare` returned.

        Returns
        -------
        prepared : PreparedImage
            Stands for the image in `outline`.

        Raises
        ------
        InputError
            If the model was trained on another kind of image, or the pretrained weights are missing.
        """
        prepared = self.prepare(image)
        rehearse(self._outline_inputs(prepared), self.settings.pretrained)
        return prepared

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as versioned JSON and arrays. It holds no strokes and no pixels.

        Parameters
        ----------
        path
            The file, by custom ending in ``.spcrf``. An existing one is replaced.

        Raises
        ------
        InputError
            If the model is not trained, or the file cannot be written.
        """
        write_archive(path, "model", MODEL_FORMAT, self._to_record())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Localizer":
        """Read a model that this or an earlier release saved. That runs no code from the file.

        Parameters
        ----------
        path
            The file that `save` wrote.

        Returns
        -------
        model : Localizer
            The trained model, with its preset, settings and assay.

        Raises
        ------
        InputError
            If the file is missing, damaged, no model, or from a newer release.
        """
        return cls._from_record(*read_with_version(path, "model", MODEL_FORMAT), path)

    def _to_record(self) -> dict[str, Any]:
        """For a model file, and for a project that keeps a model."""
        return model_record(self.preset, self.settings, self._fitted(), self.assay)

    @classmethod
    def _from_record(cls, content: dict[str, Any], version: int, path: str | PathLike[str]) -> "Localizer":
        preset, settings, model = from_record(content, version, path)
        localizer = cls(preset, [own.value for own in model.objects], **settings.model_dump())
        localizer._model = model
        localizer.assay = Assay.from_record(content.get("assay", {}))
        return localizer

    def _as_trained(self, image: AnyImage) -> PreparedImage:
        """With the channels that the model reads."""
        prepared = self.prepare(image)
        model = self._model
        if model is None:
            return with_channels(prepared, Channels.of(prepared.image, self.settings.channels), prepared.image.ndim)
        return with_channels(prepared, model.channels, model.ndim)

    def _superpixels(self, prepared: PreparedImage) -> Superpixels:
        settings = self.settings
        if self._model:
            return self._model.adapted(prepared.image).superpixels(prepared, settings)
        return prepared.superpixels(settings.superpixels, settings.superpixel_size or _UNFITTED_SIZE)

    def _outline_inputs(self, image: PreparedImage) -> OutlineInputs:
        prepared = self._as_trained(image)
        if self._model:
            return OutlineInputs.by_model(self._model.adapted(prepared.image), prepared, self.settings)
        return OutlineInputs.untrained(prepared, self._superpixels(prepared))

    def _check_weights(self) -> None:
        """Also if training gave the pretrained expert no trust, so that a missing download shows at once."""
        if self.settings.pretrained:
            DINO.folder()

    def _tokens(self, images: Sequence[AnyImage]) -> list[Tokens]:
        if not self.settings.pretrained or not images:
            return []
        prepared = [self._as_trained(image) for image in images]
        model = self._model
        if model is None and all(image.as_grey().image.n_channels == 1 for image in prepared):
            prepared = [image.as_grey() for image in prepared]
        pixel = model.pixel if model else pixel_size(prepared[0].image)
        return tokens_for(model.experts if model else (), prepared, [zoom(pixel, image.image) for image in prepared])

    def _fitted(self) -> Model:
        if self._model is None:
            raise InputError("The model is not trained; call fit, or load a saved model, first.")
        return self._model

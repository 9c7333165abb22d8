"""The paper's Tables 1 and 2 for a user's own images: the accuracy of L+S, L+S+C, L+S+R and the full CRF."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ._progress import Progress, part, silent
from .crf.localizer import Localizer
from .crf.result import VARIANTS
from .crf.settings import Settings
from .errors import InputError
from .image import Image
from .labels import Annotation
from .objects._scores import Counts, count_lesions, count_objects, count_pixels

Example = tuple[Image, Annotation]
_LETTERS = {"local": "L", "smooth": "S", "contrast": "C", "interest": "R"}


def _no_counts() -> dict[str, Counts]:
    return dict.fromkeys(VARIANTS, Counts())


@dataclass(frozen=True)
class Evaluation:
    """Counts of hits, misses and false alarms for each variant, summed over the images.

    Attributes
    ----------
    protocol
        A sentence that says what was tested on what.
    pixels, objects
        The paper's Table 2, by variant. Each value has an ``accuracy`` from 0 to 1.
    lesions
        The paper's Table 1, by variant.
    notices
        How many tested images gave each of `Result.notices`.
    off
        The potentials whose weight is 0. A variant that `lacks` one only repeats a simpler variant's counts.
    """

    protocol: str
    pixels: dict[str, Counts] = field(default_factory=_no_counts)
    objects: dict[str, Counts] = field(default_factory=_no_counts)
    lesions: dict[str, Counts] = field(default_factory=_no_counts)
    notices: Counter[str] = field(default_factory=Counter)
    off: tuple[str, ...] = ()

    @property
    def caveat(self) -> str:
        """A sentence about the potentials that are off, if any is."""
        names = " and ".join(f"{name} ({_LETTERS[name]})" for name in self.off)
        return names and f"This model has {names} switched off, with a weight of 0."


def switched_off(settings: Settings) -> tuple[str, ...]:
    """The potentials that no switch of `Localizer.predict` can turn on."""
    return tuple(name for name in _LETTERS if not getattr(settings, f"{name}_weight"))


def lacks(variant: str, off: Sequence[str]) -> list[str]:
    """Those of the potentials that are `off` which the variant would add to L+S."""
    return [name for name in off if VARIANTS[variant].get(name)]


def train(model: Localizer, examples: Sequence[Example], progress: Progress = silent) -> Localizer:
    """Fit a model to annotated images.

    Parameters
    ----------
    model
        The model, which is fitted in place.
    examples
        Pairs of an `Image` and its `labels.Annotation`: strokes or full masks.
    progress
        Called with the share that is done and the name of the step. It cancels by raising `errors.Cancelled`.

    Returns
    -------
    Localizer
        The same model.
    """
    return model.fit(
        [image for image, _ in examples],
        [annotation.strokes for _, annotation in examples],
        [annotation.instances for _, annotation in examples],
        progress,
    )


def evaluate(model: Localizer, examples: Sequence[Example], progress: Progress = silent) -> Evaluation:
    """Score a fitted model against full masks, which it does not see.

    Parameters
    ----------
    model
        A fitted model.
    examples
        Pairs of an `Image` and its `labels.Annotation`, with no pixel unpainted.
    progress
        Called with the share that is done and the name of the step. It cancels by raising `errors.Cancelled`.

    Returns
    -------
    Evaluation
    """
    _check_complete(examples)
    evaluation = Evaluation(
        f"A trained model, tested on {len(examples)} image(s). Any that it was trained on will score too high.",
        off=switched_off(model.settings),
    )
    _add_scores(evaluation, model, examples, progress)
    return evaluation


def cross_validate(
    model: Localizer,
    examples: Sequence[Example],
    folds: int = 2,
    progress: Progress = silent,
    series: Sequence[int] | None = None,
) -> Evaluation:
    """Score each image with a copy of the model that was trained on the full masks of the other folds.

    Parameters
    ----------
    model
        Gives the settings, and is not changed.
    examples
        Pairs of an `Image` and its `labels.Annotation`, with no pixel unpainted.
    folds
        Image ``i`` is in fold ``i % folds``. With 2, half of the images train at a time, as in the paper.
    progress
        Called with the share that is done and the name of the step. It cancels by raising `errors.Cancelled`.
    series
        The time series of each image, numbered from 0, which then takes the place of ``i``: frames are too alike
        to test one another.

    Returns
    -------
    Evaluation
    """
    _check_complete(examples)
    if not 2 <= folds <= len(examples):
        raise InputError(
            f"{len(examples)} labelled image(s) cannot make {folds} folds; "
            "use at least 2 folds with an image for each, or evaluate a saved model."
        )
    protocol = f"{folds}-fold cross-validation on {len(examples)} images, "
    protocol += "each tested with a model that had not seen it."
    if series is not None and len(set(series)) < folds:
        protocol += " There are fewer series than folds, so this holds only for other frames of these series."
        series = None
    places = [number % folds for number in (range(len(examples)) if series is None else series)]
    evaluation = Evaluation(protocol, off=switched_off(model.settings))
    for fold in range(folds):
        share = part(progress, fold / folds, (fold + 1) / folds)
        others = [example for place, example in zip(places, examples, strict=True) if place != fold]
        tested = [example for place, example in zip(places, examples, strict=True) if place == fold]
        fitted = train(copy.copy(model), others, part(share, 0, 0.5))
        _add_scores(evaluation, fitted, tested, part(share, 0.5, 1))
    return evaluation


def _check_complete(examples: Sequence[Example]) -> None:
    if not examples or not all(annotation.strokes.all() for _, annotation in examples):
        raise InputError(
            "Accuracy needs every pixel labelled, but in strokes 0 is unpainted; give full masks, or if 0 is their "
            "background, name the object's value, as in --object-value 2."
        )


def _add_scores(evaluation: Evaluation, model: Localizer, examples: Sequence[Example], progress: Progress) -> None:
    for done, (image, annotation) in enumerate(examples):
        progress(done / len(examples), "Testing")
        prepared = model.prepare(image)
        truth = annotation.objects(model.object_classes)
        for name, switches in VARIANTS.items():
            result = model.predict(prepared, contrast=switches["contrast"], interest=switches["interest"])
            found = result.objects
            evaluation.pixels[name] += count_pixels(found, truth)
            evaluation.objects[name] += count_objects(found, truth)
            evaluation.lesions[name] += count_lesions(found, truth)
        evaluation.notices.update(result.notices)

"""L+S beside the full CRF on one image: the variants, their difference, and their scores against a ground truth."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._progress import Progress, part, silent
from ._truth import ObjectValues, Truth, read_truth
from .crf._prepared import PreparedImage
from .crf.localizer import AnyImage, Localizer
from .crf.result import VARIANTS, Result
from .errors import InputError
from .evaluation import Evaluation, switched_off
from .image import Array, Image
from .objects._scores import Counts, count_objects, count_pixels

PAIR = ("L+S", "full")
LOST = 1
GAINED = 2
AGREED = 3
DIFFERENCE_COLOURS = {LOST: "#ff2bd6", GAINED: "#ffee00", AGREED: "#ffffff55"}
DIFFERENCE_NAMES = {GAINED: "Gained by full", LOST: "Lost by full", AGREED: "Found by both"}
MISSED_BY_LS = 1
MISSED_BY_FULL = 2
MISSED_BY_BOTH = 3
FALSE_IN_LS = 4
FALSE_IN_FULL = 5
FALSE_IN_BOTH = 6
CORRECT = 7
# Blue against orange tells the kind of error and lightness tells whose it is. Colour blindness spares both.
ERROR_COLOURS = {
    MISSED_BY_LS: "#a8f0ff",
    MISSED_BY_FULL: "#2f9bff",
    MISSED_BY_BOTH: "#1f1fe0",
    FALSE_IN_LS: "#fff566",
    FALSE_IN_FULL: "#f57c00",
    FALSE_IN_BOTH: "#a31000",
    CORRECT: "#808080b0",
}
ERROR_NAMES = {
    MISSED_BY_BOTH: "Missed by both",
    FALSE_IN_BOTH: "False in both",
    MISSED_BY_FULL: "Missed by full only",
    FALSE_IN_FULL: "False in full only",
    MISSED_BY_LS: "Missed by L+S only",
    FALSE_IN_LS: "False in L+S only",
    CORRECT: "Correct in both",
}
# By `Comparison.difference`, outside the true objects and inside them.
_ERRORS = np.array(
    [[0, FALSE_IN_LS, FALSE_IN_FULL, FALSE_IN_BOTH], [MISSED_BY_BOTH, MISSED_BY_FULL, MISSED_BY_LS, CORRECT]], np.uint8
)


class Map(NamedTuple):
    """A picture of where the variants differ, with its legend.

    Attributes
    ----------
    title
        What it shows.
    picture
        uint8 of the image's spatial shape, with 0 where there is nothing to show.
    colours
        Each value's colour, as ``#rrggbb`` or ``#rrggbbaa``.
    names
        Each value's meaning.
    """

    title: str
    picture: Array
    colours: dict[int, str]
    names: dict[int, str]

    @property
    def legend(self) -> list[tuple[str, str]]:
        """Each colour with its meaning."""
        return [(self.colours[value], name) for value, name in self.names.items()]


@dataclass(frozen=True)
class Comparison:
    """The variants of one model on one image.

    Attributes
    ----------
    image
        The image.
    results
        Each variant's result by its name, with the strokes binding.
    truth
        The true objects, numbered from 1, or None.
    scores
        Against the truth, with the strokes not binding, or None.
    """

    image: Image
    results: dict[str, Result]
    truth: Array | None = None
    scores: Evaluation | None = None

    @cached_property
    def difference(self) -> Array:
        """`LOST` where only L+S finds an object, `GAINED` where only the full CRF does, `AGREED` where both do."""
        return self.results["L+S"].mask * np.uint8(LOST) + self.results["full"].mask * np.uint8(GAINED)

    @cached_property
    def errors(self) -> Array:
        """Who is wrong at each pixel, and how, in the `results`: a key of `ERROR_NAMES`, or 0 on agreed background.

        Raises
        ------
        InputError
            If there is no ground truth.
        """
        if self.truth is None:
            raise InputError("Errors need a ground truth; choose one.")
        return np.where(self.truth > 0, _ERRORS[1][self.difference], _ERRORS[0][self.difference])

    def map(self, errors: bool = False) -> Map:
        """The `difference` or the `errors`, with their colours and meanings.

        Parameters
        ----------
        errors
            Whether to judge both variants by the ground truth, and not by one another.

        Returns
        -------
        Map

        Raises
        ------
        InputError
            If errors are asked for and there is no ground truth.
        """
        if errors:
            return Map("errors against the truth", self.errors, ERROR_COLOURS, ERROR_NAMES)
        return Map("full against L+S", self.difference, DIFFERENCE_COLOURS, DIFFERENCE_NAMES)

    @cached_property
    def summary(self) -> str:
        """The size of the difference, in one sentence."""
        gained, lost, agreed = (np.count_nonzero(self.difference == value) for value in (GAINED, LOST, AGREED))
        return f"Against L+S, the full CRF gains {gained:,} pixels, loses {lost:,} and agrees on {agreed:,}."

    @property
    def verdict(self) -> str:
        """Which of the two is better, in plain words."""
        return verdict(self.scores) if self.scores else "Only a ground truth can tell which is better."

    def caption(self, variant: str) -> str:
        """The variant's name and its number of objects."""
        count = int(self.results[variant].objects.max())
        return f"{variant}: {count:,} object{'s' * (count != 1)}"


def compare(
    model: Localizer,
    image: AnyImage,
    strokes: ArrayLike | None = None,
    truth: ArrayLike | Truth | None = None,
    variants: Iterable[str] = VARIANTS,
    progress: Progress = silent,
    object_values: ObjectValues = "auto",
) -> Comparison:
    """Predict one image with L+S, the full CRF and the variants between them.

    Parameters
    ----------
    model
        A fitted model.
    image
        The image, prepared or not.
    strokes
        Binding strokes, of the image's spatial shape.
    truth
        A mask, a mask of classes, or numbered objects, of the same shape. With it, all four variants are scored.
    variants
        Names among "L+S", "L+S+C", "L+S+R" and "full". The first and the last always count.
    progress
        Called with the share that is done and the name of the step. It cancels by raising `errors.Cancelled`.
    object_values
        The truth's values that are objects, ``"numbered"``, or ``"auto"`` to tell from the strokes and the labels.
        The scores' protocol says how it was read.

    Returns
    -------
    Comparison
    """
    wanted = {*variants, *PAIR}
    if unknown := sorted(wanted - set(VARIANTS)):
        raise InputError(f"There is no variant {unknown[0]!r}; choose from {', '.join(VARIANTS)}.")
    prepared = model.prepare(image)
    if truth is not None and not isinstance(truth, Truth):
        truth = read_truth(truth, prepared.shape, strokes, model.object_classes, object_values)
    names = [name for name in VARIANTS if name in wanted]
    results = _predict(model, prepared, strokes, names, part(progress, 0, 1 if truth is None else 0.5))
    if truth is None:
        return Comparison(prepared.image, results)
    unpainted = np.ones(prepared.shape, bool) if strokes is None else np.asarray(strokes) == 0
    scores = _score(model, prepared, truth, unpainted, part(progress, 0.5, 1))
    return Comparison(prepared.image, results, truth.objects, scores)


def percent(counts: Counts) -> float:
    """Accuracy as it is printed. Verdicts compare these, so that they never contradict the table."""
    return round(100 * counts.accuracy, 1)


def verdict(scores: Evaluation) -> str:
    """Say whether the full CRF beats L+S, and name any variant that beats both."""
    measures = {"pixel": scores.pixels, "object": scores.objects}
    leads = {name: percent(counts["full"]) - percent(counts["L+S"]) for name, counts in measures.items()}
    headline = {
        (True, False): "The full CRF beats L+S here",
        (False, True): "The full CRF loses to L+S here",
        (True, True): "The full CRF wins on one measure and loses on the other",
        (False, False): "The full CRF and L+S tie here",
    }[max(leads.values()) > 0, min(leads.values()) < 0]
    details = " and ".join(
        f"{name} accuracy is " + (f"{abs(lead):.1f} points {'higher' if lead > 0 else 'lower'}" if lead else "the same")
        for name, lead in leads.items()
    )
    sentences = [f"{headline}: {details}."]
    for name, counts in measures.items():
        accuracy = {variant: percent(counts[variant]) for variant in (*PAIR, *VARIANTS)}  # a tie goes to the pair
        if (best := max(accuracy, key=accuracy.__getitem__)) not in PAIR:
            sentences.append(f"{best} has the best {name} accuracy.")
    return " ".join(filter(None, [*sentences, scores.caveat]))


def _predict(
    model: Localizer, image: PreparedImage, strokes: ArrayLike | None, names: list[str], progress: Progress
) -> dict[str, Result]:
    results = {}
    for done, name in enumerate(names):
        progress(done / len(names), f"Comparing {name}")
        switches = VARIANTS[name]
        results[name] = model.predict(image, strokes, contrast=switches["contrast"], interest=switches["interest"])
    return results


def _score(model: Localizer, image: PreparedImage, known: Truth, unpainted: Array, progress: Progress) -> Evaluation:
    truth = known.objects
    # A binding stroke gives away the answer for its whole superpixel, so leaving out its pixels would not be enough.
    if not unpainted.any() or (truth.any() and not truth[unpainted].any()):
        raise InputError("The strokes cover every true object, so nothing is left to score; choose another truth.")
    scores = Evaluation(
        f"{known.summary} Scored without binding strokes. Pixel accuracy leaves out painted pixels. "
        "A model trained on this image may do worse on others.",
        off=switched_off(model.settings),
    )
    for name, result in _predict(model, image, None, list(VARIANTS), progress).items():
        scores.pixels[name] = count_pixels(result.mask[unpainted], truth[unpainted])
        scores.objects[name] = count_objects(result.objects, truth)
    return scores

"""What an expert is: one kind of evidence that the local potential can learn from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

from ..._learning.svm import CalibratedSVM, Table
from ...image import Array, Box
from ...regions._filters import Cells
from .._painting import FOLDS
from .._prepared import Scene
from .._strokes import PaintedRegions
from .._training import Examples, Training

SUREST = 8.0  # log odds; beyond that a classifier is extrapolating


@dataclass(frozen=True)
class Opinion:
    """What one expert makes of one image. `odds` has a row for each region, and log odds for each painted class.

    An expert that sees finer than the regions gives each class's log odds as `detail`, and as `cores` the log odds of
    lying deep inside one object. One that compares regions with the image's own objects gives `compare`, which makes
    the contrast features g_p from the local potential's probabilities, a class's column and the active regions.
    """

    odds: Array
    detail: list[Cells] | None = None
    cores: Cells | None = None
    compare: Callable[[Array, int, Array], Table] | None = None
    handicap: Array | None = None
    """Log odds against each region and class, which also count against what is learned from `compare`."""
    look: "Look | None" = None


@dataclass(frozen=True)
class Look:
    """How regions look. `appearance` is the f_p that the smooth and interest-region potentials compare.

    `gain` says what a unit of each plane is worth, beside the step from background to object. `relief` is lower where
    objects may meet, and `cohesion` scales the smooth potential. In a crowded image, `gaps` finds the pixels
    of a box that lie between objects, however few.
    """

    appearance: Array
    gain: Array
    relief: Callable[[], Array]
    cohesion: float = 1.0
    gaps: Callable[[Box], Array] | None = None


@dataclass(frozen=True)
class Trial:
    """How an expert did in training: its `opinions` of the scenes, and its `held_out` log odds at the samples.

    `examples` are the regions that its contrast SVM learns from, without some classes. `prior` holds the log odds
    of trusting it where its held-out answers are no better than the others'.
    """

    opinions: list[Opinion]
    held_out: Array
    examples: Callable[[Array | None], Examples] | None = None
    prior: float = 0.0


class Expert(Protocol):
    """A frozen dataclass of numbers and arrays, with a `kind` that names it in a file."""

    @classmethod
    def fit(cls, training: Training) -> tuple[Self, Trial]: ...

    def check(self, n_channels: int, n_classes: int) -> None:
        """Raise a `ValueError` if it was loaded with arrays that do not fit these."""

    def opinion(self, scene: Scene) -> Opinion: ...


def held_out_odds(training: Training, by_fold: CalibratedSVM, tables: list[Table]) -> Array:
    """The (samples, k) log odds of an SVM from `Examples.fit_svm`."""
    odds = by_fold.log_odds(training.at_samples(tables))
    return training.samples.held_out(odds.reshape(len(odds), FOLDS, -1).swapaxes(0, 1)).clip(-SUREST, SUREST)


def without(painted: list[PaintedRegions], dropped: Array | None) -> list[PaintedRegions]:
    return [part.without(dropped) for part in painted]

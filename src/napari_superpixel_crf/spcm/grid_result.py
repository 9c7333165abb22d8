"""The scores of the paper's evaluation, and what may be said about them."""

from dataclasses import dataclass
from typing import Any, NamedTuple


class Point(NamedTuple):
    """A descriptor and its settings. LBP and GLCM have none."""

    method: str
    size: float | None = None
    regularization: float | None = None
    n_classes: int | None = None

    @property
    def settings(self) -> str:
        return "" if self.size is None else f"Sz {self.size:g}, Reg {self.regularization:g}, N {self.n_classes}"


class Score(NamedTuple):
    """The mean and standard deviation of the accuracy over the subsets, from 0 to 1."""

    accuracy: float
    deviation: float


@dataclass(frozen=True)
class GridResult:
    """What `evaluate_grid` measured.

    Attributes
    ----------
    scores
        The paper's score of each point of the grid, and of LBP and GLCM.
    held_out
        Each method's nested accuracy, with dictionaries and settings from the training folds alone.
    n_patients
        None if no patients were given.
    """

    scores: dict[Point, Score]
    held_out: dict[str, float]
    n_images: int
    n_patients: int | None
    majority: float
    subsets: int
    folds: int

    def best(self, method: str) -> Point:
        """The point where a method scored highest, whose score is therefore optimistic."""
        return max((point for point in self.scores if point.method == method), key=lambda p: self.scores[p].accuracy)

    def table(self) -> dict[str, Any]:
        """Columns with a row for each point, then a row for each method's held-out accuracy."""
        rows: list[tuple[Any, ...]] = [(*point, "subsets", *score) for point, score in self.scores.items()]
        rows += [(*Point(method), "held-out", accuracy, None) for method, accuracy in self.held_out.items()]
        names = (*Point._fields, "protocol", *Score._fields)
        return {name: list(column) for name, column in zip(names, zip(*rows, strict=True), strict=True)}

    @property
    def summary(self) -> str:
        lines = [f"5-NN on {self.n_images} images. Always naming the largest class gives {100 * self.majority:.1f} %."]
        for method, held_out in self.held_out.items():
            point = self.best(method)
            accuracy, deviation = self.scores[point]
            where = f" at its best grid point ({point.settings})" if point.settings else ""
            lines.append(
                f"{method}: {100 * held_out:.1f} % held out; "
                f"{100 * accuracy:.1f} ± {100 * deviation:.1f} % on subsets{where}."
            )
        unit = "image" if self.n_patients is None else "patient"
        lines += [
            f"Subsets (the paper's protocol): leave-one-{unit}-out in {self.subsets} random subsets of 80 %, with "
            "dictionaries fitted on all the images, without labels. The best grid point was picked by these same "
            "scores, so its score is optimistic. The subsets overlap, so ± is their spread, not a confidence interval.",
            f"Held out (the figure to report): {self.folds} folds, with dictionaries fitted and settings chosen on the "
            "training folds alone. Only the grey window comes from all the images.",
            "No patients were given: if several images come from one patient or slide, every score is optimistic."
            if self.n_patients is None
            else f"Each of the {self.n_patients} patients stays on one side of every split.",
        ]
        return "\n".join(lines)

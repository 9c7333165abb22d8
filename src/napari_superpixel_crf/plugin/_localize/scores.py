"""The model's score on paint that it did not learn from, its course, and the way back from a harmful step."""

from psygnal import Signal

from ...crf._held_out import HeldOut, held_out_of
from ...crf.localizer import Localizer
from .live import LiveLoop

_LOW_STEPS = 4
_LOW_OF_STROKES, _LOW_OF_IMAGES = 0.8, 0.6


class ScoreKeeper:
    """Adds a point to the project's `scores` for each newly trained model.

    Corrections make the test harder, so a score says nothing beside an earlier one. The earlier points therefore move
    together, until the last step is the difference between the two models on the same pixels.
    """

    changed = Signal()

    def __init__(self, loop: LiveLoop) -> None:
        self._loop = loop
        self._latest: Localizer | None = None
        self._earlier: Localizer | None = None
        self._shown: HeldOut | None = None
        self._course = loop.project.scores
        self._low_steps = 0
        loop.events.result.connect(self._note_result)

    @property
    def course(self) -> list[float]:
        return self._loop.project.scores

    @property
    def score(self) -> float | None:
        """That of the model on show."""
        return self._shown.score if self._shown else None

    @property
    def is_of_finished_images(self) -> bool:
        return self._shown is not None and self._shown.has_masks

    @property
    def stays_low(self) -> bool:
        """Whether several models in a row had a low score."""
        return self._low_steps >= _LOW_STEPS

    @property
    def is_fixed(self) -> bool:
        """Whether strokes leave the model as it is."""
        return self._loop.options.fixed is not None

    @property
    def earlier(self) -> Localizer | None:
        """The model to go back to, if the one on show came from a step that made it worse."""
        is_on_show = self._latest is not None and held_out_of(self._latest) is self._shown
        return self._earlier if is_on_show and self._course is self.course else None

    def go_back(self) -> None:
        """Apply the earlier model, until the user lets it learn again."""
        if (earlier := self.earlier) is not None:
            self._loop.choose(fixed=earlier)

    def _note_result(self) -> None:
        outcome = self._loop.outcome
        self._shown = held_out_of(outcome.model) if outcome else None
        if self._course is not self.course:  # another project
            self._course = self.course
            self._latest = self._earlier = None
            self._low_steps = 0
        is_step = outcome is not None and outcome.options.fixed is None and not outcome.is_interim
        if outcome and is_step and self._shown and self._shown.score is not None:
            self._follow(outcome.model, self._shown, self._shown.score)
        self.changed.emit()

    def _follow(self, model: Localizer, held_out: HeldOut, score: float) -> None:
        previous = held_out_of(self._latest) if self._latest else None
        course = self.course
        # Reopening a project, or coming back from another kind of image, trains the same model again.
        is_same = previous is held_out or (course[-1:] == [score] and (not previous or held_out.is_like(previous)))
        if not is_same:
            change = held_out.change_from(previous) if previous else None
            before = score - (change.after - change.before if change else 0)
            course[:] = [*(min(max(point - course[-1] + before, 0.0), 1.0) for point in course), score]
            self._earlier = self._latest if change and change.is_harmful else None
            is_low = score < (_LOW_OF_IMAGES if held_out.has_masks else _LOW_OF_STROKES)
            self._low_steps = self._low_steps + 1 if is_low else 0
        self._latest = model

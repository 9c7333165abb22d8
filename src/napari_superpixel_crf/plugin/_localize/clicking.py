"""The Click tool: an outline that is pending while clicks mend it, and that is then locked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...image import Array
from ...labels import object_values
from .._jobs import command
from .._painting.open_entry import OpenEntry
from .analysis import Outcome
from .live import LiveLoop
from .proofreading import Proofreading, proofreader_for

_AHEAD = "outlines ahead"
_LEAST_BOX = 3  # pixels; a shorter drag is a click

Pixel = tuple[int, ...]


class _Prompt(NamedTuple):
    inside: tuple[Pixel, ...] = ()
    outside: tuple[Pixel, ...] = ()
    box: tuple[Pixel, Pixel] | None = None


@dataclass(eq=False)
class _Draft:
    """One object's clicks so far, with a prompt for each. It is also the lane of its jobs."""

    entry: OpenEntry
    time: int
    outcome: Outcome
    prompts: list[_Prompt] = field(default_factory=list)
    where: Array | None = None
    """The flat indices of the last outline that came."""


class Clicking:
    """Only `discard` and `undo` drop an outline. Whatever else would lose it locks it."""

    def __init__(self, loop: LiveLoop, proofreading: Proofreading) -> None:
        self._loop = loop
        self.jobs = loop.jobs
        self._proofreading = proofreading
        self._draft: _Draft | None = None
        self._accepted: list[_Draft] = []  # before their outlines came
        proofreading.clicked.connect(self.click)
        proofreading.moving_on.connect(self.accept)
        proofreading.tool_taken.connect(self._prepare)
        loop.events.result.connect(self._result_changed)
        loop.events.strokes.connect(self.accept)
        loop.workspace.closing.connect(self._leave, priority=1)  # before the last autosave

    @property
    def is_pending(self) -> bool:
        return self._draft is not None

    @command
    def click(self, path: Sequence[Sequence[float] | Array], takes_away: bool = False) -> None:
        """A click at the first of these pixels, or a box from there to the last."""
        entry = self._loop.paintable()
        if (outcome := self._loop.outcome) is None:
            raise InputError("The image is still being read; try again in a moment.")
        shape = outcome.image.shape
        first, last = (tuple(np.rint(path[end]).astype(int).tolist()) for end in (0, -1))
        draft = self._draft or _Draft(entry, entry.time, outcome)
        prompt = draft.prompts[-1] if draft.prompts else _Prompt()
        if np.abs(np.subtract(first, last))[-2:].min() >= _LEAST_BOX:
            if (np.maximum(first, last) < 0).any() or (np.minimum(first, last) >= shape).any():
                raise InputError("The box lies beside the image; drag it around an object.")
            prompt = _Prompt(box=(first, last))
        else:
            if not all(0 <= at < length for at, length in zip(first, shape, strict=True)):
                raise InputError("The click lies beside the image; click an object.")
            takes_away |= draft.where is not None and np.ravel_multi_index(first, shape) in draft.where
            inside, outside = (tuple(point for point in points if point != first) for points in prompt[:2])
            prompt = _Prompt(inside + (first,) * (not takes_away), outside + (first,) * takes_away, prompt.box)
            if not prompt.inside and prompt.box is None:
                raise InputError("That would leave nothing to outline; click an object, or press Esc to start again.")
        draft.prompts.append(prompt)
        self._draft = draft
        self._compute(draft)

    @command
    def accept(self) -> None:
        """Lock the pending outline, if there is one. If the last click is still being answered, that comes first."""
        if (draft := self._draft) is None:
            return
        if self.jobs.is_pending(draft):
            self._accepted.append(draft)
        else:
            self._lock(draft)
        self._put_down()

    @command
    def discard(self) -> None:
        if self._draft is not None:
            self.jobs.drop(self._draft)
            self._put_down()
            self.jobs.say("Discarded the outline.")

    @command
    def undo(self) -> None:
        """Take back the last click, or with no pending outline the last stroke or correction."""
        if self._draft is None:
            self._proofreading.undo()
        elif len(self._draft.prompts) == 1:
            self.discard()
        else:
            self._draft.prompts.pop()
            self._compute(self._draft)

    def _compute(self, draft: _Draft) -> None:
        outcome = draft.outcome
        prompt = draft.prompts[-1]
        self.jobs.run(
            draft,
            lambda _: np.flatnonzero(outcome.model.outline(outcome.prepared, *prompt)),
            partial(self._receive, draft),
            "Outlining",
        )
        self._show()

    def _receive(self, draft: _Draft, where: Array) -> None:
        draft.where = where
        if draft is self._draft:
            self._show()
            self.jobs.say("Press Y to lock the outline, or click to mend it.")
        else:
            self._accepted.remove(draft)
            self._lock(draft)

    def _lock(self, draft: _Draft) -> None:
        if draft.where is not None and draft.where.size:
            self._proofreading.add(np.unravel_index(draft.where, draft.outcome.image.shape))
            self.jobs.say("Locked the outline.")

    def _put_down(self) -> None:
        self._draft = None
        self._show()

    def _show(self) -> None:
        draft = self._draft
        prompt = draft.prompts[-1] if draft else _Prompt()
        self._proofreading.show_pending(draft.where if draft else None, prompt.inside, prompt.outside)

    def _prepare(self) -> None:
        """While the user looks for an object."""
        outcome = self._loop.outcome
        if outcome is not None and self._proofreading.tool == "click":
            self.jobs.run(_AHEAD, lambda _: outcome.model.prepare_outlines(outcome.prepared), lambda _: None)

    def _result_changed(self) -> None:
        if (outcome := self._loop.outcome) is None:
            self._leave()
            return
        if self._draft is not None:
            self._draft.outcome = outcome
        self._prepare()

    @command
    def _leave(self) -> None:
        """The frame is going, or has gone, so its outlines are locked as they were last shown."""
        drafts = [*self._accepted, *filter(None, [self._draft])]
        self._accepted = []
        self._draft = None
        self.jobs.drop(_AHEAD, *drafts)
        values = object_values(self._loop.options.classes)
        for draft in drafts:
            if draft.where is None or not draft.where.size:
                continue
            entry = draft.entry
            on_show, entry.time = entry.time, draft.time
            try:
                reader = proofreader_for(draft.outcome, entry, values)
                reader.draw(np.unravel_index(draft.where, reader.objects.shape))
                entry.lock(reader.locks, values)
            finally:
                entry.time = on_show
            self._loop.events.edits.emit()

"""The Click tool: an outline that is pending while clicks mend it, and that is then locked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...image import Array, Image
from ...labels import object_values
from ...lesions.table import lesion_table
from ...objects._suv import has_suv
from ...objects.thresholds import USUAL_THRESHOLDS, Threshold, threshold_outline
from .._jobs import command
from .._painting.open_entry import OpenEntry
from .analysis import Outcome
from .live import LiveLoop
from .proofreading import Proofreading, proofreader_for

_AHEAD = "outlines ahead"
_THRESHOLD_LIBRARIES = ("scipy.signal", "skimage.morphology")
_LEAST_BOX = 3  # pixels; a shorter drag is a click

Pixel = tuple[int, ...]


class _Prompt(NamedTuple):
    inside: tuple[Pixel, ...] = ()
    outside: tuple[Pixel, ...] = ()
    box: tuple[Pixel, Pixel] | None = None


class _Answer(NamedTuple):
    """The flat indices of an outline, or None, and what to say about it."""

    where: Array | None
    remark: str = ""
    hottest: int | None = None


@dataclass(eq=False)
class _Draft:
    """One object's clicks so far, with a prompt for each. It is also the lane of its jobs."""

    entry: OpenEntry
    time: int
    outcome: Outcome
    prompts: list[_Prompt] = field(default_factory=list)
    where: Array | None = None
    """The flat indices of the last outline that came."""
    hottest: int | None = None
    """That of a lesion's hottest pixel. An object there is the same lesion, and no shell of it may stay."""


class Clicking:
    """Only `discard` and `undo` drop an outline. Whatever else would lose it locks it."""

    def __init__(self, loop: LiveLoop, proofreading: Proofreading) -> None:
        self._loop = loop
        self.jobs = loop.jobs
        self._proofreading = proofreading
        self._draft: _Draft | None = None
        self._threshold: Threshold | None = USUAL_THRESHOLDS[0]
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

    @property
    def thresholds(self) -> tuple[Threshold, ...]:
        """Those on offer, which takes an image in SUV."""
        return USUAL_THRESHOLDS if self._loop.outcome and has_suv(self._loop.outcome.image) else ()

    @property
    def threshold(self) -> Threshold | None:
        """What outlines a lesion, or None if the model does."""
        return self._threshold if self.thresholds else None

    @command
    def set_threshold(self, threshold: Threshold | None) -> None:
        """Outline by this from now on, the pending outline included."""
        self._threshold = threshold
        if self._draft is not None:
            self._compute(self._draft)
        if self._proofreading.tool != "click":
            self._proofreading.take_tool("click")

    @command
    def click(self, path: Sequence[Sequence[float] | Array], takes_away: bool = False) -> None:
        """A click at the first of these pixels, or a box from there to the last."""
        entry = self._loop.paintable()
        if (outcome := self._loop.outcome) is None:
            raise InputError("The image is still being read; try again in a moment.")
        shape = outcome.image.shape
        first, last = (tuple(np.rint(path[end]).astype(int).tolist()) for end in (0, -1))
        draft = self._draft or _Draft(entry, entry.time, outcome)
        prompt = draft.prompts[-1] if draft.prompts and not self.threshold else _Prompt()
        if np.abs(np.subtract(first, last))[-2:].min() >= _LEAST_BOX:
            if (np.maximum(first, last) < 0).any() or (np.minimum(first, last) >= shape).any():
                raise InputError("The box lies beside the image; drag it around an object.")
            prompt = _Prompt(box=(first, last))
        else:
            if not all(0 <= at < length for at, length in zip(first, shape, strict=True)):
                raise InputError("The click lies beside the image; click an object.")
            is_within = draft.where is not None and np.ravel_multi_index(first, shape) in draft.where
            if self.threshold is None:
                takes_away |= is_within
            elif takes_away:
                raise InputError("A threshold has no parts to take away; drag a box around what is to stay.")
            elif not is_within:  # another lesion
                self.accept()
                draft = _Draft(entry, entry.time, outcome)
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
        outline = partial(_outline, draft.outcome, draft.prompts[-1], self.threshold)
        self.jobs.run(draft, lambda _: outline(), partial(self._receive, draft), "Outlining")
        self._show()

    def _receive(self, draft: _Draft, answer: _Answer) -> None:
        draft.where = answer.where
        draft.hottest = answer.hottest
        self.jobs.say(answer.remark, failed=answer.where is None)
        if draft is self._draft:
            self._show()
        else:
            self._accepted.remove(draft)
            self._lock(draft)

    def _lock(self, draft: _Draft) -> None:
        if draft.where is not None and draft.where.size:
            self._proofreading.add(np.unravel_index(draft.where, draft.outcome.image.shape), draft.hottest)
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
        if outcome is None or self._proofreading.tool != "click":
            return
        if self.threshold is None:
            self.jobs.run(_AHEAD, lambda _: outcome.model.prepare_outlines(outcome.prepared), lambda _: None)
        else:
            self.jobs.run(_AHEAD, lambda _: list(map(import_module, _THRESHOLD_LIBRARIES)), lambda _: None)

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
                reader.draw(np.unravel_index(draft.where, reader.objects.shape), over=draft.hottest)
                entry.lock(reader.locks, values)
            finally:
                entry.time = on_show
            self._loop.events.edits.emit()


def _outline(outcome: Outcome, prompt: _Prompt, threshold: Threshold | None) -> _Answer:
    if threshold is None:
        mask = outcome.model.outline(outcome.prepared, *prompt)
        return _Answer(np.flatnonzero(mask), "Press Y to lock the outline, or click to mend it.")
    try:
        mask = _above(outcome.image, prompt, threshold)
    except InputError as error:  # the outline by an earlier threshold must not pass for this one's
        return _Answer(None, str(error))
    lesion = lesion_table(mask.view(np.uint8), outcome.image)
    sizes = [f"{volume:.4g} mL" for volume in lesion["volume_ml"] if np.isfinite(volume)]
    sizes += [f"SUVmax {highest:.4g}" for highest in lesion["suv_max"]]
    where = np.flatnonzero(mask)
    hottest = int(where[np.nan_to_num(outcome.image.data[..., outcome.image.pet_channel][mask]).argmax()])
    return _Answer(where, f"At {threshold}: {', '.join(sizes)}. Press Y to lock it.", hottest)


def _above(image: Image, prompt: _Prompt, threshold: Threshold) -> Array:
    """The lesion at the first click, or that at a box's hottest pixel, cut off at the box's sides in every slice."""
    if prompt.box is None:
        return threshold_outline(image, prompt.inside[0], threshold)
    corner = np.maximum(np.minimum(*prompt.box), 0)
    box = tuple(map(slice, corner, np.maximum(*prompt.box) + 1))
    uptake = np.nan_to_num(image.data[box][..., image.pet_channel], nan=-np.inf)
    whole = threshold_outline(image, (corner + np.unravel_index(uptake.argmax(), uptake.shape)).tolist(), threshold)
    mask = np.zeros_like(whole)
    mask[..., box[-2], box[-1]] = whole[..., box[-2], box[-1]]
    if not mask.any():
        raise InputError(f"Nothing in the box reaches {threshold}; drag it around the lesion.")
    return mask

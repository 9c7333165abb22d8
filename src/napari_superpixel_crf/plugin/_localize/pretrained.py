"""The box "Pretrained": getting the weights, computing the features in the background, and suggesting them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..._progress import Progress
from ...errors import InputError
from ...pretrained import DINO, INSTALL_COMMAND, Weights, is_installed
from ...pretrained._weights import OFFER, check_installed, copy_all, download_all, missing_weights
from .._jobs import command
from .analysis import Embedding, Request
from .live import LiveLoop
from .scores import ScoreKeeper

_CHECK, _FETCH, _EMBED = "weights check", "weights", "features"  # lanes
_NO_WEIGHTS = f"The weights {DINO} are not on this computer; press Update to get them."


class Pretrained:
    """Nothing here runs on the window's thread that would import torch or the hub's client, or use the network."""

    def __init__(self, loop: LiveLoop, scores: ScoreKeeper) -> None:
        self._loop = loop
        self._scores = scores
        self.jobs = loop.jobs
        self.question = ""
        """Unless empty, it waits for `download`, `take_from` or `decline`."""
        self.problem = ""
        """Why no features are coming, if none are."""
        self._missing: list[Weights] | None = None  # None until they have been looked for
        self._running: Embedding | None = None
        self._failed: Embedding | None = None
        self._has_suggested = False
        loop.events.options.connect(self._follow)
        loop.events.requested.connect(self._follow)
        loop.events.result.connect(self._result_changed)
        scores.changed.connect(self._suggest)
        self._follow()

    @property
    def is_on(self) -> bool:
        return self._loop.options.active_settings.pretrained

    @property
    def is_computing(self) -> bool:
        return self.jobs.is_pending(_EMBED)

    @property
    def is_suggested(self) -> bool:
        options = self._loop.options
        return self._scores.stays_low and options.preset == "auto" and options.fixed is None and not self.is_on

    @command
    def switch(self, on: bool) -> None:
        """Learn with the features, or without."""
        if on != self.is_on and self._loop.options.fixed is not None:
            raise InputError('That needs new training; tick "Learn from strokes" first.')
        if on:
            check_installed()
        self._has_suggested = True  # whoever has used the box knows of it
        self._loop.choose(settings=self._loop.options.settings.changed(pretrained=on))

    def download(self) -> None:
        """Fetch the missing weights from the hub."""
        self._fetch(download_all, "Downloading the weights")

    def take_from(self, folder: Path) -> None:
        """Copy the missing weights from a folder."""
        self._fetch(lambda missing, _: copy_all(missing, folder), "Copying the weights")

    @command
    def decline(self) -> None:
        """Do without the missing weights. A kept model that needs them gives no mask."""
        self.question = ""
        self.jobs.drop(_FETCH)
        if DINO in (self._missing or ()) and self._loop.options.fixed is None:
            self.switch(False)
            self.jobs.say("“Pretrained” is off, since its weights are missing.")
        elif self.problem:
            self.jobs.say(self.problem, failed=True)

    def cancel(self) -> None:
        """Stopping a download declines it."""
        if self.jobs.is_pending(_FETCH):
            self.decline()

    def retry(self) -> None:
        """After a problem, look for the weights again."""
        if self.problem and not self.question and not self.jobs.is_pending(_FETCH):
            self._reset()
            self._follow()

    def _reset(self) -> None:
        self.jobs.drop(_CHECK, _FETCH, _EMBED)
        self.question = self.problem = ""
        self._missing = self._running = self._failed = None

    def _follow(self) -> None:
        request = self._loop.requested
        if not self.is_on:
            self._reset()
            if request is not None:
                request.trainer.embedded = None  # it would keep its frames in memory
        elif not is_installed():
            self._fail(_failure_of(check_installed))
        elif self._missing is None:
            if not self.jobs.is_pending(_CHECK):
                self.jobs.run(_CHECK, lambda _: missing_weights(), self._checked, cancellable=False)
        elif DINO not in self._missing and request is not None and request.options == self._loop.options:
            self._embed(request)

    def _checked(self, missing: list[Weights], failure: str = "") -> None:
        self._missing = missing
        if missing:
            listed = "\n".join(f"• {weights}" for weights in missing)
            self.question = f"{failure}\n\n“Pretrained” needs these weights:\n\n{listed}\n\n{OFFER}".lstrip()
        self.problem = _NO_WEIGHTS if DINO in missing else ""
        if failure or self.problem:
            self.jobs.say(failure or self.problem, failed=True)
        self._follow()

    def _fetch(self, fetch: Callable[[list[Weights], Progress], object], step: str) -> None:
        def work(progress: Progress) -> tuple[list[Weights], str]:
            failure = _failure_of(lambda: fetch(missing_weights(), progress))
            return missing_weights(), failure

        def receive(answer: tuple[list[Weights], str]) -> None:
            self.jobs.say("The weights are on this computer now.")
            self._checked(*answer)

        self.question = self.problem = ""
        self.jobs.run(_FETCH, work, receive, step)

    def _embed(self, request: Request) -> None:
        wanted = request.embedding
        if wanted == self._failed:
            return
        self._failed = None
        self.problem = ""
        if wanted == request.trainer.embedded:
            return
        # A stroke can add an image to those that train. What is under way is then still needed.
        if not (self.is_computing and self._running and self._running.is_part_of(wanted)):
            self._running = wanted
            self.jobs.run(_EMBED, lambda step: _failure_of(partial(request.embed, step)), partial(self._done, request))

    def _done(self, request: Request, failure: str) -> None:
        self._running = None
        if failure:
            self._failed = request.embedding
            self._fail(failure)
        else:
            request.trainer.embedded = request.embedding
            self._result_changed()
        self._follow()

    def _fail(self, problem: str) -> None:
        self.problem = problem
        self.jobs.say(problem, failed=True)

    def _result_changed(self) -> None:
        outcome = self._loop.outcome
        request = self._loop.requested
        if outcome is None or request is None or not outcome.is_interim:
            return
        if self.problem:
            self.jobs.say(f"{outcome.summary} {self.problem}", failed=True)
        elif request.embedding == request.trainer.embedded:
            self._loop.redo()

    def _suggest(self) -> None:
        if self.is_suggested and not self._has_suggested:
            self._has_suggested = True
            cure = "tick “Pretrained”" if is_installed() else f"run {INSTALL_COMMAND}, and tick “Pretrained”"
            self.jobs.say(f"{self.jobs.message} The score stays low. Pretrained features may help: {cure}.")


def _failure_of(work: Callable[[], object]) -> str:
    """The message of its bad input, if there is any."""
    try:
        work()
    except InputError as error:
        return str(error)
    return ""

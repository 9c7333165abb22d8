"""The controller's ground: events, the message, background jobs and delayed calls."""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from napari.utils.events import EmitterGroup

from .._progress import Progress
from ..errors import InputError
from .runner import Answer, Runner

_EVENTS = ("changed", "result", "paused", "document", "documents", "strokes", "edits", "classes", "options", "closing")


class Scheduler:
    """The owner calls `tick` for as long as `busy` holds. Every event and answer comes on the owner's thread.

    `events.changed` fires whenever there is something new to show or to tick for. `paused` fires once the user rests
    after a new result, and `closing` before the controller lets go. The others name what has changed.
    """

    def __init__(self) -> None:
        self.events = EmitterGroup(self, **dict.fromkeys(_EVENTS))
        for emitter in self.events.emitters.values():
            emitter.ignore_callback_errors = False
        self.message, self.failed = "", False
        self.runner = Runner()
        self._delayed: dict[Hashable, tuple[float, Callable[[], object]]] = {}

    @property
    def busy(self) -> bool:
        return self.runner.busy or bool(self._delayed)

    def tick(self) -> None:
        """Act on what has happened since the last call, without waiting for anything."""
        due = [key for key, (moment, _) in self._delayed.items() if moment <= time.monotonic()]
        # One step for each tick, so that the window can take input between them.
        if self.runner.has_answer:
            with self.reporting():
                self.runner.deliver()
        elif due:
            with self.reporting():
                self._delayed.pop(due[0])[1]()

    def run(
        self,
        lane: Hashable,
        work: Callable[[Progress], Answer],
        receive: Callable[[Answer], None],
        cancellable: bool = True,
    ) -> None:
        """Do `work` in the background, in place of the lane's earlier job. Bad input becomes the message."""
        self.runner.submit(lane, work, receive, cancellable)
        self.events.changed()

    def later(self, key: Hashable, seconds: float, call: Callable[[], object]) -> None:
        """Make a call after a delay, in place of the one that waits under this key."""
        self._delayed[key] = time.monotonic() + seconds, call
        self.events.changed()

    def forget(self, *keys: Hashable) -> None:
        """Drop the jobs in these lanes, and the calls that wait under these keys."""
        self.runner.drop(*keys)
        for key in keys:
            self._delayed.pop(key, None)

    def say(self, message: str, failed: bool = False) -> None:
        self.message, self.failed = message, failed
        self.events.changed()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn bad input into the message. Any other error is a fault, and goes on to napari."""
        try:
            yield
        except InputError as error:
            self.say(str(error), failed=True)
        except MemoryError:
            self.say("There is not enough memory for this image; crop it, or close other programs.", failed=True)
        finally:
            self.events.changed()

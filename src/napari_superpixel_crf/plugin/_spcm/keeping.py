"""Copies of the classifier and the dictionary in the user's private data folder, which the next start brings back."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from ..._progress import Progress
from ...errors import InputError
from .._workspace import Workspace, autosave_folder

KEEP_NEWEST = 10
_CLEARED = ".cleared"

Model = TypeVar("Model")


class Keeper(Generic[Model]):
    """One kind of model. Each gets a file of its own, so one window does not overwrite the work of another."""

    def __init__(
        self,
        workspace: Workspace,
        kind: str,
        suffix: str,
        save: Callable[[Model, Path], object],
        load: Callable[[Path], Model],
        is_on: bool,
    ) -> None:
        self._jobs = workspace.jobs
        self._settled: set[str] = workspace.kept(Keeper, set)
        """The kinds of which this viewer has had a model, so that a reopened dock takes none from another window."""
        self._folder = autosave_folder() / "spcm"
        self._kind = kind
        self._suffix = suffix
        self._save = save
        self._load = load
        self._is_on = is_on

    def keep(self, model: Model | None) -> None:
        """This is the model to bring back. With None, none is."""
        self._settled.add(self._kind)
        path = self._folder / f"{self._kind}-{time.time_ns()}{_CLEARED if model is None else self._suffix}"

        def write(_: Progress) -> None:
            try:
                self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
                self._folder.mkdir(0o700, exist_ok=True)
                path.touch() if model is None else self._save(model, path)
            except (OSError, InputError) as error:
                reason = getattr(error.__cause__ or error, "strerror", None) or error
                raise InputError(f"Autosave failed ({reason}); free some space, or save the {self._kind}.") from error
            for old in self._files()[:-KEEP_NEWEST]:
                with suppress(OSError):  # another window was quicker
                    old.unlink()

        if self._is_on:
            self._jobs.run(("keep", self._kind), write, lambda _: None, cancellable=False, outlives_dock=True)

    def bring_back(self, use: Callable[[Model], object]) -> None:
        """Read the newest copy in the background. It is dropped if the user makes a model meanwhile."""

        def read(_: Progress) -> Model | None:
            files = self._files()
            return self._load(files[-1]) if files and files[-1].suffix != _CLEARED else None

        def receive(model: Model | None) -> None:
            if model is not None and self._kind not in self._settled:
                use(model)
            self._settled.add(self._kind)

        if self._is_on and self._kind not in self._settled:
            self._jobs.run(("bring back", self._kind), read, receive, cancellable=False)

    def _files(self) -> list[Path]:
        """Oldest first."""
        return sorted(self._folder.glob(f"{self._kind}-*"))

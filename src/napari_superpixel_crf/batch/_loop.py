"""The one loop over many images, for files and for images in memory alike."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from .._progress import Progress, part, silent
from ..cluster import SERIAL, Pool
from ..errors import InputError

Key = TypeVar("Key", bound=Hashable)
T = TypeVar("T")


@dataclass(frozen=True)
class Run(Generic[T]):
    """What `run_each` gathered, under the items' keys and in their order.

    Attributes
    ----------
    results
        The result of each item that was done.
    failures
        For each item that failed, one sentence with the cause and the cure.
    """

    results: dict[Any, T] = field(default_factory=dict)
    failures: dict[Any, str] = field(default_factory=dict)


def run_each(
    work: Callable[..., T],
    items: Mapping[Key, Any],
    progress: Progress = silent,
    *,
    name: Callable[[Key], str] = str,
    shared: Sequence[Any] = (),
    pool: Pool = SERIAL,
    limit: int | None = None,
    commit: Callable[[Key, Any], T] | None = None,
    resume: Run[T] | None = None,
) -> Run[T]:
    """Call a function on each item, and go on past those that fail.

    Parameters
    ----------
    work
        Called as ``work(item, progress, *shared)``. Any exception but `Cancelled` is a failure of that item alone.
    items
        The items, each under a key such as its name or path.
    progress
        Called with the share of all the work that is done, and an item's name. It cancels by raising `Cancelled`.
    name
        Gives the name of a key for `progress`.
    shared
        Further arguments of `work`, which travel to each worker only once.
    pool
        From `cluster.open_pool`. By default all work is done in the caller's thread.
    limit
        The number of items that this machine has memory for at a time.
    commit
        Called in the caller's thread with a key and what `work` returned. It gives the result, or raises `InputError`.
    resume
        A run to go on with, whose results are not made again. It is filled in place, so after a cancellation it holds
        all that was finished.

    Returns
    -------
    Run
        The results and the failures.

    Raises
    ------
    Cancelled
        If `progress` or `work` raises it.
    InputError
        If the cluster is lost.
    """
    run: Run[T] = Run() if resume is None else resume
    keys = [key for key in items if key not in run.results]
    progress = part(progress, 1 - len(keys) / max(len(items), 1), 1)
    is_serial = pool.is_serial(len(keys), limit)
    done = 0

    def tell(share: float, _: str) -> None:
        progress((done + share) / len(keys), name(keys[done]))

    if keys:
        tell(0, "")
        # Keys stay here, since they need not be fit to travel to a worker.
        numbered = [(number, items[key]) for number, key in enumerate(keys)]
        task = partial(_call, work, tell if is_serial else silent)
        with closing(pool.map(task, numbered, *map(pool.share, shared), limit=limit)) as outcomes:
            for (number, _), outcome in outcomes:
                _gather(run, keys[number], outcome, commit)
                done += 1
                if not is_serial:
                    progress(done / len(keys), f"{done} of {len(keys)}: {name(keys[number])}")
    # A pool finishes in any order.
    run.results.update({key: run.results.pop(key) for key in items if key in run.results})
    run.failures.update({key: run.failures.pop(key) for key in items if key in run.failures})
    return run


def _call(work: Callable[..., T], progress: Progress, numbered: tuple[int, Any], *shared: Any) -> T:
    progress(0, "")
    return work(numbered[1], progress, *shared)


def _gather(run: Run[T], key: Key, outcome: Any, commit: Callable[[Key, Any], T] | None) -> None:
    if isinstance(outcome, InputError):
        run.failures[key] = str(outcome)
        return
    try:
        run.results[key] = commit(key, outcome) if commit else outcome
        run.failures.pop(key, None)
    except InputError as error:
        run.failures[key] = str(error)

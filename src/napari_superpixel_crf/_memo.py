"""Values that are computed once, by the first thread that needs them."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")


class Memo:
    """Keeps what was computed from an object. Safe to share between threads."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[object, Any]] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def remember(self, key: Hashable, compute: Callable[[], Value], source: object = None) -> Value:
        """The value for `key`. It is computed again, and replaced, when `source` is another object than last time."""
        with self._locks.setdefault(key, threading.Lock()):
            kept = self._kept.pop(key, None)
            if kept is None or kept[0] is not source:
                del kept  # first, so that the old and the new never take memory together
                kept = source, compute()
            self._kept[key] = kept
            value: Value = kept[1]
            return value

    def latest(self, key: Hashable, variant: object, compute: Callable[[], Value]) -> Value:
        """Like `remember`, but the value is replaced only when `variant` is not equal to that of last time."""
        kept = self._kept.get(key)
        return self.remember(key, compute, kept[0] if kept and kept[0] == variant else variant)

    def forget(self, key: Hashable) -> None:
        with self._locks.setdefault(key, threading.Lock()):
            self._kept.pop(key, None)

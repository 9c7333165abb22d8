"""What belongs to a whole image, so that its tiles can share it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

Value = TypeVar("Value")


@dataclass(frozen=True)
class WholeImage:
    """The few numbers that depend on all of an image: its intensity window, its step, β and the contrast means.

    An ordinary image computes and notes them. A tile is given them `fixed`; everything else has a bounded reach.
    """

    values: dict[Hashable, Any] = field(default_factory=dict)
    fixed: bool = False

    def value(self, name: Hashable, compute: Callable[[], Value]) -> Value:
        value: Value = self.values[name] if self.fixed else compute()
        self.values[name] = value
        return value

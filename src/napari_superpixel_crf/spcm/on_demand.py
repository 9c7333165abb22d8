"""Sets of images that need not fit in memory."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..image import Array

Item = TypeVar("Item")


class OnDemand(Sequence[Item]):
    """A sequence that reads an item from its source each time it is asked for."""

    def __init__(self, read: Callable[[Any], Item], sources: Sequence[Any] | Array) -> None:
        self._read, self._sources = read, sources

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, index: Any) -> Any:
        source = self._sources[index]
        return OnDemand(self._read, source) if isinstance(index, slice) else self._read(source)

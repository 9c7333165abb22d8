"""Taking the classes of a model or of a file of annotations into the project."""

from collections.abc import Sequence
from dataclasses import replace

from ...errors import InputError
from ...labels import PaintClass
from .analysis import TISSUE_CLASSES
from .live import TissueLoop


def keyed(kind: PaintClass, others: Sequence[PaintClass]) -> PaintClass:
    """With the key of its number, if there is one and it is free."""
    key = f"Alt-{kind.value}"
    return replace(kind, key=key if kind.value < 10 and all(other.key != key for other in others) else "")


def in_use(loop: TissueLoop, names: Sequence[str]) -> list[PaintClass]:
    """The classes that stay when these names come. A new project's make way, unless they are painted or named."""
    wanted = {name.casefold() for name in names}
    return [
        kind
        for kind in loop.options.classes
        if kind not in TISSUE_CLASSES or kind.name.casefold() in wanted or loop.project.painted_with(kind.value)
    ]


def with_legend(loop: TissueLoop, legend: Sequence[PaintClass]) -> tuple[PaintClass, ...]:
    """A model's classes, and any other that has strokes. No stroke may change its meaning."""
    by_value = {kind.value: kind for kind in legend}
    by_name = {kind.name.casefold(): kind for kind in legend}
    painted = [kind for kind in loop.options.classes if loop.project.painted_with(kind.value)]
    for kind in painted:
        own = by_value.get(kind.value) or by_name.get(kind.name.casefold())
        if own is not None and (own.value, own.name.casefold()) != (kind.value, kind.name.casefold()):
            raise InputError(
                f"Your strokes have class {kind.value} as {kind.name}, and the model has class {own.value} as "
                f'{own.name}; rename yours, or press "New project" first.'
            )
    classes = [*painted, *(keyed(kind, painted) for kind in legend if all(own.value != kind.value for own in painted))]
    return tuple(sorted(classes, key=lambda kind: kind.value))

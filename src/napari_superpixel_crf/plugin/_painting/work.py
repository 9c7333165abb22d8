"""What tells one dock that learns from strokes from another."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

from ...geometry import PixelSize
from ...labels import DEFAULT_CLASSES, PaintClass
from ...project import Project
from ...project._content import DOCKS, Kind


class Work(NamedTuple):
    """A kind of work. Each has its own strokes, project and autosave, also on one image."""

    kind: Kind
    prefix: str
    """Comes before the role in the names of its layers."""
    classes: tuple[PaintClass, ...]
    """Those of a new project."""
    n_lasting: int
    """The classes up to this number cannot be removed."""
    first_brush: int
    """The class that the brush starts with."""
    brush_share: float
    """The brush's width, as a share of the image's."""
    widest_brush: int
    opacity: float
    """That of a new strokes layer."""

    @property
    def dock(self) -> str:
        return DOCKS[self.kind]

    def new_project(self) -> Project:
        return Project(classes=self.classes, kind=self.kind)

    def brush_size(self, side: int) -> int:
        return min(max(4, round(side * self.brush_share)), self.widest_brush)


@dataclass(frozen=True, kw_only=True)
class PaintOptions:
    """Everything that the user has chosen, apart from the images, their strokes and their edits."""

    classes: tuple[PaintClass, ...] = DEFAULT_CLASSES
    pixel_size: PixelSize | None = None
    """For images that have none."""

    @classmethod
    def of(cls, project: Project) -> Self:
        return cls(**{name: getattr(project, key) for name, key in cls._project_keys().items()})

    def for_project(self) -> dict[str, Any]:
        """As fields of a `Project`."""
        return {key: getattr(self, name) for name, key in self._project_keys().items()}

    def check(self) -> None:
        """Refuse choices that cannot go together."""

    @classmethod
    def _project_keys(cls) -> dict[str, str]:
        """A field's metadata may give another name under "project", or None if no project keeps it."""
        keys = {own.name: own.metadata.get("project", own.name) for own in fields(cls)}
        return {name: key for name, key in keys.items() if key}

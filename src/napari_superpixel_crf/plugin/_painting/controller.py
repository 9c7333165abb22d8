"""What every dock that learns from strokes does, with no Qt."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic

from napari import layers

from ...errors import InputError
from ...geometry import PixelSize, millimetres, standard_unit
from ...labels import PaintClass, next_class
from .._axes import axis_choices, layer_shape
from .._jobs import command
from .._source import image_loader, is_same_image
from .images import ProjectImages
from .live import Outcome, PaintLoop
from .open_entry import OpenEntry
from .open_project import Options
from .project_files import ProjectFiles
from .slides import SlideViews
from .tools import PaintTools


class PaintController(Generic[Options, Outcome]):
    """The commands for the image and the classes. A dock's controller adds the parts that are declared here."""

    painting: PaintTools
    slides: SlideViews
    images: ProjectImages
    files: ProjectFiles

    def __init__(self, loop: PaintLoop[Options, Any, Outcome]) -> None:
        self.loop = loop
        self.viewer = loop.viewer
        self.workspace = loop.workspace
        self.jobs = loop.jobs
        self.project = loop.project

    @property
    def busy(self) -> bool:
        """Whether the layers have yet to catch up with something."""
        return self.jobs.busy

    @property
    def message(self) -> str:
        """What the dock shows under its tabs."""
        return self.jobs.message

    @property
    def failed(self) -> bool:
        """Whether the `message` tells of bad input."""
        return self.jobs.failed

    @property
    def options(self) -> Options:
        """All that the user has chosen, apart from images, strokes and edits. See `choose`."""
        return self.project.options

    @property
    def entry(self) -> OpenEntry | None:
        """The image that is being worked on, with its strokes and layers."""
        return self.loop.entry

    @property
    def outcome(self) -> Outcome | None:
        """What is on show, with its ``model``."""
        return self.loop.outcome

    @property
    def channel_choices(self) -> list[layers.Image]:
        """The other layers that could be channels of the image. A file's own channels are read already."""
        image = self.entry.image if self.entry else None
        if image is None:
            return []
        alike = (other for other in self.workspace.images if layer_shape(other) == layer_shape(image))
        return [other for other in alike if not is_same_image(other, image)]

    def tick(self) -> None:
        """Take one step, such as showing a finished result, without waiting for anything."""
        self.jobs.tick()

    def update(self) -> None:
        """Start again from the image's pixels, which a script may have changed in place."""
        self.loop.update()

    def cancel(self) -> None:
        """Stop the work in progress. The layers stay."""
        self.jobs.cancel()
        self.jobs.say("Cancelled. Paint on, or press Update.")

    def close(self) -> None:
        """Stop following the viewer. The layers stay, and files that are being written are finished."""
        self.workspace.close()

    def select(self, image: layers.Image) -> None:
        """Work on another image, with its own strokes.

        Parameters
        ----------
        image
            One of the viewer's image layers.
        """
        self.loop.select(image)

    @command
    def set_pixel_size(self, size: PixelSize, for_all: bool = False) -> None:
        """State the image's pixel size. Its layers, tables and exports follow, and the project keeps it.

        Parameters
        ----------
        size
            With a step for each spatial axis.
        for_all
            Use it also for every other image that has none, in the project and in a folder run.
        """
        entry = self.loop.paintable()
        if len(size.steps) != 2 + ("Z" in entry.axes) or min(size.steps) <= 0 or not millimetres(size.unit):
            raise InputError("A pixel size needs a positive length for each axis, in a unit such as µm; correct it.")
        entry.declare_pixel_size(PixelSize(tuple(map(float, size.steps)), standard_unit(size.unit)))
        self.choose(pixel_size=entry.pixel_size if for_all else self.options.pixel_size)
        self.update()

    @command
    def set_axes(self, axes: str) -> None:
        """Say what the image layer's axes are.

        Parameters
        ----------
        axes
            A letter for each, such as ``"TYX"``: T is time, C channel, Z depth, and 1 an axis of length 1.
        """
        entry = self.loop.chosen()
        assert entry.image is not None
        if axes not in (choices := axis_choices(entry.image)):
            raise InputError(f"The axes cannot be {axes}; choose one of {', '.join(choices)}.")
        entry.reread(axes)
        self.update()

    @command
    def set_channels(self, channels: Sequence[layers.Image]) -> None:
        """Read other layers as further channels of the image.

        Parameters
        ----------
        channels
            Image layers of its shape.
        """
        entry = self.loop.paintable()
        assert entry.image is not None
        others = [layer for layer in channels if layer is not entry.image]
        image_loader([entry.image, *others], entry.axes, entry.time)  # refuses another shape
        entry.join(others)
        self.update()

    @command
    def set_units(self, units: tuple[str, ...] | None) -> None:
        """Declare the channels' units. No value changes.

        Parameters
        ----------
        units
            One for each channel, such as ``("HU", "SUV")``, or None to go by the file.
        """
        entry = self.loop.chosen()
        entry.declare(units, entry.suv)
        self.update()
        self.loop.events.options.emit()

    def choose(self, **choices: Any) -> None:
        """Change the `options`.

        Parameters
        ----------
        **choices
            Such as ``contrast=False``, ``interest=False`` or ``superpixels=True``.
        """
        self.loop.choose(**choices)

    @command
    def add_class(self) -> None:
        """Add a further class to paint."""
        self.choose(classes=(*self.options.classes, self._next_class(self.options.classes)))

    @command
    def remove_class(self, value: int) -> None:
        """Take away a class that was added, unless strokes or a kept model need it.

        Parameters
        ----------
        value
            Its number in the strokes.
        """
        if value <= (lasting := self.loop.work.n_lasting):
            raise InputError(f"The first {lasting} classes stay; leave one unpainted to do without it.")
        if len(self.options.classes) <= 2:
            raise InputError("Two classes are needed; rename this one instead.")
        if names := self.project.painted_with(value):
            raise InputError(f"That class has strokes on {names[0]}; erase them first.")
        if value in self._kept_classes():
            raise InputError('The model finds that class; tick "Learn from strokes" first.')
        self.choose(classes=tuple(kind for kind in self.options.classes if kind.value != value))

    @command
    def change_class(self, value: int, **changes: Any) -> None:
        """Change one class.

        Parameters
        ----------
        value
            Its number in the strokes.
        **changes
            Fields of `labels.PaintClass`, such as ``name="Nucleus"``.
        """
        classes = [replace(kind, **changes) if kind.value == value else kind for kind in self.options.classes]
        keys = [kind.key for kind in classes if kind.key]
        if len(set(keys)) < len(keys):
            raise InputError("Two classes cannot share a key; choose another.")
        self.choose(classes=tuple(classes))

    def _begin(self, deferred: bool) -> None:
        if deferred:
            self.loop.load_libraries_first()
        else:
            self.tick()

    def _next_class(self, classes: Sequence[PaintClass]) -> PaintClass:
        return next_class(classes)

    def _kept_classes(self) -> Sequence[int]:
        """Those that a kept or loaded model finds."""
        raise NotImplementedError


AnyController = PaintController[Any, Any]

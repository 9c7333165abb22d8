"""What the "Localize" dock does, with no Qt."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari import layers
from napari.components import ViewerModel

from ..crf.localizer import Localizer
from ..crf.settings import PRESETS
from ..errors import InputError
from ..geometry import PixelSize, millimetres, standard_unit
from ..io.exports import EXPORTS, export
from ..labels import DEFAULT_CLASSES, PaintClass, next_class, numbered_class
from ..objects.edits import Edits
from ..project._training import switched
from ._axes import axis_choices, layer_shape
from ._jobs import command
from ._localize.analysis import Options, Outcome, warm_up
from ._localize.clicking import Clicking
from ._localize.compare import Comparer
from ._localize.explain import Explainer
from ._localize.images import ProjectImages
from ._localize.keys import Keys
from ._localize.live import NO_IMAGE, LiveLoop
from ._localize.objects import ObjectTools
from ._localize.open_entry import LOCALIZE, OpenEntry
from ._localize.outlines import OutlineView
from ._localize.painting import PaintTools
from ._localize.pretrained import Pretrained
from ._localize.project_files import ProjectFiles
from ._localize.proofreading import Proofreading
from ._localize.review import Review
from ._localize.scores import ScoreKeeper
from ._localize.slides import SlideTools
from ._source import image_loader, is_same_image
from ._workspace import Workspace


class Controller:
    """The "Localize" dock without its widgets. Bad input to any command becomes the `message`.

    Work is done in the background. Without a window, call `tick` for as long as `busy` holds.

    Parameters
    ----------
    viewer
        A napari viewer, with a window or without.
    autosave
        Whether to keep a copy of unsaved work in the user's data folder, as the dock does.
    """

    _is_warm = False  # kernels load once for the whole process

    def __init__(self, viewer: ViewerModel, autosave: bool = False) -> None:
        self.viewer = viewer
        self.workspace = Workspace(viewer, LOCALIZE, NO_IMAGE)
        self.jobs = self.workspace.jobs
        self.loop = LiveLoop(self.workspace)
        self.project = self.loop.project
        self.painting = PaintTools(self.loop)
        self.outlines = OutlineView(self.loop)
        self.proofreading = Proofreading(self.loop)
        self.clicking = Clicking(self.loop, self.proofreading)
        self.review = Review(self.loop, self.proofreading)
        self.objects = ObjectTools(self.loop, self.proofreading)
        self._keys = Keys(self.loop, self.proofreading, self.review, self.clicking)
        self.scores = ScoreKeeper(self.loop)
        self.pretrained = Pretrained(self.loop, self.scores)
        self.comparer = Comparer(self.loop)
        self.explainer = Explainer(self.loop)
        self.slides = SlideTools(self.loop)
        self.images = ProjectImages(self.loop)
        self.files = ProjectFiles(self.images, autosave)
        self.files.saving.connect(self.clicking.accept)
        self.tick()
        if not Controller._is_warm:
            self.jobs.later("warm-up", 0, self._warm_up)  # after the layers, which a busy thread would slow down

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
        """What is on show: its ``model``, its ``result``, and the same ``edited``."""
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
        self.pretrained.retry()

    def cancel(self) -> None:
        """Stop the work in progress. The layers stay."""
        self.pretrained.cancel()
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
    def set_edits(self, edits: Edits | None) -> None:
        """Correct the objects of the frame on show, from now on.

        Parameters
        ----------
        edits
            All its edits, or None for none.
        """
        self.loop.paintable().change_corrections(edits=edits or Edits())
        self.loop.input_changed()
        self.loop.events.edits.emit()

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
        self.loop.chosen().declare(units)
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
        self.choose(classes=(*self.options.classes, next_class(self.options.classes)))

    @command
    def remove_class(self, value: int) -> None:
        """Take away a class that was added, unless strokes or a kept model need it.

        Parameters
        ----------
        value
            Its number in the strokes.
        """
        fixed = self.options.fixed
        if value <= len(DEFAULT_CLASSES):
            raise InputError(f"The first {len(DEFAULT_CLASSES)} classes stay; leave one unpainted to do without it.")
        if names := self.project.painted_with(value):
            raise InputError(f"That class has strokes on {names[0]}; erase them first.")
        if fixed is not None and value in fixed.object_classes:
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

    def choose_preset(self, preset: str) -> None:
        """Reset every setting but `pretrained`, and learn from the strokes.

        Parameters
        ----------
        preset
            ``"auto"``, ``"cells"`` or ``"pet-ct"``.
        """
        settings = PRESETS[preset].changed(pretrained=self.options.settings.pretrained)
        self.choose(preset=preset, settings=settings, fixed=None)

    def set_pretrained(self, on: bool) -> None:
        """Learn with pretrained features too, or stop. Until they are computed, `outcome` has ``is_interim`` set.

        If weights are missing, ``pretrained.question`` soon says which. Answer it with ``pretrained.download()``,
        ``pretrained.take_from(folder)`` or ``pretrained.decline()``.

        Parameters
        ----------
        on
            The state of the box "Pretrained".
        """
        self.pretrained.switch(on)

    @command
    def change_settings(self, **changes: Any) -> None:
        """Change some settings. A kept model takes only those that need no training.

        Parameters
        ----------
        **changes
            Fields of `Settings`.
        """
        fixed = self.options.fixed
        if fixed is not None:
            fixed = fixed.with_settings(fixed.settings.changed(**changes))
            if not fixed.is_fitted:
                raise InputError('That setting needs new training; tick "Learn from strokes" first.')
        self.choose(settings=self.options.settings.changed(**changes), fixed=fixed)

    @command
    def set_learning(self, learning: bool) -> None:
        """Learn from the strokes, or stop.

        Parameters
        ----------
        learning
            False keeps the model that is on show, for this image and any other.
        """
        if learning:
            self.choose(fixed=None)
        elif self.outcome is not None and self.outcome.is_interim and self.loop.has_result:
            raise InputError("This mask is still without pretrained features; wait for them, or untick “Pretrained”.")
        elif self.outcome is not None and self.outcome.model.is_fitted:
            self.choose(fixed=self.outcome.model)
        else:
            raise InputError("There is no model to keep yet; paint background and object, or load a model.")

    @command
    def load_model(self, path: Path) -> None:
        """Apply a saved model as the command line would: with its object classes, and each potential that it weighs.

        Parameters
        ----------
        path
            The ``.spcrf`` file.
        """
        model = Localizer.load(path)
        known: dict[int, PaintClass] = {value: numbered_class(value) for value in model.object_classes}
        known |= {kind.value: kind for kind in self.options.classes}
        self.choose(
            fixed=model.with_assay(None),
            assay=model.assay or self.options.assay,
            classes=tuple(replace(known[value], is_object=value in model.object_classes) for value in sorted(known)),
            contrast=model.settings.contrast_weight > 0,
            interest=model.settings.interest_weight > 0,
        )

    def save_model(self, path: Path) -> None:
        """Save the model. A potential that is switched off gets no weight, so that the file gives the mask on show.

        Parameters
        ----------
        path
            The ``.spcrf`` file to write.
        """

        def save(outcome: Outcome) -> None:
            switched(outcome.model, **outcome.options.switches).with_assay(outcome.options.assay).save(path)

        self.loop.write(path, save)

    def export_name(self, kind: str) -> str:
        """Suggest a name for an export.

        Parameters
        ----------
        kind
            As for `export`.

        Returns
        -------
        str
            The image's name, the potentials if any is off, and the export's ending.
        """
        variant = "" if all(self.options.switches.values()) else f"_{self.options.variant}"
        return self.loop.file_stem + variant + EXPORTS[kind].ending

    def export(self, kind: str, path: Path) -> None:
        """Write a file for the frame on show, with the user's edits.

        Parameters
        ----------
        kind
            One of `io.exports.EXPORTS`, such as ``"mask"``, ``"objects"`` or ``"table"``.
        path
            The file to write.
        """
        time = self.entry.time if self.entry and "T" in self.entry.axes else None

        def write(outcome: Outcome) -> None:
            assert outcome.edited is not None
            export(kind, path, outcome.image, outcome.edited, outcome.options.classes, time)

        self.loop.write(path, write, needs_model=False)

    def _warm_up(self) -> None:
        Controller._is_warm = True
        self.jobs.run("warm-up", warm_up, lambda _: None)

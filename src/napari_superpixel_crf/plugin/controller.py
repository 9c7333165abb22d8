"""What the "Localize" dock does, with no Qt."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari import layers
from napari.components import ViewerModel

from .._progress import Progress
from ..crf.localizer import Localizer
from ..crf.settings import PRESETS
from ..errors import InputError
from ..io.exports import EXPORTS, export
from ..labels import DEFAULT_CLASSES, PaintClass, next_class, numbered_class, object_values
from ..objects.edits import Edits
from .analysis import Outcome
from .axes import layer_shape, readings
from .conversion import image_loader, is_same_image
from .outline_view import OutlineView
from .tools import PaintTools


class Controller(PaintTools):
    """The user's commands. Bad input to any of them becomes `message`."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.outlines = OutlineView(self)
        self.tick()

    @property
    def channel_choices(self) -> list[layers.Image]:
        """The other layers that could be channels of the image. A file's own channels are read already."""
        image = self.document.image if self.document else None
        if image is None:
            return []
        return [o for o in self.images if layer_shape(o) == layer_shape(image) and not is_same_image(o, image)]

    def set_edits(self, edits: Edits | None) -> None:
        """Apply these edits to the objects of the frame on show, from now on."""
        with self.reporting():
            self._ready().edits = edits
            self._strokes_changed()
            self.events.edits()

    def set_axes(self, axes: str) -> None:
        """Read the image layer as one of its `readings`."""
        with self.reporting():
            document = self._chosen()
            assert document.image is not None
            if axes not in readings(document.image):
                raise InputError(f"The axes cannot be {axes}; choose one of {', '.join(readings(document.image))}.")
            document.reread(axes)
            self.update()

    def set_channels(self, channels: Sequence[layers.Image]) -> None:
        """Read these other layers as further channels of the image."""
        with self.reporting():
            document = self._ready()
            assert document.image is not None
            others = [layer for layer in channels if layer is not document.image]
            image_loader([document.image, *others], document.axes, document.time)  # refuses another shape
            document.join(others)
            self.update()

    def set_units(self, units: tuple[str, ...] | None) -> None:
        """Declare the unit of each channel, such as ("HU", "SUV"), or with None go by the file. No value changes."""
        with self.reporting():
            self._chosen().declare(units)
            self.update()
            self.events.options()

    def choose(self, **choices: Any) -> None:
        """Change fields of `options`."""
        with self.reporting():
            old, new = self.options, replace(self.options, **choices)
            if not object_values(new.classes) or all(kind.is_object for kind in new.classes):
                raise InputError("The classes need both an object and a background; keep at least one of each.")
            self.library.options = new
            self._strokes_changed()
            if new.classes != old.classes:
                self.events.classes()
            self.events.options()

    def add_class(self) -> None:
        with self.reporting():
            self.choose(classes=(*self.options.classes, next_class(self.options.classes)))

    def remove_class(self, value: int) -> None:
        """Take away a class that was added, unless strokes or a kept model need it."""
        with self.reporting():
            classes, fixed = self.options.classes, self.options.fixed
            if value <= len(DEFAULT_CLASSES):
                raise InputError(
                    f"The first {len(DEFAULT_CLASSES)} classes stay; leave one unpainted to do without it."
                )
            if names := self.library.painted_with(value):
                raise InputError(f"That class has strokes on {names[0]}; erase them first.")
            if fixed is not None and value in fixed.object_classes:
                raise InputError('The model finds that class; tick "Learn from strokes" first.')
            self.choose(classes=tuple(kind for kind in classes if kind.value != value))

    def change_class(self, value: int, **changes: Any) -> None:
        """Change fields of one `PaintClass`."""
        with self.reporting():
            classes = [replace(kind, **changes) if kind.value == value else kind for kind in self.options.classes]
            keys = [kind.key for kind in classes if kind.key]
            if len(set(keys)) < len(keys):
                raise InputError("Two classes cannot share a key; choose another.")
            self.choose(classes=tuple(classes))

    def choose_preset(self, preset: str) -> None:
        self.choose(preset=preset, settings=PRESETS[preset], fixed=None)

    def change_settings(self, **changes: Any) -> None:
        with self.reporting():
            fixed = self.options.fixed
            if fixed is not None:
                fixed = fixed.with_settings(fixed.settings.changed(**changes))
                if not fixed.is_fitted:
                    raise InputError('That setting needs new training; tick "Learn from strokes" first.')
            self.choose(settings=self.options.settings.changed(**changes), fixed=fixed)

    def set_learning(self, learning: bool) -> None:
        """Learn from the strokes, or keep the model that is on show for this image and any other."""
        with self.reporting():
            if learning:
                self.choose(fixed=None)
            elif self.outcome is not None and self.outcome.model.is_fitted:
                self.choose(fixed=self.outcome.model)
            else:
                raise InputError("There is no model to keep yet; paint background and object, or load a model.")

    def load_model(self, path: Path) -> None:
        """Apply a saved model as the command line would: with its object classes, and each potential that it weighs."""
        with self.reporting():
            model = Localizer.load(path)
            known: dict[int, PaintClass] = {value: numbered_class(value) for value in model.object_classes}
            known |= {kind.value: kind for kind in self.options.classes}
            self.choose(
                fixed=model,
                classes=tuple(
                    replace(known[value], is_object=value in model.object_classes) for value in sorted(known)
                ),
                contrast=model.settings.contrast_weight > 0,
                interest=model.settings.interest_weight > 0,
            )

    def save_model(self, path: Path) -> None:
        """A potential that is switched off is saved with no weight, so that the file gives the mask on show."""

        def save(outcome: Outcome) -> None:
            off = {f"{name}_weight": 0 for name, on in outcome.options.switches.items() if not on}
            outcome.model.with_settings(outcome.model.settings.changed(**off)).save(path)

        self.write(path, save)

    def export_name(self, kind: str) -> str:
        """The usual name of one of `EXPORTS`. It names the potentials if any is off."""
        variant = "" if all(self.options.switches.values()) else f"_{self.options.variant}"
        return (self.document.file_stem if self.document else "") + variant + EXPORTS[kind].ending

    def export(self, kind: str, path: Path) -> None:
        """Write one of `EXPORTS` for the frame on show, with the user's edits."""
        time = self.document.time if self.document and "T" in self.document.axes else None

        def write(outcome: Outcome) -> None:
            assert outcome.edited is not None
            export(kind, path, outcome.image, outcome.edited, outcome.options.classes, time)

        self.write(path, write)

    def write(self, path: Path, write: Callable[[Outcome], object]) -> None:
        """In the background, write what the input gives at this moment, even if the layers have yet to catch up."""
        with self.reporting():
            request = self.request()
            self._request()

            def work(progress: Progress) -> str:
                outcome = request.run(progress)
                if outcome.result is None:
                    raise InputError("There is nothing to save yet; paint a stroke of background and one of object.")
                progress(1.0, "Saving")
                write(outcome)
                return f"Saved {path}."

            self.run(path, work, self.say)

    def cancel(self) -> None:
        self.runner.drop_all()
        self.say("Cancelled. Paint on, or press Update.")

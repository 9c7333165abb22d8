"""A study's PET in the dock: how its SUV was derived, and the user's corrections of that."""

from functools import partial

from ...errors import InputError
from ...image import Image
from ...io.images import read_image
from ...io.suv import SuvInputs, read_suv_inputs, suv_file, write_suv_inputs
from .._jobs import command
from .._layer_data import as_layer_data
from .._painting.open_entry import OpenEntry
from .._source import SOURCE, SUPPLIED, is_same_image
from .live import LiveLoop

_FOLLOW = "corrected layers"


class PetTools:
    """A correction reads the study's files again, since an image keeps no header."""

    def __init__(self, loop: LiveLoop) -> None:
        self._loop = loop
        self.jobs = loop.jobs
        self._refused: SuvInputs | None = None
        loop.events.entry.connect(self._forget)
        loop.events.requested.connect(self._follow)

    @property
    def scan(self) -> Image | None:
        """The image on show if it has a PET, also while a model refuses it."""
        image = self._loop.outcome.image if self._loop.outcome else self._source()
        return image if image is not None and image.pet_channel is not None else None

    @property
    def supplied(self) -> SuvInputs:
        """What the project holds for this study, or the correction that was just refused, to be mended."""
        return self._refused or (self._loop.entry and self._loop.entry.suv) or SuvInputs()

    @property
    def can_correct(self) -> bool:
        """Whether the layers show one study or PET, whole and as its files hold it."""
        entry, scan = self._loop.entry, self.scan
        return bool(entry and entry.path and not entry.channels and scan and scan.pet)

    @command
    def correct(self, inputs: SuvInputs, with_study: bool = False) -> None:
        """Derive SUV with these in place of the header's. The project keeps them, or else the study's own file."""
        entry = self._loop.paintable()
        if not self.can_correct or (path := entry.path) is None:
            raise InputError("SUV is derived from a study's files; open the folder that holds its CT and PET.")
        shape = entry.marks().strokes.shape

        def work(_: object) -> Image:
            image = read_image(path, suv=inputs)
            if image.shape != shape:
                raise InputError(f"{path} has changed since it was opened; open it again.")
            if inputs.given and image.suv and image.suv.problem:
                raise InputError(f"The correction gives no SUV, because {image.suv.problem}; check its values.")
            if with_study:
                file = suv_file(path)
                write_suv_inputs(file, read_suv_inputs(file).changed(**inputs.given))
            return image

        def receive(image: Image) -> None:
            self._forget()
            entry.declare(None, inputs if inputs.given and not with_study else None)
            self._show(entry, image)
            self._loop.update()
            self._loop.events.options.emit()

        self._refused = inputs  # until it is taken
        self.jobs.drop(_FOLLOW)
        self.jobs.run(("suv", entry), work, receive, "Deriving SUV", cancellable=False)

    def _forget(self) -> None:
        self._refused = None

    def _source(self) -> Image | None:
        entry = self._loop.entry
        return entry.image.metadata.get(SOURCE) if entry and entry.image else None

    def _follow(self) -> None:
        """A project may bring a correction for layers that are open already."""
        entry = self._loop.chosen()
        self.jobs.drop(_FOLLOW)
        if entry.shows_other_suv:
            frame = entry.frame()
            self.jobs.run(_FOLLOW, lambda _: frame.image(), partial(self._show, entry))

    def _show(self, entry: OpenEntry, image: Image) -> None:
        entry.forget_frames()
        if entry.image is None or SOURCE not in entry.image.metadata:
            return
        channels = as_layer_data(image, "")
        for layer in [own for own in self._loop.workspace.images if is_same_image(own, entry.image)]:
            old = layer.metadata[SOURCE]
            index = _channel_shown(layer.data, old)
            if index is None:  # the user's own copy
                continue
            data, look, _ = channels[index]
            layer.metadata.update({SOURCE: image, SUPPLIED: entry.suv})
            layer.data = data
            if image.units[index] != old.units[index]:
                layer.reset_contrast_limits_range()
                layer.contrast_limits = look["contrast_limits"] or layer.contrast_limits_range


def _channel_shown(data: object, image: Image) -> int | None:
    """The channel of which a layer's data is the whole view."""
    views = (image.data[..., index].__array_interface__ for index in range(image.n_channels))
    return next((index for index, view in enumerate(views) if view == getattr(data, "__array_interface__", None)), None)

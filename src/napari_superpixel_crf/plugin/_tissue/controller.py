"""What the "Tissue map" dock does, with no Qt."""

from collections.abc import Sequence
from pathlib import Path

from napari.components import ViewerModel

from ..._progress import Progress
from ...errors import InputError
from ...geometry import PixelSize
from ...io.tissue import TISSUE_EXPORTS, ClassOutline, class_outlines, export_tissue
from ...labels import PaintClass
from ...spcm.classifier import TextureClassifier
from .._jobs import command
from .._painting.controller import PaintController
from .._painting.keys import Keys
from .._painting.live import NO_IMAGE
from .._painting.project_files import ProjectFiles
from .._workspace import Workspace
from .analysis import NO_MODEL, TissueOptions, TissueOutcome
from .annotations import AnnotationImport
from .classes import keyed, with_legend
from .drawing import RegionTools
from .images import TissueImages
from .live import TISSUE, TissueLoop
from .shapes import add_shapes
from .slides import TissueSlides
from .whole_slide import WholeSlide


class TissueController(PaintController[TissueOptions, TissueOutcome]):
    """The "Tissue map" dock without its widgets. Without a window, call `tick` for as long as `busy` holds."""

    loop: TissueLoop
    painting: RegionTools
    slides: TissueSlides

    def __init__(self, viewer: ViewerModel, autosave: bool = False, deferred: bool = False) -> None:
        super().__init__(TissueLoop(Workspace(viewer, TISSUE.dock, NO_IMAGE)))
        self.painting = RegionTools(self.loop)
        self.slides = TissueSlides(self.loop)
        self.whole_slide = WholeSlide(self.loop, self.slides)
        self.annotations = AnnotationImport(self.loop, self.painting, self.slides)
        self.images = TissueImages(self.loop)
        self.files = ProjectFiles(self.images, autosave)
        self._keys = Keys(self.loop, self.undo, self.redo)
        self._begin(deferred)

    @command
    def undo(self) -> None:
        """Take back the last stroke or shape in this image."""
        self.loop.paintable().undo()
        self.loop.input_changed()

    @command
    def redo(self) -> None:
        self.loop.paintable().redo()
        self.loop.input_changed()

    def set_pixel_size(self, size: PixelSize, for_all: bool = False) -> None:
        """That of a view sets its slide's too."""
        super().set_pixel_size(size, for_all)
        self.slides.share_pixel_size()

    @command
    def set_resolution(self, resolution: float | None) -> None:
        """Learn at this many µm per pixel, or with None at the first painted image's."""
        if self.options.fixed is not None:
            raise InputError('The model keeps its own resolution; tick "Learn from strokes" first.')
        self.choose(resolution=resolution)

    @command
    def set_learning(self, learning: bool) -> None:
        """False keeps the model that is on show, for this image and any other."""
        model = self.outcome and self.outcome.model
        if not learning and model is None:
            raise InputError(NO_MODEL)
        self.choose(fixed=None if learning else model)

    @command
    def load_model(self, path: Path) -> None:
        """Apply a ``.spcmclf`` file as it is, and take its classes."""
        model = TextureClassifier.load(path)
        self.choose(fixed=model, classes=with_legend(self.loop, model.legend))

    @command
    def save_model(self, path: Path) -> None:
        request = self.loop.request()
        frame = request.shown.frame
        self.jobs.write(
            path, lambda progress: request.lesson.model(frame.image(), frame.name, progress).save(path), True
        )

    def export_name(self, kind: str) -> str:
        return self.loop.file_stem + TISSUE_EXPORTS[kind].ending

    @command
    def export(self, kind: str, path: Path) -> None:
        """Write one of `io.tissue.TISSUE_EXPORTS` for the strokes as they are now, though the layers may be behind."""
        request = self.loop.request()

        def write(progress: Progress) -> None:
            outcome = request.run(progress)
            if outcome.map is None:
                raise InputError(NO_MODEL)
            export_tissue(kind, path, outcome.image, outcome.map, outcome.legend)

        self.jobs.write(path, write, cancellable=True)

    @command
    def make_shapes(self) -> None:
        """Add the map as a Shapes layer."""
        request = self.loop.request()
        image = self.loop.chosen().image

        def trace(progress: Progress) -> list[ClassOutline]:
            outcome = request.run(progress)
            if outcome.map is None:
                raise InputError(NO_MODEL)
            return class_outlines(outcome.map.labels, outcome.legend)

        add_shapes(self.loop, image, request.shown.marks.strokes.ndim, trace)

    def _next_class(self, classes: Sequence[PaintClass]) -> PaintClass:
        return keyed(super()._next_class(classes), classes)

    def _kept_classes(self) -> Sequence[int]:
        return [kind.value for kind in self.options.fixed.legend] if self.options.fixed else ()

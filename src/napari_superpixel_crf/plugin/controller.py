"""What the "Localize" dock does, with no Qt."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari.components import ViewerModel

from ..crf.assayed import assay_of
from ..crf.localizer import Localizer
from ..crf.settings import PRESETS
from ..errors import InputError
from ..io._grids import Grid
from ..io.exports import EXPORTS, check_export, export, object_table
from ..labels import PaintClass, numbered_class
from ..objects.edits import Edits
from ..project._training import switched
from ._first_use import compile_ahead
from ._jobs import command
from ._localize.analysis import Options, Outcome, warm_up
from ._localize.clicking import Clicking
from ._localize.compare import Comparer
from ._localize.explain import Explainer
from ._localize.fading import TissueFading
from ._localize.images import LocalizeImages
from ._localize.keys import ProofreadingKeys
from ._localize.live import LOCALIZE, LiveLoop
from ._localize.objects import ObjectTools
from ._localize.outlines import OutlineView
from ._localize.painting import FillTools
from ._localize.pet import PetTools
from ._localize.pretrained import Pretrained
from ._localize.proofreading import Proofreading
from ._localize.review import Review
from ._localize.scores import ScoreKeeper
from ._localize.slides import SlideTools
from ._localize.tints import Tints
from ._localize.within import WithinTools, write_counts
from ._painting.controller import PaintController
from ._painting.live import NO_IMAGE
from ._painting.project_files import ProjectFiles
from ._workspace import Workspace


class Controller(PaintController[Options, Outcome]):
    """The "Localize" dock without its widgets. Bad input to any command becomes the `message`.

    Work is done in the background. Without a window, call `tick` for as long as `busy` holds.

    Parameters
    ----------
    viewer
        A napari viewer, with a window or without.
    autosave
        Whether to keep a copy of unsaved work in the user's data folder, as the dock does.
    deferred
        Whether the strokes layer may wait for a later `tick`, so that a window stays responsive.
    """

    loop: LiveLoop
    painting: FillTools
    slides: SlideTools
    images: LocalizeImages
    _is_warm = False  # kernels load once for the whole process

    def __init__(self, viewer: ViewerModel, autosave: bool = False, deferred: bool = False) -> None:
        compile_ahead()
        super().__init__(LiveLoop(Workspace(viewer, LOCALIZE.dock, NO_IMAGE)))
        self.painting = FillTools(self.loop)
        self.pet = PetTools(self.loop)
        self.outlines = OutlineView(self.loop)
        self.proofreading = Proofreading(self.loop)
        self.clicking = Clicking(self.loop, self.proofreading)
        self.review = Review(self.loop, self.proofreading)
        self.objects = ObjectTools(self.loop, self.proofreading)
        self.tints = Tints(self.loop)
        self._keys = ProofreadingKeys(self.loop, self.proofreading, self.review, self.clicking, self.tints)
        self.scores = ScoreKeeper(self.loop)
        self.pretrained = Pretrained(self.loop, self.scores)
        self.comparer = Comparer(self.loop)
        self.explainer = Explainer(self.loop)
        self.within = WithinTools(self.loop)
        self.slides = SlideTools(self.loop, self.within)
        self._fading = TissueFading(self.workspace)
        self.images = LocalizeImages(self.loop)
        self.files = ProjectFiles(self.images, autosave)
        self.files.saving.connect(self.clicking.accept)
        self._begin(deferred)
        if not Controller._is_warm:
            self.jobs.later("warm-up", 0, self._warm_up)  # after the layers, which a busy thread would slow down

    def update(self) -> None:
        """Start again from the image's pixels, which a script may have changed in place."""
        super().update()
        self.pretrained.retry()

    def cancel(self) -> None:
        """Stop the work in progress. The layers stay."""
        self.pretrained.cancel()
        super().cancel()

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

    def can_export(self, kind: str, grid: Grid | None = None) -> bool:
        """Tell whether an export suits the image on show.

        Parameters
        ----------
        kind, grid
            As for `export`.

        Returns
        -------
        bool
            False while there is no image.
        """
        if self.outcome is None:
            return False
        try:
            check_export(kind, self.outcome.image, grid)
        except InputError:
            return False
        return True

    def export_name(self, kind: str, grid: Grid | None = None) -> str:
        """Suggest a name for an export.

        Parameters
        ----------
        kind, grid
            As for `export`.

        Returns
        -------
        str
            The image's name, the potentials if any is off, the grid if it is the PET's, and the export's ending.
        """
        variant = "" if all(self.options.switches.values()) else f"_{self.options.variant}"
        return self.loop.file_stem + variant + "_on_pet" * (grid == "pet") + EXPORTS[kind].ending

    def export(self, kind: str, path: Path, grid: Grid | None = None) -> None:
        """Write a file for the frame on show, with the user's edits.

        Parameters
        ----------
        kind
            One of `io.exports.EXPORTS`, such as ``"mask"``, ``"objects"`` or ``"table"``.
        path
            The file to write.
        grid
            ``"pet"`` puts a study's labels on its PET's voxels. By default they lie on the CT's.
        """
        time = self.entry.time if self.entry and "T" in self.entry.axes else None

        def write(outcome: Outcome) -> None:
            assert outcome.edited is not None
            export(kind, path, outcome.image, outcome.edited, outcome.options.classes, time, grid)

        self.loop.write(path, write, needs_model=False)

    def export_counts(self, path: Path) -> None:
        """Write the count and density for the frame on show, within any tissue class, as one row of a CSV file.

        Parameters
        ----------
        path
            The file to write.
        """

        def write(outcome: Outcome) -> None:
            options = outcome.options
            table = object_table(outcome.image, outcome.shown, options.classes)
            model = outcome.model.with_assay(assay_of(outcome.shown))
            write_counts(path, table, outcome.image, model, options.classes, options.within)

        self.loop.write(path, write)

    def _kept_classes(self) -> Sequence[int]:
        return () if self.options.fixed is None else self.options.fixed.object_classes

    def _warm_up(self) -> None:
        Controller._is_warm = True
        self.jobs.run("warm-up", warm_up, lambda _: None)

"""Applying the model to all of a slide."""

from pathlib import Path
from typing import Any

from ..._progress import Progress
from ...batch import InTheWayError, check_outputs
from ...cluster import open_pool
from ...errors import InputError
from ...io._pixel_sizes import size_of
from ...io._tables import write_table
from ...io.lazy import open_lazily
from ...labels import object_values
from .._jobs import command
from .._layer_data import lazy_layer_data
from .._painting.slides import VIEW, SlideViews
from .._source import geometry
from .analysis import density
from .live import LiveLoop
from .within import WithinTools, write_counts

ENDING = "_objects.ome.tif"


class SlideTools(SlideViews):
    """With the command that finds the objects of a whole slide."""

    _loop: LiveLoop

    def __init__(self, loop: LiveLoop, within: WithinTools) -> None:
        super().__init__(loop)
        self._within = within

    @property
    def warning(self) -> str:
        """For a view that the Tissue map dock has read from a coarse level."""
        image = self._loop.entry.image if self._loop.entry else None
        if image is None or VIEW not in image.metadata or image.metadata[VIEW].downsample == (1, 1):
            return ""
        return f'{image.name} is coarser than its slide; zoom in, press "Work on this view", and paint there.'

    @command
    def apply(self, path: Path) -> None:
        """Write the slide's objects, mask and table beside `path`, which may be replaced, and show the objects."""
        from ...slides import predict_slide, slide_paths  # Zarr is slow to import

        loop = self._loop
        slide, axes, _ = chosen = self.chosen()
        if self.jobs.is_pending("slide"):
            raise InputError("A slide is being worked on; wait for it, or press Cancel.")
        request = loop.request()
        if self.warning:
            raise InputError(self.warning)
        within = self._within.on(slide, axes)
        read = chosen.reader(loop.outcome.image.channel_names if loop.outcome else None)
        stem = path.name.removesuffix(".tif").removesuffix(".ome").removesuffix("_objects")
        with_classes = len(object_values(request.options.classes)) > 1
        mask_path, objects_path, *class_paths = slide_paths(path.parent, stem, with_classes=with_classes)
        table_path = path.parent / f"{stem}_objects.csv"
        counts_path = path.parent / f"{stem}_counts.csv"
        if not (path == objects_path and path.exists()):  # the dialog has asked about that name only
            try:
                check_outputs([objects_path, mask_path, *class_paths, table_path, *[counts_path] * bool(within)])
            except InTheWayError as error:
                raise InputError(f"{error.path.name} exists already; choose another name or folder.") from None

        def work(progress: Progress) -> tuple[Any, int, str]:
            outcome = request.fitted(progress)
            like = outcome.image
            lazy = read().with_pixel_size(size_of(like))
            lazy = lazy.with_units(like.channel_units if like.n_channels == lazy.n_channels else None)
            options = outcome.options
            choices: dict[str, Any] = {"classes": options.classes, "within": within, **options.switches}
            model = outcome.model.with_assay(options.assay)
            with open_pool() as pool:
                table = predict_slide(model, lazy, path.parent, stem, pool, "tiff", progress, **choices)
            write_table(table_path, table)
            if within:
                write_counts(counts_path, table, lazy.header, model, options.classes, within)
            count = len(table["id"])
            return lazy_layer_data([open_lazily(objects_path)], stem)[0][0], count, density(count, lazy.header, within)

        def show(answer: tuple[Any, int, str]) -> None:
            levels, count, remark = answer
            placement = geometry(slide, 2 + ("Z" in axes))
            loop.viewer.add_labels(levels, name=f"{slide.name} slide objects", **placement)
            self.jobs.say(f"Found {count:,} objects on the slide, and saved them in {path.parent}. {remark}".strip())

        self.jobs.run("slide", work, show, outlives_dock=True)

"""Mapping a folder of images."""

from collections.abc import Callable
from pathlib import Path

from ..._progress import Progress, part
from ...batch import Report
from ...batch._outputs import UNMAPPED_NAME
from ...cluster import open_pool
from ...io._folders import list_folder
from ...io.lazy import try_open
from .._jobs import command
from .._painting.images import ProjectImages
from .live import TissueLoop


class TissueImages(ProjectImages):
    loop: TissueLoop
    _skipped_name = UNMAPPED_NAME

    @command
    def apply(
        self, source: Path, output: Path, overwrite: bool = False, on_clash: Callable[[], object] = lambda: None
    ) -> None:
        request = self.loop.request()
        frame = request.shown.frame
        axes = self.axes

        def work(progress: Progress) -> Report:
            from ...batch import map_files  # Zarr is slow to import

            listing = list_folder(source)
            model = request.lesson.model(frame.image(), frame.name, part(progress, 0, 0.05))
            size = request.lesson.options.pixel_size  # only for images with none, but it would replace any file's own
            if size and any(lazy.spacing_unit for path in listing.images if (lazy := try_open(path, axes))):
                size = None
            rest = part(progress, 0.05, 1)
            with open_pool() as pool:
                return map_files(
                    model, listing, output, axes, rest, pixel_size=size, pool=pool, resume=True, overwrite=overwrite
                )

        def describe(report: Report) -> str:
            notices = [f"{path.name}: {own[0]}" for path, own in report.notices.items()]
            return " ".join([f"Mapped {len(report.areas)} image(s): {output}.", *notices[:1]])

        self._run_on_folder(work, describe, on_clash)

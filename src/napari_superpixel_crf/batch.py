"""Applying a model to many files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from .classes import PaintClass
from .crf.edited import edited
from .crf.localizer import Localizer
from .crf.result import Result
from .errors import InputError
from .image import Image
from .io.exports import export, object_table
from .io.folders import stem
from .io.images import read_frames
from .io.tables import Table, write_table
from .objects.measure import Columns
from .progress import Progress, part, silent
from .project import Entry, Project

TABLE_NAME = "objects.csv"
SUFFIXES = {"tiff": ".tif", "nifti": ".nii.gz", "nrrd": ".nrrd"}
_KINDS = ("mask", "objects")
_NO_PROJECT = Project()


@dataclass(frozen=True)
class Report:
    """The number of objects in each image that was done, and the reason for each that was not.

    `notices` holds what `Result.notices` said about an image.
    """

    counts: dict[Path, int] = field(default_factory=dict)
    failures: dict[Path, str] = field(default_factory=dict)
    notices: dict[Path, tuple[str, ...]] = field(default_factory=dict)


def output_paths(images: Sequence[Path], folder: Path, file_format: str = "tiff") -> list[Path]:
    """Every file that `predict_files` may write, and for time series every folder."""
    suffixes = (SUFFIXES[file_format], "")
    names = [f"{stem(image)}_{kind}{suffix}" for image in images for suffix in suffixes for kind in _KINDS]
    return [folder / name for name in (*names, TABLE_NAME)]


def predict_frames(
    model: Localizer, entry: Entry, progress: Progress = silent, **switches: bool
) -> Iterator[tuple[int | None, Image, Result]]:
    """Each frame's number, image and result, with the entry's strokes binding and its edits made.

    The number is None for an image that is no time series. `switches` are those of `Localizer.predict`.
    """
    frames = entry.read()
    for frame, image in enumerate(frames):
        marks = entry.marks.get(frame)
        share = part(progress, frame / len(frames), (frame + 1) / len(frames))
        result = model.predict(image, marks.strokes if marks else None, progress=share, **switches)
        yield frame if len(frames) > 1 else None, image, edited(result, marks.edits, image.spacing) if marks else result


def predict_files(
    model: Localizer,
    images: Sequence[Path],
    folder: Path,
    axes: str | None = None,
    progress: Progress = silent,
    project: Project = _NO_PROJECT,
    *,
    units: Sequence[str] | None = None,
    file_format: str = "tiff",
    **switches: bool,
) -> Report:
    """Write each image's mask and numbered objects to `folder`, and one table of all objects.

    It replaces the files in `output_paths`, and goes on past an image that cannot be read or does not suit the model.
    If it is cancelled, the table holds the images that were finished. `project` names the classes, and gives its own
    images their axes, strokes and edits. `units` are as for `read_image`, and `file_format` is a key of `SUFFIXES`.
    """
    report = Report()
    tables: list[Table] = []

    def results(index: int, path: Path) -> Iterator[tuple[int | None, Image, Result]]:
        """Notes a fault of the image. One in writing is raised outside this, and ends the run."""

        def tell(done: float, _: str) -> None:
            progress((index + done) / len(images), path.name)

        tell(0, "")
        entry = project.entry_for(path)
        try:
            frames = entry.pixels or tuple(read_frames(path, entry.axes or axes, units))
            for frame, image, result in predict_frames(model, replace(entry, pixels=frames), tell, **switches):
                if result.notices:
                    report.notices[path] = result.notices
                yield frame, image, result
        except InputError as error:
            report.failures[path] = str(error)

    try:
        for index, path in enumerate(images):
            own = [
                _write_frame(folder, path, SUFFIXES[file_format], *found, project.classes)
                for found in results(index, path)
            ]
            if path not in report.failures:
                report.counts[path] = sum(len(table["id"]) for table in own)
                tables += own
    finally:
        if tables:
            write_table(folder / TABLE_NAME, *tables)
    return report


def _write_frame(
    folder: Path,
    path: Path,
    suffix: str,
    frame: int | None,
    image: Image,
    result: Result,
    classes: Sequence[PaintClass],
) -> Columns:
    """Write the label files, and return the rows for the table."""
    ending = suffix if frame is None else f"/t{frame:04}{suffix}"
    for kind in _KINDS:
        export(kind, folder / f"{stem(path)}_{kind}{ending}", image, result)
    columns = object_table(image, result, classes)
    source = {"image": stem(path) if path.is_dir() else path.name} | ({} if frame is None else {"frame": frame})
    return {name: np.full(len(columns["id"]), value, object) for name, value in source.items()} | columns

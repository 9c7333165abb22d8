"""Applying a model to many files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .crf.localizer import Localizer
from .errors import InputError
from .io.folders import stem
from .io.images import read_image
from .io.masks import write_labels
from .io.tables import Table, write_table
from .objects.measure import measure
from .progress import Progress, silent

TABLE_NAME = "objects.csv"


@dataclass(frozen=True)
class Report:
    """The number of objects in each image that was done, and the reason for each that was not."""

    counts: dict[Path, int] = field(default_factory=dict)
    failures: dict[Path, str] = field(default_factory=dict)


def output_paths(images: Sequence[Path], folder: Path) -> list[Path]:
    """Every file that `predict_files` writes."""
    return [*(path for image in images for path in _label_paths(image, folder)), folder / TABLE_NAME]


def predict_files(
    model: Localizer, images: Sequence[Path], folder: Path, axes: str | None = None, progress: Progress = silent
) -> Report:
    """Write each image's mask and numbered objects to `folder`, and one table of all objects.

    It replaces the files in `output_paths`, and goes on past an image that cannot be read or does not suit the model.
    """
    report = Report()
    tables: list[Table] = []
    for done, path in enumerate(images):
        progress(done / len(images), path.name)
        try:
            image = read_image(path, axes)
            result = model.predict(image)
        except InputError as error:
            report.failures[path] = str(error)
            continue
        for output, labels in zip(_label_paths(path, folder), (result.mask, result.objects), strict=True):
            write_labels(output, labels, image.spacing, image.spacing_unit)
        columns = measure(result.objects, image)
        report.counts[path] = len(columns["id"])
        tables.append({"image": np.full(report.counts[path], path.name, object), **columns})
    if tables:
        write_table(folder / TABLE_NAME, *tables)
    return report


def _label_paths(image: Path, folder: Path) -> tuple[Path, Path]:
    return folder / f"{stem(image)}_mask.tif", folder / f"{stem(image)}_objects.tif"

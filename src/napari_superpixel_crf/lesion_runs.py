"""Lesion retrieval on files: indexing a folder of studies, and reading which of them are similar."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ._files import PathLike
from ._progress import Progress, silent
from .batch import run_each
from .errors import InputError
from .image import Array, Image
from .io._folders import find_images, pair_with_labels, stem
from .io._tables import Row, read_rows
from .io.images import read_image
from .io.masks import read_labels
from .lesions._distance import Judgements, judgement_key
from .lesions._merging import shared_judgements
from .lesions._places import study_path
from .lesions.index import SUFFIX, Case, LesionIndex
from .pretrained import DINO

if TYPE_CHECKING:
    from .crf.localizer import Localizer


_COLUMNS = {
    "query": ("case", "first", "case 1", "case a", "study"),
    "hit": ("other", "second", "case 2", "case b"),
    "similar": ("judgement", "judgment", "relation", "label"),
}
_ANSWERS = dict.fromkeys(("yes", "y", "true", "1", "similar"), True) | dict.fromkeys(
    ("no", "n", "false", "0", "dissimilar"), False
)


def index_folder(
    folder: PathLike,
    model: "Localizer | None" = None,
    progress: Progress = silent,
    position: bool = True,
    units: Sequence[str] | None = None,
    rois: Sequence[str] = (),
) -> tuple[LesionIndex, dict[Path, str]]:
    """Index the most prominent lesion of each study in a folder, and go on past those that fail.

    Parameters
    ----------
    folder
        A folder with a subfolder for each PET-CT study.
    model
        Finds the lesions. Without one they are read from each study's mask file.
    progress
        Called with the share of the work that is done and the current step. It cancels by raising `Cancelled`.
    position
        Whether the lesion's place in the body counts. Turn it off for studies that are cropped round their lesion.
    units
        The unit of each channel, such as ``("HU", "SUV")``, for files that do not say. No value is changed.
    rois
        The structures that are lesions in a DICOM SEG or RTSTRUCT, as for `io.masks.read_labels`.

    Returns
    -------
    index : LesionIndex
        A case for each study, named after its folder.
    failures : dict[Path, str]
        The reason for each study that was left out.

    Raises
    ------
    InputError
        If no study could be indexed, or the model's pretrained weights are missing.
    """
    studies = find_images(Path(folder))
    if model and model.settings.pretrained:
        DINO.check()

    def describe(study: Path, progress: Progress) -> Case:
        return Case.of(*read_study(study, model, progress, units, rois), position)

    run = run_each(describe, {study: study for study in studies}, progress, name=lambda study: study.name)
    if not run.results:
        raise InputError(f"No study in {folder} could be indexed. {studies[0].name}: {run.failures[studies[0]]}")
    cases = {stem(study): case for study, case in run.results.items()}
    paths = {stem(study): study_path(study) for study in run.results}
    return LesionIndex(cases, paths, position), run.failures


def read_study(
    study: Path,
    model: "Localizer | None" = None,
    progress: Progress = silent,
    units: Sequence[str] | None = None,
    rois: Sequence[str] = (),
) -> tuple[Image, Array]:
    """Read a PET-CT study and its lesions.

    Parameters
    ----------
    study
        The study's folder.
    model
        Finds the lesions. Without one they are read from the study's mask file.
    progress
        Called with the share of the work that is done and the current step. It cancels by raising `Cancelled`.
    units
        The unit of each channel, such as ``("HU", "SUV")``, for files that do not say. No value is changed.
    rois
        The structures that are lesions in a DICOM SEG or RTSTRUCT, as for `io.masks.read_labels`.

    Returns
    -------
    image : Image
        The CT and the PET, on the CT's grid.
    lesions : Array
        Whole numbers of shape (z, y, x), with 0 outside the lesions.

    Raises
    ------
    InputError
        If the study cannot be read, or there is neither a model nor one mask file.
    """
    image = read_image(study, units=units)
    if model:
        return image, model.predict(image, progress=progress).objects
    return image, read_labels(_mask_file(study.absolute(), bool(rois)), image.geometry, rois)


def locate_studies(index: LesionIndex, folder: PathLike) -> LesionIndex:
    """Tell an index where its studies are, after it or they have moved.

    Parameters
    ----------
    index
        It is not changed.
    folder
        A folder with a subfolder for some or all of its studies.

    Returns
    -------
    LesionIndex
        The index with the paths of the studies that are there.

    Raises
    ------
    InputError
        If the folder holds none of them.
    """
    there = {stem(study): study_path(study) for study in find_images(Path(folder))}
    found = {name: there[name] for name in index.names if name in there}
    if not found:
        raise InputError(f"{folder} has none of the index's studies; choose the folder that holds {index.names[0]}.")
    return replace(index, paths={**index.paths, **found})


def judgements_in(path: Path, index: LesionIndex) -> tuple[Judgements, int]:
    """Those of a table or of another index file on this index's studies, and the number on other studies."""
    if path.suffix.lower() != SUFFIX:
        return read_judgements(path, replace(index, judgements={})).judgements, 0
    other = LesionIndex.load(path)
    shared = shared_judgements(other, index, trust_names=True)
    return shared, len(other.judgements) - len(shared)


def read_judgements(path: PathLike, index: LesionIndex) -> LesionIndex:
    """Add the judgements of a CSV table to an index.

    Parameters
    ----------
    path
        A table with the columns ``query``, ``hit`` and ``similar``.
    index
        The index whose cases the table names. It is not changed.

    Returns
    -------
    LesionIndex
        The index with these judgements, in place of its own on the same pairs. Call `relearned` on it to
        update the weights.

    Raises
    ------
    InputError
        If a row names an unknown case, gives no clear answer, or contradicts another.
    """
    names = {unicodedata.normalize("NFC", name): name for name in index.names}

    def case(row: Row, column: str) -> str:
        if (name := row.text(column)) not in names:
            raise row.error(f"the index has no case {name!r}; use a study's folder name, such as {index.names[0]!r}.")
        return names[name]

    judgements: dict[tuple[str, str], bool] = {}
    lines: dict[tuple[str, str], int] = {}
    for row in read_rows(path, _COLUMNS, list(_COLUMNS)):
        key = judgement_key(case(row, "query"), case(row, "hit"))
        similar = _ANSWERS.get(row.text("similar").casefold())
        if similar is None:
            raise row.error(f"{row.cells['similar']!r} does not say whether the cases are similar; write yes or no.")
        if key[0] == key[1]:
            if not similar:
                raise row.error(f"{key[0]!r} is called dissimilar to itself; correct one of the names.")
        elif judgements.setdefault(key, similar) != similar:
            raise row.error(f"line {lines[key]} says the opposite of {key[0]!r} and {key[1]!r}; keep one of the two.")
        lines.setdefault(key, row.line)
    return index.with_judgements(judgements)


def _mask_file(study: Path, by_roi: bool) -> Path:
    try:
        found = pair_with_labels([study], study.parent, "mask", by_roi)[study]
    except InputError as error:
        raise InputError(
            f"Put one mask.nii.gz, SEG or RTSTRUCT in {study}, or give a model to find its lesions. {error}"
        ) from None
    if stem(found).lower().endswith("strokes"):  # their background would pass for a lesion
        raise InputError(f"{found} holds strokes; put a mask.nii.gz in {study}, or give a model to find its lesions.")
    return found

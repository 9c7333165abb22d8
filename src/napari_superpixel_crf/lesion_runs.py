"""Lesion retrieval on files: indexing a folder of studies, and reading which of them are similar."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ._files import PathLike
from ._progress import Progress, part, silent
from .errors import InputError
from .image import Array, Image
from .io._folders import find_images, pair_with_labels, stem
from .io._tables import Row, read_rows
from .io.images import read_image
from .io.masks import read_labels
from .lesions._distance import pair
from .lesions.index import Case, LesionIndex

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
) -> tuple[LesionIndex, dict[Path, str]]:
    """Index the studies in a folder, and give the reason for each that was left out.

    Lesions are found by `model`, or without one read from each study's mask file. Turn `position` off for studies that
    are cropped round their lesion. `units` are those of `read_image`.
    """
    studies = find_images(Path(folder))
    cases, paths, failures = {}, {}, {}
    for done, study in enumerate(studies):
        progress(done / len(studies), study.name)
        share = part(progress, done / len(studies), (done + 1) / len(studies))
        try:
            cases[stem(study)] = Case.of(*read_study(study, model, share, units), position)
            paths[stem(study)] = study.resolve()
        except InputError as error:
            failures[study] = str(error)
    if not cases:
        raise InputError(f"No study in {folder} could be indexed. {studies[0].name}: {failures[studies[0]]}")
    return LesionIndex(cases, paths, position), failures


def read_study(
    study: Path, model: "Localizer | None" = None, progress: Progress = silent, units: Sequence[str] | None = None
) -> tuple[Image, Array]:
    """A study and its lesions: those that `model` finds, or else those of its mask file."""
    image = read_image(study, units=units)
    if model:
        return image, model.predict(image, progress=progress).objects
    return image, read_labels(_mask_file(study.absolute()), image.geometry)


def _mask_file(study: Path) -> Path:
    try:
        found = pair_with_labels([study], study.parent, "mask")[study]
    except InputError as error:
        raise InputError(f"Put one mask.nii.gz in {study}, or give a model to find its lesions. {error}") from None
    if stem(found).lower().endswith("strokes"):  # their background would pass for a lesion
        raise InputError(f"{found} holds strokes; put a mask.nii.gz in {study}, or give a model to find its lesions.")
    return found


def read_judgements(path: PathLike, index: LesionIndex) -> LesionIndex:
    """The index with the judgements of a CSV table added. Call `relearned` on it to update the weights."""
    names = {unicodedata.normalize("NFC", name): name for name in index.names}

    def case(row: Row, column: str) -> str:
        if (name := row.text(column)) not in names:
            raise row.error(f"the index has no case {name!r}; use a study's folder name, such as {index.names[0]!r}.")
        return names[name]

    judgements: dict[tuple[str, str], bool] = {}
    lines: dict[tuple[str, str], int] = {}
    for row in read_rows(path, _COLUMNS, list(_COLUMNS)):
        key, similar = pair(case(row, "query"), case(row, "hit")), _ANSWERS.get(row.text("similar").casefold())
        if similar is None:
            raise row.error(f"{row.cells['similar']!r} does not say whether the cases are similar; write yes or no.")
        if key[0] == key[1]:
            if not similar:
                raise row.error(f"{key[0]!r} is called dissimilar to itself; correct one of the names.")
        elif judgements.setdefault(key, similar) != similar:
            raise row.error(f"line {lines[key]} says the opposite of {key[0]!r} and {key[1]!r}; keep one of the two.")
        lines.setdefault(key, row.line)
    return index.with_judgements(judgements)

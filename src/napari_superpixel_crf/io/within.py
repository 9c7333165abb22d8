"""Finding a class in the file of a tissue map."""

from .._files import PathLike
from ..errors import InputError
from ..image import Array, Box
from ..objects.within import Within
from .lazy import LazyImage, fits_in_memory, open_lazily
from .masks import read_labels
from .records import LABELS, read_record


def open_within(path: PathLike, tissue_class: str | int) -> Within:
    """Open one class of a tissue map. A large map is read in parts.

    Parameters
    ----------
    path
        A label image or pyramid, such as `slides.map_slide` or `tissue.export_tissue` writes.
    tissue_class
        The class's name, in any case, or its number. Only this program's maps know their names.

    Returns
    -------
    Within
        For `crf.assayed.limited`, `counts.count_objects` and `slides.predict_slide`.

    Raises
    ------
    InputError
        If the file cannot be read, is no class map, or has no such class.
    """
    lazy = open_lazily(path)
    record = read_record(path)
    is_whole = fits_in_memory(lazy)
    if record.get("content", LABELS) != LABELS or not (is_whole or (lazy.n_channels == 1 and lazy.dtype.kind in "bui")):
        raise InputError(f"{path} is not a map of classes; give the file whose name ends in _tissue.")
    names = {own["value"]: own["name"] for own in record.get("classes", [])}
    wanted = str(tissue_class).strip()
    values = [value for value, name in names.items() if name.casefold() == wanted.casefold()]
    if wanted.isdecimal() and (not values or isinstance(tissue_class, int)):
        values = [int(wanted)] if int(wanted) in names or not names else []
    if len(values) != 1:
        known = ", ".join(f"{name} ({value})" for value, name in names.items())
        cure = f"choose one of {known}" if names else "it names none, so give the class's number"
        raise InputError(f"{path} has {'more than one' if values else 'no'} class {wanted!r}; {cure}.")
    labels = read_labels(path) if is_whole else _OneChannel(lazy)
    return Within(labels, values[0], names.get(values[0], ""), lazy.header.spacing_mm)


class _OneChannel:
    def __init__(self, lazy: LazyImage) -> None:
        self._lazy = lazy
        self.shape = lazy.shape

    def __getitem__(self, box: Box) -> Array:
        return self._lazy.read(box).data[..., 0]

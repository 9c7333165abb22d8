"""Opening and replacing files safely, with errors that a user can act on."""

import errno
import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


PathLike = str | os.PathLike[str]

_PARTIAL = ".partial-"
_NOT_IN_FILE_NAMES = re.compile(r'[<>:"/\\|?*\x00-\x1f]')  # on Windows, which forbids the most

_FIGURE_FORMATS = (".png", ".pdf", ".svg")


def safe_name(text: str) -> str:
    """The user's text as part of a file name."""
    return _NOT_IN_FILE_NAMES.sub("_", text).strip(". ")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path to write to, which takes the place of `path` only if the block succeeds.

    The temporary file is hidden, lies in the same folder and has the same extension. Missing folders are made.
    """
    path = Path(path)
    temporary = path.parent / f"{_PARTIAL}{uuid.uuid4().hex}{path.suffix}"
    with _writing(path):
        try:
            yield temporary
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """Like `atomic_path`, for an output that is a folder, such as a Zarr store."""
    path = Path(path)
    with _writing(path), scratch_folder(path.parent) as scratch:
        new, old = scratch / "new", scratch / "old"
        new.mkdir()
        yield new
        try:
            if path.exists():  # no system renames a folder over one that holds files
                path.rename(old)
            new.rename(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)


@contextmanager
def scratch_folder(parent: PathLike) -> Iterator[Path]:
    """Yield a hidden folder in `parent`, and remove it afterwards. The system's own may be small, or held in memory."""
    with tempfile.TemporaryDirectory(prefix=_PARTIAL, dir=parent) as folder:
        yield Path(folder)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror or error}); choose another name or folder.") from error


@contextmanager
def opening(path: PathLike) -> Iterator[None]:
    """Turn the system's refusal to open or list `path` into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot open {path} ({error.strerror}); check its name and permissions.") from error


@contextmanager
def reading(path: PathLike, what: str) -> Iterator[Path]:
    """Yield `path`, and turn any failure to open or decode it into an `InputError` that calls it a `what`."""
    path = Path(path)
    with opening(path):
        path.open("rb").close()
    with decoding(path, what):
        yield path


@contextmanager
def decoding(path: PathLike, what: str) -> Iterator[None]:
    """Turn any failure into an `InputError`. Unless the cause lies elsewhere, that calls `path` a damaged `what`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # decoders raise almost any type on damaged bytes
        raise InputError(_why_unreadable(path, what, error)) from error


def _why_unreadable(path: PathLike, what: str, error: Exception) -> str:
    number = error.errno if isinstance(error, OSError) else None
    if isinstance(error, MemoryError) or number == errno.ENOMEM:
        return f"The memory ran out while reading {path}; close other programs, or use a smaller file."
    if number in (errno.EACCES, errno.EMFILE, errno.EIO):
        return f"Cannot read {path} ({os.strerror(number)}); check its drive and permissions."
    if isinstance(error, ImportError):
        return f"Reading {path} needs a package that is not installed ({error}); install it."
    if isinstance(error, NotImplementedError):
        return f"{path} uses a feature that its reader lacks ({error}); save it in another form."
    return f"{path} is damaged or is not a readable {what}; restore it or save it again."


def check_format(path: PathLike) -> None:
    """Refuse a name that gives no figure format."""
    if Path(path).suffix.lower() not in _FIGURE_FORMATS:
        raise InputError(
            f"Cannot tell a figure format from {path}; end the name with one of {', '.join(_FIGURE_FORMATS)}."
        )


def write_figure(figure: "Figure", path: PathLike, dpi: int = 200) -> None:
    """Write it atomically, in the format that the name's ending gives."""
    check_format(path)
    with atomic_path(path) as temporary:
        figure.savefig(temporary, dpi=dpi)

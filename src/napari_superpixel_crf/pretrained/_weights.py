"""Which weights each network needs, and how they get onto this computer. Nothing is downloaded unasked."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import platformdirs

from .._files import atomic_path
from .._progress import Progress, part, silent
from ..errors import InputError

INSTALL_COMMAND = 'pip install "napari-superpixel-crf[pretrained]"'
OFFER = "They are downloaded once from the Hugging Face hub, or copied from a folder. No image leaves this computer."
WORKING_BYTES = 1_200_000_000
"""What a process needs for torch, the network at work and the features that it keeps, whatever the image."""
_FILES = "config.json", "model.safetensors"


class MissingExtraError(InputError):
    """torch or transformers is not installed."""


class MissingWeightsError(InputError):
    """Some weights are not on this computer yet."""


def is_installed() -> bool:
    """Say whether the extra ``pretrained`` is installed.

    Returns
    -------
    installed : bool
        Whether torch and transformers can be imported.
    """
    return all(find_spec(name) for name in ("torch", "transformers"))


@dataclass(frozen=True)
class Weights:
    """One exact release of a network's weights.

    Attributes
    ----------
    name
        Its name on the Hugging Face hub.
    revision
        The commit there.
    megabytes
        The size of the download.
    licence
        The licence of the weights.
    digests
        The SHA-256 of ``config.json`` and of ``model.safetensors``. No other file is accepted.
    """

    name: str
    revision: str
    megabytes: int
    licence: str
    digests: tuple[str, str]

    def __str__(self) -> str:
        return f"{self.name} ({self.megabytes} MB, {self.licence})"

    @property
    def is_present(self) -> bool:
        """Whether the extra is installed and the weights are on this computer."""
        return is_installed() and self._find() is not None

    def folder(self) -> Path:
        """Find the weights on this computer, without using the network.

        Returns
        -------
        folder : Path
            It holds ``config.json`` and ``model.safetensors``.

        Raises
        ------
        MissingExtraError
            If the extra is not installed.
        MissingWeightsError
            If the weights have been neither downloaded nor copied.
        """
        check_installed()
        if found := self._find():
            return found
        raise MissingWeightsError(
            f"The pretrained weights {self} are not on this computer; tick “Pretrained” in the dock, "
            "or run superpixel-crf weights, to download them or take them from a folder."
        )

    def check(self) -> Path:
        """Make sure that the network can be loaded, without importing torch.

        Returns
        -------
        folder : Path
            That of `folder`.

        Raises
        ------
        InputError
            If the extra or the weights are missing, or their files are damaged.
        """
        folder = self.folder()
        if not self.lies_in(folder):
            raise InputError(f"The weights in {folder} are damaged; delete that folder and download them again.")
        return folder

    def download(self, progress: Progress = silent) -> None:
        """Fetch the weights from the Hugging Face hub into its usual cache. Nothing else is sent or fetched.

        Parameters
        ----------
        progress
            Called with the share done, from 0 to 1, and the name of the step. It cancels by raising `Cancelled`.

        Raises
        ------
        InputError
            If the extra is not installed, or the hub cannot be reached.
        """
        check_installed()
        from ._hub import fetch

        for file in _FILES:
            fetch(self.name, self.revision, file, progress if file == _FILES[-1] else part(progress, 0, 0))

    def copy_from(self, folder: str | PathLike[str]) -> None:
        """Take the weights from a folder, for a computer that is offline. They are kept for later use.

        Parameters
        ----------
        folder
            It holds the hub's ``config.json`` and ``model.safetensors``, itself or in a subfolder named like the model.

        Raises
        ------
        InputError
            If the folder does not hold exactly these weights.
        """
        places = Path(folder), Path(folder, self._copy.name)
        source = next((place for place in places if self.lies_in(place)), None)
        if source is None:
            raise InputError(
                f"{folder} does not hold the weights {self.name}; put {' and '.join(_FILES)} from "
                f"https://huggingface.co/{self.name}/tree/{self.revision} into a subfolder named {self._copy.name}."
            )
        for file in _FILES:
            with atomic_path(self._copy / file) as partial:
                shutil.copyfile(source / file, partial)

    def lies_in(self, folder: Path) -> bool:
        """Check a folder's files.

        Parameters
        ----------
        folder
            Any path.

        Returns
        -------
        found : bool
            Whether it holds both files, unchanged.
        """
        return all(_digest(folder / file) == digest for file, digest in zip(_FILES, self.digests, strict=True))

    @property
    def _copy(self) -> Path:
        home = platformdirs.user_data_path("napari-superpixel-crf", appauthor=False)
        return home / "weights" / self.name.partition("/")[2]

    def _find(self) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self.name, _FILES[-1], revision=self.revision)
        places = [self._copy, Path(cached).parent] if isinstance(cached, str) else [self._copy]
        return next((place for place in places if all((place / file).is_file() for file in _FILES)), None)


DINO = Weights(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    88,
    "Apache-2.0",
    (
        "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
)
"""DINOv2-small, for the pretrained features."""

SAM = Weights(
    "facebook/sam2.1-hiera-tiny",
    "de431c4043854a71d8101e17995dfe596bf101a5",
    156,
    "Apache-2.0",
    (
        "860aff9751b139d83a4ad7df1e5535416fded533e0ead02625edbefcb9953cce",
        "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
    ),
)
"""SAM 2.1 (tiny), for outlines from clicks."""


ALL = DINO, SAM


def missing_weights() -> list[Weights]:
    return [weights for weights in ALL if not weights.is_present]


def download_all(wanted: Sequence[Weights], progress: Progress) -> None:
    total = sum(weights.megabytes for weights in wanted)
    done = 0
    for weights in wanted:
        weights.download(part(progress, done / total, (done + weights.megabytes) / total))
        done += weights.megabytes


def copy_all(wanted: Sequence[Weights], folder: Path) -> None:
    """Those that the folder holds are copied, also if it lacks others."""
    failures = []
    for weights in wanted:
        try:
            weights.copy_from(folder)
        except InputError as error:
            failures.append(str(error))
    if failures:
        raise InputError(" ".join(failures))


def check_installed() -> None:
    if not is_installed():
        raise MissingExtraError(f"Pretrained features need torch and transformers; run {INSTALL_COMMAND}.")


def _digest(path: Path) -> str | None:
    try:
        status = path.stat()
        return _digest_of(path, status.st_size, status.st_mtime_ns)
    except OSError:
        return None


@lru_cache(16)
def _digest_of(path: Path, size: int, changed: int) -> str:
    """Each slide of a run checks the weights, so a file is read again only when it has changed."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

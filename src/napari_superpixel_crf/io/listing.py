"""Finding the images in a folder, and saying why each other file is none."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from ..errors import InputError
from ..files import opening
from .folders import LABEL_ENDINGS, is_folder, is_image_file, is_one_file, list_entries, name_key, nothing_in
from .medical_studies import holds_scans, is_study, scan_files
from .medical_volumes import is_volume_name
from .rasters import FORMAT_NAMES
from .records import is_own_output
from .scenes import each_image_once

NOT_READ = f"not a {FORMAT_NAMES} file"
SUBFOLDER = "a subfolder, which needs a run of its own"
LABELS = "named as the labels of another image"
OWN_OUTPUT = "a result of this program"
BESIDE_SCAN = "no part of the study that this folder is read as"

_VARIANT_ENDINGS = ("", "_l+s", "_l+s+c", "_l+s+r")  # the dock names a result that lacks a potential
_DERIVED_ENDINGS = ["".join(parts) for parts in product(_VARIANT_ENDINGS, (*LABEL_ENDINGS, "_outlines"))]


@dataclass(frozen=True)
class Listing:
    """The path of each image, and the reason for each file or folder that is passed over."""

    images: list[Path]
    skipped: dict[Path, str] = field(default_factory=dict)

    @property
    def unexpected(self) -> dict[Path, str]:
        """What is passed over, apart from labels and results."""
        return {path: reason for path, reason in self.skipped.items() if reason not in (LABELS, OWN_OUTPUT)}


def list_folder(source: Path) -> Listing:
    """The scenes of the one file, the one study, or a folder's scenes and studies in order of name."""
    with opening(source):
        if is_one_file(source):
            return list_files([source])
        if is_study(source):
            return Listing([source], _beside_scan(source))
        reasons = {path: _why_no_image(path) for path in list_entries(source)}
    found = list_files([path for path, reason in reasons.items() if not reason])
    owners = {name_key(path) for path in (*found.images, *reasons) if not reasons.get(path)}
    derived = {owner + ending for owner in owners for ending in _DERIVED_ENDINGS}
    labels = {path: LABELS for path, reason in reasons.items() if not reason and name_key(path) in derived}
    if labels:
        found = list_files([path for path, reason in reasons.items() if not reason and path not in labels])
    skipped = {path: reason for path, reason in (reasons | labels | found.skipped).items() if reason}
    if not found.images:
        raise InputError(" ".join([str(nothing_in(source)), *skipped_lines(skipped)]))
    return Listing(found.images, skipped)


def list_files(paths: list[Path]) -> Listing:
    """The images in these files, each of them once."""
    images, parts = each_image_once(paths)
    return Listing(images, {path: f"part of the image in {first.name}" for path, first in parts.items()})


def list_images(source: Path) -> list[Path]:
    """The images of `list_folder`."""
    return list_folder(source).images


def find_images(source: Path) -> list[Path]:
    """`list_images`, for work that knows an image by its stem alone, such as pairing it with a label file."""
    return with_own_stems(list_images(source))


def with_own_stems(images: list[Path]) -> list[Path]:
    """The same images, unless two share a stem."""
    seen: dict[str, Path] = {}
    for path in images:  # some file systems ignore case, so files named after these two would collide
        if (twin := seen.setdefault(name_key(path), path)) != path:
            raise InputError(f"{twin} and {path} differ only in extension or case; rename one.")
    return images


def is_input(path: Path) -> bool:
    """Whether it is an image file that no earlier run wrote."""
    return is_image_file(path) and not is_own_output(path)


def skipped_lines(skipped: Mapping[Path, str]) -> list[str]:
    """A sentence for each reason, with the names."""
    names: dict[str, list[str]] = {}
    for path, reason in skipped.items():
        names.setdefault(reason, []).append(path.name)
    return [f"Skipped {len(own)} ({reason}): {', '.join(own)}." for reason, own in names.items()]


def _why_no_image(path: Path) -> str:
    if is_folder(path):
        return "" if os.access(path, os.R_OK | os.X_OK) and holds_scans(path) else SUBFOLDER
    if is_own_output(path):
        return OWN_OUTPUT
    return "" if is_image_file(path) else NOT_READ


def _beside_scan(study: Path) -> dict[Path, str]:
    ct, pet = scan_files(study)
    used = ct + pet if len(ct) == len(pet) == 1 else []
    others = [path for path in list_entries(study) if is_input(path) and path not in used]
    is_label = {path: is_volume_name(path) and f"_{name_key(path)}".endswith(LABEL_ENDINGS) for path in others}
    return {path: LABELS if is_label[path] else BESIDE_SCAN for path in others}

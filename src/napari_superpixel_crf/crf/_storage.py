"""Model files: writing the current version, and reading every released one."""

from os import PathLike
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from .._archive import read_archive, write_archive
from ..errors import InputError
from ._model import Model
from ._potentials.contrast import N_SURROUNDINGS
from ._potentials.interest import BlobDetector
from .settings import Settings

_FORMAT = 3
_NEVER = -20.0  # log odds


def write_model(path: str | PathLike[str], preset: str, settings: Settings, model: Model) -> None:
    content = {"preset": preset, "settings": settings.model_dump(), "model": TypeAdapter(Model).dump_python(model)}
    write_archive(path, "model", _FORMAT, content)


def read_model(path: str | PathLike[str]) -> tuple[str, Settings, Model]:
    content = read_archive(path, "model", _FORMAT)
    try:
        settings, stored = Settings(**content["settings"]), content["model"]
        if "experts" not in stored:
            stored = _from_version_2(stored, settings)
        return content["preset"], settings, TypeAdapter(Model).validate_python(stored)
    except (KeyError, TypeError, ValueError, IndexError):
        raise InputError(f"The model in {path} is incomplete; restore the file from a copy or train again.") from None


def _from_version_2(old: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Versions 1 and 2 hold one expert, which gets all the trust. Version 1 has no stride."""
    expert = {"kind": settings.features, "svm": old["local"]}
    if settings.features == "multiscale":
        stained = np.searchsorted(old["classes"], old["objects"][0]["potentials"]["value"])
        expert |= {"kind": "stain", "stain": old["stain"] | {"usual": np.zeros(0)}, "stained": int(stained)}
    numbers = list(range(len(old["units"])))
    return {
        **{name: old[name] for name in ("ndim", "pixel", "voxel", "size", "classes", "textured")},
        "stride": old.get("stride") or old["size"],
        "channels": {"units": old["units"], "names": [], "chosen": numbers, "used": numbers},
        "experts": [expert],
        "trust": np.ones(1),
        "familiarity": {"signatures": np.zeros((0, len(numbers), 2))},
        "objects": [_object_from_version_2(part) for part in old["objects"]],
    }


def _object_from_version_2(old: dict[str, Any]) -> dict[str, Any]:
    potentials, counting = dict(old["potentials"]), dict(old["counting"])
    weights = np.zeros(N_SURROUNDINGS + 3)
    weights[1] = 1
    potentials["contrast"] = {"svms": [potentials["contrast"]], "weights": weights}
    potentials["width"] = counting["width"]
    if potentials["detector"]["kind"] == "blobs":
        potentials["detector"] = vars(BlobDetector.untaught())
        # Its same/diff SVM judged blobs of another kind, so the new ones get no say.
        count = len(potentials["agreement"]["mean"]) - 3
        potentials["agreement"] = {
            "mean": np.zeros(count),
            "transform": np.eye(count),
            "centres": np.zeros((0, count)),
            "weights": np.append(np.zeros(count), _NEVER)[:, np.newaxis],
        }
    counting |= {"roundness": 1.05 if counting.pop("round_only") else 1e3, "relief": 0.0, "caution": 1.5}
    counting["thinnest"] = counting["smallest"]
    return {"potentials": potentials, "border": {"threshold": old["threshold"]}, "counting": counting}

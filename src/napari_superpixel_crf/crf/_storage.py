"""Model files: writing the current version, and reading every released one.

Each stored field spells out its key as `Field(alias=...)`, so renaming a class or a field leaves the format alone.
To change a key or its meaning, raise `MODEL_FORMAT`, and migrate the last version here.
"""

from os import PathLike
from typing import Any

import numpy as np

from ..errors import InputError
from ..objects.assay import Assay
from ._energy import adapter
from ._model import Model
from ._potentials.contrast import N_SURROUNDINGS
from ._potentials.detectors import BlobDetector
from .settings import Settings

MODEL_FORMAT = 5
_NEVER = -20.0  # log odds


def model_record(preset: str, settings: Settings, model: Model, assay: Assay) -> dict[str, Any]:
    """The content of a model file of the current version."""
    stored = adapter(Model).dump_python(model, by_alias=True)
    record = {"preset": preset, "settings": settings.model_dump(), "model": stored}
    return record | {"assay": assay.to_record()} if assay else record


def from_record(content: dict[str, Any], version: int, path: str | PathLike[str]) -> tuple[str, Settings, Model]:
    """The preset, the settings and the model in the content of any released version. `path` is for an error."""
    try:
        settings = Settings(**content["settings"])
        stored = content["model"]
        if version < 3:
            stored = _from_version_2(stored, settings)
        return content["preset"], settings, adapter(Model).validate_python(stored)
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
    potentials = dict(old["potentials"])
    counting = dict(old["counting"])
    weights = np.zeros(N_SURROUNDINGS + 3)
    weights[1] = 1
    potentials["contrast"] = {"svms": [potentials["contrast"]], "weights": weights}
    potentials["width"] = counting["width"]
    if potentials["detector"]["kind"] == "blobs":
        potentials["detector"] = {"weights": BlobDetector.unfitted().weights, "kind": "blobs"}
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

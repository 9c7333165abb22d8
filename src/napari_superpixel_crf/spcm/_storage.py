"""The content of a classifier's file. The keys here are the file format."""

from typing import Any

import numpy as np

from .._learning.network import Committee
from ._depth import BitDepth
from ._encoding import ColourProjection, Encoder, SoftDictionary
from ._model import DescriptorSVM, TextureModel
from ._tissue.familiar import BLANK, Familiar, Reach
from ._tissue.intensity import Intensity
from ._tissue.learning import RegionModel


def patches_to_content(model: TextureModel) -> dict[str, Any]:
    encoder = model.encoder
    projection = encoder.projection
    svm = model.svm
    return {
        "encoder": {
            "palette": {
                "low": projection.low,
                "high": projection.high,
                "axes": projection.axes,
                "depth": projection.depth.to_content(),
            },
            "dictionaries": [
                {"mean": one.mean, "transform": one.transform, "words": one.words, "softness": one.softness}
                for one in encoder.dictionaries
            ],
            "window": encoder.window_shape,
            "channel_names": encoder.channel_names,
            "patterns": encoder.has_patterns,
        },
        "svm": {
            "mean": svm.mean,
            "scale": svm.scale,
            "centres": svm.centres,
            "weights": svm.weights,
            "cuts": svm.cuts,
            "shares": svm.shares,
        },
        "evidence": model.evidence,
    }


def patches_from_content(content: dict[str, Any]) -> TextureModel:
    stored = content["encoder"]
    palette = stored["palette"]
    low, high = palette["low"], palette["high"]
    depth = BitDepth.from_content(palette["depth"], low.min(), high.max())
    encoder = Encoder(
        ColourProjection(low, high, palette["axes"], depth),
        [
            SoftDictionary(one["mean"], one["transform"], one["words"], one["softness"])
            for one in stored["dictionaries"]
        ],
        [int(side) for side in stored["window"]],
        tuple(map(str, stored.get("channel_names", ()))),  # version 1 has none
        bool(stored.get("patterns", False)),  # nor has version 2 these
    )
    svm = {"cuts": np.zeros(0, int), "shares": np.ones(1), **content["svm"]}  # up to version 2 it has one kernel
    learned = (np.asarray(svm[key]) for key in ("mean", "scale", "centres", "weights", "cuts", "shares"))
    return TextureModel(encoder, DescriptorSVM(*learned), content["evidence"])


def regions_to_content(model: RegionModel) -> dict[str, Any]:
    intensity = model.intensity
    return {
        "low": intensity.low,
        "high": intensity.high,
        "depth": intensity.depth.to_content(),
        "ndim": model.ndim,
        "channel_names": model.channel_names,
        "network": {"first": model.committee.first, "second": model.committee.second},
    }


def regions_from_content(content: dict[str, Any]) -> RegionModel:
    low, high = content["low"], content["high"]
    return RegionModel(
        Intensity(low, high, BitDepth.from_content(content["depth"], low.min(), high.max())),
        int(content["ndim"]),
        tuple(map(str, content["channel_names"])),
        Committee(content["network"]["first"], content["network"]["second"]),
    )


def familiar_to_content(familiar: Familiar) -> dict[str, Any]:
    reaches = [{"projection": reach.projection, "centres": reach.centres} for reach in familiar.reaches]
    return {"least_contrast": familiar.least_contrast, "reaches": reaches}


def familiar_from_content(content: dict[str, Any] | None, n_classes: int) -> Familiar:
    """Versions 1 and 2 have none, so they know only glass."""
    if content is None:
        return Familiar(np.full(n_classes, BLANK), [])
    reaches = [Reach(reach["projection"], reach["centres"]) for reach in content["reaches"]]
    return Familiar(content["least_contrast"].reshape(n_classes), reaches)

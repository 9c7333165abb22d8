"""Giving every object the kind of the named object that is most like it.

With two or three examples of each kind, many measurements tell them apart by chance. So a measurement counts only as
far as the kinds differ in it by much of its spread among all objects, and by more than they vary within themselves.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence

import numpy as np

from ..errors import InputError
from ..image import Array, Image
from .assay import Assay, Example
from .edits import anchors
from .measure import Columns, signal_names

_PHYSICAL_SIZE = "log diameter in mm"
_PIXEL_SIZE = "log pixels"
_DOUBT = 0.25  # the share of a feature's variance among all objects that is taken to lie within a kind
_LEAST_RELEVANCE = 0.5  # of the best feature's
_LEAST_SHAPE_SPREAD = 0.1  # less is the pixel grid's doing, and changes with the magnification
_LEAST_SIGNAL_SPREAD = 0.25  # of a channel's texture and ring, as a share of the spread of its mean
_SECONDARY = 0.5  # the relevance of shape and texture, beside that of a stain or the size


def examples_of(
    kind: str, ids: Iterable[int], objects: Array, table: Columns, classes: Array, image: Image, assay: Assay
) -> list[Example]:
    """`table` has the objects' measurements and relations, and `classes` is indexed by id."""
    ids = list(dict.fromkeys(ids))
    if unknown := np.setdiff1d(ids, table["id"]).tolist():
        raise InputError(f"There is no object {unknown[0]}; choose ids from the table.")
    features = _features(table, image, assay)
    spreads = {
        value: {name: _spread(column[classes[table["id"]] == value]) for name, column in features.items()}
        for value in set(classes[ids].tolist())
    }
    mark = fingerprint(image)
    examples = []
    for number, row, point in zip(ids, np.searchsorted(table["id"], ids), anchors(objects, ids), strict=True):
        value = int(classes[number])
        known = [(name, own[row], spreads[value][name]) for name, own in features.items() if np.isfinite(own[row])]
        examples.append(Example(kind=kind, object_class=value, image=mark, point=point, features=tuple(known)))
    return examples


def named_ids(examples: Sequence[Example], objects: Array, image: Image) -> list[int]:
    """The object that now lies at each example's place, or 0 if there is none or it is of another image."""
    mark = fingerprint(image) if examples else ""
    return [
        int(objects[own.point]) if own.image == mark and _lies_in(own.point, objects.shape) else 0 for own in examples
    ]


def fingerprint(image: Image) -> str:
    """By its pixels, so that a named object is found again whatever its file is called."""
    stamp = hashlib.sha256(repr(image.data.shape).encode())
    for part in image.data:
        stamp.update(part.tobytes())
    return stamp.hexdigest()[:16]


def check_examples(assay: Assay, image: Image) -> None:
    """Refuse an image that lacks channels which all examples were measured in."""
    shared = _shared_features(assay.examples)
    wanted = [name.removeprefix("mean_") for name in shared if name.startswith("mean_")]
    if missing := [name for name in wanted if name not in signal_names(image)]:
        raise InputError(
            f"The kinds were named in images with {', '.join(missing)}, which this image lacks; "
            "use images with those channels, or take the names back."
        )


def kinds(table: Columns, classes: Array, image: Image, assay: Assay, named: Sequence[int] = ()) -> Array:
    """Each row's kind, which is empty in a class with fewer than two. `named` are the examples' `named_ids`."""
    found = np.full(len(table["id"]), "", np.array(assay.kinds).dtype)
    features = _features(table, image, assay)
    for value in {example.object_class for example in assay.examples}:
        examples = [example for example in assay.examples if example.object_class == value]
        rows = classes[table["id"]] == value
        if len({example.kind for example in examples}) > 1 and rows.any():
            found[rows] = _most_alike(examples, {name: column[rows] for name, column in features.items()})
    for example, number in zip(assay.examples, named, strict=False):
        if number and classes[number] == example.object_class:
            found[table["id"] == number] = example.kind
    return found


def _most_alike(examples: Sequence[Example], features: Columns) -> Array | str:
    from scipy.spatial import KDTree  # slow to load, and the dock opens without it

    names = [name for name in _shared_features(examples) if name in features]
    if _PHYSICAL_SIZE in names:
        names = [name for name in names if name != _PIXEL_SIZE]
    if not names:
        return ""
    stored = [{name: numbers for name, *numbers in example.features} for example in examples]
    values, spreads = np.array([[own[name] for name in names] for own in stored]).transpose(2, 0, 1)
    labels = np.array([example.kind for example in examples])
    priors = np.array([_SECONDARY if name.startswith(("std_", "shape")) else 1 for name in names])
    weights = _weights(values, labels, _variances(names, spreads), priors)
    points = np.column_stack([features[name] for name in names])
    points = np.where(np.isfinite(points), points, values.mean(axis=0))
    return labels[KDTree(values * weights).query(points * weights)[1]]


def _variances(names: Sequence[str], spreads: Array) -> Array:
    """Among all objects. Each has a floor, or a feature that is only noise would look as telling as any."""
    own = dict(zip(names, np.mean(spreads**2, axis=0), strict=True))

    def least(name: str) -> float:
        if name.startswith("shape"):
            return _LEAST_SHAPE_SPREAD**2
        found = re.fullmatch(r"std_(.*)|ring_mean_(.*) within .*", name)
        return _LEAST_SIGNAL_SPREAD**2 * own.get(f"mean_{found[1] or found[2]}", 0.0) if found else 0.0

    return np.array([max(own[name], least(name)) for name in names])


def _weights(values: Array, labels: Array, overall: Array, priors: Array) -> Array:
    """A factor for each feature. Every pair of kinds brings in the features that part it best."""
    groups = [values[labels == kind] for kind in np.unique(labels)]
    means = np.array([group.mean(axis=0) for group in groups])
    within = np.mean([group.var(axis=0) for group in groups], axis=0)
    noise = np.sqrt(within + _DOUBT * overall + 1e-12 * (1 + means**2).mean(axis=0))
    first, second = np.triu_indices(len(groups), 1)
    relevance = priors * np.abs(means[first] - means[second]) / noise
    relevance /= np.maximum(relevance.max(axis=1, keepdims=True), 1e-12)
    return np.maximum(relevance.max(axis=0) - _LEAST_RELEVANCE, 0) / noise


def _features(table: Columns, image: Image, assay: Assay) -> Columns:
    """Nothing about position, and nothing whose meaning changes with the unit of length."""
    features = {name: own for name, own in table.items() if name.startswith(("mean_", "std_"))}
    features[_PIXEL_SIZE] = np.log(table["pixels"])
    if image.spacing_mm:
        features[_PHYSICAL_SIZE] = np.log(table["diameter"] * image.spacing_mm[0] / image.spacing[0])
    features["shape roundness"] = table["circularity" if image.ndim == 2 else "sphericity"]
    features["shape axes"] = (table["minor_axis"] + min(image.spacing)) / (table["major_axis"] + min(image.spacing))
    features |= {name: own for name, own in table.items() if name.startswith(("count_class_", "parent_ratio_"))}
    if ring := assay.ring:  # a ring of another width is another measurement
        ringed = (name for name in table if name.startswith(("ring_mean_", "ring_ratio_")))
        features |= {f"{name} within {ring.width:g} {ring.unit or 'px'}": table[name] for name in ringed}
    return features


def _shared_features(examples: Sequence[Example]) -> list[str]:
    names = [{name for name, _, _ in example.features} for example in examples]
    return sorted(set.intersection(*names)) if names else []


def _spread(values: Array) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.std()) if len(finite) else 0.0


def _lies_in(point: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    return len(point) == len(shape) and all(at < length for at, length in zip(point, shape, strict=True))

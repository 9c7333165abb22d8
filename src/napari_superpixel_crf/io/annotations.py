"""QuPath's annotations, read from GeoJSON and drawn as strokes."""

import gzip
import json
import math
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .._files import PathLike, reading
from ..errors import InputError
from ..image import Array, Box
from ..labels import MAX_CLASS, PaintClass, numbered_class
from ..regions.drawing import fill_rings, trace_line

ANNOTATION_ENDINGS = (".geojson", ".json", ".geojson.gz", ".json.gz", ".geojson.zip")
"""How the names of QuPath's exports end."""

_LINE_WIDTH = 5  # pixels of the strokes, at any downsampling
_FARTHEST = 1e9  # pixels
_NOT_ANNOTATIONS = ("detection", "cell", "tile", "tmacore", "tma_core")
_FRAME = "Region*"  # QuPath's class for a box to work in


@dataclass(frozen=True, eq=False)
class AnnotatedShape:
    """One polygon or line.

    Attributes
    ----------
    name
        That of its class. One that ends in ``*``, such as ``Ignore*``, is no class, and clears what it covers.
    rings
        A polygon's outer ring and holes, or the one line: (n, 2) corners in (y, x), from the slide's outer corner.
    is_line
        Whether it is a line.
    """

    name: str
    rings: list[Array]
    is_line: bool = False

    @cached_property
    def bounds(self) -> Array:
        """The least and the greatest (y, x)."""
        return np.array([self.rings[0].min(axis=0), self.rings[0].max(axis=0)])

    @property
    def enclosed(self) -> float:
        """The area within its outer ring, which is 0 for a line."""
        y, x = self.rings[0].T
        return 0.0 if self.is_line else abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2


@dataclass(frozen=True)
class Annotations:
    """The classified annotations of one slide.

    Attributes
    ----------
    classes
        The number, name and colour of each class.
    shapes
        Largest first, which is the order of drawing: so one that is nested in another wins.
    notices
        Sentences about what was left out.
    """

    classes: tuple[PaintClass, ...]
    shapes: tuple[AnnotatedShape, ...]
    notices: tuple[str, ...] = ()

    def numbered_after(self, known: Sequence[PaintClass]) -> "Annotations":
        """Number the classes to go with those of other slides or of a project.

        Parameters
        ----------
        known
            These keep their numbers and colours. Names match whatever their case.

        Returns
        -------
        Annotations
            Its `classes` are the `known` ones, and then its further ones under the lowest free numbers.

        Raises
        ------
        InputError
            If that makes more than 32 classes.
        """
        return replace(self, classes=_numbered(((kind.name, kind.colour) for kind in self.classes), known))

    def rasterise(self, box: Box, downsample: float | Sequence[float] = 1) -> Array:
        """Draw a part as strokes. A pixel belongs to a polygon if its centre does, and lines are 5 pixels wide.

        Parameters
        ----------
        box
            The rows and columns to draw, in downsampled pixels, as slices with a stop.
        downsample
            The slide's pixels in one of the strokes', or that for each of (y, x).

        Returns
        -------
        ndarray
            uint8 class numbers in the shape of `box`, with 0 where nothing is annotated.
        """
        start = np.array([span.start or 0 for span in box])
        stop = np.array([span.stop for span in box])
        strokes = np.zeros(stop - start, np.uint8)
        values = {kind.name.casefold(): kind.value for kind in self.classes}
        bounds = self._bounds / downsample
        is_near = ((bounds[:, 0] < stop + _LINE_WIDTH) & (bounds[:, 1] > start - _LINE_WIDTH)).all(axis=1)
        for shape in (self.shapes[index] for index in np.flatnonzero(is_near)):
            value = values.get(shape.name.casefold(), 0)
            rings = [ring / downsample - 0.5 - start for ring in shape.rings]
            if shape.is_line:
                trace_line(strokes, rings[0], _LINE_WIDTH, value)
            else:
                fill_rings(strokes, rings, value)
        return strokes

    @cached_property
    def _bounds(self) -> Array:
        return np.reshape([shape.bounds for shape in self.shapes], (-1, 2, 2))


def read_annotations(path: PathLike) -> Annotations:
    """Read the annotations that QuPath has exported as GeoJSON.

    Detections, points, unclassified annotations and those on other planes than the first are left out, with a notice.
    If no annotation has a class, their names stand for classes.

    Parameters
    ----------
    path
        A FeatureCollection, a list of features or one feature, which may be compressed with gzip or zip.

    Returns
    -------
    Annotations
        With the classes numbered from 1 in order of name.

    Raises
    ------
    InputError
        If the file is not GeoJSON, or has no classified annotation, or more than 32 classes.
    """
    left_out = Counter[str]()
    shapes = []
    colours: dict[str, str | None] = {}
    with reading(path, "GeoJSON file") as file:
        features = list(_features(json.loads(_content(file))))
        annotations = [own for own in features if not _is_detection(own)]
        left_out["detection(s)"] = len(features) - len(annotations)
        is_by_name = not any(_class_of(own["properties"], False)[0] for own in annotations)
        for own in annotations:
            name, colour = _class_of(own["properties"], is_by_name)
            plane = own["geometry"].get("plane", {})
            if not name or name == _FRAME:
                left_out["annotation(s) with no class"] += 1
            elif plane.get("z", 0) > 0 or plane.get("t", 0) > 0:
                left_out["annotation(s) on other slices or time points"] += 1
            elif found := list(_shapes(name, own["geometry"])):
                shapes += found
                colours[name] = colours.get(name) or colour
            else:
                left_out["annotation(s) of points"] += 1
    notices = tuple(f"Left out {count} {what}." for what, count in left_out.items() if count)
    named = sorted((pair for pair in colours.items() if not pair[0].endswith("*")), key=lambda pair: pair[0].casefold())
    if not named:
        cure = "give the outlines a class in QuPath, and export them as GeoJSON."
        raise InputError(" ".join([f"{path} has no classified annotation; {cure}", *notices]))
    return Annotations(_numbered(named, ()), tuple(sorted(shapes, key=lambda shape: -shape.enclosed)), notices)


def _content(path: Path) -> bytes:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            return archive.read(archive.namelist()[0])
    return gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()


def _features(content: Any) -> Iterator[dict[str, Any]]:
    """Those with a geometry, also from within an exported hierarchy."""
    if isinstance(content, list):
        for item in content:
            yield from _features(item)
    elif "features" in content:
        yield from _features(content["features"])
    else:
        properties = content.get("properties") or {}
        if content.get("geometry") and properties.get("objectType") != "root":
            yield content | {"properties": properties}
        yield from _features(properties.get("childObjects", []))


def _is_detection(feature: dict[str, Any]) -> bool:
    """QuPath 0.2 has the type in an id such as ``PathCellObject``, and 0.3 in ``object_type``."""
    properties = feature["properties"]
    kind = properties.get("objectType") or properties.get("object_type") or feature.get("id")
    return str(kind).lower().removeprefix("path").removesuffix("object") in _NOT_ANNOTATIONS


def _class_of(properties: dict[str, Any], is_by_name: bool) -> tuple[str, str | None]:
    """The name, which is empty for none, and any colour."""
    own = properties if is_by_name else properties.get("classification") or {}
    own = own if isinstance(own, dict) else {"name": own}
    name = own.get("names") or own.get("name") or ""
    name = ": ".join(name) if isinstance(name, list) else str(name)
    colour = own.get("color", own.get("colorRGB"))
    if isinstance(colour, list):
        return name.strip(), "#" + bytes(map(int, colour[:3])).hex()
    return name.strip(), f"#{colour & 0xFFFFFF:06x}" if isinstance(colour, int) else None


def _shapes(name: str, geometry: dict[str, Any]) -> Iterator[AnnotatedShape]:
    kind = geometry["type"]
    if kind == "GeometryCollection":
        for own in geometry["geometries"]:
            yield from _shapes(name, own)
        return
    for piece in geometry["coordinates"] if kind.startswith("Multi") else [geometry["coordinates"]]:
        if piece and kind.endswith("Polygon"):
            yield AnnotatedShape(name, list(map(_corners, piece)))
        elif piece and kind.endswith("LineString"):
            yield AnnotatedShape(name, [_corners(piece)], is_line=True)


def _corners(coordinates: Any) -> Array:
    corners = np.array(coordinates, float)[:, [1, 0]]
    if not math.isfinite(reach := np.abs(corners).max()) or reach > _FARTHEST:
        raise ValueError("a corner lies on no slide")
    return corners


def _numbered(named: Iterable[tuple[str, str | None]], known: Sequence[PaintClass]) -> tuple[PaintClass, ...]:
    classes = list(known)
    free = (value for value in range(1, MAX_CLASS + 1) if all(kind.value != value for kind in known))
    for name, colour in named:
        if all(kind.name.casefold() != name.casefold() for kind in classes):
            if (value := next(free, None)) is None:
                raise InputError(f"The annotations have more than {MAX_CLASS} classes; merge some in QuPath.")
            usual = numbered_class(value)
            classes.append(replace(usual, name=name, colour=colour or usual.colour))
    return tuple(classes)

"""A searchable collection of studies, each represented by its most prominent lesion."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .._archive import read_archive, write_archive
from .._files import PathLike, reading
from ..errors import InputError
from ..image import Array, Image
from ._descriptor import THUMBNAIL_SIDE, Lesion, describe_lesion, key_slices, thumbnail
from ._distance import Histograms, Judgements, find_queries, learn_weights, pair, relations
from .table import has_suv

SUFFIX = ".lesions"
_KIND, _VERSION = "lesion index", 1


@dataclass(frozen=True, eq=False)
class Case:
    """What is kept of a study. Only pixels go into it, and nothing from a file's header."""

    histograms: dict[str, Array]
    centre: tuple[int, ...]
    thumbnail: Array
    slices: Array
    in_suv: bool

    @classmethod
    def of(cls, image: Image, objects: Array, position: bool = True) -> "Case":
        """Describe the most prominent lesion among `objects`, which is a mask or numbered objects."""
        lesion = Lesion.most_prominent(image, np.asarray(objects))
        centre = tuple(lesion.centre.tolist())
        pictures = thumbnail(lesion), key_slices(lesion, position)
        return cls(describe_lesion(lesion, position), centre, *pictures, has_suv(image))


@dataclass(frozen=True, eq=False)
class LesionIndex:
    """Cases by name, with the judgements made on them. It never changes: `judged` and `relearned` give a new one.

    Attributes
    ----------
    paths
        Where each case's study is.
    position
        Whether the place of a lesion in the body counts.
    learned
        The weight of each bin, or None for uniform weights.
    """

    cases: Mapping[str, Case]
    paths: Mapping[str, Path]
    position: bool = True
    judgements: Judgements = field(default_factory=dict)
    learned: Array | None = None

    @property
    def names(self) -> list[str]:
        return list(self.cases)

    @cached_property
    def histograms(self) -> Histograms:
        return Histograms.stack([list(case.histograms.values()) for case in self.cases.values()])

    @property
    def weights(self) -> Array:
        return np.ones(len(self.histograms.groups)) if self.learned is None else self.learned

    @property
    def importance(self) -> dict[str, float]:
        """The mean weight of each histogram."""
        groups = self.histograms.groups
        means = np.bincount(groups, self.weights) / np.bincount(groups)
        return dict(zip(self.case(self.names[0]).histograms, means.tolist(), strict=True))

    def case(self, name: str) -> Case:
        if name not in self.cases:
            raise InputError(f"The index has no case {name!r}; use a study's folder name, such as {self.names[0]!r}.")
        return self.cases[name]

    def path(self, name: str) -> Path:
        return self.paths[name]

    def thumbnail(self, name: str) -> Array:
        """An RGB picture of the lesion."""
        return self.case(name).thumbnail

    def centre(self, name: str) -> tuple[int, ...]:
        """The (z, y, x) voxel at the middle of the lesion."""
        return self.case(name).centre

    def describe(self, image: Image, objects: Array) -> Case:
        """A query from a study that need not be in the index."""
        return Case.of(image, objects, self.position)

    def query(self, query: str | Case, count: int = 10) -> list[tuple[str, float]]:
        """The nearest cases with their distances, nearest first. A case given by name does not find itself."""
        case = self.case(query) if isinstance(query, str) else query
        if list(case.histograms) != list(self.case(self.names[0]).histograms):
            raise InputError("The query was described with other settings; describe it with this index.")
        distances = self.histograms.distances(np.concatenate(list(case.histograms.values())), self.weights)
        ranked = sorted(zip(self.names, distances.tolist(), strict=True), key=lambda hit: hit[1])
        return [hit for hit in ranked if hit[0] != query][: max(count, 0)]

    def judged(self, query_name: str, hit_name: str, similar: bool | None) -> "LesionIndex":
        """With this judgement in place of any on the same pair; None withdraws it. The weights stay as they are."""
        key = pair(query_name, hit_name)
        if similar is None:
            return replace(self, judgements={other: value for other, value in self.judgements.items() if other != key})
        return self.with_judgements({key: similar})

    def with_judgements(self, judgements: Judgements) -> "LesionIndex":
        """Like `judged`, for many pairs."""
        for first, second in judgements:
            self.case(first), self.case(second)
            if first == second:
                raise InputError(f"{first!r} is compared with itself; judge two different cases.")
        added = {pair(*names): bool(similar) for names, similar in judgements.items()}
        return replace(self, judgements={**self.judgements, **added})

    def relearned(self) -> "LesionIndex":
        """With weights learned from all its judgements: uniform until a case has a similar and a dissimilar one."""
        related = relations(self.names, self.judgements)
        return replace(self, learned=learn_weights(self.histograms, related) if len(find_queries(related)) else None)

    def save(self, path: PathLike) -> None:
        """Write the index atomically. Studies in or below its folder are found again after that folder has moved."""
        folder = Path(path).resolve().parent
        cases = [
            {"name": name, "path": _portable(self.paths[name], folder), **vars(case)}
            for name, case in self.cases.items()
        ]
        related = relations(self.names, self.judgements)
        content = {"position": self.position, "cases": cases, "relations": related, "weights": self.learned}
        write_archive(path, _KIND, _VERSION, content)

    @classmethod
    def load(cls, path: PathLike) -> "LesionIndex":
        content = read_archive(path, _KIND, _VERSION)
        with reading(path, f"{_KIND} file") as file:
            cases = {str(entry["name"]): _read_case(entry) for entry in content["cases"]}
            paths = {str(entry["name"]): file.resolve().parent / entry["path"] for entry in content["cases"]}
            names, related = list(cases), content["relations"]
            judged = {pair(names[a], names[b]): bool(related[a, b] > 0) for a, b in np.argwhere(np.triu(related, 1))}
            index = cls(cases, paths, bool(content["position"]), judged, content["weights"])
            layouts = {tuple((name, bins.shape) for name, bins in case.histograms.items()) for case in cases.values()}
            numbers = np.vstack([index.histograms.bins, index.weights])
            if len(layouts) != 1 or index.weights.ndim != 1 or not (np.isfinite(numbers) & (numbers >= 0)).all():
                raise ValueError("the histograms and weights do not fit together")
            return index


def _portable(study: Path, folder: Path) -> str:
    study = study.resolve()
    return (study.relative_to(folder) if study.is_relative_to(folder) else study).as_posix()


def _read_case(entry: dict[str, Any]) -> Case:
    z, y, x = map(int, entry["centre"])
    picture, slices = entry["thumbnail"].reshape(THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3), entry["slices"]
    if slices.ndim != 4 or slices.shape[1] != 2 or not slices.size or not picture.dtype == slices.dtype == np.uint8:
        raise ValueError("the pictures have the wrong shape or type")
    return Case(dict(entry["histograms"]), (z, y, x), picture, slices, bool(entry["in_suv"]))

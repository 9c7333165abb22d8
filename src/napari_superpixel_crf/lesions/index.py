"""A searchable collection of studies, each represented by its most prominent lesion."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from .._archive import read_archive, write_archive
from .._files import PathLike, reading
from ..errors import InputError
from ..image import Array, Image
from ._case import Case as Case
from ._case import case_from_content, case_to_content
from ._distance import Histograms, Judgements, find_queries, judgement_key, learn_weights, relation_matrix
from ._places import find_studies, stored_path

SUFFIX = ".lesions"
"""The ending of an index file."""
_KIND = "lesion index"
_VERSION = 2


@dataclass(frozen=True, eq=False)
class LesionIndex:
    """Cases by name, with the judgements made on them. It never changes: `judged` and `relearned` give a new one.

    Attributes
    ----------
    cases
        Each study's case, by name.
    paths
        Where each case's study is, if that is known.
    position
        Whether the place of a lesion in the body counts.
    judgements
        Whether two cases are similar, under their names in sorted order.
    learned
        Shape (bins,): the learned weight of each bin, or None for uniform weights.
    """

    cases: Mapping[str, Case]
    paths: Mapping[str, Path]
    position: bool = True
    judgements: Judgements = field(default_factory=dict)
    learned: Array | None = None

    @property
    def names(self) -> list[str]:
        """The names of the cases, in order."""
        return list(self.cases)

    @cached_property
    def histograms(self) -> Histograms:
        """All cases' histograms, with a row of bins for each case."""
        return Histograms.stack([list(case.histograms.values()) for case in self.cases.values()])

    @property
    def weights(self) -> Array:
        """Shape (bins,): the weights that a query uses, learned or uniform. Their mean is 1."""
        return np.ones(len(self.histograms.groups)) if self.learned is None else self.learned

    @property
    def importance(self) -> dict[str, float]:
        """The mean weight of each histogram, by its name."""
        groups = self.histograms.groups
        means = np.bincount(groups, self.weights) / np.bincount(groups)
        return dict(zip(self.case(self.names[0]).histograms, means.tolist(), strict=True))

    def case(self, name: str) -> Case:
        """Look up a case.

        Parameters
        ----------
        name
            One of `names`.

        Returns
        -------
        case : Case
            What is kept of that study.

        Raises
        ------
        InputError
            If the index has no such case.
        """
        if name not in self.cases:
            raise InputError(f"The index has no case {name!r}; use a study's folder name, such as {self.names[0]!r}.")
        return self.cases[name]

    def path(self, name: str) -> Path:
        """Look up where a case's study is.

        Parameters
        ----------
        name
            One of `names`.

        Returns
        -------
        path : Path
            The study's folder or file, which may no longer exist.

        Raises
        ------
        KeyError
            If the index has no such case.
        InputError
            If the index does not know where the study is. `locate_studies` tells it.
        """
        if name in self.cases and name not in self.paths:
            raise InputError(f"The index does not say where {name} is; locate the studies' folder.")
        return self.paths[name]

    def thumbnail(self, name: str) -> Array:
        """Look up the picture of a case's lesion.

        Parameters
        ----------
        name
            One of `names`.

        Returns
        -------
        picture : ndarray
            Shape (128, 128, 3), uint8 RGB.

        Raises
        ------
        InputError
            If the index has no such case.
        """
        return self.case(name).thumbnail

    def centre(self, name: str) -> tuple[int, ...]:
        """Look up the middle of a case's lesion.

        Parameters
        ----------
        name
            One of `names`.

        Returns
        -------
        centre : tuple
            The (z, y, x) index of a voxel of the lesion.

        Raises
        ------
        InputError
            If the index has no such case.
        """
        return self.case(name).centre

    def describe(self, image: Image, objects: Array) -> Case:
        """Make a query from a study that need not be in the index.

        Parameters
        ----------
        image
            The study: a volume with a CT channel in HU and a PET channel. A spacing without a unit is taken as mm.
        objects
            A mask or numbered lesions, in the study's (z, y, x) shape. The one with the largest total uptake is
            described.

        Returns
        -------
        case : Case
            Described with this index's `position`.

        Raises
        ------
        InputError
            If the study lacks a CT or a PET, or the mask is empty or does not fit.
        """
        return Case.of(image, objects, self.position)

    def query(self, query: str | Case, count: int = 10) -> list[tuple[str, float]]:
        """Rank the cases by their weighted histogram intersection distance from a query.

        Parameters
        ----------
        query
            One of `names`, or a case from `describe`. A case given by name does not find itself.
        count
            The most cases to return.

        Returns
        -------
        hits : list
            Pairs of a name and its distance, nearest first. With uniform weights, distances go from 0 to 1.

        Raises
        ------
        InputError
            If the index has no such case, or the query was described with another `position`.
        """
        case = self.case(query) if isinstance(query, str) else query
        if list(case.histograms) != list(self.case(self.names[0]).histograms):
            raise InputError("The query was described with other settings; describe it with this index.")
        distances = self.histograms.distances(np.concatenate(list(case.histograms.values())), self.weights)
        ranked = sorted(zip(self.names, distances.tolist(), strict=True), key=lambda hit: hit[1])
        return [hit for hit in ranked if hit[0] != query][: max(count, 0)]

    def judged(self, query_name: str, hit_name: str, similar: bool | None) -> LesionIndex:
        """Make or withdraw one judgement. It holds both ways, and replaces any on the same pair.

        Parameters
        ----------
        query_name
            One of `names`.
        hit_name
            Another.
        similar
            Whether the two are similar. None withdraws the judgement.

        Returns
        -------
        index : LesionIndex
            A new index. Its weights stay as they are until `relearned`.

        Raises
        ------
        InputError
            If a judgement names an unknown case, or one case twice.
        """
        key = judgement_key(query_name, hit_name)
        if similar is None:
            return replace(self, judgements={other: value for other, value in self.judgements.items() if other != key})
        return self.with_judgements({key: similar})

    def with_judgements(self, judgements: Judgements) -> LesionIndex:
        """Like `judged`, for many pairs.

        Parameters
        ----------
        judgements
            Whether two cases are similar, under their names in either order.

        Returns
        -------
        index : LesionIndex
            A new index. Its weights stay as they are until `relearned`.

        Raises
        ------
        InputError
            If a judgement names an unknown case, or one case twice.
        """
        for first, second in judgements:
            for name in (first, second):
                self.case(name)  # refuses an unknown name
            if first == second:
                raise InputError(f"{first!r} is compared with itself; judge two different cases.")
        added = {judgement_key(*names): bool(similar) for names, similar in judgements.items()}
        return replace(self, judgements={**self.judgements, **added})

    def with_case(self, name: str, case: Case, path: Path) -> LesionIndex:
        """Add a study.

        Parameters
        ----------
        name
            A name that is not among `names`.
        case
            From `describe`.
        path
            Where the study is.

        Returns
        -------
        index : LesionIndex
            A new index.

        Raises
        ------
        InputError
            If the name is taken.
        """
        if name in self.cases:
            raise InputError(f"The index has a study named {name!r}; remove that one, or rename the new one's folder.")
        return replace(self, cases={**self.cases, name: case}, paths={**self.paths, name: path})

    def without_case(self, name: str) -> LesionIndex:
        """Leave out a study, and the judgements on it.

        Parameters
        ----------
        name
            One of `names`.

        Returns
        -------
        index : LesionIndex
            A new index. Its weights stay as they are until `relearned`.

        Raises
        ------
        InputError
            If the index has no such case, or no other.
        """
        self.case(name)
        if len(self.cases) == 1:
            raise InputError(f"{name} is the index's only study; add another before you remove it.")
        return replace(
            self,
            cases={other: case for other, case in self.cases.items() if other != name},
            paths={other: path for other, path in self.paths.items() if other != name},
            judgements={pair: similar for pair, similar in self.judgements.items() if name not in pair},
        )

    def relearned(self) -> LesionIndex:
        """Learn the weights from all the judgements.

        Returns
        -------
        index : LesionIndex
            A new index. Its weights are uniform until some case has both a similar and a dissimilar one.
        """
        relations = relation_matrix(self.names, self.judgements)
        return replace(
            self, learned=learn_weights(self.histograms, relations) if len(find_queries(relations)) else None
        )

    def save(self, path: PathLike) -> None:
        """Write the index atomically. The file names the studies, but no folder above them.

        Parameters
        ----------
        path
            The file, by convention ending in ``.lesions``.

        Raises
        ------
        InputError
            If the index is too large for one file, or the file cannot be written.
        """
        folder = Path(path).resolve().parent
        cases = [
            {"name": name, "path": stored_path(name, self.paths.get(name), folder), **case_to_content(case)}
            for name, case in self.cases.items()
        ]
        relations = relation_matrix(self.names, self.judgements)
        content = {"position": self.position, "cases": cases, "relations": relations, "weights": self.learned}
        write_archive(path, _KIND, _VERSION, content)

    @classmethod
    def load(cls, path: PathLike) -> LesionIndex:
        """Read an index. This runs no code from the file.

        Parameters
        ----------
        path
            A file that `save` wrote, in this release or an earlier one.

        Returns
        -------
        index : LesionIndex
            With its judgements and weights.

        Raises
        ------
        InputError
            If the file is missing, damaged, of another kind or from a newer release.
        """
        content = read_archive(path, _KIND, _VERSION)
        with reading(path, f"{_KIND} file") as file:
            cases = {str(stored["name"]): case_from_content(stored) for stored in content["cases"]}
            paths = find_studies({str(one["name"]): one["path"] for one in content["cases"]}, file.resolve().parent)
            names = list(cases)
            relations = content["relations"]
            judged = {
                judgement_key(names[a], names[b]): bool(relations[a, b] > 0)
                for a, b in np.argwhere(np.triu(relations, 1))
            }
            index = cls(cases, paths, bool(content["position"]), judged, content["weights"])
            layouts = {tuple((name, bins.shape) for name, bins in case.histograms.items()) for case in cases.values()}
            numbers = np.vstack([index.histograms.bins, index.weights])
            if len(layouts) != 1 or index.weights.ndim != 1 or not (np.isfinite(numbers) & (numbers >= 0)).all():
                raise ValueError("the histograms and weights do not fit together")
            return index

"""The expert for what filters cannot see: a ridge regression on DINOv2's tokens."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from ...image import Array, Image
from ...pretrained import DINO
from ...regions._filters import Steps
from .._painting import FOLDS, Painting
from .._prepared import PreparedImage, ScaledImage
from .._training import Training
from .expert import CrossValidation, Expert, Prediction
from .tokens import N_FEATURES, OVERLAP, Tokens, cell_for, token_steps

E = lambda n, d: float(os.environ.get(n, d))
_RIDGE = E("RIDGE", 1.0)
_GAIN = E("GAIN", 5.0)  # log odds for a target of 1
_PRIOR = E("PRIOR", 0.0)
_WEIGHTS = f"{DINO.name}@{DINO.revision}"


@dataclass(frozen=True)
class PretrainedExpert(Expert):
    """`coefficients` has a row for each feature and then the constant, and a column for each class.

    A token spans `cell` pixels of the first training image. `weights` names the network's.
    """

    coefficients: Annotated[Array, Field(alias="coefficients")]
    cell: Annotated[int, Field(alias="cell")]
    weights: Annotated[str, Field(alias="weights")] = _WEIGHTS
    kind: Annotated[Literal["pretrained"], Field(alias="kind")] = "pretrained"

    @classmethod
    def fit(cls, training: Training) -> tuple["PretrainedExpert", CrossValidation]:
        expert, held_out = cls._of(training.painting)
        return expert, CrossValidation([expert.predict(scaled) for scaled in training.images], held_out, prior=_PRIOR)

    def predict(self, scaled: ScaledImage) -> Prediction:
        graph = scaled.superpixels.graph
        tokens = Tokens.of(scaled.image, self.cell * scaled.zoom)
        odds = (
            tokens.values().reshape(-1, N_FEATURES).astype(np.float32) @ self.coefficients[:-1] + self.coefficients[-1]
        )
        cells, shares = scaled.superpixels.remember(("tokens", tokens.steps), lambda: tokens.around(graph.centroids))
        return Prediction(np.einsum("nk,nkc->nc", shares, odds[cells]))

    def check(self, n_channels: int, n_classes: int) -> None:
        if self.coefficients.shape != (N_FEATURES + 1, n_classes) or self.cell not in range(1, 129):
            raise ValueError("The regression does not fit the tokens or the classes.")
        if self.weights != _WEIGHTS:
            raise ValueError("The model needs other weights.")

    def tile_needs(self, image: Image, zoom: float) -> tuple[Steps, tuple[float, ...]]:
        steps = token_steps(self.cell * zoom, image.voxel)
        return steps, (steps[0], OVERLAP * steps[1], OVERLAP * steps[2])

    @classmethod
    def _of(cls, painting: Painting) -> tuple["PretrainedExpert", Array]:
        return painting.remember("pretrained", lambda: cls._learn(painting))

    @classmethod
    def _learn(cls, painting: Painting) -> tuple["PretrainedExpert", Array]:
        cell = cell_for(painting.kept[0].image)
        samples = painting.samples
        rows = np.ones((len(samples.where), N_FEATURES + 1), np.float32)
        start = 0
        for part in painting.kept:
            tokens = Tokens.of(part.image, cell * part.zoom)
            cells, shares = tokens.around(
                np.transpose(np.unravel_index(part.samples.where, part.image.planes.shape[1:]))
            )
            rows[start : start + len(cells), :-1] = np.einsum(
                "nk,nkf->nf", shares.astype(np.float32), tokens.values().reshape(-1, N_FEATURES)[cells]
            )
            start += len(cells)
        targets = np.where(samples.classes[:, np.newaxis] == painting.classes, _GAIN, -_GAIN)
        ridge = np.diag(np.append(np.full(N_FEATURES, _RIDGE * (0.1 if painting.is_dense else 1)), 1e-6))

        def solve(weights: Array) -> Array:
            weighted = rows.T * (weights / weights.sum()).astype(np.float32)
            return np.linalg.solve(weighted @ rows + ridge, weighted @ targets).astype(np.float32)

        members = np.array([rows @ solve(samples.weights * (samples.folds != fold)) for fold in range(FOLDS)])
        return cls(solve(samples.weights), cell), samples.held_out(members)


def tokens_for(experts: Sequence[Expert], images: list[PreparedImage], zooms: list[float]) -> list[Tokens]:
    """What a trained model's `experts` read of these images, or with no experts what training on them will read."""
    cell = next((own.cell for own in experts if isinstance(own, PretrainedExpert)), cell_for(images[0]))
    return [Tokens.of(image, cell * zoom) for image, zoom in zip(images, zooms, strict=True)]

"""The expert for what filters cannot see: a ridge regression on DINOv2's tokens."""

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
from .filters import core_targets
from .tokens import N_FEATURES, OVERLAP, Tokens, cell_for, token_steps

_RIDGE = {False: 15.0, True: 0.2}  # for strokes, and for full masks
_TARGET = {False: 8.0, True: 5.0}  # log odds; the stronger ridge shrinks them more
_WEIGHTS = f"{DINO.name}@{DINO.revision}"


@dataclass(frozen=True)
class PretrainedExpert(Expert):
    """`coefficients` has a row for each feature and the constant, and a column for each class and perhaps for cores.

    A token spans `cell` pixels of the first training image. `weights` names the network's.
    """

    least_trust = 0.2  # its tokens are coarse, so where it is no help it would only blur the others

    coefficients: Annotated[Array, Field(alias="coefficients")]
    n_classes: Annotated[int, Field(alias="n_classes")]
    cell: Annotated[int, Field(alias="cell")]
    weights: Annotated[str, Field(alias="weights")] = _WEIGHTS
    kind: Annotated[Literal["pretrained"], Field(alias="kind")] = "pretrained"

    @classmethod
    def fit(cls, training: Training) -> tuple["PretrainedExpert", CrossValidation]:
        painting = training.painting
        cell = cell_for(painting.kept[0].image)
        samples = painting.samples
        targets = samples.classes[:, np.newaxis] == painting.classes
        if all(part.strokes.is_dense and part.instances is not None for part in painting.kept):
            targets = np.column_stack([targets, np.concatenate([core_targets(part) for part in painting.kept])])
        coefficients, held_out = _regress(painting, cell, np.float32(_TARGET[painting.is_dense]) * (2 * targets - 1))
        expert = cls(coefficients, len(painting.classes), cell)
        predictions = [expert.predict(scaled) for scaled in training.images]
        return expert, CrossValidation(predictions, held_out[:, : expert.n_classes])

    def predict(self, scaled: ScaledImage) -> Prediction:
        superpixels = scaled.superpixels
        tokens = Tokens.of(scaled.image, self.cell * scaled.zoom)
        odds = tokens.times(self.coefficients[:-1]) + self.coefficients[-1]
        at_regions = superpixels.remember(("tokens", tokens.steps), lambda: tokens.at(superpixels.graph.centroids))
        grids = [tokens.upsampled(own) for own in odds.T]
        cores = grids.pop() if len(grids) > self.n_classes else None
        return Prediction(at_regions @ odds[:, : self.n_classes], grids, cores)

    def check(self, n_channels: int, n_classes: int) -> None:
        checks = (
            self.coefficients.shape in ((N_FEATURES + 1, n_classes), (N_FEATURES + 1, n_classes + 1)),
            self.n_classes == n_classes,
            self.cell in range(1, 129),
            self.weights == _WEIGHTS,
        )
        if not all(checks):
            raise ValueError("The regression does not fit the network or the classes.")

    def tile_needs(self, image: Image, zoom: float) -> tuple[Steps, tuple[float, ...]]:
        steps = token_steps(self.cell * zoom, image.voxel)
        return steps, (steps[0], OVERLAP * steps[1], OVERLAP * steps[2])


def tokens_for(experts: Sequence[Expert], images: list[PreparedImage], zooms: list[float]) -> list[Tokens]:
    """What a trained model's `experts` read of these images, or with no experts what training on them will read."""
    cells = [own.cell for own in experts if isinstance(own, PretrainedExpert)] if experts else [cell_for(images[0])]
    return [Tokens.of(image, cell * zoom) for cell in cells for image, zoom in zip(images, zooms, strict=True)]


def _regress(painting: Painting, cell: int, targets: Array) -> tuple[Array, Array]:
    """The coefficients for the samples' targets, and each sample's answer without its own fold.

    A sample is interpolated from four tokens, which many samples share, so the sums run over the tokens.
    """
    from scipy import linalg, sparse

    samples = painting.samples
    tables = []
    blocks = []
    for part in painting.kept:
        tokens = Tokens.of(part.image, cell * part.zoom)
        shares = tokens.at(np.transpose(np.unravel_index(part.samples.where, part.image.planes.shape[1:])))
        used = np.unique(shares.indices)
        tables.append(tokens.table(used))
        blocks.append(shares[:, used])
    table = np.pad(np.concatenate(tables), ((0, 0), (0, 1)), constant_values=1)
    shares = sparse.block_diag(blocks, "csr")
    ridge = np.diag(np.append(np.full(N_FEATURES, _RIDGE[painting.is_dense]), 1e-6))

    def sums(fold: int) -> tuple[Array, Array]:
        rows = np.flatnonzero(samples.folds == fold)
        used = np.unique(shares[rows].indices)
        own = shares[rows][:, used]
        weighted = own.T * samples.weights[rows].astype(np.float32)
        return table[used].T @ ((weighted @ own) @ table[used]), table[used].T @ (weighted @ targets[rows])

    def solve(left_out: int) -> Array:
        gram, moments = (sum(own[side] for fold, own in by_fold.items() if fold != left_out) for side in (0, 1))
        factor = linalg.cho_factor(gram + samples.weights[samples.folds != left_out].sum() * ridge, check_finite=False)
        return linalg.cho_solve(factor, moments, check_finite=False).astype(np.float32)

    by_fold = {fold: sums(fold) for fold in np.unique(samples.folds).tolist()}
    members = np.array([shares @ (table @ solve(fold)) for fold in range(FOLDS)])
    return solve(FOLDS), samples.held_out(members)

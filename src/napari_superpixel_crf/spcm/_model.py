"""What a texture classifier has learnt: its encoder, an SVM on the descriptors, and the evidence of each word pair."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from .._progress import Progress, part
from ..image import Array, Image
from ._encoding import Encoder
from ._image_sets import Images, map_images
from ._weighting import learn_shares

_RARE_PAIR = 0.1  # of an average cell: rarer pairs than this give little evidence
_MAX_CENTRES = 1024
_MAX_WEIGHED = 500  # rows that the blocks' shares are learned from, at a cost that grows with its cube
_GAMMA = 0.3
_BLOCK_VARIANCE = 2.0  # what each block is scaled to, which sets the width of its kernel


@dataclass(frozen=True)
class TextureModel:
    """`evidence` has a (classes, words, words) array for each size: how much commoner a pair is in that class."""

    encoder: Encoder
    svm: DescriptorSVM
    evidence: list[Array]

    @classmethod
    def fit(cls, images: Images, classes: Array, groups: Array, progress: Progress) -> TextureModel:
        """Learn from each image's class number and group number."""
        encoder = Encoder.fit(images, classes, part(progress, 0, 0.3))

        def describe(image: Image) -> tuple[Array, list[int], list[Array]]:
            levels = encoder.assign_image(image)
            blocks = encoder.blocks(levels)
            return np.concatenate(blocks), [len(block) for block in blocks], [level.matrix() for level in levels]

        described = map_images(describe, images, part(progress, 0.3, 0.95), "Describing images")
        rows, lengths, matrices = zip(*described, strict=True)
        svm = DescriptorSVM.fit(np.array(rows), np.arange(len(lengths[0])).repeat(lengths[0]), classes, groups)
        progress(1, "Training")
        return cls(encoder, svm, [_pair_evidence(np.array(level), classes) for level in zip(*matrices, strict=True)])


def _pair_evidence(matrices: Array, classes: Array) -> Array:
    """For each class, the log ratio of its mean co-occurrence matrix to the largest of the other classes' means."""
    means = np.array([matrices[classes == number].mean(axis=0) for number in np.unique(classes)])
    others = np.array([np.delete(means, number, axis=0).max(axis=0) for number in range(len(means))])
    floor = _RARE_PAIR / means[0].size
    return np.log((means + floor) / (others + floor))


@dataclass(frozen=True)
class DescriptorSVM:
    """A least-squares SVM on `centres`, calibrated on its exact leave-one-out decisions.

    Its kernel is a sum of Gaussians, one for each block of columns, in the given `shares`. `cuts` part the blocks.

    `_learning.svm` suits the opposite case, many short rows: it whitens in feature space and calibrates on the rows it
    was fitted to, all of which a descriptor of thousands of numbers separates.
    """

    mean: Array
    scale: Array
    centres: Array
    weights: Array
    cuts: Array
    shares: Array

    @classmethod
    def fit(cls, rows: Array, blocks: Array, classes: Array, groups: Array) -> DescriptorSVM:
        """Learn class numbers. Each block, numbered by column, learns its share; a group is left out as a whole."""
        mean = rows.mean(axis=0)
        variances = np.bincount(blocks, rows.var(axis=0))
        scale = (np.maximum(variances, 1e-4) / _BLOCK_VARIANCE)[blocks].astype(np.float32) ** -0.5
        rows = (rows - mean) * scale
        cuts = np.flatnonzero(np.diff(blocks)) + 1
        targets = np.eye(classes.max() + 1)[classes]
        centred = targets - targets.mean()
        few = _spread_over_classes(classes, _MAX_WEIGHED)
        shares, ridge = learn_shares(np.array([*_block_kernels(rows[few], rows[few], cuts)]), centred[few], groups[few])
        chosen = _spread_over_classes(classes, _MAX_CENTRES)
        kernels = _kernels(rows, rows[chosen], cuts, shares)
        eigenvalues, eigenvectors = np.linalg.eigh(kernels[chosen])
        basis = eigenvectors / np.sqrt(np.maximum(eigenvalues, 1e-5))
        weights, left_out = _ridge_with_left_out(kernels @ basis, centred, groups, ridge)
        return cls(mean, scale, rows[chosen], basis @ weights * _fit_temperature(left_out, targets), cuts, shares)

    def predict_proba(self, rows: Array) -> Array:
        """The (n, classes) probabilities of n descriptors."""
        kernels = _kernels((rows - self.mean) * self.scale, self.centres, self.cuts, self.shares)
        return softmax(kernels @ self.weights, axis=1)


def _ridge_with_left_out(design: Array, targets: Array, groups: Array, ridge: float) -> tuple[Array, Array]:
    """Ridge weights, and what each row would be given by a fit without its group."""
    solver = np.linalg.solve(design.T @ design + ridge * np.eye(design.shape[1]), design.T)
    weights = solver @ targets
    errors = targets - design @ weights
    for group in np.unique(groups):
        own = np.flatnonzero(groups == group)
        errors[own] = np.linalg.solve(np.eye(len(own)) - design[own] @ solver[:, own], errors[own])
    return weights, targets - errors


def _spread_over_classes(classes: Array, most: int) -> Array:
    """At `most` so many rows, taken from the classes in turn, so that a rare class keeps all of its own."""
    turns = np.empty(len(classes), int)
    for number, count in enumerate(np.bincount(classes)):
        turns[classes == number] = np.random.default_rng(0).permutation(count)
    return np.sort(np.argsort(turns, kind="stable")[:most])


def _kernels(rows: Array, centres: Array, cuts: Array, shares: Array) -> Array:
    pairs = zip(shares, _block_kernels(rows, centres, cuts), strict=True)
    return np.asarray(sum(share * kernel for share, kernel in pairs))


def _block_kernels(rows: Array, centres: Array, cuts: Array) -> Iterator[Array]:
    for blocks in zip(np.split(rows, cuts, axis=1), np.split(centres, cuts, axis=1), strict=True):
        own, other = (block.astype(np.float64) for block in blocks)
        squares = np.einsum("ij,ij->i", own, own)[:, np.newaxis] + np.einsum("ij,ij->i", other, other)
        yield np.exp(-_GAMMA * (squares - 2 * own @ other.T))


def _fit_temperature(decisions: Array, targets: Array) -> float:
    """The factor on the decisions that gives the least log loss."""
    from scipy.optimize import minimize_scalar  # slow to load, and the docks open without it

    # One imagined error for each class keeps a few easy images from giving certainty.
    soft = (len(targets) * targets + 1) / (len(targets) + targets.shape[1])
    best = minimize_scalar(
        lambda factor: -(soft * log_softmax(factor * decisions, axis=1)).sum(), bounds=(0.1, 30), method="bounded"
    )
    return float(best.x)

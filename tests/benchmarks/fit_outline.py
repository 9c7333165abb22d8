"""Fit the constants with which `Localizer.outline` weighs its proposals and places the border.

Usage: python tests/benchmarks/fit_outline.py DATA --sets SET ... [--rounds N]

The sets are laid out as for proofreading.py. Only even-numbered images are read. A simulated user clicks with the
present constants, and new ones are fitted to all clicks so far. It needs the extra "pretrained", and rewrites
crf/_outline/constants.json.
"""

import argparse
import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from proofreading import first_strokes, read
from scipy import ndimage

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.crf._outline import border, networks, outlining, vote
from napari_superpixel_crf.crf._outline.prompt import Prompt

FILE = Path(vote.__file__).with_name("constants.json")
HIDDEN = 12
OBJECTS = 3  # for each image and model
CLICKS = 3


def next_click(found, truth, rng):
    """Deep in the largest mistake. Half of the clicks are careless."""
    (box,) = ndimage.find_objects((found | truth).view(np.uint8))
    mistakes = (np.pad(part[box], 1) for part in (truth & ~found, found & ~truth))
    depth = sum(map(ndimage.distance_transform_edt, mistakes))[1:-1, 1:-1]
    return tuple(rng.choice(np.argwhere(depth >= rng.choice([1, 0.6]) * depth.max())) + [side.start for side in box])


def clicks_on(inputs, truth, with_sam, rng):
    """What the vote and the border saw at each click on one object."""
    votes, borders = [], []

    def measured(part, proposals, masks, measure=vote.measured):
        rows = measure(part, proposals, masks)
        cells = (np.minimum(part.pixels(axis).astype(int), truth.shape[axis] - 1) for axis in (0, 1))
        flat = masks.reshape(len(masks), -1).astype(np.float32)
        size = truth.sum() / part.step**2
        votes.append((rows, flat @ flat.T / size, flat @ truth[np.ix_(*cells)].ravel() / size))
        return rows

    def cues(*arguments, measure=border.border_cues):
        rows, columns, scores, values = measure(*arguments)
        own, voted = truth[np.ix_(rows, columns)][scores == 0], values[:, 0] > 0.5
        # A wrong choice of proposals says nothing about borders.
        if len(own) and 2 * (own & voted).sum() > 0.5 * (own.sum() + voted.sum()):
            chosen = rng.choice(len(own), 200)
            borders.append((values[chosen], own[chosen]))
        return rows, columns, scores, values

    inputs.kept.clear()
    found, inside, outside = np.zeros_like(truth), [], []
    with patch.object(vote, "measured", measured), patch.object(border, "border_cues", cues):
        for _ in range(CLICKS):
            if (found != truth).any():
                point = next_click(found, truth, rng)
                (inside if truth[point] else outside).append(point)
                found = outlining.outline(inputs, Prompt.checked(inside, outside, None, truth.shape), with_sam)[0]
    return votes, borders


def drawn(rng, count, side=200):
    """Images of lobed, long and crowded shapes, some within a halo, since most real objects in the sets are round."""

    def field(sigma):
        values = ndimage.gaussian_filter(rng.normal(size=(side, side)), sigma)
        return values / values.std()

    own, halo, ground = rng.uniform(0, 1, (3, rng.choice([1, 3])))
    own = ground + rng.choice([-1, 1]) * (0.25 + np.abs(own - ground))
    halo = ground + (own - ground) * rng.choice([0, 0.4, -0.4]) + 0.1 * halo * rng.integers(2)
    size, level, noise = rng.uniform(4, 10), rng.uniform(0.8, 1.4), rng.uniform(0.02, 0.15)
    cases = []
    for _ in range(count):
        mask = ndimage.binary_opening(field(size * rng.uniform(0.7, 1.3)) + 0.25 * field(size / 2.5) > level, None, 2)
        around = ndimage.distance_transform_edt(~mask) < size * (1.2 + 0.4 * field(15))
        pixels = np.where(mask[..., None], own, np.where(around[..., None], halo, ground))
        pixels = ndimage.gaussian_filter(pixels, (1, 1, 0)) + noise * (field(0.5) + field(2) / 2 + field(30))[..., None]
        cases.append((Localizer().prepare(Image(pixels, -1)), ndimage.label(mask)[0]))
    return cases


def collect(cases, rng, with_sam):
    """With two trained models, and on fewer objects with none. SAM is slow, so it always sees the same four images."""
    cases = cases[:6] if with_sam else [cases[index] for index in rng.permutation(len(cases))[:8]]
    models = [Localizer().fit([image], [first_strokes(truth, rng)]) for image, truth in cases[:2]]
    votes, borders = [], []
    for image, truth in cases[2:]:
        numbers = np.flatnonzero(np.bincount(truth.ravel())[1:] >= 50) + 1
        for model in (*models, Localizer()):
            for number in rng.choice(numbers, min(OBJECTS if model.is_fitted else 1, len(numbers)), replace=False):
                own = clicks_on(model._outline_inputs(image), truth == number, with_sam, rng)
                votes += own[0]
                borders += own[1]
    return votes, borders


def trained(table, loss_of, steps):
    """The constants for a `table` of measurements. `loss_of` gets the network, and draws its own batch."""
    mean, deviation = table.mean(axis=0, dtype=float), table.std(axis=0, dtype=float) + 0.02
    shift, scale = (torch.tensor(part, dtype=torch.float32) for part in (mean, deviation))
    torch.manual_seed(0)
    shapes = {"hidden": (len(mean), HIDDEN), "bias": (HIDDEN,), "output": (HIDDEN,), "direct": (len(mean),)}
    net = {name: (0.1 * torch.randn(shape)).requires_grad_() for name, shape in shapes.items()}

    def scores(rows):
        rows = ((rows - shift) / scale).clip(-4, 4)
        return torch.tanh(rows @ net["hidden"] + net["bias"]) @ net["output"] + rows @ net["direct"]

    optimizer = torch.optim.Adam(net.values(), 0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        optimizer.zero_grad()
        loss_of(scores, sum(part.square().sum() for part in net.values())).backward()
        optimizer.step()
        schedule.step()
    return {"mean": mean, "deviation": deviation} | {name: part.detach().numpy() for name, part in net.items()}


def fit_vote(votes):
    """The network whose weighted mean of the masks has the best soft Dice score."""
    most = max(len(rows) for rows, _, _ in votes)

    def padded(arrays, axes):
        room = [[(0, most - len(own))] * axes + [(0, 0)] * (own.ndim - axes) for own in arrays]
        return torch.tensor(np.array(list(map(np.pad, arrays, room))), dtype=torch.float32)

    rows, shared, hits = (padded([own[part] for own in votes], axes) for part, axes in enumerate((1, 2, 1)))
    absent = 1e4 * (padded([np.ones(len(own[0])) for own in votes], 1) - 1)
    best = torch.softmax(25 * hits / (1 + shared.diagonal(0, 1, 2) - hits) + absent, 1)

    def loss(network, size):
        batch = torch.randint(len(votes), (128,))
        scores = network(rows[batch]) + absent[batch]
        weights = torch.softmax(scores, 1)
        dice = 2 * (weights * hits[batch]).sum(1) / (1 + torch.einsum("bi,bij,bj->b", weights, shared[batch], weights))
        surprise = -(best[batch] * torch.log_softmax(scores, 1)).sum(1)
        # So strong a penalty did best on sets that were left out of the fit.
        return (torch.log((1.06 - dice).clamp(min=0.02)) + 0.1 * surprise).mean() + 0.03 * size

    return trained(np.vstack([own[0] for own in votes]), loss, 600)


def fit_border(borders):
    """The network that gives a pixel's log odds."""
    rows, truth = (torch.tensor(np.concatenate(part), dtype=torch.float32) for part in zip(*borders, strict=True))

    def loss(network, size):
        batch = torch.randint(len(rows), (2048,))
        return torch.nn.functional.binary_cross_entropy_with_logits(network(rows[batch]), truth[batch]) + 1e-4 * size

    return trained(rows.numpy(), loss, 1500)


def save(**fitted):
    stored = {
        network: {name: own.astype(float).round(3).tolist() for name, own in parts.items()}
        for network, parts in fitted.items()
    }
    FILE.write_text(json.dumps(stored).replace('], "', '],\n"') + "\n")
    networks.constants.cache_clear()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", required=True)
    parser.add_argument("--rounds", type=int, default=6)
    arguments = parser.parse_args()
    votes, borders = [], []
    for run in range(arguments.rounds):
        rng = np.random.default_rng(run)
        with_sam = bool(run % 2)
        for name in arguments.sets + [None] * (1 if with_sam else 3):
            own = collect(read(arguments.data / name)[::2] if name else drawn(rng, 4), rng, with_sam)
            votes += own[0]
            borders += own[1]
        save(vote=fit_vote(votes), border=fit_border(borders))


if __name__ == "__main__":
    main()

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
from sklearn.linear_model import LogisticRegression

from napari_superpixel_crf import Localizer
from napari_superpixel_crf.crf._outline import border, outlining, vote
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


def clicks_on(reading, truth, with_sam, rng):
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
        rows, columns, values = measure(*arguments)
        own, table = truth[np.ix_(rows, columns)].ravel(), values.reshape(len(values), -1).T
        chosen = table[:, 1] > -0.47
        if chosen.any() and 2 * (own & (table[:, 1] > 0)).sum() / (own.sum() + (table[:, 1] > 0).sum() + 1) > 0.6:
            chosen = rng.choice(np.flatnonzero(chosen), 100)
            borders.append((with_sam, table[chosen], own[chosen]))
        return rows, columns, values

    reading.firsts.clear()
    found, inside, outside = np.zeros_like(truth), [], []
    with patch.object(vote, "measured", measured), patch.object(border, "border_cues", cues):
        for _ in range(CLICKS):
            if (found != truth).any():
                point = next_click(found, truth, rng)
                (inside if truth[point] else outside).append(point)
                found = outlining.outline(reading, Prompt.checked(inside, outside, None, truth.shape), with_sam)[0]
    return votes, borders


def collect(folder, rng, with_sam=True):
    """With two trained models, and on fewer objects with none."""
    cases = read(folder)[:12:2]
    models = [Localizer().fit([image], [first_strokes(truth, rng)]) for image, truth in cases[:2]]
    votes, borders = [], []
    for image, truth in cases[2:]:
        numbers = np.flatnonzero(np.bincount(truth.ravel())[1:] >= 50) + 1
        for model in (*models, Localizer()):
            for number in rng.choice(numbers, OBJECTS if model.is_fitted else 1):
                own = clicks_on(model._reading(image), truth == number, with_sam, rng)
                votes += own[0]
                borders += own[1]
    return votes, borders


def fit_vote(votes, decay=3e-4, hidden=HIDDEN):
    """The network whose weighted mean of the masks has the best soft Dice score."""
    most = max(len(rows) for rows, _, _ in votes)
    stacked = np.vstack([rows for rows, _, _ in votes])
    mean, deviation = stacked.mean(axis=0), stacked.std(axis=0) + 0.02

    def padded(arrays, axes):
        room = [[(0, most - len(own))] * axes + [(0, 0)] * (own.ndim - axes) for own in arrays]
        return torch.tensor(np.array(list(map(np.pad, arrays, room))), dtype=torch.float32)

    rows = padded([((own[0] - mean) / deviation).clip(-4, 4) for own in votes], 1)
    shared, hits = padded([own[1] for own in votes], 2), padded([own[2] for own in votes], 1)
    absent = 1e4 * (padded([np.ones(len(own[0])) for own in votes], 1) - 1)
    best = torch.softmax(25 * hits / (1 + shared.diagonal(0, 1, 2) - hits) + absent, 1)
    torch.manual_seed(0)
    shapes = {"hidden": (len(mean), hidden), "bias": (hidden,), "output": (hidden,), "direct": (len(mean),)}
    net = {name: (0.05 * torch.randn(shape)).requires_grad_() for name, shape in shapes.items()}
    optimizer = torch.optim.Adam(net.values(), 0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 1200)
    for batch in torch.randint(len(votes), (1200, 192)):
        own = rows[batch]
        scores = torch.tanh(own @ net["hidden"] + net["bias"]) @ net["output"] + own @ net["direct"] + absent[batch]
        weights = torch.softmax(scores, 1)
        dice = 2 * (weights * hits[batch]).sum(1) / (1 + torch.einsum("bi,bij,bj->b", weights, shared[batch], weights))
        surprise = -(best[batch] * torch.log_softmax(scores, 1)).sum(1)
        loss = (torch.log((1.06 - dice).clamp(min=0.02)) + 0.1 * surprise).mean()
        optimizer.zero_grad()
        (loss + decay * sum(part.square().sum() for part in net.values())).backward()
        optimizer.step()
        schedule.step()
    return {"mean": mean, "deviation": deviation} | {name: part.detach().numpy() for name, part in net.items()}


def fit_border(borders):
    """A row of weights without SAM, and one with it."""
    weights = []
    for with_sam in (False, True):
        _, cues, truth = zip(*([own for own in borders if own[0] == with_sam] or borders), strict=True)
        weights.append(LogisticRegression(fit_intercept=False).fit(np.vstack(cues), np.hstack(truth)).coef_[0])
    return {"border": np.array(weights)}


def save(fitted):
    lines = (f'"{name}": {json.dumps(values.astype(float).round(3).tolist())}' for name, values in fitted.items())
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    vote.constants.cache_clear()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", required=True)
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    votes, borders = [], []
    for run in range(arguments.rounds):
        for name in arguments.sets:
            own = collect(arguments.data / name, np.random.default_rng(run), with_sam=bool(run % 2))
            votes += own[0]
            borders += own[1]
        save(fit_vote(votes) | fit_border(borders))


if __name__ == "__main__":
    main()

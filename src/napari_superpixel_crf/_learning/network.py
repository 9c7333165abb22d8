"""A committee of small neural networks, each trained without one fold of the examples.

So every example has a member that never saw it, and the held-out answers cost no further training.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field

from .._parallel import kernel, kernel_array, over_spans, thread_map
from ..errors import InputError
from ..image import Array
from .svm import sigmoid

_BATCH = 96
NOISE_ROWS = 1021
_ROWS_PER_BLOCK = 512
_ROWS_PER_TASK = 1 << 15
_RATE = 0.025
_DECAY = 0.3
_SHARPENING = 3
_UNLABELLED = 1.0


@dataclass(frozen=True)
class Committee:
    """One layer of rectifiers. `first` is (members, hidden, features + 1), and `second` (members, outputs, hidden + 1).

    The last column of each is the bias.
    """

    first: Annotated[Array, Field(alias="first")]
    second: Annotated[Array, Field(alias="second")]

    def __post_init__(self) -> None:
        members, hidden, _ = self.first.shape
        others, _, inputs = self.second.shape
        if (
            (members, hidden + 1) != (others, inputs)
            or not self.first.size
            or self.first.dtype.kind + self.second.dtype.kind != "ff"
        ):
            raise ValueError("The layers of the network do not fit each other.")

    @classmethod
    def fit(
        cls,
        features: Array,
        targets: Array,
        weights: Array,
        folds: Array,
        n_folds: int,
        scales: Array,
        schedule: Schedule,
        unlabelled: Array,
        drift: Array | None = None,
    ) -> Committee:
        """Learn (n, k) `targets` from 0 to 1, by the logistic loss. A negative target is unknown.

        Member i leaves out the rows of fold i. Each feature is standardized and multiplied by its entry in `scales`,
        so a small one is drowned in more noise, and has to earn its place. In the second half of training, each member
        also holds on to its own answers for the `unlabelled` rows, which keeps a few odd examples from unsettling it.
        `drift` has `NOISE_ROWS` changes of the features that should not change the answer.
        """
        share = kernel_array(weights / weights.sum())
        rows = np.ones((len(features) + len(unlabelled), features.shape[1] + 1), np.float32)
        np.concatenate([features, unlabelled], out=rows[:, :-1])
        mean = share @ rows[: len(share), :-1]
        rows[:, :-1] -= mean
        gain = kernel_array(scales / (np.sqrt(share @ np.square(rows[: len(share), :-1])) + 1))
        noise = _noise(rows.shape[1], schedule.noise)
        if drift is not None:
            shrink = 1 / np.sqrt(1 + schedule.noise**2 + (drift * gain).var(axis=0))
            noise = kernel_array(np.pad((noise[:, :-1] + drift * gain) * shrink, ((0, 0), (0, 1))))
            gain *= shrink
        rows[:, :-1] *= gain

        def member(fold: int) -> tuple[Array, Array]:
            return _trained(rows, kernel_array(targets), weights * (folds != fold), noise, schedule, fold)

        first, second = map(np.array, zip(*thread_map(member, range(n_folds)), strict=True))
        first[..., :-1] *= gain
        first[..., -1] -= first[..., :-1] @ mean
        return cls(first, second)

    def log_odds(self, table: Array) -> Array:
        """The members' mean (k, n) answer for a (features, n) table."""
        members, hidden, inputs = self.first.shape
        if len(table) != inputs - 1:
            raise InputError("The model was trained on other features than its settings give; train it again.")
        first = self.first.reshape(members * hidden, -1)
        second = np.hstack(list(self.second[..., :-1])) / np.float32(members)
        spare = -len(first) % 4
        weights = kernel_array(np.pad(first[:, :-1], ((0, spare), (0, -len(table) % 4))))
        biases = kernel_array(np.pad(first[:, -1], (0, spare)))
        outputs = kernel_array(
            np.column_stack([np.pad(second, ((0, 0), (0, spare))), self.second[..., -1].mean(axis=0)])
        )
        table = kernel_array(table, table.dtype)
        odds = np.empty((len(second), table.shape[1]), np.float32)

        def span(start: int, stop: int) -> None:
            units, inputs = np.split(np.empty((len(weights) + 4, _ROWS_PER_BLOCK), np.float32), [len(weights)])
            _answer(table, weights, biases, outputs, start, stop, units, inputs, odds)

        over_spans(span, table.shape[1], _ROWS_PER_TASK)
        return odds

    def members_log_odds(self, features: Array) -> Array:
        """Each member's answer for (n, features) rows, as (members, n, k)."""
        units = np.maximum(self.first[..., :-1] @ kernel_array(features).T + self.first[..., -1:], 0)
        return (self.second[..., :-1] @ units + self.second[..., -1:]).transpose(0, 2, 1)


@dataclass(frozen=True)
class Schedule:
    """Each member has `hidden` units and takes `steps` steps. `noise` is added to its inputs, in their deviations."""

    hidden: int
    steps: int
    noise: float


@lru_cache(4)
def _noise(width: int, deviation: float) -> Array:
    """Rows to add to the examples in turn. The last column is the constant's."""
    noise = np.random.default_rng(0).standard_normal((NOISE_ROWS, width), np.float32) * np.float32(deviation)
    noise[:, -1] = 0
    return noise


def _trained(
    rows: Array, targets: Array, weights: Array, noise: Array, schedule: Schedule, seed: int
) -> tuple[Array, Array]:
    rng = np.random.default_rng(seed)
    hidden = schedule.hidden
    # The first index is for the weights, their gradient, and Adam's two moments.
    first = np.zeros((4, hidden, rows.shape[1]), np.float32)
    second = np.zeros((4, targets.shape[1], hidden + 1), np.float32)
    first[0, :, :-1] = rng.normal(0, 0.5 / np.sqrt(rows.shape[1]), first[0, :, :-1].shape)
    second[0, :, :-1] = np.where((np.arange(hidden) + np.arange(targets.shape[1])[:, None]) % 2, 1, -1) / np.sqrt(
        hidden
    )
    times = np.arange(1, schedule.steps + 1)
    rates = _RATE * (100 / schedule.steps) ** 0.3 * np.minimum(1, 2 * (1 - (times - 1) / schedule.steps))
    rates *= np.sqrt(1 - 0.99**times) / (1 - 0.9**times)
    batch = np.empty((_BATCH, rows.shape[1]), np.float32)
    units = np.ones((2, hidden + 1), np.float32)
    half = schedule.steps // 2
    others = rows[len(targets) :]
    for part in (rates[:half], rates[half:]):
        _descend(rows, targets, _draws(weights, len(part), rng), noise, kernel_array(part), first, second, batch, units)
        if len(targets) < len(rows):
            odds = np.maximum(others @ first[0].T, 0) @ second[0, :, :-1].T + second[0, :, -1]
            targets = np.concatenate([targets, sigmoid(_SHARPENING * odds)])
            weights = np.append(weights, np.full(len(others), _UNLABELLED * weights.sum() / len(others)))
    return first[0], second[0]


def _draws(weights: Array, steps: int, rng: np.random.Generator) -> Array:
    """A batch of rows for each step. Evenly spaced draws follow the weights exactly, and a small change moves few."""
    cumulative = np.cumsum(weights)
    count = steps * _BATCH
    repeats = np.diff(np.rint(cumulative * (count / cumulative[-1])).astype(np.intp), prepend=0)
    return rng.permutation(np.repeat(np.arange(len(weights)), repeats)).reshape(steps, _BATCH)


@kernel
def _answer(
    table: Array,
    weights: Array,
    biases: Array,
    outputs: Array,
    start: int,
    stop: int,
    units: Array,
    inputs: Array,
    odds: Array,
) -> None:
    """Four features meet four units at a time, in registers. A matrix product would first convert the whole table."""
    zero = np.float32(0)
    for first in range(start, stop, _ROWS_PER_BLOCK):
        count = _ROWS_PER_BLOCK if first + _ROWS_PER_BLOCK < stop else stop - first
        for unit in range(len(weights)):
            for i in range(count):
                units[unit, i] = biases[unit]
        for f in range(0, len(table), 4):
            for j in range(4):
                feature = f + j if f + j < len(table) else f
                for i in range(count):
                    inputs[j, i] = table[feature, np.uint64(first + i)]
            for h in range(0, len(weights), 4):
                a0, a1, a2, a3 = weights[h, f], weights[h, f + 1], weights[h, f + 2], weights[h, f + 3]
                b0, b1, b2, b3 = weights[h + 1, f], weights[h + 1, f + 1], weights[h + 1, f + 2], weights[h + 1, f + 3]
                c0, c1, c2, c3 = weights[h + 2, f], weights[h + 2, f + 1], weights[h + 2, f + 2], weights[h + 2, f + 3]
                d0, d1, d2, d3 = weights[h + 3, f], weights[h + 3, f + 1], weights[h + 3, f + 2], weights[h + 3, f + 3]
                a, b, c, d = units[h], units[h + 1], units[h + 2], units[h + 3]
                for i in range(count):
                    p, q, r, s = inputs[0, i], inputs[1, i], inputs[2, i], inputs[3, i]
                    a[i] += a0 * p + a1 * q + a2 * r + a3 * s
                    b[i] += b0 * p + b1 * q + b2 * r + b3 * s
                    c[i] += c0 * p + c1 * q + c2 * r + c3 * s
                    d[i] += d0 * p + d1 * q + d2 * r + d3 * s
        for output in range(len(odds)):
            for unit in range(len(weights)):
                weight, bias = outputs[output, unit], outputs[output, len(weights)]
                for i in range(count):
                    at = np.uint64(first + i)
                    active = units[unit, i] if units[unit, i] > zero else zero
                    odds[output, at] = (odds[output, at] if unit else bias) + weight * active


@kernel
def _descend(
    rows: Array,
    targets: Array,
    order: Array,
    noise: Array,
    rates: Array,
    first: Array,
    second: Array,
    batch: Array,
    units: Array,
) -> None:
    """Adam (Kingma and Ba 2015). `units` holds one example's activations, and the errors that reach them."""
    zero = np.float32(0)
    one = np.float32(1)
    hidden = first.shape[1]
    width = rows.shape[1]
    for step in range(len(order)):
        for place in range(order.shape[1]):
            row = np.uint64(order[step, place])
            shake = np.uint64((step * order.shape[1] + place) % len(noise))
            for feature in range(width):
                batch[place, feature] = rows[row, feature] + noise[shake, feature]
            for pair in range(hidden // 2):
                j = np.uint64(2 * pair)
                k = np.uint64(2 * pair + 1)
                a = zero
                b = zero
                for feature in range(width):
                    a += first[0, j, feature] * batch[place, feature]
                    b += first[0, k, feature] * batch[place, feature]
                units[0, j], units[0, k] = a if a > zero else zero, b if b > zero else zero
                units[1, j] = units[1, k] = zero
            for output in range(targets.shape[1]):
                odds = zero
                for unit in range(hidden + 1):
                    odds += second[0, output, unit] * units[0, unit]
                odds = odds if odds > np.float32(-20) else np.float32(-20)
                error = one / (one + np.exp(-odds)) - targets[row, output] if targets[row, output] >= zero else zero
                for unit in range(hidden + 1):
                    second[1, output, unit] += error * units[0, unit]
                    units[1, unit] += error * second[0, output, unit]
            for unit in range(hidden):
                if units[0, unit] > zero:
                    error = units[1, unit]
                    for feature in range(width):
                        first[1, unit, feature] += error * batch[place, feature]
        for layer in range(2):
            state = second if layer else first
            rate = rates[step]
            for unit in range(state.shape[1]):
                for feature in range(state.shape[2]):
                    gradient = state[1, unit, feature]
                    speed = np.float32(0.9) * state[2, unit, feature] + np.float32(0.1) * gradient
                    power = np.float32(0.99) * state[3, unit, feature] + np.float32(0.01) * gradient * gradient
                    kept = state[0, unit, feature] * (one - rate * np.float32(_DECAY))
                    state[0, unit, feature] = kept - rate * speed / (np.sqrt(power) + np.float32(1e-3))
                    state[1, unit, feature] = zero
                    state[2, unit, feature] = speed
                    state[3, unit, feature] = power

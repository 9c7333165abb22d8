"""Borders exact to the pixel: near the cut, each pixel takes the side whose nearby colour it is closer to."""

import numpy as np

from ..image import Array
from ..regions.filters import gaussian
from ..threads import kernel, over_spans
from ..tune import T
from .features import View


def border_scores(view: View, is_object: Array, margin: Array, shift: float = 0.0) -> Array:
    """A smooth (z, y, x) score that is positive inside objects."""
    level, graph = view.level, view.level.graph
    first, second = graph.edges.T
    crossing = is_object[first] != is_object[second]
    band = np.zeros(graph.n, bool)
    band[first[crossing]] = band[second[crossing]] = True
    colours = level.colours * view.gain
    near = level.around(T("breach", 1))
    core = np.where(band, T("bandw", 0.3), 1)
    inner = near.weighted_mean(colours, is_object * core, colours, 1e-4)[band]
    outer = near.weighted_mean(colours, ~is_object * core, colours, 1e-4)[band]
    step = inner - outer
    size = (step**2).sum(axis=1, keepdims=True)
    slope = T("bslope", 4) * step / (size + T("beps", 0.02))
    middle = outer + step * (T("tau", 0.45) + shift)
    rules = np.zeros((graph.n, colours.shape[1] + 1), np.float32)
    rules[:, -1] = np.where(is_object, 1, -1)
    rules[band, :-1] = slope * view.gain
    rules[band, -1] = T("bprior", 0.3) * rules[band, -1] - (slope * middle).sum(axis=1)
    scores = np.empty(graph.labels.shape, np.float32)
    pixels, labels = level.planes.reshape(len(level.planes), -1), graph.labels.ravel()
    over_spans(lambda a, b: _apply(rules, band, labels, pixels, scores.ravel(), a, b), labels.size, 1 << 17)
    return gaussian(scores, level.in_pixels(level.size * T("bblur", 0.3)))


@kernel
def _apply(rules: Array, band: Array, labels: Array, pixels: Array, scores: Array, start: int, stop: int) -> None:
    channels = len(pixels)
    for pixel in range(np.uint64(start), np.uint64(stop)):
        region = np.uint32(labels[pixel])
        score = rules[region, channels]
        if band[region]:
            for channel in range(channels):
                score += rules[region, channel] * pixels[channel, pixel]
            score = min(max(score, np.float32(-1)), np.float32(1))
        scores[pixel] = score

"""Open the dock, paint as the manual says, and print the seconds from the last stroke to its result.

features.py runs it on an empty cache. The strokes come at a brisk pace: five in nuclei, and then five between them.
"""

import sys
import time
from pathlib import Path

import napari
import numpy as np

sys.path.append(str(Path(__file__).parents[1]))
from benchmarks import inputs
from plugin.window import Window

STROKES = 5
SECONDS_EACH = 0.6


class FirstWindow(Window):
    def __init__(self, viewer):
        self.is_open = False
        super().__init__(viewer)
        self.is_open = True

    def settle(self):
        """Nobody waits for the work in the background before they paint."""
        if not self.is_open:
            self.until(lambda: self.dock.controller.painting.brush)

    def rest(self, seconds):
        end = time.perf_counter() + seconds
        self.until(lambda: time.perf_counter() > end)


def main():
    sample = inputs.nuclei((512, 512))
    viewer = napari.Viewer()
    layer = viewer.add_image(sample.image.data[..., 0])
    window = FirstWindow(viewer)
    controller = window.dock.controller
    for value in (2, 1):
        controller.painting.paint(value)
        for place in np.random.default_rng(0).choice(np.argwhere(sample.strokes == value), STROKES):
            window.rest(SECONDS_EACH)
            window.drag(layer, place - 1, place + 1)
    start = time.perf_counter()
    strokes = controller.entry.strokes.data

    def is_shown():
        outcome = controller.outcome
        return outcome and outcome.result is not None and np.array_equal(outcome.marks.strokes, strokes)

    window.until(is_shown)
    print(time.perf_counter() - start)
    viewer.close()


if __name__ == "__main__":
    main()

"""The time of a stroke on a tissue map, and the speed and memory of mapping a slide, beside a random forest.

    python tests/benchmarks/tissue.py [SIDE]

The forest is ilastik's recipe: scikit-image's multiscale filters and 100 trees. For a stroke, both keep their
features, train again and map 2048 x 2048 RGB pixels. The slide is a tiled JPEG TIFF at the model's resolution, which
is read, mapped, and written as pyramids, outlines and areas. The forest only maps 2048 x 2048 pixels in memory, since
its speed does not depend on the size. Each is measured in a process of its own. It needs Linux or macOS.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import tifffile
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

sys.path.insert(0, str(Path(__file__).parents[1]))
from tissue_slides import LEGEND, layout, stained

from napari_superpixel_crf import Image, TextureClassifier
from napari_superpixel_crf.cluster import open_pool
from napari_superpixel_crf.io.lazy import open_lazily
from napari_superpixel_crf.slides import map_slide

SMALL, BLOCK = 2048, 512
FOREST_ROWS = 30_000


def painted():
    """The image, its truth, and its strokes before and after each of three further ones."""
    truth = layout((SMALL, SMALL))
    strokes = np.zeros_like(truth)
    steps = []
    for share in (0.5, 0.35, 0.65, 0.42):
        line = np.s_[int(share * SMALL) : int(share * SMALL) + 10]
        strokes[line] = truth[line]
        steps.append(strokes.copy())
    return Image(stained(truth), -1, (1, 1), spacing_unit="µm"), truth, steps


def write_slide(path, side):
    """Patches of tumour in a disc of stroma, on glass."""
    rng = np.random.default_rng(0)
    kinds = [stained(np.full((2 * BLOCK, 2 * BLOCK), value), value) for value in range(3)]

    def blocks():
        for top in range(0, side, BLOCK):
            for left in range(0, side, BLOCK):
                y, x = np.ogrid[top : top + BLOCK, left : left + BLOCK]
                row, column = rng.integers(BLOCK, size=2)
                glass, stroma, tumour = (kind[row : row + BLOCK, column : column + BLOCK] for kind in kinds)
                tissue = np.where((np.sin(y / 150) + np.sin(x / 210) > 0.4)[..., None], tumour, stroma)
                yield np.where(
                    ((y - side / 2) ** 2 + (x - side / 2) ** 2 < (0.48 * side) ** 2)[..., None], tissue, glass
                )

    options = {"tile": (BLOCK, BLOCK), "compression": "jpeg", "compressionargs": {"level": 90}, "buffersize": 2**24}
    size = {"PhysicalSizeX": 1, "PhysicalSizeY": 1}
    tifffile.imwrite(path, blocks(), shape=(side, side, 3), dtype=np.uint8, photometric="rgb", metadata=size, **options)


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def our_strokes(folder):
    image, truth, steps = painted()
    model = TextureClassifier()
    prepared = model.prepare(image)

    def update(strokes):
        return model.fit_regions([prepared], [strokes], classes=LEGEND).tissue_map(prepared, strokes).labels

    maps, seconds = zip(*(timed(update, strokes) for strokes in steps), strict=True)
    model.save(folder / "model.spcmclf")
    return np.median(seconds[1:]), (maps[-1] == truth)[truth > 0].mean()


def our_slide(folder):
    model = TextureClassifier.load(folder / "model.spcmclf")
    with open_pool() as pool:
        map_slide(model, open_lazily(folder / "warm.ome.tif"), folder, "warm", pool)
        return timed(map_slide, model, open_lazily(folder / "slide.ome.tif"), folder, "slide", pool)


def forest():
    image, truth, steps = painted()
    features, filtering = timed(
        lambda: multiscale_basic_features(image.data, sigma_min=1, sigma_max=16, channel_axis=-1)
    )
    rows = features.reshape(truth.size, -1)
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(steps[-1]))[:FOREST_ROWS]
    trees = RandomForestClassifier(100, n_jobs=-1, random_state=0)
    training = timed(trees.fit, rows[chosen], steps[-1].ravel()[chosen])[1]
    labels, mapping = timed(trees.predict, rows)
    return training + mapping, filtering + mapping, (labels.reshape(truth.shape) == truth)[truth > 0].mean()


def with_peak(work, *arguments):
    answer = work(*arguments)
    return answer, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def alone(work, *arguments):
    """The answer, and the peak memory in GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(with_peak, work, *arguments).result()


def main(side, folder):
    write_slide(folder / "warm.ome.tif", 2 * BLOCK)
    write_slide(folder / "slide.ome.tif", side)
    (stroke, right), _ = alone(our_strokes, folder)
    (areas, seconds), peak = alone(our_slide, folder)
    (their_stroke, their_map, their_right), their_peak = alone(forest)
    speed, their_speed = side**2 / seconds / 1e6, SMALL**2 / their_map / 1e6
    print(f"Stroke at {SMALL}: {stroke:.2f} s (goal: 0.3); forest {their_stroke:.1f} s; {stroke / their_stroke:.3f}x")
    print(f"Tissue mapped right: {right:.1%}; forest {their_right:.1%}")
    print(f"{side:,} x {side:,} RGB in {seconds:.1f} s, of which {areas['pixels'].sum() / side**2:.0%} got a class")
    print(f"Speed: {speed:.1f} megapixels a second (goal: 10); forest {their_speed:.2f}; {speed / their_speed:.0f}x")
    print(
        f"Peak memory: {peak:.2f} GB (goal: under 2); forest at {SMALL} {their_peak:.2f} GB; {peak / their_peak:.2f}x"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", type=int, nargs="?", default=20_000)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().side, Path(scratch))

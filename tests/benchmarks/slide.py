"""Memory and time for a synthetic RGB slide, against a 2048 x 2048 image of the same kind.

    python tests/benchmarks/slide.py [SIDE] [--compare]

Both runs read a file, find and measure the objects, and write the mask and the objects. `--compare` also predicts the
slide in one piece, which needs the memory for that, and prints how well the two agree. It needs Linux or macOS.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

from napari_superpixel_crf import Localizer, read_image
from napari_superpixel_crf.cluster import open_pool
from napari_superpixel_crf.io.exports import export, object_table
from napari_superpixel_crf.io.lazy import open_lazily
from napari_superpixel_crf.samples import synthetic_nuclei
from napari_superpixel_crf.slides import predict_slide, slide_paths

BLOCK, SMALL = 512, 2048
GLASS, STROMA, NUCLEUS = np.float32([[242, 241, 243], [222, 170, 200], [95, 60, 145]])


def stained(sample):
    """Tissue colours for a sample's nuclei."""
    rng = np.random.default_rng(int(sample.instances.sum()))
    depth = np.append(0, rng.uniform(0.7, 1, sample.instances.max()))[sample.instances]
    density = ndimage.gaussian_filter(depth, 1) + 0.3 * ndimage.gaussian_filter(rng.normal(size=depth.shape), 3)
    return (STROMA + density[..., None] * (NUCLEUS - STROMA)).astype(np.float32)


def write_slide(path, side, tissues):
    """A disc of tissue on glass. Each block is one of `tissues`, turned, with noise of its own."""
    rng = np.random.default_rng(0)

    def blocks():
        for top in range(0, side, BLOCK):
            for left in range(0, side, BLOCK):
                y, x = np.ogrid[top : top + BLOCK, left : left + BLOCK]
                cover = np.float32(np.clip(0.42 * side - np.hypot(y - side / 2, x - side / 2), 0, 8) / 8)[..., None]
                tissue = np.rot90(tissues[rng.integers(len(tissues))], rng.integers(4))
                yield (GLASS + cover * (tissue - GLASS)).astype(np.uint8) + rng.integers(0, 8, tissue.shape, np.uint8)

    options = {"tile": (BLOCK, BLOCK), "compression": "jpeg", "compressionargs": {"level": 90}, "buffersize": 2**24}
    tifffile.imwrite(path, blocks(), shape=(side, side, 3), dtype=np.uint8, photometric="rgb", **options)


def timed(work):
    start = np.array([time.process_time(), time.perf_counter()])
    return work(), np.array([time.process_time(), time.perf_counter()]) - start


def whole(model, path):
    image = read_image(path)
    result = model.predict(image)
    for kind in ("mask", "objects"):
        export(kind, path.with_name(f"whole_{kind}.tif"), image, result)
    object_table(image, result)
    return result.objects


def main(side, compare, folder):
    samples = [synthetic_nuclei(seed, (BLOCK, BLOCK), 120, radius=9) for seed in range(6)]
    tissues = [stained(sample) for sample in samples]
    write_slide(folder / "small.tif", SMALL, tissues)
    write_slide(folder / "slide.tif", side, tissues)
    tifffile.imwrite(folder / "train.tif", tissues[0].astype(np.uint8), compression="jpeg", photometric="rgb")
    model = Localizer().fit([read_image(folder / "train.tif")], [samples[0].strokes])

    small = np.min([timed(lambda: whole(model, folder / "small.tif"))[1] for _ in range(3)], axis=0) / SMALL**2
    with open_pool() as pool:
        table, large = timed(lambda: predict_slide(model, open_lazily(folder / "slide.tif"), folder, "slide", pool))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{side:,} x {side:,} RGB: {len(table['id']):,} objects in {large[1]:.0f} s")
    print(f"Peak memory: {peak / 1e9:.2f} GB (goal: under 2)")
    for name, ours, theirs in zip(("CPU", "Wall"), 1e9 * large / side**2, 1e9 * small, strict=True):
        print(f"{name}: {ours:.0f} ns a pixel, against {theirs:.0f} at {SMALL}: {ours / theirs:.2f}x (goal: 1.5x)")
    if compare:
        expected, found = whole(model, folder / "slide.tif"), tifffile.imread(slide_paths(folder, "slide")[0]) > 0
        overlap = (found & (expected > 0)).sum() / (found | (expected > 0)).sum()
        print(f"In one piece: {expected.max():,} objects; the masks share {overlap:.3%} of their object pixels")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", type=int, nargs="?", default=20_000)
    parser.add_argument("--compare", action="store_true")
    with tempfile.TemporaryDirectory() as scratch:
        main(**vars(parser.parse_args()), folder=Path(scratch))

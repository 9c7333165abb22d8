"""The precision of RegionSearch on mosaics of square patches, from a folder with a folder for each class."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy import ndimage

from napari_superpixel_crf import Image, read_image
from napari_superpixel_crf.spcm.intensity import to_grey
from napari_superpixel_crf.spcm.similarity import RegionSearch, _best_windows

GLASS = -1
GRID = 6
PER_CLASS = 10
BEST = 5


def mosaic(classes, first, rng):
    """Patches that no other mosaic has, in random order, and noisy glass in the places left over."""
    kinds = [kind for kind in range(len(classes)) for _ in range(PER_CLASS)]
    patches = [read_image(file).data for files in classes for file in files[first : first + PER_CLASS]]
    while len(patches) < GRID**2:
        kinds.append(GLASS)
        patches.append(rng.normal(240, 2, patches[0].shape).astype(np.uint8))
    order = rng.permutation(GRID**2).reshape(GRID, GRID)
    return Image(np.vstack([np.hstack([patches[at] for at in row]) for row in order]), -1), np.array(kinds)[order]


def by_spcm(image, other, box):
    search = RegionSearch(image, box)
    return [
        [match.box for match in found.matches] for found in (search.search(BEST + 8), search.search_in(other, BEST))
    ]


def by_grey_spcm(image, other, box):
    return by_spcm(*(Image(np.rint(to_grey(own).data).astype(np.uint8), -1) for own in (image, other)), box)


def by_mean_colour(image, other, box):
    side = box[0].stop - box[0].start
    step = side // 5
    found = []
    for own, taken in ((image, [box]), (other, [])):
        means = ndimage.uniform_filter(own.data.astype(np.float32), (side, side, 1))[
            step // 2 :: step, step // 2 :: step
        ]
        scores = 1 / (1 + np.linalg.norm(means - image.data[box].mean(axis=(0, 1)), axis=-1))
        best = _best_windows(scores, np.array([step] * 2), np.array([side] * 2), own.shape, BEST + 8, taken)
        found.append([box for box, _ in best])
    return found


def main(folder, n_mosaics, region_side):
    rng = np.random.default_rng(0)
    classes = [sorted(own.iterdir())[::-1] for own in sorted(folder.iterdir()) if own.is_dir()]
    mosaics = [mosaic(classes, PER_CLASS * number, rng) for number in range(n_mosaics)]
    found = defaultdict(list)
    for (image, kinds), (other, other_kinds) in zip(mosaics, mosaics[1:] + mosaics[:1], strict=True):
        side = image.shape[0] // GRID
        for kind in range(len(classes)):
            place = tuple(rng.choice(np.argwhere(kinds == kind)))
            box = tuple(
                slice(at * side + (side - region_side) // 2, at * side + (side + region_side) // 2) for at in place
            )
            for method in (by_spcm, by_grey_spcm, by_mean_colour):
                here, there = (
                    [tuple((s.start + s.stop) // (2 * side) for s in own) for own in boxes]
                    for boxes in method(image, other, box)
                )
                here = [at for at in here if at != place]  # the region's own patch would be too easy
                found[method.__name__, "same mosaic"] += [(kind, kinds[at]) for at in here[:BEST]]
                found[method.__name__, "another mosaic"] += [(kind, other_kinds[at]) for at in there[:BEST]]
    for (method, where), pairs in found.items():
        wanted, got = np.transpose(pairs)
        print(f"{method}, {where}: {np.mean(wanted == got):.1%} of {len(got)} right, {np.sum(got == GLASS)} on glass")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mosaics", type=int, default=10)
    parser.add_argument("--side", type=int, default=200, help="of the region, in pixels")
    options = parser.parse_args()
    main(options.folder, options.mosaics, options.side)

"""What locked objects and finished images add to a few strokes, as pixel / object accuracy in per cent.

Usage: python tests/benchmarks/proofreading.py DATA [--sets SET ...] [--runs N] [--first-run N]

Each set is a folder in DATA, with 2D pictures in images/ and their object numbers or binary masks in masks/.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from scipy import ndimage
from tables import print_heading, print_row

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.objects._scores import object_accuracy, pixel_accuracy

SETS = ["cyto-cornea", "em-mito-vnc", "fluo-dsb2018", "fluo-nih3t3", "glands-glas", "he-gbm", "he-monuseg"]
SETS += ["phase-ecoli", "phase-u373"]
STROKES = 5  # for each class
MARGIN = 2
TESTS = 3


def read(folder):
    """Each prepared image with its true objects."""
    masks = {path.stem: path for path in (folder / "masks").iterdir()}
    cases = []
    for path in sorted((folder / "images").iterdir()):
        pixels = iio.imread(path)
        truth = iio.imread(masks[path.stem])
        image = Localizer().prepare(Image(pixels, -1 if pixels.ndim > 2 else None))
        cases.append((image, ndimage.label(truth)[0] if truth.max() == 1 else truth.astype(np.int32)))
    return cases


def first_strokes(truth, rng):
    """Straight strokes 3 pixels wide, through deep places of each class, which end before its border."""
    strokes = np.zeros(truth.shape, np.uint8)
    reach = max(int(np.sqrt(truth.size) / 20), 8)
    for value, region in ((1, truth == 0), (2, truth > 0)):
        depth = ndimage.distance_transform_edt(region)
        odds = np.minimum(depth, np.quantile(depth[region], 0.8)).ravel() ** 3
        for start in rng.choice(depth.size, STROKES, p=odds / odds.sum()):
            angle = rng.uniform(0, np.pi)
            line = np.zeros(truth.shape, bool)
            for way in (-1, 1):
                moves = np.outer([np.sin(angle), np.cos(angle)], way * np.arange(reach))
                places = np.rint(np.array(np.unravel_index(start, truth.shape))[:, np.newaxis] + moves).astype(int)
                path = np.ravel_multi_index(places, truth.shape, "clip")
                line.put(path[np.minimum.accumulate(depth.take(path) >= min(depth.take(start) / 2, 6))], True)
            strokes[ndimage.binary_dilation(line) & region] = value
    return strokes


def with_locked(strokes, objects, ids):
    """The strokes and instances that the dock trains on, once these of the `objects` on show are locked."""
    locked = objects * np.isin(objects, ids)
    margin = ndimage.binary_dilation(locked > 0, iterations=MARGIN) & (objects == 0) & (strokes == 0)
    return np.where(locked > 0, 2, strokes + margin), locked


def correct_objects(found, truth):
    """The ids of the found objects that match a true one, and of those true ones."""
    both = (found > 0) & (truth > 0)
    pairs, shared = np.unique([found[both], truth[both]], axis=1, return_counts=True)
    return pairs[:, 3 * shared > np.bincount(found.ravel())[pairs[0]] + np.bincount(truth.ravel())[pairs[1]]]


def scores(found, truth, without=()):
    """Without these true objects, and the found ones that lie mostly in them."""
    gone = np.isin(truth, without)
    inside = 2 * np.bincount(found.ravel(), gone.ravel()) > np.bincount(found.ravel())
    found = found * ~(inside[found] | gone)
    return [pixel_accuracy(found, truth * ~gone), object_accuracy(found, truth * ~gone)]


def lessons(cases, run):
    """For each lesson: the scores on the rest of the image and on test images, without it and with it, and seconds."""
    rng = np.random.default_rng(run)
    (image, truth), (finished, mask) = (cases[::2][(run + step) % len(cases[::2])] for step in (0, 1))
    strokes = first_strokes(truth, rng)

    def trained(*arguments):
        start = time.thread_time()
        model = Localizer().fit(*arguments)
        seconds = time.thread_time() - start
        tests = [scores(model.predict(other).objects, own) for other, own in cases[1::2][:TESTS]]
        return model.predict(image, strokes).objects, np.mean(tests, axis=0), seconds

    def compared(lesson, without=()):
        return [[*scores(found, truth, without), *tests, seconds] for found, tests, seconds in (plain, lesson)]

    Localizer().fit([image, finished], [strokes, first_strokes(mask, rng)])  # so that no time is spent on filters
    plain = trained([image], [strokes])
    ids = rng.permutation(np.unique(truth[truth > 0]))
    for count in (10, 30):
        chosen = ids[: min(count, len(ids) // 2)]
        # A margin is kept from the other objects on show, which are the model's.
        shown = np.where(np.isin(truth, chosen), truth, (plain[0] > 0) * (truth.max() + 1))
        labels, locked = with_locked(strokes, shown, chosen)
        yield f"Lock {count}", compared(trained([image], [labels], [locked]), chosen)
    own, true = rng.permutation(correct_objects(plain[0], truth), axis=1)[:, : min(30, len(ids) // 2)]
    labels, locked = with_locked(strokes, plain[0], own)
    yield "Accept 30", compared(trained([image], [labels], [locked]), true)
    yield "Finish another", compared(trained([finished, image], [1 + (mask > 0), strokes], [mask, None]))


def shown(table):
    """From the mean rows without and with a lesson."""
    before, after = 100 * table
    return [f"{before[i]:.0f} / {before[i + 1]:.0f} to {after[i]:.0f} / {after[i + 1]:.0f}" for i in (0, 2)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--first-run", type=int, default=0)
    args = parser.parse_args()
    rows = defaultdict(lambda: defaultdict(list))
    for name in args.sets:
        set_cases = read(args.data / name)
        for number in range(args.first_run, args.first_run + args.runs):
            for title, row in lessons(set_cases, number):
                rows[title][name].append(row)
    for title, sets in rows.items():
        print_heading(title, "Rest of the image", "Test images", "Training, seconds of one thread")
        means = {name: np.mean(own, axis=0) for name, own in sets.items()}
        for name, mean in (means | {"Mean": np.mean(list(means.values()), axis=0)}).items():
            print_row(name, *shown(mean), "{:.2f} to {:.2f}".format(*mean[:, -1]))

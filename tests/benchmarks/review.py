"""How early `review_order` finds the mistakes, and how well `image_uncertainty` ranks images.

Usage: python tests/benchmarks/review.py FOLDER [--fit SET ...]

FOLDER holds files SET_MODEL_IMAGE.npz with the arrays `objects`, `probability` and `truth`. --fit prints the weights
for crf/_doubt.py that those sets give.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from tables import print_heading, print_row

from napari_superpixel_crf import Settings
from napari_superpixel_crf.crf._doubt import Doubts
from napari_superpixel_crf.crf.result import Result
from napari_superpixel_crf.objects._scores import object_accuracy, pixel_accuracy
from napari_superpixel_crf.uncertainty import image_uncertainty, pixel_uncertainty, review_order

SHARE = 0.2
MOST_WEIGHT = 1000  # objects of one set, so that crowded sets do not decide alone


def read(path):
    arrays = np.load(path)
    probability = arrays["probability"].astype(np.float32)
    return Result(arrays["objects"], Settings(), None, None, lambda: probability), arrays["truth"]


def mistakes(found, truth):
    """By id: the found objects with no match, and the true ones that are mostly uncovered and hold no found one."""
    areas = np.bincount(found.ravel())
    true_areas = np.bincount(truth.ravel())
    both = (found > 0) & (truth > 0)
    pairs, shared = np.unique(found[both].astype(int) * len(true_areas) + truth[both], return_counts=True)
    own, true = np.divmod(pairs, len(true_areas))
    wrong = areas > 0
    wrong[[0, *own[3 * shared > areas[own] + true_areas[true]]]] = False
    missed = (true_areas > 0) & (2 * np.bincount(true, shared, len(true_areas)) <= true_areas)
    missed[[0, *true[2 * shared > areas[own]]]] = False
    return wrong, missed


def early_finds(result, truth):
    """The stops, the mistakes, those in the first stops, and the most that could be."""
    wrong, missed = mistakes(result.objects, truth)
    stops = review_order(result)
    first = stops[: round(SHARE * len(stops))]
    found = sum(wrong[stop.id] for stop in first) + missed[list({truth[s.point] for s in first if not s.id})].sum()
    total = wrong.sum() + missed.sum()
    return len(stops), total, found, min(len(first), total)


def expected_pixel_error(result):
    """The plain alternative to `image_uncertainty`."""
    wrong = pixel_uncertainty(result)
    return wrong.sum() / max(result.mask.sum() + wrong[~result.mask].sum(), 0.01 * wrong.size)


def correlations(pairs):
    figures = [[figure(result) for result, _ in pairs] for figure in (expected_pixel_error, image_uncertainty)]
    errors = [[-score(result.objects, truth) for result, truth in pairs] for score in (pixel_accuracy, object_accuracy)]
    return [
        spearmanr(one, other)[0] if np.ptp(one) and np.ptp(other) else np.nan for one in figures for other in errors
    ]


def report(sets):
    print_heading("Set", "Stops", "Wrong", "In the first 20 %", "Ceiling", "Rank: expected error", "Rank: doubt")
    for name, models in sets.items():
        groups = [list(map(read, paths)) for paths in models.values()]
        stops, wrong, found, most = np.sum([early_finds(*pair) for group in groups for pair in group], axis=0)
        if not wrong:
            continue
        ranks = np.nanmean(list(map(correlations, groups)), axis=0)
        shown = (f"{pixels:.2f} / {objects:.2f}" for pixels, objects in ranks.reshape(2, 2))
        print_row(name, str(stops), str(wrong), f"{found / wrong:.0%}", f"{most / wrong:.0%}", *shown)


def fit(sets):
    from sklearn.linear_model import LogisticRegression

    rows = defaultdict(list)
    for name, models in sets.items():
        for result, truth in (read(path) for paths in models.values() for path in paths):
            wrong, missed = mistakes(result.objects, truth)
            doubts = Doubts(result.objects, result.probability)
            places = doubts.places()
            rows["objects"].append((name, doubts.objects.signs, wrong[doubts.objects.ids]))
            rows["places"].append((name, places.signs, missed[truth.take(places.points)]))
    for kind, found in rows.items():
        names, signs, targets = zip(*(row for row in found if row[2].size), strict=True)
        _, owners, counts = np.unique(np.repeat(names, list(map(len, targets))), False, True, True)
        table = np.vstack([np.column_stack(list(own.values())) for own in signs])
        weights = np.minimum(MOST_WEIGHT / counts, 1)[owners]
        model = LogisticRegression(C=3, max_iter=500).fit(table, np.concatenate(targets), weights)
        values = np.append(model.coef_, model.intercept_).round(2).tolist()
        print(kind, dict(zip([*signs[0], "bias"], values, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fit", nargs="+")
    args = parser.parse_args()
    files = defaultdict(lambda: defaultdict(list))
    for file in sorted(args.folder.glob("*.npz")):
        set_name, model_name, _ = file.stem.rsplit("_", 2)
        files[set_name][model_name].append(file)
    if args.fit:
        fit({name: files[name] for name in args.fit})
    else:
        report(files)

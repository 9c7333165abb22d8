"""Derive similar and dissimilar pairs by a rule, for studies that have masks but no similarity labels.

    python tests/benchmarks/derive_judgements.py STUDIES pairs.csv

Two lesions are similar if their volumes are within a factor of 2.5 and their SUVmean / SUVmax within 0.1.
"""

import sys
from itertools import combinations
from pathlib import Path

from napari_superpixel_crf.io._folders import find_images, stem
from napari_superpixel_crf.io._tables import write_table
from napari_superpixel_crf.lesion_runs import read_study
from napari_superpixel_crf.lesions._descriptor import Lesion

VOLUME_FACTOR, EVENNESS_GAP = 2.5, 0.1


def volume_and_evenness(study):
    lesion = Lesion.most_prominent(*read_study(study))
    uptake = lesion.values()[1]
    return len(uptake) * lesion.spacing.prod(), uptake.mean() / uptake.max()


def are_similar(first, second):
    return 1 / VOLUME_FACTOR <= first[0] / second[0] <= VOLUME_FACTOR and abs(first[1] - second[1]) <= EVENNESS_GAP


if __name__ == "__main__":
    folder, output = sys.argv[1:]
    traits = {stem(study): volume_and_evenness(study) for study in find_images(Path(folder))}
    queries, hits = zip(*combinations(traits, 2), strict=True)
    answers = ["yes" if are_similar(traits[a], traits[b]) else "no" for a, b in zip(queries, hits, strict=True)]
    write_table(output, {"query": queries, "hit": hits, "similar": answers})

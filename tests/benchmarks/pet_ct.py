"""Lesion by lesion: L+S against the full CRF, for both presets, trained on the masks of three studies.

    python tests/benchmarks/pet_ct.py STUDIES [--first N] [--repeats N]

STUDIES has a folder for each patient, with ct.nii.gz, pet.nii.gz in SUV and mask.nii.gz. Every second one is for
training, from the `first`, and the others are for testing. Each repeat trains on the next three.
"""

import argparse
from pathlib import Path

import numpy as np

from napari_superpixel_crf import Localizer, read_image
from napari_superpixel_crf.crf.result import VARIANTS
from napari_superpixel_crf.objects._scores import Counts, count_lesions, pixel_accuracy


def scores(found, truths):
    lesions = sum(map(count_lesions, found, truths), Counts())
    marked = sum(
        (own.any(axis=(1, 2)) & ~truth.any(axis=(1, 2))).sum() for own, truth in zip(found, truths, strict=True)
    )
    shares = lesions.recall, lesions.precision, lesions.f_score, np.mean(list(map(pixel_accuracy, found, truths)))
    return *(100 * share for share in shares), marked


def main(folder, first, repeats):
    folders = sorted(path.parent for path in folder.glob("*/mask.nii.gz"))
    images = [Localizer().prepare(read_image(own, units=("HU", "SUV"))) for own in folders]
    masks = [(read_image(own / "mask.nii.gz").data[..., 0] > 0).astype(np.uint8) for own in folders]
    tested, truths = images[1 - first :: 2], masks[1 - first :: 2]
    free = sum((~truth.any(axis=(1, 2))).sum() for truth in truths)
    print(f"| | Recall | Precision | F-score | Pixel accuracy | Lesion-free slices marked, of {free} |")
    for preset in ("pet-ct", "auto"):
        chosen = [slice(first + 6 * repeat, first + 6 * repeat + 6, 2) for repeat in range(repeats)]
        models = [Localizer(preset).fit(images[own], [mask + 1 for mask in masks[own]]) for own in chosen]
        for variant in ("L+S", "full"):
            rows = [
                scores([model.predict(own, **VARIANTS[variant]).objects for own in tested], truths) for model in models
            ]
            print(f"| `{preset}`, {variant} |", " | ".join(f"{value:.1f}" for value in np.mean(rows, axis=0)), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", type=Path)
    parser.add_argument("--first", type=int, choices=(0, 1), default=0)
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    main(arguments.studies, arguments.first, arguments.repeats)

"""The images of the folder runs, and ways to run and read them."""

import csv
from pathlib import Path

import pytest

from napari_superpixel_crf.batch import predict_files
from napari_superpixel_crf.cli import main
from napari_superpixel_crf.samples import synthetic_nuclei

SAMPLES = [synthetic_nuclei(seed, (96, 112), 8, radius=8) for seed in range(6)]
PIXELS = [sample.image.data[..., 0] for sample in SAMPLES]
TABLES = ("objects.csv", "counts.csv")
SKIPPED = "skipped.csv"


def command(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    return stop.value.code


def results(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name != ".resume"}


def resumed(model, images, **options):
    return predict_files(model, images, Path("out"), resume=True, **options)


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))

import csv

import numpy as np
import pytest
from scipy import ndimage
from tissue_slides import LEGEND, write_slide

from napari_superpixel_crf import Image, InputError, Localizer
from napari_superpixel_crf.cli import main
from napari_superpixel_crf.io import within as files
from napari_superpixel_crf.io.counts import count_objects
from napari_superpixel_crf.io.masks import read_labels, write_labels, write_probability
from napari_superpixel_crf.io.pyramids import write_pyramid
from napari_superpixel_crf.io.tissue import legend_record
from napari_superpixel_crf.io.within import open_within
from napari_superpixel_crf.objects import within
from napari_superpixel_crf.objects.assay import Assay
from napari_superpixel_crf.objects.measure import measure
from napari_superpixel_crf.objects.within import Within
from napari_superpixel_crf.samples import synthetic_nuclei

MAP = np.ones((32, 32), np.uint8)
MAP[8:, :20] = 2


@pytest.fixture(scope="module")
def sample():
    return synthetic_nuclei(shape=(128, 128), n_nuclei=16, radius=7)


@pytest.fixture(scope="module")
def model(sample):
    return Localizer().fit([sample.image], [sample.strokes])


@pytest.mark.parametrize("options", [[], ["--tiles"]])
def test_predict_keeps_the_objects_whose_centre_is_in_the_class(sample, model, tmp_path, monkeypatch, options):
    def predict(*more):
        with pytest.raises(SystemExit) as stop:
            main(["predict", "m.spcrf", "in", "-o", "out", "--within", "maps", "--within-class", "tumour", *more])
        (counts,) = csv.DictReader((tmp_path / "out" / "counts.csv").read_text("utf-8").splitlines())
        return stop.value.code, counts

    monkeypatch.chdir(tmp_path)
    model.save("m.spcrf")
    for name in "ab":
        write_slide(tmp_path / "in" / f"{name}.ome.tif", sample.image.data[..., 0], 0.5)
    write_pyramid("maps/a_tissue.ome.tif", MAP, (2, 2), "µm", legend_record(LEGEND))
    code, counts = predict(*options)
    assert code == 1
    assert "no tissue map of this image" in (tmp_path / "out" / "skipped.csv").read_text()
    objects = model.predict(sample.image).objects
    ids = np.unique(objects)[1:]
    y, x = np.transpose(ndimage.center_of_mass(objects > 0, objects, ids))
    kept = ids[(y >= 31.5) & (x < 79.5)]
    assert 0 < len(kept) < len(ids)
    assert (read_labels(next((tmp_path / "out").glob("a_mask*"))) == np.isin(objects, kept)).all()
    area = 24 * 20 * 4 / 1e6
    assert (counts["within"], int(counts["objects"])) == ("Tumour", len(kept))
    assert (float(counts["within_mm2"]), float(counts["per_mm2"])) == pytest.approx((area, len(kept) / area))
    write_pyramid("maps/a_tissue.ome.tif", 0 * MAP + 1, (2, 2), "µm", legend_record(LEGEND))
    counts = predict(*options, "--overwrite")[1]
    assert (counts["objects"], counts["per_mm2"]) == ("0", "")


def test_a_large_map_is_read_in_parts(sample, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "fits_in_memory", lambda _: False)
    monkeypatch.setattr(within, "_BAND_PIXELS", 100)
    write_pyramid(tmp_path / "a.ome.zarr", MAP)
    own = open_within(tmp_path / "a.ome.zarr", "2")
    table = measure(sample.instances, sample.image)
    y, x = np.transpose(ndimage.center_of_mass(sample.instances > 0, sample.instances, table["id"]))
    image = Image(sample.instances)
    table = measure(sample.instances, image)
    assert (own.holds(table, image) == ((y >= 31.5) & (x < 79.5))).all()
    assert count_objects(table, image, Assay(), within=own)["field_area"] == 96 * 80


def test_a_wrong_map_or_class_is_refused(tmp_path):
    write_labels(tmp_path / "named.tif", MAP, record=legend_record(LEGEND))
    write_labels(tmp_path / "plain.tif", MAP)
    write_probability(tmp_path / "confidence.tif", MAP / 2)
    for name, wanted, message in (
        ("named", "Fat", r"choose one of Stroma \(1\), Tumour \(2\)"),
        ("named", 3, "no class '3'"),
        ("plain", "Tumour", "give the class's number"),
        ("confidence", 1, "not a map of classes"),
    ):
        with pytest.raises(InputError, match=message):
            open_within(tmp_path / f"{name}.tif", wanted)
    for shape, spacing in (((128, 64), None), ((128, 128), (0.001, 0.001)), ((2, 32, 32), None)):
        with pytest.raises(InputError, match="same field"):
            Within(MAP, 2, "", spacing).check(Image(np.zeros(shape), spacing_unit="µm"))

import csv

import numpy as np
import pytest
import tifffile
from tissue_slides import LEGEND, layout, stained, trained, write_boxes, write_slide

from napari_superpixel_crf import TextureClassifier, read_image
from napari_superpixel_crf.cli import main
from napari_superpixel_crf.project import Entry, Marks, Project, save_project

TRUTH = layout((256, 320))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("ab"):
        write_slide(tmp_path / "slides" / f"{name}.ome.tif", stained(TRUTH, seed), 1)

    def run(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        said = "".join(capsys.readouterr())
        assert stop.value.code == code, said
        return said

    return run


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.mark.parametrize("name", ["a.geojson", "A.ome.geojson", "a.ome.tif.json"])
def test_it_trains_on_annotations_named_as_qupath_names_them(run, tmp_path, name):
    write_boxes(tmp_path / "slides" / name, Tumour=(80, 80, 180, 180), Stroma=(0, 0, 250, 50))
    said = run("tissue train slides slides --resolution 2 --class-name 5=tumour -o m.spcmclf")
    assert "Skipped 1 (no annotations): b.ome.tif" in said
    model = TextureClassifier.load("m.spcmclf")
    assert (model.resolution, [(kind.value, kind.name) for kind in model.legend]) == (2, [(1, "Stroma"), (5, "tumour")])
    assert "pass --overwrite" in run("tissue train slides slides -o m.spcmclf", 1)


def test_label_images_and_a_project_train_the_same_model(run, tmp_path):
    tifffile.imwrite("a_labels.tif", TRUTH)
    entry = Entry("a", tmp_path / "slides" / "a.ome.tif", marks={0: Marks(TRUTH)})
    save_project(Project(entries=(entry,), classes=LEGEND, kind="tissue"), "p.spcrfproj")
    run("tissue train slides/a.ome.tif a_labels.tif -o labels.spcmclf")
    assert "Stroma (1), Tumour (2) at 1 µm" in run("tissue train p.spcrfproj -o project.spcmclf")
    image = read_image("slides/b.ome.tif")
    first, second = (TextureClassifier.load(f"{name}.spcmclf").class_map(image) for name in ("labels", "project"))
    assert (first == second).all()
    assert (first == TRUTH).mean() > 0.9


@pytest.mark.parametrize(("options", "ending"), [("", ".tif"), ("--tiles --format ome-zarr", ".ome.zarr")])
def test_a_folder_is_mapped_past_a_bad_file_and_resumed(run, tmp_path, options, ending):
    trained().save("m.spcmclf")
    (tmp_path / "slides" / "c.tif").write_bytes(b"II*")
    line = f"tissue map m.spcmclf slides -o maps {options}"
    assert "Failed on c.tif" in run(line, 1)
    assert rows(tmp_path / "maps" / "unmapped.csv")[0]["file"] == "c.tif"
    (tmp_path / "slides" / "c.tif").unlink()
    assert "Reused the results of 2" in run(line)
    expected = [
        f"{name}_{kind}" for name in "ab" for kind in (f"tissue{ending}", f"confidence{ending}", "tissue.geojson")
    ]
    assert {path.name for path in (tmp_path / "maps").iterdir()} == {*expected, "areas.csv", ".resume-tissue"}
    table = rows(tmp_path / "maps" / "areas.csv")
    assert [(row["image"][0], row["name"]) for row in table] == [(own, kind.name) for own in "ab" for kind in LEGEND]
    counts = np.bincount(read_image(f"maps/b_tissue{ending}").data.ravel())
    assert [float(row["area_mm2"]) for row in table[2:]] == pytest.approx(counts[1:] / 1e6)
    assert counts[1:] == pytest.approx(np.bincount(TRUTH.ravel())[1:], rel=0.1)
    assert "pass --overwrite" in run(f"{line} --pixel-size 2um", 1)
    (tmp_path / "maps" / "a_tissue.geojson").write_text("[]")
    assert "has been changed" in run(f"{line} --overwrite", 1)

import csv
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
import tifffile
from scipy.ndimage import gaussian_filter

from napari_superpixel_crf.cli import main
from napari_superpixel_crf.spcm.classifier import TextureClassifier
from napari_superpixel_crf.spcm.dictionary import SuperpixelDictionary


def texture(sigma, seed):
    field = gaussian_filter(np.random.default_rng(seed).normal(size=(64, 64)), sigma)
    return np.clip(128 + 40 * field / field.std(), 0, 255).astype(np.uint8)


IMAGES = {
    f"{name}/{number}.tif": texture(sigma, 10 * sigma + number)
    for name, sigma in [("coarse", 4), ("fine", 1)]
    for number in range(8)
}
LABELS = [name.partition("/")[0] for name in IMAGES]
FIRST = IMAGES["coarse/0.tif"]
HALVES = np.repeat([[3, 7]], 32, axis=1).repeat(64, axis=0).astype(np.uint8)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    for name, pixels in IMAGES.items():
        (folder / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / "images" / name, pixels)
    SuperpixelDictionary(8, 0.1, 4).fit(list(IMAGES.values())).save(folder / "d.spcmdict")
    with pytest.raises(SystemExit, match="0"):
        main(["spcm", "fit", str(folder / "images"), "-o", str(folder / "c.spcmclf")])
    return folder


@pytest.fixture
def run(originals, tmp_path, monkeypatch, capsys):
    """Runs an spcm command in a folder of its own, which holds class folders, a dictionary and a classifier."""
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(["spcm", *line.split()])
        out, err = capsys.readouterr()
        assert stop.value.code == code, err
        return SimpleNamespace(out=out, err=err)

    return run


def rows(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def test_fit_equals_the_api(run):
    run("fit images -o new.spcmdict --size 8 --n-classes 4")
    assert SuperpixelDictionary.load("new.spcmdict").id == SuperpixelDictionary.load("d.spcmdict").id


def test_describe_within_a_mask_with_its_map_and_plot(run):
    tifffile.imwrite("mask.tif", 255 * (HALVES == 3).astype(np.uint8))
    run("describe d.spcmdict images/coarse/0.tif --masks mask.tif -o out.csv --class-maps out --plots out")
    expected = SuperpixelDictionary.load("d.spcmdict").classify(FIRST, HALVES == 3)
    (row,) = rows("out.csv")
    assert [float(row[f"hist_{n}"]) for n in range(1, 5)] == pytest.approx(expected.descriptor.histogram)
    assert np.array_equal(tifffile.imread("out/0_superpixels.tif"), expected.labels)
    assert np.asarray(PIL.Image.open("out/0_spcm.png")).std() > 0


def test_describe_objects(run):
    tifffile.imwrite("images/coarse/0_objects.tif", HALVES)
    assert "Failed on 1.tif" in run("describe d.spcmdict images/coarse --objects images/coarse -o out.npz", 1).err
    with np.load("out.npz") as saved:
        assert saved["names"].tolist() == ["0.tif#3", "0.tif#7"]
        expected = SuperpixelDictionary.load("d.spcmdict").describe(FIRST, HALVES == 7)
        assert np.allclose(saved["matrices"][1], expected.matrix)


def test_search_finds_the_image_itself_and_refuses_another_dictionary(run):
    run("describe d.spcmdict images -o all.npz")
    run("search d.spcmdict all.npz images/fine/3.tif --count 2 -o out.csv")
    best, second = rows("out.csv")
    assert best["match"] == "fine/3.tif" and float(best["distance"]) == 0 < float(second["distance"])
    run("fit images/fine -o other.spcmdict --size 8 --n-classes 4")
    assert "other" in run("search other.spcmdict all.npz images/fine/3.tif", 1).err


def test_classify_a_new_image_with_maps(run):
    tifffile.imwrite("new.tif", new := texture(1, 99))
    run("classify c.spcmclf new.tif -o out.csv --class-maps out --heat-maps out")
    model, (row,) = TextureClassifier.load("c.spcmclf"), rows("out.csv")
    assert row["predicted"] == "fine" and float(row["p(fine)"]) == pytest.approx(model.predict_proba([new])[0, 1])
    assert np.array_equal(tifffile.imread("out/new_classes.tif"), model.class_map(new))
    assert np.allclose(tifffile.imread("out/new_heat.tif"), model.evidence_map(new))


@pytest.mark.parametrize("command", ["describe d.spcmdict", "classify c.spcmclf"])
def test_bad_files_are_listed_and_the_rest_is_done(run, command):
    Path("bad.tif").write_text("no image")
    Path("list.csv").write_text("File;Note\nbad.tif\nmissing.tif\nimages\\fine\\0.tif\n")
    done = run(f"{command} list.csv -o out.csv", 1)
    assert "Failed on bad.tif" in done.err and "Failed on missing.tif" in done.err
    assert [next(iter(row.values())) for row in rows("out.csv")] == ["images/fine/0.tif"]


@pytest.mark.parametrize("command", ["describe d.spcmdict", "classify c.spcmclf", "evaluate"])
def test_nothing_is_replaced_unasked_and_the_list_never(run, command):
    text = "image\nimages/fine/0.tif\n"
    Path("list.csv").write_text(text)
    assert "--overwrite" in run(f"{command} images -o list.csv", 1).err
    assert "also an input" in run(f"{command} list.csv -o list.csv --overwrite", 1).err
    assert Path("list.csv").read_text() == text


def test_maps_of_class_folders_do_not_collide(run):
    run("describe d.spcmdict images -o out.csv --class-maps out")
    assert sorted(Path("out").glob("*/*")) == [Path("out", name.replace(".", "_superpixels.")) for name in IMAGES]


def test_evaluate_a_grid_by_patient(run):
    lines = [f"images/{name},{label},p{name[-5]}" for name, label in zip(IMAGES, LABELS, strict=True)]
    Path("list.csv").write_text("\n".join(["image,class,patient", *lines]))
    done = run("evaluate list.csv --size 8 --regularization 0.1 --n-classes 4 --subsets 3 -o out.csv --plot out.png")
    assert "patient" in done.out and "LBP" in Path("out.csv").read_text()
    assert np.asarray(PIL.Image.open("out.png")).std() > 0


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", {(8, 0.1), (16, 0.1), (32, 0.1), (16, 0.3), (16, 0.03), (16, 0.01)}),
        ("--regularization 0.5", {(8, 0.5), (16, 0.5), (32, 0.5)}),
        ("--size 8 --size 9 --regularization 0.5", {(8, 0.5), (9, 0.5)}),
    ],
)
def test_the_grid_is_the_papers_unless_changed(run, monkeypatch, options, expected):
    grids = []

    def record(images, labels, patients, grid, progress):
        grids.append(grid)
        return SimpleNamespace(summary="")

    monkeypatch.setattr("napari_superpixel_crf.spcm.evaluation.evaluate_grid", record)
    run(f"evaluate images {options}")
    assert sorted(grids[0]) == sorted(expected)


def test_evaluate_the_classifier(run):
    run("evaluate images --classifier -o out.csv")
    assert [(row["image"], row["predicted"]) for row in rows("out.csv")] == list(zip(IMAGES, LABELS, strict=True))


@pytest.mark.parametrize("method", ["--classifier", "--size 8 --regularization 0.1 --n-classes 4 --plot out.svg"])
@pytest.mark.parametrize(
    ("heading", "option", "unit"),
    [("case_id", "", "case"), ("who", "--patient-column who", "patient"), ("who", "", "image")],
)
def test_every_score_says_how_it_was_split(run, method, heading, option, unit):
    lines = [f"images/{name},{name[0]},{int(name[-5]) // 4}" for name in IMAGES]
    Path("list.csv").write_text("\n".join([f"image,class,{heading}", *lines]))
    done = run(f"evaluate list.csv {method} {option} -o out.csv")
    assert all(f"by {unit}" in line for line in done.out.splitlines() if "held out" in line or "Accuracy" in line)
    assert ("Warning: split by image" in done.out) == ("--patient-column" in done.err) == (unit == "image")
    assert all(row["split"].startswith(f"by {unit}") for row in rows("out.csv"))
    if "--plot" in method:
        assert f"Split by {unit}" in Path("out.svg").read_text()
    elif unit != "image":
        assert len({(int(row["image"][-5]) // 4, row["fold"]) for row in rows("out.csv")}) == 2


def test_training_is_calibrated_on_the_same_groups(run):
    patients = [int(name[-5]) // 4 for name in IMAGES]
    lines = [f"images/{name},{label},{who}" for name, label, who in zip(IMAGES, LABELS, patients, strict=True)]
    Path("list.csv").write_text("\n".join(["image,class,who", *lines]))
    assert "held out by patient" in run("fit list.csv --patient-column who -o new.spcmclf").out
    expected = TextureClassifier().fit(list(IMAGES.values()), LABELS, patients=patients).predict_proba([FIRST])
    np.testing.assert_allclose(TextureClassifier.load("new.spcmclf").predict_proba([FIRST]), expected)
    assert not np.allclose(TextureClassifier.load("c.spcmclf").predict_proba([FIRST]), expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit images -o model", ".spcmdict or .spcmclf"),
        ("fit images -o d.spcmdict", "--overwrite"),
        ("fit images/fine -o new.spcmclf", "gives no classes"),
        ("fit images -o new.spcmclf --size 8", "Only a dictionary"),
        ("classify c.spcmclf images -o out.csv --heat-maps out --heat-class x", "coarse, fine"),
        ("evaluate images --classifier --subsets 3", "no grid"),
    ],
)
def test_mistakes_name_the_cure(run, line, message):
    assert message in run(line, 1).err


def test_help_imports_nothing_heavy():
    code = "from napari_superpixel_crf.cli import main; main(['spcm', 'evaluate', '--help'])"
    done = subprocess.run([sys.executable, "-X", "importtime", "-c", code], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--classifier" in done.stdout and not imported & {"numpy", "numba", "matplotlib"}

import csv
import re
import shutil
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
import typer
from scipy import ndimage
from sklearn.metrics import jaccard_score

from napari_superpixel_crf import Localizer, read_image
from napari_superpixel_crf.cli import app, main
from napari_superpixel_crf.io.records import read_record
from napari_superpixel_crf.objects.edits import Edits, anchors
from napari_superpixel_crf.project import Entry, Marks, Project, save_project
from napari_superpixel_crf.samples import synthetic_nuclei

SAMPLES = {name: synthetic_nuclei(seed, (96, 112), 8, radius=8) for seed, name in enumerate(["=a", "b [red] é"])}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    for name, sample in SAMPLES.items():
        for kind, array in {
            "images": sample.image.data[..., 0],
            "strokes": sample.strokes,
            "mask": (sample.instances > 0).astype(np.uint8),
            "instances": sample.instances.astype(np.uint16),
        }.items():
            (folder / kind).mkdir(exist_ok=True)
            tifffile.imwrite(
                folder / kind / f"{name}.tif", array, imagej=True, resolution=(2, 2), metadata={"unit": "um"}
            )
    samples = SAMPLES.values()
    Localizer().fit([sample.image for sample in samples], [sample.strokes for sample in samples]).save(folder / "api")
    return folder


@pytest.fixture
def run(originals, tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder of its own, which holds the images, their labels and the model `api`."""
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def read_rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_train_and_predict_give_what_the_api_gives(run, tmp_path):
    assert run("train images strokes -o model").code == 0
    assert run("predict model images -o out").code == 0
    rows = read_rows(tmp_path / "out/objects.csv")
    for name, sample in SAMPLES.items():
        expected = Localizer.load("api").predict(sample.image)
        np.testing.assert_array_equal(tifffile.imread(f"out/{name}_mask.tif"), expected.mask)
        np.testing.assert_array_equal(tifffile.imread(f"out/{name}_objects.tif"), expected.objects)
        assert read_image(f"out/{name}_mask.tif").spacing == (0.5, 0.5)
        areas = [float(row["area"]) for row in rows if row["image"].removeprefix("'") == f"{name}.tif"]
        assert areas == list(np.bincount(expected.objects.ravel())[1:] / 4)
    assert rows[0]["image"] == "'=a.tif"


@pytest.mark.parametrize("kind", ["mask", "instances"])
def test_training_on_full_labels_with_changed_settings(run, kind):
    assert run(f"train images {kind} --label-kind {kind} --set smooth_weight=0.5 --set split=no -o model").code == 0
    model, sample = Localizer.load("model"), SAMPLES["=a"]
    assert (model.settings.smooth_weight, model.settings.split) == (0.5, False)
    assert jaccard_score(sample.instances.ravel() > 0, model.predict(sample.image).mask.ravel()) > 0.7


def test_a_project_trains_after_its_images_moved_and_its_edits_reach_the_results(run, tmp_path):
    sample = SAMPLES["=a"]
    objects = Localizer.load("api").predict(sample.image, sample.strokes).objects
    edits = {"=a": Edits().delete(anchors(objects, [1]))}
    entries = [
        Entry(name, tmp_path / f"old/{name}.tif", marks={0: Marks(own.strokes, edits.get(name, Edits()))})
        for name, own in SAMPLES.items()
    ]
    save_project(Project(tuple(entries)), "p.spcrfproj")
    assert "--relink" in run("train p.spcrfproj -o model").err
    assert "is also an input" in run("train p.spcrfproj -o p.spcrfproj --relink images --overwrite").err
    assert run("train p.spcrfproj -o model --relink images").code == 0
    assert run("predict model images -o out --project p.spcrfproj --relink images").code == 0
    np.testing.assert_array_equal(tifffile.imread("out/=a_objects.tif"), np.where(objects == 1, 0, objects))


def test_each_object_has_its_class_in_the_table(run, tmp_path):
    rows, columns = np.mgrid[:90, :120]
    discs = (rows % 30 - 15) ** 2 + (columns % 30 - 15) ** 2 < 64
    pixels = discs * np.where(columns < 60, 200, 100) + np.random.default_rng(0).integers(0, 20, discs.shape)
    strokes = np.zeros(discs.shape, np.uint8)
    strokes[29:32], strokes[12:19, 12:19], strokes[12:19, 102:109] = 1, 2, 3
    tifffile.imwrite("two.tif", pixels.astype(np.uint8))
    tifffile.imwrite("paint.tif", strokes)
    assert run("train two.tif paint.tif --object-class 2 --object-class 3 -o model").code == 0
    assert run("predict model two.tif -o out --class-name 2=bright --class-name 3=dim").code == 0
    table = read_rows(tmp_path / "out/objects.csv")
    (counts,) = read_rows(tmp_path / "out/counts.csv")
    by_class = Counter(f"objects_{row['class']}" for row in table)
    expected = {"image": "two.tif", "objects": str(len(table))} | {name: str(n) for name, n in by_class.items()}
    assert dict(list(counts.items())[:4]) == expected
    assert {(row["class"], float(row["x"]) < 60) for row in table} == {("bright", True), ("dim", False)}


def test_a_time_series_gives_what_its_frames_give(run, tmp_path):
    samples = SAMPLES.values()
    for name, frames in (("t", [s.image.data[..., 0] for s in samples]), ("l", [s.strokes for s in samples])):
        tifffile.imwrite(f"{name}.tif", np.stack(frames), imagej=True, metadata={"axes": "TYX"})
    assert run("train t.tif l.tif -o model").code == run("predict model t.tif -o out").code == 0
    rows = read_rows(tmp_path / "out/objects.csv")
    for frame, sample in enumerate(samples):
        expected = Localizer.load("api").predict(sample.image).objects
        np.testing.assert_array_equal(tifffile.imread(f"out/t_objects/t000{frame}.tif"), expected)
        assert sum(row["frame"] == str(frame) for row in rows) == expected.max()
    (tmp_path / "out/t_objects/t0001.tif").write_text("mine")
    assert "t0001.tif has been changed" in run("predict model t.tif -o out --overwrite").err


def test_an_image_without_labels_is_named(run, tmp_path):
    (tmp_path / "strokes/=a.tif").unlink()
    done = run("train images strokes -o model")
    assert done.code == 0 and "Skipped =a.tif" in done.err and "1 image" in done.out


def test_predict_goes_on_past_bad_files(run, tmp_path):
    (tmp_path / "images/0 damaged.tif").write_text("no image")
    tifffile.imwrite("images/1 colour.tif", np.full((20, 20, 3), (200, 90, 10), np.uint8))
    done = run("predict api images -o out")
    assert done.code == 1
    assert [line.partition(":")[0] for line in done.err.splitlines()] == [
        "Failed on 0 damaged.tif",
        "Failed on 1 colour.tif",
    ]
    assert len({row["image"] for row in read_rows(tmp_path / "out/objects.csv")}) == 2


@pytest.mark.parametrize(
    ("line", "existing"),
    [
        ("train images strokes -o out/model", "model"),
        ("predict api images -o out", "objects.csv"),
        ("predict api images -o out", "b [red] é_mask.tif"),
        ("demo --save out", "demo_objects.tif"),
    ],
)
def test_nothing_is_overwritten_unasked(run, tmp_path, line, existing):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / existing).write_text("mine")
    before = contents(tmp_path)
    done = run(line)
    assert done.code == 1 and existing in done.err and contents(tmp_path) == before
    is_named = line.endswith(existing)  # only then is a file that no run wrote replaced
    assert run(f"{line} --overwrite").code == (0 if is_named else 1)
    assert ((tmp_path / "out" / existing).read_bytes() != b"mine") == is_named


def test_evaluate_prints_the_accuracy_of_a_saved_model(run):
    done = run("evaluate images instances --label-kind instances --model api")
    assert re.search(r"L\+S +L\+S\+C +L\+S\+R +full", done.out) and "trained model" in done.out
    printed = re.search(r"Pixel accuracy \(%\)(.*)", done.out)[1].split()
    truth = np.ravel([sample.instances > 0 for sample in SAMPLES.values()])
    for column, on in ((0, False), (3, True)):
        found = [Localizer.load("api").predict(s.image, contrast=on, interest=on).mask for s in SAMPLES.values()]
        assert printed[column] == f"{100 * jaccard_score(truth, np.ravel(found)):.1f}"


def test_evaluate_cross_validates_without_a_model(run):
    done = run("evaluate images mask")
    assert "2-fold cross-validation on 2 images" in done.out
    assert float(re.search(r"Object accuracy \(%\)(.*)", done.out)[1].split()[3]) > 50


def test_the_saved_demo_is_what_train_and_predict_give(run, tmp_path):
    assert run("demo --save demo").code == 0
    assert run("train demo demo -o model").code == run("predict model demo -o out").code == 0
    for name in ("demo_mask.tif", "demo_objects.tif", "objects.csv", "counts.csv"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "demo" / name).read_bytes()
    assert len(read_rows(tmp_path / "demo/objects.csv")) > 50


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("train missing strokes -o model", "check its name"),
        ("train images mask -o model", "--label-kind mask"),
        ("train images instances --label-kind mask -o model", "label kind"),
        ("train images strokes -o model --preset best", "choose one of"),
        ("train images strokes -o model --set preset=cells", "choose from"),
        ("train images strokes -o model --set smooth_weight=-1", "smooth_weight"),
        ("train images strokes -o model --axes ZYX", "for each axis"),
        ("train images strokes -o api/model", "another name or folder"),
        ("train images -o model", "give the labels"),
        ("train p.spcrfproj -o model --preset cells", "leave out"),
        ("predict api images -o out --class-name nucleus", "2=nucleus"),
        ("predict images/=a.tif images -o out", "damaged"),
        ("predict api images -o api", "another name or folder"),
        ("evaluate images strokes --label-kind strokes", "full masks"),
        ("evaluate images strokes --label-kind strokes", "--object-value 2"),
        ("evaluate images strokes", "--object-value 2"),
        ("evaluate images mask --object-value 7", "has the value 7"),
        ("train images mask --object-value 1 --label-kind instances -o model", "leave out"),
        ("train p.spcrfproj -o model --object-value 2", "leave out"),
        ("evaluate images/=a.tif mask", "saved model"),
        ("evaluate images mask --model api --folds 2", "leave out"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(run, tmp_path, line, cure):
    before = contents(tmp_path)
    done = run(line)
    assert (done.code, len(done.err.splitlines())) == (1, 1) and cure in done.err
    assert contents(tmp_path) == before


def test_the_demo_without_a_screen_points_to_save(run, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    done = run("demo")
    assert done.code == 1 and "--save" in done.err


def test_help_imports_nothing_heavy():
    code = "from napari_superpixel_crf.cli import main; main(['train', '--help'])"
    done = subprocess.run([sys.executable, "-X", "importtime", "-c", code], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "numba", "napari"}


def test_images_of_one_stem_get_distinct_results_and_each_its_count(run, tmp_path):
    first, second = (sample.image.data[..., 0] for sample in SAMPLES.values())
    (tmp_path / "twins").mkdir()
    tifffile.imwrite("twins/a.tif", first)
    tifffile.imwrite("twins/a.tiff", second)
    done = run("predict api twins -o out")
    assert done.code == 0
    for ending, pixels in {"tif": first, "tiff": second}.items():
        expected = Localizer.load("api").predict(pixels).objects
        np.testing.assert_array_equal(tifffile.imread(f"out/a_{ending}_objects.tif"), expected)
        assert f" {expected.max()}  a.{ending}\n" in done.out


def printed_scores(done):
    return re.findall(r"accuracy \(%\)(.*)", done.out)


@pytest.mark.parametrize(("background", "rim", "core"), [(0, 1, 2), (0, 255, 128), (2, 1, 0)])
def test_a_value_of_a_class_mask_trains_and_scores_as_its_plain_mask(run, tmp_path, background, rim, core):
    (tmp_path / "classes").mkdir()
    for name, sample in SAMPLES.items():
        inside = sample.instances > 0
        classes = np.select([inside, ndimage.binary_dilation(inside, iterations=3)], [core, rim], background)
        tifffile.imwrite(f"classes/{name}.tif", classes.astype(np.uint8))
    assert f"object = {core}" in run(f"train images classes --object-value {core} -o chosen").out
    assert run("train images mask --label-kind mask -o plain").code == 0
    assert (tmp_path / "chosen").read_bytes() == (tmp_path / "plain").read_bytes()
    chosen = printed_scores(run(f"evaluate images classes --object-value {core} --model api"))
    assert len(chosen) == 2 and chosen == printed_scores(run("evaluate images mask --model api"))
    assert "--object-value" in run("evaluate images classes --label-kind instances --model api").out


def test_a_mask_scores_a_model_of_any_object_class(run):
    samples = SAMPLES.values()
    strokes = [np.where(sample.strokes == 2, 3, sample.strokes) for sample in samples]
    Localizer(object_classes=[3]).fit([sample.image for sample in samples], strokes).save("three")
    assert float(printed_scores(run("evaluate images mask --model three"))[0].split()[-1]) > 70


@pytest.mark.parametrize(
    ("off", "scored"), [(["contrast"], [0, 2]), (["interest"], [0, 1]), (["contrast", "interest"], [0])]
)
def test_a_variant_that_the_model_lacks_is_neither_scored_nor_predicted(run, off, scored):
    model = Localizer.load("api")
    model.with_settings(model.settings.changed(**{f"{name}_weight": 0 for name in off})).save("less")
    done, full = run("evaluate images mask --model less"), run("evaluate images mask --model api")
    for row, whole in zip(printed_scores(done), printed_scores(full), strict=True):
        assert row.split() == [cell if index in scored else "-" for index, cell in enumerate(whole.split())]
    assert "switched off" in done.out and "switched off" not in full.out
    assert "cannot give full" in run("predict less images -o out --variant full").err


@pytest.mark.parametrize(
    ("variant", "contrast", "interest"), [("L+S", 0, 0), ("L+S+C", 1, 0), ("L+S+R", 0, 1), ("full", 1, 1)]
)
def test_predict_gives_each_variant(run, variant, contrast, interest):
    assert run(f"predict api images/=a.tif -o out --variant {variant}").code == 0
    expected = Localizer.load("api").predict(SAMPLES["=a"].image, contrast=contrast, interest=interest)
    np.testing.assert_array_equal(tifffile.imread("out/=a_mask.tif"), expected.mask)
    assert read_record("out/=a_mask.tif")["settings"] == expected.settings.model_dump()


@pytest.mark.parametrize("line", ["train p.spcrfproj -o model", "train images strokes -o m", "evaluate images mask"])
def test_images_of_two_kinds_are_both_named(run, tmp_path, line):
    tifffile.imwrite("images/b [red] é.tif", np.random.default_rng(0).integers(0, 255, (96, 112, 3), np.uint8))
    entries = [Entry(name, tmp_path / f"images/{name}.tif", marks={0: Marks(s.strokes)}) for name, s in SAMPLES.items()]
    save_project(Project(tuple(entries)), "p.spcrfproj")
    assert re.search(r"=a\.tif has 1 channel.*b \[red\] é\.tif has 3", run(line).err)


def test_no_help_shows_a_flag_with_a_value(run):
    waiting = [("", typer.main.get_command(app))]
    for line, command in waiting:
        waiting += [(f"{line} {name}", own) for name, own in getattr(command, "commands", {}).items()]
        shown = run(f"{line} --help").out
        assert re.search(r"--help +Show", shown) and "<bool>" not in shown
    assert len(waiting) > 10

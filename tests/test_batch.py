import csv
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from distributed import Client

from napari_superpixel_crf import Image, Localizer, SuperpixelDictionary, TextureClassifier
from napari_superpixel_crf.batch import InTheWayError, one_file, predict_files
from napari_superpixel_crf.cli import main
from napari_superpixel_crf.cluster import Pool, open_pool
from napari_superpixel_crf.errors import Cancelled, InputError
from napari_superpixel_crf.io import limits, memory, sizes
from napari_superpixel_crf.project import Entry, Marks, Project
from napari_superpixel_crf.samples import synthetic_nuclei

SAMPLES = [synthetic_nuclei(seed, (96, 112), 8, radius=8) for seed in range(6)]
PIXELS = [sample.image.data[..., 0] for sample in SAMPLES]
TABLES = ("objects.csv", "counts.csv")
SKIPPED = "skipped.csv"
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def model():
    return Localizer().fit([SAMPLES[0].image], [SAMPLES[0].strokes])


@pytest.fixture
def images(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model")
    Path("images").mkdir()
    for number, pixels in enumerate(PIXELS):
        tifffile.imwrite(f"images/{number}.tif", pixels)
    return sorted(Path("images").iterdir())


def command(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    return stop.value.code


def results(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name != ".resume"}


def resumed(model, images, **options):
    return predict_files(model, images, Path("out"), resume=True, **options)


def test_any_fault_of_one_file_spares_the_others_and_leaves_no_file(model, images, monkeypatch):
    def export(kind, path, *rest, write=one_file.export):
        if path.name == "1_objects.tif":
            raise KeyError("odd")
        write(kind, path, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(one_file, "export", export)
        report = resumed(model, images[:3], pool=Pool(2))
    assert list(report.failures) == [images[1]] and "KeyError" in report.failures[images[1]]
    assert set(results("out")) == {"0_mask.tif", "0_objects.tif", "2_mask.tif", "2_objects.tif", *TABLES, SKIPPED}
    assert resumed(model, images[:3]).reused == [images[0], images[2]]
    predict_files(model, images[:3], Path("plain"))
    assert results("out") == results("plain")


def test_a_cancelled_run_resumes(model, images):
    def cancel(done, name):
        if name == "2.tif":
            raise Cancelled

    with pytest.raises(Cancelled):
        resumed(model, images[:3], progress=cancel)
    Path("out/0_mask.tif").unlink()
    assert resumed(model, images[:3]).reused == [images[1]]
    predict_files(model, images[:3], Path("plain"))
    assert results("out") == results("plain")


def test_a_run_killed_between_two_files_of_an_image_resumes(model, images, capsys):
    script = """
import os, pathlib
from napari_superpixel_crf.cli import main
rename = pathlib.Path.rename
pathlib.Path.rename = lambda old, new: os._exit(9) if new.name == "2_objects.tif" else rename(old, new)
main("predict model images -o out".split())
"""
    one_at_a_time = os.environ | {"NUMBA_NUM_THREADS": "1"}
    assert subprocess.run([sys.executable, "-c", script], env=one_at_a_time).returncode == 9
    assert command("predict model images -o out") == 0
    assert "Reused the results of 2 " in capsys.readouterr().out
    predict_files(model, images, Path("plain"))
    assert results("out") == results("plain")


@pytest.mark.parametrize("change", ["model", "switch", "axes", "strokes", "input", "record"])
def test_nothing_stale_is_reused_or_replaced_unasked(model, images, change):
    resumed(model, images[:1])
    options = {
        "switch": {"contrast": False},
        "axes": {"axes": "XY"},
        "strokes": {"project": Project((Entry("0", images[0], marks={0: Marks(SAMPLES[0].strokes)}),))},
    }.get(change, {})
    if change == "model":
        model = model.with_settings(model.settings.changed(smooth_weight=0.123))
    elif change == "input":
        old = images[0].stat()
        shutil.copyfile(images[1], images[0])
        os.utime(images[0], ns=(old.st_atime_ns, old.st_mtime_ns))
    elif change == "record":
        for path in Path("out/.resume").iterdir():
            path.write_text("mine")
    before = results("out")
    with pytest.raises(InputError, match="--overwrite"):
        resumed(model, images[:1], **options)
    assert results("out") == before
    assert not resumed(model, images[:1], overwrite=True, **options).reused
    predict_files(model, images[:1], Path("plain"), **options)
    assert results("out") == results("plain")


def test_the_table_of_other_images_and_an_input_are_not_replaced(model, images):
    resumed(model, images[:1])
    with pytest.raises(InputError, match=r"objects\.csv exists"):
        resumed(model, images[1:2])
    with pytest.raises(InputError, match="also an input"):
        resumed(model, [images[0], Path("out/0_mask.tif")], overwrite=True)


def test_inputs_with_one_stem_do_not_collide(model, images):
    names = {"a.tif": "a_tif_2", "images/a.tif": "a_tif_3", "A.tiff": "A_tiff", "a_tif.tif": "a_tif"}
    resumed(model, [image.rename(name) for image, name in zip(images, names, strict=False)])
    for name, pixels in zip(names.values(), PIXELS, strict=False):
        np.testing.assert_array_equal(tifffile.imread(f"out/{name}_objects.tif"), model.predict(pixels).objects)
    assert {row["image"] for row in csv.DictReader(Path("out/objects.csv").read_text().splitlines())} == set(names)


def test_fewer_images_run_at_once_when_they_are_large(images, monkeypatch):
    monkeypatch.setattr(sizes, "MAX_WHOLE_PLANE", 2 * PIXELS[0].size)
    assert sizes.most_at_once((path, None) for path in [*images, Path("missing.tif")]) == 2


@pytest.mark.parametrize("options", ["", "--tiles", "--tiles --format ome-zarr", "--format ome-zarr"])
def test_tiles_and_pyramids(model, images, monkeypatch, options):
    if not options:
        monkeypatch.setattr(limits, "MAX_WHOLE_PLANE", 1000)
    assert command(f"predict model images/0.tif -o out --class-name 2=nucleus {options}") == 0
    ending = ".ome.zarr" if "zarr" in options else ".ome.tif"
    assert set(os.listdir("out")) == {".resume", *TABLES, f"0_mask{ending}", f"0_objects{ending}"}  # noqa: PTH208
    mask = (
        zarr.open_group(f"out/0_mask{ending}")["0"][:] if "zarr" in options else tifffile.imread(f"out/0_mask{ending}")
    )
    expected = model.predict(PIXELS[0])
    np.testing.assert_array_equal(mask, expected.mask)
    assert Path("out/objects.csv").read_text().count("nucleus") == expected.objects.max()
    assert command(f"predict model images/0.tif -o out --class-name 2=nucleus {options}") == 0


@contextmanager
def dask_process(folder, *arguments):
    settings = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder), "NUMBA_NUM_THREADS": "1"}
    line = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", str(folder / "scheduler.json")]
    with subprocess.Popen(line, env=settings, cwd=folder) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def running_cluster(folder, n_workers, n_threads):
    with ExitStack() as stack:
        scheduler = stack.enter_context(dask_process(folder, "scheduler", "--port", "0"))
        line = "worker", "--no-nanny", "--nthreads", str(n_threads)
        workers = [stack.enter_context(dask_process(folder, *line)) for _ in range(n_workers)]
        with Client(scheduler_file=folder / "scheduler.json", timeout=60, set_as_default=False) as client:
            client.wait_for_workers(n_workers, timeout=60)
            address = client.scheduler.address
        yield address, workers, scheduler


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster"), n_workers=2, n_threads=1) as running:
        yield running


def test_a_worker_killed_in_mid_run_changes_nothing(model, images, cluster):
    address, workers, _ = cluster

    def kill(done, step):
        if done > 0:
            workers[0].kill()

    with open_pool(address) as pool:
        assert {pid for _, pid in pool.map(lambda _: os.getpid(), range(8))} <= {worker.pid for worker in workers}
        assert not resumed(model, images, pool=pool, progress=kill).failures
    predict_files(model, images, Path("plain"))
    assert workers[0].poll() is not None and results("out") == results("plain")


@pytest.mark.parametrize(
    "line",
    [
        "predict model images -o {0}",
        "predict model images -o {0} --tiles",
        "spcm describe dictionary images -o {0}/table.csv --class-maps {0}",
        "spcm classify classifier images -o {0}/table.csv --heat-maps {0}",
    ],
)
def test_a_cluster_gives_what_this_machine_gives(images, cluster, capsys, line):
    for path in images[2:]:
        path.unlink()
    Path("images/bad.tif").write_text("no image")
    if "describe" in line:
        SuperpixelDictionary(8, 0.1, 4).fit(PIXELS).save("dictionary")
    if "classify" in line:
        TextureClassifier().fit(PIXELS, list("aaabbb")).save("classifier")
    assert command(line.format("here")) == command(f"{line.format('there')} --scheduler {cluster[0]}") == 1
    assert [row.partition(":")[0] for row in capsys.readouterr().err.splitlines()] == ["Failed on bad.tif"] * 2
    here, there = (sorted(Path(folder).glob("[!.]*")) for folder in ("here", "there"))
    assert len(here) > 2
    for ours, theirs in zip(here, there, strict=True):
        read = Path.read_text if ours.suffix == ".csv" else tifffile.imread
        np.testing.assert_array_equal(read(ours), read(theirs))


def test_a_lost_scheduler_gets_one_sentence_and_the_run_resumes(model, images, cluster):
    """This ends the cluster, so it is the last test to use it."""
    address, _, scheduler = cluster

    def kill(done, step):
        if done > 0:
            scheduler.kill()

    with pytest.raises(InputError, match="was lost"), open_pool(address) as pool:
        resumed(model, images, pool=pool, progress=kill)
    report = resumed(model, images)
    assert report.reused and list(report.counts) == images


def test_an_item_that_kills_its_worker_fails_alone_and_a_run_ends_when_the_workers_have(tmp_path, monkeypatch):
    def work(item):
        if item == 0:
            os._exit(1)
        time.sleep(0.2)  # so that it shares the worker's fate
        return item

    monkeypatch.setattr("napari_superpixel_crf.cluster.remote._WORKER_SECONDS", 1)
    with running_cluster(tmp_path, n_workers=3, n_threads=2) as (address, workers, _), open_pool(address) as pool:
        answers = dict(pool.map(work, range(8)))
        assert "killed two workers" in str(answers.pop(0)) and answers == {item: item for item in range(1, 8)}
        assert [worker.poll() for worker in workers].count(None) >= 1
        with pytest.raises(InputError, match=r"no workers left.*resume"):
            list(pool.map(work, range(8)))


def test_spcm_resumes_with_the_same_table(images, monkeypatch):
    SuperpixelDictionary(8, 0.1, 4).fit(PIXELS).save("dictionary")
    Path("images/bad.tif").write_text("no image")
    assert command("spcm describe dictionary images -o first.csv") == 1
    first = Path("first.csv").rename("kept.csv").read_text()
    Path("images/bad.tif").unlink()
    monkeypatch.delattr(SuperpixelDictionary, "classify")
    assert command("spcm describe dictionary images -o first.csv") == 0
    assert Path("first.csv").read_text() == first and not list(Path().glob(".*"))


def test_an_unreachable_scheduler_gets_one_sentence(images, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert command(f"predict model images -o out --scheduler tcp://127.0.0.1:{closed.getsockname()[1]}") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "No Dask scheduler answers" in line and not Path("out").exists()


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_every_finished_image_and_frame_has_a_count_also_after_resuming(model, images):
    blank = np.full_like(PIXELS[0], np.median(PIXELS[0]))
    tifffile.imwrite(images[1], blank)
    tifffile.imwrite(images[2], np.stack([PIXELS[2], blank]), imagej=True, metadata={"axes": "TYX"})
    images[3].write_text("damaged")
    resumed(model, images[:2])
    assert [list(row) for row in rows_of("out/counts.csv")] == [["image", "objects"]] * 2
    assert resumed(model, images[:4]).reused == images[:2]
    first, third = (str(model.predict(PIXELS[index]).objects.max()) for index in (0, 2))
    expected = [("0.tif", "", first), ("1.tif", "", "0"), ("2.tif", "0", third), ("2.tif", "1", "0")]
    assert [tuple(row.values()) for row in rows_of("out/counts.csv")] == expected


@pytest.mark.parametrize("is_changed_result", [False, True])
@pytest.mark.parametrize("name", ["0_mask.tif", *TABLES])
def test_not_even_overwrite_replaces_the_users_own_work(model, images, name, is_changed_result):
    Path("out").mkdir()
    if is_changed_result:
        resumed(model, images[:1])
    with Path("out", name).open("a") as file:
        file.write("mine")
    before = results("out")
    with pytest.raises(InputError, match=f"{name} .*would be lost; move it away") as refusal:
        resumed(model, images[:1], overwrite=True)
    assert results("out") == before and not isinstance(refusal.value, InTheWayError)


@pytest.mark.parametrize("file_format", ["tiff", "ome-zarr", "nifti", "nrrd"])
def test_overwrite_knows_earlier_results_in_a_copy_and_without_their_records(model, images, file_format):
    predict_files(model, images[:1], Path("first"), resume=True, file_format=file_format)
    shutil.copytree("first", "out", copy_function=shutil.copyfile)
    for contrast in (False, True):
        options = {"file_format": file_format, "contrast": contrast}
        with pytest.raises(InTheWayError, match=r"from an earlier run.*strokes.*choose a new folder"):
            resumed(model, images[:1], **options)
        assert resumed(model, images[:1], overwrite=True, **options).counts
        shutil.rmtree("out/.resume")


@pytest.mark.parametrize("tiles", [False, True])
def test_a_series_folder_keeps_the_users_files_and_loses_stale_frames(model, images, tiles):
    ending = ".ome.tif" if tiles else ".tif"
    tifffile.imwrite(images[0], np.stack(PIXELS[:3]), imagej=True, metadata={"axes": "TYX"})
    resumed(model, images[:1], tiles=tiles)
    mine = ["t0001 corrected.tif", f"t0009{ending}"]
    for name in mine:
        tifffile.imwrite(f"out/0_mask/{name}", PIXELS[0])
    assert resumed(model, images[:1], tiles=tiles).reused
    tifffile.imwrite(images[0], np.stack(PIXELS[3:5]), imagej=True, metadata={"axes": "TYX"})
    resumed(model, images[:1], tiles=tiles, overwrite=True)
    assert set(results("out/0_mask")) == {f"t0000{ending}", f"t0001{ending}", *mine}
    np.testing.assert_array_equal(tifffile.imread(f"out/0_mask/t0001{ending}"), model.predict(PIXELS[4]).mask)


@pytest.mark.parametrize("file_format", ["tiff", "ome-zarr", "nifti"])
def test_a_run_into_its_own_folder_never_reads_its_results(images, file_format):
    for path in images[2:]:
        path.unlink()
    images[1].rename("images/0.tiff")  # their results are not named after either stem
    for _ in range(2):
        assert command(f"predict model images -o images --overwrite --format {file_format}") == 0
        assert [row["image"] for row in rows_of("images/counts.csv")] == ["0.tif", "0.tiff"]


def test_every_file_that_is_passed_over_is_named_with_its_reason(images, capsys):
    for path, name in zip(images[1:], ["=1.oib", "0_mask.tif", "2.lsm", "3.czi", ".hidden.tif"], strict=True):
        path.rename(path.with_name(name))
    Path("images/more").mkdir()
    assert command("predict model images -o out") == 1
    assert [row["image"] for row in rows_of("out/counts.csv")] == ["0.tif", "2.lsm"]
    rows, said = {row["file"]: row for row in rows_of(f"out/{SKIPPED}")}, capsys.readouterr().err
    expected = {"3.czi": "damaged", "0_mask.tif": "labels", "'=1.oib": "not a TIFF", "more": "subfolder"}
    assert list(rows) == list(expected)
    for name, reason in expected.items():
        assert reason in rows[name]["reason"] and reason in said and name.lstrip("'") in said
    assert [row["outcome"] for row in rows.values()] == ["failed", *["skipped"] * 3]
    assert command("predict model images/0.tif -o out --overwrite") == 0
    assert not Path("out", SKIPPED).exists()


@pytest.mark.parametrize("tiles", [False, True])
def test_each_scene_has_its_own_row_and_files(model, images, tiles):
    with tifffile.TiffWriter("wells.ome.tif") as tiff:
        for name, pixels in zip(["A1", "../B:2", "macro image"], PIXELS, strict=False):
            tiff.write(pixels, metadata={"axes": "YX", "Name": name})
    resumed(model, [Path("wells.ome.tif")], tiles=tiles)
    expected = {"A1": model.predict(PIXELS[0]).objects, "_B_2": model.predict(PIXELS[1]).objects}
    counts = {f"wells.ome.tif [{name}]": str(objects.max()) for name, objects in expected.items()}
    assert {row["image"]: row["objects"] for row in rows_of("out/counts.csv")} == counts
    for name, objects in expected.items():
        np.testing.assert_array_equal(tifffile.imread(f"out/wells_{name}_mask{'.ome' * tiles}.tif"), objects > 0)
    assert len(resumed(model, [Path("wells.ome.tif")], tiles=tiles).reused) == 2


def test_many_channels_go_into_tiles_that_fit_the_memory_and_keep_their_names(images, monkeypatch):
    names = [f"CD{number}" for number in range(12)]
    stack = np.stack([PIXELS[0] + number for number in range(len(names))])
    model = Localizer().fit([Image(stack, 0, channel_names=names)], [SAMPLES[0].strokes])
    large = np.tile(stack, (1, 5, 5))
    tifffile.imwrite("large.ome.tif", large, metadata={"axes": "CYX", "Channel": {"Name": names}})
    tifffile.imwrite("grey.tif", large[0])
    room = memory.working_bytes(large[0].size, len(names)) * 3 // 4
    monkeypatch.setattr(memory, "_ALWAYS_THERE", 0)
    monkeypatch.setattr(memory, "_limit", lambda: 2 * room)
    assert not sizes.needs_tiles(sizes.read_header(Path("grey.tif"), None))
    seen = []

    def predict(self, prepared, *rest, run=Localizer.predict, **options):
        seen.append(prepared.image)
        return run(self, prepared, *rest, **options)

    monkeypatch.setattr(Localizer, "predict", predict)
    assert resumed(model, [Path("large.ome.tif")]).counts and Path("out/large_mask.ome.tif").exists()
    assert len(seen) > 2 and {image.channel_names for image in seen} == {tuple(names)}
    assert max(memory.working_bytes(image.data[..., 0].size, len(names)) for image in seen) <= room


@pytest.mark.parametrize("declared", ["option", "project"])
def test_tiles_keep_declared_units_and_the_lesion_columns(images, declared):
    model = Localizer().fit([SAMPLES[0].image.with_units(["SUV"])], [SAMPLES[0].strokes])
    project = Project((Entry("0", images[0], units=("SUV",)),))
    options = {"units": ["SUV"]} if declared == "option" else {"project": project}
    for folder, tiles in (("whole", False), ("tiled", True)):
        assert not predict_files(model, images[:1], Path(folder), tiles=tiles, **options).failures
    whole, tiled = rows_of("whole/objects.csv"), rows_of("tiled/objects.csv")
    assert list(whole[0]) == list(tiled[0])
    assert sorted(row["suv_max"] for row in whole) == sorted(row["suv_max"] for row in tiled)

import csv
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from distributed import Client

from napari_superpixel_crf import Localizer, SuperpixelDictionary, TextureClassifier
from napari_superpixel_crf.batch import InTheWayError, one_file, predict_files
from napari_superpixel_crf.cli import main
from napari_superpixel_crf.cluster import Pool, open_pool
from napari_superpixel_crf.errors import Cancelled, InputError
from napari_superpixel_crf.io import limits, sizes
from napari_superpixel_crf.project import Entry, Marks, Project
from napari_superpixel_crf.samples import synthetic_nuclei

SAMPLES = [synthetic_nuclei(seed, (96, 112), 8, radius=8) for seed in range(6)]
PIXELS = [sample.image.data[..., 0] for sample in SAMPLES]
TABLES = ("objects.csv", "counts.csv")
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
    assert set(results("out")) == {"0_mask.tif", "0_objects.tif", "2_mask.tif", "2_objects.tif", *TABLES}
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


@pytest.mark.parametrize("change", ["model", "switch", "axes", "strokes", "input", "output", "record"])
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
    elif change in ("output", "record"):
        for path in [Path("out/0_mask.tif")] if change == "output" else Path("out/.resume").iterdir():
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


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:
        scheduler = stack.enter_context(dask_process(folder, "scheduler", "--port", "0"))
        workers = [stack.enter_context(dask_process(folder, "worker", "--no-nanny", "--nthreads", "1")) for _ in "ab"]
        with Client(scheduler_file=folder / "scheduler.json", timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, workers, scheduler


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


@pytest.mark.parametrize("name", ["0_mask.tif", *TABLES])
def test_a_refusal_tells_a_foreign_file_from_an_earlier_result(model, images, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    with pytest.raises(InTheWayError, match=f"{name} exists, and would be lost; choose a new folder"):
        resumed(model, images[:1])
    resumed(model, images[:1], overwrite=True)
    with pytest.raises(InTheWayError, match=r"from an earlier run.*strokes.*choose a new folder"):
        resumed(model, images[:1], contrast=False)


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

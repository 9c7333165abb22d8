"""Folder runs on a Dask cluster, all of it on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
import tifffile
from batch.runs import PIXELS, SAMPLES, command, results, resumed
from distributed import Client

from napari_superpixel_crf import Image, Localizer, SuperpixelDictionary, TextureClassifier
from napari_superpixel_crf.batch import predict_files
from napari_superpixel_crf.cluster import open_pool
from napari_superpixel_crf.errors import InputError

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask_process(folder, *arguments):
    settings = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder), "NUMBA_NUM_THREADS": "1"}
    settings |= dict.fromkeys(("HF_HUB_CACHE", "XDG_DATA_HOME"), str(folder))  # no worker has pretrained weights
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
        "tissue map tissue images -o {0} --tiles --pixel-size 0.7um",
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
    if "tissue" in line:
        image = Image(PIXELS[0], spacing_unit="µm")
        TextureClassifier().fit_regions([image], [SAMPLES[0].strokes]).save("tissue")
    if "classify" in line:
        TextureClassifier().fit(PIXELS, list("aaabbb")).save("classifier")
    assert command(line.format("here")) == command(f"{line.format('there')} --scheduler {cluster[0]}") == 1
    assert [row.partition(":")[0] for row in capsys.readouterr().err.splitlines()] == ["Failed on bad.tif"] * 2
    here, there = (sorted(Path(folder).glob("[!.]*")) for folder in ("here", "there"))
    assert len(here) > 2
    for ours, theirs in zip(here, there, strict=True):
        read = Path.read_text if ours.suffix in (".csv", ".geojson") else tifffile.imread
        np.testing.assert_array_equal(read(ours), read(theirs))


@pytest.mark.parametrize("tiles", [False, True])
def test_a_worker_without_the_weights_stops_the_run_at_its_start(images, cluster, network, tiles):
    model = Localizer(pretrained=True).fit([SAMPLES[0].image], [SAMPLES[0].strokes])
    with open_pool(cluster[0]) as pool, pytest.raises(InputError, match=r"Dask worker.*tcp://.*(weights|pip install)"):
        predict_files(model, images, Path("out"), pool=pool, tiles=tiles)
    assert not Path("out").exists()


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

    monkeypatch.setattr("napari_superpixel_crf.cluster._WORKER_SECONDS", 1)
    with running_cluster(tmp_path, n_workers=3, n_threads=2) as (address, workers, _), open_pool(address) as pool:
        answers = dict(pool.map(work, range(8)))
        assert "killed two workers" in str(answers.pop(0)) and answers == {item: item for item in range(1, 8)}
        assert [worker.poll() for worker in workers].count(None) >= 1
        with pytest.raises(InputError, match=r"no workers left.*resume"):
            list(pool.map(work, range(8)))


def test_an_unreachable_scheduler_gets_one_sentence(images, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert command(f"predict model images -o out --scheduler tcp://127.0.0.1:{closed.getsockname()[1]}") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "No Dask scheduler answers" in line and not Path("out").exists()

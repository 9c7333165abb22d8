"""`--set pretrained=true` and `superpixel-crf weights`, with a stand-in for the network."""

import io
from pathlib import Path

import numpy as np
import pytest
import tifffile

from napari_superpixel_crf import Localizer
from napari_superpixel_crf.cli import main
from napari_superpixel_crf.pretrained import DINO, INSTALL_COMMAND, SAM
from napari_superpixel_crf.samples import synthetic_nuclei

TRAIN = "train images masks --label-kind mask --set pretrained=true -o model"


@pytest.fixture
def run(network, tmp_path, monkeypatch, capsys):
    """Gives a command's exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    for seed in range(2):
        sample = synthetic_nuclei(seed, (96, 112), 8, radius=8)
        for folder, pixels in (("images", sample.image.data[..., 0]), ("masks", np.uint8(sample.instances > 0))):
            Path(folder).mkdir(exist_ok=True)
            tifffile.imwrite(f"{folder}/{seed}.tif", pixels)

    def run(line, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, "".join(capsys.readouterr())

    return run


def test_a_pretrained_model_trains_predicts_and_is_evaluated(run):
    assert run(TRAIN)[0] == 0 and Localizer.load("model").settings.pretrained
    for line in (
        "predict model images -o whole",
        "predict model images -o tiles --tiles",
        "evaluate images masks --set pretrained=true",
    ):
        status, text = run(line)
        assert status == 0, text


@pytest.mark.parametrize("is_installed", [True, False])
def test_what_is_missing_stops_a_command_once(run, network, is_installed):
    run(TRAIN)
    network.present.clear()
    network.is_installed = is_installed
    cure = "superpixel-crf weights" if is_installed else INSTALL_COMMAND
    for line in (
        f"{TRAIN}2",
        "predict model images -o out",
        "predict model images -o out --tiles",
        "evaluate images masks --model model",
        "lesions index images --model model -o a.lesions",
    ):
        status, text = run(line)
        assert status == 1 and text.count(cure) == 1 and "Failed on" not in text, line
    assert not list(Path().glob("out/*.*f")) and not network.downloads


@pytest.mark.parametrize("typed", ["n\n", "\n", ""])
def test_weights_downloads_nothing_without_a_yes(run, network, typed):
    network.present.clear()
    status, text = run("weights", typed)
    assert status == 1 and f"{DINO}: missing" in text and "244 MB" in text and "--yes" in text
    assert not network.downloads


@pytest.mark.parametrize(("line", "typed"), [("weights", "y\n"), ("weights --yes", "")])
def test_weights_downloads_what_is_missing(run, network, line, typed):
    network.present = {DINO}
    assert run(line, typed)[0] == 0 and network.downloads == [SAM]
    status, text = run("weights")
    assert status == 0 and "missing" not in text


def test_weights_takes_what_a_folder_holds(run, network):
    network.present.clear()
    Path("stick/sam2.1-hiera-tiny").mkdir(parents=True)
    status, text = run("weights --from stick")
    assert status == 1 and f"does not hold the weights {DINO.name}" in text and network.present == {SAM}
    Path("stick/dinov2-small").mkdir()
    assert run("weights --from stick")[0] == 0 and not network.downloads

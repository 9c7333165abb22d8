"""Finding, copying and downloading weights, with a stand-in for the hub's client."""

import hashlib
import subprocess
import sys
from types import SimpleNamespace

import pytest

from napari_superpixel_crf.errors import Cancelled, InputError
from napari_superpixel_crf.io import _memory
from napari_superpixel_crf.pretrained import (
    INSTALL_COMMAND,
    MissingExtraError,
    MissingWeightsError,
    Weights,
    _weights,
)

FILES = {"config.json": b"{}", "model.safetensors": b"numbers"}
TINY = Weights("maker/tiny", "abc", 1, "MIT", tuple(hashlib.sha256(own).hexdigest() for own in FILES.values()))
HUB_MODULE = "napari_superpixel_crf.pretrained._hub"


class Bar:
    def __init__(self, total, **_):
        self.n, self.total = 0, total


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    cache = tmp_path / "cache"

    def download(name, file, revision, token, tqdm_class):
        hub.requests.append((name, file, revision, token))
        if not hub.is_online:
            raise ConnectionError
        tqdm_class(total=2).update(1)
        fill(cache, {file: FILES[file]})

    def look_up(name, file, revision):
        return str(cache / file) if (cache / file).exists() else None

    hub = SimpleNamespace(hf_hub_download=download, try_to_load_from_cache=look_up, requests=[], is_online=True)
    hub.constants = SimpleNamespace(HF_HUB_DISABLE_XET=False)
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    monkeypatch.setitem(sys.modules, "huggingface_hub.utils", SimpleNamespace(tqdm=Bar))
    monkeypatch.delitem(sys.modules, HUB_MODULE, raising=False)
    monkeypatch.setattr(_weights, "find_spec", lambda name: True)
    monkeypatch.setattr(_weights.platformdirs, "user_data_path", lambda *_, **__: tmp_path / "data")
    yield hub
    sys.modules.pop(HUB_MODULE, None)


def fill(folder, files=FILES):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def test_without_the_extra_the_error_gives_the_command(monkeypatch):
    monkeypatch.setattr(_weights, "find_spec", lambda name: None)
    assert not TINY.is_present
    for call in (TINY.folder, TINY.check, TINY.download):
        with pytest.raises(MissingExtraError) as error:
            call()
        assert INSTALL_COMMAND in str(error.value)


def test_missing_weights_are_named_and_not_downloaded(hub):
    with pytest.raises(MissingWeightsError, match=r"maker/tiny \(1 MB, MIT\).*superpixel-crf weights"):
        TINY.check()
    assert not TINY.is_present and not hub.requests


def test_a_download_asks_for_two_files_of_one_revision_with_no_token(hub):
    shares = []
    TINY.download(lambda done, step: shares.append(done))
    assert hub.requests == [("maker/tiny", file, "abc", False) for file in FILES]
    assert TINY.check() and shares == [0, 0.5]


def test_a_download_that_fails_or_is_cancelled_leaves_the_weights_missing(hub):
    def cancel(done, step):
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        TINY.download(cancel)
    hub.is_online = False
    with pytest.raises(InputError, match="check the connection"):
        TINY.download()
    assert not TINY.is_present


@pytest.mark.parametrize("place", ["", "tiny"])
def test_weights_from_a_folder_are_kept(tmp_path, place):
    fill(tmp_path / "stick" / place)
    TINY.copy_from(tmp_path / "stick")
    (tmp_path / "stick").rename(tmp_path / "gone")
    assert TINY.check().is_relative_to(tmp_path / "data")


@pytest.mark.parametrize("files", [{}, {"config.json": b"{}"}, FILES | {"model.safetensors": b"others"}])
def test_a_folder_with_other_files_is_refused(tmp_path, files):
    fill(tmp_path / "stick", files)
    with pytest.raises(InputError, match="does not hold the weights"):
        TINY.copy_from(tmp_path / "stick")
    assert not TINY.is_present


def test_damage_is_noticed():
    TINY.download()
    (TINY.check() / "model.safetensors").write_bytes(b"num")
    with pytest.raises(InputError, match="damaged"):
        TINY.check()


def test_the_network_counts_against_the_memory_for_images(monkeypatch):
    monkeypatch.setattr(_memory, "_limit", lambda: 8 * 10**9)
    assert _memory.granted(10**10, _memory.reserved_for(True)) < _memory.granted(10**10) == 4 * 10**9
    monkeypatch.setattr(_memory, "_limit", lambda: 10**9)
    assert _memory.granted(10**10, _memory.reserved_for(True)) > 0


def test_nothing_of_the_extra_is_imported_unasked():
    code = (
        "import sys, napari_superpixel_crf.cli, napari_superpixel_crf.slides, napari_superpixel_crf.plugin.controller\n"
        "assert not {'torch', 'transformers', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

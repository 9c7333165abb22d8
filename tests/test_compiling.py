import importlib.util
import multiprocessing
import os
import subprocess
import sys
import tempfile

import numba
import psutil
import pytest
from first_kernels import called_kernels

from napari_superpixel_crf._compiling import cache
from napari_superpixel_crf._compiling.helpers import _may_start
from napari_superpixel_crf._compiling.listed import LIST

# The list is cut down to one small kernel.
SCRIPT = """
import gc, time, numpy as np, psutil
from napari_superpixel_crf._compiling import helpers, listed
from napari_superpixel_crf.regions._graph import _add_up as kernel

for name in set(listed.signatures()) - {listed.name_of(kernel)}:
    del listed.signatures()[name]
children = psutil.Process().children

def call():
    kernel(np.uint32([1, 0, 1]), np.float32([1, 2, 4]), sums := np.zeros(2))
    assert sums.tolist() == [2, 5] and gc.isenabled()
"""


def run(folder, script):
    """On an empty cache, in a folder whose modules a helper must not import."""
    (folder / "numba.py").write_text("raise SystemExit")
    variables = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache"), "NUMBA_NUM_THREADS": "2"}
    command = [sys.executable, "-P", "-W", "error", "-c", SCRIPT + script]
    done = subprocess.run(command, env=variables, cwd=folder, capture_output=True, text=True)
    assert not done.returncode and not done.stderr, done.stderr
    return done.stdout


def test_the_list_holds_the_kernels_of_a_first_mask():
    assert set(LIST.read_text().splitlines()) == set(called_kernels()), "run: python tests/first_kernels.py"


def test_a_helper_compiles_for_its_parent_and_ends(tmp_path):
    script = """
from pathlib import Path
import sys

python = "py%d%d" % sys.version_info[:2]
stale = Path(kernel.stats.cache_path, f"_graph._add_up-{kernel.py_func.__code__.co_firstlineno}.{python}.7.nbc")
stale.touch()
helpers.start_beside()
assert len(children()) == 1
helpers.wait(lambda done, step: None)
call()
assert kernel.stats.cache_hits and not kernel.stats.cache_misses
assert not children() and not stale.exists()
helpers._helpers = helpers._Helpers()
helpers.start_beside()
assert not children()
"""
    run(tmp_path, script)


def test_a_killed_helper_holds_up_nothing_and_none_outlives_its_parent(tmp_path):
    script = """
helpers.start_beside()
children()[0].kill()
helpers.wait(lambda done, step: None)
helpers._helpers.__init__()
helpers._Helpers._feed = lambda *_: time.sleep(60)  # so that the next has no reason to end by itself
call()
print(*(child.pid for child in children()))
"""
    (pid,) = run(tmp_path, script).split()
    assert not psutil.pid_exists(int(pid))


@pytest.mark.parametrize(
    "owner, name, value",
    [
        (sys, "frozen", True),
        (sys, "executable", "/opt/Fiji/fiji"),
        (sys, "executable", None),
        (multiprocessing, "parent_process", multiprocessing.current_process),
    ],
)
def test_no_helper_starts_from_another_program_or_from_a_worker(monkeypatch, owner, name, value):
    assert _may_start()
    monkeypatch.setattr(owner, name, value, raising=False)
    assert not _may_start()


@pytest.fixture
def read_only(tmp_path, monkeypatch):
    """Imports a kernel afresh, from where numba can make no cache: a file in a folder's place stops root too."""
    source, blocked = tmp_path / "read_only.py", tmp_path / "__pycache__"
    source.write_text("from napari_superpixel_crf._parallel import kernel\n@kernel\ndef step(x): return x + 1")
    blocked.touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(blocked))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    numba.core.config.reload_config()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def imported():
        spec = importlib.util.spec_from_file_location("read_only", source)
        monkeypatch.setitem(sys.modules, "read_only", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        assert module.step(1) == 2 and not numba.config.CACHE_DIR
        return module.step

    yield imported
    monkeypatch.undo()
    numba.core.config.reload_config()


def test_a_read_only_install_compiles_once(read_only):
    assert read_only().stats.cache_misses
    assert read_only().stats.cache_hits


@pytest.mark.parametrize("fault", ["open to others", "a link", "a file"])
def test_kernels_are_kept_in_no_folder_that_others_could_fill(read_only, tmp_path, fault):
    folder, other = tmp_path / f"superpixel-crf-kernels-{os.getuid()}", tmp_path / "other"
    other.mkdir(0o700)
    if fault == "open to others":
        other.rename(folder).chmod(0o777)
    elif fault == "a link":
        folder.symlink_to(other)
    else:
        folder.touch(0o600)
    assert not cache.is_kept(read_only()) and not list(tmp_path.rglob("*.nb?"))

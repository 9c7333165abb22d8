import os
import shutil
import subprocess
import sys
import time
from subprocess import PIPE

os.environ["NAPARI_CONFIG"] = ""  # the tests neither read nor change the user's napari settings

import numpy as np
import pytest
from napari.components import ViewerModel

from napari_superpixel_crf.plugin._painting import live
from napari_superpixel_crf.plugin.controller import Controller
from napari_superpixel_crf.samples import synthetic_nuclei

PATIENCE = 60  # seconds: only to turn a hang into a failure
PROBE = """
import sys
from qtpy.QtGui import QGuiApplication, QOpenGLContext
application = QGuiApplication([])
assert QOpenGLContext().create(), "no OpenGL"
print("ready", flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(live, "PAUSE", 0)


@pytest.fixture(scope="session")
def sample():
    return synthetic_nuclei(shape=(96, 112), n_nuclei=12, radius=7)


@pytest.fixture(scope="session")
def wait():
    def wait(is_done, step=lambda: None):
        deadline = time.monotonic() + PATIENCE
        step()
        while not is_done():
            assert time.monotonic() < deadline, "the work never finished"
            time.sleep(0.001)
            step()

    return wait


@pytest.fixture
def viewer(sample):
    """A viewer with no window, showing the image X."""
    viewer = ViewerModel()
    viewer.add_image(sample.image.data[..., 0], name="X")
    return viewer


@pytest.fixture
def open_controller(wait):
    """Makes controllers with a `settle` method, which does what the dock's timer does."""
    opened = []

    def open_controller(viewer, autosave=False, kind=Controller):
        opened.append(controller := kind(viewer, autosave))
        controller.settle = lambda: wait(lambda: not controller.busy, controller.tick)
        controller.settle()
        return controller

    yield open_controller
    for controller in opened:
        controller.close()


@pytest.fixture
def controller(viewer, open_controller):
    return open_controller(viewer)


@pytest.fixture
def painted(controller, viewer, sample):
    """The controller, once the sample's strokes are painted as one step."""
    viewer.layers["X strokes"].data_setitem(np.nonzero(sample.strokes), sample.strokes[sample.strokes > 0])
    controller.settle()
    return controller


@pytest.fixture(scope="session")
def screen():
    """The Qt application, on the user's screen or else on a virtual one."""
    pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        if shutil.which("Xvfb") is None:
            pytest.skip("the window tests need a screen, and there is no DISPLAY and no Xvfb; install xvfb to run them")
        # The server prints a free display's number when it is ready. It ends by itself once this process has left it,
        # because Qt aborts if its screen goes first.
        command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1366x768x24", "-nolisten", "tcp", "-terminate"]
        reader, writer = os.pipe()
        outputs = [(os.POSIX_SPAWN_DUP2, writer, 1), (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
        os.posix_spawnp("Xvfb", command, os.environ, file_actions=outputs)
        os.close(writer)
        with os.fdopen(reader) as output:
            os.environ["DISPLAY"] = f":{int(output.readline())}"
    if sys.platform == "linux":
        # Qt aborts the process if its platform plugin lacks a system library, so another process goes first. It
        # waits for ours, or the virtual screen would end with it.
        with subprocess.Popen([sys.executable, "-c", PROBE], stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as probe:
            if not probe.stdout.readline():
                pytest.skip(f"Qt cannot open a window with OpenGL here: {probe.stderr.read().strip()[-400:]}")
            return start_qt()
    return start_qt()


def start_qt():
    from napari.qt import get_qapp

    return get_qapp()

import gc
import uuid

import pytest


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, which --no-skips does not allow.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True, scope="module")
def small_heap():
    """napari collects garbage at each removal of a layer. This spares it the libraries and the compiled kernels."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def network(monkeypatch):
    """Stands in for the extra `pretrained`, its weights and the hub."""
    from fake_network import FakeNetwork

    fake = FakeNetwork(monkeypatch)
    yield fake
    fake.gate.set()


@pytest.fixture(autouse=True, scope="session")
def no_helpers():
    """The docks act alike on a new cache and on a full one. The helpers are tested in processes of their own."""
    from napari_superpixel_crf._compiling import helpers

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(helpers, "_may_start", lambda: False)
        yield


@pytest.fixture(autouse=True)
def autosave_folder(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's own autosaves."""
    folder = tmp_path_factory.getbasetemp() / f"autosave-{uuid.uuid4().hex}"
    monkeypatch.setenv("SUPERPIXEL_CRF_AUTOSAVE", str(folder))
    return folder

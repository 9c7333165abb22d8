"""A stand-in for the extra `pretrained`, which needs neither torch nor the hub's client."""

import threading
from pathlib import Path

import numpy as np

from napari_superpixel_crf.crf._experts import tokens
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.pretrained import DINO, SAM, Weights, _weights

PATIENCE = 60  # seconds: only to turn a hang into a failure


class FakeNetwork:
    """At first everything is there. While `gate` is clear, embedding and downloading go on without an end."""

    def __init__(self, monkeypatch):
        self.is_installed = True
        self.is_online = True
        self.present = {DINO, SAM}
        self.downloads = []
        self.embeddings = []
        """The thread of each that was started."""
        self.gate = threading.Event()
        self.gate.set()
        monkeypatch.setattr(_weights, "find_spec", lambda name: self.is_installed)
        monkeypatch.setattr(Weights, "_find", lambda own: Path("stored") if own in self.present else None)
        monkeypatch.setattr(Weights, "lies_in", lambda own, folder: folder == Path("stored"))
        monkeypatch.setattr(Weights, "download", lambda own, *progress: self._download(own, *progress))
        monkeypatch.setattr(Weights, "copy_from", lambda own, folder: self._copy(own, folder))
        monkeypatch.setattr(tokens.Tokens, "_embed", lambda own, progress: self._embed(own, progress))
        self._monkeypatch = monkeypatch
        self.forget()

    def forget(self):
        """The features that were computed, as in a new process."""
        self._monkeypatch.setattr(tokens, "_kept", tokens._Recent())

    def _wait(self, progress, step):
        for _ in range(100 * PATIENCE):
            progress(0.5, step)
            if self.gate.wait(0.01):
                return
        raise AssertionError("the gate never opened")

    def _download(self, weights, progress=lambda done, step: None):
        if not self.is_online:
            raise InputError(f"{weights.name} could not be downloaded; check the connection.")
        self._wait(progress, f"Downloading {weights.name}")
        self.downloads.append(weights)
        self.present.add(weights)

    def _copy(self, weights, folder):
        if not Path(folder, weights.name.partition("/")[2]).is_dir():
            raise InputError(f"{folder} does not hold the weights {weights.name}.")
        self.present.add(weights)

    def _embed(self, own, progress):
        DINO.folder()
        self.embeddings.append(threading.current_thread())
        self._wait(progress, "Computing pretrained features")
        brightness = own.image.planes[0][tuple(slice(None, None, step) for step in own.steps)]
        return np.cos(brightness[..., None] * np.linspace(0, 4, tokens.N_FEATURES)).astype(np.float16)

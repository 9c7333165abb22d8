"""Downloading one file from the Hugging Face hub, with progress."""

from typing import Any

from huggingface_hub import constants, hf_hub_download
from huggingface_hub.utils import tqdm

from .._progress import Progress
from ..errors import Cancelled, InputError


def fetch(name: str, revision: str, file: str, progress: Progress) -> None:
    """Into the hub's cache. The weights are public, so no token is sent."""

    class Reporter(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **(options | {"disable": True}))

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            progress(min(self.n / (self.total or 1), 1), f"Downloading {name}")

    # The Xet client reports from threads of its own, where `Cancelled` would not stop it. Plain HTTP does stop.
    was_disabled = constants.HF_HUB_DISABLE_XET
    constants.HF_HUB_DISABLE_XET = True
    try:
        hf_hub_download(name, file, revision=revision, token=False, tqdm_class=Reporter)
    except Cancelled:
        raise
    except Exception as error:  # the hub, its HTTP client and the disk each have errors of their own
        raise InputError(
            f"{name} could not be downloaded ({type(error).__name__}); check the connection and the free space, or "
            f"fetch https://huggingface.co/{name}/tree/{revision} on another computer and choose that folder."
        ) from error
    finally:
        constants.HF_HUB_DISABLE_XET = was_disabled

"""Running one function on many items: on Dask's threads in this process, which opens no port, or on a cluster."""

from contextlib import AbstractContextManager, nullcontext

from .._parallel import N_THREADS
from ._local import SERIAL, Pool
from ._remote import connect

__all__ = ["SERIAL", "Pool", "open_pool"]

_MOST_LOCAL_ITEMS = 4  # each takes memory, and its kernels spread over the other cores anyway


def open_pool(scheduler: str | None = None) -> AbstractContextManager[Pool]:
    """This machine's threads, or the workers of the Dask scheduler at an address such as ``tcp://host:8786``."""
    return nullcontext(Pool(min(N_THREADS, _MOST_LOCAL_ITEMS))) if scheduler is None else connect(scheduler)

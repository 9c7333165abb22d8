"""A helper: it compiles each kernel that is named on its input into the cache, and answers with a line.

A name that is not listed is that of a function to call.
"""

import gc
import sys
from contextlib import suppress

from numba.core.event import Event, Listener, register
from numba.core.sigutils import normalize_signature

from .cache import files_of, is_kept
from .listed import is_ours, named, signatures


class _StaleCode(Listener):
    """Numba renews the index before the code. In between, or if this process ended there, old code would be run."""

    def on_start(self, event: Event) -> None:
        kernel = event.data["dispatcher"]
        if is_ours(kernel) and is_kept(kernel) and not kernel.signatures:
            for path in files_of(kernel, "nbc"):
                path.unlink(missing_ok=True)

    def on_end(self, event: Event) -> None:
        pass


def _do(name: str) -> None:
    if name not in signatures():
        named(name)()
    for signature in signatures().get(name, ()):
        named(name).compile(normalize_signature(signature)[0])


if __name__ == "__main__":
    gc.disable()
    register("numba:compile", _StaleCode())
    for line in sys.stdin:
        with suppress(Exception):  # whoever needs the kernel will compile it, and hear of the fault
            _do(line.strip())
        print(flush=True)

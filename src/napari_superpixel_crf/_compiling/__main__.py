"""A helper: it compiles each kernel that is named on its input into the cache, and answers with a line."""

import gc
import sys
from contextlib import suppress

from numba.core import event, sigutils

from .cache import files_of, is_kept
from .listed import kernel_named, signatures


class _StaleCode(event.Listener):
    """Numba renews the index before the code. In between, or if this process ended there, old code would be run."""

    def on_start(self, event: event.Event) -> None:
        if not (kernel := event.data["dispatcher"]).signatures and is_kept(kernel):
            for path in files_of(kernel, "nbc"):
                path.unlink(missing_ok=True)

    def on_end(self, event: event.Event) -> None:
        pass


def main() -> None:
    gc.disable()
    event.register("numba:compile", _StaleCode())
    for name in map(str.strip, sys.stdin):
        with suppress(Exception):  # whoever needs the kernel will compile it, and hear of the fault
            for signature in signatures()[name]:
                kernel_named(name).compile(sigutils.normalize_signature(signature)[0])
        print(flush=True)


if __name__ == "__main__":
    main()

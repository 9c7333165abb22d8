"""The kernels of a first mask, in the order of their use. `python tests/first_kernels.py` writes the list."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

PACKAGE = __name__.partition(".")[0]
LIST = Path(__file__).with_name("first_mask.txt")


@cache
def signatures() -> dict[str, list[str]]:
    """The argument types that each kernel is called with, by its name."""
    found: dict[str, list[str]] = {}
    for line in LIST.read_text(encoding="utf-8").splitlines():
        name, signature = line.split(" ", 1)
        found.setdefault(name, []).append(signature)
    return found


def is_ours(kernel: Any) -> bool:
    return str(kernel.__module__).startswith(f"{PACKAGE}.")


def name_of(kernel: Any) -> str:
    return f"{kernel.__module__.removeprefix(PACKAGE)}:{kernel.__name__}"


def module_of(name: str) -> str:
    return PACKAGE + name.partition(":")[0]


def named(name: str) -> Any:
    return getattr(import_module(module_of(name)), name.partition(":")[2], None)

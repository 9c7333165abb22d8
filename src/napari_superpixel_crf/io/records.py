"""The note inside each output that says what made it."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

PRODUCT = "napari-superpixel-crf"

Record = Mapping[str, Any]
"""JSON values by name, such as the preset and the settings."""


def software() -> str:
    return f"{PRODUCT} {version(PRODUCT)}"


def record_text(content: str, record: Record | None) -> str:
    """One line of ASCII JSON. `content` says what the pixels are, such as ``"labels"``."""
    return json.dumps({"software": PRODUCT, "version": version(PRODUCT), "content": content, **(record or {})})

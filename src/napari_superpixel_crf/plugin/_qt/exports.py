"""Choosing what to export."""

from collections.abc import Mapping

from qtpy.QtCore import Qt

from ...io.exports import Export
from .dialogs import extension
from .parts import Choice, tooltip


class ExportChoice(Choice):
    def __init__(self, exports: Mapping[str, Export], first: str) -> None:
        super().__init__("What to export.")
        self.offer_exports(exports, first)

    def offer_exports(self, exports: Mapping[str, Export], chosen: str) -> None:
        self.offer(exports, chosen, lambda kind: exports[kind].title)
        for index, export in enumerate(exports.values()):
            self.setItemData(index, tooltip(export.help), Qt.ItemDataRole.ToolTipRole)


def file_filter(export: Export) -> str:
    return f"{export.title} (*{extension(export.ending)})"

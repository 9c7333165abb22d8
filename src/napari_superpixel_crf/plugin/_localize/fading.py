"""Keeps tissue maps and their strokes from hiding the objects that are being painted."""

from napari import layers

from ...project._content import DOCKS
from .._results import made_by
from .._source import LEGEND
from .._workspace import Workspace

_FAINT = 0.08


class TissueFading:
    """They are faint for as long as a layer of this dock is the active one."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._opacities: dict[layers.Layer, float] = {}
        workspace.watch(TissueFading, [(workspace.viewer.layers.selection.events.active, self._follow_soon)])
        workspace.layers_changed.connect(self._follow_soon)
        workspace.closing.connect(lambda: self._fade([]))

    def _follow_soon(self) -> None:
        self._workspace.jobs.soon(self._follow)

    def _follow(self) -> None:
        stack = self._workspace.viewer.layers
        active = stack.selection.active
        is_at_work = active is not None and made_by(active) == self._workspace.name
        self._fade([layer for layer in stack if is_at_work and _is_tissue(layer)])

    def _fade(self, faint: list[layers.Layer]) -> None:
        for layer in self._opacities.keys() - faint:
            layer.opacity = self._opacities.pop(layer)
        for layer in faint - self._opacities.keys():
            self._opacities[layer] = layer.opacity
            layer.opacity = min(layer.opacity, _FAINT)


def _is_tissue(layer: layers.Layer) -> bool:
    return made_by(layer) == DOCKS["tissue"] or LEGEND in layer.metadata

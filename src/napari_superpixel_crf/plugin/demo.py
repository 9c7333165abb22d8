"""napari with a sample, its strokes and the dock."""

import napari

PLUGIN = "napari-superpixel-crf"


def demo_viewer() -> napari.Viewer:
    """Open the window. The result appears once Qt's event loop runs."""
    viewer = napari.Viewer(title="Superpixel CRF")
    viewer.open_sample(PLUGIN, "immunohistochemistry")
    viewer.window.add_plugin_dock_widget(PLUGIN, "Localize")
    return viewer


def open_demo() -> None:
    """Show the demo until the user closes it."""
    viewer = demo_viewer()  # noqa: F841  # napari holds its viewers weakly
    napari.run()

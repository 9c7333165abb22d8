"""The napari plugin. Only `_qt` imports Qt; the rest works on a `ViewerModel`, with no screen."""
